"""A finite list of predictors, under any loss in [0, 1]."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import pdist, squareform

from sourcevet._errors import InputError
from sourcevet._wording import count
from sourcevet.pac._hypotheses import ROUNDING, HypothesisClass, Minimum, Rule, Tick, check_work
from sourcevet.pac._rates import Hoeffding
from sourcevet.pac._sample import Sample

MOST_WORK = 1e11


@dataclass(frozen=True)
class Member:
    """The predictor at `index` of a finite class."""

    index: int
    predictor: Any

    def predict(self, X: Any) -> NDArray:
        return np.asarray(getattr(self.predictor, "predict", self.predictor)(X))

    def __str__(self) -> str:
        return f"predictor {self.index}"


class Finite(HypothesisClass):
    """Predictors that were chosen before the data was seen.

    Each is a function of X, or has a `predict` method. `loss(y, predicted)` gives one value in
    [0, 1] for each row; the default is the 0-1 loss.
    """

    def __init__(
        self,
        predictors: Iterable[Any],
        loss: Callable[[NDArray, NDArray], ArrayLike] | None = None,
    ) -> None:
        self.members = tuple(Member(*each) for each in enumerate(predictors))
        self.loss = loss
        usable = [callable(getattr(m.predictor, "predict", m.predictor)) for m in self.members]
        if not (usable and all(usable)):
            raise InputError("pac.Finite needs one or more functions of X, or fitted models.")

    @property
    def counts_errors(self) -> bool:
        return self.loss is None

    def rate(self, sample: Sample) -> Hoeffding:
        return Hoeffding(len(self.members))

    def losses(self, rule: Rule, sample: Sample) -> NDArray[np.float64]:
        y, predicted = sample.rows.y.to_numpy(), rule.predict(sample.X)
        if predicted.shape[:1] != y.shape or (self.loss is None and predicted.ndim != 1):
            raise InputError(
                f"For {count(len(y), 'row')}, {rule} gave the shape {predicted.shape}. "
                "It must give one prediction for each row."
            )
        losses = np.asarray(self.loss(y, predicted) if self.loss else y != predicted, dtype=float)
        if losses.shape != y.shape or not np.all((losses >= 0) & (losses <= 1)):
            raise InputError(
                f"The loss must give one value from 0 to 1 for each row, but for {rule} it did "
                "not. Scale or clip it, as in np.minimum(1, abs(y - predicted) / 10)."
            )
        return losses

    def minimise(self, sample: Sample, weights: NDArray[np.float64]) -> Minimum:
        sums = np.array([weights @ self.losses(member, sample) for member in self.members])
        first = np.argmax(sums <= sums.min() + ROUNDING)
        return Minimum(self.members[first], float(sums[first]))

    def discrepancies(self, sample: Sample, tick: Tick) -> NDArray[np.float64]:
        sources, size = len(sample.ids), len(self.members)
        job = f"A list of {count(size, 'predictor')} on {count(sources, 'source')}"
        check_work(size * (sources**2 + 10 * len(sample)), MOST_WORK, job, "List fewer")
        risks = np.empty((sources, size))
        for member in self.members:
            risks[:, member.index] = sample.means(self.losses(member, sample))
            tick(member.index + 1, size)
        return squareform(pdist(risks, "chebyshev"))

    def __repr__(self) -> str:
        return f"Finite({count(len(self.members), 'predictor')})"
