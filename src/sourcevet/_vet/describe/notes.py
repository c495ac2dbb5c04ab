"""What is found about the table as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from sourcevet._result import Audit, Finding, SourceAudit
from sourcevet._vet.describe.effects import TABLE
from sourcevet._vet.describe.findings import Findings
from sourcevet._vet.describe.lapses import common_change
from sourcevet._vet.describe.row_sets import DOUBTFUL
from sourcevet._vet.fit.rounds import Rounds

MOST_GROUPS = 5
# Equal rows are noted where they are this share of the table.
MANY_EQUAL = 0.05


def about(result: Audit, findings: Findings, rounds: Rounds, names: pd.Index) -> Iterator[Finding]:
    found, sample, rows = findings.labels.found, rounds.sample, rounds.sample.rows
    reference, cases = found.reference, sample.coder.schema.cases
    if found.blocs.undecided and not result.camps:
        yield Finding("two_halves")
    if len(doubted := names[found.wrong & reference.roles.trusted]):
        yield Finding("trusted_doubted", sources=tuple(doubted.tolist()))
    if not reference.can_blame:
        yield Finding("two_sources")
    elif not found.responses.informative:
        yield Finding("no_rule")
    for kind, missing in (
        ("no_label", result.missing_labels),
        ("no_source", result.missing_sources),
    ):
        if missing:
            yield Finding(kind, missing)
    if reference.calendar:
        sound = ~found.rejected[rows.source] & (findings.labels.sample.count > 0)
        yield from common_change(found, rows.take(np.flatnonzero(sound)), rounds.trainer)
    if not cases.trivial:
        stands_for = (found.counts.size / np.maximum(sample.sizes, 1))[rows.source]
        if (repeated := cases.equal(rows) @ stands_for) > MANY_EQUAL * result.rows:
            yield Finding("repeated_rows", round(repeated))
    copiers = sum(map(len, result.copies))
    if reference.rule.crowd is None and len(result.copies) == 1 and 2 * copiers > len(names):
        yield Finding("unnamed_items", numbers={"sources": copiers})
    else:
        kind = "copies" if reference.rule.crowd is None else "shared_mistakes"
        yield from (Finding(kind, sources=group) for group in result.copies[:MOST_GROUPS])


def on_doubts(findings: Findings) -> Iterator[Finding]:
    """How many kept rows are likelier wrong than right."""
    if rows := round(sum(findings.doubtful.values())):
        yield Finding("doubtful", rows, effect=findings.effects.get((TABLE, DOUBTFUL)))


def without_majority(result: Audit) -> Audit:
    """Without a majority nobody is accused, and nobody is cleared. Quality is then unknown."""
    camp_of = {source: index for index, camp in enumerate(result.camps, 1) for source in camp}

    def unjudged(found: SourceAudit) -> SourceAudit:
        said = Finding("in_no_camp", found.rows)
        if camp := camp_of.get(found.source):
            said = Finding(
                "in_camp", found.rows, {"camp": camp, "sources": len(result.camps[camp - 1])}
            )
        return SourceAudit(
            found.source, found.rows, "unchecked", 0.5, 0, 1, said.text, findings=(said,)
        )

    sources = sorted(result.sources, key=lambda s: (camp_of.get(s.source, 0), str(s.source)))
    return replace(result, sources=tuple(map(unjudged, sources)), typical_quality=None, limits=())
