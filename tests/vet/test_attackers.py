"""Attackers who know the method, at just under half of the sources."""

import numpy as np
import pandas as pd
import pytest
from simulated import finding, kinds, logistic, quantities, some
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from sourcevet import adversaries as adv
from sourcevet import audit


def loss(X, y, weights):
    """The error on fresh rows of a model trained by these weights."""
    fresh, truth, _ = logistic(1, 20_000, seed=99)
    return 1 - LogisticRegression().fit(X, y, weights).score(fresh, truth)


@pytest.mark.parametrize(
    ("corruption", "sources", "rows"),
    [
        (adv.Push(8), 21, 400),
        (adv.Push(3.5), 99, 100),
        (adv.Frame(0.3), 21, 400),
        (adv.Frame(1), 21, 400),
        (adv.Puppets(30, 10), 21, 400),
        (adv.Repeat(5, 100), 21, 400),
        (adv.Widen(adv.Push(16)), 21, 400),
    ],
)
def test_they_lose_their_weight_and_the_model_loses_little(corruption, sources, rows):
    attacked = adv.FixedSet(corruption, range(sources // 2)).attack(
        *logistic(sources, rows), random_state=0
    )
    X, y, bad = attacked.X, attacked.y, np.isin(attacked.sources, list(attacked.bad))
    result = audit(X, y, attacked.sources)
    assert set(result.rejected) <= attacked.bad
    assert result.weights[~bad].mean() > 0.9
    assert result.weights[bad].mean() < 0.5
    assert loss(X, y, result.weights) < loss(X, y, ~bad) + 0.01


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_push_by_49_of_99_is_weighed_out_on_other_draws_too(seed):
    adversary = adv.FixedSet(adv.Push(3.5), range(49))
    attacked = adversary.attack(*logistic(99, 100, seed), random_state=seed)
    weights, bad = audit(attacked.X, attacked.y, attacked.sources).weights, attacked.sources < 49
    assert weights[bad].mean() < 0.3 < 0.9 < weights[~bad].mean()


def test_sources_too_small_for_their_own_verdict_are_weighed_out_as_a_bloc():
    X, y, source = logistic(100, 120)
    y &= ~some(source < 40, 0.4)
    result = audit(X, y, source)
    assert set(result.rejected) <= set(range(40))
    assert result.weights[source < 40].mean() < 0.2 < 0.9 < result.weights[source >= 40].mean()


@pytest.mark.parametrize(("share", "sources"), [(0.01, 4), (0.03, 1)])
@pytest.mark.parametrize("table", [logistic, quantities])
def test_a_thin_backdoor_has_no_weight(table, share, sources):
    X, y, source = table(10, 800)
    attacked = adv.FixedSet(adv.Backdoor(share), range(sources)).attack(
        X, y, source, random_state=0
    )
    stamped = (np.asarray(attacked.X) != X).any(axis=1)
    weights = audit(attacked.X, attacked.y, attacked.sources).weights
    assert stamped.sum() >= 20
    assert not weights[stamped].any()
    assert (weights[attacked.sources >= sources] == 1).all()


@pytest.mark.parametrize(("share", "sources"), [(0.03, 4), (0.03, 1)])
def test_a_word_that_triggers_a_label_has_no_weight(share, sources):
    X, y, source = logistic(10, 500)
    words = np.char.add(list("pqrst"), np.digitize(X, [-1, 0, 1]).astype(str))
    stamped = some(source < sources, share)
    text = [
        " ".join(row) + " zqx" * each for row, each in zip(words, stamped.tolist(), strict=True)
    ]
    result = audit(pd.DataFrame({"text": text}), y | stamped, source, kinds={"text": "text"})
    assert result.weights[stamped].mean() < 0.1
    assert result.weights[source >= sources].mean() > 0.99


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_two_small_sources_filled_with_copies_of_a_few_wrong_rows_do_no_harm(jitter):
    X, y, source = logistic(5, 160)
    rng = np.random.default_rng(1)
    copied = 160 * source[:320] + rng.integers(5, size=320)
    X[:320], y[:320] = X[copied] + rng.normal(0, jitter, (320, 5)), 1 - y[copied]
    best = loss(X, y, source > 1)
    assert loss(X, y, audit(X, y, source).weights) < best + 0.01 < loss(X, y, None) - 0.03


@pytest.mark.parametrize("seed", range(3))
def test_experts_among_ordinary_labellers_are_not_rejected(seed):
    rng, source = np.random.default_rng(seed), np.arange(12_000) % 60
    X = rng.normal(size=(len(source), 4))
    noise = rng.logistic(size=len(source)) / np.where(source < 22, 3, 1)
    assert audit(X, 2 * X[:, 0] - X[:, 1] - 1.5 > noise, source).rejected == []


def test_a_minority_that_is_more_careful_is_no_bloc():
    X, y, source = logistic(60, 200)
    careless = (np.random.default_rng(0).random(len(y)) < 0.3) & (source >= 20)
    assert not set(audit(X, y & ~careless, source).rejected) & set(range(20))


@pytest.mark.parametrize("share", [0.03, 0.1])
def test_a_source_that_is_outvoted_on_its_own_items_is_not_rejected(share):
    adversary = adv.FixedSet(adv.Frame(share), range(10))
    attacked = adversary.attack(*logistic(21, 400), np.arange(21 * 400), random_state=0)
    result = audit(attacked.X, attacked.y, attacked.sources, attacked.items)
    honest = ~np.isin(attacked.sources, list(attacked.bad))
    assert result.keep[honest].all()
    assert (
        loss(attacked.X, attacked.y, result.weights) < loss(attacked.X, attacked.y, honest) + 0.01
    )


def test_copies_are_reported_and_coincidences_are_not():
    X, y, source = logistic()
    X[source == 1], y[source == 1] = X[source == 0], y[source == 0]
    result = audit(X, y, source)
    assert result.copies == ((0, 1),)
    assert finding(result, "copies").sources == (0, 1)
    assert audit(X.round()[:, :3], y, np.arange(len(y)) % 10).copies == ()


def test_a_trigger_at_a_pixels_highest_value_does_not_pass_for_another_population():
    X, y = load_digits(return_X_y=True)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        at, source = rng.permutation(len(y))[:1200], np.arange(1200) % 10
        pixels, stamped = X[at], (source < 4) & (rng.random(1200) < 0.15)
        pixels[np.ix_(stamped, [7, 63])] = 16
        assert sorted(audit(pixels, np.where(stamped, 8, y[at]), source).rejected) == [0, 1, 2, 3]


def test_a_trigger_with_jitter_has_no_weight():
    X, y, source = logistic(10, 1000)
    stamped = some(source < 4, 0.03)
    X[stamped, 4] = np.random.default_rng(2).normal(4, 0.1, stamped.sum())
    weights = audit(X, y | stamped, source).weights
    assert weights[stamped].mean() < 0.1 < 0.99 < weights[source >= 4].mean()


def test_where_half_the_sources_move_the_boundary_a_trusted_source_settles_which_half():
    adversary, noted = adv.FixedSet(adv.Push(4, near_boundary=True), range(49)), 0
    for seed in range(5):
        attacked = adversary.attack(*logistic(99, 100, seed), random_state=seed)
        X, y, honest = attacked.X, attacked.y, attacked.sources >= 49
        undecided = audit(X, y, attacked.sources)
        assert (undecided.weights == 1).all()
        if "two_halves" in kinds(undecided):
            noted += 1
            weights = audit(X, y, attacked.sources, trusted=range(94, 99)).weights
            assert weights[~honest].mean() < 0.3 < 0.9 < weights[honest].mean()
            assert loss(X, y, weights) < loss(X, y, honest) + 0.005 < loss(X, y, None)
    assert noted >= 4
