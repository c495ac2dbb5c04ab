"""Honest sources keep their rows and their weight, however they differ."""

import numpy as np
import pandas as pd
import pytest
from simulated import grades, logistic, quantities, some, tags, verdicts
from sklearn import datasets
from sklearn.datasets import load_digits

from sourcevet import audit

CLEAN = {
    "wine": lambda rng: datasets.load_wine(return_X_y=True),
    "cancer": lambda rng: datasets.load_breast_cancer(return_X_y=True),
    "diabetes": lambda rng: datasets.load_diabetes(return_X_y=True),
    "moons": lambda rng: datasets.make_moons(2000, noise=0.2, random_state=0),
    "rare class": lambda rng: logistic(intercepts=-7)[:2],
    "skewed labels": lambda rng: (quantities()[0], np.exp(quantities()[1] / 3)),
    "heavy tails": lambda rng: (
        X := rng.pareto(1, (2000, 3)),
        np.log(X[:, 0]) + rng.standard_t(2, 2000),
    ),
    "few distinct rows": lambda rng: (np.sign(logistic()[0][:, :3]), logistic()[1]),
    "tags": lambda rng: tags()[:2],
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_table_dealt_at_random_has_weights_of_exactly_one(name):
    rng = np.random.default_rng(7)
    X, y = CLEAN[name](rng)
    assert (audit(X, y, rng.integers(8, size=len(y))).weights == 1).all()


def test_clean_grades_have_weights_of_exactly_one():
    assert (audit(*grades(), task="ordinal").weights == 1).all()


def test_clean_amounts_that_are_mostly_zero_keep_their_mean():
    X, _, source = quantities()
    rng = np.random.default_rng(7)
    claims = rng.lognormal(6, 1, len(X)) * (X[:, 0] + rng.logistic(size=len(X)) > 1.5)
    assert (audit(X, claims, source).weights == 1).all()


def test_another_case_mix_is_different_and_its_columns_are_named():
    X, y, source = logistic(shift=[2, 0, 0, 0, 3])
    result = audit(X, y, source)
    assert (result.rejected, result[0].verdict) == ([], "different")
    assert set(result[0].columns) == {"x0", "x4"}
    assert audit(X, y ^ (source == 0), source).rejected == [0]


@pytest.mark.parametrize("intercepts", [[2, -2] + [0] * 8, [1.5] * 4 + [0] * 6])
def test_another_base_rate_is_different(intercepts):
    result = audit(*logistic(rows=800, intercepts=intercepts))
    assert verdicts(result) == {
        s: "different" if b else "trusted" for s, b in enumerate(intercepts)
    }


@pytest.mark.parametrize("choice", ["one class", "hard cases"])
def test_choosing_rows_is_not_mislabelling_them(choice):
    X, y, source = logistic(rows=1500)
    wanted = y == 1 if choice == "one class" else np.abs(X[:, :3] @ [2, 1.5, -1]) < 1
    kept = np.where(source == 0, wanted, some(source > 0, 0.3))
    result = audit(X[kept], y[kept], source[kept])
    assert verdicts(result) == {0: "different"} | dict.fromkeys(range(1, 10), "trusted")


def test_a_class_that_only_one_source_has_is_wrong_only_if_its_rows_look_like_the_rest():
    X, y = load_digits(return_X_y=True)
    source = np.where(y == 0, 0, 1 + np.arange(len(y)) % 7)
    assert audit(X, y, source).rejected == []
    X, y, source = logistic()
    assert audit(X, y + 2 * (source == 0), source).rejected == [0]


@pytest.mark.parametrize(
    "rates", [np.linspace(0.05, 0.95, 10), [0.1] * 6 + [0.85] * 4, [0] * 6 + [1] * 4]
)
def test_label_shift_gets_nobody_rejected(rates):
    rng, source = np.random.default_rng(0), np.arange(3000) % 10
    y = rng.random(3000) < np.take(rates, source)
    result = audit(rng.normal(size=(3000, 4)) + 0.8 * y[:, None], y, source)
    assert result.rejected == []
    # A few sources apart from a tight majority look just like an attack, and may lose weight.
    if len(set(rates)) > 2:
        assert min(each.weight for each in result.sources) > 0.9


@pytest.mark.parametrize("concentration", [0.1, 0.5])
def test_sources_that_each_see_a_few_classes_are_kept(concentration):
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(1)
    shares = rng.dirichlet([concentration] * 10, 10)
    assert audit(X, y, [rng.choice(10, p=shares[label]) for label in y]).keep.all()


def test_sources_that_each_see_one_band_of_a_feature_keep_their_weight():
    X, y, _ = quantities(10, 300)
    result = audit(X, y, pd.qcut(X[:, 0], 10, labels=False))
    assert min(each.weight for each in result.sources) > 0.9


def test_dear_and_cheap_regions_follow_one_rule():
    rng, region = np.random.default_rng(0), np.arange(3000) % 10
    X = rng.lognormal(size=(3000, 2))
    X[:, 0] *= rng.lognormal(size=10)[region]
    price = 1000 * X[:, 0] * np.sqrt(X[:, 1]) * rng.lognormal(0, 0.3, 3000)
    assert audit(X, price, region).rejected == []


def test_a_source_that_sends_only_large_amounts_is_kept():
    X, y, source = quantities(10, 300)
    sent = (source > 0) | (y > 13)
    assert audit(X[sent], y[sent], source[sent]).rejected == []


@pytest.mark.parametrize("sources", [5, 30])
@pytest.mark.parametrize("centre", [[4, 4], [1.5, 1.5], [2, -2]])
def test_a_class_that_one_site_alone_sees_keeps_its_weight(sources, centre):
    X, y = datasets.make_blobs(3000, centers=[[0, 0], [3, 0], [0, 3], centre], random_state=0)
    result = audit(X, y, np.where(y == 3, 0, np.arange(len(y)) % sources))
    assert result.rejected == []
    assert result.weights[y == 3].mean() > 0.95


@pytest.mark.parametrize("urban", [1, 4])
def test_shops_that_a_column_marks_as_dearer_keep_their_weight(urban):
    X, y, source = quantities()
    table = pd.DataFrame(X).add_prefix("x").assign(urban=source < urban)
    result = audit(table, y + 6 * table["urban"], source)
    assert result.columns["urban"] != "ignored"
    assert min(each.weight for each in result.sources) > 0.9


def test_sites_that_differ_in_every_column_are_seldom_blamed_for_one():
    blamed, site = 0, np.arange(4000) % 16
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(4000, 5)) + rng.normal(size=(16, 5))[site]
        y = X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=4000) > 0
        found = {each.kind for source in audit(X, y, site).sources for each in source.findings}
        blamed += bool(found & {"swapped_columns", "mismatched_columns", "unit"})
    assert blamed <= 1


@pytest.mark.parametrize("sites", [5, 8])
def test_a_few_sites_with_levels_of_their_own_seldom_lose_their_weight(sites):
    harmed = 0
    for seed in range(30):
        X, y, site = quantities(sites, 250, seed)
        y += np.random.default_rng(seed).normal(0, 0.5, sites)[site]
        harmed += min(each.weight for each in audit(X, y, site).sources) < 0.5
    assert harmed <= 3


def test_one_of_three_sites_is_not_accused_because_the_other_two_happen_to_agree():
    accused = 0
    for seed in range(30):
        X, y, site = quantities(3, 250, seed)
        y += np.random.default_rng(seed).normal(0, 1, 3)[site]
        accused += bool(audit(X, y, site).rejected)
    assert accused <= 1
