"""Alpha, kappa and confused classes, against the textbook, brute force and simulation."""

from functools import reduce
from itertools import permutations

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import rankdata
from sklearn.metrics import cohen_kappa_score

from sourcevet._crowd.agreement import PAIRS, AgreementSums, closest_pairs
from sourcevet._crowd.answers import Answers

LEVELS = ["nominal", "ordinal", "interval", "sets"]


def block(source, item, target):
    keys, item = np.unique(item, return_inverse=True)
    return Answers(source, item, target, len(keys), item[:0], target[:0]), keys.astype(np.uint64)


def agreement(source, item, target, level="nominal", blocks=1):
    source, item = np.asarray(source, np.intp), np.asarray(item, np.intp)
    target = target if level == "sets" else np.asarray(target)
    pairs = closest_pairs(block(source, item, target)[0])
    parts = (np.flatnonzero(item % blocks == k) for k in range(blocks))
    sums = (
        AgreementSums.of(*block(source[p], item[p], target[p]), level=level, classes=6, pairs=pairs)
        for p in parts
    )
    return reduce(AgreementSums.merge, sums).finish(range(10**6), "abcdef", 0.05)


def ragged(level, seed=0):
    rng = np.random.default_rng(seed)
    item, source = np.nonzero(rng.random((50, 5)) < 0.5)
    target = np.where(rng.random(len(item)) < 0.6, item % 5, rng.integers(0, 5, len(item)))
    if level == "sets":
        target = sparse.csr_array(
            (target[:, None] == range(6)) ^ (rng.random((len(item), 6)) < 0.2)
        )
    return source, item, 1e9 + target + rng.random(len(item)) if level == "interval" else target


def worked_example():
    units = ["11_1", "2232", "3333", "3333", "2222", "1234"]
    units += ["4444", "1121", "2222", "_555", "__11", "_3__"]
    cells = [(s, i, int(v)) for i, unit in enumerate(units) for s, v in enumerate(unit) if v != "_"]
    return zip(*cells, strict=True)


@pytest.mark.parametrize(
    ("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_krippendorffs_worked_example(level, alpha):
    found = agreement(*worked_example(), level)
    assert (round(found.alpha, 3), found.items) == (alpha, 11)
    assert found.alpha_low < alpha < found.alpha_high


@pytest.mark.parametrize("blocks", [1, 60])
@pytest.mark.parametrize("level", LEVELS)
def test_alpha_is_that_of_all_pairs_however_the_items_are_split(level, blocks):
    source, item, target = ragged(level)
    found = agreement(source, item, target, level, blocks)
    assert found.alpha_low == pytest.approx(agreement(source, item, target, level).alpha_low)

    size = np.bincount(item)
    value = (target.toarray() if level == "sets" else target)[size[item] > 1]
    item, value = item[size[item] > 1], rankdata(value) if level == "ordinal" else value
    observed, expected = 0, []
    for a, b in permutations(range(len(item)), 2):
        unordered = level in ("nominal", "sets")
        expected.append(np.sum(value[a] != value[b]) if unordered else (value[a] - value[b]) ** 2)
        observed += (item[a] == item[b]) * expected[-1] / (size[item[a]] - 1)
    assert found.alpha == pytest.approx(1 - observed / len(item) / np.mean(expected))


def unweighted(found):
    return found.raw, found.fleiss_kappa, found.gwet_ac1


@pytest.mark.parametrize("level", LEVELS[:2])
def test_gwets_worked_example(level):
    """`cac.raw4raters` in the README of his R package irrCAC, which is Krippendorff's table."""
    found = agreement(*worked_example(), level)
    assert unweighted(found) == pytest.approx((0.81818, 0.76117, 0.77544), abs=5e-6)


@pytest.mark.parametrize("blocks", [1, 60])
def test_raw_kappa_and_ac1_are_those_of_all_pairs_however_the_items_are_split(blocks):
    source, item, target = ragged("nominal")
    source, item, target = np.r_[0, source], np.r_[0, item + 1], np.r_[2, target]  # a lone answer
    units = [target[item == each] for each in np.unique(item)]
    raw = np.mean([np.mean([a == b for a, b in permutations(u, 2)]) for u in units if len(u) > 1])
    shares = [np.mean([np.mean(unit == k) for unit in units]) for k in range(5)]
    chances = sum(p * p for p in shares), sum(p * (1 - p) for p in shares) / 4
    expected = raw, *((raw - chance) / (1 - chance) for chance in chances)
    assert unweighted(agreement(source, item, target, blocks=blocks)) == pytest.approx(expected)


@pytest.mark.parametrize("level", LEVELS[2:])
def test_amounts_and_tags_have_alpha_alone(level):
    assert unweighted(agreement(*ragged(level), level)) == (None, None, None)


def test_kappa_is_cohens():
    source, item, target = ragged("nominal")
    pairs = agreement(source, item, target, blocks=3).pairs
    assert len(pairs) == 10
    for pair in pairs:
        both = np.isin(
            item, np.intersect1d(item[source == pair.first], item[source == pair.second])
        )
        first, second = (target[both & (source == s)] for s in pair[:2])
        expected = len(first), np.mean(first == second), cohen_kappa_score(first, second)
        assert pair[2:] == pytest.approx(expected)


def test_confused_classes_are_ranked_by_their_share_of_disagreement():
    found = agreement([0, 1] * 5, np.repeat(range(5), 2), [1, 2, 2, 1, 1, 2, 0, 3, 0, 0], blocks=2)
    assert found.confused == (("b", "c", 3, 0.75), ("a", "d", 1, 0.25))


def test_the_closest_pair_is_found_among_a_crowd_on_one_item():
    source = np.r_[np.arange(100_000), [70_000, 90_000] * 20]
    item = np.r_[np.zeros(100_000), np.repeat(range(1, 21), 2)]
    pairs = agreement(source, item, (item + (item == 0) * source).astype(int) % 3).pairs
    assert pairs[0][:3] == (70_000, 90_000, 21)
    assert len(pairs) <= PAIRS


def test_repeating_oneself_is_not_agreement():
    source, item, target = ragged("nominal")
    twice = (np.tile(column, 2) for column in (source, item, target))
    assert agreement(*twice) == agreement(source, item, target)


@pytest.mark.parametrize("level", LEVELS[:3])
def test_alpha_is_undefined_without_shared_items_or_variety(level):
    assert agreement([0, 1, 1], [0, 1, 1], [0, 1, 2], level) is None
    assert agreement([0, 1, 0, 1], [0, 0, 1, 1], [3, 3, 3, 3], level) is None


def test_a_few_items_of_full_agreement_do_not_prove_it():
    found = agreement([0, 1] * 20, np.repeat(range(20), 2), np.repeat([0, 1] * 10, 2))
    assert found.alpha == found.alpha_high == 1
    assert found.alpha_low < 0.7


@pytest.mark.parametrize(("items", "care"), [(30, 0.7), (200, 0.97)])
def test_the_interval_holds_the_true_alpha(items, care):
    """Answers that are right with chance `care`, and else drawn afresh, have alpha = care^2."""
    rng, held, widths = np.random.default_rng(0), [], []
    item = np.repeat(range(items), 2)
    for _ in range(100):
        truth, noise = rng.integers(0, 3, items)[item], rng.integers(0, 3, 2 * items)
        found = agreement(
            [0, 1] * items, item, np.where(rng.random(2 * items) < care, truth, noise)
        )
        held.append(found.alpha_low <= care**2 <= found.alpha_high)
        widths.append(found.alpha_high - found.alpha_low)
    assert np.mean(held) >= 0.91
    assert np.mean(widths) < 4 / np.sqrt(items)
