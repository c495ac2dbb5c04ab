"""Consensus without features: its accuracy on public crowds, and its time on a million answers."""

import time
from functools import partial

import numpy as np
import pandas as pd

import sourcevet

from . import markdown
from .methods import vetted
from .problem import Problem, read

METHODS = ["sourcevet", "dawid-skene"]
CROWDS = [
    *["bluebird", "cf", "cf_amt", "dog", "face", "ms", "product", "rte", "site_rating", "sp"],
    *["sp_amt", "trec", "tweet_sentiment", "web", "zencrowd_all", "zencrowd_in", "zencrowd_us"],
]
ITEMS, ANSWERS_EACH, SOURCES, CLASSES = 200_000, 5, 1_000, 5
SIMULATED = "A million answers"


def trials(folder, threads):
    for name in [*CROWDS, SIMULATED]:
        rows = _simulated() if name == SIMULATED else read(folder / "answers", name)
        y, sources, items = (rows[role].to_numpy() for role in ("label", "source", "item"))
        problem = Problem(rows[[]], y, sources, None, items, threads=threads)
        gold = rows.dropna(subset="gold").groupby("item")["gold"].first()
        yield {"case": name, "vote": _vote(rows)}, problem, partial(_grade, problem, gold)


def _simulated():
    """Sources differ in how often they know the answer, and items in how often it is known."""
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(ITEMS), ANSWERS_EACH)
    source = rng.integers(SOURCES, size=len(item))
    gold = rng.integers(CLASSES, size=ITEMS)[item]
    knows = rng.random(len(item)) < rng.beta(3, 1, SOURCES)[source] * rng.beta(4, 1, ITEMS)[item]
    label = np.where(knows, gold, rng.integers(CLASSES, size=len(item)))
    return pd.DataFrame({"source": source, "item": item, "label": label, "gold": gold})


def _vote(rows):
    """The accuracy of a vote, with ties broken at random."""
    rows = rows.dropna(subset="gold")
    votes = rows.groupby(["item", "label"])["label"].transform("size")
    leading = rows[votes == votes.groupby(rows["item"]).transform("max")]
    return leading["label"].eq(leading["gold"]).groupby(leading["item"]).mean().mean()


def _grade(problem, gold, method):
    """The peer is timed on its consensus alone, and sourcevet on its whole audit."""
    find = _ours(problem) if method is vetted else _dawid_skene(problem)
    start = time.process_time()
    label, confidence = find()
    cpu = time.process_time() - start
    accuracy = label.reindex(gold.index).eq(gold).mean()
    return {"cpu": cpu, "accuracy": accuracy, "gap": abs(confidence[gold.index].mean() - accuracy)}


def _ours(problem):
    def find():
        table = None, problem.y, problem.sources, problem.items
        found = sourcevet.audit(*table, task="classification", n_jobs=problem.threads).consensus
        return found["label"], found["confidence"]

    return find


def _dawid_skene(problem):
    from crowdkit.aggregation import DawidSkene

    answers = pd.DataFrame({"task": problem.items, "worker": problem.sources, "label": problem.y})

    def find():
        model = DawidSkene().fit(answers)
        return model.labels_, model.probas_.max(axis=1)

    return find


def tables(runs):
    def row(some, measure, spec):
        means = some.groupby("method", sort=False)[measure].mean()
        cells = {method: markdown.figure(mean, spec) for method, mean in means.items()}
        return cells | ({"Vote": f"{some['vote'].mean():{spec}}"} if measure == "accuracy" else {})

    real, large = runs[runs["case"] != SIMULATED], runs[runs["case"] == SIMULATED]
    rows = {case: row(some, "accuracy", ".3f") for case, some in real.groupby("case", sort=False)}
    rows["Mean accuracy"] = row(real, "accuracy", ".3f")
    rows["Mean gap of confidence to accuracy"] = row(real, "gap", ".3f")
    rows[f"{SIMULATED}: accuracy"] = row(large, "accuracy", ".3f")
    rows[f"{SIMULATED}: CPU s"] = row(large, "cpu", ".1f")
    return {"consensus": markdown.table("Crowd", rows)}
