"""The law of votes that are amounts. Where the true amount is t, source j gives

    y = a_j + b_j t + sigma_j e,    e ~ N(0, 1),

or, with chance w_j, something wild. The candidates are short stretches of the scale, laid out for
each item wherever t could lie, so that of two answers far apart either can be right.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._crowd.answers import Start, Table, Votes
from sourcevet._crowd.features import hints_of
from sourcevet._crowd.lines import Lines, Readings, medians
from sourcevet._crowd.tally import Tally

# In standard deviations of the amounts: the least scale of wild answers, and of a flat prior.
WIDE = 3.0
# Edges of the stretches, in standard errors: about the median answer, and about other places.
MIDDLE, AROUND = np.sinh(np.linspace(-3, 3, 18)), np.array([-3.5, -1.2, 0, 1.2, 3.5])
# A plain vote is a mean, but for answers so far off that they are likelier slips, at this rate.
SLIP = 1e-4


@dataclass(frozen=True)
class Measurements:
    trusted: NDArray[np.bool_]
    members: NDArray[np.bool_]
    lines: Lines
    alike: ClassVar[bool] = False
    rounds: ClassVar[int] = 12

    @classmethod
    def start(cls, tally: Tally, start: Start, step: float) -> Measurements:
        """Answers are rounded to the `step`, or that is 0."""
        votes, value, part = tally.votes, tally.votes.value, tally.votes.part
        guess = medians(part, votes.parts, value, tally.share * start.say[votes.source])
        count = tally.share * start.weight[part]
        seen = Readings(votes.source, value, count, guess[part], len(start.say))
        lines = Lines.first(seen, min(start.weight.sum() / (count.sum() + 1e-9), 0.5), step)
        # Far amounts are true if sources bear each other out on several, unlike a slip or a code.
        upper = -medians(part, votes.parts, -value, tally.share * start.say[votes.source])
        gaps = np.unique(abs(lines.mean - np.clip(lines.mean, guess, upper))[tally.voices > 1])
        far = gaps[-3 - len(gaps) // 200] if len(gaps) > 3 else 0
        lines = replace(lines, extent=max(WIDE, far / lines.spread))
        return cls(start.trusted, start.members, lines)._on_scale(tally)

    def refit(self, tally: Tally, table: Table, belief: NDArray) -> Measurements:
        assert table.edges is not None
        votes, counts = tally.votes, tally.counts(belief[0])
        sound = counts * -np.expm1(-table.logs[:, 0])
        points, mass = self._points(votes, table.edges)[votes.part], sound.sum(1, dtype=float)
        mean = np.einsum("vc,vc->v", sound, points) / (mass + 1e-200)
        points -= mean[:, None]
        unsure = np.einsum("vc,vc,vc->v", sound, points, points) / (mass + 1e-200)
        seen = Readings(votes.source, votes.value, mass, mean, len(self.members), unsure)
        return replace(self, lines=self.lines.refit(seen, counts.sum(1)))._on_scale(tally)

    def table(self, tally: Tally) -> Table:
        """`logs` are of the likelihood over that of being wild."""
        votes, lines, value = tally.votes, self.lines, tally.votes.value
        # What the features expect, or else what any item is like.
        any_item = np.full((votes.parts, 2), [lines.mean, lines.spread])
        mean, deviation = (any_item if votes.prior is None else votes.prior).T
        edges = self._edges(tally, value, mean, deviation)
        points = self._points(votes, edges)
        t = points[votes.part]

        def normal(intercept: NDArray, gain: NDArray, variance: NDArray) -> NDArray:
            scale = np.sqrt(2 * variance)
            gap = ((value - intercept) / scale)[:, None] - (gain / scale)[..., None] * t
            gap = gap.clip(-9, 9, out=gap).astype(np.float32)
            return np.exp(-(gap**2)) * (np.abs(gap) < 9)

        line = [each[votes.source] for each in (lines.intercept, lines.gain, lines.variance)]
        varied = np.sqrt((line[1] * lines.spread) ** 2 + line[2])
        reach = lines.extent * np.maximum(varied, lines.spread)
        wild = 1 / (np.pi * reach * (1 + ((value - line[0] - line[1] * lines.mean) / reach) ** 2))
        odds = (1 / lines.wild[votes.source] - 1) / (np.sqrt(2 * np.pi * line[2]) * wild)
        logs = np.log1p(normal(*line) * odds.clip(max=1e30).astype(np.float32)[:, None])
        typical = lines.typical(self.members)
        plain = np.log(normal(*typical) + np.float32(SLIP * np.sqrt(typical[2]) / lines.spread))

        # A flat prior leaves the consensus near the mean. A wild answer has longer tails.
        beyond = (np.abs(points.T - lines.mean) / lines.spread / lines.extent - 1).clip(0) * WIDE
        usual, hints = (1 + beyond**2) ** -3 / ((2 + 1 / WIDE) * lines.extent * lines.spread), None
        if votes.prior is not None:
            said = np.exp(((points.T - mean) / deviation) ** 2 / -2) / deviation
            hints = hints_of(np.minimum(said / np.sqrt(2 * np.pi), 1e30 * usual), usual)
        base = np.log(usual * np.diff(edges).T + 1e-300).astype(np.float32)
        shares, known = np.zeros((1, len(base), 1), np.float32), self._holding(votes, edges).T
        return Table(logs[:, None], plain, shares, base, hints, known, edges)

    @property
    def error(self) -> float:
        """A typical member's root mean square error, which a larger unit must not inflate."""
        _, gain, square = self.lines.typical(self.members)
        return float(np.sqrt(square) / max(abs(float(gain)), 1))

    @property
    def steady(self) -> tuple[NDArray, NDArray]:
        """Each source's a and b, if it is only harsh or lenient, and else 0 and 1."""
        lines = self.lines
        near = np.abs(lines.levels - lines.mean) < 2 * lines.spread
        near &= (lines.gain > 2 / 3) & (lines.gain < 3 / 2)
        near &= lines.variance < 4 * np.median(lines.variance[self.members])
        return lines.intercept * near, np.where(near, lines.gain, 1)

    def _edges(self, tally: Tally, value: NDArray, mean: NDArray, deviation: NDArray) -> NDArray:
        """Around the median answer, the lowest, the highest, and the `mean` without them."""
        part, (amount, error) = tally.votes.part, self.lines.read(tally.votes.source, value)
        middle = medians(part, len(mean), amount, tally.share / error)
        places = [(middle, np.bincount(part, tally.share / error**2) ** -0.5, MIDDLE)]
        by_part = pd.Series(amount).groupby(part)
        for at in (by_part.idxmin().to_numpy(), by_part.idxmax().to_numpy()):
            places.append((amount[at], error[at], AROUND))
        places.append((mean, deviation, AROUND))
        return np.sort(np.hstack([at[:, None] + np.outer(by, steps) for at, by, steps in places]))

    def _points(self, votes: Votes, edges: NDArray) -> NDArray:
        """By part, the middle of each stretch, or the gold that it holds."""
        points, at = (edges[:, 1:] + edges[:, :-1]) / 2, votes.gold_parts
        points[at] = np.where(self._holding(votes, edges), votes.gold[:, None], points[at])
        return points

    def _holding(self, votes: Votes, edges: NDArray) -> NDArray[np.bool_]:
        """By gold part, which stretch holds its amount, or else the outermost."""
        place = (edges[votes.gold_parts, 1:-1] <= votes.gold[:, None]).sum(1)
        return place[:, None] == np.arange(edges.shape[1] - 1)

    def _on_scale(self, tally: Tally) -> Measurements:
        """The answers fix t only up to a line: that of gold, the trusted sources or the members."""
        votes, lines = tally.votes, self.lines.anchored(self.members, self.trusted)
        if len(votes.gold):
            at = np.flatnonzero(np.isin(votes.part, votes.gold_parts))
            amount, error = lines.read(votes.source[at], votes.value[at])
            middle = medians(votes.part[at], votes.parts, amount, tally.share[at] / error)
            lines = lines.calibrated(middle[votes.gold_parts], votes.gold)
        return replace(self, lines=lines)
