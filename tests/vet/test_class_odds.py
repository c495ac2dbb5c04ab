"""Sites with their own odds of three or more classes."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.datasets import load_digits

from sourcevet import audit
from sourcevet._vet.class_odds import _shift
from sourcevet._vet.events import PRECISION

SITE = np.arange(3_000) % 12


def triage(seed):
    """Four named classes in a row. Each site draws the lines between them in its own place."""
    rng = np.random.default_rng(seed)
    X, lines = rng.normal(size=(3_000, 3)), 0.4 * norm.ppf((np.arange(12) + 0.5) / 12)
    urgency = X[:, 0] + 0.5 * X[:, 1] + lines[SITE] + rng.normal(0, 0.5, 3_000)
    return X, np.array(["low", "medium", "high", "urgent"])[np.digitize(urgency, [-1, 0, 1])], rng


def test_sites_that_draw_the_lines_between_classes_elsewhere_are_not_rejected():
    """The outermost sites may still pass for a bloc, so their weight is held on average."""
    results = [audit(*triage(seed)[:2], SITE) for seed in range(6)]
    assert [each.rejected for each in results] == [[]] * 6
    assert np.mean([each.weights for each in results]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_odds_of_its_own_do_not_hide_a_sites_wrong_labels(seed):
    X, y, rng = triage(seed)
    y = np.where((SITE == 11) & (rng.random(3_000) < 0.6), rng.permutation(y), y)
    assert audit(X, y, SITE).rejected == [11]


@pytest.mark.parametrize("seed", range(5))
def test_a_shift_is_that_of_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    belief = log_softmax(rng.normal(0, 2, (4, 500)), axis=0)
    target = (belief + np.array([[2], [0], [0], [-2]]) + rng.gumbel(size=(4, 500))).argmax(axis=0)

    def cost(shift):
        chances = log_softmax(belief + shift[:, None], axis=0)[target, np.arange(500)]
        return PRECISION * shift @ shift / 2 - chances.sum()

    found = _shift(np.exp(belief), target, np.ones(500), PRECISION)
    assert found == pytest.approx(minimize(cost, np.zeros(4)).x, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_sources_that_all_give_one_class_as_another_do_not_widen_its_room(seed):
    X, y = load_digits(return_X_y=True)
    source = np.random.default_rng(seed).permutation(1_200) % 10
    y = np.where((source < 4) & (y[:1_200] == 3), 8, y[:1_200])
    assert audit(X[:1_200], y, source).weights[(source < 4) & (y == 8)].mean() < 0.1
