"""Real crowds and sites. Their reference labels grade the result, and are never audited."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from sourcevet import audit


def audited(path):
    rows = pd.read_csv(path)
    X = rows.drop(columns=["source", "label", "item", "gold"], errors="ignore")
    return rows, audit(X, rows["label"], rows["source"], rows.get("item"))


@pytest.mark.parametrize("name", ["music_genre", "sentiment_polarity", "labelme"])
def test_poor_workers_are_rejected_and_good_ones_are_not(shared_data, name):
    rows, result = audited(shared_data / name / "data.csv.gz")
    record = (rows["label"] == rows["gold"]).groupby(rows["source"]).agg(["mean", "size"])
    accuracy = record.loc[record["size"] >= 30, "mean"]
    assert set(accuracy.index[accuracy < 0.56]) <= set(result.rejected)
    assert not set(accuracy.index[accuracy >= 0.77]) & set(result.rejected)


def test_only_the_inverted_hospital_is_rejected(shared_data):
    _, result = audited(shared_data / "heart_disease" / "as_found.csv.gz")
    assert result.rejected == ["cleveland"]
    assert "chol" in result["switzerland"].columns


@pytest.mark.parametrize("name", ["heart_disease", "landmine", "stroke_trial", "london_schools"])
def test_honest_sites_are_kept(shared_data, name):
    _, result = audited(shared_data / name / "data.csv.gz")
    assert result.rejected == []
    assert result.weights.mean() > 0.9


def test_a_hospital_of_nearly_only_sick_patients_keeps_its_weight(shared_data):
    rows = pd.read_csv(shared_data / "heart_disease" / "data.csv.gz").sample(frac=1, random_state=0)
    rows = rows[len(rows) // 3 :]
    result = audit(rows.drop(columns=["source", "label"]), rows["label"], rows["source"])
    assert result["switzerland"].weight == 1


def test_ten_sources_of_21_that_give_one_label_near_the_boundary_are_rejected(shared_data):
    rows = pd.read_csv(shared_data / "adult" / "data.csv.gz").sample(21 * 500, random_state=0)
    X, y = rows.drop(columns=["source", "label"], errors="ignore"), rows["label"].to_numpy()
    source, dummies = np.arange(len(y)) % 21, scale(pd.get_dummies(X))
    chance = LogisticRegression().fit(dummies, y).predict_proba(dummies)[:, 1]
    pushed = (source < 10) & (abs(chance - 0.5) < 0.25)
    assert sorted(audit(X, np.where(pushed, y.max(), y), source).rejected) == list(range(10))


@pytest.mark.parametrize("seed", range(1, 6))
def test_no_minefield_is_rejected_whatever_the_seed(shared_data, seed):
    rows = pd.read_csv(shared_data / "landmine" / "data.csv.gz")
    X = rows.drop(columns=["source", "label"])
    assert audit(X, rows["label"], rows["source"], random_state=seed).rejected == []
