"""The one linear solver, against scikit-learn and on the inputs that could upset it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from sourcevet import _linear
from sourcevet._linear import Linear
from sourcevet._tasks.classes import Classes
from sourcevet.model._targets import Targets, fit_linear

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 6)) @ RNG.normal(size=(6, 6)) / 6 + 1
WEIGHT = RNG.uniform(0.5, 2, 400)
SCORES = X[:, :3] + RNG.normal(size=(400, 3))
THREE, LABELS = Classes(pd.Index(list("abc"))), SCORES.argmax(axis=1)


@pytest.mark.parametrize(("form", "error"), [(np.asarray, 1e-10), (sparse.csr_array, 5e-3)])
def test_ridge_regression_agrees_with_scikit_learn(form, error):
    ours = fit_linear(form(X), Targets(SCORES[:, 0], WEIGHT, None), penalty=2.0)
    theirs = Ridge(alpha=2.0).fit(X, SCORES[:, 0], WEIGHT)
    np.testing.assert_allclose(ours(X)[0], theirs.predict(X), atol=error)


def test_blocks_and_single_precision_change_nothing(monkeypatch):
    whole = Linear.fit(THREE, X, LABELS, WEIGHT)(X)
    single = Linear.fit(THREE, X.astype(np.float32), LABELS, WEIGHT)(X.astype(np.float32))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, whole, atol=1e-3)
    monkeypatch.setattr(_linear, "blocks", lambda *_: [slice(0, 150), slice(150, None)])
    np.testing.assert_allclose(Linear.fit(THREE, X, LABELS, WEIGHT)(X), whole, atol=1e-9)


@pytest.mark.parametrize(
    ("matrix", "weight"),
    [
        (X[:, :0], WEIGHT),
        (X[:0], WEIGHT[:0]),
        (X[:, [0, 0, 0]], WEIGHT),
        (0 * X, WEIGHT),
        (X, 0 * WEIGHT),
        (X, WEIGHT * (LABELS > 0)),
    ],
)
def test_degenerate_input_gives_moderate_scores(matrix, weight):
    scores = Linear.fit(THREE, matrix, LABELS[: len(matrix)], weight)(matrix)
    assert scores.shape == (3, len(matrix))
    assert (np.abs(scores) < 15).all()
