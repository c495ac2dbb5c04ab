"""What the features add to a part's prior: trust * hints + offsets.

`trust` is fitted, so it falls to 0 if the features tell nothing. The offsets keep the classes at
their shares: without them a rare class would be raised twice, and could grow without end.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._crowd.answers import Table, Votes
from sourcevet._crowd.tally import grouped, shares_of, softmax

# Where answers are few, `trust` is fitted to beliefs that it made itself, and would run away.
LONGEST_STEP, MOST_TRUST = 0.25, 3.0
# The features are taken to be lost on this share of parts, so that they rule nothing out.
LOST = 0.01


def hints_of(said: NDArray, usual: NDArray) -> NDArray[np.float32]:
    """By candidate and part, what the features' chances add to the `usual` ones, or 0 for NaN."""
    return np.nan_to_num(np.log(np.ascontiguousarray(said / usual, np.float32) + LOST))


class Features(NamedTuple):
    """`offsets` are by candidate and question. `telling` is 0 for idle features, and at most 1."""

    trust: float = 0.0
    offsets: NDArray | None = None
    telling: float = 0.0

    def logs(self, votes: Votes, table: Table) -> NDArray | float:
        if table.hints is None:
            return 0.0
        if self.offsets is None:
            return self.trust * table.hints
        return self.trust * table.hints + self.offsets[:, votes.question]

    def towards(self, votes: Votes, table: Table, belief: NDArray, alike: bool) -> Features:
        """One step of Newton's method for `trust`, and one of iterative scaling for `offsets`."""
        if table.hints is None:
            return self
        usual = np.logaddexp.reduce(table.shares) + table.base
        prior = softmax(usual + self.logs(votes, table))
        centred = table.hints - (prior * table.hints).sum(0)
        slope, curvature = ((e * centred).sum(0) @ votes.count for e in (belief, prior * centred))
        step = slope / (curvature + 1)
        trust = np.clip(self.trust + np.clip(step, -LONGEST_STEP, LONGEST_STEP), 0, MOST_TRUST)
        telling = min(2 * trust * np.sqrt(curvature / (votes.count.sum() + 1)), 1)
        moved = self._replace(trust=float(trust), telling=float(telling))
        if not alike:
            return moved
        wanted, held = (
            grouped(votes.question, (votes.count * softmax(usual + each)).T).T + 1e-6
            for each in (0 * table.hints, moved.logs(votes, table))
        )
        before = 0 if self.offsets is None else self.offsets
        return moved._replace(offsets=before + np.log(wanted / held))

    def for_vague_classes(self, votes: Votes, shown: float) -> Features:
        """Raise the classes that the features are seldom sure of, as far as dependence is `shown`.

        Sources that err together give such items to a more distinct class, and the features have
        learned that from them (Northcutt, Jiang and Chuang, JAIR 2021).
        """
        if votes.prior is None or self.offsets is None or votes.classes < 3:
            return self
        sure = shares_of(votes.prior / (votes.prior.mean(0) + 1e-9) + LOST, 1)[
            votes.part, votes.value
        ]
        given = np.bincount(votes.value, None, votes.classes)
        sure = np.log((np.bincount(votes.value, sure, votes.classes) + sure.mean()) / (given + 1))
        raised = shown * np.clip(2 * (np.average(sure, weights=given) - sure), -1, 1)
        return self._replace(offsets=self.offsets + raised[:, None])
