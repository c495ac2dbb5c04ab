"""Findings of the default filter: about a source's labels and weight, and about the vote."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sourcevet._errors import option
from sourcevet._result.wording.phrases import Wording, figure, in_another_unit, where
from sourcevet._wording import count, listing, quote

if TYPE_CHECKING:
    from sourcevet._result.finding import Finding

_DROP = "Look at its example rows, and leave its rows out or have them redone."
_REVIEW = "A low weight accuses nobody: it only protects the model. Ask how its rows were made."


def _misses(found: Finding) -> str:
    return (
        f"It contradicts the rule on {found.numbers['share']:.0%} of its "
        f"{_judged(found)} ({found.numbers['usual']:.0%} is expected)"
    )


def _judged(found: Finding) -> str:
    return count(int(found.numbers.get("of", found.rows)), "row")


def _wrong(found: Finding) -> str:
    """Findings of format 2 counted the rows that were judged, and not the wrong ones."""
    verb = "is" if found.rows == 1 else "are"
    return f" About {count(found.rows, 'label')} {verb} wrong." if "of" in found.numbers else ""


def departure(found: Finding) -> str:
    """For grades and amounts."""
    numbers = found.numbers
    if "offset" not in numbers:
        return ""
    if "factor" in numbers:
        return f" Its values are {in_another_unit(found)}."
    if not 2 / 3 < numbers.get("range", 1) < 3 / 2:
        return f" Its values vary {figure(numbers['range'])} times as much as expected."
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


def _tags(found: Finding, one: str, several: str) -> str:
    share, rows = f"{found.numbers['share']:.0%}", int(found.numbers["of"])
    if not found.classes:
        return f"It {several.format(share)} {_shares(found)}."
    return f"Of {count(rows, 'row')} {one.format(quote(found.classes[0]), share)} {_shares(found)}."


def _habit(found: Finding) -> str:
    return f"Its labels follow {listing(found.columns)}: where {_region(found)}, {_labels(found)}."


def _region(found: Finding) -> str:
    return where(found.region) if found.region else f"{listing(found.columns)} has certain values"


KINDS: dict[str, Wording] = {
    "inverted": Wording(
        lambda f: f"{_misses(f)}: its labels mostly run the other way round.{_wrong(f)}",
        "drop",
        _DROP,
    ),
    "guessing": Wording(
        lambda f: f"{_misses(f)}: its labels have next to no link to the rule's.{_wrong(f)}",
        "drop",
        _DROP,
    ),
    "renamed": Wording(
        lambda f: (
            f"{_misses(f)}: it calls classes by other names, such as {quote(f.classes[1])} for "
            f"{quote(f.classes[0])}."
        ),
        "drop",
        "Check its codes for the classes. Renaming them may bring its rows back.",
    ),
    "noisy": Wording(lambda f: f"{_misses(f)}.{_wrong(f)}{departure(f)}", "drop", _DROP),
    "shifted": Wording(
        lambda f: f"{_labels(f)}, far more than its rows explain.{departure(f)}", "drop", _DROP
    ),
    "region": Wording(
        lambda f: (
            f"Where {_region(f)}, it contradicts the rule on {f.numbers['share']:.0%} of "
            f"{_judged(f)} {_shares(f)}.{_wrong(f)}"
        ),
        "drop",
        _DROP,
    ),
    "confusion": Wording(
        lambda f: (
            f"Of {_judged(f)} where the rule gives {quote(f.classes[0])}, it labels "
            f"{f.numbers['share']:.0%} {quote(f.classes[1])} {_shares(f)}."
        ),
        "drop",
        _DROP,
    ),
    "misses": Wording(
        lambda f: _tags(
            f,
            "where the rule gives the tag {}, it leaves that out in {}",
            "leaves out {} of the tags that the rule gives",
        ),
        "drop",
        _DROP,
    ),
    "invents": Wording(
        lambda f: _tags(
            f,
            "where the rule does not give the tag {}, it adds that in {}",
            "adds {} of the tags that the rule does not give",
        ),
        "drop",
        _DROP,
    ),
    "behind": Wording(
        lambda f: f"{_misses(f)}, on items that others answered too.{departure(f)}",
        "review",
        "That is too little to reject it. Go through its example rows with it.",
    ),
    "column_bias": Wording(_habit, "drop", _DROP),
    "column_lean": Wording(
        _habit, "review", "Ask why that column sways it, or hide or shuffle what the column shows."
    ),
    "offset": Wording(
        lambda f: (
            f"Its answers lie about {figure(abs(f.numbers['offset']))} "
            f"{'above' if f.numbers['offset'] > 0 else 'below'} the consensus, which allows for "
            "that."
        )
    ),
    "pushed": Wording(
        lambda f: (
            "It is one of several sources whose rows are like the others', but whose labels all "
            f"depart from the rule in one way.{_wrong(f)}"
        ),
        "drop",
        _DROP,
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
    "lean": Wording(
        lambda f: (
            f"{_labels(f)}. Its rows do not explain that, and other sources do not lean so far, so "
            f"it gets no weight.{departure(f)}"
        ),
        "review",
        _REVIEW,
    ),
    "class_mix": Wording(
        lambda f: (
            f"{_labels(f)}. They may be right, but would tilt a model, so its weight is "
            f"{f.numbers['weight']:.2f}."
        )
    ),
    "population": Wording(
        lambda f: f"In {f.numbers['share']:.0%} of its rows {_region(f)} {_shares(f)}."
    ),
    "own_range": Wording(
        lambda f: (
            f"In {f.numbers['share']:.0%} of its rows {listing(f.columns)} lies beyond the others' "
            "range. The rest of those rows bears that out, so they are kept, but not judged."
        )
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
        lambda f: (
            f"About {count(f.rows, 'kept label')} {'is' if f.rows == 1 else 'are'} likelier wrong "
            "than right."
        ),
        "relabel",
        "Have them redone, the most doubtful first.",
    ),
}
