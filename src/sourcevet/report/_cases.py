"""One source's page as values. Its template is given these, and never the audit."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from sourcevet._result import Confusion, Finding, SourceAudit, Verdict
from sourcevet._result.wording.phrases import figure
from sourcevet._wording import count
from sourcevet.report._numbers import known, label_text, score, share
from sourcevet.report._readers import WITHHELD, Reader
from sourcevet.report._rows import Examples, Roles, Rows, columns_of, examples
from sourcevet.report._timeline import Timeline, timeline


class Case(NamedTuple):
    """`quality` has its interval around it. `figures` holds a name, a value and a remark each."""

    source: Hashable
    verdict: Verdict
    findings: list[Finding]
    columns: list[str]
    copied: bool
    quality: tuple[float, float, float] | None
    figures: list[tuple[str, str, str]]
    detectable: float | None
    timeline: Timeline | None
    confusions: list[Confusion]
    examples: Examples


def build_case(
    found: SourceAudit, rows: Rows, roles: Roles, copied: bool, lines: int, reader: Reader
) -> Case:
    findings = map(reader.finding, found.findings or [Finding.saying(found.evidence)])
    differing = (each for each in found.confusions if each.rows and each.given != each.expected)
    commonest = sorted(differing, key=lambda each: -each.rows)[:lines]
    return Case(
        found.source,
        found.verdict,
        [each for each in findings if each.remark != WITHHELD],
        list(map(reader.text, found.columns)),
        copied,
        (found.quality_low, found.quality, found.quality_high) if known(found.quality) else None,
        _figures(found),
        found.detectable,
        timeline(found),
        [
            Confusion(reader.text(label_text(expected)), reader.text(label_text(given)), number)
            for expected, given, number in commonest
        ],
        examples(rows, roles, {*found.columns, *columns_of(found.findings)}, reader),
    )


def _figures(found: SourceAudit) -> list[tuple[str, str, str]]:
    every: list[tuple[str, Any, Callable[[Any], str], str]] = [
        ("Rows", found.rows, "{:,}".format, ""),
        ("Weight", found.weight, score, "in training"),
        ("Gold score", found.gold_score, score, f"on {count(found.gold_rows, 'known answer')}"),
        ("Offset", found.offset, figure, "its mean error"),
        ("Scatter", found.scatter, figure, "of its errors"),
        ("Seconds", found.seconds, figure, "an answer"),
        ("Skipped", found.skipped, share, "of its items"),
    ]
    return [(name, say(n), remark) for name, n, say, remark in every if known(n)]
