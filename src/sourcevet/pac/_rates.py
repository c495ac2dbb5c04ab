"""Rates s(m, delta, S): how far any rule's mean loss may lie from its risk.

A mean that weights k sources equally concentrates like a plain mean of k^2 / sum(1 / m_i) rows,
its effective rows. Delta travels as its logarithm, since delta / C(N, k) underflows.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import log, sqrt

from sourcevet._arguments import check_whole
from sourcevet._errors import InputError
from sourcevet.pac._hypotheses import DistributionFree, HypothesisClass
from sourcevet.pac._sample import Sample

GHOSTS = 64  # rows of the proof's ghost sample for each real row; any number gives a valid bound


@dataclass(frozen=True, repr=False)
class Hoeffding(DistributionFree):
    """sqrt(log(2H / delta) / 2n), for H = `hypotheses` ** `power` rules fixed in advance.

    One rule's mean loss strays by more than t with probability at most 2 exp(-2 n t^2), where n
    is the effective rows. The rate is a union bound over the rules.
    """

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
        # Sauer's lemma allows (e p / d)^d labellings of p >= d points, and below that 2^p < e^p.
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
    """Eq. 59 with constants, for a class that labels p points in at most L(p) ways.

    With n effective rows out of M, and c ghosts for each row,

        s = (1 / sqrt(c) + (1 + 1/c) sqrt(log(4 L((c + 1) M) / delta))) / sqrt(2n).

    Proof. Draw c m_i further clean rows for each source, with weighted mean loss R'. For a fixed
    rule, R' has variance at most 1 / 4cn, so by Chebyshev's inequality it is within
    eta = 1 / sqrt(2cn) of the risk with probability at least 1/2. For a rule that witnesses D > s,

        P(D > s) <= 2 P(sup |R_A - R'| > s - eta).

    Condition on each source's (c + 1) m_i rows as an unordered collection. The rules have at most
    L((c + 1) M) patterns of losses on them, and each source's real rows are a uniform draw without
    replacement, independently across sources. For one pattern, R_A less its conditional mean is
    c (R_A - R') / (c + 1). Hoeffding's bound holds without replacement too, so that exceeds t in
    size with probability at most 2 exp(-2 n t^2). In all,

        P(D > s) <= 4 L((c + 1) M) exp(-2n (c / (c + 1))^2 (s - eta)^2) = delta.
    """
    union = sqrt(log(4) + log_labellings - log_delta)
    return (1 / sqrt(GHOSTS) + (1 + 1 / GHOSTS) * union) / sqrt(2 * effective)
