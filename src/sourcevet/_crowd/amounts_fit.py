"""Fits the model of amounts by EM.

Each source is shrunk towards the rest unless it clearly differs, so a reversed or rescaled one
still informs. The answers fix t only up to a line: its scale is that of gold, or else of the
trusted sources, or else of the members that are not noise.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sourcevet._crowd.amounts_model import TINY, Factor, Floats, Posterior, Votes, medians

ROUNDS = 25
SHRINK = 5.0  # A source's own scatter counts for half after this many answers.
APART = 3.5  # A source this many standard deviations from the rest is not one of them.
MAD = 1.4826  # A normal's standard deviation, over its median absolute deviation.
ROUNDING = 1.5  # Pi / 3 for normal answers; real ones that pile up at 0 were unstable at 0.5.
FAR = 10.0  # In standard deviations of the amounts, an item that must not outweigh the rest.
KNEES = (np.inf, *4.0 ** np.arange(-3, 2))


def fit_factor(
    blank: Factor,
    votes: Votes,
    guess: Floats,
    *,
    start: NDArray[np.bool_],
    gold: NDArray[np.intp],
    trusted: NDArray[np.bool_],
    members: NDArray[np.bool_],
) -> Factor:
    """Begin from a `guess` at the amounts of the `start` items. It is exact for `gold` items."""
    model = _start(blank, votes.take(start[votes.item]), guess)
    floor, golden = _floor(votes, guess), votes.take(np.isin(votes.item, gold))
    for _ in range(ROUNDS):
        post = model.posterior(votes)
        post.mean[gold], post.variance[gold] = guess[gold], 0
        model = _anchored(_maximise(model, votes, post, floor), votes, trusted, members)
        if len(golden.item):
            model = _calibrated(model, golden, guess)
    return model


def _start(blank: Factor, votes: Votes, guess: Floats) -> Factor:
    """Each source's robust line through the guesses, by reweighted least squares."""
    t, source = guess[votes.item], votes.source
    miss = votes.value - t
    for _ in range(5):
        # The guesses are made of these very answers, so the median miss may be none at all.
        least = MAD * np.mean(np.minimum(np.abs(miss), 1)) + TINY**0.5
        size = np.maximum(MAD * medians(source, votes.sources, np.abs(miss), votes.share), least)
        # A guess far out may itself be a wild answer.
        sound = ((1 + (miss / (APART * size[source])) ** 2) * (1 + (t / FAR) ** 2)) ** -2
        intercept, gain = _lines(votes, t, 0 * t, sound, sound)
        miss = votes.value - intercept[source] - gain[source] * t
    variance = np.where(votes.by_source() > SHRINK, size, least) ** 2
    return replace(blank, intercept=intercept, gain=gain, variance=variance)


def _floor(votes: Votes, guess: Floats) -> Floats:
    """Each source's least variance, where answers pile up on a few values, such as 0.

    A normal would shrink onto the pile and call the rest wild. A value given with chance p stands
    for a stretch of the scale that is p times as wide as the answers' range, so it has a rounding
    error of about p standard deviations, unless the sources show by agreeing that it has none.
    """
    shares = np.unique(votes.value, return_counts=True)[1] / len(votes.value)
    count, value = votes.by_source(), np.clip(votes.value, -5, 5)
    own, disputed = (
        (votes.by_source(gap**2) + SHRINK * np.mean(gap**2)) / (count + SHRINK)
        for gap in (
            value - (votes.by_source(value) / (count + TINY))[votes.source],
            value - np.clip(guess, -5, 5)[votes.item],
        )
    )
    return ROUNDING * np.sum(shares**3) * np.minimum(own, 4 * disputed) + TINY


def _maximise(model: Factor, votes: Votes, post: Posterior, floor: Floats) -> Factor:
    # Sources may agree on a code such as 999999, which would then decide every line.
    usable = (np.abs(post.mean) < FAR**3) * post.chance
    t, unsure = post.mean[votes.item], post.variance[votes.item]
    sound = post.sound * usable[votes.item] + 1e-200
    intercept, gain = _lines(votes, t, unsure, sound, sound / post.growth[votes.item])
    slope = gain[votes.source]
    miss = (votes.value - intercept[votes.source] - slope * t) ** 2 + slope**2 * unsure
    count, answered = votes.by_source(sound), votes.by_source()

    def fitted(knee: float) -> tuple[float, float, Floats, float]:
        growth = replace(model, knee=knee).growth_at(t)
        squares = votes.by_source(sound * miss / growth)
        own = np.maximum(squares / (count + TINY), floor)
        cost = count @ np.log(own) + np.sum(squares / own) + (votes.share * sound) @ np.log(growth)
        return float(cost), knee, own, np.average(growth, weights=sound)

    _, knee, own, growth = min(map(fitted, KNEES), key=lambda fit: fit[0])
    typical = np.exp(np.average(np.log(own), weights=count))
    variance = (count * own + SHRINK * typical) / (count + SHRINK)
    # Before the data, one answer in a hundred is wild.
    usual = (answered.sum() - count.sum() + 0.5) / (answered.sum() + 50)
    wild = np.clip((answered - count + 4 * SHRINK * usual) / (answered + 4 * SHRINK), 1e-6, 0.99)
    near = np.clip(t, -FAR, FAR)
    mean = np.average(near, weights=sound)
    spread = np.sqrt(np.average((near - mean) ** 2 + unsure, weights=sound) + TINY)
    return Factor(intercept, gain, variance, wild, model.zero, mean, spread, knee, growth)


def _anchored(model: Factor, votes: Votes, trusted: NDArray, members: NDArray) -> Factor:
    """On the scale of the typical trusted source, or else of the typical member."""
    signal = (model.gain * model.spread) ** 2
    explained = signal / (signal + model.variance * model.growth)
    usable = (votes.by_source() > 0) & (model.gain > 0) & members
    if (usable & trusted).any():
        usable &= trusted
    if not usable.any():
        return model
    # Careless answers flatten a source's line, so those who explain little do not set the scale.
    usable &= explained >= np.quantile(explained[usable], 0.9) / 2
    gain = _typical(model.gain[usable])
    return model.mapped(_typical(model.offset[usable]) + (1 - gain) * model.mean, gain)


def _calibrated(model: Factor, golden: Votes, gold: Floats) -> Factor:
    """On the scale of gold, as far as gold shows beyond chance that it is another."""
    post, items = model.posterior(golden), np.unique(golden.item)
    t, miss = post.mean[items], gold[items] - post.mean[items]
    weight = post.chance[items] / post.growth[items] + TINY
    middle, shift = np.average(t, weights=weight), np.average(miss, weights=weight)
    t, miss = t - middle, miss - shift
    squares = weight @ t**2 + TINY
    tilt = float(weight @ (t * miss) / squares)
    noise = (weight @ (miss - tilt * t) ** 2 + 2 * np.mean(weight * post.variance[items])) / len(t)
    # Shrunk as by James and Stein, so that a change of under two standard errors is none.
    shift *= max(1 - 4 * noise / (weight.sum() * shift**2 + TINY), 0)
    tilt *= max(1 - 4 * noise / (squares * tilt**2 + TINY), 0) * (len(t) > 2)
    return model.mapped(shift - tilt * middle, 1 + tilt) if abs(1 + tilt) > 1e-6 else model


def _lines(
    votes: Votes, t: Floats, unsure: Floats, sound: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """Each source's intercept and slope on t, which is known to a variance of `unsure`."""
    mass, count = votes.by_source(weight) + TINY, votes.by_source(sound)
    t_mean, y_mean = (votes.by_source(weight * v) / mass for v in (t, votes.value))
    t, y = t - t_mean[votes.source], votes.value - y_mean[votes.source]
    squares = votes.by_source(weight * (t**2 + unsure)) + TINY
    slope = (votes.by_source(weight * t * y) + TINY) / squares
    residual = np.maximum(votes.by_source(weight * y**2) - slope**2 * squares, 0)
    # A line passes through any two answers.
    enough = count > 2.5
    if not enough.any():
        return np.zeros(votes.sources), np.ones(votes.sources)
    typical = np.median(residual[enough] / (count[enough] - 2))
    noise = (residual + 2 * typical) / np.maximum(count, 2) + TINY
    slope, usual = _shrunk(slope, noise / squares, enough)
    # Offsets are compared on each source's own items, where they do not depend on its slope.
    offset, _ = _shrunk(y_mean - usual * t_mean, noise / mass, enough)
    return offset + (usual - slope) * t_mean, slope


def _shrunk(estimate: Floats, variance: Floats, measured: NDArray) -> tuple[Floats, float]:
    """Empirical Bayes estimates that spare the clear exceptions, and the centre that they go to."""
    centre = float(np.quantile(estimate[measured], 0.5, method="higher"))
    gap = estimate - centre
    between = max(MAD**2 * np.median(gap[measured] ** 2) - np.median(variance[measured]), 0)
    ordinary = expit((APART**2 - gap**2 / (between + variance)) / 2)
    return estimate - gap * ordinary * variance / (between + variance), centre


def _typical(values: Floats) -> float:
    """The mean of the values that are not far from the median."""
    gap = np.abs(values - np.median(values))
    return float(values[gap <= APART * MAD * np.median(gap)].mean())
