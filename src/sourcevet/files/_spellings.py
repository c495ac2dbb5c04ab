"""Give one spelling to values that differ only in case, spacing or a needless .0."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.cells import MISSING, as_words, as_written, distinct, spelling_key, tidy
from sourcevet._wording import quote


def unify(
    column: pd.Series,
    sources: NDArray[np.intp],
    known: Sequence[str] = (),
    weights: NDArray[np.intp] | None = None,
    missing: Collection[str] = MISSING,
) -> tuple[pd.Series, list[tuple[str, str]]]:
    """The column in its `known` or else its commonest spellings, and each change that was made."""
    codes, text = distinct(column)
    written = [tidy(each) for each in text.tolist()]
    keys = list(map(spelling_key, written))
    if _case_matters(written, codes, sources):
        keys = [each if len(each) == 1 else key for each, key in zip(written, keys, strict=True)]
    rows = np.bincount(codes, weights, minlength=len(written))
    usual = {spelling_key(each): each for each in reversed(known)}
    for at in sorted(range(len(written)), key=lambda at: (-rows[at], written[at])):
        usual.setdefault(keys[at], written[at])
    exact = set(known)
    names = [
        each if each in exact else None if each.lower() in missing else usual[key]
        for each, key in zip(written, keys, strict=True)
    ]
    changes = {(old, new) for old, new in zip(written, names, strict=True) if new and old != new}
    return pd.Series(pd.array(names, dtype="str").take(codes), name=column.name), sorted(changes)


def _case_matters(written: list[str], codes: NDArray[np.intp], sources: NDArray[np.intp]) -> bool:
    """Whether most sources use both 'a' and 'A', as for handwriting, and for more than Y and N."""
    letters = {each for each in written if len(each) == 1 and each.isalpha()}
    if sum(each.islower() and each.upper() in letters for each in letters) <= 2:
        return False
    lower, upper = (
        np.bincount(sources, np.array([each in letters and test(each) for each in written])[codes])
        for test in (str.islower, str.isupper)
    )
    return bool(((lower > 0) & (upper > 0)).sum() > ((lower > 0) | (upper > 0)).sum() / 2)


def lookalike_note(sources: pd.Series) -> list[str]:
    """Ids are never merged, but ones that differ only in case may be a slip."""
    spellings = defaultdict(list)
    for source in sources.dropna().unique().tolist():
        spellings[tidy(source).casefold().removesuffix(".")].append(source)
    alike = [" / ".join(map(quote, ids[:3])) for ids in spellings.values() if len(ids) > 1]
    note = f"These ids look alike, and count as separate sources: {', '.join(alike[:5])}."
    return [note] if alike else []


def as_ids(column: pd.Series) -> pd.Series:
    """Ids as they were typed, so that 007, 7 and NA are three. Only an empty cell is missing."""
    if column.dtype.kind in "iu":
        return as_written(column).mask(column.isna()).rename(column.name).reset_index(drop=True)
    return as_words(column, missing=frozenset({""}))
