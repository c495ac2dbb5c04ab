"""What the theorems promise before any data is bought, and how many rows a promise needs."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from math import log, sqrt

from sourcevet._arguments import check_share, check_whole
from sourcevet._errors import InputError, option
from sourcevet._vet.judge.planning import rows_needed
from sourcevet.pac._certificate import (
    Adversary,
    check_adversary,
    check_minority,
    pooled_log_delta,
    theorem_terms,
)
from sourcevet.pac._hypotheses import DistributionFree
from sourcevet.pac._rates import VC, Hoeffding

MOST_SOURCES = 10**9
MOST_ROWS = 10**18


@dataclass(frozen=True)
class Plan:
    """Bounds on the excess risk for `sources` sources of `rows` rows, `corrupt` of them bad.

    An upper bound of 1 says nothing. The lower bounds are for the worst distribution and adversary,
    and for a class with two rules that agree at one point and differ at another.
    """

    sources: int
    corrupt: int
    rows: int | None
    rate: DistributionFree | None
    delta: float

    @property
    def alpha(self) -> float:
        return self.corrupt / self.sources

    @property
    def fixed_set(self) -> float:
        """Eq. 22: Algorithm 2 stays below this, with probability 1 - delta."""
        return self._upper(self._rows, "fixed_set")

    @property
    def flexible_set(self) -> float:
        """Eq. 23: the same, where the adversary picks its sources after seeing the data."""
        return self._upper(self._rows, "flexible_set")

    @property
    def lower_merged(self) -> float:
        """Eq. 64: a learner that merges the sources exceeds this in more than 1 run of 20."""
        return self.alpha / (8 * (1 - self.alpha))

    @property
    def lower_any_learner(self) -> float:
        """Eq. 79: every learner exceeds this in more than 1 run of 20."""
        return self.alpha / (8 * self._rows)

    @property
    def lower_agnostic(self) -> float | None:
        """Eq. 80: every learner exceeds this in more than 1 run of 64. Needs VC dimension 2."""
        if not isinstance(self.rate, VC) or self.rate.dimension < 2:
            return None
        # The agnostic bound behind it holds for gaps up to 1/64, and fewer rows help no learner.
        sampling = min(1 / 64, sqrt(self.rate.dimension / (320 * self.sources * self._rows))) / 2
        return sampling + self.alpha / (16 * self._rows)

    @property
    def threshold(self) -> float:
        """The discrepancy that two sources may show in Algorithm 1. From 1 up, all pass."""
        return 2 * self._radius(self._rows)

    def rows_for(self, excess_risk: float, adversary: Adversary = "flexible_set") -> int:
        """The fewest rows a source at which Theorem 1's bound is at most `excess_risk`."""
        check_share("excess_risk", excess_risk)
        check_adversary(adversary)
        if self._upper(MOST_ROWS, adversary) > excess_risk:
            raise InputError(f"An excess risk of {excess_risk:g} needs over 10^18 rows. Raise it.")
        return bisect_left(
            range(MOST_ROWS), True, lo=1, key=lambda m: self._upper(m, adversary) <= excess_risk
        )

    def rows_to_catch(
        self, wrong_share: float, error_rate: float = 0.2, classes: int = 2
    ) -> int | None:
        """About the rows a source at which the default filter rejects that share of wrong labels.

        `error_rate` is a good model's on clean rows. This is an estimate, not a theorem. It is None
        where no number is enough: the share is too small to matter, or the model only guesses.
        """
        check_whole("classes", classes, least=2, most=10**9)
        if not (0 < wrong_share <= 1 and 0 <= error_rate < 1):
            raise InputError("`wrong_share` and `error_rate` are shares. For 25%, give 0.25.")
        return rows_needed(wrong_share, self.sources, error_rate, classes, self.delta)

    def to_dict(self) -> dict[str, float]:
        names = ["fixed_set", "flexible_set", "lower_merged", "lower_any_learner", "lower_agnostic"]
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def _rows(self) -> int:
        if self.rows is None:
            raise InputError("The bounds depend on the rows of each source. Give `rows`.")
        return self.rows

    @property
    def _rate(self) -> DistributionFree:
        if self.rate is None:
            raise InputError(f"The bounds depend on the size of the class. {_either_size()}")
        return self.rate

    def _radius(self, rows: int) -> float:
        return self._rate.deviation(rows, rows, log(self.delta) - log(2 * self.sources))

    def _upper(self, rows: int, adversary: Adversary) -> float:
        clean_rows = (self.sources - self.corrupt) * rows
        log_delta = pooled_log_delta(self.delta, self.sources, self.corrupt, adversary)
        pooled = self._rate.deviation(clean_rows, clean_rows, log_delta)
        return min(1.0, sum(theorem_terms(pooled, self._radius(rows), self.alpha).values()))


def _either_size() -> str:
    rules, dimension = option("hypotheses"), option("vc_dimension")
    return f"Give either its number of rules ({rules}) or its VC dimension ({dimension})."


def plan(
    sources: int,
    corrupt: int,
    rows: int | None = None,
    hypotheses: int | None = None,
    *,
    vc_dimension: int | None = None,
    delta: float = 0.05,
) -> Plan:
    """The paper's bounds, for a finite class of `hypotheses` rules or one of `vc_dimension`.

    `rows` may be left out where they are what you ask for.
    """
    check_whole("sources", sources, most=MOST_SOURCES)
    check_minority(corrupt, sources)
    check_share("delta", delta)
    if rows is not None:
        check_whole("rows", rows, most=MOST_ROWS)
    if hypotheses is not None and vc_dimension is not None:
        raise InputError(f"The size of the class is given twice. {_either_size()}")
    finite = None if hypotheses is None else Hoeffding(hypotheses)
    rate = finite if vc_dimension is None else VC(vc_dimension)
    return Plan(int(sources), int(corrupt), rows and int(rows), rate, delta)
