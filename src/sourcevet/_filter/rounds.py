"""Learn the rule from the majority, vote by it, and repeat until the majority stops changing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._filter.answers import Voices, are_planted, has_overlap, outvoted
from sourcevet._filter.core import find_core
from sourcevet._filter.probes import MISSES
from sourcevet._filter.profile import Profile
from sourcevet._filter.reading import Coded, Reading
from sourcevet._filter.reference import Reference, row_weights
from sourcevet._filter.tails import surprise
from sourcevet._filter.tally import Tally
from sourcevet._filter.task import Opinion
from sourcevet._filter.vote import Electorate, Vote
from sourcevet._table.table import Progress, Threads

MOST_ROUNDS = 4
# The rule is learned again if this share of its teachers' weight would leave, or would join.
LEAVING, JOINING = 0.02, 0.25


@dataclass(frozen=True)
class Settled:
    """The last round: the rule, its teachers, and its opinion of the sample."""

    reference: Reference
    teachers: NDArray[np.bool_]
    profile: Profile
    opinion: Opinion


@dataclass(frozen=True)
class Rounds:
    reading: Reading
    electorate: Electorate
    sample: Coded
    threads: Threads
    progress: Progress

    @cached_property
    def bins(self) -> NDArray[np.uint8]:
        return self.reading.regions.bins(self.sample.features)

    def core_among(self, sources: NDArray[np.bool_]) -> NDArray[np.bool_]:
        rows = np.flatnonzero(sources[self.sample.source])
        return find_core(self.reading, self.sample.take(rows), self.bins[rows])

    def can_teach(self, teachers: NDArray[np.bool_]) -> bool:
        """Whether a rule learned from these sources alone beats guessing on their own rows."""
        theirs = teachers[self.sample.source]
        if self._overlaps and theirs.sum() >= 30:
            return True  # on shared items, their answers are the rule
        settled = self._learn(teachers, None)
        agrees = ~settled.opinion.stray[theirs]
        guessing = 1 - settled.profile.chance[self.electorate.probes.order_probe]
        return bool(surprise(agrees.sum(), len(agrees), guessing) > 3)

    def settle(self, teachers: NDArray[np.bool_]) -> Settled:
        sample, probes, count = self.sample, self.electorate.probes, len(teachers)
        sizes = np.bincount(sample.source, minlength=count)
        weight = sizes * row_weights(sizes)
        voices = Voices(teachers.astype(float), np.zeros_like(teachers)) if self._overlaps else None
        for done in range(1, MOST_ROUNDS + 1):
            self.progress("Learning the majority's rule", done - 1, MOST_ROUNDS)
            settled = self._learn(teachers, voices)
            if done == 1 and voices is not None and self._answers_are_planted(settled):
                voices = None
                settled = self._learn(teachers, voices)
            tally = Tally.of(probes, sample, settled.opinion, self.bins, count)
            vote = self.electorate.vote(tally, settled.profile, teachers, bold=done == 1)
            # An excused outsider must not teach: it would soon fit the rule, right or not.
            following = vote.members > (vote.suspects > teachers)
            leaving, joining = weight @ (teachers > following), weight @ (teachers < following)
            steady = max(leaving / LEAVING, joining / JOINING) <= weight @ teachers
            # Answers get their weights from the first round, and use them from the second.
            if (steady and (voices is None or done > 2)) or not following.any():
                break
            teachers = following
            if voices is not None:
                unheard = voices.outvoted | outvoted(sample, settled.opinion, count)
                voices = Voices(self.voices(vote, tally), unheard)
        self.progress("Learning the majority's rule", MOST_ROUNDS, MOST_ROUNDS)
        return settled

    def voices(self, vote: Vote, tally: Tally) -> NDArray[np.float64]:
        """The weight of each source's answers. A source with few rows gets about the usual one."""
        misses = tally.sums[MISSES, :, 0] + 10 * vote.baseline.rates[0]
        weights = self.reading.task.answer_weights(1 - misses / (tally.rows + 10))
        return np.maximum(weights, 0.05) * ~vote.rejected

    @cached_property
    def _overlaps(self) -> bool:
        return self.reading.shared and has_overlap(self.sample)

    def _learn(self, teachers: NDArray[np.bool_], voices: Voices | None) -> Settled:
        reference = Reference.fit(self.reading, self.sample, teachers, voices, self.threads)
        return self._consult(reference, teachers)

    def _answers_are_planted(self, settled: Settled) -> bool:
        unaided = self._consult(replace(settled.reference, voices=None), settled.teachers)
        guessing = unaided.profile.chance[self.electorate.probes.order_probe]
        return are_planted(self.sample, settled.opinion.answered, unaided.opinion.stray, guessing)

    def _consult(self, reference: Reference, teachers: NDArray[np.bool_]) -> Settled:
        sample, rng = self.sample, np.random.default_rng(self.reading.seed)
        taught = np.flatnonzero(teachers[sample.source])
        shuffled = sample.target.copy()
        shuffled[taught] = rng.permutation(shuffled[taught])
        opinion, guessed = reference.opinions(sample, sample.target, shuffled)
        taught = taught[:: 1 + len(taught) // 40_000]
        profile = Profile.of(
            self.electorate.probes,
            self.reading.task.group_of(sample.target[taught]),
            opinion.take(taught),
            guessed.take(taught),
            self.bins[taught],
            len(pd.unique(sample.item[taught])),
        )
        return Settled(reference, teachers, profile, opinion)
