"""Find the columns that were written from the label, and tell them from features that decide it.

Both give nearly every label exactly. But the label has causes of its own where a column only
restates it, so the other columns tell the label too. And a source that labels wrongly takes a
restatement along, where it would contradict a real feature.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._table.glimpse import Glimpse, standardised
from sourcevet._table.kinds import Kind, as_text

FEWEST_ROWS = 100
MISSED = 0.02  # "Nearly every": this share of the errors that are made without the column.
CLOSE = 0.85  # The share of the label's variance that a loose restatement still explains.
MOST_VALUES = 50
_ANSWERS = {"yes", "no", "true", "false"}  # Any column may hold these.

Values = NDArray[np.float64]


def restatements(
    seen: Glimpse, columns: Mapping[str, Values], kinds: Mapping[str, Kind], examined: Iterable[str]
) -> dict[str, bool]:
    """True for each column that restates the label, and False for one that may."""
    if len(seen) < FEWEST_ROWS or not seen.label.any():
        return {}
    names = [name for name in examined if name in columns]
    spelled = [n for n in names if kinds[n] in ("category", "text") and _spells(seen, n)]
    tied = {name: _tie(seen, columns[name], kinds[name]) for name in names if name not in spelled}
    mirrors = [name for name, both_ways in tied.items() if both_ways]
    deciding = [name for name, both_ways in tied.items() if both_ways is False]
    others = {n: v for n, v in columns.items() if n not in (*spelled, *mirrors, *deciding)}
    found = dict.fromkeys(spelled, bool(others))
    if mirrors or deciding:
        told = "text" in map(kinds.get, others) or _guess(seen, others, kinds) is not None
        found |= dict.fromkeys(mirrors, told) | dict.fromkeys(deciding if told else (), False)
    fits = {n: _fit(seen, columns[n], kinds[n]) for n in tied if n not in mirrors}
    close = {name: fit for name, fit in fits.items() if np.mean(fit**2) > CLOSE}
    if close and (
        guess := _guess(seen, {n: v for n, v in others.items() if n not in close}, kinds)
    ):
        found |= {name: True for name, fit in close.items() if _taken_along(seen, fit, *guess)}
    return found


def _spells(seen: Glimpse, name: str) -> bool:
    """Whether a cell holds its own row's label as a word, and not the other labels."""
    rows = np.random.default_rng(0).permutation(len(seen))[:FEWEST_ROWS]
    cells = as_text(seen.X[name].iloc[rows]).fillna("").str.lower()
    words = [set(re.findall(r"[^\W_]+", cell[:1000])) for cell in cells]
    names = (str(label).lower() for label in seen.y.iloc[rows])
    labels = [set(re.findall(r"[^\W\d_]{2,}", name)) - _ANSWERS for name in names]
    own = np.mean(
        [bool(label) and label <= cell for label, cell in zip(labels, words, strict=True)]
    )
    others = [
        label <= cell
        for label, cell, its in zip(labels[1:], words, labels, strict=False)
        if not label <= its
    ]
    return bool(own >= 1 - MISSED and len(others) >= 10 and np.mean(others) <= MISSED)


def _tie(seen: Glimpse, values: Values, kind: Kind) -> bool | None:
    """True if column and label give each other, False if only the column gives the label."""
    known = ~np.isnan(values)
    if known.sum() < FEWEST_ROWS / 2 or kind == "text":
        return None
    if seen.task == "regression":
        return True if kind == "number" and _same_order(seen, values, known) else None
    codes = np.unique(values, return_inverse=True)[1]
    # A column may be filled in for one class only, and empty or 0 for the other.
    blank = ~known if not known.all() else codes == np.bincount(codes).argmax()
    readings = [blank.astype(np.intp)] if kind != "category" or not known.all() else []
    few = kind == "category" or codes.max() < max(MOST_VALUES, 2 * seen.label.max())
    if few and 5 * codes.max() < len(seen):
        readings.append(codes)
    elif kind == "number" and seen.label.max() < MOST_VALUES:
        readings.append(_clusters(values, seen.label.max() + 1))
    for reading in readings:
        rows = np.ones(len(seen), dtype=bool) if reading.max() == 1 else known
        if _gives(seen, reading, seen.label, rows):
            return _gives(seen, seen.label, reading, rows)
    return None


def _clusters(values: Values, most: int) -> NDArray[np.intp]:
    """Codes of the groups between wide gaps, as where a little noise was added to a code."""
    ordered = np.sort(values[~np.isnan(values)])
    wide = np.diff(ordered) > np.ptp(ordered) / (4 * most)
    return np.searchsorted(ordered[:-1][wide], values)


def _missed(seen: Glimpse, given: NDArray[np.intp], wanted: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The rows whose `wanted` code is not the usual one for their `given` code."""
    shape = given.max() + 1, wanted.max() + 1
    cells = np.ravel_multi_index((given, wanted), shape)
    counts = np.bincount(
        cells, np.minimum(1, FEWEST_ROWS / seen.sizes)[seen.source], np.prod(shape)
    )
    return counts.reshape(shape).argmax(axis=1)[given] != wanted


def _gives(
    seen: Glimpse, given: NDArray[np.intp], wanted: NDArray[np.intp], rows: NDArray[np.bool_]
) -> bool:
    """Whether one code gives the other in `rows`, but for a minority of sources."""
    missed = _missed(seen, given, wanted) & rows
    wrong, sizes = seen.sums(missed), seen.sums(rows)
    apart = wrong >= np.maximum(3, sizes / 10)
    rest = rows & ~apart[seen.source]
    if 2 * apart.sum() >= np.count_nonzero(sizes):
        return False
    blind = rest.sum() - np.bincount(wanted[rest]).max()
    return bool(blind >= 20 and missed[rest].sum() <= MISSED * blind)


def _same_order(seen: Glimpse, values: Values, known: NDArray[np.bool_]) -> bool:
    """Whether the column ranks the rows of most sources as the amount does, or in reverse."""
    both = np.column_stack([values, seen.scores[:, 0]])[known]
    source = seen.source[known]
    ranks = pd.DataFrame(both).groupby(source).rank()
    a, b = (ranks - ranks.groupby(source).transform("mean")).to_numpy().T
    ab, aa, bb = (np.bincount(source, product) for product in (a * b, a * a, b * b))
    large = np.bincount(source) >= 10
    if large.any():
        return bool(np.mean((ab**2 > 0.998 * aa * bb)[large]) > 0.5)
    a, b = standardised(pd.DataFrame(both).rank().to_numpy()).T
    return bool(np.mean(a * b) ** 2 > 0.998)


def _guess(
    seen: Glimpse, columns: Mapping[str, Values], kinds: Mapping[str, Kind]
) -> tuple[Values, int] | None:
    """A rough guess at the score that these columns tell best, if they tell any, and its number."""
    terms = []
    for name, values in columns.items():
        if kinds[name] == "category":
            terms += [values == code for code in pd.Series(values).value_counts().index[:10]]
        elif kinds[name] != "text":
            ranks = pd.Series(values).rank().to_numpy()
            terms += [ranks, np.abs(ranks - len(ranks) / 2)]
    if not terms:
        return None
    design = standardised(np.column_stack(terms).astype(float))
    z = design.T @ seen.scores / np.sqrt(len(seen))
    z[np.abs(z) < -ndtri(1e-4 / z.size)] = 0
    best = np.abs(z).max(axis=0).argmax()
    return (design @ z[:, best], int(best)) if z.any() else None


def _fit(seen: Glimpse, values: Values, kind: Kind) -> Values:
    """For each row, the mean scores of the rows with the same value, or a near one."""
    codes = np.unique(values, return_inverse=True)[1]
    if kind != "category":
        codes = np.where(np.isnan(values), MOST_VALUES, codes * MOST_VALUES // (codes.max() + 1))
    sizes = np.bincount(codes)[codes]
    sums = np.column_stack([np.bincount(codes, score)[codes] for score in seen.scores.T])
    return sums / sizes[:, None] * (sizes >= 3)[:, None]


def _taken_along(seen: Glimpse, fits: Values, guess: Values, which: int) -> bool:
    """Whether a column still gives the labels of the sources that contradict all other columns.

    The others must add nothing to it. Otherwise it is a cause, and one of them has a wrong sign.
    """
    score, fit = seen.scores[:, which], fits[:, which]
    products = seen.within(guess) * seen.within(score)
    means = seen.sums(products) / seen.sizes
    opposed = (means * np.sign(np.median(means)) < -4 * products.std() / np.sqrt(seen.sizes))[
        seen.source
    ]
    if not opposed.any():
        return False
    left, guess = (score - fit)[~opposed], guess[~opposed]
    adds_nothing = (left @ guess) ** 2 <= (1 - CLOSE) * (left @ left) * (guess @ guess) + 1e-9
    return bool(adds_nothing and np.mean((score - fit)[opposed] ** 2) < 1 - CLOSE)
