"""The sample, and all that is known of it before there is a rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._columns import Faults, Gap, Groups, compare
from sourcevet._columns.faults import Marks
from sourcevet._columns.ranges import bulk_and_tame
from sourcevet._rule.rule import Trainer
from sourcevet._table.coding import Coded, Coder
from sourcevet._table.hashing import mix, value_hashes
from sourcevet._table.regions import Bins, bins_of, columns_of
from sourcevet._table.times import Slots
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.events import MOST_SUMS
from sourcevet._vet.fit.majority import answers_of
from sourcevet._vet.fit.near_copies import near_copies
from sourcevet._vet.judge.shift import DIFFERENT
from sourcevet._vet.reference import Calendar, Roles, Sources
from sourcevet._vet.summarise.rows import Worth
from sourcevet._vet.triggers import Triggers

MOST_SLOTS, SUMS_A_SLOT = 128, 16
# A fault in a column must be large as well as sure, so its tests need only this part of delta.
COLUMN_BUDGET = 0.1


@dataclass(frozen=True)
class Sample:
    """`bins` are by column of `columns` and row. `piled` rows may carry a trigger.

    `marks` says which rows the `faults` in the columns cover.
    """

    coder: Coder
    rows: Coded
    roles: Roles
    sizes: NDArray
    columns: list[Bins]
    bins: NDArray[np.uint8]
    triggers: Triggers
    piled: NDArray[np.bool_]
    worth: Worth
    faults: Faults
    marks: Marks
    calendar: Calendar | None
    delta: float

    @classmethod
    def of(
        cls,
        coder: Coder,
        trainer: Trainer,
        rows: Coded,
        roles: Roles,
        delta: float,
        clocks: Sequence[Array] = (),
    ) -> Sample:
        """A column that follows one of the `clocks` may change freely."""
        encoder, sources = coder.encoder, len(roles.peers)
        level = COLUMN_BUDGET * delta / np.count_nonzero(roles.tested)
        sizes, panel = (
            np.bincount(rows.source, None, sources),
            np.unique(rows.source, return_inverse=True)[1],
        )
        columns = columns_of(encoder, rows.features, panel, MOST_SUMS // (3 * sources))
        bins = bins_of(columns, rows.features)
        # Columns are compared on one row of each case. Without an id, a copy has the same label.
        label = trainer.task.group_of(rows.target)
        apart = value_hashes(rows.labels) * ~coder.schema.cases.named(rows.block)[rows.at]
        again = pd.Index(rows.case + mix(rows.source) + apart).duplicated()
        first = np.flatnonzero(~again) if again.any() else slice(None)
        cases = rows.take(first)
        groups = Groups(cases.source, roles.peers, roles.tested, level)
        gaps = {c.name: _gaps(groups, b[first], c.size) for c, b in zip(columns, bins, strict=True)}

        numeric = [at for at, name in enumerate(encoder.numbers) if encoder.kinds[name] == "number"]
        bulk, tame = bulk_and_tame(cases.features.dense[:, numeric], groups)
        # One more, without limits, stands for the sparse columns.
        ends = np.outer([-np.inf, np.inf], np.ones(rows.features.dense.shape[1] + 1))
        if trainer.task.discrete:  # amounts are rightly extreme where their features are
            ends[:, numeric] = bulk
        names, scores = _compared(coder, gaps), _label_scores(trainer.task, cases)
        clocks = [clock[first] for clock in clocks]
        amounts = trainer.task.level == "interval" and not trainer.shared
        triggers, faults = trainer.threads.map(
            call,
            [
                partial(Triggers.fit, encoder, cases, label[first], ends, sources),
                partial(
                    compare, cases, encoder, names, groups, scores, gaps, tame, clocks, amounts
                ),
            ],
        )
        piled = triggers.marks(triggers.bins(rows), rows.source, label) & rows.labelled
        faults, marks = _without_triggers(faults, rows, piled)

        unlike = np.any([each > DIFFERENT for each in gaps.values()] or [sizes < 0], axis=0)
        near = 1 / near_copies(
            encoder, rows, label, unlike & roles.tested & (rows.block.items is None)
        )
        evidence, weight = (np.minimum(each, near) for each in coder.worth(rows, sizes))
        known = columns, bins, triggers, piled, (evidence, weight), faults, marks
        return cls(coder, rows, roles, sizes, *known, None, delta)

    def with_periods(self, dates: bool) -> Sample:
        """With slots of time, whose search takes half of delta."""
        sources = len(self.sizes)
        count = 2 ** int(np.log2(np.clip(MOST_SUMS / (SUMS_A_SLOT * sources), 4, MOST_SLOTS)))
        slots = Slots.fit(self.rows.time, self.rows.source, sources, count, dates)
        calendar = Calendar(slots, np.zeros((sources, count + 1), bool))
        return replace(self, calendar=calendar, delta=self.delta / 2)

    @property
    def panel(self) -> Sources:
        """The sources that have rows in the sample."""
        return self.sizes > 0

    @property
    def site(self) -> NDArray[np.bool_]:
        """Which of the `columns` describe the source."""
        return np.isin([each.name for each in self.columns], self.coder.schema.site_columns)


def _gaps(groups: Groups, cells: NDArray[np.uint8], size: int) -> Array:
    """By source, the share of a column's values that surely lie elsewhere than the peers'."""
    counts = np.bincount(groups.of_row * size + cells, None, len(groups.peers) * size)
    counts, peers = counts.reshape(-1, size), groups.peers
    gaps = Gap.of(counts, peers, groups.level).size
    if (gaps[peers] > DIFFERENT).any():  # odd peers make the others look odd
        gaps = Gap.of(
            counts, peers & (gaps <= groups.median(gaps, groups.sizes)), groups.level
        ).size
    return gaps


def _compared(coder: Coder, binned: dict[str, Array]) -> list[str]:
    """The binned columns, and texts and ids, of which only gaps and piles can be seen."""
    schema = coder.schema
    return [
        name
        for name, kind in schema.kinds.items()
        if (name in binned or kind in ("text", "ignored"))
        and schema.roles.get(name) not in ("column_ignored", "column_empty")
    ]


def _label_scores(task: Task, rows: Coded) -> Array:
    """The label as a few numbers: its rank if it is an amount, or else its events."""
    if task.level == "interval":
        scores = 3 * pd.Series(rows.target).rank(pct=True).to_numpy()[:, None]
    else:
        scores = 2 * answers_of(task, rows.target)
    usual = scores[rows.labelled].sum(axis=0) / max(1, rows.labelled.sum())
    return (scores - usual) * rows.labelled[:, None]


def _without_triggers(
    faults: Faults, rows: Coded, piled: NDArray[np.bool_]
) -> tuple[Faults, Marks]:
    """A value that settles the label is a backdoor's trigger, and no stand-in for a missing one."""
    marks = faults.marks(rows)
    held, piles = (np.bincount(marks.fault, w, len(faults)) for w in (None, piled[marks.row]))
    if (2 * piles > held)[: len(faults.named)].any():
        spared = {
            (each.columns, each.cells)
            for each, share in zip(faults.named, piles / np.maximum(held, 1), strict=False)
            if share > 0.5 and each.kind not in ("mismatched_columns", "stuck_column")
        }
        named = [each for each in faults.named if (each.columns, each.cells) not in spared]
        faults = replace(faults, named=named)
        marks = faults.marks(rows)
    return faults, marks
