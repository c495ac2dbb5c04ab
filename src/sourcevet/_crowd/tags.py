"""The consensus of answers that are sets of tags: Dawid and Skene's model, once for each tag.

An item has tag t with chance p_t. Source s gives it with chance r_st if so, and f_st if not:

    logit P(item has t) = logit p_t + sum_s log (1 - r_st) / (1 - f_st)
                                    + sum_(s gave t) (logit r_st - logit f_st)

The rates are fitted by EM, each shrunk towards (the tag's odds) x (the source's odds). With
features, p_t is fitted for each band of their prediction, so they count as far as they are right.

Past the first `COMMON` tags, a source has one r and one f for all, p_t and f_st are in proportion
to the tag's use, and an item can only have a tag that somebody gave it. That keeps all sparse.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

from sourcevet._crowd.answers import Answers, Inference
from sourcevet._crowd.copies import find_copies
from sourcevet._table.hashing import mix

COMMON = 50
ROUNDS = 20
SHRINK = 10.0  # A source's own rate for a tag counts for half after this many chances to give it.
SLIP = 0.05  # The rate of either mistake on a tag that no shared item has.
KNOWN = 10  # With this many items of known tags, EM starts from those alone.
SETS = 61  # Copies are sought by their sets of tags, folded into this many classes.
BANDS = expit(np.arange(-4.5, 5))  # Steps of one in log odds, from 1% to 99%.


@dataclass(frozen=True)
class Tags:
    """`recall` and `false` are sources by common tags, with a last column for all the rare ones.

    There, `false` is the number of wrong rare tags in an answer. `base` is p_t by common tag and
    band, the last being for no features. `rare` is the number of rare tags that an item has, and
    `use` is each one's share of them. Near copies have one `voice`.
    """

    recall: NDArray[np.float64]
    false: NDArray[np.float64]
    base: NDArray[np.float64]
    rare: float
    use: NDArray[np.float64]
    voice: NDArray[np.intp]

    @classmethod
    def fit(
        cls,
        answers: Answers,
        *,
        sources: int,
        trusted: NDArray[np.bool_],
        members: NDArray[np.bool_] | None,
        seed: int,
    ) -> Tags:
        """`trusted` and `members` are masks over the sources. Nothing is drawn at random."""
        codes = answers.target @ (mix(np.arange(answers.target.shape[1], dtype=np.uint64)) >> 32)
        voice = find_copies(replace(answers, target=codes.astype(np.intp) % SETS), sources, SETS)
        block = _Block(answers, voice)
        say = np.ones(sources) if members is None else np.where(members, 1, 1e-3)
        known = np.isin(np.arange(answers.items), answers.gold_items)
        # Only items with a second source, or gold, say anything of a source's habits.
        compared = known | (block.answered.sum(axis=1) > 1.5)
        known[answers.item[trusted[answers.source]]] = True
        belief = block.vote(np.where(trusted, 1e6, say))
        if (known & compared).sum() >= KNOWN:
            belief = cls._maximise(block, *belief, known & compared)._believe(block)
        for _ in range(ROUNDS):
            model = cls._maximise(block, *belief, compared)
            belief = model._believe(block)
        return model

    def infer(self, answers: Answers) -> Inference:
        """`confidence` is the chance that the label is exactly the item's set.

        `doubt` is 1 - Dice's overlap with that set: the chance that a tag, picked from the answer's
        and the item's, is not in both. Free keywords are hardly ever exactly right.
        """
        block = _Block(answers, self.voice)
        item, source, width = answers.item, answers.source, block.width
        odds = self._log_odds(block)
        common, rare = block.with_gold(*map(expit, odds))
        cell = block.cell_item, block.cell_tag

        shape = answers.items, answers.target.shape[1] - width
        chosen = sparse.csr_array((rare > 0.5, cell), shape=shape)
        label = sparse.hstack([sparse.csr_array(common > 0.5), chosen], format="csr")
        label.eliminate_zeros()

        sure = np.log(np.maximum(common, 1 - common)).sum(axis=1)
        confidence = np.exp(sure + block.by_item(np.log(np.maximum(rare, 1 - rare))))

        row, tag, rows = *block.common, len(item)
        both = np.bincount(row, common[item[row], tag], rows)
        both = both + np.bincount(block.rare_row, rare[block.cell], rows)
        given = np.bincount(np.append(row, block.rare_row), minlength=rows)
        true = (common.sum(axis=1) + block.by_item(rare))[item]
        # An empty answer has no tag to pick, so it is right just if the item has none.
        empty = np.prod(1 - common, axis=1) * np.exp(block.by_item(np.log(1 - rare + 1e-300)))
        right = np.where(given > 0, 2 * both / np.maximum(given + true, 1), empty[item])

        silent, spoken = self._evidence()
        others = odds[0][item[block.first]] - block.by_turn @ silent[:, :width]
        np.subtract.at(others, (block.turn[row], tag), block.share[row] * spoken[source[row], tag])
        others = expit(others, out=others)[block.turn]
        golden = np.isin(item, answers.gold_items)
        others[golden] = common[item[golden]]
        doubt = np.clip(1 - right, 0, 1)
        return Inference(
            label.astype(answers.target.dtype), confidence, others, doubt, {}, 1 - doubt
        )

    def _evidence(self) -> tuple[NDArray, NDArray]:
        """The log odds that a source adds by answering, and on top of that by giving the tag."""
        absent = np.log1p(-self.false[:, :-1])
        silent = np.log1p(-self.recall) - np.pad(absent, ((0, 0), (0, 1)))
        return silent, np.log(self.recall / self.false) - silent

    def _log_odds(self, block: _Block) -> tuple[NDArray, NDArray]:
        silent, spoken = self._evidence()
        answered = block.answered @ silent
        base = logit(self.base)[np.arange(block.width), block.band]
        common = base + answered[:, :-1] + block.on_common(spoken)
        use = np.log(self.use[block.cell_tag])
        each = spoken[block.source[block.rare_row], -1] - use[block.cell]
        return common, np.log(self.rare) + use + answered[block.cell_item, -1] + block.on_rare(each)

    def _believe(self, block: _Block) -> tuple[NDArray, NDArray]:
        return block.with_gold(*map(expit, self._log_odds(block)))

    @classmethod
    def _maximise(cls, block: _Block, common: NDArray, rare: NDArray, items: NDArray) -> Tags:
        """The rates that beliefs in the common and rare tags imply, over some of the items."""
        sources, width = block.answered.shape[1], block.width
        row = np.concatenate([block.common[0], block.rare_row])
        tag = np.concatenate([block.common[1], np.full(len(block.cell), width)])
        right = np.concatenate([common.ravel()[block.common_cell], rare[block.cell]])
        place, weight = (
            block.source[row] * (width + 1) + tag,
            (block.share * items[block.item])[row],
        )
        hits, slips = (
            np.bincount(place, weight * part, sources * (width + 1)).reshape(sources, -1)
            for part in (right, 1 - right)
        )
        has = np.column_stack([common, block.by_item(rare)]) * items[:, None]
        present = block.answered.T @ has
        turns = block.answered.T @ items.astype(float)
        absent = np.column_stack([turns[:, None] - present[:, :-1], turns])
        # A count of rare tags may pass 1, so it is shrunk as a share of the source's chances.
        room = np.append(np.ones(width), COMMON + np.bincount(block.rare_row).max(initial=0))
        false = _shrunk(slips, absent * room, SLIP / room) * room

        overall = (has[:, :-1].sum(axis=0) + 0.5) / (items.sum() + 1)
        bands = len(BANDS) + 2
        place = (np.arange(width) * bands + block.band)[items].ravel()
        seen, held = (
            np.bincount(place, part, width * bands).reshape(width, bands)
            for part in (None, common[items].ravel())
        )
        base = (held + overall[:, None]) / (seen + 1)
        per_item = (has[:, -1].sum() + 0.5) / (items.sum() + 1)
        return cls(_shrunk(hits, present, 1 - SLIP), false, base, per_item, block.use, block.voice)


def _shrunk(events: NDArray, chances: NDArray, default: NDArray | float) -> NDArray[np.float64]:
    """Rates by source and tag, drawn towards the tag's odds times the source's odds ratio."""
    chances = np.maximum(chances, events)
    usual = (events.sum(axis=0) + default) / (chances.sum(axis=0) + 1)
    more = (events.sum(axis=1) + 1) / (chances @ usual + 1)
    fewer = ((chances - events).sum(axis=1) + 1) / (chances @ (1 - usual) + 1)
    expected = expit(logit(usual) + np.log(more / fewer)[:, None])
    return np.clip((events + SHRINK * expected) / (chances + SHRINK), 1e-12, 1 - 1e-12)


class _Block:
    """Answers indexed for sums. A turn is a voice's answers to an item, which share one vote.

    A cell is an item and a rare tag that an answer or gold gave it.
    """

    def __init__(self, answers: Answers, voice: NDArray[np.intp]) -> None:
        self.voice, sources = voice, len(voice)
        self.item, self.source, self.items = answers.item, answers.source, answers.items
        _, self.first, self.turn, repeats = np.unique(
            self.item * sources + voice[self.source],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self.share = 1 / repeats[self.turn]
        self.answered = sparse.csr_array(
            (self.share, (self.item, self.source)), shape=(self.items, sources)
        )
        self.by_turn = sparse.csr_array(
            (self.share, (self.turn, self.source)), shape=(len(repeats), sources)
        )
        tags = answers.target.shape[1]
        self.width = width = min(tags, COMMON)
        self.band = np.full((self.items, width), len(BANDS) + 1)
        if answers.prior is not None:
            self.band = np.searchsorted(BANDS, answers.prior)

        row, tag = answers.target.nonzero()
        rare = tag >= width
        self.common, self.rare_row = (row[~rare], tag[~rare]), row[rare]
        self.common_cell = self.item[row[~rare]] * width + tag[~rare]
        use = np.bincount(tag[rare] - width, minlength=tags - width) + 1
        self.use = use / use.sum()

        self.gold_items = answers.gold_items
        gold = sparse.csr_array(answers.gold if len(self.gold_items) else (0, tags))
        self.gold_common = gold[:, :width].toarray()
        gold_row, gold_tag = gold[:, width:].nonzero()
        golden = self.gold_items[gold_row] * tags + gold_tag
        given = self.item[self.rare_row] * tags + tag[rare] - width
        cells, cell = np.unique(np.concatenate([given, golden]), return_inverse=True)
        self.cell, self.gold_cell = np.split(cell, [len(given)])
        self.cell_item, self.cell_tag = np.divmod(cells, max(tags, 1))
        self.settled = np.isin(self.cell_item, self.gold_items)

    def on_common(self, values: NDArray) -> NDArray:
        """By item and common tag, the sum of `values[source, tag]` over those who gave it."""
        row, tag = self.common
        weights = self.share[row] * values[self.source[row], tag]
        sums = np.bincount(self.common_cell, weights, self.items * self.width)
        return sums.reshape(self.items, self.width)

    def on_rare(self, values: NDArray) -> NDArray:
        """By cell, the sum of a value for each time that a rare tag was given."""
        return np.bincount(self.cell, self.share[self.rare_row] * values, len(self.cell_item))

    def by_item(self, values: NDArray) -> NDArray:
        return np.bincount(self.cell_item, values, self.items)

    def vote(self, say: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
        voters = np.maximum(self.answered @ say, 1e-12)
        common = self.on_common(np.broadcast_to(say[:, None], (len(say), self.width)))
        rare = self.on_rare(say[self.source[self.rare_row]])
        return self.with_gold(common / voters[:, None], rare / voters[self.cell_item])

    def with_gold(self, common: NDArray, rare: NDArray) -> tuple[NDArray, NDArray]:
        common[self.gold_items] = self.gold_common
        rare[self.settled] = 0
        rare[self.gold_cell] = 1
        return common, rare
