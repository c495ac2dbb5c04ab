"""The law of votes that are classes.

A source has one number, its accuracy r_j, and errors fall alike for all sources:

    B_j(a | t) = r_jt if a = t, and otherwise (1 - r_jt) errors(a | t)

r_j is for even guesses. Where errors favour a class, guesses hit it more often, which gives r_jt.
Without that, a vote for the commonest class could come to count against it.

Each class has hidden kinds of item g, on which sources may be wrong together (Li, Rubinstein and
Cohn, ICML 2019). A source has its own confusions for each kind: its expected counts N, shrunk
towards B so that the kinds of a class stay that class. One vote is left out of N, as none is
evidence for its own likelihood.

    L_j(a | t, g) = (N_j(a, t, g) + s B_j(a | t)) / (N_j(t, g) + s)

Yes-or-no questions, such as tags, are no such classes: to miss is not to invent. There the odds of
r_j are moved by how often all sources are right on that question, given that truth. A source may
be blind to one question alone, so s falls where its counts clearly stray from B.

A labelling rule gives one class or abstains, so it tells by where it fires, not by what it says.
Its vote counts for P(t | it fires) / P(t).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import comb, expit, logit

from sourcevet._chance import CLEAR
from sourcevet._crowd.accuracies import TYPICAL_ANSWERS, beyond_chance, bounded
from sourcevet._crowd.answers import Codes, Start, Table
from sourcevet._crowd.dependence import Dependence
from sourcevet._crowd.features import hints_of
from sourcevet._crowd.tally import Tally, grouped, shares_of, softmax

# Kinds of item in a class, and in all classes together.
KINDS, MOST_KINDS = 3, 50
# For each class: the least and the most of s, and the even errors that `errors` starts with.
BASE_ANSWERS, EVEN_ERRORS = (3.5, 28), 0.4
# Left free, one class can take every item. So the shares are held this far to their first values.
HELD = 0.25
# A source that gave one class only, this many times or more, is a labelling rule.
FEWEST_FIRINGS = 20
# A question's record counts beside as many answers to all as hold so many false yeses, and misses.
USUAL_ERRORS = np.array([4, 25])
# Without a bound, stray yeses could all pass for true ones that most sources missed.
LEAST_RIGHT = 0.6


class _Fixed(NamedTuple):
    """By question: the shares of the classes as `given`, and as they are held at `first`.

    By source: P(t | it fires) / P(t) if it is one of the `rules`, and else 0. They give a share
    `ruled` of the votes.
    """

    detects: bool
    trusted: NDArray[np.bool_]
    given: NDArray
    first: NDArray
    rules: NDArray
    ruled: float


@dataclass(frozen=True)
class Confusions:
    """By question: the true `shares` by kind and class, the `errors` by given and true class, and
    the `tilt` of each true class. By `cells`, `counts` and `met` are the two N. `strength` is s.
    """

    fixed: _Fixed
    strength: float
    shares: NDArray
    errors: NDArray
    tilt: NDArray
    accuracy: NDArray
    typical: float
    cells: Codes
    counts: NDArray
    met: NDArray
    alike: ClassVar[bool] = True
    rounds: ClassVar[int] = 20

    @classmethod
    def start(cls, tally: Tally, start: Start, detects: bool = False) -> Confusions:
        """A law that `detects` has yes-or-no questions."""
        classes = tally.votes.classes
        fixed, vote = _first_vote(tally, start, detects)
        # Noise evens out the shares in a vote. B with even errors shows by how much, unless sources
        # are dependent: then it may take a habit of the crowd's for the truth.
        belief, even = vote, shares_of(1 - np.eye(classes), 0)
        for _ in range(cls.rounds):
            law = cls._fit(fixed, 0, 1e9, tally, (start.weight * belief)[None])
            table = replace(law, errors=np.broadcast_to(even, law.errors.shape)).table(tally)
            belief = softmax((tally.sums(table.logs) + table.shares + table.base)[0])
            fixed = fixed._replace(rules=_rules(tally, fixed, (belief + vote) / 2))
        shown = Dependence.of(tally, table, start.weight * belief, alike=True).shown
        fixed = fixed._replace(first=shown * fixed.first + (1 - shown) * law.shares.sum(1))

        # Kinds start as steps from contested to unanimous items: a binomial in the vote.
        steps = 0 if detects else np.clip(MOST_KINDS // classes, 1, KINDS) - 1
        step, ease = np.arange(steps + 1)[:, None, None], vote.clip(0.05, 0.95)
        by_kind = (comb(steps, step) * ease**step * (1 - ease) ** step[::-1]).astype(np.float32)
        strength = law._strength(tally, table)
        return cls._fit(fixed, HELD, strength, tally, start.weight * vote * by_kind)

    def refit(self, tally: Tally, table: Table, belief: NDArray) -> Confusions:
        return self._fit(self.fixed, HELD, self.strength, tally, belief)

    @classmethod
    def _fit(
        cls, fixed: _Fixed, held: float, strength: float, tally: Tally, belief: NDArray
    ) -> Confusions:
        classes, (_, question, given), first = tally.votes.classes, tally.named, fixed.first
        counts = tally.counts(belief)
        by_class = np.einsum("cgt->ct", counts).astype(float)
        pooled = grouped(question * classes + given, by_class, first.size)
        pooled, tilt = pooled.reshape(-1, classes, classes), 0 * first
        accuracy, typical = beyond_chance(tally, by_class, fixed.trusted)
        errors = shares_of((pooled + EVEN_ERRORS * classes) * (1 - np.eye(classes)), 1)
        if fixed.detects:
            right = np.einsum("qkk->qk", pooled) + np.maximum(typical, first)
            asked = pooled.sum(1) + 1
            usual = right.sum(0) / asked.sum(0)
            more = USUAL_ERRORS / (1 - usual)
            shrunk = (right + more * usual) / (asked + more)
            tilt = logit(shrunk.clip(LEAST_RIGHT)) - logit(typical)
        shares = _by_question(tally, belief) + first[:, None] / len(belief)
        # Neither rules nor lone answers, which have no weight, can tell how common a class is.
        kept = max(held, fixed.ruled, 1 - belief.sum(dtype=float) / tally.votes.count.sum())
        true = kept * first + (1 - kept) * shares_of(shares.sum(1), 1)
        found = shares_of(shares, 1) * true[:, None], errors, tilt, accuracy, typical
        met = grouped(tally.rater, counts).take(tally.rater, 0)
        return cls(fixed, strength, *found, tally.cells, counts, met)

    def table(self, tally: Tally) -> Table:
        fixed, votes, (source, question, given) = self.fixed, tally.votes, tally.named
        classes = votes.classes

        def law(accuracy: NDArray, errors: NDArray | float) -> NDArray:
            right = expit(logit(accuracy) + self.tilt[question]) if fixed.detects else accuracy
            return np.where(tally.given, right, (1 - right) * errors).astype(np.float32)

        accuracy = 1 - (1 - self.accuracy[source, None]) * _missed(self.errors[0])
        base = law(bounded(accuracy, classes), self.errors[question, given])[:, None]
        counts = _looked_up(self.cells, self.counts, tally.cells)
        met = _looked_up(self.cells // classes, self.met, tally.cells // classes)
        own = counts / np.einsum("cgt->c", counts).clip(1)[:, None, None]
        strength = np.full((len(counts), 1, 1), self.strength, np.float32)
        if fixed.detects:
            stray = ((counts - met * base) ** 2 / (met * base + 1)).sum(2, keepdims=True)
            strength /= 1 + grouped(tally.rater, stray)[tally.rater] / CLEAR**2
        chances = (counts - own + strength * base) / (met - own + strength)
        rule, trusted = fixed.rules[source, 0] > 0, fixed.trusted[source]
        chances[rule], chances[trusted] = fixed.rules[source[rule], None], base[trusted]

        asked = votes.question if fixed.detects else [0]
        usual = fixed.given.T.astype(np.float32)[:, asked]
        undamped = np.log(usual) * fixed.detects  # or damping would make rare tags likely
        shares = np.log(self.shares, dtype=np.float32).transpose(1, 2, 0)[..., asked] - undamped
        plain = np.log(law(np.array(self.typical), 1 / (classes - 1)))
        hints = None if votes.prior is None else hints_of(votes.prior.T, usual)
        known = votes.gold == np.arange(classes)[:, None]
        return Table(np.log(chances), plain, shares, undamped, hints, known)

    def _strength(self, tally: Tally, table: Table) -> float:
        """s, by the method of moments, from how far the counts stray from B beyond chance."""
        counts, free = self.counts[:, 0].astype(float), tally.votes.classes - 1
        squares = (counts**2 / (self.met[:, 0] * np.exp(table.logs[:, 0]) + 1e-9)).sum()
        excess = squares - counts.sum() + free * np.expm1(-grouped(tally.rater, counts)).sum()
        return float(
            np.clip(free * counts.sum() / max(excess, 1e-9), *np.multiply(BASE_ANSWERS, free + 1))
        )


def _first_vote(tally: Tally, start: Start, detects: bool) -> tuple[_Fixed, NDArray]:
    (source, question, given), count, say = tally.named, tally.votes.count, start.say
    said, classes = tally.counts(count.astype(float)), tally.votes.classes
    answered, rules = np.bincount(source, said, len(say)), np.zeros((len(say), classes))
    if not detects:  # sources that give one class to nearly all must not decide what classes are
        same = np.bincount(source, said * (said - 1), len(say)) / (answered**2 + 1)
        say = say * np.minimum(
            2 * (1 - same) / (1.01 - (shares_of(said @ tally.given, 0) ** 2).sum()), 1
        )
    vote = tally.vote(say)
    voted = shares_of(_by_question(tally, (count * vote)[None])[:, 0] + 0.5, 1)
    rule = (said == answered[source]) & (said >= FEWEST_FIRINGS) & (not detects)
    rules[source[rule]] = 1
    usual = np.bincount(question * classes + given, said, voted.size).reshape(voted.shape)
    ruled = float(said @ rule / said.sum())
    return _Fixed(detects, start.trusted, shares_of(usual + 0.5, 1), voted, rules, ruled), vote


def _missed(errors: NDArray) -> NDArray | float:
    """By true class, how often a guess misses it, over how often an even guess does."""
    if (classes := len(errors)) < 3:
        return 1.0
    favoured = errors.sum(1) / (classes - 1)
    odds = favoured / (1 - favoured) * (classes - 2) / (classes - 1)
    return classes / (classes - 1) / (1 + odds)


def _rules(tally: Tally, fixed: _Fixed, belief: NDArray) -> NDArray:
    if not fixed.ruled:
        return fixed.rules
    fired = grouped(tally.source, tally.counts(belief), len(fixed.rules))
    return shares_of(fired + TYPICAL_ANSWERS * fixed.first, 1) / fixed.first * (fixed.rules > 0)


def _by_question(tally: Tally, belief: NDArray) -> NDArray:
    if not tally.votes.question.any():
        return belief.sum(2, dtype=float)[None]
    return grouped(tally.votes.question, belief.transpose(2, 0, 1).astype(float))


def _looked_up(keys: Codes, values: NDArray, wanted: Codes) -> NDArray:
    """The rows of `values` with the `wanted` keys, which are 0 where there is none."""
    if np.array_equal(keys, wanted):
        return values
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return values.take(at, 0) * (keys[at] == wanted)[:, None, None]
