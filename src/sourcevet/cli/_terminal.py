"""What the commands print. Users' text is shown, and never obeyed as markup or escape codes."""

from __future__ import annotations

import textwrap
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sourcevet._wording import count, listing, printable, shorten

if TYPE_CHECKING:
    from rich.console import Console

    from sourcevet import Audit, SourceAudit
    from sourcevet.files import Dataset, Partitioned

MOST_FLAGGED = 20
FEWEST_UNFLAGGED = 5
MOST_NOTES = 12
_QUIET_SECONDS = 1.0
_STYLES = {"rejected": "bold red", "different": "yellow", "unchecked": "dim", "trusted": "green"}


def console(*, err: bool = False) -> Console:
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich itself would exit with status 1

    return Plain(stderr=err, markup=False, emoji=False, highlight=False)


def say(text: str = "", *, style: str | None = None, err: bool = False) -> None:
    """Print one paragraph. The terminal wraps it, so a search of the output finds it whole."""
    out = console(err=err)
    shown = printable(text).encode(out.encoding, "backslashreplace").decode(out.encoding)
    out.print(shown, style=style, soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: str = "") -> None:
    """Print aligned columns. `right` has an 'r' at the place of each right-aligned column."""
    for number, line in enumerate(_aligned([headers, *rows], right)):
        say(line, style=None if number else "bold")


def print_reading(data: Dataset | Partitioned) -> None:
    """What was understood of the files. It goes to standard error, beside any JSON."""
    for line in data.summary():
        say(line, err=True)
    say(
        "  (To read them otherwise: --task TASK, --kind COL=KIND, --ignore COL.)",
        style="dim",
        err=True,
    )
    print_notes(data.notes)
    say(err=True)


def print_notes(notes: Sequence[str]) -> None:
    for note in notes[:MOST_NOTES]:
        say(f"Note: {note}", err=True)
    if len(notes) > MOST_NOTES:
        say(f"... and {count(len(notes) - MOST_NOTES, 'more note')}.", err=True)


def print_audit(audit: Audit) -> None:
    """The worst sources and the conclusion, or else the camps."""
    if not audit.camps:  # with camps, a quality would seem to say which of them is right
        _print_sources(audit)
    for note in audit.notes:
        _say_wrapped(f"Note: {note}")
    for rows, what in ((audit.missing_labels, "label"), (audit.missing_sources, "source")):
        if rows and "Not audited" not in "".join(audit.notes):
            _say_wrapped(f"Note: Not audited or kept: {count(rows, 'row')} with no {what}.")
    for number, camp in enumerate(audit.camps[:MOST_FLAGGED], 1):
        _say_wrapped(f"Camp {number}: {listing(camp, MOST_FLAGGED)}.")
    if not audit.camps:  # with camps, the conclusion is the error that ends the command
        say(audit.conclusion, style="bold")


def _print_sources(audit: Audit) -> None:
    """The worst sources, with the whole evidence against each flagged one."""
    flagged = [s for s in audit.sources if s.verdict in ("rejected", "different")]
    others = [s for s in audit.sources if s.verdict not in ("rejected", "different")]
    shown = flagged[:MOST_FLAGGED] + others[: max(FEWEST_UNFLAGGED, MOST_FLAGGED - len(flagged))]
    head, *lines = _aligned(
        [("source", "verdict", "rows", "quality", "interval"), *map(_cells, shown)], "llrr"
    )
    say(head, style="bold")
    for found, line in zip(shown, lines, strict=True):
        say(line, style=_STYLES[found.verdict])
        if found.verdict in ("rejected", "different"):
            _say_wrapped(found.evidence, indent=4)
    hidden = Counter(s.verdict for s in audit.sources) - Counter(s.verdict for s in shown)
    if hidden:
        tally = listing(f"{number:,} {verdict}" for verdict, number in hidden.items())
        say(
            f"... and {count(hidden.total(), 'more source')}: {tally}. --verdicts lists all.",
            style="dim",
        )
    say()


def _say_wrapped(text: str, indent: int = 0) -> None:
    """On a screen, break lines between words. In a pipe or a file, keep the sentence whole."""
    out, shown = console(), printable(text)
    for line in textwrap.wrap(shown, max(20, out.width - indent)) if out.is_terminal else [shown]:
        say(" " * indent + line)


def _cells(found: SourceAudit) -> tuple[str, ...]:
    interval = f"{found.quality_low:.2f} to {found.quality_high:.2f}"
    name = shorten(found.source, 60)
    return name, found.verdict, f"{found.rows:,}", f"{found.quality:.2f}", interval


def _aligned(rows: Sequence[Sequence[object]], right: str) -> list[str]:
    from rich.cells import cell_len

    columns = []
    for place, column in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in column]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = (gaps, cells) if right[place : place + 1] == "r" else (cells, gaps)
        columns.append([a + b for a, b in zip(*pairs, strict=True)])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yield `update(stage, done, total)`, which draws a bar on standard error.

    Where that is not a terminal, long work writes one line for each stage instead.
    """
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    out = console(err=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=out, transient=True, redirect_stdout=False)
    task = bar.add_task("Working", total=None)
    start, logged = time.monotonic(), set()

    def draw(stage: str, done: int, total: int) -> None:
        bar.update(task, description=printable(stage), completed=done, total=total or None)

    def log(stage: str, done: int, total: int) -> None:
        if stage not in logged and time.monotonic() - start > _QUIET_SECONDS:
            logged.add(stage)
            say(f"{stage}...", err=True)

    if out.is_interactive:
        with bar:
            yield draw
    else:
        yield log
