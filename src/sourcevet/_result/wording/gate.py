"""Findings that only a check of new rows gives. It shares the others with the audit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sourcevet._errors import option
from sourcevet._result.wording.phrases import Wording, percent
from sourcevet._wording import count, listing, quote

if TYPE_CHECKING:
    from sourcevet._result.finding import Finding

_SEND_BACK = "Send the delivery back, with the rows to look at."


def _shares(found: Finding, what: str) -> str:
    then, now = (percent(found.numbers[each]) for each in ("then", "now"))
    return f"In {now} of its rows {what} (accepted rows: {then})"


def _blank(found: Finding) -> str:
    return f"{_shares(found, 'the label is blank')}."


def _unknown(found: Finding) -> str:
    labels = listing(map(quote, found.classes))
    return f"{_shares(found, f'the label is not among the accepted ones: {labels}')}."


def _repeats(found: Finding, of: str) -> str:
    run = int(found.numbers["run"])
    rows = "rows" if run == 1 else f"runs of {run} rows"
    then, now = (percent(found.numbers[each]) for each in ("then", "now"))
    return f"Of its {rows}, {now} repeat {of} (by chance: {then})."


KINDS: dict[str, Wording] = {
    "no_rows": Wording(lambda f: "It has no rows.", "send_back", "Ask for it again."),
    "absent_columns": Wording(
        lambda f: (
            f"It lacks the column{'s' * (len(f.columns) > 1)} {listing(f.columns, 10)}, which the "
            "accepted rows have."
        ),
        "correct",
        "Have it added, or given its old name, and check again. If it is not needed, ignore it.",
    ),
    "some_wild": Wording(
        lambda f: (
            f"It has a wild {f'value in {listing(f.columns)}' if f.columns else 'label'} in "
            f"{count(f.rows, 'row')}."
        )
    ),
    "blank_labels": Wording(_blank, "send_back", _SEND_BACK),
    "blank_sources": Wording(
        lambda f: f"{_shares(f, 'the source is blank')}.", "send_back", _SEND_BACK
    ),
    "blank_items": Wording(
        lambda f: f"{_shares(f, 'the item is blank')}.", "send_back", _SEND_BACK
    ),
    "some_blank_labels": Wording(_blank),
    "unknown_labels": Wording(
        _unknown, "send_back", "If they are the accepted labels under other names, map them."
    ),
    "some_unknown_labels": Wording(_unknown),
    "one_label": Wording(
        lambda f: f"{_shares(f, f'the label is {quote(f.classes[0])}')}.", "send_back", _SEND_BACK
    ),
    "sent_before": Wording(
        lambda f: _repeats(f, "accepted ones"), "send_back", "Ask whether it was sent twice."
    ),
    "padded": Wording(lambda f: _repeats(f, "its own earlier ones"), "send_back", _SEND_BACK),
    "added_columns": Wording(
        lambda f: f"Not checked, since the accepted rows lack them: {listing(f.columns, 10)}."
    ),
    "labels_half_checked": Wording(
        lambda f: (
            f"With {count(f.rows, 'row')} and this rule, wrong labels would show only if about "
            f"{f.numbers['least']:.0%} were wrong."
        )
    ),
    "sources_unchecked": Wording(
        lambda f: f"Too small to check alone, so checked with the rest: {listing(f.sources, 10)}."
    ),
    "labels_waiting": Wording(
        lambda f: (
            f"The labels of {count(f.rows, 'row')} can be checked once those faults are mended."
        )
    ),
    "columns_unchecked": Wording(
        lambda f: f"With {count(f.rows, 'row')}, only a gross fault in a column would show."
    ),
    "repeats_unchecked": Wording(
        lambda f: (
            "Honest rows coincide too often here to tell whether these were sent before. Name a "
            f"column of ids with {option('items')} to have that checked."
        )
    ),
    "vetted_sample": Wording(
        lambda f: f"This is an audit of {f.rows:,} of the {f.numbers['of']:,.0f} accepted rows."
    ),
}
