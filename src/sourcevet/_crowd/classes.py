"""The consensus of shared answers that are classes or grades.

With B and Q the two accounts in `confusions`, and the offsets and f of `prior`, an item that n
voices answered has

    E(k) = 3/4 log sum_g P(g | k) prod_j Q_j(a_j | k, g)  +  1/4 sum_j log B_j(a_j | k)

    P(k | everything) proportional to exp((E(k) + offset_k + trust log f_k) / (n + 1) ^ damping)

Each account is fitted alone, by expectation and maximisation. Q predicts answers better, but
answers cannot say which class a kind of item belongs to, and it may drift: so B keeps a share.
Sources err on the same items, so n of them are worth far fewer: `damping` is 1/2, and less only
as far as the answers show themselves to be independent. A trusted source is not one of the crowd:
its log B is added undamped.

P is best for one item, but a poor way to compare sources: a source vouches for itself, and the
errors that it shares with others never average out, as the features' errors do. So with features
an answer's credit comes from a warier belief, in which its own voice counts a quarter:

    W(k) proportional to exp(0.85 E(k) / log2 classes + offset_k + trust log f_k)

E grows with the classes as if errors were spread over them all, but an item's errors fall on one
rival. W is too low to read as accuracy, so it is lifted to P's mean on items with as many voices.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import comb

from sourcevet._crowd.answers import Answers, Inference
from sourcevet._crowd.confusions import LEAST_ERROR, TYPICAL_ANSWERS, Kinds, Rules, Skill
from sourcevet._crowd.copies import find_copies
from sourcevet._crowd.prior import Prior, hints_of, known_of, softmax
from sourcevet._crowd.scales import Scale
from sourcevet._crowd.tally import Tally

Say: TypeAlias = NDArray | float

SKILL_SHARE = 0.25
# In W: the crowd's say for two classes, and the answer's own beside another's.
WARY_SAY, OWN_SAY = 0.85, 0.25
# Items with this many voices or more share one lift.
MANY_VOICES = 5
# Kinds of item in a class, and in all classes together.
KINDS, MOST_KINDS = 6, 50
# With more classes than this, confusions cannot be learned. Accuracy can, on a few folded ones.
MOST_CLASSES, FOLDED_CLASSES = 128, 32
# Up to this many grades, each has a meaning of its own. A longer scale is used as a ruler.
MOST_GRADES = 7
# A source that gave one class only, this many times or more, is a labelling rule.
FEWEST_FIRINGS = 20
# Skill settles in a few rounds. Kinds go on until beliefs rest, or so many entries were computed.
FEWEST_ROUNDS, MOST_ROUNDS, TOLERANCE, MOST_WORK = 15, 100, 1e-4, 20_000_000
# The say at the start of a source outside the majority.
OUTSIDER = 0.1
# In naming the classes, trusted sources and the majority are worth so many gold items of each.
TRUSTED_WORTH, MEMBERS_WORTH = 10, 3
# A fit explains most dependence away. Real crowds leave a correlation of about this, or more.
DEPENDENT = 0.04
# Entries computed at a time, so that they stay in the processor's cache.
CACHED = 200_000


@dataclass(frozen=True)
class Classes:
    """`skill` and `kinds` name classes as most answers do, and `latent` has each true class's name.

    `plain` is in the true classes, and speaks for the trusted sources.
    """

    voice: NDArray[np.intp]
    trusted: NDArray[np.bool_]
    plain: Skill
    skill: Skill
    kinds: Kinds | None
    rules: Rules | None
    prior: Prior
    latent: NDArray[np.intp]
    damping: float
    lift: NDArray[np.float64] = field(default_factory=lambda: np.ones(MANY_VOICES + 1))

    @classmethod
    def fit(
        cls,
        answers: Answers,
        *,
        sources: int,
        classes: int,
        ordered: bool,
        trusted: NDArray[np.bool_],
        members: NDArray[np.bool_] | None,
        seed: int,
    ) -> Classes | Scale:
        """`members` is the majority of sources. Nothing is drawn at random."""
        if ordered and classes > MOST_GRADES:
            return Scale.fit(
                answers, classes, sources=sources, trusted=trusted, members=members, seed=seed
            )
        members = np.ones(sources, bool) if members is None else members
        if classes > MOST_CLASSES:
            fitted = _fit_folded(answers, classes, trusted, members)
        else:
            fitted = _fit(answers, classes, ordered, trusted, members)
        return fitted if answers.prior is None else fitted._lifted(answers)

    @property
    def copies(self) -> tuple[NDArray[np.intp], ...]:
        """The groups of sources that are near copies of each other, and share one vote."""
        shared = np.flatnonzero(np.bincount(self.voice) > 1)
        return tuple(np.flatnonzero(self.voice == voice) for voice in shared)

    def infer(self, answers: Answers) -> Inference:
        """`others` leaves out all that the source, or a copy of it, says of the item."""
        tally = Tally.of(answers, len(self.latent), self.voice)
        logs, rest = self._terms(answers, tally)
        total, voices, item = tally.by_item @ logs, tally.voices, tally.ballot_item
        say = (voices + np.array([[1], [0]])).astype(np.float32) ** -self.damping
        belief = np.empty((answers.items, tally.classes), np.float32)
        others = np.empty((len(item), tally.classes), np.float32)
        for some in _slices(answers.items, logs):
            belief[some] = self._belief(total[some], rest[:, some], say[0, some], say[0, some])
        for some in _slices(len(item), logs):
            at = item[some]
            but_one = total.take(at, 0) - tally.by_ballot[some] @ logs
            others[some] = self._belief(but_one, rest.take(at, 1), say[1, at], say[1, at])
        label = belief.argmax(1)
        confidence = belief[np.arange(answers.items), label].astype(float)
        right = belief[answers.item, answers.target].astype(float)
        credit = right
        if answers.prior is not None:
            wary, group = self._wary(answers, tally)
            credit = np.where(group > 0, wary * self.lift[group], right)
        return Inference(label, confidence, others.take(tally.ballot, 0), 1 - right, {}, credit)

    def _terms(self, answers: Answers, tally: Tally) -> tuple[NDArray, NDArray]:
        """By cell: trusted sources' log B, the rest's, and log Q. By item: gold and features."""
        accounts: list[Skill | Kinds | None] = [self.plain, self.skill, self.kinds]
        logs = np.hstack([_logs(each, self.rules, tally) for each in accounts if each is not None])
        trusted = self.trusted[tally.source]
        logs[trusted, tally.classes :] = logs[~trusted, : tally.classes] = 0
        rest = known_of(answers, tally.classes) + self.prior.offsets[self.latent, None]
        if (hints := hints_of(answers)) is not None:
            rest += self.prior.trust * hints
        return logs, rest

    def _belief(self, total: NDArray, rest: NDArray, say: Say, rest_say: Say) -> NDArray:
        """Items by classes, from the summed `_terms`, given the crowd's say and the rest's."""
        classes = len(self.latent)
        trusted, evidence, by_kind = np.split(total.T.copy(), [classes, 2 * classes])
        if self.kinds is not None:
            by_kind = by_kind.reshape(*self.kinds.shares.shape, -1)
            by_kind += np.log(self.kinds.shares)[..., None]
            top = by_kind.max(0)
            by_kind -= top
            by_class = top + np.log(np.exp(by_kind, out=by_kind).sum(0))
            evidence = SKILL_SHARE * evidence + (1 - SKILL_SHARE) * by_class
        return softmax(say * evidence[self.latent] + rest_say * rest + trusted).T

    def _wary(self, answers: Answers, tally: Tally) -> tuple[NDArray, NDArray[np.intp]]:
        """By answer: W, and its item's voices, or 0 where gold or a trusted source has spoken."""
        logs, rest = self._terms(answers, tally)
        total, item = tally.by_item @ logs, tally.ballot_item
        say = WARY_SAY / math.log2(max(tally.classes, 2))
        belief = np.empty((len(item), tally.classes), np.float32)
        for some in _slices(len(item), logs):
            heard = total.take(item[some], 0) - (1 - OWN_SAY) * (tally.by_ballot[some] @ logs)
            belief[some] = self._belief(heard, rest.take(item[some], 1), say, 1.0)
        group = np.minimum(tally.voices, MANY_VOICES)
        group[answers.gold_items] = group[answers.item[self.trusted[answers.source]]] = 0
        return belief[tally.ballot, answers.target], group[answers.item]

    def _lifted(self, answers: Answers) -> Classes:
        wary, group = self._wary(answers, Tally.of(answers, len(self.latent), self.voice))
        right, earned = (
            np.bincount(group, each, MANY_VOICES + 1) + 1
            for each in (1 - self.infer(answers).doubt, wary)
        )
        return replace(self, lift=right / earned)


def _slices(length: int, logs: NDArray) -> list[slice]:
    step = max(CACHED // logs.shape[1], 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def _logs(account: Skill | Kinds, rules: Rules | None, tally: Tally) -> NDArray[np.float32]:
    """Cells by kinds and classes: the logarithm of the account's table, or of a rule's own."""
    table = account.table(tally).reshape(len(tally.cells), -1, tally.classes)
    if rules is not None:
        _, here, there = np.intersect1d(tally.cells, rules.cells, True, return_indices=True)
        table[here] = rules.ratios[there, None]
    return np.log(table, out=table).reshape(len(table), -1)


def _fit(
    answers: Answers,
    classes: int,
    ordered: bool,
    trusted: NDArray[np.bool_],
    members: NDArray[np.bool_],
) -> Classes:
    """Fit skill from the members' vote, name the classes, and fit kinds from both."""
    voice = find_copies(answers, len(members), classes)
    tally, hints = Tally.of(answers, classes, voice), hints_of(answers)
    vote = tally.votes(np.where(members | trusted, 1, OUTSIDER))
    fired = np.bincount(answers.source)[tally.source]
    rule = (np.bincount(tally.source)[tally.source] == 1) & (fired >= FEWEST_FIRINGS)
    ruled = tally.by_item @ ~rule == 0
    lone = (tally.voices == 1) & ~ruled
    lone[answers.gold_items] = False

    def shares(belief: NDArray) -> NDArray:
        """Rules and lone answers cannot tell how common a class is: left free, one takes all."""
        return (np.where(ruled | lone, vote, belief).sum(1) + 1 / classes) / (answers.items + 1)

    def telling(prior: Prior) -> NDArray:
        """A lone answer tells of its source only as far as the features can check it."""
        return np.where(lone, min(prior.trust, 1), 1).astype(np.float32)

    def fit_skill(belief: NDArray, known: NDArray | float) -> tuple[Skill, Rules, Prior, NDArray]:
        prior = Prior(np.zeros(classes, np.float32))
        for _ in range(FEWEST_ROUNDS):
            counts = tally.counts(belief * telling(prior))
            skill = Skill.beyond_chance(tally, counts, trusted, ordered)
            rules = Rules.fit(tally, counts, rule, belief.mean(1) + 1e-6)
            prior = prior.towards(belief, shares(belief), hints)
            belief = softmax(tally.sums(_logs(skill, rules, tally)) + prior.logs(hints) + known)
        return skill, rules, prior, belief

    skill, rules, prior, belief = fit_skill(vote, 0.0)
    latent = _named(belief, answers, tally, trusted, members)
    true = np.argsort(latent)
    known, hints = known_of(answers, classes)[true], None if hints is None else hints[true]
    if (latent != np.arange(classes)).any():
        vote = belief
    if len(answers.gold):
        skill, rules, prior, belief = fit_skill(belief, known)

    joint = (belief + vote) / 2 * _by_ease(vote, int(np.clip(MOST_KINDS // classes, 1, KINDS)))
    work = joint.size + len(tally.cells) * len(joint) * classes
    for _ in range(np.clip(MOST_WORK // work, FEWEST_ROUNDS, MOST_ROUNDS)):
        kinds = Kinds.fit(tally, joint * telling(prior), trusted, ordered)
        prior = prior.towards(belief, shares(belief), hints)
        joint = tally.sums(_logs(kinds, rules, tally)).reshape(joint.shape)
        joint += np.log(kinds.shares)[..., None]
        joint += prior.logs(hints) + known
        softmax(joint.reshape(-1, answers.items))
        before, belief = belief, joint.sum(0)
        if np.abs(belief - before).sum(0).mean() < TOLERANCE:
            break
    plain = Skill.fit(tally, tally.counts(belief[latent] * telling(prior)), trusted, ordered)
    damping = np.clip(_dependence(tally, belief) / DEPENDENT, 0, 1) / 2
    return Classes(voice, trusted, plain, skill, kinds, rules, prior, latent, float(damping))


def _fit_folded(
    answers: Answers,
    classes: int,
    trusted: NDArray[np.bool_],
    members: NDArray[np.bool_],
) -> Classes:
    """Fit on the classes' codes modulo a few, and take out the agreement that this adds by luck."""
    fold = np.arange(classes) % FOLDED_CLASSES
    prior = answers.prior
    if prior is not None:
        prior = prior @ np.eye(FOLDED_CLASSES, dtype=prior.dtype)[fold]
    folded = replace(answers, target=fold[answers.target], gold=fold[answers.gold], prior=prior)
    few = _fit(folded, FOLDED_CLASSES, False, trusted, members)
    accuracy = (FOLDED_CLASSES * few.skill.accuracy - 1) / (FOLDED_CLASSES - 1)
    skill = Skill(np.maximum(accuracy, max(LEAST_ERROR, 2 / classes)), None)
    # A class's share matters little: the commoner it is, the likelier it is as an error too.
    flat = Prior(np.zeros(classes, np.float32), few.prior.trust)
    return Classes(
        few.voice, trusted, skill, skill, None, None, flat, np.arange(classes), few.damping
    )


def _by_ease(vote: NDArray, kinds: int) -> NDArray[np.float32]:
    """Kinds start as steps from contested to unanimous items: a binomial in the vote's share."""
    step, ease = np.arange(kinds, dtype=np.float32)[:, None, None], vote.clip(0.05, 0.95)
    return comb(kinds - 1, step).astype(np.float32) * ease**step * (1 - ease) ** step[::-1]


def _named(
    belief: NDArray,
    answers: Answers,
    tally: Tally,
    trusted: NDArray[np.bool_],
    members: NDArray[np.bool_],
) -> NDArray[np.intp]:
    """Match each true class with a fitted one, as answers fit just as well with classes swapped.

    Gold, trusted sources and the majority decide. Each source counts once, however busy it is.
    """
    match = 1 + np.eye(tally.classes)
    np.add.at(match, answers.gold, belief[:, answers.gold_items].T)
    counts = tally.counts(belief)
    confusions = counts / ((tally.by_source @ counts)[tally.source] + TYPICAL_ANSWERS)
    for who, worth in ((trusted, TRUSTED_WORTH), (members, MEMBERS_WORTH)):
        said = tally.by_given @ (confusions * who[tally.source, None])
        match += worth * said / np.maximum(said.sum(0), 1)
    return min_weight_full_bipartite_matching(sparse.csr_array(match), maximize=True)[1]


def _dependence(tally: Tally, belief: NDArray) -> float:
    """An upper bound on the correlation, given the class, of two voices being right on an item."""
    counts = tally.counts(belief)
    right = np.eye(tally.classes, dtype=np.float32)[tally.given]
    accuracy = (tally.by_source @ (counts * right)) / np.maximum(tally.by_source @ counts, 1e-9)
    residual, item = right - accuracy[tally.source], tally.ballot_item
    squares = np.einsum("bk,bk->b", (tally.by_ballot @ residual) ** 2, belief.T[item])
    squares = np.bincount(item, squares, belief.shape[1])
    products = (belief * tally.sums(residual) ** 2).sum(0) - squares
    bound = products.sum() + 2 * np.linalg.norm(products)
    return bound / max(squares @ (tally.voices - 1), 1e-9)
