"""Numbers as people write them: 1.5, 1,5, 1 234,5, (12), $1,200, 45% and 12 kg."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._wording import quote
from sourcevet.files._cells import (
    as_written,
    distinct,
    is_number,
    is_text,
    matches,
    replaced,
    typed_by_hand,
)
from sourcevet.files._habits import Context, first_known, habit

_SAMPLE = 1000  # the quick way accepts commas only in a column whose first cells have some
_GAPS = pa.array(["", "?", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "-"], pa.large_string())
_PLAIN = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))"
_DECIMAL_COMMA = r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?"
_GROUPED_BY_COMMAS = r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?"
_GROUPED_BY_POINTS = r"[-+]?[1-9]\d{0,2}(\.\d{3}){2,}"
_GROUPED_BY_SPACES = "[-+]?[1-9]\\d{0,2}([ '\u2019]\\d{3})+([.,]\\d+)?"
_OPEN = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # a thousand and more, or a number with three decimals
_UNIT = "^(?P<number>.*[\\d)]) ?(?P<unit>[\\pL°][\\pL°/]{0,7}[23]?)$"


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column read as numbers. `values` takes the lone mark in 1,234 or 1.234 as decimal.

    `marked` holds, for each of the `codes`, the number's digits and marks as they were written.
    """

    column: pd.Series
    values: NDArray[np.float64]
    codes: NDArray[np.intp] | None = None
    marked: pd.Series | None = None

    def _matching(self, pattern: str) -> NDArray[np.bool_]:
        if self.marked is None:
            return np.zeros(len(self.values), bool)
        found = matches(self.marked, pattern)
        return found if self.codes is None else found[self.codes] & self._typed

    @cached_property
    def _typed(self) -> NDArray[np.bool_]:
        return typed_by_hand(self.column) & ~np.isnan(self.values)

    @cached_property
    def has_commas(self) -> bool:
        if self.codes is None:
            return self.marked is not None and _has_commas(pa.array(self.marked.iloc[:_SAMPLE]))
        return bool(self._matching(".*,.*").any())

    @cached_property
    def open(self) -> NDArray[np.bool_]:
        return self._matching(_OPEN)

    @cached_property
    def open_point(self) -> NDArray[np.bool_]:
        return self.open & self._matching(r".*\..*") if self.open.any() else self.open

    @cached_property
    def votes(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The cells that can only have a decimal point, and those that can only have a comma."""
        comma = self._matching(f"{_DECIMAL_COMMA}|{_GROUPED_BY_POINTS}") & ~self.open
        return self._matching(".*[.,].*") & ~self.open & ~comma, comma


def read_numbers(column: pd.Series, context: Context) -> Numbers:
    """NaN stands wherever a cell is not a number."""
    if column.dtype.kind == "m":
        return Numbers(column, (column.astype("m8[us]") / pd.Timedelta(days=1)).to_numpy())
    if is_number(column):
        return Numbers(column, column.to_numpy(np.float64, na_value=np.nan))
    if is_text(column):
        text = as_written(column)
        if (values := _plain(text)) is not None:
            return Numbers(column, values, marked=text)

    codes, text = distinct(column)
    values, marked = np.full(len(text), np.nan), text.copy()
    plain = matches(text, _PLAIN)
    values[plain] = _floats(text[plain])
    units = np.full(len(text), -1)
    odd = ~plain & matches(text, r".{0,8}\pN.{0,40}")
    if odd.any():
        marked[odd], values[odd], units[odd] = _unusual(text[odd])
    values = values[codes]
    if (units >= 0).any():
        values[_foreign_units(units[codes], ~np.isnan(values), context)] = np.nan
    return Numbers(column, values, codes, marked)


def _floats(text: pd.Series) -> NDArray[np.float64]:
    return np.asarray(pc.cast(pa.array(text), pa.float64()), np.float64)


def _plain(text: pd.Series) -> NDArray[np.float64] | None:
    """The quick way, for a column that holds only gaps and numbers with at most one mark."""

    def cast(cells: pa.ChunkedArray) -> NDArray[np.float64]:
        if pc.any(gaps := pc.is_in(cells, _GAPS)).as_py():
            cells = pc.if_else(gaps, None, cells)
        if _has_commas(cells[:_SAMPLE]):
            cells = pc.replace_substring(cells, ",", ".")
        return np.asarray(pc.cast(cells, pa.float64()), np.float64)

    try:
        cast(pa.array(text.iloc[:_SAMPLE]))  # a cast goes on to the end even if it fails
        return cast(pa.array(text))
    except pa.ArrowInvalid:
        return None


def _has_commas(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(cells, ",")).as_py())


def _unusual(text: pd.Series) -> tuple[pd.Series, NDArray[np.float64], NDArray[np.intp]]:
    """Each text's bare number, its value, and a code for its unit (-1 for none)."""
    cells = pc.utf8_normalize(pa.array(text), "NFKC")
    units = pc.struct_field(pc.extract_regex(cells, _UNIT), "unit")
    percent = np.asarray(pc.ends_with(cells, "%"))
    bare = pd.Series(pd.array(cells, dtype="str"), text.index)
    for pattern, replacement in (
        (_UNIT, r"\1"),
        (r" ?[\p{Sc}%] ?", ""),
        ("[\u2212\u2013]", "-"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
    ):
        bare = replaced(bare, pattern, replacement)
    spaced = matches(bare, _GROUPED_BY_SPACES)
    bare = bare.mask(spaced, replaced(bare, "[ '\u2019]", ""))

    comma = matches(bare, f"{_DECIMAL_COMMA}|{_GROUPED_BY_POINTS}")
    point = bare.mask(comma, bare.str.replace(".", "").str.replace(",", "."))
    point = point.mask(matches(point, _GROUPED_BY_COMMAS), point.str.replace(",", ""))
    values = _floats(point.where(matches(point, _PLAIN)))
    return bare, np.where(percent, values / 100, values), pd.factorize(units.to_pandas())[0]


def _foreign_units(units: NDArray[np.intp], read: NDArray, context: Context) -> NDArray[np.bool_]:
    """Rows whose unit is not the column's, or not their writer's habit: '10k' is not 10."""
    if not (with_unit := read & (units >= 0)).any():
        return with_unit
    usual = with_unit & (units == np.bincount(units[with_unit]).argmax())
    if usual.sum() < 0.9 * with_unit.sum():
        return with_unit
    return with_unit & ~(usual & (habit(context.writers, usual, read & ~usual) == 1))


def settle(
    columns: Mapping[str, Numbers], context: Context, others: Iterable[Numbers] = ()
) -> dict[str, NDArray[np.float64]]:
    """Each column's values, with 1,234 and 1.234 read as their file's other numbers show.

    Where they show nothing, a point is decimal unless the file has semicolons. All else is asked.
    """
    values = {name: numbers.values for name, numbers in columns.items()}
    files, said = context.stack.files, {"point": 1, "comma": -1, None: 0}[context.format.decimal]
    semicolons = np.array([sheet.semicolons for sheet in context.stack.sheets])
    if said >= 0 and not semicolons.any() and not any(n.has_commas for n in columns.values()):
        return values
    if not (doubtful := {name: n for name, n in columns.items() if n.open.any()}):
        return values
    witnesses = [*columns.values(), *others]
    points, commas = (sum(n.votes[side] for n in witnesses) for side in (0, 1))
    for name, numbers in doubtful.items():
        mark = first_known(
            habit(context.writers, *numbers.votes, numbers.open_point),
            habit(files, *numbers.votes, numbers.open_point),
            habit(files, np.asarray(points), np.asarray(commas), numbers.open_point),
            np.full(len(files), said, np.int8),
            (numbers.open_point & ~semicolons[files]).astype(np.int8),
        )
        if len(unsettled := np.flatnonzero(numbers.open & (mark == 0))):
            raise _ambiguous(name, numbers, unsettled[0], context)
        thousands = numbers.open & (numbers.open_point != (mark == 1))
        values[name] = np.where(thousands, np.round(numbers.values * 1000, 2), numbers.values)
    return values


def _ambiguous(name: str, numbers: Numbers, row: np.intp, context: Context) -> InputError:
    value = numbers.values[row]
    small, large = ("point", "comma") if numbers.open_point[row] else ("comma", "point")
    return InputError(
        f"{context.stack.place(row)}, column {quote(name)}: {quote(numbers.column.iloc[row])} "
        f"could be {value:g} or {value * 1000:g}, and the file's other numbers do not tell. "
        f"Add --decimal {small} for the first, or --decimal {large} for the second."
    )
