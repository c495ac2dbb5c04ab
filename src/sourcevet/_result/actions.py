"""What to do about an audit, and which differences stand out: the top of a report or a terminal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sourcevet._result.audit import VERDICTS, Audit, SourceAudit
from sourcevet._result.finding import ACTIONS, Action, Finding, Period
from sourcevet._result.wording.phrases import moment
from sourcevet._wording import count, listing

MOST_DIFFERENCES = 5


class Reason(NamedTuple):
    """A finding about a source, or about the table where `found` is None."""

    found: SourceAudit | None
    finding: Finding


class Step(NamedTuple):
    """One thing to do, for all the `reasons` with one remedy, the costliest first.

    `effect` adds up the points that each would cost a model, and is None if none is estimated.
    """

    action: Action
    reasons: tuple[Reason, ...]
    rows: int
    effect: float | None

    @property
    def title(self) -> str:
        """Such as 'Drop birch', or 'Correct weight in 3 sources'."""
        names = dict.fromkeys(found.source for found, _ in self.reasons if found)
        whom = listing(names) if len(names) < 3 else count(len(names), "source")
        whom = whom or "the table"
        if self.action == "correct":
            columns = dict.fromkeys(name for _, each in self.reasons for name in each.columns)
            return f"Correct {listing(columns, 3) or 'the values'} in {whom}"
        if self.action == "send_back":
            periods = [each.period for _, each in self.reasons]
            if len(periods) == 1 and periods[0]:
                return f"Send back the rows of {whom} {during(periods[0])}"
            return f"Send back {count(len(periods), 'period')} of {whom}"
        if self.action == "relabel":
            return f"Relabel the doubtful rows of {whom}" if names else "Relabel the doubtful rows"
        return f"{self.action.capitalize()} {whom}"

    @property
    def size(self) -> str:
        """Its rows and its effect, in words. Empty where neither is known."""
        rows = count(self.rows, "row") if self.rows else ""
        return ", ".join(filter(None, [rows, cost(self.effect)]))

    @property
    def advice(self) -> str:
        return self.reasons[0].finding.advice


class Difference(NamedTuple):
    """How a source differs, without being at fault. `size` is from 0 to 1, where it is known."""

    found: SourceAudit
    finding: Finding
    size: float | None


def steps(audit: Audit) -> list[Step]:
    """What to do, by what it costs the model and then by urgency."""
    groups = defaultdict(list)
    for action, reason in _reasons(audit):
        # Each kind of correction is other work, and a wrong unit must not hide among wild cells.
        finding = reason.finding
        groups[action, finding.advice, action == "correct" and finding.kind].append(reason)
    return sorted(
        (_step(action, reasons) for (action, *_), reasons in groups.items()),
        key=lambda step: (-round(_points(step.effect), 1), ACTIONS.index(step.action), -step.rows),
    )


def differences(audit: Audit) -> tuple[list[Difference], str]:
    """The few largest differences, and one sentence on the rest, which is empty if none is left."""
    every = [_difference(found) for found in audit.sources if found.verdict == "different"]
    ranked = sorted(filter(None, every), key=lambda each: -(each.size or 0))
    largest = [
        each for each in ranked[:MOST_DIFFERENCES] if 2 * (each.size or 0) >= (ranked[0].size or 0)
    ]
    if not (rest := ranked[len(largest) :]):
        return largest, ""
    columns = Counter(name for each in rest for name in each.finding.columns or each.found.columns)
    common = listing(name for name, _ in columns.most_common(3))
    less = " by less" if rest[0].size is not None else ""
    return largest, (
        f"{count(len(rest), 'more source')} {'differs' if len(rest) == 1 else 'differ'}{less}"
        f"{common and f', mostly in {common}'}. Such variation is ordinary, and needs no action."
    )


def in_order(audit: Audit) -> list[SourceAudit]:
    """The sources by verdict. Within one, those that need action lead, then large differences."""

    def rank(found: SourceAudit) -> tuple[int, bool, float]:
        harmless = all(each.action == "none" for each in found.findings)
        largest = _difference(found) if found.verdict == "different" else None
        return VERDICTS.index(found.verdict), harmless, -(largest.size or 0) if largest else 0

    return sorted(audit.sources, key=rank)


def notes(audit: Audit) -> list[str]:
    """The findings about the table that are no step."""
    return [
        note
        for note, finding in zip(audit.notes, audit.findings, strict=True)
        if finding.action == "none"
    ]


def cost(effect: float | None) -> str:
    if effect is None:
        return ""
    if effect > 100:  # explained variance has no lower limit
        return "over 100 points"
    return f"about {effect:.1f} points" if effect >= 0.05 else "under 0.1 points"


def during(period: Period) -> str:
    if period.to_last:
        return f"since {moment(period.start)}"
    if period.from_first:
        return f"up to {moment(period.end)}"
    return f"from {moment(period.start)} to {moment(period.end)}"


def _reasons(audit: Audit) -> Iterator[tuple[Action, Reason]]:
    for found in audit.sources:
        due = [each for each in found.findings if each.action != "none"]
        if found.verdict == "rejected":
            # It is dropped once, and then only a correction can bring its rows back.
            drops = [each for each in due if each.action == "drop"]
            due = drops[:1] + [each for each in due if each.action == "correct"]
            if not due:
                yield "drop", Reason(found, Finding.saying(found.evidence))
        yield from ((each.action, Reason(found, each)) for each in due)
    yield from ((e.action, Reason(None, e)) for e in audit.findings if e.action != "none")


def _step(action: Action, reasons: list[Reason]) -> Step:
    reasons.sort(key=lambda reason: -_points(reason.finding.effect))
    rows: Counter[object] = Counter()
    for found, finding in reasons:
        key = found and (found.source,)
        rows[key] += found.rows if found and action == "drop" else finding.rows
        if found:  # faults in several columns may be in the same rows
            rows[key] = min(rows[key], found.rows)
    effects = [each.effect for _, each in reasons if each.effect is not None]
    return Step(action, tuple(reasons), rows.total(), sum(effects) if effects else None)


def _points(effect: float | None) -> float:
    return max(effect or 0.0, 0.0)


def _difference(found: SourceAudit) -> Difference | None:
    if not found.findings:
        return Difference(found, Finding.saying(found.evidence), None)
    harmless = (each for each in found.findings if each.action == "none")
    largest = max(harmless, key=lambda each: each.numbers.get("size", 0), default=None)
    return Difference(found, largest, largest.numbers.get("size")) if largest else None
