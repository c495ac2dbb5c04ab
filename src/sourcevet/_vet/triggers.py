"""Find what may be a backdoor's trigger: a value that some sources pile rows on, under one label.

No model is used, since one would learn the backdoor. The rule is fitted without such rows, and then
shows whether their labels are wrong.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import kl_div

from sourcevet._chance import DECISIVE
from sourcevet._result.finding import Region
from sourcevet._table.coding import Coded
from sourcevet._table.counts import CellCounts
from sourcevet._table.encoding import Encoded, Encoder
from sourcevet._table.regions import Bins, cells_of

MOST_TRIGGERS, FEWEST_ROWS = 24, 4
# A value that more of a source's rows hold than this is its population, and is in plain sight.
THIN = 2 / 3


@dataclass(frozen=True)
class Triggers:
    """Trigger t is `values[t]` in `columns[t]`, with `labels[t]`. A word's value is NaN.

    A number counts as the nearer of the `ends` of its column's bulk if it lies beyond them.
    `cleared[t]` marks the sources that were seen not to pile rows on it. The value of an
    `exclusive` trigger is seldom seen outside its piles. Most rows of an `exact` one hold the very
    same value, unlike those of a wider range.
    """

    columns: list[Bins]
    values: NDArray[np.float64]
    labels: NDArray[np.intp]
    cleared: NDArray[np.bool_]
    ends: NDArray[np.float64]
    exclusive: NDArray[np.bool_]
    exact: NDArray[np.bool_]

    @classmethod
    def fit(
        cls, encoder: Encoder, rows: Coded, label: NDArray[np.intp], ends: NDArray, sources: int
    ) -> Triggers:
        row, key, places = _held(rows.features, ends)
        sizes, labels = np.bincount(rows.source, minlength=sources), label.max() + 1
        cell, cells = pd.factorize(key * labels + label[row])
        piles = CellCounts.of(cell, rows.source[row], sizes)
        gain = kl_div(piles.rows, piles.expected + 1 / len(rows) * sizes[piles.source] / 2)
        piled = (gain > 2) & (piles.rows > np.maximum(1, piles.expected))

        # Some sources stand out by chance, so each pays for being picked.
        picked = np.bincount(piles.cell, piled, len(cells))
        price = picked * (2 + np.log(np.count_nonzero(sizes) / np.maximum(picked, 1)))
        heaped = np.bincount(piles.cell, gain * piled, len(cells)) - price
        # The log likelihood that a pile's value nearly settles its label, against its source's mix.
        pair = pd.factorize(key * sources + rows.source[row])[0]
        holding, own = np.zeros((2, len(gain)))
        holding[piles.of_row] = np.bincount(pair)[pair]
        mix = pd.factorize(label * sources + rows.source)[0]
        own[piles.of_row] = (np.bincount(mix)[mix] / sizes[rows.source])[row]
        # A trend settles the label on the next values too, and a trigger does not.
        numbers = np.where(places[0] < len(encoder.numbers), places[0], np.nan)
        beside = _share_beside(
            piles, np.flatnonzero(piled), cells // labels, cells % labels, numbers
        )
        own[piled] = np.maximum(own[piled], beside)
        purity = piles.rows * np.log(0.25 + 0.75 / own) + (holding - piles.rows) * np.log(0.25)
        pure = np.bincount(piles.cell, purity * piled, len(cells))

        found = (heaped > np.log(len(cells) + 1)) & (pure > DECISIVE)
        covered = np.unique(row[(found[piles.cell] & piled)[piles.of_row]])
        thin = np.bincount(rows.source[covered], minlength=sources) <= THIN * sizes
        score = np.bincount(piles.cell, purity * piled * thin[piles.source], len(cells)) * found
        best = np.argsort(-score, kind="stable")[:MOST_TRIGGERS]
        best = best[score[best] > DECISIVE]
        # A row counts for the first trigger that it holds, so those seldom seen elsewhere lead.
        inside = (
            np.bincount(piles.cell, piles.rows * piled)[best]
            / np.bincount(key)[cells[best] // labels]
        )
        order = np.argsort(-np.ceil(4 * inside), kind="stable")
        best = best[order]

        cleared = np.tile(sizes > 0, (len(best), 1))
        for marks, each in zip(cleared, best, strict=True):
            companions = (piles.cell == each) & (piles.rows > 1 + 2 * piles.expected)
            marks[piles.source[companions & thin[piles.source]]] = False
        position, values = places[:, cells[best] // labels]
        columns = [Bins.at(int(at), encoder, np.empty(0)) for at in position]
        in_pile = piled[piles.of_row]
        held = zip(cells_of(rows.features, position.astype(int)), best, strict=True)
        modes = [
            pd.Series(each[row[in_pile & (cell == at)]]).value_counts(True) for each, at in held
        ]
        return cls(
            columns,
            values,
            cells[best] % labels,
            cleared,
            ends[:, position.astype(int).clip(max=len(ends.T) - 1)],
            inside[order] > 3 / 4,
            np.array([each.max() > 1 / 2 for each in modes], bool),
        )

    @property
    def regions(self) -> list[Region]:
        each = zip(self.columns, self.values, *self.ends, strict=True)
        return [
            column.holding(value)._replace(relation="<" if value == low else ">=")
            if value in (low, high)
            else column.holding(value)
            for column, value, low, high in each
        ]

    def spare(self, columns: list[Bins]) -> NDArray[np.bool_]:
        """By source and column, whether no exact trigger of that source lies in the column."""
        spare = np.ones((self.cleared.shape[1], len(columns)), bool)
        for column, cleared in zip(self.columns, self.cleared | ~self.exact[:, None], strict=True):
            spare[:, [each.position == column.position for each in columns]] &= cleared[:, None]
        return spare

    def bins(self, rows: Coded) -> NDArray[np.uint8]:
        """For each row, 1 + the first trigger whose value it holds, or 0."""
        bins = np.zeros(len(rows), np.uint8)
        positions = np.array([column.position for column in self.columns], dtype=int)
        for index, cells in reversed(list(enumerate(cells_of(rows.features, positions)))):
            value, cells = self.values[index], cells.clip(*self.ends[:, index])
            bins[cells != 0 if np.isnan(value) else cells == value] = index + 1
        return bins

    def marks(self, bins: NDArray, source: NDArray, label: NDArray) -> NDArray[np.bool_]:
        """Which rows are in a pile."""
        marks, at = bins > 0, np.flatnonzero(bins)
        trigger = bins[at] - 1
        marks[at] = (label[at] == self.labels[trigger]) & ~self.cleared[trigger, source[at]]
        return marks


def _share_beside(
    piles: CellCounts, at: NDArray[np.intp], key: NDArray, label: NDArray, column: NDArray
) -> NDArray[np.float64]:
    """For the piles `at` some places, their label's share of the source's rows on the next values.

    `key` and `label` are by cell. `column` is by key, and NaN unless its values have an order.
    """
    key, label = key[piles.cell], label[piles.cell]
    width = piles.source.max(initial=0) + 1
    pairs = pd.DataFrame({"pair": key * width + piles.source, "held": label, "rows": piles.rows})
    steps = np.array([[-1], [1]])
    side, pile = np.nonzero(np.append(column, np.nan)[key[at] + steps] == column[key[at]])
    wanted = pairs["pair"].to_numpy()[at[pile]] + steps[side, 0] * width
    near = pd.DataFrame({"pair": wanted, "pile": pile}).merge(pairs[pairs["pair"].isin(wanted)])
    alike = near["rows"] * (near["held"] == label[at[near["pile"]]])
    same, rows = (np.bincount(near["pile"], each, len(at)) for each in (alike, near["rows"]))
    return same / (rows + 1)


def _held(
    rows: Encoded, ends: NDArray
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Pairs of a row and a value that it shares with a few others, and each value's place."""
    found, keys, places, size = [], [], [np.empty((2, 0))], len(rows.dense)

    def add(row: NDArray, code: NDArray, position: NDArray | int, values: NDArray) -> None:
        counts = np.bincount(code, minlength=len(values))
        wanted = (counts >= FEWEST_ROWS) & (counts <= THIN * size / 2)
        found.append(row[wanted[code]])
        keys.append(sum(each.shape[1] for each in places) + wanted.cumsum()[code[wanted[code]]] - 1)
        places.append(np.array(np.broadcast_arrays(position, values))[:, wanted])

    for position, cells in enumerate(rows.dense.T):
        cells = cells.clip(*ends[:, position])
        ordered = np.sort(cells)
        later = ordered[FEWEST_ROWS - 1 :]
        values = np.unique(later[later == ordered[: len(later)]])
        code = pd.Index(values).get_indexer(cells)
        add(np.flatnonzero(code >= 0), code[code >= 0], position, values)
    words, width = rows.sparse.tocoo(), rows.sparse.shape[1]
    add(words.row, words.col, rows.dense.shape[1] + np.arange(width), np.full(width, np.nan))
    return np.concatenate(found), np.concatenate(keys), np.concatenate(places, axis=1)
