"""Answers that are classes, as a sparse matrix of items by (source, class given)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._crowd.answers import Answers


@dataclass(frozen=True)
class Tally:
    """Only the cells (source, class given) that occur are kept, so size follows the answers.

    A ballot is all that one voice says of one item, where a voice is a source or a group of
    copies. Its answers share one vote.
    """

    classes: int
    cells: NDArray[np.intp]
    source: NDArray[np.intp]
    given: NDArray[np.intp]
    ballot: NDArray[np.intp]
    ballot_item: NDArray[np.intp]
    by_item: sparse.csr_array
    by_ballot: sparse.csr_array
    by_source: sparse.csr_array
    by_given: sparse.csr_array

    @classmethod
    def of(cls, answers: Answers, classes: int, voice: NDArray[np.intp]) -> Tally:
        """`voice` numbers each source's voice."""
        sources, rows = len(voice), len(answers.item)
        cell, cells = pd.factorize(answers.source * classes + answers.target, sort=True)
        source, given = np.divmod(cells, classes)
        key = answers.item * sources + voice[answers.source]
        order = np.argsort(key, kind="stable")
        starts = np.flatnonzero(np.diff(key[order], prepend=-1, append=-1))
        size, ballot = np.diff(starts), np.empty(rows, np.intp)
        ballot[order] = np.repeat(np.arange(len(size)), size)
        entries = np.repeat(1 / size.astype(np.float32), size), cell[order]
        item_starts = np.r_[0, np.bincount(answers.item, minlength=answers.items).cumsum()]
        width = len(cells)
        ones, each = np.ones(width, np.float32), np.arange(width)
        return cls(
            classes,
            cells,
            source,
            given,
            ballot,
            answers.item[order[starts[:-1]]],
            sparse.csr_array((*entries, item_starts), (answers.items, width)),
            sparse.csr_array((*entries, starts), (len(size), width)),
            sparse.csr_array((ones, (source, each)), (sources, width)),
            sparse.csr_array((ones, (given, each)), (classes, width)),
        )

    @property
    def voices(self) -> NDArray[np.intp]:
        """How many voices answer each item."""
        return np.bincount(self.ballot_item, minlength=self.by_item.shape[0])

    def counts(self, belief: NDArray) -> NDArray:
        """Cells by classes: how often a cell's answer was given to an item of each class.

        `belief` is classes by items, as NumPy is far quicker across few long rows than short ones.
        """
        return self.by_item.T @ belief.T

    def own(self, table: NDArray) -> NDArray:
        """From a table of cells by classes, each cell's entry for the class that it gives."""
        return table[np.arange(len(table)), self.given]

    def sums(self, table: NDArray) -> NDArray:
        """Classes by items: a table of cells by classes, summed over each item's answers."""
        return np.ascontiguousarray((self.by_item @ table).T)

    def votes(self, say: NDArray) -> NDArray[np.float32]:
        """Classes by items: each class's share of the votes, where each source has its `say`."""
        weighed = self.by_given * say[self.source].astype(np.float32)
        votes = (weighed @ self.by_item.T).toarray()
        return votes / np.maximum(votes.sum(0), 1e-30)
