import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sourcevet import Audit, files
from sourcevet.cli import COMMANDS, main

AUDIT = "audit data.csv --source vendor --label answer --jobs 1"


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def deliveries(vendors=("007", "7", "NA", "acme", "zenith"), inverted=("zenith",), rows=80):
    x = np.random.default_rng(0).normal(size=len(vendors) * rows).round(2)
    vendor = np.repeat(vendors, rows)
    answer = np.where((x > 0) != np.isin(vendor, inverted), "yes", "no")
    return pd.DataFrame({"vendor": vendor, "x": x, "answer": answer})


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deliveries().to_csv("data.csv", index=False)
    return pd.read_csv("data.csv", dtype=str, na_filter=False)


def test_it_says_what_it_read_and_what_it_found():
    result = run(AUDIT)
    assert result.exit_code == 0
    assert "Read 400 rows of 5 sources" in result.stderr
    assert "number (1): x" in result.stderr
    lines = result.stdout.splitlines()
    assert lines[0].startswith("1. Drop zenith (80 rows")
    assert ["zenith", "rejected", "80"] in [line.split()[:3] for line in lines]


def test_every_output_at_once(table):
    outputs = "--report r.html --keep kept.csv --verdicts v.xlsx"
    result = run(f"{AUDIT} --json {outputs} --fail-on-rejected")
    assert result.exit_code == 1
    audit = Audit.from_json(result.stdout)
    assert audit.rejected == ["zenith"]
    assert pd.read_csv("kept.csv", dtype=str, na_filter=False).equals(table[:320])
    verdicts = pd.read_excel("v.xlsx", na_filter=False, engine="openpyxl").set_index("source")
    assert verdicts["verdict"].to_dict() == {s.source: s.verdict for s in audit.sources}
    page = Path("r.html").read_text(encoding="utf-8")
    assert "data.csv" in page
    assert f">{audit['zenith'].examples[0].row + 2}<" in page


def test_one_sources_page_names_no_other():
    assert run(f"{AUDIT} --report r.html --report-source zenith").exit_code == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert "zenith" in page
    assert "acme" not in page


def test_clean_sources_pass_the_gate():
    deliveries(inverted=()).to_csv("data.csv", index=False)
    assert run(f"{AUDIT} --fail-on-rejected").exit_code == 0


def test_the_suggested_map_can_be_pasted(table):
    Path("in").mkdir()
    for vendor, rows in table.groupby("vendor"):
        rows = rows.drop(columns="vendor")
        coded = rows.replace({"yes": "1", "no": "0"}) if vendor == "acme" else rows
        coded.to_csv(f"in/{vendor}.csv", index=False)
    refused = run("audit in --label answer")
    assert refused.exit_code == 2
    (option,) = (line for line in refused.stderr.splitlines() if line.startswith("  --map"))
    result = run(f"audit in --label answer --jobs 1 --json {option}")
    assert Audit.from_json(result.stdout).rejected == ["zenith"]


def test_consensus_has_a_row_for_each_item():
    x = np.linspace(-1, 1, 60)
    truth = pd.DataFrame({"id": [f"{n:03}" for n in range(60)], "x": x, "answer": x > 0})
    pd.concat(truth.assign(vendor=name) for name in "abc").to_csv("data.csv", index=False)
    assert run(f"{AUDIT} --item id --consensus c.csv").exit_code == 0
    agreed = pd.read_csv("c.csv", dtype=str)
    expected = truth.set_index("id")["answer"].astype(str)
    assert agreed.set_index(agreed.columns[0])["label"].to_dict() == expected.to_dict()


def test_with_no_majority_there_are_camps_and_a_report_but_no_rows():
    deliveries(list("abcd"), ["c", "d"], 200).to_csv("data.csv", index=False)
    result = run(f"{AUDIT} --json --report r.html --keep kept.csv --fail-on-rejected")
    assert result.exit_code == 2
    assert sorted(map(sorted, json.loads(result.stdout)["camps"])) == [["a", "b"], ["c", "d"]]
    assert "No majority" in result.stderr
    assert Path("r.html").exists()
    assert not Path("kept.csv").exists()
    assert sorted(Audit.from_json(run(f"{AUDIT} --json --trust a").stdout).rejected) == ["c", "d"]


def test_an_ignored_column_stays_out_of_the_report():
    deliveries().assign(fee="secret-fee", note="plain-note").to_csv("data.csv", index=False)
    assert run(f"{AUDIT} --ignore fee --report r.html").exit_code == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert "plain-note" in page
    assert "secret-fee" not in page


def test_the_exact_filter():
    deliveries(rows=2000).to_csv("data.csv", index=False)
    audit = Audit.from_json(run(f"{AUDIT} --filter exact --json").stdout)
    assert (audit.method, audit.rejected) == ("exact", ["zenith"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--label anser", "no column 'anser' (--label). Did you mean 'answer'?"),
        ("--label '\x1b[2J'", r"no column '\x1b[2J'"),
        ("--keep data.csv", "is an input"),
        ("--keep kept.doc", "End it in .csv"),
        ("--report nowhere/r.html", "no folder"),
        ("--trust acne", "no source 'acne' (--trust). Did you mean 'acme'?"),
        ("--report r.html --report-source zen", "Did you mean 'zenith'?"),
        ("--report-source zenith", "needs --report"),
        ("--consensus c.csv", "needs --item"),
        ("--kind x", "COL=KIND"),
        ("--map-labels yes", "OLD=NEW"),
        ("--filter exact --trust acme", "takes no --trust"),
        ("--jobs 0", "at least one core"),
        ("missing.csv", "no file missing.csv"),
    ],
)
def test_a_mistake_is_a_message_before_the_long_work(monkeypatch, options, message):
    monkeypatch.setattr("sourcevet.cli._inputs.Inputs.audit", None)
    result = run(f"{AUDIT} {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (PermissionError(13, "Permission denied", "a.csv"), 2, "a.csv: Permission denied."),
        (MemoryError(), 2, "Out of memory"),
        (KeyboardInterrupt(), 130, "Stopped"),
    ],
)
def test_trouble_from_the_system_is_never_taken_for_a_rejection(
    monkeypatch, error, status, message
):
    def fail(*_args, **_options):
        raise error

    monkeypatch.setattr(files, "read_sources", fail)
    result = run(AUDIT)
    assert result.exit_code == status
    assert message in result.stderr


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sourcevet", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"  {name} " in done.stdout for name in COMMANDS)
    assert not {"numpy", "pandas", "pyarrow", "sklearn"} & set(done.stderr.split())


def test_the_real_hospitals_name_the_inverted_one(shared_data):
    folder = shlex.quote(str(shared_data / "raw" / "heart_hospitals"))
    result = run(f"audit {folder} --label target --map-labels 2=1,3=1,4=1 --jobs 1 --json")
    assert Audit.from_json(result.stdout).rejected == ["processed.cleveland"]


def test_with_no_majority_no_quality_favours_a_camp():
    deliveries(list("abcd"), ["c", "d"], 200).to_csv("data.csv", index=False)
    lines = run(f"{AUDIT} --report r.html").stdout.splitlines()
    assert [line[:7] for line in lines if not line.startswith("Note")] == ["Camp 1:", "Camp 2:"]
    page = Path("r.html").read_text(encoding="utf-8")
    assert 'id="funnel"' not in page
    assert page.count("<td>unknown</td>") == 4
    assert not re.search(r"[Qq]uality \d", page)
    run(f"{AUDIT} --report r.html --report-source c")
    assert not re.search(r"[Qq]uality \d|It gave", Path("r.html").read_text(encoding="utf-8"))


def test_one_file_without_a_source_column_is_told_to_name_one():
    result = run("audit data.csv --label answer")
    assert result.exit_code == 2
    assert "Add --source COL" in result.stderr


@pytest.mark.parametrize("command", [AUDIT, "demo"])
def test_a_report_is_not_saved_under_another_formats_name(command):
    result = run(f"{command} --report r.pdf")
    assert result.exit_code == 2
    assert "end its name with .html" in result.stderr
    assert not Path("r.pdf").exists()


@pytest.mark.parametrize("method", ["default", "exact"])
def test_renamed_labels_are_told_and_missing_ones_once(table, method):
    table.loc[:1, "answer"] = ""
    table.to_csv("data.csv", index=False)
    result = run(f"{AUDIT} --filter {method} --map-labels yes=1,no=0 --report r.html")
    assert result.stdout.count("Not audited") == 1
    page = Path("r.html").read_text(encoding="utf-8")
    assert "renamed before the audit (old=new): yes=1,no=0." in page
    assert page.count("Not audited") == 1


def test_train_lists_no_assumptions_where_there_is_no_bound():
    deliveries(rows=200).to_csv("data.csv", index=False)
    train = "train data.csv --source vendor --label answer --out a.model"
    result = run(f"{train} --certify 0.3 --max-bad 0")
    assert "No bound on the risk" in result.stdout
    assert "It assumes" not in result.stdout


def test_a_lapse_trips_the_gate_and_only_its_rows_go():
    rows = deliveries(inverted=(), rows=400)
    rows["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rows.index % 400, "D")
    late = (rows["vendor"] == "acme") & (rows.index % 400 >= 300)
    rows.loc[late, "answer"] = rows["answer"].map({"yes": "no", "no": "yes"})
    rows.to_csv("data.csv", index=False)
    result = run(f"{AUDIT} --time day --keep kept.csv --fail-on-rejected")
    assert result.exit_code == 1
    assert "Send back the rows of acme since 2025-10" in result.stdout
    assert len(pd.read_csv("kept.csv")) == pytest.approx((~late).sum(), abs=10)
