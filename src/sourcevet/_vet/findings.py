"""What was found about one source, as values. It is compared with the members but itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sourcevet._result import Finding
from sourcevet._tasks.task import Array
from sourcevet._vet.assess import TESTS, Assessment
from sourcevet._vet.constants import CLEAR, MATTERS
from sourcevet._vet.lapses import Chronicle
from sourcevet._vet.mix import Gap, others
from sourcevet._vet.rounds import Settled


@dataclass(frozen=True)
class Describer:
    """`found` is of all rows, and `settled` of the sample. `weight` is each source's mean one."""

    found: Assessment
    settled: Settled
    sizes: NDArray
    weight: Array
    effects: Array | None = None

    def of(self, source: int) -> tuple[Finding, ...]:
        """The weightiest first, with the source's effect on a model if it is of the labels."""
        found = self._findings(source) if self._notable[source] else ()
        if found and self.effects is not None and found[0].action not in ("none", "correct"):
            return replace(found[0], effect=round(float(self.effects[source]), 3)), *found[1:]
        return found

    def _findings(self, source: int) -> tuple[Finding, ...]:
        faults = list(self._in_cells(source))
        if not self.found.rejected[source]:
            if self.chronicle and (lapses := tuple(self.chronicle.of(source))):
                return *lapses, *(each for each in faults if each.columns != lapses[0].columns)
            return (*faults, *self._in_weight(source), *self._differences(source))
        p_values = self.found.p_values[source]
        failed = [TESTS[at] for at in np.flatnonzero(p_values <= max(self._level, p_values.min()))]
        if "column" in failed:
            first = faults[0]
            return replace(first, kind="faulty_rows", region=None), *faults
        whole = [test for test in failed if test in TESTS[:2]]
        spots = sorted(set(failed) - set(whole), key=lambda test: p_values[TESTS.index(test)])
        tests = {"slope": self._in_slope, "offset": self._in_offset}
        tests |= {"confusion": self._in_confusion, "region": self._in_region}
        seen = [tests[test](source) for test in spots]
        local = [each for each in seen if self._holds_most(each, source)]
        first = local[0] if local else tests[whole[0]](source) if whole else seen[0]
        found = (first, *(self._in_triggers(source) if first.kind != "region" else ()))
        # A backdoor's trigger is no stand-in for a missing value.
        return *found, *(each for each in faults if not found[-1].region or each.kind == "unit")

    @cached_property
    def chronicle(self) -> Chronicle | None:
        lens, lapses = self.found.lens, self.found.lapses
        if lens.calendar is None or lapses is None:
            return None
        return Chronicle(lens.rule, lens.calendar, lens.faults, lapses, self.settled.judged)

    @cached_property
    def _notable(self) -> list[bool]:
        """Whether there may be anything to say. Of most sources there is not."""
        found, tally = self.found, self.found.tally
        marks = found.wrong | (found.blocs.weight < 0.5) | (found.habits.p_alike <= self._level)
        marks |= (
            (tally.faulty + tally.repeated > 0) | (self._label_gaps > 0) | found.mix.sizes.any(1)
        )
        marks |= found.harmful @ ~found.lens.grid.triggers.cleared
        marks[list(found.lens.faults.findings)] = True
        return (marks if found.lapses is None else marks | found.lapses.sources).tolist()

    @property
    def _level(self) -> float:
        return self.found.lens.level

    def _holds_most(self, spot: Finding, source: int) -> bool:
        """Whether the spot has most of the source's excess misses, and not most of its rows."""
        tally = self.found.tally
        excess = spot.rows * (spot.numbers["share"] - spot.numbers["usual"])
        most = excess > (tally.misses[source] - tally.risk[source]) * 2 / 3
        return bool(most and spot.rows < tally.rows[source] * 2 / 3)

    def _in_slope(self, source: int) -> Finding:
        tally, habits, rows = self.found.tally, self.found.habits, self.found.tally.rows[source]
        task = self.found.lens.rule.task
        slope = habits.slope[source] / max(habits.usual, 0.1)
        numbers = {"share": tally.misses[source] / rows, "usual": tally.risk[source] / rows}
        numbers |= {"slope": slope} | self._pattern(source)
        # Labels far off the scale answer every event alike, so their own order says more.
        order = numbers.get("order", slope)
        kind = "inverted" if order < -1 / 3 else "guessing" if order < 1 / 6 else "noisy"
        if task.discrete and task.outputs > 1:
            own = self._confusions(source)
            np.fill_diagonal(own, 0)
            if own.max(axis=1).sum() > max(rows / 2, CLEAR * task.outputs):
                names = tuple(task.groups[at] for at in divmod(own.argmax(), task.outputs))
                return _finding("renamed", rows, numbers, classes=names)
        return _finding(kind, rows, numbers)

    def _in_offset(self, source: int) -> Finding:
        seen = self._in_labels(source)
        return replace(seen, kind="shifted", numbers={**seen.numbers, **self._pattern(source)})

    def _in_region(self, source: int) -> Finding:
        regions, bins = self.found.lens.grid.regions
        at = self.found.region[source]
        own = self.found.tally.bins[source] @ bins[:, at]
        theirs = (self._members_bins - self._own_bins(source)) @ bins[:, at]
        if theirs.sum() < CLEAR**2:  # too few to go by, so take all of their rows
            theirs = (self._members_bins - self._own_bins(source)).sum(axis=1)
        usual = theirs[1] / max(theirs.sum(), 1)
        numbers = {"share": own[1] / own.sum(), "usual": usual}
        region = regions[at]
        assert region is not None
        return _finding("region", own.sum(), numbers, columns=(region.column,), region=region)

    def _in_confusion(self, source: int) -> Finding:
        groups = self.found.lens.rule.task.groups
        expected, given = divmod(int(self.found.confusion[source]), len(groups))
        own = self._confusions(source)[expected]
        theirs = self._members_confusions[expected] - own * self.found.lens.members[source]
        numbers = {"share": own[given] / own.sum(), "usual": theirs[given] / max(theirs.sum(), 1)}
        return _finding("confusion", own.sum(), numbers, classes=(groups[expected], groups[given]))

    def _in_cells(self, source: int) -> Iterator[Finding]:
        named = self.found.lens.faults.findings.get(source, [])
        for each in named:
            yield replace(each, rows=round(each.numbers["share"] * self.sizes[source]))
        if (rows := self.found.tally.faulty[source]) and not named:
            yield _finding("wild", rows, {}, columns=self.found.lens.faults.odd.get(source, ()))

    def _in_weight(self, source: int) -> Iterator[Finding]:
        found, rows, numbers = self.found, self.sizes[source], {"weight": self.weight[source]}
        if (repeated := found.tally.repeated[source]) > MATTERS * rows:
            yield _finding("repeats", repeated, numbers)
        if found.lens.trusted[source]:
            return
        yield from self._in_triggers(source)
        if found.blocs.weight[source] < 0.5 and not self.settled.strangers[source]:
            yield _finding("bloc", rows, numbers | {"sources": self._in_blocs})

    def _in_triggers(self, source: int) -> Iterator[Finding]:
        found, grid = self.found, self.found.lens.grid
        for at in np.flatnonzero(found.harmful & ~grid.triggers.cleared[:, source])[:1]:
            if held := found.tally.bins[source, :, grid.starts[-2] + 1 + at].sum():
                region = grid.triggers.regions[at]
                classes = (found.lens.rule.task.groups[grid.triggers.labels[at]],)
                yield _finding(
                    "trigger", held, {}, columns=(region.column,), classes=classes, region=region
                )

    def _differences(self, source: int) -> Iterator[Finding]:
        sizes = self.found.mix.sizes[source]
        found = []
        if len(sizes) and sizes.max() >= MATTERS:
            found.append(self._in_columns(source))
        lower = self.found.habits.p_alike[source] <= self._level or self.found.wrong[source]
        if lower and self.found.tally.misses[source] > self.found.tally.risk[source]:
            seen = self._in_slope(source)
            size = float(np.clip((1 - seen.numbers["slope"]) / 2, 0, 1))
            found.append(
                replace(seen, kind="noisier", classes=(), numbers={**seen.numbers, "size": size})
            )
        if self._label_gaps[source] >= MATTERS / 2:
            found.append(self._in_labels(source))
        return iter(sorted(found, key=lambda each: -each.numbers["size"]))

    def _in_columns(self, source: int) -> Finding:
        grid, sizes = self.found.lens.grid, self.found.mix.sizes[source]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= MATTERS)]
        span = slice(*grid.starts[order[0] : order[0] + 2])
        regions, bins = self._regions[order[0]]
        counts = self.found.tally.bins[source], self._members_bins - self._own_bins(source)
        own, usual = (bins @ each[:, span].sum(0) / max(each[:, span].sum(), 1) for each in counts)
        # Of a region and its complement, name the one that the source has more of.
        best = int((np.abs(own - usual) + 0.02 * (own > usual)).round(6).argmax())
        numbers = {"share": own[best], "usual": usual[best], "size": sizes.max()}
        columns = tuple(dict.fromkeys(grid.columns[at].name for at in order))
        return _finding(
            "population", self.sizes[source], numbers, columns=columns, region=regions[best]
        )

    def _in_labels(self, source: int) -> Finding:
        own, usual = (each[source] / max(each[source].sum(), 1) for each in self._labels)
        label = int((own - usual).argmax())
        numbers = {"share": own[label], "usual": usual[label], "size": self._label_gaps[source]}
        name = self.found.lens.rule.task.groups[label]
        return _finding("base_rate", self.sizes[source], numbers, classes=(name,))

    def _pattern(self, source: int) -> dict[str, float]:
        judged, task = self.settled.judged, self.found.lens.rule.task
        order, owners = self._by_source
        if not len(at := order[slice(*np.searchsorted(owners, [source, source + 1]))]):
            return {}
        return task.pattern(judged.ruling.belief[:, at], judged.target[at])

    def _confusions(self, source: int) -> Array:
        """By expected and by given label."""
        counts, dense = self.found.tally.confusions, np.zeros(self._members_confusions.shape)
        span = slice(*counts.indptr[source : source + 2])
        dense.flat[counts.indices[span]] = counts.data[span]
        return dense

    @cached_property
    def _members_confusions(self) -> Array:
        labels = len(self.found.lens.rule.task.groups)
        return (self.found.lens.members @ self.found.tally.confusions).reshape(labels, labels)

    def _own_bins(self, source: int) -> Array:
        return self.found.tally.bins[source] * self.found.lens.members[source]

    @cached_property
    def _by_source(self) -> tuple[NDArray, NDArray]:
        order = np.argsort(self.settled.judged.source, kind="stable")
        return order, self.settled.judged.source[order]

    @cached_property
    def _members_bins(self) -> Array:
        return self.found.tally.bins[self.found.lens.members].sum(axis=0)

    @cached_property
    def _regions(self) -> list[tuple[tuple, NDArray]]:
        each = (zip(*column.regions(), strict=True) for column in self.found.lens.grid.columns)
        return [(regions, np.array(bins)) for regions, bins in each]

    @cached_property
    def _in_blocs(self) -> int:
        return int((self.found.blocs.weight < 0.5).sum())

    @cached_property
    def _labels(self) -> tuple[Array, Array]:
        """By source: its rows with each of the commoner labels, and the other members'."""
        counts, labels = self.found.tally.confusions.tocoo(), len(self.found.lens.rule.task.groups)
        own = np.zeros((len(self.sizes), min(labels, 50)))
        common = counts.col % labels < own.shape[1]
        np.add.at(own, (counts.row[common], counts.col[common] % labels), counts.data[common])
        return own, others(own, self._steady)

    @cached_property
    def _steady(self) -> NDArray[np.bool_]:
        """The members, less any that lapsed or lost most of their weight."""
        members, lapses = self.found.lens.members, self.found.lapses
        steady = members & (self.weight > 0.5) & (True if lapses is None else ~lapses.sources)
        return steady if steady.any() else members

    @cached_property
    def _label_gaps(self) -> Array:
        return Gap.of(self._labels[0], self._steady, self._level).size


def _finding(kind: str, rows: float, numbers: dict[str, float], **where: object) -> Finding:
    rounded = {name: float(f"{value:.4g}") for name, value in numbers.items()}
    return Finding(kind, round(rows), rounded, **where)  # type: ignore[arg-type]
