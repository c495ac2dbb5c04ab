"""On the sample: fit the rule on a majority, judge everyone, and fit it again by weight."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sourcevet._rule.rule import Rule, Trainer
from sourcevet._table.coding import Coded
from sourcevet._table.sampling import MOST_ROWS
from sourcevet._table.table import Progress
from sourcevet._tasks.task import Array
from sourcevet._vet.fit import unlike
from sourcevet._vet.fit.fitted import Fitted, judged, lacking, rows_by_label
from sourcevet._vet.fit.majority import first_majority, larger_side
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.planning import LEAST_LOSS
from sourcevet._vet.judge.responses import GUESSING
from sourcevet._vet.judge.shift import MOST_LABELS, class_weights
from sourcevet._vet.populations import capped_shares
from sourcevet._vet.reference import Calendar, Sources

# Weights settle in two rounds, or in four where sources are too small to tell a majority at first.
MOST_ROUNDS = 4
# Another round is run if the rows' weights have moved by this much on average.
LEAST_MOVE = 0.02
# Or if sources that the rule rejects gave this share of what it was calibrated on.
MOST_REJECTED = 0.1


@dataclass(frozen=True)
class Rounds:
    trainer: Trainer
    sample: Sample
    progress: Progress

    @cached_property
    def majority(self) -> Sources:
        return self.majority_of(self.sample.panel)

    def majority_of(self, among: Sources) -> Sources:
        if not len(rows := self._compared(among)):
            return among
        task, encoder = self.trainer.task, self.sample.coder.encoder
        return np.isin(
            np.arange(len(among)), first_majority(task, encoder, rows, self.trainer.shared)
        )

    def larger_side(self) -> Sources:
        """Of two sides whose labels run opposite ways. Empty if there are no such sides."""
        rows = self._compared(self.sample.panel)
        rows = rows.take(np.flatnonzero(~pd.Index(rows.case).duplicated()))
        side = np.zeros(len(self.sample.panel), bool)
        if len(rows) > 1:
            side[larger_side(self.trainer.task, self.sample.coder.encoder, rows)] = True
        return side

    def _compared(self, among: Sources) -> Coded:
        rows = self.sample.rows
        # A heaped row would stand for its source.
        shown = among[rows.source] & (self.sample.worth[1] == 1) & ~self._spoiled
        # Whole items, where answers without features have made the sample large.
        shown &= rows.case % np.uint64(1 + (len(rows) - 1) // (MOST_ROWS * 5 // 4)) == 0
        return rows.take(np.flatnonzero(shown))

    def settle(self, members: Sources, anchors: Sources, camp: Sources | None = None) -> Fitted:
        """Fit and judge in rounds, and again where a second rule decides on unlike sources.

        Where a `camp` is being heard, the rule is never fitted on anyone else.
        """
        able = undecided = self.sample.panel if camp is None else self.sample.panel & camp
        fitted, once_rejected = self._run(members, anchors, able)
        # Each decision changes who teaches the rule, which may then miss another source.
        for _ in range(MOST_ROUNDS):
            found = fitted.judgement
            if not (disputed := unlike.disputed(found, once_rejected) & undecided).any():
                break
            roles, heard = unlike.decided(found, self._second_opinion(found, disputed), disputed)
            undecided = undecided & ~heard
            if (heard & (roles.familiar | roles.exempt)).any():
                again = replace(self, sample=replace(self.sample, roles=roles))
                members = found.reference.members & ~roles.familiar
                fitted, once_rejected = again._run(members, anchors, able)
        return fitted

    def _run(self, members: Sources, anchors: Sources, able: Sources) -> tuple[Fitted, Sources]:
        """The judgement, and who was rejected in the rounds from which it was chosen.

        At first the rule is fitted on `members` alone, and on no row that may be a backdoor.
        """
        sample = self.sample
        # Until they are judged, large sources count no more than the median member.
        cap, even = (
            each * able[sample.rows.source]
            for each in (self._cap(sample.panel, 2), self._cap(members, 1))
        )
        weight, right = self._first_weights(members, anchors), 1.0 * ~sample.piled
        calendar, sound, fitted, undecided = sample.calendar, able, list[Fitted](), list[Fitted]()
        # A model of answers weighs the sources itself, and needs the members only to start.
        learns = self.trainer.learner is not None or calendar is not None
        first = members
        for step in range(MOST_ROUNDS):
            self.progress("Learning the rule", step, MOST_ROUNDS)
            worth = weight * (cap if step else even)
            # A class that the members lack can be learned only from the sources that have it.
            own = np.isin(sample.rows.target, lacking(sample, self.trainer.task, members, anchors))
            worth[own] = (sample.worth[1] * ~self._spoiled * sound[sample.rows.source])[own]
            rule = self.rule(worth, right, members if learns else first, calendar)
            found, rows = latest = judged(sample, rule, members, anchors, calendar)
            fitted, before, cut = [*fitted[-1:], latest], weight * right, calendar
            weight, right, _ = found.weigh(rows)
            central = _central(found, sample.panel)
            weight = weight * central[sample.rows.source]
            again = learns and np.average(np.abs(weight * right - before), weights=cap) > LEAST_MOVE
            again |= worth @ found.rejected[sample.rows.source] > MOST_REJECTED * worth.sum()
            if cut and found.lapses:
                again |= (found.lapses.sources != cut.cut.any(axis=1)).any()
                calendar = cut._replace(cut=found.lapses.cut)
            members = able & central & (found.source_weights > 0.5)
            sound = members | (able & (found.responses.explained > GUESSING))
            undecided += [latest] * found.blocs.undecided
            # A bloc that is no longer clear once the rule is refitted was never the minority.
            if found.blocs.undecided and (fitted[0].judgement.blocs.weight < 0.5).any():
                fitted = undecided
                break
            # Nor do the same rows decide a close count by being looked at again.
            again &= not found.blocs.undecided or not members[able].all()
            if not again or not members.any():
                fitted = fitted[-1:]
                break
        self.progress("Learning the rule", MOST_ROUNDS, MOST_ROUNDS)
        # Where verdicts swing from round to round, the sources get the benefit of the doubt.
        lenient = min(reversed(fitted), key=lambda each: each.judgement.rejected.sum())
        return lenient, np.logical_or.reduce([each.judgement.rejected for each in fitted])

    def _second_opinion(self, found: Judgement, disputed: Sources) -> Judgement:
        """By a rule that has also learned from the `disputed` sources' other cases."""
        reference, members = found.reference, found.reference.members | disputed
        rule = replace(self, trainer=replace(self.trainer, overlapping=True)).fit_on(members)
        roles = reference.roles._replace(familiar=reference.roles.familiar | disputed)
        sample = replace(self.sample, roles=roles)
        return judged(sample, rule, members, reference.anchors, reference.calendar).judgement

    def fit_on(self, members: Sources) -> Rule:
        """The rule of sources that are known to be good."""
        weight = members[self.sample.rows.source] * self.sample.worth[1] * ~self._spoiled
        return self.rule(weight * self._cap(members, 2), np.ones(len(weight)), members, None)

    def rule(
        self, weight: Array, right: Array, members: Sources, calendar: Calendar | None
    ) -> Rule:
        rows = calendar.voiced(self.sample.rows) if calendar else self.sample.rows
        peers = self.sample.roles.peers[rows.source]
        if not peers.all():
            rows, weight, right = rows.take(np.flatnonzero(peers)), weight[peers], right[peers]
        return self.trainer.fit(rows, weight, right, members)

    def _first_weights(self, members: Sources, anchors: Sources) -> Array:
        rows, task = self.sample.rows, self.trainer.task
        weight = 1.0 * members[rows.source]
        if task.discrete:
            counts = rows_by_label(rows, len(members), len(task.groups))
            by_class = np.where(anchors[:, None], 1, class_weights(counts, self.sample.panel))
            weight *= by_class[rows.source, np.minimum(rows.target, MOST_LABELS)]
        return weight * self.sample.worth[1] * ~self._spoiled

    @cached_property
    def _spoiled(self) -> Array:
        return self.sample.marks.rows(self.sample.faults.misleading, len(self.sample.rows))

    def _cap(self, among: Sources, times: float) -> Array:
        """By row, the most that it may weigh, if a source counts for `times` the median one."""
        sample = self.sample
        return capped_shares(sample.sizes, sample.panel & among, times)[sample.rows.source]


def _central(found: Judgement, panel: Sources) -> Sources:
    """The sources that are fit to teach the rule.

    Sources that lean together bend the rule their way. Those with more wrong labels than most
    blunt it, though they may not show enough to be rejected, and a blunt rule rejects nobody.
    """
    responses = found.responses
    # A bloc has its own weights, and its labels may look cleaner than honest ones.
    if found.blocs.undecided or (found.blocs.weight < 0.5).any():
        return np.ones(len(panel), bool)
    # On rows unlike the members', the rule's own errors pass for wrong labels.
    excused = responses.unfamiliar | found.reference.anchors | (not responses.informative)
    guessing = (responses.explained < GUESSING) & responses.blurred
    return responses.central & (excused | (found.noise.near_median(panel, LEAST_LOSS) & ~guessing))
