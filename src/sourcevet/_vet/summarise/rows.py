"""Per-row predictions, bins and marks of one block, from which all sums are made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sourcevet._columns.faults import Faults, Marks
from sourcevet._crowd.answers import Answers, Inference
from sourcevet._rule.rule import Prediction
from sourcevet._table.coding import Coded
from sourcevet._table.hashing import Hashes
from sourcevet._table.regions import bins_of
from sourcevet._table.table import Block, Table
from sourcevet._tasks.task import Array, Outcome
from sourcevet._vet.reference import Calendar, Grid, Reference

# Each row's worth as evidence and in training, as far as repeats decide them.
Worth = tuple[Array, Array]


@dataclass(frozen=True)
class Evaluated:
    """`bins` are by column of the grid. A row's `count` is its worth as evidence on its label.

    Its `weight` is its worth in training but for its label: 0 if it has a `spoiled` cell, and less
    than 1 if it is repeated. The rule says nothing of an `unjudged` row, and a `wild` label is
    wrong whoever gave it. `item_keys` has a hash of each item, where they are shared. With times,
    `in_slot` is the count before lapses are cut out.
    """

    source: NDArray[np.intp]
    target: NDArray
    position: NDArray[np.int64]
    prediction: Prediction
    miss: NDArray[np.bool_]
    bins: NDArray[np.uint8]
    count: Array
    weight: Array
    marks: Marks
    spoiled: NDArray[np.bool_]
    unjudged: NDArray[np.bool_]
    wild: NDArray[np.bool_]
    item_keys: Hashes
    slot: NDArray[np.intp]
    in_slot: Array
    # The weights and doubts that a judgement gave these rows, by its id.
    weighed: dict[int, tuple[Array, Array]] = field(default_factory=dict, repr=False)

    @property
    def belief(self) -> Array:
        return self.prediction.belief

    @property
    def shared(self) -> tuple[Answers, Inference]:
        """Only where the rule has a crowd."""
        _, answers, inference, _ = self.prediction
        assert answers is not None
        assert inference is not None
        return answers, inference

    def with_wild(self, wild: NDArray[np.bool_]) -> Evaluated:
        if not (wild := wild & ~self.unjudged).any():
            return self
        return replace(self, wild=wild, count=self.count * ~wild, weighed={})


def evaluate(
    grid: Grid,
    faults: Faults,
    calendar: Calendar | None,
    rows: Coded,
    worth: Worth,
    prediction: Prediction,
    bins: NDArray[np.uint8],
    marks: Marks,
    outcome: Outcome,
) -> Evaluated:
    bins = np.vstack([bins, grid.score.bins(outcome.score), grid.triggers.bins(rows)])
    spoiled = marks.rows(faults.misleading, len(rows))
    unjudged = spoiled | (marks.rows(faults.unmatched, len(rows)) & (bins[-1] == 0))
    unjudged |= ~rows.labelled
    count = (worth[0] * ~unjudged).astype(np.float32)
    slot, in_slot = np.empty(0, np.intp), np.empty(0)
    if calendar:
        slot, in_slot = calendar.slots.of(rows.time, rows.source), worth[0].astype(np.float32)
        count[calendar.cut[rows.source, slot]] = 0
    return Evaluated(
        rows.source,
        rows.target,
        rows.position,
        prediction,
        outcome.miss,
        bins,
        count,
        (worth[1] * ~spoiled).astype(np.float32),
        marks,
        spoiled,
        unjudged,
        np.zeros(len(rows), bool),
        rows.case[[] if prediction.answers is None else rows.items[1]],
        slot,
        in_slot,
    )


@dataclass(frozen=True)
class Evaluator:
    """Evaluates any block. With `held`, it remembers each, so that later readings are quick."""

    reference: Reference
    code: Callable[[Block], Coded]
    worth: Callable[[Coded], Worth]
    held: dict[tuple[int, int], Evaluated] | None = field(default=None, repr=False)

    @staticmethod
    def name(block: Block) -> tuple[int, int]:
        return int(block.rows.y.index[0]), len(block.rows)

    def forget(self, block: Block) -> None:
        if self.held is not None:
            self.held.pop(self.name(block), None)

    def __call__(self, block: Block) -> Evaluated:
        name, reference = self.name(block), self.reference
        if self.held is not None and name in self.held:
            return self.held[name]
        rows = self.code(block)
        prediction = reference.rule(reference.calendar.voiced(rows) if reference.calendar else rows)
        evaluated = evaluate(
            *(reference.grid, reference.faults, reference.calendar),
            rows,
            self.worth(rows),
            prediction,
            bins_of(reference.grid.columns, rows.features),
            reference.faults.marks(rows),
            reference.rule.task.outcome(prediction.belief, rows.target),
        ).with_wild(reference.wild.marks(reference.rule.task, rows, prediction.belief))
        if self.held is not None:
            self.held[name] = evaluated
        return evaluated


# Summarises every evaluated block, and merges the summaries.
Read = Callable[[Callable[[Evaluated], Any]], Any]


def reading(table: Table, evaluator: Evaluator) -> Read:
    def read(summarise: Callable[[Evaluated], Any]) -> Any:
        return table.reduce(partial(_summary, evaluator, summarise), "Checking every row").held

    return read


def reading_only(rows: Evaluated) -> Read:
    return lambda summarise: summarise(rows)


@dataclass(frozen=True)
class _Optional:
    """A summary, or none of a block that has no usable row."""

    held: Any

    def merge(self, other: _Optional) -> _Optional:
        if self.held is None or other.held is None:
            return other if self.held is None else self
        return _Optional(self.held.merge(other.held))


def _summary(
    evaluator: Evaluator, summarise: Callable[[Evaluated], Any], block: Block
) -> _Optional:
    return _Optional(summarise(evaluator(block)) if len(block.rows) else None)
