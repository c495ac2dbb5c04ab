"""Votes as sparse matrices, by which a law's table is summed over each part."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._crowd.answers import Codes, Votes


@dataclass(frozen=True)
class Tally:
    """Votes of one `cell` have one likelihood. `cells` has a key for each, in rising order.

    A voice is a source or a group of copies. All that it says of one part is a `ballot`, whose
    votes each have a `share` of one.
    """

    votes: Votes
    cell: Codes
    cells: Codes
    ballot: Codes
    share: NDArray[np.float32]

    @classmethod
    def of(cls, votes: Votes, voice: Codes, apart: float = 0.0) -> Tally:
        """Copies count `apart` to some degree, from 0 to 1."""

        def shared(source: Codes) -> tuple[Codes, NDArray]:
            ballot = pd.factorize(votes.part * len(voice) + source)[0]
            return ballot, 1 / np.bincount(ballot).astype(np.float32)[ballot]

        ballot, share = shared(voice[votes.source])
        if apart and (voice != np.arange(len(voice))).any():
            share += apart * (shared(votes.source)[1] - share)
        cell = cells = np.arange(len(ballot))
        if votes.classes:
            rater = votes.question[votes.part] * len(voice) + votes.source
            cell, cells = pd.factorize(rater * votes.classes + votes.value, sort=True)
        return cls(votes, cell, cells, ballot, share)

    @cached_property
    def by_part(self) -> sparse.csr_array:
        places = self.votes.part, self.cell
        return sparse.csr_array((self.share, places), (self.votes.parts, len(self.cells)))

    @cached_property
    def voices(self) -> NDArray:
        """How many answer each part."""
        return np.bincount(self.votes.part, self.share, self.votes.parts).round()

    @cached_property
    def named(self) -> tuple[Codes, Codes, NDArray]:
        """Each cell's source, question and value."""
        vote = np.empty(len(self.cells), np.intp)
        vote[self.cell] = np.arange(len(self.cell))
        votes = self.votes
        return votes.source[vote], votes.question[votes.part[vote]], votes.value[vote]

    @property
    def source(self) -> Codes:
        return self.named[0]

    @cached_property
    def rater(self) -> Codes:
        """By cell, a number for its source and question."""
        source, question, _ = self.named
        return pd.factorize(question * (source.max() + 1) + source)[0]

    @cached_property
    def given(self) -> NDArray[np.bool_]:
        """By cell and class, whether that is the one given."""
        return self.named[2][:, None] == np.arange(self.votes.classes)

    def vote(self, say: NDArray) -> NDArray[np.float32]:
        """By class and part, its share of the votes, where each source has its `say`."""
        return shares_of(self.sums(self.given * say[self.source, None].astype(np.float32)), 0)

    def counts(self, belief: NDArray) -> NDArray:
        """By cell, the sum over its votes of a `belief` whose last axis is the parts.

        That axis is last because NumPy is far quicker across few long rows than many short ones.
        """
        sums = self.by_part.T @ belief.reshape(-1, self.votes.parts).T
        return sums.reshape(-1, *belief.shape[:-1])

    def sums(self, table: NDArray) -> NDArray:
        """A `table` by cell, summed over each part's votes. The parts come last."""
        sums = self.by_part @ table.reshape(len(table), -1)
        return np.ascontiguousarray(sums.T).reshape(*table.shape[1:], -1)

    def own(self, table: NDArray) -> NDArray:
        """A `table` of cells by columns, summed over the ballot of each vote, which comes last."""
        own = table.take(self.cell, 0)
        if len(at := np.flatnonzero(np.bincount(self.ballot)[self.ballot] > 1)):
            ballot = pd.factorize(self.ballot[at])[0]
            own[at] = grouped(ballot, self.share[at, None] * own[at])[ballot]
        return own.T


def grouped(group: Codes, values: NDArray, groups: int | None = None) -> NDArray:
    """The sums of rows of `values` in each group."""
    rows, groups = len(group), groups or group.max(initial=0) + 1
    each = sparse.csc_array(
        (np.ones(rows, values.dtype), group, np.arange(rows + 1)), (groups, rows)
    )
    return (each @ values.reshape(rows, np.prod(values.shape[1:], dtype=int))).reshape(
        groups, *values.shape[1:]
    )


def softmax(scores: NDArray) -> NDArray:
    """Normalise the exponentials along the first axis, in place."""
    scores -= scores.max(0)
    np.exp(scores, out=scores)
    scores /= scores.sum(0)
    return scores


def shares_of(values: NDArray, axis: int) -> NDArray:
    return values / np.maximum(values.sum(axis, keepdims=True), 1e-30)
