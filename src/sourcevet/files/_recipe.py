"""Find the rows that a sample of a large table must hold, and read partitions like the sample."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.cells import as_written
from sourcevet._table.encoding import MOST_LEVELS
from sourcevet._table.kinds import Kind
from sourcevet._table.notation import Notation, read_numbers
from sourcevet.files._context import Context
from sourcevet.files._dask_files import Part
from sourcevet.files._dataset import Dataset
from sourcevet.files._features import read_features, spread
from sourcevet.files._labels import MOST_SPELLINGS, map_labels
from sourcevet.files._options import LabelMap, Options
from sourcevet.files._sheet import Sheet
from sourcevet.files._spellings import as_ids
from sourcevet.files._stack import Stack


@dataclass(frozen=True)
class Roles:
    """The columns' names. Without a `source`, each file is one. Labels are mapped `within` some."""

    label: str
    source: str | None
    item: str | None
    within: Mapping[str, LabelMap]

    def sources(self, part: Part, sheet: Sheet) -> pd.Series:
        if self.source is None:
            return pd.Series(part.source, sheet.values.index, dtype="str")
        return as_ids(sheet.values[self.source])

    def items(self, part: Part, sheet: Sheet) -> pd.Series | None:
        return None if self.item is None else as_ids(sheet.values[self.item])

    def columns(self, features: Collection[str]) -> list[str | None]:
        """The columns from which features are read. Entries such as "v[0]" come from a list."""
        return [self.source, *features, *(name.rpartition("[")[0] for name in features)]

    def spellings(self, values: pd.DataFrame, sources: pd.Series) -> pd.Series:
        """Equal where two rows' labels must read the same."""
        written = as_written(values[self.label])
        if not self.within:
            return written
        return sources.where(sources.isin(list(self.within)), "") + "\0" + written


@dataclass(frozen=True)
class Firsts:
    """Where each source, each gold item and, unless they are too many, each label first stands."""

    sources: pd.Series
    gold: pd.Series
    labels: pd.Series | None

    @classmethod
    def of(cls, roles: Roles, gold: str | pd.Series | None, part: Part, sheet: Sheet) -> Firsts:
        """`gold` is a column's name, or holds the ids of the items."""
        values, sources = sheet.values, roles.sources(part, sheet)
        known = sources[:0]
        if gold is not None and roles.item is not None:
            items = as_ids(values[roles.item])
            if not isinstance(gold, str):
                known = items[items.isin(gold)]
            elif gold in values:
                known = items[as_written(values[gold]) != ""]

        def first(keys: pd.Series) -> pd.Series:
            keys = keys.dropna().drop_duplicates()
            return pd.Series(keys.index + part.positions.start, keys)

        floats = values[roles.label].dtype.kind == "f"  # spelling them all would be slow
        if floats and values[roles.label].nunique() > MOST_SPELLINGS:
            return cls(first(sources), first(known), None)
        return cls(first(sources), first(known), _few(first(roles.spellings(values, sources))))

    def merge(self, other: Firsts) -> Firsts:
        labels = None
        if self.labels is not None and other.labels is not None:
            labels = _few(_earlier(self.labels, other.labels))
        return Firsts(
            _earlier(self.sources, other.sources), _earlier(self.gold, other.gold), labels
        )

    @property
    def positions(self) -> NDArray[np.intp]:
        return np.concatenate([each for each in vars(self).values() if each is not None])


def _earlier(first: pd.Series, second: pd.Series) -> pd.Series:
    both = pd.concat([first, second])
    return both[~both.index.duplicated()]


def _few(labels: pd.Series) -> pd.Series | None:
    return labels if len(labels) <= MOST_SPELLINGS else None


@dataclass(frozen=True)
class Recipe:
    """Reads any partition with the levels, notations and labels that were found in the sample.

    `meanings` has the label for each spelling or, for `amounts`, the numbers that stand for none.
    """

    roles: Roles
    options: Options
    levels: Mapping[str, Sequence[str]]
    notations: Mapping[str, Notation]
    meanings: pd.Series
    amounts: bool

    @classmethod
    def of(cls, sample: Dataset, roles: Roles) -> Recipe:
        levels = {
            name: sample.X[name].value_counts().index[: 2 * MOST_LEVELS].tolist()
            for name, kind in sample.kinds.items()
            if kind == "category"
        }
        values = sample._stack.values
        if amounts := sample.task == "regression":
            meanings = pd.Series(read_numbers(values[roles.label][sample.y.isna()]).values)
            meanings = meanings[~meanings.isin(sample.y)].drop_duplicates()
        else:
            meanings = sample.y.set_axis(roles.spellings(values, sample.sources))
            meanings = meanings[~meanings.index.duplicated()]
        return cls(roles, sample._options, levels, sample.notations, meanings, amounts)

    def features(self, kinds: Mapping[str, Kind], part: Part, sheet: Sheet) -> pd.DataFrame:
        values = spread(sheet.values).reindex(columns=list(kinds))
        context = self._context(part, sheet)
        return read_features(values, kinds, context, self.levels, self.notations).X

    def labels(self, part: Part, sheet: Sheet) -> pd.Series:
        roles, context = self.roles, self._context(part, sheet)
        if not self.amounts:
            at = self.meanings.index.get_indexer(roles.spellings(sheet.values, context.sources))
            return pd.Series(self.meanings.array.take(at, allow_fill=True))
        column = map_labels(sheet.values[roles.label], context.label_maps, context.sources)[0]
        y = pd.Series(read_numbers(column, context.writers).values)
        return y.mask(y.isin(self.meanings))

    def _context(self, part: Part, sheet: Sheet) -> Context:
        stack = Stack([sheet], sheet.values, ())
        return Context(stack, self.roles.sources(part, sheet), self.options)
