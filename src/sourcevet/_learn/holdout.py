"""Hold rows out so that none is learned from, and no source decides which of another's count."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._audit import audit
from sourcevet._errors import InputError, option
from sourcevet._learn.wrapping import take_as_given
from sourcevet._result import Audit, Finding, NoMajorityError
from sourcevet._table.hashing import column_hashes, mix, occurrences, uniform, value_hashes
from sourcevet._table.kinds import as_days
from sourcevet._table.rows import Rows
from sourcevet._table.schema import Schema
from sourcevet._wording import listing, quote

_SHARED = "Which good sources labelled an item does not depend on how hard the item is."
_ITEMS = f"Rows of one item were held out together, and count once for each source. {_SHARED}"
_COPIES = (
    "Identical rows are copies of one item: they were held out together, and count once for each "
    f"source. If they are separate cases, give each row an item id of its own. {_SHARED}"
)
_IDS = (
    "Rows with the same {columns} are one case: they were held out together, and count once for "
    "each source. The risk is that on a new case. " + _SHARED
)
_MULTIPLES = (
    "Each row is there {times} times, as after a join: the copies were held out together, and "
    "count once. Other identical rows are separate cases."
)
_COINCIDENCES = (
    "Identical rows are separate cases, since the features are coarse enough to coincide. If they "
    "are copies, say so with item ids."
)
_COMMON = (
    "Rows that most sources send again and again are separate cases, and count as often as they "
    "occur. If they are copies, say so with item ids."
)


@dataclass(frozen=True)
class Holdout:
    """`hidden` rows are neither audited nor trained on, and the `drawn` among them are scored.

    `case` has a code for each row, shared by the rows of one item or id and by copies. The drawn
    rows are in random order.
    """

    hidden: NDArray[np.bool_]
    drawn: NDArray[np.intp]
    case: NDArray[np.intp]
    assumptions: tuple[str, ...] = ()

    @classmethod
    def nothing(cls, rows: int) -> Holdout:
        return cls(np.zeros(rows, dtype=bool), np.arange(0), np.arange(rows))

    @classmethod
    def draw(cls, rows: Rows, schema: Schema, share: float, seed: int) -> Holdout:
        """Hold out `share` of each source's cases, by a coin that depends on the case alone."""
        usable, source = rows.usable, pd.factorize(rows.sources)[0]
        cases, identity = schema.cases, schema.identity(rows.X)
        keys = cases.keys(rows, identity, column_hashes(rows.sources))
        named, separate = cases.named(rows), cases.coinciding(identity)
        case, coin = pd.factorize(keys.case)[0], pd.Series(uniform(mix(keys.case, seed)))

        # Cases without an id are ranked within their source, which gives it exactly its share.
        rank = coin[usable & ~named].groupby(source[usable & ~named]).rank(method="dense")
        total = rank.groupby(source[rank.index]).transform("max")
        drawn = usable & named & (coin < share).to_numpy()
        drawn[rank.index] = rank <= np.minimum(np.floor(share * total + 0.5), total - 1)

        # A copy under another id would flatter a model too. A source's own ids overrule that.
        pattern = pd.factorize(keys.content)[0]
        ids = pd.Series(case).groupby([source, pattern]).transform("nunique").to_numpy()
        copied = np.isin(pattern, pattern[drawn & ~separate & (ids == 1)])
        hidden = usable & (np.isin(case, case[drawn]) | copied)

        of_ids = cases.id and _IDS.format(columns=listing(map(quote, cases.id.columns)))
        of_copies = _MULTIPLES.format(times=cases.multiple) if cases.multiple > 1 else _COPIES
        read_as = {
            of_ids or _ITEMS: case[named],
            of_copies: case[~named],
            _COINCIDENCES if cases.coincide else _COMMON: pattern[~named & separate],
        }
        assumptions = tuple(said for said, of in read_as.items() if len(pd.unique(of)) < len(of))
        row = mix(keys.case + column_hashes(rows.sources)) + keys.content
        row += mix(occurrences(row, value_hashes(rows.y)))
        order = np.argsort(mix(row[drawn], seed))
        return cls(hidden, np.flatnonzero(drawn)[order], case, assumptions)

    def restore(self, found: Audit, rows: Rows) -> Audit:
        """Restate an audit of the rows that are not hidden in terms of all `rows`.

        A hidden row was not judged: it has no doubt, and the weight that is usual for its source.
        """
        if not self.hidden.any():
            return found
        position = np.flatnonzero(~self.hidden)
        keep = self._spread(found.keep, False)
        if not found.camps:
            keep |= self.hidden & ~rows.sources.isin(found.rejected).to_numpy()
            keep &= ~self._in_lapse(keep, rows, found.lapsed)
        weights = self._spread(found.weights, np.nan)
        if weights is not None:
            source = pd.factorize(rows.sources)[0]
            usual = pd.Series(weights).where(keep).groupby(source).transform("mean").fillna(1)
            weights = np.where(self.hidden, usual * keep, weights)
        sources = tuple(
            replace(s, examples=tuple(e._replace(row=int(position[e.row])) for e in s.examples))
            for s in found.sources
        )
        notes = [Finding("held_out", int(self.hidden.sum()))]
        if unseen := [s for s in rows.sources[self.hidden].unique().tolist() if s not in found]:
            notes.append(Finding("sources_held_out", sources=tuple(unseen)))
        return replace(
            found,
            sources=sources,
            keep=keep,
            weights=weights,
            doubt=self._spread(found.doubt, np.nan),
            expected=self._spread(found.expected, np.nan if found.task == "regression" else None),
        ).noting(*notes)

    def _spread(self, values: Any, fill: Any) -> Any:
        if values is None:
            return None
        spread = np.full(len(self.hidden), fill)
        spread[~self.hidden] = values
        return spread

    def _in_lapse(
        self, keep: NDArray[np.bool_], rows: Rows, lapsed: list[Any]
    ) -> NDArray[np.bool_]:
        """The hidden rows that are next in time to a dropped row of their source."""
        inside = np.zeros(len(rows), dtype=bool)
        if not lapsed or rows.times is None:
            return inside
        times = rows.times if rows.times.dtype.kind in "fiumM" else as_days(rows.times)
        table = pd.DataFrame({"time": times, "dropped": np.where(self.hidden, np.nan, ~keep)})
        table = table[rows.usable & rows.sources.isin(lapsed)].sort_values("time", kind="stable")
        dropped = table["dropped"].groupby(pd.factorize(rows.sources)[0][table.index])
        inside[table.index] = (dropped.ffill() == 1) | (dropped.bfill() == 1)
        return inside & self.hidden


def audit_shown(
    X: Any,
    y: Any,
    rows: Rows,
    holdout: Holdout,
    *,
    trusted: list[Hashable],
    gold: Any,
    **options: Any,
) -> Audit:
    """Audit the rows that are not held out, and let nothing about the others reach the audit.

    `rows` are `X` and `y` as they were read. The result covers all of them.
    """
    shown = rows
    if holdout.hidden.any():
        positions = np.flatnonzero(~holdout.hidden)
        X, shown = take_as_given(X, positions), rows.take(positions)
        trusted = _still_seen(trusted, rows, shown)
        if hasattr(gold, "items") and rows.items is not None:
            hidden = set(rows.items[holdout.hidden].dropna())
            gold = {item: label for item, label in gold.items() if item not in hidden} or None
    labels = shown.y
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):  # it may order the grades
        labels = labels.astype(y.dtype)
    try:
        found = audit(
            *(X, labels, shown.sources, shown.items, trusted or None),
            gold=gold,
            times=shown.times,
            **options,
        )
    except NoMajorityError as error:
        raise NoMajorityError(holdout.restore(error.audit, rows)) from None
    return holdout.restore(found, rows)


def _still_seen(trusted: list[Hashable], rows: Rows, shown: Rows) -> list[Hashable]:
    gone = set(rows.sources[rows.usable].unique()) - set(shown.sources[shown.usable].unique())
    seen = [source for source in trusted if source not in gone]
    if trusted and not seen:
        raise InputError(
            f"Every row of {listing(trusted)} was held out, so no trusted source is left to audit "
            f"by. Lower {option('certify')}, or trust a larger source."
        )
    return seen
