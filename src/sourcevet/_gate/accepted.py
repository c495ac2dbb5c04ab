"""The accepted rows: how they are read, and which of them show what is usual."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._result import Audit, Finding
from sourcevet._table.census import Census
from sourcevet._table.rows import Rows
from sourcevet._table.sampling import draw
from sourcevet._table.schema import Schema
from sourcevet._table.table import MemoryTable
from sourcevet._vet import checks
from sourcevet._vet.read import Settings
from sourcevet._vet.run import run


@dataclass(frozen=True)
class Accepted:
    """The whole `table`, and a `sample` of the rows that its `audit` kept.

    `task` is None without labels. `labels` are the classes, grades or tags in those rows.
    """

    table: MemoryTable
    sample: Rows
    audit: Audit | None
    task: str | None
    labels: pd.Index
    schema: Schema
    settings: Settings

    @classmethod
    def of(cls, whole: Rows, settings: Settings, labelled: bool) -> Accepted:
        if not whole.usable.any():
            raise InputError("No accepted row has a label and a source. Check those two columns.")
        table = MemoryTable(whole, settings.threads, settings.progress)
        census, sample = sample_of(table, settings)
        if settings.trusted:
            checks.trusted_sources(census, settings.trusted, settings.items)
        task, labels, audit = None, pd.Index([]), None
        if labelled:
            task, _, labels = checks.task_of(census, settings.task, settings.order, settings.gold)
        schema = Schema.of(sample, task, settings.kinds, census.sources["rows"].sum())
        if task and sample.sources.nunique() >= (2 if settings.trusted else 3):
            audit = _audit(sample, replace(settings, task=task, schema=schema))
            kept = sample.take(np.flatnonzero(audit.weights > 0))
            audit, sample = _in_the_whole(audit, sample, whole), kept
            held = sample.y.explode() if task == "multilabel" else sample.y
            labels = labels[labels.isin(held) | labels.isin(settings.gold.explode())]
        labels = labels[:0] if task == "regression" else labels
        return cls(table, sample, audit, task, labels, schema, settings)

    @property
    def whole(self) -> Rows:
        return self.table.rows

    @cached_property
    def writers(self) -> NDArray[np.intp]:
        """A code for the source of each row of the whole table, or -1."""
        return pd.factorize(self.whole.sources)[0]


def sample_of(table: MemoryTable, settings: Settings) -> tuple[Census, Rows]:
    """The audit's own sample, in the table's order: all of a small one. Rows keep their index."""
    census = _census(table, settings)
    trusted = np.asarray(census.sources.index.isin(settings.trusted))
    rows = draw(
        table, census, trusted, settings.gold.index if settings.items else None, settings.seed
    )
    return census, rows.take(np.argsort(rows.y.index))


def _census(table: MemoryTable, settings: Settings) -> Census:
    return table.reduce(partial(Census.of, tags=settings.task == "multilabel"), "Counting")


def _audit(sample: Rows, settings: Settings) -> Audit:
    table = MemoryTable(
        sample.indexed(pd.RangeIndex(len(sample))), settings.threads, settings.progress
    )
    return run(table, _census(table, settings), settings)


def _in_the_whole(audit: Audit, sample: Rows, whole: Rows) -> Audit:
    """With the examples at their places in the table. A sample's arrays would not line up."""
    if len(sample) == len(whole):
        return audit
    places = sample.y.index.tolist()
    sources = tuple(
        replace(each, examples=tuple(e._replace(row=places[e.row]) for e in each.examples))
        for each in audit.sources
    )
    audit = replace(audit, sources=sources, keep=None, weights=None, doubt=None, expected=None)
    return audit.noting(Finding("vetted_sample", len(sample), {"of": len(whole)}))
