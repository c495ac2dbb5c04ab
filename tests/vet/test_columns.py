"""Faults in a source's columns, and differences that only look like them."""

import numpy as np
import pandas as pd
import pytest
from simulated import finding, kinds, some

from sourcevet import audit, check

DAY, SITE = np.divmod(np.arange(6 * 730), 6)
ONE = SITE == 1


def weather(seed=0, warmer=0.0):
    """A year of six sensors. Humidity goes with the season, and the label with three columns."""
    rng = np.random.default_rng(seed)
    temp = 12 + rng.normal(0, 2, 6)[SITE] - 9 * np.cos(DAY / 116) + rng.normal(0, 3, len(DAY))
    X = pd.DataFrame({"temp": temp + warmer * ONE, "humidity": rng.normal(80 - 1.2 * temp, 8)})
    X["wind"], X["pressure"] = rng.gamma(3, 1.3, len(X)), rng.normal(1013, 7, len(X))
    return X.round(1), rng.normal(50 + X @ [1.5, -0.2, -2, 0], 4)


def parcels(seed=0):
    """Shops differ in how heavy their parcels are. The length and the price follow the weight."""
    rng = np.random.default_rng(seed)
    weight = rng.lognormal(0.5 + rng.normal(0, 0.15, 6)[SITE], 0.5)
    X = pd.DataFrame({"weight": weight, "length": 20 * weight**0.33 * rng.lognormal(0, 0.12, 4380)})
    return X.round(2), (10 + 12 * weight) * rng.lognormal(0, 0.1, len(X))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("warmer", [10, 14])
def test_a_warmer_site_that_follows_the_same_law_keeps_its_weight(seed, warmer):
    assert audit(*weather(seed, warmer), SITE, times=DAY)[1].weight > 0.95


def test_fahrenheit_all_year_is_a_faulty_column_and_no_lapse():
    X, y = weather()
    X.loc[ONE, "temp"] = 1.8 * X["temp"] + 32
    result = audit(X, y, SITE, times=DAY)
    assert (result.rejected, result[1].columns) == ([1], ("temp",))


@pytest.mark.parametrize("seed", range(3))
def test_pounds_are_blamed_on_the_column_and_not_on_the_prices(seed):
    X, y = parcels(seed)
    X.loc[ONE, "weight"] = (2.2046 * X["weight"]).round(2)
    result = audit(X, y, SITE)
    assert finding(result[1], "unit").columns == ("weight",)
    assert not result.weights[ONE].any()


def test_zero_for_a_missing_value_is_a_stand_in():
    X, y = parcels()
    X.loc[zero := some(ONE, 0.2), "length"] = 0
    result = audit(X, y, SITE)
    assert (finding(result[1], "stand_in").rows, finding(result[1], "stand_in").value) == (
        zero.sum(),
        0,
    )
    assert (result.weights == ~zero).all()


def test_a_sensor_stuck_on_an_ordinary_value_loses_just_that_month():
    X, y = weather()
    X.loc[stuck := ONE & (DAY >= 300) & (DAY < 360), "temp"] = 17.3
    result = audit(X, y, SITE, times=DAY)
    assert kinds(result[1]) == ["stuck_period"]
    assert not result.weights[stuck].any()
    assert result.weights[ONE & ~stuck].mean() > 0.98


def test_answers_that_are_mostly_blank_together_are_not_swapped():
    X, y = weather()
    answers = np.random.default_rng(1).choice(["no", "yes"], (len(X), 2), p=[0.85, 0.15])
    X[["iced", "serviced"]] = pd.DataFrame(answers).mask(np.tile(some(ONE, 0.7)[:, None], 2))
    result = audit(X, y, SITE)
    assert kinds(result[1])[:2] == ["empty_column"] * 2
    assert result.weights.all()


def test_the_gate_judges_the_labels_of_a_new_season_from_known_sources():
    X, y = weather()
    old, new = DAY < 360, (DAY >= 360) & (DAY < 420)
    accepted = X[old], y[old], SITE[old]
    assert check(X[new], y[new], SITE[new], against=accepted).passed
    shuffled = np.random.default_rng(0).permutation(y[new])
    assert not check(X[new], shuffled, SITE[new], against=accepted).passed


def test_one_large_source_of_a_single_row_makes_nobody_else_look_swapped():
    rng = np.random.default_rng(0)
    X = (rng.random((8000, 12)) < 0.1).astype(int)
    y = X[:, :4].sum(axis=1) > rng.random(8000)
    X[4000:], y[4000:] = 1, True
    result = audit(X, y, np.append(np.arange(4000) % 4, np.full(4000, 4)))
    assert result.weights[:4000].all()


def test_a_column_that_is_nearly_always_zero_is_not_stuck_in_the_one_large_source():
    X, y = weather()
    X["hail"] = 1.0 * some(SITE >= 0, 0.004)
    source = np.where(SITE < 2, -1, np.arange(len(X)) % 700)
    assert audit(X, y, source, times=DAY + SITE / 6).keep.all()


@pytest.mark.parametrize(("sources", "bad"), [(3, 1), (5, 2), (10, 4)])
def test_a_swap_is_named_however_many_of_the_peers_share_it(sources, bad):
    rng, source = np.random.default_rng(0), np.arange(300 * sources) % sources
    X = pd.DataFrame(rng.normal([40, 90], [8, 12], (len(source), 2)), columns=["age", "area"])
    y = 3 * X["area"] - X["age"] + rng.normal(0, 10, len(source))
    X[source < bad] = X[source < bad].to_numpy()[:, ::-1]
    result = audit(X, y, source)
    assert all(finding(result[each], "swapped_columns") for each in range(bad))
    assert np.array_equal(result.weights > 0, source >= bad)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "share", "spoil"),
    [("unit", 0.06, lambda x: 18 * x), ("stand_in", 0.03, lambda x: 999)],
)
def test_a_few_far_cells_do_not_make_themselves_usual(seed, kind, share, spoil):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"glucose": rng.lognormal(4.6, 0.22, len(SITE)).round(), "day": DAY % 7})
    y = rng.logistic(size=len(X)) < 3 * np.log(X["glucose"] / 100)
    X.loc[spoiled := some(ONE, share), "glucose"] = spoil(X["glucose"])
    result = audit(X, y, SITE)
    assert finding(result[1], kind).rows == spoiled.sum()
    assert (result.weights == ~spoiled).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_column_three_times_as_wide_whose_labels_follow_is_no_other_unit(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(SITE), 3))
    X[ONE, 0] *= 3
    result = audit(X.round(1), rng.logistic(size=len(X)) < X @ [1.5, 1, 0], SITE)
    assert result[1].weight > 0.95


def shops(seed, busier=1):
    """Sales follow the footfall and the price, which is set by the department."""
    rng = np.random.default_rng(seed)
    dept = rng.choice(4, len(SITE), p=[0.4, 0.3, 0.2, 0.1])
    X = pd.DataFrame({"dept": np.array(["food", "home", "toys", "tech"])[dept]})
    X["price"] = rng.lognormal(1.5 + 0.6 * dept, 0.3).round(2)
    X["footfall"] = rng.lognormal(5 + np.log(busier) * ONE, 0.5).round()
    X["staff"] = 1 + rng.poisson(X["footfall"] / 60)
    return X, X["footfall"] * X["price"] ** 0.7 * rng.lognormal(0, 0.3, len(X))


def test_the_staff_of_a_busy_shop_are_no_trigger():
    for seed in range(10):
        X, y = shops(seed, busier=3)
        assert audit(X, y, SITE)[1].weight > 0.99
        assert check(X[ONE], y[ONE], against=(X[~ONE], y[~ONE], SITE[~ONE])).passed


def test_prices_bear_out_a_shop_of_one_department_without_any_labels():
    X, _ = shops(0)
    assert check(X[ONE & (X["dept"] == "tech")], against=(X[~ONE],)).passed
    assert not check(X[ONE].assign(dept="tech"), against=(X[~ONE],)).passed


@pytest.mark.parametrize("seed", range(3))
def test_a_dozen_cells_far_beyond_everyones_range_lose_their_weight(seed):
    X, y = weather(seed)
    X.loc[far := np.flatnonzero(ONE & (X["temp"] > 15))[:12], "temp"] *= 6
    assert np.flatnonzero(audit(X, y, SITE).weights < 0.5).tolist() == far.tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("factor", [1 / 3, 2, 3])
def test_a_scale_that_the_other_columns_doubt_is_real_if_the_label_follows_it(seed, factor):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(SITE), 3))
    X[:, 1] += X[:, 0]
    wider = X * np.where(ONE[:, None], [factor, 1, 1], 1)
    noise = rng.logistic(size=len(X))
    assert audit(wider, noise < wider @ [2, 0.5, 1], SITE)[1].weight > 0.95
    found = finding(audit(wider, noise < X @ [2, 0.5, 1], SITE)[1], "unit")
    assert found.numbers["factor"] == pytest.approx(factor, rel=0.2)


def test_a_shop_with_a_second_line_of_dearer_goods_keeps_its_weight():
    lost = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(len(SITE), 2)) * [0.5, 1]
        X[:, 0] += np.log(10) * some(ONE, 0.25)
        y = X @ [3, 1.5] + rng.logistic(size=len(X))
        lost += audit(np.column_stack([np.exp(X[:, 0]), X[:, 1]]), y, SITE)[1].weight < 0.5
    assert lost <= 1


def spring(seed):
    """The cold half of a year, in whose last third one sensor turns to Fahrenheit."""
    rng = np.random.default_rng(seed)
    day, site = np.sort(rng.uniform(0, 180, 4000)), rng.integers(20, size=4000)
    temp = 10 + 8 * np.sin(day / 58 - 1) + rng.normal(0, 3.5, 4000)
    X = pd.DataFrame({"temp": temp, "humidity": rng.normal(80 - 1.5 * temp, 8)})
    y = rng.normal(50 + 3 * np.abs(temp - 15), 8)
    turned = (site == 1) & (day > 120)
    X.loc[turned, "temp"] = 32 + 1.8 * X.temp
    return X.round(1), y, site, day, turned


@pytest.mark.parametrize("seed", range(2))
def test_fahrenheit_does_not_pass_for_a_warm_season(seed):
    X, y, site, day, turned = spring(seed)
    result = audit(X.assign(day=day), y, site)
    assert result.weights[turned].mean() < 0.3
    assert result.weights[~turned].mean() > 0.98
    assert "population" not in kinds(result[1])  # its other rows are all early, but it is not

    old = X[day < 120], y[day < 120], site[day < 120]
    new = day >= 120
    assert not check(X[new], y[new], site[new], against=old).passed
    new &= ~turned
    assert check(X[new], y[new], site[new], against=old).passed


def test_seasons_that_move_only_the_rows_are_no_change_of_the_rule():
    for seed in range(4):
        X, y, site, day, _ = spring(seed)
        result = audit(*(each[site != 1] for each in (X, y, site)), times=day[site != 1])
        assert "common_change" not in {each.kind for each in result.findings}


def test_a_range_of_its_own_is_told_with_its_true_share():
    rng = np.random.default_rng(0)
    size = rng.normal(size=len(SITE)) + 9 * (large := ONE & (DAY > 486))
    X = pd.DataFrame({"size": size, "rooms": rng.normal(size, 0.5), "day": DAY})
    found = audit(X, rng.normal(2 * size), SITE)[1]
    assert set(kinds(found)) == {"own_range"}
    assert found.findings[0].numbers["share"] == pytest.approx(large.sum() / ONE.sum(), abs=0.02)
    assert found.weight > 0.95
