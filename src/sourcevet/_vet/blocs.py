"""Find sources that push the model the same way, each perhaps too little to show alone.

A source's push is its mean residual along some direction. The directions tried are the leading one
across sources, the single region in which they vary most, and the offsets. Where they vary beyond
chance along one, they are fitted as a mixture of two normal populations. A source's weight is its
chance of being in the larger.

Labels that are only sharper than the majority's push too, and do no harm. So each direction is
tried without what a slope would explain, and as it is unless the bloc is only sharper.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, expit, ndtr

from sourcevet._tasks.task import Array, Opinion
from sourcevet._vet.constants import CLEAR, MOST_SPREAD
from sourcevet._vet.events import Events
from sourcevet._vet.judged import Grid, Judged
from sourcevet._vet.populations import Estimates, Split
from sourcevet._vet.sums import Tally

MOST_ROWS, MOST_DIRECTIONS, MOST_BLOCS = 8_000, 30, 3
# How often chance alone may pass one direction's first test. Few of those then split.
RARE = 0.003


class Frame(NamedTuple):
    """How the residuals' sums in the bins vary together, by row, once some habits are taken out.

    `habits` is by bin: the sums that they give, for each unit of the residuals' total and moment.
    `whiten` takes what is left to its largest independent directions.
    """

    habits: Array
    covariance: Array
    whiten: Array


@dataclass(frozen=True)
class Geometry:
    """Frames without an offset, and without a slope too. `variance` is that of a residual."""

    frames: tuple[Frame, ...]
    variance: float

    @classmethod
    def fit(cls, grid: Grid, judged: Judged, opinion: Opinion, count: Array) -> Geometry:
        at = np.flatnonzero(count)
        at = at[:: 1 + len(at) // MOST_ROWS]
        mass = count[at] * opinion.variance[at] / max(count[at].sum(), 1)
        held = np.zeros((len(at), grid.starts[-1]), np.float32)
        np.put_along_axis(held, (judged.bins[:, at] + grid.starts[:-1, None]).T, 1, axis=1)
        weighted = held.T * mass.astype(np.float32)
        together, regions = weighted @ held, grid.regions[1]
        # Ranges are sums of bins, so their largest directions are the smooth ones.
        root = np.linalg.cholesky(regions @ regions.T + 1e-6 * np.eye(len(regions)))
        frames = []
        for sloped in (False, True):
            habits = np.column_stack([np.ones(len(at)), sloped * opinion.score[at]])
            link = weighted @ habits
            given = link @ np.linalg.pinv(habits.T * mass @ habits, rcond=1e-9)
            covariance = together - given @ link.T
            values, vectors = np.linalg.eigh(root.T @ covariance @ root)
            largest = np.flatnonzero(values > 1e-3 * mass.sum() + 1e-9)[-MOST_DIRECTIONS:]
            whiten = root @ vectors[:, largest] / np.sqrt(values[largest])
            frames.append(Frame(given, covariance, whiten))
        return cls(tuple(frames), float(mass.sum()) + 1e-9)


class Blocs(NamedTuple):
    """Each source's chance of being in no bloc. `undecided` says that two halves disagree."""

    weight: Array
    undecided: bool


@dataclass(frozen=True)
class Pushes:
    """Honest pushes are taken to differ by the `spread` at least, in deviations of one residual.

    The rule's own error adds to that of a `foreign` source.
    """

    grid: Grid
    events: Events
    geometry: Geometry
    tally: Tally
    slope: Array
    spread: float
    foreign: Array

    def blocs(self, kept: NDArray[np.bool_], anchors: NDArray[np.bool_]) -> Blocs:
        weight, undecided = np.ones(len(kept)), False
        for _ in range(MOST_BLOCS):
            among = np.flatnonzero(kept & (weight > 0.5))
            splits = list(self._splits(among)) if len(among) > 2 else []
            if not splits:
                break
            inside = max(splits, key=lambda split: split.gain).inside
            # The count may be too close to call, and then neither side is much preferred.
            larger = ndtr(
                (inside.sum() - len(among) / 2) / np.sqrt(2 * inside @ (1 - inside) + 0.01)
            )
            # Nor is it where other directions would leave out the other half.
            either = np.any([split.inside < 0.5 for split in splits], axis=0)
            if undecided := bool(larger < 0.85 or 4 * either.sum() > 3 * len(among)):
                break
            # Weights need no proof, so they go against neither the many nor the known good.
            outvoted = (weight < 0.5).any() and 2 * (inside > 0.5).sum() <= kept.sum()
            if outvoted or (inside[anchors[among]] < 0.5).any():
                break
            # Nor do they take a label away altogether.
            held = self.tally.events[:, among].sum(axis=3)
            if ((inside @ held < CLEAR) & (held.sum(axis=1) > CLEAR**3)).any():
                break
            weight[among] *= inside + (1 - inside) * (1 - larger) / larger
        return Blocs(np.where(weight > 0.95, 1, np.where(weight < 0.05, 0, weight)), undecided)

    def _splits(self, among: NDArray[np.intp]) -> Iterator[Split]:
        for sloped, frame in enumerate(self.geometry.frames):
            for push in (*self._in_regions(frame, among), *self._in_offsets(sloped, among)):
                # Honest sites fall into loose clusters too. Only a tight majority shows a bloc.
                push = push._replace(
                    variance=push.variance + (MOST_SPREAD * self.foreign[among]) ** 2
                )
                split = push.split(self.spread, 2 * CLEAR)
                if not split or self._is_a_site(among[split.inside < 0.5]):
                    continue
                if sloped or not self._is_only_sharper(split.inside, among):
                    yield split

    def _is_a_site(self, outside: NDArray[np.intp]) -> bool:
        """One source whose rows are mostly its own has no peer to be compared with."""
        return len(outside) == 1 and bool(self.foreign[outside[0]] > 0.5)

    def _is_only_sharper(self, inside: Array, among: NDArray[np.intp]) -> bool:
        contrast, frame = inside - inside.mean(), self.geometry.frames[1]
        whitened = self._residuals(frame, among) @ frame.whiten
        apart = contrast / np.sqrt(self.tally.rows[among]) @ whitened
        alike = apart @ apart <= (contrast @ contrast) * chdtri(len(apart) + 1, RARE**2)
        return bool(alike and contrast @ self.slope[among] <= 0)

    def _residuals(self, frame: Frame, among: NDArray[np.intp]) -> Array:
        """By source and bin, about the pooled ones."""
        rows, residuals = self.tally.rows[among], self.tally.residuals[among]
        total = residuals[:, : self.grid.starts[1]].sum(axis=1)
        residuals = residuals - np.column_stack([total, self.tally.moment[among]]) @ frame.habits.T
        return residuals - np.outer(rows, residuals.sum(axis=0) / rows.sum())

    def _in_regions(self, frame: Frame, among: NDArray[np.intp]) -> Iterator[Estimates]:
        starts, regions = self.grid.starts, self.grid.regions[1]
        rows, residuals = self.tally.rows[among], self._residuals(frame, among)

        def along(direction: Array, sums: Array, variance: float) -> Estimates:
            # A source with more of its rows where the direction is steep varies more along it.
            counts = self.tally.bins[among].sum(axis=1)
            usual = counts.sum(axis=0) / rows.sum()
            centres = np.add.reduceat(usual * direction, starts[:-1])
            steep = (direction - np.repeat(centres, np.diff(starts))) ** 2
            wider = np.maximum(1, counts @ steep / rows / (usual @ steep + 1e-12))
            return Estimates(sums / rows, wider * _variance(rows, variance))

        variance = np.einsum("br,br->r", regions, frame.covariance @ regions).clip(min=1e-9)
        sums = residuals @ regions / np.sqrt(variance)
        varied = ((sums / rows[:, None]) ** 2 / _variance(rows[:, None], variance)).sum(axis=0)
        if varied.max() > chdtri(len(among) - 1, RARE / len(varied)):
            worst = varied.argmax()
            yield along(regions[:, worst], sums[:, worst], variance[worst])

        typical = self.geometry.variance / 4  # that of a region with half of the rows
        scale = 1 / (rows * np.sqrt(_variance(rows, typical)))
        whitened = residuals @ frame.whiten * scale[:, None]
        if whitened.shape[1]:
            values, vectors = np.linalg.eigh(whitened.T @ whitened)
            if np.sqrt(abs(values[-1])) > np.sqrt(whitened.shape).sum() + 1:
                # Each is scored along the others' direction, so it cannot confirm its own place.
                leading = vectors[:, -1]
                theirs = values[-1] * leading - (whitened @ leading)[:, None] * whitened
                scores = (whitened * theirs).sum(axis=1) / (np.linalg.norm(theirs, axis=1) + 1e-9)
                yield along(frame.whiten @ leading, scores / scale, typical)

    def _in_offsets(self, sloped: int, among: NDArray[np.intp]) -> Iterator[Estimates]:
        table, rows = self.tally.events[:, among], self.tally.rows[among, None]
        # Against what the sources together give at each level, as the rule may be off for all.
        levels, pooled = self.events.levels, table.sum(axis=1)
        chance = (pooled[1] + CLEAR**2 * expit(levels)) / (pooled.sum(axis=0) + CLEAR**2)
        mass = table.sum(axis=0) * chance * (1 - chance)
        usual = mass.sum(axis=0)
        along = 1 - sloped * np.outer(usual @ levels / (usual @ levels**2 + 1e-9), levels)
        variance = (mass * along**2).sum(axis=2) / rows
        typical = variance.mean(axis=0) + 1e-9
        missed = table[1] - table.sum(axis=0) * chance
        sizes = (missed * along).sum(axis=2) / rows / np.sqrt(typical)
        variances = np.maximum(1, variance / typical) * _variance(rows, typical)
        sizes -= (sizes / variances).sum(axis=0) / (1 / variances).sum(axis=0)
        varied = (sizes**2 / variances).sum(axis=0)
        if varied.max() > chdtri(len(among) - 1, RARE / len(varied)):
            yield Estimates(sizes[:, varied.argmax()], variances[:, varied.argmax()])


def _variance(rows: Array, variance: Array | float) -> Array:
    """Of a standardised mean, with one more row's worth for the long tail of a small count."""
    return (1 + 1 / (rows * variance)) / rows
