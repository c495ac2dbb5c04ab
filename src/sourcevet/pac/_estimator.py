"""Algorithm 2 as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sourcevet._learn.fitting import as_labels, as_target, forget_fit, record_columns
from sourcevet._table.form import Form, in_memory
from sourcevet._table.rows import as_features, as_rows
from sourcevet.pac._algorithms import learn
from sourcevet.pac._certificate import Adversary
from sourcevet.pac._hypotheses import HypothesisClass, Rate


class ExactClassifier(ClassifierMixin, BaseEstimator):
    """The best rule of a class on the sources that pass Algorithm 1. See `pac.learn`.

    Attributes
    ----------
    rule_, certificate_, audit_
        The fitted rule, Theorem 1's bound for it, and the verdict on each source.
    selection_
        The pairwise discrepancies, thresholds and votes.
    """

    __metadata_request__fit: ClassVar = {"sources": True, "items": True}

    def __init__(
        self,
        hypotheses: HypothesisClass | None = None,
        *,
        rate: Rate | None = None,
        delta: float = 0.05,
        corrupt: int | None = None,
        adversary: Adversary = "flexible_set",
    ) -> None:
        self.hypotheses = hypotheses
        self.rate = rate
        self.delta = delta
        self.corrupt = corrupt
        self.adversary = adversary

    def fit(self, X: Any, y: Any, sources: Any = None, items: Any = None) -> Self:
        """`sources` gives each row's source. Without it this raises, and never trains unvetted."""
        forget_fit(self)
        X = in_memory(X)
        rows = as_rows(X, as_target(y), sources)
        record_columns(self, X, rows.X)
        labels = as_labels(rows.y[rows.usable], self)
        found = learn(X, rows.y, sources, items=items, **self.get_params(deep=False))
        self.rule_, self.selection_ = found.rule, found.selection
        self.certificate_, self.audit_ = found.certificate, found.audit
        self.classes_, self._form = np.unique(labels), Form.of(X, rows.X)
        return self

    def predict(self, X: Any) -> NDArray:
        check_is_fitted(self, "rule_")
        X = in_memory(X)
        features = as_features(X)
        table = features if Form.of(X, features).names else np.empty((0, features.shape[1]))
        validate_data(self, table, reset=False, skip_check_array=True)
        return self.rule_.predict(self._form.restore(features))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.classifier_tags.poor_score = True  # one stump cannot tell three classes apart
        return tags
