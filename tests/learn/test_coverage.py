"""The bound covers the error on fresh honest rows, or there is no bound and a reason."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from sourcevet import VettedClassifier
from sourcevet._learn.certifying import swayed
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
    assert swayed(with_them, with_them) is None
    assert "'a'" in swayed(with_them, Schema({"a": "number", "b": "number"}))
