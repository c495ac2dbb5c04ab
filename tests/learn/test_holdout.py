import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from simulated import logistic
from sklearn.linear_model import LogisticRegression

from sourcevet import VettedClassifier
from sourcevet._learn.holdout import Holdout
from sourcevet._result import Audit, SourceAudit
from sourcevet._table.rows import as_rows
from sourcevet._table.schema import Schema


def draw(X, sources, items=None, y=None, share=0.2):
    rows = as_rows(X, np.zeros(len(sources)) if y is None else y, sources, items)
    return Holdout.draw(rows, Schema.of(rows, "classification"), share, 0)


def test_each_source_gives_its_share_and_keeps_a_row():
    sources = np.repeat([0, 1, 2, 3], [1, 10, 100, 1000])
    X = np.arange(len(sources))[:, None]
    assert np.bincount(sources, draw(X, sources).hidden).tolist() == [0, 2, 20, 200]
    assert np.bincount(sources, ~draw(X, sources, share=0.99).hidden).tolist() == [1, 1, 1, 10]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 15)), min_size=1, max_size=60))
def test_an_item_is_hidden_whole(pairs):
    sources, items = np.transpose(pairs)
    holdout = draw(np.arange(len(pairs))[:, None], sources, items, share=0.5)
    assert not set(items[holdout.hidden]) & set(items[~holdout.hidden])
    assert sorted(holdout.drawn) == np.flatnonzero(holdout.hidden).tolist()


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: X[:, :1],
        lambda X: sparse.csr_array(X),
        lambda X: [f"a note about {value}" for value in X[:, 0]],
        lambda X: pd.DataFrame(X).assign(id=[f"r{row}" for row in range(len(X))]),
    ],
)
def test_copies_are_one_item(form):
    rng = np.random.default_rng(0)
    items = rng.permutation(np.repeat(np.arange(300), 4))
    holdout = draw(form(rng.normal(size=(300, 3))[items]), np.arange(1200) % 5)
    assert not set(items[holdout.hidden]) & set(items[~holdout.hidden])
    assert 240 <= holdout.hidden.sum() < 300
    assert "copies" in holdout.assumptions[0]


@pytest.mark.parametrize("shape", [(2, 3), (10, 2), (200, 1), (2, 14)])
def test_coarse_rows_that_coincide_are_separate_cases(shape):
    levels, columns = shape
    X = np.random.default_rng(0).integers(0, levels, (2000, columns))
    holdout = draw(X, np.arange(2000) % 5)
    assert holdout.hidden.sum() == len(holdout.drawn) == 400
    assert "separate cases, since" in holdout.assumptions[0]


def test_rows_without_a_label_are_not_held_out():
    y = np.where(np.arange(500) % 2, np.nan, 1)
    holdout = draw(np.arange(500)[:, None], np.arange(500) % 5, y=y)
    assert holdout.hidden.sum() == 50
    assert not np.isnan(y[holdout.hidden]).any()


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("extra", [np.tile(np.arange(200), 20), np.zeros(3000, int), [5]])
def test_what_one_source_sends_does_not_decide_which_other_rows_count(named, coarse, extra):
    X = np.random.default_rng(0).normal(size=(1000, 8))
    X = X > 1 if coarse else X
    rows, sources = (
        np.append(extra, np.arange(1000)),
        np.append([9] * len(extra), np.arange(1000) % 4),
    )
    alone = draw(X, sources[len(extra) :], np.arange(1000) if named else None)
    beside = draw(X[rows], sources, rows if named else None)
    assert sorted(alone.drawn) == sorted(beside.drawn[beside.drawn >= len(extra)] - len(extra))


def test_a_copy_under_another_item_id_is_not_trained_on():
    X = np.random.default_rng(0).normal(size=(400, 2))
    rows, sources = np.tile(np.arange(400), 3), np.append(np.arange(400) % 4, [9] * 800)
    holdout = draw(X[rows], sources, np.arange(1200))
    assert not set(rows[holdout.drawn[holdout.drawn < 400]]) & set(rows[~holdout.hidden])


def test_an_audit_is_restated_for_all_rows():
    sources, times = np.repeat(["good", "bad", "lapsed", "tiny"], [6, 2, 8, 1]), np.arange(17)[::-1]
    rows = as_rows(np.zeros((17, 1)), np.ones(17, int), sources, times=times)
    hidden = np.isin(np.arange(17), [0, 7, 9, 13, 16])
    weights = np.array([1, 1, 0.5, 0.5, 1, 0, 0, 0, 0, 0.6, 0.6, 0.6])
    verdicts = {"bad": "rejected", "lapsed": "lapsed", "good": "trusted"}
    found = Audit(
        tuple(SourceAudit(name, 1, verdict, 1, 1, 1, "") for name, verdict in verdicts.items()),
        *("default", "classification", "", 0.05),
        keep=weights > 0,
        weights=weights,
        doubt=1 - weights,
        expected=np.arange(12),
    )
    whole = Holdout(hidden, np.flatnonzero(hidden), np.arange(17)).restore(found, rows)
    assert whole.keep[hidden].tolist() == [True, False, False, True, True]
    assert whole.weights[hidden] == pytest.approx([0.8, 0, 0, 0.6, 1])
    assert np.isnan(whole.doubt[hidden]).all()
    assert whole.expected[hidden].tolist() == [None] * 5
    for name in ("keep", "weights", "doubt", "expected"):
        np.testing.assert_array_equal(getattr(whole, name)[~hidden], getattr(found, name))
    assert whole.findings[-1].sources == ("tiny",)


def test_a_large_table_gets_its_bound_with_the_seed_zero():
    X, y, source = logistic(20, 2000)
    model = VettedClassifier(LogisticRegression(), certify=0.2, random_state=0)
    assert model.fit(X, y, sources=source).certificate_.risk_bound < 0.25
