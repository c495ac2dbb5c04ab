"""Give back to a classifier's probabilities the noise that the good sources share.

Rows that contradict the rule were down-weighted, so the model is surer than the labels are. That
noise may be chance, and not error. Of K classes, each gets

    (1 - a) p + a / K,

which keeps their order. The share a is the likeliest for the good sources' rows, unweighted.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sourcevet._result import Audit

MOST_ROWS = 50_000
AS_GOOD = 0.9  # A source with this share of the usual source's weight has only the shared noise.
LEAST_GAIN = 0.005  # In log loss. With less, the plain probabilities fit as well.


def mixed(chances: NDArray, share: float, classes: int) -> NDArray:
    """For tags, each of which is there or not, `classes` is 2."""
    return (1 - share) * chances + share / classes if share else chances


def good_rows(audit: Audit, sources: pd.Series, used: NDArray) -> tuple[NDArray[np.intp], float]:
    """Some `used` rows of the good sources, and the share of them that was lost to doubt.

    Where sources share items, the model is meant to learn their consensus, and nothing is lost.
    """
    at = np.flatnonzero(used & audit.keep)
    if audit.weights is None or audit.doubt is None or audit.agreement is not None or not len(at):
        return at, 0.0
    source = pd.factorize(sources)[0][at]
    lost = np.minimum(1 - audit.weights[at], np.nan_to_num(audit.doubt[at]))
    left = 1 - pd.Series(lost).groupby(source).mean()
    good = np.isin(source, left.index[left >= AS_GOOD * left.median()])
    return at[good][:: 1 + good.sum() // MOST_ROWS], float(lost[good].mean())


def mixing_share(chances: NDArray, weights: NDArray, classes: int, lost: float) -> float:
    """The likeliest share, from the `chances` of the given labels, rows by labels.

    It is at most what the `lost` rows can explain, as other misfits are the estimator's own.
    """
    shares = np.linspace(0, min(4 * lost, 0.99), 200)
    losses = np.array(
        [-weights @ np.log(mixed(chances, a, classes).clip(1e-15)).mean(axis=1) for a in shares]
    )
    gain = (losses[0] - losses.min()) / weights.sum()
    return float(shares[losses.argmin()]) if gain > LEAST_GAIN else 0.0
