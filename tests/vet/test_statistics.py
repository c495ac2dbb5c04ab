"""Each statistic against an exact or independent computation."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

from sourcevet._filter import boosting
from sourcevet._filter.mixture import chance_of_more, split
from sourcevet._filter.order import _Cells
from sourcevet._filter.power import rows_needed
from sourcevet._filter.signature import Cells, Signature, splits_by_signature
from sourcevet._filter.tails import matters, robust_spread, surprise, surprise_among


@given(st.integers(2, 3000), st.floats(0.002, 0.9), st.floats(0, 1))
def test_the_tail_is_close_to_the_exact_binomial_and_never_much_bolder(rows, rate, position):
    misses = int(np.ceil(rate * rows + 0.5 + position * min(rows, 8 * np.sqrt(rows))))
    if misses > rows or (exact := stats.binom.sf(misses - 1, rows, rate)) < 1e-12:
        return
    ours = stats.norm.sf(surprise(misses, rows, rate))
    assert exact / 1.5 <= ours <= max(10 * exact, exact**0.6)


def test_a_measured_rate_gives_about_fishers_exact_test():
    for misses, rows, peer_misses, peers in [
        (20, 60, 10, 200),
        (40, 500, 2, 100),
        (9, 12, 30, 300),
    ]:
        table = [[misses, rows - misses], [peer_misses, peers - peer_misses]]
        exact = stats.norm.isf(stats.fisher_exact(table, "greater").pvalue)
        assert surprise(misses, rows, peer_misses / peers, peers) == pytest.approx(exact, abs=0.35)


@pytest.mark.parametrize("spread", [0.2, 0.5, 1.0])
def test_the_spread_is_given_its_best_place(spread):
    def at(shift):
        return np.hypot(surprise(90, 200, expit(logit(0.1) + shift)), shift / spread)

    best = minimize_scalar(at, bounds=(0, 3)).fun
    assert surprise_among(90, 200, 0.1, np.inf, spread) == pytest.approx(best, rel=0.03)
    assert surprise_among(90, 200, 0.1, np.inf, spread, ceiling=0.11) > 10


def test_a_little_everywhere_or_much_in_one_place_matters():
    assert not matters(13_000, 100_000, 0.1, 100_000)
    assert matters(17_000, 100_000, 0.1, 100_000)
    assert matters(950, 1_000, 0.1, 100_000)


@pytest.mark.parametrize("spread", [0.0, 0.3, 1.0])
def test_the_spread_is_recovered_despite_outliers(spread):
    rng = np.random.default_rng(0)
    information = rng.uniform(20, 400, size=(300, 1))
    values = rng.normal(size=(300, 1)) * np.sqrt(spread**2 + 1 / information)
    values[:3] += 3
    found = robust_spread(values * np.sqrt(information), information)[0]
    assert found == pytest.approx(spread, abs=0.04 + 0.15 * spread)


def test_the_mixture_finds_a_bloc_and_none_in_one_wide_population():
    rng = np.random.default_rng(0)
    rows, rate = np.full(100, 200), np.full(100, 0.1)
    bloc = np.arange(100) < 30
    found = split(rng.binomial(rows, expit(logit(0.1) + 1.5 * bloc)), rows, rate)
    assert found.gain > 30
    assert np.array_equal(found.chances[found.centres.argmax()] > 0.5, bloc)
    assert np.sort(found.centres) == pytest.approx([0, 1.5], abs=0.15)
    wide = rng.binomial(rows, expit(logit(0.1) + 0.7 * rng.normal(size=100)))
    assert split(wide, rows, rate).gain < 5


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_the_chance_of_being_the_larger_population_equals_enumeration(first):
    chances, leads = np.array([first, 1 - np.array(first)]), {1: 0, 0: 0, -1: 0}
    for sides in product([0, 1], repeat=len(first)):
        leads[np.sign(len(first) - 2 * sum(sides))] += chances[sides, range(len(first))].prod()
    assert chance_of_more(chances) == pytest.approx((leads[1], leads[-1]))


HONEST = np.tile([0.005, 0.02, 0.07, 0.15, 0.3, 0.4, 0.6, 0.8, 0.9], 2)
NOISY = HONEST + (1 - HONEST) * np.repeat([0, 0.25], 9)


def cells_at(rates, sources, rng):
    rows = rng.poisson(6, (sources, len(HONEST)))
    return Cells(rows.astype(float), rng.binomial(rows, rates).astype(float))


def test_a_signature_of_one_cell_is_the_binomial_likelihood_ratio():
    signature = Signature(Cells(np.array([[80.0]]), np.array([[30.0]])), 0.2, np.ones((1, 1)))
    ratio = stats.binom.logpmf(30, 80, 30 / 80) - stats.binom.logpmf(30, 80, 0.2)
    assert signature.scores(0.0)[0] == pytest.approx(np.sqrt(2 * ratio), abs=0.01)
    assert signature.scores(0.3)[0] < 0.8 * np.sqrt(2 * ratio)


def test_a_signature_holds_its_level_and_beats_the_plain_count():
    rng, weights = np.random.default_rng(0), (logit(NOISY) - logit(HONEST))[None]
    honest, noisy = cells_at(HONEST, 50_000, rng), cells_at(NOISY, 2_000, rng)
    for level in (0.01, 0.001):
        limit = stats.norm.isf(level)
        assert (Signature(honest, HONEST, weights).scores(0.0) > limit).mean() < 1.3 * level
    rows = noisy.rows[:, 9:]
    counted = surprise(noisy.strays[:, 9:].sum(1), rows.sum(1), rows @ HONEST[9:] / rows.sum(1))
    caught = (Signature(noisy, HONEST, weights).scores(0.0) > limit).mean()
    assert caught > 2 * (counted > limit).mean()


def test_a_signature_splits_two_populations_but_not_one():
    rng, bloc, everyone = np.random.default_rng(0), np.arange(100) < 45, np.ones(100, dtype=bool)
    cells = cells_at(np.where(bloc[:, None], NOISY, HONEST), 100, rng)
    [found] = splits_by_signature(cells, everyone)
    assert ((found.chances[found.centres.argmax()] > 0.5) == bloc).mean() > 0.85
    alike = [cells_at(HONEST, 100, rng) for _ in range(100)]
    assert sum(len(list(splits_by_signature(each, everyone))) for each in alike) <= 10


@pytest.mark.parametrize("slope", [1.0, 0.3, -1.0])
def test_the_offset_of_the_order_test_is_the_most_likely_one(slope):
    rng = np.random.default_rng(0)
    usual, rows = np.linspace(-3, 3, 18), rng.integers(1, 40, 18).astype(float)
    second = rng.binomial(rows.astype(int), expit(1.5 + 0.7 * usual)).astype(float)

    def deviance(offset):
        chances = expit(offset + slope * usual)
        return -2 * (second @ np.log(chances) + (rows - second) @ np.log1p(-chances))

    cells = _Cells(rows[None], second[None], usual[None])
    assert cells.deviance(slope)[0] == pytest.approx(minimize_scalar(deviance).fun)


def test_the_trees_learn_an_interaction_and_match_a_walk_row_by_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4, 3000))
    X[3, ::7] = np.nan
    y = np.where((X[0] > 0.3) ^ (X[1] > -0.4), 2.0, -1.0) + np.isnan(X[3])
    zero = np.zeros((1, 3000))
    trees = boosting.Trees.fit(X, zero, lambda s: (y - s, np.ones_like(s)), np.ones(3000), 0)
    fast = trees.mend(X, zero)[0]
    assert np.mean((fast - y) ** 2) < 0.1 * y.var()

    def walk(row):
        total = 0.0
        for columns, thresholds, answers in trees.trees:
            turns = (str(int(row[c] > t)) for c, t in zip(columns, thresholds, strict=True))
            total += answers[0, int("".join(turns), 2)]
        return total

    assert fast[:50] == pytest.approx([walk(row) for row in X.T[:50]])


def test_fewer_wrong_labels_need_more_rows_and_trivial_ones_none():
    needs = [rows_needed(share, 20, 0.15) for share in (0.5, 0.25, 0.1)]
    assert needs == sorted(set(needs))
    assert rows_needed(0.01, 20, 0.15) is None
