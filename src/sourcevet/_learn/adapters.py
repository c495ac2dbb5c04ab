"""Let a classifier learn labels that it would not take as they are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

from sourcevet._errors import InputError
from sourcevet._learn.wrapping import fit_weighted, take_as_given


def fit_classes(
    learner: Any, X: Any, y: NDArray, weights: NDArray | None, arguments: Mapping[str, Any]
) -> Any:
    """Fit on labels from 0 to k - 1, of which some may have been lost with their sources."""
    try:
        return fit_weighted(learner, X, y, weights, arguments)
    except ValueError:  # no tag says that an estimator refuses a gap, as XGBoost does
        classes, numbers = np.unique(y, return_inverse=True)
        if np.array_equal(classes, np.arange(len(classes))):
            raise
    by_number = {
        name: {number: value.get(label, 1) for number, label in enumerate(classes)}
        for name, value in learner.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    learner = clone(learner).set_params(**by_number)
    if pairs := arguments.get("eval_set"):
        arguments = {**arguments, "eval_set": [_numbered(a, b, classes) for a, b in pairs]}
    return Renumbered(fit_weighted(learner, X, numbers, weights, arguments), classes)


def _numbered(X: Any, y: Any, classes: NDArray) -> tuple[Any, NDArray]:
    known = np.flatnonzero(np.isin(y, classes))
    return take_as_given(X, known), np.searchsorted(classes, np.asarray(y)[known])


@dataclass(frozen=True, eq=False)
class Renumbered:
    """A fitted `estimator` that knows each of `classes_` by its position."""

    estimator: Any
    classes_: NDArray

    def predict(self, X: Any) -> NDArray:
        return self.classes_[np.asarray(self.estimator.predict(X), dtype=np.intp)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "estimator":  # as asked while unpickling
            raise AttributeError(name)
        return getattr(self.estimator, name)


@dataclass(frozen=True, eq=False)
class Tagger:
    """Predicts sets of `classes_`, as sorted tuples.

    `estimators_` is one multi-output estimator, or a binary one for each tag that is `learned`. A
    tag that all training rows have, or none, is predicted as it `always` was.
    """

    classes_: NDArray
    learned: NDArray[np.bool_]
    always: NDArray[np.bool_]
    estimators_: list[Any]

    @classmethod
    def fit(
        cls,
        classes: NDArray,
        learner: Any,
        X: Any,
        y: NDArray,
        weights: NDArray | None,
        arguments: Mapping[str, Any],
    ) -> Tagger:
        has = indicators(y, classes)
        share = has.mean(axis=0)
        learned = (share > 0) & (share < 1)
        if not learned.any():
            raise InputError("Every kept row has the same tags, so there is nothing to learn.")
        wanted, tags = has[:, learned].astype(int), get_tags(learner)
        able = tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", False)
        together = not tags.target_tags.single_output or (able and learned.sum() > 1)
        fitted = [
            fit_weighted(clone(learner), X, target, weights, arguments)
            for target in ([wanted] if together else wanted.T)
        ]
        return cls(classes, learned, share == 1, fitted)

    def predict(self, X: Any) -> NDArray:
        has = self._columns([each.predict(X) for each in self.estimators_]) > 0.5
        return pd.Series(
            [tuple(self.classes_[row].tolist()) for row in has], dtype=object
        ).to_numpy()

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each of `classes_`, the chance that the row has it."""
        chances = [each.predict_proba(X) for each in self.estimators_]
        if len(chances) < self.learned.sum() and not isinstance(chances[0], list):
            return self._columns(chances)
        pairs = chances[0] if isinstance(chances[0], list) else chances
        return self._columns([pair[:, -1] for pair in pairs])

    def _columns(self, parts: list[Any]) -> NDArray[np.float64]:
        values = np.column_stack([p.toarray() if sparse.issparse(p) else p for p in parts])
        columns = np.tile(self.always.astype(float), (len(values), 1))
        columns[:, self.learned] = values
        return columns


def indicators(sets: NDArray, classes: NDArray) -> NDArray[np.bool_]:
    """Rows by `classes`: whether the row's set holds the tag."""
    codes, distinct = pd.factorize(sets)
    return np.array([np.isin(classes, tags) for tags in distinct])[codes]
