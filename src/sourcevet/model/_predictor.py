"""Fitted models as plain data. They predict by the same code before and after they are saved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._errors import InputError
from sourcevet._linear import Linear, blocks
from sourcevet._table.encoding import Design, Encoder
from sourcevet._table.kinds import as_text
from sourcevet._table.notation import Notation
from sourcevet._table.rows import Features, as_features, take
from sourcevet._wording import closest, listing, quote
from sourcevet.model._cells import read_cells, respelled
from sourcevet.model._targets import log_probabilities, outputs
from sourcevet.model._trees import Trees


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A row's scores are those of `linear`, on `design`, plus those of `trees`.

    Beside text, the trees' first columns are the scores of `digest`, another linear model.
    `width` counts the columns that it was fitted on, and `classes` is None for regression.
    `notations` says how its numbers and dates were written, which format 1 files do not record.
    """

    encoder: Encoder
    width: int
    classes: NDArray | None
    design: Design | None = None
    linear: Linear | None = None
    trees: Trees | None = None
    digest: Linear | None = None
    notations: Mapping[str, Notation] | None = None

    @property
    def kind(self) -> str:
        """'linear', 'trees' or 'linear and trees'."""
        return "linear" if not self.trees else "linear and trees" if self.design else "trees"

    @property
    def needs(self) -> list[str]:
        """The columns that a table must have."""
        return [name for name, kind in self.encoder.kinds.items() if kind != "ignored"]

    def predict(self, X: Any) -> NDArray:
        if self.classes is None:
            return np.concatenate([[], *(scores[:, 0] for scores in self._scores(X))])
        best = [self._probabilities(scores).argmax(axis=1) for scores in self._scores(X)]
        return self.classes[np.concatenate([np.zeros(0, np.intp), *best])]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        if self.classes is None:
            raise InputError("This model predicts numbers, so it has no probabilities.")
        none = np.zeros((0, len(self.classes)))
        return np.vstack([none, *map(self._probabilities, self._scores(X))])

    def read(self, X: Any) -> Features:
        """The model's columns, with their cells read as those that it learned were."""
        features = self._match(X)
        if not isinstance(features, pd.DataFrame):
            return features
        features = read_cells(features, self.encoder.kinds, self.notations or {})
        return features if self.notations is None else respelled(features, self.encoder.levels)

    def unseen(self, X: pd.DataFrame) -> dict[str, int]:
        """For each category column with levels that the model does not know, how many rows."""
        rows = {
            name: int((~as_text(X[name]).dropna().isin(levels)).sum())
            for name, levels in self.encoder.levels.items()
        }
        return {name: number for name, number in rows.items() if number}

    def _probabilities(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.classes is not None and len(self.classes) == 1:
            return np.ones_like(scores)
        return np.exp(log_probabilities(scores))

    def _scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        features = self.read(X)
        width = outputs(None if self.classes is None else len(self.classes))
        level_counts = [len(levels) for levels in self.encoder.levels.values()]
        for rows in blocks(features.shape[0], max(width, len(self.encoder.kinds))):
            encoded = self.encoder.encode(self._as_fitted(take(features, rows)))
            dense, matrix = encoded.dense, self.design.matrix(encoded) if self.design else None
            scores = self.linear.scores(matrix) if self.linear else np.zeros((len(dense), width))
            if self.digest:
                dense = np.hstack([self.digest.scores(matrix), dense])
            if self.trees:
                scores += self.trees.scores(dense, level_counts)
            yield scores

    def _match(self, X: Any) -> Features:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        features, names = as_features(X), list(self.encoder.kinds)
        if isinstance(features, pd.DataFrame) and _has_names(X) and names:
            missing = [name for name in self.needs if name not in features.columns]
            if not missing:
                return features
            if names != position_names(len(names)):
                spare = [name for name in features.columns if name not in self.encoder.kinds]
                close = closest(missing[0], spare)
                hint = f" Is {quote(close)} meant to be {quote(missing[0])}?" if close else ""
                raise InputError(
                    f"The model needs columns that this table lacks: {listing(missing)}.{hint} "
                    "Add or rename them. Their cells may be empty."
                )
        if features.shape[1] != self.width:
            raise InputError(
                f"X has {features.shape[1]} features, but sourcevet is expecting {self.width} "
                "features as input. Pass the columns that the model was fitted on."
            )
        if isinstance(features, pd.DataFrame) and names:
            return features.set_axis(names, axis="columns")
        return features

    def _as_fitted(self, features: Features) -> Features:
        """A table for a model that was fitted on one, and otherwise a sparse matrix."""
        if isinstance(features, pd.DataFrame):
            return features if self.encoder.kinds else sparse.csr_array(features.to_numpy(float))
        if self.encoder.kinds:
            return pd.DataFrame(features.toarray(), columns=list(self.encoder.kinds))
        return features

    def __str__(self) -> str:
        return self.kind

    def __repr__(self) -> str:
        return f"Predictor({self.kind})"


@dataclass(frozen=True, eq=False)
class Tagger:
    """Predicts sets of `classes_`, as sorted tuples.

    `estimators_` is one multi-output estimator, or a binary one for each tag that is `learned`. A
    tag that all training rows have, or none, is predicted as it `always` was. In a saved model
    the estimators are a `Predictor` for each tag, and take cells that have been read.
    """

    classes_: NDArray
    learned: NDArray[np.bool_]
    always: NDArray[np.bool_]
    estimators_: list[Any]

    def predict(self, X: Any) -> NDArray:
        has = self._columns([each.predict(X) for each in self.estimators_]) > 0.5
        sets = [tuple(self.classes_[row].tolist()) for row in has]
        return pd.Series(sets, dtype=object).to_numpy()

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

    def __str__(self) -> str:
        return f"one for each of {len(self.classes_):,} tags"


def position_names(width: int) -> list[str]:
    """What `as_features` calls the columns of an array."""
    return [f"x{column}" for column in range(width)]


def _has_names(X: Any) -> bool:
    return hasattr(X, "collect") or hasattr(X, "columns")
