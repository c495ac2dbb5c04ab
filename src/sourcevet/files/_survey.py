"""What workers do with a piece: survey it first, and later read it as the survey decided."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sourcevet._table.hashing import mix, uniform
from sourcevet._table.kinds import Kind
from sourcevet._table.notation import read_numbers
from sourcevet.files._cells import as_written, distinct, is_nested
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._habits import Context
from sourcevet.files._label_maps import LabelMap, map_labels
from sourcevet.files._labels import MOST_SPELLINGS
from sourcevet.files._pieces import Piece
from sourcevet.files._reading import check_cells
from sourcevet.files._sheet import Sheet
from sourcevet.files._spellings import as_ids
from sourcevet.files._stack import Stack, joined

MOST_PAIRS = 5_000_000


@dataclass(frozen=True)
class Roles:
    """The columns' names. If the sources go `by_file`, `source` is a name that no file has."""

    label: str
    source: str
    item: str | None
    features: list[str]
    by_file: bool

    @property
    def ids(self) -> list[str]:
        return [self.source] if self.item is None else [self.source, self.item]

    def sources(self, piece: Piece, stack: Stack) -> pd.Series:
        ids = piece.file_sources() if self.by_file else as_ids(stack.values[self.source])
        return ids.rename(self.source)


@dataclass(frozen=True)
class Survey:
    """A `sample` of rows indexed by position, every source id, and how sources write labels.

    `pairs` has the `rows` and the first `position` of each `source` and `label`. It is None if
    there are too many, as there are of amounts.
    """

    sample: list[pd.DataFrame]
    sources: pd.Series
    pairs: pd.DataFrame | None

    @classmethod
    def of(cls, roles: Roles, rate: float, piece: Piece) -> Self:
        stack = piece.read([roles.label, roles.source, *roles.features])
        for sheet in stack.sheets:
            check_cells(sheet)
        sources, labels = roles.sources(piece, stack), stack.values[roles.label]
        positions = piece.position + np.arange(len(piece))
        chosen = uniform(mix(positions)) < rate
        sample = stack.values.assign(**{roles.source: sources}).set_axis(positions)[chosen]
        pairs = None
        if not is_nested(labels) and labels.nunique() <= MOST_SPELLINGS:
            found = {"source": sources, "label": as_written(labels), "position": positions}
            pairs = _added_up(pd.DataFrame(found).assign(rows=1))
        return cls([sample], sources.dropna().drop_duplicates(), pairs)

    def merge(self, other: Survey) -> Survey:
        pairs = None
        if self.pairs is not None and other.pairs is not None:
            pairs = _added_up(pd.concat([self.pairs, other.pairs]))
        sources = pd.concat([self.sources, other.sources]).drop_duplicates()
        return Survey(self.sample + other.sample, sources, pairs)

    def rows(self) -> pd.DataFrame:
        """The sample in one frame."""
        return gathered(self.sample)


def gathered(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows of several pieces, whose columns may differ in type, indexed by position."""
    positions = [frame.index.to_numpy() for frame in frames]
    sheets = [Sheet("", frame, at) for frame, at in zip(frames, positions, strict=True)]
    return joined(sheets, sum(map(len, frames))).set_axis(np.concatenate(positions))


def _added_up(pairs: pd.DataFrame) -> pd.DataFrame | None:
    groups = pairs.groupby(["source", "label"], sort=False, dropna=False, as_index=False)
    total = groups.agg({"rows": "sum", "position": "min"})
    return (
        total if len(total) <= MOST_PAIRS and total["label"].nunique() <= MOST_SPELLINGS else None
    )


@dataclass(frozen=True)
class Recipe:
    """Reads every piece alike. `classes` has each written label's class, or is None for amounts."""

    roles: Roles
    kinds: Mapping[str, Kind]
    levels: Mapping[str, Sequence[str]]
    everywhere: LabelMap
    within: Mapping[str, LabelMap]
    classes: pd.Series | None
    format: Format

    @property
    def names(self) -> list[str]:
        return [*self.kinds, self.roles.label, *self.roles.ids]

    def read(self, piece: Piece, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Dask names the `columns` that it needs, and the others stay on the disk."""
        roles, wanted = self.roles, self.names if columns is None else list(columns)
        features = [] if self.kinds.keys().isdisjoint(wanted) else roles.features
        asked = [name for name in (roles.label, roles.item) if name is not None and name in wanted]
        stack = piece.read([roles.source, *asked, *features])
        sources = roles.sources(piece, stack)
        context = Context(stack, pd.factorize(sources, use_na_sentinel=False)[0], self.format)
        frame = pd.DataFrame(index=sources.index)
        if features:
            values = spread(stack.values[features]).reindex(columns=list(self.kinds))
            frame = read_features(values, self.kinds, context, self.levels).X
        added = {roles.source: sources}
        if roles.label in asked:
            added[roles.label] = self._labels(stack.values[roles.label], sources, context)
        if roles.item is not None and roles.item in asked:
            added[roles.item] = as_ids(stack.values[roles.item])
        frame = pd.concat([frame, pd.DataFrame(added)], axis="columns")[wanted]
        return frame.set_axis(pd.RangeIndex(piece.position, piece.position + len(piece)))

    def _labels(self, column: pd.Series, sources: pd.Series, context: Context) -> pd.Series:
        written, _ = map_present(column, sources, self.everywhere, self.within)
        if self.classes is None:
            return pd.Series(read_numbers(written, context.writers).values)
        codes, text = distinct(written)
        return pd.Series(self.classes.reindex(text).array.take(codes))


def map_present(
    column: pd.Series, sources: pd.Series, everywhere: LabelMap, within: Mapping[str, LabelMap]
) -> tuple[pd.Series, list[str]]:
    """Rename the labels of some rows, among which a source with its own map may be absent."""
    present = set(sources.unique()) if within else set()
    theirs = {source: renames for source, renames in within.items() if source in present}
    return map_labels(column, sources, everywhere, theirs)
