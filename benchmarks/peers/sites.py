"""Real hospitals, minefields and schools, which differ honestly, as they are and spoiled."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sourcevet import adversaries as adv

from . import markdown
from .problem import Problem, features, linear_learner, read

METHODS = ["sourcevet", "accuracy", "flea", "flea-told"]
SEEDS = 3
LEAST_ROWS = 60  # of a site that is spoiled


class Case(NamedTuple):
    table: str
    corruption: Any = None
    spoiled: int = 0
    file: str = "data"
    known_bad: tuple[str, ...] = ()


CASES = {
    "heart_disease": Case("heart_disease"),
    "landmine": Case("landmine"),
    "stroke_trial": Case("stroke_trial"),
    "london_schools": Case("london_schools"),
    "heart_disease as found": Case("heart_disease", file="as_found", known_bad=("cleveland",)),
    "heart_disease, 1 flipped": Case("heart_disease", adv.Flip(), 1),
    "landmine, 6 flipped": Case("landmine", adv.Flip(), 6),
    "landmine, 6 shuffled": Case("landmine", adv.Shuffle(), 6),
    "stroke_trial, 10 shuffled": Case("stroke_trial", adv.Shuffle(), 10),
    "london_schools, 8 negated": Case("london_schools", adv.Negate(), 8),
    "london_schools, 8 offset by 1 SD": Case("london_schools", adv.Offset(1), 8),
}


def trials(folder, threads):
    for name, case in CASES.items():
        rows = read(folder, case.table, case.file)
        X, sources = features(rows), rows["source"].to_numpy()
        learner = linear_learner(X, regression=rows["label"].nunique() > 2)
        ids, sizes = np.unique(sources, return_counts=True)
        large = np.random.default_rng(0).permutation(ids[sizes >= LEAST_ROWS])
        for seed in range(SEEDS if case.spoiled else 1):
            spoiled = large[seed * case.spoiled :][: case.spoiled]  # other sites in each run
            adversary = adv.FixedSet(case.corruption, spoiled)
            y = adversary.attack(X, rows["label"], sources, random_state=seed).y
            bad = {*spoiled, *case.known_bad}
            problem = Problem(X, y, sources, learner, None, len(bad), seed, threads)
            yield {"case": name}, problem, partial(_grade, problem, bad)


def _grade(problem, bad, method):
    return method(problem).verdicts(bad, set(problem.sources) - bad)


def tables(runs):
    spoiled = runs["bad"] > 0
    # Told that no site is bad, a method has nothing to decide.
    honest = runs[~spoiled & (runs["name"] != "flea-told")]
    return {
        "honest-sites": markdown.grid(honest, "Honest sites rejected", _wronged),
        "spoiled-sites": markdown.grid(runs[spoiled], "Bad sites caught; honest rejected", _both),
    }


def _wronged(runs):
    return markdown.out_of(runs["wronged"], runs["honest"]) + markdown.refusals(runs)


def _both(runs):
    caught = markdown.out_of(runs["caught"], runs["bad"])
    return f"{caught}; {runs['wronged'].sum():.0f}{markdown.refusals(runs)}"
