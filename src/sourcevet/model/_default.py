"""The default model, as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sourcevet._arguments import as_seed
from sourcevet._errors import InputError
from sourcevet._learn.fitting import as_labels, as_target, as_weights, record_columns
from sourcevet._table.form import in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import as_features, take
from sourcevet._wording import count
from sourcevet.model._targets import Targets
from sourcevet.model._training import fit_predictor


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
        self.predictor_ = fit_predictor(features, targets, classes, self.kinds, seed)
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
