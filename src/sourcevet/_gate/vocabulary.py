"""Labels, sources and items that are blank, and labels that the accepted rows never use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sourcevet._gate.accepted import Accepted
from sourcevet._gate.reasons import BLANK, Mask, Part, Reason
from sourcevet._gate.shares import Peers
from sourcevet._table.rows import Rows
from sourcevet._vet.constants import MATTERS


@dataclass(frozen=True)
class Vocabulary:
    """`blanks` marks the old and the new rows that lack their label, their source and their item.

    `strange` holds the new labels or tags that are not accepted ones, indexed by their rows. Labels
    that only one accepted source uses tell how often an honest one brings its `own`.
    """

    blanks: dict[str, tuple[Mask, Mask]]
    blank_peers: Peers
    strange: pd.Series
    own: Mask
    own_peers: Peers

    @classmethod
    def of(cls, new: Rows, accepted: Accepted, level: float) -> Vocabulary:
        rows, old, classes = accepted.rows, accepted.whole, accepted.task.classes
        strange, own = new.y[:0], np.zeros(len(rows), bool)
        if len(classes):
            strange = new.y.explode().dropna()
            strange = strange[~strange.isin(classes)]
            used = rows.labels.reset_index(drop=True).explode().dropna()
            own[used.index[held_by_one(pd.factorize(used)[0], rows.source[used.index])]] = True
        gaps = {
            "labels": (old.y.isna(), new.y.isna()),
            "sources": (old.sources.isna(), new.sources.isin([BLANK])),
        }
        if old.items is not None and new.items is not None:
            gaps["items"] = old.items.isna(), new.items.isna()
        blanks = {role: (then.to_numpy(), now.to_numpy()) for role, (then, now) in gaps.items()}
        writers = Peers(accepted.writers.clip(min=0), level)
        return cls(blanks, writers, strange, own, Peers(rows.source, level))

    @cached_property
    def unknown(self) -> Mask:
        return np.isin(np.arange(len(self.blanks["labels"][1])), self.strange.index)

    def faults(self, part: Part) -> Iterator[Reason]:
        """Too few to stop a delivery are still told, once."""
        for role, (old, new) in self.blanks.items():
            blank = new[part.at]
            if not blank.any() or (role == "sources" and part.sources):
                continue
            many = blank.all() or self.blank_peers.exceeded(old, blank, MATTERS / 2)
            if many or (role == "labels" and not part.sources):
                kind = f"blank_{role}" if many else "some_blank_labels"
                yield Reason.of(kind, part.at[blank], old.mean(), blank.mean())
        unknown = self.unknown[part.at]
        many = self.own_peers.exceeded(self.own, unknown, MATTERS / 2)
        if many or (unknown.any() and not part.sources):
            names = self.strange[self.strange.index.isin(part.at)].value_counts().index[:10]
            kind, classes = (
                "unknown_labels" if many else "some_unknown_labels",
                tuple(names.tolist()),
            )
            yield Reason.of(kind, part.at[unknown], 0, unknown.mean(), classes=classes)


def held_by_one(codes: np.ndarray, source: np.ndarray) -> Mask:
    """Which rows have a code that no other source has."""
    sources = pd.Series(source).groupby(codes)
    return (sources.transform("min") == sources.transform("max")).to_numpy()
