"""Accepted and new rows as one table of numbered groups, with the accepted ones first."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._gate.accepted import Accepted, sample_of
from sourcevet._gate.reasons import UNNAMED, Mask
from sourcevet._table.coding import Coded, Coder
from sourcevet._table.hashing import mix
from sourcevet._table.rows import Rows, join
from sourcevet._table.table import Block
from sourcevet._vet.reference import Roles

# Fewer than three sources are dealt into this many parts, so that each has others to compare with.
PARTS = 8


@dataclass(frozen=True)
class Joined:
    """All `rows`, with the new ones at their own positions, and a `sample` of them.

    `names` are the new groups'. `earlier` is, by group, the accepted one of the same source, or -1.
    `labelled` is by new row: one that is not has a placeholder for its label.
    """

    rows: Rows
    sample: Rows
    names: list[Hashable]
    earlier: NDArray[np.intp]
    labelled: Mask

    @classmethod
    def of(cls, new: Rows, labelled: Mask, accepted: Accepted) -> Joined:
        old, whole = accepted.sample, accepted.whole
        if new.items is not None and whole.items is not None:
            # Accepted answers to the new items are their second opinion, in the sample or not.
            same = whole.items.isin(new.items.dropna()) & whole.sources.isin(old.sources.unique())
            same &= (
                whole.y.isin(accepted.labels)
                if accepted.task != "multilabel" and len(accepted.labels)
                else whole.usable
            )
            sampled = accepted.audit is None or accepted.audit.keep is None
            old = whole.take(np.union1d(old.y.index, np.flatnonzero(same & sampled)))
        group, owners = _accepted_groups(old)
        codes, names = pd.factorize(new.sources)
        first = pd.Series(np.arange(len(owners)), owners).groupby(level=0, sort=False).min()
        earlier = np.append(first.to_numpy(), -1)[first.index.get_indexer(names)]
        earlier = np.append(np.full(len(owners), -1), np.where(names.isin([UNNAMED]), -1, earlier))

        placeholder = old.y.iloc[np.zeros(len(new), np.intp)].set_axis(new.y.index)
        y = new.y.where(labelled, placeholder).astype(
            old.y.dtype if len(accepted.labels) else float
        )
        new = replace(new, y=y, sources=pd.Series(len(owners) + codes), times=None)
        old = replace(old, sources=pd.Series(group, old.y.index), times=None)
        old = old.indexed(old.y.index + len(new))
        drawn = sample_of(replace(accepted.table, rows=new), accepted.settings)[1]
        return cls(join([new, old]), join([old, drawn]), names.tolist(), earlier, labelled)

    @property
    def accepted(self) -> int:
        """How many groups are accepted."""
        return len(self.earlier) - len(self.names)

    def each(self) -> Grouping:
        """Every new source by itself."""
        peers = np.arange(len(self.earlier)) < self.accepted
        unnamed = np.append(np.zeros(self.accepted, bool), pd.Index(self.names).isin([UNNAMED]))
        roles = Roles.of_gate(peers, self.earlier, self.earlier >= 0, unnamed)
        return Grouping(self, np.arange(len(peers)), roles)

    def together(self) -> Grouping:
        """The delivery as one group. Pooling flattens a slope, so the peers are pooled too."""
        shares = np.bincount(self.rows.sources.iloc[: len(self.labelled)]) / len(self.labelled)
        pools = min(self.accepted, max(PARTS, round(self.accepted * float(shares @ shares))))
        group = np.append(np.arange(self.accepted) % pools, np.full(len(self.names), pools))
        peers = np.arange(pools + 1) < pools
        familiar = ~peers & (self.earlier[self.accepted :] >= 0).all()
        roles = Roles.of_gate(peers, np.full(pools + 1, -1), familiar, ~peers)
        return Grouping(self, group, roles)


@dataclass(frozen=True)
class Grouping:
    """For each group of the `joined` table, the `group` in which it is judged."""

    joined: Joined
    group: NDArray[np.intp]
    roles: Roles

    def code(self, coder: Coder, block: Block) -> Coded:
        return self.apply(coder(block))

    def apply(self, rows: Coded) -> Coded:
        """A source that was accepted before answers with the skill that it had."""
        earlier, known = self.joined.earlier[rows.source], self.joined.labelled
        labelled = np.append(known, known.any())[np.minimum(rows.position, len(known))]
        voice = np.where(earlier < 0, rows.source, earlier)
        return replace(rows.regrouped(self.group[rows.source], voice), labelled=labelled)


def _accepted_groups(rows: Rows) -> tuple[NDArray[np.intp], pd.Index]:
    """Each row's group, and each group's source. Sources that share items stay as they are."""
    codes, names = pd.factorize(rows.sources)
    if len(names) >= 3 or (
        len(names) > 1 and rows.items is not None and rows.items.duplicated().any()
    ):
        return codes, names
    parts, own = PARTS // len(names), rows.y.index.to_numpy().astype(np.uint64)
    part = (mix(Block(rows).item_keys(own)) % np.uint64(parts)).astype(np.intp)
    return codes * parts + part, names.repeat(parts)
