import numpy as np
import pytest
from simulated import quantities, verdicts
from sklearn.linear_model import LinearRegression

from sourcevet import VettedRegressor, audit


@pytest.mark.parametrize(
    ("corrupt", "words"),
    [
        (lambda y: y + 2, "above the rule's"),
        (lambda y: 1000 * y, "times as much"),
        (lambda y: 11 + (y - 11) / 2, "times as much"),
        (lambda y: -y, "as if negated"),
        (lambda y: np.where(np.arange(len(y)) % 7 < 2, -999, y), "are -999"),
        (lambda y: np.roll(y, 7), "no link"),
        (lambda y: y + 2 * np.sin(np.arange(len(y)) ** 2), "scatter"),
    ],
)
def test_five_bad_sources_of_twelve_are_rejected_and_told_why(corrupt, words):
    X, y, source = quantities()
    y[source < 5] = corrupt(y[source < 5])
    result = audit(X, y, source)
    assert (result.task, result.task_reason) == ("regression", "the labels have fractions")
    assert sorted(result.rejected) == [0, 1, 2, 3, 4]
    assert words in result[0].evidence


@pytest.mark.parametrize("wild", [1e12, -1e300])
def test_one_wild_value_breaks_nothing(wild):
    X, y, source = quantities()
    y[source == 0] += 2
    y[5], X[6, 0] = wild, wild
    assert verdicts(audit(X, y, source)) == {0: "rejected"} | dict.fromkeys(range(1, 12), "trusted")


def test_a_level_is_judged_against_how_much_the_majority_varies():
    X, y, source = quantities(30, 100)
    y += np.random.default_rng(0).normal(0, 0.8, 30)[source]
    assert audit(X, y, source).rejected == []
    assert audit(X, y + 8 * (source == 0), source).rejected == [0]


def test_noisier_cases_are_different():
    X, _, source = quantities()
    X[source == 0, 3] += 1.3
    y = 3 * X[:, 0] + np.exp(X[:, 3] / 2) * np.random.default_rng(1).normal(size=len(X))
    assert audit(X, y, source)[0].verdict == "different"


def test_an_exact_rule_does_not_make_a_rounding_error_a_crime():
    X, _, source = quantities()
    assert audit(X, 3 * X[:, 0] + 0.02 * (source == 0) + 2 * (source == 1), source).rejected == [1]


def test_one_wild_value_does_not_ruin_the_users_own_model():
    X, y, source = quantities()
    spoiled = np.append(1e9, y[1:])
    model = VettedRegressor(LinearRegression()).fit(X, spoiled, sources=source)
    assert model.score(X, y) == pytest.approx(LinearRegression().fit(X, y).score(X, y), abs=1e-3)
    assert "Not trained on: 1 label" in model.audit_.notes[-1]
