"""Each source's slope and offsets, beside the population of the members'.

Honest slopes are normal about the `usual` one, with the `spread`. An honest offset comes from
choosing rows by their label, which the rule's scores then show, or from an effect of the site.
What choosing cannot explain is the source's *lean*, and it counts only beyond the members' spread.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from sourcevet._chance import CLEAR, DECISIVE
from sourcevet._tasks.task import Array
from sourcevet._vet.events import Events
from sourcevet._vet.judge.planning import (
    LEAST_LOSS,
    LEAST_SPREAD,
    MOST_SPREAD,
    OTHER_BUDGET,
    least_spread,
)
from sourcevet._vet.judge.shift import FEWEST_PEERS, Shift
from sourcevet._vet.judge.site_effects import SiteEffects, spread_about
from sourcevet._vet.levels import FEWEST_ROWS
from sourcevet._vet.populations import Estimates, capped_shares
from sourcevet._vet.reference import Reference, Sources
from sourcevet._vet.summarise.ratios import Response
from sourcevet._vet.summarise.sums import Counts

# How far a source's log odds may move between deliveries, beyond what its rows explain.
DRIFT = float(np.log(3))
# Labels that keep less than this share of the rule's signal are nearer to guesses than to it.
GUESSING = 0.5
# However harsh, an honest rater of shared items keeps this share.
LEAST_SIGNAL = 0.25


@dataclass(frozen=True)
class Responses:
    """By source: its `own` response, the slope `asked` of it, and the `fair` response.

    That is the nearest to its own that an honest source could have. Its right labels follow the
    `clean` response. `explained` is the share of the rule's signal that its labels keep, and
    `unknown` the share that the rule may lose on rows like its own. `offsets` are at the fair
    slope, and `chosen` are those that its choice of rows implies. Members are `central` unless
    their offsets form a lesser population. The p-values are of honesty in the slope and the offset,
    of having no `lean` beyond the members', and of having just the usual slope. An `informative`
    rule beats guessing.
    """

    usual: float
    spread: float
    informative: bool
    own: Response
    fair: Response
    clean: Response
    asked: Array
    explained: Array
    unknown: Array
    offsets: Estimates
    chosen: Estimates
    central: Sources
    p_slope: Array
    p_offset: Array
    p_lean: Array
    p_alike: Array

    @property
    def blurred(self) -> Sources:
        """Clearly below the usual slope, though perhaps within the members' spread."""
        return self.p_alike < ndtr(-CLEAR)

    @property
    def unfamiliar(self) -> Sources:
        """With rows on which the rule may lose most of its signal."""
        return self.unknown > 0.5

    @classmethod
    def fit(cls, reference: Reference, counts: Counts, shift: Shift) -> Responses:
        table, level = counts.events, reference.levels.offset
        events, members, task = reference.events, reference.members, reference.rule.task
        slope, offset, _ = events.fit_responses(table)
        best = events.log_likelihood(table, slope, offset)
        slopes = _evened(events, table, slope, best, members)
        usual, found = _population(Estimates(*(each[members] for each in slopes)))
        unknown = shift.novelty * _loss_rate(slopes, usual, shift.apart * members)
        # The members show how the rule fares only as far out as they lie themselves.
        unknown = np.maximum(unknown, shift.beyond)
        # A rule fails less on a known source's next season than on another site.
        unknown = np.maximum(unknown / (1 + reference.roles.familiar), reference.roles.exempt)
        scale = max(usual, 0.1)
        # Pooling sites that have effects of their own flattens the slope.
        flatter = np.clip(reference.pooled_slope / scale, 0.1, 1) ** reference.roles.mixed
        unknown = 1 - (1 - unknown) * flatter
        asked = usual * (1 - unknown)
        _, at_asked, precision = events.fit_responses(table, asked)
        fit = events.log_likelihood(table, asked, at_asked)
        variance = implied_variance(slope - asked, best - fit)
        # The usual slope is itself an estimate.
        found = np.sqrt(found**2 + 1 / (1 / slopes.variance[members]).sum())
        spread = scale * least_spread(members.sum(), found / scale + reference.people)
        # A member that goes against the rule does not show it to have no skill.
        following = members & (slopes.value > -CLEAR * np.sqrt(slopes.variance))
        pooled = table[:, following if 2 * following.sum() > members.sum() else members]
        pooled = pooled.sum(axis=1, keepdims=True)
        informative = bool(skill(events, pooled / reference.copies)[0] > CLEAR)
        explained = _explained(events, table, np.maximum(asked, scale / 2), at_asked)
        matters = (explained <= 1 - LEAST_LOSS) & informative & ~reference.roles.exempt

        # Where all sources are unlike each other, the rule fails on some more than most show.
        between = spread**2 + (MOST_SPREAD * scale * (shift.apart - shift.novelty)) ** 2
        # A slip or two must not reject a small source. Many of them are the fault itself.
        lenient = implied_variance(slope - asked, best - fit - counts.overstated.clip(max=DECISIVE))
        p_slope = ndtr((slope - asked) / np.sqrt(lenient + between))
        if reference.people:  # one grade for all has no slope, as its offsets explain everything
            p_slope = np.minimum(p_slope, _p_signal(events, table, np.maximum(asked, scale / 2)))
        shrunk = np.where(slope < asked, spread**2 / (spread**2 + variance), 1)
        fair_slope = asked + (slope - asked) * shrunk
        fair_slope = np.clip(fair_slope, np.maximum(asked - CLEAR * spread, 0), usual)
        offsets = Estimates(events.fit_responses(table, fair_slope)[1] + level, 1 / precision)
        least, most, chosen = _selection(reference, counts, shift, offsets.value)
        peers = reference.roles.peers & table.any(axis=(0, 2, 3))
        guessing = matters & (explained < GUESSING)
        sites = SiteEffects.fit(reference, shift, peers, guessing, offsets, chosen)
        known = reference.roles.earlier[:, None] >= 0
        at_free = events.log_likelihood(table, fair_slope, offsets.value - level)

        def within(room: Array, wider: Array, rival: Array | float = np.nan) -> tuple[Array, Array]:
            # Unlike rows may be chosen ones, or the rule may be off on them, but not for both.
            margin, plain = np.where(known, DRIFT, room), np.isnan(rival)
            wider = np.where(known | ~plain, 0, np.where(sites.alone, np.inf, wider)[:, None])
            nearest = np.clip(
                offsets.value,
                np.where(plain, sites.low, rival) - margin - np.maximum(-least, wider),
                np.where(plain, sites.high, rival) + margin + np.maximum(most, wider),
            )
            at_nearest = events.log_likelihood(table, fair_slope, nearest - level)
            beyond = np.maximum(0, at_free - at_nearest)
            return nearest, np.minimum(1, 2 * offset.shape[1] * ndtr(-np.sqrt(2 * beyond)))

        # A few sources may agree by chance, which can cost another its weight but is no proof.
        few = 1 + 2 / max(1, peers.sum() - 1)
        # Nor is it proof to be the outermost of many.
        outermost = max(1, -ndtri(reference.level * OTHER_BUDGET / 2) / CLEAR)
        most_room = few * np.maximum(task.leeway, outermost * sites.room)
        fair, p_offset = within(most_room, 2 * most_room.min() * shift.novelty)
        p_lean = p_offset
        if not reference.people:
            # The members' room already holds the rule's error on rows as unlike as theirs.
            wider = 2 * task.site_effect * shift.apart
            p_lean = within(np.maximum(task.site_effect, sites.room), wider, sites.rival)[1]
        # An offset excuses a region only as far as the source shows it, or the others have one.
        large = members & (table.sum(axis=(0, 3))[:, 0] >= FEWEST_ROWS)
        varied = spread_about(offsets, large, large) if large.any() else 0
        varied = np.maximum(varied, reference.levels.spread)
        shown = np.maximum(
            1 - 4 / (precision * fair**2 + 1e-9), 1 - 1 / (1 + precision * varied**2)
        )
        clean = fair = fair * np.maximum(shown, shift.novelty[:, None])
        if task.level == "nominal":  # wrong labels even out the classes, which is no offset
            evened = -np.log(len(task.groups) - 1) - events.base
            by_noise = np.outer(1 - np.clip(slope / np.maximum(asked, 0.1), 0, 2), evened)
            clean = fair - np.clip(by_noise, np.minimum(fair, 0), np.maximum(fair, 0))
        return cls(
            usual,
            spread,
            informative,
            Response(slope, offset + level),
            Response(fair_slope, fair),
            Response(flatter, clean),
            asked,
            explained,
            unknown,
            offsets,
            chosen,
            sites.central,
            np.where(matters, p_slope, 1),
            p_offset,
            p_lean,
            np.where(matters, ndtr((slope - asked) / np.sqrt(variance)), 1),
        )


def implied_variance(gap: Array, gain: Array) -> Array:
    """The variance that a likelihood ratio implies. The usual one fails in the tails."""
    return (np.abs(gap) + 1e-3) ** 2 / (2 * np.maximum(gain, 0) + 1e-6)


def skill(events: Events, table: Array) -> Array:
    """By source, how many standard errors its slope lies above 0."""
    slopes = None, np.zeros(table.shape[1])
    own, guessed = (events.fit_responses(table, slope)[:2] for slope in slopes)
    gain = events.log_likelihood(table, *own) - events.log_likelihood(table, *guessed)
    return np.sign(own[0]) * np.sqrt(2 * gain.clip(min=0))


def _selection(
    reference: Reference, counts: Counts, shift: Shift, offsets: Array
) -> tuple[Array, Array, Estimates]:
    """The least and the greatest offsets that choosing rows explains, and the likeliest."""
    events, members, scores = reference.events, reference.members, counts.scores
    # A kind of site has scores of its own, which are no sign that rows were chosen.
    kinds = shift.levels[-1] if shift.levels else np.zeros(len(members), np.intp)
    least, most = np.empty((2, *offsets.shape))
    level, rest = reference.rule.task.level, counts.offsets / (counts.rows + 1e-9)
    # As in the rule, no source stands for the others, or its own choice would seem to be none.
    capped = capped_shares(counts.rows, members)
    for kind in np.unique(kinds):
        own = kinds == kind
        like = members & (own | (np.count_nonzero(members & own) < FEWEST_PEERS))
        usual = np.tensordot(capped[like], scores[like], 1)
        # A tilt is known no better than the usual scores are.
        worth = np.minimum(1, (capped * counts.rows)[like].sum() / counts.rows[own].clip(1))
        least[own], most[own] = events.selection(scores[own] * worth[:, None, None], usual)
        if level == "interval":
            rest[own] -= events.implied_offset(scores[own], usual)
    middle, variance = (least + most) / 2, ((most - least) / 4) ** 2 + events.resolution
    if level == "nominal" and len(events.base) > 1:
        # Choosing more of one class also lowers the odds of those that resemble it.
        lower, higher = _largest_other(least.clip(min=0)), _largest_other(-most.clip(max=0))
        least, most = least - lower, most + higher
        middle = np.clip(offsets, middle - lower, middle + higher)
    elif level == "interval":
        # Choosing by an amount can give a cut any offset, but the mean only the implied one.
        low = np.minimum(0, offsets - np.minimum(0, rest)[:, None])
        high = np.maximum(0, offsets - np.maximum(0, rest)[:, None])
        # It is seldom done, so it excuses nothing unless the scores show it.
        least = most = low * (most < 0) + high * (least > 0)
        middle = np.clip(middle, low, high)
    return least, most, Estimates(middle, variance)


def _largest_other(values: Array) -> Array:
    ordered = np.sort(values, axis=1)
    second, first = ordered[:, -2:-1], ordered[:, -1:]
    return np.where(values == first, second, first)


def _evened(events: Events, table: Array, slope: Array, best: Array, members: Sources) -> Estimates:
    """A slope's own error grows with it. Signed roots of the likelihood ratio have an even one."""
    middle = np.full(len(slope), np.clip(np.quantile(slope[members], 0.4), 0, None))
    _, offset, _ = events.fit_responses(table, middle)
    gain = np.maximum(best - events.log_likelihood(table, middle, offset), 0)
    variance = 1 / events.information(table, middle, offset)
    return Estimates(middle + np.sign(slope - middle) * np.sqrt(2 * gain * variance), variance)


def _loss_rate(slopes: Estimates, usual: float, apart: Array) -> float:
    """How much of its slope the rule may lose on unlike rows: all, unless members show less."""
    scale = max(usual, 0.1)
    weight = apart / (slopes.variance / scale**2 + MOST_SPREAD**2)
    loss = 1 - slopes.value / scale
    if weight.any():  # a member that has lost far more than the others may simply be bad
        rates = loss[weight > 0] / apart[weight > 0]
        middle = np.quantile(
            rates, 0.5, weights=(weight * apart)[weight > 0], method="inverted_cdf"
        )
        weight = weight * (
            loss - middle * apart < CLEAR * np.sqrt(slopes.variance / scale**2 + MOST_SPREAD**2)
        )
    lost, information = weight @ loss, weight @ apart + 1e-9
    return float(np.clip(lost / information + 2 / np.sqrt(information), 0, 1))


def _population(slopes: Estimates) -> tuple[float, float]:
    """The centre and the spread of the members' slopes, without any lesser population."""
    variance = slopes.variance
    split = slopes.split(LEAST_SPREAD, CLEAR)
    centre, spread = slopes.population(np.ones(len(variance)) if split is None else split.inside)
    # The upper half is spared by bad sources and by their removal alike, so it sets a floor.
    upper = slopes.value > centre
    weight = 1 / (variance[upper] + spread**2 + LEAST_SPREAD**2) ** 2
    excess = ((slopes.value - centre) ** 2 - variance)[upper] @ weight
    excess -= np.sqrt(2 * (variance[upper] * weight) @ (variance[upper] * weight))
    floor = np.sqrt(np.maximum(0, excess) / (weight.sum() + 1e-9))
    return max(centre, 0), max(spread, float(floor))


def _explained(events: Events, table: Array, slope: Array, offset: Array) -> Array:
    """The least-squares slope of the answers on their chances: 1 - 2e with a share e flipped."""
    chance, rows = expit(events.odds(slope, offset)), table.sum(axis=0)
    chance -= _mean(chance, rows)
    return (table[1] * chance).sum(axis=(1, 2)) / ((rows * chance**2).sum(axis=(1, 2)) + 1e-9)


def _p_signal(events: Events, table: Array, slope: Array) -> Array:
    """Of keeping some signal, without any offset, and giving the other labels by any habit."""
    offset, rows = np.zeros(table.shape[1:3]), table.sum(axis=0)
    chance, own = expit(events.odds(slope, offset)), _mean(table[1] / (rows + 1e-9), rows)
    least, squares = own + LEAST_SIGNAL * (chance - own), rows * (chance - _mean(chance, rows)) ** 2
    variance = events.dispersion * (squares * least * (1 - least)).sum(axis=(1, 2))
    gap = (_explained(events, table, slope, offset) - LEAST_SIGNAL) * squares.sum(axis=(1, 2))
    # One row's worth of slack, or a few rare events would seem to be proof.
    return ndtr((gap + 0.5) / np.sqrt(variance + 1e-9))


def _mean(values: Array, rows: Array) -> Array:
    """By source and channel, over the levels."""
    return (rows * values).sum(axis=2, keepdims=True) / (rows.sum(axis=2, keepdims=True) + 1e-9)
