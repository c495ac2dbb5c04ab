"""Judge a delivery's labels as the audit judges a source that lies outside its sample."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._gate.accepted import HANDS, Accepted, sample_of
from sourcevet._gate.reasons import UNNAMED, Mask, Part, Positions, Reason, once_each
from sourcevet._result import Finding
from sourcevet._table.regions import bins_of
from sourcevet._table.rows import Rows, join
from sourcevet._table.table import Block
from sourcevet._vet.assess import Assessment, holm
from sourcevet._vet.constants import MATTERS
from sourcevet._vet.events import PRECISION
from sourcevet._vet.findings import Describer
from sourcevet._vet.judged import Judged
from sourcevet._vet.power import Power
from sourcevet._vet.rounds import Settled
from sourcevet._vet.sums import MOST_EXAMPLES

# The user is told where even this share of wrong labels might not show.
FAINT = 2.5 * MATTERS
# How far a known source's log odds may move between deliveries, beyond what its rows explain.
DRIFT = float(np.log(3))


def judge_labels(new: Rows, accepted: Accepted, delta: float) -> tuple[list[Reason], list[Finding]]:
    """The findings, and what could not be checked. `new` has known labels only.

    Many small sources may each be too small to show a fault, so half of `delta` is for the whole.
    """
    new = sample_of(replace(accepted.table, rows=new), accepted.settings)[1]
    judged, own = _judged(new, accepted)
    codes, names = pd.factorize(new.sources)
    if len(names) > 1:
        delta /= 2
    settled = _as_before(accepted, names)
    whole = _Trial.of(_pooled(settled, codes), judged, own, 0 * codes, [None], delta)
    found, unchecked = list(whole.reasons()), list(whole.unchecked())
    if len(names) > 1:
        each = _Trial.of(settled, judged, own, codes, names.tolist(), delta)
        found += each.reasons()
        unchecked = unchecked or list(each.unchecked())
    # One source's fault may show in the whole as a milder one.
    if sum(bool(part.sources) for part, _ in found) == 1:
        found = found[-1:]
    return [*once_each(found), *whole.differences()], unchecked


def _judged(new: Rows, accepted: Accepted) -> tuple[Judged, Mask]:
    """The new rows and any accepted answers to their items, and which of all those are new."""
    lens, coder, whole = accepted.settled.assessment.lens, accepted.coder, accepted.whole
    known, rows = coder.sources[accepted.rounds.panel], new
    if lens.rule.crowd is not None and new.items is not None and whole.items is not None:
        at = np.flatnonzero(whole.items.isin(new.items.dropna()) & whole.sources.isin(known))
        others = replace(whole, times=None).take(at)
        usable = others.usable
        if accepted.task.level in ("nominal", "ordinal"):
            usable = usable & others.y.isin(accepted.task.classes).to_numpy()
        rows = join([new, others.take(np.flatnonzero(usable))]) if usable.any() else new
    # A source that the crowd knows answers with the skill that it had. Others have the usual one.
    coder = replace(coder, sources=coder.sources.append(pd.Index(new.sources)).unique())
    coded = coder(Block(rows))
    own = np.arange(len(coded)) < len(new)
    sizes = np.bincount(coded.source, minlength=len(coder.sources))
    counts = replace(accepted.rounds.repeats, sizes=sizes)(coded)
    bins = bins_of(lens.grid.columns, coded.features)
    faulty = replace(lens.faults, ends={}).marks(coded)
    ruling = lens.rule(coded)
    return Judged.of(accepted.task, coded, ruling, lens.grid, bins, counts, faulty), own


def _as_before(accepted: Accepted, names: pd.Index) -> Settled:
    """A new source gets the leeway of another site. Known ones must stay near their own offsets."""
    settled, known = accepted.settled, accepted.whole.sources
    if UNNAMED in names or not names.isin(known[known.isin(names)].unique()).all():
        return settled
    found, lens = settled.assessment, settled.assessment.lens
    own = accepted.coder.sources.isin(names) & accepted.rounds.panel
    offsets = lens.events.habits(found.tally.events, np.full(len(own), found.habits.usual))[1]
    if not own.any() and accepted.audit is not None:  # rejected before, or outside the sample
        return settled
    task = copy(lens.rule.task)
    task.leeway = min(task.leeway, DRIFT + float(np.abs(offsets[own]).max(initial=0)))
    lens = replace(lens, rule=replace(lens.rule, task=task))
    return settled._replace(assessment=replace(found, lens=lens))


def _pooled(accepted: Settled, codes: Positions) -> Settled:
    """The members, in pools of as many as the delivery has. Mixed habits make a flatter slope."""
    lens, shares = accepted.assessment.lens, np.bincount(codes) / len(codes)
    members = np.flatnonzero(lens.members)
    pools = members[: max(HANDS, round(len(members) * float(shares @ shares)))]
    pool = np.arange(len(lens.members))
    pool[members] = np.resize(pools, len(members))
    held = np.isin(np.arange(len(pool)), pools)
    lens = replace(lens, members=held, founders=held)
    judged = replace(accepted.judged, source=pool[accepted.judged.source])
    return Settled(replace(accepted.assessment, lens=lens), judged, accepted.strangers)


@dataclass(frozen=True)
class _Trial:
    """The accepted sources and then the `names`, of which only the first are members.

    `judged` numbers its rows' sources likewise. Those that are not new count for nothing.
    """

    found: Assessment
    judged: Judged
    names: list[Hashable]
    first: int

    @classmethod
    def of(
        cls,
        accepted: Settled,
        judged: Judged,
        own: Mask,
        codes: Positions,
        names: list[Hashable],
        delta: float,
    ) -> _Trial:
        before, theirs = accepted.assessment, accepted.judged
        first = len(before.lens.members)
        source = np.zeros(len(own), np.intp)
        source[own] = first + codes
        judged = replace(
            judged, source=source, count=judged.count * own, faulty=judged.faulty | ~own
        )
        roles = ("members", "founders", "taught", "anchors", "trusted")
        padded: dict[str, Any] = {
            role: np.pad(getattr(before.lens, role), (0, len(names))) for role in roles
        }
        triggers = before.lens.grid.triggers
        triggers = replace(triggers, cleared=np.pad(triggers.cleared, [(0, 0), (0, len(names))]))
        padded["grid"] = replace(before.lens.grid, triggers=triggers)
        # So that each new source's level is its part of the whole of delta.
        lens = replace(before.lens, **padded, delta=delta * (first + len(names)) / len(names))
        found = Assessment.of(
            lens, lambda sums: sums(theirs).merge(sums(judged)), lambda *_: before.noise.clean
        )
        wrong = holm(found.p_values[first:].min(axis=1), delta) & found.habits.informative
        return cls(replace(found, wrong=np.pad(wrong, (first, 0))), judged, names, first)

    @cached_property
    def _describer(self) -> Describer:
        sizes = np.bincount(self.judged.source, minlength=len(self.found.wrong))
        settled = Settled(self.found, self.judged, np.ones(len(sizes), bool))
        return Describer(self.found, settled, sizes, np.ones(len(sizes)))

    def reasons(self) -> Iterator[tuple[Part, Reason]]:
        for source in np.flatnonzero(self.found.wrong).tolist():
            finding, name = (
                _then_and_now(self._describer.of(source)[0]),
                self.names[source - self.first],
            )
            reason = self._with_rows(finding, source)
            yield Part(() if name is None else (name,), reason.rows), reason

    def differences(self) -> Iterator[Reason]:
        for finding in () if self.found.wrong.any() else self._describer.of(self.first):
            if finding.action == "none":
                yield Reason(_then_and_now(finding), np.empty(0, np.intp))

    def unchecked(self) -> Iterator[Finding]:
        found, members = self.found, self.found.lens.members
        # Rows tell only as much as the rule knows of them: nothing, if nobody shares their items.
        usual = np.full(len(members), found.habits.usual)
        told = found.lens.events.information(
            found.tally.events, usual, 0 * found.habits.fair_offset
        )
        told = np.maximum(0, told - PRECISION)
        worth = told * found.tally.rows[members].sum() / (told[members].sum() + 1e-9)
        least = Power.of(found).least(worth, usual * (1 - found.mix.foreign))[self.first :]
        faint = ~(least <= FAINT) & ~self.found.wrong[self.first :]
        rows = int(self._describer.sizes[self.first :][faint].sum())
        if not self.found.habits.informative:
            yield Finding("no_rule", rows)
        elif len(self.names) > 1 and faint.any():
            sources = tuple(name for name, small in zip(self.names, faint, strict=True) if small)
            yield Finding("sources_unchecked", rows, sources=sources)
        elif faint.any() and np.isnan(least[0]):
            yield Finding("unchecked", rows)
        elif faint.any():
            yield Finding("labels_half_checked", rows, {"least": float(least[0])})

    def _with_rows(self, finding: Finding, source: int) -> Reason:
        """The rows that contradict the rule most plainly, in the spot that the finding names."""
        judged, task, grid = self.judged, self.found.lens.rule.task, self.found.lens.grid
        opinion = task.opinion(judged.ruling.belief, judged.target)
        shown = (judged.source == source) & ~judged.faulty & opinion.miss
        if finding.kind == "confusion":
            cell = task.group_of(opinion.expected) * len(task.groups) + task.group_of(judged.target)
            shown &= cell == self.found.confusion[source]
        elif finding.kind in ("region", "stretched"):
            inside = grid.regions[1][:, self.found.region[source]] > 0
            shown &= inside[judged.bins + grid.starts[:-1, None]].any(axis=0)
        right, wrong = task.log_chances(judged.ruling.belief, judged.target)
        at = np.flatnonzero(shown)
        at = at[np.argsort((right - wrong)[at], kind="stable")[:MOST_EXAMPLES]]
        return Reason(finding, judged.position[at], tuple(task.shown(opinion.expected[at])))


def _then_and_now(finding: Finding) -> Finding:
    numbers = finding.numbers
    return replace(finding, numbers={**numbers, "then": numbers["usual"], "now": numbers["share"]})
