"""Sources whose rows are unlike the others', where the rule cannot be taken at its word."""

import numpy as np
import pandas as pd
import pytest

from sourcevet import audit

SOURCE = np.arange(3000) // 300


def shifted(seed, by, rule):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 4))
    X[SOURCE == 0, 0] += by
    return X, rule(X[:, 0]) + 0.3 * X[:, 1] + rng.normal(size=3000), rng


def audit_of_minefields(shared_data, seed):
    rows = pd.read_csv(shared_data / "landmine" / "data.csv.gz")
    size, rng = [5, 8, 12, 20][seed % 4], np.random.default_rng(seed)
    some = rows[rows["source"].isin(rng.choice(rows["source"].unique(), size, replace=False))]
    return audit(some.drop(columns=["source", "label"]), some["label"], some["source"])


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_rows_that_overlap_the_others_do_not_excuse_guessing(seed, classes):
    X, y, rng = shifted(seed, 1.5, lambda x: 2 * x)
    y[SOURCE == 0] = rng.choice(y, 300)
    assert audit(X, y > 0.5 if classes else y, SOURCE).rejected == [0]


@pytest.mark.parametrize("by", [1.5, 2.5])
@pytest.mark.parametrize("seed", range(2))
def test_a_site_is_kept_where_the_label_stops_following_the_column(seed, by):
    X, y, _ = shifted(seed, by, lambda x: 3 * x * np.exp(-(np.maximum(x, 0) ** 2) / 2))
    assert audit(X, y, SOURCE).rejected == []


@pytest.mark.parametrize("by", [1.2, 2.5])
def test_unlike_rows_do_not_teach_the_rule_inverted_labels(by):
    X, y, _ = shifted(0, by, lambda x: 2 * x)
    assert audit(X, np.where(SOURCE == 0, -y, y), SOURCE).rejected == [0]


@pytest.mark.parametrize("seed", [11, 21, 42, 43, 53])
def test_a_scale_is_not_blamed_where_the_label_ignores_the_corrected_cells(shared_data, seed):
    """Each minefield has scaled its columns in its own way."""
    assert audit_of_minefields(shared_data, seed).rejected == []


@pytest.mark.parametrize("place", range(4))
def test_any_one_of_four_unlike_hospitals_is_rejected_if_inverted(shared_data, place):
    rows = pd.read_csv(shared_data / "heart_disease" / "data.csv.gz")
    name = sorted(set(rows["source"]))[place]
    y = np.where(rows["source"] == name, 1 - rows["label"], rows["label"])
    assert name in audit(rows.drop(columns=["source", "label"]), y, rows["source"]).rejected


@pytest.mark.parametrize("seed", range(2))
def test_a_guesser_with_unlike_rows_is_rejected_beside_trusted_sources(seed):
    X, y, rng = shifted(seed, 1.5, lambda x: 2 * x)
    y[SOURCE == 0] = rng.choice(y, 300)
    assert audit(X, y, SOURCE, trusted=[1, 2]).rejected == [0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("law", [lambda X: 2 * X[:, 2], lambda X: -1], ids=["column", "constant"])
def test_sources_with_unlike_rows_do_not_vouch_for_their_common_fault(law, seed):
    rng, bad = np.random.default_rng(seed), SOURCE < 4
    X = rng.normal(size=(3000, 4)) + np.outer(bad, [1.6, 0, 0, 0])
    y = np.where(bad, law(X), 2 * X[:, 0] + 0.3 * X[:, 1]) + rng.normal(size=3000)
    weights = audit(X, y > 0.5 if seed % 2 else y, SOURCE).weights
    assert weights[bad].mean() < 0.05
    assert weights[~bad].mean() > 0.9


@pytest.mark.parametrize("seed", [4000, 4001, 4064, 4068, 4084])
def test_a_field_is_kept_where_a_rule_that_knows_its_ground_predicts_it(shared_data, seed):
    assert audit_of_minefields(shared_data, seed).rejected == []
