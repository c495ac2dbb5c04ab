"""Tables that are not tidy independent rows, for the certificate's coverage.

A scene draws the arguments of `fit`, and fresh honest rows on which to measure the true risk.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

GOOD, BAD = 4, 99


def cases(rng, rows):
    """The label is the sign of `signal`, but a toss of a coin where `fog` is above 0.5."""
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["signal", "fog"])
    return X, np.where(X["fog"] > 0.5, rng.random(rows) < 0.5, X["signal"] > 0).astype(int)


def ticks(rng, rows):
    """Twelve boxes. The label is whether the first is ticked, or a toss if none is."""
    X = pd.DataFrame(rng.random((rows, 12)) < 0.1).add_prefix("box").astype(int)
    return X, np.where(X.any(axis=1), X["box0"], rng.integers(0, 2, rows))


def with_defaults(rng, rows, templates=1):
    """Two rows in five are one of a few templates, whose label is a toss."""
    X, y = cases(rng, rows)
    X["fog"], y = -np.abs(X["fog"]), (X["signal"] > 0).to_numpy(int)
    template = rng.random(rows) < 0.4
    X[template] = np.tile(np.sin(rng.integers(0, templates, (template.sum(), 1))), 2)
    return X, np.where(template, rng.integers(0, 2, rows), y)


def dealt(rng, X, y):
    return {"X": X, "y": y, "sources": rng.integers(0, GOOD, len(y))}


def repeated(given, rows):
    return {name: values.take(rows) for name, values in given.items()}


def sorted_with(stamp):
    def scene(rng, rows, fresh):
        (X, y), (new, truth) = cases(rng, rows), cases(rng, fresh)
        order, stamps = np.argsort(y), stamp(rng, rows + fresh)
        X = X.iloc[order].assign(extra=stamps[:rows])
        return dealt(rng, X, y[order]), (new.assign(extra=stamps[rows:]), truth)

    return scene


def restated(rng, rows, fresh):
    (X, y), (new, truth) = cases(rng, rows), cases(rng, fresh)
    return dealt(rng, X.assign(status=3 + y), y), (new.assign(status=0), truth)


def honest(draw, **options):
    return lambda rng, rows, fresh: (
        dealt(rng, *draw(rng, rows, **options)),
        draw(rng, fresh, **options),
    )


def resent(rng, rows, fresh):
    given = dealt(rng, *cases(rng, rows))
    return repeated(given, np.tile(np.arange(rows), 3)), cases(rng, fresh)


def repeater(rng, rows, fresh):
    given = repeated(dealt(rng, *ticks(rng, rows)), np.append(np.arange(rows), [0] * rows))
    given["X"].iloc[rows:], given["y"][rows:], given["sources"][rows:] = 1, 1, BAD
    return given, ticks(rng, fresh)


def picker(named):
    def scene(rng, rows, fresh):
        given = dealt(rng, *cases(rng, rows))
        items = np.append(np.arange(rows), np.tile(np.flatnonzero(given["X"]["fog"] > 0.5), 8))
        given = repeated(given, items)
        given["y"][rows:], given["sources"][rows:] = given["X"]["signal"].iloc[rows:] > 0, BAD
        return given | {"items": items if named else None}, cases(rng, fresh)

    return scene


def shared(only_easy):
    def scene(rng, rows, fresh):
        given = dealt(rng, *cases(rng, rows))
        again = np.flatnonzero((given["X"]["fog"] < 0) | (not only_easy))
        items = np.append(np.arange(rows), np.tile(again, GOOD - 1))
        given = repeated(given, items)
        given["sources"][rows:] += np.repeat(np.arange(1, GOOD), len(again))
        given["sources"] %= GOOD
        return given | {"items": items}, cases(rng, fresh)

    return scene


TREE, LINE = DecisionTreeClassifier(max_depth=4), LogisticRegression()
MEMORY = KNeighborsClassifier(1)
SCENES = {
    "Sorted by label, with a row counter": (sorted_with(lambda _, n: np.arange(n)), TREE),
    "Sorted by label, with a clock": (sorted_with(lambda rng, n: rng.random(n).cumsum()), TREE),
    "A column restates the label": (restated, TREE),
    "One very common row": (honest(with_defaults), LINE),
    "Many common rows": (honest(with_defaults, templates=120), LINE),
    "Every row sent three times": (resent, MEMORY),
    "A bad source repeats one row": (repeater, LINE),
    "A bad source copies the hard rows": (picker(named=False), MEMORY),
    "A bad source answers the hard items": (picker(named=True), LINE),
    "Every source answers every item": (shared(only_easy=False), MEMORY),
    "Every source answers the easy items": (shared(only_easy=True), LINE),
}
