"""The data-dependent rate of eq. 51, made two-sided, estimated by Monte Carlo, and capped."""

from __future__ import annotations

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from sourcevet._arguments import check_whole
from sourcevet._errors import InputError
from sourcevet.pac._hypotheses import HypothesisClass, Pool, Rate, effective_rows
from sourcevet.pac._sample import Sample


@dataclass(frozen=True)
class Rademacher(Rate):
    """2 R + 3 sqrt(log(4 / delta) / 2n), with R bounded from `draws` vectors of random signs.

    With `cap`, half of delta goes to the class's distribution-free rate and the smaller radius
    counts, so that a bad source cannot buy itself a wide one. The signs are fresh unless
    `random_state` is given: the certificate needs them to be unknown to the sources.
    """

    draws: int = 20
    cap: bool = True
    random_state: int | None = None

    def __post_init__(self) -> None:
        check_whole("draws", self.draws)
        if self.random_state is not None:
            check_whole("random_state", self.random_state, least=0)

    def radius(self, pool: Pool, log_delta: float) -> float:
        if not self.cap:
            return self._uncapped(pool, log_delta)
        half = log_delta - log(2)
        return min(self._uncapped(pool, half), pool.hypotheses.rate(pool.sample).radius(pool, half))

    def _uncapped(self, pool: Pool, log_delta: float) -> float:
        def slack(rows: float) -> float:
            # Four events share delta: the two sides, the sample's complexity, and the signs.
            return sqrt((log(4) - log_delta) / (2 * rows))

        sample, members = pool.sample.only(pool.members), pool.members.tolist()
        seed = None if self.random_state is None else [self.random_state, len(members), *members]
        complexity = self._average(pool.hypotheses, sample, np.random.default_rng(seed))
        complexity += slack(self.draws * effective_rows(sample.sizes))
        # More rows never lower an unnormalised Rademacher sum, so this covers any k members.
        return 2 * complexity * len(members) / pool.k + 3 * slack(pool.fewest_effective_rows)

    def _average(
        self, hypotheses: HypothesisClass, sample: Sample, rng: np.random.Generator
    ) -> float:
        """Eq. 49 for the loss minus 1/2, which has the same mean and half the range."""
        weights = sample.weights(1 / len(sample.ids))
        signed = (weights * rng.choice([-1, 1], len(sample)) for _ in range(self.draws))
        mean = np.mean([w.sum() / 2 - hypotheses.minimise(sample, w).loss for w in signed])
        return max(0.0, float(mean))

    def check(self, hypotheses: HypothesisClass, sample: Sample) -> None:
        if not hypotheses.exact:
            raise InputError(
                "A learner only bounds the Rademacher average from below, so clean sources could "
                "be rejected. Leave `rate` out."
            )

    @property
    def assumption(self) -> str:
        return "The class was fixed before the data was seen, and no source knew the random signs."
