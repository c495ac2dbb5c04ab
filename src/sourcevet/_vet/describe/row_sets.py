"""The rows behind each finding, from which its count, examples and effect are all read.

A finding is known by its source and its *cause*. A row belongs to it with a chance: 1 for a spoiled
cell or a bad period, and for wrong labels the chance that this one is wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._tasks.task import Array
from sourcevet._vet.describe.weights import weights_and_doubts
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.periods import runs
from sourcevet._vet.noise import odds_of_wrong
from sourcevet._vet.summarise.ratios import Response
from sourcevet._vet.summarise.rows import Evaluated
from sourcevet._vet.summarise.sums import confusion_of

MOST_EXAMPLES = 5
# Causes from 0 up are the faults in the cells, and then the periods, by their first slot.
# `MISSES` is no finding: it gives every source its examples.
LABELS, TRIGGER, WILD, REPEATS, CLASS_MIX, DOUBTFUL, MISSES = range(-7, 0)
# What is wrong with a source's labels: nothing, a share of them, a lean, or all of them.
NOTHING, SHARE, LEAN, ALL = range(4)


class Scopes(NamedTuple):
    """By source: the `kind` of its finding on labels, and any `region` or `confusion`, or -1.

    There, or else in all its rows, `share` of the labels are wrong.
    `worst` is where examples are sought first, and `favoured` is their label, or -1.
    Any tags that it has `added` or `left_out` are bits, as in the target.
    """

    kind: NDArray[np.intp]
    region: NDArray[np.intp]
    confusion: NDArray[np.intp]
    share: Array
    worst: NDArray[np.intp]
    favoured: NDArray[np.intp]
    added: NDArray[np.int64]
    left_out: NDArray[np.int64]


class Members(NamedTuple):
    """The rows `at` some places belong to a `cause` with a `chance`. High `rank` shows it best."""

    cause: int | NDArray[np.intp]
    at: NDArray[np.intp]
    chance: Array | float = 1.0
    rank: Array | float = 0.0


def members(found: Judgement, scopes: Scopes, rows: Evaluated) -> Iterator[Members]:
    """A row in a bad period, or with a spoiled cell or a wild label, is in no other finding."""
    task, faults, source = found.reference.rule.task, found.reference.faults, rows.source
    _, doubt = weights_and_doubts(found, rows)
    lapsed, miss = found.lapsed(rows), rows.miss
    if found.lapses and len(at := np.flatnonzero(lapsed)):
        first = np.zeros(found.lapses.cut.shape, np.intp)
        for each in np.flatnonzero(found.lapses.sources):
            for span in runs(found.lapses.cut[each, :-1]):
                first[each, span] = span.start
        rank = np.where(rows.spoiled[at], 2, doubt[at] * miss[at])
        yield Members(len(faults) + first[source[at], rows.slot[at]], at, 1.0, rank)
    marked = ~lapsed[rows.marks.row] & ~faults.unmatched[rows.marks.fault]
    yield Members(rows.marks.fault[marked], rows.marks.row[marked])

    yield Members(WILD, np.flatnonzero(rows.wild & ~lapsed))

    sound = ~(lapsed | rows.spoiled | rows.wild)
    piled = found.triggered(rows)
    yield Members(TRIGGER, piled := piled[sound[piled]], 1.0, doubt[piled])
    yield Members(REPEATS, at := np.flatnonzero(sound & (rows.weight < 1)), 1 - rows.weight[at])
    if (found.class_weights < 1).any():
        yield Members(CLASS_MIX, np.flatnonzero(sound & (found.mix_weights(rows) < 1)))
    blamed = scopes.kind[source] != NOTHING
    if len(at := np.flatnonzero(sound & blamed & ~rows.unjudged)):
        yield _wrong_labels(found, scopes, rows, at)
    yield Members(DOUBTFUL, np.flatnonzero(sound & (doubt > 0.5) & ~found.rejected[source]))
    at = np.flatnonzero(miss & ~blamed & ~rows.unjudged)
    yield Members(MISSES, at, 1.0, odds_of_wrong(task, rows.belief.take(at, 1), rows.target[at])[0])


def _wrong_labels(
    found: Judgement, scopes: Scopes, rows: Evaluated, at: NDArray[np.intp]
) -> Members:
    reference, responses = found.reference, found.responses
    task, source, target = reference.rule.task, rows.source[at], rows.target[at]
    belief, chosen = rows.belief.take(at, 1), responses.chosen.value
    # An honest source with these rows would have the usual slope, and the offset of its choice.
    offset = np.clip(responses.offsets.value, np.minimum(chosen, 0), np.maximum(chosen, 0))
    honest = Response(np.full(len(offset), max(responses.usual, 0.1)), offset)
    ratio, right = odds_of_wrong(task, honest.belief(reference, source, belief), target)
    own = task.log_chances(responses.own.belief(reference, source, belief), target)[0]
    outcome, kind, share = task.outcome(belief, target), scopes.kind[source], scopes.share[source]

    confused = confusion_of(task, outcome.expected, target) == scopes.confusion[source]
    inside = confused | _inside(found, rows, at, scopes.region[source])
    placed = (scopes.region[source] >= 0) | (scopes.confusion[source] >= 0)
    chance = (inside | ~placed) * share * ratio / (1 - share + share * ratio)
    (_, answers, inference, _), same, settled = rows.prediction, np.exp(right), True
    if answers and inference and isinstance(inference.chances, np.ndarray):
        same = inference.chances[answers.item[at], target]
        settled = inference.label[answers.item[at]] == outcome.expected
    if task.level in ("ordinal", "sets"):  # there a label drawn at random may be the right one
        chance = chance * (1 - same)
    # A lean changes just enough labels to turn the honest law into the source's own.
    leaning = -np.expm1(np.minimum(right - own, 0)) if task.discrete else 1
    chance = np.select([kind == SHARE, kind == LEAN], [chance, leaning], 1)
    if task.level == "sets":
        added, left_out = scopes.added[source], scopes.left_out[source]
        made = (target & ~outcome.expected & added) | (outcome.expected & ~target & left_out)
        chance = chance * ((made != 0) | (added | left_out == 0))
    rank = (
        np.log(ratio) + 25 * (target == scopes.favoured[source]) + 4 * task.discrete * (own - right)
    )
    rank += (100 + 100 * settled) * outcome.miss + 50 * _inside(
        found, rows, at, scopes.worst[source]
    )
    return Members(LABELS, at[chance > 0], chance[chance > 0], rank[chance > 0])


def _inside(found: Judgement, rows: Evaluated, at: NDArray, region: NDArray) -> NDArray[np.bool_]:
    """Whether each row is in its `region` of the grid, where that is not -1."""
    grid, inside, named = found.reference.grid, np.zeros(len(at), bool), region >= 0
    bins = rows.bins[:, at[named]] + grid.starts[:-1, None]
    inside[named] = grid.regions[1][bins, region[named]].any(axis=0)
    return inside


class Examples(NamedTuple):
    """Rows by their position, each with its `given` label and the `expected` one."""

    source: NDArray[np.intp]
    cause: NDArray[np.intp]
    rank: Array
    row: NDArray[np.int64]
    given: NDArray
    expected: NDArray


@dataclass(frozen=True)
class RowSets:
    """`sizes` is by source, and by cause from LABELS on. `weights` sums each source's weights."""

    sizes: sparse.csr_array
    examples: Examples
    weights: Array

    @classmethod
    def of(cls, found: Judgement, scopes: Scopes, rows: Evaluated) -> RowSets:
        parts = [np.broadcast_arrays(*each) for each in members(found, scopes, rows)]
        cause, at, chance, rank = map(np.concatenate, zip(*parts, strict=True))
        source, reference = rows.source[at], found.reference
        periods = reference.calendar.cut.shape[1] if reference.calendar else 0
        shape = len(found.wrong), len(reference.faults) + periods - LABELS
        sizes = sparse.csr_array((chance, (source, cause - LABELS)), shape)
        best = _best(source, cause, rank, rows.position[at])
        at, given = at[best], rows.target[at[best]]
        expected = reference.rule.task.outcome(rows.belief[:, at], given).expected
        return cls(
            sizes,
            Examples(source[best], cause[best], rank[best], rows.position[at], given, expected),
            np.bincount(rows.source, weights_and_doubts(found, rows)[0], len(found.wrong)),
        )

    def merge(self, other: RowSets) -> RowSets:
        both = [np.concatenate(each) for each in zip(self.examples, other.examples, strict=True)]
        best = _best(*both[:4])
        examples = Examples(*(each[best] for each in both))
        return RowSets(self.sizes + other.sizes, examples, self.weights + other.weights)

    def sizes_of(self, wanted: Callable[[NDArray], NDArray]) -> dict[tuple[int, int], float]:
        """By source and cause, for the `wanted` causes."""
        cells = self.sizes.tocoo()
        at = wanted(cause := cells.col + LABELS)
        keys = zip(cells.row[at].tolist(), cause[at].tolist(), strict=True)
        return dict(zip(keys, cells.data[at].tolist(), strict=True))


def _best(source: NDArray, cause: NDArray, rank: Array, row: NDArray) -> NDArray[np.intp]:
    """The places of the few of highest rank, for each source and cause in turn."""
    order = np.arange(len(row))
    key = pd.factorize(source * (cause.max(initial=0) - LABELS + 1) + cause)[0]
    for _ in range(3):  # most rows can be set aside without a sort
        group = key[order]
        above = rank[order] >= (np.bincount(group, rank[order]) / np.bincount(group))[group]
        order = order[above | (np.bincount(group, above) < MOST_EXAMPLES)[group]]
    order = order[np.lexsort([row[order], -rank[order], key[order]])]
    return order[np.arange(len(order)) - np.searchsorted(key[order], key[order]) < MOST_EXAMPLES]
