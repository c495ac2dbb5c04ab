from dataclasses import FrozenInstanceError
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sourcevet import InputError
from sourcevet._learn.risk_bound import POOLED_SHARE, RESOLUTION, pooled_bound, risk_bound
from sourcevet.model import certify

GRID = np.linspace(0, 1, 2001)


def brute_force(errors, sizes, good, trusted, delta):
    """The largest plausible risk on a grid, straight from the definition."""
    tail = (1 - POOLED_SHARE) * delta / (2 * good)
    e, m = errors[:, None], sizes[:, None]
    fits = (stats.binom.cdf(e, m, GRID) > tail) & (stats.binom.sf(e - 1, m, GRID) > tail)
    plausible = np.zeros(len(GRID), dtype=bool)
    for chosen in map(list, combinations(range(len(sizes)), good)):
        if trusted[chosen].sum() == trusted.sum():
            pooled = stats.binom.cdf(errors[chosen].sum(), sizes[chosen].sum(), GRID)
            plausible |= fits[chosen].all(axis=0) & (pooled > POOLED_SHARE * delta)
    return GRID[plausible].max() if plausible.any() else None


def nobody(sources):
    return np.zeros(sources, dtype=bool)


def held_out(errors, size):
    """Labels, predictions and sources with that many errors from each source."""
    predicted = np.concatenate([np.arange(size) < wrong for wrong in errors]).astype(int)
    return np.zeros_like(predicted), predicted, np.repeat(np.arange(len(errors)), size)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 400), min_size=1, max_size=6), st.integers(0, 10**6))
def test_no_choice_of_unequal_sources_makes_a_larger_risk_plausible(sizes, seed):
    rng, sizes = np.random.default_rng(seed), np.array(sizes)
    errors = rng.binomial(sizes, rng.uniform(0, 0.8) + rng.uniform(0, 0.2, len(sizes)))
    good = rng.integers(1, len(sizes) + 1)
    trusted = np.arange(len(sizes)) < rng.integers(0, good + 1)
    exact = brute_force(errors, sizes, good, trusted, 0.05)
    if exact is not None:
        assert risk_bound(errors, sizes, good, trusted, 0.05) >= exact


@pytest.mark.parametrize("seed", range(10))
def test_equal_sizes_give_the_largest_plausible_risk(seed):
    rng, sizes = np.random.default_rng(seed), np.full(5, 200)
    errors = rng.binomial(sizes, rng.choice([0.1, 0.2, 0.6], 5))
    exact = brute_force(errors, sizes, 3, nobody(5), 0.05)
    expected = None if exact is None else pytest.approx(exact, abs=GRID[1] + RESOLUTION)
    assert risk_bound(errors, sizes, 3, nobody(5), 0.05) == expected


def test_exact_coverage_against_an_adversary_who_answers_every_outcome():
    sizes, delta = np.array([4, 9, 6]), 0.2
    outcomes = list(product(range(5), range(10)))
    bounds = [
        min(
            risk_bound(np.array([*pair, bad]), sizes, 2, nobody(3), delta) or 0 for bad in (0, 3, 6)
        )
        for pair in outcomes
    ]
    risks = GRID[1:-1:10, None]
    first, second = np.transpose(outcomes)
    chances = stats.binom.pmf(first, 4, risks) * stats.binom.pmf(second, 9, risks)
    assert delta / 4 < (chances * (np.array(bounds) < risks)).sum(axis=1).max() <= delta


@pytest.mark.parametrize("sizes", [np.full(20, 400), np.geomspace(20, 2000, 20).astype(int)])
def test_it_covers_the_risk_when_nine_of_twenty_sources_flatter_the_model(sizes):
    draws = np.random.default_rng(0).binomial(sizes, [0.15] * 11 + [0.10] * 9, (50, 20))
    bounds = np.array([risk_bound(errors, sizes, 11, nobody(20), 0.05) for errors in draws], float)
    assert np.sum(~(bounds >= 0.15)) <= stats.binom.isf(0.01, 50, 0.05)
    merged = stats.beta.isf(0.05, draws.sum(axis=1) + 1, sizes.sum() - draws.sum(axis=1))
    assert np.mean(merged < 0.15) > 0.9


@pytest.mark.parametrize("risk", [0.02, 0.15, 0.45])
def test_it_is_tight_at_twenty_sources_of_400_rows(risk):
    sizes = np.full(20, 400)
    draws = np.random.default_rng(0).binomial(sizes, risk, (40, 20))
    assert 0 < np.mean([risk_bound(e, sizes, 11, nobody(20), 0.05) for e in draws]) - risk < 0.035


def test_a_smaller_budget_tightens_it_down_to_the_pooled_binomial_bound():
    rows = held_out([50, 55, 60, 65, 70], 400)
    bounds = [certify(*rows, max_bad=bad).risk_bound for bad in (None, 1, 0)]
    assert bounds[0] > bounds[1] > bounds[2]
    assert bounds[2] == pytest.approx(stats.beta.isf(0.04, 301, 1700), abs=RESOLUTION)


def test_a_trusted_source_outweighs_a_flattering_majority():
    rows = held_out([120, 0, 0, 0], 400)
    assert certify(*rows).risk_bound < 0.01
    certificate = certify(*rows, trusted=[0])
    assert 0.3 < certificate.risk_bound < 0.35
    assert "among them 0" in certificate.assumptions[0]


def test_the_worst_set_gives_the_bound_where_no_risk_fits_a_majority():
    certificate = certify(*held_out([10, 150, 300], 400))
    assert certificate.risk_bound == pytest.approx(stats.beta.isf(0.04, 451, 350), abs=0.002)
    assert "all the good sources together" in repr(certificate)
    assert len(certificate.assumptions) == 3


def test_no_number_but_a_reason_where_too_few_are_left_and_no_risk_fits_a_majority():
    certificate = certify(*held_out([10, 150, 300], 400), rejected=[1, 2])
    assert certificate.risk_bound is None
    assert certificate.reason in repr(certificate)


def test_sources_without_held_out_rows_may_be_the_good_ones():
    certificate = certify(*held_out([0, 0], 400), all_sources=range(5))
    assert (certificate.risk_bound, certificate.sources) == (1, 5)
    assert "says nothing" in certificate.conclusion


def test_regression_bounds_the_capped_error_and_survives_wild_predictions():
    # Errors are uniform on [0, 4], so the mean of min(error / 2, 1) is 3/4.
    predicted = np.random.default_rng(0).uniform(0, 4, 8000)
    predicted[:3] = [1e300, np.nan, np.inf]
    certificate = certify(np.zeros(8000), predicted, np.arange(8000) % 20, loss_scale=2)
    assert 0.75 < certificate.risk_bound < 0.79
    assert certificate.loss == "min(|error| / 2, 1)"


@pytest.mark.parametrize("seed", range(10))
def test_unequal_risks_have_a_lighter_lower_tail_than_their_mean(seed):
    risks, exact = np.random.default_rng(seed).beta(0.5, 1, 40), np.ones(1)
    for risk in risks:
        exact = np.convolve(exact, [1 - risk, risk])
    below = np.arange(int(risks.sum()))
    assert (exact.cumsum()[below] <= stats.binom.cdf(below, 40, risks.mean()) + 1e-12).all()


def sets(sources, good, trusted):
    every = (np.array(each) for each in product([False, True], repeat=sources))
    return [each for each in every if each.sum() >= good and each[trusted].all()]


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("sharing", [False, True])
def test_the_pooled_bound_is_that_of_the_worst_set(seed, sharing):
    rng = np.random.default_rng(seed)
    sizes, good = rng.integers(20, 600, 6), rng.integers(1, 7)
    errors = rng.binomial(sizes, rng.uniform(0, 0.6, 6))
    trusted = np.arange(6) < rng.integers(0, good + 1)
    overlaps = (sizes * rng.uniform(1, 3, 6)).astype(int) if sharing else None
    exact, v = 0, np.minimum(GRID, 0.5) * (1 - np.minimum(GRID, 0.5))
    for chosen in sets(6, good, trusted):
        e, m = errors[chosen].sum(), sizes[chosen].sum()
        if sharing:
            w = np.minimum(3 * v * m, v * m + (overlaps[chosen].sum() - m) / 4)
            passes = e > GRID * m - np.sqrt(2 * w * np.log(1 / 0.04))
        else:
            passes = (stats.binom.cdf(e, m, GRID) > 0.04) | (e > GRID * m - 1)
        exact = max(exact, GRID[passes].max())
    assert exact <= pooled_bound(errors, sizes, good, trusted, 0.05, overlaps, 3) < exact + 0.02


@pytest.mark.parametrize(
    ("risks", "size", "options"),
    [
        ([0.10] * 6 + [0.16] * 4, 3000, {}),  # one risk fits a majority, and is too low
        ([0.10] * 6 + [0.40] * 4, 3000, {"rejected": []}),
        (np.linspace(0.05, 0.4, 10), 200, {"max_bad": 2}),
        ([0.02, 0.5] * 5, 50, {"max_bad": 2}),
    ],
)
def test_it_covers_the_risk_on_good_sources_that_differ(risks, size, options):
    draws = np.random.default_rng(0).binomial(size, [*risks, 0, 0], (40, 12))
    bounds = np.array([certify(*held_out(e, size), **options).risk_bound for e in draws])
    assert np.sum(bounds < np.mean(risks)) <= stats.binom.isf(0.01, 40, 0.05)


@pytest.mark.parametrize("options", [{}, {"rejected": [4]}])
def test_a_source_that_is_set_aside_is_named_and_costs_nothing(options):
    certificate = certify(*held_out([60, 60, 60, 60, 340], 400), **options)
    assert certificate.risk_bound == pytest.approx(stats.beta.isf(0.04, 181, 1020), abs=0.002)
    assert certificate.assumptions[-1].startswith("Either 4 is bad")


@pytest.mark.parametrize("risk", [0.05, 0.6])
def test_it_covers_the_risk_where_good_sources_share_all_their_items(risk):
    sizes, wrong = np.full(9, 300), np.arange(301)
    chances = stats.binom.pmf(wrong, 300, risk)
    likely = chances > 1e-6

    def missed(overlaps):
        errors = wrong[likely, None] * (np.arange(9) < 5)  # the four bad sources show no errors
        bounds = [risk_bound(e, sizes, 5, nobody(9), 0.05, overlaps) or 0 for e in errors]
        return chances[likely] @ (np.array(bounds) < risk)

    assert missed(5 * sizes) <= 0.05 < 0.1 < missed(None)


def test_the_bound_for_shared_items_is_the_largest_plausible_risk():
    rng, sizes = np.random.default_rng(0), np.array([200, 300, 500, 400, 250])
    errors, overlaps = rng.binomial(sizes, 0.2), (sizes * rng.uniform(1, 1.5, 5)).astype(int)
    spread = np.sqrt(2 * GRID * (1 - GRID) * np.log(1 / 0.04))
    fits = stats.binom.cdf(errors[:, None], sizes[:, None], GRID) > 0.01 / 6
    exact = max(
        GRID[
            fits[at].all(axis=0)
            & (errors[at].sum() > GRID * sizes[at].sum() - spread * np.sqrt(overlaps[at].sum()))
        ].max()
        for at in map(list, combinations(range(5), 3))
    )
    assert exact <= risk_bound(errors, sizes, 3, nobody(5), 0.05, overlaps) < exact + 0.002


def test_a_source_counts_once_for_an_item():
    y, predicted, sources = held_out([20, 25, 30], 200)
    again = [np.tile(each, 4) for each in (y, predicted, sources, np.arange(600))]
    assert certify(*again[:3], items=again[3]) == certify(y, predicted, sources)


def test_a_set_of_tags_is_right_in_any_order():
    found = certify([("a", "b"), ("a",), ()], [("b", "a"), ("a", "b"), ()], [0, 1, 2])
    assert found.observed_risk == pytest.approx(1 / 3)


def test_it_is_frozen():
    with pytest.raises(FrozenInstanceError):
        certify(*held_out([1, 2, 3], 50)).risk_bound = 0


@pytest.mark.parametrize(
    "option", [{"max_bad": -1}, {"max_bad": 3}, {"loss_scale": 0}, {"delta": 1}, {"trusted": [9]}]
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        certify(*held_out([1, 2, 3], 50), **option)
