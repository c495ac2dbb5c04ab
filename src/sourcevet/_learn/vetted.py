"""The course of a vetted fit: read the table, hold out, audit, train and certify."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from sourcevet._arguments import as_ids, as_seed, own_stream
from sourcevet._audit import check_options as check_audit_options
from sourcevet._errors import InputError
from sourcevet._learn import certifying
from sourcevet._learn.certificate import Certificate, check_options
from sourcevet._learn.fitting import as_labels, as_target, as_weights, forget_fit, record_columns
from sourcevet._learn.holdout import Holdout, audit_shown
from sourcevet._learn.training_set import TrainingSet
from sourcevet._learn.wrapping import (
    by_row,
    check_takes_weights,
    fit_weighted,
    seeded,
    take_as_given,
    takes_weights,
)
from sourcevet._result import Audit, Finding
from sourcevet._table.form import Blanks, in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.labels import has_tags, read_labels
from sourcevet._table.rows import Rows, as_rows, take
from sourcevet._table.schema import Schema
from sourcevet._table.table import Progress, quiet


class Vetted(BaseEstimator):
    """What `VettedClassifier` and `VettedRegressor` share. Their constructors set these."""

    estimator: Any
    certify: float | None
    random_state: Any
    trusted: Iterable[Hashable] | None
    max_bad: int | None
    delta: float
    kinds: Mapping[str, Kind] | None
    n_jobs: int | None
    reference: Any
    _default: ClassVar[type]

    # Routing then delivers these with no call to `set_fit_request`.
    __metadata_request__fit: ClassVar = {
        "sources": True,
        "items": True,
        "trusted": True,
        "sample_weight": True,
        "gold": True,
        "times": True,
        "reference": True,
    }

    def fit(
        self,
        X: Any,
        y: Any,
        sources: Any = None,
        items: Any = None,
        trusted: Iterable[Hashable] | None = None,
        sample_weight: Any = None,
        *,
        gold: Any = None,
        times: Any = None,
        reference: Any = None,
        progress: Progress | None = None,
        **fit_params: Any,
    ) -> Self:
        """Audit the sources, and fit a clone of the estimator on the kept rows, at their weights.

        Parameters
        ----------
        sources
            The id of each row's source. It is required, so that a slip cannot train unvetted.
        items
            The id of the thing that each row labels, where sources label the same things. The
            model then learns each item's consensus.
        trusted
            Replaces the constructor's `trusted` for this fit.
        sample_weight
            Multiplies the audit's weights. The audit and the certificate count every row alike.
        gold, times
            As for `audit`, which is not told the gold labels of held-out items.
        reference
            Out-of-fold predictions for each row, as the audit's rule. They rule out a certificate.
        progress
            Called with a stage, the steps done and the steps in all.
        **fit_params
            Passed on to the estimator. One with a value for each row is cut to the rows trained on.

        Raises
        ------
        NoMajorityError
            If no majority of the sources agrees. Nothing is trained.
        """
        forget_fit(self)
        self._check_options()
        X, seed = in_memory(X), as_seed(self.random_state)
        rows, task, notes = self._read(X, y, sources, items, times)
        labels = as_labels(rows.y[rows.usable], self)
        weights = as_weights(sample_weight, len(rows))
        trusted = as_ids(self.trusted if trusted is None else trusted)
        reference = self.reference if reference is None else reference

        schema, holdout, no_bound = self._hold_out(rows, task, reference, seed)
        learner, self._blanks = clone(self._learner(schema.kinds)), Blanks({})
        if self.estimator is not None and schema.leaks:
            self._blanks = Blanks.of(take(rows.X, ~holdout.hidden), schema)
        if weighted := bool((weights != 1).any()):
            check_takes_weights(learner)
        found = audit_shown(
            *(X, y, rows, holdout),
            trusted=trusted,
            gold=gold,
            reference=reference,
            task=task,
            kinds=schema,
            delta=self.delta,
            random_state=seed,
            n_jobs=self.n_jobs,
            progress=progress,
        ).noting(*notes)

        (progress or quiet)("Training", 0, 1)
        training = TrainingSet.of(rows, found, holdout.hidden)
        weighable = weighted or takes_weights(learner)
        training = training.thinned(weighable, own_stream(seed, "thinning")).times(weights)
        targets = as_labels(training.labels, self).astype(labels.dtype)
        learner = self._train(
            seeded(learner, seed),
            labels,
            self._blanks(take_as_given(X, training.rows)),
            targets,
            None if (training.weights == 1).all() else training.weights,
            by_row(fit_params, len(rows), training.rows),
        )
        self._calibrate(learner, X, rows, found, weights * ~holdout.hidden)
        (progress or quiet)("Training", 1, 1)

        self.certificate_: Certificate | None = None
        if self.certify is not None:
            asked = self._blanks(take_as_given(X, holdout.drawn))
            predicted = np.asarray(learner.predict(asked) if len(holdout.drawn) else [])
            options = {"trusted": trusted, "max_bad": self.max_bad, "delta": self.delta}
            options |= {"loss_scale": self._loss_scale(targets), "random_state": seed}
            self.certificate_ = certifying.certificate(
                predicted, rows, holdout, found, no_bound, **options
            )
        self.audit_, self.held_out_, self.estimator_ = found, holdout.hidden, learner
        return self

    def predict(self, X: Any) -> NDArray:
        return self._ask("predict", X)

    def _ask(self, method: str, X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, method)(self._blanks(X))

    def _read(
        self, X: Any, y: Any, sources: Any, items: Any, times: Any
    ) -> tuple[Rows, str, list[Finding]]:
        """The rows, their task, and notes on the labels that stand for none."""
        if X is None:
            raise InputError("A model needs features. For labels alone, use `audit`'s consensus.")
        rows = as_rows(X, as_target(y), sources, items, times)
        record_columns(self, X, rows.X)
        if len(rows) == 1:
            raise InputError("X has 1 sample. Pass the rows of at least three sources.")
        task, declared = self._task(), isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        labels, absent = read_labels(rows.y, task, declared)
        if task == "auto":
            task = "multilabel" if has_tags(labels) else "classification"
        notes = [Finding("label_stands_for_none", n, classes=(v,)) for v, n in absent.items()]
        return replace(rows, y=labels), task, notes

    def _hold_out(
        self, rows: Rows, task: str, reference: Any, seed: int
    ) -> tuple[Schema, Holdout, str | None]:
        """The reading of the table, the rows held out, and any reason to give no bound."""
        schema = Schema.of(rows, task, self.kinds)
        if len(schema.ignored if self.estimator is None else schema.leaks) == len(schema.kinds):
            schema = schema.as_last_resort(rows.X)
        if self.certify is None:
            return schema, Holdout.nothing(len(rows)), None
        predictions = reference is not None and not hasattr(reference, "fit")
        if no_bound := certifying.obstacle(schema, predictions):
            return schema, Holdout.nothing(len(rows)), no_bound
        holdout = Holdout.draw(rows, schema, self.certify, seed)
        blind = Schema.of(rows.take(~holdout.hidden), task, self.kinds)
        no_bound = certifying.read_differently(schema, blind)
        return replace(schema, cases=blind.cases), holdout, no_bound

    def _learner(self, kinds: Mapping[str, Kind] | None = None) -> Any:
        if self.estimator is not None:
            return self.estimator
        return self._default(kinds=kinds, random_state=None)

    def _task(self) -> str:
        raise NotImplementedError

    def _train(self, learner: Any, labels: NDArray, *training: Any) -> Any:
        """Fit the `learner`. `labels` are those of all usable rows."""
        return fit_weighted(learner, *training)

    def _calibrate(self, learner: Any, X: Any, rows: Rows, found: Audit, weights: NDArray) -> None:
        """Make up for what the audit's weights did to the `learner`'s probabilities."""

    def _loss_scale(self, targets: NDArray) -> float | None:
        return None

    def _check_options(self) -> None:
        share = self.certify
        if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
            raise InputError(
                f"`certify` is {share!r}. Give the share of rows to hold out, such as 0.2, or None."
            )
        check_audit_options(self.delta, self.kinds, self.n_jobs)
        check_options(self.max_bad, getattr(self, "loss_scale", None), self.delta)
        if self.reference is not None and not hasattr(self.reference, "fit"):
            raise InputError("`reference` must be an estimator here. Pass predictions to `fit`.")
        own, wrapped = get_tags(self).estimator_type, get_tags(self._learner()).estimator_type
        if wrapped not in (own, None):
            raise InputError(f"{type(self).__name__} needs a {own}, but was given a {wrapped}.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self._learner())
        # X is never converted to numbers here, so whether strings will do is up to the estimator.
        tags.input_tags = replace(wrapped.input_tags, pairwise=False, string=True)
        tags.non_deterministic = wrapped.non_deterministic
        tags.target_tags.positive_only = wrapped.target_tags.positive_only
        return tags
