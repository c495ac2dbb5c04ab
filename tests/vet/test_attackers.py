"""Attackers who know the method, at just under half of the sources."""

import numpy as np
import pytest
from simulated import logistic

from sourcevet import adversaries as adv
from sourcevet import audit


def attacked_by(corruption, sources=21, rows=400, items=None):
    X, y, source = logistic(sources, rows)
    adversary = adv.FixedSet(corruption, range(sources // 2))
    attacked = adversary.attack(X, y, source, items, random_state=0)
    return attacked, audit(attacked.X, attacked.y, attacked.sources, attacked.items)


@pytest.mark.parametrize(
    "corruption",
    [adv.Push(8), adv.Frame(0.3), adv.Frame(1), adv.Puppets(30, 10), adv.Repeat(5, 100)],
)
def test_they_are_rejected_and_nobody_else_is(corruption):
    attacked, result = attacked_by(corruption)
    assert set(result.rejected) <= attacked.bad
    assert len(result.rejected) >= 0.8 * len(attacked.bad)


def test_decoys_do_not_buy_room_for_gross_errors():
    attacked, result = attacked_by(adv.Widen(adv.Push(16)))
    assert set(result.rejected) <= attacked.bad
    assert len(result.rejected) >= len(attacked.bad) / 2


def test_sources_too_small_for_their_own_verdict_are_caught_as_a_bloc():
    X, y, source = logistic(100, 120)
    pushed = np.random.default_rng(0).random(len(y)) < 0.4
    together = audit(X, y & ~(pushed & (source < 40)), source).rejected
    assert set(together) <= set(range(40))
    assert len(together) >= 30


def test_a_push_that_probes_only_partly_show_is_caught_by_its_signature():
    attacked, result = attacked_by(adv.Push(3.5), sources=99, rows=100)
    assert set(result.rejected) <= attacked.bad
    assert len(result.rejected) >= 0.7 * len(attacked.bad)


@pytest.mark.parametrize("strength", [3, 4])
def test_a_bloc_that_moves_the_boundary_does_not_pass_for_the_majority(strength):
    attacked, result = attacked_by(adv.Push(strength, near_boundary=True), sources=99, rows=100)
    assert set(result.rejected) <= attacked.bad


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
    attacked, result = attacked_by(adv.Frame(share), items=np.arange(21 * 400))
    assert set(result.rejected) <= attacked.bad


def test_copies_are_reported_and_coincidences_are_not():
    X, y, source = logistic()
    X[source == 1], y[source == 1] = X[source == 0], y[source == 0]
    result = audit(X, y, source)
    assert result.copies == ((0, 1),)
    assert "copies of each other's rows: 0 and 1" in result.notes[-1]
    assert audit(X.round()[:, :3], y, np.arange(len(y)) % 10).copies == ()
