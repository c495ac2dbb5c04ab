"""Each source's accuracy, and the law of votes that has nothing more."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from sourcevet._crowd.answers import Start, Table
from sourcevet._crowd.features import hints_of
from sourcevet._crowd.tally import Tally, grouped, shares_of

# A source's record counts beside this many answers of a typical source.
TYPICAL_ANSWERS = 8
# A trusted source's counts beside many more, at the accuracy that any has until it is compared.
TRUSTED_ANSWERS, GOOD = 100, 0.95
# No one answer is proof.
LEAST_ERROR = 0.005


@dataclass(frozen=True)
class Accuracies:
    """Errors are even, where the `classes` are too many to learn confusions.

    A vote is the place of its class among the part's own candidates. The last of those stands for
    all other classes, and agrees with no vote.
    """

    classes: int
    trusted: NDArray[np.bool_]
    accuracy: NDArray
    typical: float
    alike: ClassVar[bool] = False
    rounds: ClassVar[int] = 12

    @classmethod
    def start(cls, tally: Tally, start: Start, classes: int) -> Accuracies:
        return cls._fit(classes, start.trusted, tally, start.weight * tally.vote(start.say))

    def refit(self, tally: Tally, table: Table, belief: NDArray) -> Accuracies:
        return self._fit(self.classes, self.trusted, tally, belief[0])

    @classmethod
    def _fit(cls, classes: int, trusted: NDArray, tally: Tally, belief: NDArray) -> Accuracies:
        counts = tally.counts(belief)
        right, answered = (
            np.bincount(tally.source, each.sum(1), len(trusted))
            for each in ((counts * tally.given)[:, :-1], counts)
        )
        return cls(classes, trusted, *_shrunk(right, answered, trusted, classes))

    def table(self, tally: Tally) -> Table:
        votes, own = tally.votes, tally.given.copy()
        assert votes.candidates is not None
        own[:, -1] = False
        logs, plain = (
            (own * (logit(each) + np.log(self.classes - 1))).astype(np.float32)
            for each in (self.accuracy[tally.source, None], self.typical)
        )
        usual = ((votes.candidates.T >= 0) + np.float32(1e-20)) / self.classes
        usual[-1] = 1 - usual.sum(0)
        hints = None if votes.prior is None else hints_of(votes.prior.T, usual)
        known = votes.gold == np.arange(votes.classes)[:, None]
        shares = np.zeros((1, votes.classes, 1), np.float32)
        return Table(logs[:, None], plain, shares, np.log(usual), hints, known)


def beyond_chance(tally: Tally, counts: NDArray, trusted: NDArray) -> tuple[NDArray, float]:
    """The accuracy that each source would have if it guessed evenly when it did not know.

    One that knows with chance c, and otherwise guesses by any habit, is right more often than its
    shuffled answers by c (1 - sum of p_t^2), for items with class shares p. So a habit of giving
    the commonest class earns nothing. `counts` is by cell and true class.
    """
    (source, question, given), rater, classes = tally.named, tally.rater, tally.votes.classes
    met, answered = grouped(rater, counts), counts @ np.ones(classes)
    # A few items would be their own shuffle, and show no knowledge.
    overall = np.empty_like(met)
    overall[rater] = shares_of(grouped(question, counts), 1)[question]
    met = shares_of(met + TYPICAL_ANSWERS * overall, 1)
    known = counts[np.arange(len(counts)), given] - answered * met[rater, given]
    room = answered * (1 - (met**2).sum(1)).clip(0)[rater]
    known, room = (np.bincount(source, each, len(trusted)) for each in (known, room))
    return _shrunk(known + (room - known) / classes, room, trusted, classes)


def _shrunk(
    right: NDArray, answered: NDArray, trusted: NDArray, classes: int
) -> tuple[NDArray, float]:
    """Each source's accuracy, and the typical one, which is also what an unseen source gets."""
    typical = (right.sum() + GOOD) / (answered.sum() + 1)
    typical = float(np.clip(typical, 1 / classes + 0.05, 1 - LEAST_ERROR))
    prior = np.where(trusted, TRUSTED_ANSWERS, TYPICAL_ANSWERS)
    accuracy = (right + prior * np.maximum(typical, GOOD * trusted)) / (answered + prior)
    return bounded(accuracy, classes), typical


def bounded(accuracy: NDArray, classes: int) -> NDArray:
    return accuracy.clip(0.1 / classes, 1 - LEAST_ERROR)
