"""Answers that are classes, as a sparse matrix of items by (source, class given)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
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
        sources = len(voice)
        cells, cell = np.unique(answers.source * classes + answers.target, return_inverse=True)
        ballots, ballot, size = np.unique(
            answers.item * sources + voice[answers.source], return_inverse=True, return_counts=True
        )
        source, given = np.divmod(cells, classes)
        vote, width = (1 / size[ballot]).astype(np.float32), len(cells)
        ones, each = np.ones(width, np.float32), np.arange(width)
        return cls(
            classes,
            cells,
            source,
            given,
            ballot,
            ballots // sources,
            sparse.csr_array((vote, (answers.item, cell)), (answers.items, width)),
            sparse.csr_array((vote, (ballot, cell)), (len(ballots), width)),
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
