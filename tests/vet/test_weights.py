"""Each row's weight, doubt and expected label."""

import numpy as np
import pandas as pd
import pytest
from simulated import finding, logistic, some
from sklearn.datasets import load_digits

from sourcevet import audit


@pytest.fixture(scope="module", params=["uneven", "even"])
def noisy(request):
    X, y, source = logistic(20, 400)
    wrong = some(source >= 0, source % 4 / 10 if request.param == "uneven" else 0.15)
    return audit(X, y ^ wrong, source), y, wrong


def test_doubt_is_the_chance_that_a_label_is_wrong(noisy):
    result, _, wrong = noisy
    assert result.doubt.mean() == pytest.approx(wrong.mean(), abs=0.03)
    bands = np.digitize(result.doubt, [0.05, 0.2, 0.5, 0.8])
    for band in range(5):
        rows = bands == band
        assert result.doubt[rows].mean() == pytest.approx(wrong[rows].mean(), abs=0.1)


def test_the_expected_labels_are_better_than_the_given_ones(noisy):
    result, y, wrong = noisy
    assert (result.expected != y).mean() < 0.8 * wrong.mean()
    assert np.array_equal(result.expected != y ^ wrong, result.doubt > 0.5)


def test_wrong_labels_lose_most_of_their_share(noisy):
    result, _, wrong = noisy
    assert np.average(wrong, weights=result.weights) < wrong.mean() / 2
    assert ((result.weights >= 0) & (result.weights <= result.keep)).all()


def test_a_sources_weight_is_the_mean_of_its_rows(noisy):
    result = noisy[0]
    means = result.weights.reshape(20, 400).mean(axis=1)
    assert [result[each].weight for each in range(20)] == pytest.approx(means, abs=1e-3)


def test_rows_sent_again_and_again_weigh_as_if_sent_once():
    X, y, source = logistic(7, 120)
    rows = np.append(np.repeat(np.arange(20), 200), np.arange(120, 840))
    result = audit(X[rows], y[rows], source[rows])
    assert result.rejected == []
    assert 15 < result.weights[:4000].sum() < 40
    assert (result.weights[4000:] == 1).all()
    assert finding(result[0], "repeats").rows == pytest.approx(3980, rel=0.01)


def test_a_faulty_cell_costs_its_row_and_names_its_column():
    X, y, source = logistic()
    X = pd.DataFrame(X + 10, columns=["key", "b", "c", "height", "weight"])
    X.loc[source == 0, "height"] *= 100
    X.loc[blank := some(source == 1, 0.3), "weight"] = -999
    X.loc[source == 2, "key"] *= 100
    result = audit(X, y, source)
    assert result.rejected == [2]
    assert finding(result[0], "unit").columns == ("height",)
    assert finding(result[1], "stand_in").columns == ("weight",)
    assert finding(result[1], "stand_in").rows == blank.sum()
    assert finding(result[2], "unit").columns == ("key",)
    assert np.array_equal(result.weights[source == 1], ~blank[source == 1])
    assert (result.weights[source > 2] == 1).all()


def test_tiny_sources_that_share_one_mistake_lose_their_weight():
    X, y = load_digits(return_X_y=True)
    source = np.random.default_rng(0).permutation(len(y)) // 4
    bad = source % 3 == 0
    result = audit(X, np.where(bad, (y + 1) % 10, y), source)
    assert result.weights[bad].mean() < 0.02
    assert result.weights[~bad].mean() > 0.97
    assert all(each % 3 == 0 for each in result.rejected)
    assert audit(X, y, source).weights.mean() > 0.99


def test_noise_that_makes_a_rare_class_commoner_is_not_taken_for_a_base_rate():
    found = []
    for seed in range(4):
        X, y, source = logistic(20, 300, seed, intercepts=-2.5)
        wrong = some(source >= 0, source / 50, seed)
        found.append(audit(X, y ^ wrong, source).doubt.mean() / wrong.mean())
    assert np.mean(found) == pytest.approx(1, abs=0.2)


def test_sources_too_small_to_reject_do_not_teach_the_rule_their_fault():
    """Each has a dozen wrong labels. If they teach the rule, those keep 0.9 of their weight."""
    left, source = [], np.arange(2_000) % 50
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2_000, 3))
        y = X[:, 0] + X[:, 1] + rng.logistic(size=2_000) > 0
        wrong = (source < 18) & (X[:, 0] > 0.5)
        left.append(audit(X, y ^ wrong, source).weights[wrong].mean())
    assert np.mean(left) < 0.8
