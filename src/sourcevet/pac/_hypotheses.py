"""What Algorithms 1 and 2 need of a hypothesis class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet.pac._rates import DistributionFree
from sourcevet.pac._sample import Sample

ROUNDING = 1e-13  # sums of losses that are closer than this count as tied

Tick = Callable[[int, int], None]  # (done, total)


class Rule(Protocol):
    """One hypothesis. Its `str` describes it."""

    def predict(self, X: Any) -> NDArray: ...


class Minimum(NamedTuple):
    rule: Rule
    loss: float


class HypothesisClass(ABC):
    """A set of rules with a loss in [0, 1]. A new one needs only `rate` and `minimise`."""

    @property
    def exact(self) -> bool:
        """Whether `minimise` finds a true minimum. Without that there is no certificate."""
        return True

    @property
    def counts_errors(self) -> bool:
        """Whether the loss is 1 for a wrong class and 0 for the right one."""
        return True

    @abstractmethod
    def rate(self, sample: Sample) -> DistributionFree:
        """A rate of uniform convergence that holds for this class under every distribution."""

    @abstractmethod
    def minimise(self, sample: Sample, weights: NDArray[np.float64]) -> Minimum:
        """The rule with the least weighted sum of losses, and that sum. Weights may be negative.

        This one operation gives Algorithm 2's rule, the discrepancy and the Rademacher average.
        """

    def losses(self, rule: Rule, sample: Sample) -> NDArray[np.float64]:
        return (rule.predict(sample.X) != sample.rows.y.to_numpy()).astype(np.float64)

    def witness(self, pair: Sample) -> tuple[Rule, float]:
        """The rule whose risks on two sources lie furthest apart, and how far (eq. 25)."""
        first, second = (self.minimise(pair, pair.weights(s)) for s in ([1, -1], [-1, 1]))
        # On a tie, take the rule that suits the first source.
        rule, loss = second if second.loss < first.loss - ROUNDING else first
        return rule, float(np.clip(-loss, 0, 1))

    def discrepancies(self, sample: Sample, tick: Tick) -> NDArray[np.float64]:
        """Eq. 25 for every pair of sources. Override it where pairs can share work."""
        return pairwise(sample, lambda pair: self.witness(pair)[1], tick)


def pairwise(sample: Sample, measure: Callable[[Sample], float], tick: Tick) -> NDArray[np.float64]:
    matrix = np.zeros((len(sample.ids),) * 2)
    pairs = list(combinations(range(len(matrix)), 2))
    for done, (i, j) in enumerate(pairs, 1):
        matrix[i, j] = matrix[j, i] = measure(sample.only([i, j]))
        tick(done, len(pairs))
    return matrix


def labels_at(classes: Sequence[Any], numbers: NDArray) -> NDArray:
    """The classes with these numbers, without NumPy turning mixed names into text."""
    return pd.Series(list(classes)).to_numpy()[numbers]


def check_work(work: float, most: float, job: str, cure: str) -> None:
    if work > most:
        raise InputError(
            f"{job} is past the exact filter's limit, by a factor of {work / most:,.1f}: it "
            f"compares every pair of sources. {cure}, or use the default filter."
        )
