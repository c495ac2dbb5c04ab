import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sourcevet import InputError, NoMajorityError, VettedClassifier, VettedRegressor


def table(rows=750, sources=5, bad=(0,), seed=0):
    """The label is the sign of the first column, but for noise and the inverted `bad` sources."""
    rng = np.random.default_rng(seed)
    X, source = rng.normal(size=(rows, 3)), np.arange(rows) % sources
    y = (X[:, 0] + 0.3 * rng.normal(size=rows) > 0) ^ np.isin(source, bad)
    return X, y.astype(int), source


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_, self.classes_ = X, y, sample_weight, np.unique(y)
        return self

    def predict(self, X):
        self.asked_ = X
        return np.repeat(self.classes_[:1], X.shape[0] if hasattr(X, "shape") else len(X))


class Dealt:
    """The common checks pass no sources, so deal the rows to three."""

    def fit(self, X, y, sample_weight=None):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sources=np.arange(rows) % 3, sample_weight=sample_weight)


class DealtClassifier(Dealt, VettedClassifier):
    pass


class DealtRegressor(Dealt, VettedRegressor):
    pass


@parametrize_with_checks([DealtClassifier(), DealtRegressor(Ridge(tol=1e-12))])
def test_common_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


def test_it_trains_on_the_kept_rows_only():
    X, y, sources = table()
    model = VettedClassifier(LogisticRegression()).fit(X, y, sources=sources)
    clean = LogisticRegression().fit(X[sources > 0], y[sources > 0])
    assert (model.audit_.rejected, model.certificate_) == ([0], None)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(X), clean.predict_proba(X)
    )


def test_the_regressor_drops_a_negated_source_and_certifies_a_visible_loss():
    X, _, sources = table(2000)
    y = 10 * X[:, 0] + X[:, 1]
    model = VettedRegressor(LinearRegression(), certify=0.2, loss_scale=4)
    model.fit(X[:, :1], np.where(sources == 0, -y, y), sources=sources)
    true_risk = np.minimum(np.abs(np.random.default_rng(1).normal(size=10**5)) / 4, 1).mean()
    assert model.audit_.rejected == [0]
    assert true_risk < model.certificate_.risk_bound < true_risk + 0.12
    assert "min(|error| / 4, 1)" in model.certificate_.conclusion


def test_held_out_rows_shape_neither_the_audit_nor_the_model_nor_the_scale():
    X, _, sources = table()
    y = X.sum(axis=1)
    first = VettedRegressor(Ridge(), certify=0.3).fit(X[:, :2], y, sources=sources)
    second = clone(first).fit(X[:, :2], np.where(first.held_out_, 1e6, y), sources=sources)
    assert first.audit_.to_dict() == second.audit_.to_dict()
    np.testing.assert_array_equal(first.estimator_.coef_, second.estimator_.coef_)
    assert first.certificate_.loss_scale == second.certificate_.loss_scale
    assert first.certificate_.risk_bound < 0.4 < second.certificate_.risk_bound


def test_with_certify_the_audit_speaks_of_the_rows_as_passed():
    X, y, sources = table(1000)
    y = np.where(np.arange(1000) < 7, None, np.array(["no", "yes"])[y])
    model = VettedClassifier(Recorder(), certify=0.2).fit(X, y, sources=sources)
    found, held_out = model.audit_, model.held_out_
    np.testing.assert_array_equal(found.keep, (sources > 0) & (np.arange(1000) >= 7))
    np.testing.assert_array_equal(model.estimator_.X_, X[found.keep & ~held_out])
    assert (found.missing_labels, found.rows + held_out.sum()) == (7, 993)
    assert (model.certificate_.rows, model.certificate_.sources) == (held_out.sum(), 5)
    assert found[0].examples
    assert all((sources[e.row], y[e.row]) == (0, e.given) for e in found[0].examples)


@pytest.mark.parametrize("named", [True, False])
def test_a_model_that_memorises_repeated_rows_gets_no_flattering_certificate(named):
    rng = np.random.default_rng(0)
    items = np.repeat(np.arange(500), 5)
    X, y = rng.normal(size=(500, 3))[items], rng.integers(0, 2, 500)[items]
    model = VettedClassifier(KNeighborsClassifier(1), certify=0.3)
    model.fit(X, y, sources=np.arange(2500) % 5, items=items if named else None)
    assert 0.5 < model.certificate_.risk_bound < 0.75


def test_items_are_taught_their_consensus_and_other_rows_their_own_label():
    X, truth, _ = table(200, bad=())
    items = np.repeat(np.arange(200.0), 5)
    X, y, sources = np.repeat(X, 5, axis=0), np.repeat(truth, 5), np.arange(1000) % 5
    y[::21] ^= 1
    items[-50:] = np.nan
    model = VettedClassifier(Recorder()).fit(X, y, sources=sources, items=items)
    kept, taught = model.audit_.weights > 0.5, np.append(np.repeat(truth[:-10], 5), y[-50:])
    np.testing.assert_array_equal(kept[:950], (y == taught)[:950])
    np.testing.assert_array_equal(
        model.estimator_.y_[model.estimator_.weights_ > 0.5], taught[kept]
    )


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_matrix,
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1] // 2, columns=[7, 8, 9]),
        pl.DataFrame,
    ],
)
def test_the_estimator_gets_rows_in_the_type_given(form):
    X, y, sources = table()
    model = VettedClassifier(Recorder(), certify=0.2).fit(form(X), y, sources=sources)
    given = model.estimator_.X_
    assert type(given) is type(model.estimator_.asked_) is type(form(X))
    values = given.toarray() if sparse.issparse(given) else np.asarray(given)
    np.testing.assert_array_equal(values, X[(sources > 0) & ~model.held_out_])


def test_a_list_of_texts():
    X, y, sources = table()
    texts = [f"this was {'fine' if a > 0 else 'poor'} on day {b:.1f}" for a, b, _ in X]
    for learner in (make_pipeline(TfidfVectorizer(), LogisticRegression()), None):
        model = VettedClassifier(learner).fit(texts, y, sources=sources)
        assert model.predict(["this was fine", "this was poor"]).tolist() == [1, 0]


def test_weights_reach_the_last_step_of_nested_pipelines(routing):
    X, y, sources = table()
    weights = np.arange(len(y)) + 1.0
    learner = make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), Recorder()))
    model = VettedClassifier(learner).fit(X, y, sources=sources, sample_weight=weights)
    np.testing.assert_array_equal(model.estimator_[-1][-1].weights_, weights[sources > 0])


def test_weights_follow_the_routing_that_the_user_set():
    X, y, sources = table()
    with config_context(enable_metadata_routing=True):
        steps = (
            step.set_fit_request(sample_weight=True) for step in (StandardScaler(), Recorder())
        )
        model = VettedClassifier(make_pipeline(*steps))
        model.fit(X, y, sources=sources, sample_weight=np.full(len(y), 2.0))
    assert model.estimator_[0].n_samples_seen_ == model.estimator_[1].weights_.sum() == 1200


def test_in_a_pipeline(routing):
    X, y, sources = table()
    pipeline = make_pipeline(StandardScaler(), VettedClassifier(LogisticRegression()))
    pipeline.fit(X, y, **{"sources" if routing else "vettedclassifier__sources": sources})
    assert pipeline[-1].audit_.rejected == [0]


def test_in_a_grid_search(routing):
    X, y, sources = table()
    grid = {"estimator__fit_intercept": [False]}
    search = GridSearchCV(VettedClassifier(LogisticRegression()), grid, cv=2, error_score="raise")
    assert search.fit(X, y, sources=sources).best_estimator_.audit_.rejected == [0]


def test_in_cross_validation_with_a_trusted_source_against_a_bad_majority(routing):
    X, y, sources = table(bad=(0, 1, 2))
    model = VettedClassifier(LogisticRegression(), trusted=[4])
    params = {"sources": sources, "items": np.arange(len(y))}
    fitted = cross_validate(model, X, y, params=params, cv=2, return_estimator=True)["estimator"]
    assert [sorted(each.audit_.rejected) for each in fitted] == [[0, 1, 2]] * 2


def test_trusted_sources_anchor_the_certificate():
    X, y, sources = table(2000, bad=(0, 1, 2))
    model = VettedClassifier(LogisticRegression(), certify=0.3)
    model.fit(X, y, sources=sources, trusted=[3, 4])
    assert model.certificate_.good_sources == 2
    assert 1 - model.score(*table(20_000, bad=(), seed=1)[:2]) < model.certificate_.risk_bound < 0.2


def test_no_majority_trains_nothing_and_forgets_the_last_model():
    X, y, sources = table(1200, sources=4, bad=())
    model = VettedClassifier(DummyClassifier(), certify=0.2).fit(X, y, sources=sources)
    with pytest.raises(NoMajorityError) as raised:
        model.fit(X, y ^ (sources < 2), sources=sources)
    assert raised.value.audit.keep.tolist() == [False] * 1200
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_class_that_only_a_rejected_source_gave_has_probability_zero():
    X, y, sources = table()
    y = np.where((sources == 0) & (X[:, 1] > 0), "maybe", np.array(["aye", "no"])[y])
    model = VettedClassifier(LogisticRegression(), trusted=[1]).fit(X, y, sources=sources)
    assert model.classes_.tolist() == ["aye", "maybe", "no"]
    assert not model.predict_proba(X)[:, 1].any()
    for method in (model.predict_proba, model.predict_log_proba, model.decision_function):
        np.testing.assert_array_equal(model.classes_[method(X).argmax(axis=1)], model.predict(X))


def test_methods_follow_the_estimator():
    assert not hasattr(VettedClassifier(LinearSVC()), "predict_proba")
    assert hasattr(VettedClassifier(LinearSVC()), "decision_function")


def test_the_seed_reaches_an_unseeded_estimator():
    X, y, sources = table()
    model = VettedClassifier(RandomForestClassifier(3))
    first, second = (clone(model).fit(X, y, sources=sources).predict_proba(X) for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [
        (VettedClassifier(), {"sources": None}, "`sources` is missing"),
        (VettedClassifier(), {"sample_weight": [1, 2]}, "one weight for each row"),
        (VettedClassifier(), {"y": np.linspace(0, 1, 750)}, "continuous"),
        (VettedClassifier(), {"y": [1, "a"] * 375}, "mixes text"),
        (VettedRegressor(), {"y": ["1", "a"] * 375}, "needs numbers"),
        (VettedClassifier(certify=True), {}, "share of rows"),
        (VettedClassifier(Ridge()), {}, "needs a classifier"),
        (VettedRegressor(loss_scale=-1), {}, "loss_scale"),
        (VettedClassifier(KNeighborsClassifier()), {"sample_weight": 2}, "no sample weights"),
        (VettedClassifier(task="regression"), {}, "`task`"),
        (VettedClassifier(reference=np.zeros(750)), {}, "Pass predictions to `fit`"),
        (VettedClassifier(), {"reference": np.zeros(9)}, "predictions for each of"),
        (VettedClassifier(), {"X": None}, "needs features"),
    ],
)
def test_bad_input_is_explained(model, given, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(**dict(zip(["X", "y", "sources"], table(), strict=True)) | given)


def test_dask_is_refused_and_not_matched_by_position():
    dd = pytest.importorskip("dask.dataframe")
    table = dd.from_pandas(pd.DataFrame({"a": range(9), "y": [0, 1, 1] * 3}), npartitions=2)
    with pytest.raises(InputError, match="compute"):
        VettedClassifier().fit(table[["a"]], table["y"], sources=table["a"])


@pytest.mark.parametrize("seed", [-1, 2**40, "a"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(InputError, match="random_state"):
        VettedClassifier(random_state=seed).fit(np.eye(9), [0, 1, 1] * 3, sources=range(9))


def test_on_clean_rows_the_probabilities_do_not_move():
    X, y, sources = table(bad=())
    model = VettedClassifier(LogisticRegression()).fit(X, y, sources=sources)
    np.testing.assert_array_equal(
        model.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X)
    )


def test_a_column_that_was_left_out_is_reported_once():
    X, y, sources = table()
    X = np.column_stack([X, np.arange(len(y))])
    model = VettedClassifier(LogisticRegression(), reference=LogisticRegression())
    found = model.fit(X, y, sources=sources).audit_
    assert found.rejected == [0]
    assert [each.columns for each in found.findings if each.columns] == [("x3",)]


def test_lists_of_tags_from_end_to_end():
    X, _, sources = table(1500)
    truth = [["wide"] * int(a > 0) + ["tall"] * int(b > 0) for a, b, _ in X]
    y = [truth[row - 1] if source == 0 else truth[row] for row, source in enumerate(sources)]
    model = VettedClassifier(LogisticRegression(), certify=0.2).fit(X, y, sources=sources)
    assert (model.audit_.task, model.audit_.rejected) == ("multilabel", [0])
    assert 1 - model.score(X, truth) < model.certificate_.risk_bound < 0.15


def test_grades_from_end_to_end():
    X, _, sources = table(1500)
    grade = np.digitize(X[:, 0] + 0.3 * X[:, 1], [-1, 0, 1])
    y = pd.Categorical.from_codes(np.where(sources, grade, 3 - grade), list("DCBA"), ordered=True)
    model = VettedClassifier(LogisticRegression(), 0.2, task="ordinal").fit(X, y, sources=sources)
    assert (model.audit_.task, model.audit_.rejected) == ("ordinal", [0])
    assert model.score(X, np.array(list("DCBA"))[grade]) > 0.9


def test_held_out_rows_of_a_bad_period_are_not_kept():
    X, y, sources = table(5000, bad=())
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(5000), "h")
    lapse = (sources == 0) & (np.arange(5000) > 3000)
    model = VettedClassifier(LogisticRegression(), certify=0.2)
    found = model.fit(X, y ^ lapse, sources=sources, times=days).audit_
    assert found.lapsed == [0]
    assert np.sum((found.keep == lapse)[model.held_out_]) <= 5
    assert not found.weights[~found.keep].any()


def test_gold_labels_are_taught_in_place_of_the_answers():
    X, truth, _ = table(200, bad=())
    items = np.repeat(np.arange(200), 5)
    gold = dict(enumerate(truth[:100]))
    y = np.where(items < 3, 1 - truth[items], truth[items])
    taught = VettedClassifier(Recorder()).fit(X[items], y, np.arange(1000) % 5, items, gold=gold)
    by_item = dict(zip(taught.estimator_.X_[:, 0], taught.estimator_.y_, strict=True))
    assert [by_item.get(x) for x in X[:, 0]] == truth.tolist()


def test_an_item_on_which_sources_split_teaches_less():
    X, truth, _ = table(200, bad=())
    items, sources = np.repeat(np.arange(200), 4), np.arange(800) % 4
    y = truth[items] ^ ((items < 40) & ((sources + items) % 4 < 2))
    model = VettedClassifier(Recorder()).fit(X[items], y, sources=sources, items=items)
    assert model.estimator_.weights_[:100].mean() < model.estimator_.weights_[-100:].mean() - 0.05
