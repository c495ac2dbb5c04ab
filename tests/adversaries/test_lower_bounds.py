import numpy as np
import pytest

from sourcevet import InputError, pac
from sourcevet.adversaries import Cancel, FixedSet, Mirror, TwoPoints


def delivered(corruption, rare, rows, seed):
    """What six sources deliver under each of the two truths, as (source, row, [x, y])."""
    for truth in (1, -1):
        clean = TwoPoints(rare, truth).sample(6, rows, seed)
        found = FixedSet(corruption, bad=[1, 4]).attack(*clean, task="classification")
        yield np.column_stack([found.X, found.y]).reshape(6, rows, 2)


def test_the_floors_are_those_of_the_theorems():
    plan = pac.plan(10, 3, 50)
    assert TwoPoints.against_merging(10, 3).floor == pytest.approx(plan.lower_merged)
    assert TwoPoints.against_any_learner(10, 3, 50).floor == pytest.approx(plan.lower_any_learner)


def test_risk_is_exact():
    world = TwoPoints(0.2, truth=-1)
    assert [world.risk(rule) for rule in world.hypotheses] == [0.2, 0]
    assert world.sample(4, 5000)[0].mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_cancel_makes_the_merged_rows_the_same_under_both_truths(seed):
    one, other = delivered(Cancel(), TwoPoints.against_merging(6, 2).rare, 30, seed)
    assert sorted(one.reshape(-1, 2).tolist()) == sorted(other.reshape(-1, 2).tolist())
    assert sorted(one.tolist()) != sorted(other.tolist())


def test_mirror_makes_the_set_of_sources_the_same_under_both_truths():
    rare, seen = TwoPoints.against_any_learner(6, 2, 5).rare, set()
    for seed in range(40):
        X, y, _ = TwoPoints(rare).sample(6, 5, seed)
        holding = X.reshape(6, 5).any(axis=1).sum()
        one, other = delivered(Mirror(), rare, 5, seed)
        if holding <= 2:
            assert sorted(one.tolist()) == sorted(other.tolist())
        else:
            assert (one.reshape(-1, 2) == np.column_stack([X, y])).all()
        seen.add(min(holding, 3))
    assert seen == {0, 1, 2, 3}


def test_other_tables_and_impossible_counts_are_refused():
    with pytest.raises(InputError, match="two points"):
        FixedSet(Cancel(), [0]).attack(np.eye(3), [1, -1, 1], [0, 1, 2], task="classification")
    with pytest.raises(InputError, match="from 1 to 6"):
        TwoPoints.against_merging(10, 7)
