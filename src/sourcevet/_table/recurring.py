"""Find the column whose recurring values show cases, such as the visits of one patient.

It has many values that each recur a few times, it is named as an id or determines another fine
column, and the labels of rows with one value agree beyond chance. A category with many levels,
such as a town, is no id by its name and determines nothing, so it stays a plain feature.
Rounded measurements, such as age, height and weight, may serve as one such column together.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.hashing import Hashes, column_hashes, mix, occurrences, value_hashes
from sourcevet._table.kinds import Kind, as_number
from sourcevet._table.rows import Rows
from sourcevet._table.schema_sample import ROWS_A_SOURCE, label_scores, standardised

ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|key|batch|serial)([\W_](?i:no|number))?$|[a-z]I[Dd]$"
    r"|^(?i:index|row|no\.?|#|unnamed: \d+)$"
)
MANY_VALUES = 30  # A fine column has more, and an id has more that recur.
FEW_ROWS = 25  # The usual value of an id has at most this many.
DETERMINED = 0.9  # The share of pairs of rows with one id that agree in a column it determines.
BEYOND_CHANCE = 3.5  # In standard errors.
MOST_COLUMNS, MOST_COMBINED, MOST_PAIRS = 60, 6, 20_000

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class RecurringId:
    """`rho` is the correlation of two labels of one case. A `local` id restarts in each source.

    `names` are the columns that only name the case. A measurement that shows it is not among them.
    """

    columns: tuple[str, ...]
    local: bool
    rho: float
    names: tuple[str, ...] = ()

    def known(self, rows: Rows) -> NDArray[np.bool_]:
        return rows.X[list(self.columns)].notna().any(axis=1).to_numpy()

    def keys(self, rows: Rows, fallback: Hashes) -> Hashes:
        """A hash of each row's id, or the `fallback` where it has none."""
        keys = column_hashes(rows.sources) if self.local else np.zeros(len(rows), np.uint64)
        for name in self.columns:
            keys = mix(keys) + value_hashes(rows.X[name])
        return np.where(self.known(rows), keys, fallback)


def recurring_id(
    rows: Rows,
    task: str | None,
    kinds: Mapping[str, Kind],
    final: Set[str],
    identity: Hashes,
    source: Positions,
) -> RecurringId | None:
    """`kinds` are as inferred. A column that the user made `final` is never a mere name."""
    if rows.items is not None or not kinds or len(rows) <= 2 * MANY_VALUES:
        return None
    examined = sorted(kinds, key=lambda name: not ID_NAME.search(name))[:MOST_COLUMNS]
    recurring = {name: kinds[name] for name in examined if _recurs(rows.X[name])}
    if not recurring:
        return None
    # Copies agree in everything, and would make an id of any column.
    content = identity if rows.times is None else identity + value_hashes(rows.times)
    label = value_hashes(rows.y)
    at = np.flatnonzero(occurrences(content, source, label) == 0)
    at = at[np.argsort(content[at])]
    found = list(_candidates(rows.take(at), task, recurring, final, source[at]))
    if not found:
        return None
    _, best = max(found, key=lambda each: (bool(each[1].names), each[0]))
    names = tuple(dict.fromkeys(name for _, each in found for name in each.names))
    return RecurringId(best.columns, best.local, best.rho, names)


def _recurs(column: pd.Series) -> bool:
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu"
    values = np.sort(column.to_numpy() if plain else value_hashes(column))
    return len(np.unique(values[1:][values[1:] == values[:-1]])) > MANY_VALUES


def _candidates(
    rows: Rows, task: str | None, kinds: Mapping[str, Kind], final: Set[str], source: Positions
) -> Iterator[tuple[float, RecurringId]]:
    """Each column that shows cases, with the strength of the evidence."""
    codes = {name: _codes(rows.X[name], kind) for name, kind in kinds.items()}
    rates = {n: _match_rate(codes[n]) for n in kinds if kinds[n] in ("number", "date", "text")}
    fine = sorted((n for n in rates if rates[n] < 1 / MANY_VALUES), key=rates.__getitem__)
    labels = None if task is None else _within(label_scores(rows.y, task), source)
    for columns in [*zip(kinds), *_recurring_together(codes, fine[:MOST_COMBINED], rates)]:
        name, alone = columns[0], len(columns) == 1
        named = alone and bool(ID_NAME.search(name))
        only_names = named or (alone and _only_names(rows.X[name], kinds[name]))
        if only_names and name in final:
            continue
        values = _joined([codes[each] for each in columns])
        for local in (False, True) if only_names else (False,):
            ids = np.where(values < 0, -1, values + local * source * len(rows))
            first, second, before = _pairs(ids, source)
            if not len(first):
                continue
            fixed = [n for n in fine if np.mean(codes[n][first] == codes[n][second]) >= DETERMINED]
            if not set(fixed) - set(columns) and (not named or labels is None):
                continue
            scores = labels
            if scores is None:  # what the rows of a case share then stands in for the label
                shared = [codes[n] for n in fixed if n != name]
                scores = standardised(np.column_stack(shared).astype(float))
            same = (scores[first] * scores[second]).mean(axis=1)
            # A measurement that tells the label makes near values agree as well as equal ones.
            near = 0 if only_names else (scores[first] * scores[before]).mean(axis=1)
            excess = np.bincount(pd.factorize(ids[first])[0], same - near)
            z = excess.sum() / np.sqrt((excess**2).sum() + 1e-12)
            if z > BEYOND_CHANCE:
                rho = 2 * same.sum() / (scores[first] ** 2 + scores[second] ** 2).mean(axis=1).sum()
                key = columns if only_names else tuple(dict.fromkeys([*columns, *fixed]))
                yield z, RecurringId(key, local, float(np.clip(rho, 0, 1)), columns * only_names)


def _recurring_together(
    codes: Mapping[str, Positions], fine: list[str], rates: Mapping[str, float]
) -> Iterator[tuple[str, ...]]:
    """Pairs of columns that match together mostly beyond chance, with those that match along."""
    for pair in combinations(fine, 2):
        both = _joined([codes[name] for name in pair])
        if _match_rate(both) > 2 * rates[pair[0]] * rates[pair[1]]:
            order = np.argsort(both, kind="stable")
            same = np.diff(both[order]) == 0
            along = [n for n in fine if np.mean(np.diff(codes[n][order])[same] == 0) > 0.5]
            # The last is left for the others to determine.
            if len(along) > 2:
                yield tuple(along[:-1])


def _joined(codes: list[Positions]) -> Positions:
    """Ranks of the combinations of values, or -1 where all are missing."""
    joined = codes[0]
    for each in codes[1:]:
        pairs = (joined + 1) * (len(each) + 1) + each + 1
        joined = np.where(pairs > 0, np.unique(pairs, return_inverse=True)[1], -1)
    return joined


def _codes(column: pd.Series, kind: Kind) -> Positions:
    """Ranks of the distinct values, or -1 where there is none."""
    values = as_number(column) if kind == "number" else value_hashes(column)
    return np.where(column.isna(), -1, pd.factorize(values, sort=True)[0])


def _match_rate(codes: Positions) -> float:
    """How often two rows have the same value."""
    counts = np.bincount(codes + 1)
    return float(counts @ (counts - 1) / max(1, len(codes) * (len(codes) - 1)))


def _only_names(column: pd.Series, kind: Kind) -> bool:
    """Whether the values are words, or whole numbers that count the cases off."""
    if kind != "number":
        return kind in ("category", "ignored")
    values = as_number(column)
    values = np.unique(values[np.isfinite(values)])
    return len(values) > 10 * MANY_VALUES and bool(np.mean(np.diff(values) == 1) > 0.99)


def _within(scores: NDArray[np.float64], source: Positions) -> NDArray[np.float64]:
    """Less their source's mean, as the rows of a case may agree merely by sharing a source."""
    large = np.bincount(source)[source] > FEW_ROWS
    return (
        scores - pd.DataFrame(scores).groupby(np.where(large, source, -1)).transform("mean").values
    )


def _pairs(ids: Positions, source: Positions) -> tuple[Positions, Positions, Positions]:
    """Pairs of rows with one id, and for each a row with the id before it.

    There are none unless many ids recur, a few times each, and in most sources.
    """
    order = np.argsort(ids, kind="stable")[np.count_nonzero(ids < 0) :]
    _, starts, times = np.unique(ids[order], return_index=True, return_counts=True)
    rows_of_id = np.repeat(times, times)
    weight = np.minimum(np.bincount(source), ROWS_A_SOURCE)
    shown = weight[np.unique(source[order[rows_of_id > 1]])].sum() > weight.sum() / 2
    if not shown or (times > 1).sum() <= MANY_VALUES or np.median(rows_of_id) > FEW_ROWS:
        return order[:0], order[:0], order[:0]
    at = np.flatnonzero(np.diff(ids[order]) == 0)
    at = at[:: 1 + len(at) // MOST_PAIRS]
    return order[at], order[at + 1], order[np.repeat(starts, times)[at] - 1]
