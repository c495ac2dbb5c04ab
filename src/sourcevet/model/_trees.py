"""Boosted trees as plain arrays, and how they are applied."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees, end to end.

    Tree t starts at node `roots[t]` and adds to score t modulo the number of scores. A node whose
    `column` is -1 is a leaf worth `value`. Any other sends a row `left` if its column is at most
    `value`, or is missing and `missing_left`, and otherwise `right`. Trees read a category as its
    entry in `ranks`, which holds the levels of all category columns, end to end.
    """

    baseline: NDArray[np.float64]
    ranks: NDArray[np.float64]
    roots: NDArray[np.int32]
    column: NDArray[np.int32]
    value: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    left: NDArray[np.int32]
    right: NDArray[np.int32]

    def scores(self, dense: NDArray[np.float64], level_counts: list[int]) -> NDArray[np.float64]:
        return self.walk(ranked(dense, level_counts, self.ranks))

    def walk(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """The scores of rows whose categories are already ranked."""
        columns = np.ascontiguousarray(table.T)
        scores = np.repeat(self.baseline[:, None], len(table), axis=1)
        everyone = np.arange(len(table))
        for tree, root in enumerate(self.roots):
            score, pending = scores[tree % len(scores)], [(root, everyone)]
            while pending:
                node, rows = pending.pop()
                if self.column[node] < 0:
                    score[rows] += self.value[node]
                elif len(rows):
                    values, limit = columns[self.column[node]].take(rows), self.value[node]
                    left = ~(values > limit) if self.missing_left[node] else values <= limit
                    pending.append((self.left[node], rows.compress(left)))
                    pending.append((self.right[node], rows.compress(~left)))
        return scores.T

    def first(self, trees: int) -> Trees:
        """So many of the trees, without the nodes of the others."""
        end = np.append(self.roots, len(self.column))[trees]
        names = ("column", "value", "missing_left", "left", "right")
        nodes = {name: getattr(self, name)[:end] for name in names}
        return replace(self, roots=self.roots[:trees], **nodes)

    def scaled(self, factor: float, shift: float = 0.0) -> Trees:
        value = np.where(self.column < 0, factor * self.value, self.value)
        return replace(self, baseline=factor * self.baseline + shift, value=value)


def ranked(
    dense: NDArray[np.float64], level_counts: list[int], ranks: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Replace the category codes, which are the last columns, by their ranks."""
    if not level_counts:
        return dense
    numbers, codes = np.split(dense, [dense.shape[1] - len(level_counts)], axis=1)
    places = np.nan_to_num(codes + np.cumsum([0, *level_counts[:-1]]), nan=-1).astype(np.intp)
    return np.hstack([numbers, np.append(ranks, np.nan)[places]])
