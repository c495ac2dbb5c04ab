"""How a column writes its numbers or dates, and reading it so.

1,234 and 01/02/2024 have two readings. They follow the first of these that says anything: the
user; the writer's other cells in the column, then the file's; their other columns; and the
`Notation` that a model learned. Files and data frames, in training and after, are all read here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._table.cells import spell, strays
from sourcevet._table.dates import parse_dates
from sourcevet._table.numbers import Numbers, parse_numbers
from sourcevet._wording import count, quote

Mask = NDArray[np.bool_]
Sides = NDArray[np.int8]  # for each row 1, -1, or 0 for unknown

SIDES = {None: 0, "point": 1, "comma": -1, "dmy": 1, "mdy": -1}


@dataclass(frozen=True)
class Notation:
    """How a column was written. What is None did not show.

    `unit` is in lower case, and values in "%" are shares. `size` is the 99th percentile of the
    absolute values, which tells 45 from 0.45. If `abridged`, every number was like 76k. Years of
    two digits lie within 50 of `year`.
    """

    decimal: Literal["point", "comma"] | None = None
    unit: str = ""
    size: float | None = None
    abridged: bool = False
    dates: Literal["dmy", "mdy"] | None = None
    year: int | None = None

    @property
    def scales(self) -> bool:
        """Whether a bare number may have lost a sign that scaled it."""
        return self.unit == "%" or self.abridged

    @property
    def thousands(self) -> bool:
        """Whether 1.234 would be likelier a thousand and more, though no mark was ever seen."""
        return self.decimal is None and (self.size or 0) >= 1000


@dataclass(frozen=True, eq=False)
class Writers:
    """Who typed a table's rows. Each of `groups`, narrowest first, has a code for each row.

    `decimal` and `dates` are the user's word. `around` is the decimal mark that a row's other
    columns show, and `semicolons` says whether its file has them. A data frame has no `place`.
    """

    groups: Sequence[NDArray[np.intp]]
    decimal: str | None = None
    dates: str | None = None
    around: Sides | int = 0
    semicolons: Mask | bool = False
    place: Callable[[int], str] | None = None

    @classmethod
    def one(cls, rows: int) -> Writers:
        return cls([np.zeros(rows, np.intp)])

    @cached_property
    def use_points(self) -> bool:
        """Whether nothing speaks for a decimal comma, so that most columns need no second look."""
        return not (self.decimal == "comma" or np.any(self.semicolons) or np.any(self.around < 0))

    def cell(self, column: pd.Series, rows: Mask) -> str:
        """The first of these cells, and where it is."""
        row = int(rows.argmax())
        where = f"position {row}" if self.place is None else self.place(row)
        return f"{quote(spell(column.iloc[row]))}, at {where}"


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's `values`: floats, or moments in UTC.

    Cells that are `unsure` have two readings, and `doubt` asks which. Those that are `foreign`
    hold a number in another unit, and are missing. `remarks` tell what was taken for granted.
    """

    column: pd.Series
    writers: Writers
    values: NDArray
    notation: Notation
    unsure: Mask | bool = False
    doubt: str | None = None
    foreign: Mask | bool = False
    remarks: Sequence[str] = ()

    @cached_property
    def read(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def stray(self) -> Mask:
        """The cells that hold something, and yet are missing."""
        return strays(self.column, self.read)

    def notes(self, *, strict: bool = False) -> list[str]:
        """What the user must be told, once these values are to be used. A doubt is raised.

        If `strict`, so is a column that is mostly in another unit.
        """
        name, foreign = quote(self.column.name), np.asarray(self.foreign)
        if self.doubt:
            raise InputError(self.doubt)
        if strict and foreign.sum() > self.read.sum():
            unit = f"in {quote(self.notation.unit)}" if self.notation.unit else "with no unit"
            raise InputError(
                f"Column {name} was learned {unit}, but holds "
                f"{self.writers.cell(self.column, foreign)}. Convert it to the model's unit."
            )
        notes = [f"Column {name} {remark}" for remark in self.remarks]
        if not self.stray.any():
            return notes
        amount = "date" if self.values.dtype.kind == "M" else "number"
        for rows, what in [
            (foreign, "in another unit"),
            (self.stray & ~foreign, f"without a {amount}"),
        ]:
            if rows.any():
                notes.append(
                    f"Column {name} has {count(int(rows.sum()), 'cell')} {what}, read as missing. "
                    f"The first is {self.writers.cell(self.column, rows)}."
                )
        return notes


def read_numbers(
    column: pd.Series,
    writers: Writers | None = None,
    learned: Notation | None = None,
    parsed: Numbers | None = None,
) -> Reading:
    writers, numbers = writers or Writers.one(len(column)), parsed or parse_numbers(column)
    values, known = numbers.values, learned or Notation()
    unsure, doubt = np.zeros(len(values), bool), None
    if writers.use_points and not (
        known.decimal == "comma" or known.thousands or numbers.has_commas
    ):
        some = _some(values)
        decimal = "point" if (some != some.round()).any() else None
    else:
        values, decimal, unsure, doubt = _settle_marks(column, numbers, writers, known)
    values, unit, foreign, remarks = _in_one_unit(column, values, numbers, writers, learned)
    abridged = numbers.multiplied is not None and (numbers.multiplied | np.isnan(values)).all()
    notation = learned or Notation(decimal, unit, _size(values), bool(abridged))  # type: ignore[arg-type]
    return Reading(column, writers, values, notation, unsure, doubt, foreign, remarks)


def read_dates(
    column: pd.Series, writers: Writers | None = None, learned: Notation | None = None
) -> Reading:
    writers = writers or Writers.one(len(column))
    dates = parse_dates(column, learned.year if learned else None)
    by_day, by_month = ~np.isnat(dates.day_first), ~np.isnat(dates.month_first)
    if dates.exact:
        return Reading(column, writers, dates.day_first, learned or Notation(year=dates.year))
    votes = by_day.astype(np.int8) - by_month
    open = by_day & by_month & (dates.day_first != dates.month_first)
    # Three dates that can only be read one way are no slip, however many are open.
    shown = [habit(each, votes, open, open, enough=3) for each in writers.groups]
    order = first_known(SIDES[writers.dates], *shown, SIDES[learned.dates if learned else None])
    doubt = _contradiction(column, "dates", votes, open, writers)
    if (unsure := open & (order == 0)).any():
        first, second = (pd.Timestamp(x[unsure][0]) for x in (dates.day_first, dates.month_first))
        readings = {"dmy": f"{first.day} {first:%B}", "mdy": f"{second.day} {second:%B}"}
        doubt = _question(column, "dates", unsure, readings, writers)
    sides = np.where(open, order, votes)
    values = np.where(sides < 0, dates.month_first, dates.day_first)
    notation = Notation(dates=_usual(sides, "dmy", "mdy"), year=dates.year)  # type: ignore[arg-type]
    return Reading(column, writers, values, learned or notation, unsure, doubt)


def habit(
    groups: NDArray[np.intp],
    votes: Sides,
    against_first: Mask | bool = False,
    against_second: Mask | bool = False,
    enough: float = np.inf,
) -> Sides:
    """For each row, the side that its group's `votes` take, if nine in ten of them agree.

    A side also needs a vote for every ten cells whose reading it would decide `against` the look
    of them, or else `enough` votes, so that one slip does not change a whole column.
    """

    def total(rows: Mask | bool) -> NDArray:
        return np.bincount(groups, np.broadcast_to(rows, len(groups)))

    firsts, seconds = total(votes == 1), total(votes == -1)
    first = (firsts > 9 * seconds) & (firsts >= np.minimum(total(against_first) / 10, enough))
    second = (seconds > 9 * firsts) & (seconds >= np.minimum(total(against_second) / 10, enough))
    return (first.astype(np.int8) - second)[groups]


def first_known(*sides: Sides | int) -> Sides:
    known = np.asarray(sides[0], np.int8)
    for weaker in sides[1:]:
        known = np.where(known == 0, weaker, known)
    return known


def _usual(sides: Sides, first: str, second: str) -> str | None:
    firsts, seconds = (sides > 0).sum(), (sides < 0).sum()
    return first if firsts > 9 * seconds else second if seconds > 9 * firsts else None


def _settle_marks(
    column: pd.Series, numbers: Numbers, writers: Writers, known: Notation
) -> tuple[NDArray[np.float64], str | None, Mask, str | None]:
    """The values, their usual decimal mark, the cells that stay open, and the question on them."""
    marks = numbers.marks()
    open, open_point = np.abs(marks) == 2, marks == 2
    if not open.any():
        return numbers.values, writers.decimal or _usual(marks, "point", "comma"), open, None
    shown = [habit(each, marks, against_second=open_point) for each in writers.groups]
    plain = (open_point & ~(np.asarray(writers.semicolons) | known.thousands)).astype(np.int8)
    mark = first_known(SIDES[writers.decimal], *shown, writers.around, SIDES[known.decimal], plain)
    doubt = _contradiction(column, "decimal", marks, open, writers)
    if (unsure := open & (mark == 0)).any():
        value, point = numbers.values[unsure][0], open_point[unsure][0]
        names = ("point", "comma") if point else ("comma", "point")
        readings = dict(zip(names, (f"{value:g}", f"{value * 1000:g}"), strict=True))
        doubt = _question(column, "decimal", unsure, readings, writers)
    thousands = open & (mark * marks < 0)
    values = np.where(thousands, np.round(numbers.values * 1000, 2), numbers.values)
    return values, _usual(np.where(open, mark, marks), "point", "comma"), unsure, doubt


def _question(
    column: pd.Series, name: str, rows: Mask, readings: dict[str, str], writers: Writers
) -> str:
    first, second = (option(name, each) for each in readings)
    cure = f"Add {first} for the first, or {second} for the second."
    return (
        f"Column {quote(column.name)}: {writers.cell(column, rows)}, could be "
        f"{' or '.join(readings.values())}, and the cells around it do not tell. "
        + (cure if writers.place else "Convert the column first, as pandas can.")
    )


def _contradiction(
    column: pd.Series, name: str, votes: Sides, open: Mask, writers: Writers
) -> str | None:
    """The user's word wins over slips. Against a writer's plain habit it would misread the rest."""
    if (said := getattr(writers, name)) is None:
        return None
    own = writers.groups[0]
    contrary = (votes == -SIDES[said]) & (habit(own, votes, open, open) == -SIDES[said])
    contrary &= ((np.bincount(own, open) > 0) & (np.bincount(own, contrary) > 1))[own]
    if not contrary.any():
        return None
    return (
        f"Column {quote(column.name)}: {writers.cell(column, contrary)}, goes against "
        f"{option(name, said)}, as do others of that source. Leave the option out to read each "
        "source by its own habit, or save these files alike."
    )


def _in_one_unit(
    column: pd.Series,
    values: NDArray[np.float64],
    numbers: Numbers,
    writers: Writers,
    learned: Notation | None,
) -> tuple[NDArray[np.float64], str, Mask | bool, list[str]]:
    """The values on one scale, their unit, the cells in another, and what was assumed."""
    unit = learned.unit if learned else ""
    if numbers.units is None and not (learned and learned.scales):
        return values, unit, False, []
    read = ~np.isnan(values)
    units = np.zeros(len(values), np.intp) if numbers.units is None else numbers.units * read
    unit = unit or numbers.names[_commonest_unit(units, read, numbers.names, writers.groups[0])]
    named = np.array([name == unit != "" for name in numbers.names])[units]
    bare, foreign = read & (units == 0), (units > 0) & ~named
    values = np.where(foreign, np.nan, values)
    # The column is in the unit where the model learned it so, or where half of its cells say so.
    stated = bool(learned.unit) if learned else named.sum() >= bare.sum()
    assumed = named & (not stated)
    if unit == "%":
        shares = learned.size if learned and stated else _size(values[named] / 100)
        if learned and not stated:
            points = (learned.size or 0) > 1
        else:
            points = _are_points(_size(values[bare]), shares)
        if stated or not points:
            values[named | (bare & points)] /= 100
        assumed |= bare & (points and stated)
    short = read & (False if numbers.multiplied is None else numbers.multiplied)
    if learned and learned.abridged:
        assumed |= read & ~short & ~foreign & (np.abs(values) < (learned.size or 0) / 100)
    elif not learned and (read & ~short).any():
        assumed |= short & ~foreign
    remarks = []
    if assumed.any():
        remarks.append(
            f"has {count(int(assumed.sum()), 'cell')} written unlike "
            f"{'those that were learned' if learned else 'the others'}. The first is "
            f"{writers.cell(column, assumed)}, read as {values[assumed][0]:.10g}."
        )
    return values, unit if stated else "", foreign, remarks


def _commonest_unit(
    units: NDArray[np.intp], read: Mask, names: Sequence[str], own: NDArray[np.intp]
) -> int:
    """The unit that most writers use. Letters must be someone's habit: house 12b is not 12."""
    if not units.any():
        return 0
    pairs = pd.DataFrame({"own": own, "unit": units})[units > 0].value_counts().reset_index()
    habitual = pairs["count"] >= np.bincount(own, read)[pairs["own"]] / 2
    habitual &= (pairs["count"] > 1) | (read.sum() == pairs["count"].sum())
    signs = np.array([not any(map(str.isalpha, name)) for name in names])[pairs["unit"]]
    users = pairs[habitual | signs].groupby("unit")["count"].agg(["size", "sum"])
    return int(users.sort_values(["size", "sum"]).index[-1]) if len(users) else 0


def _are_points(bare: float | None, shares: float | None) -> bool:
    """Whether bare numbers of this size are percentages that lost their sign, and not shares."""
    return bare is not None and shares is not None and bare > min(30 * shares, max(1, 2 * shares))


def _some(values: NDArray[np.float64]) -> NDArray[np.float64]:
    some = values[:: 1 + len(values) // 1000]
    return some[np.isfinite(some)]


def _size(values: NDArray[np.float64]) -> float | None:
    some = np.sort(np.abs(_some(values)))
    return float(some[len(some) * 99 // 100]) if len(some) else None
