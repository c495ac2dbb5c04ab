"""What the report says about one source. Nothing here names another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sourcevet._result import Audit, Confusion, SourceAudit
from sourcevet.report._examples import ExampleRow, RowLookup, example_rows

FLAGGED = ("rejected", "different")
IN_FULL, IN_BRIEF = 6, 3


class Case(NamedTuple):
    found: SourceAudit
    confusions: list[Confusion]
    examples: list[ExampleRow]
    has_copy: bool


def build_cases(
    audit: Audit, sources: Sequence[SourceAudit], lookup: RowLookup | None, full: int
) -> list[Case]:
    """Past the first `full` sources, a case is brief: fewer lines, and rows without values."""
    lines = [IN_FULL if n < full else IN_BRIEF for n in range(len(sources))]
    examples = example_rows(audit, sources, lines, lookup, with_values=full)
    copies = {source for group in audit.copies for source in group}
    return [
        Case(found, _disagreements(found)[:most], rows, found.source in copies)
        for found, most, rows in zip(sources, lines, examples, strict=True)
    ]


def _disagreements(found: SourceAudit) -> list[Confusion]:
    differing = (each for each in found.confusions if each.rows and each.given != each.expected)
    return sorted(differing, key=lambda each: -each.rows)
