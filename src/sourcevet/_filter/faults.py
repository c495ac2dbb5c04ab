"""Recognise the two commonest faults in a numeric column: a stand-in for missing, and a unit."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.regions import Column
from sourcevet._wording import shorten


def fault_in(column: Column, own: NDArray, usual: NDArray) -> str:
    """A clause that names the fault in a source's `own` values, or nothing."""
    own, usual = own[~np.isnan(own)], usual[~np.isnan(usual)]
    if len(own) < 5 or len(usual) < 5:
        return ""
    return _stand_in(column, own, usual) or _other_unit(column, own, usual)


def _stand_in(column: Column, own: NDArray, usual: NDArray) -> str:
    values, counts = np.unique(own, return_counts=True)
    value, share = values[counts.argmax()], counts.max() / len(own)
    others = np.sort(usual[usual != value])
    if share < 0.1 or np.mean(usual == value) >= share / 3 or len(np.unique(others)) <= 10:
        return ""
    low, lower, upper, high = others[
        (len(others) * np.array([0.005, 0.25, 0.75, 0.995])).astype(int)
    ]
    if low - (upper - lower) / 2 <= value <= high + (upper - lower) / 2:
        return ""
    seen = f"{shorten(column.name)} is {column.show(value)} in {share:.0%} of its values"
    return f"{seen}, which may stand for a missing value"


def _other_unit(column: Column, own: NDArray, usual: NDArray) -> str:
    if not own.any() or not usual.any():
        return ""
    # Under another unit, low and high values alike grow by one factor.
    own, usual = (np.quantile(np.abs(v[v != 0]), [0.25, 0.5, 0.9]) for v in (own, usual))
    logs = np.log(own) - np.log(usual)
    factor = float(np.exp(np.median(logs)))
    # A small factor could be an honest shift, unless it is the same throughout.
    allowed = abs(np.median(logs)) / 3 if not 0.2 < factor < 5 else 0.15
    if np.ptp(logs) >= allowed or 0.5 < factor < 2:
        return ""
    size = f"{float(f'{factor:.2g}'):,.0f}" if factor >= 10 else f"{factor:.2g}"
    return f"{shorten(column.name)} is about {size} times the majority's, which may be another unit"
