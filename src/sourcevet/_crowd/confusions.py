"""Two accounts of how likely source j is to answer a, for an item of class k.

`Skill` gives a source one number, its accuracy. Errors fall alike for all sources:

    B_j(a | k) = r_j if a = k, and otherwise (1 - r_j) errors(a | k)

`Kinds` splits each class into hidden kinds of item g, on which sources may be wrong together (Li,
Rubinstein and Cohn, ICML 2019). Each source has its own confusions for each kind: its counts N,
shrunk towards B so that the kinds of a class stay that class.

    Q_j(a | k, g) = (N_j(a, k, g) + s B_j(a | k)) / (N_j(k, g) + s)

A labelling rule gives one class or abstains, so it tells by where it fires, not by what it says.
In both accounts its answer counts for P(k | it fires) / P(k).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sourcevet._crowd.tally import Tally

# A source's record counts beside this many answers of a typical source, or of a trusted one.
TYPICAL_ANSWERS = 4
TRUSTED_ANSWERS, TRUSTED_ACCURACY = 50, 0.95
# No one answer is proof.
LEAST_ERROR = 0.005
# s for two classes. It grows with the root of the classes, as there are more counts to be noisy.
BASE_ANSWERS = 8
# For grades, the errors pooled by their number of steps count for this many in each cell.
STEP_ANSWERS = 10


@dataclass(frozen=True)
class Skill:
    """`errors` is answers by classes. None spreads them evenly, where classes are too many."""

    accuracy: NDArray[np.float32]
    errors: NDArray[np.float32] | None

    @classmethod
    def fit(cls, tally: Tally, counts: NDArray, trusted: NDArray[np.bool_], ordered: bool) -> Skill:
        """Accuracy is the share of a source's answers that are right."""
        right, answered = (tally.by_source @ x for x in (tally.own(counts), counts.sum(1)))
        return cls(_shrunk(right, answered, trusted), _errors(tally, counts, ordered))

    @classmethod
    def beyond_chance(
        cls, tally: Tally, counts: NDArray, trusted: NDArray[np.bool_], ordered: bool
    ) -> Skill:
        """Accuracy is what the source would reach if it guessed evenly when it did not know.

        One that knows with chance c, and otherwise guesses by any habit, is right more often than
        its shuffled answers by c (1 - sum of p_k^2), for items with class shares p. So a habit of
        giving the commonest class earns nothing.
        """
        met = tally.by_source @ counts
        answered = met.sum(1)
        met /= np.maximum(answered, 1e-9)[:, None]
        lucky = counts.sum(1) * met[tally.source, tally.given]
        known = tally.by_source @ (tally.own(counts) - lucky)
        room = answered * np.maximum(1 - (met**2).sum(1), 0)
        usual = max(room.sum() / (answered.sum() + 1e-9), 1e-9)
        right = known + (room - known) / tally.classes
        return cls(_shrunk(right / usual, room / usual, trusted), _errors(tally, counts, ordered))

    def table(self, tally: Tally) -> NDArray[np.float32]:
        """Cells by classes: B."""
        accuracy = self.accuracy[tally.source]
        if self.errors is None:
            table = np.full((len(accuracy), tally.classes), 1 / (tally.classes - 1), np.float32)
        else:
            table = self.errors[tally.given]
        table *= 1 - accuracy[:, None]
        table[np.arange(len(table)), tally.given] = accuracy
        return table


def _shrunk(right: NDArray, answered: NDArray, trusted: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Shrink towards the median of the busier half, which is also what an unseen source gets."""
    telling = answered >= 1
    typical = TRUSTED_ACCURACY
    if telling.any():
        busy = answered >= np.median(answered[telling])
        typical = np.median(right[busy] / answered[busy])
    weight = np.where(trusted, TRUSTED_ANSWERS, TYPICAL_ANSWERS)
    prior = np.where(trusted, max(TRUSTED_ACCURACY, typical), typical)
    accuracy = (right + weight * prior) / (answered + weight)
    return np.clip(accuracy, LEAST_ERROR, 1 - LEAST_ERROR).astype(np.float32)


def _errors(tally: Tally, counts: NDArray, ordered: bool) -> NDArray[np.float32]:
    """Pool all sources' errors. Grades are shrunk towards errors of the same number of steps."""
    grades = np.arange(tally.classes)
    steps = np.abs(grades - grades[:, None])
    pooled, prior = tally.by_given @ counts * (steps > 0), 1.0 * (steps > 0)
    if ordered:
        each = (np.bincount(steps.ravel(), pooled.ravel()) + 1) / np.bincount(steps.ravel())
        prior = STEP_ANSWERS * tally.classes * _shares(prior * each[steps])
    return _shares(pooled + prior).astype(np.float32)


def _shares(columns: NDArray) -> NDArray:
    return columns / np.maximum(columns.sum(0), 1e-9)


@dataclass(frozen=True)
class Kinds:
    """`counts` is the fitted `cells` by kinds and classes, and `met` is its sum for each source."""

    base: Skill
    cells: NDArray[np.intp]
    counts: NDArray[np.float32]
    met: NDArray[np.float32]
    shares: NDArray[np.float32]

    @classmethod
    def fit(cls, tally: Tally, belief: NDArray, trusted: NDArray[np.bool_], ordered: bool) -> Kinds:
        """`belief` is kinds by classes by items."""
        counts = tally.counts(belief.reshape(-1, belief.shape[2]))
        base = Skill.fit(tally, counts.reshape(-1, *belief.shape[:2]).sum(1), trusted, ordered)
        shares = belief.sum(2) + 1e-3
        return cls(base, tally.cells, counts, tally.by_source @ counts, _shares(shares))

    def table(self, tally: Tally) -> NDArray[np.float32]:
        """Cells by kinds and classes: Q."""
        counts = self.counts
        if tally.cells is not self.cells:
            at = np.searchsorted(self.cells, tally.cells).clip(max=len(self.cells) - 1)
            counts = counts[at] * (self.cells[at] == tally.cells)[:, None]
        strength = np.float32(BASE_ANSWERS * np.sqrt(tally.classes / 2))
        table = np.tile(strength * self.base.table(tally), len(self.shares))
        table += counts
        table /= self.met[tally.source] + strength
        return table


@dataclass(frozen=True)
class Rules:
    """The `cells` of the sources that give one class only, and what each tells of each class."""

    cells: NDArray[np.intp]
    ratios: NDArray[np.float32]

    @classmethod
    def fit(cls, tally: Tally, counts: NDArray, rule: NDArray[np.bool_], shares: NDArray) -> Rules:
        """`rule` marks cells. Before its record, a rule is taken to know half of the time."""
        fired = counts[rule] + TYPICAL_ANSWERS / 2 * shares
        fired[np.arange(len(fired)), tally.given[rule]] += TYPICAL_ANSWERS / 2
        return cls(tally.cells[rule], fired / fired.sum(1, keepdims=True) / shares)
