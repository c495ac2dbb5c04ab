"""Find the columns that the user named, and check that the files have them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.kinds import KINDS, Kind
from sourcevet._wording import listing, quote
from sourcevet.files._names import closest
from sourcevet.files._sheet import UNNAMED
from sourcevet.files._stack import Stack, no_column


def role_columns(stack: Stack, named: Mapping[str, str | None]) -> dict[str, str]:
    """The column for each argument that names one. A "label" that is among them is required."""
    if named.get("label", "") is None:
        raise InputError(
            f"Name the column of labels with {option('label')}, or a column for each source with "
            f"{option('wide')}. The columns are: {listing(stack.values.columns, 20)}."
        )
    roles = {r: stack.column(name, option(r)) for r, name in named.items() if name is not None}
    for role, name in roles.items():
        if (first := next(each for each in roles if roles[each] == name)) != role:
            raise InputError(
                f"{option(first)} and {option(role)} both name {quote(name)}. Give each its own."
            )
        for sheet in stack.sheets:
            if len(sheet.rows) and name not in sheet.values:
                raise no_column(sheet.name, list(sheet.values.columns), name, option(role))
    return roles


def check_rows(stack: Stack, *, by_file: bool) -> list[str]:
    empty = [sheet.name for sheet in stack.sheets if not len(sheet.rows)]
    if empty and (by_file or len(empty) == len(stack.sheets)):
        raise InputError(f"{empty[0]} has a header but no rows. Ask for it again, or leave it out.")
    return [f"{name} has no rows." for name in empty]


def given_kinds(stack: Stack, values: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    given: dict[str, Kind] = {}
    for asked, kind in kinds.items():
        name = asked if asked in values else stack.column(asked, option("kinds"))
        if name not in values:
            raise InputError(
                f"{option('kinds')} is for features, and {quote(name)} is none. For labels, use "
                f"{option('task')}."
            )
        if kind not in KINDS:
            raise InputError(f"{quote(kind)} is not a kind. Use one of {listing(KINDS)}.")
        given[name] = kind
    return given


def ignore_unshared(stack: Stack, values: pd.DataFrame, given: dict[str, Kind]) -> list[str]:
    """Mark in `given` the columns without a name, and those that half of the files or more lack."""
    sheets = [sheet for sheet in stack.sheets if len(sheet.rows)]
    holders = Counter(name for sheet in sheets for name in sheet.values.columns)
    notes = []
    for name in values.columns:
        if name in given or name not in holders:
            continue
        if UNNAMED.fullmatch(name):
            given[name] = "ignored"
        elif holders[name] <= len(sheets) / 2:
            given[name] = "ignored"
            having = listing(sheet.name for sheet in sheets if name in sheet.values)
            notes.append(f"Column {quote(name)} is left out: it is only in {having}.")
        elif holders[name] < len(sheets):
            sheet = next(sheet for sheet in sheets if name not in sheet.values)
            close = closest(name, [n for n in sheet.values if holders[n] <= len(sheets) / 2])
            cure = "Add it" if close is None else f"If {quote(close)} is the same, rename it"
            raise InputError(
                f"{sheet.name} has no column {quote(name)}, which most files have. {cure} there, "
                f"leave it out with {option('ignore')}, or read it as missing there by naming it "
                f"in {option('kinds')}."
            )
    return notes
