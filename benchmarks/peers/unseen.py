"""The corruptions of `dealt`, on tables that played no part in the filter's development.

Do not tune on them. If a result here leads to a change in the filter, replace the table.
"""

from .dealt import CORRUPTIONS, Case, Layout, dealt_trials, summary

METHODS = ["sourcevet", "everything", "accuracy", "cleanlab", "clean-learning"]
RUNS = 2
LAYOUTS = [
    Layout("bank", [250] * 10, 4),
    Layout("two classes", [200] * 20, 8),
    Layout("five classes", [300] * 7, 3),
    Layout("friedman", [80] * 40, 12),
]
CASES = [Case(layout.table, layout, how) for layout in LAYOUTS for how in CORRUPTIONS]


def trials(folder, threads):
    return dealt_trials(CASES, RUNS, folder, threads)


def tables(runs):
    return {"unseen": summary(runs)}
