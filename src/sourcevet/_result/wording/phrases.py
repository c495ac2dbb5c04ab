"""The parts that sentences about findings share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from sourcevet._wording import quote, shorten

if TYPE_CHECKING:
    from sourcevet._result.agreement import Agreement
    from sourcevet._result.finding import Action, Finding, Region


class Wording(NamedTuple):
    """How a kind of finding is said, and what is to be done about it."""

    sentence: Callable[[Finding], str]
    action: Action = "none"
    advice: str = ""


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def in_another_unit(found: Finding) -> str:
    factor = figure(float(f"{found.numbers['factor']:.2g}"))
    return f"about {factor} times the others', which may be another unit"


def moment(time: object) -> str:
    """A date to the minute, or a number with all its whole digits."""
    if isinstance(time, int | float):
        return f"{time:.0f}" if abs(time) >= 1000 else figure(time)
    return shorten(str(time)[:16].replace("T", " ").removesuffix(" 00:00"))


def holding(found: Finding) -> str:
    """Such as 'age is -1'. It is still a phrase where a page leaves the value out."""
    column, value = shorten(found.columns[0]) if found.columns else "a column", found.value
    if value is None:
        return f"{column} has a certain value"
    return f"{column} is {quote(value) if isinstance(value, str) else figure(value)}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{share:.1%}"


def coefficients(found: Agreement) -> str:
    """The coefficients beside alpha and how to read them, or nothing where the labels have none."""
    if found.raw is None:
        return ""
    exact = ", counting only equal grades" if found.level == "ordinal" else ""
    return (
        f"Raw agreement is {percent(found.raw)}, Fleiss' kappa {found.fleiss_kappa:.2f} and Gwet's "
        f"AC1 {found.gwet_ac1:.2f}{exact}. Where one class dominates, alpha and kappa put most "
        "agreement down to chance, so they can be low while raw agreement and AC1 are high."
    )


def where(region: Region) -> str:
    """A region without its value, as on a page that is sent on, is still a phrase."""
    column, relation, value = shorten(region.column), region.relation, region.value
    if relation in ("missing", "rare"):
        return f"{column} is {'missing' if relation == 'missing' else 'a rare value'}"
    if value is None:
        return f"{column} {'holds a certain word' if relation == 'holds' else 'has certain values'}"
    return f"{column} {relation} {quote(value) if isinstance(value, str) else figure(value)}"
