"""What is believed of an item's class before its answers.

    P(k | x) is proportional to exp(offset_k) f_k(x) ^ trust

`f` is what the features say. `trust` is fitted, so it falls to 0 if they tell nothing, and lies
below 1 if they are too sure. Without features, the offsets give the shares of the classes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sourcevet._crowd.answers import Answers

# The features are taken to be lost on this share of items, so that they rule nothing out.
LOST = 0.01
# Where answers are few, `trust` is fitted to beliefs that it made itself, and would run away.
LONGEST_STEP, MOST_TRUST = 0.25, 2.0


def softmax(scores: NDArray) -> NDArray:
    """Normalise the exponentials along the first axis, in place."""
    scores -= scores.max(0)
    np.exp(scores, out=scores)
    scores /= scores.sum(0)
    return scores


def hints_of(answers: Answers) -> NDArray[np.float32] | None:
    """Classes by items: log f."""
    if answers.prior is None:
        return None
    said = np.ascontiguousarray(answers.prior.T, np.float32)
    return np.log(said + LOST / len(said))


def known_of(answers: Answers, classes: int) -> NDArray[np.float32]:
    """Classes by items: minus infinity where gold rules a class out, and otherwise 0."""
    known = np.zeros((classes, answers.items), np.float32)
    known[:, answers.gold_items] = -np.inf
    known[answers.gold, answers.gold_items] = 0
    return known


@dataclass(frozen=True)
class Prior:
    offsets: NDArray[np.float32]
    trust: float = 0.0

    def logs(self, hints: NDArray | None) -> NDArray:
        """Classes by items, or by one where all items are alike."""
        return self.offsets[:, None] + (0 if hints is None else self.trust * hints)

    def towards(self, belief: NDArray, shares: NDArray, hints: NDArray | None) -> Prior:
        """One step of Newton's method for `trust`, and one of iterative scaling for `offsets`."""
        if hints is None:
            return Prior(np.log(shares))
        prior = softmax(self.logs(hints))
        centred = hints - (prior * hints).sum(0)
        step = (belief * centred).sum() / ((prior * centred**2).sum() + 1)
        trust = np.clip(self.trust + np.clip(step, -LONGEST_STEP, LONGEST_STEP), 0, MOST_TRUST)
        moved = replace(self, trust=float(trust))
        expected = softmax(moved.logs(hints)).mean(1) + 1e-6
        return replace(moved, offsets=self.offsets + np.log(shares / expected))
