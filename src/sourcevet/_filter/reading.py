"""How this table's rows are read: decided once on the sample, then applied to every block."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._filter.census import Census
from sourcevet._filter.classification import Classification
from sourcevet._filter.copies import counted_repeats, repeats_by_chance
from sourcevet._filter.regions import Regions
from sourcevet._filter.regression import Regression
from sourcevet._filter.task import LEVELS, Task
from sourcevet._table.encoding import Encoded, Encoder
from sourcevet._table.hashing import Hashes, mix
from sourcevet._table.kinds import Kind
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block
from sourcevet._table.task import TaskName

# Sources times bins. It bounds the sums, and so the memory, whatever the table.
MOST_SUMS = 6_000_000


@dataclass(frozen=True)
class Coded:
    """Rows as numbers. `item` is the item or, without one, the features: a fold keeps it whole."""

    features: Encoded
    target: NDArray
    source: NDArray[np.intp]
    identity: Hashes
    item: Hashes
    position: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.target)

    def rows_of(self, source: int) -> NDArray[np.intp]:
        order, owners = self._by_source
        return order[slice(*np.searchsorted(owners, [source, source + 1]))]

    @cached_property
    def _by_source(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        order = np.argsort(self.source, kind="stable")
        return order, self.source[order]

    def take(self, rows: NDArray | slice) -> Coded:
        columns: list[NDArray] = [self.target, self.source, self.identity, self.item, self.position]
        return Coded(self.features.take(rows), *(column[rows] for column in columns))


@dataclass(frozen=True)
class Reading:
    """`patterns` says that equal features are common coincidences, and not one thing repeated."""

    sources: pd.Index
    task: Task
    encoder: Encoder
    regions: Regions
    identifiers: list[str]
    patterns: bool
    shared: bool
    seed: int

    @classmethod
    def fit(
        cls,
        sample: Block,
        census: Census,
        task_name: TaskName,
        given: Mapping[str, Kind] | None,
        seed: int,
    ) -> Reading:
        X, y, sources = sample.rows.X, sample.rows.y, census.sources.index
        panel = sample.source_codes[0]
        schema = Schema.of(sample.rows, task_name, given)
        kinds, ignored = schema.kinds, schema.ignored
        identity, bins = sample.identity(ignored), MOST_SUMS // len(sources)
        task: Task
        if task_name == "regression":
            task = Regression.fit(y, 1 / np.bincount(panel)[panel])
        else:
            groups = int(np.clip(bins // (3 * LEVELS), 2, 50))
            task = Classification.fit(census.labels.index, y, identity, groups)
        encoder = Encoder.fit(X, kinds, most_words=min(50_000, 1_000_000 // task.outputs))
        regions = Regions.fit(encoder, encoder.encode(X), panel, bins)
        patterns = repeats_by_chance(identity, panel)
        shared = sample.rows.items is not None
        return cls(sources, task, encoder, regions, ignored, patterns, shared, seed)

    def group_key(self, block: Block) -> Hashes:
        """Rows with equal keys must be summarised together."""
        return block.item_keys(block.identity(self.identifiers))

    def code(self, block: Block) -> Coded:
        """The block's rows, less the repeats that are no new evidence."""
        codes, names = block.source_codes
        position = block.rows.y.index.to_numpy()
        identity = block.identity(self.identifiers)
        coded = Coded(
            self.encoder.encode(block.rows.X),
            self.task.encode(block.rows.y),
            self.sources.get_indexer(names)[codes],
            identity,
            block.item_keys(identity + mix(position) if self.patterns else identity),
            position,
        )
        whole = mix(coded.item, 1) + identity + mix(mix(codes) + pd.util.hash_array(coded.target))
        coded = replace(coded, item=mix(coded.item, self.seed + 1))
        if not pd.Series(whole).duplicated().any():
            return coded
        return coded.take(np.flatnonzero(counted_repeats(whole, codes)))
