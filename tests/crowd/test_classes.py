"""The consensus of classes and grades, on simulated crowds whose truth is known."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from crowd.crowds import by_source, dealt, fit, given, infer, noisy, only, wide, with_gold

from sourcevet._crowd.answers import Answers
from sourcevet._crowd.dependence import Dependence
from sourcevet._crowd.features import Features


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def crowd(rng, truth, accuracy, classes, each):
    """Each item is answered by `each` sources, drawn evenly."""
    source, item = dealt(rng, len(truth), len(accuracy), each)
    return given(source, item, noisy(rng, truth[item], accuracy[source], classes))


def score(answers, truth, **options):
    return (infer(answers, **options).label == truth).mean()


def voted(answers, truth):
    """The accuracy of a vote that breaks ties at random."""
    votes = np.zeros((answers.items, answers.target.max() + 1))
    np.add.at(votes, (answers.item, answers.target), 1)
    leads = votes == votes.max(1, keepdims=True)
    return (leads[np.arange(len(truth)), truth] / leads.sum(1)).mean()


def test_belief_is_the_formula_computed_by_loops(rng):
    answers = crowd(rng, rng.integers(0, 3, 60), np.linspace(0.4, 0.9, 6), 3, 4)
    answers = replace(answers, prior=rng.dirichlet(np.ones(3), 60))
    model = fit(answers)
    model, law = replace(model, dependence=Dependence(0.05), features=Features(0.7)), model.law
    counts, strength = dict(zip(law.cells, law.counts, strict=True)), law.strength
    vote, worth = (0.05 / 0.1) ** 2, 4 ** (-0.7 * 0.05**2 / (0.05**2 + 0.028**2))

    def chance(j, a, k):
        favoured = law.errors[0, k].sum() / 2
        guessed = favoured / (2 - favoured)  # the habit whose errors would favour k so much
        right = 1 - (1 - law.accuracy[j]) * 3 / 2 * (1 - guessed)
        base = right if a == k else (1 - right) * law.errors[0, a, k]
        seen = [counts.get(3 * j + b, np.zeros((3, 3)))[:, k] for b in range(3)]
        left_out = seen[a] / max(counts[3 * j + a].sum(), 1)
        own = (seen[a] - left_out + strength * base) / (sum(seen) - left_out + strength)
        return own ** (1 - vote) * (law.typical if a == k else (1 - law.typical) / 2) ** vote

    result = model.infer(answers)
    for item in range(60):
        rows = answers.item == item
        said = list(zip(answers.source[rows], answers.target[rows], strict=True))
        odds = (answers.prior[item] / law.fixed.given[0] + 0.01) ** 0.7
        for k in range(3):
            by_kind = np.prod([chance(j, a, k) for j, a in said], axis=0)
            odds[k] *= (law.shares[0, :, k] @ by_kind) ** worth
        assert result.chances[item] == pytest.approx(odds / odds.sum(), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("items", "sources"), [(200, 40), (1500, 30)])
def test_a_dominant_class_under_much_noise_is_not_turned_round(seed, items, sources):
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, items, p=[0.9, 0.05, 0.05])
    answers = crowd(rng, truth, np.full(sources, 0.65), 3, 3)
    assert score(answers, truth) > voted(answers, truth)


def test_others_is_the_belief_without_any_answer_of_the_source(rng):
    answers = crowd(rng, rng.integers(0, 3, 200), np.linspace(0.5, 0.9, 6), 3, 3)
    answers = only(answers, np.r_[0:600, 0:600:2])
    answers.target[600:] = rng.integers(0, 3, 300)
    model, own = fit(answers), answers.source == 2
    others, items = model.infer(answers).others[own], answers.item[own]
    without = model.infer(only(answers, ~own))
    assert others.max(1) == pytest.approx(without.confidence[items], abs=1e-4)
    assert (others.argmax(1) == without.label[items]).all()


def test_the_fit_does_not_leak_a_guess_into_others(rng):
    truth = rng.integers(0, 2, 3000)
    answers = crowd(rng, truth, np.r_[[0.5] * 50, [0.8] * 100], 2, 3)
    others = infer(answers).others
    guessed = answers.source < 50
    assert (others.argmax(1) == answers.target)[guessed].mean() == pytest.approx(0.5, abs=0.03)


def test_blocks_and_unseen_sources_change_nothing(rng):
    answers = crowd(rng, rng.integers(0, 3, 300), np.linspace(0.5, 0.9, 8), 3, 3)
    model = fit(only(answers, answers.source < 7), sources=8)
    whole, late = model.infer(answers), answers.item >= 200
    block = only(answers, late)
    part = model.infer(replace(block, item=block.item - 200, items=100))
    assert part.others == pytest.approx(whole.others[late], abs=1e-5)
    assert part.confidence == pytest.approx(whole.confidence[200:], abs=1e-5)
    assert 0.5 < model.law.accuracy[7] < 0.9


@pytest.mark.parametrize("classes", [2, 5])
def test_independent_sources_come_near_the_best_possible(rng, classes):
    truth, accuracy = rng.integers(0, classes, 3000), np.linspace(0.4, 0.95, 20)
    answers = crowd(rng, truth, accuracy, classes, 4)
    weight = np.log(accuracy * (classes - 1) / (1 - accuracy))
    best = np.zeros((3000, classes))
    np.add.at(best, (answers.item, answers.target), weight[answers.source])
    result = infer(answers)
    right = result.label == truth
    assert right.mean() > (best.argmax(1) == truth).mean() - 0.015
    assert result.confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    quality = np.bincount(answers.source, 1 - result.doubt) / np.bincount(answers.source)
    assert quality == pytest.approx(accuracy, abs=0.08)


def test_confidence_allows_for_items_that_mislead_everybody(rng):
    truth = rng.integers(0, 2, 2000)
    ease = rng.beta(2.5, 0.8, 2000)
    answers = wide([noisy(rng, truth, ease, 2) for _ in range(9)])
    model = fit(answers)
    result, undamped = model.infer(answers), replace(model, dependence=Dependence(0)).infer(answers)
    right = (result.label == truth).mean()
    assert right > voted(answers, truth) - 0.015
    assert abs(result.confidence.mean() - right) < undamped.confidence.mean() - right - 0.03


def test_sources_with_one_answer_for_everything_are_not_followed(rng):
    truth = (rng.random(1000) < 0.6).astype(int)
    lazy = [noisy(rng, np.ones(1000, int), keep, 2) for keep in (1, 1, 0.98, 0.98)]
    assert score(wide(lazy + [noisy(rng, truth, 0.85, 2) for _ in range(3)]), truth) > 0.92


def test_a_steadily_wrong_source_still_tells(rng):
    truth = rng.integers(0, 3, 1500)
    good = [noisy(rng, truth, 0.7, 3) for _ in range(3)]
    shifted = (noisy(rng, truth, 0.97, 3) + 1) % 3
    assert score(wide([*good, shifted]), truth) > score(wide(good), truth) + 0.08


@pytest.mark.parametrize("swap", [[1, 0], [1, 0, 2, 3], [1, 2, 0]])
@pytest.mark.parametrize("anchor", ["gold", "trusted", "members"])
def test_an_anchor_outweighs_most_answers(rng, swap, anchor):
    swap, classes = np.array(swap), len(swap)
    truth = rng.integers(0, classes, 600)
    answers = wide([noisy(rng, swap[truth] if j < 7 else truth, 0.87, classes) for j in range(10)])
    assert score(answers, swap[truth]) > 0.95
    options = {"gold": {}, "trusted": {"trusted": [9]}, "members": {"members": [7, 8, 9]}}[anchor]
    if anchor == "gold":
        answers = with_gold(answers, truth, 40)
    assert score(answers, truth, **options) > 0.95


def test_gold_is_never_overruled_and_one_odd_item_swaps_nothing(rng):
    truth = rng.integers(0, 2, 300)
    answers = wide([noisy(rng, truth, 0.9, 2) for _ in range(15)])
    answers = replace(answers, gold_items=np.array([0]), gold=1 - truth[:1])
    result, first = infer(answers), answers.item == 0
    assert (result.label[0], result.confidence[0]) == (1 - truth[0], 1)
    assert (result.doubt[first] == (answers.target[first] == truth[0])).all()
    assert (result.label[1:] == truth[1:]).all()


def test_a_trusted_source_wins_a_tie(rng):
    truth = rng.integers(0, 2, 200)
    answers = wide([noisy(rng, truth, 0.97, 2), noisy(rng, truth, 0.7, 2)])
    assert score(answers, truth, trusted=[0]) > 0.95


def test_a_trusted_expert_corrects_a_crowd_that_errs_together(rng):
    truth, ease = rng.integers(0, 2, 1500), rng.beta(2.5, 0.8, 1500)
    answers = wide([truth, *(noisy(rng, truth, ease, 2) for _ in range(7))])
    assert 1 - score(answers, truth, trusted=[0]) < (1 - score(answers, truth)) / 2


@pytest.mark.parametrize("classes", [2, 4])
def test_near_copies_share_a_vote(rng, classes):
    truth = rng.integers(0, classes, 800)
    judge = noisy(rng, truth, 0.7, classes)
    copies = [noisy(rng, judge, 0.97, classes) for _ in range(6)]
    answers = wide(copies + [noisy(rng, truth, 0.8, classes) for _ in range(4)])
    model = fit(answers)
    assert [list(group) for group in model.copies] == [[0, 1, 2, 3, 4, 5]]
    assert (model.infer(answers).label == truth).mean() > 0.88 > voted(answers, truth) + 0.1


@pytest.mark.parametrize("accuracy", [1, 0.98, 0.93])
@pytest.mark.parametrize("rest", ["none", "fair", "guessing", "swapping"])
def test_sources_that_are_right_together_are_no_copies(rng, accuracy, rest):
    truth = rng.integers(0, 3, 800)
    others = {
        "none": [],
        "fair": [noisy(rng, truth, 0.7, 3) for _ in range(6)],
        "guessing": [rng.integers(0, 3, 800) for _ in range(30)],
        "swapping": [noisy(rng, np.array([1, 0, 2])[truth], 0.8, 3) for _ in range(4)],
    }[rest]
    assert fit(wide([noisy(rng, truth, accuracy, 3) for _ in range(5)] + others)).copies == ()


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.85, 0.15], [0.4, 0.3, 0.2, 0.1]])
def test_rules_that_give_one_class_or_abstain_beat_their_vote(rng, shares):
    truth = rng.choice(len(shares), 3000, p=shares)
    rules = []
    for j in range(16):
        given = j % len(shares)
        fires = np.where(truth == given, 0.3, rng.choice([0.005, 0.02, 0.12]))
        rules.append(np.where(rng.random(3000) < fires, given, -1))
    fired = np.max(rules, axis=0) >= 0
    answers, truth = wide([rule[fired] for rule in [*rules, rules[0]]]), truth[fired]
    assert score(answers, truth) > voted(answers, truth) + 0.01
    assert [list(group) for group in fit(answers).copies] == [[0, 16]]


def test_features_are_trusted_as_far_as_they_deserve(rng):
    truth = rng.integers(0, 3, 2000)
    answers = crowd(rng, truth, np.linspace(0.5, 0.8, 10), 3, 2)
    scores = 1.5 * (rng.normal(size=(2000, 3)) + 1.5 * np.eye(3)[truth])
    alone, trust = score(answers, truth), {}
    for name, said in {"true": scores, "timid": scores / 2, "lost": scores[::-1]}.items():
        helped = replace(answers, prior=np.exp(said) / np.exp(said).sum(1, keepdims=True))
        trust[name] = fit(helped).features.trust
        assert score(helped, truth) > alone + (-0.02 if name == "lost" else 0.1)
    assert trust == pytest.approx({"true": 1, "timid": 2, "lost": 0}, rel=0.25, abs=0.1)


def with_features(rng, answers, truth, classes):
    odds = np.exp(2 * (rng.normal(size=(len(truth), classes)) + 2 * np.eye(classes)[truth]))
    return replace(answers, prior=odds / odds.sum(1, keepdims=True))


@pytest.mark.parametrize(("classes", "each"), [(2, 3), (10, 2), (40, 3)])
def test_credit_reads_as_accuracy_however_many_others_answer(rng, classes, each):
    truth, accuracy = rng.integers(0, classes, 2000), np.linspace(0.6, 0.95, 10)
    answers = with_features(rng, crowd(rng, truth, accuracy, classes, each), truth, classes)
    answers = with_gold(answers, truth, 50)
    result, golden = infer(answers), answers.item < 50
    assert by_source(answers, result.credit) == pytest.approx(accuracy, abs=0.09)
    assert (result.credit[golden] == (answers.target == truth[answers.item])[golden]).all()


def test_credit_sees_errors_that_sources_share(rng):
    """Two sources have a quarter of their items wrong in the same way, so each backs the other."""
    truth, first = rng.integers(0, 10, 2000), np.arange(2000) < 1000
    seen = np.where(first, noisy(rng, truth, 0.75, 10), truth)
    halves = [np.where(half, noisy(rng, seen, 0.9, 10), -1) for half in [first, ~first] * 2]
    answers = with_features(rng, wide(halves), truth, 10)
    result = infer(answers)
    right = answers.target == truth[answers.item]
    true, credited, believed = (
        by_source(answers, each) @ [-0.5, 0.5, -0.5, 0.5]
        for each in (right, result.wary, 1 - result.doubt)
    )
    assert abs(credited - true) < abs(believed - true) / 2


def test_order_helps_with_grades_and_a_harsh_rater():
    gains = []
    for rng in map(np.random.default_rng, range(4)):
        level = rng.uniform(-0.5, 6.5, 150)
        habits = [(0, 0.4), (0, 0.6), (0, 0.8), (-1, 0.4), (0, 3)]
        grades = [np.rint(level + rng.normal(*habit, 150)).clip(0, 6) for habit in habits]
        answers, truth = wide(np.array(grades, int)), np.rint(level).astype(int)
        ordered = score(answers, truth, ordered=True)
        gains.append([ordered - score(answers, truth), ordered - voted(answers, truth)])
    assert (np.mean(gains, axis=0) > [0, 0.02]).all()


@pytest.mark.parametrize("grades", [11, 101])
def test_a_long_scale_beats_the_median_and_keeps_gold(rng, grades):
    level = rng.uniform(0, 1, 400)
    habits = [(0, 0.04), (0, 0.08), (0, 0.12), (-0.2, 0.05), (0, 0.15)]
    given = np.array([level + rng.normal(*habit, 400) for habit in habits]).clip(0, 1)
    given[2, :20] = level[:20] < 0.5
    given, truth = (np.rint((grades - 1) * x).astype(int) for x in (given, level))
    answers = with_gold(wide(given), truth, 5)
    result = infer(answers, classes=grades, ordered=True)
    assert np.abs(result.label - truth).mean() < 0.9 * np.abs(np.median(given, 0) - truth).mean()
    assert result.doubt.reshape(5, -1)[2, :20].mean() > 0.9
    assert (by_source(answers, result.credit)[:2] > 0.95).all()
    assert result.others.sum(1) == pytest.approx(1, abs=1e-5)
    assert (result.label[:5] == truth[:5]).all()
    assert result.confidence[:5] == pytest.approx(1)


def test_many_classes_and_sources_fit_in_little_memory(rng):
    truth, accuracy = rng.integers(0, 10_000, 4000), np.linspace(0.1, 0.9, 20)
    answers = crowd(rng, truth, accuracy, 10_000, 4)
    tracemalloc.start()
    model = fit(answers, sources=100_000, classes=10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert model.law.accuracy[:20] == pytest.approx(accuracy, abs=0.08)
    block = replace(only(answers, answers.item < 200), items=200)
    assert (model.infer(block).label == truth[:200]).mean() > voted(block, truth[:200]) + 0.03


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gets_probabilities(seed):
    rng = np.random.default_rng(seed)
    sources, items, classes = rng.integers([1, 1, 2], 5)
    rows = rng.choice([1, 3, 100])
    source = rng.integers(0, sources, rows)
    found, item = np.unique(rng.integers(0, items, rows), return_inverse=True)
    items = len(found)
    gold = rng.integers(0, classes, rng.integers(0, items + 1))
    prior = np.eye(classes)[rng.integers(0, classes, items)] if seed % 2 else None
    given = rng.integers(0, rng.integers(classes) + 1, rows)
    answers = Answers(source, item, given, items, np.arange(len(gold)), gold, prior)
    result = infer(answers, sources=sources, classes=classes, ordered=seed % 3 == 0)
    assert result.others.sum(1) == pytest.approx(1, abs=1e-5)
    assert ((result.doubt >= 0) & (result.doubt <= 1)).all()
    assert (result.label[: len(gold)] == gold).all()


def test_lone_answers_are_the_consensus(rng):
    truth = (rng.random(600) < 0.1).astype(int)
    answers = crowd(rng, truth, np.full(6, 0.9), 2, 1)
    assert score(answers, answers.target) == 1


def test_a_few_shared_items_do_not_turn_lone_answers_into_the_commonest_class(rng):
    truth = (rng.random(4000) < 0.1).astype(int)
    answers = crowd(rng, truth, np.full(8, 0.97), 2, 3)
    answers = only(answers, (answers.item < 200) | (np.arange(12_000) % 3 == 0))
    assert score(answers, truth) > voted(answers, truth) - 0.005
    assert 1 - infer(answers).doubt.mean() == pytest.approx(0.97, abs=0.03)


@pytest.mark.parametrize(
    ("shares", "each"), [([1] * 3, 3), ([1] * 50, 3), ([20, 1], 3), ([1] * 5, 6)]
)
def test_confidence_is_right_for_each_pattern_of_independent_answers(rng, shares, each):
    truth = rng.choice(len(shares), 4000, p=np.divide(shares, sum(shares)))
    answers = crowd(rng, truth, np.linspace(0.65, 0.9, 12), len(shares), each)
    result = infer(answers)
    backers = np.bincount(answers.item, answers.target == result.label[answers.item])
    for count in np.flatnonzero(np.bincount(backers.astype(int)) > 300):
        right, sure = (
            e[backers == count].mean() for e in (result.label == truth, result.confidence)
        )
        assert sure == pytest.approx(right, abs=0.07)


def test_a_panel_of_raters_beats_its_median_and_is_as_sure_as_it_is_right(rng):
    level = rng.uniform(0, 4, 1500)
    grades = np.rint(level + rng.normal(0, 0.2, (15, 1)) + rng.normal(0, 0.6, (15, 1500))).clip(
        0, 4
    )
    result, truth = infer(wide(grades.astype(int)), ordered=True), np.rint(level)
    right = (result.label == truth).mean()
    assert right > (np.median(grades, axis=0) == truth).mean()
    assert result.confidence.mean() == pytest.approx(right, abs=0.04)
