"""The offsets that honest sites may have, from those of all sources and of each kind of site."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._chance import CLEAR
from sourcevet._tasks.task import Array
from sourcevet._vet.judge.planning import LEAST_SPREAD
from sourcevet._vet.judge.shift import FEWEST_PEERS, Shift, lacks_peers
from sourcevet._vet.populations import Estimates, clear_of, spread_of
from sourcevet._vet.reference import Reference, Sources


class SiteEffects(NamedTuple):
    """By source and channel, like sources have offsets from `low` to `high`, give or take `room`.

    A source is `central` unless it is in a lesser population, and `alone` if too few are of its
    kind. `rival` holds the offsets of the other half of its kind where that half outvotes it, and
    NaN elsewhere.
    """

    low: Array
    high: Array
    room: Array
    central: Sources
    alone: Sources
    rival: Array

    @classmethod
    def fit(
        cls,
        reference: Reference,
        shift: Shift,
        peers: Sources,
        guessing: Sources,
        offsets: Estimates,
        chosen: Estimates,
    ) -> SiteEffects:
        """Sites that follow one rule have like offsets, and sites with like rows in each class have
        those that their choice implies. The room comes from whichever holds better.
        """
        task, members, values = reference.rule.task, reference.members.copy(), offsets.value
        # A source that guesses shows nothing of the level of its kind.
        kinds = _Kinds(shift.levels, peers & ~guessing, task.site_effect)
        centres = kinds.centres(values, members)
        if (task.level != "nominal" or values.shape[1] == 1) and not reference.people:
            # A lesser population that leans one way must not pass for the others' spread.
            gaps = Estimates(values - centres[-1], offsets.variance)
            if task.discrete:  # or a site that chose its rows would be counted with those that lean
                leans = Estimates(gaps.value - chosen.value, offsets.variance + chosen.variance)
                gaps = min(gaps, leans, key=lambda each: _median_gap(each.value[members]))
            means = Estimates(*(each[members].mean(axis=1) for each in gaps))
            if split := means.split(LEAST_SPREAD, CLEAR):
                gap = np.abs(means.value - np.average(means.value, weights=split.inside))
                members[members] = (split.inside > 0.5) | (gap < task.site_effect)
                centres = kinds.centres(values, members)
        centred = values - centres[-1]
        gaps = Estimates(centred - chosen.value, offsets.variance + chosen.variance)
        # Of all peers, or leaving out the farthest would make the next ones look far. Bad peers
        # move their median, and the members' is no better where a minority is being heard.
        peers = peers | members
        readings = list(product((offsets._replace(value=centred), gaps), (members, peers)))
        spread = np.min([spread_about(*each, peers) for each in readings])
        # Small sites' sampling variance hides a spread, of which choice explains only so much.
        whole, left = (np.median(np.abs(each[peers])) for each in (centred, gaps.value))
        spread = np.maximum(spread, reference.levels.spread * min(1, left / (whole + 1e-9)))
        if reference.class_odds:  # sites may differ in some classes far more than in others
            by_class = np.min([spread_about(*each, peers, axis=0) for each in readings], axis=0)
            # Sources that lack one class have more of another, where they may stand out less.
            wide = (each[peers][:, by_class > spread].T for each in (centred, offsets.variance))
            if not any(own.split(LEAST_SPREAD, CLEAR) for own in map(Estimates, *wide)):
                spread = np.maximum(spread, by_class)
        # A known source keeps its own.
        earlier = reference.roles.earlier
        usual = np.where(earlier[:, None] >= 0, values[earlier], centres)
        return cls(
            usual.min(axis=0, initial=0),
            usual.max(axis=0, initial=0),
            # A few peers show their spread poorly, which gives up to the leeway in more room.
            np.minimum(clear_of(peers.sum()) * spread, CLEAR * spread + task.leeway),
            members == reference.members,
            lacks_peers(shift.levels, kinds.voters),
            np.where(earlier[:, None] >= 0, np.nan, kinds.rivals(values - chosen.value)),
        )


def spread_about(
    estimates: Estimates, centre: Sources, among: Sources, axis: int | None = None
) -> Array:
    """Of the sources `among`, about the median of those at the `centre`."""
    gaps = estimates.value[among] - np.median(estimates.value[centre], axis=0)
    return spread_of(gaps, estimates.variance[among], axis)


def _median_gap(values: Array) -> float:
    return float(np.median(np.abs(values - np.median(values, axis=0))))


class _Kinds(NamedTuple):
    """Each source's level of each column about the site. Any one site may have an `effect`."""

    levels: list[NDArray[np.intp]]
    voters: Sources
    effect: float

    def centres(self, offsets: Array, members: Sources) -> list[Array]:
        """The rule may be off for all sources, or for all of a kind of site."""
        centres = [np.broadcast_to(np.median(offsets[members], axis=0), offsets.shape)]
        for level in self.levels:
            shown = members | (self.voters & (np.bincount(level, members)[level] <= FEWEST_PEERS))
            # Where a kind is split in half, either may be right, whichever the members are.
            shown |= self.voters & self._medians(offsets, self.voters, level)[2]
            low, high, split = self._medians(offsets, shown, level)
            centres.append(np.where(split[:, None], offsets.clip(low, high), (low + high) / 2))
        return centres

    def rivals(self, leans: Array) -> Array:
        """If the outliers of other kinds all lean one way, one fault explains that half too."""
        none = np.full(leans.shape, np.nan)
        if not self.levels:
            return none
        low, high, split = self._medians(leans, self.voters, self.levels[-1])
        gap = (leans - (low + high) / 2).mean(axis=1)
        sides = np.unique(np.sign(gap[self.voters & ~split & (np.abs(gap) > 2 * self.effect)]))
        if len(sides) != 1:
            return none
        outvoted = self.voters & split & (np.sign(gap) == sides)
        return np.where(outvoted[:, None], low if sides[0] > 0 else high, none)

    def _medians(
        self, offsets: Array, among: Sources, level: NDArray[np.intp]
    ) -> tuple[Array, Array, Sources]:
        """The lower and upper median of each source's kind, and whether they are two halves."""
        kinds = pd.DataFrame(offsets[among]).groupby(level[among])
        low, high = (
            kinds.quantile(0.5, interpolation=side).reindex(level, fill_value=0).to_numpy()
            for side in ("lower", "higher")
        )
        return low, high, (high - low).mean(axis=1) > 2 * self.effect
