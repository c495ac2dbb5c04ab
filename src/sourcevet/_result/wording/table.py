"""Findings about how the table was read, and about what was trained on."""

from __future__ import annotations

from sourcevet._result.wording.phrases import Wording
from sourcevet._wording import count, listing, quote

_TO_USE = "If it is a real feature, name its kind."
_TO_SETTLE = "Name its kind if new rows will have it alike, or else mark it as ignored."


def _left_out(why: str, advice: str = "") -> Wording:
    return Wording(
        lambda found: f"Left out {listing(map(quote, found.columns))}: {why}.", "none", advice
    )


def _in_doubt(why: str) -> Wording:
    return Wording(
        lambda found: f"{listing(map(quote, found.columns))} may give the label away: {why}.",
        "review",
        _TO_SETTLE,
    )


KINDS: dict[str, Wording] = {
    "column_ignored": _left_out("marked as ignored"),
    "column_empty": _left_out("no values"),
    "column_unique": _left_out("another value in nearly every row, like an id", _TO_USE),
    "column_counts_rows": _left_out("it numbers or stamps the rows in their order", _TO_USE),
    "column_describes_source": _left_out("it never varies within a source", _TO_USE),
    "column_names_source": _left_out("it names the source", _TO_USE),
    "column_names_batch": _left_out(
        "it names a batch of rows, which new rows will not share", _TO_USE
    ),
    "column_names_case": _left_out(
        "it names a case with several rows, which are judged and held out together", _TO_USE
    ),
    "column_restates_label": _left_out("it restates the label", _TO_USE),
    "column_runs_with_label": _in_doubt("the label changes along it, as in a sorted table"),
    "column_decides_label": _in_doubt("it gives nearly every label exactly"),
    "column_last_resort": _in_doubt("it looks like no real feature, but there is no other"),
    "label_stands_for_none": Wording(
        lambda found: (
            f"The label {quote(found.classes[0])}, in {count(found.rows, 'row')}, was taken for a "
            "missing one."
        )
    ),
    "sources_held_out": Wording(
        lambda found: f"No verdict on {listing(found.sources)}, whose rows were all held out."
    ),
    "held_out": Wording(
        lambda found: (
            f"The audit and its counts leave out {count(found.rows, 'row')} held out for the "
            "certificate."
        )
    ),
}
