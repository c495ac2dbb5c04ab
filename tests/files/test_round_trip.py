"""What we write reads back the same, with our own reader and with others'."""

import csv
import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from sourcevet import files
from sourcevet.files import _written

NAMES = ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.xlsx"]
PIECES = [*"'\"=-+@,;\t\r\n <&\\é😀1.", "_x0041_", "\x1b"]
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.integers(-(2**63), 2**63 - 1) | st.integers(0, 99),
            "amount": st.floats(allow_infinity=False, allow_subnormal=False),
            "when": st.datetimes(datetime(1850, 1, 1), datetime(2200, 1, 1))
            | st.dates(date(1990, 1, 1), date(2030, 1, 1)).map(pd.Timestamp),
            "word": st.lists(st.sampled_from(PIECES), max_size=5).map(lambda w: "".join(w) + "z"),
        }
    ),
    min_size=2,
    max_size=6,
)


def strictly(line):
    return json.loads(line, parse_constant=pytest.fail)


@pytest.mark.parametrize("name", NAMES)
@settings(
    phases=[Phase.generate],
    max_examples=12,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
@given(rows=ROWS)
def test_any_table_reads_back(write, monkeypatch, name, rows):
    monkeypatch.setattr(_written, "_CELLS_AT_A_TIME", 20)
    table = pd.DataFrame(rows).assign(label="yes")
    files.write_table(table, name)
    kinds = {"amount": "number", "when": "date", "word": "text"}
    read = files.read_sources(name, label="label", source="id", kinds=kinds)
    assert read.sources.tolist() == table["id"].astype(str).tolist()
    np.testing.assert_array_equal(read.X["amount"], table["amount"])
    np.testing.assert_array_equal(read.X["when"], table["when"])
    assert read.kept([True] * len(rows))["word"].tolist() == table["word"].tolist()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "cells",
    [
        ["144115188075855873", "17.0", "3"],
        ["144115188075855873", "17.5", "3"],
        ["0.12345678901234567891", "1", "2"],
        ["12345678901234.567", "1", "2"],
        ["0.30000000000000004", "1e-07", "2"],
        [144115188075855873, 17.0, "3"],
    ],
)
def test_no_digit_is_lost(write, name, cells):
    files.write_table(pd.DataFrame({"ref": cells, "label": "a"}), name)
    ids = files.read_sources(name, label="label", source="ref").sources
    assert list(map(Decimal, ids)) == [Decimal(str(cell)) for cell in cells]


def test_every_type_is_strict_json_and_fits_every_format(write):
    columns = {
        "list": pa.array([[1.5, np.nan], [np.inf], None]),
        "struct": pa.array([{"a": np.nan}, {"a": 1.0}, None]),
        "float": pa.array([np.nan, -np.inf, 2.0]),
        "half": pa.array(np.array([0.5, 1, 2], np.float16)),
        "flag": pa.array([True, False, None]),
        "money": pa.array([Decimal("1.10"), None, Decimal("2.00")]),
        "zoned": pa.array([0, 1, None], pa.timestamp("s", "UTC")),
        "day": pa.array([date(2024, 2, 29), None, date(2000, 1, 1)]),
        "bytes": pa.array([b"a", b"\xff", None]),
        "nothing": pa.nulls(3),
    }
    table = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    table["tags"] = [("a", "b"), (), frozenset("c")]
    table["month"] = pd.period_range("2024-01", periods=3, freq="M")
    table["kind"] = pd.Categorical(["x", None, "y"])
    for name in NAMES:
        files.write_table(table[:0], name)
        files.write_table(table, name)
    with open("out.jsonl", encoding="utf-8") as file:
        first, second, _ = map(strictly, file)
    assert (first["list"], first["struct"], first["float"]) == ([1.5, None], {"a": None}, None)
    assert (second["list"], second["float"], second["flag"]) == (["inf"], "-inf", False)
    assert (first["tags"], first["month"], first["day"]) == (["a", "b"], "2024-01", "2024-02-29")
    with open("out.csv", encoding="utf-8") as file:
        first = next(csv.DictReader(file))
    assert (first["tags"], first["money"], first["month"]) == ('["a", "b"]', "1.10", "2024-01")
    assert pq.read_table("out.parquet")["tags"].to_pylist() == [["a", "b"], [], ["c"]]
    first = dict(zip(*list(openpyxl.load_workbook("out.xlsx").active.values)[:2], strict=True))
    assert (first["day"], first["flag"], first["money"]) == (datetime(2024, 2, 29), True, 1.1)


def test_a_wide_workbook_keeps_its_columns_in_order(write):
    table = pd.DataFrame([range(800)]).add_prefix("x")
    files.write_table(table, "out.xlsx")
    assert pd.read_excel("out.xlsx", engine="openpyxl").equals(table)


def test_amounts_with_units_are_not_taken_for_formulas(read):
    kept = read("source,x,label\na,-13.0 °C,y\na,+2.5 °C,n\n").kept([True, True])
    files.write_table(kept, "out.csv")
    assert pd.read_csv("out.csv")["x"].tolist() == ["-13.0 °C", "+2.5 °C"]
