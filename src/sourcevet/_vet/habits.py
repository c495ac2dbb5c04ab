"""Each source's slope and offsets, beside the population of the majority's.

Honest slopes are normal about the `usual` one, with the `spread`. Where the rule is a stranger to
a source's rows, it may fail on them: the slope that is asked for falls by the foreign share.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from sourcevet._tasks.task import Array
from sourcevet._vet.constants import CLEAR, LEAST_SPREAD, MATTERS, MOST_SPREAD
from sourcevet._vet.events import PRECISION, Events
from sourcevet._vet.planning import least_spread
from sourcevet._vet.populations import Estimates

MEDIAN_GAP = 0.6745  # of a normal value from its mean, in standard deviations


class Allowance(NamedTuple):
    """Each source's `foreign` share, the task's `leeway`, and how many `copies` a row has.

    Sources that answer the same items are `people`, whose skill spreads as widely as is allowed.
    """

    foreign: Array
    leeway: float
    copies: float
    people: bool


@dataclass(frozen=True)
class Habits:
    """By source: its own `slope` and `offset`, the slope `asked` of it, and the `fair` ones.

    `p_slope` and `p_offset` are p-values of honesty, and `p_alike` of having just the usual slope.
    `offset_gain` is the log Bayes factor for
    having offsets at all. `informative` says that the rule beats guessing.
    """

    usual: float
    spread: float
    informative: bool
    slope: Array
    offset: Array
    asked: Array
    fair_slope: Array
    fair_offset: Array
    p_slope: Array
    p_offset: Array
    p_alike: Array
    offset_gain: Array

    @classmethod
    def fit(
        cls, events: Events, table: Array, members: NDArray[np.bool_], allowed: Allowance
    ) -> Habits:
        foreign, leeway, copies, people = allowed
        slope, offset, _ = events.habits(table)
        best = events.log_likelihood(table, slope, offset)
        slopes = _evened(events, table, slope, best, members)
        usual, found = _population(Estimates(*(each[members] for each in slopes)))
        asked = usual * (1 - foreign * _frailty(slopes, usual, foreign))
        _, at_asked, precision = events.habits(table, asked)
        variance = implied_variance(
            slope - asked, best - events.log_likelihood(table, asked, at_asked)
        )
        spread = max(usual, 0.1) * least_spread(members.sum(), found / max(usual, 0.1) + people)
        score = (asked - slope) / np.sqrt(variance + spread**2)
        matters = _explained(events, table, asked, at_asked) <= 1 - MATTERS

        fair_slope = asked + (slope - asked) * np.where(
            slope < asked, spread**2 / (spread**2 + variance), 1
        )
        fair_slope = np.clip(fair_slope, np.maximum(asked - CLEAR * spread, 0), usual)
        _, free, _ = events.habits(table, fair_slope)
        centre = np.median(free[members], axis=0)  # the rule may be off for all
        varied = spread_of((free - centre)[members], 1 / precision[members])
        room = max(leeway, CLEAR * varied)
        low, high = events.selection(table, table[:, members].sum(axis=(0, 1)))
        low, high = low + np.minimum(centre, 0) - room, high + np.maximum(centre, 0) + room
        fair = np.clip(free, low, high)
        beyond = events.log_likelihood(table, fair_slope, free)
        beyond -= events.log_likelihood(table, fair_slope, fair)

        gain = events.log_likelihood(table, asked, np.clip(at_asked, low, high))
        gain -= (
            events.log_likelihood(table, asked, 0 * fair) + np.log(precision / PRECISION).sum(1) / 2
        )
        # An offset excuses a spot only as far as the source shows it, or the others have one too.
        shown = np.maximum(
            1 - 4 / (precision * fair**2 + 1e-9), 1 - 1 / (1 + precision * varied**2)
        )
        fair *= np.maximum(shown, foreign[:, None])
        pooled = table[:, members].sum(axis=1, keepdims=True) / copies
        informative = bool(beats_guessing(events, pooled)[0])
        return cls(
            usual,
            spread,
            informative,
            slope,
            offset,
            asked,
            fair_slope,
            fair,
            np.where(matters & informative, ndtr(-score), 1),
            np.minimum(
                1, 2 * fair.shape[1] * ndtr(-np.sqrt(2 * np.maximum(beyond, 0) * (1 - foreign)))
            ),
            np.where(matters & informative, ndtr((slope - asked) / np.sqrt(variance)), 1),
            np.logaddexp(0, gain) - np.log(2),
        )


def implied_variance(gap: Array, gain: Array) -> Array:
    """The variance that a likelihood ratio implies. The usual one fails in the tails."""
    return (np.abs(gap) + 1e-3) ** 2 / (2 * np.maximum(gain, 0) + 1e-6)


def _evened(
    events: Events, table: Array, slope: Array, best: Array, members: NDArray[np.bool_]
) -> Estimates:
    """A slope's own error grows with it. Signed roots of the likelihood ratio have an even one."""
    middle = np.full(len(slope), np.clip(np.quantile(slope[members], 0.4), 0, None))
    _, offset, _ = events.habits(table, middle)
    gain = np.maximum(best - events.log_likelihood(table, middle, offset), 0)
    variance = 1 / events.information(table, middle, offset)
    return Estimates(middle + np.sign(slope - middle) * np.sqrt(2 * gain * variance), variance)


def _frailty(slopes: Estimates, usual: float, foreign: Array) -> float:
    """How much of the foreign share the rule may lose: all, unless many sources show less."""
    say = foreign / (slopes.variance / max(usual, 0.1) ** 2 + MOST_SPREAD**2)
    lost, information = say @ (1 - slopes.value / max(usual, 0.1)), say @ foreign + 1e-9
    return float(np.clip(lost / information + 2 / np.sqrt(information), 0, 1))


def _population(slopes: Estimates) -> tuple[float, float]:
    """The centre and the spread of the members' slopes, without any lesser population."""
    variance = slopes.variance
    split = slopes.split(LEAST_SPREAD, CLEAR)
    centre, spread = slopes.population(np.ones(len(variance)) if split is None else split.inside)
    # The upper half is spared by bad sources and by their removal alike, so it sets a floor.
    upper = slopes.value > centre
    say = 1 / (variance[upper] + spread**2 + LEAST_SPREAD**2) ** 2
    excess = ((slopes.value - centre) ** 2 - variance)[upper] @ say
    excess -= np.sqrt(2 * (variance[upper] * say) @ (variance[upper] * say))
    return max(centre, 0), max(spread, float(np.sqrt(np.maximum(0, excess) / (say.sum() + 1e-9))))


def spread_of(gaps: Array, variance: Array) -> float:
    """The spread that, beside the sampling `variance`, makes the median gap a normal one."""
    return float(np.sqrt(np.maximum(0, np.median((gaps / MEDIAN_GAP) ** 2 - variance))))


def _explained(events: Events, table: Array, slope: Array, offset: Array) -> Array:
    """The least-squares slope of the answers on their chances: 1 - 2e with a share e flipped."""
    chance, rows = expit(events.odds(slope, offset)), table.sum(axis=0)
    chance -= (rows * chance).sum(axis=2, keepdims=True) / (rows.sum(axis=2, keepdims=True) + 1e-9)
    return (table[1] * chance).sum(axis=(1, 2)) / ((rows * chance**2).sum(axis=(1, 2)) + 1e-9)


def beats_guessing(events: Events, table: Array) -> NDArray[np.bool_]:
    """By source, whether its slope is clearly above 0."""
    own, guessed = (events.habits(table, slope)[:2] for slope in (None, np.zeros(table.shape[1])))
    gain = events.log_likelihood(table, *own) - events.log_likelihood(table, *guessed)
    return (own[0] > 0) & (2 * gain > CLEAR**2)
