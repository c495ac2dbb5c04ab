import dataclasses
import json
import pickle
from pathlib import Path

import pytest
from simulated import logistic

from sourcevet import Audit, InputError, NoMajorityError, audit

STORED = Path(__file__).with_name("audit_format_1.json")


@pytest.fixture(scope="module")
def result():
    X, y, source = logistic(20, 100)
    return audit(X, y ^ (source == 3), [f"\x1b[2Jlab {each}" for each in source])


def test_it_is_frozen(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.delta = 0.5
    with pytest.raises(ValueError, match="read-only"):
        result.keep[0] = False


def test_the_repr_is_short_and_safe_and_leads_with_the_worst(result):
    lines = repr(result).splitlines()
    assert "Rejected 1 of 20 sources" in lines[0]
    assert "lab 3" in lines[1]
    assert len(lines) < 16
    assert "\x1b" not in repr(result)


def test_json_comes_back_whole(result):
    read = Audit.from_json(result.to_json())
    assert read.sources == result.sources
    assert read.to_json() == result.to_json()


def test_a_stored_audit_of_format_1_opens_whole():
    stored, read = json.loads(STORED.read_text()), Audit.from_json(STORED.read_text())
    assert read.rejected == ["b"]
    assert read["b"].examples[0].row == stored["sources"][0]["examples"][0]["row"]
    again = read.to_dict()
    assert all(again[key] == stored[key] for key in stored.keys() - {"format", "sources"})
    for now, then in zip(again["sources"], stored["sources"], strict=True):
        assert now.items() >= then.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 99}', "Upgrade"),
        ('{"format": 1}', "not a whole"),
        ("[]", "not a whole"),
        ("{", "not JSON"),
    ],
)
def test_a_newer_or_damaged_audit_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Audit.from_json(text)


def test_no_majority_survives_a_trip_between_processes():
    X, y, source = logistic(4)
    with pytest.raises(NoMajorityError) as raised:
        audit(X, y ^ (source < 2), source)
    assert pickle.loads(pickle.dumps(raised.value)).audit.camps == raised.value.audit.camps
