"""Do the sources form two populations, and if so, which is the majority?

In the probes that vary most, one population of sources is compared with a mixture of two. Honest
sites scatter like the first. Sources that push one way make the second.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.mixture import Split, chance_of_more, split
from sourcevet._filter.signature import Cells, splits_by_signature
from sourcevet._filter.tails import odds, surprise
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import LEVELS

PROBES_TRIED = 4
# Without a valley this deep, in their summed widths, two populations are one with a long tail.
SEPARATION = 2.5
# Populations whose log odds of a miss lie this far apart are camps, not shades of one majority.
FAR_LOG_ODDS = 1.8
# The odds of taking the wrong population for the larger, at which a count is still believed.
MISCOUNT = 0.03
# Honest sources with a few strays by chance are counted as noisy, so that side needs far more.
MISCOUNT_OF_NOISY = 3e-5
# On the surest rows, a population with these odds of a stray over another's is the noisier.
NOISIER_ODDS = 2.5


@dataclass(frozen=True)
class Voters:
    baseline: Baseline
    tally: Tally
    teachers: NDArray[np.bool_]
    trusted: NDArray[np.bool_]

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.baseline, self.tally)

    def best_split(
        self, misses: NDArray, rows: NDArray, rate: NDArray, bold: bool
    ) -> tuple[Split, int | None] | None:
        """Two populations, and which of them is the majority, if that is clear."""
        if len(rows) < 3:
            return None
        for parts in self._splits(misses, rows, rate):
            gaps = self._noise_gaps(parts)
            one_way = self._errs_one_way(parts, gaps)
            if np.ptp(parts.centres) <= (1 if one_way else SEPARATION) * parts.widths.sum():
                continue
            if parts.gain > (0.5 if one_way or bold else 2) * np.log(len(rows)) - 0.7:
                return parts, self._majority(parts, gaps, bold)
        return None

    def _errs_one_way(self, parts: Split, gaps: NDArray) -> bool:
        """Sites differ in base rate and workers in care, but neither errs one way on sure rows."""
        if self.tally.answered.any() or self.tally.quantities:
            return False
        lopsided = any(
            g.max() > np.log(NOISIER_ODDS) and g.sum() < 1.3 * g.max() for g in (gaps, -gaps)
        )
        sizeable = parts.chances.sum(axis=1).min() > 10
        return lopsided and sizeable and self.cells.alike(*parts.chances)

    def _splits(self, misses: NDArray, rows: NDArray, rate: NDArray) -> Iterator[Split]:
        """By the likeliest probes and, should none do, by all cells at once."""
        tried = [split(misses[:, p], rows[:, p], rate[:, p]) for p in _uneven(misses, rows, rate)]
        yield from sorted(tried, key=lambda each: -each.gain)
        if not self.tally.quantities:
            finer = splits_by_signature(self.cells, self.teachers)
            yield from sorted(finer, key=lambda each: -each.gain)

    def anchored(self, parts: Split) -> int | None:
        """The population to which the trusted sources clearly belong, if there is one."""
        shares = parts.chances.mean(axis=1, keepdims=True) + 1e-9
        first, second = np.log(parts.chances[:, self.trusted] / shares + 1e-4).sum(axis=1)
        return int(second > first) if abs(first - second) > 2 else None

    def _majority(self, parts: Split, gaps: NDArray, bold: bool) -> int | None:
        sizes = parts.chances.sum(axis=1) + 1e-9
        if (anchored := self.anchored(parts)) is not None:
            return anchored
        larger, doubt = int(sizes.argmax()), np.sqrt(parts.chances.prod(axis=0).sum())
        if doubt > 0.25 and np.ptp(sizes) < 1 + 9 * doubt:
            odds_of = chance_of_more(self.cells.sharpened(parts.chances))
            larger = int(np.argmax(odds_of))
            # Where the count is close, corruption adds noise more often than not.
            noisier = [side.max() > np.log(NOISIER_ODDS) for side in (gaps, -gaps)]
            if noisier[0] != noisier[1] and min(odds_of) > MISCOUNT_OF_NOISY * max(odds_of):
                return int(noisier[0])
            if min(odds_of) > MISCOUNT * max(odds_of):
                return larger if bold else None
        # Sources that all do no better than guessing share no rule, however many they are.
        skill = self._skill(parts)
        if skill[larger] < 2 and skill[1 - larger] > 6:
            return 1 - larger
        # Nor need those that are all far from the teachers. If they do, they get their own hearing.
        far = parts.centres[larger] - parts.centres[1 - larger] > FAR_LOG_ODDS
        apart = parts.chances[larger, self.teachers].sum() < 0.25 * self.teachers.sum()
        return 1 - larger if far and apart else larger

    def _skill(self, parts: Split) -> NDArray[np.float64]:
        """How far each population's agreement with the rule lies above guessing, as a score."""
        probes, profile = self.baseline.probes, self.baseline.profile
        rows, strays, _ = self.tally.sums[:, :, probes.cells].sum(axis=2) @ parts.chances.T
        guessing = min(0.999, 1.02 - profile.chance[probes.order_probe])
        return surprise(rows - strays, rows, guessing, profile.label_rows.sum())

    def _noise_gaps(self, parts: Split) -> NDArray[np.float64]:
        """For each lean: the populations' gap in log odds of a stray, on its surest rows.

        It is positive where the first has more, and 0 where a large gap is not clear. It is also 0
        where the whole lean has a larger gap: noise shows most on sure rows, and a moved boundary
        does not.
        """
        cells = parts.chances @ self.tally.sums[:2, :, self.baseline.probes.cells]
        # By population, lean and level.
        rows, strays = cells.reshape(2, 2, -1, LEVELS).cumsum(axis=3)
        level = (rows.sum(axis=0) >= rows.sum(axis=0)[:, -1:] / 8).argmax(axis=1)
        whole = np.subtract(*np.log(odds((strays[..., -1] + 0.5) / (rows[..., -1] + 1))))
        rows, strays = (each[:, np.arange(len(level)), level] for each in (rows, strays))
        gaps = np.subtract(*np.log(odds((strays + 0.5) / (rows + 1))))
        gaps *= np.abs(gaps) >= np.abs(whole)
        error = np.sqrt((1 / (strays + 0.5) + 1 / (rows - strays + 0.5)).sum(axis=0))
        return np.where((np.abs(gaps) > 3 * error) | (np.abs(gaps) < np.log(NOISIER_ODDS)), gaps, 0)


def _uneven(misses: NDArray, rows: NDArray, rate: NDArray) -> list[int]:
    """The probes in which the sources vary most beyond chance, by the score test for a spread."""
    angles = _angle(misses, rows) - _angle(rate * rows, rows)
    weight = rows / (1 + rows / (10 + 4 * np.median(rows[:, 0])))
    angles -= (weight * angles).sum(axis=0) / (weight.sum(axis=0) + 1e-9)
    score = (weight * (4 * rows * angles**2 - 1)).sum(axis=0)
    score /= np.sqrt(2 * (weight**2).sum(axis=0)) + 1e-9
    return [
        int(probe) for probe in np.argsort(-score, kind="stable")[:PROBES_TRIED] if score[probe] > 3
    ]


def _angle(misses: NDArray, rows: NDArray) -> NDArray[np.float64]:
    """The arcsine scale, on which a share has the variance 1 / 4 rows."""
    return np.arcsin(np.sqrt((misses + 0.375) / (rows + 0.75)))
