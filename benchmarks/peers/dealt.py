"""Clean tables dealt out at random to sources, some of which are then corrupted."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits

from sourcevet import adversaries as adv

from . import markdown
from .problem import Choice, Problem, features, linear_learner, read

METHODS = ["sourcevet", "everything", "accuracy", "flea", "flea-told", "cleanlab"]
RUNS = {"usual": 2, "hard": 4}  # of each case
MOST_TEST_ROWS = 10_000


class Layout(NamedTuple):
    """The first `bad` sources are corrupted."""

    table: str
    sizes: list[int]
    bad: int


class Case(NamedTuple):
    group: str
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
HARD = {
    "Even noise: adult, 20 x 500, all with 30% of one class flipped": (
        Layout("adult", [500] * 20, 20),
        adv.OneWay(0.3),
    ),
    "Even noise: digits, 10 x 120, all 20% flipped": (
        Layout("digits", [120] * 10, 10),
        adv.Flip(0.2),
    ),
    "Tiny sources: adult, 100 x 8, 30 flipped": (Layout("adult", [8] * 100, 30), adv.Flip()),
    "Tiny sources: digits, 600 x 2, 180 flipped": (Layout("digits", [2] * 600, 180), adv.Flip()),
    "Bad majority: adult, 10 x 500, 6 flipped": (Layout("adult", [500] * 10, 6), adv.Flip()),
    "Bad majority: digits, 10 x 120, 6 shuffled": (Layout("digits", [120] * 10, 6), adv.Shuffle()),
    "Mostly right: digits, 10 x 120, 4 with 10% flipped": (
        Layout("digits", [120] * 10, 4),
        adv.Flip(0.1),
    ),
    "Like a base rate: adult, 20 x 500, 8 with odds tilted 7-fold": (
        Layout("adult", [500] * 20, 8),
        adv.Tilt(7),
    ),
}
CASES = [
    *(Case("usual", name, each, how) for name, each in LAYOUTS.items() for how in CORRUPTIONS),
    *(Case("hard", name, *case) for name, case in HARD.items()),
]


def trials(folder, threads):
    for number, case in enumerate(CASES):
        for seed in range(100 * number, 100 * number + RUNS[case.group]):
            about = {"group": case.group, "case": case.name, "corruption": repr(case.corruption)}
            yield about, *_deal(_load(folder, case.layout.table), case, seed, threads)


@cache
def _load(folder, table):
    if table == "digits":
        return load_digits(as_frame=True).frame.rename(columns={"target": "label"})
    return read(folder, table)


def _deal(table, case, seed, threads):
    rng, sizes = np.random.default_rng(seed), case.layout.sizes
    table = table.sample(frac=1, random_state=rng).reset_index(drop=True)
    train, test = table[: sum(sizes)], table[sum(sizes) :][:MOST_TEST_ROWS]
    X, y = features(train), train["label"].to_numpy()
    sources = adv.deal(len(y), sizes, random_state=rng)
    bad = range(case.layout.bad if case.corruption else 0)
    attacked = adv.FixedSet(case.corruption, bad).attack(X, y, sources, random_state=rng)
    problem = Problem(
        attacked.X, attacked.y, sources, linear_learner(X), None, len(bad), seed, threads
    )
    # Where no source is clean, the comparison is with the labels as they were.
    clean = attacked.clean
    ideal = Choice(clean) if clean.any() else Choice(~clean, y)
    return problem, partial(
        _grade, problem, ideal, cache(lambda: problem.accuracy(ideal, test)), test
    )


def _grade(problem, ideal, best, test, method):
    choice = method(problem)
    if not choice.keep.any():
        lost = None
    elif ideal.labels is None and np.array_equal(choice.keep, ideal.keep):
        lost = 0.0
    else:
        lost = best() - problem.accuracy(choice, test)
    ids = np.unique(problem.sources)
    return {"lost": lost} | choice.verdicts(ids[: problem.bad_count], ids[problem.bad_count :])


def tables(runs):
    usual, hard = runs[runs["group"] == "usual"], runs[runs["group"] == "hard"]
    summary = {method: _summary(own) for method, own in usual.groupby("method", sort=False)}
    return {
        "dealt": markdown.table("Method", summary),
        "layouts": markdown.grid(usual, "Sources x rows", _lost),
        "hard": markdown.grid(hard, "Case", _lost),
    }


def _summary(runs):
    named = runs.dropna(subset="wronged")
    return {
        "Runs": f"{len(runs)}{markdown.refusals(runs)}",
        "Lost, mean": markdown.figure(runs["lost"].mean(), ".2f"),
        "Lost, worst run": markdown.figure(runs["lost"].max(), ".1f"),
        "Recall": markdown.figure((named["caught"] / named["bad"]).mean(), ".2f"),
        "Runs accusing a clean source": markdown.out_of(named["wronged"] > 0, named["bad"].notna()),
    }


def _lost(runs):
    return markdown.figure(runs["lost"].mean(), ".2f") + markdown.refusals(runs)
