"""Tables with a known truth, for the tests of the default filter."""

import numpy as np
import pandas as pd
from scipy.special import expit


def logistic(sources=10, rows=300, seed=0, intercepts=0.0, shift=0.0):
    """Five normal features, of which three matter. `shift` moves those of source 0."""
    rng = np.random.default_rng(seed)
    source = np.repeat(np.arange(sources), rows)
    X = rng.normal(size=(len(source), 5))
    X[source == 0] += shift
    logits = X[:, :3] @ [2, 1.5, -1] + np.broadcast_to(intercepts, sources)[source]
    return X, (rng.random(len(source)) < expit(logits)).astype(int), source


def quantities(sources=12, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(sources * rows, 4))
    y = 10 + 3 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=len(X))
    return X, y, np.arange(len(X)) % sources


def grades(sources=12, rows=200, seed=0):
    """From 1 to 5."""
    X, y, source = quantities(sources, rows, seed)
    return X, 1 + np.digitize(y, [7.5, 10, 12, 14.5]), source


def tags(sources=12, rows=200, seed=0):
    """Each of four tags follows a feature of its own."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(sources * rows, 4))
    held = rng.random(X.shape) < expit(3 * X - 1.5)
    y = pd.Series([tuple(np.array(list("abcd"))[row].tolist()) for row in held])
    return X, y, np.arange(len(X)) % sources


def crowd(accuracies, classes=3, items=200, answers=None, seed=0):
    """Workers of known accuracy, on features that predict nothing. Returns the truth too."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=items)
    item, source = np.divmod(np.arange(items * len(accuracies)), len(accuracies))
    if answers:
        asked = rng.random(len(item)) < answers / len(accuracies)
        item, source = item[asked], source[asked]
    wrong = rng.random(len(item)) >= np.array(accuracies)[source]
    y = (truth[item] + wrong * rng.integers(1, classes, size=len(item))) % classes
    return rng.normal(size=(items, 2))[item], y, source, item, truth


def some(where, share, seed=1):
    return where & (np.random.default_rng(seed).random(len(where)) < share)


def verdicts(result):
    return result.to_frame()["verdict"].sort_index().to_dict()


def finding(found, kind):
    """The one finding of that kind, about a source or about the table."""
    [only] = [each for each in found.findings if each.kind == kind]
    return only


def kinds(found):
    return [each.kind for each in found.findings]
