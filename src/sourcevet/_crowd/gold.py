"""Whom to follow, as gold shows: a ridge logistic regression of the truth on the votes.

The model's own evidence has the coefficient alpha, each source's vote has d_j, and each class b.
Their prior is the model without gold, so a few gold items change little. Sources that err together
tell nothing new, and come to share one weight. How far the truth may depart from that model is not
known, so one of several priors is chosen by Laplace's marginal likelihood.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, gammaln, log_softmax, logsumexp

from sourcevet._crowd.answers import Codes

# Each prior's log odds against it, its mean of alpha, and its deviations of alpha and of a d_j.
PRIORS = (
    (0, 1.0, 0.15, 0.02),
    (1, 0.4, 0.15, 0.02),
    (1.5, 0.7, 0.3, 0.1),
    (2, 0.5, 0.4, 0.25),
    (3.5, 0.4, 0.4, 0.6),
    (7, 0.0, 0.8, 1.5),
)
OFFSET = 0.5  # the deviation of a b
# This share of gold is taken to be mistaken, or to mislead everybody, and to teach nothing.
ODD = 0.02
SPARED = 3  # Nor do the few parts that fit worst choose the prior.
# Without gold, the shares of the classes are known as if from so many items. A chosen mix is not.
NEAR, CHOSEN = 10, 0.6


class Known(NamedTuple):
    """By gold part and candidate: the `evidence`, the `fixed` rest of the score, and the `truth`.

    `votes` has log V for each of some sources, and last for all of them together.
    """

    evidence: NDArray
    fixed: NDArray
    truth: NDArray[np.bool_]
    votes: NDArray


class Weights(NamedTuple):
    """d by source, b by candidate, and alpha."""

    sources: NDArray[np.float32]
    offsets: NDArray[np.float32] = np.zeros(1, np.float32)
    scale: float = 1.0

    def fit(self, known: Known, sources: Codes, worth: float, alike: bool) -> Weights:
        """A vote has the `worth` of T. Only `alike` candidates have a b."""
        parts, width = known.truth.shape
        classes = np.broadcast_to(np.eye(width)[:, : width * alike], (parts, width, width * alike))
        X = np.dstack([known.votes, known.evidence, classes])
        sizes, fits = [len(sources), 1, 1, width * alike], []
        for against, mean, wide, spread in PRIORS:
            deviations = np.repeat([spread, wide * worth, wide, OFFSET], sizes)
            found, fit = _ridge(X * deviations, known._replace(evidence=mean * known.evidence))
            fits.append((fit - against, mean, found * deviations))
        _, mean, found = max(fits, key=lambda each: each[0])
        own, shared, scale, offsets = np.split(found.astype(np.float32), np.cumsum(sizes[:-1]))
        each = self.sources + shared
        each[sources] += own
        return Weights(each, offsets if alike else self.offsets, mean + float(scale[0]))


def selection(counts: NDArray, shares: NDArray) -> NDArray:
    """The log odds by which gold was chosen for its class, which must teach nothing.

    They count as far as gold's `counts` are likelier a chosen mix than one near the `shares`.
    """
    chosen, near = (
        (gammaln(prior + counts) - gammaln(prior)).sum()
        - (gammaln((prior + counts).sum()) - gammaln(prior.sum()))
        for prior in (np.full(len(shares), CHOSEN / len(shares)), NEAR * shares)
    )
    return expit(chosen - near - 1) * np.log((counts / shares + 0.1) / (counts.sum() + 0.1))


def _ridge(X: NDArray, known: Known) -> tuple[NDArray, float]:
    """The likeliest coefficients under a standard normal prior, and the log marginal likelihood."""
    evidence, fixed, truth, _ = known
    odd = np.log(ODD) + logsumexp(log_softmax(fixed, axis=1), axis=1, b=truth, keepdims=True)

    def at(found: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        logs = log_softmax(evidence + fixed + X @ found, axis=1)
        right = logsumexp(logs, axis=1, b=truth, keepdims=True)
        return logs, right, np.logaddexp(right, odd)

    def loss(found: NDArray) -> tuple[float, NDArray]:
        logs, right, either = at(found)
        residual = np.exp(np.where(truth, logs - either, -np.inf)) - np.exp(logs + right - either)
        return found @ found / 2 - either.sum(), found - np.tensordot(residual, X, 2)

    found = minimize(loss, np.zeros(X.shape[2]), jac=True, method="L-BFGS-B", tol=1e-5).x
    logs, right, either = at(found)
    centred = X - np.einsum("pc,pcx->px", np.exp(logs), X)[:, None]
    root = (centred * np.exp((logs + right - either) / 2)[..., None]).reshape(-1, len(found))
    fit = np.sort(either, axis=0)[SPARED:].sum() - found @ found / 2
    return found, fit - np.linalg.slogdet(root.T @ root + np.eye(len(found)))[1] / 2
