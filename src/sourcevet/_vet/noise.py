"""Each source's share of wrong labels, and from it each row's weight and doubt.

A source with the share e gives a label with the chance (1 - e) p + e q, where p is the rule's,
sharpened by a temperature, and q is that of a wrong label. The temperature and the population of
shares, on a grid, are fitted by marginal likelihood. A label is then wrong with the chance

    sum over e of  P(e | the source's rows) * e q / ((1 - e) p + e q).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from sourcevet._tasks.task import Array, Task
from sourcevet._vet.constants import CLEAR, LEAST_GAIN, LEAST_NOISE
from sourcevet._vet.judged import Judged

SHARES = np.array([LEAST_NOISE, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1 - LEAST_NOISE])
TEMPERATURES = 1.2 ** np.arange(10)
MOST_CELLS = 100_000


def odds_of_wrong(task: Task, belief: Array, target: NDArray) -> tuple[Array, Array]:
    """q / p and log p."""
    right, wrong = task.log_chances(belief, target)
    return np.exp(np.clip(wrong - right, -30, 30), dtype=np.float32), right


def log_likelihoods(ratio: Array, source: NDArray, count: Array, sources: int) -> Array:
    """By source and share, beyond that of p."""
    each = (count * np.log(1 - share + share * ratio) for share in SHARES.tolist())
    return np.column_stack([np.bincount(source, values, sources) for values in each])


@dataclass(frozen=True)
class Noise:
    """`posterior` is by source and share. Unless noise is `present`, it takes no weight away."""

    temperature: float
    posterior: Array
    present: bool

    @classmethod
    def fit(
        cls, temperature: float, fits: Array, rows: Array, excuse: Array, kept: NDArray[np.bool_]
    ) -> Noise:
        """`excuse` is the log Bayes factor of a source's offsets, which speaks for no noise."""
        fits = fits + np.outer(excuse, SHARES == LEAST_NOISE)
        prior, fit = _population(fits[kept])
        present = _earned(fit - fits[kept, 0].sum(), rows[kept].sum())
        # A source may be like no other, so no share is ruled out.
        prior = prior + LEAST_NOISE / len(SHARES)
        return cls(temperature, softmax(fits + np.log(prior), axis=1), present)

    @property
    def shares(self) -> Array:
        return self.posterior @ SHARES

    @property
    def noisy(self) -> NDArray[np.bool_]:
        return self.present & (self.posterior[:, 0] < 0.95)

    def weigh(self, task: Task, judged: Judged) -> tuple[Array, Array]:
        """For each row, its weight and the chance that its label is wrong."""
        belief = task.seen(judged.ruling.belief, self.temperature, 0)
        ratio, _ = odds_of_wrong(task, belief, judged.target)
        doubt, weight = np.zeros(len(ratio), np.float32), np.ones(len(ratio), np.float32)
        noisy = self.noisy
        for share, chance in zip(SHARES.tolist(), self.posterior.T.astype(np.float32), strict=True):
            if chance.max() > 1e-4:
                wrong = share * ratio / (1 - share + share * ratio)
                doubt += chance[judged.source] * wrong
                if share > LEAST_NOISE and noisy.any():
                    weight -= (chance * noisy)[judged.source] * wrong
        return weight.clip(0, 1), doubt.clip(0, 1)


def temperature_of(task: Task, judged: Judged, excuse: Array, kept: NDArray[np.bool_]) -> float:
    """The rule was calibrated on noisy labels, so the clean rule is sharper by this factor."""
    at = np.flatnonzero(kept[judged.source])
    # Whole sources, so that each one's share is as well known as it can be.
    at = at[np.argsort(judged.source[at], kind="stable")][: MOST_CELLS // max(5, task.outputs)]
    if not len(at):
        return 1.0
    panel, source = np.unique(judged.source[at], return_inverse=True)
    belief, count, found = judged.ruling.belief[:, at], judged.count[at], []
    for temperature in TEMPERATURES.tolist():
        ratio, right = odds_of_wrong(task, task.seen(belief, temperature, 0), judged.target[at])
        fits = log_likelihoods(ratio, source, count, len(panel))
        fits[:, 0] += excuse[panel]
        found.append(np.array([fits[:, 0].sum(), _population(fits)[1]]) + count @ right)
        if found[-1][1] < max(fit for _, fit in found) - CLEAR**2:
            break
    clean, noisy = np.array(found).T
    chosen = noisy if _earned(noisy.max() - clean.max(), count.sum()) else clean
    return float(TEMPERATURES[chosen.argmax()])


def _earned(gain: float, rows: float) -> bool:
    return bool(gain > CLEAR**2 / 2 + LEAST_GAIN * rows)


def _population(fits: Array) -> tuple[Array, float]:
    """The likeliest distribution of shares, by expectation and maximisation, and its likelihood."""
    likelihood, prior = softmax(fits, axis=1) + 1e-30, np.full(len(SHARES), 1 / len(SHARES))
    for _ in range(100 if len(fits) else 0):
        prior = prior * (likelihood.T @ (1 / (likelihood @ prior))) / len(fits)
    return prior, float(logsumexp(fits, b=prior, axis=1).sum())
