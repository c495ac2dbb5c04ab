"""What reaches the estimator and the audit, with a stand-in audit whose weights are known."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sourcevet import Audit, VettedClassifier, VettedRegressor
from sourcevet._learn import holdout
from sourcevet._result import SourceAudit

N = 2_000
RNG = np.random.default_rng(0)
X, SOURCES = RNG.normal(size=(N, 3)), np.arange(N) % 4
Y = (X[:, 0] + 0.5 * RNG.normal(size=N) > 0).astype(int)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, **more):
        self.X_, self.weights_, self.more_, self.classes_ = X, sample_weight, more, np.unique(y)
        return self

    def predict(self, X):
        self.asked_ = X
        return np.repeat(self.classes_[:1], len(X))


class Audited:
    """Stands in for the audit: `weights` has one for each source."""

    weights = (1, 1, 1, 1)

    def __call__(self, X, y, sources, items, trusted, **options):
        self.y, self.items, self.options = y, items, options
        weights = np.array(self.weights, dtype=float)[np.asarray(sources)] * np.asarray(y.notna())
        found = tuple(SourceAudit(s, 1, "trusted", 1, 1, 1, "") for s in range(4))
        return Audit(found, "default", options["task"], "", 0.05, keep=weights > 0, weights=weights)


@pytest.fixture(autouse=True)
def audited(monkeypatch):
    monkeypatch.setattr(holdout, "audit", stand_in := Audited())
    return stand_in


def fitted(learner, X=X, y=Y, **given):
    return VettedClassifier(learner).fit(X, y, sources=SOURCES, **given)


def test_weights_of_1_are_not_passed():
    assert fitted(Spy()).estimator_.weights_ is None


@pytest.mark.parametrize("routing", [False, True])
def test_the_audits_weights_times_the_users_reach_the_last_step(audited, routing):
    audited.weights, own = (1, 0.5, 0, 0.2), np.arange(N) % 7
    with config_context(enable_metadata_routing=routing):
        spy = fitted(make_pipeline("passthrough", Spy()), sample_weight=own).estimator_[-1]
    product = np.take(audited.weights, SOURCES) * own
    np.testing.assert_array_equal(spy.weights_, product[product > 0])
    np.testing.assert_array_equal(spy.X_, X[product > 0])


def test_rows_of_tiny_weight_hardly_reach_a_scaler_and_keep_their_total(audited):
    audited.weights = (1, 1, 1, 0.01)
    steps = fitted(
        make_pipeline(StandardScaler(), Spy()), X + 10 * (SOURCES == 3)[:, None]
    ).estimator_
    assert steps[0].mean_[0] < 0.5  # 2.5 with all of them
    assert steps[1].weights_.sum() == pytest.approx(1505, abs=2)


@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        VotingClassifier([("near", KNeighborsClassifier()), ("line", LogisticRegression())]),
        GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}, cv=2),
    ],
)
def test_an_estimator_that_takes_no_weights_gets_fewer_of_the_light_rows(audited, learner):
    audited.weights, y = (1, 1, 0.02, 0.02), Y ^ (SOURCES > 1)
    first, second = (fitted(learner, y=y).predict(X) for _ in range(2))
    assert np.mean(first == (X[:, 0] > 0)) > 0.85
    np.testing.assert_array_equal(first, second)


def test_thinning_keeps_rows_in_proportion_to_their_weight(audited):
    audited.weights = (0.8, 0.4, 0.2, 0)
    near = fitted(KNeighborsClassifier(), y=SOURCES).estimator_
    assert near.n_samples_fit_ == pytest.approx(500 + 250 + 125, abs=45)


def test_further_arguments_reach_the_estimator_cut_to_its_rows(audited):
    audited.weights, pairs = (1, 1, 0.5, 0), [(X, Y)]
    spy = fitted(Spy(), eval_set=pairs, X_val=X, margin=np.arange(N), verbose=2).estimator_
    assert (spy.more_["eval_set"] is pairs, len(spy.more_["X_val"]), spy.more_["verbose"]) == (
        1,
        N,
        2,
    )
    np.testing.assert_array_equal(spy.more_["margin"], np.flatnonzero(SOURCES < 3))


def test_nothing_of_a_held_out_item_reaches_the_audit(audited):
    items, rule = np.arange(N) // 2, LogisticRegression()
    model = VettedClassifier(Spy(), certify=0.3, reference=rule)
    model.fit(X, Y, sources=SOURCES, items=items, gold=pd.Series(Y[::2]), times=np.arange(N))
    assert set(audited.options["gold"]) == set(items[~model.held_out_]) == set(audited.items)
    np.testing.assert_array_equal(audited.options["times"], np.flatnonzero(~model.held_out_))
    assert audited.options["reference"] is rule
    assert model.certificate_.risk_bound > 0.5


def test_given_predictions_may_have_seen_any_row_so_there_is_no_bound(audited):
    model = VettedClassifier(Spy(), certify=0.3).fit(X, Y, sources=SOURCES, reference=Y)
    assert audited.options["reference"] is Y
    assert (model.certificate_.risk_bound, model.held_out_.sum()) == (None, 0)
    assert "reference" in model.certificate_.reason


def test_grades_reach_the_audit_in_their_order(audited):
    y = pd.Categorical.from_codes(np.digitize(X[:, 0], [-1, 1]), ["low", "fair", "high"], True)
    model = VettedClassifier(LogisticRegression(), task="ordinal").fit(X, y, sources=SOURCES)
    assert (audited.options["task"], audited.y.dtype) == ("ordinal", y.dtype)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray, lambda X: X.to_numpy().tolist()]
)
def test_a_misleading_column_holds_one_value_in_training_and_after(form):
    table = pd.DataFrame({"a": X[:, 0], "line": np.arange(N), "site": SOURCES.astype(str)})
    table["site"], table["path"] = "s" + table["site"], [f"{row}.png" for row in range(N)]
    given = form(table)
    model = fitted(Spy(), given)
    model.predict(given)
    for seen in (model.estimator_.X_, model.estimator_.asked_):
        assert type(seen) is type(given)
        seen = seen.to_pandas() if hasattr(seen, "to_pandas") else pd.DataFrame(seen)
        assert seen.nunique().tolist() == [N, 1, 1, N]
    assert table["line"].nunique() == N


def test_what_describes_a_source_still_reaches_the_users_estimator():
    table = pd.DataFrame({"a": X[:, 0], "rural": SOURCES > 1})
    assert fitted(Spy(), table).estimator_.X_.equals(table)


class FromZero(LogisticRegression):
    def fit(self, X, y, sample_weight=None, eval_set=()):
        if {*y, *eval_set[0][1]} != set(range(len(set(y)))):
            raise ValueError("Expected labels from 0 with no gap.")
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("lost", [0, 1])
def test_an_estimator_that_counts_from_zero_survives_a_lost_class(audited, lost):
    audited.weights, truth = (0, 1, 1, 1), np.array([1 - lost, 2])[Y]
    y = np.where(SOURCES == 0, lost, truth)
    model = fitted(FromZero(class_weight={lost: 1e6}), y=y, eval_set=[(X, y)])
    model = pickle.loads(pickle.dumps(model))
    assert model.score(X, truth) > 0.8
    assert not model.predict_proba(X)[:, lost].any()
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize(("code", "share"), [(-999, 0.05), (9999, 0.02)])
def test_a_code_for_missing_does_not_ruin_a_regressor(code, share):
    truth = 30 + 5 * X[:, 0] + X[:, 1]
    y = np.where(np.arange(N) < share * N, code, truth)
    model = VettedRegressor(LinearRegression()).fit(X, y, sources=SOURCES)
    assert model.score(X, truth) > 0.999
    assert model.audit_.findings[-1].rows == share * N


@pytest.mark.parametrize(
    "learner",
    [
        None,
        LogisticRegression(),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        RandomForestClassifier(10),
        MultiOutputClassifier(LogisticRegression()),
    ],
)
def test_sets_of_tags_are_learned_and_predicted(audited, learner):
    audited.weights = (1, 1, 0.5, 0)
    truth = [("item", *["big"] * int(a > 0), *["old"] * int(b > 0)) for a, b, _ in X]
    y = [("spam",) if source == 3 else tags for source, tags in zip(SOURCES, truth, strict=True)]
    model = VettedClassifier(learner, certify=0.2).fit(X, y, sources=SOURCES)
    assert (audited.options["task"], *model.classes_) == (
        "multilabel",
        "big",
        "item",
        "old",
        "spam",
    )
    assert model.predict([[2, -2, 0], [-2, -2, 0]]).tolist() == [("big", "item"), ("item",)]
    assert model.predict_proba([[2, -2, 0]]).round().tolist() == [[1, 1, 0, 0]]
    assert 1 - model.score(X, truth) < model.certificate_.risk_bound < 0.2
