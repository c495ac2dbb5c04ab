"""Parse numbers as people write them: 1.5, 1,5, 1 234,5, (12), $1,200, 76k, 45% and 12 kg.

Each cell is parsed alone. What takes the cells around it is settled in `notation`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sourcevet._table.cells import arrow, distinct, is_number, is_text, matches, typed_by_hand

_SAMPLE = 50
_GAPS = pa.array(["", "?", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "-"], pa.large_string())
_PLAIN = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))"
_WITH_COMMA = r"(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(\.\d{3}){2,}"
_GROUPED_BY_COMMAS = r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?"
_GROUPED_BY_SPACES = "[1-9]\\d{0,2}([ '\u2019]\\d{3})+([.,]\\d+)?"
_OPEN = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # a thousand and more, or a number with three decimals
_CURRENCIES = {"usd": "$", "eur": "€", "gbp": "£"}
_PARTS = (
    "^(?P<before>[-+(\u2212\u2013 ]{0,3}(?:[\\p{Sc}%]|USD|EUR|GBP)?[-+(\u2212\u2013 ]{0,3})"
    "(?P<digits>[\\d.,' \u2019]{0,40}\\d(?:\\.?[eE][-+]?\\d+)?|(?i:inf|infinity))"
    r"(?P<after>\.|[-) ]{0,2}(?:(?:[kKM] )?[\pL\p{Sc}%°][\pL\p{Sc}°/]{0,7}[23]?)?[-)]?)$"
)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "bn": 1e9}
_OF_MONEY = _MULTIPLES | {"m": 1e6, "B": 1e9, "b": 1e9}  # else metres, bytes and house numbers


@dataclass(frozen=True, eq=False)
class Numbers:
    """`values` takes the lone mark in 1,234 or 1.234 as decimal, and 45% as 45. NaN is no number.

    `marks()` gives, for each cell, 1 if it shows a decimal point and -1 if a comma; 2 and -2 if
    that mark may also part thousands; and else 0. `units` holds each cell's position in `names`,
    where 0 is no unit, and `multiplied` says which cells are like 76k.
    """

    values: NDArray[np.float64]
    marks: Callable[[], NDArray[np.int8]]
    has_commas: bool = False
    units: NDArray[np.intp] | None = None
    names: tuple[str, ...] = ("",)
    multiplied: NDArray[np.bool_] | None = None


def parse_numbers(column: pd.Series) -> Numbers:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind == "m":
        column = column.astype("m8[us]") / pd.Timedelta(days=1)
    if is_number(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return Numbers(values, lambda: np.zeros(len(values), np.int8))
    return plain_numbers(column) or _written(column)


def plain_numbers(column: pd.Series) -> Numbers | None:
    """The quick way, for text that holds only gaps and numbers with at most one mark."""
    if not is_text(column):
        return None
    cells = arrow(column)

    def marks() -> NDArray[np.int8]:
        text = cells.fill_null("")
        return _marks(text, np.asarray(pc.match_substring(text, ",")))

    for prepare in (_as_they_are, _without_gaps, _with_points):
        with suppress(pa.ArrowInvalid):
            _floats(prepare(cells[:_SAMPLE]))  # a cast goes on to the end even if it fails
            return Numbers(_floats(prepare(cells)), marks, has_commas=prepare is _with_points)
    return None


def _as_they_are(cells: pa.Array) -> pa.Array:
    return cells


def _without_gaps(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, _GAPS), pa.scalar(None, cells.type), cells)


def _with_points(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(_without_gaps(cells), ",", ".")


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def _marks(digits: pa.Array, comma: NDArray[np.bool_]) -> NDArray[np.int8]:
    point = np.asarray(pc.match_substring(digits, "."))
    return (np.where(comma, -1, point) * (1 + matches(digits, _OPEN))).astype(np.int8)


def _written(column: pd.Series) -> Numbers:
    codes, text = distinct(column)
    cells = arrow(text)
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    parts = pc.extract_regex(cells, _PARTS)
    before, digits, after = (each.fill_null("") for each in parts.flatten())
    values, marks = _bare(digits)

    affixes = pc.binary_join_element_wise(before, after, pa.scalar("|", before.type))
    affixes = pc.dictionary_encode(affixes)
    meanings = [_meaning(*each.split("|")) for each in affixes.dictionary.to_pylist()]
    which = np.asarray(affixes.indices)
    factors = np.array([factor for factor, _ in meanings])[which]
    units, names = pd.factorize(np.array(["", *(unit for _, unit in meanings)], object))
    multiplied = np.abs(factors) > 1
    values = values * factors
    values[multiplied] = values[multiplied].round(6)  # or 4.1M would fall a hair short
    marks[np.isnan(values)] = 0
    return Numbers(
        values[codes],
        lambda: marks[codes] * typed_by_hand(column),
        bool((marks < 0).any()),
        units[1:][which][codes],
        tuple(names),
        multiplied[codes],
    )


def _bare(digits: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    """The value of digits and marks, and which mark they show."""

    def without(cells: pa.Array, where: NDArray[np.bool_], pattern: str) -> pa.Array:
        if not where.any():
            return cells
        return pc.if_else(where, pc.replace_substring_regex(cells, pattern, ""), cells)

    digits = without(digits, matches(digits, _GROUPED_BY_SPACES), "[ '\u2019]")
    comma = matches(digits, _WITH_COMMA)
    grouped = matches(digits, _GROUPED_BY_COMMAS) & ~comma
    plain = pc.replace_substring(without(without(digits, comma, r"\."), grouped, ","), ",", ".")
    values = _floats(pc.if_else(matches(plain, _PLAIN), plain, None))
    return values, np.where(grouped, np.int8(1), _marks(digits, comma))


def _meaning(before: str, after: str) -> tuple[float, str]:
    """The factor and the unit that the text on either side of some digits stands for."""
    both = re.sub("[\u2212\u2013]", "-", before + after)
    signs = "".join(re.findall("[-+()]", both))
    lead, trail = (re.sub("[-+().\u2212\u2013]", "", each).strip() for each in (before, after))
    factor = {"": 1, "+": 1, "-": -1, "()": -1}.get(signs, np.nan)
    if money := re.fullmatch(r"([kKM]) ?([$€£]|USD|EUR|GBP)", trail):
        trail, lead = money.groups()
    multiples = _OF_MONEY if lead else _MULTIPLES
    if trail in multiples and (lead or after.rstrip(")-") not in (" K", " M")):  # kelvin, molar
        factor, trail = factor * multiples[trail], ""
    unit = (lead + trail).casefold()
    if unit.isalpha() and len(unit) > 2:
        unit = unit.removesuffix("s")  # 1 day, 2 days
    return factor, _CURRENCIES.get(unit, unit)
