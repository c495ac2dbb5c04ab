"""The long table that every tool's export becomes."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sourcevet._errors import InputError
from sourcevet._table.cells import as_written, is_nested, is_text, narrowed
from sourcevet.files._json_lines import as_frame
from sourcevet.files._limits import CELL_BYTES, LINE_BYTES, Contents, check_shape
from sourcevet.files._sheet import Sheet

# What a question's answers may be. Any other description is of something that is not audited.
LABELS, GRADES, TEXT = "labels", "grades", "free text"


class Layout(NamedTuple):
    """What the columns are. `bookkeeping` is the tool's own, and tells nothing of the item.

    `answer_id` tells one source's answers apart, and stays the same when an answer is revised.
    """

    tool: str
    source: str | None
    item: str | None
    questions: Mapping[str, str]
    bookkeeping: Collection[str] = ()
    answer_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Answers(Sheet):
    """`facts` has, for each row, what the tool knows of `skipped`, `gold`, `time` and `seconds`."""

    layout: Layout
    facts: pd.DataFrame


def answers(
    sheet: Sheet,
    values: pd.DataFrame,
    layout: Layout,
    positions: Sequence[int] | None = None,
    **facts: Iterable[Any],
) -> Answers:
    """`positions` says which row of `sheet` each answer came from, if not its own."""
    if values.empty:
        raise InputError(f"{sheet.name} holds no answers yet. Export it again, or leave it out.")
    rows = sheet.rows if positions is None else sheet.rows[np.asarray(positions, np.intp)]
    values = values.assign(**{name: _bare(values[name]) for name in layout.questions})
    known = pd.DataFrame(facts, index=values.index)
    return Answers(**vars(replace(sheet, values=values, rows=rows)), layout=layout, facts=known)


def _bare(given: pd.Series) -> pd.Series:
    """Tools put a single choice in a list too, which reads badly in a queue or on a page."""
    found = cells(given.to_frame(), given.name)
    if any(isinstance(cell, list) and len(cell) > 1 for cell in found):
        return given
    bare = [cell[0] if isinstance(cell, list) and cell else cell for cell in found]
    return narrowed(pd.Series(bare, dtype=object))


def table(name: str, records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return as_frame(Contents(name, b"", CELL_BYTES * sum(map(len, records))), records)


def for_each_answer(name: str, data: pd.DataFrame, positions: ArrayLike) -> pd.DataFrame:
    """The items' `data` at the `positions`. One long text may have any number of answers."""
    at, sizes = np.asarray(positions, np.intp), np.full(len(data), CELL_BYTES * data.shape[1])
    for _, column in data.items():
        if is_text(column) or is_nested(column):
            sizes += as_written(column).str.len().to_numpy(int)
    Contents(name, b"", int(sizes.sum()) + LINE_BYTES * len(at)).check_expansion(sizes[at].sum())
    check_shape(f"{name}, with a row for each answer,", len(at), data.shape[1])
    return data.iloc[at].reset_index(drop=True)


def beside(own: pd.DataFrame, data: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The tool's `own` columns, then the user's `data`, with a `prefix` where a name is taken."""
    taken = {name: prefix + name for name in data.columns if name in own}
    return pd.concat([own, data.rename(columns=taken)], axis="columns")


def cells(values: pd.DataFrame, name: str) -> list[Any]:
    """A column as Python's objects, with None for each gap, or for all if it is absent."""
    if name not in values:
        return [None] * len(values)
    return [None if cell is pd.NA else cell for cell in values[name].tolist()]


def decoded(cell: Any) -> Any:
    """The list or object that a cell of a CSV file spells, or else the cell."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            pass
    return cell


def kind_of(given: Iterable[Any]) -> str:
    """What the answers `given` are, where the tool does not say."""
    for cell in given:
        part = cell[0] if isinstance(cell, list) and cell else cell
        if isinstance(part, dict | list) and part:
            is_span = isinstance(part, list) or any("start" in key for key in part)
            return "spans" if is_span else "boxes or other objects"
    return LABELS


def seconds(written: Iterable[Any]) -> pd.Series:
    numbers = pd.to_numeric(pd.Series(list(written), dtype=object), errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))
