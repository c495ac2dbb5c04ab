"""What reading a column needs beside its cells: each row's file and source, and the options."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sourcevet._table.cells import arrow, matches, may_hold_text
from sourcevet._table.notation import Sides, Writers, first_known, habit
from sourcevet._table.numbers import parse_numbers
from sourcevet.files._options import LabelMap, Options
from sourcevet.files._stack import Stack

_CELLS_TO_LOOK_AT = 50_000


@dataclass(frozen=True, eq=False)
class Context:
    """The rows of some files, the id of each row's source, and the user's options."""

    stack: Stack
    sources: pd.Series
    options: Options

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each row's source, numbered from 0."""
        return pd.factorize(self.sources, use_na_sentinel=False)[0]

    @cached_property
    def label_maps(self) -> dict[str | None, LabelMap]:
        """The map for all sources, under None, and then those of the sources that have rows."""
        own = self.options.map_labels_in
        present = {source: own[source] for source in own if self.sources.eq(source).any()}
        return {None: self.options.map_labels} | present

    @cached_property
    def writers(self) -> Writers:
        """Rows that likely share a notation: a source's in one file, and then the whole file's."""
        stack, files = self.stack, self.stack.files
        groups = [pd.factorize(self.codes * len(stack.sheets) + files)[0], files]
        semicolons = np.array([sheet.semicolons for sheet in stack.sheets])[files]
        around = _decimal_marks(stack.values, groups)
        said = self.options.format.decimal, self.options.format.dates
        return Writers(groups, *said, around, semicolons, stack.place)


def _decimal_marks(values: pd.DataFrame, groups: list[NDArray[np.intp]]) -> Sides:
    """For each row, the decimal mark in its groups' cells, from the first rows of each writer."""
    texts = [column for _, column in values.items() if may_hold_text(column)]
    if not texts or not len(values):
        return np.zeros(len(values), np.int8)
    each = _CELLS_TO_LOOK_AT // len(texts) // (groups[0].max() + 1)
    rows = np.flatnonzero(pd.Series(groups[0]).groupby(groups[0]).cumcount() <= each)
    at = pa.array(rows)
    cells = pa.concat_arrays([_typed(column, at) for column in texts]).fill_null("")
    marked = np.flatnonzero(matches(cells, r".{0,20}\d[.,]\d.{0,20}"))
    marks = parse_numbers(pd.Series(pd.array(cells.take(marked), dtype="str"))).marks()
    # Every row joins in with no vote, so that it learns what its group's cells show.
    votes = np.append(np.zeros(len(values), np.int8), marks)
    voters = np.append(np.arange(len(values)), rows[marked % len(rows)])
    shown = (habit(group[voters], votes, against_second=votes == 2) for group in groups)
    return first_known(*shown)[: len(values)]


def _typed(column: pd.Series, rows: pa.Array) -> pa.Array:
    """These rows' text. A cell that is stored as a number shows no decimal mark."""
    if column.dtype == object:
        cells = [
            cell if isinstance(cell, str) else "" for cell in column.to_numpy()[np.asarray(rows)]
        ]
        return pa.array(cells, pa.large_string())
    return arrow(column).take(rows).cast(pa.large_string())
