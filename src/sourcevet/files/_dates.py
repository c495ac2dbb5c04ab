"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 5:00 PM, 31 Jan 2024 and 45322."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._wording import quote
from sourcevet.files._cells import distinct, matches, replaced
from sourcevet.files._habits import Context, first_known, habit

Moments = NDArray[np.datetime64]

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"\d\d(?:\d\d)?"
_CLOCK = r"(?:(?:t|,? +)\d\d?:\d\d.{0,24})?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_EITHER_FIRST = rf"\d\d?[-/]\d\d?[-/]{_YEAR}"
_DOTTED = r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"  # always day first
_NAMED = (
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[-. ]*{_MONTH}[-, ]*{_YEAR}|{_MONTH}[- ]{_DAY}[-, ]+{_YEAR})"
)
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_NEVER = np.datetime64("NaT", "us")


@dataclass(frozen=True, eq=False)
class Dates:
    """A column read with the day first and with the month first, in UTC. Most cells agree."""

    column: pd.Series
    day_first: Moments
    month_first: Moments

    @property
    def read(self) -> NDArray[np.bool_]:
        return ~(np.isnat(self.day_first) & np.isnat(self.month_first))


def read_dates(column: pd.Series) -> Dates:
    if column.dtype.kind == "M":
        moments = _parse(column)
        return Dates(column, moments, moments)
    codes, text = distinct(column)
    day_first = np.full(len(text), _NEVER)
    month_first = day_first.copy()
    dated = _matching(text, f"{_YEAR_FIRST}|{_EITHER_FIRST}|{_DOTTED}|{_NAMED}")
    if dated.any():
        day_first[dated], month_first[dated] = _both_readings(text[dated])
    return Dates(column, day_first[codes], month_first[codes])


def from_serials(numbers: NDArray[np.float64]) -> Moments:
    """The dates, from 1927 to 2119, that a spreadsheet stores as these numbers."""
    days = np.where((numbers >= 10_000) & (numbers <= 80_000), numbers, np.nan)
    return _SERIAL_ZERO + np.round(days * 86_400).astype("m8[s]")


def _matching(text: pd.Series, pattern: str) -> NDArray[np.bool_]:
    return matches(text, f"(?i:(?:{pattern}){_CLOCK})")


def _parse(text: pd.Series, format: str | None = None) -> Moments:
    with warnings.catch_warnings(action="ignore"):  # about names of time zones
        moments = pd.to_datetime(text, errors="coerce", utc=True, format=format)
    return moments.dt.tz_localize(None).to_numpy("M8[us]")


def _both_readings(text: pd.Series) -> tuple[Moments, Moments]:
    iso = _parse(text, "ISO8601").copy()
    iso[~_matching(text, _YEAR_FIRST)] = _NEVER
    day_first, month_first = iso, iso.copy()
    if (rest := np.isnat(iso)).any():
        # Days and times of day both repeat, so that parsing them apart is far quicker.
        parts = r"(?i)^(.*?\d)(?:(?:t|,? +)(\d\d?:\d\d.*))?$"
        days, clocks = (replaced(text[rest], parts, part) for part in (r"\1", r"\2"))
        codes, clocks = distinct(clocks.replace("", "00:00"))
        since = (_parse("2000-01-01 " + clocks, "mixed") - np.datetime64("2000-01-01"))[codes]
        codes, days = distinct(days)
        day_first[rest], month_first[rest] = (each[codes] + since for each in _days(days))
    return day_first, month_first


def _days(text: pd.Series) -> tuple[Moments, Moments]:
    day_first, month_first = np.full((2, len(text)), _NEVER)
    numeric = _matching(text, f"{_EITHER_FIRST}|{_DOTTED}")
    day_first[~numeric] = month_first[~numeric] = _parse(text[~numeric], "mixed")
    slashed = replaced(text[numeric], r"\D+", "/")
    for moments, order in ((day_first, "%d/%m/"), (month_first, "%m/%d/")):
        long, short = _parse(slashed, f"{order}%Y"), _parse(slashed, f"{order}%y")
        moments[numeric] = np.where(np.isnat(short), long, short)
    dotted = _matching(text, _DOTTED)
    return day_first, np.where(dotted, day_first, month_first)


def settle(name: str, dates: Dates, context: Context) -> Moments:
    """The column's dates, with 01/02/2024 read as its other dates in that file show."""
    by_day, by_month = ~np.isnat(dates.day_first), ~np.isnat(dates.month_first)
    open = by_day & by_month & (dates.day_first != dates.month_first)
    if not open.any():
        return np.where(by_day, dates.day_first, dates.month_first)
    votes = by_day & ~by_month, by_month & ~by_day
    order = first_known(
        habit(context.writers, *votes),
        habit(context.stack.files, *votes),
        np.full(len(open), {"dmy": 1, "mdy": -1, None: 0}[context.format.dates], np.int8),
    )
    if len(unsettled := np.flatnonzero(open & (order == 0))):
        row = unsettled[0]
        first, second = (pd.Timestamp(each[row]) for each in (dates.day_first, dates.month_first))
        raise InputError(
            f"{context.stack.place(row)}, column {quote(name)}: {quote(dates.column.iloc[row])} "
            f"could be {first.day} {first:%B} or {second.day} {second:%B}, and the file's other "
            "dates do not tell. Add --dates dmy for the first, or --dates mdy for the second."
        )
    return np.where(np.where(open, order == 1, by_day), dates.day_first, dates.month_first)
