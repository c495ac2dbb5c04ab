"""Hand rows, a seed and weights to the user's own estimator, whatever it is."""

from __future__ import annotations

from contextlib import suppress
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from sourcevet._errors import InputError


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


def fit_weighted(learner: Any, X: Any, y: NDArray, weights: NDArray | None) -> None:
    """Weights go where the user has routed them or, failing that, to a pipeline's last step."""
    if weights is None:
        learner.fit(X, y)
        return
    last, path = learner, []
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        path.append(name)
    accepted = signature(last.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in accepted):
        raise InputError(
            f"{type(last).__name__} takes no sample weights. Leave out `sample_weight`, or use "
            "another estimator."
        )
    routing = get_config()["enable_metadata_routing"]
    if routing and get_routing_for_object(learner).consumes("fit", ["sample_weight"]):
        with suppress(UnsetMetadataPassedError):  # some step has not said whether it wants them
            learner.fit(X, y, sample_weight=weights)
            return
    with config_context(enable_metadata_routing=False):
        learner.fit(X, y, **{"__".join([*path, "sample_weight"]): weights})
