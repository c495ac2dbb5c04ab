"""Find sources that push the model the same way, each perhaps too little to show alone.

A source's push is its mean residual in each region, less what a slope and an offset explain. The
directions tried are the leading one across sources, the single region in which they vary most, and
the offsets. Where they vary beyond chance along one, a majority and a bloc are fitted as a mixture
of two normal populations. A source's weight is its chance of being in the majority.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtri, expit, ndtr

from sourcevet._tasks.task import Array, Opinion
from sourcevet._vet.constants import CLEAR
from sourcevet._vet.events import Events
from sourcevet._vet.judged import Grid, Judged
from sourcevet._vet.populations import Estimates
from sourcevet._vet.sums import Tally

MOST_ROWS, MOST_DIRECTIONS, MOST_BLOCS = 8_000, 30, 3
RARE = float(ndtr(-CLEAR))


@dataclass(frozen=True)
class Geometry:
    """How the residuals' sums in the bins vary together, by row, in an honest source.

    `honest` is by bin: the sums that an offset and a slope would give, for each unit of the
    residuals' total and moment. `whiten` takes what is left to the largest independent directions.
    """

    honest: Array
    covariance: Array
    whiten: Array
    variance: float

    @classmethod
    def fit(cls, grid: Grid, judged: Judged, opinion: Opinion, count: Array) -> Geometry:
        at = np.flatnonzero(count)
        at = at[:: 1 + len(at) // MOST_ROWS]
        mass = count[at] * opinion.variance[at] / max(count[at].sum(), 1)
        cells = (judged.bins[:, at] + grid.starts[:-1, None]).T
        layout = (np.ones(cells.size), cells.ravel(), np.arange(len(at) + 1) * cells.shape[1])
        held = sparse.csr_array(layout, (len(at), grid.starts[-1])).toarray().astype(np.float32)
        habits = np.column_stack([np.ones(len(at)), opinion.score[at]])
        weighted = held.T * mass.astype(np.float32)
        link = weighted @ habits
        honest = link @ np.linalg.pinv(habits.T * mass @ habits, rcond=1e-9)
        covariance = weighted @ held - honest @ link.T
        # Ranges are sums of bins, so their largest directions are the smooth ones.
        regions = grid.regions[1]
        root = np.linalg.cholesky(regions @ regions.T + 1e-6 * np.eye(len(regions)))
        values, vectors = np.linalg.eigh(root.T @ covariance @ root)
        largest = np.flatnonzero(values > 1e-3 * mass.sum() + 1e-9)[-MOST_DIRECTIONS:]
        whiten = root @ vectors[:, largest] / np.sqrt(values[largest])
        return cls(honest, covariance, whiten, float(mass.sum()) + 1e-9)


class Blocs(NamedTuple):
    """Each source's chance of being in no bloc. `undecided` says that two halves disagree."""

    weight: Array
    undecided: bool


def find_blocs(
    grid: Grid,
    events: Events,
    geometry: Geometry,
    tally: Tally,
    slope: Array,
    kept: NDArray[np.bool_],
    anchors: NDArray[np.bool_],
    spread: float,
) -> Blocs:
    """Among the `kept` sources. Honest pushes are taken to differ by the `spread` at least."""
    weight, undecided = np.ones(len(kept)), False
    for _ in range(MOST_BLOCS):
        among = np.flatnonzero(kept & (weight > 0.5))
        if len(among) < 3:
            break
        pushes = [*_in_regions(grid, geometry, tally, among), *_in_offsets(events, tally, among)]
        splits = [found for push in pushes if (found := push.split(spread))]
        if not splits:
            break
        inside = max(splits, key=lambda split: split.gain).inside
        # A count that is too close to call goes to the side that follows the rule better.
        lead, doubt = inside.sum() - len(among) / 2, np.sqrt(inside @ (1 - inside))
        if abs(lead) <= 2 * doubt + 0.25:
            lead = np.corrcoef(inside, slope[among])[0, 1] * np.sqrt(len(among))
            if undecided := not abs(lead) > 2:
                break
        inside = inside if lead > 0 else 1 - inside
        # Weights need no proof, so they may go against neither the many nor those known to be good.
        if (inside > 0.5).sum() < 0.4 * kept.sum() or (inside[anchors[among]] < 0.5).any():
            break
        weight[among] *= inside
    return Blocs(np.where(weight > 0.95, 1, np.where(weight < 0.05, 0, weight)), undecided)


def _in_regions(
    grid: Grid, geometry: Geometry, tally: Tally, among: NDArray
) -> Iterator[Estimates]:
    rows, residuals = tally.rows[among], tally.residuals[among]
    total = residuals[:, : grid.starts[1]].sum(axis=1)
    residuals = residuals - np.column_stack([total, tally.moment[among]]) @ geometry.honest.T
    residuals -= np.outer(rows, residuals.sum(axis=0) / rows.sum())
    counts = tally.bins[among].sum(axis=1)

    def along(direction: Array, sums: Array, variance: float) -> Estimates:
        # A source with more of its rows where the direction is steep varies more along it.
        usual = counts.sum(axis=0) / rows.sum()
        centres = np.add.reduceat(usual * direction, grid.starts[:-1])
        steep = (direction - np.repeat(centres, np.diff(grid.starts))) ** 2
        wider = np.maximum(1, counts @ steep / rows / (usual @ steep + 1e-12))
        return Estimates(sums / rows, wider * _variance(rows, variance))

    regions = grid.regions[1]
    variance = np.einsum("br,br->r", regions, geometry.covariance @ regions).clip(min=1e-9)
    sums = residuals @ regions / np.sqrt(variance)
    varied = ((sums / rows[:, None]) ** 2 / _variance(rows[:, None], variance)).sum(axis=0)
    if varied.max() > chdtri(len(among), RARE / len(varied)):
        worst = varied.argmax()
        yield along(regions[:, worst], sums[:, worst], variance[worst])

    scale = 1 / (rows * np.sqrt(_variance(rows, geometry.variance / 4)))
    whitened = residuals @ geometry.whiten * scale[:, None]
    if whitened.shape[1]:
        left, values, right = np.linalg.svd(whitened, full_matrices=False)
        if values[0] > np.sqrt(len(among)) + np.sqrt(whitened.shape[1]) + CLEAR / 2:
            # Each source is scored along the others' direction, so it cannot confirm its own place.
            theirs = values[0] * right[0] - left[:, :1] * whitened
            scores = (whitened * theirs).sum(axis=1) / (np.linalg.norm(theirs, axis=1) + 1e-9)
            yield along(geometry.whiten @ right[0], scores / scale, geometry.variance / 4)


def _in_offsets(events: Events, tally: Tally, among: NDArray) -> Iterator[Estimates]:
    table, chance, rows = tally.events[:, among], expit(events.levels), tally.rows[among, None]
    mass = table.sum(axis=0) * chance * (1 - chance)
    # Sharper labels are no push, so what a slope would do is taken out.
    usual = mass.sum(axis=0)
    along = 1 - np.outer(usual @ events.levels / (usual @ events.levels**2 + 1e-9), events.levels)
    variance = (mass * along**2).sum(axis=2) / rows
    typical = variance.mean(axis=0) + 1e-9
    sizes = ((table[1] - table.sum(axis=0) * chance) * along).sum(axis=2) / rows / np.sqrt(typical)
    variances = np.maximum(1, variance / typical) * _variance(rows, typical)
    sizes -= (sizes / variances).sum(axis=0) / (1 / variances).sum(axis=0)
    varied = (sizes**2 / variances).sum(axis=0)
    if varied.max() > chdtri(len(among), RARE / len(varied)):
        yield Estimates(sizes[:, varied.argmax()], variances[:, varied.argmax()])


def _variance(rows: Array, variance: Array | float) -> Array:
    """Of a standardised mean, with one more row's worth for the long tail of a small count."""
    return (1 + 1 / (rows * variance)) / rows
