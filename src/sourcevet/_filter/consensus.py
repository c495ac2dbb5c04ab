"""One label for each shared item, from its answers weighed by their sources' records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._filter.answers import ballots_of
from sourcevet._filter.reading import Coded, Reading
from sourcevet._filter.reference import Reference
from sourcevet._filter.task import Ballots, Judge
from sourcevet._table.table import Block

MOST_CELLS = 4_000_000  # rows times classes, at a time


@dataclass(frozen=True)
class Consensus:
    """`voices` is 0 for a rejected source, whose answers do not count."""

    reading: Reading
    reference: Reference
    voices: NDArray[np.float64]
    judge: Judge

    @classmethod
    def fit(
        cls, reading: Reading, reference: Reference, sample: Coded, voices: NDArray
    ) -> Consensus:
        _, scores, ballots = next(_items(reference, sample, voices))
        return cls(reading, reference, voices, reference.rule.judge(scores, ballots, len(voices)))

    def __call__(self, block: Block) -> pd.DataFrame:
        rows, items, frames = self.reading.code(block), block.rows.items, [empty_consensus()]
        assert items is not None
        rows = rows.take(np.flatnonzero(items.loc[rows.position].notna()))
        for position, scores, ballots in _items(self.reference, rows, self.voices):
            label, confidence = self.judge(scores, ballots)
            found = {
                "label": self.reading.task.decode(label),
                "confidence": confidence,
                "answers": np.bincount(ballots.item),
            }
            frames.append(pd.DataFrame(found, pd.Index(items.loc[position], name="item")))
        return pd.concat(frames[1:] or frames)


def empty_consensus() -> pd.DataFrame:
    columns = {"label": np.empty(0, object), "confidence": np.empty(0), "answers": np.empty(0, int)}
    return pd.DataFrame(columns, pd.Index([], name="item"))


def _items(
    reference: Reference, rows: Coded, voices: NDArray
) -> Iterator[tuple[NDArray, list[NDArray], Ballots]]:
    """A part of the items at a time: the position of a row of each, their scores and ballots."""
    heard = np.flatnonzero(voices[rows.source] > 0)
    part = rows.item[heard] // 1_000 % (1 + len(heard) * reference.task.outputs // MOST_CELLS)
    for each in np.unique(part):
        some = rows.take(heard[part == each])
        first = some.take(np.flatnonzero(~pd.Series(some.item).duplicated()))
        yield (
            first.position,
            reference.learners.scores(first),
            ballots_of(reference.task, some, voices),
        )
