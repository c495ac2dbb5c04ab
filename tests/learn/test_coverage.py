"""The bound covers the error on fresh honest rows, or there is no bound and a reason."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from sourcevet import VettedClassifier, VettedRegressor
from sourcevet._learn.certifying import read_differently
from sourcevet._table.rows import as_rows
from sourcevet._table.schema import Schema

UNTIDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "untidy.py"))


@pytest.mark.parametrize("name", UNTIDY["SCENES"])
def test_untidy_tables_get_a_true_and_useful_bound(name):
    scene, learner = UNTIDY["SCENES"][name]
    given, fresh = scene(np.random.default_rng(0), 3_000, 10_000)
    model = VettedClassifier(learner, certify=0.3).fit(**given)
    assert 0 < model.certificate_.risk_bound - (1 - model.score(*fresh)) < 0.12


def test_the_default_model_reads_no_column_that_was_left_out():
    given, (new, _) = UNTIDY["restated"](np.random.default_rng(0), 600, 200)
    model = VettedClassifier().fit(**given)
    assert model.audit_.columns["status"] == "ignored"
    assert (model.predict(new.assign(status=3)) == model.predict(new.assign(status=4))).all()


@pytest.mark.parametrize(
    "column", [np.arange(600), np.sort(np.random.default_rng(0).normal(size=600))]
)
def test_a_column_in_doubt_is_learned_from_but_bounds_nothing_until_it_is_named(column):
    X, y, sources = pd.DataFrame({"t": column}), np.arange(600) > 250, np.arange(600) % 3
    model = VettedClassifier(DecisionTreeClassifier(), certify=0.3).fit(X, y, sources=sources)
    assert (model.certificate_.risk_bound, model.held_out_.sum(), model.score(X, y)) == (None, 0, 1)
    assert "'t'" in model.certificate_.reason
    model.set_params(kinds={"t": "number"}).fit(X, y, sources=sources)
    assert model.certificate_.risk_bound < 0.1


def test_no_bound_if_the_held_out_rows_changed_the_reading():
    with_them = Schema({"a": "ignored", "b": "number"}, {"a": "column_restates_label"})
    assert read_differently(with_them, with_them) is None
    assert "'a'" in read_differently(with_them, Schema({"a": "number", "b": "number"}))


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def normal(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 4))).add_prefix("c")


def coin(rng, log_odds):
    return (np.asarray(log_odds) + rng.logistic(size=len(log_odds)) > 0).astype(int)


def visits(rng, n, times):
    who, fixed = np.arange(n * times) // times, normal(rng, n)
    X = fixed.iloc[who].assign(pulse=rng.normal(size=len(who)), patient_id=who)
    return X, coin(rng, 1.7 * fixed.c0)[who], who % 5


def visits_without_ids(rng, n, times):
    X, y, site = visits(rng, n, times)
    return X.drop(columns="patient_id"), y, site


def survey(rng, n, times):
    X, at = rng.integers(2, size=(n, 12)), np.arange(n * times) // times
    return X[at], coin(rng, 1.25 * (X[:, :4].sum(axis=1) - 2))[at], at % 5


@pytest.mark.parametrize("scene", [visits, visits_without_ids, survey])
@pytest.mark.parametrize("rows", [1_000, 4_000])
def test_a_model_that_memorises_repeated_cases_gets_a_true_bound(rng, scene, rows):
    X, y, site = scene(rng, rows, 2)
    model = VettedClassifier(RandomForestClassifier(10), certify=0.2).fit(X, y, sources=site)
    assert 0 < model.certificate_.risk_bound - (1 - model.score(*scene(rng, 5_000, 1)[:2])) < 0.2
    assert np.array_equal(model.held_out_[::2], model.held_out_[1::2])
    assert "held out together" in "".join(model.certificate_.assumptions)


def test_no_bound_after_a_change_that_reached_everyone(rng):
    X, time = normal(rng, 5_000), rng.random(5_000)
    y = coin(rng, 4 * np.where(time > 0.75, X.c1, X.c0))
    model = VettedClassifier(LogisticRegression(), certify=0.2)
    model.fit(X, y, sources=rng.integers(6, size=5_000), times=time)
    assert model.certificate_.risk_bound is None
    assert "another rule" in model.certificate_.reason


@pytest.mark.parametrize("form", [lambda t: 1.7e9 + 3e7 * t, lambda t: pd.to_datetime(1e17 * t)])
@pytest.mark.parametrize("change", ["sorted", "share", "rule", None])
def test_a_shuffled_stamp_is_in_doubt_where_labels_change_along_it(rng, form, change):
    X, time = normal(rng, 3_000), rng.random(3_000)
    y = coin(rng, 2 * np.where((time > 0.7) & (change == "rule"), X.c1, X.c0))
    y = coin(rng, 2 * X.c0 + 3 * time) if change == "share" else y
    time = (y + time) / 2 if change == "sorted" else time
    schema = Schema.of(as_rows(X.assign(z=form(time)), y, np.arange(3_000) % 5), "classification")
    assert [found.columns for found in schema.doubts] == [("z",)] * bool(change)


def test_a_banded_copy_of_the_label_does_not_flatter_the_bound(rng):
    def table(n):
        X = normal(rng, n)
        return X, 3 * X.c0 + 3 * rng.normal(size=n)

    (X, y), (new, truth) = table(3_000), table(10_000)
    model = VettedRegressor(LinearRegression(), certify=0.2, loss_scale=10)
    model.fit(X.assign(band=np.digitize(y, [-3, 0, 3])), y, sources=np.arange(3_000) % 5)
    loss = np.minimum(np.abs(model.predict(new.assign(band=0)) - truth) / 10, 1).mean()
    assert loss < model.certificate_.risk_bound < loss + 0.1


def test_sites_from_easy_to_hard_get_a_bound_on_them_together(rng):
    def table(n):
        X = normal(rng, n).mul(np.geomspace(0.4, 3, 10)[np.arange(n) % 10], axis=0)
        return X, coin(rng, 2 * X.c0 + X.c1)

    model = VettedClassifier(LogisticRegression(), certify=0.2, max_bad=1)
    model.fit(*table(10_000), sources=np.arange(10_000) % 10)
    assert 0 < model.certificate_.risk_bound - (1 - model.score(*table(50_000))) < 0.06
