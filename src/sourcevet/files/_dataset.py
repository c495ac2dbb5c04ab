"""From files to what `audit` takes, with the way back to the rows as they came."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sourcevet._table.kinds import KINDS, Kind
from sourcevet._table.notation import Notation
from sourcevet._table.schema import GuessedKinds
from sourcevet._wording import count, listing, quote
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._habits import Context
from sourcevet.files._labels import read_labels
from sourcevet.files._names import unused
from sourcevet.files._overlaps import delivered_again
from sourcevet.files._paths import PathLike, source_names
from sourcevet.files._roles import check_rows, given_kinds, ignore_unshared, role_columns
from sourcevet.files._spellings import as_ids, lookalike_note
from sourcevet.files._stack import Stack, read_stack
from sourcevet.files._unambiguous import thousands, unambiguous


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled rows from several sources, as `read_sources` understood them.

    `X`, `y`, `sources`, `items` and `kinds` are the arguments of `audit`. `task` and `task_reason`
    say what the labels call for, and `notes` tell what was mended or left out. `notations` says
    how each column of numbers or dates was written.
    """

    X: pd.DataFrame
    y: pd.Series
    sources: pd.Series
    items: pd.Series | None
    kinds: dict[str, Kind]
    notations: dict[str, Notation]
    task: str
    task_reason: str
    notes: tuple[str, ...]
    _stack: Stack = field(repr=False)
    _format: Format = field(repr=False)

    @property
    def files(self) -> list[str]:
        return [sheet.name for sheet in self._stack.sheets]

    @property
    def source_ids(self) -> list[str]:
        return self.sources.dropna().unique().tolist()

    def rows(self, positions: Sequence[int]) -> pd.DataFrame:
        """The file and row number of the rows at `positions`, and their values as they came."""
        return self._stack.located(positions)

    def kept(self, keep: ArrayLike) -> pd.DataFrame:
        """The rows to `keep`, as they came. If files were the sources, a last column names them.

        Only cells such as 1,234 and 01/02/24 are respelled, to keep their meaning in another file.
        """
        values, roles = self._stack.values, [self.y, self.sources, self.items]
        unread = values.columns.difference([*self.X, *(x.name for x in roles if x is not None)])
        codes = pd.factorize(self.sources, use_na_sentinel=False)[0]
        context = Context(self._stack, codes, self._format)
        read = pd.concat([self.X, self.y, thousands(context, unread)], axis="columns")
        values = unambiguous(values, read)
        if self.sources.name not in values.columns:
            values = values.assign(**{self.sources.name: self.sources})
        return values[np.asarray(keep, bool)].reset_index(drop=True)

    def summary(self) -> list[str]:
        """What was understood, in a few lines however wide the table is."""
        sizes = len(self.y), self.sources.nunique(), len(self.files)
        return summary_lines(*sizes, self.y.name, self.task, self.task_reason, self.kinds)

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def summary_lines(
    rows: int, sources: int, files: int, label: str, task: str, why: str, kinds: Mapping[str, Kind]
) -> list[str]:
    lines = [
        f"Read {count(rows, 'row')} of {count(sources, 'source')} from {count(files, 'file')}.",
        f"Task: {task} of {quote(label)} ({why}).",
    ]
    for kind in KINDS:
        if names := [name for name, its in kinds.items() if its == kind]:
            lines.append(f"  {kind} ({len(names):,}): {listing(names, 15)}")
    return lines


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
    roles = role_columns(stack, named)
    notes = [*stack.notes, *check_rows(stack, by_file=source is None)]

    sources = as_ids(stack.values[roles["--source"]]) if "--source" in roles else _by_file(stack)
    items = as_ids(stack.values[roles["--item"]]) if "--item" in roles else None
    context = Context(stack, pd.factorize(sources, use_na_sentinel=False)[0], format)

    ignore = [ignore] if isinstance(ignore, str) else ignore
    left_out = [*roles.values(), *(stack.column(name, "--ignore") for name in ignore)]
    values = spread(stack.values.drop(columns=left_out))
    given = given_kinds(stack, values, kinds or {})
    notes += ignore_unshared(stack, values, given)
    features = read_features(values, given, context)

    column = stack.values[roles["--label"]]
    labels = read_labels(column, sources, context, task, map_labels, map_labels_in, labels_as_given)

    notes = [*labels.notes, *notes, *lookalike_note(sources), *features.notes]
    data = Dataset(
        X=features.X,
        y=labels.y,
        sources=sources,
        items=items,
        kinds=GuessedKinds(features.kinds, named=given),
        notations=features.notations,
        task=labels.task,
        task_reason=labels.reason,
        notes=tuple(notes),
        _stack=stack,
        _format=format,
    )
    return _counted_once(data)


def _counted_once(data: Dataset) -> Dataset:
    again = delivered_again(data._stack, data.X, data.y, data.sources, data.items)
    if not again.any():
        return data
    note = (
        f"Counted once: {count(int(again.sum()), 'row')} that a later file holds again. The "
        f"first is {data._stack.place(again.argmax())}."
    )
    by_row = {name: getattr(data, name) for name in ("X", "y", "sources", "items")}
    rest = {k: v[~again].reset_index(drop=True) for k, v in by_row.items() if v is not None}
    return replace(data, **rest, notes=(*data.notes, note), _stack=data._stack.only(~again))


def _by_file(stack: Stack) -> pd.Series:
    names = pd.array(source_names([sheet.name for sheet in stack.sheets]), dtype="str")
    return pd.Series(names.take(stack.files), name=unused("source", list(stack.values.columns)))
