"""Answers to shared items, summed with each source's weight, which is called its voice."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._data.hashing import mix
from sourcevet._filter.reading import Coded
from sourcevet._filter.task import Ballots, Task


def other_answers(task: Task, rows: Coded, voices: NDArray) -> sparse.csr_array:
    """For each row, the weighted answers that other sources gave to its item."""
    item, own = pd.factorize(rows.item)[0], _own(rows)
    answers = _weighted(task, rows, voices, own)
    return (_summing(item) @ answers)[item] - (_summing(own) @ answers)[own]


def ballots_of(task: Task, rows: Coded, voices: NDArray) -> Ballots:
    """Items are numbered in the order of their first rows."""
    item, own = pd.factorize(rows.item)[0], _own(rows)
    answers = _summing(item) @ _weighted(task, rows, voices, own)
    return Ballots(answers.toarray(), item, rows.source, rows.target, 1 / np.bincount(own)[own])


def _own(rows: Coded) -> NDArray[np.intp]:
    return pd.factorize(rows.item + mix(rows.source))[0]


def _weighted(task: Task, rows: Coded, voices: NDArray, own: NDArray) -> sparse.csr_array:
    """A source that answers an item twice still has one voice."""
    weight = voices[rows.source] / np.bincount(own)[own]
    return sparse.csr_array(sparse.diags_array(weight) @ task.answers(rows.target))


def _summing(codes: NDArray) -> sparse.csr_array:
    return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))).tocsr()
