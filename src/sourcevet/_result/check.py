"""Whether a delivery may go in, and why."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sourcevet._notebook import ShownAsHtml
from sourcevet._result import stored
from sourcevet._result.audit import Audit, Example
from sourcevet._result.finding import Finding
from sourcevet._result.wording.phrases import figure
from sourcevet._wording import count, shorten


@dataclass(frozen=True, eq=False, repr=False)
class Check(ShownAsHtml):
    """New rows, judged against accepted ones.

    Attributes
    ----------
    rows, accepted_rows
        How many rows were judged, and how many they were judged against.
    findings
        How the new rows differ, the weightiest first. Their numbers "then" and "now" are the
        accepted rows' figure and the new rows'. Any whose action is not "none" stops the delivery.
    examples
        For each finding in turn, rows to look at, by their position among the new rows.
    unchecked
        What was too small to check.
    audit
        The audit of the accepted rows, where they came from several sources.
    """

    rows: int
    accepted_rows: int
    findings: tuple[Finding, ...] = ()
    examples: tuple[tuple[Example, ...], ...] = ()
    unchecked: tuple[Finding, ...] = ()
    audit: Audit | None = None

    def __post_init__(self) -> None:
        lacking = len(self.findings) - len(self.examples)
        object.__setattr__(self, "examples", (*self.examples, *[()] * lacking))

    @property
    def reasons(self) -> list[tuple[Finding, tuple[Example, ...]]]:
        """The findings that stop the delivery, each with its rows to look at."""
        pairs = zip(self.findings, self.examples, strict=True)
        return [(finding, rows) for finding, rows in pairs if finding.action != "none"]

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def conclusion(self) -> str:
        """The result in a sentence or two."""
        faults = count(len(self.reasons), "fault")
        outcome = "Passed: no fault was found" if self.passed else f"Stopped: {faults}"
        rows = f"{count(self.rows, 'new row')}, against {count(self.accepted_rows, 'accepted row')}"
        limit = " Not everything could be checked." if self.unchecked else ""
        return f"{outcome} in {rows}.{limit}"

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON's types."""
        names = "passed", "conclusion", "rows", "accepted_rows", "findings", "examples", "unchecked"
        body = {name: stored.plain(getattr(self, name)) for name in names}
        return {"format": stored.FORMAT, **body, "audit": self.audit and self.audit.to_dict()}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Check:
        with stored.reading(given, "check"):
            return cls(
                given["rows"],
                given["accepted_rows"],
                tuple(map(stored.finding_from, given["findings"])),
                tuple(
                    tuple(Example(**stored.values_of(each)) for each in rows)
                    for rows in given["examples"]
                ),
                tuple(map(stored.finding_from, given["unchecked"])),
                given["audit"] and Audit.from_dict(given["audit"]),
            )

    @classmethod
    def from_json(cls, text: str | bytes) -> Check:
        return cls.from_dict(stored.parsed(text, "check"))

    def __repr__(self) -> str:
        lines = [f"  {each.text}" for each in (*self.findings, *self.unchecked)]
        return "\n".join([f"Check: {self.conclusion}", *lines])


def then_and_now(finding: Finding) -> str:
    """A reason's two figures in words, or nothing where its own sentence has them."""
    if finding.kind not in ("unit", "swapped_columns") or not finding.columns:
        return ""
    then, now = (figure(finding.numbers[each]) for each in ("then", "now"))
    return f"{shorten(finding.columns[0])}: then {then}, now {now}."
