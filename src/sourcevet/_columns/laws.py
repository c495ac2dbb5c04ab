"""Laws of the logarithms of a column's sizes, in one unit or in two."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit, stdtrit

from sourcevet._columns.shares import Values


class Student(NamedTuple):
    """Student's t, with so many `degrees` of freedom."""

    centre: float
    scale: float
    degrees: int

    @classmethod
    def fit(cls, values: Values, degrees: int) -> Student:
        """With the values' median and middle 80%."""
        low, centre, high = np.quantile(values, [0.1, 0.5, 0.9]).tolist()
        return cls(centre, max((high - low) / (2 * stdtrit(degrees, 0.9)), 1e-3), degrees)

    def __call__(self, values: Values) -> Values:
        """The log density."""
        centre, scale, degrees = self
        height = -betaln(0.5, degrees / 2) - np.log(scale * np.sqrt(degrees))
        return height - (degrees + 1) / 2 * np.log1p(((values - centre) / scale) ** 2 / degrees)


class TwoUnits(NamedTuple):
    """A `share` of the values lie a `gap` away from the `usual` law."""

    usual: Student
    gap: float
    share: float

    @classmethod
    def fit(cls, peers: Student, values: Values, gap: float) -> TwoUnits:
        """By expectation and maximisation, from a first `gap`."""
        found = cls(peers, gap, 0.5)
        for _ in range(8):
            chance = expit(found._odds(values))
            share = float(np.clip(chance.mean(), 1e-3, 1 - 1e-3))
            own, other = (np.average(values, weights=w + 1e-12) for w in (1 - chance, chance))
            # A group has a level of its own, which only the bulk of its cells can show.
            own = np.clip(own - peers.centre, -peers.scale, peers.scale) * (share < 0.5)
            usual = peers._replace(centre=peers.centre + own)
            found = cls(usual, other - usual.centre, share)
        return found

    def __call__(self, values: Values) -> Values:
        """The log density."""
        return np.log(1 - self.share) + self.usual(values) + np.logaddexp(0, self._odds(values))

    @property
    def edge(self) -> float:
        """Where both units are as likely, which is further out if the other one is rare."""
        steps = self.usual.centre + self.gap * np.linspace(0, 1, 41)
        return float(steps[np.argmin(np.abs(self._odds(steps)))])

    def _odds(self, values: Values) -> Values:
        """The log odds of the other unit."""
        return self.usual(values - self.gap) - self.usual(values) + logit(self.share)
