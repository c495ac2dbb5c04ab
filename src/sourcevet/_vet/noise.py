"""Each source's share of wrong labels, and from it each row's weight and doubt.

A source with the share e gives a label with the chance (1 - e) p + e q, where p is the rule's at
the source's clean offsets, sharpened by a temperature, and q is that of a wrong label. The
temperature and the population of shares, on a grid, are fitted by marginal likelihood. A label is
then wrong with the chance

    sum over e of  P(e | the source's rows) * e q / ((1 - e) p + e q).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from sourcevet._chance import DECISIVE
from sourcevet._tasks.task import Array, Task

# The share of wrong labels that any source is allowed, since no rule is ever quite sure.
LEAST_NOISE = 0.01
SHARES = np.array([LEAST_NOISE, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1 - LEAST_NOISE])
# So many of the shares, up to a tenth, may be a flaw of the rule if all sources have them.
SLIGHT = 3
# Noise must be shown by this much more log likelihood for each row, so that a large clean table,
# in which any flaw of the rule is clear, keeps weights of 1.
GAIN_A_ROW = 1e-3
TEMPERATURES = 1.2 ** np.arange(10)
MOST_CELLS, MOST_CLASSES = 100_000, 100


def odds_of_wrong(task: Task, belief: Array, target: NDArray) -> tuple[Array, Array]:
    """q / p and log p."""
    right, wrong = task.log_chances(belief, target)
    return np.exp(np.clip(wrong - right, -30, 30), dtype=np.float32), right


def odds_by_share(
    task: Task, belief: Array, target: NDArray, mistakes: Array | None
) -> tuple[list[Array], Array]:
    """q / p at each share, and log p. A source that is mostly wrong makes any shared `mistakes`.

    One that is mostly right may not, or classes that are hard to tell apart would pass for noise.
    """
    ratio, right = odds_of_wrong(task, belief, target)
    mostly = ratio
    if mistakes is not None:
        wrong = np.einsum("kn,nk->n", np.exp(belief), mistakes[target])
        mostly = wrong * np.exp(-right.clip(min=-30)) + 1e-13
    return [mostly if share > 0.5 else ratio for share in SHARES], right


def log_likelihoods(ratios: list[Array], source: NDArray, count: Array, sources: int) -> Array:
    """By source and share, beyond that of p."""
    pairs = zip(SHARES.tolist(), ratios, strict=True)
    each = (count * np.log(1 - share + share * ratio) for share, ratio in pairs)
    return np.column_stack([np.bincount(source, values, sources) for values in each])


class NoiseLaw(NamedTuple):
    """The rule was calibrated on noisy labels, so the clean rule is sharper by the `temperature`.

    The share at `floor` on the grid is everyone's, and shows too faintly to tell from a flaw of
    the rule. Up to it, no weight is lost. `mistakes` is the chance of each wrong class, by given
    and right class, where sources that are mostly wrong share a law of them.
    """

    temperature: float
    floor: int
    mistakes: Array | None = None

    @classmethod
    def fit(
        cls,
        task: Task,
        rows: tuple[NDArray[np.intp], Array, NDArray, Array],
        kept: NDArray[np.bool_],
    ) -> NoiseLaw:
        """`rows` holds the sample's sources, beliefs, targets and counts."""
        source, belief, target, count = rows
        at = np.flatnonzero(kept[source])
        # Whole sources, so that each one's share is as well known as it can be.
        at = at[np.argsort(source[at], kind="stable")][: MOST_CELLS // max(5, task.outputs)]
        if not len(at):
            return cls(1.0, 0)
        panel, source = np.unique(source[at], return_inverse=True)
        belief, target, count = belief.take(at, 1), target[at], count[at]
        mistakes = _shared_mistakes(task, belief, target, source, count)
        even, uneven = [], []
        for temperature in TEMPERATURES.tolist():
            ratios, right = odds_by_share(
                task, task.adjusted(belief, temperature, 0), target, mistakes
            )
            fits = log_likelihoods(ratios, source, count, len(panel))
            even.append(fits[:, SHARES < 0.5].sum(axis=0) + count @ right)
            uneven.append(_population(fits)[1] + count @ right)
            if uneven[-1] < max(uneven) - 2 * DECISIVE:
                break
        best = np.max(even, axis=0)
        # Amounts, grades and tags have laws of their own, from which no even noise can be told.
        slight = best.argmax() < SLIGHT and best.max() - best[0] < 10 * GAIN_A_ROW * count.sum()
        floor = best.argmax() * (slight or not task.discrete)
        chosen = (
            uneven if _earned(max(uneven) - best[floor], count.sum()) else np.array(even)[:, floor]
        )
        return cls(float(TEMPERATURES[np.argmax(chosen)]), int(floor), mistakes)

    def odds(self, task: Task, belief: Array, target: NDArray) -> list[Array]:
        sharp = task.adjusted(belief, self.temperature, 0)
        return odds_by_share(task, sharp, target, self.mistakes)[0]

    def allowed(self, task: Task) -> float:
        """Everyone's share. Other laws than that of classes may have a longer tail than ours."""
        return float(SHARES[self.floor if task.discrete else max(self.floor, SLIGHT)])


@dataclass(frozen=True)
class Noise:
    """`posterior` is by source and share. Unless noise is `present`, it takes no weight away.

    `own` is each source's share by its rows alone, given that they are not honest.
    """

    law: NoiseLaw
    posterior: Array
    present: bool
    own: Array

    @classmethod
    def fit(cls, law: NoiseLaw, fits: Array, rows: Array, kept: NDArray[np.bool_]) -> Noise:
        own = softmax(fits[:, 1:], axis=1) @ SHARES[1:]
        gain = _population(fits[kept])[1] - fits[kept, law.floor].sum()
        present = _earned(gain, rows[kept].sum())
        present &= law.floor < SLIGHT  # or the rule's law is too far off to weigh by
        # A source may be like no other, so no share is ruled out.
        prior = _population(fits[rows > 0])[0] + LEAST_NOISE / len(SHARES)
        return cls(law, softmax(fits + np.log(prior), axis=1), present, own)

    @property
    def shares(self) -> Array:
        return self.posterior @ SHARES

    def near_median(self, among: NDArray[np.bool_], margin: float) -> NDArray[np.bool_]:
        """The sources whose share is likelier than not at most `margin` above the median one."""
        median = max(np.median(self.shares[among]), SHARES[self.law.floor])
        return self.posterior @ (median + margin >= SHARES) > 0.5

    @property
    def noisy(self) -> NDArray[np.bool_]:
        return self.present & (self.posterior[:, self.law.floor + 1 :].sum(axis=1) > 0.05)

    def weigh(
        self, task: Task, source: NDArray[np.intp], belief: Array, target: NDArray
    ) -> tuple[Array, Array]:
        """For each row, its weight and the chance that its label is wrong."""
        ratios, rows = self.law.odds(task, belief, target), len(source)
        doubt, weight = np.zeros(rows, np.float32), np.ones(rows, np.float32)
        noisy, chances = self.noisy, self.posterior.T.astype(np.float32)
        for at, (share, chance) in enumerate(zip(SHARES.tolist(), chances, strict=True)):
            if chance.max() > 1e-4:
                wrong = share * ratios[at] / (1 - share + share * ratios[at])
                doubt += chance[source] * wrong
                if at > self.law.floor and noisy.any():
                    weight -= (chance * noisy)[source] * wrong
        return weight.clip(0, 1), doubt.clip(0, 1)


def _shared_mistakes(
    task: Task, belief: Array, target: NDArray, source: NDArray, count: Array
) -> Array | None:
    """By expectation and maximisation. None unless they beat even ones, by Akaike's criterion."""
    classes = task.outputs
    if not (task.discrete and 2 < classes <= MOST_CLASSES):
        return None
    sharp = task.adjusted(belief, TEMPERATURES[2], 0)  # the rule has learned some of the mistakes
    chances, other = np.exp(sharp), 1 - np.eye(classes)
    mistakes, fits = other / (classes - 1), list[float]()
    for _ in range(6):
        ratios, _ = odds_by_share(task, sharp, target, mistakes)
        by_share = log_likelihoods(ratios, source, count, source.max() + 1)
        prior, fit = _population(by_share)
        wrong = softmax(by_share + np.log(prior + 1e-12), axis=1) @ (SHARES > 0.5)
        wrong += not fits  # even mistakes show nobody to be wrong, so all rows give the first guess
        if wrong.sum() < 1:
            return None
        fits.append(fit)
        right = chances * mistakes[target].T
        right *= count * wrong[source] / (right.sum(axis=0) + 1e-9)
        seen = np.array([np.bincount(target, each, classes) for each in right]).T + 1 / classes
        mistakes = seen * other / (seen * other).sum(axis=0)
    earned = _earned(fits[-1] - fits[0] - classes * (classes - 2), count.sum())
    return mistakes.astype(np.float32) if earned else None


def _earned(gain: float, rows: float) -> bool:
    return bool(gain > DECISIVE + GAIN_A_ROW * rows)


def _population(fits: Array) -> tuple[Array, float]:
    """The likeliest distribution of shares, by expectation and maximisation, and its likelihood."""
    likelihood, prior = softmax(fits, axis=1) + 1e-30, np.full(len(SHARES), 1 / len(SHARES))
    for _ in range(100 if len(fits) else 0):
        prior = prior * (likelihood.T @ (1 / (likelihood @ prior))) / len(fits)
    return prior, float(logsumexp(fits, b=prior, axis=1).sum())
