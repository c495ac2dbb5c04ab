"""Columns as they came, seen as text. Work is done once for each distinct value."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api import types

# These stand for a missing value in any column but one of ids.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# These may be categories, so they are missing only among numbers and dates.
NO_AMOUNT = MISSING | {"-", "--", "\u2013", "\u2014", ".", "none", "missing", "unknown"}
BLANKS = " \t\r\n\0\xa0\u200b\u3000\ufeff"

_INVISIBLE = re.compile("[\0\u200b\u2060\ufeff]")
_NUMBER = re.compile(r"(?:\+|(-))?0*(\d+?)(?:\.0*|,0{1,2}|[.,](\d*[1-9])0*)?")


def is_text(column: pd.Series) -> bool:
    """Whether the column's type holds nothing but strings."""
    return column.dtype.type is str


def may_hold_text(column: pd.Series) -> bool:
    return is_text(column) or column.dtype == object


def is_number(column: pd.Series) -> bool:
    dtype = column.dtype
    return dtype.type is not str and types.is_numeric_dtype(dtype) and dtype.kind != "b"


def is_nested(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return pa.types.is_nested(column.dtype.pyarrow_dtype)
    return column.dtype == object and any(isinstance(cell, list | dict) for cell in column.array)


def spell(cell: Any) -> str:
    """A cell as a person would type it. A missing one is empty."""
    match cell:
        case str():
            return cell
        case list() | dict():
            return json.dumps(cell, ensure_ascii=False, default=str)
        case np.ndarray():
            return spell(cell.tolist())
        case tuple() | set() | frozenset():
            return spell(list(cell))
        case bytes():
            return cell.decode(errors="backslashreplace")
        case _ if pd.isna(cell):
            return ""
        case float() if cell.is_integer() and abs(cell) < 1e16:
            return str(int(cell))
        case datetime() if cell.tzinfo is None and cell.time() == time():
            return cell.date().isoformat()
    return str(cell)


def as_written(column: pd.Series) -> pd.Series:
    """Every cell as a string."""
    if is_text(column):
        return column.astype("str").fillna("")
    if column.dtype == object or is_nested(column):
        return pd.Series([spell(cell) for cell in column.tolist()], column.index, dtype="str")
    if column.dtype.kind in "iu":  # ids may all differ, and Arrow spells them far faster
        text = pd.array(pa.array(column).cast(pa.large_string()), dtype="str")
        return pd.Series(text, column.index).fillna("")
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return pd.Series(pd.array(list(map(spell, values)), dtype="str").take(codes), column.index)


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    """Each row's code, and the trimmed text of each code."""
    codes, values = pd.factorize(as_written(column))
    return codes, pd.Series(values, dtype="str").str.strip(BLANKS)


def as_words(column: pd.Series, missing: frozenset[str] = MISSING) -> pd.Series:
    """Every cell as trimmed text, or as missing if it is one of the markers in `missing`."""
    codes, text = distinct(column)
    if not text.str.isascii().all():
        text = text.str.normalize("NFC")
    return pd.Series(text.mask(is_among(text, missing)).array.take(codes), name=column.name)


def arrow(text: pd.Series) -> pa.Array:
    """The cells in one piece, as Arrow's kernels take them."""
    return contiguous(pa.array(text.array))


def contiguous(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def tidy(text: str) -> str:
    """One form of each character, and single spaces."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split())


def spelling_key(text: str) -> str:
    """The same for 'YES ', 'yes' and 'Yes.', and for '1', '1.0' and '1,0'."""
    key = tidy(text).casefold()
    if len(key) < 40 and (number := _NUMBER.fullmatch(key)):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole}.{fraction}".removesuffix(".")
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def respelling(known: Sequence[Any]) -> Callable[[Any], Any]:
    """From a value to the `known` one that it is, or the first that it differs from only in its
    spelling, or else None.
    """
    exact = {spell(each): each for each in known}
    alike = {spelling_key(spell(each)): each for each in reversed(known)}
    return lambda value: exact.get(text := spell(value), alike.get(spelling_key(text)))


def strays(column: pd.Series, read: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cells that were not `read`, and do not stand for a missing value either."""
    stray = ~read
    if not stray.any():
        return stray
    if is_number(column):
        return stray & ~np.isnan(column.to_numpy(np.float64, na_value=np.nan))
    if is_text(column):  # most gaps are empty, and pandas is slow to find that out
        lengths = pc.binary_length(arrow(column).filter(stray))
        if not pc.max(lengths).as_py():
            return np.zeros(len(column), bool)
    codes, text = distinct(column[stray])
    stray[~read] = ~is_among(text, NO_AMOUNT)[codes]
    return stray


def is_among(text: pd.Series, words: frozenset[str]) -> NDArray[np.bool_]:
    return text.str.lower().isin(words).to_numpy(bool)


def full(text: pa.Array, pattern: str) -> pa.Array:
    """Which texts match whole. Arrow's engine takes linear time, and its digits are ASCII."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def matches(text: pd.Series | pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(full(pa.array(text) if isinstance(text, pd.Series) else text, pattern), bool)


def typed_by_hand(column: pd.Series) -> NDArray[np.bool_]:
    """Which cells are text. A number that a workbook stores as a number has only one reading."""
    if column.dtype == object:
        return np.array([isinstance(cell, str) for cell in column.array], bool)
    return np.full(len(column), is_text(column))


def narrowed(column: pd.Series) -> pd.Series:
    """A column of Python objects in a compact type, if all its cells have the same one."""
    kinds = set(map(type, column.to_numpy())) - {type(None)}
    if len(kinds) == 1 and kinds <= {str, int, float, bool}:
        try:
            cells = pa.array(column.to_numpy(), pa.large_string() if str in kinds else None)
        except OverflowError:
            return column
        return pd.Series(pd.arrays.ArrowExtensionArray(cells), column.index)
    return column
