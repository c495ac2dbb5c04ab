"""How well the sources agree on the items that they share."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Kappa(NamedTuple):
    """Cohen's kappa of two sources over the `items` that both answered, and their plain share."""

    first: Hashable
    second: Hashable
    items: int
    observed: float
    kappa: float


class ConfusedPair(NamedTuple):
    """Two classes that `items` items were both given, and their `share` of all disagreement."""

    first: Any
    second: Any
    items: int
    share: float


@dataclass(frozen=True)
class Agreement:
    """Krippendorff's `alpha` at the task's `level`, within its interval at confidence 1 - delta.

    It is over the `items` that have two answers or more. `pairs` are the pairs of sources that
    share most items, and `confused` the pairs of classes that are most often mixed up.

    `raw` is the chance that two answers to an item are equal. `fleiss_kappa` and `gwet_ac1` correct
    it for chance, by the classes' shares on all items. Grades count as equal or not, and for
    amounts and sets of tags the three are None.
    """

    alpha: float
    alpha_low: float
    alpha_high: float
    level: Literal["nominal", "ordinal", "interval", "sets"]
    items: int
    pairs: tuple[Kappa, ...] = ()
    confused: tuple[ConfusedPair, ...] = ()
    raw: float | None = None
    fleiss_kappa: float | None = None
    gwet_ac1: float | None = None
