"""Estimators that audit the sources, and then train on what the good ones say."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sourcevet._arguments import as_ids, as_seed
from sourcevet._audit import audit
from sourcevet._errors import InputError, NoMajorityError
from sourcevet._learn.certificate import Certificate, allow_for_different, certify, check_options
from sourcevet._learn.fitting import as_labels, as_target, as_weights, record_columns
from sourcevet._learn.holdout import Holdout
from sourcevet._learn.wrapping import fit_weighted, seeded, take_as_given
from sourcevet._result import Audit, Finding
from sourcevet._table.encoding import limits
from sourcevet._table.form import in_memory
from sourcevet._table.identifiers import identifying_columns
from sourcevet._table.identity import feature_kinds
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import Rows, as_rows
from sourcevet._table.table import Progress
from sourcevet._wording import count
from sourcevet.model._default import DefaultClassifier, DefaultRegressor

WILD_WIDTHS = 20


def _learner_has(method: str) -> Callable[[_Vetted], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self._learner()), method)


class _Vetted(BaseEstimator):
    # Routing then delivers these with no call to `set_fit_request`.
    __metadata_request__fit: ClassVar = {
        "sources": True,
        "items": True,
        "trusted": True,
        "sample_weight": True,
    }

    def __init__(
        self,
        estimator: Any = None,
        certify: float | None = None,
        random_state: Any = 0,
        *,
        trusted: Iterable[Hashable] | None = None,
        max_bad: int | None = None,
        delta: float = 0.05,
        kinds: Mapping[str, Kind] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.certify = certify
        self.random_state = random_state
        self.trusted = trusted
        self.max_bad = max_bad
        self.delta = delta
        self.kinds = kinds
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sources: Any = None,
        items: Any = None,
        trusted: Iterable[Hashable] | None = None,
        sample_weight: Any = None,
        *,
        progress: Progress | None = None,
    ) -> Self:
        """Audit the sources, and fit a clone of the estimator on the rows that are kept.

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
            Passed on to the estimator. The audit and the certificate count every row alike.
        progress
            Called with a stage, the steps done and the steps in all.

        Raises
        ------
        NoMajorityError
            If no majority of the sources agrees. Nothing is trained.
        """
        self._forget()
        self._check_options()
        X = in_memory(X)
        rows = as_rows(X, as_target(y), sources, items)
        record_columns(self, X, rows.X)
        if len(rows) == 1:
            raise InputError("X has 1 sample. Pass the rows of at least three sources.")
        labels = as_labels(rows.y[rows.usable], self)
        weights = None if sample_weight is None else as_weights(sample_weight, len(rows))
        trusted = as_ids(self.trusted if trusted is None else trusted)
        seed = as_seed(self.random_state)

        holdout = None
        if self.certify is not None:
            holdout = Holdout.draw(rows, _telling_kinds(rows, self.kinds), self.certify, seed)
        hidden = np.zeros(len(rows), dtype=bool) if holdout is None else holdout.hidden
        found = self._audit(rows, holdout, trusted, seed, progress)

        if progress:
            progress("Training", 0, 1)
        chosen, taught = _lessons(rows, found.keep & ~hidden, found.consensus)
        taught = as_labels(taught, self).astype(labels.dtype)
        if (wild := self._wild(taught)).any():
            note = f"Not trained on: {count(int(wild.sum()), 'label')} far beyond all the others."
            found = found.noting(Finding.saying(note))
            chosen, taught = chosen[~wild], taught[~wild]
        weights = None if weights is None else weights[chosen]
        learner = seeded(clone(self._learner(self._model_kinds(found))), seed)
        fit_weighted(learner, take_as_given(X, chosen), taught, weights)
        if progress:
            progress("Training", 1, 1)

        self.certificate_: Certificate | None = None
        if holdout is not None:
            self.certificate_ = self._certify(
                learner, X, rows, holdout, found, taught, trusted, seed
            )
        if is_classifier(self):
            self.classes_ = np.unique(labels)
        self.audit_, self.held_out_, self.estimator_ = found, hidden, learner
        return self

    def predict(self, X: Any) -> NDArray:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    def _learner(self, kinds: Mapping[str, Kind] | None = None) -> Any:
        if self.estimator is not None:
            return self.estimator
        default = DefaultClassifier if isinstance(self, ClassifierMixin) else DefaultRegressor
        return default(kinds=kinds, random_state=None)

    def _model_kinds(self, found: Audit) -> dict[str, Any]:
        """The default model leaves out what the audit left out, unless that is every column."""
        ignored = {name: kind for name, kind in found.columns.items() if kind == "ignored"}
        return (ignored if len(ignored) < len(found.columns) else {}) | dict(self.kinds or {})

    def _loss_scale(self, taught: NDArray) -> float | None:
        return None

    def _wild(self, taught: NDArray) -> NDArray[np.bool_]:
        return np.zeros(len(taught), dtype=bool)

    def _forget(self) -> None:
        """A fit that fails must not leave the last model behind, to be taken for a vetted one."""
        for name in ("estimator_", "audit_", "certificate_", "held_out_", "classes_"):
            self.__dict__.pop(name, None)

    def _check_options(self) -> None:
        share = self.certify
        if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
            raise InputError(
                f"`certify` is {share!r}. Give the share of rows to hold out, such as 0.2, or None."
            )
        check_options(self.max_bad, getattr(self, "loss_scale", None), self.delta)
        own, wrapped = get_tags(self).estimator_type, get_tags(self._learner()).estimator_type
        if wrapped not in (own, None):
            raise InputError(f"{type(self).__name__} needs a {own}, but was given a {wrapped}.")

    def _audit(
        self,
        rows: Rows,
        holdout: Holdout | None,
        trusted: list[Hashable],
        seed: int,
        progress: Progress | None,
    ) -> Audit:
        shown = rows if holdout is None else rows.take(np.flatnonzero(~holdout.hidden))
        try:
            found = audit(
                shown.X,
                shown.y,
                shown.sources,
                shown.items,
                trusted or None,
                task="classification" if is_classifier(self) else "regression",
                delta=self.delta,
                random_state=seed,
                kinds=self.kinds,
                n_jobs=self.n_jobs,
                progress=progress,
            )
        except NoMajorityError as error:
            if holdout is None:
                raise
            raise NoMajorityError(holdout.restore(error.audit, rows)) from None
        return found if holdout is None else holdout.restore(found, rows)

    def _certify(
        self,
        learner: Any,
        X: Any,
        rows: Rows,
        holdout: Holdout,
        found: Audit,
        taught: NDArray,
        trusted: list[Hashable],
        seed: int,
    ) -> Certificate:
        counted = holdout.counted
        certificate = certify(
            as_labels(rows.y.iloc[counted], self),
            learner.predict(take_as_given(X, counted)) if len(counted) else [],
            rows.sources.iloc[counted],
            all_sources=[each.source for each in found.sources],
            trusted=trusted,
            max_bad=self.max_bad,
            loss_scale=self._loss_scale(taught),
            delta=self.delta,
            random_state=seed,
        )
        assumptions = (*certificate.assumptions, *holdout.assumptions)
        different = sum(each.verdict == "different" for each in found.sources)
        return allow_for_different(replace(certificate, assumptions=assumptions), different)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self._learner())
        # X is never converted to numbers here, so whether strings will do is up to the estimator.
        tags.input_tags = replace(wrapped.input_tags, pairwise=False, string=True)
        tags.non_deterministic = wrapped.non_deterministic
        tags.target_tags.positive_only = wrapped.target_tags.positive_only
        return tags


class VettedClassifier(ClassifierMixin, _Vetted):
    """Audit the sources of the rows, and train a classifier without the rejected ones.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier or pipeline. It gets rows of X in the type that you pass. The
        default is `sourcevet.model.DefaultClassifier`.
    certify
        The share of each source's rows to hold out, from both the audit and the training, for a
        bound on the model's error rate. The model is not refitted on them.
    random_state
        Seeds the audit, the held-out rows, and any part of the estimator that has no seed.
    trusted
        The ids of sources that are known to be good.
    max_bad
        For the certificate: the most sources that may be bad. By default that is fewer than half
        or, given `trusted`, all the others.
    delta
        The chance of a false rejection that the audit allows, and of a wrong certificate.
    kinds, n_jobs
        As for `audit`. The default estimator follows `kinds` too.

    Attributes
    ----------
    audit_
        The `Audit`. Its `keep` has an entry for every row passed to `fit`.
    estimator_
        The fitted clone of `estimator`.
    certificate_, held_out_
        The `Certificate`, or None without `certify`, and which rows were held out for it.
    classes_
        Every class in `y`. One that only rejected sources gave has probability 0.
    """

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self._for_all_classes(self.estimator_.predict_proba(X), 0.0)

    @available_if(_learner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self._for_all_classes(self.estimator_.predict_log_proba(X), -np.inf)

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        scores = self.estimator_.decision_function(X)
        if scores.ndim == 1 and len(self.classes_) > 2:
            scores = np.column_stack([-scores, scores])
        return self._for_all_classes(scores, float(np.finfo(np.float32).min))

    def _for_all_classes(self, columns: NDArray, unlearned: float) -> NDArray:
        learned = self.estimator_.classes_
        if np.array_equal(learned, self.classes_) or columns.ndim == 1:
            return columns
        spread = np.full((len(columns), len(self.classes_)), unlearned)
        spread[:, np.searchsorted(self.classes_, learned)] = columns
        return spread

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if wrapped := get_tags(self._learner()).classifier_tags:
            tags.classifier_tags = replace(wrapped, multi_label=False)
        return tags


class VettedRegressor(RegressorMixin, _Vetted):
    """Audit the sources of the rows, and train a regressor without the rejected ones.

    It is `VettedClassifier` for numeric targets, with one more parameter. Labels more than
    20 times the width of the middle 99% beyond it are not trained on, and `audit_.notes` says so.

    Parameters
    ----------
    loss_scale
        The certificate bounds the mean of min(|error| / loss_scale, 1). By default the scale is
        the width of the middle 80% of the targets trained on, to two significant digits.
    """

    def __init__(
        self,
        estimator: Any = None,
        certify: float | None = None,
        random_state: Any = 0,
        *,
        loss_scale: float | None = None,
        trusted: Iterable[Hashable] | None = None,
        max_bad: int | None = None,
        delta: float = 0.05,
        kinds: Mapping[str, Kind] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            estimator,
            certify,
            random_state,
            trusted=trusted,
            max_bad=max_bad,
            delta=delta,
            kinds=kinds,
            n_jobs=n_jobs,
        )
        self.loss_scale = loss_scale

    def _wild(self, taught: NDArray) -> NDArray[np.bool_]:
        """One such value does not condemn its source, yet it would ruin a least-squares fit."""
        low, high = limits(taught, reach=WILD_WIDTHS)
        return (taught < low) | (taught > high)

    def _loss_scale(self, taught: NDArray) -> float:
        if self.loss_scale is not None:
            return self.loss_scale
        width = np.ptp(np.quantile(taught, [0.1, 0.9])) or np.ptp(taught) or 1.0
        return float(f"{width:.2g}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags = get_tags(self._learner()).regressor_tags or tags.regressor_tags
        return tags


def _telling_kinds(rows: Rows, given: Mapping[str, Kind] | None) -> dict[str, Kind]:
    """The columns' kinds. Those that name the source or the row must not disguise a copy."""
    kinds = feature_kinds(rows.X, given)
    if isinstance(rows.X, pd.DataFrame):
        sources = pd.factorize(rows.sources, use_na_sentinel=False)[0]
        kinds |= dict.fromkeys(identifying_columns(rows.X, kinds, sources), "ignored")
    return kinds


def _lessons(
    rows: Rows, kept: NDArray[np.bool_], consensus: pd.DataFrame | None
) -> tuple[NDArray[np.intp], pd.Series]:
    """The positions and labels to train on. Rows of an item get its consensus label."""
    chosen = np.flatnonzero(kept)
    labels = rows.y.iloc[chosen]
    if consensus is not None and rows.items is not None:
        item = consensus.index.get_indexer(rows.items.iloc[chosen])
        agreed = labels.to_numpy(object, copy=True)
        agreed[item >= 0] = consensus["label"].to_numpy(object)[item[item >= 0]]
        labels = pd.Series(agreed)
    return chosen, labels
