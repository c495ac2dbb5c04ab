"""Findings about a source's or a delivery's columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sourcevet._result.wording.phrases import Wording, figure, holding, in_another_unit, percent
from sourcevet._wording import count, listing

if TYPE_CHECKING:
    from sourcevet._result.finding import Finding

_CORRECT = "Have it corrected at the source, and run again."


def _share(found: Finding, what: str) -> str:
    numbers = found.numbers
    usual = f" (usually {percent(numbers['then'])})" if "then" in numbers else ""
    return f"In {percent(numbers.get('share', numbers.get('now', 1)))} of its rows {what}{usual}"


def _unit(found: Finding) -> str:
    share = found.numbers.get("share", 1)
    what = f"{listing(found.columns, 3)} values" if found.columns else "labels"
    whose = (
        f"In {percent(share)} of its rows, its"
        if "then" in found.numbers and share < 0.95
        else "Its"
    )
    return f"{whose} {what} are {in_another_unit(found)}."


def _out_of_range(found: Finding) -> str:
    what = f"{listing(found.columns)} lies outside the others' range"
    if "median" in found.numbers:
        low, high, median = (figure(found.numbers[each]) for each in ("low", "high", "median"))
        usual = f"where it usually runs from {low} to {high}"
        what = f"{listing(found.columns)} is about {median}, {usual}"
        numbers = found.numbers
        if "least" in numbers and numbers["low"] <= numbers["median"] <= numbers["high"]:
            least, most = (figure(numbers[each]) for each in ("least", "most"))
            return f"Its {listing(found.columns)} runs from {least} to {most}, {usual}."
    return f"{_share(found, what)}."


KINDS: dict[str, Wording] = {
    "unit": Wording(_unit, "correct", _CORRECT),
    "stand_in": Wording(
        lambda f: f"{_share(f, holding(f))}, which may stand for a missing value.",
        "correct",
        _CORRECT,
    ),
    "stuck_column": Wording(
        lambda f: f"{_share(f, holding(f))}: it seems stuck.", "correct", _CORRECT
    ),
    "empty_column": Wording(
        lambda f: f"{_share(f, f'{listing(f.columns)} is empty or unreadable')}.",
        "correct",
        _CORRECT,
    ),
    "recoded_column": Wording(
        lambda f: (
            f"{_share(f, f'{listing(f.columns)} has a new value')}, and usual values are gone. "
            f"For example, {holding(f)}."
        ),
        "correct",
        _CORRECT,
    ),
    "swapped_columns": Wording(
        lambda f: f"{listing(f.columns)} seem swapped: each has the values that the other had.",
        "correct",
        "Have the columns put back, and run again.",
    ),
    "mismatched_columns": Wording(
        lambda f: (
            f"Its {listing(f.columns)} does not go with its other columns as it usually does."
        ),
        "correct",
        "Ask whether codes have changed their meaning, or a column has slipped against the others.",
    ),
    "out_of_range": Wording(_out_of_range, "correct", _CORRECT),
    "wild": Wording(
        lambda f: (
            f"It has a wild value in {listing(f.columns, 3) or 'some column'} in "
            f"{count(f.rows, 'row')}, which get no weight."
        ),
        "correct",
        _CORRECT,
    ),
    "wild_labels": Wording(
        lambda f: (
            f"Not trained on: {count(f.rows, 'label')} far beyond all the others, such as "
            f"{figure(f.numbers['example'])}."
        ),
        "correct",
        "Have it corrected. If it stands for a missing label, leave it empty.",
    ),
    # These two are in stored results only.
    "beyond_range": Wording(_out_of_range, "correct", _CORRECT),
    "faulty_rows": Wording(
        lambda f: f"Most of its rows have a faulty {listing(f.columns, 3)}.",
        "drop",
        "Leave its rows out until the column is corrected. Its labels may well be right.",
    ),
}
