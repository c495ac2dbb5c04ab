"""Probabilities stay true to good sources' labels, and long tails are learned."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from sourcevet import VettedClassifier, VettedRegressor, audit
from sourcevet.model import load, save


def choices(rng, n, chance):
    X = rng.normal(size=(n, 4))
    return X, np.where(rng.random(n) < chance, rng.integers(3, size=n), X[:, :3].argmax(axis=1))


@pytest.mark.parametrize("estimator", [LogisticRegression(), None])
def test_chance_outcomes_keep_their_probabilities(estimator, tmp_path):
    rng, sources = np.random.default_rng(0), np.arange(4_000) % 10
    (X, y), (new, truth) = choices(rng, 4_000, 0.15), choices(rng, 10_000, 0.15)
    y = np.where(sources == 0, choices(rng, 4_000, 1)[1], y)
    model = VettedClassifier(estimator).fit(X, y, sources=sources)
    chances = model.predict_proba(new)
    assert model.mixing_ == pytest.approx(0.15, abs=0.04)
    assert log_loss(truth, chances) < 0.47
    assert np.array_equal(chances.argmax(axis=1), model.predict(new))
    if estimator is None:
        save(model, tmp_path / "model")
        assert np.array_equal(load(tmp_path / "model").predict_proba(new), chances)
    else:
        assert np.exp(model.predict_log_proba(new)) == pytest.approx(chances)


def test_nothing_is_mixed_in_for_a_bad_source_or_for_noise_that_the_model_fits():
    rng, sources = np.random.default_rng(0), np.arange(4_000) % 10
    X = rng.normal(size=(4_000, 3))
    for y in ((X[:, 0] > 0) ^ (sources < 2), X[:, 0] + rng.logistic(size=4_000) > 0):
        model = VettedClassifier(LogisticRegression()).fit(X, y, sources=sources)
        assert np.array_equal(model.predict_proba(X), model.estimator_.predict_proba(X))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("share", [0.004, 0.02, 1])
def test_large_claims_are_not_wild_but_a_billion_is(seed, share):
    rng = np.random.default_rng(seed)
    y = (rng.random(10_000) < share) * rng.lognormal(7, 1.5, 10_000)
    X, sources = rng.normal(size=(10_002, 2)), np.arange(10_002) % 5
    found = audit(X[:-2], y, sources[:-2], task="regression")
    assert found.weights[np.argmax(y)] > 0
    found = audit(X, np.append(y, [1e9, -1e9]), sources, task="regression")
    assert np.flatnonzero(found.weights == 0).tolist() == [10_000, 10_001]


def test_one_enormous_label_does_not_ruin_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_000, 3))
    y = np.append(1e9, (X[:, 0] + 0.1 * rng.normal(size=2_000))[1:])
    model = VettedRegressor(LinearRegression()).fit(X, y, sources=np.arange(2_000) % 5)
    assert model.score(X[1:], y[1:]) > 0.98


@pytest.mark.parametrize("sources", [np.arange(2_000) % 4, np.arange(2_000) // 4], ids=["4", "500"])
def test_a_rare_code_for_missing_is_named_and_does_not_ruin_a_regressor(sources):
    X = np.random.default_rng(0).normal(size=(2_000, 3))
    truth = 30 + 5 * X[:, 0] + X[:, 1]
    y = np.append([123456.7] * 4, truth[4:])
    model = VettedRegressor(LinearRegression()).fit(X, y, sources=sources)
    assert model.score(X, truth) > 0.999
    named = [f for each in model.audit_.sources for f in each.findings if f.action != "none"]
    assert sum(each.rows for each in named) == 4
    assert all("123,457" in each.text for each in named if each.kind == "wild_labels")
