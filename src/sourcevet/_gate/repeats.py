"""Rows that were sent before, and rows repeated to fill a delivery.

Rows of coarse columns coincide, so each share is judged against the accepted rows' own. Where most
single rows coincide, runs of consecutive rows still do not.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from sourcevet._gate.accepted import Accepted
from sourcevet._gate.reasons import Mask, Part, Positions, Reason
from sourcevet._gate.shares import far_above, surely_above
from sourcevet._table.hashing import Hashes, column_hashes, mix
from sourcevet._table.kinds import as_number
from sourcevet._table.rows import Rows
from sourcevet._vet.constants import LEAST_NOISE, MATTERS

RUNS = (1, 4, 16)
MOST_STRETCHES = 10


@dataclass(frozen=True)
class Repeats:
    """A hash of each `old` row, source after source, and of each `new` one."""

    old: Hashes
    new: Hashes
    level: float
    _known: dict[int, tuple[Hashes, pd.Index, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, new: Rows, accepted: Accepted, level: float) -> Repeats:
        whole = accepted.whole
        # Where sources share items, an equal answer is a repeat only from the same source.
        signed = new.items is not None
        signed = signed and (accepted.rounds.teacher.shared or not _copied(new, accepted))
        old, keys = (_keys(rows, accepted, signed) for rows in (whole, new))
        source = pd.factorize(whole.sources)[0].astype(np.int16)  # which sorts in linear time
        return cls(old[np.argsort(source, kind="stable")], keys, level)

    @cached_property
    def _runs(self) -> list[int]:
        """The lengths of run to try, up to the first that seldom coincides."""
        rare = (at for at, run in enumerate(RUNS, 1) if self._accepted(run)[2] < LEAST_NOISE)
        return list(RUNS[: next(rare, len(RUNS))])

    def can_tell(self, rows: int) -> bool:
        return any(self._accepted(run)[2] < 0.5 and run <= rows for run in self._runs)

    def faults(self, part: Part) -> Iterator[Reason]:
        for test in (self._sent_before, self._padded):
            found = (
                test(part.at, run) for run in self._runs if run <= min(len(part.at), len(self.old))
            )
            if reason := next(filter(None, found), None):
                yield reason

    def _accepted(self, run: int) -> tuple[Hashes, pd.Index, float]:
        """Their runs, the distinct ones, and the share that coincide with another."""
        if run not in self._known:
            runs = _runs_of(self.old, run)
            codes, distinct = pd.factorize(runs)
            alone = np.count_nonzero(np.bincount(codes) == 1) / max(1, len(runs))
            self._known[run] = runs, pd.Index(distinct), 1 - alone
        return self._known[run]

    def _sent_before(self, at: Positions, run: int) -> Reason | None:
        _, distinct, then = self._accepted(run)
        runs = pd.Index(_runs_of(self.new[at], run))
        seen = runs.isin(distinct[distinct.isin(runs)])  # so that the smaller is the one hashed
        return self._reason("sent_before", at, seen, then, run) if then < 0.5 else None

    def _padded(self, at: Positions, run: int) -> Reason | None:
        again = pd.Index(_runs_of(self.new[at], run)).duplicated()
        if again.mean() <= MATTERS / 2:
            return None
        # Coincidences grow with the rows, so they are counted in stretches of the same length.
        old, rows = self._accepted(run)[0], len(again)
        starts = np.unique(np.linspace(0, max(0, len(old) - rows), MOST_STRETCHES).astype(int))
        then = np.median([pd.Index(old[at : at + rows]).duplicated().mean() for at in starts])
        if rows > len(old):  # Good and Turing: no more than the rows seen once can be new ones
            then = 1 - (1 - then) * len(old) / rows if then > 0 else 0
        return self._reason("padded", at, again, float(then), run)

    def _reason(self, kind: str, at: Positions, held: Mask, then: float, run: int) -> Reason | None:
        apart = held[::run]  # runs that overlap are no separate evidence
        if not far_above(held.mean(), then, MATTERS / 2):
            return None
        if not surely_above(apart.sum(), len(apart), then, len(self.old) // run, self.level):
            return None
        rows = at[np.convolve(held, np.ones(run)) > 0]
        return Reason.of(kind, rows, then, held.mean(), numbers={"run": run})


def _keys(rows: Rows, accepted: Accepted, signed: bool) -> Hashes:
    X = rows.X
    keys = accepted.coder.schema.identity(X) if X.shape[1] else np.zeros(len(rows), np.uint64)
    if rows.items is not None:
        keys = mix(keys + column_hashes(rows.items))
    if signed:
        return mix(keys + column_hashes(rows.sources), 1)
    if accepted.name == "regression":
        return mix(keys + pd.util.hash_array(as_number(rows.y).astype(np.float32) + 0.0), 1)
    return mix(keys + pd.util.hash_array(accepted.task.encode(rows.y).astype(np.int64)), 1)


def _copied(new: Rows, accepted: Accepted) -> bool:
    """Whether old items come again with hardly a label changed, as no second opinion would."""
    assert new.items is not None
    known = new.items.isin(accepted.whole.items).to_numpy()
    if not known.any():
        return False
    same = np.isin(_keys(new, accepted, False), _keys(accepted.whole, accepted, False))
    return bool(same[known].mean() > 1 - LEAST_NOISE and known.sum() > 1 / LEAST_NOISE)


def _runs_of(keys: Hashes, run: int) -> Hashes:
    """A hash of each `run` consecutive keys."""
    runs = keys[run - 1 :]
    for back in range(1, run):
        runs = runs * np.uint64(1_000_003) + keys[run - 1 - back :][: len(runs)]
    return runs
