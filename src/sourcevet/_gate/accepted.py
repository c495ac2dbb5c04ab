"""Learn from the accepted rows: the rule, and what honest sources look like."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._audit import vet
from sourcevet._errors import InputError
from sourcevet._result import Audit, Finding
from sourcevet._table.census import Census
from sourcevet._table.coding import Coded, Coder
from sourcevet._table.form import Form
from sourcevet._table.hashing import mix
from sourcevet._table.rows import Rows
from sourcevet._table.sampling import draw
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block, MemoryTable
from sourcevet._tasks import Task
from sourcevet._vet import checks
from sourcevet._vet.rounds import Rounds, Settled
from sourcevet._vet.run import Settings, prepare

# Fewer than three sources are dealt into this many, so that each has others to be compared with.
HANDS = 8


@dataclass(frozen=True)
class Accepted:
    """The whole `table`, and the `rounds` on a sample of the rows that its `audit` kept.

    `name` is the task's. The `coder` numbers the sample's sources, or the hands they are dealt to.
    """

    table: MemoryTable
    audit: Audit | None
    name: str
    coder: Coder
    rounds: Rounds
    settled: Settled
    settings: Settings

    @classmethod
    def learn(cls, whole: Rows, newcomers: pd.Series, settings: Settings) -> Accepted:
        """`newcomers` are the sources of the rows that will be judged."""
        if not whole.usable.any():
            raise InputError("No accepted row has a label and a source. Check those two columns.")
        table = MemoryTable(whole, settings.threads, settings.progress)
        census, sample = sample_of(table, settings)
        if settings.trusted:
            checks.trusted_sources(census, settings.trusted, settings.items)
        name, _, labels = checks.task_of(census, settings.task, settings.order, settings.gold)
        schema = Schema.of(sample, name, settings.kinds)
        audit = None
        if sample.sources.nunique() >= (2 if settings.trusted else 3):
            audit = _audit(sample, name, schema, settings)
            kept = sample.take(np.flatnonzero(audit.keep))
            audit, sample = _in_the_whole(audit, sample, whole), kept
            if name != "regression":
                held = sample.y.explode() if name == "multilabel" else sample.y
                labels = labels[labels.isin(held) | labels.isin(settings.gold.explode())]

        block = Block(_dealt(replace(sample, times=None)))
        names, settings = pd.Index(block.rows.sources.unique()), replace(settings, schema=schema)
        if settings.items:  # a model of shared answers has a place for each source
            names = names.append(pd.Index(newcomers.unique())).unique()
        trusted = np.asarray(names.isin(settings.trusted))
        coder, rounds = prepare(block, names, trusted, name, labels, settings)
        settled = rounds.settle(rounds.panel, rounds.panel)
        return cls(table, audit, name, coder, rounds, settled, settings)

    @property
    def whole(self) -> Rows:
        return self.table.rows

    @cached_property
    def writers(self) -> NDArray[np.intp]:
        """A code for the source of each row of the whole table, or -1."""
        return pd.factorize(self.whole.sources)[0]

    @property
    def task(self) -> Task:
        return self.rounds.teacher.task

    @property
    def rows(self) -> Coded:
        return self.rounds.rows


def sample_of(table: MemoryTable, settings: Settings) -> tuple[Census, Rows]:
    """The audit's own sample: all of a small table. Its rows keep their positions."""
    census = table.reduce(partial(Census.of, tags=settings.task == "multilabel"), "Counting")
    trusted = np.asarray(census.sources.index.isin(settings.trusted))
    gold = settings.gold.index if settings.items else None
    return census, draw(table, census, trusted, gold, settings.seed)


def _audit(sample: Rows, name: str, schema: Schema, settings: Settings) -> Audit:
    order, form = settings.order, settings.reference.form
    return vet(
        (form if settings.reference.given else Form.of(sample.X, sample.X)).restore(sample.X),
        sample.y if order is None else pd.Categorical(sample.y, order),
        sample.sources,
        sample.items,
        settings.trusted,
        name,
        settings.delta,
        settings.seed,
        gold=settings.gold if len(settings.gold) else None,
        times=sample.times,
        reference=settings.reference.given,
        n_jobs=settings.threads.n_jobs,
        progress=settings.progress,
        schema=schema,
    )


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


def _dealt(sample: Rows) -> Rows:
    """Sources that answer the same items stay as they are, however few."""
    sources = sample.sources.nunique()
    if sources >= 3 or (
        sources > 1 and sample.items is not None and sample.items.duplicated().any()
    ):
        return sample
    block, hands = Block(sample), HANDS // sources
    hand = (mix(block.item_keys(sample.y.index.to_numpy().astype(np.uint64))) % hands).astype(int)
    hand += block.source_codes[0] * hands
    return replace(sample, sources=pd.Series(hand, sample.y.index).map("(hand {})".format))
