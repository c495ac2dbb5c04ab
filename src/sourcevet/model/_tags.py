"""Sets of tags, predicted by one model for each tag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet.model._predictor import Predictor


@dataclass(frozen=True, eq=False)
class TagPredictor:
    """For each of `classes`, a model of whether a row has that tag, or else whether all rows did.

    There is at least one model, and all of them were fitted on the same rows.
    """

    classes: NDArray
    parts: Sequence[Predictor | bool]

    @property
    def first(self) -> Predictor:
        return next(part for part in self.parts if isinstance(part, Predictor))

    def predict(self, X: Any) -> NDArray:
        sets = [tuple(self.classes[row].tolist()) for row in self.predict_proba(X) > 0.5]
        return pd.Series(sets, dtype=object).to_numpy()

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each of `classes`, the chance that the row has it. The cells must have been read."""
        chances = [
            replace(part, notations=None).predict_proba(X)[:, -1]
            if isinstance(part, Predictor)
            else np.full(X.shape[0], float(part))
            for part in self.parts
        ]
        return np.column_stack(chances)

    def __str__(self) -> str:
        return f"one for each of {len(self.classes):,} tags"
