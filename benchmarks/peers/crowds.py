"""Real crowd workers, graded by reference labels that no method sees."""

from functools import partial

from . import markdown
from .problem import Problem, features, linear_learner, read

METHODS = ["sourcevet", "everything", "accuracy", "cleanlab", "crowdlab", "dawid-skene"]
# The learner's C. Hundreds of dense columns on few items need a strong penalty.
CROWDS = {"music_genre": 0.02, "sentiment_polarity": 1.0, "labelme": 0.02}
LEAST_ANSWERS, POOR, GOOD = 30, 0.6, 0.75


def trials(folder, threads):
    for name, C in CROWDS.items():
        rows = read(folder, name)
        X = features(rows)
        y, sources, items = (rows[role].to_numpy() for role in ("label", "source", "item"))
        problem = Problem(X, y, sources, linear_learner(X, C=C), items, threads=threads)
        grade = partial(_grade, problem, _records(rows), read(folder, name, "test"))
        yield {"case": name}, problem, grade


def _records(rows):
    """The share of right answers of each worker who gave enough of them to be graded."""
    rows = rows[rows["gold"].notna()]
    right = rows["label"].eq(rows["gold"]).groupby(rows["source"])
    return right.mean()[right.size() >= LEAST_ANSWERS]


def _grade(problem, records, test, method):
    choice = method(problem)
    return {
        "accuracy": problem.accuracy(choice, test) if choice.keep.any() else None,
        "rank": None if choice.quality is None else records.corr(choice.quality, "spearman"),
        **choice.verdicts(records.index[records < POOR], records.index[records >= GOOD]),
    }


def tables(runs):
    measures = {
        "Test accuracy": lambda own: markdown.figure(own["accuracy"].mean(), ".1f"),
        "Rank correlation": lambda own: markdown.figure(own["rank"].mean(), ".2f"),
    }
    totals = {
        "Poor workers caught": lambda own: markdown.out_of(own["caught"], own["bad"]),
        "Good workers wronged": lambda own: markdown.out_of(own["wronged"], own["honest"]),
    }
    rows = {
        f"{measure}, {case}": {
            method: cell(own) for method, own in some.groupby("method", sort=False)
        }
        for measure, cell in measures.items()
        for case, some in runs.groupby("case", sort=False)
    }
    for measure, cell in totals.items():
        rows[measure] = {method: cell(own) for method, own in runs.groupby("method", sort=False)}
    return {"crowds": markdown.table("Measure", rows)}
