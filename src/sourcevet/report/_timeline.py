"""Where times go along a chart, as shares of its width."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sourcevet._result import Audit, Finding, Period, SourceAudit, Stretch
from sourcevet._result.actions import during
from sourcevet._result.wording.phrases import moment

MOST_LANES = 20


class Span(NamedTuple):
    """A period, with the shares of the width at which it lies and within which it may lie."""

    text: str
    at: tuple[float, float]
    within: tuple[float, float]


class Timeline(NamedTuple):
    """Each of the `stretches` has the shares at which it starts and ends."""

    first: str
    last: str
    stretches: list[tuple[float, float, Stretch]]
    periods: list[Span]


def timeline(found: SourceAudit) -> Timeline | None:
    """One source's quality over its own time."""
    return _lay_out(found.timeline, found.findings, _times(found.timeline, found.findings))


def lanes(audit: Audit) -> list[tuple[SourceAudit | None, Timeline]]:
    """The periods of the table (None) and of the worst sources, on one axis."""
    every: list[tuple[SourceAudit | None, Sequence[Stretch], Sequence[Finding]]] = [
        (None, (), audit.findings),
        *((found, found.timeline, found.findings) for found in audit.sources),
    ]
    times = [time for _, stretches, findings in every for time in _times(stretches, findings)]
    ends = [extreme(times, key=_number) for extreme in (min, max)] if times else []
    marked = [each for each in every if _periods(each[2])][:MOST_LANES]
    return [(found, chart) for found, a, b in marked if (chart := _lay_out(a, b, ends))]


def _lay_out(
    stretches: Sequence[Stretch], findings: Sequence[Finding], times: list[Any]
) -> Timeline | None:
    if not times:
        return None
    first, last = min(times, key=_number), max(times, key=_number)
    start, width = _number(first), _number(last) - _number(first) or 1

    def at(early: Any, late: Any) -> tuple[float, float]:
        return (_number(early) - start) / width, (_number(late) - start) / width

    return Timeline(
        moment(first),
        moment(last),
        [(*at(each.start, each.end), each) for each in stretches],
        [
            Span(during(p), at(p.start, p.end), at(p.start_range[0], p.end_range[1]))
            for p in _periods(findings)
        ],
    )


def _periods(findings: Iterable[Finding]) -> list[Period]:
    return [each.period for each in findings if each.period]


def _times(stretches: Sequence[Stretch], findings: Sequence[Finding]) -> list[Any]:
    spans: list[Stretch | Period] = [*stretches, *_periods(findings)]
    return [time for each in spans for time in (each.start, each.end)]


def _number(time: Any) -> float:
    if not isinstance(time, str):
        return float(time)
    date = datetime.fromisoformat(time)
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
