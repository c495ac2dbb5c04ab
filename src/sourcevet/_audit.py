"""The public entry to the default filter."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._arguments import as_ids, as_seed, check_share
from sourcevet._errors import InputError
from sourcevet._filter.run import Settings, run
from sourcevet._result import Audit
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import as_rows
from sourcevet._table.table import MemoryTable, Progress, Table, Threads, quiet


def audit(
    X: Any,
    y: Any,
    sources: Any,
    items: Any = None,
    trusted: Iterable[Hashable] | Hashable | None = None,
    task: str = "auto",
    delta: float = 0.05,
    random_state: Any = 0,
    *,
    kinds: Mapping[str, Kind] | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Find the sources whose labels contradict the majority, and say what is wrong with each.

    It assumes that more than half of the sources are honest, unless some are `trusted`.

    Parameters
    ----------
    X
        The features: a NumPy array, a SciPy sparse matrix, or a pandas, Polars or Dask data frame
        with numbers, categories, dates, text and missing values.
    y, sources
        The label and the source id of each row, matched to `X` by position. Rows that lack either
        are counted in the result and not kept.
    items
        The id of the thing that each row labels, where several sources label the same one.
    trusted
        Sources known to be good. They set the rule, in place of the majority.
    task
        "classification", "regression", or "auto" to decide from the labels.
    delta
        The accepted chance of rejecting any honest source.
    random_state
        The seed of the folds and of the sample.
    kinds
        Overrides what a column is read as: "number", "category", "date", "text" or "ignored".
    n_jobs
        How many cores to use; all by default. It does not change the result.
    progress
        Called as `progress(stage, done, total)` while the work goes on.

    Raises
    ------
    NoMajorityError
        If the sources split into camps, none of which is a majority.
    InputError
        If the input cannot be audited.
    """
    check_share("delta", delta)
    if not isinstance(kinds, Mapping | None):
        raise InputError("`kinds` must map column names to kinds, such as {'zip': 'category'}.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of cores, or -1 for all.")
    settings = Settings(
        shared=items is not None,
        trusted=as_ids(trusted),
        task=task,
        categorical=isinstance(getattr(y, "dtype", None), pd.CategoricalDtype),
        delta=float(delta),
        seed=int(np.random.RandomState(as_seed(random_state)).randint(2**31 - 10)),
        kinds=kinds,
        threads=Threads(n_jobs),
        progress=progress or quiet,
    )
    table: Table
    if any(hasattr(each, "__dask_graph__") for each in (X, y, sources, items)):
        from sourcevet._table.dask_table import DaskTable

        table = DaskTable.of(X, y, sources, items, settings.progress)
    else:
        table = MemoryTable(as_rows(X, y, sources, items), settings.threads, settings.progress)
    with settings.threads.limit():
        return run(table, settings)
