"""One sentence for each verdict. It states what was seen, and never why."""

from __future__ import annotations

import re
from typing import Any

from sourcevet._filter.probes import Probes
from sourcevet._wording import count, listing

NOTABLE_GAP = 0.1


def excess(probes: Probes, finding: Any) -> str:
    """A finding of the vote, as a clause."""
    probe, task = probes.all[finding.probe], probes.task
    rows, share = count(round(finding.rows), "row"), f"{finding.misses / finding.rows:.0%}"
    expected = (
        f"{finding.expected:.0%} is expected"
        if finding.expected >= 0.005
        else "almost none is expected"
    )
    miss = "lies far from" if task.events else "contradicts"
    match probe.family:
        case "overall":
            seen = f"it {miss} the majority's rule on {share} of its {rows}"
        case "sure" if finding.probe == probes.order_probe:
            order = "is on the other side of the median from" if task.events else "goes against"
            seen = f"it {order} what the majority's rule points to on {share} of its {rows}"
        case "sure":
            cases = count(round(finding.rows), "clearest case")
            seen = f"it contradicts the majority's rule on {share} of its {cases}"
        case "lean":
            seen = (
                f"of {rows} where the majority's rule points to {probe.wording}, "
                f"it labels {share} otherwise"
            )
        case "close":
            calls = count(round(finding.rows), "close call")
            seen = f"of {calls} where the majority's rule gives {probe.wording}"
            seen += f", it labels {share} otherwise"
        case "event":
            seen = f"{share} of its {count(round(finding.rows), 'value')} {probe.wording}"
        case "region":
            seen = f"where {probe.wording}, it {miss} the majority's rule on {share} of {rows}"
    return f"{seen} ({expected})"


def rejected(clause: str, pattern: str, faults: list[str]) -> str:
    return _sentence("; ".join(filter(None, [clause, pattern, *faults[:1]])))


def harmful(fault: str, loss: float) -> str:
    return (
        f"Column {fault}; as they are, such rows cost a linear model about {100 * loss:.0f} points."
    )


def different(
    clauses: list[str], columns: tuple[str, ...], checked: bool, agreement: float, expected: float
) -> str:
    also = f"; it differs in {listing(columns, 4)}" if len(columns) > 2 else ""
    differences = f"{', and '.join(clauses)}{also}."
    if agreement < expected - NOTABLE_GAP:
        return (
            f"Only {agreement:.0%} of its labels agree with the majority's rule ({expected:.0%} is "
            f"expected), but its differences could explain that: {differences}"
        )
    labels = "were not found to contradict the majority" if checked else "could not be checked"
    return f"Its labels {labels}, but {differences}"


def against_trusted(sentence: str) -> str:
    """The same sentence, where named sources stand in for the majority."""
    return re.sub("the majority('s)?", lambda m: "the trusted sources" + "'" * bool(m[1]), sentence)


def unchecked(rows: int, informative: bool) -> str:
    if not informative:
        return "Nothing here predicts the label, so even inverted labels would not show."
    return f"With {count(rows, 'row')}, even inverted labels would not show."


def trusted(rows: int, agreement: float, expected: float, named: bool) -> str:
    seen = f"agrees with the majority's rule on {agreement:.0%} of {count(rows, 'row')}"
    seen += f" ({expected:.0%} is expected)"
    if named:
        return f"Named as trusted, and {seen}."
    if agreement < expected - NOTABLE_GAP:
        seen += ", a gap that chance or the spread between sources could give"
    return _sentence(seen)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
