"""The consensus of amounts, against closed forms and simulations whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from crowd.crowds import by_source, dealt, fit, given, infer, with_gold

from sourcevet import audit

pytestmark = pytest.mark.filterwarnings("error")
OFFSET, SCATTER = np.tile([-1.0, 1.0], 5), np.linspace(1, 4, 10)


def crowd(each=4, items=1000):
    rng = np.random.default_rng(0)
    truth = rng.normal(50, 10, items)
    source, item = dealt(rng, items, 10, each)
    value = truth[item] + OFFSET[source] + SCATTER[source] * rng.normal(size=len(item))
    return given(source, item, value), truth, rng


def rmse(label, truth):
    return np.sqrt(np.mean((label - truth) ** 2))


def error(answers, truth, **options):
    return rmse(infer(answers, **options).label, truth)


def coverage(found, truth):
    return np.mean((found.bounds[:, 0] <= truth) & (truth <= found.bounds[:, 1]))


def test_habits_are_recovered_and_the_consensus_is_nearly_the_best_possible():
    answers, truth, _ = crowd()
    model = fit(answers)
    found, lines = model.infer(answers), model.law.lines
    assert (lines.intercept + 50 * (lines.gain - 1)) == pytest.approx(OFFSET, abs=0.5)
    assert np.sqrt(lines.variance) == pytest.approx(SCATTER, rel=0.2)
    best = np.sqrt(np.mean(1 / np.bincount(answers.item, SCATTER[answers.source] ** -2)))
    assert rmse(found.label, truth) < 1.15 * best
    # These offsets cancel exactly, which the answers cannot show.
    told = replace(model, law=replace(model.law, lines=replace(lines, shared=0)))
    assert coverage(told.infer(answers), truth) == pytest.approx(0.95, abs=0.025)
    near = np.abs(found.label - truth) <= model.law.error
    assert found.confidence.mean() == pytest.approx(near.mean(), abs=0.02)
    mean, sd = found.others.T
    assert rmse((mean - truth[answers.item] - OFFSET[answers.source]) / sd, 0) == pytest.approx(
        1, abs=0.1
    )


@pytest.mark.parametrize("each", [2, 5])
def test_wild_answers_are_doubted_and_the_interval_still_holds(each):
    answers, truth, rng = crowd(each)
    wild = rng.random(len(answers.item)) < 0.05
    answers.target[wild] = rng.choice([0, 999, 1e12], wild.sum())
    found = infer(answers)
    assert found.doubt[wild].mean() > 0.9 > 0.05 > found.doubt[~wild].mean()
    assert np.median(np.abs(found.label - truth)) < 1.5
    assert coverage(found, truth) > 0.925


def test_reversed_rescaled_and_constant_sources_rank_last_and_do_no_harm():
    answers, truth, _ = crowd(5)
    clean, source, value = error(answers, truth), answers.source, answers.target
    value[:] = np.select(
        [source == 1, source == 4, source == 9], [100 - value, 1000 * value, 7], value
    )
    model = fit(answers)
    found = model.infer(answers)
    assert model.law.lines.gain[[1, 4, 9]] == pytest.approx([-1, 1000, 0], rel=0.05, abs=0.05)
    assert rmse(found.label, truth) < 1.15 * clean
    assert set(np.flatnonzero(by_source(answers, found.doubt) > 0.3)) == {1, 4, 9}


@pytest.mark.parametrize("delta", [0.05, 0.3])
@pytest.mark.parametrize("factor", [lambda e: 1 + 0.1 * e, lambda e: np.exp(0.5 * e)])
def test_intervals_cover_where_errors_grow_with_the_amount(factor, delta):
    answers, _, rng = crowd()
    truth = rng.lognormal(3, 1.2, answers.items)
    y = truth[answers.item] * factor(rng.normal(size=len(answers.item)))
    result = audit(None, y, answers.source, answers.item, delta=delta)
    found = result.consensus.sort_index()
    covered = (found["low"] < truth) & (truth < found["high"])
    assert covered.mean() == pytest.approx(1 - delta, abs=0.04)
    assert covered[truth > np.quantile(truth, 0.8)].mean() > 0.93 - delta
    assert result.doubt.mean() < 0.01


@pytest.mark.parametrize("known", ["gold", "trusted"])
@pytest.mark.parametrize("fault", [lambda y: 100 - y, lambda y: y + 15, lambda y: y * 2.54])
def test_what_is_known_outweighs_a_wrong_majority(fault, known):
    answers, truth, _ = crowd(10, items=400)
    answers.target[answers.source < 7] = fault(answers.target[answers.source < 7])
    if known == "gold":
        answers = with_gold(answers, truth, 40)
    found = infer(answers, trusted=[7, 8] if known == "trusted" else [])
    assert rmse(found.label, truth) < 1.5
    assert np.array_equal(found.label[answers.gold_items], answers.gold)
    credit = by_source(answers, found.credit)
    assert credit[:7].max() < credit[7:].min() / 2


def test_the_members_set_the_scale():
    answers, truth, _ = crowd(10, items=300)
    answers.target[answers.source < 5] -= 15
    assert error(answers, truth, members=range(5, 10)) < 1.3


def test_a_code_that_sources_agree_on_does_not_spoil_the_rest():
    answers, truth, _ = crowd()
    clean = error(answers, truth)
    answers.target[answers.item < 20] = 99_999_999
    assert rmse(infer(answers).label[20:], truth[20:]) < 1.05 * clean


def test_a_majority_that_answers_at_random_is_doubted():
    answers, truth, rng = crowd(10, items=300)
    idle = answers.source < 6
    answers.target[idle] = rng.uniform(0, 100, idle.sum())
    found = infer(answers)
    assert rmse(found.label, truth) < 2.5
    assert found.doubt[idle].mean() > 0.4 > 0.01 > found.doubt[~idle].mean()


def test_gold_widens_the_interval_by_the_error_that_all_share():
    answers, truth, rng = crowd()
    truth = truth + rng.normal(0, 4, len(truth))
    answers = with_gold(answers, truth, 100)
    assert coverage(infer(answers), truth) == pytest.approx(0.95, abs=0.04)


def test_features_help_as_far_as_they_are_right():
    answers, truth, rng = crowd(2)
    noise, sure = rng.normal(0, 2, len(truth)), np.full(len(truth), 2.0)
    good, useless = (replace(answers, prior=np.c_[mean, sure]) for mean in (truth + noise, noise))
    assert error(good, truth) < 0.85 * error(answers, truth)
    assert error(useless, truth) < 1.01 * error(answers, truth)


@pytest.mark.parametrize("each", [1, 3, 10])
def test_others_do_not_depend_on_the_sources_own_answers(each):
    answers, _, _ = crowd(each, items=200)
    answers = given(*(np.tile(v, 2) for v in (answers.source, answers.item, answers.target)))
    model, own = fit(answers), answers.source == 0
    moved = replace(answers, target=answers.target + 9 * own)
    before, after = (model.infer(each).others[own] for each in (answers, moved))
    assert (np.abs(after - before) < 0.05 * before[:, 1:]).all()  # the grid follows the answers


def test_blocks_repeats_and_units_change_nothing():
    answers, _, _ = crowd(items=200)
    model, columns = fit(answers), (answers.source, answers.item, answers.target)
    label = model.infer(answers).label
    assert model.infer(given(*(v[:40] for v in columns))).label == pytest.approx(label[:10])
    repeated = given(*(np.r_[v, v[answers.source == 0]] for v in columns))
    assert model.infer(repeated).label == pytest.approx(label)
    usual, small = (
        audit(None, answers.target * unit, answers.source, answers.item).consensus["label"] / unit
        for unit in (1, 1e-20)
    )
    assert small.to_numpy() == pytest.approx(usual.to_numpy())


@pytest.mark.parametrize(
    "truth", [[5.0], [0.0] * 30, [1.0, 2.0, 4.0], [0.0] * 90 + [100.0] * 10, range(40)]
)
@pytest.mark.parametrize("each", [2, 3])
def test_unanimous_answers_are_the_consensus(truth, each):
    item = np.repeat(range(len(truth)), each)
    answers = given(np.tile(range(each), len(truth)), item, np.array(truth, float)[item])
    found = infer(answers)
    assert found.label == pytest.approx(truth, abs=1e-3)
    assert found.doubt.max() < 0.1


def test_answers_that_nothing_checks_stand():
    answers = given([0, 1, 2], [0, 1, 2], [1.0, 2, 4])
    assert infer(answers).label == pytest.approx([1, 2, 4], rel=0.02)


def test_a_source_that_the_sample_lacks_is_taken_as_typical():
    answers, _, _ = crowd(items=200)
    found = fit(answers, sources=11).infer(given([10], [0], [55.0]))
    assert found.label == pytest.approx([55], abs=0.7)
    assert 5 < found.bounds[:, 1] - found.bounds[:, 0] < 15


def test_real_ratings_are_no_worse_than_their_mean(shared_data):
    rows = pd.read_csv(shared_data / "answers" / "emotion" / "data.csv.gz")
    answers = given(pd.factorize(rows["source"])[0], rows["item"], 1.0 * rows["label"])
    means = rows.groupby("item")[["label", "gold"]].mean()
    assert error(answers, means["gold"], sources=38) <= rmse(means["label"], means["gold"])


@pytest.mark.parametrize("each", [3, 10])
def test_a_short_run_of_real_ratings_is_never_much_worse_than_its_mean(shared_data, each):
    rows = pd.read_csv(shared_data / "answers" / "emotion" / "data.csv.gz")
    for _, part in rows.groupby("item").head(each).groupby("emotion"):
        source, item = (pd.factorize(part[name])[0] for name in ("source", "item"))
        means = part.groupby(item)[["label", "gold"]].mean()
        found = error(given(source, item, 1.0 * part["label"]), means["gold"], sources=38)
        assert found < 1.1 * rmse(means["label"], means["gold"])


def test_near_copies_share_a_vote():
    answers, truth, rng = crowd(10)
    judge, copied = truth + rng.normal(0, 5, len(truth)), answers.source < 6
    answers.target[copied] = judge[answers.item[copied]] + rng.normal(0, 0.1, copied.sum())
    assert error(answers, truth) < 2


@pytest.mark.parametrize(("items", "each"), [(1500, 2), (200, 3), (100, 10)])
def test_equal_raters_are_combined_as_well_as_by_their_mean(items, each):
    rng = np.random.default_rng(items)
    truth, (source, item) = rng.normal(50, 10, items), dealt(rng, items, 12, each)
    y = truth[item] + 3 * rng.normal(size=len(item))
    assert error(given(source, item, y), truth) < 1.03 * rmse(np.bincount(item, y) / each, truth)


def test_intervals_allow_for_the_offsets_of_a_few_sources():
    covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        truth, (source, item) = rng.normal(size=150), dealt(rng, 150, 6, 3)
        values = truth[item] + rng.normal(0, 0.15, 6)[source] + rng.normal(0, 0.05, 450)
        low, high = infer(given(source, item, values), delta=0.3).bounds.T
        covered.append(np.mean((low <= truth) & (truth <= high)))
    assert np.mean(covered) == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize("each", [2, 3])
def test_a_second_cluster_of_amounts_is_not_taken_for_wild_answers(each):
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 3, 300) + 100 * (rng.random(300) < 0.3)
    source, item = dealt(rng, 300, 10, each)
    values = truth[item] + rng.normal(0, 1.5, len(item))
    found = infer(given(source, item, values))
    assert rmse(found.label, truth) < 1.1 * rmse(values.reshape(-1, each).mean(axis=1), truth)
