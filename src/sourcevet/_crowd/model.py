"""The one model of shared answers.

A law gives L_j(a | t, g), the chance that source j votes a where the truth is t and the part is of
a hidden kind g. It is fitted by expectation and maximisation, with gold parts known. V is the law
of a typical source, so its sum is a plain vote. For a part with n voices,

    E(t) = log sum_g P(t, g) prod_j L_j(a_j | t, g)^(1 - v) V(a_j | t)^v

    log P(t | everything) = alpha T(n) E(t) + sum_j d_j log V(a_j | t) + b(t) + features(t) + c

T and v come from `dependence`, and alpha, d and b from `gold`: without any they are 1, 0 and 0. A
trusted source is not one of the crowd, and its log L is added in full.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._crowd.answers import Answers, Beliefs, Codes, Inference, Kind, Law, Start, Table
from sourcevet._crowd.copies import find_copies
from sourcevet._crowd.dependence import PRESUMED, Dependence
from sourcevet._crowd.features import Features
from sourcevet._crowd.gold import Known, Weights, selection
from sourcevet._crowd.tally import Tally, grouped, shares_of, softmax

# The say at the start of a source outside the majority, and of a trusted one.
OUTSIDER, TRUSTED = 0.01, 100
# Gold teaches from so many candidates of its parts, and the busiest sources get their own d.
GOLD_FOLDS, MOST_GOLD, MOST_TAUGHT = 3, 20_000, 100
MOST_VOTES = 2_000_000
# Numbers of belief computed at a time, which bounds memory and keeps them in the cache.
AT_A_TIME = 300_000


@dataclass(frozen=True)
class Crowd:
    """Fitted once, on a bounded sample of whole items, and then applied block by block.

    Near copies have one `voice`. Intervals miss the truth with the chance `delta`.
    """

    kind: Kind
    law: Law
    voice: Codes
    trusted: NDArray[np.bool_]
    features: Features
    dependence: Dependence
    weights: Weights
    delta: float

    @classmethod
    def fit(
        cls, kind: Kind, answers: Answers, trusted: NDArray, members: NDArray, delta: float
    ) -> Crowd:
        """`trusted` and `members` are masks over the sources. Nothing is drawn at random."""
        voice = find_copies(answers, kind.codes(answers.target), len(trusted))
        if (step := 1 + len(answers.item) * kind.parts // MOST_VOTES) > 1:
            kept = np.arange(answers.items) % step == 0
            kept[answers.gold_items[: answers.items // step]] = True
            answers = answers.of_items(np.flatnonzero(kept), np.flatnonzero(kept[answers.item]))
        votes, features = kind.split(answers), Features()
        tally, unknown = Tally.of(votes, voice), ~np.isin(np.arange(votes.parts), votes.gold_parts)
        lone, say = (
            unknown & (tally.voices < 2),
            np.select([trusted, members], [TRUSTED, 1], OUTSIDER),
        )
        law = kind.law(tally, Start(say, votes.count * ~lone, trusted, members | trusted))
        for _ in range(law.rounds):
            table = law.table(tally)
            joint = tally.sums(table.logs)
            joint += table.shares + _rest(tally, table, features)
            softmax(joint.reshape(-1, votes.parts))
            features = features.towards(votes, table, joint.sum(0), law.alike)
            # A lone answer tells of its source only as far as the features can check it.
            joint *= votes.count * np.where(lone, np.float32(features.telling), 1)
            law = law.refit(tally, table, joint)
        found = Dependence.of(tally, table, joint.sum(0) * unknown, law.alike)
        found = found._replace(least=PRESUMED * features.telling)
        features = features.for_vague_classes(votes, found.shown) if kind.discrete else features
        even = Weights(np.zeros(len(voice), np.float32))
        crowd = cls(kind, law, voice, trusted, features, found, even, delta)
        return crowd if unknown.all() else crowd._taught(crowd._tally(answers), table, joint)

    @property
    def copies(self) -> tuple[Codes, ...]:
        """The groups of sources that are near copies of each other, and share one vote."""
        shared = np.flatnonzero(np.bincount(self.voice) > 1)
        return tuple(np.flatnonzero(self.voice == voice) for voice in shared)

    def infer(self, answers: Answers) -> Inference:
        order = np.argsort(answers.item, kind="stable")
        starts = np.append(0, np.bincount(answers.item).cumsum())
        step = AT_A_TIME // np.clip(self.kind.outputs, 5, 150)
        cuts = np.unique([0, *np.searchsorted(starts, range(0, len(order), step)), answers.items])
        pieces = [
            self._infer(answers.of_items(np.arange(first, end), order[starts[first] : starts[end]]))
            for first, end in pairwise(cuts)
        ]
        found, place = Inference(*map(_joined, zip(*pieces, strict=True))), np.empty_like(order)
        place[order] = np.arange(len(order))
        by_answer = ("others", "doubt", "credit", "wary")
        return found._replace(**{name: getattr(found, name).take(place, 0) for name in by_answer})

    def _infer(self, answers: Answers) -> Inference:
        tally = self._tally(answers)
        table, part = self.law.table(tally), tally.votes.part
        terms, rest = self._terms(tally, table), _rest(tally, table, self.features)
        total, rest = tally.sums(terms), rest + self.weights.offsets[:, None]
        but_one = total.take(part, 1)
        but_one -= tally.own(terms)
        shares = table.shares if table.shares.shape[2] == 1 else table.shares.take(part, 2)
        chances = sum(self._scores(total, table.shares, tally.voices), rest)
        others = sum(self._scores(but_one, shares, tally.voices[part] - 1), rest.take(part, 1))
        found = Beliefs(softmax(chances), softmax(others), table, self.law)
        return self.kind.merge(answers, tally.votes, found, self.delta)

    def _tally(self, answers: Answers) -> Tally:
        return Tally.of(self.kind.split(answers), self.voice, apart=self.dependence.vote)

    def _terms(self, tally: Tally, table: Table) -> NDArray:
        """By cell: what it adds to E for each kind and candidate, and then outside of E."""
        logs = (1 - self.dependence.vote) * table.logs + self.dependence.vote * table.plain[:, None]
        direct, trusted = self.weights.sources[tally.source], self.trusted[tally.source]
        if not (direct.any() or trusted.any()):
            return logs.reshape(len(logs), -1)
        direct = direct[:, None] * table.plain
        direct[trusted], logs[trusted] = table.logs[trusted].mean(1), 0
        return np.hstack([logs.reshape(len(logs), -1), direct])

    def _scores(self, total: NDArray, shares: NDArray, voices: NDArray) -> list[NDArray]:
        """From summed `_terms`: alpha T E, and anything outside of E."""
        kinds, candidates = shares.shape[:2]
        joint = total[: kinds * candidates].reshape(kinds, candidates, -1) + shares
        evidence = joint.max(0)
        if kinds > 1:
            joint -= evidence
            evidence += np.log(np.exp(joint, out=joint).sum(0))
        evidence *= self.weights.scale * self.dependence.worth(voices)
        return [evidence, *total[kinds * candidates :].reshape(-1, *evidence.shape)]

    def _taught(self, tally: Tally, fitted: Table, joint: NDArray) -> Crowd:
        """With weights from gold. Each gold part is seen by a law that did not learn from it."""
        gold, folds = tally.votes.gold_parts[: MOST_GOLD // len(fitted.known)], []
        voted = tally.by_part[gold].multiply(~self.trusted[tally.source]).tocsr()
        answered = np.bincount(tally.source, voted.sum(0))
        busy = np.argsort(-answered, kind="stable")[: min(MOST_TAUGHT, (answered > 0).sum())]
        chosen = np.zeros(len(fitted.known))
        if self.law.alike:
            usual = softmax(np.logaddexp.reduce(fitted.shares) + fitted.base).mean(1)
            chosen = selection(shares_of(fitted.known, 0).sum(1), usual + 1e-6)
        for at in np.array_split(np.arange(len(gold)), min(GOLD_FOLDS, len(gold))):
            rest = ~np.isin(np.arange(tally.votes.parts), gold[at])
            table = self.law.refit(tally, fitted, joint * rest).table(tally)
            total = tally.sums(self._terms(tally, table))
            evidence, *direct = self._scores(total, table.shares, tally.voices)
            fixed = sum(direct, _rest(tally, table, self.features, gold=False)).T[gold[at]] + chosen
            some = voted[at].tocoo()
            source, plain = tally.source[some.col], some.data[:, None] * table.plain[some.col]
            own = [grouped(some.row[source == s], plain[source == s], len(at)) for s in busy]
            votes = np.dstack([*own, voted[at] @ table.plain])
            folds.append((evidence.T[gold[at]], fixed, table.known.T[at], votes))
        known = Known(*map(_joined, zip(*folds, strict=True)))
        worth = float(self.dependence.worth(tally.voices[gold]).mean())
        return replace(self, weights=self.weights.fit(known, busy, worth, self.law.alike))


def _rest(tally: Tally, table: Table, features: Features, gold: bool = True) -> NDArray:
    """By candidate and part: the base, the features and gold."""
    rest = np.zeros((table.plain.shape[1], tally.votes.parts), np.float32)
    rest += table.base + features.logs(tally.votes, table)
    if gold:
        rest[:, tally.votes.gold_parts] += np.where(table.known, 0, -np.inf)
    return rest


def _joined(pieces: tuple) -> Any:
    if sparse.issparse(pieces[0]):
        return sparse.vstack(pieces, format="csr")
    return None if pieces[0] is None else np.concatenate(pieces)
