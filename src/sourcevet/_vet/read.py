"""Decide how a table is encoded and what the rule is fitted with, and encode the sample."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from sourcevet._rule.given import UserRule
from sourcevet._rule.rule import Trainer
from sourcevet._table.coding import Coded, Coder
from sourcevet._table.encoding import Encoder
from sourcevet._table.kinds import Kind
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block, Progress, Threads
from sourcevet._table.times import are_dates
from sourcevet._tasks import TASKS
from sourcevet._vet import checks
from sourcevet._vet.reference import Roles

# Sources share items if this share of their answers are to an item that another has answered.
LEAST_SHARED = 0.01


@dataclass(frozen=True)
class Settings:
    """`order` lists the labels of a pandas categorical. `gold` is indexed by item."""

    items: bool
    trusted: Sequence[Hashable]
    task: str
    order: pd.Index | None
    gold: pd.Series
    reference: UserRule
    delta: float
    seed: int
    kinds: Mapping[str, Kind] | None
    schema: Schema | None
    threads: Threads
    progress: Progress


def prepare(
    sample: Block,
    schema: Schema,
    names: pd.Index,
    roles: Roles,
    name: str,
    labels: pd.Index,
    settings: Settings,
) -> tuple[Coder, Coded, Trainer]:
    """`name` is the task's, and `names` are the sources'. The peers' labels set its scale."""
    X, y, items, times = sample.rows.X, sample.rows.y, sample.rows.items, sample.rows.times
    usual = roles.peers[names.get_indexer(sample.source_codes[1])][sample.source_codes[0]]
    task = TASKS[name].fit(labels, y[usual], sample.hashes[usual])
    task = task.for_features(y[usual]) if items is None else task.for_items(y[usual], items[usual])
    encoder = Encoder.fit(X, schema.kinds, most_words=min(50_000, 1_000_000 // task.outputs))
    dates = None if times is None else are_dates(times)
    coder = Coder(names, schema, encoder, task.encode, settings.gold.index, settings.seed, dates)
    rows = coder(sample)
    checks.gold_is_used(settings.gold.index, sample.rows.items, rows.gold)
    item, first = rows.items
    pairs = len(pd.unique(item * len(names) + rows.source))  # a source's own repeats share nothing
    overlapping = pairs - len(first) > LEAST_SHARED * pairs
    return (
        coder,
        rows,
        Trainer(
            task,
            settings.reference.learner(task, encoder, schema, rows, settings.seed),
            (settings.items and overlapping) or bool((rows.gold >= 0).any()),
            overlapping,
            [encoder.dense_names.index(n) for n in schema.site_columns if n in encoder.dense_names],
            task.answers(checks.as_labelled(settings.gold, labels, name)),
            roles.trusted,
            settings.threads,
            settings.delta,
        ),
    )
