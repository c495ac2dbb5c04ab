"""What the commands print. Users' text is shown, and never obeyed as markup or escape codes."""

from __future__ import annotations

import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sourcevet._wording import count, printable

if TYPE_CHECKING:
    from rich.console import Console

    from sourcevet.files import Dataset, Partitioned

MOST_NOTES = 12
_QUIET_SECONDS = 1.0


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
    for number, line in enumerate(aligned([headers, *rows], right)):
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


def say_wrapped(text: str, indent: int = 0) -> None:
    """On a screen, break lines between words. In a pipe or a file, keep the sentence whole."""
    out, shown = console(), printable(text)
    for line in textwrap.wrap(shown, max(20, out.width - indent)) if out.is_terminal else [shown]:
        say(" " * indent + line)


def aligned(rows: Sequence[Sequence[object]], right: str) -> list[str]:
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
