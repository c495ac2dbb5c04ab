"""Whose rule it is: the majority's, the trusted sources', or nobody's."""

import numpy as np
import pytest
from simulated import finding, logistic, some
from sklearn.datasets import load_digits

from sourcevet import InputError, NoMajorityError, audit
from sourcevet._vet.fit.camps import _outweighs


def test_the_majority_is_of_sources_and_not_of_rows():
    X, y, source = logistic(20)
    source = np.maximum(source - 15, 0)
    assert audit(X, y ^ (source == 0), source).rejected == [0]


def test_three_sources_are_enough():
    X, y, source = logistic(3, 150)
    assert audit(X, y ^ (source == 1), source).rejected == [1]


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
@pytest.mark.parametrize("share", [1, 0.25])
def test_a_trusted_source_outweighs_any_majority(sources, bad, share):
    X, y, source = logistic(sources, 500)
    result = audit(X, y ^ some(source < bad, share), source, trusted=[sources - 1])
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
    assert finding(result, "trusted_doubted").sources == (0,)


def test_sources_of_one_class_each_are_not_camps():
    X, _, source = logistic(3, 30)
    assert audit(X, source, source).rejected == []


@pytest.mark.parametrize(("large", "small", "rows"), [(7, 11, 50), (3, 30, 15), (5, 100, 5)])
def test_many_small_ids_do_not_outvote_a_few_large_sources(large, small, rows):
    source = np.repeat(np.arange(large + small), [500] * large + [rows] * small)
    X, y, _ = logistic(1, len(source))
    with pytest.raises(NoMajorityError) as raised:
        audit(X, y ^ (source >= large), source)
    assert any(set(range(large)) <= set(camp) for camp in raised.value.audit.camps)
    assert raised.value.audit.rejected == []
    assert not raised.value.audit.weights.any()


def test_large_opposite_camps_among_small_sources_do_not_cancel_out():
    rng = np.random.default_rng(0)
    source = np.repeat(np.arange(10), [1000, 120, 500, 200, 1600, 220, 90, 380, 160, 110])
    X = rng.normal(size=(len(source), 30))
    y = (X[:, :4].sum(axis=1) / 2 > rng.logistic(size=len(X))) != (source < 4)
    rejected = audit(X, y, source).rejected
    assert {0, 2} <= set(rejected) <= {0, 1, 2, 3}


@pytest.mark.parametrize("columns", [2, 40])
def test_noise_has_no_opposite_sides(columns):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(3000, columns)), rng.integers(2, size=3000)
        assert audit(X, y, np.arange(3000) % 50).weights.all()


def test_a_rule_of_the_rejected_does_not_win_by_rejecting_fewer():
    """Each of ten sources prefers some classes. Four give the next class, each in other rows."""
    rng = np.random.default_rng(50)
    y, liking = rng.integers(4, size=4_000), np.exp(rng.normal(0, 1.1, (4, 10)))
    chances = liking.cumsum(axis=1) / liking.sum(axis=1, keepdims=True)
    source = (chances[y] < rng.random((4_000, 1))).sum(axis=1)
    X = rng.normal(size=(4_000, 6)) + rng.normal(size=(4, 6))[y]
    places = [True, X[:, 0] > np.median(X[:, 0]), y == 0, rng.random(4_000) < 0.6]
    wrong = np.any([(source == at) & place for at, place in enumerate(places)], axis=0)
    result = audit(X, (y + wrong) % 4, source)
    assert set(result.rejected) == {0, 1, 2, 3}


@pytest.mark.parametrize("seed", [9, 21])
def test_unlike_rows_do_not_excuse_a_guesser_from_a_rule_that_learned_from_them(seed):
    """It fails as a member and passes as a stranger, so its verdict swings."""
    rng, source = np.random.default_rng(seed), np.arange(1_200) % 4
    X = rng.normal(size=(1_200, 4))
    X[source == 0, 0] += 0.8
    y = X[:, :3].sum(axis=1) + rng.logistic(size=1_200) / 2 > 0
    assert not audit(X, y, source).rejected
    y[source == 0] = rng.random(300) < 0.5
    assert set(audit(X, y, source).rejected) == {0}


def test_one_small_source_is_no_crowd_of_made_up_ids():
    sizes = np.array([100] * 4 + [5] * 10)
    large, place = sizes > 5, np.arange(14)
    assert _outweighs(large, ~large, sizes)
    assert not _outweighs(large, place == 13, sizes)
