"""The options that say what to read and how to vet it, which several commands share."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import sourcevet
from sourcevet._errors import InputError
from sourcevet._task_list import TASK_LIST
from sourcevet._wording import did_you_mean, either, listing, no_such_file, quote
from sourcevet.cli import _terminal

if TYPE_CHECKING:
    from sourcevet import Audit
    from sourcevet._table.kinds import Kind
    from sourcevet._table.table import Progress
    from sourcevet.files import Dataset, Format, Partitioned

D = TypeVar("D", "Dataset", "Partitioned")

Command = Callable[..., Any]

OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_PASSED_TO_READER = (
    "label", "source", "item", "wide", "gold", "time", "ignore", "task", "labels_as_given", "format"
)  # fmt: skip


class Existing(click.Path):
    """A file or a folder. A slip in its name is told before any library is loaded."""

    def __init__(self) -> None:
        super().__init__(readable=False, path_type=Path)

    def convert(self, value: Any, *context: Any) -> Path:
        path = Path(value)
        if not path.exists():
            raise InputError(no_such_file(path))
        return path


@dataclass(frozen=True)
class Inputs:
    """The values of `input_options`."""

    files: tuple[Path, ...]
    label: str | None
    source: str | None
    item: str | None
    wide: str | None
    gold: str | None
    time: str | None
    ignore: tuple[str, ...]
    trust: tuple[str, ...]
    task: str
    delta: float
    seed: int
    jobs: int
    filter: str
    kind: dict[str, Kind]
    map_labels: tuple[str, ...]
    map_labels_in: tuple[tuple[str, str], ...]
    labels_as_given: bool
    format: Format

    def __post_init__(self) -> None:
        if self.filter == "exact" and (self.trust or self.gold or self.time):
            raise click.UsageError("--filter exact takes no --trust, --gold or --time.")

    @property
    def paths(self) -> list[Path]:
        """All that is read, and so must not be written."""
        return [
            *self.files,
            *([Path(self.gold)] if self.gold and os.path.isfile(self.gold) else []),
        ]

    @property
    def trusted(self) -> list[str] | None:
        return [source.strip() for source in self.trust] or None

    def load(self, outputs: Iterable[Path | None] = ()) -> Dataset:
        """Check that `outputs` can be written, read the files, and say what was understood."""
        sourcevet.files.check_outputs(outputs, self.paths)
        return self._read(lambda _: sourcevet.files.read_sources(self.files, **self.reading))

    def load_partitioned(self) -> Partitioned:
        """Understand Parquet files without holding them, and say what was understood."""
        read = sourcevet.files.read_partitioned
        return self._read(lambda progress: read(self.files, progress=progress, **self.reading))

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_sources`."""
        parse = sourcevet.files.parse_label_map
        within: dict[str, dict[str, str]] = {}
        for source, renames in self.map_labels_in:
            within.setdefault(source, {}).update(parse(renames))
        everywhere = dict(ChainMap(*map(parse, reversed(self.map_labels))))
        options = {name: getattr(self, name) for name in _PASSED_TO_READER}
        return options | {"kinds": self.kind, "map_labels": everywhere, "map_labels_in": within}

    def _read(self, read: Callable[[Progress], D]) -> D:
        with _terminal.progress() as progress:
            progress("Reading", 0, 0)
            data = read(progress)
        _terminal.print_reading(data)
        if self.source is None and len(data.files) == len(data.source_ids) == 1:
            raise InputError(
                "Without --source, each file is one source, and one cannot be compared with any "
                "other. Add --source COL for the column that says who supplied each row, or give "
                "one file for each source."
            )
        if self.filter == "exact" and data.task != "classification":
            raise InputError(f"--filter exact is for classes, and the task is {data.task}.")
        check_sources("--trust", self.trusted or [], data)
        return data

    def options(self, data: Dataset | Partitioned) -> dict[str, Any]:
        """The keyword arguments that `audit`, `check`, `stress` and the estimators share."""
        return {
            "trusted": self.trusted,
            "task": data.task,
            "delta": self.delta,
            "random_state": self.seed,
            "gold": data.gold,
            "times": data.times,
            "kinds": data.kinds,
            "n_jobs": self.jobs,
        }

    @property
    def auditor(self) -> Callable[..., Audit]:
        return _exact_audit if self.filter == "exact" else sourcevet.audit

    def audit(self, data: Dataset | Partitioned) -> Audit:
        """Run the chosen filter, under a progress bar. Without a majority, it has `camps`."""
        (X, y, sources, items), options = rows_of(data), self.options(data)
        lazy = not isinstance(data, sourcevet.files.Dataset)
        if lazy and self.task == "auto" and items is not None and data.y.dtype.kind in "iu":
            y, options["task"] = data.y, "auto"  # only the audit's sample shows if they are ratings
        with _terminal.progress() as progress:
            try:
                found = self.auditor(X, y, sources, items, progress=progress, **options)
            except sourcevet.NoMajorityError as error:
                found = error.audit
        if found.task != data.task:
            _terminal.say(
                f"On a second look the task is {found.task}: {found.task_reason}.", err=True
            )
        return as_read(found, data)


def _exact_audit(X: Any, y: Any, sources: Any, items: Any, **options: Any) -> Audit:
    """`pac.audit`, called as `audit` is."""
    known = {name: options.get(name) for name in ("delta", "kinds", "progress")}
    return sourcevet.pac.audit(X, y, sources, items=items, **known)


def rows_of(data: Dataset | Partitioned) -> tuple[Any, Any, Any, Any]:
    """X, y, sources and items. Classes are a categorical, so the reader's choice of them stands."""
    y = data.y.astype("category") if data.task == "classification" else data.y
    return data.X, y, data.sources, data.items


def as_read(audit: Audit, data: Dataset | Partitioned) -> Audit:
    """The audit with what only the files tell: why this task, and each source's speed and skips."""
    effort = {} if data.effort is None else data.effort.to_dict("index")
    sources = (
        replace(found, **{name: v for name, v in effort.get(found.source, {}).items() if v == v})
        for found in audit.sources
    )
    reason = data.task_reason if audit.task == data.task else audit.task_reason
    return replace(audit, task_reason=reason, sources=tuple(sources) if effort else audit.sources)


def check_sources(option: str, ids: Sequence[str], data: Dataset | Partitioned) -> None:
    """Refuse a mistyped source id before the long work."""
    known = data.source_ids if ids else []
    for unknown in sorted(set(ids) - set(known)):
        raise InputError(
            f"There is no source {quote(unknown)} ({option}).{did_you_mean(unknown, known)} "
            f"The sources are: {listing(known, 10)}."
        )


def _parse_kinds(
    _context: click.Context, _option: object, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [each.rpartition("=") for each in given]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("write it as COL=KIND, such as zip=category.")
    return {name: kind.strip().lower() for name, _, kind in pairs}


def _check_jobs(_context: click.Context, _option: object, jobs: int) -> int:
    if jobs == 0:
        raise click.BadParameter("use at least one core.")
    return jobs


_INPUT_OPTIONS = [
    click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Existing()),
    click.option(
        "--label",
        metavar="COL",
        help="The column of labels, or the question in a labelling tool's export.",
    ),
    click.option(
        "--source",
        metavar="COL",
        help="The column that says who supplied each row. Without it, each file is one source.",
    ),
    click.option(
        "--item",
        metavar="COL",
        help="The column that names the thing labelled, where several sources label the same one.",
    ),
    click.option(
        "--wide",
        metavar="PATTERN",
        help="The columns, such as 'rater *', that each hold one source's labels.",
    ),
    click.option(
        "--gold",
        metavar="FILE_OR_COL",
        help="Known labels: a file of items and labels, or a column.",
    ),
    click.option(
        "--time", metavar="COL", help="Each row's date or order, to find and cut out bad periods."
    ),
    click.option("--ignore", metavar="COL", multiple=True, help="Leave a column out. Repeatable."),
    click.option(
        "--trust", metavar="ID", multiple=True, help="A source known to be good. Repeatable."
    ),
    click.option(
        "--task",
        type=click.Choice(["auto", *TASK_LIST]),
        metavar="TASK",
        default="auto",
        help=either(f"{name} ({t.hint})" if t.hint else name for name, t in TASK_LIST.items())
        + ".  [default: auto]",
    ),
    click.option(
        "--filter",
        type=click.Choice(["default", "exact"]),
        default="default",
        show_default=True,
        help="'exact' is the paper's filter: proved, but it needs thousands of rows a source.",
    ),
    click.option(
        "--delta",
        metavar="P",
        type=SHARE,
        default=0.05,
        show_default=True,
        help="The accepted chance of rejecting any good source.",
    ),
    click.option(
        "--seed",
        metavar="N",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        help="The same seed gives the same answer.",
    ),
    click.option(
        "--jobs",
        metavar="N",
        type=int,
        default=-1,
        callback=_check_jobs,
        help="Cores to use.  [default: all]",
    ),
    click.option(
        "--kind",
        metavar="COL=KIND",
        callback=_parse_kinds,
        multiple=True,
        help="Read a column as number, category, date, text or ignored. Repeatable.",
    ),
    click.option(
        "--map-labels",
        metavar="OLD=NEW,...",
        multiple=True,
        help="Rename labels in every source, as in 'Y=yes,N=no'. Repeatable.",
    ),
    click.option(
        "--map-labels-in",
        metavar="ID OLD=NEW,...",
        nargs=2,
        multiple=True,
        help="Rename labels in one source. Repeatable.",
    ),
    click.option(
        "--labels-as-given",
        is_flag=True,
        help="Go on even where sources seem to use different sets of labels.",
    ),
]

_FORMAT_OPTIONS = [
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark in numbers such as 1,234.",
    ),
    click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy"]),
        help="Day or month first in dates such as 01/02/2024.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read in Excel workbooks."),
    click.option(
        "--header-row",
        metavar="N",
        type=click.IntRange(1),
        help="The line or row that holds the column names, if it is not found.",
    ),
    click.option(
        "--separator",
        metavar="CHAR",
        callback=lambda _context, _option, mark: {"tab": "\t", "\\t": "\t"}.get(mark, mark),
        help="What separates cells, such as ';' or 'tab', if it is not found.",
    ),
    click.option(
        "--uneven-rows",
        type=click.Choice(["skip", "pad"]),
        help="Skip lines with too few or too many cells, or pad short ones with empty cells.",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.",
    ),
]


def format_options(command: Command) -> Command:
    """Add the options that settle how a file is read, and pass them on as `format: Format`."""

    @wraps(command)
    def bundled(**values: Any) -> Any:
        return command(format=_take(sourcevet.files.Format, values), **values)

    return _with_options(bundled, _FORMAT_OPTIONS)


def input_options(command: Command) -> Command:
    """Add FILE... and every option about the input, and pass them on as `inputs: Inputs`."""

    @wraps(command)
    def bundled(**values: Any) -> Any:
        return command(inputs=_take(Inputs, values), **values)

    return _with_options(format_options(bundled), _INPUT_OPTIONS)


def _take(bundle: type, values: dict[str, Any]) -> Any:
    return bundle(**{field.name: values.pop(field.name) for field in fields(bundle)})


def _with_options(command: Command, options: Sequence[Any]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
