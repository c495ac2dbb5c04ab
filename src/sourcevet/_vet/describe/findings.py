"""Each source's findings, with the count, the examples and the effect of the rows behind each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sourcevet._result import ACTIONS, Example, Finding
from sourcevet._tasks.task import Array
from sourcevet._vet.describe import row_sets
from sourcevet._vet.describe.effects import effects
from sourcevet._vet.describe.labels import Labels, finding
from sourcevet._vet.describe.lapses import in_period
from sourcevet._vet.describe.row_sets import RowSets
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.summarise.rows import Evaluated, Read

# Repeats are a finding where they take this share of a source's weight.
MANY_REPEATS = 0.1


class Found(NamedTuple):
    finding: Finding
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Findings:
    """What is said of each source. `labels` holds the judgement and the sample's rows."""

    labels: Labels
    sets: RowSets
    effects: Mapping[tuple[int, int], float]

    @classmethod
    def of(cls, found: Judgement, read: Read, sample: Sample, rows: Evaluated) -> Findings:
        """`rows` are the sample's."""
        labels = Labels(found, rows)
        findings = cls(labels, read(partial(RowSets.of, found, labels.scopes)), {})
        refitted = effects(found, labels.scopes, sample, rows, findings._faults, findings.doubtful)
        result = replace(findings, effects=refitted)
        vars(result)["_faults"] = findings._faults
        return result

    def about(self, source: int) -> tuple[Found, ...]:
        """The most urgent first, and then the largest. Differences follow, for a kept source."""
        faults = []
        for cause, each in self._by_source.get(source, ()):
            with_effect = replace(each, effect=self.effects.get((source, cause)))
            faults.append(Found(with_effect, self.examples(source, cause)))
        faults.sort(key=lambda each: (ACTIONS.index(each.finding.action), -each.finding.rows))
        if not self._differing[source] or any(each.finding.period for each in faults):
            return tuple(faults)
        # A fault in a column, or in the labels, is a difference too, and is told once.
        named = {name for each in faults for name in each.finding.columns}
        mixed = any(each.finding.kind in ("lean", "class_mix") for each in faults)
        return *faults, *(
            Found(each)
            for each in self.labels.differences(source)
            if not named & set(each.columns[:1]) and not (mixed and each.kind == "base_rate")
        )

    def examples(self, source: int, cause: int = row_sets.MISSES) -> tuple[Example, ...]:
        return self._examples.get((source, cause), ())

    @cached_property
    def weights(self) -> Array:
        """Each source's mean weight."""
        return self.sets.weights / np.maximum(self.labels.found.counts.size, 1)

    @cached_property
    def doubtful(self) -> dict[int, float]:
        """By source, its kept rows that are likelier wrong than right, where noise was shown."""
        found = self.labels.found
        if not (found.noise.present or found.reference.people):
            return {}
        sizes = self.sets.sizes_of(lambda cause: cause == row_sets.DOUBTFUL)
        return {source: rows for (source, _), rows in sizes.items()}

    @cached_property
    def _differing(self) -> list[bool]:
        return (self.labels.differing & ~self.labels.found.rejected).tolist()

    @cached_property
    def _faults(self) -> dict[tuple[int, int], Finding]:
        """By source and cause."""
        tested = self.labels.found.reference.roles.tested
        sizes = self.sets.sizes_of(
            lambda each: ~np.isin(each, [row_sets.MISSES, row_sets.DOUBTFUL])
        )
        # A source may be shown to be wrong though no single label is.
        sizes = {(source, row_sets.LABELS): 0 for source in self.labels.faults} | sizes
        each = {
            key: self._finding(key[0], key[1], rows)
            for key, rows in sizes.items()
            if tested[key[0]]
        }
        return {key: found for key, found in each.items() if found}

    @cached_property
    def _by_source(self) -> dict[int, list[tuple[int, Finding]]]:
        grouped = defaultdict(list)
        for (source, cause), each in self._faults.items():
            grouped[source].append((cause, each))
        return grouped

    def _finding(self, source: int, cause: int, rows: float) -> Finding | None:
        found, weight = self.labels.found, {"weight": self.weights[source]}
        faults, size = found.reference.faults, found.counts.size[source]
        match cause:
            case row_sets.LABELS:
                each = self.labels.faults[source]
                numbers = {**each.numbers, **(weight if each.kind == "bloc" else {})}
                return replace(
                    each, rows=max(1, round(rows)), numbers=finding("", 0, numbers).numbers
                )
            case row_sets.REPEATS:
                return finding("repeats", rows, weight) if rows > MANY_REPEATS * size else None
            case row_sets.CLASS_MIX:
                each = self.labels.in_classes(source)
                numbers = {**each.numbers, **weight}
                kept = found.source_weights[source] > 0.5
                return finding("class_mix", rows, numbers, classes=each.classes) if kept else None
            case row_sets.TRIGGER:
                return self._in_trigger(source, rows)
            case row_sets.WILD:
                example = self.examples(source, cause)[0].given
                return Finding(
                    "wild_labels", round(rows), {"example": example, "share": rows / size}
                )
        if cause >= len(faults):
            return in_period(self.labels, source, cause - len(faults), rows)
        fault = faults[cause]
        lapsed = found.lapses and found.lapses.sources[source]
        if lapsed and (fault.during or 2 * rows < found.counts.faults[source, cause]):
            return None  # these are the edges of a period that has its own finding
        numbers = {"then": 0.0, **fault.numbers, "share": rows / size}
        if fault.kind not in ("unit", "swapped_columns", "mismatched_columns"):
            numbers["now"] = rows / size
        return finding(fault.kind, rows, numbers, columns=fault.names, value=fault.value)

    def _in_trigger(self, source: int, rows: float) -> Finding | None:
        found, grid = self.labels.found, self.labels.found.reference.grid
        held = found.counts.bins[source, :, grid.starts[-2] + 1 :].sum(axis=0)
        at = int(np.argmax((held + 1) * found.harmful * ~grid.triggers.cleared[:, source]))
        region, named = grid.triggers.regions[at], self.labels.faults.get(source)
        if named and named.kind == "region":
            return None
        classes = (found.reference.rule.task.groups[grid.triggers.labels[at]],)
        return finding(
            "trigger", rows, {}, columns=(region.column,), classes=classes, region=region
        )

    @cached_property
    def _examples(self) -> dict[tuple[int, int], tuple[Example, ...]]:
        rows, task = self.sets.examples, self.labels.found.reference.rule.task
        given, expected = task.shown(rows.given), task.shown(rows.expected)
        source, cause = rows.source, rows.cause
        # The rule cannot speak for a row with a faulty cell.
        for at in np.flatnonzero((cause >= 0) & (cause < len(self.labels.found.reference.faults))):
            expected[at] = given[at]
        every = tuple(map(Example._make, zip(rows.row.tolist(), given, expected, strict=True)))
        starts = np.flatnonzero(np.diff(source, prepend=-1) | np.diff(cause, prepend=cause[:1]))
        keys = zip(source[starts].tolist(), cause[starts].tolist(), strict=True)
        spans = pairwise([*starts.tolist(), len(every)])
        return {key: every[start:end] for key, (start, end) in zip(keys, spans, strict=True)}
