"""What Algorithms 1 and 2 need of a hypothesis class, and of its rate of convergence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import log
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._arguments import check_share, check_whole
from sourcevet._errors import InputError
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


@dataclass(frozen=True, eq=False)
class Pool:
    """Any `k` of the sources `members`. A rate must cover each choice, as G is unknown."""

    hypotheses: HypothesisClass
    sample: Sample
    members: NDArray[np.intp]
    k: int

    @property
    def fewest_effective_rows(self) -> float:
        return effective_rows(np.sort(self.sample.sizes[self.members])[: self.k])

    @property
    def most_rows(self) -> int:
        return int(np.sort(self.sample.sizes[self.members])[-self.k :].sum())


def effective_rows(sizes: NDArray[np.intp]) -> float:
    return float(len(sizes) ** 2 / np.sum(1 / sizes))


class Rate(ABC):
    @abstractmethod
    def radius(self, pool: Pool, log_delta: float) -> float:
        """Bound sup |mean loss - risk| of k clean sources in `pool`, but with chance delta."""

    @abstractmethod
    def check(self, hypotheses: HypothesisClass, sample: Sample) -> None:
        """Raise where this rate is known not to hold for the class."""

    @property
    @abstractmethod
    def assumption(self) -> str:
        """What must be true for the rate to hold, as a sentence for the certificate."""


class DistributionFree(Rate):
    """A rate that depends on sizes alone. Call it as `rate(rows, delta)`."""

    @abstractmethod
    def deviation(self, effective: float, rows: float, log_delta: float) -> float: ...

    def radius(self, pool: Pool, log_delta: float) -> float:
        return self.deviation(pool.fewest_effective_rows, pool.most_rows, log_delta)

    def __call__(self, rows: int, delta: float) -> float:
        check_whole("rows", rows)
        check_share("delta", delta)
        return self.deviation(rows, rows, log(delta))

    def check(self, hypotheses: HypothesisClass, sample: Sample) -> None:
        if self != hypotheses.rate(sample):
            raise InputError(f"{self} is not known to hold for this class. Leave `rate` out.")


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
