"""The shapes that every model of shared answers takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Codes of classes or grades from 0, amounts, or a sparse matrix of rows by tags.
Target: TypeAlias = NDArray | sparse.csr_array


@dataclass(frozen=True)
class Answers:
    """One entry an answer, of whole items, which are numbered from 0 to `items` - 1.

    `source` numbers the table's sources, so it means the same in every block. `gold` has the
    target of each of `gold_items`. `prior` is what the features say of each item, out of fold and
    not to be taken as calibrated: items by classes or tags of probabilities, or items by (mean,
    standard deviation) for amounts.
    """

    source: NDArray[np.intp]
    item: NDArray[np.intp]
    target: Target
    items: int
    gold_items: NDArray[np.intp]
    gold: Target
    prior: NDArray[np.float64] | None = None


class Inference(NamedTuple):
    """`label` and `confidence` are by item, and `others`, `doubt` and `credit` by answer.

    `others` has the form of `Answers.prior`. It is the belief in the item's true label from
    everything but the answering source: the other answers, the prior and gold. `doubt` is the
    chance that the answer is wrong, given everything. `extra` holds further columns of the
    consensus, such as an interval. A source's mean `credit` is its share of right answers, though
    one answer's may pass 1.
    """

    label: Target
    confidence: NDArray[np.float64]
    others: Any
    doubt: NDArray[np.float64]
    extra: dict[str, NDArray]
    credit: NDArray[np.float64]


class Crowd(Protocol):
    """Fitted once, on a bounded sample of whole items, and then applied block by block."""

    def infer(self, answers: Answers) -> Inference: ...
