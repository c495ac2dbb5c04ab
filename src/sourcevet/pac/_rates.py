"""Rates s(m, delta, S): how far any rule's mean loss may lie from its risk.

A mean that weights k sources equally concentrates like a plain mean of k^2 / sum(1 / m_i) rows,
its effective rows. Delta travels as its logarithm, since delta / C(N, k) underflows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import log, sqrt
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sourcevet._arguments import check_share, check_whole
from sourcevet._errors import InputError

if TYPE_CHECKING:
    from sourcevet.pac._hypotheses import HypothesisClass
    from sourcevet.pac._sample import Sample

GHOSTS = 64  # rows of the proof's ghost sample for each real row; any number gives a valid bound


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


@dataclass(frozen=True, repr=False)
class Hoeffding(DistributionFree):
    """sqrt(log(2H / delta) / 2n), for H = `hypotheses` ** `power` rules fixed in advance."""

    hypotheses: int
    power: int = 1

    def __post_init__(self) -> None:
        check_whole("hypotheses", self.hypotheses)
        check_whole("power", self.power)

    @property
    def log_size(self) -> float:
        return self.power * log(self.hypotheses)

    def deviation(self, effective: float, rows: float, log_delta: float) -> float:
        return sqrt((log(2) + self.log_size - log_delta) / (2 * effective))

    def check(self, hypotheses: HypothesisClass, sample: Sample) -> None:
        own = hypotheses.rate(sample)
        if not isinstance(own, Hoeffding) or own.log_size > self.log_size + 1e-12:
            raise InputError(
                f"{self} covers only that many rules, fixed before the data was seen, and this "
                "class has more. Leave `rate` out, or list the rules in pac.Finite."
            )

    @property
    def assumption(self) -> str:
        return "The rules, and the classes they may give, were fixed before the data was seen."

    def __repr__(self) -> str:
        return f"Hoeffding({self.hypotheses}{'' if self.power == 1 else f'**{self.power}'})"


@dataclass(frozen=True)
class Growth(DistributionFree):
    """For classifiers that label any n points in at most `factor` * (n + 1) ways, as stumps do."""

    factor: int

    def __post_init__(self) -> None:
        check_whole("factor", self.factor)

    def deviation(self, effective: float, rows: float, log_delta: float) -> float:
        points = (GHOSTS + 1) * rows
        return _ghost_bound(log(self.factor) + log(points + 1), effective, log_delta)

    @property
    def assumption(self) -> str:
        return "The columns were chosen before the data was seen, and every class occurs in it."


@dataclass(frozen=True)
class VC(DistributionFree):
    """Eq. 59 with explicit constants, for two classes and a VC dimension that you vouch for."""

    dimension: int

    def __post_init__(self) -> None:
        check_whole("vc_dimension", self.dimension, most=10**15)

    def deviation(self, effective: float, rows: float, log_delta: float) -> float:
        points, d = (GHOSTS + 1) * rows, self.dimension
        sauer = d * (1 + log(points / d)) if points >= d else points
        return _ghost_bound(sauer, effective, log_delta)

    def check(self, hypotheses: HypothesisClass, sample: Sample) -> None:
        if len(sample.classes) > 2 or not hypotheses.counts_errors:
            raise InputError("A VC rate needs two classes and the 0-1 loss. Leave `rate` out.")

    @property
    def assumption(self) -> str:
        return (
            "The class was fixed before the data was seen, and its VC dimension is at most "
            f"{self.dimension:,}, as was stated."
        )


def _ghost_bound(log_labellings: float, effective: float, log_delta: float) -> float:
    union = sqrt(log(4) + log_labellings - log_delta)
    return (1 / sqrt(GHOSTS) + (1 + 1 / GHOSTS) * union) / sqrt(2 * effective)
