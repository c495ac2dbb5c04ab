"""Find the rows worth checking in the user's table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._result import Audit, SourceAudit
from sourcevet._wording import count
from sourcevet.report._values import ValueChooser, cell_text

RowLookup = Callable[[list[int]], pd.DataFrame]


class ExampleRow(NamedTuple):
    """`values` holds (column, text) pairs, and `left_out` counts the columns that do not fit."""

    file: str
    row: str
    given: str
    expected: str
    values: list[tuple[str, str]]
    left_out: int


def as_lookup(rows: Any, audit: Audit) -> RowLookup | None:
    if hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    if isinstance(rows, pd.DataFrame):
        _check_length(rows, audit)
        return lambda positions: _located(rows, positions)
    if rows is None or callable(rows):
        return rows
    raise InputError(
        f"`rows` is a {type(rows).__name__}. Pass the audited table as a data frame, or a function "
        "from row positions to one."
    )


def example_rows(
    audit: Audit,
    sources: Sequence[SourceAudit],
    most: Sequence[int],
    lookup: RowLookup | None,
    with_values: int,
) -> list[list[ExampleRow]]:
    """Up to `most` examples of each source, with values for the first `with_values` sources."""
    chosen = [found.examples[:n] for found, n in zip(sources, most, strict=True)]
    table = _fetch([int(each.row) for examples in chosen for each in examples], lookup)
    places = table.iloc[:, :2].astype(object).to_numpy()
    spans = pairwise(accumulate(map(len, chosen), initial=0))
    chooser = ValueChooser(audit)
    result = []
    for n, (found, examples, (start, stop)) in enumerate(zip(sources, chosen, spans, strict=True)):
        files, numbers = places[start:stop].T
        values, left_out = (
            chooser.choose(table.iloc[start:stop, 2:], found)
            if n < with_values
            else ([[] for _ in examples], 0)
        )
        result.append(
            [
                ExampleRow(
                    file, cell_text(row), _label(e.given), _label(e.expected), cells, left_out
                )
                for e, file, row, cells in zip(
                    examples, _file_names(files), numbers, values, strict=True
                )
            ]
        )
    return result


def _check_length(table: pd.DataFrame, audit: Audit) -> None:
    """Rows are found by position, so a filtered table would show one source another's rows."""
    missing = audit.missing_labels, audit.missing_sources
    fewest, most = audit.rows + max(missing), audit.rows + sum(missing)
    if isinstance(audit.keep, np.ndarray):
        fewest = most = len(audit.keep)
    if not fewest <= len(table) <= most:
        raise InputError(
            f"`rows` has {count(len(table), 'row')}, but the audited table had {most:,}. "
            "Pass the whole table, in the order in which it was audited."
        )


def _fetch(positions: list[int], lookup: RowLookup | None) -> pd.DataFrame:
    if lookup is None or not positions:
        return _numbered(positions)
    table = lookup(positions)
    if list(getattr(table, "columns", ())[:2]) != ["file", "row"] or len(table) != len(positions):
        raise InputError(
            "`rows` must return a data frame with one row for each position, whose first two "
            "columns are 'file' and 'row'."
        )
    return table


def _numbered(positions: list[int]) -> pd.DataFrame:
    return pd.DataFrame({"file": "", "row": [position + 1 for position in positions]})


def _located(table: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    """The rows with their numbers, and with their index where that says more."""
    numbered_already = table.index.equals(pd.RangeIndex(len(table)))
    values = table.iloc[positions].reset_index(drop=numbered_already, allow_duplicates=True)
    return pd.concat([_numbered(positions), values], axis="columns")


def _file_names(files: Iterable[object]) -> list[str]:
    """Without the folders that they share, whose names are the sender's own business."""
    paths = [re.split(r"[/\\]", cell_text(file)) for file in files]
    folders = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return ["/".join(path[shared:]) for path in paths]


def _label(value: object) -> str:
    """A predicted number has more digits than mean anything."""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return str(value)
