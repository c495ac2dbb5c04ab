"""The scale on which amounts are modelled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._tasks.task import Array

# With this share of the disputed answers on one value, or of all on each side of 0, none is bent.
PILED = 0.1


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
        order, plain = np.argsort(item, kind="stable"), cls.fit(values)
        pairs = np.stack([values[order[:-1]], values[order[1:]]])
        pairs = pairs[
            :, (np.diff(item[order]) == 0) & (item[order[1:]] >= 0) & (pairs[0] != pairs[1])
        ]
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
