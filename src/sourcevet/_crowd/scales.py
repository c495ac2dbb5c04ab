"""Grades on a long scale, such as 0 to 10 or 0 to 100, as rounded amounts.

Sources seldom give the very same grade there, so counting exact matches learns little. With the
true amount t normal, as `amounts` finds it, P(grade k) = P(k - 1/2 < t < k + 1/2).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sourcevet._crowd.amounts import Amounts
from sourcevet._crowd.answers import Answers, Inference


@dataclass(frozen=True)
class Scale:
    amounts: Amounts
    grades: int

    @classmethod
    def fit(cls, answers: Answers, grades: int, **options: Any) -> Scale:
        """`options` are those of `Amounts.fit`."""
        return cls(Amounts.fit(_as_amounts(answers), **options), grades)

    def infer(self, answers: Answers) -> Inference:
        """Confidence and doubt are as for amounts, since the exact grade is seldom knowable."""
        found = self.amounts.infer(_as_amounts(answers))
        label = np.rint(found.label).clip(0, self.grades - 1).astype(np.intp)
        return found._replace(label=label, others=self._rounded(*found.others.T), extra={})

    def _rounded(self, mean: NDArray, deviation: NDArray) -> NDArray:
        cuts = np.arange(self.grades - 1) + 0.5
        below = ndtr((cuts - mean[:, None]) / np.maximum(deviation, 1e-6)[:, None])
        return np.diff(below, prepend=0, append=1)


def _as_amounts(answers: Answers) -> Answers:
    prior = answers.prior
    if prior is not None:
        grades = np.arange(prior.shape[1])
        mean = prior @ grades
        prior = np.column_stack([mean, np.sqrt(np.maximum(prior @ grades**2 - mean**2, 0))])
    return replace(answers, target=1.0 * answers.target, gold=1.0 * answers.gold, prior=prior)
