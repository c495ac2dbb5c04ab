"""What scikit-learn expects of any estimator's `fit`: labels, weights and column names."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.exceptions import DataConversionWarning

from sourcevet._errors import InputError
from sourcevet._table.form import Form
from sourcevet._table.kinds import as_number
from sourcevet._table.labels import has_tags
from sourcevet._table.rows import Features, as_column
from sourcevet._wording import count, listing


def as_target(y: Any) -> pd.Series:
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    column = as_column(y, "y")
    if getattr(y, "ndim", 1) == 2:
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return column


def as_labels(y: pd.Series, estimator: Any) -> NDArray:
    """Labels, none of them missing, as the array that a classifier or a regressor takes."""
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported: pass a real part of `y`.")
    if is_classifier(estimator) and has_tags(y):
        return y.to_numpy()
    if not is_classifier(estimator):
        numbers = as_number(y)
        if not np.isfinite(numbers).all():
            raise InputError(
                f"Regression needs numbers, but `y` holds "
                f"{listing(y[~np.isfinite(numbers)].unique())}. Correct these, or use a classifier."
            )
        return numbers
    labels = y.infer_objects().to_numpy()
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError(
            "Unknown label type: `y` is continuous, and a classifier needs classes. Use a "
            "regressor, or pass the labels as text."
        )
    if labels.dtype == object and pd.api.types.infer_dtype(labels).startswith("mixed"):
        raise InputError(
            f"`y` mixes text with other values ({listing(map(repr, y.unique()))}). "
            "Make them all text, or all numbers."
        )
    return labels


def as_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(rows)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("`sample_weight` must hold numbers, one for each row.") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(
            f"X has {count(rows, 'row')} but `sample_weight` has shape {weights.shape}. "
            "Give one weight for each row."
        )
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("`sample_weight` has negative or missing values. Use 0 to skip a row.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def forget_fit(estimator: Any) -> None:
    """A fit that fails must not leave the last model behind, to be taken for a vetted one."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


def record_columns(estimator: Any, X: Any, features: Features) -> None:
    """Set `n_features_in_` and `feature_names_in_`, and refuse an empty table."""
    rows, width = features.shape
    if not rows or not width:
        what = "feature" if rows else "sample"
        raise InputError(
            f"X has 0 {what}(s) (shape={features.shape}) while a minimum of 1 is required. "
            "Pass a table with rows and columns."
        )
    estimator.n_features_in_ = width
    vars(estimator).pop("feature_names_in_", None)
    if names := Form.of(X, features).names:
        estimator.feature_names_in_ = np.array(names, dtype=object)
