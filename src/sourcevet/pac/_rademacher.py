"""The data-dependent rate of eq. 51, made two-sided, estimated by Monte Carlo, and capped.

For random signs sigma and the rows' weights w, let Rad_A = E sup_h sum w sigma loss(h) over the
sources A. Let Est_A be the mean over J draws of sup_h sum w sigma (1/2 - loss(h)), whose
expectation is Rad_A as the signs are symmetric. With t_A = sqrt(log(4 / delta) / 2 n_A),

    s(A, delta) = 2 (Est_A + t_A / sqrt(J)) + 3 t_A.

Proof. One row moves each of sup(R - R_A), sup(R_A - R) and Rad_A by at most its w, and one sign
moves Est_A by at most w / J. By McDiarmid's inequality, each of these fails with probability at
most delta / 4:

    sup(R - R_A) <= E sup(R - R_A) + t_A        E Rad_A <= Rad_A + t_A
    sup(R_A - R) <= E sup(R_A - R) + t_A        Rad_A <= Est_A + t_A / sqrt(J)

By symmetrisation, both expected suprema are at most 2 E Rad_A. Eq. 51 has log(2 / delta) because
it counts one side and knows Rad_A exactly.

The clean set is unknown. By Jensen's inequality, terms with independent signs cannot lower an
expected supremum, so k Rad_A <= |T| Rad_T for any k of the sources T that pass, and

    s* = 2 (|T| / k) (Est_T + t_T / sqrt(J)) + 3 max_A t_A.

The first three events are needed for each set that could be preserved, and the fourth once, for T.
T may hold corrupt rows, so its signs must be unknown to the adversary.

The smaller of two rates, each at delta / 2, is a rate. Without that cap it is the rate of
Corollaries 2 and 3, which is valid, but which an adversary can make vacuous.
"""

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
