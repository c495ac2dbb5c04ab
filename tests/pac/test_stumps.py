import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sourcevet import InputError, pac
from sourcevet._table.rows import as_rows
from sourcevet.pac import _curves


def every_stump(X, classes):
    """The predictions of each stump, found by trying each."""
    splits = []
    for _, column in X.items():
        missing = column.isna().to_numpy()
        splits.append(missing)
        for value in column.dropna().unique():
            if column.dtype.kind in "fiM":
                splits += [(column <= value).to_numpy(), (column <= value).to_numpy() | missing]
            else:
                splits.append((column == value).to_numpy())
    return np.array([np.where(s, a, b) for s in splits for a, b in product(classes, classes)])


def brute_matrix(X, y, sources):
    wrong = every_stump(X, np.unique(y)) != y
    risks = np.array([wrong[:, sources == each].mean(axis=1) for each in pd.unique(sources)])
    return np.array([np.abs(risks - own).max(axis=1) for own in risks])


@st.composite
def tables(draw):
    """Few distinct values, so that ties abound, in sources of unequal size."""
    sizes = draw(st.lists(st.integers(1, 6), min_size=3, max_size=5))

    def column(values):
        return draw(st.lists(st.sampled_from(values), min_size=sum(sizes), max_size=sum(sizes)))

    columns = {
        "number": np.array(column([-1.5, 0.0, 2.0, 7.0, np.nan])),
        "whole": column([0, 1, 2]),
        "level": pd.Categorical(column(["a", "b", "c", "d", None])),
        "day": pd.to_datetime(column(["2020-01-01", "2021-05-06", "2022-02-02", None]), utc=True),
    }
    chosen = draw(st.lists(st.sampled_from(list(columns)), min_size=1, unique=True))
    y = np.array(["no", "yes", *column(["no", "yes", "maybe"][: draw(st.integers(2, 3))])[2:]])
    order = draw(st.permutations(range(sum(sizes))))
    return pd.DataFrame(columns)[chosen], y, np.repeat(np.arange(len(sizes)), sizes)[order]


@given(tables())
def test_the_matrix_equals_brute_force(table):
    assert pac.filter_sources(*table).discrepancies == pytest.approx(brute_matrix(*table))


@settings(max_examples=60)
@given(tables())
def test_the_discrepancy_of_two_samples_equals_brute_force(table):
    X, y, sources = table
    first = sources == sources[0]
    found = pac.discrepancy(pac.Stumps(), (X[first], y[first]), (X[~first], y[~first]))
    assert found == pytest.approx(brute_matrix(X, y, first)[0, 1])


@given(tables(), st.integers(0, 1000))
def test_the_minimiser_equals_brute_force_for_weights_of_any_sign(table, seed):
    X, y, _ = table
    weights = np.random.default_rng(seed).integers(-2, 4, len(y)) / 4
    rule, loss = pac.Stumps().minimise(pac.Sample.of(as_rows(*table), X), weights)
    assert loss == pytest.approx(((every_stump(X, np.unique(y)) != y) @ weights).min())
    stored = pac.Stump.from_dict(json.loads(json.dumps(rule.to_dict(), allow_nan=False)))
    assert (stored.predict(X) != y) @ weights == pytest.approx(loss)


@pytest.mark.parametrize("seed", range(12))
def test_the_pruned_search_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(_curves, "BLOCK", [50, 1 << 19][seed % 2])
    searched, search = [], _curves.Curves._search_steps
    monkeypatch.setattr(_curves.Curves, "_search_steps", lambda *a: searched.append(search(*a)))
    rng = np.random.default_rng(seed)
    sources = rng.permutation(np.repeat(np.arange(9), [1, 2, *rng.integers(20, 120, 7)]))
    x = rng.normal(size=len(sources)) + (sources == 3) * 5
    X = pd.DataFrame({"x": x.round(2), "gaps": np.where(x > 1, np.nan, rng.random(len(x)))})
    X["level"] = pd.Categorical(rng.integers(0, 900, len(x)))
    y = np.digitize(x + rng.normal(size=len(x)), [0, 1][: 1 + (seed % 3 == 0)])
    X = X[[X.columns[seed // 4]]] if seed % 4 else X
    found = pac.filter_sources(X, y, sources).discrepancies
    assert searched
    assert found == pytest.approx(brute_matrix(X, y, sources))


def test_samples_of_one_class_still_differ_by_their_features():
    found = pac.discrepancy(pac.Stumps(), ([[0], [1]], [1, 1]), ([[1], [2]], [1, 1]))
    assert found == 0.5


def test_sparse_dense_and_polars_tables_agree():
    polars = pytest.importorskip("polars")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4)) * (rng.random((90, 4)) < 0.4)
    y, sources = X[:, 2] > 0, np.arange(90) % 3
    expected = brute_matrix(pd.DataFrame(X), y, sources)
    for table in (X, sparse.coo_matrix(X), polars.DataFrame(X)):
        found = pac.learn(table, y, sources)
        assert found.selection.discrepancies == pytest.approx(expected)
        assert (found.rule.predict(table) == y).all()


def test_two_samples_match_columns_by_name():
    X = pd.DataFrame({"a": [0, 1, 2], "b": [9, 7, 8]})
    assert pac.discrepancy(pac.Stumps(), (X, [0, 1, 1]), (X[["b", "a"]], [0, 1, 1])) == 0
    with pytest.raises(InputError, match="Only one of the samples has b"):
        pac.discrepancy(pac.Stumps(), (X, [0, 1, 1]), (X[["a"]], [0, 1, 1]))


def test_a_stump_reads_as_a_sentence_and_copes_with_new_values():
    day = pac.Stump("seen", 18262.0, "old", "new", "date", missing=True)
    assert str(day) == "'old' where seen is at most 2020-01-01 or missing, otherwise 'new'"
    level = pac.Stump("town", "Ely", 1, 0, "category")
    assert level.predict(pd.DataFrame({"town": ["Ely", "unseen", None]})).tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="'town', which is missing"):
        level.predict(pd.DataFrame({"city": ["Ely"]}))


@pytest.mark.parametrize(
    "damage", [{"value": "3"}, {"value": float("nan")}, {"kind": "code"}, {"then": []}, {"x": 1}]
)
def test_a_damaged_stump_is_refused(damage):
    with pytest.raises(InputError, match="not a whole decision stump"):
        pac.Stump.from_dict(pac.Stump("a", 3.0, "x", "y").to_dict() | damage)


def test_input_past_the_limits_is_refused():
    rows = np.arange(2002)
    with pytest.raises(InputError, match="up to 1,000 sources"):
        pac.audit(rows[:, None], rows % 2, rows // 2)
    with pytest.raises(InputError, match="up to 20 classes"):
        pac.audit(rows[:, None], rows / 7, rows % 3)
    with pytest.raises(InputError, match=r"past the exact filter's limit.*Leave out columns"):
        pac.audit(sparse.csr_array((2002, 10**4)), rows % 2, rows % 1000)
    with pytest.raises(InputError, match="up to 500,000,000"):
        pac.audit(sparse.csr_array((2002, 10**6)), rows % 2, rows % 3)
