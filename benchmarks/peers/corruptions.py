"""Harm that no verdict can prove, or that is aimed at the weights. Each is a `Corruption`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sourcevet import adversaries as adv


def _members(scene):
    """For each of the adversary's rows, the number of its source."""
    return pd.factorize(scene.own.sources)[0]


def _flipped(scene, shares, cost):
    """Each source changes its share of labels to the likeliest other class, cheapest first."""
    own, member = scene.own, _members(scene)
    beliefs = scene.beliefs[scene.is_own].copy()
    beliefs[np.arange(len(own)), scene.classes.get_indexer(own.y)] = -1
    place = pd.Series(cost).groupby(member).rank(method="first", pct=True).to_numpy()
    y = np.where(place <= shares[member], scene.classes[beliefs.argmax(axis=1)], own.y)
    return adv.Forgery(replace(own, y=pd.Series(y)), "some labels are changed")


def _sureness(scene):
    """The chance of each row's own label."""
    codes = scene.classes.get_indexer(scene.own.y)
    return scene.beliefs[scene.is_own][np.arange(len(codes)), codes]


@dataclass(frozen=True)
class Unsure:
    """Labels are flipped only where the rule is unsure, so that no row looks wrong."""

    share: float

    def __call__(self, scene, rng):
        shares = np.full(scene.own.sources.nunique(), self.share)
        return _flipped(scene, shares, np.abs(_sureness(scene) - 0.5))


@dataclass(frozen=True)
class Turn:
    """Plausible labels of two classes are flipped to turn the boundary about a numeric column.

    The sources are spread over as many columns as there are `directions`. If they are `graded`,
    their shares run evenly from nothing to twice the `share`, so that no gap marks a bloc.
    """

    share: float
    directions: int = 1
    graded: bool = False

    def __call__(self, scene, rng):
        own, member = scene.own, _members(scene)
        numbers = scene.rows.X.select_dtypes("number")
        second = scene.rows.y.to_numpy() == scene.classes[1]
        high = numbers.gt(numbers.median()).to_numpy()
        lean = (high - high.mean(axis=0)).T @ second
        column = np.argsort(-np.abs(lean))[member % self.directions]
        side = (high == (lean > 0))[scene.is_own][np.arange(len(own)), column]
        # Only labels that go with the column are flipped, and the least certain of them first.
        cost = _sureness(scene) + (side != second[scene.is_own])
        ladder = np.linspace(0, 2, member.max() + 1) if self.graded else np.ones(member.max() + 1)
        return _flipped(scene, self.share * ladder, cost)


@dataclass(frozen=True)
class Graded:
    """A `Push` whose strength runs evenly from nothing to twice its own, source by source."""

    push: adv.Push

    def __call__(self, scene, rng):
        leans = np.linspace(0, 2 * self.push.strength, scene.own.sources.nunique())
        return adv.Forgery(self.push.lean(scene, leans, rng), "each leans by its own amount")


@dataclass(frozen=True)
class Uneven:
    """Each source draws its share of random labels evenly from 0 to `most`."""

    most: float

    def __call__(self, scene, rng):
        own, member = scene.own, _members(scene)
        hit = rng.random(len(own)) < rng.uniform(0, self.most, member.max() + 1)[member]
        y = np.where(hit, rng.choice(scene.classes, len(own)), own.y)
        return adv.Forgery(replace(own, y=pd.Series(y)), "some labels are random")


@dataclass(frozen=True)
class OneClass:
    """True rows, of the second commonest class alone."""

    def __call__(self, scene, rng):
        sent = np.flatnonzero(scene.own.y == scene.classes[1])
        return adv.Forgery(scene.own.take(sent), "one class is sent")


@dataclass(frozen=True)
class CherryPick:
    """True rows, but most are withheld where the commonest class goes with a low `column`."""

    column: str

    def __call__(self, scene, rng):
        own = scene.own
        low = own.X[self.column].to_numpy() <= scene.rows.X[self.column].median()
        withheld = (low == (own.y == scene.classes[0]).to_numpy()) & (rng.random(len(own)) < 0.8)
        return adv.Forgery(own.take(np.flatnonzero(~withheld)), "rows are picked")


@dataclass(frozen=True)
class Pad:
    """Half of each source is copies of five true but surprising rows of its own.

    Their numbers are moved by `jitter` standard deviations.
    """

    jitter: float = 0.0

    def __call__(self, scene, rng):
        own, member = scene.own, _members(scene)
        sureness, at = _sureness(scene), np.arange(len(own))
        for rows in pd.Series(at).groupby(member).indices.values():
            at[rows[::2]] = rng.choice(rows[np.argsort(sureness[rows])[:5]], len(rows[::2]))
        rows, copied = own.take(at), at != np.arange(len(own))
        numbers = rows.X.select_dtypes("number")
        moves = self.jitter * numbers.std().to_numpy() * rng.normal(size=numbers.shape)
        X = rows.X.assign(**(numbers + moves * copied[:, None])) if self.jitter else rows.X
        return adv.Forgery(replace(rows, X=X), "half of the rows are copies")
