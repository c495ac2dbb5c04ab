"""What is fitted on the sample, and then applied to every block of rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from sourcevet._columns import Faults
from sourcevet._result.finding import Region
from sourcevet._rule.rule import Rule
from sourcevet._table.coding import Coded
from sourcevet._table.regions import Bins
from sourcevet._table.times import Slots
from sourcevet._tasks.task import Array
from sourcevet._vet.class_odds import ClassOdds
from sourcevet._vet.events import Events
from sourcevet._vet.levels import Levels
from sourcevet._vet.triggers import Triggers
from sourcevet._vet.wild import Wild

Sources = NDArray[np.bool_]


@dataclass(frozen=True)
class Grid:
    """The regions in which sources are compared: of `columns`, of the `score`, and of triggers."""

    columns: list[Bins]
    score: Bins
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


class Roles(NamedTuple):
    """Which sources may set what is usual (`peers`), and which are `tested` against that.

    In an audit all are both. At the gate the accepted are the peers, and a new source's `earlier`
    is the peer that holds its accepted rows, or -1. A source is `familiar` if a rule has learned
    from other rows of its own, and `exempt` if the rule is shown to fail on its rows. `trusted`
    sources are never rejected. A `mixed` one may hold the rows of several sites.
    """

    peers: Sources
    tested: Sources
    trusted: Sources
    earlier: NDArray[np.intp]
    familiar: Sources
    exempt: Sources
    mixed: Sources

    @classmethod
    def of_audit(cls, trusted: Sources) -> Roles:
        nobody = np.zeros(len(trusted), bool)
        return cls(~nobody, ~nobody, trusted, np.full(len(trusted), -1), nobody, nobody, nobody)

    @classmethod
    def of_gate(
        cls, peers: Sources, earlier: NDArray[np.intp], familiar: Sources, mixed: Sources
    ) -> Roles:
        nobody = np.zeros_like(peers)
        return cls(peers, ~peers, nobody, earlier, familiar, nobody, mixed)


class Covariance(NamedTuple):
    """How the residuals' sums in the bins vary together, by row, once some trends are taken out.

    `trends` is by bin: the sums that they give, for each unit of the residuals' total and moment.
    `whiten` takes what is left to its largest independent directions.
    """

    trends: Array
    matrix: Array
    whiten: Array


class Calendar(NamedTuple):
    """Each source's `slots` of time, and by source and slot, those that a round has `cut` out."""

    slots: Slots
    cut: NDArray[np.bool_]

    def voiced(self, rows: Coded) -> Coded:
        """In a lapse a source answers as another one, whose answers may still tell something."""
        if not self.cut.any():
            return rows
        lapsed = self.cut[rows.source, self.slots.of(rows.time, rows.source)]
        return rows.regrouped(rows.source, rows.source + len(self.cut) * lapsed)


@dataclass(frozen=True)
class Reference:
    """What the majority's rows and labels look like.

    `members` are the sources that the rule was fitted on, and `anchors` are those known to be good.
    `pooled_slope` is that of their rows as one source, where some source is mixed.
    The members cannot speak for the `lacking` classes, which at most one of them has.
    `relevance` is how much each column of the grid has to do with the rule, and `site` marks those
    that describe the source. `profiles` has, for each of three or more classes, the share of the
    rows that the rule gives it in each bin. `covariances` are without an offset, and without a
    slope too; `variance` is that of a residual, and `fold_effects` are what each fold's fit adds to
    one. `copies` is how many sources hold the average row, where their answers are not compared.
    """

    rule: Rule
    grid: Grid
    events: Events
    levels: Levels
    class_odds: ClassOdds | None
    pooled_slope: float
    faults: Faults
    wild: Wild
    relevance: Array
    profiles: Array
    site: NDArray[np.bool_]
    covariances: tuple[Covariance, ...]
    variance: float
    fold_effects: Array
    copies: float
    members: Sources
    anchors: Sources
    lacking: NDArray[np.intp]
    roles: Roles
    delta: float
    calendar: Calendar | None

    @property
    def level(self) -> float:
        """Each tested source's part of delta."""
        return self.delta / np.count_nonzero(self.roles.tested)

    @property
    def can_blame(self) -> bool:
        return len(self.members) > 2 or bool(self.anchors.any())

    @property
    def people(self) -> bool:
        """Whether the sources answer the same items, and so differ in skill as people do."""
        return self.rule.crowd is not None
