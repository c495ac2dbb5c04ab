"""Simulated crowds whose truth is known, and the model fitted to them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sourcevet._crowd.answers import Answers
from sourcevet._crowd.model import Crowd
from sourcevet._tasks.amounts import Amounts
from sourcevet._tasks.classes import Classes
from sourcevet._tasks.grades import Grades
from sourcevet._tasks.scale import Scale
from sourcevet._tasks.tags import MOST_COMMON, Tags


def given(source, item, target):
    source, item = np.asarray(source), np.asarray(item)
    target = target if sparse.issparse(target) else np.asarray(target)
    return Answers(source, item, target, item.max() + 1, item[:0], target[:0])


def wide(columns):
    """A column for each source, with -1 where it gives no answer."""
    table = np.array(columns)
    source, item = np.nonzero(table >= 0)
    return given(source, item, table[source, item])


def dealt(rng, items, sources, each):
    """Each answer's source and item, where an item is answered by `each` sources, drawn evenly."""
    source = rng.random((items, sources)).argsort(1)[:, :each].ravel()
    return source, np.repeat(np.arange(items), each)


def noisy(rng, truth, accuracy, classes):
    wrong = (truth + rng.integers(1, classes, len(truth))) % classes
    return np.where(rng.random(len(truth)) < accuracy, truth, wrong)


def only(answers, rows):
    return replace(
        answers, source=answers.source[rows], item=answers.item[rows], target=answers.target[rows]
    )


def with_gold(answers, truth, items):
    items = np.arange(items) if np.ndim(items) == 0 else items
    return replace(answers, gold_items=items, gold=truth[items])


def by_source(answers, values):
    return np.bincount(answers.source, values) / np.bincount(answers.source)


def kind_of(answers, classes=None, ordered=False):
    if sparse.issparse(answers.target):
        tags = answers.target.shape[1]
        return Tags(pd.RangeIndex(tags), np.zeros(min(tags, MOST_COMMON)))
    if answers.target.dtype.kind == "f":
        return Amounts(Scale(), answers.target)
    return (Grades if ordered else Classes)(pd.RangeIndex(classes or answers.target.max() + 1))


def fit(answers, *, sources=None, trusted=(), members=None, delta=0.05, **kind):
    each = np.arange(sources or answers.source.max() + 1)
    trusted, members = (
        np.isin(each, some) for some in (trusted, each if members is None else members)
    )
    return Crowd.fit(kind_of(answers, **kind), answers, trusted, members, delta)


def infer(answers, **options):
    return fit(answers, **options).infer(answers)
