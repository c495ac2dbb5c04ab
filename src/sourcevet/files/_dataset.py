"""What `audit` takes, as read from files, with the way back to the rows as they came."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sourcevet._table.kinds import KINDS, Kind
from sourcevet._table.notation import Notation
from sourcevet._wording import count, listing, quote
from sourcevet.files._context import Context
from sourcevet.files._names import unused
from sourcevet.files._options import Options
from sourcevet.files._stack import Stack
from sourcevet.files._unambiguous import thousands, unambiguous

if TYPE_CHECKING:
    from sourcevet.files._partitioned import Partitioned

LEAST_DOUBT = 0.5  # more likely wrong than right
MOST_DOUBTFUL = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows from several sources, as `read_sources` or `read_delivery` understood them.

    `X`, `y`, `sources`, `items` and `kinds` are the arguments of `audit`. `task` and `task_reason`
    say what the labels call for, and `notes` tell what was mended or left out. `notations` says
    how each column of numbers or dates was written. In a delivery without labels, `y` is None.

    `gold` (a label by item) and `times` are arguments of `audit` too. Where a labelling tool tells,
    `effort` has each source's median `seconds` for an answer, and the share that it `skipped`.
    """

    X: pd.DataFrame
    y: pd.Series | Any
    sources: pd.Series
    items: pd.Series | None
    kinds: dict[str, Kind]
    notations: dict[str, Notation]
    task: str
    task_reason: str
    notes: tuple[str, ...]
    _stack: Stack
    _options: Options
    gold: pd.Series | None = None
    times: pd.Series | None = None
    effort: pd.DataFrame | None = None

    @property
    def files(self) -> list[str]:
        return [sheet.name for sheet in self._stack.sheets]

    @property
    def source_ids(self) -> list[str]:
        return self.sources.dropna().unique().tolist()

    def rows(self, positions: Sequence[int]) -> pd.DataFrame:
        """The file and row number of the rows at `positions`, and their values as they came."""
        return self._stack.located(positions)

    def kept(self, keep: ArrayLike, weights: ArrayLike | None = None) -> pd.DataFrame:
        """The rows to `keep`, as they came. If files were the sources, a last column names them.

        Only cells such as 1,234 and 01/02/24 are respelled, to keep their meaning in another file.
        Any `weights` follow in the column "weight".
        """
        values, roles = self._stack.values, [self.y, self.sources, self.items, self.times]
        unread = values.columns.difference([*self.X, *(x.name for x in roles if x is not None)])
        context = Context(self._stack, self.sources, self._options)
        read = pd.concat([self.X, self.y, self.times, thousands(context, unread)], axis="columns")
        values = unambiguous(values, read)
        if self.sources.name not in values.columns:
            values = values.assign(**{self.sources.name: self.sources})
        if weights is not None:
            values = values.assign(**{unused("weight", list(values.columns)): np.asarray(weights)})
        return values[np.asarray(keep, bool)].reset_index(drop=True)

    def doubtful(self, doubt: ArrayLike, expected: ArrayLike) -> pd.DataFrame:
        """The rows whose label is more likely wrong than right, the most doubtful first.

        They are as `kept` gives them, with two more columns, and a million at most.
        """
        doubts = Doubts.of(pd.DataFrame({"expected": expected, "doubt": doubt}))
        return doubts.beside(self.kept(np.ones(len(self.sources), bool)))

    def summary(self) -> list[str]:
        """What was understood, in a few lines however wide the table is."""
        return summary_lines(self, len(self.sources))

    @property
    def _time_kinds(self) -> dict[str, Kind]:
        """The kind of the column of times, by its name. A tool's own times have no column."""
        if self.times is None or self.times.name is None:
            return {}
        return {self.times.name: "date" if self.times.dtype.kind == "M" else "number"}

    def _only(self, rows: NDArray[np.bool_]) -> Dataset:
        by_row = {name: getattr(self, name) for name in ("X", "y", "sources", "items", "times")}
        rest = {k: v[rows].reset_index(drop=True) for k, v in by_row.items() if v is not None}
        if "y" in rest and rest["y"].dtype == "Int64" and not rest["y"].hasnans:
            rest["y"] = rest["y"].astype("int64")
        return replace(self, **rest, _stack=self._stack.only(rows))

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def summary_lines(data: Dataset | Partitioned, rows: int) -> list[str]:
    sources, files = count(len(data.source_ids), "source"), count(len(data.files), "file")
    lines = [f"Read {count(rows, 'row')} of {sources} from {files}."]
    if data.y is None:
        lines.append(f"No labels: {data.task_reason}.")
    else:
        lines.append(f"Task: {data.task} of {quote(data.y.name)} ({data.task_reason}).")
    for kind in KINDS:
        if names := [name for name, its in data.kinds.items() if its == kind]:
            lines.append(f"  {kind} ({len(names):,}): {listing(names, 15)}")
    return lines


@dataclass(frozen=True)
class Doubts:
    """`expected` and `doubt` of the doubtful rows, the most doubtful first, by their positions."""

    marks: pd.DataFrame

    @classmethod
    def of(cls, marks: pd.DataFrame) -> Doubts:
        doubtful = marks.loc[marks["doubt"] >= LEAST_DOUBT, ["expected", "doubt"]]
        return cls(doubtful.sort_values("doubt", ascending=False, kind="stable")[:MOST_DOUBTFUL])

    def merge(self, other: Doubts) -> Doubts:
        return Doubts.of(pd.concat([self.marks, other.marks]))

    @property
    def positions(self) -> NDArray[np.intp]:
        return self.marks.index.to_numpy(np.intp)

    def beside(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The queue, from `rows` that are indexed by position."""
        marks = {unused(name, list(rows.columns)): each for name, each in self.marks.items()}
        return rows.loc[self.marks.index].assign(**marks).reset_index(drop=True)
