"""What is wrong with a source's labels, or only different. It is set against the other members."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import CLEAR
from sourcevet._columns import Gap, others
from sourcevet._result import Finding
from sourcevet._tasks.task import Array, Task
from sourcevet._vet.describe.habits import Habit, behind, column_habits, harsh
from sourcevet._vet.describe.row_sets import ALL, LEAN, NOTHING, SHARE, Scopes
from sourcevet._vet.judge.judgement import TESTS, Judgement
from sourcevet._vet.judge.responses import skill
from sourcevet._vet.judge.shift import DIFFERENT, label_counts
from sourcevet._vet.judge.tags import TagErrors
from sourcevet._vet.summarise.rows import Evaluated

# Labels are called inverted, or guesses, if they keep less than these shares of the rule's signal.
INVERTED, GUESSING = -1 / 3, 1 / 5
# A place is named as the fault only if it has less than this share of the source's rows.
MOST_OF_ROWS = 2 / 3
# With fewer members' rows than this in a region, all of their rows are compared with.
FEWEST_COMPARED = 10
# A share of the judged rows stands for all of a source's, if at most this share is not judged.
FEW_UNJUDGED = 0.02
_SCOPES = {"shifted": LEAN, "lean": LEAN, "unit": ALL, "bloc": ALL, "pushed": LEAN}
_SCOPES |= {"invents": ALL, "misses": ALL}
# A habit that follows a column says more than these.
_VAGUE = ("noisy", "guessing", "region", "bloc")


def finding(kind: str, rows: float, numbers: dict[str, Any], **where: Any) -> Finding:
    rounded = {
        name: int(value) if name in ("of", "sources") else float(f"{value:.4g}")
        for name, value in numbers.items()
    }
    return Finding(kind, round(rows), rounded, **where)


@dataclass(frozen=True)
class Labels:
    """`found` is of all rows, and the `sample` shows the pattern of a source's errors."""

    found: Judgement
    sample: Evaluated

    @cached_property
    def faults(self) -> dict[int, Finding]:
        """By source, its one finding on labels, which still lacks its count of rows."""
        found = self.found
        faults = {s: self._failure(s) for s in np.flatnonzero(found.contradicting).tolist()}
        lost = (found.source_weights < 0.5) & ~found.rejected
        for source in np.flatnonzero(lost).tolist():
            faults[source] = finding("bloc", 0, {"sources": lost.sum()})
            if found.leaning[source]:
                faults[source] = replace(self._in_offset(source), kind="lean")
        for source, habit in self._habits.items():
            if source not in faults or faults[source].kind in _VAGUE:
                kind = "column_bias" if found.contradicting[source] else "column_lean"
                faults[source] = self._in_habit(habit, kind)
        for source in np.flatnonzero(behind(found, self.risk)).tolist():
            faults.setdefault(source, replace(self._in_slope(source), kind="behind", classes=()))
        return faults

    @cached_property
    def scopes(self) -> Scopes:
        found, sources = self.found, len(self.found.wrong)
        kind, share = np.full(sources, NOTHING), found.noise.own.copy()
        region, confusion, favoured = np.full((3, sources), -1)
        in_region = found.p_values[:, TESTS.index("region")] <= found.reference.level
        worst, tags = np.where(in_region, found.region, -1), np.zeros((2, sources), np.int64)
        for source, each in self.faults.items():
            kind[source] = _SCOPES.get(each.kind, SHARE)
            if each.kind in ("region", "confusion"):
                own, usual = each.numbers["share"], each.numbers["usual"]
                share[source] = np.clip((own - usual) / max(1 - 2 * usual, 0.1), 0.05, 0.99)
                placed = region if each.kind == "region" else confusion
                placed[source] = getattr(found, each.kind)[source]
            elif each.kind in ("column_bias", "column_lean"):
                worst[source], favoured[source] = self._habits[source][:2]
            elif each.kind in ("invents", "misses"):
                named = self._task.classes.get_indexer(each.classes)
                tags[int(each.kind == "misses"), source] = 1 << named[0] if len(named) else -1
        return Scopes(kind, region, confusion, share, worst, favoured, *tags)

    def differences(self, source: int) -> Iterator[Finding]:
        """The harmless ones, the largest first."""
        found, whole = self.found, self._whole[source]
        seen = [] if whole else list(self._beyond_range(source))
        if whole and found.shift.sizes[source].max(initial=0) >= DIFFERENT:
            seen.append(self._in_columns(source))
        if self._noisier[source] and source not in self.faults:
            slope = self._in_slope(source)
            size = float(np.clip((1 - slope.numbers["slope"]) / 2, 0, 1))
            rows, numbers = int(slope.numbers["of"]), {**slope.numbers, "size": size}
            seen.append(replace(slope, kind="noisier", rows=rows, classes=(), numbers=numbers))
        if source in self._harsh:
            seen.append(finding("offset", found.counts.size[source], self._harsh[source]))
        elif whole and self._label_gaps[source] >= DIFFERENT / 2:
            seen.append(self.in_classes(source))
        return iter(sorted(seen, key=lambda each: -each.numbers["size"]))

    @cached_property
    def differing(self) -> NDArray[np.bool_]:
        sizes = self.found.shift.sizes.max(axis=1, initial=0)
        shifted = (sizes >= DIFFERENT) | (self._label_gaps >= DIFFERENT / 2)
        shifted[list(self._harsh)] = True
        return shifted | self._noisier | ~self._whole

    @cached_property
    def _whole(self) -> NDArray[np.bool_]:
        counts, faults = self.found.counts, self.found.reference.faults
        return counts.faults @ (faults.misleading | faults.unmatched) <= FEW_UNJUDGED * counts.size

    def _beyond_range(self, source: int) -> Iterator[Finding]:
        counts, faults = self.found.counts, self.found.reference.faults
        own = counts.faults[[source]].tocoo()
        for number, rows in zip(own.col.tolist(), own.data, strict=True):
            if faults.unmatched[number]:
                numbers = dict.fromkeys(("share", "size"), rows / counts.size[source])
                yield finding("own_range", rows, numbers, columns=faults[number].names)

    def in_classes(self, source: int) -> Finding:
        own, usual = (each[source] / max(each[source].sum(), 1) for each in self._labels)
        label = int((own - usual).argmax())
        if self._task.level == "sets":
            own, usual = (each[source] for each in self._tag_rates)
            label = int(np.abs(own - usual).argmax())
        numbers = {"share": own[label], "usual": usual[label], "size": self._label_gaps[source]}
        classes = (self._task.groups[label],)
        return finding("base_rate", self.found.counts.size[source], numbers, classes=classes)

    def pattern(self, source: int, among: NDArray[np.bool_] | None = None) -> dict[str, float]:
        if not self._task.ordered:
            return {}
        order, owners = self._by_source
        at = order[slice(*np.searchsorted(owners, [source, source + 1]))]
        at = at[~self.sample.unjudged[at] if among is None else among[at]]
        (guesses, labels), belief = self._by_belief, self.sample.belief[:, at]
        if not (len(at) and len(labels)):
            return {}
        near = np.searchsorted(guesses, belief[0]) + np.arange(-2, 2)[:, None]
        return self._task.pattern(belief, self.sample.target[at], labels.take(near, mode="clip"))

    def _failure(self, source: int) -> Finding:
        p_values = dict(zip(TESTS[:-1], self.found.p_values[source], strict=False))
        level = max(self.found.reference.level, min(p_values.values()))
        failed = [test for test, p_value in p_values.items() if p_value <= level]
        tests = {"slope": self._in_slope, "offset": self._in_offset}
        tests |= {"confusion": self._in_confusion, "region": self._in_region}
        if self._task.level == "sets":
            if failed != ["region"] and (tag := self._in_tag(source)):
                return tag
            p_values["confusion"] = np.inf  # no one mistake explains it
            failed = ["slope" if test == "confusion" else test for test in failed]
        if failed == ["bloc"]:
            seen, noisier = self._in_slope(source), self.found.responses.p_alike[source] <= level
            return seen if noisier else replace(seen, kind="pushed", classes=())
        whole = [tests[test](source) for test in failed[:1] if test in TESTS[:2]]
        if whole and "factor" in whole[0].numbers:
            return replace(whole[0], kind="unit", classes=())
        # Once the source has failed, less evidence is needed to say where.
        places = [tests[t](source) for t in ("confusion", "region") if p_values[t] <= max(level, 1)]
        leads = [self._lead(each, source) for each in places]
        # A place was picked as the worst, so it must lead by some of its squared errors.
        if whole and max(leads, default=0) <= CLEAR:
            return whole[0]
        return places[int(np.argmax(leads))]

    def _lead(self, place: Finding, source: int) -> float:
        """How much more the excess of misses stands out there than in all rows, as a chi-square."""
        counts, share, usual = self.found.counts, place.numbers["share"], place.numbers["usual"]
        size, part = counts.rows[source], place.numbers["of"] / self._judged[source]
        rate, expected = counts.misses[source] / size, self.risk[source] / size
        lead = size * (part * (share - usual) ** 2 - (rate - expected) ** 2)
        return float(lead / (rate * (1 - rate) + 1e-9) * (part < MOST_OF_ROWS))

    def _in_slope(self, source: int) -> Finding:
        counts, responses, task = self.found.counts, self.found.responses, self._task
        rows = max(counts.rows[source], 1e-9)
        numbers = {"share": counts.misses[source] / rows, "usual": self.risk[source] / rows}
        numbers |= {"slope": responses.own.slope[source] / max(responses.usual, 0.1)}
        numbers |= {"of": self._judged[source]} | self.pattern(source)
        # Labels far off the scale answer every event alike, so their own order says more.
        kept = numbers.get("order", responses.explained[source])
        kind = "inverted" if kept < INVERTED else "guessing" if kept < GUESSING else "noisy"
        if kind == "inverted" and task.discrete and numbers["share"] < 0.5:
            # Where a class is rare, a guesser can go against its few rows by chance.
            clear = skill(self.found.reference.events, counts.events[:, [source]])[0] < -CLEAR
            kind = kind if clear else "guessing"
        if task.discrete and task.outputs > 1:
            own = self._confusions(source)
            np.fill_diagonal(own, 0)
            if min(own.max(axis=e).sum() for e in (0, 1)) > max(rows / 2, 3 * task.outputs):
                names = tuple(task.groups[at] for at in divmod(own.argmax(), task.outputs))
                return finding("renamed", 0, numbers, classes=names)
        return finding(kind, 0, numbers)

    def _in_offset(self, source: int) -> Finding:
        seen = self.in_classes(source)
        numbers = {**seen.numbers, "of": self._judged[source], **self.pattern(source)}
        return finding("shifted", 0, numbers, classes=seen.classes)

    def _in_region(self, source: int) -> Finding:
        regions, bins = self.found.reference.grid.regions
        region, inside = regions[self.found.region[source]], bins[:, self.found.region[source]]
        own, theirs = (each @ inside for each in self._bins(source))
        if theirs.sum() < FEWEST_COMPARED:
            theirs = self._bins(source)[1].sum(axis=1)
        numbers = {"share": own[1] / own.sum(), "usual": theirs[1] / max(theirs.sum(), 1)}
        assert region is not None
        numbers["of"] = round(own.sum() * self._judged[source] / self.found.counts.rows[source])
        return finding("region", 0, numbers, columns=(region.column,), region=region)

    def _in_confusion(self, source: int) -> Finding:
        groups, members = self._task.groups, self.found.reference.members
        expected, given = divmod(int(self.found.confusion[source]), len(groups))
        own = self._confusions(source)[expected]
        theirs = self._members_confusions[expected] - own * members[source]
        numbers = {"share": own[given] / own.sum(), "usual": theirs[given] / max(theirs.sum(), 1)}
        numbers["of"] = own.sum()
        return finding("confusion", 0, numbers, classes=(groups[expected], groups[given]))

    def _in_tag(self, source: int) -> Finding | None:
        errors = self._tag_errors
        if (mistake := errors.main(source)) is None:
            return None
        rows, made, usual = (each[source, mistake] for each in errors[:3])
        numbers = {"share": made / rows, "usual": usual, "of": round(rows)}
        tag = errors.tags[mistake]
        kind = "misses" if errors.leaves_out(mistake) else "invents"
        return finding(kind, 0, numbers, classes=(self._task.groups[tag],) if tag >= 0 else ())

    def _in_habit(self, habit: Habit, kind: str) -> Finding:
        region = self.found.reference.grid.regions[0][habit.region]
        assert region is not None
        numbers = {"share": habit.share, "usual": habit.usual}
        classes = (self._task.groups[habit.label],)
        return finding(kind, 0, numbers, columns=(region.column,), classes=classes, region=region)

    def _in_columns(self, source: int) -> Finding:
        grid, sizes = self.found.reference.grid, self.found.shift.sizes[source]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= DIFFERENT)]
        span, (regions, bins) = (
            slice(*grid.starts[order[0] : order[0] + 2]),
            self._regions[order[0]],
        )
        own, usual = (
            bins @ e[:, span].sum(0) / max(e[:, span].sum(), 1) for e in self._bins(source)
        )
        # Of a region and its complement, name the one that the source has more of.
        best = int((np.abs(own - usual) + 0.02 * (own > usual)).round(6).argmax())
        numbers = {"share": own[best], "usual": usual[best], "size": sizes.max()}
        columns = tuple(dict.fromkeys(grid.columns[at].name for at in order))
        rows = self.found.counts.size[source]
        return finding("population", rows, numbers, columns=columns, region=regions[best])

    def _confusions(self, source: int) -> Array:
        """By expected and by given label."""
        counts, dense = self.found.counts.confusions, np.zeros(self._members_confusions.shape)
        span = slice(*counts.indptr[source : source + 2])
        dense.flat[counts.indices[span]] = counts.data[span]
        return dense

    def _bins(self, source: int) -> tuple[Array, Array]:
        """Its hits and misses by bin, and the other members'."""
        own = self.found.counts.bins[source]
        return own, self._members_bins - own * self.found.reference.members[source]

    @property
    def _task(self) -> Task:
        return self.found.reference.rule.task

    @cached_property
    def _habits(self) -> dict[int, Habit]:
        return column_habits(self.found, self.sample)

    @cached_property
    def _harsh(self) -> dict[int, dict[str, float]]:
        return harsh(self.found, self.sample)

    @cached_property
    def _tag_errors(self) -> TagErrors:
        return TagErrors.of(self.found.reference.events, self.found.counts.events, self._steady)

    @cached_property
    def _tag_rates(self) -> tuple[Array, Array]:
        """By source and common tag: the share of its rows that have it, and of other members'."""
        sample, sources = self.sample, len(self.found.wrong)
        held = self._task.events(sample.belief, sample.target)[1]
        own = np.column_stack([np.bincount(sample.source, e, sources) for e in (*held, None)])
        own, usual = (e[:, :-1] / e[:, -1:].clip(1) for e in (own, others(own, self._steady)))
        return own, usual

    @cached_property
    def _judged(self) -> Array:
        return self.found.counts.confusions.sum(axis=1).round()

    @cached_property
    def risk(self) -> Array:
        """Expected misses. The rule itself may expect more, or fewer, than honest sources have."""
        counts = self.found.counts
        return counts.risk * (self._steady @ counts.misses) / (self._steady @ counts.risk + 1e-9)

    @cached_property
    def _noisier(self) -> NDArray[np.bool_]:
        found = self.found
        lower = (found.responses.p_alike <= found.reference.level / 3) | found.wrong
        return lower & (found.counts.misses > found.counts.risk)

    @cached_property
    def _members_confusions(self) -> Array:
        labels = len(self._task.groups)
        return (self.found.reference.members @ self.found.counts.confusions).reshape(labels, labels)

    @cached_property
    def _members_bins(self) -> Array:
        return self.found.counts.bins[self.found.reference.members].sum(axis=0)

    @cached_property
    def _by_source(self) -> tuple[NDArray, NDArray]:
        order = np.argsort(self.sample.source, kind="stable")
        return order, self.sample.source[order]

    @cached_property
    def _by_belief(self) -> tuple[Array, NDArray]:
        """The rule's first figure for the steady members' rows, in order, and their labels."""
        at = np.flatnonzero(self._steady[self.sample.source] & ~self.sample.unjudged)
        at = at[np.argsort(self.sample.belief[0, at], kind="stable")]
        return self.sample.belief[0, at], self.sample.target[at]

    @cached_property
    def _regions(self) -> list[tuple[tuple, NDArray]]:
        each = (zip(*c.regions(), strict=True) for c in self.found.reference.grid.columns)
        return [(regions, np.array(bins)) for regions, bins in each]

    @cached_property
    def _labels(self) -> tuple[Array, Array]:
        """By source: its rows with each of the commoner labels, and the other members'."""
        own = label_counts(self.found.counts.confusions, len(self._task.groups))
        return own, others(own, self._steady)

    @cached_property
    def _steady(self) -> NDArray[np.bool_]:
        """The members, less any that lapsed or lost most of their weight."""
        found, members = self.found, self.found.reference.members
        steady = members & (found.source_weights * found.class_weights.min(axis=1) > 0.5)
        steady &= True if found.lapses is None else ~found.lapses.sources
        return steady if steady.any() else members

    @cached_property
    def _label_gaps(self) -> Array:
        return Gap.of(self._labels[0], self._steady, self.found.reference.level).size
