"""Labels that are blank, or that the accepted rows never use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sourcevet._gate.accepted import Accepted
from sourcevet._gate.reasons import Mask, Part, Reason
from sourcevet._gate.shares import Peers
from sourcevet._vet.constants import MATTERS


@dataclass(frozen=True)
class Vocabulary:
    """`strange` holds the new labels or tags that are not accepted ones, indexed by their rows.

    Labels that only one accepted source uses tell how often an honest one brings its `own`.
    """

    blank: Mask
    strange: pd.Series
    old_blank: Mask
    blank_peers: Peers
    own: Mask
    own_peers: Peers

    @classmethod
    def of(cls, y: pd.Series, accepted: Accepted, level: float) -> Vocabulary:
        rows, whole, classes = accepted.rows, accepted.whole, accepted.task.classes
        strange, own = y[:0], np.zeros(len(rows), bool)
        if len(classes):
            strange = y.explode().dropna()
            strange = strange[~strange.isin(classes)]
            used = rows.labels.reset_index(drop=True).explode().dropna()
            own[used.index[held_by_one(pd.factorize(used)[0], rows.source[used.index])]] = True
        blank = whole.y.isna().to_numpy()
        writer = pd.factorize(whole.sources, use_na_sentinel=False)[0] if blank.any() else 0 * blank
        peers = Peers(writer, level), Peers(rows.source, level)
        return cls(y.isna().to_numpy(), strange, blank, peers[0], own, peers[1])

    @property
    def unknown(self) -> Mask:
        return np.isin(np.arange(len(self.blank)), self.strange.index)

    def faults(self, part: Part) -> Iterator[Reason]:
        """Too few of either to stop a delivery are still told, once."""
        blank, unknown = self.blank[part.at], self.unknown[part.at]
        many = blank.all() or self.blank_peers.exceeded(self.old_blank, blank, MATTERS / 2)
        if many or (blank.any() and not part.sources):
            kind = "blank_labels" if many else "some_blank_labels"
            yield Reason.of(kind, part.at[blank], self.old_blank.mean(), blank.mean())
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
