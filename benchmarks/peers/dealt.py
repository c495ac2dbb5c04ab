"""Clean tables dealt out at random to sources, some of which are then corrupted."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification, make_friedman1

from sourcevet import adversaries as adv

from . import markdown
from .problem import Choice, Problem, features, linear_learner, read

METHODS = ["sourcevet", "everything", "accuracy", "flea", "flea-told", "cleanlab"]
RUNS = 2  # of each case
MOST_TEST_ROWS = 10_000


class Layout(NamedTuple):
    """The first `bad` sources are corrupted."""

    table: str
    sizes: list[int]
    bad: int


class Case(NamedTuple):
    name: str
    layout: Layout
    corruption: Any


LAYOUTS = {
    "adult, 5 x 2,000, 2 bad": Layout("adult", [2000] * 5, 2),
    "adult, 20 x 500, 8 bad": Layout("adult", [500] * 20, 8),
    "adult, 50 x 100, 15 bad": Layout("adult", [100] * 50, 15),
    "adult, 4,000 bad + 8 x 400": Layout("adult", [4000] + [400] * 8, 1),
    "digits, 10 x 120, 4 bad": Layout("digits", [120] * 10, 4),
}
CORRUPTIONS = [
    None,
    adv.Flip(),
    adv.Flip(0.25),
    adv.Shuffle(),
    adv.OneWay(0.5),
    adv.Subgroup(),
    adv.Backdoor(),
]
CASES = [Case(name, each, how) for name, each in LAYOUTS.items() for how in CORRUPTIONS]
GENERATED = {
    "digits": partial(load_digits, return_X_y=True, as_frame=True),
    "two classes": partial(make_classification, 14_000, n_informative=8, random_state=0),
    "five classes": partial(
        make_classification,
        12_000,
        n_informative=10,
        n_classes=5,
        n_clusters_per_class=1,
        random_state=0,
    ),
    "friedman": partial(make_friedman1, 13_000, noise=1.0, random_state=0),
}


def trials(folder, threads):
    return dealt_trials(CASES, RUNS, folder, threads)


def dealt_trials(cases, runs, folder, threads):
    for number, case in enumerate(cases):
        for seed in range(100 * number, 100 * number + runs):
            about = {"case": case.name, "corruption": repr(case.corruption)}
            yield about, *deal(load(folder, case.layout.table), case, seed, threads)


@cache
def load(folder, table):
    if table == "bank":
        rows = pd.read_csv(folder / "raw" / "bank-additional.csv", sep=";")
        return rows.rename(columns={"y": "label"}).dropna(subset="label")
    if table not in GENERATED:
        return read(folder, table)
    X, y = GENERATED[table]()
    label = pd.qcut(y, 3, labels=False) if y.dtype.kind == "f" else y
    return pd.DataFrame(X).rename(columns=str).assign(label=label)


def deal(table, case, seed, threads=1):
    """A `Problem`, and a function that grades a method on it."""
    rng, sizes = np.random.default_rng(seed), case.layout.sizes
    table = table.sample(frac=1, random_state=rng).reset_index(drop=True)
    train, test = table[: sum(sizes)], table[sum(sizes) :][:MOST_TEST_ROWS]
    X, y = features(train), train["label"].to_numpy()
    sources = adv.deal(len(y), sizes, random_state=rng)
    bad = range(case.layout.bad if case.corruption else 0)
    attacked = adv.FixedSet(case.corruption, bad).attack(X, y, sources, random_state=rng)
    problem = Problem(
        attacked.X, attacked.y, attacked.sources, linear_learner(X), None, len(bad), seed, threads
    )
    # Where no source is clean, the comparison is with the rows whose labels were left alone.
    clean = attacked.clean if attacked.clean.any() else attacked.y == y
    best = cache(lambda: problem.accuracy(Choice(clean), test))
    spoiled = attacked.y != y if len(attacked.y) == len(y) else np.zeros_like(clean)
    spoiled = spoiled if spoiled.any() else ~clean
    return problem, partial(_grade, problem, attacked.bad, clean, spoiled, best, test)


def _grade(problem, bad, clean, spoiled, best, test, method):
    choice = method(problem)
    lost = best() - problem.accuracy(choice, test) if choice.keep.any() else None
    weights = choice.keep if choice.weights is None else choice.weights
    found = {"lost": lost, "clean_weight": float(weights[clean].mean())}
    found["spoiled_weight"] = float(weights[spoiled].mean()) if spoiled.any() else None
    return found | choice.verdicts(bad, set(problem.sources) - bad)


def tables(runs):
    return {"dealt": summary(runs)}


def summary(runs):
    rows = {method: _summary(own) for method, own in runs.groupby("method", sort=False)}
    return markdown.table("Method", rows)


def _summary(runs):
    named = runs.dropna(subset="wronged")
    return {
        "Runs": f"{len(runs)}{markdown.refusals(runs)}",
        "Lost, mean": markdown.figure(runs["lost"].mean(), ".2f"),
        "Lost, worst run": markdown.figure(runs["lost"].max(), ".1f"),
        "Recall": markdown.figure((named["caught"] / named["bad"]).mean(), ".2f"),
        "Runs accusing a clean source": markdown.out_of(named["wronged"] > 0, named["bad"].notna()),
    }
