"""The public entry to the default filter."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._arguments import as_ids, check_share, drawn_seed
from sourcevet._errors import InputError, option
from sourcevet._result import Audit
from sourcevet._rule.given import UserRule
from sourcevet._table.census import Census
from sourcevet._table.form import Form, in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.labels import as_tags, has_tags, no_labels, read_labels
from sourcevet._table.rows import as_column, as_rows
from sourcevet._table.schema import Schema
from sourcevet._table.table import MemoryTable, Progress, Table, Threads, quiet
from sourcevet._vet.read import Settings
from sourcevet._vet.run import run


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
    gold: Mapping[Any, Any] | pd.Series | None = None,
    times: Any = None,
    reference: Any = None,
    kinds: Mapping[str, Kind] | Schema | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Find the sources whose labels contradict the majority, and say what is wrong with each.

    It assumes that more than half of the sources are honest, unless `trusted` or `gold` say who is.

    Parameters
    ----------
    X
        The features: a NumPy array, a SciPy sparse matrix, or a pandas, Polars or Dask data frame
        with numbers, categories, dates, text and missing values. It may be None, given `items` or
        predictions as the `reference`.
    y, sources
        The label and the source id of each row, matched to `X` by position. Rows that lack either
        are counted in the result and not kept.
    items
        The id of the thing that each row labels, where several sources label the same one.
    trusted
        Sources known to be good. They set the rule, in place of the majority.
    task
        "classification", "regression", "ordinal" for grades, "multilabel" for sets of tags, or
        "auto" to decide from the labels.
    delta
        The accepted chance of rejecting any honest source.
    random_state
        The seed of the folds and of the sample.
    gold
        A mapping or Series from item to its known label.
    times
        Each row's time: dates, or any numbers that order the rows. A source that is bad only in
        some periods then loses only those.
    reference
        An estimator to be cross-fitted as the rule, or its out-of-fold predictions for each row:
        labels, amounts, or probabilities with the classes in sorted order or as column names.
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
    # The estimators have read the table and its labels already, and give that reading as `kinds`.
    schema, kinds = (kinds, None) if isinstance(kinds, Schema) else (None, kinds)
    check_options(delta, kinds, n_jobs)
    threads, progress = Threads(n_jobs), progress or quiet
    categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    with threads.limit():
        table: Table
        if any(hasattr(each, "__dask_graph__") for each in (X, y, sources, items, times)):
            table, census = _on_dask(X, y, sources, items, times, task, categorical, progress)
            form = Form(getattr(X, "columns", None))
        else:
            X = in_memory(X)
            rows = as_rows(X, _sets_of(y) if task == "multilabel" else y, sources, items, times)
            if schema is None:
                rows = replace(rows, y=read_labels(rows.y, task, categorical)[0])
            task = "multilabel" if task == "auto" and has_tags(rows.y) else task
            table, form = MemoryTable(rows, threads, progress), Form.of(X, rows.X)
            census = table.reduce(partial(Census.of, tags=task == "multilabel"), "Counting")
        settings = Settings(
            items=items is not None,
            trusted=as_ids(trusted),
            task=task,
            order=y.dtype.categories if categorical else None,
            gold=known_answers(gold, items, task),
            reference=UserRule(reference, form, census.given_rows),
            delta=float(delta),
            seed=drawn_seed(random_state),
            kinds=kinds,
            schema=schema,
            threads=threads,
            progress=progress,
        )
        return run(table, census, settings)


def check_options(delta: float, kinds: Any, n_jobs: Any) -> None:
    check_share("delta", delta)
    if not isinstance(kinds, Mapping | None):
        raise InputError("`kinds` must map column names to kinds, such as {'zip': 'category'}.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of cores, or -1 for all.")


def _on_dask(
    X: Any,
    y: Any,
    sources: Any,
    items: Any,
    times: Any,
    task: str,
    as_given: bool,
    progress: Progress,
) -> tuple[Table, Census]:
    from sourcevet._table.dask_table import DaskTable

    def counted(labels: Any) -> tuple[Table, Census]:
        table = DaskTable.of(X, labels, sources, items, progress, times)
        return table, table.reduce(partial(Census.of, tags=task == "multilabel"), "Counting")

    if task == "multilabel" and hasattr(y, "map_partitions"):
        return counted(y.map_partitions(as_tags, task, meta=(y.name, object)))
    table, census = counted(y)
    if hasattr(y, "mask") and (none := no_labels(census.labels, task, as_given)):
        return counted(y.mask(y.isin(none)))
    return table, census


def _sets_of(y: Any) -> Any:
    """scikit-learn's form, a column of 0s and 1s for each tag, as the sets that it stands for."""
    if getattr(y, "ndim", 1) != 2 or y.shape[1] == 1:
        return y
    has = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
    if not np.isin(has, (0, 1)).all():
        raise InputError("A table of tags must hold only 0 and 1. Or give each row a list of tags.")
    names = np.asarray(getattr(y, "columns", range(has.shape[1])))
    return [names[row].tolist() for row in has.astype(bool)]


def known_answers(gold: Any, items: Any, task: str) -> pd.Series:
    if gold is None:
        return pd.Series([], dtype=float)
    if items is None:
        raise InputError(f"Gold answers are by item, so name each row's with {option('items')}.")
    if not isinstance(gold, Mapping | pd.Series):
        raise InputError(
            "`gold` must map each item to its label: give a dict, or a Series by item."
        )
    gold = pd.Series(list(gold.values()), list(gold)) if isinstance(gold, Mapping) else gold
    labels = as_tags(as_column(gold, "gold"), task).set_axis(gold.index).dropna()
    labels = labels[~labels.reset_index().duplicated().to_numpy()]
    if labels.index.has_duplicates:
        item = labels.index[labels.index.duplicated()][0]
        raise InputError(f"The item {item!r} has two different gold labels. Keep one.")
    return labels
