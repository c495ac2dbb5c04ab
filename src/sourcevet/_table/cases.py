"""Which rows are one case: those of one item, of one recurring id, or copies of each other.

Identical rows may also coincide. With `independent` the chance that two rows of a source would
match if its columns were independent, and `between` the rate at which rows of two sources do,

    coincidence = max(independent, min(between, DEPENDENCE * independent)).

Identical rows are copies where they match clearly more often than that. Each rate is a median over
sources, so that a minority cannot change the reading by what it sends.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sourcevet._chance import CLEAR
from sourcevet._table.counts import CellCounts
from sourcevet._table.hashing import Hashes, column_hashes, mix, occurrences, value_hashes
from sourcevet._table.kinds import Kind, as_number
from sourcevet._table.recurring import RecurringId
from sourcevet._table.rows import Rows
from sourcevet._table.sampling import WHOLE_COPIES

if TYPE_CHECKING:
    from sourcevet._table.coding import Coded

DEPENDENCE = 10  # Dependent columns may match this many times as often as independent ones.
CLEARLY = 3  # A count is clearly above another at this many times it.
ROWS_A_PANEL, MOST_PANELS = 40, 100  # Smaller sources are pooled, as they show too few pairs.
COMMON_SHARE, COMMON_TIMES = 0.005, 5  # Of most sources' rows, and times the usual row's count.
FEWEST_COPIED, COPIED_SHARE = 10, 0.2  # The rows of the smaller source that the other holds.

Floats = NDArray[np.float64]


class Keys(NamedTuple):
    """Hashes by row. Rows with one `key` must be read together, and include those of one `case`.

    `content` stands for the features in use and the time. `separate` rows merely coincide.
    """

    key: Hashes
    case: Hashes
    content: Hashes
    separate: NDArray[np.bool_]


@dataclass(frozen=True)
class Cases:
    """How the rows of a table group into cases.

    Attributes
    ----------
    coincidence
        The chance that two unrelated rows are identical.
    coincide
        Whether that explains the identical rows. If so, each `multiple` of them in a source is a
        case: 2 where a join has doubled every row.
    common
        Rows that are separate cases even if the rest are copies, such as a form left at its
        defaults. Most sources send them, and far more often than their usual row.
    id
        The recurring id, if there is one.
    overlap
        The chance that rows of two sources match, by coincidence or as copies dealt at random.
    usual
        The share of its source's rows that the usual row is identical to.
    trivial
        Whether all `counts` were 1 in the rows that were read.
    """

    coincidence: float = 0.0
    coincide: bool = False
    multiple: int = 1
    common: tuple[int, ...] = ()
    id: RecurringId | None = None
    overlap: float = 0.0
    usual: float = 0.0
    trivial: bool = True

    @classmethod
    def of(
        cls,
        rows: Rows,
        kinds: Mapping[str, Kind],
        identity: Hashes,
        source: NDArray[np.intp],
        share: float = 1.0,
        id: RecurringId | None = None,
    ) -> Cases:
        """Read usable `rows`, which `sampling.draw` took from a table at the rate `share`.

        `kinds` has the columns behind the hashes `identity`.
        """
        if not rows.X.shape[1] or not len(rows):
            cases = cls(1.0, coincide=True, overlap=1.0)
        else:
            cases = replace(_read_matches(rows, kinds, identity, source, share), id=id)
        keys, sizes = cases.keys(rows, identity, source), np.bincount(source)
        if len(pd.unique(keys.key + mix(source))) == len(rows):
            return cases
        named = rows.has_item
        others = _sizes(_pattern(keys, named) + mix(source)) - 1
        alike = pd.Series(others / np.maximum(sizes[source] - 1, 1))
        cases = replace(cases, usual=float(alike.groupby(source).median().median()))
        evidence, weight = cases._counts(keys, named, source, sizes, value_hashes(rows.y))
        return replace(cases, trivial=bool((evidence == 1).all() and (weight == 1).all()))

    def coinciding(self, identity: Hashes) -> NDArray[np.bool_]:
        """Which rows are no copies, however many others are identical to them."""
        return np.isin(identity, np.array(self.common, np.uint64)) | self.coincide

    def named(self, rows: Rows) -> NDArray[np.bool_]:
        """The rows that have an item or an id."""
        return rows.has_item if self.id is None or rows.items is not None else self.id.known(rows)

    def key(self, rows: Rows, identity: Hashes) -> Hashes:
        """A hash of each row's item, or else of its id, or else its `identity`."""
        if rows.items is not None:
            return np.where(rows.items.isna(), identity, column_hashes(rows.items))
        return identity if self.id is None else self.id.keys(rows, identity)

    def keys(self, rows: Rows, identity: Hashes, source: NDArray) -> Keys:
        """`source` has whole numbers that stand for the rows' sources."""
        key = self.key(rows, identity)
        content = identity if rows.times is None else identity + value_hashes(rows.times)
        unnamed = ~self.named(rows)
        case = np.where(unnamed, content, key)
        separate = unnamed & self.coinciding(identity)
        if separate.any():
            cell = key[separate] + mix(source[separate])
            turn = occurrences(cell, content[separate], value_hashes(rows.y[separate]))
            case[separate] = mix(cell + mix(turn // self.multiple, 1))
        return Keys(key, case, content, separate)

    def counts(self, rows: Coded, sizes: NDArray) -> tuple[Floats, Floats]:
        """What each row counts for as evidence, and in training. Equal keys must be together.

        As evidence, c copies in a source count 1 / c each, and m rows of one id count
        1 / (1 + (m - 1) rho). Rows that coincide count in full, as far as other sources' rows
        coincide like that. In training all count in full, unless a source repeats a row several
        times more than the usual source does. `sizes` has the rows of each source.
        """
        keys = Keys(rows.key, rows.case, rows.content, rows.separate)
        return self._counts(
            keys, rows.block.has_item[rows.at], rows.source, sizes, value_hashes(rows.labels)
        )

    def _counts(
        self,
        keys: Keys,
        named: NDArray[np.bool_],
        source: NDArray[np.intp],
        sizes: NDArray,
        label: Hashes,
    ) -> tuple[Floats, Floats]:
        if named.all():  # no answer to an item is repeated by chance
            cell = pd.factorize(keys.key + mix(source, 1))[0]
            copies, chance = np.bincount(cell)[cell], np.zeros(len(cell))
        else:
            cells = CellCounts.of(pd.factorize(_pattern(keys, named))[0], source, sizes)
            cell = cells.of_row
            copies, chance = cells.rows[cell], cells.expected[cell] * ~named
        cases, expected = copies / self.multiple, chance / self.multiple
        explained = np.minimum(cases, 1 + expected + CLEAR * np.sqrt(expected))
        evidence = np.where(keys.separate, explained, 1) / copies
        if self.id is not None:
            of_case = pd.factorize(keys.case + mix(source))[0]
            visits = np.bincount(of_case, 1 / copies)[of_case]
            evidence /= 1 + np.maximum(visits - 1, 0) * self.id.rho
        usual = self.multiple + np.maximum(chance, self.usual * sizes[source])
        heaped = copies > CLEARLY * (usual + np.sqrt(usual - 1))
        if heaped.any():  # another population may crowd on a few rows too, but their labels vary
            heaped &= ~keys.separate | (_sizes(mix(cell) + label) > 0.9 * copies)
        return evidence, np.where(heaped, usual / copies, 1)

    def equal(self, rows: Coded) -> NDArray[np.bool_]:
        """The rows that repeat an earlier one of their source: its case, content and label."""
        whole = mix(mix(rows.case + mix(rows.source)) + rows.content) + value_hashes(rows.labels)
        return occurrences(whole, rows.position) > 0

    def copied_groups(self, rows: Coded) -> list[NDArray[np.intp]]:
        """Groups of sources that hold more of each other's rows than chance explains."""
        key = rows.key if self.id is None else rows.content
        codes, distinct = pd.factorize(key)
        if len(distinct) == len(key):
            return []
        holds = sparse.csr_array((np.ones(len(key)), (codes, rows.source)))
        holds.data[:] = 1
        # A row that a crowd of sources holds says nothing of any pair, and would cost its square.
        holders = np.diff(holds.indptr)
        holds = holds[(holders > 1) & (holders <= MOST_PANELS)]
        both = sparse.triu(holds.T @ holds, 1, format="coo")
        first, second = np.bincount(rows.source)[[both.row, both.col]]
        copied = both.data >= np.maximum(
            FEWEST_COPIED + 2 * self.overlap * first * second,
            COPIED_SHARE * np.minimum(first, second),
        )
        links = sparse.coo_array(
            (both.data[copied], (both.row[copied], both.col[copied])), both.shape
        )
        group = connected_components(links, directed=False)[1]
        return [np.flatnonzero(group == each) for each in np.flatnonzero(np.bincount(group) > 1)]


def _pattern(keys: Keys, named: NDArray[np.bool_]) -> Hashes:
    """Equal for the rows that repeat each other, if they are in one source."""
    return np.where(named | keys.separate, keys.key, mix(keys.key) + keys.content)


def _sizes(groups: NDArray) -> NDArray[np.intp]:
    """For each row, the size of its group."""
    codes = pd.factorize(groups)[0]
    return np.bincount(codes)[codes]


def _read_matches(
    rows: Rows, kinds: Mapping[str, Kind], identity: Hashes, source: NDArray[np.intp], share: float
) -> Cases:
    """What identical rows mean."""
    time = np.zeros(len(rows), np.uint64) if rows.times is None else value_hashes(rows.times)
    sizes = np.bincount(source)
    panel = np.unique((sizes.cumsum() - sizes) // ROWS_A_PANEL, return_inverse=True)[1][source]
    at = np.flatnonzero(panel < MOST_PANELS)
    panel, content = panel[at], identity + time
    independent = _independent_rate(rows, at, kinds, panel, time[at])
    if len(pd.unique(identity)) == len(rows):
        return Cases(independent, overlap=independent)

    # The sample has both rows of a rare pair or neither, which makes such pairs look commoner.
    rate = np.where(_sizes(identity)[at] <= WHOLE_COPIES, share, 1)
    within, between = _match_rates(panel, content[at], rate)
    coincidence = max(independent, min(between, DEPENDENCE * independent))
    overlap = max(coincidence, min(_match_rates(panel, identity[at], np.ones(len(at)))))
    found = Cases(coincidence, overlap=overlap)
    # Where chance would give hardly a match in the whole table, any match is a copy.
    observed = max(within, between, share / len(rows))
    if observed <= DEPENDENCE * independent:
        multiple = _multiple(panel, mix(content + mix(source))[at] + value_hashes(rows.y)[at])
        if multiple > 1 or max(within, between) <= CLEARLY * coincidence:
            return replace(found, coincide=True, multiple=multiple)

    pattern, hashes = pd.factorize(identity[at])
    times = np.bincount(pattern)
    often = np.bincount(panel)[panel] * COMMON_SHARE <= _sizes(identity[at] + mix(panel))
    senders = np.bincount(pattern, often / _sizes(identity[at] + mix(panel)))
    common = (senders.round() > (panel.max() + 1) / 2) & (times >= COMMON_TIMES * np.median(times))
    return replace(found, common=tuple(np.sort(hashes[common]).tolist()))


def _own_rates(panel: NDArray[np.intp], values: NDArray) -> Floats:
    """For each panel, the chance that two of its rows have the same value."""
    codes, sizes = pd.factorize(values, use_na_sentinel=False)[0], np.bincount(panel)
    pairs = np.bincount(panel, _sizes(codes * len(sizes) + panel) - 1)
    return pairs / np.maximum(1, sizes * (sizes - 1))


def _match_rates(panel: NDArray[np.intp], content: Hashes, weight: Floats) -> tuple[float, float]:
    """How often two rows match within the usual panel, and between the usual two."""
    counts = sparse.csr_array((np.sqrt(weight), (panel, pd.factorize(content)[0])))
    sizes = np.bincount(panel)
    pairs = (counts @ counts.T).toarray() - np.diag(np.bincount(panel, weight))
    rates = np.maximum(pairs, 0) / np.maximum(1, np.outer(sizes, sizes) - np.diag(sizes))
    within = float(np.median(rates.diagonal()))
    if len(sizes) == 1:
        return within, within
    others = rates[~np.eye(len(sizes), dtype=bool)].reshape(len(sizes), -1)
    # The lower of two middle values, lest one source of three decide.
    return within, float(np.median(np.quantile(others, 0.5, axis=1, method="lower")))


def _independent_rate(
    rows: Rows,
    at: NDArray[np.intp],
    kinds: Mapping[str, Kind],
    panel: NDArray[np.intp],
    time: Hashes,
) -> float:
    """How often independent columns would match in the usual panel. Texts never do by chance."""
    if not isinstance(rows.X, pd.DataFrame) or "text" in kinds.values():
        return 0.0
    chance = _own_rates(panel, time)
    for name, kind in kinds.items():
        column = rows.X[name].iloc[at]
        chance *= _own_rates(panel, value_hashes(column))
        if kind == "number":
            # Measurements are finer than the values seen, by about the ratio of their gaps.
            values = as_number(column)
            gaps = np.diff(np.unique(values[np.isfinite(values)]))
            chance *= gaps.min() / np.median(gaps) if len(gaps) > 30 else 1.0
        if np.median(chance) * len(rows) ** 2 < 1e-3:  # no pair at all, whatever the other columns
            return 0.0
    return float(np.median(chance))


def _multiple(panel: NDArray[np.intp], row: Hashes) -> int:
    """The number that divides the count of every row, in most panels. Chance gives 1."""
    first = ~pd.Series(row).duplicated().to_numpy()
    counts = pd.Series(_sizes(row)[first]).groupby(panel[first])
    # A few counts may share a divisor by design, as in a balanced experiment.
    divisors = counts.agg(lambda each: np.gcd.reduce(each) if each.nunique() > 1 else 1)
    return int(divisors.quantile(0.5, interpolation="lower")) if first.sum() > 30 else 1
