"""The default model as scikit-learn estimators, which fit a `Predictor` to a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sourcevet._arguments import as_seed
from sourcevet._errors import InputError
from sourcevet._learn.fitting import as_labels, as_target, as_weights, record_columns
from sourcevet._linear import Linear
from sourcevet._table.encoding import Design, Encoder, limits
from sourcevet._table.form import in_memory
from sourcevet._table.kinds import Kind, column_kinds
from sourcevet._table.rows import Features, Rows, as_features, take
from sourcevet._table.schema import Schema
from sourcevet._wording import count
from sourcevet.model._cells import learn_cells
from sourcevet.model._choosing import Contest, Parts, fold_numbers
from sourcevet.model._predictor import Predictor, position_names
from sourcevet.model._targets import Targets, fit_linear

FEWEST_ROWS_TO_CHOOSE = 50
TINY_DATA_PENALTY = 0.05
MOST_WEIGHTS = 4_000_000


class _Default(BaseEstimator):
    def __init__(self, *, kinds: Mapping[str, Kind] | None = None, random_state: Any = 0) -> None:
        self.kinds = kinds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = in_memory(X)
        features, target = as_features(X), as_target(y)
        record_columns(self, X, features)
        if len(target) != features.shape[0]:
            raise InputError(
                f"X has {count(features.shape[0], 'row')} but `y` has {len(target):,}. "
                "Give one label for each row."
            )
        if missing := int(target.isna().sum()):
            raise InputError(f"`y` is missing in {count(missing, 'row')}. Leave those rows out.")
        labels, weights = as_labels(target, self), as_weights(sample_weight, len(target))
        if not weights.all():
            used = np.flatnonzero(weights)
            features, labels, weights = take(features, used), labels[used], weights[used]
        classes = None
        if is_classifier(self):
            classes, labels = np.unique(labels, return_inverse=True)
            self.classes_ = classes
        targets = Targets(labels, weights, None if classes is None else len(classes))
        seed = as_seed(self.random_state)
        self.predictor_ = _fit_predictor(features, targets, classes, self.kinds, seed)
        return self

    def predict(self, X: Any) -> NDArray:
        check_is_fitted(self, "predictor_")
        return self.predictor_.predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class DefaultClassifier(ClassifierMixin, _Default):
    """Logistic regression, boosted trees or their average, whichever suits held-out rows best.

    It takes a table as it comes: numbers, categories, dates, text and missing values, or a sparse
    matrix. It does not vet sources: `VettedClassifier` does, and then fits this.

    Parameters
    ----------
    kinds
        How to read a column, by name, where the guess is wrong.
    random_state
        Picks the held-out rows.

    Attributes
    ----------
    predictor_
        The fitted model. Its `kind` says which was chosen, and `encoder.kinds` how each column
        was read.
    """

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "predictor_")
        return self.predictor_.predict_proba(X)


class DefaultRegressor(RegressorMixin, _Default):
    """Ridge regression, boosted trees or their average. See `DefaultClassifier`."""


def _fit_predictor(
    X: Features,
    targets: Targets,
    classes: NDArray | None,
    given_kinds: Mapping[str, Kind] | None,
    seed: int,
) -> Predictor:
    """Every class must occur, and every weight be positive."""
    X = _as_table_if_narrow(X)
    rows = Rows(X, pd.Series(targets.values), pd.Series(np.zeros(len(targets), np.intp)))
    schema = Schema.of(rows, "regression" if classes is None else "classification", given_kinds)
    if len(schema.ignored) == len(schema.kinds):  # a lone counter is all there is to go by
        schema = replace(schema, kinds=column_kinds(X, given_kinds))
    kinds, items, twins = dict(schema.kinds), schema.case_numbers(rows), schema.identity(X)
    X, notations = learn_cells(X, kinds) if isinstance(X, pd.DataFrame) else (X, {})
    encoder = _fit_encoder(X, kinds, targets.outputs)
    encoded = encoder.encode(X)
    # Scaling looks at distinct rows, so that repeating a row is the same as weighting it.
    firm = np.unique(twins[targets.firm], return_index=True)[1]
    design = Design.fit(encoder, encoded.take(targets.firm[firm]), reach=1.0)
    matrix = design.matrix(encoded)

    targets, centre, spread = _standardised(targets)
    fold_of = fold_numbers(items, targets, seed)
    if targets.classes == 1:
        parts = Parts(Linear(np.zeros((matrix.shape[1], 1)), np.zeros(1)))
    elif items.max() + 1 < FEWEST_ROWS_TO_CHOOSE or fold_of.max() < 0:
        penalty = TINY_DATA_PENALTY * len(targets) / len(pd.unique(twins))
        parts = Parts(fit_linear(matrix, targets, penalty))
    else:
        columns = encoded.dense, design.level_counts, len(design.idf) > 0
        parts = Contest(matrix, *columns, targets, fold_of, seed).winner()
    parts = _in_units(parts, centre, spread)
    used = design if parts.linear or parts.digest else None
    return Predictor(encoder, X.shape[1], classes, used, *parts, notations)


def _as_table_if_narrow(X: Features) -> Features:
    """A sparse matrix of few columns holds measurements, not words, and trees should see them."""
    if isinstance(X, pd.DataFrame) or X.shape[1] > 300 or X.shape[0] * X.shape[1] > 5e7:
        return X
    return pd.DataFrame(X.toarray().astype(np.float64), columns=position_names(X.shape[1]))


def _fit_encoder(X: Features, kinds: dict[str, Kind], outputs: int) -> Encoder:
    """With many classes, rare words and levels make way, which bounds the solver's memory."""
    room = MOST_WEIGHTS // outputs
    encoder = Encoder.fit(X, kinds, most_words=min(room, 100_000))
    most = max(20, room // max(1, len(encoder.levels)))
    return replace(encoder, levels={name: each[:most] for name, each in encoder.levels.items()})


def _standardised(targets: Targets) -> tuple[Targets, float, float]:
    """Weights of mean 1, and numbers of mean 0 and spread 1 with wild values pulled in."""
    targets = replace(targets, weights=targets.weights / targets.weights.mean())
    if targets.classes is not None:
        return targets, 0.0, 1.0
    values = np.clip(targets.values, *limits(targets.values[targets.firm], reach=3))
    centre, spread = float(values[targets.firm].mean()), float(values[targets.firm].std()) or 1.0
    return replace(targets, values=(values - centre) / spread), centre, spread


def _in_units(parts: Parts, centre: float, spread: float) -> Parts:
    """Undo `_standardised`. The centre is added to one part only."""
    linear = parts.linear and parts.linear.scaled(spread, centre)
    trees = parts.trees and parts.trees.scaled(spread, 0.0 if linear else centre)
    return Parts(linear, trees, parts.digest)
