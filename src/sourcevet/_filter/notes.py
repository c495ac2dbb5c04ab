"""What is said of the audit as a whole."""

from __future__ import annotations

from dataclasses import replace

from sourcevet._filter.verdicts import Verdicts
from sourcevet._result import Audit, SourceAudit
from sourcevet._wording import count, listing


def about(result: Audit, verdicts: Verdicts) -> tuple[str, ...]:
    notes, shared = [], verdicts.reading.shared
    repeated = result.rows - int(verdicts.summary.tally.rows.sum())
    if verdicts.vote.undecided and not result.camps:
        notes.append(
            "The sources fall into two groups of about equal size that label somewhat differently, "
            "and neither is clearly the majority. Name a source that you know to be good "
            "(trusted= or --trust) to have the other group judged."
        )
    if len(doubted := verdicts.reading.sources[verdicts.vote.doubted]):
        notes.append(
            f"Kept as trusted, though at odds with the rule that the others follow: "
            f"{listing(doubted)}. Check that the trusted sources agree with each other."
        )
    if not verdicts.informative:
        notes.append(
            f"The features {'and the other answers ' if shared else ''}do not predict the label, "
            "so little could be checked: a source with wrong labels may well be kept."
        )
    for missing, what in [(result.missing_labels, "label"), (result.missing_sources, "source id")]:
        if missing:
            notes.append(
                f"Not audited and not kept: {count(missing, 'row')} with a missing {what}."
            )
    if ignored := [name for name, kind in result.columns.items() if kind == "ignored"]:
        notes.append(
            f"Left out, as empty, ignored or only naming a source or row: {listing(ignored)}."
        )
    if repeated > result.rows / 20:
        notes.append(
            f"Kept, but not counted as new evidence: {count(repeated, 'row')} equal to another "
            "from the same source."
        )
    copiers = sum(map(len, result.copies))
    if not shared and copiers > len(result.sources) / 2 and len(result.copies) == 1:
        notes.append(
            f"{copiers:,} sources hold copies of each other's rows. If they label the same items "
            "on purpose, name the item column (items= or --item) to compare their answers."
        )
    else:
        notes += [
            f"These sources hold copies of each other's rows: {listing(g, 10)}."
            for g in result.copies[:5]
        ]
        if len(result.copies) > 5:
            notes.append(f"So do {count(len(result.copies) - 5, 'more group')} of sources.")
    return tuple(notes)


def without_majority(result: Audit) -> Audit:
    """Without a majority nobody is accused, and nobody is cleared. Quality is then unknown."""
    camp_of = {source: index for index, camp in enumerate(result.camps, 1) for source in camp}

    def sentence(source: object) -> str:
        if source not in camp_of:
            return "No majority agrees, and this source contradicts none of the camps."
        size = count(len(result.camps[camp_of[source] - 1]), "source")
        return f"No majority agrees; this source is in camp {camp_of[source]}, of {size}."

    sources = tuple(
        SourceAudit(
            s.source, s.rows, "unchecked", 0.5, 0.0, 1.0, sentence(s.source), position=s.position
        )
        for s in sorted(result.sources, key=lambda s: (camp_of.get(s.source, 0), str(s.source)))
    )
    return replace(result, sources=sources, typical_quality=None, limits=())
