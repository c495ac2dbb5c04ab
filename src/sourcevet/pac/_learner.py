"""Any scikit-learn classifier, through the label-flipping reduction. Approximate.

With two classes, an error on a flipped label is a right answer on the true one. So fitting one
source's rows together with the other's flipped rows seeks the rule that tells them furthest
apart. A learner need not find it, so the result only bounds the discrepancy from below. Clean
sources still pass, but the certificate's proof needs the true discrepancy.

Without a VC dimension, each pair's two rules are fitted on every second row and scored on the
others, at least m / 2 of each source. A clean source is scored on at most 4(N - 1) rules from clean
pairs, which are independent of those rows. So Hoeffding's rate for that many rules and rows lets
all clean sources pass with probability at least 1 - delta / 2, for any learner.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from sourcevet._errors import InputError
from sourcevet._wording import count
from sourcevet.pac._hypotheses import (
    DistributionFree,
    HypothesisClass,
    Minimum,
    Rule,
    Tick,
    check_work,
    labels_at,
    pairwise,
)
from sourcevet.pac._rates import VC, Hoeffding
from sourcevet.pac._sample import Sample
from sourcevet.pac._stumps import Stump

MOST_FITS = 100 * 99


@dataclass(frozen=True)
class Learner(HypothesisClass):
    """The rules that `estimator` can fit, for two classes. It gets no certificate.

    Clean sources still pass. With `vc_dimension`, the filter fits and scores on the same rows and
    uses the VC rate. Without it, the filter fits on half of each source and scores on the other
    half, so that a learner that memorises rows accuses nobody.
    """

    estimator: Any
    vc_dimension: int | None = None

    def __post_init__(self) -> None:
        if not all(hasattr(self.estimator, name) for name in ("fit", "predict", "get_params")):
            raise InputError("pac.Learner needs a scikit-learn classifier.")

    @property
    def exact(self) -> bool:
        return False

    def rate(self, sample: Sample) -> DistributionFree:
        if self.vc_dimension is None:
            # Two fits for each other source, under either numbering of the classes.
            return HeldOut(4 * (len(sample.ids) - 1))
        return VC(self.vc_dimension)

    def minimise(self, sample: Sample, weights: NDArray[np.float64]) -> Minimum:
        rule = self._fit(sample, weights)
        return Minimum(rule, float(weights @ self.losses(rule, sample)))

    def discrepancies(self, sample: Sample, tick: Tick) -> NDArray[np.float64]:
        sources = len(sample.ids)
        job = f"Fitting a learner to every pair of {count(sources, 'source')}"
        check_work(sources * (sources - 1), MOST_FITS, job, "Use pac.Stumps")
        if self.vc_dimension is None:
            return pairwise(sample, self._held_out_gap, tick)
        return super().discrepancies(sample, tick)

    def _held_out_gap(self, pair: Sample) -> float:
        held = np.zeros(len(pair), dtype=bool)
        for rows in pair.positions:
            held[rows[::2]] = True
        rules = [self._fit(pair, pair.weights(signs) * ~held) for signs in ([1, -1], [-1, 1])]
        risks = [pair.means(self.losses(rule, pair) * held) / pair.means(held) for rule in rules]
        return float(max(abs(first - second) for first, second in risks))

    def _fit(self, sample: Sample, weights: NDArray[np.float64]) -> Rule:
        if len(sample.classes) > 2:
            raise InputError(
                f"Flipping labels needs two classes, and there are {len(sample.classes):,}. "
                "Use pac.Stumps or pac.Cells."
            )
        rows = np.flatnonzero(weights)
        y, sizes = (sample.label ^ (weights < 0))[rows], np.abs(weights[rows])
        if len(np.unique(y)) < 2:
            only = sample.classes[y.max(initial=0)]
            return Stump(None, None, only, only)
        X = sample.X.iloc[rows] if isinstance(sample.X, pd.DataFrame) else sample.X[rows]
        weighted = has_fit_parameter(self.estimator, "sample_weight")
        options = {"sample_weight": sizes / sizes.mean()} if weighted else {}
        return Fitted(clone(self.estimator).fit(X, y, **options), sample.classes)


@dataclass(frozen=True)
class Fitted:
    """A fitted `estimator`, which predicts positions in `classes`."""

    estimator: Any
    classes: tuple[Any, ...]

    def predict(self, X: Any) -> NDArray:
        return labels_at(self.classes, self.estimator.predict(X))

    def __str__(self) -> str:
        return f"a fitted {type(self.estimator).__name__}"


@dataclass(frozen=True)
class HeldOut(DistributionFree):
    """Hoeffding's rate on the half of a source that none of its `rules` was fitted to."""

    rules: int

    def deviation(self, effective: float, rows: float, log_delta: float) -> float:
        return Hoeffding(self.rules).deviation(effective / 2, rows / 2, log_delta)

    @property
    def assumption(self) -> str:
        return "The learner was chosen before the data was seen."
