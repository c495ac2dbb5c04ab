"""What a model file holds, and taking that from a fitted estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._learn.certificate import Certificate
from sourcevet._learn.mixing import mixed
from sourcevet._result import Audit
from sourcevet._table.kinds import Kind
from sourcevet._table.notation import Notation
from sourcevet._table.rows import Features, as_features
from sourcevet.model._cells import read_cells, respelled
from sourcevet.model._predictor import Predictor, Tagger

if TYPE_CHECKING:
    from sourcevet import pac


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """A rule, the audit of the sources behind it, and its certificate if it has one.

    `notations` says how the numbers and dates that it learned were written. Format 1 has none.
    `mixing` is the share of the probabilities that is spread evenly over the classes.
    """

    rule: Predictor | Tagger | pac.Stump
    audit: Audit
    certificate: Certificate | pac.Certificate | None = None
    notations: Mapping[str, Notation] | None = None
    mixing: float = 0.0

    @classmethod
    def of(cls, model: Any) -> SavedModel:
        """From a fitted vetted estimator with the default model, or the exact filter's result."""
        from sourcevet import pac

        rule: object
        if isinstance(model, pac.Solution):
            rule, audit, certificate = model.rule, model.audit, model.certificate
        elif hasattr(model, "audit_"):
            rule = getattr(model, "rule_", getattr(model, "estimator_", None))
            audit, certificate = model.audit_, model.certificate_
        else:
            raise InputError("Pass a VettedClassifier or VettedRegressor, after calling its `fit`.")
        if isinstance(rule, pac.Stump):
            return cls(rule, audit, certificate, {})
        mixing = getattr(model, "mixing_", 0.0)
        if not isinstance(rule, Tagger):
            return cls(_predictor(rule), audit, certificate, _predictor(rule).notations, mixing)
        parts = [_predictor(each) for each in rule.estimators_]
        tags = replace(rule, estimators_=[replace(each, notations=None) for each in parts])
        return cls(tags, audit, certificate, parts[0].notations, mixing)

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """How each column that the rule needs is read."""
        rule = self._reader
        if isinstance(rule, Predictor):
            return {name: rule.encoder.kinds[name] for name in rule.needs}
        return {} if rule.column is None else {rule.column: rule.kind}

    @property
    def levels(self) -> Mapping[str, list[str]]:
        """The values of each category column that the rule knows."""
        rule = self._reader
        if isinstance(rule, Predictor):
            return rule.encoder.levels
        return {name: [rule.value] for name in self.kinds} if isinstance(rule.value, str) else {}

    @property
    def classes(self) -> NDArray | None:
        """The classes or tags that the columns of `predict_proba` stand for, if it has any."""
        if isinstance(self.rule, Tagger):
            return self.rule.classes_
        return self.rule.classes if isinstance(self.rule, Predictor) else None

    def predict(self, X: Any) -> NDArray:
        if isinstance(self.rule, Predictor):
            return replace(self.rule, notations=self.notations).predict(X)
        return self.rule.predict(self._read(X))

    def predict_proba(self, X: Any) -> NDArray:
        if isinstance(self.rule, Predictor):
            chances = replace(self.rule, notations=self.notations).predict_proba(X)
            return mixed(chances, self.mixing, chances.shape[1])
        if isinstance(self.rule, Tagger):
            return mixed(self.rule.predict_proba(self._read(X)), self.mixing, 2)
        raise InputError("The exact filter's rule gives labels only, and no probabilities.")

    def unseen(self, X: pd.DataFrame) -> dict[str, int]:
        """For each category column with levels that the model does not know, how many rows."""
        return self._reader.unseen(X) if isinstance(self._reader, Predictor) else {}

    @property
    def _reader(self) -> Predictor | pac.Stump:
        return self.rule.estimators_[0] if isinstance(self.rule, Tagger) else self.rule

    def _read(self, X: Any) -> Features:
        if isinstance(rule := self._reader, Predictor):
            return replace(rule, notations=self.notations).read(X)
        X = as_features(X)
        if not isinstance(X, pd.DataFrame) or not self.kinds.keys() <= set(X.columns):
            return X
        X = read_cells(X, self.kinds, self.notations or {})
        return X if self.notations is None else respelled(X, self.levels)

    def __repr__(self) -> str:
        return f"Model: {self.rule}.\n{self.audit.conclusion}\n{self.certificate or ''}".strip()


def _predictor(estimator: Any) -> Predictor:
    if not isinstance(predictor := getattr(estimator, "predictor_", None), Predictor):
        raise InputError(
            "A model file holds the default model or a decision stump, not "
            f"{type(estimator).__name__}. Fit with estimator=None, or keep this model with joblib."
        )
    return predictor
