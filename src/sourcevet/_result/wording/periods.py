"""Findings about periods."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sourcevet._result.wording.labels import departure
from sourcevet._result.wording.phrases import Wording, holding, moment
from sourcevet._wording import count, listing, quote

if TYPE_CHECKING:
    from sourcevet._result.finding import Finding

_SEND_BACK = "Have the rows of that period redone. Its other rows are kept."


def _when(found: Finding) -> str:
    """Such as 'Since about 2025-03-12 (between 2025-03-09 and 2025-03-14)'."""
    if (period := found.period) is None:
        return "For a time"
    start, end = (
        f"about {moment(time)} (between {moment(low)} and {moment(high)})"
        if low != high
        else moment(time)
        for time, (low, high) in (
            (period.start, period.start_range),
            (period.end, period.end_range),
        )
    )
    if period.to_last:
        return f"Since {start}"
    return f"Up to {end}" if period.from_first else f"From {start} to {end}"


def _lapse(found: Finding) -> str:
    swap = ""
    if found.classes:
        swap = f" It mostly gives {quote(found.classes[1])} for {quote(found.classes[0])}."
    return (
        f"{_when(found)} it contradicts the rule on {found.numbers['share']:.0%} of "
        f"{count(found.rows, 'row')} (at other times: {found.numbers['usual']:.0%}).{swap}"
        f"{departure(found)}"
    )


KINDS: dict[str, Wording] = {
    "lapse": Wording(_lapse, "send_back", _SEND_BACK),
    "stuck_period": Wording(
        lambda f: (
            f"{_when(f)} a column is stuck: in nearly all of {count(f.rows, 'row')}, {holding(f)}."
        ),
        "send_back",
        _SEND_BACK,
    ),
    "odd_period": Wording(
        lambda f: (
            f"{_when(f)} its {listing(f.columns, 3) or 'numeric'} values are spoiled in "
            f"{f.numbers['share']:.0%} of {count(f.rows, 'row')}, as by another unit or a code."
        ),
        "send_back",
        _SEND_BACK,
    ),
    "common_change": Wording(
        lambda f: (
            f"{_when(f)} the labels follow another rule in most sources, so nobody is blamed."
        ),
        "review",
        "Find out what changed, and whether the rows before and after belong in one model.",
    ),
}
