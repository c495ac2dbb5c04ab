"""Findings that only a check of new rows gives. It shares the others with the audit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sourcevet._errors import option
from sourcevet._result.wording.phrases import Wording, figure, where
from sourcevet._wording import count, listing, quote

if TYPE_CHECKING:
    from sourcevet._result.finding import Finding

_CORRECT = "Have the column corrected at the source, and check again."
_SEND_BACK = "Send the delivery back, with the rows to look at."


def _shares(found: Finding, what: str) -> str:
    then, now = (_percent(found.numbers[each]) for each in ("then", "now"))
    return f"In {now} of its rows {what} (accepted rows: {then})"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{share:.1%}"


def _in_region(found: Finding) -> str:
    return _shares(found, where(found.region) if found.region else listing(found.columns))


def _blank(found: Finding) -> str:
    return f"{_shares(found, 'the label is blank')}."


def _unknown(found: Finding) -> str:
    labels = listing(map(quote, found.classes))
    return f"{_shares(found, f'the label is not among the accepted ones: {labels}')}."


def _beyond(found: Finding) -> str:
    low, high, median = (figure(found.numbers[each]) for each in ("low", "high", "median"))
    what = f"{listing(found.columns)} is about {median}, far outside {low} to {high}"
    return f"{_shares(found, what)}."


def _repeats(found: Finding, of: str) -> str:
    run = int(found.numbers["run"])
    rows = "rows" if run == 1 else f"runs of {run} rows"
    then, now = (_percent(found.numbers[each]) for each in ("then", "now"))
    return f"Of its {rows}, {now} repeat {of} (by chance: {then})."


KINDS: dict[str, Wording] = {
    "no_rows": Wording(lambda f: "It has no rows.", "send_back", "Ask for it again."),
    "absent_columns": Wording(
        lambda f: (
            f"It lacks the column{'s' * (len(f.columns) > 1)} {listing(f.columns, 10)}, which the "
            "accepted rows have."
        ),
        "correct",
        "Have it added, or given its old name, and check again.",
    ),
    "empty_column": Wording(lambda f: f"{_in_region(f)}, or unreadable.", "correct", _CORRECT),
    "stuck_column": Wording(lambda f: f"{_in_region(f)}: it seems stuck.", "correct", _CORRECT),
    "recoded_column": Wording(
        lambda f: (
            f"{_shares(f, f'{listing(f.columns)} has a new value')}, and old values are gone."
            + (f" For example, {where(f.region)}." if f.region else "")
        ),
        "correct",
        _CORRECT,
    ),
    "swapped_columns": Wording(
        lambda f: f"{listing(f.columns)} seem swapped: each has the values that the other had.",
        "correct",
        "Have the columns put back, and check again.",
    ),
    "mismatched_columns": Wording(
        lambda f: (
            f"{_shares(f, f'{listing(f.columns[:1])} does not go with the other columns')}."
            + f" Nor does {listing(f.columns[1:])}." * (len(f.columns) > 1)
        ),
        "correct",
        "Ask whether codes have changed their meaning, or a column has slipped against the others.",
    ),
    "beyond_range": Wording(_beyond, "correct", _CORRECT),
    "some_wild": Wording(
        lambda f: f"It has a wild value in {listing(f.columns)} in {count(f.rows, 'row')}."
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
