"""The pairwise rule of FLEA (Iofinova, Konstantinov and Lampert), without its fairness terms.

To keep k sources, it scores each by its discrepancy to its k-th nearest, itself included, and
keeps the k lowest. It is defined for two classes.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from .problem import Choice, NotApplicable

MOST_SOURCES = 100  # it costs one fit for each pair


def flea(problem):
    """Keep a bare majority, which is all that a user who knows nothing more can assume."""
    return _keep(problem, len(set(problem.sources)) // 2 + 1)


def flea_told(problem):
    """Keep as many sources as are clean."""
    return _keep(problem, len(set(problem.sources)) - problem.bad_count)


def discrepancy(X, positive, second):
    """The gap between two sources' error rates under a model fitted to make it wide.

    `second` marks the rows of the second source, whose labels the model learns inverted.
    """
    target = positive ^ second
    if target.all() or not target.any():
        return 1.0
    model = LogisticRegression(max_iter=1000)
    model.fit(X, target, sample_weight=compute_sample_weight("balanced", second))
    wrong = model.predict(X) != positive
    return abs(wrong[second].mean() - wrong[~second].mean())


def _keep(problem, count):
    names, source = np.unique(problem.sources, return_inverse=True)
    if len(set(problem.y)) != 2 or len(names) > MOST_SOURCES:
        raise NotApplicable
    radius = pd.Series(np.sort(_discrepancies(problem, source))[:, count - 1], names)
    # Shuffled, so that ties do not favour the sources that come first.
    rejected = radius.sample(frac=1, random_state=problem.seed).nlargest(len(names) - count).index
    return Choice(~np.isin(problem.sources, rejected), None, frozenset(rejected), -radius)


def _discrepancies(problem, source):
    X = clone(problem.learner[:-1]).fit_transform(problem.X)
    X = X.toarray() if sparse.issparse(X) else X
    positive = problem.y == problem.y[0]
    gaps = []
    for pair in combinations(range(source.max() + 1), 2):
        rows = np.isin(source, pair)
        gaps.append(discrepancy(X[rows], positive[rows], source[rows] == pair[1]))
    return squareform(gaps)
