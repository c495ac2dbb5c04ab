"""A file and a data frame of the same cells have the same kinds and values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sourcevet import audit, files
from sourcevet._table.encoding import Encoder
from sourcevet._table.kinds import column_kinds, infer_kind
from sourcevet._table.labels import as_tags

ROWS = 120
SOURCES = np.arange(ROWS) % 6
DAY = pd.Timestamp("2024-01-13")
FORMS = [
    *(form.format for form in ("{}", "{}.5", "{},25", "{:05}", "{} kg", "${}k", "{}%", "({})")),
    *(form.format for form in ("id{}", "level {}", "it was film {}")),
    lambda n: str(n % 2 == 0),
    lambda n: f"{DAY + pd.Timedelta(days=n):%Y-%m-%d}",
    lambda n: f"{DAY + pd.DateOffset(months=n):%d/%m/%Y}",
]
STRAYS = ["", "?", "NA", " n/a", "-", "#DIV/0!", "none", "more", "not measured"]
# A file finds each source's unit, and a frame has one writer. So these are for a single source.
UNITS = ["9 lb", "12b"]


def encoded(X, kinds):
    encoder = Encoder.fit(X, kinds)
    dense, words = encoder.encode(X)
    return encoder.levels, np.hstack([dense, words.toarray()])


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    form=st.sampled_from(FORMS),
    distinct=st.sampled_from([2, 5, 25, 1000]),
    strays=st.lists(st.sampled_from(STRAYS + UNITS), min_size=1, max_size=3),
    share=st.sampled_from([0, 0.02, 0.2, 0.6, 1]),
    careless=st.integers(1, 6),
    dtype=st.sampled_from(["str", object]),
    seed=st.integers(0, 100),
)
def test_any_cells_read_alike(read_column, form, distinct, strays, share, careless, dtype, seed):
    rng = np.random.default_rng(seed)
    cells = [form(n) for n in rng.integers(distinct, size=ROWS).tolist()]
    sources = SOURCES * set(strays).isdisjoint(UNITS)
    stray = (rng.random(ROWS) < share) & (sources < careless)
    cells = np.where(stray, rng.choice(strays, ROWS), cells).tolist()
    file = read_column(cells, sources.astype(str).tolist())
    frame = pd.DataFrame({"x": cells}, dtype=dtype)

    assert column_kinds(frame, sources=sources) == file.kinds
    (levels, values), (file_levels, file_values) = (encoded(X, file.kinds) for X in (frame, file.X))
    assert levels == file_levels
    np.testing.assert_array_equal(values, file_values)


def test_an_audit_of_the_frame_finds_the_kinds_of_the_file(read):
    rng = np.random.default_rng(0)
    rooms, age = (rng.integers(1, most, ROWS).astype(str) for most in (5, 90))
    some = rng.random(ROWS) < 0.4
    X = pd.DataFrame(
        {
            "marked": np.where(some, "?", rooms),
            "noted by one": np.where(SOURCES == 0, "see note", rooms),
            "open ended": np.where(some, "more", rooms),
            "often unmeasured": np.where(some, "not measured", age),
            "flag": some,
            "unknown": "?",
            "empty": np.nan,
        }
    )
    y = rng.choice(["yes", "no"], ROWS)
    data = read(X.assign(label=y, source=SOURCES).to_csv(index=False))
    kinds = ["number", "number", "category", "number", "category", "ignored", "ignored"]
    assert list(data.kinds.values()) == kinds
    of_frame, of_file = audit(X, y, SOURCES), audit(data.X, y, SOURCES, kinds=data.kinds)
    assert of_frame.columns == of_file.columns
    assert of_frame.findings == of_file.findings


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx"])
def test_tags_may_be_one_to_a_line(write, name, end):
    cells = ["sport\nlocal news", "sport", "'90s\n\n'80s \n", "[\n 'sport',\n 'art'\n]"]
    rows = pd.DataFrame({"source": "a", "label": [cell.replace("\n", end) for cell in cells]})
    files.write_table(rows, name)
    tags = [("local news", "sport"), ("sport",), ("'80s", "'90s"), ("art", "sport")]
    data = files.read_sources(name, label="label", source="source", task="multilabel")
    assert data.y.tolist() == as_tags(rows["label"], "multilabel").tolist() == tags


def test_a_categorical_declares_its_levels():
    X = pd.DataFrame({"x": pd.Categorical(["EU", "NA", "NA"])})
    assert encoded(X, column_kinds(X))[0] == {"x": ["NA", "EU"]}


@pytest.mark.parametrize("cells", [["01/02/2024", "01/03/2024"], ["1,234", "2,500"]])
def test_a_frame_keeps_the_words_that_a_file_is_asked_about(cells):
    assert infer_kind(pd.Series(cells)) == "category"


def test_booleans_that_are_named_as_numbers_are_zero_and_one(read):
    rows = pd.DataFrame({"source": "a", "x": [True, False], "label": "yes"})
    assert read(rows.to_parquet(), kinds={"x": "number"}).X["x"].tolist() == [1, 0]
