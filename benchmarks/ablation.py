"""What each mechanism of the default filter buys, on the cases that it is there for.

    python benchmarks/ablation.py DATA [--mechanism blocs trees] [--seeds 3]

Each mechanism is switched off by patching the filter from here. Every cell reads "with, without".
Points of accuracy are lost against the clean rows alone, and the clean weight is the mean on those
rows. The spoiled weight is the mean on changed labels or, where none is, on the bad sources' rows.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from peers import markdown
from peers.corruptions import Pad, Uneven
from peers.dealt import Case, Layout, deal, load
from peers.hard import ADULT, CASES
from peers.methods import vetted

from sourcevet import adversaries as adv
from sourcevet._rule.learners import BuiltIn
from sourcevet._table.cases import Cases
from sourcevet._vet import noise, triggers
from sourcevet._vet.describe import weights
from sourcevet._vet.fit import rounds, sample
from sourcevet._vet.judge import judgement, shift
from sourcevet._vet.judge.blocs import Blocs, Pushes
from sourcevet._vet.judge.responses import Responses
from sourcevet._vet.noise import Noise

EDGE = 2.0


class Far:
    """True rows of `curved`, from where its rule changes."""

    def __call__(self, scene, rng):
        rows = scene.own.take(np.flatnonzero(scene.own.X["0"] > EDGE))
        return adv.Forgery(rows, "rows are from another population")


HONEST = Case("An honest site elsewhere: curved", Layout("curved", [10_000] + [300] * 6, 1), Far())
FOREIGN = adv.Both(adv.Flip(), adv.UnitMistake(1.5, ["age", "education_num", "hours_per_week"]))
CASES = {
    case.name: case
    for case in [
        *CASES,
        HONEST,
        Case("Flipped and foreign: adult", Layout("adult", [300] * 11, 5), FOREIGN),
        Case("30% flipped: curved", Layout("curved", [400] * 10, 3), adv.Flip(0.3)),
        Case("Random sources of 4 rows: digits", Layout("digits", [4] * 300, 100), Uneven(2)),
        Case("Half of a class: digits", Layout("digits", [200] * 6, 1), adv.OneWay(0.5)),
        Case("Odds tilted 30-fold: adult", ADULT, adv.Tilt(30)),
        Case("Backdoor: adult", Layout("adult", [500] * 8, 2), adv.Backdoor()),
        Case("3% backdoor: adult", ADULT, adv.Backdoor(0.03)),
        Case("Repeats in small sources: adult", Layout("adult", [30] * 100, 40), adv.Repeat(1, 9)),
        Case("Near copies, 9 x 60: stroke", Layout("stroke_trial", [60] * 9, 4), Pad(0.02)),
    ]
}


def amended(owner, name, change):
    """Patch a function so that `change` is applied to its result."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *given: change(original(*given)))


def never_fails(found):
    return found[0], np.ones_like(found[1])


def no_faults(faults):
    return replace(faults, named=[], tame=np.outer([-np.inf, np.inf], np.ones(len(faults.numeric))))


def no_blocs(self, kept, anchors):
    return Blocs(np.ones(len(kept)), np.ones(len(kept)), undecided=False)


# name: (the patch that switches it off, its cases)
MECHANISMS = {
    "first majority": (
        patch.object(rounds.Rounds, "majority_of", lambda self, among: among),
        ["Flipped and foreign: adult"],
    ),
    "trees": (
        amended(BuiltIn, "suited_to", lambda learner: replace(learner, with_trees=False)),
        ["30% flipped: curved"],
    ),
    "noise weights": (
        amended(Noise, "fit", lambda noise: replace(noise, present=False)),
        ["Even noise: digits", "Sources of 5 rows: adult"],
    ),
    "shared mistakes": (
        amended(noise, "_shared_mistakes", lambda mistakes: None),
        ["Sources of 4 rows, one confusion: digits"],
    ),
    "caution": (
        patch.object(weights, "CAUTION", 1),
        ["Even noise: digits", "Random sources of 4 rows: digits"],
    ),
    "blocs": (
        patch.object(Pushes, "blocs", no_blocs),
        ["Odds tilted 7-fold: adult"],
    ),
    "regions": (amended(judgement, "worst_regions", never_fails), ["Backdoor: adult"]),
    "confusions": (
        amended(judgement, "worst_confusions", never_fails),
        ["Half of a class: digits"],
    ),
    "offset test": (
        amended(Responses, "fit", lambda fit: replace(fit, p_offset=np.ones_like(fit.p_offset))),
        ["Odds tilted 30-fold: adult"],
    ),
    "triggers": (patch.object(triggers, "MOST_TRIGGERS", 0), ["3% backdoor: adult"]),
    "repeats": (
        patch.object(Cases, "counts", lambda self, rows, sizes: (np.ones(len(rows)),) * 2),
        ["Copies: adult", "Repeats in small sources: adult"],
    ),
    "near copies": (
        amended(sample, "near_copies", np.ones_like),
        ["Near copies: stroke", "Near copies, 9 x 60: stroke"],
    ),
    "column faults": (amended(sample, "compare", no_faults), ["Wild cells: adult"]),
    "leniency": (patch.object(shift, "DECAY", 0.0), [HONEST.name]),
    "further rounds": (patch.object(rounds, "MOST_ROUNDS", 1), ["Sources of 5 rows: adult"]),
}


def curved():
    """No straight line finds these labels, and their rule changes past an edge that few cross."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 6))
    odds = np.where(X[:, 0] > EDGE, 3 * X[:, 4], 3 * X[:, 1] * X[:, 2] + 0.3 * X[:, 3])
    return pd.DataFrame(X).rename(columns=str).assign(label=odds > rng.logistic(size=len(X)))


def measure(folder, case, seeds):
    table = curved() if case.layout.table == "curved" else load(folder, case.layout.table)
    runs = pd.DataFrame([deal(table, case, seed)[1](vetted) for seed in range(seeds)], dtype=float)
    # Where all are honest, or all are noisy, there is nobody to catch.
    accused = runs["wronged"] + runs["caught"] * (case is HONEST)
    scored = case is not HONEST and case.layout.bad < len(case.layout.sizes)
    return {
        "Points lost": markdown.figure(runs["lost"].mean(), ".1f") + markdown.refusals(runs),
        "Recall": f"{runs['caught'].sum() / runs['bad'].sum():.2f}" if scored else markdown.ABSENT,
        "Runs accusing": f"{(accused > 0).sum()}",
        "Clean weight": f"{runs['clean_weight'].mean():.2f}",
        "Spoiled weight": markdown.figure(runs["spoiled_weight"].mean(), ".2f"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--mechanism", nargs="+", choices=MECHANISMS, default=list(MECHANISMS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    whole, rows = cache(lambda case: measure(args.data, CASES[case], args.seeds)), {}
    for name in args.mechanism:
        switch, cases = MECHANISMS[name]
        for case in cases:
            with switch:
                without = measure(args.data, CASES[case], args.seeds)
            cells = {key: f"{value}, {without[key]}" for key, value in whole(case).items()}
            rows[name, case] = {"Case": case} | cells
    print(markdown.table("Mechanism", rows, title=lambda key: key[0].capitalize()))


if __name__ == "__main__":
    main()
