"""What the majority's sampled rows say of each probe, beyond what per-source sums can hold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.probes import MISSES, ROWS, Probes
from sourcevet._filter.task import Opinion


@dataclass(frozen=True)
class Profile:
    """Attributes
    ----------
    chance
        The rate of misses in each probe when the labels are shuffled.
    landing, label_rows
        For each group of labels, the share of its rows that are misses in each probe, and how
        many rows that was measured on.
    relevance
        How much each column has to do with the rule's answer. It sums to 1.
    items
        How many different things the rows are.
    """

    chance: NDArray[np.float64]
    landing: NDArray[np.float64]
    label_rows: NDArray[np.float64]
    relevance: NDArray[np.float64]
    items: int

    @classmethod
    def of(
        cls,
        probes: Probes,
        groups: NDArray,
        opinion: Opinion,
        shuffled: Opinion,
        bins: NDArray,
        items: int,
    ) -> Profile:
        count = len(probes.task.groups)
        by_label = probes.of(probes.sums(groups, count, opinion, bins))
        guessed = probes.of(probes.sums(np.zeros_like(groups), 1, shuffled, bins))[:, 0]
        label_rows = by_label[ROWS, :, 0]
        overall = guessed[MISSES, 0] / guessed[ROWS, 0]
        relevance = np.array([_association(cells, opinion.lean, count) for cells in bins.T])
        return cls(
            (guessed[MISSES] + 5 * overall) / (guessed[ROWS] + 5),
            (by_label[MISSES] + 0.5 / count) / (label_rows[:, None] + 1),
            label_rows,
            relevance / max(relevance.sum(), 1e-9),
            items,
        )


def _association(cells: NDArray, lean: NDArray, groups: int) -> float:
    """Pearson's chi-square for a column's bins against the lean, less what chance gives."""
    table = np.bincount(cells.astype(np.intp) * groups + lean, minlength=256 * groups)
    table = table.reshape(-1, groups)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    free = (table.shape[0] - 1) * (table.shape[1] - 1)
    return max(0.0, float(((table - expected) ** 2 / expected).sum()) - free)
