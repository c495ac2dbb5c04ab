"""What the estimator is trained on: which rows, with which labels, and how much each one weighs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._errors import InputError
from sourcevet._result import Audit
from sourcevet._table.rows import Rows

# Weights do not reach a pipeline's scalers and encoders, so lighter rows than this are thinned.
LIGHTEST = 0.1


@dataclass(frozen=True)
class TrainingSet:
    """`rows` are positions in the table. Every weight is positive."""

    rows: NDArray[np.intp]
    labels: pd.Series
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Rows, audit: Audit, hidden: NDArray[np.bool_]) -> TrainingSet:
        """The kept rows, at the audit's weights. Rows of an item get its consensus.

        So an item weighs as much as its answers that can be believed.
        """
        weights = np.asarray(audit.keep if audit.weights is None else audit.weights, dtype=float)
        chosen = np.flatnonzero((weights > 0) & ~hidden)
        labels, weights = rows.y.iloc[chosen], weights[chosen]
        if audit.consensus is not None and rows.items is not None:
            item = audit.consensus.index.get_indexer(rows.items.iloc[chosen])
            agreed = labels.to_numpy(object, copy=True)
            agreed[item >= 0] = audit.consensus["label"].to_numpy(object)[item[item >= 0]]
            labels = pd.Series(agreed)
            soft = audit.agreement is not None and audit.probabilities is not None
            if soft and audit.task == "classification":
                return cls(chosen, labels, weights)._softened(item, audit.probabilities)
        return cls(chosen, labels, weights)

    def _softened(self, item: NDArray[np.intp], probabilities: pd.DataFrame) -> TrainingSet:
        """Each row of an item once for every likely class, with that share of its weight."""
        chances = probabilities.to_numpy()
        likely = sparse.csr_array(chances * (chances >= LIGHTEST * chances.max(axis=1)[:, None]))
        alone, named = np.flatnonzero(item < 0), np.flatnonzero(item >= 0)
        cells = likely[item[named]].tocoo()
        at = np.append(alone, named[cells.row])
        shares = np.append(np.ones(len(alone)), cells.data / cells.sum(axis=1)[cells.row])
        labels = np.append(
            self.labels.to_numpy()[alone], probabilities.columns.to_numpy(object)[cells.col]
        )
        order = np.argsort(at, kind="stable")
        weights = (self.weights[at] * shares)[order]
        return TrainingSet(self.rows[at[order]], pd.Series(labels[order]), weights)

    def only(self, chosen: NDArray[np.bool_]) -> TrainingSet:
        return TrainingSet(self.rows[chosen], self.labels[chosen], self.weights[chosen])

    def thinned(self, weighable: bool, rng: np.random.Generator) -> TrainingSet:
        """Drop light rows at random and raise the rest, which keeps each row's expected weight.

        For an estimator that is not `weighable`, the rows that remain all weigh 1.
        """
        heaviest = self.weights.max(initial=0)
        floor = heaviest * (LIGHTEST if weighable else 1)
        left = self.only(rng.random(len(self.rows)) * floor < self.weights)
        raised = np.maximum(left.weights, floor)
        return replace(left, weights=raised if weighable else np.ones_like(raised))

    def times(self, sample_weight: NDArray[np.float64]) -> TrainingSet:
        """With the user's weights, of which there is one for each row of the table."""
        weights = self.weights * sample_weight[self.rows]
        if not weights.any():
            raise InputError("Every kept row has a weight of zero. Give some a positive weight.")
        return replace(self, weights=weights).only(weights > 0)
