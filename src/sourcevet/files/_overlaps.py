"""Find the rows that a later file delivers again, as one export repeats the one before it.

Rows are equal *questions* if all but their labels are equal, and *twins* if those are equal too.
Every step gives sums that merge, so that Dask can take the same steps on parts of the rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_pandas_object

from sourcevet._table.hashing import column_hashes, value_hashes
from sourcevet._wording import count
from sourcevet.files._sheet import UNNAMED
from sourcevet.files._stack import Stack

_UNCHANGED = 0.95  # a question that is really asked again gets another answer more often
_BEYOND_CHANCE = 10


def delivered_again(
    stack: Stack, X: pd.DataFrame, y: pd.Series, sources: pd.Series, items: pd.Series | None
) -> NDArray[np.bool_]:
    """Which rows have a twin of the same source in a later file. Repeats within a file stay."""
    nothing = np.zeros(len(y), bool)
    if len(stack.sheets) == 1:
        return nothing
    shared = shared_columns(stack, X)
    census = Census.of(stack.files, sources, X[[] if items is None else shared])
    if not census.pairs_across:
        return nothing
    compared = X[[name for name in shared if name not in census.stamps]]
    twins, sums = find_twins(hashed(stack.files, compared, y, sources, items))
    return twins & sums.show_overlap(census, items is not None)


def counted_once(rows: int, first: str) -> str:
    return (
        f"Counted once: {count(rows, 'row')} that a later file holds again. The first is {first}."
    )


def shared_columns(stack: Stack, names: Iterable[str]) -> list[str]:
    """Those of the features by which rows of different files can be compared."""
    holders, files = stack.holders, len(stack.filled)
    return [name for name in names if holders[name] in (0, files) and not UNNAMED.fullmatch(name)]


@dataclass(frozen=True)
class Census:
    """The `rows` by source and file, and by file the value of each column that is `constant`."""

    rows: pd.Series
    constant: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, files: NDArray[np.intp], sources: pd.Series, X: pd.DataFrame) -> Census:
        rows = pd.DataFrame({"source": column_hashes(sources), "file": files}).value_counts()
        cells = ((n, pd.DataFrame({"file": files, "value": _hashes(c)})) for n, c in X.items())
        return cls(rows, _constant(cells))

    def merge(self, other: Census) -> Census:
        rows = pd.concat([self.rows, other.rows]).groupby(["source", "file"]).sum()
        both = self.constant.keys() & other.constant.keys()
        cells = ((name, pd.concat([self.constant[name], other.constant[name]])) for name in both)
        return Census(rows, _constant(cells))

    @property
    def stamps(self) -> set[str]:
        """The columns that only tell files apart, as the date of an export does."""
        return {name for name, cells in self.constant.items() if cells["value"].nunique() > 1}

    @property
    def pairs_within(self) -> float:
        """How many pairs of rows are of one source and one file."""
        return _pairs(self.rows)

    @property
    def pairs_across(self) -> float:
        """How many pairs of rows are of one source and two files."""
        by_source = self.rows.groupby("source").transform("sum")
        return float(self.rows.astype(float) @ (by_source - self.rows) / 2)


@dataclass(frozen=True)
class Twins:
    """How many rows have a twin, and an equal question, in a later file; and the pairs of twins."""

    rows: float
    questions: float
    pairs: float
    pairs_within: float

    def merge(self, other: Twins) -> Twins:
        return Twins(*np.add(astuple(self), astuple(other)))

    def show_overlap(self, census: Census, has_items: bool) -> bool:
        """Equal rows of one item are one answer. Without an item, honest rows may coincide: so the
        files must share far more rows than each repeats within itself, labels and all.
        """
        unchanged = self.rows >= _UNCHANGED * self.questions
        if has_items:
            return unchanged or not census.stamps
        by_chance = (self.pairs_within + 1) / (census.pairs_within + 1) * census.pairs_across
        return unchanged and self.pairs - self.pairs_within > _BEYOND_CHANCE * by_chance


def hashed(
    files: NDArray[np.intp],
    X: pd.DataFrame,
    y: pd.Series,
    sources: pd.Series,
    items: pd.Series | None,
) -> pd.DataFrame:
    """What `find_twins` needs of each row. A row that lacks its item is never left out."""
    cells = pd.concat([sources, items, X], axis="columns")
    question = hash_pandas_object(cells, index=False, categorize=False).to_numpy()
    known = items is None or items.notna().to_numpy()
    return pd.DataFrame({"question": question, "label": _hashes(y), "file": files, "known": known})


def find_twins(rows: pd.DataFrame) -> tuple[NDArray[np.bool_], Twins]:
    """`rows` are `hashed`, in the files' order, and hold all or none of each question."""
    files, questions = rows["file"].to_numpy(), _codes(rows["question"])
    answers = _codes(questions, rows["label"])
    twins, asked_again = _in_a_later_file(answers, files), _in_a_later_file(questions, files)
    pairs = _pairs(np.bincount(answers)), _pairs(np.bincount(_codes(answers, files)))
    return twins & rows["known"].to_numpy(), Twins(twins.sum(), asked_again.sum(), *pairs)


def _hashes(column: pd.Series) -> NDArray[np.uint64]:
    """The same in every part, though a gap may turn one part's whole numbers into floats."""
    return value_hashes(column.astype(float) if column.dtype.kind in "fiub" else column)


def _constant(columns: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    distinct = ((name, cells.drop_duplicates()) for name, cells in columns)
    return {name: cells for name, cells in distinct if cells["file"].is_unique}


def _codes(*columns: NDArray | pd.Series) -> NDArray[np.intp]:
    """A number from 0 for each distinct row."""
    codes = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        codes = pd.factorize(codes * len(codes) + _codes(column))[0]
    return codes


def _pairs(sizes: NDArray | pd.Series) -> float:
    """How many pairs there are within groups of these sizes."""
    return float(sizes.astype(float) @ (sizes - 1) / 2)


def _in_a_later_file(codes: NDArray[np.intp], files: NDArray[np.intp]) -> NDArray[np.bool_]:
    turn = pd.Series(codes).groupby([codes, files], sort=False).cumcount()
    return pd.Series(_codes(codes, turn)).duplicated(keep="last").to_numpy()
