"""One file's table, and finding it in a grid that also holds titles, gaps and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._table.cells import NO_AMOUNT, as_written, spell
from sourcevet._wording import count, listing, quote
from sourcevet.files._names import name_key
from sourcevet.files._options import Format

TOP_ROWS = 100
# The names that this package, pandas, Arrow and Dask give to a column that had none.
UNNAMED = re.compile(r"\(column \d+\)|Unnamed: \d+|__index_level_\d+__|__null_dask_index__")
# A spreadsheet that saves a file again under another separator leaves runs of it behind.
_BLANK = " \t\xa0,;\x1a\ufeff"
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale?|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """`values` are as they came, and `rows` holds the number that the user sees beside each."""

    name: str
    values: pd.DataFrame
    rows: NDArray[np.int64]
    unit: str = "row"
    notes: tuple[str, ...] = ()
    semicolons: bool = False


def is_blank(cell: Any) -> bool:
    return not spell(cell).strip(_BLANK)


def find_header(
    top: Sequence[Sequence[Any]], wanted: Collection[str], format: Format
) -> tuple[int, int]:
    """The position of the header among a grid's `top` rows, and how many `wanted` names it has."""
    keys = set(map(name_key, wanted))
    filled = [len(row) - row.count("") - row.count(None) for row in top]

    def matches(at: int) -> int:
        return len(keys.intersection(name_key(spell(cell)) for cell in top[at]))

    if format.header_row is not None:
        at = format.header_row - 1
        return at, matches(at) if at < len(top) else 0
    if not any(filled):
        return 0, 0
    usual = np.median([cells for cells in filled if cells])
    full = next(at for at, cells in enumerate(filled) if cells >= 0.8 * usual)
    # A row of data may hold a wanted name by chance, so few rows below a full one are candidates.
    below = [at for at in range(full + 1, len(top)) if at == full + 1 or not filled[at - 1]]
    candidates = [*range(full + 1), *(at for at in below if not any(map(_is_amount, top[at])))]
    best = max(candidates, key=lambda at: (matches(at), filled[at] > 0.6 * usual, -at))
    return best, matches(best)


def _is_amount(cell: Any) -> bool:
    return re.fullmatch(r"[-+]?[\d.,]+", spell(cell).strip()) is not None


def column_names(name: str, header: Sequence[Any]) -> list[str]:
    names = [
        f"(column {at + 1})" if is_blank(cell) else spell(cell).strip(" \t\r\n\xa0\ufeff")
        for at, cell in enumerate(header)
    ]
    if repeated := [each for each, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{name} has more than one column named {listing(map(quote, repeated))}. Give each "
            f"column its own name, in a row above the data ({option('header_row')} says which)."
        )
    return names


def from_grid(
    name: str, header: Sequence[Any], body: pd.DataFrame, first_row: int, unit: str = "row"
) -> Sheet:
    """The table under `header`, whose `body` starts at row number `first_row` of the file."""
    header = [*header, *[""] * (body.shape[1] - len(header))]
    names = column_names(name, header)
    body = body.set_axis(names, axis="columns")
    if unused := [each for each in names if UNNAMED.fullmatch(each) and _blanks(body[each]).all()]:
        body = body.drop(columns=unused)

    kept = np.ones(len(body), bool)
    kept[_rows_where(body, _blanks)] = False
    notes = [f"{name}: the header is {unit} {first_row - 1}."] if first_row > 2 else []
    if len(repeats := _rows_where(body, _repeats_header)):
        kept[repeats] = False
        notes.append(f"{name}: left out {count(len(repeats), 'repeat')} of the header.")
    if len(body) > 2 and body.shape[1] > 1 and _is_units(body):
        kept[0] = False
        notes.append(f"{name}: left out the units in {unit} {first_row}.")
    if kept.any() and _is_total(body, last := np.flatnonzero(kept)[-1]):
        kept[last] = False
        notes.append(f"{name}: left out the totals in {unit} {first_row + last}.")
    values = body if kept.all() else body[kept].reset_index(drop=True)
    return Sheet(name, values, first_row + np.flatnonzero(kept), unit, tuple(notes))


def _blanks(column: pd.Series) -> NDArray[np.bool_]:
    return _equals(column, "")


def _repeats_header(column: pd.Series) -> NDArray[np.bool_]:
    return _equals(column, "" if UNNAMED.fullmatch(column.name) else column.name)


def _equals(column: pd.Series, text: str) -> NDArray[np.bool_]:
    cells = pa.array(column if column.dtype == "str" else as_written(column))
    return np.asarray(pc.equal(pc.utf8_trim(cells, _BLANK), text))


def _rows_where(body: pd.DataFrame, test: Callable[[pd.Series], NDArray[np.bool_]]) -> NDArray:
    """The rows all of whose cells pass. The first column usually rules out every row."""
    rows = np.arange(len(body))
    for name in body.columns:
        if not len(rows):
            break
        rows = rows[test(body[name] if len(rows) == len(body) else body[name].iloc[rows])]
    return rows


def _is_units(body: pd.DataFrame) -> bool:
    """Whether the first row holds only short words, above numbers or in brackets."""
    words = False
    for _, column in body.items():
        cell = spell(column.iloc[0]).strip()
        if cell.lower() not in NO_AMOUNT and not is_blank(cell):
            above_number = _is_amount(column.iloc[1]) and not any(map(str.isdigit, cell[:2]))
            if len(cell) > 12 or not (above_number or re.fullmatch(r"\[\D+\]|\(\D+\)", cell)):
                return False
            words = True
        words |= cell == "-"  # no unit
    return words


def _is_total(body: pd.DataFrame, last: int) -> bool:
    """Whether a row is a word such as 'Total', not used above it, followed only by numbers."""
    row = ((name, spell(column.iloc[last])) for name, column in body.items())
    cells = ((name, cell) for name, cell in row if not is_blank(cell))
    name, word = next(cells)
    if not _TOTAL.fullmatch(word.strip()) or (as_written(body[name]) == word).sum() > 1:
        return False
    amounts = [_is_amount(cell) for _, cell in cells]
    return bool(amounts) and all(amounts)
