"""The first reading of a table: its sources, its labels and its gaps."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._table.hashing import column_hashes, mix, value_hashes
from sourcevet._table.rows import width_of
from sourcevet._table.table import Block
from sourcevet._table.task import MOST_CLASSES

MOST_TAGS = 100_000
BUCKETS = 2**14
Counts = TypeVar("Counts", pd.DataFrame, pd.Series)


@dataclass(frozen=True)
class Census:
    """`by_source` has the columns of `sources`, in no set order.

    `labels` counts each label, or each tag. Past the `most` that there may be, it stops growing.
    `buckets` counts the rows without an item by a hash of their features.
    """

    by_source: pd.DataFrame
    labels: pd.Series
    most: int
    width: int
    given_rows: int
    missing_labels: int
    missing_sources: int
    buckets: NDArray[np.intp]

    @classmethod
    def of(cls, block: Block, tags: bool = False) -> Census:
        labels, most = (block.rows.y.explode(), MOST_TAGS) if tags else (block.rows.y, MOST_CLASSES)
        if labels.dtype == object and isinstance(next(iter(labels), None), list | np.ndarray):
            raise InputError(f"The labels are lists. For tags, add {option('task', 'multilabel')}.")
        unnamed = block.hashes[~block.rows.has_item]
        return cls(
            _by_source(block),
            labels.value_counts().iloc[: most + 1],
            most,
            width_of(block.given.X),
            len(block.given),
            int(block.given.y.isna().sum()),
            int(block.given.sources.isna().sum()),
            np.bincount((unnamed & np.uint64(BUCKETS - 1)).view(np.int64), minlength=BUCKETS),
        )

    @cached_property
    def sources(self) -> pd.DataFrame:
        """Each source's `rows`, and a `key` that depends on them and not on its name."""
        return self.by_source.iloc[_order(self.by_source)]

    @property
    def twins(self) -> float:
        """About how many other rows have the same features as a row does, on average.

        The buckets' variance is their mean where all rows differ, and grows with the twins.
        """
        return float(self.buckets.var() / max(self.buckets.mean(), 1 / BUCKETS) - 1)

    def merge(self, other: Census) -> Census:
        return Census(
            _add(self.by_source, other.by_source),
            _add(self.labels, other.labels).nlargest(self.most + 1),
            self.most,
            max(self.width, other.width),
            self.given_rows + other.given_rows,
            self.missing_labels + other.missing_labels,
            self.missing_sources + other.missing_sources,
            self.buckets + other.buckets,
        )


def source_numbers(block: Block) -> NDArray[np.intp]:
    """Each usable row's source, numbered as a census of this block alone would list them."""
    return np.argsort(_order(_by_source(block)))[block.source_codes[0]]


def _by_source(block: Block) -> pd.DataFrame:
    codes, names = block.source_codes
    content = block.item_keys(block.hashes)
    # Short enough that their sums are exact, in any order.
    hashes = {"key": content, "labelled": content * (value_hashes(block.rows.y) | np.uint64(1))}
    sums = {
        n: np.bincount(codes, (h >> np.uint64(40)).view(np.int64), len(names))
        for n, h in hashes.items()
    }
    return pd.DataFrame(
        {"rows": np.bincount(codes, minlength=len(names)), **sums}, names, dtype=int
    )


def _order(sources: pd.DataFrame) -> NDArray[np.intp]:
    """By what they hold, so that neither the rows' order nor, but for ties, the names matter."""
    names = column_hashes(sources.index.to_series())
    return np.lexsort([names, sources["labelled"], mix(sources["key"].to_numpy())])


def _add(first: Counts, second: Counts) -> Counts:
    if first.empty or second.empty:
        return second if first.empty else first
    both = pd.concat([first, second])
    codes, names = pd.factorize(both.index)
    return both.groupby(codes).sum().set_axis(names)
