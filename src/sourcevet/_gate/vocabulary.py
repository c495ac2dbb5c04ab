"""Labels, sources and items that are blank, and labels that are unknown or all the same."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sourcevet._columns import Groups
from sourcevet._gate.accepted import Accepted
from sourcevet._gate.reasons import BLANK, Mask, Part, Positions, Reason
from sourcevet._table.rows import Rows

# The least excess share of blank or unknown labels that stops a delivery.
LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Vocabulary:
    """`level` is the chance of a false stop that each test may have."""

    new: Rows
    accepted: Accepted
    level: float

    @cached_property
    def readable(self) -> Mask:
        """The new rows whose labels can be judged."""
        known = self.new.y.notna().to_numpy() & (self.accepted.task is not None)
        return known & ~np.isin(np.arange(len(self.new)), self._strange.index)

    def faults(self, part: Part) -> Iterator[Reason]:
        """Too few to stop a delivery are still told, once."""
        for role, (old, new) in self._blanks.items():
            blank = new[part.at]
            if not blank.any() or (role == "sources" and part.sources):
                continue
            many = blank.all() or self._exceeds(self.accepted.writers.clip(min=0), old, blank)
            if many or (role == "labels" and not part.sources):
                kind = f"blank_{role}" if many else "some_blank_labels"
                yield Reason.of(
                    kind, part.at[blank], old.mean(), blank.mean(), sources=part.sources
                )
        if (unknown := np.isin(part.at, self._strange.index)).any():
            many = self._exceeds(self._sampled, self._held_by_one, unknown)
            names = self._strange[self._strange.index.isin(part.at)].value_counts().index[:10]
            where = {"classes": tuple(names.tolist()), "sources": part.sources}
            if many or not part.sources:
                kind = "unknown_labels" if many else "some_unknown_labels"
                yield Reason.of(kind, part.at[unknown], 0, unknown.mean(), **where)

    def one_label(self) -> Reason | None:
        """Whether all new labels are the same, as no accepted source's are."""
        at = np.flatnonzero(self.readable)
        if not len(at) or (labels := self.new.y.iloc[at]).nunique() > 1:
            return None
        old = self.accepted.sample.y.isin(labels.iloc[:1]).to_numpy()
        if not self._exceeds(self._sampled, old, np.ones(len(at) - 1, bool), least=1):
            return None
        return Reason.of("one_label", at, old.mean(), 1, classes=tuple(labels.iloc[:1].tolist()))

    def _exceeds(self, source: Positions, old: Mask, new: Mask, least: float = LEAST_SHARE) -> bool:
        peers = np.arange(source.max() + 2) <= source.max()
        groups = Groups(
            np.append(source, [len(peers) - 1] * len(new)).astype(np.intp),
            peers,
            ~peers,
            self.level,
        )
        return bool(groups.exceeding(groups.count(np.append(old, new)), least)[0].any())

    @cached_property
    def _sampled(self) -> Positions:
        return self.accepted.writers[self.accepted.sample.y.index]

    @cached_property
    def _blanks(self) -> dict[str, tuple[Mask, Mask]]:
        old, new = self.accepted.whole, self.new
        gaps = {"labels": (old.y.isna(), new.y.isna())}
        gaps["sources"] = old.sources.isna(), new.sources.isin([BLANK])
        if old.items is not None and new.items is not None:
            gaps["items"] = old.items.isna(), new.items.isna()
        return {role: (then.to_numpy(), now.to_numpy()) for role, (then, now) in gaps.items()}

    @cached_property
    def _strange(self) -> pd.Series:
        """The new labels or tags that are not accepted ones, indexed by their rows."""
        if not len(self.accepted.labels):
            return self.new.y[:0]
        labels = self.new.y.explode().dropna()
        return labels[~labels.isin(self.accepted.labels)]

    @cached_property
    def _held_by_one(self) -> Mask:
        """Accepted rows with a label that no other source has: an honest one may bring its own."""
        used = self.accepted.sample.y.reset_index(drop=True).explode().dropna()
        sources = pd.Series(self._sampled[used.index]).groupby(pd.factorize(used)[0])
        own = (sources.transform("nunique") == 1).to_numpy() & (len(pd.unique(self._sampled)) > 2)
        return np.isin(np.arange(len(self._sampled)), used.index[own])
