"""What is found about the table as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._result import Audit, Finding, SourceAudit
from sourcevet._table.coding import Coded
from sourcevet._vet.assess import Assessment
from sourcevet._vet.constants import MATTERS
from sourcevet._vet.findings import Describer
from sourcevet._vet.lapses import common_change

MOST_GROUPS = 5


def about(
    result: Audit, found: Assessment, sample: Coded, sound: NDArray[np.bool_], names: pd.Index
) -> Iterator[Finding]:
    lens = found.lens
    if found.blocs.undecided and not result.camps:
        yield Finding("two_halves")
    if len(doubted := names[found.wrong & lens.trusted]):
        yield Finding("trusted_doubted", sources=tuple(doubted.tolist()))
    if not lens.can_blame:
        yield Finding("two_sources")
    elif not found.habits.informative:
        yield Finding("no_rule")
    for kind, rows in (("no_label", result.missing_labels), ("no_source", result.missing_sources)):
        if rows:
            yield Finding(kind, rows)
    if lens.calendar:
        yield from common_change(
            lens.rule, sample.take(np.flatnonzero(sound)), lens.calendar.slots, found.common
        )
    if (repeated := found.tally.uncounted.sum()) > MATTERS / 2 * result.rows:
        yield Finding("repeated_rows", round(repeated))
    copiers = sum(map(len, result.copies))
    if lens.rule.crowd is None and len(result.copies) == 1 and 2 * copiers > len(names):
        yield Finding("unnamed_items", numbers={"sources": copiers})
    else:
        kind = "copies" if lens.rule.crowd is None else "shared_mistakes"
        yield from (Finding(kind, sources=group) for group in result.copies[:MOST_GROUPS])


def on_doubts(result: Audit, describer: Describer, doubt: NDArray) -> Iterator[Finding]:
    """How many kept rows are likelier wrong than right, from the `doubt` in the sample's."""
    found, sample = describer.found, describer.settled.judged
    doubtful = (doubt > 0.5) & ~found.lapsed(sample) & ~found.rejected[sample.source]
    if doubtful.any() and (found.noise.present or found.lens.rule.crowd is not None):
        stands_for = describer.sizes[sample.source] / np.bincount(sample.source)[sample.source]
        effect = None
        if describer.effects is not None:
            named = sum(each.findings[0].effect or 0 for each in result.sources)
            effect = round(max(0, float(describer.effects.sum()) - named), 3)
        yield Finding("doubtful", round(doubtful @ stands_for), effect=effect)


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
