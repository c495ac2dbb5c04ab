"""The vote that both filters and the certificate share: of sources, never of rows."""

import numpy as np
from numpy.typing import NDArray


def bare_majority(sources: int) -> int:
    """The fewest sources that are more than half."""
    return sources // 2 + 1


def has_majority(agrees: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether more than half of the sources, which lie along the last axis, agree."""
    return np.asarray(agrees.sum(axis=-1) >= bare_majority(agrees.shape[-1]))
