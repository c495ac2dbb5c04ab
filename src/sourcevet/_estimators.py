"""The estimators that audit the sources, and then train on what the good ones say."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from sourcevet._errors import InputError
from sourcevet._learn.fitting import as_labels
from sourcevet._learn.mixing import LEAST_GAIN, good_rows, mixed, mixing_share
from sourcevet._learn.vetted import Vetted
from sourcevet._learn.wrapping import fit_classes, fit_weighted, take_as_given
from sourcevet._result import Audit
from sourcevet._table.kinds import Kind
from sourcevet._table.labels import as_tags, has_tags
from sourcevet._table.rows import Rows, as_column
from sourcevet._task_list import TASK_LIST
from sourcevet._wording import either
from sourcevet.model._default import DefaultClassifier, DefaultRegressor
from sourcevet.model._predictor import Tagger


def _learner_has(method: str) -> Callable[[Vetted], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self._learner()), method)


class VettedClassifier(ClassifierMixin, Vetted):
    """Audit the sources of the rows, and train a classifier on what the good ones say.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier or pipeline. It gets rows of X in the type that you pass, with
        one value throughout any column that only numbers the rows, names their source or batch, or
        restates the label. The default is `sourcevet.model.DefaultClassifier`.
    certify
        The share of each source's rows to hold out, from both the audit and the training, for a
        bound on the model's error rate. The model is not refitted on them.
    random_state
        Seeds the audit, the held-out rows, and any part of the estimator that has no seed.
    task
        "ordinal" audits the labels as grades on a scale. Lists in `y` are sets of tags, and are
        predicted as sorted tuples; "multilabel" says so where no row has two tags.
    trusted
        The ids of sources that are known to be good.
    max_bad
        For the certificate: the most sources that may be bad. By default that is fewer than half
        or, given `trusted`, all the others.
    delta
        The chance of a false rejection that the audit allows, and of a wrong certificate.
    kinds, n_jobs
        As for `audit`. The default estimator follows `kinds` too.
    reference
        An estimator for the audit to cross-fit as its rule, in place of its own learner.

    Attributes
    ----------
    audit_
        The `Audit`. Its `keep` has an entry for every row passed to `fit`.
    estimator_
        The fitted clone of `estimator`.
    certificate_, held_out_
        The `Certificate`, or None without `certify`, and which rows were held out for it.
    classes_
        Every class, or tag, in `y`. One that only rejected sources gave has probability 0.
    mixing_
        The share of `predict_proba` that is spread evenly over the classes, for noise that the
        good sources share and that the estimator was spared. It is 0 without such noise.
    """

    _default = DefaultClassifier

    def __init__(
        self,
        estimator: Any = None,
        certify: float | None = None,
        random_state: Any = 0,
        *,
        task: str = "auto",
        trusted: Iterable[Hashable] | None = None,
        max_bad: int | None = None,
        delta: float = 0.05,
        kinds: Mapping[str, Kind] | None = None,
        n_jobs: int | None = None,
        reference: Any = None,
    ) -> None:
        self.estimator = estimator
        self.certify = certify
        self.random_state = random_state
        self.trusted = trusted
        self.max_bad = max_bad
        self.delta = delta
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.reference = reference
        self.task = task

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A set of tags is right only as a whole."""
        if not isinstance(getattr(self, "estimator_", None), Tagger):
            return float(super().score(X, y, sample_weight))
        right = self.predict(X) == as_tags(as_column(y, "y"), "multilabel").to_numpy()
        return float(np.average(right, weights=sample_weight))

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        chances = self._ask("predict_proba", X)
        return self._for_all_classes(self._mixed(chances), 0.0)

    @available_if(_learner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        logs = self._ask("predict_log_proba", X)
        if self.mixing_:
            logs = np.log(self._mixed(np.exp(logs)))
        return self._for_all_classes(logs, -np.inf)

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        scores = self._ask("decision_function", X)
        if scores.ndim == 1 and len(self.classes_) > 2:
            scores = np.column_stack([-scores, scores])
        return self._for_all_classes(scores, float(np.finfo(np.float32).min))

    def _task(self) -> str:
        known = ["auto", *(name for name, each in TASK_LIST.items() if each.for_classifiers)]
        if self.task not in known:
            raise InputError(f"`task` is {self.task!r}. Use {either(map(repr, known))}.")
        return self.task

    def _train(self, learner: Any, labels: NDArray, *training: Any) -> Any:
        if has_tags(pd.Series(labels)):
            self.classes_ = np.array(sorted(set().union(*labels)))
            return _fit_tags(self.classes_, learner, *training)
        self.classes_ = np.unique(labels)
        numbered = np.array_equal(self.classes_, np.arange(len(self.classes_)))
        return (fit_classes if numbered else fit_weighted)(learner, *training)

    def _calibrate(self, learner: Any, X: Any, rows: Rows, found: Audit, weights: NDArray) -> None:
        self.mixing_ = 0.0
        at, lost = good_rows(found, rows.sources, weights > 0)
        parts = learner.estimators_ if isinstance(learner, Tagger) else [learner]
        if lost < LEAST_GAIN or not hasattr(parts[0], "predict_proba"):
            return
        chances = learner.predict_proba(self._blanks(take_as_given(X, at)))
        labels = as_labels(rows.y.iloc[at], self)
        if isinstance(learner, Tagger):
            given = np.where(_indicators(labels, learner.classes_), chances, 1 - chances)
            self.mixing_ = mixing_share(given, weights[at], 2, lost)
        elif (known := (column := pd.Index(learner.classes_).get_indexer(labels)) >= 0).any():
            given = chances[known, column[known], None]
            self.mixing_ = mixing_share(given, weights[at][known], chances.shape[1], lost)

    def _mixed(self, chances: NDArray) -> NDArray:
        classes = 2 if isinstance(self.estimator_, Tagger) else chances.shape[-1]
        return mixed(chances, self.mixing_, classes)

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


class VettedRegressor(RegressorMixin, Vetted):
    """Audit the sources of the rows, and train a regressor on what the good ones say.

    It is `VettedClassifier` for numeric targets, with `loss_scale` for `task`. Extreme labels
    that a gap of 20 times parts from the rest are not trained on, and `audit_.notes` says so.

    Parameters
    ----------
    loss_scale
        The certificate bounds the mean of min(|error| / loss_scale, 1). By default the scale is
        the width of the middle 80% of the targets trained on, to two significant digits.
    """

    _default = DefaultRegressor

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
        reference: Any = None,
    ) -> None:
        self.estimator = estimator
        self.certify = certify
        self.random_state = random_state
        self.trusted = trusted
        self.max_bad = max_bad
        self.delta = delta
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.reference = reference
        self.loss_scale = loss_scale

    def _task(self) -> str:
        return "regression"

    def _loss_scale(self, targets: NDArray) -> float:
        if self.loss_scale is not None:
            return self.loss_scale
        width = np.ptp(np.quantile(targets, [0.1, 0.9])) or np.ptp(targets) or 1.0
        return float(f"{width:.2g}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags = get_tags(self._learner()).regressor_tags or tags.regressor_tags
        return tags


def _fit_tags(classes: NDArray, learner: Any, X: Any, y: NDArray, *fitting: Any) -> Tagger:
    """`fitting` is the weights and the other arguments of `fit_weighted`."""
    has = _indicators(y, classes)
    share = has.mean(axis=0)
    learned = (share > 0) & (share < 1)
    if not learned.any():
        raise InputError("Every kept row has the same tags, so there is nothing to learn.")
    wanted, tags = has[:, learned].astype(int), get_tags(learner)
    able = tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", False)
    together = not tags.target_tags.single_output or (able and learned.sum() > 1)
    targets = [wanted] if together else wanted.T
    fitted = [fit_weighted(clone(learner), X, target, *fitting) for target in targets]
    return Tagger(classes, learned, share == 1, fitted)


def _indicators(sets: NDArray, classes: NDArray) -> NDArray[np.bool_]:
    """Rows by `classes`: whether the row's set holds the tag."""
    codes, distinct = pd.factorize(sets)
    return np.array([np.isin(classes, tags) for tags in distinct])[codes]
