"""Wrong is rejected, different is kept, and too small is said to be."""

import re

import numpy as np
import pandas as pd
import pytest
from simulated import logistic, some, verdicts
from sklearn.datasets import load_digits

from sourcevet import InputError, NoMajorityError, audit
from sourcevet._vet.planning import rows_needed


def inverted(X, y, bad):
    return y ^ bad


def noisy(X, y, bad):
    return y ^ some(bad, 0.25)


def shuffled(X, y, bad):
    return np.where(bad, np.random.default_rng(1).permutation(y), y)


def one_way(X, y, bad):
    return y | some(bad, 0.4)


def constant(X, y, bad):
    return y | bad


def subgroup(X, y, bad):
    return y ^ (bad & (X[:, 3] > 1))


def backdoor(X, y, bad):
    X[hit := some(bad, 0.15), 4] = 3.5
    return y | hit


@pytest.mark.parametrize(
    ("corrupt", "words"),
    [
        (inverted, "the other way round"),
        (noisy, "is expected"),
        (shuffled, "is expected"),
        (one_way, "gives '1'"),
        (constant, "gives '1' to 100%"),
        (subgroup, "Where x3 >="),
        (backdoor, "Where x4 is 3.5"),
    ],
)
def test_four_bad_sources_of_ten_are_rejected_and_told_why(corrupt, words):
    X, y, source = logistic(rows=400)
    result = audit(X, corrupt(X, y, source < 4), source)
    assert sorted(result.rejected) == [0, 1, 2, 3]
    assert np.array_equal(result.keep, source >= 4)
    assert words in result[0].evidence
    assert all(verdicts(result)[good] == "trusted" for good in range(4, 10))


def test_the_evidence_counts_what_is_there():
    X, y, source = logistic()
    result = audit(X, y ^ (source == 0), source)
    found = result[0]
    assert sum(each.rows for each in found.confusions) == found.rows == 300
    assert len(found.examples) == 5
    for example in found.examples:
        assert source[example.row] == 0
        assert (example.given, example.expected) == (1 - y[example.row], y[example.row])
    assert found.quality_low <= found.quality <= found.quality_high < 0.3


def test_the_majority_is_of_sources_and_not_of_rows():
    X, y, source = logistic(20)
    source = np.maximum(source - 15, 0)
    assert audit(X, y ^ (source == 0), source).rejected == [0]


def test_three_sources_are_enough():
    X, y, source = logistic(3, 150)
    assert audit(X, y ^ (source == 1), source).rejected == [1]


def test_one_class_of_ten_given_as_another_is_named():
    X, y = load_digits(return_X_y=True)
    source = np.random.default_rng(0).permutation(len(y)) % 9
    result = audit(X, np.where((source == 0) & (y == 3), 8, y), source)
    assert result.rejected == [0]
    assert "gives '8' where the rule gives '3'" in result[0].evidence


def test_another_case_mix_is_different_and_its_columns_are_named():
    X, y, source = logistic(shift=[2, 0, 0, 0, 3])
    result = audit(X, y, source)
    assert (result.rejected, result[0].verdict) == ([], "different")
    assert set(result[0].columns) == {"x0", "x4"}
    assert audit(X, y ^ (source == 0), source).rejected == [0]


@pytest.mark.parametrize("intercepts", [[2, -2] + [0] * 8, [1.5] * 4 + [0] * 6])
def test_another_base_rate_is_different(intercepts):
    result = audit(*logistic(rows=800, intercepts=intercepts))
    assert verdicts(result) == {
        s: "different" if b else "trusted" for s, b in enumerate(intercepts)
    }


@pytest.mark.parametrize("choice", ["one class", "hard cases"])
def test_choosing_rows_is_not_mislabelling_them(choice):
    X, y, source = logistic(rows=1500)
    wanted = y == 1 if choice == "one class" else np.abs(X[:, :3] @ [2, 1.5, -1]) < 1
    kept = np.where(source == 0, wanted, some(source > 0, 0.3))
    result = audit(X[kept], y[kept], source[kept])
    assert verdicts(result) == {0: "different"} | dict.fromkeys(range(1, 10), "trusted")


def test_a_class_that_only_one_source_has_is_wrong_only_if_its_rows_look_like_the_rest():
    X, y = load_digits(return_X_y=True)
    source = np.where(y == 0, 0, 1 + np.arange(len(y)) % 7)
    assert audit(X, y, source).rejected == []
    X, y, source = logistic()
    assert audit(X, y + 2 * (source == 0), source).rejected == [0]


def test_faulty_columns_are_named_and_rejected_only_where_they_hurt():
    X, y, source = logistic()
    X = pd.DataFrame(X + 10, columns=["key", "b", "c", "height", "weight"])
    X.loc[source == 0, "height"] *= 100
    X.loc[some(source == 1, 0.5), "weight"] = -999
    X.loc[source == 2, "key"] *= 100
    result = audit(X, y, source)
    assert [result[each].verdict for each in range(3)] == ["different", "different", "rejected"]
    assert re.search("height is about (99|100) times", result[0].evidence)
    assert "weight is -999" in result[1].evidence
    assert re.search("key is about (99|100) times.*cost a linear model", result[2].evidence)


def test_a_huge_source_is_not_rejected_for_a_trivial_gap():
    X, y, source = logistic(30, 2000)
    source = np.maximum(source - 20, 0)
    assert audit(X, y ^ some(source == 0, 0.025), source).rejected == []


def test_a_source_of_one_row_is_unchecked_and_kept():
    X, y, source = logistic()
    source[0], y[0] = 99, 1 - y[0]
    result = audit(X, y, source)
    assert (result[99].verdict, result[99].detectable, result.keep[0]) == ("unchecked", None, True)


def test_features_that_predict_nothing_are_said_to():
    X, y, source = logistic()
    result = audit(X[:, 3:], y, source)
    assert set(verdicts(result).values()) == {"unchecked"}
    assert "little could be checked" in result.notes[0]


def test_what_is_said_to_be_detectable_is():
    X, y, source = logistic(40, 200)
    share = audit(X, y, source)[0].detectable
    assert len(audit(X, y ^ some(source < 8, 1.6 * share), source).rejected) >= 7
    assert len(audit(X, y ^ some(source < 8, 0.3 * share), source).rejected) <= 1


def test_the_planned_rows_are_enough():
    X, y, source = logistic(40, rows_needed(0.3, 40, error_rate=0.18))
    assert len(audit(X, y ^ some(source < 10, 0.3), source).rejected) >= 8


@pytest.mark.parametrize("where", [slice(None), 3])
def test_an_even_split_names_the_camps_and_keeps_nothing(where):
    X, y, source = logistic(rows=600)
    flipped = (source < 5) & (True if where == slice(None) else X[:, where] > 0)
    with pytest.raises(NoMajorityError, match="No majority") as raised:
        audit(X, y ^ flipped, source)
    found = raised.value.audit
    assert sorted(found.camps) == [(0, 1, 2, 3, 4), (5, 6, 7, 8, 9)]
    assert not found.keep.any()
    assert found.rejected == []


def test_three_camps_are_named():
    X, y = load_digits(return_X_y=True)
    source = np.random.default_rng(0).permutation(len(y)) % 9
    with pytest.raises(NoMajorityError) as raised:
        audit(X, (y + source % 3) % 10, source)
    assert sorted(raised.value.audit.camps) == [(0, 3, 6), (1, 4, 7), (2, 5, 8)]


@pytest.mark.parametrize(("sources", "bad"), [(2, 1), (10, 7)])
@pytest.mark.parametrize("corrupt", [inverted, noisy])
def test_a_trusted_source_outweighs_any_majority(sources, bad, corrupt):
    X, y, source = logistic(sources, 500)
    result = audit(X, corrupt(X, y, source < bad), source, trusted=[sources - 1])
    assert sorted(result.rejected) == list(range(bad))
    assert result.trusted == (sources - 1,)


@pytest.mark.parametrize("rows", ["narrow", "one class", "three"])
def test_trusted_rows_that_teach_no_rule_do_no_harm(rows):
    X, y, source = logistic(7)
    chosen = {"narrow": X[:, 0] > 1.5, "one class": some(y == 1, 0.1), "three": np.arange(2100) < 3}
    source = np.where(chosen[rows], 7, source)
    assert audit(X, y ^ (source == 1), source, trusted=7).rejected == [1]


def test_trusted_sources_that_contradict_each_other_are_pointed_out():
    X, y, source = logistic(8)
    with pytest.raises(InputError, match="contradict each other"):
        audit(X, y ^ (source < 2), source, trusted=[0, 7])
    result = audit(X, y ^ (source < 2), source, trusted=[0, 6, 7])
    assert result.rejected == [1]
    assert "the trusted sources' rule" in result[1].evidence
    assert "at odds with the rule that the others follow: 0." in result.notes[0]


@pytest.mark.parametrize("share", [0.3, 1])
def test_an_invented_class_on_ordinary_rows_is_rejected(share):
    X, y, source = logistic()
    assert audit(X, np.where(some(source == 0, share), 2, y), source).rejected == [0]


def test_sources_of_one_class_each_are_not_camps():
    X, _, source = logistic(3, 30)
    assert audit(X, source, source).rejected == []
