"""From files to what `audit` takes, with the way back to the rows as they came."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sourcevet._data.kinds import KINDS, Kind
from sourcevet._errors import InputError
from sourcevet._wording import count, listing, quote
from sourcevet.files import _label_maps, _labels, _numbers
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._habits import Context
from sourcevet.files._names import closest, unused
from sourcevet.files._paths import PathLike, as_unicode, source_names
from sourcevet.files._sheet import UNNAMED
from sourcevet.files._spellings import as_ids, lookalike_note
from sourcevet.files._stack import Stack, no_column, read_stack
from sourcevet.files._vocabulary import check_vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled rows from several sources, as `read_sources` understood them.

    `X`, `y`, `sources`, `items` and `kinds` are the arguments of `audit`. `task` and `task_reason`
    say what the labels call for, and `notes` tell what was mended or left out.
    """

    X: pd.DataFrame
    y: pd.Series
    sources: pd.Series
    items: pd.Series | None
    kinds: dict[str, Kind]
    task: str
    task_reason: str
    notes: tuple[str, ...]
    _stack: Stack = field(repr=False)

    @property
    def files(self) -> list[str]:
        return [sheet.name for sheet in self._stack.sheets]

    def rows(self, positions: Sequence[int]) -> pd.DataFrame:
        """The file and row number of the rows at `positions`, and their values as they came."""
        at = np.asarray(positions, np.intp)
        sheets = self._stack.sheets
        names = [as_unicode(sheets[file].name) for file in self._stack.files[at]]
        places = pd.DataFrame({"file": names, "row": self._stack.rows[at]})
        values = self._stack.values.iloc[at].reset_index(drop=True)
        clashes = {name: unused(name, list(values.columns)) for name in places.columns}
        return pd.concat([places, values.rename(columns=clashes)], axis="columns")

    def kept(self, keep: ArrayLike) -> pd.DataFrame:
        """The rows to `keep`, as they came. If files were the sources, a last column names them."""
        values = self._stack.values
        if self.sources.name not in values.columns:
            values = values.assign(**{self.sources.name: self.sources})
        return values[np.asarray(keep, bool)].reset_index(drop=True)

    def summary(self) -> list[str]:
        """What was understood, in a few lines however wide the table is."""
        lines = [
            f"Read {count(len(self.y), 'row')} of {count(self.sources.nunique(), 'source')} "
            f"from {count(len(self.files), 'file')}.",
            f"Task: {self.task} of {quote(self.y.name)} ({self.task_reason}).",
        ]
        for kind in KINDS:
            if names := [name for name, its in self.kinds.items() if its == kind]:
                lines.append(f"  {kind} ({len(names):,}): {listing(names, 15)}")
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def read_sources(
    paths: PathLike | Iterable[PathLike],
    *,
    label: str,
    source: str | None = None,
    item: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    task: str = "auto",
    map_labels: Mapping[str, str] | None = None,
    map_labels_in: Mapping[str, Mapping[str, str]] | None = None,
    labels_as_given: bool = False,
    format: Format | None = None,
) -> Dataset:
    """Read files and folders of labelled rows.

    Parameters
    ----------
    label, source, item
        Column names. Without `source`, each file is one source, named after it.
    ignore, kinds
        Columns to leave out, and the kind of any column that is not to be inferred.
    map_labels, map_labels_in
        New names for labels: in all sources, and in single ones by their id.
    labels_as_given
        Go on even where sources seem to use different sets of labels.

    Raises
    ------
    InputError
        If a file is broken or can be read in two ways. It names the place and the cure.
    """
    format = format or Format()
    asked = {"--label": label, "--source": source, "--item": item}
    named = {role: name for role, name in asked.items() if name is not None}
    stack = read_stack(paths, list(named.values()), format)
    roles = _role_columns(stack, named)
    notes = [*stack.notes, *_check_rows(stack, by_file=source is None)]

    sources = as_ids(stack.values[roles["--source"]]) if "--source" in roles else _by_file(stack)
    items = as_ids(stack.values[roles["--item"]]) if "--item" in roles else None
    context = Context(stack, pd.factorize(sources, use_na_sentinel=False)[0], format)

    ignore = [ignore] if isinstance(ignore, str) else ignore
    left_out = [*roles.values(), *(stack.column(name, "--ignore") for name in ignore)]
    values = spread(stack.values.drop(columns=left_out))
    given = _given_kinds(stack, values, kinds or {})
    notes += _ignore_unshared(stack, values, given)
    features = read_features(values, given, context)

    written, map_notes = _label_maps.map_labels(
        stack.values[roles["--label"]], sources, map_labels or {}, map_labels_in or {}
    )
    targets = _numbers.read_numbers(written, context)
    if _labels.are_amounts(targets, task, context):
        numbers = _numbers.settle(features.numbers | {written.name: targets}, context)
        labels = _labels.read_amounts(written, numbers[written.name], sources, task, context)
    else:
        numbers = _numbers.settle(features.numbers, context)
        labels = _labels.read_classes(written, task, context)
        notes += check_vocabulary(labels.y, sources, strict=not labels_as_given)

    X = features.frame(numbers, len(sources))
    notes = [*map_notes, *labels.notes, *notes, *lookalike_note(sources), *features.notes]
    return Dataset(
        X, labels.y, sources, items, features.kinds, labels.task, labels.reason, tuple(notes), stack
    )


def _role_columns(stack: Stack, named: Mapping[str, str]) -> dict[str, str]:
    roles = {role: stack.column(name, role) for role, name in named.items()}
    for role, name in roles.items():
        if (first := next(each for each in roles if roles[each] == name)) != role:
            raise InputError(f"{first} and {role} both name {quote(name)}. Give each its own.")
        for sheet in stack.sheets:
            if len(sheet.rows) and name not in sheet.values:
                raise no_column(sheet.name, list(sheet.values.columns), name, role)
    return roles


def _check_rows(stack: Stack, *, by_file: bool) -> list[str]:
    empty = [sheet.name for sheet in stack.sheets if not len(sheet.rows)]
    if empty and (by_file or len(empty) == len(stack.sheets)):
        raise InputError(f"{empty[0]} has a header but no rows. Ask for it again, or leave it out.")
    return [f"{name} has no rows." for name in empty]


def _by_file(stack: Stack) -> pd.Series:
    names = pd.array(source_names([sheet.name for sheet in stack.sheets]), dtype="str")
    return pd.Series(names.take(stack.files), name=unused("source", list(stack.values.columns)))


def _given_kinds(stack: Stack, values: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    given: dict[str, Kind] = {}
    for asked, kind in kinds.items():
        name = asked if asked in values else stack.column(asked, "--kind")
        if name not in values:
            raise InputError(
                f"--kind is for features, and {quote(name)} is none. For labels, use --task."
            )
        if kind not in KINDS:
            raise InputError(f"{quote(kind)} is not a kind. Use one of {listing(KINDS)}.")
        given[name] = kind
    return given


def _ignore_unshared(stack: Stack, values: pd.DataFrame, given: dict[str, Kind]) -> list[str]:
    """Mark in `given` the columns without a name, and those that half of the files or more lack."""
    sheets = [sheet for sheet in stack.sheets if len(sheet.rows)]
    holders = Counter(name for sheet in sheets for name in sheet.values.columns)
    notes = []
    for name in values.columns:
        if name in given or name not in holders:
            continue
        if UNNAMED.fullmatch(name):
            given[name] = "ignored"
        elif holders[name] <= len(sheets) / 2:
            given[name] = "ignored"
            having = listing(sheet.name for sheet in sheets if name in sheet.values)
            notes.append(f"Column {quote(name)} is left out: it is only in {having}.")
        elif holders[name] < len(sheets):
            sheet = next(sheet for sheet in sheets if name not in sheet.values)
            close = closest(name, [n for n in sheet.values if holders[n] <= len(sheets) / 2])
            cure = "Add it" if close is None else f"If {quote(close)} is the same, rename it"
            raise InputError(
                f"{sheet.name} has no column {quote(name)}, which most files have. {cure} there, "
                f"leave it out with --ignore, or read it as missing there by giving its --kind."
            )
    return notes
