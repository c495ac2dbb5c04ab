"""Reproduce the paper's theorems by simulation, and draw the manual's figures.

    python benchmarks/theory.py [--runs 200] [--figures docs/figures]

Every risk here is exact, from a distribution that is known. The exit status is 1 if a claim fails.
"""

import argparse
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from sourcevet import NoMajorityError, adversaries, pac
from sourcevet.adversaries import Cancel, FixedSet, FlexibleSet, Mirror, TwoPoints

DELTA = 0.05
NOISE = 0.1
SOURCES, CORRUPT = 10, 4
BAD = range(SOURCES - CORRUPT, SOURCES)


def noisy_step(sizes, seed):
    """Two uniform features. The label says whether the first exceeds 1/2, but for some noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((sum(sizes), 2))
    y = (X[:, 0] > 0.5) ^ (rng.random(len(X)) < NOISE)
    return X, y * 1, np.repeat(np.arange(len(sizes)), sizes)


def risk(stump):
    """A stump's error rate under `noisy_step`, where the best one has NOISE."""
    if stump.column != "x0" or stump.value is None:
        return 0.5
    rising = NOISE + (1 - 2 * NOISE) * abs(np.clip(stump.value, 0, 1) - 0.5)
    return rising if stump.otherwise == 1 else 1 - rising


def drag(scene, rng):
    """Knows the filter: piles wrong rows beside the boundary, as many as the threshold hides."""
    own, rate = scene.own, pac.Growth(5 * 6 * 2)  # that of stumps on two classes and columns
    share = 1.7 * rate(len(scene.rows) // SOURCES, DELTA / (2 * SOURCES))
    hit = rng.random(len(own)) < share
    X = own.X.assign(x0=own.X["x0"].mask(hit, 0.5 + 0.45 * share))
    return adversaries.Forgery(replace(own, X=X, y=own.y.mask(hit, 0)), "drags the boundary")


CORRUPTIONS = {
    "inverted": adversaries.Flip(),
    "10% flipped": adversaries.Flip(0.1),
    "shuffled": adversaries.Shuffle(),
    "one way": adversaries.OneWay(),
    "subgroup": adversaries.Subgroup(),
    "backdoor": adversaries.Backdoor(),
    "unit mistake": adversaries.UnitMistake(),
    "push": adversaries.Push(),
    "widen": adversaries.Widen(),
    "frame": adversaries.Frame(),
    "drag": drag,
}


def clean_sources_pass(runs):
    """How often all of ten clean sources pass, and how near a pair came to its threshold."""
    cuts = np.linspace(0, 1, 21).tolist()
    setups = {
        "stumps": (pac.Stumps(), None),
        "stumps, Rademacher": (pac.Stumps(), pac.Rademacher(draws=2, random_state=0)),
        "21 fixed rules": (pac.Finite(lambda X, cut=cut: X[:, 0] > cut for cut in cuts), None),
        "8 cells": (pac.Cells(pac.Grid({"x0": [0.25, 0.5, 0.75], "x1": [0.5]})), None),
    }
    layouts = {"equal": [500] * SOURCES, "unequal": [2**power for power in range(2, 12)]}
    for (name, (hypotheses, rate)), layout in product(setups.items(), layouts):
        found = [
            pac.filter_sources(
                *noisy_step(layouts[layout], run), hypotheses, rate=rate, delta=DELTA
            )
            for run in range(runs)
        ]
        passed = np.mean([each.passed.all() for each in found])
        nearest = max((each.discrepancies / each.thresholds).max() for each in found)
        yield {"class": name, "sizes": layout, "all pass": passed, "nearest": nearest} | {
            "holds": passed >= 1 - DELTA
        }


def excess_stays_bounded(runs, rows=(500, 2000, 8000)):
    """Theorem 1: the worst excess risk of Algorithm 2 under each attack, and its certificates."""
    for m, name, adversary in product(rows, CORRUPTIONS, ["fixed_set", "flexible_set"]):
        corruption = CORRUPTIONS[name]
        fixed = adversary == "fixed_set"
        attacker = FixedSet(corruption, BAD) if fixed else FlexibleSet(corruption, CORRUPT)
        outcomes = []
        for run in range(runs):
            clean = noisy_step([m] * SOURCES, run)
            data = attacker.attack(*clean, task="classification", random_state=run)
            found = pac.learn(data.X, data.y, data.sources, corrupt=CORRUPT, adversary=adversary)
            proved, true = found.certificate, risk(found.rule)
            covered = true - NOISE <= proved.excess_risk and true <= proved.risk_bound
            outcomes.append((true - NOISE, proved.excess_risk, proved.theorem_bound, covered))
        excess, certificate, theorem, covered = np.array(outcomes).T
        yield {
            "rows": m,
            "attack": name,
            "adversary": adversary,
            "worst excess": excess.max(),
            "certificate": certificate.mean(),
            "theorem": theorem.max(),
            "covered": covered.mean(),
            "holds": covered.mean() >= 1 - DELTA
            and (excess <= theorem).all()
            and theorem.max() < 1,
        }


def two_point_risks(world, corruption, rows, runs):
    """Each learner's risk in each run, under the truth that is worse for it."""
    risks = {"merged": ([], []), "Algorithm 2": ([], [])}
    for (side, truth), run in product(enumerate([1, -1]), range(runs)):
        world = replace(world, truth=truth)
        clean = world.sample(SOURCES, rows, run)
        data = FixedSet(corruption, BAD).attack(*clean, task="classification")
        merged = min(world.hypotheses, key=lambda rule: np.sum(rule(data.X) != data.y))
        risks["merged"][side].append(world.risk(merged))
        try:
            rule = pac.learn(data.X, data.y, data.sources, pac.Finite(world.hypotheses)).rule
            risks["Algorithm 2"][side].append(world.risk(rule))
        except NoMajorityError:
            risks["Algorithm 2"][side].append(1.0)
    return {name: np.array(max(sides, key=np.mean)) for name, sides in risks.items()}


def merging_stays_wrong(runs, rows=(3, 10, 30, 100, 300, 1000, 3000)):
    """Theorem 2: merging exceeds its floor at every size, while Algorithm 2 recovers."""
    world = TwoPoints.against_merging(SOURCES, CORRUPT)
    for m in rows:
        risks = two_point_risks(world, Cancel(), m, runs)
        bound = pac.plan(SOURCES, CORRUPT, m, 2).fixed_set
        above = np.mean(risks["merged"] > world.floor)
        bounded = np.mean(risks["Algorithm 2"] <= bound) >= 1 - DELTA
        recovers = m < max(rows) or risks["Algorithm 2"].mean() < world.floor
        yield {
            "rows": m,
            "floor": world.floor,
            **{name: each.mean() for name, each in risks.items()},
            "merged above floor": above,
            "holds": above > 1 / 20 and bounded and recovers,
        }


def look_alike(world, rows, run):
    """Whether the mirrored sources, in any order, are the same under both truths."""
    seen = []
    for truth in (1, -1):
        clean = replace(world, truth=truth).sample(SOURCES, rows, run)
        data = FixedSet(Mirror(), BAD).attack(*clean, task="classification")
        seen.append(sorted(np.column_stack([data.X, data.y]).reshape(SOURCES, -1).tolist()))
    return seen[0] == seen[1]


def nobody_escapes(runs, rows=(1, 10, 100, 1000)):
    """Theorem 3 (a): how often the truths look alike, and each risk exceeds alpha / 8m."""
    for m in rows:
        world = TwoPoints.against_any_learner(SOURCES, CORRUPT, m)
        risks = two_point_risks(world, Mirror(), m, runs)
        shares = {name: np.mean(each > world.floor) for name, each in risks.items()}
        alike = np.mean([look_alike(world, m, run) for run in range(runs)])
        expected = stats.binom(SOURCES, 1 - (1 - world.rare) ** m).cdf(CORRUPT)
        yield {"rows": m, "floor": world.floor, "alike": alike, "expected": expected, **shares} | {
            "holds": alike > 3 / 20 and min(shares.values()) > 1 / 20
        }


def draw(excess, merging, nobody, folder):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    blue, orange, grey = "#0072b2", "#d55e00", "#555555"

    def chart(name, title, measure, x, lines, **scales):
        figure = Figure(figsize=(6.4, 3.4), layout="constrained")
        axes = figure.subplots()
        for label, y, style, colour in lines:
            axes.plot(x, np.broadcast_to(y, len(x)), style, color=colour, label=label)
        axes.set(xscale="log", xlabel="Rows from each source", ylabel=measure, **scales)
        axes.set_xticks(x, [f"{m:,}" for m in x])
        axes.set_xticks([], minor=True)
        axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(title)
        figure.legend(loc="outside lower center", ncols=len(lines), frameon=False)
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})

    worst = excess.groupby("rows")[["worst excess", "certificate", "theorem"]].max()
    bounds = [
        ("Theorem 1's bound", worst["theorem"], "--", grey),
        ("Certificate", worst["certificate"], "s-", orange),
        ("Worst run of any attack", worst["worst excess"], "o-", blue),
    ]
    title = "Theorem 1: the excess risk stays under its bound"
    chart("theorem-1", title, "Excess risk", worst.index, bounds, ylim=(0, 1))
    for name, table, title, measure, floor in [
        (
            "theorem-2",
            merging,
            "Theorem 2: more rows do not help a learner that merges them",
            "Mean error rate",
            ("Theorem 2's floor", merging["floor"]),
        ),
        (
            "theorem-3",
            nobody,
            "Theorem 3: no learner escapes a risk of alpha / 8m",
            "Share of runs above it",
            ("At least 1 in 20", 1 / 20),
        ),
    ]:
        lines = [
            ("Merged rows", table["merged"], "s-", orange),
            ("Algorithm 2", table["Algorithm 2"], "o:", blue),
            (*floor, "--", grey),
        ]
        chart(
            name, title, measure, table["rows"], lines, ylim=(-0.02, 1.15 * table["merged"].max())
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200, help="a tenth as many for each attack")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs/figures")
    options = parser.parse_args()
    tables = []
    for claim, runs in [
        (clean_sources_pass, options.runs),
        (excess_stays_bounded, max(1, options.runs // 10)),
        (merging_stays_wrong, options.runs),
        (nobody_escapes, options.runs),
    ]:
        tables.append(pd.DataFrame(claim(runs)))
        print(f"{claim.__doc__} ({runs} runs a line)")
        print(tables[-1].to_string(index=False, float_format="{:.3g}".format), "\n", flush=True)
    options.figures.mkdir(parents=True, exist_ok=True)
    draw(*tables[1:], options.figures)
    return 0 if all(table["holds"].all() for table in tables) else 1


if __name__ == "__main__":
    sys.exit(main())
