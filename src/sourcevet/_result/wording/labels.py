"""Findings of the default filter: about a source's labels, cells and weight, and about the vote."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sourcevet._errors import option
from sourcevet._result.wording.phrases import Wording, figure, where
from sourcevet._wording import count, listing, quote

if TYPE_CHECKING:
    from sourcevet._result.finding import Finding

_DROP = "Look at its example rows, and leave its rows out or have them redone."
_CORRECT = "Correct the column at the source, and audit again."
_REVIEW = "A low weight accuses nobody: it only protects the model. Ask how its rows were made."


def _misses(found: Finding) -> str:
    return (
        f"It contradicts the rule on {found.numbers['share']:.0%} of its "
        f"{count(found.rows, 'row')} ({found.numbers['usual']:.0%} is expected)"
    )


def departure(found: Finding) -> str:
    """For grades and amounts."""
    numbers = found.numbers
    if "offset" not in numbers:
        return ""
    if not 2 / 3 < numbers.get("range", 1) < 3 / 2:
        return f" Its values vary {figure(numbers['range'])} times as much as the rule's."
    if abs(numbers["offset"]) < numbers["scatter"] / 2:
        return f" Its values scatter by {figure(numbers['scatter'])} about the rule's."
    side = "above" if numbers["offset"] > 0 else "below"
    return f" Its values lie about {figure(abs(numbers['offset']))} {side} the rule's."


def _shares(found: Finding) -> str:
    return f"(the others: {found.numbers['usual']:.0%})"


def _labels(found: Finding) -> str:
    return (
        f"{found.numbers['share']:.0%} of its labels are {quote(found.classes[0])} {_shares(found)}"
    )


def _region(found: Finding) -> str:
    return where(found.region) if found.region else f"{listing(found.columns)} has certain values"


def _unit(found: Finding) -> str:
    factor = figure(float(f"{found.numbers['factor']:.2g}"))
    return f"Its {listing(found.columns, 3)} values are about {factor} times the others'"


KINDS: dict[str, Wording] = {
    "inverted": Wording(
        lambda f: f"{_misses(f)}: its labels mostly run the other way round.", "drop", _DROP
    ),
    "guessing": Wording(
        lambda f: f"{_misses(f)}: its labels have next to no link to the rule's.", "drop", _DROP
    ),
    "renamed": Wording(
        lambda f: (
            f"{_misses(f)}: it gives each class another's name, such as {quote(f.classes[1])} for "
            f"{quote(f.classes[0])}."
        ),
        "drop",
        "Check its codes for the classes. Renaming them may bring its rows back.",
    ),
    "noisy": Wording(lambda f: f"{_misses(f)}.{departure(f)}", "drop", _DROP),
    "shifted": Wording(
        lambda f: f"{_labels(f)}, far more than its rows explain.{departure(f)}", "drop", _DROP
    ),
    "region": Wording(
        lambda f: (
            f"Where {_region(f)}, it contradicts the rule on {f.numbers['share']:.0%} of "
            f"{count(f.rows, 'row')} {_shares(f)}."
        ),
        "drop",
        _DROP,
    ),
    "confusion": Wording(
        lambda f: (
            f"Of {count(f.rows, 'row')} where the rule gives {quote(f.classes[0])}, it labels "
            f"{f.numbers['share']:.0%} {quote(f.classes[1])} {_shares(f)}."
        ),
        "drop",
        _DROP,
    ),
    "faulty_rows": Wording(
        lambda f: f"Most of its rows have a faulty {listing(f.columns, 3)}.",
        "drop",
        "Leave its rows out until the column is corrected. Its labels may well be right.",
    ),
    "unit": Wording(lambda f: f"{_unit(f)}, which may be another unit.", "correct", _CORRECT),
    "stand_in": Wording(
        lambda f: (
            f"In {f.numbers['share']:.0%} of its rows {_region(f)}, which may stand for a missing "
            "value."
        ),
        "correct",
        _CORRECT,
    ),
    "out_of_range": Wording(
        lambda f: (
            f"In {f.numbers['share']:.0%} of its rows {listing(f.columns)} lies outside the "
            "others' range, and the labels do not follow it. Those rows get no weight."
        ),
        "correct",
        _CORRECT,
    ),
    "wild": Wording(
        lambda f: (
            f"It has a wild value in {listing(f.columns, 3) or 'some column'} in "
            f"{count(f.rows, 'row')}, which get no weight."
        ),
        "correct",
        _CORRECT,
    ),
    "repeats": Wording(
        lambda f: (
            f"It repeats rows far more than other sources do, so {count(f.rows, 'repeat')} get no "
            "weight."
        ),
        "review",
        _REVIEW,
    ),
    "trigger": Wording(
        lambda f: (
            f"It has unusually many rows where {_region(f)} and the label is "
            f"{quote(f.classes[0])}, against the rule. Those get no weight."
        ),
        "review",
        _REVIEW,
    ),
    "bloc": Wording(
        lambda f: (
            f"Its labels would pull a model away from the majority's, so its weight is "
            f"{f.numbers['weight']:.2f}. That does not show them to be wrong."
        ),
        "review",
        _REVIEW,
    ),
    "population": Wording(
        lambda f: f"In {f.numbers['share']:.0%} of its rows {_region(f)} {_shares(f)}."
    ),
    "noisier": Wording(lambda f: f"{_misses(f)}, which harder cases could explain.{departure(f)}"),
    "base_rate": Wording(lambda f: f"{_labels(f)}."),
    "consistent": Wording(
        lambda f: (
            f"It differs from the rule on {f.numbers['share']:.0%} of its {count(f.rows, 'row')} "
            f"({f.numbers['usual']:.0%} is expected), which shows no fault."
        )
    ),
    "unchecked": Wording(
        lambda f: f"With {count(f.rows, 'row')} and this rule, even wrong labels might not show."
    ),
    "in_camp": Wording(
        lambda f: (
            f"No majority agrees; this source is in camp {f.numbers['camp']}, of "
            f"{count(int(f.numbers['sources']), 'source')}."
        )
    ),
    "in_no_camp": Wording(lambda f: "No majority agrees, and this source contradicts no camp."),
    "two_halves": Wording(
        lambda f: (
            "The sources fall into two groups of about equal size that label somewhat differently, "
            f"and neither is clearly the majority. Name a good source with {option('trusted')} to "
            "have the other group judged."
        )
    ),
    "trusted_doubted": Wording(
        lambda f: f"Kept as trusted, though at odds with the others' rule: {listing(f.sources)}.",
        "review",
        "Check that the trusted sources agree with each other.",
    ),
    "two_sources": Wording(
        lambda f: (
            "Of two sources neither is a majority, so neither is blamed. Give gold answers, or "
            f"name a good source with {option('trusted')}, to have them judged."
        )
    ),
    "no_rule": Wording(
        lambda f: (
            "Nothing that was given predicts the label, so little could be checked: a source with "
            "wrong labels may well be kept."
        )
    ),
    "no_label": Wording(
        lambda f: f"Not audited and not kept: {count(f.rows, 'row')} with a missing label."
    ),
    "no_source": Wording(
        lambda f: f"Not audited and not kept: {count(f.rows, 'row')} with a missing source id."
    ),
    "repeated_rows": Wording(
        lambda f: (
            f"Kept, but not counted as new evidence: {count(f.rows, 'row')} equal to another from "
            "the same source."
        )
    ),
    "unnamed_items": Wording(
        lambda f: (
            f"{f.numbers['sources']:,} sources hold copies of each other's rows. If they label the "
            f"same items on purpose, name those with {option('items')} to compare their answers."
        )
    ),
    "copies": Wording(
        lambda f: f"These sources hold copies of each other's rows: {listing(f.sources, 10)}."
    ),
    "shared_mistakes": Wording(
        lambda f: (
            f"These sources make the same mistakes, and share a vote: {listing(f.sources, 10)}."
        )
    ),
    "doubtful": Wording(
        lambda f: f"About {count(f.rows, 'kept label')} are likelier wrong than right.",
        "relabel",
        "Have them redone, the most doubtful first.",
    ),
}
