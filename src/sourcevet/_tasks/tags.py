"""Labels that are sets of tags. A belief is the log odds of each common tag, and so are the events.

A target has one bit for each common tag. A wrong label has each at its base rate.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, log_expit, logit

from sourcevet._crowd.answers import Answers, Beliefs, Inference, Law, Start, Target, Votes
from sourcevet._crowd.confusions import Confusions
from sourcevet._crowd.tally import Tally
from sourcevet._table.hashing import mix
from sourcevet._tasks.classes import probabilities
from sourcevet._tasks.task import LEAST_CHANCE, Array, Link, Outcome, Task

MOST_COMMON = 50
MOST_RARE = 100  # in one item, which keeps the votes linear in the answers
SETS = 61  # Copies are sought by their sets of tags, folded into this many classes.


@dataclass(frozen=True, kw_only=True)
class _TagVotes(Votes):
    """Each vote's `answer`, and each part's `item` and `tag`, or -1 for the tags not given."""

    answer: NDArray[np.intp]
    item: NDArray[np.intp]
    tag: NDArray[np.intp]


class Tags(Task):
    """`classes` are the tags, commonest first, and `rates` the log odds of the common ones.

    An empty set has `empty` times the odds that it would have if tags were independent.
    """

    level = "sets"

    def __init__(self, names: pd.Index, rates: Array, empty: float = 1.0) -> None:
        self.empty, self.parts = empty, len(rates) + 1
        self.classes, self.rates, self.outputs = names, rates[:, None], len(rates)
        self.groups = [*names[: self.outputs], "(no common tag)"]

    @classmethod
    def fit(cls, labels: pd.Index, y: pd.Series, keys: NDArray[np.uint64]) -> Self:
        given = cls(labels, np.empty(0)).answers(y)
        counts = given.sum(axis=0)
        order = np.argsort(-counts, kind="stable")
        rates = (counts[order] + 0.5) / (len(y) + 1)
        seen, expected = np.mean(given.sum(axis=1) == 0), np.prod(1 - rates)
        empty = min(seen * (1 - expected) / ((1 - seen) * expected + 1e-30), 1)
        return cls(labels[order], logit(rates[:MOST_COMMON]), empty)

    def answers(self, y: pd.Series) -> sparse.csr_array:
        each = y.reset_index(drop=True).explode().dropna()
        codes = self.classes.get_indexer(each)
        cells = each.index[codes >= 0], codes[codes >= 0]
        return sparse.csr_array((np.ones(len(cells[0]), bool), cells), (len(y), len(self.classes)))

    def encode(self, y: pd.Series) -> NDArray:
        return self.answers(y)[:, : self.outputs] @ (1 << np.arange(self.outputs))

    def decode(self, target: Target) -> NDArray:
        held = sparse.csr_array(target if sparse.issparse(target) else self._has(target).T)
        names = np.split(self.classes.to_numpy()[held.indices], held.indptr[1:-1])
        sets = (tuple(sorted(each.tolist(), key=str)) for each in names)
        return np.fromiter(sets, object, held.shape[0])

    def group_of(self, target: NDArray) -> NDArray[np.intp]:
        """The rarest of the common tags, which says most about a row."""
        return np.where(target > 0, np.frexp(target)[1] - 1, self.outputs)

    def base(self, target: NDArray, weight: Array) -> Array:
        return logit((self._has(target) @ weight + 0.5) / (weight.sum() + 1))[:, None]

    def loss(self, scores: Array, target: NDArray) -> tuple[Array, Array, Array]:
        has, chances = self._has(target), expit(scores)
        return -_log_chance(scores, has), has - chances, chances * (1 - chances)

    def link(self, scores: Array, hint: Array | None, target: NDArray) -> Link:
        return _as_they_are

    def events(self, belief: Array, target: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        return belief, self._has(target)

    def adjusted(self, belief: Array, slope: Array | float, shift: Array | float) -> Array:
        return slope * belief + shift

    def log_chances(self, belief: Array, target: NDArray) -> tuple[Array, Array]:
        has = self._has(target)
        return _log_chance(belief, has), _log_chance(self.rates, has)

    def outcome(self, belief: Array, target: NDArray) -> Outcome:
        chances, expected = expit(belief), (1 << np.arange(self.outputs)) @ (belief > 0)
        risk = -np.expm1(log_expit(np.abs(belief)).sum(axis=0))
        mean, variance = chances.sum(axis=0), (chances * (1 - chances)).sum(axis=0)
        residual = np.bitwise_count(target) - mean
        return Outcome(expected, expected != target, risk, mean, residual, variance)

    def prior(self, belief: Array) -> Array:
        return expit(belief.T.astype(np.float64))

    def scores(self, prior: Array) -> tuple[Array, Array | None]:
        return logit(np.clip(prior.T, LEAST_CHANCE, 1 - LEAST_CHANCE)), None

    def prior_of(self, predictions: Any, columns: Any = None) -> Array:
        return probabilities(np.asarray(predictions), columns, self.classes)[:, : self.outputs]

    def law(self, tally: Tally, start: Start) -> Law:
        return Confusions.start(tally, start, detects=True)

    def codes(self, target: Target) -> NDArray[np.intp]:
        hashes = mix(np.arange(len(self.classes), dtype=np.uint64)) >> 32
        return (target @ hashes).astype(np.intp) % SETS

    def split(self, answers: Answers) -> Votes:
        """Each common tag is a question, and the rare ones share the last.

        An item has a part for each common tag, each rare one that it was given, and all the rest.
        """
        common, tags, items, rows = self.outputs, len(self.classes), answers.items, answers.item
        by_item = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))
        held = sparse.coo_array(answers.gold, dtype=float)
        places = answers.gold_items[held.row], held.col
        gold = sparse.csr_array((held.data, places), (items, tags))
        rare = (by_item @ answers.target + len(rows) * gold)[:, common:].tocoo()
        order = np.lexsort([rare.col, -rare.data, rare.row])
        rank = np.arange(len(order)) - np.searchsorted(rare.row[order], rare.row[order])
        order, rest = order[rank < MOST_RARE], np.arange(items if tags > common else 0)
        item = np.r_[np.arange(items).repeat(common), rare.row[order], rest]
        tag = np.r_[np.tile(np.arange(common), items), rare.col[order] + common, rest * 0 - 1]
        count = np.ones(len(item), np.float32)
        count[tag < 0] = tags - common - np.bincount(rare.row[order], minlength=items)[rest]

        part, answer = (each.astype(np.intp) for each in by_item[item].tocoo().coords)
        known = np.flatnonzero(np.isin(item, answers.gold_items))
        question, prior = np.where((tag >= 0) & (tag < common), tag, common), None
        if answers.prior is not None:
            said = np.append(answers.prior, np.full(len(item) - answers.prior.size, np.nan))
            prior = np.column_stack([1 - said, said])
        value = _held(answers.target, answer, tag[part])
        votes = answers.source[answer], part, value, len(item)
        truth = known, _held(gold, item[known], tag[known])
        named = {"answer": answer, "item": item, "tag": tag}
        return _TagVotes(*votes, *truth, prior, 2, question, count, **named)

    def merge(self, answers: Answers, votes: Votes, found: Beliefs, delta: float) -> Inference:
        """`confidence` is the chance that the label is exactly the item's set.

        `credit` is Dice's overlap with that set: the chance that a tag, picked from the answer's
        and the item's, is in both. Free keywords are hardly ever exactly right.
        """
        assert isinstance(votes, _TagVotes)
        item, shape = votes.item, (answers.items, len(self.classes))
        chance = np.where(votes.tag >= 0, found.chances[1], 0).astype(float)
        none = np.exp(np.bincount(item, np.log(1 - chance + 1e-300)))
        # Where an empty set seems likely but is rare, the item is hard: the votes share its chance.
        voted = np.bincount(votes.part, votes.value)
        tilt = np.where(np.bincount(item, voted) > 0, self.empty, 1)
        tilt[answers.gold_items] = 1
        empty = tilt * none / (1 - none + tilt * none + 1e-300)
        freed = (none - empty)[item] * voted / np.bincount(item, voted).clip(1)[item]

        # The likeliest set has the tags that are likelier than not, or else one tag, or none.
        chosen, alone = chance > 0.5, freed + none[item] * chance / (1 - chance + 1e-300)
        sure = np.exp(np.bincount(item, np.log(np.where(chosen, chance, 1 - chance) + 1e-300)))
        best = pd.Series(alone).groupby(item).idxmax().to_numpy()
        count = np.bincount(item, chosen)
        single = (count == 0) & (alone[best] > empty)
        sure = np.select([single, count == 0], [alone[best], empty], sure)
        sure += (count == 1) * np.bincount(item, chosen * freed)
        chosen[best[single]], chance = True, chance + freed

        both = np.bincount(votes.answer, chance[votes.part] * votes.value)
        given, true = answers.target.sum(axis=1), np.bincount(item, chance)[answers.item]
        overlap = (2 * both / np.maximum(given + true, 1)).clip(0, 1)
        credit = np.where(given > 0, overlap, empty[answers.item])
        others = np.empty((len(given), self.outputs + 1), np.float32)
        others[votes.answer, votes.question[votes.part]] = found.others[1]
        named = votes.tag >= 0
        return Inference(
            sparse.csr_array((chosen[chosen], (item[chosen], votes.tag[chosen])), shape),
            sure.clip(0, 1),
            others[:, :-1],
            1 - credit,
            credit,
            credit,
            chances=sparse.csr_array((chance[named], (item[named], votes.tag[named])), shape),
        )

    def to_fit(self, target: NDArray) -> NDArray:
        return self._has(target).T.astype(int)

    def match(self, given: Target, gold: Target) -> Array:
        both = (given * gold).sum(axis=1)
        either = given.sum(axis=1) + gold.sum(axis=1) - both
        return np.where(either > 0, both / np.maximum(either, 1), 1)

    def _has(self, target: NDArray) -> NDArray[np.bool_]:
        return (target >> np.arange(self.outputs)[:, None] & 1).astype(bool)


def _held(sets: sparse.csr_array, rows: NDArray, tags: NDArray) -> NDArray[np.intp]:
    """1 where a row has the tag. No row has the tag -1."""
    return ((tags >= 0) & (sets[rows, tags] > 0)).astype(np.intp) if len(rows) else rows


def _log_chance(scores: Array, has: NDArray[np.bool_]) -> Array:
    return log_expit(np.where(has, scores, -scores)).sum(axis=0)


def _as_they_are(scores: Array, hint: Array | None) -> Array:
    return scores
