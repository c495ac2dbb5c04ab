"""Each fast computation against a slow and plain one."""

from collections import Counter
from dataclasses import fields, replace
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from simulated import logistic, some
from sklearn.linear_model import LogisticRegression

from sourcevet import audit
from sourcevet._linear import VARIANCE, Linear
from sourcevet._rule import trees
from sourcevet._rule.rule import Prediction
from sourcevet._table.counts import CellCounts
from sourcevet._table.times import Slots
from sourcevet._tasks.amounts import Amounts
from sourcevet._tasks.classes import Classes, log_softmax
from sourcevet._tasks.grades import Grades
from sourcevet._tasks.scale import Scale
from sourcevet._tasks.tags import Tags
from sourcevet._vet import noise
from sourcevet._vet.events import PRECISION, Events
from sourcevet._vet.judge.judgement import holm
from sourcevet._vet.judge.periods import _paths
from sourcevet._vet.summarise.sums import Counts

TWO = Classes(pd.Index([0, 1]))


@pytest.mark.parametrize("fixed", [None, 0.7])
def test_responses_are_those_that_an_optimiser_finds_from_the_rows(fixed):
    rng, source = np.random.default_rng(0), np.arange(3000) % 3
    odds = rng.integers(-8, 9, (2, 3000)) / 2  # on the levels, so that nothing is rounded
    held = rng.random(odds.shape) < expit(np.array([1, 0.3, -1])[source] * odds + [[0.5], [-1]])
    events = Events.fit(odds, held, np.ones(3000), 3, exact=True)
    table = events.table(odds, held, source, np.ones(3000), 3)
    slope, offset, _ = events.fit_responses(table, fixed and np.full(3, fixed))
    base = events.base[:, None].astype(float)

    def loss(response, rows):
        t, b = fixed or response[0], response[1:]
        seen = t * (odds[:, rows] - base) + base + b[:, None]
        fit = log_expit(np.where(held[:, rows], seen, -seen)).sum() / events.dispersion
        return PRECISION * ((t - 1) ** 2 + b @ b) / 2 - fit

    for each in range(3):
        best = minimize(loss, np.zeros(3), source == each)
        assert [slope[each], *offset[each]] == pytest.approx(
            [fixed or best.x[0], *best.x[1:]], abs=0.01
        )
        assert events.log_likelihood(table, slope, offset)[each] == pytest.approx(
            -best.fun, abs=0.02
        )


@pytest.mark.parametrize("size", [1, 10])
def test_the_hidden_markov_sums_are_those_over_every_path(size):
    slots, states = 5, 2
    gains = np.random.default_rng(0).normal(0, size, (3, slots, states)).astype(np.float32)
    paths = np.array(list(product(range(1 + states), repeat=slots)))
    before, after = paths[:, :-1], paths[:, 1:]
    steps = np.select(
        [before == after, before == 0, after == 0], [1 - 1 / slots, 1 / slots / states, 1 / slots]
    )
    prior = np.where(paths[:, 0] == 0, 0.75, 0.25 / states) * steps.prod(axis=1)
    assert prior.sum() == pytest.approx(1)
    for own, fit, chance in zip(gains, *_paths(gains), strict=True):
        ratios = np.column_stack([np.zeros(slots), own])[np.arange(slots), paths]
        joint = prior * np.exp(ratios.sum(axis=1))
        assert fit == pytest.approx(np.log(joint.sum()), abs=1e-4)
        assert chance == pytest.approx(joint @ (paths > 0) / joint.sum(), abs=1e-5)


@given(
    st.lists(
        st.sampled_from([0, 0.004, 0.011, 0.016, 0.024, 0.049, 0.2, np.inf]), min_size=1, max_size=6
    )
)
def test_holm_is_the_closure_of_bonferroni(p_values):
    p_values = np.array(p_values)
    subsets = np.array(list(product([False, True], repeat=len(p_values))))
    closed = [
        all(p_values[each].min() * each.sum() <= 0.05 for each in subsets[subsets[:, at]])
        for at in range(len(p_values))
    ]
    assert holm(p_values, 0.05).tolist() == closed


@pytest.fixture(scope="module")
def counted():
    """The last arguments of `Counts.of` in a real audit."""
    calls, of = [], Counts.of
    X, y, source = logistic(5, 120)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Counts, "of", lambda *given: calls.append(given) or of(*given))
        audit(X, np.where((X[:, 3] > 1) | some(source == 0, 0.3), 2, y), source)
    return calls[-1]


def test_the_sums_count_what_is_there(counted):
    (reference, judged), tally = counted, Counts.of(*counted)
    task, grid = reference.rule.task, reference.grid
    expected = judged.belief.argmax(axis=0)
    missed = expected != judged.target
    for source in range(5):
        own = judged.source == source
        assert (tally.rows[source], tally.misses[source]) == (120, missed[own].sum())
        confusions = tally.confusions.toarray()[source].reshape(3, 3)
        assert {at: n for at, n in np.ndenumerate(confusions) if n} == Counter(
            zip(expected[own], judged.target[own], strict=True)
        )
        cells = (judged.bins + grid.starts[:-1, None])[:, own & missed]
        assert (
            tally.bins[source, 1].tolist()
            == np.bincount(cells.ravel(), minlength=grid.starts[-1]).tolist()
        )
        yeses = tally.events[1, source].sum(axis=1)
        assert yeses.tolist() == np.bincount(judged.target[own], minlength=task.outputs).tolist()


@pytest.mark.parametrize("blocks", [2, 7, 200])
def test_the_sums_are_the_same_however_the_rows_are_cut(counted, blocks):
    *fixed, judged = counted

    def part(rows):
        by_row = ("source", "target", "position", "bins", "count", "weight", "unjudged")
        cut = {name: getattr(judged, name)[..., rows] for name in by_row}
        return replace(judged, prediction=Prediction(judged.belief[:, rows]), **cut)

    cut = np.array_split(np.random.default_rng(0).permutation(600), blocks)
    merged, whole = (
        reduce(Counts.merge, (Counts.of(*fixed, part(rows)) for rows in cut)),
        Counts.of(*counted),
    )
    for field in fields(Counts):
        pair = [getattr(each, field.name) for each in (merged, whole)]
        np.testing.assert_allclose(
            *(e.toarray() if sparse.issparse(e) else e for e in pair), atol=1e-3
        )


def test_piles_expect_what_the_other_sources_hold():
    sizes = np.array([100, 200, 300])
    source = np.repeat(np.arange(3), sizes)
    piles = CellCounts.of(np.arange(600) % 4, source, sizes)
    assert piles.rows.tolist() == (sizes[piles.source] // 4).tolist()
    assert piles.expected == pytest.approx(piles.rows, rel=0.01)
    assert np.array_equal(piles.source[piles.of_row], source)


def test_a_minority_cannot_vouch_for_its_own_pile():
    source = np.arange(1000) % 10
    piled = (source < 3) & (np.arange(1000) < 500)
    piles = CellCounts.of(1 * piled, source, np.full(10, 100))
    # The capped count c of each of three is the fixed point of c = 1 + 100 * 3 c / 1000.
    assert piles.rows[piles.cell == 1].tolist() == [50] * 3
    assert piles.expected[piles.cell == 1] == pytest.approx(100 * 2 / 0.7 / 900, rel=0.01)


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), min_size=1, max_size=60))
def test_each_row_lies_within_its_slot_and_a_row_without_a_time_in_none(rows):
    time, source = np.array(rows).T
    slots = Slots.fit(1.0 * time, source, 3, 8, dates=False)
    slot = slots.of(time, source)
    assert slot.tolist() == [np.searchsorted(slots.first[s], t, "right") - 1 for t, s in rows]
    assert (slots.first[source, slot] <= time).all()
    assert (time <= slots.last[source, slot]).all()
    assert slots.of(np.array([np.nan]), source[:1]).tolist() == [8]


def test_slots_of_distinct_times_hold_equal_numbers_of_rows():
    time, source = np.random.default_rng(0).exponential(size=160), np.arange(160) % 2
    slot = Slots.fit(time, source, 2, 8, dates=False).of(time, source)
    assert np.bincount(8 * source + slot).tolist() == [10] * 16


def test_the_noise_posterior_and_doubt_follow_bayes_rule():
    """Where the rule gives every row the chance 0.9, a source's misses are binomial."""
    misses, rows = np.array([20, 22, 50, 52, 84]), 200
    source = np.repeat(np.arange(5), rows)
    target = 1 * (np.tile(np.arange(rows), 5) >= misses[source])
    belief = np.log(np.tile([[0.1], [0.9]], len(source)))
    ratios, _ = noise.odds_by_share(TWO, belief, target, None)
    fits = noise.log_likelihoods(ratios, source, np.ones(len(source)), 5)
    chance = 0.1 + 0.8 * noise.SHARES
    binomial = stats.binom.logpmf(misses[:, None], rows, chance)
    assert fits == pytest.approx(
        binomial - stats.binom.logpmf(misses[:, None], rows, 0.1), abs=0.01
    )

    found = noise.Noise.fit(noise.NoiseLaw(1.0, 0), fits, np.full(5, rows), np.ones(5, bool))
    prior = np.log(found.posterior[2]) - binomial[2]
    expected = np.exp(binomial + prior)
    assert found.posterior == pytest.approx(
        expected / expected.sum(axis=1, keepdims=True), abs=1e-3
    )
    assert found.shares == pytest.approx((misses / rows - 0.1) / 0.8, abs=0.03)

    wrong = np.where(
        target[:, None], 0.1 * noise.SHARES / (1 - chance), 0.9 * noise.SHARES / chance
    )
    assert found.weigh(TWO, source, belief, target)[1] == pytest.approx(
        (found.posterior[source] * wrong).sum(axis=1), abs=1e-3
    )


@pytest.mark.parametrize(
    "task",
    [
        TWO,
        Classes(pd.Index(range(4))),
        Grades(pd.Index(range(4))),
        Tags(pd.Index(["a", "b"]), np.array([-1.0, 0.5])),
    ],
)
def test_the_chances_of_all_labels_sum_to_one_whether_right_or_wrong(task):
    target = np.arange(4 if task.outputs > 1 else 2)
    scores = np.random.default_rng(0).normal(size=(task.outputs, 1)).repeat(len(target), axis=1)
    belief = task.link(scores, None, target)(scores, None)
    for each in (belief, task.adjusted(belief, 0.5, 0.3)):
        assert np.exp(task.log_chances(each, target)).sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert task.adjusted(belief, 1, 0) == pytest.approx(belief, abs=1e-3)


def test_amounts_have_students_t_where_right_and_cauchys_law_where_wrong():
    target = np.linspace(-5, 5, 11)
    right, wrong = Amounts(Scale(), target).log_chances(np.tile([[1], [0.3]], 11), target)
    assert right == pytest.approx(stats.t.logpdf(target, 4, 1, 0.3))
    assert wrong == pytest.approx(stats.cauchy.logpdf(target))


def test_the_linear_rule_is_penalised_logistic_regression():
    X, y, _ = logistic(1, 500)
    weight = np.random.default_rng(1).random(500)
    ours = np.exp(log_softmax(Linear.fit(TWO, X, y, weight)(X))).T
    theirs = LogisticRegression(C=VARIANCE).fit(X, y, weight).predict_proba(X)
    assert ours == pytest.approx(theirs, abs=0.01)


def test_each_tree_asks_the_best_questions_and_answers_with_a_newton_step():
    rng = np.random.default_rng(0)
    X, weight = rng.integers(6, size=(3, 400)).astype(float), rng.random(400)
    y = X[0] * X[1] + rng.normal(size=400)
    X[2, ::7] = np.nan
    fitted = trees.Trees.fit(X, np.zeros((1, 400)), lambda s: (y - s, np.ones_like(s)), weight, 0)
    known, scores = np.nan_to_num(X, nan=-1), np.zeros(400)

    def sums(leaf):
        return np.bincount(leaf, weight * (y - scores)), np.bincount(leaf, weight) + trees.DAMPING

    def gain(leaf):
        pull, mass = sums(leaf)
        return (pull**2 / mass).sum()

    for tree in fitted.trees:
        leaf = np.zeros(400, int)
        for column, threshold in zip(tree.columns, tree.thresholds, strict=True):
            best = max(gain(2 * leaf + (cells > cut)) for cells in known for cut in range(-1, 6))
            leaf = 2 * leaf + (X[column] > threshold)
            assert gain(leaf) == pytest.approx(best, rel=1e-4)
        scores += trees.STEP * np.divide(*sums(leaf))[leaf]
    assert fitted.corrected(X, np.zeros((1, 400)))[0] == pytest.approx(scores, abs=1e-3)
    assert np.std(y - scores) < 1.2
