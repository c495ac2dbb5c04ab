import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from sourcevet import InputError
from sourcevet.model import DefaultClassifier, DefaultRegressor, _boosting, _choosing
from sourcevet.model._stored import pack, unpack
from sourcevet.model._targets import Targets, fit_linear, log_probabilities


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def mixed(rows, seed):
    """Each column alone tells a quarter of the target."""
    rng = np.random.default_rng(seed)
    signs = rng.integers(0, 2, (4, rows))
    X = pd.DataFrame(
        {
            "size": np.where(signs[0], np.nan, rng.normal(size=rows)),
            "colour": np.array(["red", "blue"])[signs[1]],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * signs[2], "D"),
            "note": [f"it was {['bad', 'good'][s]} on day {rng.integers(50)}" for s in signs[3]],
            "ticket": [f"t{seed}-{row}" for row in range(rows)],
        }
    )
    return X, signs.sum(axis=0)


@pytest.fixture(scope="module")
def on_mixed():
    return DefaultRegressor().fit(*mixed(400, 0))


# The classifier goes through them inside `VettedClassifier`.
@parametrize_with_checks([DefaultRegressor()])
def test_common_checks(estimator, check):
    check(estimator)


def test_it_is_linear_where_that_is_better_and_trees_where_they_are():
    X, fresh = normal(600, 6), normal(2000, 6, 1)
    straight = DefaultClassifier().fit(X, X.sum(axis=1) > 0)
    crossed = DefaultClassifier().fit(X, X[:, 0] * X[:, 1] > 0)
    assert (straight.predictor_.kind, crossed.predictor_.kind) == ("linear", "trees")
    assert straight.score(fresh, fresh.sum(axis=1) > 0) > 0.97
    assert crossed.score(fresh, fresh[:, 0] * fresh[:, 1] > 0) > 0.93


def test_on_adult_it_matches_boosted_trees(shared_data):
    train, test = (pd.read_csv(shared_data / "adult" / f"{n}.csv.gz") for n in ("data", "test"))
    both = pd.concat([train, test])
    X = both.drop(columns="label")
    X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
    ours, theirs = (
        model.fit(X[: len(train)], train["label"]).score(X[len(train) :], test["label"])
        for model in (DefaultClassifier(), HistGradientBoostingClassifier(random_state=0))
    )
    assert ours > theirs - 0.002


def test_every_kind_of_column_is_used(on_mixed):
    assert list(on_mixed.predictor_.encoder.kinds.values()) == [
        *("number", "category", "date", "text", "ignored")
    ]
    assert on_mixed.score(*mixed(400, 1)) > 0.95


def test_columns_are_matched_by_name(on_mixed):
    X, _ = mixed(20, 1)
    moved = X[["note", "day", "colour", "size"]].assign(other=1)
    for table in (moved, pl.from_pandas(moved), pl.from_pandas(moved).lazy(), X.to_numpy()):
        np.testing.assert_array_equal(on_mixed.predict(table), on_mixed.predict(X))
    with pytest.raises(InputError, match="Is 'color' meant to be 'colour'"):
        on_mixed.predict(X.rename(columns={"colour": "color"}))


def test_unseen_categories_count_as_missing(on_mixed):
    X, _ = mixed(20, 1)
    unseen, missing = (on_mixed.predict(X.assign(colour=value)) for value in ("green", None))
    np.testing.assert_array_equal(unseen, missing)
    assert np.isfinite(unseen).all()
    assert on_mixed.predictor_.unseen(X.assign(colour="green")) == {"colour": 20}
    assert on_mixed.predict(X[:0]).shape == (0,)


def test_a_serial_number_in_a_sorted_file_is_not_learned():
    x = np.sort(normal(300, 1)[:, 0])
    X = pd.DataFrame({"row_id": np.arange(300), "x": x})
    model = DefaultClassifier().fit(X, x > 0)
    assert model.score(X.assign(row_id=np.arange(300, 600)), x > 0) > 0.98
    assert model.predictor_.needs == ["x"]


def test_wide_sparse_rows_and_embeddings():
    words = sparse.random_array((600, 2000), density=0.005, rng=0, format="lil")
    y = np.arange(600) % 2
    words[y == 1, 7] = 1
    model = DefaultClassifier().fit(words[:400], y[:400])
    assert model.score(words[400:], y[400:]) > 0.95
    np.testing.assert_allclose(model.predict_proba(words.toarray()), model.predict_proba(words))
    embedded = (normal(600, 1000) + 0.2 * y[:, None]).astype(np.float32)
    assert DefaultClassifier().fit(embedded[:200], y[:200]).score(embedded[200:], y[200:]) > 0.9


def test_weights_decide_between_conflicting_rows():
    X = normal(400, 2)
    honest = np.arange(400) % 2 == 0
    y = (X[:, 0] > 0) == honest
    for favoured, truth in [(honest, X[:, 0] > 0), (~honest, X[:, 0] <= 0)]:
        weights = np.where(favoured, 1e-6, 1e-8)
        assert DefaultClassifier().fit(X, y, weights).score(X, truth) > 0.95


def test_copies_do_not_make_memorising_look_good():
    X, y = normal(150, 5), np.random.default_rng(1).integers(0, 2, 150)
    model = DefaultClassifier().fit(np.repeat(X, 6, axis=0), np.repeat(y, 6))
    assert np.abs(model.predict_proba(normal(500, 5, 2)) - 0.5).mean() < 0.15


def test_coarse_columns_still_get_trees():
    X = np.random.default_rng(0).integers(0, 2, (400, 2))
    assert DefaultClassifier().fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_one_wild_target_breaks_nothing():
    X = normal(300, 2)
    y = X[:, 0].copy()
    y[0] = 1e15
    assert DefaultRegressor().fit(X, y).score(X[1:], y[1:]) > 0.9


def test_one_wild_feature_in_a_small_table_breaks_nothing():
    X = normal(45, 2)
    y = X[:, 0] > 0
    X[np.argmax(X[:, 0]), 0] = 1e12
    fresh = normal(500, 2, 1)
    assert DefaultClassifier().fit(X, y).score(fresh, fresh[:, 0] > 0) > 0.9


@pytest.mark.parametrize("rows", [1, 2, 5, 60])
def test_tiny_data(rows):
    X, y = np.arange(rows)[:, None], np.where(np.arange(rows) < rows / 2, "low", "high")
    assert DefaultClassifier().fit(X, y).predict(X[[0, -1]]).tolist() == [y[0], y[-1]]


def test_useless_columns_give_the_base_rate():
    X = pd.DataFrame({"same": 1.0, "empty": np.nan, "id": [f"r{row}" for row in range(100)]})
    for table in (X, X[["id"]]):
        chances = DefaultClassifier().fit(table, np.arange(100) < 20).predict_proba(table)
        np.testing.assert_allclose(chances[:, 1], 0.2, atol=0.01)
        np.testing.assert_allclose(DefaultRegressor().fit(table, range(100)).predict(table), 49.5)


def test_a_class_of_one_row():
    X = normal(200, 2)
    y = np.where(X[:, 0] > 0, "a", "b")
    y[5] = "c"
    model = DefaultClassifier().fit(X, y)
    assert model.predict_proba(X).shape == (200, 3)
    assert model.score(X, y) > 0.95


def test_a_thousand_classes():
    y, centres = np.arange(1200) % 1000, normal(1000, 32)
    model = DefaultClassifier().fit(centres[y] + 0.3 * normal(1200, 32, 1), y)
    assert model.score(centres, np.arange(1000)) > 0.95


def test_the_seed_fixes_the_model():
    X = normal(200, 3)
    y = np.sin(3 * X[:, 0]) + X[:, 1]
    first, second = (DefaultRegressor(random_state=3).fit(X, y).predict(X) for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_agrees_with_scikit_learn(classes):
    X, weights = normal(300, 5), np.linspace(0.5, 2, 300)
    y = (X[:, :classes] + normal(300, classes, 1)).argmax(axis=1)
    ours = fit_linear(X, Targets(y, weights, classes), penalty=1.0)
    theirs = LogisticRegression(tol=1e-8).fit(X, y, weights)
    chances = np.exp(log_probabilities(ours.scores(X)))
    np.testing.assert_allclose(chances, theirs.predict_proba(X), atol=5e-3)


def test_exported_trees_agree_with_scikit_learn_on_new_rows():
    X, fresh = normal(500, 3), normal(500, 3, 1)
    y = np.digitize(X[:, 0] * X[:, 1], [-0.3, 0.3])
    X[y == 1, 2], fresh[::3, 2], fresh[::5, 0] = np.nan, np.nan, np.nan
    booster = HistGradientBoostingClassifier(max_iter=10).fit(X, y)
    scores = _boosting._export(booster, X).walk(fresh)
    np.testing.assert_allclose(scores, booster.decision_function(fresh), atol=1e-10)


def test_trees_that_do_not_copy_faithfully_are_not_used(monkeypatch):
    decide = HistGradientBoostingClassifier.decision_function
    monkeypatch.setattr(
        HistGradientBoostingClassifier, "decision_function", lambda self, X: 2 * decide(self, X)
    )
    X = normal(200, 2)
    with pytest.warns(UserWarning, match="predict differently"):
        model = DefaultClassifier().fit(X, X[:, 0] * X[:, 1] > 0)
    assert model.predictor_.kind == "linear"


@pytest.mark.parametrize("curved", [False, True])
def test_rows_of_slight_weight_do_no_more_harm_than_absent_ones(curved):
    X, fresh = normal(900, 3), normal(2000, 3, 1)
    y, truth = (each[:, 0] * each[:, 1] if curved else each[:, 0] for each in (X, fresh))
    bad = np.arange(900) % 3 == 0
    without = DefaultRegressor().fit(X[~bad], y[~bad]).score(fresh, truth)
    y, X = np.where(bad, -300 * y, y), X * np.where(np.arange(900) % 9 == 0, 1000, 1)[:, None]
    weighted = DefaultRegressor().fit(X, y, np.where(bad, 1e-8, 1)).score(fresh, truth)
    assert weighted > without - 0.04 > 0.75


def test_trees_that_are_not_refitted_are_good_and_can_be_stored(monkeypatch):
    monkeypatch.setattr(_choosing, "MOST_ROWS_TO_REFIT", 100)
    X, fresh = normal(800, 2), normal(500, 2, 1)
    model = DefaultClassifier().fit(X, X.prod(axis=1) > 0)
    head, arrays = pack(model.predictor_)
    stored = unpack(head, arrays.__getitem__)
    assert (stored.predict(fresh) == (fresh.prod(axis=1) > 0)).mean() > 0.9
