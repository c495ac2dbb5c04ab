"""Times as numbers, and each source's rows in slots of time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.kinds import as_days, as_number, infer_kind
from sourcevet._wording import quote


def are_dates(times: pd.Series) -> bool:
    """Otherwise they are numbers."""
    times = times.dropna()
    dates = len(times) > 0 and infer_kind(_days(times)) == "date"
    unread = times[np.isnan(as_times(times, dates))]
    if len(unread) or not len(times):
        found = (
            f"{quote(unread.iloc[0])} is not surely either" if len(unread) else "all are missing"
        )
        raise InputError(
            f"The times must be dates or numbers, but {found}. Write dates as in 2025-03-12."
        )
    return dates


def as_times(times: pd.Series, dates: bool) -> NDArray[np.float64]:
    return as_days(_days(times)) if dates else as_number(times)


def _days(times: pd.Series) -> pd.Series:
    """A month, such as 2025-10, stands for its first day."""
    if isinstance(times.dtype, pd.PeriodDtype):
        return times.dt.to_timestamp()
    if isinstance(times.dtype, pd.StringDtype):
        return times.str.replace(r"^(\d{4}-\d\d)$", r"\1-01", regex=True)
    return times


@dataclass(frozen=True)
class Slots:
    """By source and slot, the `first` and the `last` time in it. Each slot has about as many rows.

    Rows of one time share a slot, so some are empty. Rows with no time are in one more, the last.
    """

    first: NDArray[np.float64]
    last: NDArray[np.float64]
    dates: bool

    @classmethod
    def fit(cls, time: NDArray, source: NDArray, sources: int, count: int, dates: bool) -> Slots:
        """A source that is not in this sample gets the slots of all rows together."""
        time, source = time[~np.isnan(time)], source[~np.isnan(time)]
        ordered = np.append(time[np.lexsort([time, source])], np.sort(time))
        sizes = np.bincount(source, minlength=sources)
        starts = np.where(sizes > 0, sizes.cumsum() - sizes, len(time))[:, None]
        sizes = np.where(sizes > 0, sizes, len(time))[:, None]
        ends = starts + sizes * np.arange(count + 1) // count
        first = ordered[ends[:, :-1]]
        # The row before the next slot's first, which ties may have moved back.
        fresh = np.append(True, ordered[1:] != ordered[:-1])
        tied = np.maximum.accumulate(np.where(fresh, np.arange(len(ordered)), 0))
        following = np.column_stack([np.maximum(tied[ends[:, 1:-1]], starts + 1), ends[:, -1]])
        return cls(first, np.maximum(first, ordered[following - 1]), dates)

    def of(self, time: NDArray, source: NDArray[np.intp]) -> NDArray[np.intp]:
        count, flat = self.first.shape[1], self.first.ravel()
        slot, step = source * count, count
        while step := step // 2:  # a binary search in each row's own source
            slot += step * (flat[slot + step] <= time)
        return np.where(np.isnan(time), count, slot - source * count)

    def shown(self, times: NDArray) -> list[Any]:
        """As a result holds them: ISO 8601 text, or numbers."""
        if self.dates:
            return np.datetime_as_string((times * 86_400).round().astype("M8[s]")).tolist()
        return (times.astype(np.int64) if (times % 1 == 0).all() else times).tolist()
