"""Find sources that push the model the same way, each perhaps too little to show alone.

A source's push is its mean residual along some direction. The directions tried are the leading one
across sources, the single region in which they vary most, the offsets, one-way flips, and the
scatter of amounts. Where they vary beyond chance along one, they are fitted as a mixture of two
normal populations. A source's weight is its chance of being in the larger. It is rejected only if
the bloc has rows like the others', labels that no slope and offset explain, and the source itself
lies surely beyond the larger population.

Labels that are only sharper than the majority's push too, and do no harm. So each direction is
tried without what a slope would explain, and as it is unless the bloc is only sharper.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, expit, log_expit, log_ndtr, logit, ndtr

from sourcevet._chance import CLEAR, DECISIVE
from sourcevet._columns import Gap
from sourcevet._tasks.task import Array
from sourcevet._vet.judge.planning import MOST_SPREAD
from sourcevet._vet.judge.responses import Responses
from sourcevet._vet.judge.shift import DIFFERENT, Shift, label_counts
from sourcevet._vet.levels import FEWEST_ROWS
from sourcevet._vet.populations import Estimates, Split, clear_of, one_population
from sourcevet._vet.reference import Covariance, Reference
from sourcevet._vet.summarise.ratios import Ratios
from sourcevet._vet.summarise.sums import Counts

MOST_BLOCS = 3
# In place of a channel of the offsets: a direction among the regions, or the scatter of amounts.
REGIONS, SCATTER = -1, -2
# A bloc lies this many of the majority's spreads from it. Honest sites cluster more loosely.
APART = 6
# One half is taken for the larger at this chance.
SURE = 0.85
# The rule is sure of the rows at either end that hold this share of the labels' variance.
TAIL = 0.15
# The rule's own errors spread honest pushes by this share of a residual's deviation at least.
LEAST_PUSH = 0.04
# How often chance alone may pass one direction's first test. Few of those then split.
RARE = 0.003
# The rule's own chance at a level counts for this many rows beside those seen there.
PRIOR_ROWS = 9
# No answer counts as rarer than this, or a few rows would make a source's whole push.
LEAST_CHANCE = 0.1
# The offsets at which a source's likelihood is worked out.
OFFSETS = np.linspace(-12, 12, 97)[:, None]


class Blocs(NamedTuple):
    """Each source's chance of being in no bloc. `undecided` says that two halves disagree.

    `p_values` are of honesty, and 1 outside a bloc that is shown to change labels.
    """

    weight: Array
    p_values: Array
    undecided: bool


@dataclass(frozen=True)
class Pushes:
    """The sums from which each source's push is read."""

    reference: Reference
    counts: Counts
    ratios: Ratios
    responses: Responses
    shift: Shift

    def blocs(self, kept: NDArray[np.bool_], anchors: NDArray[np.bool_]) -> Blocs:
        weight, p_values, undecided = np.ones(len(kept)), np.ones(len(kept)), False
        # A class of its own changes a source's odds of all the others.
        labels = label_counts(self.counts.confusions, len(self.reference.rule.task.groups))
        own = labels[:, self.reference.lacking].sum(axis=1) > DIFFERENT * self.counts.size
        for _ in range(MOST_BLOCS):
            among = np.flatnonzero(kept & ~self.shift.unseen & ~own & (weight > 0.5))
            found = list(self._splits(among)) if len(among) > 2 else []
            splits = [split for split, _ in found]
            if not splits:
                break
            (_, inside, _, distance), channel = max(found, key=lambda each: each[0].gain)
            odds = self._odds_of_honest(inside, among, channel, splits)
            known = logit(inside[anchors[among]].clip(RARE, 1 - RARE)).sum()
            if odds + known < 0:
                inside, distance, odds, known = 1 - inside, 0 * distance, -odds, -known
            larger = expit(odds + known)
            if undecided := bool(larger < SURE):
                break
            # Weights need no proof, so they go against neither the many nor the known good.
            outvoted = (weight < 0.5).any() and 2 * (inside > 0.5).sum() <= kept.sum()
            if not (inside > 0.5) @ self.reference.members[among]:  # a camp is being heard
                outvoted |= (inside - 0.5) @ self.counts.rows[among] < 0
            if outvoted or known < 0:
                break
            weight[among] *= inside + (1 - inside) * (1 - larger) / larger
            if larger > ndtr(CLEAR) and self._changes_labels(inside, among, channel):
                p_values[among] = np.minimum(
                    p_values[among], np.where(inside < 0.5, ndtr(-distance), 1)
                )
        return Blocs(
            np.where(weight > 0.95, 1, np.where(weight < 0.05, 0, weight)), p_values, undecided
        )

    def _odds_of_honest(
        self, inside: Array, among: NDArray[np.intp], channel: int, splits: list[Split]
    ) -> float:
        """The log odds that those `inside` are the majority, and not the others."""
        least = max(split.gain for split in splits) - DECISIVE
        likely = np.array([split.inside for split in splits if split.gain > least])
        alike = likely[(likely - 0.5) @ (inside - 0.5) > (inside - 0.5) @ (inside - 0.5) / 2]
        lead = (alike.sum(axis=1).mean() - len(among) / 2) / np.sqrt(
            2 * inside @ (1 - inside) + 0.01
        )
        # The count says nothing where directions about as likely would leave out the other half.
        either = (likely < 0.5).any(axis=0)
        lead *= 4 * either.sum() <= 3 * len(among)
        if ndtr(lead) < SURE and channel >= 0:
            sharper = self._sharper_by(inside, among, channel)
            lead = np.sign(sharper) * CLEAR if abs(sharper) > CLEAR else lead
        return float(log_ndtr(lead) - log_ndtr(-lead))

    def _sharper_by(self, inside: Array, among: NDArray[np.intp], channel: int) -> float:
        """By how many standard errors those `inside` follow the rule better where it is sure.

        Where the count is close, that shows which half leans, as random changes blur the labels.
        An odds ratio between the two tails ignores offsets, and changes near the boundary.
        """
        table, chance = self.counts.events[:, among, channel], expit(self.reference.events.levels)
        mass = (table.sum(axis=(0, 1)) * chance * (1 - chance)).cumsum()
        tails = np.array([mass <= TAIL * mass[-1], mass > (1 - TAIL) * mass[-1]])
        sides, signs = np.array([inside > 0.5, inside <= 0.5]), np.array([1, -1])
        cells = sides @ table @ tails.T + 0.5
        return float(np.log(cells) @ signs @ signs @ signs / np.sqrt((1 / cells).sum()))

    def _splits(self, among: NDArray[np.intp]) -> Iterator[tuple[Split, int]]:
        """Each with its channel."""
        # Where the majority differs in its rows, or is made of people, so may its pushes.
        sizes = self.shift.sizes[self.reference.members][:, ~self.reference.site]
        least = max(
            np.median(sizes.max(axis=1, initial=0)), MOST_SPREAD / 2 * self.reference.people
        )
        least = max(least, LEAST_PUSH)
        apart = self.shift.apart[among]
        if calendar := self.reference.calendar:  # rows from a part of the time are unlike all rows
            first, last = calendar.slots.first[among, 0], calendar.slots.last[among, -1]
            apart = np.maximum(apart, 1 - (last - first + 1e-9) / (np.median(last - first) + 1e-9))
        unlike = (apart > 0.5) | (self.shift.sizes[among] >= DIFFERENT).any(axis=1)
        for sloped, frame in enumerate(self.reference.covariances):
            in_regions = ((push, REGIONS) for push in self._in_regions(frame, among))
            for push, channel in (*in_regions, *self._in_offsets(sloped, among)):
                # The rule's own error adds to that of a source whose rows are unlike the others'.
                push = push._replace(variance=push.variance + (MOST_SPREAD * apart) ** 2)
                if not (split := push.split(least, APART)):
                    continue
                # A few sites' own effects may cluster by chance.
                clear = split.gain > DECISIVE and split.apart > clear_of(split.inside.sum())
                if channel >= 0 and not clear:
                    continue
                # Any one source can stand out, above all where its rows are its own.
                bloc = split.inside < 0.5
                if bloc.sum() == 1 and (unlike[bloc][0] or split.gain < CLEAR**2):
                    continue
                excuses = (self._is_chosen, self._is_site_effect) if channel >= 0 else ()
                if any(excuse(split.inside, among, channel) for excuse in excuses):
                    continue
                if not self._is_only_sharper(split.inside, among, sloped):
                    yield split, channel
        if self.reference.rule.task.level == "interval" and not self.reference.people:
            yield from self._in_scatter(among, least)

    def _in_scatter(self, among: NDArray[np.intp], least: float) -> Iterator[tuple[Split, int]]:
        """Amounts show the log of their scale far better in their errors than in their slope."""
        rows = self.counts.rows[among]
        scale = np.log((self.ratios.variance[among] + 1) / (rows + 1)) / 2
        variance = 1 / (2 * rows) + (MOST_SPREAD * self.shift.apart[among]) ** 2
        split = Estimates(scale, variance).split(least, APART)
        if (
            split
            and (split.inside < 0.5).sum() > 1
            and (split.inside - 0.5) @ (scale - scale.mean()) < 0
        ):
            yield split, SCATTER

    def _is_chosen(self, inside: Array, among: NDArray[np.intp], channel: int) -> bool:
        """Whether choosing rows by their label may explain the bloc's offset from the others."""
        offset, chosen = (
            Estimates(each.value[among, channel], each.variance[among, channel])
            for each in (self.responses.offsets, self.responses.chosen)
        )
        lean = Estimates(offset.value - chosen.value, offset.variance + chosen.variance)
        variance = lean.variance + lean.population(inside)[1] ** 2
        bloc, rest = ((each + 1e-9) / variance for each in (1 - inside, inside))
        contrast = bloc / bloc.sum() - rest / rest.sum()
        gap, unexplained = contrast @ offset.value, contrast @ lean.value
        error = np.sqrt(contrast**2 @ variance)
        return bool(unexplained * np.sign(gap) < max(CLEAR * error, abs(gap) / 2))

    def _is_site_effect(self, inside: Array, among: NDArray[np.intp], channel: int) -> bool:
        """Whether one wide population of offsets explains the bloc.

        A push is bounded, so those of sites that differ widely pile up at both ends.
        """
        events, task = self.reference.events, self.reference.rule.task
        if not task.discrete:  # `Levels` has taken out what is wide in amounts
            return False
        odds = self.responses.usual * events.centred[channel] + events.base[channel] + OFFSETS
        no, yes = self.counts.events[:, among, channel]
        fits = yes @ log_expit(odds).T + no @ log_expit(-odds).T
        return one_population(fits, OFFSETS[:, 0], inside) > task.site_effect

    def _is_only_sharper(self, inside: Array, among: NDArray[np.intp], sloped: int) -> bool:
        slopes = self.responses.own.slope[among]
        bloc, rest = (np.average(slopes, weights=each + 1e-9) for each in (1 - inside, inside))
        # A sloped frame takes out a straight line in the score, which a far sharper bloc outgrows.
        return bloc >= (2 * abs(rest) if sloped else rest) and self._is_a_response(inside, among)

    def _is_a_response(self, inside: Array, among: NDArray[np.intp]) -> bool:
        """Whether a slope and an offset are all that sets the bloc apart."""
        contrast, frame = inside - inside.mean(), self.reference.covariances[1]
        apart = contrast / np.sqrt(self.counts.rows[among]) @ self._residuals(frame, among)
        # What is a function of the score is left to the test of its form.
        score = slice(*self.reference.grid.starts[-3:-1])
        fitted = np.linalg.lstsq(frame.matrix[score, score], apart[score], rcond=1e-3)[0]
        apart = (apart - fitted @ frame.matrix[score]) @ frame.whiten
        alike = apart @ apart <= (contrast @ contrast) * chdtri(len(apart) + 1, RARE**2)
        # The rule itself may be blurred by the majority, so sharper labels need not be logistic.
        sharper = (
            len(self.reference.events.base) == 1 and self._sharper_by(inside, among, 0) < -CLEAR
        )
        return bool(alike) and (sharper or self._is_logistic(inside, among))

    def _changes_labels(self, inside: Array, among: NDArray[np.intp], channel: int) -> bool:
        """Whether the bloc has the others' rows, and labels that no honest response gives."""
        if self.reference.people:  # their rows are the same, and their habits may be
            return False
        sides = np.array([inside > 0.5, inside <= 0.5]) @ self.counts.bins[among].sum(axis=1)
        starts = self.reference.grid.starts
        columns = np.split(sides, starts[1:], axis=1)[: len(starts) - 2]
        alike = all(Gap.of(each, np.array([True, False]), RARE**2).size[1] == 0 for each in columns)
        return alike and (channel == SCATTER or not self._is_a_response(inside, among))

    def _is_logistic(self, inside: Array, among: NDArray[np.intp]) -> bool:
        """Whether the bloc's answers fit its own responses as well as the others' fit theirs."""
        table, (slope, offset) = self.counts.events[:, among], self.responses.own
        offset, rows = offset - self.reference.levels.offset, table.sum(axis=0)
        chance = expit(self.reference.events.odds(slope[among], offset[among]))
        sides = np.array([inside > 0.5, inside <= 0.5])
        missed, mass = (
            np.tensordot(sides, each, 1)
            for each in (table[1] - rows * chance, rows * chance * (1 - chance))
        )
        missed, mass = (each[:, (mass > 2).all(axis=0)] for each in (missed, mass))
        gaps = np.subtract(*(missed / mass)) ** 2 / (1 / mass).sum(axis=0)
        return bool(gaps.sum() <= chdtri(max(1, len(gaps)), RARE**2))

    def _residuals(self, frame: Covariance, among: NDArray[np.intp]) -> Array:
        """By source and bin, about the pooled ones."""
        rows, fold = self.counts.rows[among], self.reference.rule.fold_of_source[among]
        sums = np.column_stack([self.ratios.residuals[among], self.ratios.moment[among]])
        sums -= rows[:, None] * self.reference.fold_effects[fold]
        total = sums[:, : self.reference.grid.starts[1]].sum(axis=1)
        residuals = sums[:, :-1] - np.column_stack([total, sums[:, -1]]) @ frame.trends.T
        return residuals - np.outer(rows, residuals.sum(axis=0) / rows.sum())

    def _in_regions(self, frame: Covariance, among: NDArray[np.intp]) -> Iterator[Estimates]:
        starts, regions = self.reference.grid.starts, self.reference.grid.regions[1]
        rows, residuals = self.counts.rows[among], self._residuals(frame, among)

        def along(direction: Array, sums: Array, variance: float) -> Estimates:
            # A source with more of its rows where the direction is steep varies more along it.
            counts = self.counts.bins[among].sum(axis=1)
            usual = counts.sum(axis=0) / rows.sum()
            centres = np.add.reduceat(usual * direction, starts[:-1])
            steep = (direction - np.repeat(centres, np.diff(starts))) ** 2
            wider = np.maximum(1, counts @ steep / rows / (usual @ steep + 1e-12))
            wider *= np.maximum(1, self.ratios.variance[among] / rows / self.reference.variance)
            return Estimates(sums / rows, wider * _variance(rows, variance))

        variance = np.einsum("br,br->r", regions, frame.matrix @ regions).clip(min=1e-9)
        sums = residuals @ regions / np.sqrt(variance)
        varied = (sums**2 / (rows[:, None] + 1 / variance)).sum(axis=0)  # see `_variance`
        if varied.max() > chdtri(len(among) - 1, RARE / len(varied)):
            worst = varied.argmax()
            yield along(regions[:, worst], sums[:, worst], variance[worst])

        typical = self.reference.variance / 4  # that of a region with half of the rows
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

    def _in_offsets(self, sloped: int, among: NDArray[np.intp]) -> Iterator[tuple[Estimates, int]]:
        table, rows = self.counts.events[:, among], self.counts.rows[among, None]
        # Against what the sources together give at each level, as the rule may be off for all.
        levels, pooled = self.reference.events.levels, table.sum(axis=1)
        chance = (pooled[1] + PRIOR_ROWS * expit(levels)) / (pooled.sum(axis=0) + PRIOR_ROWS)
        mass = table.sum(axis=0) * chance * (1 - chance)
        usual = mass.sum(axis=0)
        missed, plain = table[1] - table.sum(axis=0) * chance, usual.sum(axis=1) / rows.sum() + 1e-9
        missed += mass * self.reference.levels.offset[among, :, None]
        alongs = [1 - sloped * np.outer(usual @ levels / (usual @ levels**2 + 1e-9), levels)]
        if not sloped and self.reference.rule.task.discrete and np.median(rows) >= FEWEST_ROWS:
            # Labels changed one way at random show best where the other answer is seldom given.
            alongs += [1 / (LEAST_CHANCE + chance), 1 / (LEAST_CHANCE + 1 - chance)]
        for along in alongs:
            variance = (mass * along**2).sum(axis=2) / rows
            typical = variance.mean(axis=0) + 1e-9
            sizes = (missed * along).sum(axis=2) / rows / np.sqrt(typical)
            variances = np.maximum(1, variance / typical) * _variance(rows, plain)
            sizes -= (sizes / variances).sum(axis=0) / (1 / variances).sum(axis=0)
            varied = (sizes**2 / variances).sum(axis=0)
            if varied.max() > chdtri(len(among) - 1, RARE / len(varied)):
                channel = int(varied.argmax())
                yield Estimates(sizes[:, channel], variances[:, channel]), channel


def _variance(rows: Array, variance: Array | float) -> Array:
    """Of a standardised mean, with one more row's worth for the long tail of a small count."""
    return (1 + 1 / (rows * variance)) / rows
