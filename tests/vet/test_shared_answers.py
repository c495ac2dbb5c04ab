"""What an audit says of sources that share items: gold, habits, tags, ratings and probabilities."""

import numpy as np
import pandas as pd
import pytest
from crowd.crowds import dealt, noisy
from simulated import finding, kinds

from sourcevet import audit


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def panel(rng, items=400):
    """Judges 0 to 4 are misled together. Judge 5 is better, and alone ever gives the class 2."""
    truth, lean = rng.integers(2, size=items), rng.normal(0.4, 1, items)
    misled = [np.where(lean + 0.6 * rng.normal(size=items) > 0, truth, 1 - truth) for _ in range(5)]
    best = np.where(rng.random(items) < 0.05, 2, noisy(rng, truth, 0.85, 2))
    source, item = np.repeat(range(6), items), np.tile(range(items), 6)
    return np.concatenate([*misled, best]), source, item, pd.Series(truth)


@pytest.mark.parametrize("seed", range(4))
def test_gold_finds_the_one_judge_who_is_right(seed):
    y, source, item, truth = panel(np.random.default_rng(seed))
    result = audit(None, y, source, item, gold=truth[:80])
    table = result.to_frame()
    assert (result.consensus["label"][truth.index] == truth)[80:].mean() > 0.74
    assert table["quality"].idxmax() == 5
    assert not result.rejected
    assert table["weight"][5] >= table["weight"].min()
    for each in result.sources:
        assert each.quality == pytest.approx(each.gold_score, abs=0.08)


@pytest.mark.parametrize("chosen", ["three wrong", "one class"])
def test_little_or_lopsided_gold_leaves_the_consensus_near_the_vote(rng, chosen):
    y, source, item, truth = panel(rng)
    vote = pd.Series(y).groupby(item).agg(lambda each: each.mode()[0])
    gold = truth[vote != truth][:3] if chosen == "three wrong" else truth[truth == 1][:40]
    rest = truth.drop(gold.index)
    label = audit(None, y, source, item, gold=gold).consensus["label"]
    assert (label[rest.index] == rest).mean() > (vote[rest.index] == rest).mean() - 0.05


def test_knowing_the_gold_items_excuses_no_guesses_on_the_rest(rng):
    truth, (source, item) = rng.integers(2, size=400), dealt(rng, 400, 6, 6)
    y = noisy(rng, truth[item], np.where(source > 0, 0.85, np.where(item < 50, 1, 0.5)), 2)
    assert audit(None, y, source, item, gold=pd.Series(truth[:50])).rejected == [0]


@pytest.mark.parametrize(("share", "kind"), [(0.6, "column_bias"), (0.28, "column_lean")])
def test_a_habit_that_follows_a_column_names_it(rng, share, kind):
    item, source = np.tile(range(300), 10), np.repeat(range(5), 600)
    first = np.tile(np.repeat([0, 1], 300), 5)
    y = noisy(rng, rng.integers(2, size=300)[item], 0.85, 2)
    y = np.where((source == 0) & (rng.random(3000) < share), first, y)
    X = pd.DataFrame({"first": np.array(["a", "b"])[first], "size": rng.normal(size=300)[item]})
    result = audit(X, np.array(["a", "b"])[y], source, item)
    found, rows = finding(result[0], kind), [each.row for each in result[0].examples]
    assert found.columns == ("first",)
    inside = X["first"] == found.region.value
    assert found.classes == (found.region.value,)
    assert found.numbers["share"] == pytest.approx(
        (y == first)[inside & (source == 0)].mean(), 0.01
    )
    assert (y[rows] == first[rows]).all()
    assert all(result[other].verdict == "trusted" for other in range(1, 5))


@pytest.mark.parametrize(("value", "kind"), [(False, "misses"), (True, "invents")])
def test_a_tag_that_is_never_or_always_given_is_named(rng, value, kind):
    names, (source, item) = np.array([*"wxyz"]), dealt(rng, 300, 5, 5)
    truth = (rng.random((300, 4)) < 0.35)[item]
    has = truth ^ (rng.random(truth.shape) < 0.03)
    has[source == 0, 1] = value
    result = audit(None, [list(names[row]) for row in has], source, item)
    found, wrong = finding(result[0], kind), (truth[:, 1] != value) & (source == 0)
    assert (result.rejected, found.classes, found.numbers["share"]) == ([0], ("x",), 1)
    assert found.rows == pytest.approx(wrong.sum(), rel=0.05)
    assert all(wrong[each.row] for each in result[0].examples)


def test_no_set_of_tags_is_empty_where_no_answer_is(rng):
    truth, (source, item) = rng.integers(12, size=300), dealt(rng, 300, 20, 7)
    y = noisy(rng, truth[item], np.where(item < 40, 0.15, 0.8), 12)
    result = audit(None, [[f"t{each}"] for each in y], source, item, task="multilabel")
    found = result.consensus.sort_index()
    right = found["label"] == pd.Series([(f"t{each}",) for each in truth])
    assert found["label"].map(len).min() == 1
    assert found["confidence"][:40].mean() < right[:40].mean() + 0.3 < right[40:].mean()


@pytest.mark.parametrize("harsh", [lambda y: y - 8, lambda y: 0.85 * y])
def test_a_harsh_but_steady_rater_of_amounts_is_kept_and_allowed_for(rng, harsh):
    truth, (source, item) = rng.normal(50, 10, 300), dealt(rng, 300, 8, 4)
    fair = truth[item] + 1.5 * rng.normal(size=len(item))
    y = np.where(source == 0, harsh(fair), fair)
    result = audit(None, y, source, item)
    assert (result[0].verdict, kinds(result[0]), result[0].weight) == ("different", ["offset"], 1)
    assert result[0].offset == pytest.approx((y - fair)[source == 0].mean(), abs=0.5)
    assert np.std(result.consensus["label"].sort_index() - truth) < 0.85
    assert result.doubt[source == 0].mean() < 0.05


def test_a_worker_who_is_behind_but_not_rejected_gets_an_action(rng):
    truth, (source, item) = rng.integers(2, size=300), dealt(rng, 300, 10, 6)
    result = audit(None, noisy(rng, truth[item], np.where(source, 0.9, 0.72), 2), source, item)
    acted = [s.source for s in result.sources if any(f.action != "none" for f in s.findings)]
    assert acted == [0]


def test_scores_are_found_to_be_grades_and_a_step_off_is_not_sent_back(rng):
    level, (source, item) = rng.uniform(1, 5, 150), dealt(rng, 150, 8, 8)
    y = (level[item] + 0.65 * rng.normal(size=len(item))).round().clip(1, 5).astype(int)
    result = audit(None, y, source, item)
    assert result.task == "ordinal"
    assert (np.abs(y - result.expected)[result.doubt > 0.5] > 1).all()


@pytest.mark.parametrize("answers", [2, 5])
def test_codes_stay_classes_though_one_source_gives_the_next(rng, answers):
    truth, (source, item) = rng.integers(6, size=300), dealt(rng, 300, 9, answers)
    y = np.where(source == 0, (truth[item] + 1) % 6, noisy(rng, truth[item], 0.9, 6))
    assert audit(None, y, source, item).task == "classification"


@pytest.mark.parametrize("answers", [1, 3])
def test_probabilities_are_by_item_and_class_and_hold_the_confidence(rng, answers):
    truth, (source, item) = rng.integers(3, size=400), dealt(rng, 400, 6, answers)
    X = (2 * np.eye(3)[truth] + rng.normal(size=(400, 3)))[item]
    result = audit(X, np.array([*"zab"])[noisy(rng, truth[item], 0.8, 3)], source, item)
    chances, found = result.probabilities, result.consensus
    assert (chances.columns.tolist(), chances.index.tolist()) == ([*"abz"], found.index.tolist())
    assert chances.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    assert chances.idxmax(axis=1).tolist() == found["label"].tolist()
    assert chances.max(axis=1).to_numpy() == pytest.approx(found["confidence"].to_numpy())


@pytest.mark.parametrize("task", ["classification", "ordinal", "regression", "multilabel"])
def test_copies_are_named_for_every_kind_of_label(rng, task):
    truth = rng.integers(5, size=300)
    columns = [noisy(rng, truth, 0.7, 5) for _ in range(4)]
    y, item = np.concatenate([*columns, columns[0]]), np.tile(range(300), 5)
    y = {"regression": y + item / 300, "multilabel": [[each] for each in y]}.get(task, y)
    assert audit(None, y, np.repeat(range(5), 300), item, task=task).copies == ((0, 4),)


def test_scores_up_to_100_are_found_to_be_amounts(rng):
    level, (source, item) = rng.uniform(0, 100, 600), dealt(rng, 600, 6, 3)
    y = (level[item] + 5 * rng.normal(size=len(item))).round().clip(0, 100).astype(int)
    assert audit(None, y, source, item).task == "regression"


@pytest.mark.parametrize("task", ["classification", "ordinal"])
@pytest.mark.parametrize("seed", range(3))
def test_gold_of_one_class_does_not_take_over_lone_answers(seed, task):
    rng = np.random.default_rng(seed)
    truth, (source, item) = rng.integers(3, size=900), dealt(rng, 900, 8, 3)
    kept = (item % 30 == 0) | (np.arange(len(item)) % 3 == 0)
    y, gold = noisy(rng, truth[item], 0.85, 3), pd.Series(truth)[truth == 1][:60]
    result = audit(None, y[kept], source[kept], item[kept], task=task, gold=gold)
    assert (result.consensus["label"].sort_index() == truth).mean() > 0.82


@pytest.mark.parametrize("seed", range(8))
def test_a_few_gold_amounts_or_a_reversed_rater_leave_the_intervals_true(seed):
    rng = np.random.default_rng(seed)
    truth, (source, item) = rng.normal(size=600), dealt(rng, 600, 6, 3)
    y = truth[item] * np.where(source, 1, (-1) ** seed) + 0.3 * rng.normal(size=len(item))
    found = audit(None, y, source, item, gold=pd.Series(truth[:4])).consensus.sort_index()
    assert ((found["low"] <= truth) & (truth <= found["high"])).mean() > 0.915


def test_amounts_that_are_copied_exactly_or_mistyped_come_back_exactly(rng):
    truth, (source, item) = rng.lognormal(5, 1, 400).round(2), dealt(rng, 400, 6, 3)
    typed = rng.random(len(item)) > 0.1
    y = np.where(typed, truth[item], rng.uniform(0, 3000, len(item)).round(2))
    label, right = (
        audit(None, y, source, item).consensus["label"].sort_index(),
        np.bincount(item, typed),
    )
    assert (label == truth)[right == 3].all()
    assert label[right == 2].to_numpy() == pytest.approx(truth[right == 2], rel=1e-3)


def test_two_good_judges_keep_their_weight_beside_five_that_err_together(rng):
    truth = rng.integers(2, size=600)
    misled = noisy(rng, truth, 0.72, 2)
    columns = [noisy(rng, *each, 2) for each in [(misled, 0.93)] * 5 + [(truth, 0.9)] * 2]
    result = audit(None, np.concatenate(columns), np.repeat(range(7), 600), np.tile(range(600), 7))
    weights = result.to_frame()["weight"]
    assert weights[[5, 6]].min() >= weights[range(5)].median() - 0.1


def graded(rng, truth, grades):
    return np.clip(np.rint(truth + rng.normal(0, 0.65, len(truth))), 1, grades).astype(int)


def test_a_large_crowd_keeps_the_middle_of_three_grades(rng):
    truth, (source, item) = rng.integers(1, 4, 2000), dealt(rng, 2000, 300, 3)
    y = graded(rng, truth[item], 3)
    label = audit(None, y, source, item, task="ordinal").consensus["label"].sort_index()
    assert (label == truth).mean() > (np.median(y.reshape(-1, 3), axis=1) == truth).mean() - 0.02


@pytest.mark.parametrize(("task", "sources"), [("ordinal", 3), ("ordinal", 6), ("auto", 3)])
def test_one_answer_to_every_item_is_rejected(rng, task, sources):
    truth, (source, item) = rng.integers(1, 4, 500), dealt(rng, 500, sources, sources)
    y = np.where(source == 0, 2, graded(rng, truth[item], 3))
    result = audit(None, y, source, item, task=task)
    assert result.rejected == [0]
    assert "renamed" not in kinds(result[0])
    # Two such raters agree on over half of the items, and the rule is no worse for the third.
    assert finding(result[1], "consistent").numbers["share"] < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_three_who_share_their_guesses_are_copies_and_do_not_outrank_four(seed):
    rng = np.random.default_rng(seed)
    (truth, guess), (source, item) = rng.integers(2, size=(2, 150)), dealt(rng, 150, 7, 7)
    y = np.where(source < 3, guess[item], noisy(rng, truth[item], 0.82, 2))
    result = audit(None, y, source, item)
    assert result.copies == ((0, 1, 2),)
    assert sorted(result.rejected) == [0, 1, 2]


@pytest.mark.parametrize("step", [0.1, 1, 5])
@pytest.mark.parametrize("noise", [0.1, 0.4])
def test_rounded_amounts_are_covered_and_in_no_doubt(rng, step, noise):
    truth, (source, item) = step * rng.normal(70, 12, 300), dealt(rng, 300, 5, 3)
    y = step * np.rint(truth[item] / step + rng.normal(0, noise, 900))
    result = audit(None, y, source, item, task="regression")
    found, mean = result.consensus.sort_index(), y.reshape(-1, 3).mean(axis=1)
    assert ((found["low"] <= truth) & (truth <= found["high"])).mean() > 0.92
    assert (found["high"] - found["low"]).mean() < 1.5 * step
    assert np.std(found["label"] - truth) < max(1.05 * np.std(mean - truth), 0.32 * step)
    assert (result.doubt > 0.5).mean() < 0.01


def test_counts_that_are_mostly_exact_have_a_whole_consensus(rng):
    truth, (source, item) = rng.poisson(40, 300), dealt(rng, 300, 5, 5)
    y = truth[item] + rng.choice([-1, 0, 1], 1500, p=[0.05, 0.9, 0.05])
    label = audit(None, y, source, item, task="regression").consensus["label"].sort_index()
    assert (label == truth).mean() > 0.97


def test_guessed_tags_that_happen_to_be_right_are_not_counted_as_wrong(rng):
    truth, (source, item) = rng.random((300, 3)) < 0.3, dealt(rng, 300, 5, 5)
    marks = truth[item] ^ (rng.random((1500, 3)) < 0.05)
    marks[source == 0] = rng.random((300, 3)) < 0.3
    y = pd.Series([list(np.array(["a", "b", "c"])[each]) for each in marks])
    wrong = (marks != truth[item]).any(axis=1)[source == 0].sum()
    assert audit(None, y, source, item)[0].findings[0].rows == pytest.approx(wrong, rel=0.07)


@pytest.mark.filterwarnings("error")
def test_raters_who_agree_exactly_are_sure(rng):
    truth, (source, item) = rng.integers(1, 6, 200), dealt(rng, 200, 5, 5)
    grades = audit(None, truth[item], source, item, task="ordinal", gold=pd.Series(truth[:30]))
    amounts = audit(None, rng.normal(size=200)[item], source, item)
    assert min(each.consensus["confidence"].min() for each in (grades, amounts)) > 0.95


def test_a_dominant_grade_is_not_taken_for_a_habit_of_every_rater(rng):
    truth, (source, item) = rng.choice(4, 800, p=[0.02, 0.02, 0.94, 0.02]), dealt(rng, 800, 3, 3)
    y = noisy(rng, truth[item], 0.74, 4)
    label = audit(None, y, source, item, task="ordinal").consensus["label"].sort_index()
    assert (label == truth).mean() > (np.median(y.reshape(-1, 3), axis=1) == truth).mean()


def test_sources_of_one_or_two_answers_give_about_a_vote(rng):
    truth, (source, item) = rng.integers(3, size=200), dealt(rng, 200, 500, 3)
    y = noisy(rng, truth[item], 0.75, 3)
    vote = pd.Series(y).groupby(item).agg(lambda each: each.mode()[0])
    label = audit(None, y, source, item).consensus["label"].sort_index()
    assert (label == truth).mean() > (vote == truth).mean() - 0.04
