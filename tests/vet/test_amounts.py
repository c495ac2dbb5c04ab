"""Labels that are amounts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from simulated import finding, quantities, some
from sklearn.linear_model import LinearRegression

from sourcevet import VettedRegressor, audit, check

FAULTS = {
    "offset": lambda y: y + 2,
    "unit": lambda y: 1000 * y,
    "squeezed": lambda y: 11 + (y - 11) / 2,
    "negated": lambda y: -y,
    "shuffled": lambda y: np.roll(y, 7),
    "scatter": lambda y: y + 2 * np.sin(np.arange(len(y)) ** 2),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_five_bad_sources_of_twelve_are_rejected(fault):
    X, y, source = quantities()
    y[source < 5] = FAULTS[fault](y[source < 5])
    result = audit(X, y, source)
    assert (result.task, result.task_reason) == ("regression", "the labels have fractions")
    assert sorted(result.rejected) == [0, 1, 2, 3, 4]
    assert np.array_equal(result.weights, source >= 5)


def test_a_stand_in_for_a_missing_label_costs_only_its_rows():
    X, y, source = quantities()
    missing = (source < 5) & (np.arange(len(y)) % 7 < 2)
    result = audit(X, np.where(missing, -999, y), source)
    assert result.missing_labels == missing.sum()
    assert np.array_equal(result.weights, ~missing)


def test_offset_and_scatter_are_in_the_unit_of_the_labels():
    X, y, source = quantities()
    y -= X[:, 1] ** 2
    y = 100 * (
        y + 4 * (source == 0) + 2 * (source == 1) * np.random.default_rng(1).normal(size=len(y))
    )
    result = audit(X, y, source)
    assert result[0].offset == pytest.approx(400, rel=0.1)
    assert result[1].scatter == pytest.approx(100 * np.hypot(1, 2), rel=0.15)
    assert (result[2].offset, result[2].scatter) == pytest.approx((0, 100), abs=25)


def test_a_column_partly_in_another_unit_costs_only_those_rows():
    rng, source = np.random.default_rng(3), np.arange(2800) % 7
    X = pd.DataFrame({"km": rng.normal(40, 5, 2800), "load": rng.normal(size=2800)})
    fuel = X["km"] * (1 + X["load"] / 10) + rng.normal(size=2800)
    X.loc[slipped := some(source == 0, 0.25), "km"] *= 2.54
    result = audit(X, fuel, source)
    assert result.rejected == []
    assert "km" in result[0].columns
    assert result.weights[slipped].mean() < 0.05
    assert result.weights[~slipped].mean() > 0.98


@pytest.mark.parametrize("wild", [1e12, -1e300])
def test_one_wild_value_breaks_nothing(wild):
    X, y, source = quantities()
    y[source == 0] += 2
    y[5], X[6, 0] = wild, wild
    result = audit(X, y, source)
    assert result.rejected == [0]
    assert result.weights[source > 0].mean() > 0.99


def sales(seed, rows=3_200):
    rng = np.random.default_rng(seed)
    source = np.arange(rows) % 5
    X = pd.DataFrame({"visits": rng.normal(0, 0.3, 5)[source] + rng.normal(0, 0.6, rows)})
    X["price"], X["fair"] = rng.normal(0, 0.5, rows), 0
    return X, 70 * np.exp(X["visits"] + X["price"] + rng.normal(0, 0.3, rows)).to_numpy(), source


@pytest.mark.parametrize("slips", [1, 3, 12])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_sales_in_cents_cost_their_rows_and_are_named(seed, slips):
    X, y, source = sales(seed)
    slipped = np.flatnonzero((source == 0) & (y > 30))[:slips]
    y[slipped] *= 100
    result = audit(X, y, source)
    assert result.rejected == []
    assert not result.weights[slipped].any()
    assert np.delete(result.weights, slipped).mean() > 0.99
    (named,) = (each for each in result[0].findings if each.action != "none")
    assert named.kind in ("wild_labels", "unit")
    assert named.rows == slips
    assert {each.row for each in result[0].examples} & set(slipped)


def test_rare_large_sales_that_a_column_explains_are_not_wild():
    (X, y, _), source = sales(0), np.arange(3_200) % 100
    X.loc[fair := np.arange(6), "fair"] = 1
    y[fair] = np.linspace(9_000, 14_000, 6)
    assert audit(X, y, source).weights[fair].min() > 0.9
    assert not audit(X.assign(fair=0), y, source).weights[fair].any()


def test_large_orders_that_most_sources_have_are_not_wild_but_a_shared_code_is():
    X, y, source = sales(0)
    assert audit(X, np.append(40 * y[:5], y[5:]), source).weights[:5].min() > 0.9
    assert not audit(X, np.append([99_999_999] * 5, y[5:]), source).weights[:5].any()


@pytest.mark.parametrize("zeros", [0, 0.98])
def test_a_repeated_code_costs_its_rows_and_not_its_source(zeros):
    X, y, source = sales(0, 1_200)
    y[np.random.default_rng(0).random(1_200) < zeros] = 0
    y[coded := np.flatnonzero(source == 0)[:15]] = 7_654_321
    result = audit(X, y, source)
    assert np.array_equal(np.flatnonzero(result.weights < 0.5), coded)
    assert finding(result[0], "wild_labels").rows == 15


def test_the_gate_tells_of_one_wild_label_and_passes():
    X, y, source = sales(0)
    y[-1] *= 1_000
    result = check(X[-600:], y[-600:], against=(X[:-600], y[:-600], source[:-600]))
    assert result.passed
    assert "It has a wild label in 1 row." in [each.text for each in result.findings]


@pytest.mark.parametrize("task", ["regression", "ordinal"])
def test_slips_that_everyone_makes_reject_no_small_source(task):
    accused = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, source = rng.normal(size=(3_000, 3)), rng.integers(200, size=3_000)
        y = X @ [1, 0.7, 0.5] + rng.normal(0, 0.4, 3_000)
        y = np.digitize(y, [-1.2, -0.4, 0.4, 1.2]) if task == "ordinal" else y
        y = np.where(rng.random(3_000) < 0.01, rng.permutation(y), y)
        accused += bool(audit(X, y, source, task=task).rejected)
    assert accused <= 2


@pytest.mark.parametrize("seed", range(4))
def test_a_kind_of_site_that_is_split_in_half_hides_no_fault_in_another_kind(seed):
    rng, source = np.random.default_rng(seed), np.arange(2_500) % 10
    size = rng.normal(size=2_500) + rng.normal(0, 0.6, 10)[source]
    X = pd.DataFrame({"size": size, "coastal": source < 4})
    y = 0.7 * size + X["coastal"] + rng.normal(size=2_500) - 4 * np.isin(source, [0, 1, 4, 5])
    result = audit(X, y, source)
    assert result.weights[np.isin(source, [4, 5])].max() == 0
    assert result.weights[source > 5].mean() > 0.95


def split_kind(seed, shifts):
    """Four coastal sites and six inland ones."""
    rng, source = np.random.default_rng(seed), np.arange(2_500) % 10
    X = pd.DataFrame({"size": rng.normal(size=2_500), "coastal": source < 4})
    y = X["size"] + X["coastal"] + rng.normal(size=2_500) + np.array(shifts)[source]
    return audit(X, y, source)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shift", [-4, 4])
def test_the_half_of_a_kind_that_leans_like_outliers_elsewhere_loses_its_weight(seed, shift):
    result = split_kind(seed, shift * np.isin(range(10), [0, 1, 4, 5]))
    assert [each for each in range(10) if result[each].weight < 0.5] == [0, 1, 4, 5]
    assert not {0, 1, 2, 3} & set(result.rejected)
    assert finding(result[0], "lean").numbers["offset"] == pytest.approx(shift, rel=0.2)


def test_outliers_that_lean_both_ways_say_nothing_of_a_split_kind():
    result = split_kind(0, [4, 4, 0, 0, 4, -4, 0, 0, 0, 0])
    assert min(result[each].weight for each in range(4)) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_sources_that_guess_are_no_peers_of_the_last_site_of_their_kind(seed):
    rng, source = np.random.default_rng(seed), np.arange(3_500) % 7
    X = pd.DataFrame({"size": rng.normal(size=3_500), "coastal": source > 2})
    y = (X["size"] + 2 * X["coastal"] + rng.normal(0, 0.4, 3_500)).to_numpy()
    result = audit(X, np.where(source < 2, rng.permutation(y), y), source)
    assert sorted(result.rejected) == [0, 1]
    assert result[2].weight > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_an_inverted_source_does_not_back_a_shifted_one_of_its_kind(seed):
    rng, source = np.random.default_rng(seed), np.arange(3_500) % 7
    size = rng.normal(size=3_500)
    X = pd.DataFrame({"size": size, "coastal": source > 3})
    y = np.where(source == 0, -size, size) + 3 * (source < 2) + X["coastal"]
    result = audit(X, y + rng.normal(0, 0.4, 3_500), source)
    assert [each for each in range(7) if result[each].weight < 0.5] == [0, 1]


def test_a_level_is_judged_against_how_much_the_majority_varies():
    X, y, source = quantities(30, 100)
    y += np.random.default_rng(0).normal(0, 0.8, 30)[source]
    assert audit(X, y, source).rejected == []
    assert audit(X, y + 8 * (source == 0), source).rejected == [0]


def far_apart(seed):
    """Ten sites whose levels vary by five times the error."""
    rng, source = np.random.default_rng(seed), np.arange(2_000) % 10
    X, level = rng.normal(size=(2_000, 3)), rng.permutation(norm.ppf(np.arange(0.05, 1, 0.1)))
    return X, X[:, 0] + 2 * level[source] + rng.normal(0, 0.4, 2_000), source, level


@pytest.mark.parametrize("seed", range(3))
def test_sites_whose_levels_all_vary_by_several_errors_keep_their_weight(seed):
    X, y, source, _ = far_apart(seed)
    assert audit(X, y, source).weights.min() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_guesser_is_found_at_a_level_beyond_all_other_labels(seed):
    X, y, source, level = far_apart(seed)
    at = source == level.argmax()
    y[at] = np.random.default_rng(seed).permutation(y[at])
    assert audit(X, y, source).rejected == [level.argmax()]


@pytest.mark.parametrize("gap", [-10, 6, 10])
def test_neither_half_of_a_split_kind_is_rejected_however_far_apart(gap):
    assert split_kind(1, gap * (np.arange(10) < 2)).rejected == []


def test_noisier_cases_are_different():
    X, _, source = quantities()
    X[source == 0, 3] += 1.3
    y = 3 * X[:, 0] + np.exp(X[:, 3] / 2) * np.random.default_rng(1).normal(size=len(X))
    assert audit(X, y, source)[0].verdict == "different"


def test_an_exact_rule_does_not_make_a_rounding_error_a_crime():
    X, _, source = quantities()
    assert audit(X, 3 * X[:, 0] + 0.02 * (source == 0) + 2 * (source == 1), source).rejected == [1]


def test_one_wild_value_does_not_ruin_the_users_own_model():
    X, y, source = quantities()
    spoiled = np.append(1e9, y[1:])
    model = VettedRegressor(LinearRegression()).fit(X, spoiled, sources=source)
    assert model.score(X, y) == pytest.approx(LinearRegression().fit(X, y).score(X, y), abs=1e-3)


def noisy_line(seed, sources):
    rng, source = np.random.default_rng(seed), np.arange(400 * sources) % sources
    X = rng.normal(size=(len(source), 3))
    return X, rng.normal(size=len(source)), source


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_score_a_little_higher_excuse_no_large_offset(seed):
    X, errors, source = noisy_line(seed, 7)
    X[source == 0, 0] += 1
    y = 0.8 * X[:, 0] + errors + 4 * (source == 0)
    assert np.array_equal(audit(X, y, source).weights > 0, source > 0)


@pytest.mark.parametrize("cut", [0, 1, 2])
def test_a_source_that_chooses_rows_by_their_amount_keeps_its_weight(cut):
    X, errors, source = noisy_line(cut, 30)
    y = X[:, 0] + errors
    sent = (source < 6) | (y > cut)
    result = audit(X[sent], y[sent], source[sent].clip(max=6))
    assert result[6].weight > 0.9


@pytest.mark.parametrize("seed", range(8))
def test_offsets_are_not_learned_as_a_trend_in_the_features_of_their_sources(seed):
    X, errors, source = noisy_line(seed, 5)
    X += np.random.default_rng(seed).normal(0, 0.6, (5, 3))[source]
    y = 3 * X[:, 0] + errors + np.array([8, -8, 0, 0, 0])[source]
    assert sorted(audit(X, y, source).rejected) == [0, 1]


@pytest.mark.parametrize("factor", [10, 100])
@pytest.mark.parametrize("seed", range(3))
def test_another_unit_shows_where_most_amounts_are_zero(factor, seed):
    X, errors, source = (each[:1600] for each in noisy_line(seed, 8))
    claimed = X[:, 0] + 1.2 * X[:, 1] > 0.7
    y = claimed * np.exp(6 + X[:, 0] / 2 + errors / 2) * np.where(source == 0, factor, 1)
    result = audit(X[:, [0, 2]], y, source)
    assert [result[each].weight > 0.5 for each in range(8)] == [False] + [True] * 7
    assert result[0].findings[0].numbers["range"] == pytest.approx(factor, rel=0.35)


def test_a_period_in_another_unit_states_the_factor():
    X, errors, source = noisy_line(0, 8)
    day, y = np.arange(len(X)) % 365, np.exp(6 + X[:, 0] / 2 + errors / 4) * (X[:, 1] > 0)
    y[(source == 0) & (day > 200)] *= 100
    lapse = audit(X, y, source, times=day)[0].findings[0]
    assert lapse.numbers["factor"] == pytest.approx(100, rel=0.15)
    assert "another unit" in lapse.text


def claims(seed):
    """Two thirds are zero, and the features say little of the size of the rest."""
    rng = np.random.default_rng(seed)
    X, source = rng.normal(size=(4000, 3)), np.arange(4000) % 8
    claimed = X[:, 0] + rng.logistic(size=4000) > 0.8
    return X, (claimed * rng.lognormal(7 + X[:, 1] / 4, 1)).round(2), source


@pytest.mark.parametrize("seed", range(3))
def test_claims_partly_in_cents_lose_those_rows_and_stop_a_delivery(seed):
    X, y, source = claims(seed)
    new = source == 0
    y[cents := some(new, 0.3) & (y > 0)] *= 100
    result = audit(X, y, source)
    found = finding(result[0], "unit")
    assert (found.columns, found.rows) == ((), pytest.approx(cents.sum(), rel=0.15))
    assert result.weights[cents].mean() < 0.1 < 0.99 < result.weights[~cents].mean()
    assert not check(X[new], y[new], against=(X[~new], y[~new], source[~new])).passed


def test_the_expected_share_of_misses_is_what_honest_sources_have():
    X, y, source = claims(0)
    y[source == 0] = np.roll(y[source == 0], 1)
    result = audit(X, y, source)
    honest = 1 - np.mean([result[each].quality for each in range(1, 8)])
    assert result[0].findings[0].numbers["usual"] == pytest.approx(honest, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_a_stand_in_is_found_beside_a_source_whose_amounts_are_shifted(seed):
    rng, source = np.random.default_rng(seed), np.arange(3_000) % 6
    X = pd.DataFrame({"area": rng.lognormal(4.4, 0.4, 3_000).round(1)})
    X["age"] = rng.gamma(2, 15, 3_000).round()
    y = 3 * X["area"] * np.exp(-X["age"] / 200) * rng.lognormal(0, 0.2, 3_000)
    y += 3 * y.std() * (source == 0)
    X.loc[unknown := (source == 1) & (rng.random(3_000) < 0.8), "area"] = -99
    assert not audit(X, y, source).weights[unknown].any()


def test_small_sources_that_mirror_a_region_do_not_pass_for_the_usual_spread():
    """Eight of twenty do so. If they teach the rule, those rows keep a quarter of their weight."""
    left, source = [], np.arange(1_200) % 20
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1_200, 3)) + rng.normal(0, 0.4, (20, 3))[source]
        y, wrong = X[:, 0] + rng.normal(size=1_200), (source < 8) & (X[:, 0] > 0.3)
        result = audit(X, np.where(wrong, -y, y), source)
        assert set(result.rejected) <= set(range(8))
        left.append(result.weights[wrong].mean())
    assert np.mean(left) < 0.2
