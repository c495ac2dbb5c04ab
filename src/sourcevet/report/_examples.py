"""Find the rows worth checking in the user's table, and choose which of their values to show."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._result import Audit, SourceAudit
from sourcevet._wording import count

RowLookup = Callable[[list[int]], pd.DataFrame]
MOST_VALUES = 12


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
    # A number among the values is not taken for a source's name.
    ids = {_text(found.source) for found in audit.sources}
    ids = {text for text in ids if any(map(str.isalpha, text))}
    result = []
    for n, (found, examples, (start, stop)) in enumerate(zip(sources, chosen, spans, strict=True)):
        files, numbers = places[start:stop].T
        values, left_out = (
            _values(table.iloc[start:stop, 2:], found, audit.columns, ids)
            if n < with_values
            else ([[] for _ in examples], 0)
        )
        result.append(
            [
                ExampleRow(file, _text(row), _label(e.given), _label(e.expected), cells, left_out)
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


def _values(
    rows: pd.DataFrame, found: SourceAudit, kinds: Mapping[str, str], ids: set[str]
) -> tuple[list[list[tuple[str, str]]], int]:
    """Each row's values in the most telling columns, and how many columns that leaves out."""
    names = [str(name) for name in rows.columns]
    texts = [[_text(cell) for cell in row] for row in rows.astype(object).to_numpy()]

    def dullness(column: int) -> int:
        name = names[column]
        if name in found.columns or (len(name) > 1 and name in found.evidence):
            return 0
        # Ids and texts let a person recognise the row.
        return 1 if kinds.get(name, "ignored") in ("ignored", "text") else 2

    def repeats(column: int) -> bool:
        """Whether it only says the source or the label again."""
        pairs = zip(texts, found.examples, strict=False)
        said = all(row[column] in (str(found.source), str(each.given)) for row, each in pairs)
        return said and names[column] not in kinds

    # A column that is empty here may come from another source's file, and so may its name.
    filled = [c for c in range(len(names)) if any(row[c] for row in texts) and not repeats(c)]
    # A column such as "checked by" names other sources, and the finding may be sent to this one.
    own = {_text(found.source)}
    discreet = [column for column in filled if {row[column] for row in texts} & ids <= own]
    shown = sorted(sorted(discreet, key=dullness)[:MOST_VALUES])
    values = [[(names[column], row[column]) for column in shown] for row in texts]
    return values, len(filled) - len(shown)


def _file_names(files: Iterable[object]) -> list[str]:
    """Without the folders that they share, whose names are the sender's own business."""
    paths = [re.split(r"[/\\]", _text(file)) for file in files]
    folders = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return ["/".join(path[shared:]) for path in paths]


def _text(cell: object) -> str:
    return "" if pd.isna(cell) is True else " ".join(str(cell).split())


def _label(value: object) -> str:
    """A predicted number has more digits than mean anything."""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return str(value)
