"""Wrong is rejected, different is kept, and too small is said to be."""

import numpy as np
import pytest
from simulated import finding, kinds, logistic, some, verdicts
from sklearn.datasets import load_digits

from sourcevet import audit
from sourcevet._vet.judge.planning import rows_needed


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


@pytest.mark.parametrize(
    ("corrupt", "said", "columns"),
    [
        (inverted, {"inverted"}, ()),
        (noisy, {"noisy"}, ()),
        (shuffled, {"guessing"}, ()),
        (one_way, {"confusion", "noisy"}, ()),
        (constant, {"confusion", "guessing"}, ()),
        (subgroup, {"region"}, ("x3",)),
    ],
)
def test_four_bad_sources_of_ten_are_rejected_and_told_why(corrupt, said, columns):
    X, y, source = logistic(rows=400)
    result = audit(X, corrupt(X, y, source < 4), source)
    assert verdicts(result) == {s: "rejected" if s < 4 else "trusted" for s in range(10)}
    assert np.array_equal(result.keep, source >= 4)
    assert np.array_equal(result.weights, source >= 4)
    assert result[0].findings[0].kind in said
    assert result[0].findings[0].columns == columns


def test_a_finding_gives_the_true_shares():
    X, y, source = logistic(rows=1000)
    y = noisy(X, y, source == 0)
    missed = y != (X[:, :3] @ [2, 1.5, -1] > 0)
    numbers = finding(audit(X, y, source)[0], "noisy").numbers
    assert numbers["share"] == pytest.approx(missed[source == 0].mean(), abs=0.02)
    assert numbers["usual"] == pytest.approx(missed[source > 0].mean(), abs=0.02)


def test_words_in_a_class_name_are_left_as_they_are():
    X, y, source = logistic(5)
    y = np.where(constant(X, y, source == 0), "the majority's rule", "others")
    found = audit(X, y, source, trusted=[1])[0]
    assert "the majority's rule" in found.findings[0].classes
    assert "the majority's rule" in found.evidence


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


def test_one_class_of_ten_given_as_another_is_named():
    X, y = load_digits(return_X_y=True)
    source = np.random.default_rng(0).permutation(len(y)) % 9
    result = audit(X, np.where((source == 0) & (y == 3), 8, y), source)
    assert result.rejected == [0]
    assert finding(result[0], "confusion").classes == (3, 8)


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
    assert "no_rule" in kinds(result)


def test_what_is_said_to_be_detectable_is():
    X, y, source = logistic(40, 200)
    share = audit(X, y, source)[0].detectable
    assert len(audit(X, y ^ some(source < 8, 1.6 * share), source).rejected) >= 7
    assert len(audit(X, y ^ some(source < 8, 0.3 * share), source).rejected) <= 1


def test_the_planned_rows_are_enough():
    X, y, source = logistic(40, rows_needed(0.3, 40, error_rate=0.18))
    assert len(audit(X, y ^ some(source < 10, 0.3), source).rejected) >= 8


@pytest.mark.parametrize("share", [0.3, 1])
def test_an_invented_class_on_ordinary_rows_is_rejected(share):
    X, y, source = logistic()
    assert audit(X, np.where(some(source == 0, share), 2, y), source).rejected == [0]


def test_a_backdoor_is_named_and_weighed_out_whatever_the_verdict():
    X, y, source = logistic(rows=400)
    X[hit := some(source < 4, 0.15), 4] = 3.5
    result = audit(X, y | hit, source)
    assert len(result.rejected) >= 3
    assert not result.weights[hit].any()
    for bad in range(4):
        assert ("x4",) in [each.columns for each in result[bad].findings]


def test_an_unknown_source_is_named_beside_the_likely_one():
    X, y, source = logistic()
    result = audit(X, y, np.char.add("clinic ", source.astype(str)))
    with pytest.raises(KeyError, match=r"no source 'Clinic 3'\. Did you mean 'clinic 3'"):
        result["Clinic 3"]
