from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sourcevet import InputError, pac

# Rows of (cell, class, source). The first three make sure of the classes and sources.
ROWS = st.lists(st.tuples(*[st.integers(0, 2)] * 3), max_size=15).map(
    lambda rows: np.array([(0, 0, 0), (0, 1, 1), (1, 2, 2), *rows])
)


def check_against_brute_force(hypotheses, rows, losses):
    """`losses` has a line for each rule of the class."""
    X, y, sources = rows[:, :1], rows[:, 1], rows[:, 2]
    risks = np.array([losses[:, sources == each].mean(axis=1) for each in range(3)])
    found = pac.learn(X, y, sources, hypotheses)
    assert found.selection.discrepancies == pytest.approx(np.abs(risks[:, None] - risks).max(2))
    assert found.certificate.empirical_risk == pytest.approx(risks.mean(axis=0).min())
    pair = [(X[sources == each], y[sources == each]) for each in (0, 1)]
    return found, pac.discrepancy(hypotheses, *pair), np.abs(risks[0] - risks[1]).max()


@settings(max_examples=50)
@given(ROWS)
def test_cells_equal_brute_force(rows):
    rules = np.array(list(product(range(3), repeat=3)))
    rows = np.vstack([rows, (2, 2, 0)])  # so that the first two sources hold every class
    cells = pac.Cells(lambda X: X[:, 0], 3)
    found, two, expected = check_against_brute_force(
        cells, rows, rules[:, rows[:, 0]] != rows[:, 1]
    )
    assert two == pytest.approx(expected)
    wrong = pd.Series(found.rule.predict(rows[:, :1]) != rows[:, 1])
    assert wrong.groupby(rows[:, 2]).mean().mean() == pytest.approx(
        found.certificate.empirical_risk
    )


@settings(max_examples=50)
@given(ROWS, st.lists(st.integers(-2, 2), min_size=1, max_size=4))
def test_a_finite_class_equals_brute_force_under_a_bounded_loss(rows, slopes):
    def loss(y, predicted):
        return np.minimum(1, np.abs(y - predicted) / 3)

    finite = pac.Finite([lambda X, slope=slope: slope * X[:, 0] for slope in slopes], loss)
    losses = np.array([loss(rows[:, 1], slope * rows[:, 0]) for slope in slopes])
    found, two, expected = check_against_brute_force(finite, rows, losses)
    assert two == pytest.approx(expected)
    chosen = pd.Series(losses[found.rule.index]).groupby(rows[:, 2]).mean().mean()
    assert chosen == pytest.approx(found.certificate.empirical_risk)
    assert found.audit.task == "regression"


def test_a_grid_cuts_numbers_and_names_levels():
    grid = pac.Grid({"age": [50, 30], "sex": ["m"]})
    X = pd.DataFrame({"age": [30, 31, 99, np.nan], "sex": ["m", "f", "m", None]})
    assert grid.cells == 6
    assert grid(X).tolist() == [0, 3, 4, 5]


def test_cells_reject_a_source_that_swaps_two_of_many_classes():
    rng = np.random.default_rng(0)
    X, sources = rng.random((15_000, 1)) * 30, np.arange(15_000) % 3
    y = np.floor(X[:, 0]).astype(int)
    y = np.where((sources == 1) & (y < 15), y ^ 1, y)
    assert pac.audit(X, y, sources, pac.Cells(pac.Grid({"x0": range(1, 30)}))).rejected == [1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pac.Finite([]), "one or more functions"),
        (lambda: pac.Finite([lambda X: X[:, 0]], lambda y, p: (y - p) ** 2), "from 0 to 1"),
        (lambda: pac.Finite([lambda X: X[:, 0]], lambda y, p: y * np.nan), "from 0 to 1"),
        (lambda: pac.Finite([lambda X: X]), "one prediction for each row"),
        (lambda: pac.Cells(lambda X: X[:, 0], 2), "from 0 to 1"),
        (lambda: pac.Cells(lambda X: X[:, 0]), "`cells` must be a whole number"),
        (lambda: pac.Cells(pac.Grid({"x0": 3})), "a list of cuts"),
        (lambda: pac.Learner(LogisticRegression()), "needs two classes"),
        (lambda: LogisticRegression(), "pac.Learner"),
    ],
)
def test_misuse_is_explained(make, message):
    rows = np.arange(9)
    with pytest.raises(InputError, match=message):
        pac.learn(rows[:, None], rows % 3, rows // 3, make())


def noisy_halves(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X[:, 0] + rng.normal(size=rows) / 2 > 0


@pytest.mark.parametrize("seed", range(3))
def test_flipping_bounds_the_discrepancy_from_below(seed):
    (X1, y1), (X2, y2) = noisy_halves(200, seed), noisy_halves(120, seed + 9)
    tree = pac.Learner(DecisionTreeClassifier(max_depth=1))
    exact, found = (pac.discrepancy(h, (X1, y1), (X2, ~y2)) for h in (pac.Stumps(), tree))
    assert exact - 0.05 < found <= exact + 1e-12


@pytest.mark.parametrize(
    "learner",
    [
        pac.Learner(KNeighborsClassifier(1)),
        pac.Learner(DecisionTreeClassifier(random_state=0)),
        pac.Learner(make_pipeline(StandardScaler(), LogisticRegression()), vc_dimension=3),
    ],
)
def test_a_learner_rejects_only_the_inverted_source_and_gets_no_certificate(learner):
    X, y = noisy_halves(2400)
    sources = np.arange(2400) % 4
    found = pac.learn(X, np.where(y ^ (sources == 2), "yes", "no"), sources, learner)
    assert found.audit.rejected == [2]
    assert not found.selection.exact
    assert any("approximate" in note for note in found.audit.notes)
    assert found.certificate.excess_risk is None
    assert "from below" in found.certificate.summary
    assert found.rule.predict(np.array([[3.0, 0], [-3, 0]])).tolist() == ["yes", "no"]
