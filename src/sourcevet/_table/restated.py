"""Find the columns that were written from the label, and tell them from features that decide it.

Both give nearly every label exactly. But the label has causes of its own where a column only
restates it, so the other columns tell the label too. And a source that labels wrongly takes a
restatement along, where it would contradict a real feature.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._table.kinds import Kind, as_number, as_text
from sourcevet._table.schema_sample import SchemaSample, standardised

FEWEST_ROWS = 100
MISSED = 0.02  # "Nearly every": this share of the errors that are made without the column.
CLOSE = 0.85  # The share of the label's variance that a loose restatement still explains.
MOST_VALUES = 50
_ANSWERS = {"yes", "no", "true", "false"}  # Any column may hold these.

Values = NDArray[np.float64]


def restatements(
    sample: SchemaSample,
    columns: Mapping[str, Values],
    kinds: Mapping[str, Kind],
    examined: Iterable[str],
) -> dict[str, bool]:
    """True for each column that restates the label, and False for one that may."""
    if len(sample) < FEWEST_ROWS or not sample.label.any():
        return {}
    names = [name for name in examined if name in columns]
    spelled = [n for n in names if kinds[n] in ("category", "text") and _spells(sample, n)]
    tied = {name: _tie(sample, columns[name], kinds[name]) for name in names if name not in spelled}
    mirrors = [name for name, both_ways in tied.items() if both_ways]
    deciding = [name for name, both_ways in tied.items() if both_ways is False]
    others = {n: v for n, v in columns.items() if n not in (*spelled, *mirrors, *deciding)}
    found = dict.fromkeys(spelled, bool(others))
    if mirrors or deciding:
        told = "text" in map(kinds.get, others) or _guess(sample, others, kinds) is not None
        found |= dict.fromkeys(mirrors, told) | dict.fromkeys(deciding if told else (), False)
    for name in tied:
        if name not in found and _in_bands(sample, columns[name], kinds[name]):
            # A cause of the label would not follow from the label's other causes.
            rest = {n: v for n, v in others.items() if n != name}
            band = replace(sample, y=pd.Series(columns[name]), task="classification")
            if _guess(band, rest, kinds) is not None:
                found[name] = sample.task != "classification"
    fits = {n: _fit(sample, columns[n], kinds[n]) for n in tied if n not in mirrors}
    close = {name: fit for name, fit in fits.items() if np.mean(fit**2) > CLOSE}
    if close and (
        guess := _guess(sample, {n: v for n, v in others.items() if n not in close}, kinds)
    ):
        found |= {name: True for name, fit in close.items() if _taken_along(sample, fit, *guess)}
    return found


def _spells(sample: SchemaSample, name: str) -> bool:
    """Whether a cell holds its own row's label as a word, and not the other labels."""
    rows = np.argsort(sample.shuffled)[:FEWEST_ROWS]
    cells = as_text(sample.X[name].iloc[rows]).fillna("").str.lower()
    words = [set(re.findall(r"[^\W_]+", cell[:1000])) for cell in cells]
    names = (str(label).lower() for label in sample.y.iloc[rows])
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


def _tie(sample: SchemaSample, values: Values, kind: Kind) -> bool | None:
    """True if column and label give each other, False if only the column gives the label."""
    known = ~np.isnan(values)
    if known.sum() < FEWEST_ROWS / 2 or kind == "text":
        return None
    if sample.task == "regression":
        return True if kind == "number" and _same_order(sample, values, known) else None
    codes = np.unique(values, return_inverse=True)[1]
    # A column may be filled in for one class only, and empty or 0 for the other.
    blank = ~known if not known.all() else codes == np.bincount(codes).argmax()
    readings = [blank.astype(np.intp)] if kind != "category" or not known.all() else []
    few = kind == "category" or codes.max() < max(MOST_VALUES, 2 * sample.label.max())
    if few and 5 * codes.max() < len(sample):
        readings.append(codes)
    elif kind == "number" and sample.label.max() < MOST_VALUES:
        readings.append(_clusters(values, sample.label.max() + 1))
    for reading in readings:
        rows = np.ones(len(sample), dtype=bool) if reading.max() == 1 else known
        if _gives(sample, reading, sample.label, rows):
            return _gives(sample, sample.label, reading, rows)
    return None


def _in_bands(sample: SchemaSample, values: Values, kind: Kind) -> bool:
    """Whether the column says in which range an amount or a grade lies."""
    known = ~np.isnan(values)
    codes = np.unique(values, return_inverse=True)[1]
    if kind == "text" or known.sum() < FEWEST_ROWS or not 0 < codes.max() < MOST_VALUES:
        return False
    if sample.task == "ordinal":
        return _gives(sample, sample.label, codes, known)
    # Classes may be grades if they are numbers, and more than the bands.
    graded = sample.y.dtype.kind in "iuf" and sample.label.max() > max(2, codes.max())
    if sample.task != "regression" and not (sample.task == "classification" and graded):
        return False
    y, source = as_number(sample.y)[known], sample.source[known]
    middles = pd.Series(y).groupby(codes[known]).median().sort_values(kind="stable")
    band = middles.index.get_indexer(codes[known])
    missed = band != np.searchsorted(_cuts(y, band), y)
    apart = np.bincount(source, missed) >= np.maximum(3, MISSED * np.bincount(source))
    rest = ~apart[source]
    if 2 * apart.sum() >= len(apart) or np.mean(band[rest] != np.bincount(band).argmax()) < MISSED:
        return False
    if missed[rest].sum() > MISSED / 2 * np.sum(band[rest] != np.bincount(band).argmax()):
        return False
    # The labels run on across a cut. Between the groups that a strong cause makes, they thin out.
    edges = pd.Series(y[rest]).groupby(band[rest]).quantile([MISSED, 0.25, 0.75, 1 - MISSED])
    low, first, third, high = edges.to_numpy().reshape(-1, 4).T
    gaps = low[1:] - high[:-1] - np.diff(np.unique(y)).min()
    return bool(np.mean(gaps <= np.maximum((third - first)[1:], (third - first)[:-1]) / 3) >= 0.5)


def _cuts(y: Values, band: NDArray[np.intp]) -> Values:
    """For each band but the last, the label that best parts it from those above."""
    distinct, rank = np.unique(y, return_inverse=True)
    lead = (np.bincount(rank, np.where(band <= each, 1, -1)).cumsum() for each in range(band.max()))
    return np.sort([distinct[each.argmax()] for each in lead])


def others_tell(
    sample: SchemaSample, columns: Mapping[str, Values], kinds: Mapping[str, Kind], name: str
) -> bool:
    """Whether the columns other than `name` tell the label."""
    return _guess(sample, {n: v for n, v in columns.items() if n != name}, kinds) is not None


def _clusters(values: Values, most: int) -> NDArray[np.intp]:
    """Codes of the groups between wide gaps, as where a little noise was added to a code."""
    ordered = np.sort(values[~np.isnan(values)])
    wide = np.diff(ordered) > np.ptp(ordered) / (4 * most)
    return np.searchsorted(ordered[:-1][wide], values)


def _missed(
    sample: SchemaSample, given: NDArray[np.intp], wanted: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """The rows whose `wanted` code is not the usual one for their `given` code."""
    shape = given.max() + 1, wanted.max() + 1
    cells = np.ravel_multi_index((given, wanted), shape)
    counts = np.bincount(
        cells, np.minimum(1, FEWEST_ROWS / sample.sizes)[sample.source], np.prod(shape)
    )
    return counts.reshape(shape).argmax(axis=1)[given] != wanted


def _gives(
    sample: SchemaSample, given: NDArray[np.intp], wanted: NDArray[np.intp], rows: NDArray[np.bool_]
) -> bool:
    """Whether one code gives the other in `rows`, but for a minority of sources."""
    missed = _missed(sample, given, wanted) & rows
    wrong, sizes = sample.sums(missed), sample.sums(rows)
    apart = wrong >= np.maximum(3, sizes / 10)
    rest = rows & ~apart[sample.source]
    if 2 * apart.sum() >= np.count_nonzero(sizes):
        return False
    blind = rest.sum() - np.bincount(wanted[rest]).max()
    return bool(blind >= 20 and missed[rest].sum() <= MISSED * blind)


def _same_order(sample: SchemaSample, values: Values, known: NDArray[np.bool_]) -> bool:
    """Whether the column ranks the rows of most sources as the amount does, or in reverse."""
    both = np.column_stack([values, sample.scores[:, 0]])[known]
    source = sample.source[known]
    ranks = pd.DataFrame(both).groupby(source).rank()
    a, b = (ranks - ranks.groupby(source).transform("mean")).to_numpy().T
    ab, aa, bb = (np.bincount(source, product) for product in (a * b, a * a, b * b))
    large = np.bincount(source) >= 10
    if large.any():
        return bool(np.mean((ab**2 > 0.998 * aa * bb)[large]) > 0.5)
    a, b = standardised(pd.DataFrame(both).rank().to_numpy()).T
    return bool(np.mean(a * b) ** 2 > 0.998)


def _guess(
    sample: SchemaSample, columns: Mapping[str, Values], kinds: Mapping[str, Kind]
) -> tuple[Values, int] | None:
    """A rough guess at the score that these columns tell best, if they tell any, and its number."""
    terms = []
    for name, values in columns.items():
        if kinds[name] == "category":
            terms += [values == code for code in _commonest(values)[:10]]
        elif kinds[name] != "text":
            ranks = pd.Series(values).rank().to_numpy()
            terms += [ranks, np.abs(ranks - len(ranks) / 2)]
    if not terms:
        return None
    design = standardised(np.column_stack(terms).astype(float))
    z = design.T @ sample.scores / np.sqrt(len(sample))
    z[np.abs(z) < -ndtri(1e-4 / z.size)] = 0
    best = np.abs(z).max(axis=0).argmax()
    return (design @ z[:, best], int(best)) if z.any() else None


def _commonest(values: Values) -> Values:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")]


def _fit(sample: SchemaSample, values: Values, kind: Kind) -> Values:
    """For each row, the mean scores of the rows with the same value, or a near one."""
    codes = np.unique(values, return_inverse=True)[1]
    if kind != "category":
        codes = np.where(np.isnan(values), MOST_VALUES, codes * MOST_VALUES // (codes.max() + 1))
    sizes = np.bincount(codes)[codes]
    sums = np.column_stack([np.bincount(codes, score)[codes] for score in sample.scores.T])
    return sums / sizes[:, None] * (sizes >= 3)[:, None]


def _taken_along(sample: SchemaSample, fits: Values, guess: Values, which: int) -> bool:
    """Whether a column still gives the labels of the sources that contradict all other columns.

    The others must add nothing to it. Otherwise it is a cause, and one of them has a wrong sign.
    """
    score, fit = sample.scores[:, which], fits[:, which]
    products = sample.within(guess) * sample.within(score)
    means = sample.sums(products) / sample.sizes
    opposed = (means * np.sign(np.median(means)) < -4 * products.std() / np.sqrt(sample.sizes))[
        sample.source
    ]
    if not opposed.any():
        return False
    left, guess = (score - fit)[~opposed], guess[~opposed]
    adds_nothing = (left @ guess) ** 2 <= (1 - CLOSE) * (left @ left) * (guess @ guess) + 1e-9
    return bool(adds_nothing and np.mean((score - fit)[opposed] ** 2) < 1 - CLOSE)
