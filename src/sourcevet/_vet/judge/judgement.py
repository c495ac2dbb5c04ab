"""From the reference and two readings of some rows to everything that is known of each source."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import DECISIVE
from sourcevet._columns.faults import EVERY_GROUP
from sourcevet._tasks.task import Array
from sourcevet._vet.judge.blocs import Blocs, Pushes
from sourcevet._vet.judge.periods import Lapses
from sourcevet._vet.judge.planning import LEAST_LOSS, MOST_SPREAD, OTHER_BUDGET, SLOPE_BUDGET
from sourcevet._vet.judge.regions import worst_confusions, worst_regions, worst_tags
from sourcevet._vet.judge.responses import Responses
from sourcevet._vet.judge.shift import Shift, class_weights, label_counts
from sourcevet._vet.judge.tags import TagErrors
from sourcevet._vet.noise import Noise, NoiseLaw, odds_of_wrong
from sourcevet._vet.reference import Reference, Sources
from sourcevet._vet.summarise.ratios import Ratios, Response, SlotSums
from sourcevet._vet.summarise.rows import Evaluated, Read
from sourcevet._vet.summarise.sums import Counts

TESTS = ("slope", "offset", "region", "confusion", "bloc", "column")
BUDGETS = (SLOPE_BUDGET, *[OTHER_BUDGET] * 5)
# A source with this many rows that gives one label only may be a rule that otherwise abstains.
FEWEST_FIRINGS = 10
FEWEST_GOLD = 20


@dataclass(frozen=True)
class Judgement:
    """`p_values` are by source and test, each divided by its part of delta.

    `wrong` marks the sources that fail, trusted or not, and `leaning` the kept ones with a lean.
    Those that are trusted, or that gold bears out against the rule, are `vouched` for.
    `region` and `confusion` are each source's worst, and `harmful` marks the triggers whose labels
    go against the rule. `class_weights` are by source and common class.
    """

    reference: Reference
    counts: Counts
    shift: Shift
    responses: Responses
    noise: Noise
    blocs: Blocs
    p_values: Array
    wrong: Sources
    leaning: Sources
    vouched: Sources
    region: NDArray[np.intp]
    confusion: NDArray[np.intp]
    harmful: NDArray[np.bool_]
    class_weights: Array
    lapses: Lapses | None

    @classmethod
    def of(
        cls, reference: Reference, read: Read, law_of: Callable[[Response, Sources], NoiseLaw]
    ) -> Judgement:
        """`law_of` gives the law of wrong labels, from the clean response and the sound sources."""
        task, grid, members = reference.rule.task, reference.grid, reference.members
        roles, counts = reference.roles, read(partial(Counts.of, reference))
        shift = Shift.of(reference, counts)
        responses = Responses.fit(reference, counts, shift)
        present, known = counts.rows > 0, 1 - responses.unknown
        law = law_of(responses.clean, present & (responses.p_slope > reference.level))
        ratios: Ratios = read(partial(Ratios.of, reference, responses.fair, responses.clean, law))
        region, p_region = worst_regions(grid, ratios, counts.bins, members, known)
        confusion, p_confusion = worst_confusions(
            ratios, counts.confusions, members, known, MOST_SPREAD * reference.people
        )
        if task.level == "sets" and reference.people:
            errors = TagErrors.of(reference.events, counts.events, members)
            p_confusion = worst_tags(errors, MOST_SPREAD)
        judgeable = roles.tested & responses.informative & reference.can_blame
        on_labels = [
            responses.p_slope,
            responses.p_offset,
            p_region,
            p_confusion,
            np.ones(len(members)),
        ]
        p_values = np.column_stack([*on_labels, _p_column(reference, counts)]) / BUDGETS
        vouched = _borne_out(counts, members) & (responses.p_alike < reference.level)
        p_values[_excused(counts, reference) | vouched, :-1] = np.inf
        judgeable, vouched = judgeable & ~vouched, vouched | roles.trusted
        lapses = None
        if reference.calendar:
            # A lapse in a column makes a source look unlike the others, so that excuses only half.
            fair = responses.fair._replace(slope=(responses.asked + responses.usual) / 2)
            sums = read(partial(SlotSums.of, reference, fair, responses.own))
            lapses = Lapses.find(sums, reference.level, judgeable & ~roles.trusted)
            lapses = lapses.without_common(reference.calendar.slots)
            # A source is judged on its other rows, once its lapses are out of the sums.
            p_values[lapses.sources & ~reference.calendar.cut.any(axis=1)] = np.inf
            p_values[lapses.sources, -1] = np.inf
        wrong = np.zeros(len(members), bool)
        wrong[judgeable] = holm(p_values[judgeable].min(axis=1), reference.delta)

        blocs = Blocs(np.ones(len(members)), np.ones(len(members)), undecided=False)
        if judgeable.any() and (roles.tested == roles.peers).all():
            pushes = Pushes(reference, counts, ratios, responses, shift)
            blocs = pushes.blocs(present & (~wrong | roles.trusted), reference.anchors)
            if reference.people:  # sources that are right as often as the members pull no model off
                right = counts.credit / np.maximum(counts.rows, 1)
                as_right = right > np.median(right[members]) - LEAST_LOSS / 2
                blocs = blocs._replace(
                    weight=np.where(as_right, 1, blocs.weight),
                    p_values=np.where(as_right, 1, blocs.p_values),
                )
            p_values[:, TESTS.index("bloc")] = blocs.p_values / BUDGETS[-1]
            wrong[judgeable] = holm(p_values[judgeable].min(axis=1), reference.delta)

        kept = present & (~wrong | roles.trusted)
        leaning = kept & judgeable & ~roles.trusted & (responses.p_lean < reference.level / 2)
        leaning &= True if lapses is None else ~lapses.sources
        noise = Noise.fit(law, ratios.noise, counts.rows, kept & ~leaning)
        if not responses.informative or (lapses and lapses.common):
            noise = replace(noise, present=False)  # then missing the rule says nothing of a label
        piled = ratios.bins[:, grid.starts[-2] + 1 :].T * (~grid.triggers.cleared & kept)
        by_class = np.ones((len(kept), 1))
        if task.discrete and not reference.people:
            by_class = class_weights(label_counts(counts.confusions, len(task.groups)), roles.peers)
            by_class[roles.trusted] = 1
        return cls(
            reference,
            counts,
            shift,
            responses,
            noise,
            blocs,
            p_values,
            wrong,
            leaning,
            vouched,
            region,
            confusion,
            (piled.sum(axis=1) > DECISIVE * ~grid.triggers.exclusive) & responses.informative,
            by_class,
            lapses,
        )

    @cached_property
    def rejected(self) -> Sources:
        return self.wrong & ~self.reference.roles.trusted

    @property
    def contradicting(self) -> Sources:
        """Rejected for their labels, and not only for a column."""
        return self.rejected & (self.p_values.argmin(axis=1) != TESTS.index("column"))

    @cached_property
    def source_weights(self) -> Array:
        """What is left of each source's weight for being rejected, leaning or in a bloc."""
        return np.where(self.vouched, 1, self.blocs.weight) * ~(self.rejected | self.leaning)

    def weigh(self, rows: Evaluated) -> tuple[Array, Array, Array]:
        """For each row: its weight but for its label, its label's weight, and its doubt."""
        task, source = self.reference.rule.task, rows.source
        belief = self.responses.clean.belief(self.reference, source, rows.belief)
        right, doubt = self.noise.weigh(task, source, belief, rows.target)
        # No evidence, no action: the rule may simply fail on rows that are unlike its own.
        unknown = self.responses.unfamiliar | (not self.responses.informative)
        unknown = unknown[source] | np.isin(rows.target, self.reference.lacking)
        unjudged = rows.unjudged | (unknown & ~self.rejected[source])
        right[unjudged | self.vouched[source]], doubt[unjudged] = 1, 0
        right[self.triggered(rows)] = 0
        right[rows.wild], doubt[rows.wild] = 0, 1
        weight = self.source_weights.astype(np.float32)[source] * rows.weight
        if (self.class_weights < 1).any():
            weight *= self.mix_weights(rows)
        if self.lapses and len(at := np.flatnonzero(self.lapsed(rows))):
            ratio, _ = odds_of_wrong(task, rows.belief[:, at], rows.target[at])
            wrong = self.lapses.shares(source[at]) * ~rows.unjudged[at]
            weight[at], doubt[at] = 0, wrong * ratio / (1 - wrong + wrong * ratio)
        return weight, right, doubt

    def mix_weights(self, rows: Evaluated) -> Array:
        padded = np.pad(self.class_weights, [(0, 0), (0, 1)], constant_values=1)
        return padded[rows.source, np.minimum(rows.target, self.class_weights.shape[1])]

    def triggered(self, rows: Evaluated) -> NDArray[np.intp]:
        """The rows that are piled on a harmful trigger."""
        at = np.flatnonzero(np.append(False, self.harmful)[rows.bins[-1]])
        label = self.reference.rule.task.group_of(rows.target[at])
        piled = self.reference.grid.triggers.marks(rows.bins[-1, at], rows.source[at], label)
        return at[piled & ~self.reference.roles.trusted[rows.source[at]]]

    def lapsed(self, rows: Evaluated) -> NDArray[np.bool_]:
        """Which rows are in a period that is cut out."""
        if self.lapses is None:
            return np.zeros(len(rows.source), bool)
        return self.lapses.cut[rows.source, rows.slot]


def _p_column(reference: Reference, counts: Counts) -> Array:
    """A source fails for a column where most of its cells are spoiled, by its own rows' account."""
    p_values = np.ones(len(counts.size))
    for number, fault in enumerate(reference.faults.named):
        own = fault.misleading and fault.group != EVERY_GROUP
        if own and 2 * counts.faults[fault.group, number] > counts.size[fault.group]:
            p_values[fault.group] = min(p_values[fault.group], np.exp(-max(0, fault.evidence)))
    return p_values


def _excused(counts: Counts, reference: Reference) -> Sources:
    """Sources that differ from the others' answers for a reason that is no fault."""
    # Others can outvote a source with relabelled copies of its items, as the features show.
    framed = counts.backing > DECISIVE
    # Where over a third of the sources give one label only, those are rules that else abstain.
    rules = (counts.events.sum(axis=3) == 0).any(axis=0).all(axis=1)
    rules &= counts.rows >= FEWEST_FIRINGS
    rules &= reference.people & (3 * rules.sum() > np.count_nonzero(counts.rows) + 1)
    return framed | rules


def _borne_out(counts: Counts, members: Sources) -> Sources:
    """About as right on gold as the members, whose own errors could be all that sets it apart.

    A source that knows the gold items, and guesses on the rest, departs from them by more.
    """
    rows, right = counts.gold.T
    own, usual = right / np.maximum(rows, 1), right[members].sum() / max(rows[members].sum(), 1)
    usual = min(usual, 1)
    as_good = (rows >= FEWEST_GOLD) & (own >= usual - np.sqrt(usual * (1 - usual) / rows.clip(1)))
    return as_good & (counts.credit - right >= (own + usual - 1) * (counts.rows - rows))


def holm(p_values: Array, delta: float) -> Sources:
    """Holm's method, which rejects any true hypothesis with a chance of at most delta."""
    order = np.argsort(p_values, kind="stable")
    passed = p_values[order] * np.arange(len(order), 0, -1) <= delta
    rejected = np.zeros(len(order), bool)
    rejected[order[np.logical_and.accumulate(passed)]] = True
    return rejected
