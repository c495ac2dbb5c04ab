"""The law of votes that are grades.

An item lies at some level t, of which a grade has several. A rater sees t + offset + noise and
gives the nearest grade, or else gives some grade by habit. Raters are often exact and sometimes
far off, so each is a mixture of such errors K_m, with weights of its own:

    L_j(a | t) = sum_m w_jm K_m(a | t)

The weights are shrunk towards those of all raters, with each offset taken in both directions and
all habits alike. That keeps the grades' boundaries where the raters put them on average.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sourcevet._crowd.answers import Start, Table
from sourcevet._crowd.features import hints_of
from sourcevet._crowd.tally import Tally, grouped, shares_of

# In fifths of the scale, or in grades if it has fewer. The `EXACT` deviation is always in grades.
OFFSETS, DEVIATIONS, EXACT = np.arange(-1.5, 1.6, 0.25), (0.2, 0.4, 0.7, 1.2), 0.1
# Levels in a grade and in all, and the stretches of the scale that a habit can favour.
STEPS, MOST_LEVELS, HABITS = 5, 50, 10
# A rater's record counts beside this many typical answers, and a level's share beside some items
# whose grades are those given, to a power.
TYPICAL_ANSWERS, USUAL_ITEMS, SHARPER = 16, 10, 1.5
LEAST_GUESSING = 0.01


@dataclass(frozen=True)
class Ratings:
    """The candidates are the levels, with their `shares`.

    `errors` is K, by given grade, error and level. `weights` are by source and error.
    """

    errors: NDArray
    weights: NDArray
    typical: NDArray
    shares: NDArray
    alike: ClassVar[bool] = True
    rounds: ClassVar[int] = 30

    @classmethod
    def start(cls, tally: Tally, start: Start) -> Ratings:
        errors = _errors(tally.votes.classes)
        # An offset has to be earned: else all could drift a grade, and still agree.
        normal = np.tile(np.exp(-8 * np.abs(OFFSETS)), 1 + len(DEVIATIONS))
        typical = shares_of(
            np.pad(normal, (0, errors.shape[1] - len(normal)), constant_values=0.3), 0
        )
        law = cls(errors, np.tile(typical, (len(start.say), 1)), typical, np.ones(errors.shape[2]))
        vote = (start.weight * tally.vote(start.say)).repeat(law.steps, 0) / law.steps
        return law.refit(tally, law.table(tally), vote[None])

    @property
    def steps(self) -> int:
        """Levels in a grade."""
        return len(self.shares) // len(self.errors)

    @property
    def usual(self) -> NDArray[np.float32]:
        """V, by given grade and level."""
        return self.typical.astype(np.float32) @ self.errors

    def refit(self, tally: Tally, table: Table, belief: NDArray) -> Ratings:
        ratios = tally.counts(belief[0]) / np.exp(table.logs[:, 0])
        made = _by_grade(tally, ratios, self.errors.transpose(0, 2, 1)) * self.weights[tally.source]
        made = grouped(tally.source, made, len(self.weights))
        typical = shares_of(made.sum(0) + self.typical, 0)
        normal = typical[: len(OFFSETS) * (1 + len(DEVIATIONS))].reshape(-1, len(OFFSETS))
        normal[:] = (normal + normal[:, ::-1]) / 2
        typical[normal.size :] = typical[normal.size :].mean()
        weights = shares_of(made + TYPICAL_ANSWERS * typical, 1)
        given = shares_of(np.bincount(tally.votes.value, None, len(self.errors)), 0)
        lone = (tally.votes.parts - belief.sum()) * given.repeat(self.steps) / self.steps
        # Noise evens out the grades given. Flat shares would make a dominant one everybody's habit.
        usual = (given.repeat(self.steps) + LEAST_GUESSING) ** SHARPER
        shares = shares_of(belief[0].sum(1) + lone.clip(0) + USUAL_ITEMS * usual / usual.mean(), 0)
        return replace(self, weights=weights, typical=typical, shares=shares)

    def table(self, tally: Tally) -> Table:
        votes, grade = tally.votes, np.arange(len(self.errors)).repeat(self.steps)
        logs, hints = np.log(_by_grade(tally, self.weights[tally.source], self.errors)), None
        if votes.prior is not None:
            hints = hints_of(votes.prior.T, (self.usual @ self.shares)[:, None])[grade]
        plain, known = np.log(self.usual)[tally.named[2]], votes.gold == grade[:, None]
        shares = np.log(self.shares, dtype=np.float32)[None, :, None]
        return Table(logs[:, None], plain, shares, np.zeros((1, 1), np.float32), hints, known)


def _errors(grades: int) -> NDArray[np.float32]:
    steps, fifth = np.clip(MOST_LEVELS // grades, 1, STEPS), max(grades / 5, 1)
    level = (np.arange(grades * steps) + 0.5) / steps - 0.5
    if steps > 1:  # some items lie so far out that everyone agrees
        level[[0, -1]] += [-1, 1]
    deviation = np.append(EXACT, fifth * np.array(DEVIATIONS))[:, None, None]
    gaps = np.subtract.outer(np.arange(grades - 1) + 0.5, fifth * OFFSETS[:, None] + level)
    normal = np.diff(ndtr(gaps[:, None] / deviation), axis=0, prepend=0, append=1)
    band = np.arange(grades) * HABITS // grades
    habits = shares_of(band[:, None] == np.unique(band), 0)[..., None].repeat(len(level), 2)
    errors = np.hstack([normal.reshape(grades, -1, len(level)), habits])
    return ((1 - LEAST_GUESSING) * errors + LEAST_GUESSING / grades).astype(np.float32)


def _by_grade(tally: Tally, rows: NDArray, matrices: NDArray) -> NDArray[np.float32]:
    """Each cell's row, times the matrix of the grade that it gives."""
    product = np.empty((len(rows), matrices.shape[2]), np.float32)
    for given, matrix in zip(tally.given.T, matrices, strict=True):
        product[given] = rows[given] @ matrix
    return product
