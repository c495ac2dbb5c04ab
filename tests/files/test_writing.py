import csv
import json
import os
import stat
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from sourcevet import InputError, files

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
HARMLESS = ["-5", "-1,5", "+3", "-1e-5", "-", "a=b", "a\rb"]
CAME = 'source,size,price,note,label\n007,-5,1.50,"a, ""b""",YES \n7,3,-2.25,,yes\nNA,?,10,é,no\n'


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_no_formula_runs_from_a_text_file_and_numbers_stay(write, name, separator):
    files.write_table(pd.DataFrame({"=x": FORMULAS + HARMLESS}), name)
    with open(name, newline="", encoding="utf-8") as file:
        cells = [cell for (cell,) in csv.reader(file, delimiter=separator)]
    assert cells == ["'=x", *(f"'{text}" for text in FORMULAS), *HARMLESS]


def test_no_formula_runs_from_a_workbook(write):
    files.write_table(pd.DataFrame({"=x": ["=1+1", "#N/A", "\x1b[0m", "-5"]}), "out.xlsx")
    cells = [(cell.value, cell.data_type) for (cell,) in openpyxl.load_workbook("out.xlsx").active]
    assert cells == [("=x", "s"), ("=1+1", "s"), ("#N/A", "s"), ("_x001B_[0m", "s"), (-5, "n")]


def test_kept_rows_are_as_they_came(read):
    kept = read(CAME).kept([True, True, True])
    for name in ("out.csv", "out.csv.gz", "out.parquet", "out.jsonl", "out.XLSX"):
        files.write_table(kept, name)
    assert Path("out.csv").read_text(encoding="utf-8") == CAME
    assert pd.read_csv("out.csv.gz", dtype=str, na_filter=False).equals(kept)
    first = {"source": "007", "size": "-5", "price": 1.5, "note": 'a, "b"', "label": "YES "}
    assert pq.read_table("out.parquet").to_pylist()[0] == first
    assert json.loads(Path("out.jsonl").read_bytes().splitlines()[0]) == first
    assert list(openpyxl.load_workbook("out.XLSX").active.values)[1] == tuple(
        (first | {"size": -5}).values()
    )


@pytest.mark.parametrize("ids", [["1.1", "1.10"], ["1" * 17, "2"], ["1" * 25, "2"]])
@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx", "out.jsonl"])
def test_ids_that_look_like_numbers_survive(write, ids, name):
    files.write_table(pd.DataFrame({"source": ids, "label": "a"}), name)
    assert files.read_sources(name, label="label", source="source").sources.tolist() == ids


def test_what_a_format_cannot_hold_is_refused(write):
    with pytest.raises(InputError, match=r"End it in \.csv"):
        files.check_table("out.doc")
    with pytest.raises(InputError, match="at most 1,048,575"):
        files.check_table("out.xlsx", (2_000_000, 3))
    with pytest.raises(InputError, match="'x' has a cell longer"):
        files.write_table(pd.DataFrame({"x": ["a" * 40_000]}), "out.xlsx")
    assert not os.listdir()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(write):
    def interrupted():
        with files.atomic("out.csv") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    write("out.csv", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert os.listdir() == ["out.csv"]
    assert Path("out.csv").read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_replaced_file_keeps_its_links_and_its_mode(write):
    os.chmod(write("real.html", "old"), 0o600)
    os.symlink("real.html", "link.html")
    files.write_text("new", "link.html")
    assert Path("real.html").read_text() == "new"
    assert stat.S_IMODE(os.stat("real.html").st_mode) == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs links")
@pytest.mark.parametrize("given", ["in", "in/a.csv", "soft.csv"])
@pytest.mark.parametrize("output", ["in/../in/a.csv", "soft.csv", "hard.csv", "folder/a.csv"])
def test_an_input_is_never_an_output(write, given, output):
    write("in/a.csv", "x")
    os.symlink("in/a.csv", "soft.csv")
    os.link("in/a.csv", "hard.csv")
    os.symlink("in", "folder")
    with pytest.raises(InputError, match="is an input"):
        files.check_outputs([output], [given])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["a.csv", None, "./a.csv"], "two outputs"),
        (["nowhere/a.csv"], "no folder"),
        (["in"], "is a folder"),
        (["in/kept.csv"], "take it for a delivery"),
    ],
)
def test_outputs_that_would_go_wrong_are_refused(write, outputs, message):
    write("in/a.csv", "x")
    with pytest.raises(InputError, match=message):
        files.check_outputs(outputs, ["in"])
