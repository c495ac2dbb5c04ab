"""Coefficients of agreement and the most confused classes, from sums that merge.

Each answer is a point x: an amount, a grade's mid-rank, or the indicators of its class or tags.
The distance of two answers is |x - x'|^2, which for sets counts the tags that only one has. With
m_i answers to item i, n in all, and SS a sum of squares about the mean,

    alpha = 1 - (sum_i SS_i m_i / (m_i - 1) / n) / (SS / (n - 1))
    kappa = 1 - (two sources' mean distance on an item) / (the same on independent items)

For q classes or grades, raw is the mean over shared items of the share of their pairs of answers
that are equal, and p_k the mean share of class k over all items, also those with one answer (as in
Gwet's irrCAC). Fleiss' kappa and AC1 are (raw - e) / (1 - e), with e = sum_k p_k^2 for the first
and e = (1 - sum_k p_k^2) / (q - 1) for the second.

Alpha's interval is a jackknife over hashed groups of items: it is about further items for the same
sources. Only a source's first answer to an item counts, since to repeat oneself is not to agree.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from sourcevet._crowd.answers import Answers
from sourcevet._result import Agreement, ConfusedPair, Kappa
from sourcevet._table.hashing import mix

Level: TypeAlias = Literal["nominal", "ordinal", "interval", "sets"]

GROUPS = 64  # Student's t is then within 2% of the normal, so more would not narrow the interval.
PAIRS = 45  # Every pair of ten sources.
PANEL = 32  # Pairs are sought among this many sources of an item, which keeps the search linear.
CONFUSED = 10


def closest_pairs(answers: Answers) -> NDArray[np.intp]:
    """The pairs of sources that share most items, one a row. A sample of the items will do."""
    rows = _on_shared_items(answers, _first_answers(answers))
    item, source = answers.item[rows], answers.source[rows]
    if not len(rows):
        return np.empty((0, 2), dtype=np.intp)
    busiest_first = np.lexsort((-np.bincount(source)[source], item))
    kept = busiest_first[np.arange(len(item)) - np.searchsorted(item, item) < PANEL]
    answered = sparse.csr_array((np.ones(len(kept)), (item[kept], source[kept])))
    shared = sparse.triu(answered.T @ answered, k=1)
    most = np.lexsort((shared.col, shared.row, -shared.data))[:PAIRS]
    return np.column_stack([shared.row[most], shared.col[most]]).astype(np.intp)


@dataclass(frozen=True)
class AgreementSums:
    """What `finish` needs of some whole items. Amounts are taken from `origin`, for precision."""

    level: Level
    pairs: NDArray[np.intp]
    origin: float
    # By group of items.
    items: NDArray[np.float64]
    count: NDArray[np.float64]
    total: sparse.csr_array
    squares: NDArray[np.float64]
    within: NDArray[np.float64]
    # Krippendorff's coincidences, by (group, class) and class; the items given both of two classes.
    coincidences: sparse.csr_array
    together: sparse.csr_array
    # Summed over items: the share of their pairs of answers that differ, and each class's share.
    unequal: float
    prevalence: NDArray[np.float64]
    # By pair: (items, equal answers, distance), and the total of each source's points.
    shared: NDArray[np.float64]
    margins: sparse.csr_array

    @classmethod
    def of(
        cls,
        answers: Answers,
        keys: NDArray[np.uint64],
        *,
        level: Level,
        classes: int,
        pairs: NDArray[np.intp],
    ) -> AgreementSums:
        """Sum one block. `keys` identify its items, and `classes` counts classes or tags."""
        first = _first_answers(answers)
        rows = _on_shared_items(answers, first)
        item, target = answers.item[rows], answers.target[rows]
        size = np.bincount(item, minlength=answers.items)
        group = (mix(keys) % np.uint64(GROUPS)).astype(np.intp)
        origin = 0.0
        if level == "interval":
            origin, pairs = float(np.median(target)) if len(rows) else 0.0, pairs[:0]
            points = sparse.csr_array(target.astype(float)[:, None] - origin)
        elif level == "sets":
            points = sparse.csr_array(target, dtype=float)
        else:
            points = _indicators(target.astype(np.intp), classes)

        by_item, by_group = _indicators(item, answers.items).T, _indicators(group, GROUPS).T
        total, squares = (by_item @ points).tocsr(), by_item @ _norms(points)
        weight = 1 / np.maximum(size - 1, 1)
        within = weight * (size * squares - _norms(total))
        coincidences = together = sparse.csr_array((1, 1))
        prevalence = np.zeros(0)
        if level in ("nominal", "ordinal"):
            cell = total.tocoo()
            grouped = sparse.csr_array(
                (cell.data * weight[cell.row], (group[cell.row] * classes + cell.col, cell.row)),
                shape=(GROUPS * classes, answers.items),
            )
            coincidences, together = grouped @ total, (total.sign().T @ total.sign()).tocsr()
            share = 1 / np.bincount(answers.item[first])[answers.item[first]]
            prevalence = share @ _indicators(answers.target[first].astype(np.intp), classes)
        return cls(
            level,
            pairs,
            origin,
            by_group @ (size > 0).astype(float),
            by_group @ size,
            (by_group @ total).tocsr(),
            by_group @ squares,
            by_group @ within,
            coincidences,
            together,
            float(within @ (1 / np.maximum(size, 1))),
            prevalence,
            *_pair_sums(points, item, answers.source[rows], pairs),
        )

    def merge(self, other: AgreementSums) -> AgreementSums:
        """The sums of both blocks, which share no item."""
        if other.count.any() and not self.count.any():  # an origin needs answers
            return other.merge(self)
        if shift := other.origin - self.origin:
            total = other.total.toarray()[:, 0]
            other = replace(
                other,
                total=sparse.csr_array((total + shift * other.count)[:, None]),
                squares=other.squares + shift * (2 * total + shift * other.count),
            )
        names = [f.name for f in fields(self) if f.name not in ("level", "pairs", "origin")]
        return replace(self, **{n: getattr(self, n) + getattr(other, n) for n in names})

    def finish(
        self, sources: Sequence[Hashable], classes: Sequence[Any], delta: float
    ) -> Agreement | None:
        """None where alpha is undefined: no item is shared, or all answers are the same."""
        groups = np.flatnonzero(self.count)
        ratio = self._disagreement(self.count > 0)
        if np.isnan(ratio):
            return None
        without = np.array([self._disagreement(np.arange(GROUPS) != g) for g in groups])
        low, high = -1.0, 1.0
        if not np.isnan(without).any():
            error = np.sqrt((len(groups) - 1) * without.var())
            margin = special.stdtrit(len(groups) - 1, 1 - delta / 2) * error
            # Rare disagreement is a count, whose error is even on the scale of logarithms.
            most = ratio * np.exp(min(margin / ratio, 2)) if ratio else 0.0
            # Items of a kind (all opposed, or agreed on a rare class) may be this common, unseen.
            unseen = 1 - (delta / 2) ** (1 / self.items.sum())
            low = max(1 - max(most, ratio + margin, ratio + 2 * unseen), -1.0)
            high = min(1 - ratio + max(margin, unseen), 1.0)
        return Agreement(
            1 - ratio,
            float(min(low, 1 - ratio)),
            float(high),
            self.level,
            int(self.items.sum()),
            self._kappas(sources),
            self._confused(classes),
            **self._unweighted(),
        )

    def _unweighted(self) -> dict[str, float]:
        """Raw agreement, Fleiss' kappa and AC1. Amounts and sets of tags have no standard ones."""
        if not self.prevalence.any():
            return {}
        raw, p = float(1 - self.unequal / self.items.sum()), self.prevalence / self.prevalence.sum()
        fleiss, gwet = float(p @ p), float((1 - p @ p) / (np.count_nonzero(p) - 1))
        return {
            "raw": raw,
            "fleiss_kappa": (raw - fleiss) / (1 - fleiss),
            "gwet_ac1": (raw - gwet) / (1 - gwet),
        }

    def _disagreement(self, groups: NDArray[np.bool_]) -> float:
        """1 - alpha over some of the groups."""
        count, total = self.count @ groups, groups.astype(float) @ self.total
        within, squares = self.within @ groups, self.squares @ groups
        if self.level == "ordinal":
            rank = np.cumsum(total) - (total + count) / 2
            cell = self.coincidences.tocoo()
            group, grade = np.divmod(cell.row, len(total))
            within = (cell.data * groups[group]) @ (rank[grade] - rank[cell.col]) ** 2 / 2
            squares, total = total @ rank**2, np.zeros(1)
        between = count * squares - total @ total
        return float(max(float(within), 0) * (count - 1) / between) if between > 0 else np.nan

    def _kappas(self, sources: Sequence[Hashable]) -> tuple[Kappa, ...]:
        kappas = []
        for k, (items, equal, distance) in enumerate(self.shared):
            first, second = self.margins[[2 * k, 2 * k + 1]].toarray()
            if chance := items * (first + second).sum() - 2 * first @ second:
                one, other = (sources[s] for s in self.pairs[k])
                kappa = float(1 - items * distance / chance)
                kappas.append(Kappa(one, other, int(items), float(equal / items), kappa))
        return tuple(sorted(kappas, key=lambda pair: -pair.items))

    def _confused(self, classes: Sequence[Any]) -> tuple[ConfusedPair, ...]:
        cell, width = self.coincidences.tocoo(), self.coincidences.shape[1]
        mixed = sparse.triu(
            sparse.csr_array((cell.data, (cell.row % width, cell.col)), (width,) * 2), 1
        )
        share = mixed.data / mixed.data.sum()
        # Rounded, so that ties do not fall by how the items were split into blocks.
        most = np.lexsort((mixed.col, mixed.row, -share.round(12)))[:CONFUSED]
        return tuple(
            ConfusedPair(classes[a], classes[b], int(self.together[a, b]), float(part))
            for a, b, part in zip(mixed.row[most], mixed.col[most], share[most], strict=True)
        )


def _first_answers(answers: Answers) -> NDArray[np.intp]:
    """Each source's first answer to each item, in the order of the items."""
    cell = answers.item * (answers.source.max(initial=0) + 1) + answers.source
    return np.unique(cell, return_index=True)[1]


def _on_shared_items(answers: Answers, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    item = answers.item[rows]
    return rows[np.bincount(item)[item] > 1]


def _pair_sums(
    points: sparse.csr_array, item: NDArray, source: NDArray, pairs: NDArray[np.intp]
) -> tuple[NDArray[np.float64], sparse.csr_array]:
    paired = np.unique(pairs)
    rows = np.flatnonzero(np.isin(source, paired))
    items, column = np.unique(item[rows], return_inverse=True)
    row_of = np.full((len(paired), len(items)), -1, np.int32)
    row_of[np.searchsorted(paired, source[rows]), column] = rows
    first, second = row_of[np.searchsorted(paired, pairs.T)]
    pair, _ = both = np.nonzero((first >= 0) & (second >= 0))
    one, other = points[first[both]], points[second[both]]
    distance = _norms(one - other)
    shared = [np.bincount(pair, each, len(pairs)) for each in (None, distance == 0, distance)]
    margins = _indicators(2 * pair, 2 * len(pairs)).T @ one
    margins += _indicators(2 * pair + 1, 2 * len(pairs)).T @ other
    return np.column_stack(shared), sparse.csr_array(margins)


def _indicators(codes: NDArray[np.intp], width: int) -> sparse.csr_array:
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(rows, width))


def _norms(points: sparse.csr_array) -> NDArray[np.float64]:
    return points.power(2) @ np.ones(points.shape[1])
