import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sourcevet import adversaries as adv
from sourcevet.cli import main

CORRUPTED = {"birch", "fir", "maple", "oak"}


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = run("demo", "--report", folder / "demo.html", "--save", folder / "deliveries")
    assert result.exit_code == 0, result.output
    return result.stdout, folder


def test_the_demo_finds_the_simulated_corruption_and_gains_accuracy(demo):
    output, folder = demo
    assert "corruption is simulated" in output
    assert set(re.findall(r"^(\w+) +rejected", output, re.MULTILINE)) == CORRUPTED
    everything, vetted, clean = map(float, re.findall(r" {2}([\d.]+)%$", output, re.MULTILINE))
    assert everything < vetted == clean
    assert "birch" in (folder / "demo.html").read_text(encoding="utf-8")


def test_the_saved_deliveries_give_the_same_verdicts(demo):
    result = run("audit", demo[1] / "deliveries", "--label", "digit", "--json")
    sources = json.loads(result.stdout)["sources"]
    assert len(sources) == 10
    assert {s["source"] for s in sources if s["verdict"] == "rejected"} == CORRUPTED


@pytest.mark.parametrize("name", ["oak.csv", "mine.csv"])
def test_the_demo_never_saves_among_other_files(tmp_path, name):
    (tmp_path / name).write_text("digit\n1\n")
    result = run("demo", "--save", tmp_path)
    assert result.exit_code == 2
    assert name in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "digit\n1\n")]


@pytest.fixture
def arguments(tmp_path):
    x, vendor = np.random.default_rng(0).normal(size=600), adv.deal(600, 6)
    label = np.where((x > 0) ^ (vendor == 0), "\x1b[31myes", "no")
    pd.DataFrame({"x": x, "y": label, "by": vendor}).to_csv(tmp_path / "rows.csv", index=False)
    return "stress", tmp_path / "rows.csv", "--label", "y", "--source", "by"


def test_stress_prints_json(arguments):
    options = "--json", "--bad-share", "0.2", "--trust", "1", "--only", "flip all"
    result = json.loads(run(*arguments, *options).stdout)
    assert result["set_aside"] == ["0"]
    assert result["corrupted"] in (["2"], ["3"], ["4"], ["5"])
    assert [(t["name"], t["outcome"]) for t in result["trials"]] == [("flip all", "caught")]


def test_stress_prints_a_table_in_which_labels_stay_text(arguments):
    output = run(*arguments, "--only", "flip all", "--only", "backdoor").stdout
    assert re.search(r"^flip all +caught +2/2 +0 ", output, re.MULTILINE)
    assert "\x1b" not in output
    assert "\\x1b[31myes" in output


def test_stress_can_test_the_exact_filter(arguments):
    result = run(*arguments, "--json", "--filter", "exact", "--only", "flip a quarter")
    # At 80 rows a source, its radii are far wider than a quarter.
    assert json.loads(result.stdout)["trials"][0]["outcome"] == "slips through"
