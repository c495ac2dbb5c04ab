"""Tables, sources and faults drawn from a seed, so that no case can be fitted by itself."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from sourcevet import audit, check

WORLDS, FRESH = 24, 3000


class World(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    source: np.ndarray
    spoiled: np.ndarray
    fresh: tuple


def table(rng, rows):
    """Positive columns that go together, and two to four classes or an amount that follow them."""
    hidden = rng.normal(size=(rows, 4)) + 0.7 * rng.normal(size=(rows, 1))
    X = pd.DataFrame(np.exp(3 + hidden / 5).round(2), columns=list("abcd"))
    scores = hidden @ rng.normal(size=(4, rng.integers(1, 5)))
    scores *= 3 / scores.std(axis=0)
    if scores.shape[1] == 1:
        return X, hidden, 50 + scores[:, 0] + rng.normal(size=rows)
    return X, hidden, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def dealt(rng, hidden, y, sources):
    """Sources differ in size, and prefer rows by their features and by their label."""
    odds = rng.normal(0, 0.3, sources) + hidden @ rng.normal(0, rng.uniform(0, 0.3), (4, sources))
    odds += np.outer(y > np.median(y), rng.normal(0, rng.uniform(0, 1), sources))
    return (softmax(odds, axis=1).cumsum(axis=1) < rng.random((len(y), 1))).sum(axis=1)


def spoil(rng, X, y):
    column, rank = rng.choice(X.columns), np.argsort(np.argsort(y + rng.random(len(y)) / 1000))
    mirrored = np.sort(y)[::-1][rank] if y.dtype.kind == "f" else (y + 1) % (y.max() + 1)
    return [
        (X, rng.permutation(y)),
        (X, mirrored),
        (X, np.where(X[column] > X[column].median(), mirrored, y)),
        (X.assign(**{column: X[column] * rng.choice([0.01, 2.54, 60])}), y),
        (X.assign(**{column: X[column].mask(rng.random(len(X)) < 0.5, -999)}), y),
    ][rng.integers(5)]


def world(seed, faulty):
    rng = np.random.default_rng([seed, faulty])
    sources = rng.integers(5, 13)
    size = 300 * sources
    X, hidden, y = table(rng, size + FRESH)
    fresh, X, y = (X[size:], y[size:]), X[:size], y[:size]
    source, spoiled = dealt(rng, hidden[:size], y, sources), np.zeros(size, bool)
    for bad in range(faulty * rng.integers(1, 1 + sources // 3)):
        (cells, labels), own = spoil(rng, X, y), source == bad
        spoiled |= own & ((labels != y) | (cells != X).any(axis=1).to_numpy())
        X, y = X.mask(np.tile(own[:, None], 4), cells), np.where(own, labels, y)
    return World(X, y, source, spoiled, fresh)


def score(world, weights):
    model = Ridge() if world.y.dtype.kind == "f" else LogisticRegression(solver="newton-cholesky")
    return model.fit(world.X, world.y, weights).score(*world.fresh)


def passes(world, source):
    new, bad = world.source == source, np.isin(world.source, world.source[world.spoiled])
    accepted = (each[~new & ~bad] for each in world[:3])
    return check(world.X[new], world.y[new], against=tuple(accepted)).passed


@pytest.fixture(scope="module")
def faulty():
    worlds = [world(seed, faulty=True) for seed in range(WORLDS)]
    return [(each, audit(*each[:3])) for each in worlds]


def test_honest_worlds_are_left_alone():
    worlds = [world(seed, faulty=False) for seed in range(WORLDS)]
    weights = [min(each.weight for each in audit(*world[:3]).sources) for world in worlds]
    # At a rate of 5%, four of 24 would come up less than one time in thirty.
    assert sum(weight < 0.9 for weight in weights) < 4
    assert sum(not passes(world, 0) for world in worlds) < 4


def test_faulty_worlds_cost_little_and_accuse_nobody_else(faulty):
    lost, accusing = [], 0
    for world, result in faulty:
        bad = np.isin(world.source, world.source[world.spoiled])
        lost.append(score(world, ~bad) - score(world, result.weights))
        accusing += not result.keep[~bad].all()
    assert np.clip(lost, 0, None).mean() < 0.003
    assert accusing < 4


def test_a_fault_is_found_shown_by_its_rows_and_stopped_at_the_gate(faulty):
    found, shown = [], []
    for world, result in faulty:
        found.append(result[0].findings[0].action != "none" and not passes(world, 0))
        shown += [world.spoiled[example.row] for example in result[0].examples]
    assert np.mean(found) > 0.9
    assert np.mean(shown) > 0.9
