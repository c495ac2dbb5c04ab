import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sourcevet import InputError, pac


class Dealing(pac.ExactClassifier):
    """The common checks pass no sources, so this deals some."""

    def fit(self, X, y):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, np.arange(rows) % 3)


@parametrize_with_checks([Dealing()])
def test_common_checks(estimator, check):
    check(estimator)


@pytest.fixture
def table():
    X, sources = np.random.default_rng(0).normal(size=(1500, 2)), np.arange(1500) % 3
    return X, np.where((X[:, 1] > 0) ^ (sources == 2), "up", "down"), sources


def test_missing_sources_raise_and_leave_no_rule(table):
    model = pac.ExactClassifier().fit(*table)
    with pytest.raises(InputError, match="`sources` is missing"):
        model.fit(*table[:2])
    with pytest.raises(NotFittedError):
        model.predict(table[0])


@pytest.mark.parametrize("routing", [False, True])
def test_sources_reach_it_through_pipelines_and_searches(table, routing):
    X, y, sources = table
    params = {"sources" if routing else "exactclassifier__sources": sources}
    pipeline = make_pipeline(StandardScaler(), pac.ExactClassifier())
    grid = {"exactclassifier__hypotheses": [pac.Stumps(), pac.Cells(pac.Grid({"x0": [0]}))]}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y, **params)
        folds = cross_validate(pipeline, X, y, params=params, cv=2, return_estimator=True)
    assert all(each[-1].audit_.rejected == [2] for each in folds["estimator"])
    assert search.best_estimator_[-1].selection_.votes.tolist() == [1, 1, 0]
    assert search.predict([[0, 2.0], [0, -2.0]]).tolist() == ["up", "down"]


def test_users_predictors_get_the_columns_that_were_fitted(table):
    X, y, sources = table
    X = pd.DataFrame(X, columns=[10, 20])
    rules = pac.Finite([lambda X, c=c: np.where(X[c] > 0, "up", "down") for c in X.columns])
    model = pac.ExactClassifier(rules).fit(X, y, sources=sources)
    assert model.score(X[sources < 2], y[sources < 2]) == 1
    assert model.certificate_.risk_bound < 0.1
