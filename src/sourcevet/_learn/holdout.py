"""Hold rows out so that nothing held out is also learned from, and nothing is counted twice."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._arguments import own_stream
from sourcevet._result import Audit, Finding
from sourcevet._table.identity import could_coincide, identical_rows
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import Rows
from sourcevet._wording import count

_SHARED = "Which sources labelled an item does not depend on how hard the item is."
_ITEMS = f"Rows of one item were held out together and counted once. {_SHARED}"
_COPIES = (
    "Identical rows are copies of one item: they were held out together and counted once. If they "
    f"are separate cases, give each row an item id of its own. {_SHARED}"
)
_COINCIDENCES = (
    "Identical rows are separate cases, since the features are coarse enough to coincide. If they "
    "are copies, say so with item ids."
)


@dataclass(frozen=True)
class Holdout:
    """`hidden` rows are neither audited nor trained on. `counted` is one of them for each item."""

    hidden: NDArray[np.bool_]
    counted: NDArray[np.intp]
    assumptions: tuple[str, ...] = ()

    @classmethod
    def draw(cls, rows: Rows, kinds: dict[str, Kind], share: float, seed: int) -> Holdout:
        """Hold out `share` of each source's items. The labels' values play no part."""
        rng = own_stream(seed, "holdout")
        items, assumptions = _items(rows, kinds)
        sources = pd.factorize(rows.sources)[0]
        order = rng.permutation(np.flatnonzero(rows.usable))
        # A shared item counts for one of its sources only, which keeps the sources independent.
        owners = pd.Series(order[~pd.Series(items[order]).duplicated().to_numpy()])
        by_source = owners.groupby(sources[owners])
        wanted = np.floor(share * by_source.transform("size") + 0.5)
        counted = owners[by_source.cumcount() < wanted].to_numpy()
        # A source that would be hidden altogether gets one item back, so that it has a verdict.
        hidden = np.isin(items[order], items[counted])
        unseen = order[~np.isin(sources[order], sources[order[~hidden]])]
        returned = unseen[np.unique(sources[unseen], return_index=True)[1]]
        counted = np.sort(counted[~np.isin(items[counted], items[returned])])
        return cls(np.isin(items, items[counted]) & rows.usable, counted, assumptions)

    def restore(self, audit: Audit, rows: Rows) -> Audit:
        """Restate an audit of the rows that are not hidden in terms of all `rows`."""
        position = np.flatnonzero(~self.hidden)
        keep = np.zeros(len(rows), dtype=bool)
        keep[position] = audit.keep
        keep |= self.hidden & rows.sources.isin(rows.sources[keep].unique()).to_numpy()
        sources = tuple(
            replace(s, examples=tuple(e._replace(row=int(position[e.row])) for e in s.examples))
            for s in audit.sources
        )
        note = (
            f"The audit and its counts leave out {count(int(self.hidden.sum()), 'row')} held out "
            "for the certificate."
        )
        return replace(audit, sources=sources, keep=keep).noting(Finding.saying(note))


def _items(rows: Rows, kinds: dict[str, Kind]) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    """A code for each row's item, and what is assumed about those that repeat."""
    given = np.full(len(rows), -1) if rows.items is None else pd.factorize(rows.items)[0]
    unnamed = given < 0
    assumptions = [_ITEMS] if _repeats(given[~unnamed]) else []
    if not unnamed.any():
        return given, tuple(assumptions)
    twins = identical_rows(rows.X, kinds)
    if not _repeats(twins):
        return np.where(unnamed, len(rows) + twins, given), tuple(assumptions)
    if could_coincide(rows.X, kinds, twins):
        own = len(rows) + np.arange(len(rows))
        return np.where(unnamed, own, given), (*assumptions, _COINCIDENCES)
    # A copy of a row that has an item id belongs to that item.
    item_of = len(rows) + np.arange(len(rows))
    item_of[twins[~unnamed]] = given[~unnamed]
    return np.where(unnamed, item_of[twins], given), (*assumptions, _COPIES)


def _repeats(codes: NDArray) -> bool:
    return len(pd.unique(codes)) < len(codes)
