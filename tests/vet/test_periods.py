"""Sources that are bad only for a while, and changes that are nobody's fault."""

import numpy as np
import pandas as pd
import pytest
from simulated import crowd, finding, grades, kinds, logistic, quantities, some, tags
from sklearn.linear_model import LogisticRegression

from sourcevet import NoMajorityError, audit

X, Y, SOURCE = logistic(6, 600)
DAY = np.random.default_rng(5).uniform(0, 100, len(Y))
BAD = (SOURCE == 2) & (DAY > 60)


def lapse_in(result, bad=BAD, dropped=0.95):
    """The one lapse, once it is clear that its rows are dropped and hardly any other suffers."""
    assert (result.lapsed, result.rejected) == ([2], [])
    assert result.keep[bad].mean() <= 1 - dropped
    assert not result.weights[~result.keep].any()
    assert result.keep[~bad].mean() > 0.99
    assert min(each.weight for each in result.sources if each.source != 2) > 0.8
    [found] = [each for each in result[2].findings if each.period]
    return found


@pytest.mark.parametrize(("start", "end"), [(60, 100), (0, 25), (40, 60)])
def test_a_bad_period_is_cut_out_and_dated(start, end):
    bad = (SOURCE == 2) & (start < DAY) & (end > DAY)
    result = audit(X, Y ^ bad, SOURCE, times=DAY)
    found = lapse_in(result, bad)
    assert found.kind == "lapse"
    assert found.rows == (~result.keep).sum()
    assert (found.period.start, found.period.end) == pytest.approx((start, end), abs=2)
    assert (found.period.from_first, found.period.to_last) == (start == 0, end == 100)
    assert found.period.start_range[0] <= found.period.start <= found.period.start_range[1]
    worst = min(result[2].timeline, key=lambda each: each.quality)
    assert start - 5 < worst.start < worst.end < end + 5


@pytest.mark.parametrize(
    "written",
    [
        lambda dates: dates,
        lambda dates: dates.strftime("%Y-%m-%d"),
        lambda dates: dates.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda dates: dates.where(SOURCE != 1),
    ],
)
def test_dates_in_any_form_give_the_same_period(written):
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(DAY.astype(int), "D")
    start = lapse_in(audit(X, Y ^ BAD, SOURCE, times=written(dates))).period.start
    assert abs(pd.Timestamp(start) - pd.Timestamp("2025-03-02")).days <= 2


def test_one_class_given_for_another_is_named():
    found = lapse_in(audit(X, np.where(Y | BAD, "cat", "dog"), SOURCE, times=DAY))
    assert found.classes == ("dog", "cat")


@pytest.mark.parametrize(
    ("kind", "factor", "level"), [("odd_period", 2.2, 0), ("stuck_period", 0, 10.3)]
)
def test_a_column_that_changes_unit_or_sticks_is_named(kind, factor, level):
    cells = X + 10
    cells[BAD, 0] = factor * cells[BAD, 0] + level
    found = lapse_in(audit(cells, Y, SOURCE, times=DAY))
    assert (found.kind, found.columns) == (kind, ("x0",))


@pytest.mark.parametrize(
    ("table", "task"), [(quantities, "regression"), (grades, "ordinal"), (tags, "multilabel")]
)
def test_every_task_may_lapse(table, task):
    X, y, _ = table(6, 600)
    assert (
        lapse_in(audit(X, np.where(BAD, y[::-1], y), SOURCE, task=task, times=DAY)).kind == "lapse"
    )


@pytest.mark.parametrize("fault", ["offset", "scatter"])
def test_amounts_that_shift_or_scatter_for_a_while_cost_nobody_else(fault):
    X, y, _ = quantities(6, 600, seed=2)
    change = 3 if fault == "offset" else np.random.default_rng(1).normal(0, 3, len(y))
    lapse_in(audit(X, y + BAD * change, SOURCE, times=DAY))


def test_a_worker_who_starts_guessing_is_cut_short():
    _, y, source, item, _ = crowd([0.9] * 6, items=500)
    bad = (source == 2) & (item > 300)
    y[bad] = np.random.default_rng(1).integers(3, size=bad.sum())
    lapse_in(audit(None, y, source, item, times=item), bad)


def test_an_estimator_finds_the_period_too():
    lapse_in(audit(X, Y ^ BAD, SOURCE, times=DAY, reference=LogisticRegression()))


def test_most_sources_may_lapse_at_different_times():
    bad = (SOURCE < 5) & (DAY // 20 == SOURCE)
    result = audit(X, Y ^ bad, SOURCE, times=DAY)
    assert sorted(result.lapsed) == [0, 1, 2, 3, 4]
    assert result.keep[bad].mean() < 0.05 < 0.97 < result.keep[~bad].mean()


def test_what_is_bad_throughout_is_no_lapse():
    result = audit(X, Y ^ some(SOURCE == 2, 0.4), SOURCE, times=DAY)
    assert (result.rejected, result.lapsed) == ([2], [])


def test_a_change_for_everyone_gets_a_date_and_blames_no_newcomer():
    day = np.where(SOURCE == 0, 60 + 0.4 * DAY, DAY)
    result = audit(X, Y | ((day > 60) & (X[:, 3] > 0)), SOURCE, times=day)
    assert (result.weights == 1).all()
    assert finding(result, "common_change").period.start == pytest.approx(60, abs=3)


def test_half_of_the_sources_inverting_on_one_date_blames_neither_half():
    result = audit(X, Y ^ ((SOURCE < 3) & (DAY > 85)), SOURCE, times=DAY)
    assert (result.lapsed, result.rejected) == ([], [])
    assert "common_change" in kinds(result)
    with pytest.raises(NoMajorityError) as raised:
        audit(X, Y ^ ((SOURCE < 3) & (DAY > 50)), SOURCE, times=DAY)
    assert sorted(raised.value.audit.camps) == [(0, 1, 2), (3, 4, 5)]


def test_a_change_for_everyone_costs_no_weight_under_an_estimator():
    result = audit(X, Y ^ (DAY > 60), SOURCE, times=DAY, reference=LogisticRegression())
    assert "common_change" in kinds(result)
    assert result.weights.mean() > 0.95


def test_a_population_that_drifts_is_no_lapse():
    moved = X + np.outer(BAD, [2, 0, 0, 0, 0])
    y = moved[:, :3] @ [2, 1.5, -1] > np.random.default_rng(1).logistic(size=len(X))
    result = audit(moved, y, SOURCE, times=DAY)
    assert (result.weights == 1).all()
    assert "common_change" not in kinds(result)


def test_a_prevalence_that_drifts_is_no_lapse():
    y = some(SOURCE >= 0, np.where(BAD, 0.8, 0.25))
    assert audit(X + 0.8 * y[:, None], y, SOURCE, times=DAY).keep.all()
