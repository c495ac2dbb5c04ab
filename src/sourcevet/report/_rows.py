"""Find the rows worth checking in the user's table, and choose what a reader is shown of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._result import Audit, Check, Example, Finding
from sourcevet._wording import count
from sourcevet.report._numbers import label_text
from sourcevet.report._readers import Reader

MOST_VALUES = 12
RowLookup = Callable[[list[int]], pd.DataFrame]


class Rows(NamedTuple):
    """Some `examples`, with each one's file and number, and each column's cells as they came."""

    examples: Sequence[Example]
    files: list[str]
    numbers: list[str]
    cells: dict[str, Sequence[Any]]


def as_lookup(rows: Any, result: Audit | Check) -> RowLookup:
    if hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    if isinstance(rows, pd.DataFrame):
        _check_length(rows, result)
        return lambda positions: _located(rows, positions)
    if rows is None or callable(rows):
        return rows or _numbered
    raise InputError(
        f"`rows` is a {type(rows).__name__}. Pass the audited table as a data frame, or a function "
        "from row positions to one."
    )


def fetch(groups: Sequence[Sequence[Example]], lookup: RowLookup) -> list[Rows]:
    """The rows of each group of examples, in one call of `lookup`."""
    positions = [int(each.row) for examples in groups for each in examples]
    table = (lookup if positions else _numbered)(positions)
    if list(getattr(table, "columns", ())[:2]) != ["file", "row"] or len(table) != len(positions):
        raise InputError(
            "`rows` must return a data frame with one row for each position, whose first two "
            "columns are 'file' and 'row'."
        )
    names = list(map(str, table.columns[2:]))
    files, numbers, *cells = (column.astype(object).to_numpy() for _, column in table.items())
    spans = (slice(*span) for span in pairwise(accumulate(map(len, groups), initial=0)))
    return [
        Rows(
            examples,
            file_names(files[span]),
            list(map(cell_text, numbers[span])),
            {name: column[span] for name, column in zip(names, cells, strict=True)},
        )
        for examples, span in zip(groups, spans, strict=True)
    ]


def cell_text(cell: object) -> str:
    return "" if pd.isna(cell) is True else " ".join(str(cell).split())


def _check_length(table: pd.DataFrame, result: Audit | Check) -> None:
    """Rows are found by position, so a filtered table would show one source another's rows."""
    fewest = most = result.rows
    if isinstance(result, Audit):
        missing = result.missing_labels, result.missing_sources
        fewest, most = result.rows + max(missing), result.rows + sum(missing)
        if isinstance(result.keep, np.ndarray):
            fewest = most = len(result.keep)
    if not fewest <= len(table) <= most:
        raise InputError(
            f"`rows` has {count(len(table), 'row')}, but the audited table had {most:,}. "
            "Pass the whole table, in the order in which it was audited."
        )


def _numbered(positions: list[int]) -> pd.DataFrame:
    return pd.DataFrame({"file": "", "row": [position + 1 for position in positions]})


def _located(table: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    """The rows with their numbers, and with their index where that says more."""
    numbered_already = table.index.equals(pd.RangeIndex(len(table)))
    values = table.iloc[positions].reset_index(drop=numbered_already, allow_duplicates=True)
    return pd.concat([_numbered(positions), values], axis="columns")


def file_names(files: Iterable[object]) -> list[str]:
    """Without the folders that they share, whose names are the sender's own business."""
    paths = [re.split(r"[/\\]", cell_text(file)) for file in files]
    folders = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return ["/".join(path[shared:]) for path in paths]


class Roles(NamedTuple):
    """The columns that hold the label and the item, and the kind of each feature."""

    label: str | None
    item: str | None
    kinds: Mapping[str, str]


class ExampleRow(NamedTuple):
    """`given` is the label as it was written. `read_as` is what it was renamed to, if it was."""

    file: str
    row: str
    given: str
    read_as: str
    expected: str
    values: list[tuple[str, str]]


class Examples(NamedTuple):
    rows: list[ExampleRow]
    columns_left_out: int


def columns_of(findings: Iterable[Finding]) -> set[str]:
    return {name for each in findings for name in (*each.columns, *(each.region or ())[:1])}


def examples(rows: Rows, roles: Roles, at_issue: Collection[str], reader: Reader) -> Examples:
    """The columns `at_issue` come before ids and texts, which let a person recognise the row."""

    def dullness(name: str) -> int:
        if name == roles.item or name in at_issue:
            return 0
        return 1 if roles.kinds.get(name, "ignored") in ("text", "ignored") else 2

    given = [label_text(each.given) for each in rows.examples]
    written = given
    if roles.label in rows.cells:
        written = [cell_text(cell) or "(empty)" for cell in rows.cells[roles.label]]
    others = [name for name in rows.cells if name != roles.label]
    shown: dict[str, list[str]] = {}
    for name in sorted(others, key=dullness):
        if len(shown) == MOST_VALUES:
            break
        cells = list(map(cell_text, rows.cells[name]))
        # An empty column may be another file's.
        if (any(cells) or name in at_issue) and reader.sees(name, cells, name in at_issue):
            shown[name] = cells
    text = reader.text
    return Examples(
        [
            ExampleRow(
                text(rows.files[n]),
                rows.numbers[n],
                text(written[n]),
                text(given[n]) if _renamed(written[n], each.given) else "",
                text(label_text(each.expected)),
                [(text(name), text(cells[n])) for name, cells in shown.items()],
            )
            for n, each in enumerate(rows.examples)
        ],
        len(others) - len(shown),
    )


def _renamed(written: str, given: object) -> bool:
    """A number or a set of tags has many spellings, and those need no remark."""
    if isinstance(given, str):
        return written.casefold().split() != given.casefold().split()
    return isinstance(given, int) and written.isalnum() and written.lower() != str(given).lower()
