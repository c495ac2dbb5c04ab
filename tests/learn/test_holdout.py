import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sourcevet._learn.holdout import Holdout
from sourcevet._table.kinds import column_kinds
from sourcevet._table.rows import as_rows


def draw(X, sources, items=None, y=None, share=0.2):
    rows = as_rows(X, np.zeros(len(sources)) if y is None else y, sources, items)
    return Holdout.draw(rows, column_kinds(rows.X), share, 0)


def test_each_source_gives_its_share_and_keeps_a_row():
    sources = np.repeat([0, 1, 2, 3], [1, 10, 100, 1000])
    X = np.arange(len(sources))[:, None]
    assert np.bincount(sources, draw(X, sources).hidden).tolist() == [0, 2, 20, 200]
    assert np.bincount(sources, ~draw(X, sources, share=0.99).hidden).tolist() == [1, 1, 1, 10]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 15)), min_size=1, max_size=60))
def test_an_item_is_hidden_whole_and_counted_once(pairs):
    sources, items = np.transpose(pairs)
    holdout = draw(np.arange(len(pairs))[:, None], sources, items, share=0.5)
    assert not set(items[holdout.hidden]) & set(items[~holdout.hidden])
    assert sorted(items[holdout.counted]) == sorted(set(items[holdout.hidden]))
    assert set(sources[~holdout.hidden]) == set(sources)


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
    assert holdout.hidden.sum() == 4 * len(holdout.counted) > 200
    assert "copies" in holdout.assumptions[0]


@pytest.mark.parametrize("shape", [(2, 3), (10, 2), (200, 1), (2, 14)])
def test_coarse_rows_that_coincide_are_separate_cases(shape):
    levels, columns = shape
    X = np.random.default_rng(0).integers(0, levels, (2000, columns))
    holdout = draw(X, np.arange(2000) % 5)
    assert holdout.hidden.sum() == len(holdout.counted) == 400
    assert "separate cases, since" in holdout.assumptions[0]


def test_rows_without_a_label_are_not_held_out():
    y = np.where(np.arange(500) % 2, np.nan, 1)
    holdout = draw(np.arange(500)[:, None], np.arange(500) % 5, y=y)
    assert holdout.hidden.sum() == 50
    assert not np.isnan(y[holdout.hidden]).any()
