"""How far sources err on the same parts, and what that leaves of their evidence.

With r the correlation of two voices being right on a part, given its truth, n voices are worth
n T(n). Their agreement then also says less of who is good, so a plain vote gets the share v:

    T(n) = n^(-0.7 r^2 / (r^2 + 0.028^2))        v = min((r / 0.1)^2, 0.95)

A fit explains most dependence away, so a little that is left stands for much more. The
constants were measured on public crowds. Independent sources keep T = 1 and v = 0.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._crowd.answers import Table
from sourcevet._crowd.tally import Tally, grouped

MOST_DAMPING, HALF_SHOWN, ALL_VOTE, MOST_VOTE = 0.7, 0.028, 0.1, 0.95
# Beside features, whose errors are their own, this much dependence is presumed, shown or not.
PRESUMED = 0.7
USUAL_ANSWERS = 20  # A source's record on one class counts beside this many of its usual answers.


class Dependence(NamedTuple):
    """`least` is the part of full damping that is presumed, whatever the answers show."""

    correlation: float
    least: float = 0.0

    @classmethod
    def of(cls, tally: Tally, table: Table, belief: NDArray, alike: bool) -> Dependence:
        """From a weighted `belief` by candidate and part. Few parts cannot show that r is 0."""
        votes, counts, close = tally.votes, tally.counts(belief), np.exp(table.plain)

        def centred(values: NDArray, group: NDArray, prior: float, each: bool) -> NDArray:
            sums = [grouped(group, e) for e in (counts * values, counts)]
            fit, met = sums if each else [e.sum(1, keepdims=True) for e in sums]
            return values - (fit / (met + prior))[group]

        residual = centred(centred(close, tally.named[1], 1e-9, alike), tally.rater, 1e-9, False)
        residual = centred(residual, tally.rater, USUAL_ANSWERS, alike)
        squares = grouped(votes.part, (tally.share * tally.own(residual) ** 2).T, votes.parts)
        squares = (belief * squares.T).sum(0, dtype=float)
        products = (belief * tally.sums(residual) ** 2).sum(0, dtype=float) - squares
        size = np.hypot(max(products.sum(), 0), np.linalg.norm(products) / 2)
        return cls(float(min(size / (squares @ (tally.voices - 1) + 1), 1)))

    @property
    def shown(self) -> float:
        """From 0, for independent sources, to 1."""
        return self.correlation**2 / (self.correlation**2 + HALF_SHOWN**2)

    @property
    def vote(self) -> float:
        return min((self.correlation / ALL_VOTE) ** 2, MOST_VOTE)

    def worth(self, voices: NDArray) -> NDArray:
        return np.maximum(voices, 1, dtype=np.float32) ** -(
            MOST_DAMPING * max(self.shown, self.least)
        )
