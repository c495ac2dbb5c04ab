"""Decision stumps, and the search of every column, threshold and pair of classes by sorting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import permutations
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import as_features, take
from sourcevet._wording import count, quote, shorten
from sourcevet.pac._curves import Curves
from sourcevet.pac._hypotheses import (
    ROUNDING,
    HypothesisClass,
    Minimum,
    Tick,
    check_work,
    labels_at,
)
from sourcevet.pac._rates import Growth
from sourcevet.pac._sample import Sample, read

_PLAIN = str | int | float
MOST_CLASSES = 20
MOST_VALUES = 500_000_000
MOST_WORK = 1e11  # about two minutes


@dataclass(frozen=True)
class Stump:
    """Gives `then` where `column` passes its test, and `otherwise` elsewhere.

    A number, or a date in days since 1970, passes if it is at most `value`; a category if it equals
    `value`; and a missing value if `missing`. Without a column the rule always gives `otherwise`.
    """

    column: str | None
    value: float | str | None
    then: Any
    otherwise: Any
    kind: Kind = "number"
    missing: bool = False

    def predict(self, X: Any) -> NDArray:
        X = as_features(X)
        passes = np.zeros(X.shape[0], dtype=bool)
        if self.column is not None:
            values = read(X, self.column, self.kind)
            passes |= values.isna().to_numpy() & self.missing
            if self.value is not None:
                test = values.eq if self.kind == "category" else values.le
                passes |= test(self.value).to_numpy(bool)
        return labels_at([self.otherwise, self.then], passes.astype(np.intp))

    def to_dict(self) -> dict[str, Any]:
        """The fields in JSON's types. Classes of other types, such as dates, become their text."""
        fields = asdict(self).items()
        return {name: v if isinstance(v, _PLAIN | None) else str(v) for name, v in fields}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Stump:
        match stored:
            case {"kind": "category", "value": str() | None}:
                sound = True
            case {"kind": "number" | "date", "value": float() | None as value}:
                sound = value is None or isfinite(value)
            case _:
                sound = False
        types: dict[str, Any] = {
            "column": str | None,
            "then": _PLAIN,
            "otherwise": _PLAIN,
            "missing": bool,
        }
        if not (
            sound
            and stored.keys() == {"kind", "value", *types}
            and all(isinstance(stored[name], types[name]) for name in types)
        ):
            raise InputError("This is not a whole decision stump. Train the model again.")
        return cls(**stored)

    def __str__(self) -> str:
        if self.column is None:
            return f"always {quote(self.otherwise)}"
        tests = [] if self.value is None else [self._test(self.value)]
        tests += ["missing"] * self.missing
        return (
            f"{quote(self.then)} where {shorten(self.column)} is {' or '.join(tests)}, "
            f"otherwise {quote(self.otherwise)}"
        )

    def _test(self, value: float | str) -> str:
        if isinstance(value, str):
            return quote(value)
        if self.kind == "date" and abs(value) < 1e9:
            moment = np.datetime64(round(value * 86_400), "s")
            return f"at most {np.datetime_as_string(moment, unit='auto')}"
        return f"at most {value:.7g}"


@dataclass(frozen=True)
class Stumps(HypothesisClass):
    """Rules that test one column, and give one class where it passes and one where it fails.

    A number or date is tested against every threshold, with missing values on either side, and a
    category against each of its levels. Text columns are not used. The loss is the 0-1 loss.
    """

    def rate(self, sample: Sample) -> Growth:
        # A column splits n rows in at most 2(n + 1) ways as numbers, as many as dates, and n + 1
        # as a category. Counting all five keeps the bound true whichever kind the data suggests.
        # That covers every threshold and level, seen or not, and whichever columns are left out.
        # One more class stands for any that a bad source invents: on clean rows, all are wrong.
        classes = len(sample.classes)
        return Growth(5 * classes * (classes + 1) * max(1, sample.rows.X.shape[1]))

    def minimise(self, sample: Sample, weights: NDArray[np.float64]) -> Minimum:
        _check_table(sample)
        totals = np.bincount(sample.label, weights, len(sample.classes))
        commonest = sample.classes[totals.argmax()]
        best, most = Stump(None, None, commonest, commonest), totals.max()
        for name, rank in sample.ranks.items():
            for passing, missing in _passing_weights(sample, name, weights):
                failing = totals[:, None] - passing
                right = passing.max(axis=0) + failing.max(axis=0)
                at = right.argmax()
                if right[at] > most + ROUNDING:
                    then, otherwise = (
                        sample.classes[s[:, at].argmax()] for s in (passing, failing)
                    )
                    kind, most = sample.splittable[name], right[at]
                    row = take(sample.rows.X, np.flatnonzero(rank == at)[:1])
                    value = read(row, name, kind).tolist()[0] if at else None
                    best = Stump(name, value, then, otherwise, kind, bool(missing or not at))
        return Minimum(best, float(weights.sum() - most))

    def discrepancies(self, sample: Sample, tick: Tick) -> NDArray[np.float64]:
        _check_table(sample)
        # With two classes, swapping them turns each accuracy a into 1 - a and leaves every gap.
        classes, sources = len(sample.classes), len(sample.ids)
        pairs = [(0, 1)] if classes == 2 else list(permutations(range(classes), 2))
        _check_size(sample, len(pairs))
        shares = np.array([sample.means(sample.label == each) for each in range(classes)])
        gaps = np.zeros((sources, sources))
        for share in shares:  # the constant rules
            np.maximum(gaps, np.abs(share[:, None] - share), out=gaps)
        rows = [np.flatnonzero(sample.label == each) for each in range(classes)]
        for done, name in enumerate(sample.ranks, 1):
            for then, otherwise in pairs:
                for curves in _accuracies(sample, name, rows[then], rows[otherwise]):
                    curves.widen(gaps)
            tick(done, len(sample.ranks))
        return gaps


def _passing_weights(
    sample: Sample, name: str, weights: NDArray[np.float64]
) -> Iterator[tuple[NDArray, bool]]:
    """The weight of each class that passes the test at each rank, and whether missing passes."""
    rank = sample.ranks[name]
    width = int(rank.max()) + 1
    table = np.bincount(sample.label * width + rank, weights, len(sample.classes) * width)
    table = table.reshape(-1, width)
    if sample.splittable[name] == "category":
        yield table, False
        return
    running = table.cumsum(axis=1)
    if table[:, 0].any():
        yield running, True
    yield running - table[:, :1], False


def _accuracies(
    sample: Sample, name: str, gained: NDArray[np.intp], lost: NDArray[np.intp]
) -> Iterator[Curves]:
    """Each source's accuracy as the test moves along a column, for one pair of classes.

    At first no row passes. A row that passes is then put right if `gained`, and wrong if `lost`.
    """
    rows = np.append(gained, lost)
    source, rank = sample.source[rows], sample.ranks[name][rows].astype(np.int64)
    step = np.repeat([1, -1], [len(gained), len(lost)])
    start = np.bincount(source[len(gained) :], minlength=len(sample.ids))
    if sample.splittable[name] == "category":
        # A level passes alone, so each of its steps is undone before the next level.
        position, step = np.append(2 * rank + 1, 2 * rank + 2), np.append(step, -step)
        yield Curves.of(np.tile(source, 2), position, step, start, sample.sizes)
        return
    yield Curves.of(source, rank + 1, step, start, sample.sizes)
    if not rank.all():
        yield Curves.of(source, np.where(rank, rank, rank.max() + 1), step, start, sample.sizes)


def _check_table(sample: Sample) -> None:
    if (values := len(sample) * sample.rows.X.shape[1]) > MOST_VALUES:
        raise InputError(
            f"Stumps sort every value of the table, zeros too, and take up to {MOST_VALUES:,}, "
            f"not {values:,}. Leave out columns, or use the default filter."
        )
    if len(sample.classes) > MOST_CLASSES:
        raise InputError(
            f"The labels take {len(sample.classes):,} values, and the exact filter's stumps take "
            f"up to {MOST_CLASSES} classes. Use the default filter or, from Python, pac.Cells for "
            "many classes and pac.Finite for a numeric target."
        )


def _check_size(sample: Sample, class_pairs: int) -> None:
    sources, columns = len(sample.ids), len(sample.splittable)
    steps = 2 * len(sample) / len(sample.classes) + 10 * sources + 5_000
    check_work(
        columns * class_pairs * steps * (sources + 100),
        MOST_WORK,
        f"Stumps on {count(sources, 'source')}, {count(len(sample), 'row')}, "
        f"{count(columns, 'column')} and {len(sample.classes)} classes",
        "Leave out columns",
    )
