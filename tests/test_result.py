import dataclasses
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from simulated import crowd, logistic

from sourcevet import Audit, Finding, InputError, NoMajorityError, SourceAudit, audit
from sourcevet._result.agreement import Agreement, ConfusedPair, Kappa
from sourcevet._result.audit import Confusion, Dispute, Example, Stretch
from sourcevet._result.finding import Period, Region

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


def filled(value=-999.0):
    """An audit in which no field has its default."""
    period = Period(
        "2025-03-02T00:00:00",
        "2025-04-01T00:00:00",
        ("2025-03-01T00:00:00", "2025-03-04T00:00:00"),
        ("2025-03-30T00:00:00", "2025-04-01T00:00:00"),
        True,
        True,
    )
    found = Finding(
        "region",
        40,
        {"share": 0.9, "usual": 0.1, "factor": math.inf},
        ("größe",),
        ("cat", 2),
        ("b", 7),
        Region("größe", ">=", 1.5),
        period,
        0.8,
        "Seen.",
        value,
    )
    source = SourceAudit(
        "a",
        200,
        "lapsed",
        0.7,
        0.6,
        0.8,
        "Wrong in March.",
        0.15,
        ("größe",),
        (0.25, -0.5),
        (Confusion("cat", "dog", 31),),
        (Example(17, ("cat", "dog"), ("cat",)),),
        (found,),
        0.8,
        20,
        0.85,
        -0.3,
        1.2,
        4.5,
        0.05,
        (Stretch(period.start, period.end, 40, 0.2),),
    )
    return Audit(
        (source, SourceAudit(7, 3, "unchecked", 0.5, 0.0, 1.0, "Too few rows.")),
        "default",
        "multilabel",
        "as requested",
        0.05,
        ("cat", "dog"),
        {"größe": "number"},
        0.9,
        ((10, 0.4), (100, 0.7)),
        (7,),
        (("a",), (7,)),
        (("a", 7),),
        2,
        3,
        (found,),
        Agreement(
            0.6,
            0.5,
            0.7,
            "sets",
            90,
            (Kappa("a", 7, 3, 0.67, 0.4),),
            (ConfusedPair("cat", "dog", 12, 1.0),),
            0.8,
            0.59,
            0.65,
        ),
        (Dispute("item 4", ("cat",), 0.55, ((("cat",), 1), (("cat", "dog"), 1))),),
    )


def stored_fields(value):
    by_row = {"keep", "weights", "doubt", "expected", "consensus", "probabilities"}
    return {
        each: getattr(value, each.name)
        for each in dataclasses.fields(value)
        if each.name not in by_row
    }


def test_the_frame_ends_with_the_weight():
    table = filled().to_frame()
    assert list(table)[-2:] == ["evidence", "weight"]
    np.testing.assert_array_equal(table["weight"], [0.8, np.nan])
    unweighted = Audit.from_json(STORED.read_text()).to_frame()["weight"]
    assert (unweighted.dtype, unweighted.count()) == (float, 0)


def test_every_field_comes_back_from_json():
    whole = filled()
    for part in (whole, whole.sources[0], whole.findings[0], whole.agreement):
        assert all(value and value != field.default for field, value in stored_fields(part).items())
    assert stored_fields(Audit.from_json(whole.to_json())) == stored_fields(whole)


def test_a_real_audit_of_shared_items_over_time_comes_back_from_json():
    _, y, source, item, truth = crowd([0.9] * 5, items=300)
    y = np.where((source == 0) & (item > 200), (y + 1) % 3, y)
    times = np.datetime64("2025-01-01") + item
    real = audit(None, y, source, item, gold=dict(enumerate(truth[:20])), times=times)
    assert real.lapsed == [0]
    assert stored_fields(Audit.from_json(real.to_json())) == stored_fields(real)


def test_a_stored_audit_of_format_2_opens_whole():
    text = STORED.with_name("audit_format_2.json").read_text()
    assert json.loads(text)["format"] == 2
    then = filled(value=None)
    agreement = dataclasses.replace(then.agreement, raw=None, fleiss_kappa=None, gwet_ac1=None)
    then = dataclasses.replace(then, agreement=agreement)
    assert stored_fields(Audit.from_json(text)) == stored_fields(then)


def test_a_stored_audit_of_format_3_opens_whole():
    text = STORED.with_name("audit_format_3.json").read_text()
    assert json.loads(text)["format"] == 3
    assert stored_fields(Audit.from_json(text)) == stored_fields(filled())
