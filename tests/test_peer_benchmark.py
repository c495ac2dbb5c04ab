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


def test_a_row_of_no_weight_teaches_the_shared_learner_nothing(peers):
    module, rng = peers("problem"), np.random.default_rng(0)
    X, bad = pd.DataFrame({"x": rng.normal(size=300)}), np.arange(300) < 200
    problem = module.Problem(X, (X["x"] > 0).to_numpy() ^ bad, bad, module.linear_learner(X))
    test, keep = X.assign(label=X["x"] > 0), np.ones(300, dtype=bool)
    assert problem.accuracy(module.Choice(keep), test) < 30
    assert problem.accuracy(module.Choice(keep, weights=1.0 * ~bad), test) > 90


def test_sourcevet_is_scored_by_its_weighted_model(peers):
    dealt, methods = peers("dealt"), peers("methods")
    noisy = dealt.Case("", dealt.Layout("digits", [60] * 12, 12), peers("corruptions").Uneven(0.6))
    _, grade = dealt.deal(dealt.load(None, "digits"), noisy, seed=0)
    ours, unvetted = grade(methods.vetted), grade(methods.everything)
    assert ours["spoiled_weight"] < 0.3 < 0.8 < ours["clean_weight"]
    assert ours["lost"] < unvetted["lost"] / 2


def test_every_switch_of_the_ablation_still_has_its_mechanism(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    ablation = import_module("ablation")
    for switch, cases in ablation.MECHANISMS.values():
        with switch:  # a patch of a name that is gone raises
            assert set(cases) <= set(ablation.CASES)
