"""Quick seeded runs of the simulations in benchmarks/theory.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from sourcevet import pac


@pytest.fixture(scope="module")
def theory():
    script = Path(__file__).parents[2] / "benchmarks" / "theory.py"
    return SimpleNamespace(**runpy.run_path(str(script)))


@pytest.mark.parametrize("rule", [("x0", 0.3, 0, 1), ("x0", 0.6, 1, 0), ("x1", 0.2, 0, 1)])
def test_the_simulations_know_the_true_risk(theory, rule):
    X, y, _ = theory.noisy_step([100_000], seed=0)
    stump = pac.Stump(*rule)
    assert theory.risk(stump) == pytest.approx((stump.predict(X) != y).mean(), abs=0.005)


def test_clean_sources_all_pass(theory):
    assert pd.DataFrame(theory.clean_sources_pass(runs=10))["all pass"].min() >= 0.95


def test_theorem_1_holds_against_every_adversary(theory):
    found = pd.DataFrame(theory.excess_stays_bounded(runs=1, rows=[600]))
    assert found["holds"].all()
    assert found["worst excess"].max() > 0.03  # some attack does get through


def test_theorem_2_merging_stays_wrong_while_algorithm_2_recovers(theory):
    found = pd.DataFrame(theory.merging_stays_wrong(runs=10, rows=[10, 1000]))
    assert (found["merged"] > found["floor"]).all()
    assert found["Algorithm 2"][0] > found["floor"][0] > found["Algorithm 2"][1]


def test_theorem_3_no_learner_escapes(theory):
    found = pd.DataFrame(theory.nobody_escapes(runs=20, rows=[5, 200]))
    assert (found[["merged", "Algorithm 2"]] > 1 / 20).all(axis=None)
    assert found["alike"].tolist() == pytest.approx(found["expected"].tolist(), abs=0.15)
