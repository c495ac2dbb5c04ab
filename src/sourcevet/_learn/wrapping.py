"""Hand rows, a seed, weights and fit arguments to the user's own estimator, whatever it is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sourcevet._errors import InputError

_VALIDATION = re.compile(r"(^|_)(eval|val|valid|validation)(_|$)")


def take_as_given(X: Any, rows: NDArray[np.intp]) -> Any:
    """Rows by position, in the type that the user gave."""
    if sparse.issparse(X):
        return X.tocsr()[rows].asformat(X.format)
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if hasattr(X, "to_pandas"):  # Arrow or Polars
        return X.take(rows) if hasattr(X, "take") else X[rows]
    return np.asarray(X)[rows]


def seeded(learner: Any, seed: int) -> Any:
    unseeded = [
        name
        for name, value in learner.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return learner.set_params(**dict.fromkeys(unseeded, seed))


def by_row(arguments: Mapping[str, Any], total: int, rows: NDArray[np.intp]) -> dict[str, Any]:
    """Fit arguments, with those that hold a value for each of the `total` rows cut to `rows`."""

    def follows_rows(name: str, value: Any) -> bool:
        length = len(value) if isinstance(value, list | tuple) else None
        sized = getattr(value, "shape", (length,))[:1] == (total,)
        return sized and not _VALIDATION.search(name)

    return {
        name: take_as_given(value, rows) if follows_rows(name, value) else value
        for name, value in arguments.items()
    }


def takes_weights(learner: Any) -> bool:
    """Whether weights are sure to be accepted. A search or an ensemble only hands them on."""
    last = _last_step(learner)[0]
    parts = [
        part
        for part in getattr(last, "get_params", dict)().values()
        if hasattr(part, "fit") and hasattr(part, "predict")
    ]
    return _routed(learner) or all(has_fit_parameter(p, "sample_weight") for p in (last, *parts))


def check_takes_weights(learner: Any) -> None:
    last = _last_step(learner)[0]
    accepted = signature(last.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in accepted):
        raise InputError(
            f"{type(last).__name__} takes no sample weights. Leave out `sample_weight`, or use "
            "another estimator."
        )


def fit_weighted(
    learner: Any, X: Any, y: NDArray, weights: NDArray | None, arguments: Mapping[str, Any]
) -> Any:
    """Weights go where the user has routed them or, failing that, to a pipeline's last step."""
    if weights is None:
        learner.fit(X, y, **arguments)
        return learner
    if _routed(learner):
        with suppress(UnsetMetadataPassedError):  # some step has not said whether it wants them
            learner.fit(X, y, sample_weight=weights, **arguments)
            return learner
    path = _last_step(learner)[1]
    if get_config()["enable_metadata_routing"]:  # which is off for this call, so name the step
        arguments = {path + name: value for name, value in arguments.items()}
    weights = weights * arguments.get(f"{path}sample_weight", 1)
    with config_context(enable_metadata_routing=False):
        learner.fit(X, y, **{**arguments, f"{path}sample_weight": weights})
    return learner


def fit_classes(
    learner: Any, X: Any, y: NDArray, weights: NDArray | None, arguments: Mapping[str, Any]
) -> Any:
    """Fit on labels from 0 to k - 1, of which some may have been lost with their sources."""
    try:
        return fit_weighted(learner, X, y, weights, arguments)
    except ValueError:  # no tag says that an estimator refuses a gap, as XGBoost does
        classes, numbers = np.unique(y, return_inverse=True)
        if np.array_equal(classes, np.arange(len(classes))):
            raise
    by_number = {
        name: {number: value.get(label, 1) for number, label in enumerate(classes)}
        for name, value in learner.get_params().items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    learner = clone(learner).set_params(**by_number)
    if pairs := arguments.get("eval_set"):
        arguments = {**arguments, "eval_set": [_numbered(a, b, classes) for a, b in pairs]}
    return Renumbered(fit_weighted(learner, X, numbers, weights, arguments), classes)


def _numbered(X: Any, y: Any, classes: NDArray) -> tuple[Any, NDArray]:
    known = np.flatnonzero(np.isin(y, classes))
    return take_as_given(X, known), np.searchsorted(classes, np.asarray(y)[known])


@dataclass(frozen=True, eq=False)
class Renumbered:
    """A fitted `estimator` that knows each of `classes_` by its position."""

    estimator: Any
    classes_: NDArray

    def predict(self, X: Any) -> NDArray:
        return self.classes_[np.asarray(self.estimator.predict(X), dtype=np.intp)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "estimator":  # as asked while unpickling
            raise AttributeError(name)
        return getattr(self.estimator, name)


def _routed(learner: Any) -> bool:
    routing = get_config()["enable_metadata_routing"]
    return bool(routing and get_routing_for_object(learner).consumes("fit", ["sample_weight"]))


def _last_step(learner: Any) -> tuple[Any, str]:
    """The estimator at the end of any pipelines, and the prefix of its arguments."""
    path = ""
    while isinstance(learner, Pipeline):
        name, learner = learner.steps[-1]
        path += f"{name}__"
    return learner, path
