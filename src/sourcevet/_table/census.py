"""The first reading of a table: its sources, its labels and its gaps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.rows import width_of
from sourcevet._table.table import Block
from sourcevet._table.task import MOST_CLASSES

MOST_TAGS = 100_000
Counts = TypeVar("Counts", pd.DataFrame, pd.Series)


@dataclass(frozen=True)
class Census:
    """`sources` holds each source's `rows`, and a `key` that depends on them and not on its name.

    `labels` counts each label, or each tag. Past the `most` that there may be, it stops growing.
    """

    sources: pd.DataFrame
    labels: pd.Series
    most: int
    width: int
    given_rows: int
    missing_labels: int
    missing_sources: int

    @classmethod
    def of(cls, block: Block, tags: bool = False) -> Census:
        codes, names = block.source_codes
        key = np.bincount(codes, block.hashes >> np.uint64(40), len(names)).astype(np.int64)
        labels, most = (block.rows.y.explode(), MOST_TAGS) if tags else (block.rows.y, MOST_CLASSES)
        if labels.dtype == object and isinstance(next(iter(labels), None), list | np.ndarray):
            raise InputError(f"The labels are lists. For tags, add {option('task', 'multilabel')}.")
        return cls(
            pd.DataFrame({"rows": np.bincount(codes, minlength=len(names)), "key": key}, names),
            labels.value_counts().iloc[: most + 1],
            most,
            width_of(block.given.X),
            len(block.given),
            int(block.given.y.isna().sum()),
            int(block.given.sources.isna().sum()),
        )

    def merge(self, other: Census) -> Census:
        return Census(
            _add(self.sources, other.sources),
            _add(self.labels, other.labels).nlargest(self.most + 1),
            self.most,
            max(self.width, other.width),
            self.given_rows + other.given_rows,
            self.missing_labels + other.missing_labels,
            self.missing_sources + other.missing_sources,
        )


def _add(first: Counts, second: Counts) -> Counts:
    if first.empty or second.empty:
        return second if first.empty else first
    both = pd.concat([first, second])
    codes, names = pd.factorize(both.index)
    return both.groupby(codes).sum().set_axis(names)
