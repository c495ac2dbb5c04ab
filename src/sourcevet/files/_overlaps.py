"""Find the rows that a later file delivers again, as one export repeats the one before it."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_pandas_object

from sourcevet.files._sheet import UNNAMED
from sourcevet.files._stack import Stack

_UNCHANGED = 0.95  # a question that is really asked again gets another answer more often
_BEYOND_CHANCE = 10


def delivered_again(
    stack: Stack, X: pd.DataFrame, y: pd.Series, sources: pd.Series, items: pd.Series | None
) -> NDArray[np.bool_]:
    """Which rows have a twin of the same source in a later file. Repeats within a file stay.

    Equal rows of one item are one answer. Without an item, honest rows may coincide: so twins
    count only if the files share far more rows than each repeats within itself, labels and all.
    """
    files, who = stack.files, _codes(sources)
    if len(stack.sheets) == 1 or _pairs(who) == _pairs(who, files):
        return np.zeros(len(y), bool)
    sheets = [sheet for sheet in stack.sheets if len(sheet.rows)]
    holders = Counter(name for sheet in sheets for name in sheet.values.columns)
    shared = [n for n in X if holders[n] in (0, len(sheets)) and not UNNAMED.fullmatch(n)]
    stamps = [] if items is None else [name for name in shared if _is_stamp(X[name], files)]
    cells = pd.concat([sources, items, X[[n for n in shared if n not in stamps]]], axis="columns")
    questions = _codes(hash_pandas_object(cells, index=False, categorize=False))
    answers = _codes(questions, _codes(y))
    twins = _in_a_later_file(answers, files)
    unchanged = twins.sum() >= _UNCHANGED * _in_a_later_file(questions, files).sum()
    if items is not None:
        return twins & items.notna().to_numpy() & (unchanged or not stamps)
    within, possible = _pairs(answers, files), _pairs(who, files)
    by_chance = (within + 1) / (possible + 1) * (_pairs(who) - possible)
    return twins & (unchanged and _pairs(answers) - within > _BEYOND_CHANCE * by_chance)


def _is_stamp(column: pd.Series, files: NDArray[np.intp]) -> bool:
    """Whether the column only tells files apart, as the date of an export does."""
    changes = np.diff(_codes(column)) != 0
    return bool(changes.any() and not changes[np.diff(files) == 0].any())


def _codes(*columns: NDArray | pd.Series) -> NDArray[np.intp]:
    """A number from 0 for each distinct row."""
    codes = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        codes = pd.factorize(codes * len(codes) + _codes(column))[0]
    return codes


def _pairs(*columns: NDArray[np.intp]) -> float:
    """How many pairs of rows are equal."""
    sizes = np.bincount(_codes(*columns)).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def _in_a_later_file(codes: NDArray[np.intp], files: NDArray[np.intp]) -> NDArray[np.bool_]:
    turn = pd.Series(codes).groupby([codes, files], sort=False).cumcount()
    return pd.Series(_codes(codes, turn)).duplicated(keep="last").to_numpy()
