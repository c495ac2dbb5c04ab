"""An audit in the terminal: what to do, the sources, how they agree, and the conclusion."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from sourcevet._wording import count, listing, quote, shorten
from sourcevet.cli._terminal import aligned, say, say_wrapped

if TYPE_CHECKING:
    from sourcevet import Audit, SourceAudit
    from sourcevet._result.agreement import Agreement

MOST_SOURCES = 20
FEWEST_GOOD = 5
MOST_REASONS = 5
_BAD = ("rejected", "lapsed")
_STYLES = {
    "rejected": "bold red",
    "lapsed": "red",
    "different": "yellow",
    "unchecked": "dim",
    "trusted": "green",
}
# A column is left out where no source has a value for it.
_FIGURES: dict[str, Callable[[SourceAudit], str]] = {
    "rows": lambda s: f"{s.rows:,}",
    "quality": lambda s: f"{s.quality:.2f}",
    "interval": lambda s: f"{s.quality_low:.2f} to {s.quality_high:.2f}",
    "weight": lambda s: "" if s.weight is None else f"{s.weight:.2f}",
    "gold": lambda s: "" if s.gold_score is None else f"{s.gold_score:.0%} of {s.gold_rows:,}",
    "seconds": lambda s: "" if s.seconds is None else f"{s.seconds:,.1f}",
    "skipped": lambda s: "" if s.skipped is None else f"{s.skipped:.0%}",
}


def print_audit(audit: Audit) -> None:
    from sourcevet._result import actions

    if not audit.camps:  # with camps, a quality would seem to say which of them is right
        _print_sources(audit, explained=_print_steps(audit))
        largest, rest = actions.differences(audit)
        for found, finding, _ in largest:
            say_wrapped(f"{shorten(found.source, 60)} differs: {finding.text}")
        if rest:
            say_wrapped(rest)
    if audit.agreement:
        _print_agreement(audit.agreement)
    for note in audit.notes if audit.camps else actions.notes(audit):
        say_wrapped(f"Note: {note}")
    for number, camp in enumerate(audit.camps[:MOST_SOURCES], 1):
        say_wrapped(f"Camp {number}: {listing(camp, MOST_SOURCES)}.")
    if not audit.camps:  # with camps, the conclusion is the error that ends the command
        say(audit.conclusion, style="bold")


def _print_steps(audit: Audit) -> set[Hashable]:
    """Gives the sources whose reasons were printed."""
    from sourcevet._result import actions

    steps, explained = actions.steps(audit), set()
    for number, step in enumerate(steps, 1):
        say(f"{number}. {step.title}{step.size and f' ({step.size})'}", style="bold")
        for found, finding in step.reasons[:MOST_REASONS]:
            who = f"{shorten(found.source, 60)}: " if found else ""
            say_wrapped(who + finding.text, indent=3)
            explained |= {found.source} if found else set()
        if more := len(step.reasons[MOST_REASONS:]):
            say(f"   ... and {more:,} more.", style="dim")
        if step.advice:
            say_wrapped(step.advice, indent=3)
    if steps:
        say()
    return explained


def _print_sources(audit: Audit, explained: set[Hashable]) -> None:
    bad = [s for s in audit.sources if s.verdict in _BAD][:MOST_SOURCES]
    good = [s for s in audit.sources if s.verdict not in _BAD]
    shown = bad + good[: max(FEWEST_GOOD, MOST_SOURCES - len(bad))]
    figures = {name: cell for name, cell in _FIGURES.items() if any(map(cell, shown))}
    rows = [[shorten(s.source, 60), s.verdict, *(f(s) for f in figures.values())] for s in shown]
    head, *lines = aligned([["source", "verdict", *figures], *rows], "ll" + "r" * len(figures))
    say(head, style="bold")
    for found, line in zip(shown, lines, strict=True):
        say(line, style=_STYLES[found.verdict])
        if found.verdict in _BAD and found.source not in explained:
            say_wrapped(found.evidence, indent=4)
    hidden = Counter(s.verdict for s in audit.sources) - Counter(s.verdict for s in shown)
    if hidden:
        tally = listing(f"{number:,} {verdict}" for verdict, number in hidden.items())
        more = count(hidden.total(), "more source")
        say(f"... and {more}: {tally}. --verdicts lists all.", style="dim")
    say()


def _print_agreement(found: Agreement) -> None:
    from sourcevet._result.wording.phrases import coefficients

    said = (
        f"Agreement on {count(found.items, 'item')}: Krippendorff's alpha is {found.alpha:.2f} "
        f"({found.alpha_low:.2f} to {found.alpha_high:.2f}, {found.level})."
    )
    if len(found.pairs) == 1:
        said += f" Cohen's kappa is {found.pairs[0].kappa:.2f}."
    if len(found.confused) > 1:  # two classes can be confused only with each other
        pair = found.confused[0]
        said += (
            f" Most confused: {quote(pair.first)} and {quote(pair.second)}, in {pair.share:.0%} "
            "of the disagreement."
        )
    say_wrapped(said)
    if others := coefficients(found):
        say_wrapped(others)
