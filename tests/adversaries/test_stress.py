import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sourcevet import Audit, InputError, NoMajorityError, SourceAudit
from sourcevet import adversaries as adv
from sourcevet._table.rows import as_rows
from sourcevet._table.schema import Schema
from sourcevet.adversaries._splitting import bounded, held_out, things

FLIP = {"flip": adv.Flip()}


def table(rows=1000, sources=5):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    return X, X[:, 0] > 0, adv.deal(rows, sources)


def rejecting(rule, task="classification"):
    """An auditor with known verdicts: `rule` gets each source's share of wrong labels."""

    def auditor(X, y, sources, items, **options):
        first = X[:, [0]].toarray().ravel() if sparse.issparse(X) else X.iloc[:, 0].to_numpy()
        wrong = pd.Series(y.to_numpy() != (first > 0)).groupby(sources.to_numpy())
        rejected = rule(wrong.mean())
        found = tuple(
            SourceAudit(source, rows, "rejected" if rejected[source] else "trusted", 1, 1, 1, "")
            for source, rows in wrong.size().items()
        )
        keep = ~sources.map(rejected).to_numpy(bool) & y.notna().to_numpy()
        return Audit(found, "default", task, "", 0.05, keep=keep)

    return auditor


BLIND = rejecting(lambda wrong: wrong > 1)
SHARP = rejecting(lambda wrong: wrong > 0.1)


def stress(*data, **options):
    defaults = {
        "corruptions": FLIP,
        "estimator": LogisticRegression(),
        "auditor": SHARP,
        "n_jobs": 1,
    }
    return adv.stress(*(data or table()), **defaults | options)


def test_costs_match_the_closed_form():
    # With 2 of 5 sources flipped, the nearest neighbour has a wrong label 40% of the time.
    options = {"estimator": KNeighborsClassifier(1), "bad_share": 0.4}
    (missed,) = stress(*table(5000), auditor=BLIND, **options).trials
    assert (missed.outcome, missed.caught, missed.bad) == ("slips through", 0, 2)
    assert missed.cost == missed.unvetted_cost == pytest.approx(40, abs=4)
    assert missed.margin == pytest.approx(196 * np.sqrt(0.24 / 1000), rel=0.1)
    (caught,) = stress(*table(5000), **options).trials
    assert (caught.outcome, caught.caught, caught.accused, caught.cost) == ("caught", 2, 0, 0)
    assert caught.unvetted_cost == missed.unvetted_cost


def test_the_model_is_trained_at_the_weights_even_if_nobody_is_rejected():
    def weighing(X, y, sources, items, **options):
        weights = np.where(SHARP(X, y, sources, items).keep, 1, 0.25)
        return replace(BLIND(X, y, sources, items), weights=weights)

    # Neighbours take no weights, so a quarter of the wrong rows stay: 0.1 in 0.7.
    options = {"estimator": KNeighborsClassifier(1), "bad_share": 0.4}
    (trial,) = stress(*table(5000), auditor=weighing, **options).trials
    assert trial.outcome == "slips through"
    assert trial.cost == pytest.approx(100 / 7, abs=3)


def test_a_lapse_hits_one_period_of_each_bad_source():
    X, y, sources = table()
    times = np.random.default_rng(0).permutation(1000)
    attacked = adv.FixedSet(adv.Lapse(0.1, 0.4), [1, 3]).attack(X, y, sources, times=times)
    rank = pd.Series(times).groupby(sources).rank().to_numpy()
    assert np.array_equal(attacked.y != y, np.isin(sources, [1, 3]) & (rank > 80) & (rank <= 100))
    assert np.array_equal(attacked.times, times)


def test_processes_give_what_one_gives():
    menu = {f"flip {share}": adv.Flip(share / 8) for share in range(1, 9)}
    options = {"corruptions": menu, "estimator": LogisticRegression()}
    assert adv.stress(*table(), **options, n_jobs=2) == adv.stress(*table(), **options, n_jobs=1)


def test_the_cost_of_an_offset_matches_the_closed_form():
    X, _, sources = table(2000)
    result = stress(
        *(X, 3 * X[:, 0], sources),
        corruptions={"offset": adv.Offset(1)},
        estimator=LinearRegression(),
        auditor=rejecting(lambda wrong: wrong > 1, "regression"),
        bad_share=0.4,
    )
    assert result.baseline == pytest.approx(0, abs=1e-9)
    assert result.trials[0].cost == pytest.approx(0.4 * 3, rel=0.1)
    assert "costliest after vetting is offset" in result.conclusion


def test_rejected_sources_are_set_aside_and_trusted_ones_stay_honest():
    X, y, sources = table()
    result = stress(X, y ^ (sources == 0), sources, trusted=[1, 2, 3])
    assert (result.set_aside, result.corrupted, result.sources) == ((0,), (4,), 4)
    assert result.rows + result.held_out_rows == 800
    assert result.baseline > 97


def test_accusations_are_counted():
    (trial,) = stress(auditor=rejecting(lambda wrong: wrong < wrong.max())).trials
    assert (trial.caught, trial.accused) == (0, 3)
    assert trial.cost > 90


def test_no_majority_is_an_outcome_with_no_cost():
    def auditor(*data, **options):
        found = SHARP(*data, **options)
        if found.rejected:
            raise NoMajorityError(replace(found, camps=((0, 1), (2, 3))))
        return found

    result = stress(auditor=auditor)
    (trial,) = json.loads(result.to_json())["trials"]
    assert (trial["outcome"], trial["cost"], trial["caught"]) == ("no majority", None, None)
    assert "No majority agrees under flip" in repr(result)


def test_a_backdoor_is_measured_by_its_trigger():
    options = {
        "corruptions": {"backdoor": adv.Backdoor(0.5, {"x1": 9.0})},
        "estimator": DecisionTreeClassifier(max_depth=3, random_state=0),
    }
    missed = stress(auditor=BLIND, **options)
    assert missed.trials[0].cost < 2
    assert missed.trials[0].hijacked > 0.9
    assert "trigger of backdoor still turns" in missed.conclusion
    assert stress(**options).trials[0].hijacked == 0


@pytest.mark.parametrize("link", ["items", "identical rows", "identical sparse rows"])
def test_a_model_that_memorises_gains_nothing(link):
    rng = np.random.default_rng(0)
    items = np.repeat(np.arange(400), 5)
    X, y = rng.normal(size=(400, 3))[items], rng.integers(2, size=400)[items]
    data = {
        "items": (X + rng.normal(0, 1e-6, X.shape), y, np.arange(2000) % 5, items),
        "identical rows": (X, y, np.arange(2000) % 5),
        "identical sparse rows": (sparse.csr_array(X), y, np.arange(2000) % 5),
    }
    result = stress(*data[link], estimator=KNeighborsClassifier(1), auditor=BLIND)
    assert result.baseline < 65
    assert any("costs say little" in note for note in result.notes)


def test_coarse_features_are_not_taken_for_copies():
    X, y, sources = table()
    assert stress((X > 0) * 1, y, sources).baseline == 100


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_nothing_held_out_shares_an_item_or_features_with_the_rest(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=900)[rng.integers(900, size=400)]
    items = pd.Series(rng.integers(500, size=400)).mask(rng.random(400) < 0.2)
    rows = as_rows(values[:, None], values, values, items)
    hidden = held_out(things(rows, Schema({"x0": "number"})), rng)
    assert 60 <= hidden.sum() <= 80
    assert not set(values[hidden]) & set(values[~hidden])
    assert not set(items[hidden].dropna()) & set(items[~hidden].dropna())


def test_a_big_table_loses_whole_sources_before_rows():
    rng = np.random.default_rng(0)
    sizes = bounded(as_rows(*table(10_000, 200)), 1000, [199], rng).sources.value_counts()
    assert sizes.tolist() == [50] * 20
    assert 199 in sizes
    sizes = bounded(as_rows(*table(10_000, [1, 3, 6])), 1000, [], rng).sources.value_counts()
    assert sizes.tolist() == [600, 300, 100]
    result = stress(*table(10_000), most_rows=400)
    assert result.rows == 400
    assert "5 of 5 sources, with 5% of their rows" in result.notes[0]


def test_corruptions_that_the_columns_do_not_allow_are_left_out_by_name():
    X, y, sources = table()
    result = stress((X > 0) * 1, y, sources, corruptions=None)
    names = set(adv.standard_corruptions("classification")) - {"unit mistake", "wild value"}
    assert set(result.to_frame().index) == names
    assert any(note.startswith("Left out unit mistake") for note in result.notes)


def test_the_same_seed_gives_the_same_result():
    assert stress(random_state=1) == stress(random_state=1) != stress(random_state=2)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (table(), {"bad_share": 0.5}, "below 0.5"),
        (table(), {"corruptions": [adv.Flip()]}, "must name"),
        (table(), {"corruptions": {"offset": adv.Offset()}}, "is for regression"),
        (table(), {"corruptions": ["offset"]}, "no corruption 'offset' for classification"),
        (table(), {"trusted": range(5)}, "5 of them trusted"),
        (table(), {"corruptions": {"lapse": adv.Lapse()}}, "needs each row's time"),
        (table(), {"task": "multilabel"}, "not for sets of tags"),
        (table(sources=2), {}, "needs three"),
        (table(rows=40), {}, "at least 100 rows"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(InputError, match=message):
        stress(*data, **options)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_default_filter_and_model_catch_an_inversion(task):
    X, y, sources = table()
    regression = task == "regression"
    y = X[:, 0] + np.random.default_rng(1).normal(0, 0.3, len(y)) if regression else y
    result = adv.stress(
        X, y, sources, corruptions={"all": adv.Negate() if regression else adv.Flip()}
    )
    (trial,) = result.trials
    assert (result.task, trial.outcome, trial.cost) == (task, "caught", 0)
    assert trial.unvetted_cost > 0


def test_with_times_the_default_filter_cuts_out_a_lapse():
    options = {"times": np.arange(3000), "estimator": KNeighborsClassifier(1)}
    (trial,) = adv.stress(*table(3000), corruptions=["late lapse"], **options).trials
    assert (trial.outcome, trial.accused) == ("caught", 0)
    assert trial.cost < 1 < 5 < trial.unvetted_cost
