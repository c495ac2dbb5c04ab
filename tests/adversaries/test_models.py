from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sourcevet import InputError
from sourcevet import adversaries as adv

X = np.random.default_rng(0).normal(size=(600, 2))
Y = X[:, 0] > 0
SOURCES = adv.deal(600, [50, 100, 150, 300])


def test_deal_scales_sizes_and_mixes_the_rows():
    assert np.bincount(adv.deal(100, [1, 3])).tolist() == [25, 75]
    assert sorted(np.bincount(adv.deal(11, 3))) == [3, 4, 4]
    assert (adv.deal(50, 5) == adv.deal(50, 5)).all()
    assert (adv.deal(50, 5) != adv.deal(50, 5, random_state=1)).any()


@pytest.mark.parametrize("sources", [0, -1, 11, [], [5, 0], [1, 1000]])
def test_deal_leaves_no_source_empty(sources):
    with pytest.raises(InputError):
        adv.deal(10, sources)


def test_a_flexible_set_follows_the_data():
    for tidy in (0, 3):
        noisy = Y ^ ((np.arange(600) % 4 == 0) & (tidy != SOURCES))
        assert adv.FlexibleSet(adv.Flip(), 1).attack(X, noisy, SOURCES).bad == {tidy}
    attacked = adv.FlexibleSet(adv.Flip(), 2, adv.largest).attack(X, Y, SOURCES)
    assert attacked.bad == {2, 3}
    np.testing.assert_array_equal(attacked.y != Y, SOURCES >= 2)


def test_no_bad_source_changes_nothing():
    attacked = adv.FixedSet(adv.Push(), []).attack(X, Y, SOURCES)
    assert attacked.clean.all()
    np.testing.assert_array_equal(attacked.y, Y)


def test_a_frame_keeps_its_column_names():
    attacked = adv.FixedSet(adv.UnitMistake(2, [1]), [0]).attack(pd.DataFrame(X), Y, SOURCES)
    np.testing.assert_array_equal(attacked.X[1], X[:, 1] * np.where(SOURCES == 0, 2, 1))


def impostor(scene, rng):
    return adv.Forgery(replace(scene.own, sources=scene.own.sources + 1), "poses as the next")


@pytest.mark.parametrize(
    ("adversary", "message"),
    [
        (adv.FixedSet(adv.Flip(), ["0"]), "No labelled row has the source '0'"),
        (adv.FixedSet(adv.Flip(), 0), r"such as \[0\]"),
        (adv.FixedSet(impostor, [0]), "does not own"),
        (adv.FlexibleSet(adv.Flip(), 0.3), "whole number"),
        (adv.FlexibleSet(adv.Flip(), 1, lambda scene, budget: [0, 1]), "at most the budget"),
    ],
)
def test_an_adversary_stays_within_its_model(adversary, message):
    with pytest.raises(InputError, match=message):
        adversary.attack(X, Y, SOURCES)
