"""The scale on which amounts are modelled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._tasks.task import Array

# With this share of the disputed answers on one value, or of all on each side of 0, none is bent.
PILED = 0.1
# Shares of pairs of answers: of those that differ, and of all.
ONE_APART, SELDOM = 0.3, 0.25


class Scale(NamedTuple):
    """Targets are labels less the `centre`, in units of the `spread`.

    With a `bend`, labels are first taken through asinh((y - origin) / bend), which is like a
    logarithm far from the origin.
    """

    centre: float = 0.0
    spread: float = 1.0
    origin: float = 0.0
    bend: float | None = None

    @classmethod
    def fit(cls, values: Array, origin: float = 0.0, bend: float | None = None) -> Scale:
        values = cls(0, 1, origin, bend)._bent(values)
        gaps = np.abs(values - np.median(values))
        spread = 1.4826 * np.median(gaps[gaps > 0]) if gaps.any() else 1
        return cls(float(np.median(values)), float(spread), origin, bend)

    @classmethod
    def of_answers(cls, values: Array, item: NDArray[np.intp]) -> Scale:
        """With the bend under which the gaps between answers to one item are likeliest."""
        pairs, plain = _pairs(values, item)[0], cls.fit(values)
        if not pairs.size or np.unique(pairs, return_counts=True)[1].max() > PILED * pairs.size:
            return plain
        if min(np.mean(values < 0), np.mean(values > 0)) > PILED:  # 0 is then no natural end
            return plain
        pairs = pairs.clip(*plain.values(np.array([-1e12, 1e12])))
        slip = np.log(100 * np.abs(pairs[0] - pairs[1]) + 1e-300)  # a wild answer's cost, anywhere

        def cost(bend: float | None) -> float:
            """Under Student's t with three degrees of freedom. A bend must be clearly better."""
            bent = cls(bend=bend)._bent(pairs)
            gaps = np.abs(bent[0] - bent[1]) + 1e-300
            size, stretch = 2 * np.median(gaps), bend * np.cosh(bent.mean(axis=0)) if bend else 1
            each = np.log(size * stretch) + 2 * np.log(np.hypot(1, gaps / size) ** 2)
            return np.minimum(each, slip).sum() + bool(bend) * (3 + len(gaps) / 100)

        bends = np.median(np.abs(pairs)) * 4.0 ** np.arange(-4, 2)
        return cls.fit(values, bend=min([None, *bends.tolist()], key=cost))

    def read(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip((self._bent(values) - self.centre) / self.spread, -1e12, 1e12)

    def values(self, target: Array) -> Array:
        bent = self.centre + self.spread * target.astype(np.float64)
        return (
            bent if self.bend is None else self.origin + self.bend * np.sinh(bent.clip(-700, 700))
        )

    def rounded(self, values: Array) -> Array:
        """Without the last digits, in which reading a label and turning it back has changed it."""
        size = np.maximum(np.abs(values), np.abs(self.values(np.array([-1, 1]))).max())
        unit = 10 ** (12 - np.floor(np.log10(size.clip(1e-290))))
        return np.rint(values * unit) / unit

    def _bent(self, values: Array) -> Array:
        return values if self.bend is None else np.arcsinh((values - self.origin) / self.bend)


class Rounding(NamedTuple):
    """Answers lie on multiples of a `step`, or that is 0. Those that seldom differ are `counts`."""

    step: float = 0.0
    counts: bool = False

    @classmethod
    def of_answers(cls, values: Array, item: NDArray[np.intp]) -> Rounding:
        """A step matters only if many answers that differ are just one apart."""
        pairs, compared = _pairs(values, item)
        if not pairs.size:
            return cls()
        step = float(f"{np.quantile(abs(pairs[0] - pairs[1]), ONE_APART, method='lower'):.6g}")
        with np.errstate(all="ignore"):
            rounded = np.abs((values / step + 0.5) % 1 - 0.5) < 1e-3
        if rounded.mean() < 1 - PILED or len(np.unique(values[rounded])) < 3:
            return cls()
        return cls(step, pairs.shape[1] < SELDOM * compared)


def _pairs(values: Array, item: NDArray[np.intp]) -> tuple[Array, int]:
    """Pairs of differing answers to one item, as two rows, and how many pairs were compared."""
    order = np.argsort(item, kind="stable")
    pairs = np.stack([values[order[:-1]], values[order[1:]]])
    compared = (np.diff(item[order]) == 0) & (item[order[1:]] >= 0)
    return pairs[:, compared & (pairs[0] != pairs[1])], int(compared.sum())
