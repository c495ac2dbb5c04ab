"""Parse dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 5:00 PM, 31 Jan 2024, 45322.

A cell is cut at its first colon. Both halves, a day with its hour and the rest of a clock, repeat
even where the whole never does, so that few distinct texts are left to parse.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sourcevet._table.cells import (
    BLANKS,
    NO_AMOUNT,
    arrow,
    as_written,
    distinct,
    is_among,
    is_number,
    matches,
)
from sourcevet._table.numbers import parse_numbers

Moments = NDArray[np.datetime64]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d\d(?:\d\d)?)"
_NAME, _NTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?", f"{_DAY}(?:st|nd|rd|th)?"
_WEEKDAY, _HOUR = "(?:[a-z]{3,9},? )?", r"(?:(?:t|,? +)(?P<hour>\d\d?))?"
_EITHER_FIRST = f"{_DAY}[-/]{_MONTH}[-/]{_YEAR}"
_DAYS = (
    _EITHER_FIRST,
    rf"(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\. ?{_MONTH}\. ?(?P<year>\d{{4}})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # 1.2.34 is rather a version
    f"{_WEEKDAY}{_NTH}[-. ]*{_NAME}[-, ]*{_YEAR}",
    f"{_WEEKDAY}{_NAME}[- ]{_NTH}[-, ]+{_YEAR}",
)
_CLOCK = (
    r"(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"[a-z]{0,5} ?(?:(?P<ahead>[-+]\d\d?):?(?P<more>\d\d)?)?(?: \(?[a-z ]+\)?)?:"
)
_ANY_NAME = f"({'|'.join(_MONTHS)})[a-z.]{{0,7}}"
_LIKE_A_DATE = (
    rf"(?i).{{0,14}}(\d[-/.] ?\d\d?[-/.] ?\d|(\d\D*{_ANY_NAME}|{_ANY_NAME}.\d+\D)\D*\d\d).{{0,60}}"
)
_USUAL_YEAR = 1990  # with nothing else to go by, two digits stand for a year within 50 of it
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_NEVER = np.datetime64("NaT", "us")


@dataclass(frozen=True, eq=False)
class Dates:
    """A column read with the day first and with the month first, in UTC. Most cells agree.

    A year of two digits was taken to lie within 50 of `year`. `exact` says that no cell could be
    read otherwise in other company.
    """

    day_first: Moments
    month_first: Moments
    year: int | None
    exact: bool


def may_hold_dates(column: pd.Series) -> bool:
    """A glance at some cells, which spares most columns the parser."""
    if column.dtype.kind in "Mm" or is_number(column):
        return column.dtype.kind == "M"
    for step in (1 + len(column) // 500, 1):  # the whole column, if it is nearly empty
        cells = as_written(column.iloc[::step])
        if (filled := (~is_among(cells, NO_AMOUNT)).sum()) >= 20 or step == 1:
            break
    return bool(matches(cells, _LIKE_A_DATE).sum() > 0.05 * filled)


def parse_dates(column: pd.Series, year: int | None = None) -> Dates:
    moments: Moments | None
    if column.dtype.kind == "M":
        moments = in_utc(column)
    else:
        cells = pc.utf8_trim(arrow(as_written(column)), BLANKS)
        if (moments := _iso(cells)) is None:
            return _written(cells, column, year)
    years = moments[:: 1 + len(moments) // 1000].astype("M8[Y]")
    return Dates(moments, moments, _middle_year(years[~np.isnat(years)].astype(int) + 1970), True)


def in_utc(column: pd.Series) -> Moments:
    """Dates, or texts in ISO 8601. Any other cell is NaT."""
    moments = pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601")
    return moments.dt.tz_localize(None).to_numpy("M8[us]")


def _iso(cells: pa.Array) -> Moments | None:
    """The quick way, for a column that holds only gaps and ISO dates."""
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    for zone in (None, "UTC"):
        try:
            pc.cast(cells[:200], pa.timestamp("us", zone))  # a failing cast goes on to the end
            return pc.cast(cells, pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
    return None


def _written(cells: pa.Array, column: pd.Series, year: int | None) -> Dates:
    ended = pc.binary_join_element_wise(cells, *pa.array(["", ":"], cells.type))
    halves = pc.split_pattern(ended, ":", max_splits=1)
    heads, tails = (pc.dictionary_encode(pc.list_element(halves, at)) for at in (0, 1))
    head, tail = np.asarray(heads.indices), np.asarray(tails.indices)

    day = _fields(heads.dictionary, *(each + _HOUR for each in _DAYS))
    short = day["year"] < 100
    year = year or _middle_year(day["year"][~np.isnan(day["year"])])
    if year is not None:
        day["year"][short] = year - 50 + (day["year"][short] - year + 50) % 100
    either = day["pattern"] == 0
    as_given = _days(day["year"], day["month"], day["day"])
    swapped = np.where(either, _days(day["year"], day["day"], day["month"]), as_given)

    since = _since_midnight(day["hour"][head], tails.dictionary, tail)
    day_first, month_first = as_given[head] + since, swapped[head] + since
    if (rest := np.isnat(day_first) & np.isnat(month_first)).any():
        day_first[rest] = month_first[rest] = _from_digits(column[rest])
    return Dates(day_first, month_first, year, not (short | either).any())


def _fields(cells: pa.Array, *patterns: str) -> dict[str, NDArray[np.float64]]:
    """Each group of the pattern that matches, as a number, and that `pattern`'s position."""
    words = [*_MONTHS, "a", "p"]
    meanings = np.array([*range(1, 13), 0, 12, np.nan])
    cells = pc.replace_substring_regex(pc.utf8_lower(cells), "[\xa0\u202f]", " ")
    found = {"pattern": np.full(len(cells), np.nan)}
    for at, pattern in enumerate(patterns):
        groups = pc.extract_regex(cells, f"^{pattern}$")
        rows = np.asarray(groups.is_valid())
        found["pattern"][rows] = at
        for field, text in zip(groups.type, groups.drop_null().flatten(), strict=True):
            word = np.asarray(pc.index_in(text, pa.array([*words, ""], text.type)).fill_null(-1))
            digits = np.asarray(pc.cast(pc.if_else(word < 0, text, None), pa.float64()))
            values = found.setdefault(field.name, np.full(len(cells), np.nan))
            values[rows] = np.where(word < 0, digits, meanings[word])
    return found


def _days(year: NDArray, month: NDArray, day: NDArray) -> Moments:
    months = np.where((month >= 1) & (month <= 12), (year - 1970) * 12 + month - 1, np.nan)
    first = np.datetime64("1970-01") + months.astype("m8[M]")
    days = first.astype("M8[D]") + (day - 1).astype("m8[D]")
    return np.where(days.astype("M8[M]") == first, days.astype("M8[us]"), _NEVER)


def _since_midnight(hour: NDArray, tails: pa.Array, tail: NDArray) -> NDArray[np.timedelta64]:
    clock = _fields(tails, _CLOCK)
    ahead, more, second = (np.nan_to_num(clock[name]) for name in ("ahead", "more", "second"))
    seconds = 60 * (clock["minute"] - 60 * ahead - np.copysign(more, ahead)) + second
    half = clock["half"][tail]
    hours = np.where(np.isnan(half) | (hour > 12), hour, hour % 12 + half)
    seconds = np.where(hours <= 24, 3600 * hours, np.nan) + seconds[tail]
    seconds[np.isnan(hour) & matches(tails, "")[tail]] = 0
    return np.round(seconds * 1e6).astype("m8[us]")


def _middle_year(years: NDArray) -> int | None:
    """The middle of the shortest run of years that these can be, if some have only two digits."""
    if not len(years):
        return None
    full = years[years >= 100]
    near = int(np.median(full)) if len(full) else _USUAL_YEAR
    spanned = np.arange(*np.quantile(full, [0.01, 0.99], method="nearest")) if len(full) else full
    ends = np.unique(np.append(years, spanned) % 100)
    gaps = np.diff(ends, append=ends[0] + 100)
    if gaps.max() < 5:  # they fill a century
        return near
    middle = int(ends[gaps.argmax()] + gaps.max() // 2 + 50)
    return near - 50 + (middle - near + 50) % 100


def _from_digits(column: pd.Series) -> Moments:
    """Spreadsheets' serial numbers, from 1927 to 2119, and ISO's short forms, such as 2024-01."""
    codes, text = distinct(column)
    days = parse_numbers(text).values
    days = np.where((days >= 10_000) & (days <= 80_000), days, np.nan)
    serials = _SERIAL_ZERO + np.round(days * 86_400).astype("m8[s]")
    iso = in_utc(text.where(matches(text, r"[12]\d{3}([-\d].{1,30})?")))
    return np.where(np.isnat(serials), iso, serials)[codes]
