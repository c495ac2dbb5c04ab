import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

ROOT = Path(__file__).parent.parent


@pytest.fixture
def peers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: import_module(f"benchmarks.peers.{name}")


def test_discrepancy_is_the_widest_gap_on_one_binary_feature(peers):
    rng = np.random.default_rng(0)
    x, second = rng.random(900) < 0.5, np.arange(900) >= 600
    positive = x ^ (rng.random(900) < np.where(second, 0.4, 0.1))
    rules = [x, ~x, x & ~x, x | ~x]
    gaps = [(r != positive)[second].mean() - (r != positive)[~second].mean() for r in rules]
    found = peers("flea").discrepancy(x[:, None].astype(float), positive, second)
    assert found == pytest.approx(max(gaps))


@pytest.mark.parametrize(("name", "dropped"), [("accuracy", 2), ("flea-told", 2), ("flea", 4)])
def test_our_versions_of_the_simple_rules_find_inverted_sources(peers, name, dropped):
    rng = np.random.default_rng(0)
    X, sources = pd.DataFrame({"x": rng.normal(size=1800)}), np.arange(1800) % 9
    y = (X["x"].to_numpy() + rng.normal(size=1800) / 2 > 0) ^ (sources < 2)
    problem = peers("problem").Problem(X, y, sources, peers("problem").linear_learner(X), None, 2)
    choice = peers("methods").METHODS[name][1](problem)
    assert choice.rejected >= {0, 1}
    assert len(choice.rejected) == dropped
    assert set(sources[choice.keep]) == set(range(9)) - choice.rejected


def test_tables_replace_their_marks_and_refuse_results_from_other_inputs(peers, tmp_path):
    def store(method, fingerprint, accuracy):
        run = {"trial": 0, "input": fingerprint, "case": "songs", "accuracy": accuracy, "rank": 0.5}
        (tmp_path / f"crowds.{method}.json").write_text(json.dumps({"runs": [run]}))

    def refresh():
        arguments = ["tables", "--results", str(tmp_path), "--into", str(page)]
        return CliRunner().invoke(peers("__main__").main, arguments)

    page = tmp_path / "page.md"
    page.write_text("Before\n\n<!-- crowds -->\n\n| stale |\n\nAfter\n")
    store("sourcevet", "same", 70)
    store("everything", "same", 60)
    assert refresh().exit_code == 0
    text = page.read_text()
    assert "| Test accuracy, songs | 70.0 | 60.0 |" in text
    assert "stale" not in text
    assert text.startswith("Before\n")
    assert text.endswith("|\n\nAfter\n")

    store("everything", "other", 50)
    assert "different inputs" in refresh().output
    assert page.read_text() == text
