"""Rows that were sent before, and rows repeated to fill a delivery.

Rows of coarse columns coincide, so each share is judged against the accepted rows' own. Where most
single rows coincide, runs of consecutive rows still do not.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from sourcevet._columns.shares import exceeds
from sourcevet._gate.accepted import Accepted
from sourcevet._gate.reasons import Mask, Part, Positions, Reason
from sourcevet._table.hashing import Hashes, column_hashes, mix, value_hashes
from sourcevet._table.kinds import as_number
from sourcevet._table.rows import Rows
from sourcevet._table.table import Block
from sourcevet._table.times import are_dates, as_times

RUNS = (1, 4, 16)
MOST_STRETCHES = 10
# The least excess share of repeats that stops a delivery.
LEAST_SHARE = 0.05
# Rows, or answers, that differ or coincide less often than this hardly ever do.
HARDLY = 0.01


@dataclass(frozen=True)
class Repeats:
    """A hash of each `old` row with its `source`, and of each `new` one, which may be `seen`."""

    old: Hashes
    source: Positions
    new: Hashes
    seen: Mask
    level: float
    _known: dict[int, tuple[Hashes, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, new: Rows, accepted: Accepted, level: float) -> Repeats:
        # Where sources share items, an equal answer is a repeat only from the same source.
        items = accepted.sample.items
        signed = items is not None and (items.duplicated().any() or not _copied(new, accepted))
        old, keys = _keys(new, accepted, signed)
        source = accepted.writers[old.index]
        return cls(old.to_numpy(), source, keys, _among(keys, old.to_numpy()), level)

    def can_tell(self) -> bool:
        if self.seen.mean() <= LEAST_SHARE:
            return True
        return any(self._accepted(run)[1] < 0.5 for run in self._lengths(len(self.new)))

    def faults(self, part: Part) -> Iterator[Reason]:
        again = pd.Index(self.new[part.at]).duplicated()
        for test, rows in ((self._sent_before, self.seen[part.at]), (self._padded, again)):
            if rows.mean() > LEAST_SHARE:
                found = (test(part.at, run) for run in self._lengths(len(part.at)))
                for each in islice(filter(None, found), 1):
                    yield each._replace(finding=replace(each.finding, sources=part.sources))

    def _lengths(self, rows: int) -> Iterator[int]:
        """The runs to try, up to the first that seldom coincide."""
        for run in RUNS:
            if run <= min(rows, len(self.old)):
                yield run
                if self._accepted(run)[1] < HARDLY:
                    return

    def _accepted(self, run: int) -> tuple[Hashes, float]:
        """Their runs, source after source, and the share that coincide with another."""
        if run not in self._known:
            runs = _runs_of(self.old[np.argsort(self.source, kind="stable")], run)
            self._known[run] = runs, float(pd.Index(runs).duplicated(keep=False).mean())
        return self._known[run]

    def _sent_before(self, at: Positions, run: int) -> Reason | None:
        old, then = self._accepted(run)
        seen = self.seen[at] if run == 1 else _among(_runs_of(self.new[at], run), old)
        return self._reason("sent_before", at, seen, then, run) if then < 0.5 else None

    def _padded(self, at: Positions, run: int) -> Reason | None:
        again = pd.Index(_runs_of(self.new[at], run)).duplicated()
        # Coincidences grow with the rows, so they are counted in stretches of the same length.
        old, rows = self._accepted(run)[0], len(again)
        starts = np.unique(np.linspace(0, max(0, len(old) - rows), MOST_STRETCHES).astype(int))
        then = np.median([pd.Index(old[at : at + rows]).duplicated().mean() for at in starts])
        if rows > len(old):  # and at most in proportion to the rows
            then = min(1, then * rows / len(old))
        return self._reason("padded", at, again, float(then), run)

    def _reason(self, kind: str, at: Positions, held: Mask, then: float, run: int) -> Reason | None:
        apart = held[::run]  # runs that overlap are no separate evidence
        accepted = len(self.old) // run
        if not exceeds(
            held.mean() * len(apart), len(apart), then * accepted, accepted, LEAST_SHARE, self.level
        ):
            return None
        rows = at[np.convolve(held, np.ones(run)) > 0]
        return Reason.of(kind, rows, then, held.mean(), numbers={"run": run})


@dataclass(frozen=True)
class _Keys:
    pieces: list[pd.Series]

    def merge(self, other: _Keys) -> _Keys:
        return _Keys(self.pieces + other.pieces)


def _keys(new: Rows, accepted: Accepted, signed: bool) -> tuple[pd.Series, Hashes]:
    """The accepted rows', by position, and the new. `signed` ones have source, not label."""
    schema, times = accepted.schema, accepted.whole.times
    dates = times is not None and are_dates(times)

    def of(rows: Rows, features: Hashes) -> Hashes:
        keys = features if rows.items is None else mix(features + column_hashes(rows.items))
        if times is not None and new.times is not None:  # rows that differ in time are no copies
            keys = mix(keys + value_hashes(pd.Series(as_times(rows.times, dates))))
        if signed:
            return mix(keys + column_hashes(rows.sources), 1)
        if accepted.task == "regression":
            return mix(keys + value_hashes(pd.Series(as_number(rows.y).astype(np.float32))), 1)
        labels = (
            rows.y
            if accepted.task == "multilabel"
            else pd.Series(accepted.labels.get_indexer(rows.y))
        )
        return mix(keys + column_hashes(labels), 1)

    def of_block(block: Block) -> _Keys:
        features = schema.identity(block.rows.X) if schema.ignored else block.hashes
        return _Keys([pd.Series(of(block.rows, features), block.rows.y.index)])

    old = accepted.table.reduce(of_block, "Looking for repeats").pieces
    return pd.concat(old), of(new, schema.identity(new.X))


def _among(keys: Hashes, old: Hashes) -> Mask:
    """Only the few are put in a hash table."""
    return pd.Index(keys).isin(old[pd.Index(old).isin(keys)])


def _copied(new: Rows, accepted: Accepted) -> bool:
    """Whether old items come again with hardly a label changed, as no second opinion would."""
    assert new.items is not None
    known = new.items.isin(accepted.whole.items).to_numpy()
    if not known.any():
        return False
    old, keys = _keys(new, accepted, False)
    same = _among(keys, old.to_numpy())
    return bool(same[known].mean() > 1 - HARDLY and known.sum() > 1 / HARDLY)


def _runs_of(keys: Hashes, run: int) -> Hashes:
    """A hash of each `run` consecutive keys."""
    runs = keys[run - 1 :]
    for back in range(1, run):
        runs = runs * np.uint64(1_000_003) + keys[run - 1 - back :][: len(runs)]
    return runs
