"""The time to choose among a million rows, in fits of scikit-learn's boosted trees on them."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from sourcevet import adversaries as adv

from . import markdown
from .methods import vetted
from .problem import NotApplicable, Problem

METHODS = ["sourcevet", "accuracy", "cleanlab"]
ROWS, FEATURES, SOURCES, BAD = 1_000_000, 20, 1_000, 100


def trials(folder, threads):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, FEATURES))
    odds = 2 * X[:, 0] - X[:, 1] + 2 * X[:, 2] * X[:, 3] + 2 * np.cos(2 * X[:, 4])
    y = (odds > rng.logistic(scale=0.5, size=ROWS)).astype(int)
    sources = adv.deal(ROWS, SOURCES, random_state=rng)
    y = adv.FixedSet(adv.Flip(0.3), range(BAD)).attack(X, y, sources, random_state=rng).y
    problem = Problem(X, y, sources, None, threads=threads)
    for name, learner in {"own": None, "trees": _trees(), "linear": LogisticRegression()}.items():
        each = replace(problem, learner=learner)
        yield {"case": name}, each, partial(_grade, each)


def _trees():
    return HistGradientBoostingClassifier(early_stopping=False, random_state=0)


def _grade(problem, method):
    if (method is vetted) != (problem.learner is None):  # only sourcevet brings its own model
        raise NotApplicable
    # The fit is timed next to each method, so that both meet the same load on the machine.
    _, fit_cpu = _timed(_trees().fit, problem.X, problem.y)
    choice, cpu = _timed(method, problem)
    verdicts = choice.verdicts(range(BAD), range(BAD, SOURCES))
    return {"cpu": cpu, "fit_cpu": fit_cpu} | verdicts | {"threads": problem.threads}


def _timed(function, *arguments):
    """The result, and the CPU seconds with those of child processes."""
    before = os.times()
    result = function(*arguments)
    return result, np.subtract(os.times(), before)[:4].sum()


def tables(runs):
    rows = {}
    for (method, case), own in runs.groupby(["method", "case"], sort=False):
        run = own.iloc[0]
        rows[method if case == "own" else f"{method}, {case}"] = {
            "Fits, CPU": f"{run.cpu / run.fit_cpu:.2f}",
            "Caught": markdown.out_of(own["caught"], own["bad"]),
            "Wronged": markdown.out_of(own["wronged"], own["honest"]),
        }
    return {"speed": markdown.table("Method, model", rows)}
