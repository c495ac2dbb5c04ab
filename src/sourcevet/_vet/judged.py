"""Read a block through the rule, into the few numbers a row from which all sums are made."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from sourcevet._crowd.answers import Answers, Inference
from sourcevet._result.finding import Region
from sourcevet._rule.rule import Rule, Ruling
from sourcevet._table.coding import Coded, Coder
from sourcevet._table.hashing import Hashes
from sourcevet._table.regions import Column, bins_of
from sourcevet._table.table import Block
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.calendar import Calendar, Timing
from sourcevet._vet.faults import Faults
from sourcevet._vet.piles import Repeats
from sourcevet._vet.triggers import Triggers


@dataclass(frozen=True)
class Grid:
    """The regions in which sources are compared: of `columns`, of the `score`, and of triggers."""

    columns: list[Column]
    score: Column
    triggers: Triggers

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each column's bins begin among all bins, and last, how many bins there are."""
        sizes = [column.size for column in (*self.columns, self.score)]
        return np.cumsum([0, *sizes, 1 + len(self.triggers.columns)])

    @cached_property
    def regions(self) -> tuple[list[Region | None], Array]:
        """Each region, None for those of the score, and a matrix of bins by regions."""
        regions: list[Region | None] = []
        blocks = []
        for column in (*self.columns, self.score):
            named, bins = zip(*column.regions(), strict=True)
            regions += [None] * len(named) if column is self.score else named
            blocks.append(np.array(bins, float).T)
        marked = np.eye(1 + len(self.triggers.columns))[:, 1:]
        return [*regions, *self.triggers.regions], block_diag(*blocks, marked)


@dataclass(frozen=True)
class Judged:
    """`bins` are by column of the grid. A row's `count` is its worth as evidence.

    Its `weight` is its worth in training but for its label: 0 if it is `faulty`, and less than 1
    if it is repeated. `item_keys` has a hash of each item, where they are shared.
    """

    source: NDArray[np.intp]
    target: NDArray
    position: NDArray[np.int64]
    ruling: Ruling
    bins: NDArray[np.uint8]
    count: Array
    weight: Array
    faulty: NDArray[np.bool_]
    item_keys: Hashes
    timing: Timing | None

    @classmethod
    def of(
        cls,
        task: Task,
        rows: Coded,
        ruling: Ruling,
        grid: Grid,
        bins: NDArray[np.uint8],
        repeats: tuple[Array, Array],
        faulty: NDArray[np.bool_],
        timing: Timing | None = None,
    ) -> Judged:
        score = task.opinion(ruling.belief, rows.target).score
        bins = np.vstack([bins, grid.score.bins(score), grid.triggers.bins(rows)])
        count, weight = ((each * ~faulty).astype(np.float32) for each in repeats)
        if timing:
            count[timing.cut] = 0
        keys = rows.item[[] if ruling.answers is None else rows.items[1]]
        return cls(
            rows.source,
            rows.target,
            rows.position,
            ruling,
            bins,
            count,
            weight,
            faulty,
            keys,
            timing,
        )

    @property
    def shared(self) -> tuple[Answers, Inference]:
        """Only where the rule has a crowd."""
        _, answers, inference, _ = self.ruling
        assert answers is not None
        assert inference is not None
        return answers, inference


@dataclass(frozen=True)
class Judge:
    """Judges any block. With `held`, it remembers each, so that later readings are quick."""

    coder: Coder
    rule: Rule
    grid: Grid
    repeats: Repeats | None
    faults: Faults
    held: dict[tuple[int, int], Judged] | None = field(default=None, repr=False)
    calendar: Calendar | None = None

    @staticmethod
    def name(block: Block) -> tuple[int, int]:
        return int(block.rows.y.index[0]), len(block.rows)

    def forget(self, block: Block) -> None:
        if self.held is not None:
            self.held.pop(self.name(block), None)

    def __call__(self, block: Block) -> Judged:
        name = self.name(block)
        if self.held is not None and name in self.held:
            return self.held[name]
        rows = self.coder(block)
        counts = (np.ones(len(rows)),) * 2 if self.repeats is None else self.repeats(rows)
        judged = Judged.of(
            self.rule.task,
            rows,
            self.rule(self.calendar.voiced(rows) if self.calendar else rows),
            self.grid,
            bins_of(self.grid.columns, rows.features),
            counts,
            self.faults.marks(rows),
            self.calendar.timing(rows, self.faults, counts[0]) if self.calendar else None,
        )
        if self.held is not None:
            self.held[name] = judged
        return judged
