"""Answers to shared items, summed with each source's weight, which is called its voice."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._filter.reading import Coded
from sourcevet._filter.tails import surprise
from sourcevet._filter.task import Ballots, Opinion, Task
from sourcevet._table.hashing import mix


class Voices(NamedTuple):
    """By source: the `weight` of its answers, and whether it is `outvoted` against the features."""

    weight: NDArray[np.float64]
    outvoted: NDArray[np.bool_]


def other_answers(task: Task, rows: Coded, voices: Voices) -> sparse.csr_array:
    """For each row, the weighted answers that other sources gave to its item.

    An outvoted source gets none, and so is judged on the features alone.
    """
    item, own = pd.factorize(rows.item)[0], _own(rows)
    answers = _weighted(task, rows, voices.weight, own)
    others = (_summing(item) @ answers)[item] - (_summing(own) @ answers)[own]
    return sparse.csr_array(sparse.diags_array(1.0 - voices.outvoted[rows.source]) @ others)


def ballots_of(task: Task, rows: Coded, voices: NDArray) -> Ballots:
    """Items are numbered in the order of their first rows."""
    item, own = pd.factorize(rows.item)[0], _own(rows)
    answers = _summing(item) @ _weighted(task, rows, voices, own)
    return Ballots(answers.toarray(), item, rows.source, rows.target, 1 / np.bincount(own)[own])


def outvoted(rows: Coded, opinion: Opinion, sources: int) -> NDArray[np.bool_]:
    """The sources with which the features side on many of the items where other answers do not.

    The few who answered those items are no majority, and may have agreed to contradict it. It takes
    less where few of a source's items are shared, since the features judge the rest anyway.
    """
    counts = (opinion.backed, opinion.answered & opinion.miss, opinion.answered, None)
    backed, contested, answered, size = (np.bincount(rows.source, each, sources) for each in counts)
    return surprise(backed, contested, 0.2 + 0.3 * answered / np.maximum(size, 1)) > 0.9


def are_planted(rows: Coded, answered: NDArray, stray: NDArray, guessing: float) -> bool:
    """Whether the features predict unshared rows, yet do worse than guessing on the shared ones.

    Hard items would bring them down to guessing. Only relabelled copies take them below it.
    """
    alone, items = ~answered, len(pd.unique(rows.item[answered]))
    if not items or surprise((~stray[alone]).sum(), alone.sum(), 1 - guessing) < 4:
        return False
    return bool(surprise(stray[answered].mean() * items, items, guessing) > 1.5)


def has_overlap(rows: Coded) -> bool:
    """Whether any item has answers from two sources."""
    return bool(_own(rows).max() >= len(pd.unique(rows.item)))


def _own(rows: Coded) -> NDArray[np.intp]:
    return pd.factorize(rows.item + mix(rows.source))[0]


def _weighted(task: Task, rows: Coded, voices: NDArray, own: NDArray) -> sparse.csr_array:
    """A source that answers an item twice still has one voice."""
    weight = voices[rows.source] / np.bincount(own)[own]
    return sparse.csr_array(sparse.diags_array(weight) @ task.answers(rows.target))


def _summing(codes: NDArray) -> sparse.csr_array:
    return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))).tocsr()
