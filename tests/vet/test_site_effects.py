"""Many small sites, each with an effect of its own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom

from sourcevet import audit
from sourcevet._rule.blend import Blend
from sourcevet._tasks.classes import Classes
from sourcevet._vet.populations import one_population, sure_spread


def sites(count, spread, seed):
    rng = np.random.default_rng(seed)
    site = rng.choice(count, 3000, p=rng.dirichlet(np.full(count, 4)))
    X = rng.normal(size=(3000, 4))
    y = X[:, 0] + X[:, 1] / 2 + rng.normal(0, spread, count)[site] + rng.normal(0, 0.5, 3000)
    return X, y, site


@pytest.mark.parametrize(("count", "spread"), [(150, 0.5), (150, 2), (300, 1)])
def test_their_levels_of_amounts_cost_them_nothing(count, spread):
    result = audit(*sites(count, spread, 0))
    assert not result.rejected
    assert result.weights.mean() > 0.98


def test_their_levels_do_not_excuse_those_that_guess():
    X, y, site = sites(150, 1, 1)
    bad = site < 30
    weights = audit(X, np.where(bad, np.random.default_rng(0).permutation(y), y), site).weights
    assert weights[bad].mean() < 0.15
    assert weights[~bad].mean() > 0.95


def test_sites_that_mostly_give_one_class_or_the_other_are_not_two_camps():
    kept = []
    for seed in range(3):
        X, y, site = sites(300, 1.5, seed)
        kept.append(audit(X, y > 0, site).weights.mean())
    assert min(kept) > 0.95


@pytest.mark.parametrize(("count", "spread", "seed"), [(60, 1, 1), (60, 2, 2), (600, 1, 1)])
def test_sites_that_mostly_give_one_of_three_classes_are_kept(count, spread, seed):
    X, y, site = sites(count, spread, seed)
    result = audit(X, np.array([*"abc"])[np.digitize(y, [-0.6, 0.6])], site)
    assert not result.rejected
    assert result.weights.mean() > 0.98


@pytest.mark.parametrize("spread", [0, 1, 2])
def test_the_calibration_finds_the_slope_within_sites_and_their_spread(spread):
    rng, site = np.random.default_rng(0), np.arange(10_000) % 100
    score, offsets = rng.normal(size=10_000), spread * rng.normal(size=100)
    target = 1 * (rng.random(10_000) < expit(2 * score + offsets[site]))
    found = Blend.fit(Classes(pd.Index([0, 1])), [score[None]], target, np.ones(10_000), site)
    assert found.shares[0] == pytest.approx(2, rel=0.08)
    assert found.spread == pytest.approx(offsets.std(), rel=0.2)


@pytest.mark.parametrize("count", [5, 30, 300])
def test_the_sure_spread_is_seldom_above_the_true_one(count):
    rng = np.random.default_rng(0)
    found = [sure_spread(rng.normal(0, 5, count), np.full(count, 9.0)) for _ in range(400)]
    assert np.mean(np.array(found) > 4) < 0.04
    assert count < 300 or np.median(found) > 3


def test_one_wide_population_is_told_from_two_narrow_ones():
    rng, values = np.random.default_rng(0), np.linspace(-12, 12, 97)

    def spread(odds):
        yeses = rng.binomial(10, 1 / (1 + np.exp(-odds)))
        fits = binom.logpmf(yeses[:, None], 10, 1 / (1 + np.exp(-values)))
        return one_population(fits, values, 1.0 * (yeses < 6))

    assert spread(rng.normal(0, 3, 400)) == pytest.approx(3, rel=0.25)
    assert spread(rng.choice([-2, 2], 400)) == 0


def test_a_source_with_most_of_the_rows_may_choose_them_by_their_label():
    rng = np.random.default_rng([0, 5])
    site = np.repeat(np.arange(5), [6000, 150, 150, 150, 150])
    odds = np.append(3, rng.normal(0, 0.4, 5)[1:])
    y = (rng.gumbel(size=(len(site), 4)) + np.outer(odds[site], [1, 0, 0, 0])).argmax(axis=1)
    X = rng.normal(size=(len(site), 4)) + np.random.default_rng(1).normal(0, 0.8, (4, 4))[y]
    assert audit(X, y, site).weights.mean() > 0.98
