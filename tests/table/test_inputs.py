"""What `audit` accepts, and what it says of the rest."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from simulated import finding, logistic, some

from sourcevet import InputError, NoMajorityError, audit
from sourcevet._table.kinds import infer_kind
from sourcevet._table.task import decide_task

X, CLEAN, SOURCE = logistic(6, 150)
Y = CLEAN ^ (SOURCE == 2)
BACKWARDS = np.arange(len(Y))[::-1]


@pytest.mark.parametrize(
    "given",
    [
        lambda: (X.tolist(), Y.tolist(), SOURCE.tolist()),
        lambda: (X.astype(np.float32), Y[:, None] == 1, SOURCE),
        lambda: (sparse.coo_matrix(np.hstack([X > 0, X < 0])), Y, SOURCE),
        lambda: (pl.DataFrame(X), pl.Series(Y), pl.Series(SOURCE)),
        lambda: (pl.DataFrame(X).lazy(), Y, SOURCE),
        lambda: (pd.DataFrame(X, index=SOURCE), pd.Series(Y, BACKWARDS), pd.Series(SOURCE, Y)),
        lambda: (pd.DataFrame(X).convert_dtypes(), pd.Categorical(Y), pd.array(SOURCE)),
        lambda: (pd.DataFrame(X).convert_dtypes(dtype_backend="pyarrow"), Y, SOURCE),
    ],
)
def test_every_container_gives_the_same_rejection(given):
    result = audit(*given())
    assert result.rejected == [2]
    assert np.array_equal(result.keep, SOURCE != 2)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (np.where(X[:, 0] > 0, "high", "low"), "category"),
        (X[:, 0] > 0, "category"),
        (pd.Timestamp("2024", tz="UTC") + pd.to_timedelta(30 * X[:, 0], "D"), "date"),
        ([datetime.date(2024, 6, 15 + int(3 * x)) for x in X[:, 0]], "date"),
        (np.where(some(SOURCE == 0, 0.9), "n/a", X[:, 0].astype(str)), "number"),
        (np.where(X[:, 0] > 0, np.nan, X[:, 0]), "number"),
        (
            [f"case {i} was {'good' if x > 0 else 'poor'} all told" for i, x in enumerate(X[:, 0])],
            "text",
        ),
    ],
)
def test_each_kind_of_column_carries_the_evidence_alone(column, kind):
    result = audit(pd.DataFrame({"only": column}), Y, SOURCE)
    assert (result.columns, result.rejected) == ({"only": kind}, [2])


def test_a_wide_embedding():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(len(Y), 1000)) + 0.15 * rng.normal(size=(2, 1000))[CLEAN]
    assert audit(wide, Y, SOURCE).rejected == [2]


def test_hundreds_of_classes():
    rng = np.random.default_rng(0)
    y, source = rng.integers(200, size=6000), np.arange(6000) % 12
    features = rng.normal(size=(200, 20))[y] + 0.5 * rng.normal(size=(6000, 20))
    result = audit(features, np.where(some(source == 0, 0.3), rng.permutation(y), y), source)
    assert (result.task, result.rejected) == ("classification", [0])


def test_ids_come_back_as_they_were_given():
    names = np.empty(6, dtype=object)
    names[:] = ["007", 7, ("lab", 1), "NA", 2.5, datetime.date(2024, 1, 1)]
    result = audit(X, Y, names[SOURCE])
    assert result.rejected == [("lab", 1)]
    assert set(result.to_frame().index) == set(names)


def test_missing_labels_and_sources_are_counted_and_not_kept():
    y, source = Y.astype(float), SOURCE.astype(str).astype(object)
    y[:7], source[5:8], source[8] = np.nan, None, " "
    result = audit(X, y, source)
    assert (result.missing_labels, result.missing_sources, result.rows) == (7, 4, len(y) - 9)
    assert not result.keep[:9].any()
    assert (finding(result, "no_label").rows, finding(result, "no_source").rows) == (7, 4)
    assert not result.weights[:9].any()
    assert np.isnan(result.doubt[:9]).all()
    assert all(source[example.row] == "2" for example in result["2"].examples)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[1:]}, "900 rows but `y` has 899"),
        ({"items": [1]}, "`items` has 1"),
        ({"X": X[:0], "y": [], "sources": []}, "empty"),
        ({"y": np.ones(900)}, "with one class"),
        ({"y": np.full(900, np.nan)}, "No row has both"),
        ({"sources": SOURCE % 2}, "at least three"),
        ({"sources": None}, "`sources` is missing"),
        ({"sources": "vendor"}, "Pass the column itself"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": pd.DataFrame(X, columns=list("abcda"))}, "more than one column named a"),
        ({"y": np.arange(900).astype(str)}, "too many to be classes"),
        ({"y": np.where(Y, "a", "b"), "task": "regression"}, "needs numbers"),
        ({"task": "ranking"}, "Use 'auto'"),
        ({"trusted": "3"}, "Did you mean 3"),
        ({"kinds": {"x00": "number"}}, "Did you mean 'x0'"),
        ({"kinds": ["x0"]}, "must map column names"),
        ({"y": [[1], [1, 2]] * 450, "task": "regression"}, "lists"),
        ({"random_state": -1}, "random_state"),
        ({"X": None}, "features"),
        ({"y": np.where(Y, "a", "b"), "task": "ordinal"}, "need an order"),
        ({"times": ["soon"] * 900}, "dates or numbers"),
        ({"gold": {0: 1}}, "by item"),
        ({"gold": [1], "items": BACKWARDS}, "must map each item"),
        ({"gold": {0: "1"}, "items": BACKWARDS}, "Write them alike"),
        ({"gold": pd.Series([0, 1], [7, 7]), "items": BACKWARDS}, "two different"),
        ({"reference": Y[1:]}, "each of the 900 rows"),
        ({"reference": X[:, :2]}, "probabilities"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"delta": 5}, "between 0 and 1"),
    ],
)
def test_bad_input_is_refused_with_the_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        audit(**{"X": X, "y": Y, "sources": SOURCE} | arguments)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["a", "b"], "classification"),
        ([0.5, 1.5], "classification"),
        (range(20), "classification"),
        ([0, 1] * 50 + [0.5], "classification"),
        ([*range(1000)] * 2, "classification"),
        (pd.Categorical(np.arange(50) / 7), "classification"),
        (range(18, 90), "regression"),
        (np.random.default_rng(0).geometric(0.2, 5000), "regression"),
        ([0.1, 0.2, 0.3], "regression"),
    ],
)
def test_auto_decides_as_the_manual_says(labels, task):
    assert decide_task(pd.Series(labels))[0] == task


def test_a_category_of_several_words_is_not_text():
    assert infer_kind(pd.Series(["far too late", "right on time"] * 50)) == "category"


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.floats(width=32),
            st.sampled_from(["a", "b", None]),
            st.sampled_from([0, 1, 2, None]),
            st.integers(0, 4),
            st.integers(0, 5),
        ),
        max_size=30,
    ),
    st.sampled_from(["classification", "regression", "ordinal"]),
    st.booleans(),
    st.booleans(),
)
def test_any_small_table_gives_a_sound_result_or_a_clear_error(rows, task, shared, timed):
    table = pd.DataFrame(rows, columns=["number", "word", "y", "source", "item"])
    items = table["item"] if shared else None
    times = table.index // 2 if timed else None
    try:
        result = audit(
            table[["number", "word"]], table["y"], table["source"], items, task=task, times=times
        )
    except NoMajorityError as error:
        result = error.audit
    except InputError:
        return
    assert result.rows + result.missing_labels == len(table)
    assert all(0 <= s.quality_low <= s.quality <= s.quality_high <= 1 for s in result.sources)
    assert ((result.weights >= 0) & (result.weights <= result.keep)).all()
    assert result.to_json()
