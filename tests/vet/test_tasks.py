"""Grades, sets of tags, and what it takes to add a kind of label."""

from operator import eq

import numpy as np
import pytest
from simulated import grades, tags, verdicts

from sourcevet import _tasks, audit
from sourcevet._tasks.amounts import Amounts


@pytest.mark.parametrize("shared", [False, True])
def test_a_reversed_scale_is_rejected_and_a_harsh_rater_is_different(shared):
    X, y, source = grades(8, 300)
    items = None
    if shared:
        items = np.arange(len(y)) // 8
        slips = np.random.default_rng(1).choice([-1, 0, 1], len(y), p=[0.15, 0.7, 0.15])
        X, y = None, np.clip(y[items] + slips, 1, 5)
    y = np.select([source == 0, source == 1], [6 - y, np.maximum(y - 1, 1)], y)
    result = audit(X, y, source, items, task="ordinal")
    assert verdicts(result) == {0: "rejected", 1: "different"} | dict.fromkeys(
        range(2, 8), "trusted"
    )
    assert result[0].findings[0].kind == "inverted"
    assert result[1].offset - result[2].offset == pytest.approx(-0.8, abs=0.2)


@pytest.mark.parametrize("shared", [False, True])
def test_tags_of_other_rows_are_rejected(shared):
    X, truth, source = tags(8, 300)
    items = np.arange(len(X)) // 8 if shared else np.arange(len(X))
    y = truth.to_numpy()[np.where(source == 0, items[::-1], items)]
    result = audit(None, y, source, items) if shared else audit(X, y, source)
    assert (result.task, result.rejected) == ("multilabel", [0])
    assert set(result.classes) == set("abcd")
    assert result.weights[source > 0].mean() > 0.99
    right = np.array([*map(eq, result.expected, truth.to_numpy()[items])])
    assert right[source > 0].mean() >= (1 if shared else 0.99)
    if shared:  # the other answers mend the rejected source's rows
        assert right.all()


def test_a_source_that_never_gives_one_tag_loses_its_weight():
    X, y, source = tags(8, 300)
    y[source == 0] = y[source == 0].map(lambda each: tuple(sorted(set(each) - {"a"})))
    weights = audit(X, y, source).weights
    assert weights[(source == 0) & (X[:, 0] > 1)].mean() < 0.2
    assert weights[source > 0].mean() > 0.99


class Counts(Amounts):
    """Their square roots scatter evenly."""

    @classmethod
    def fit(cls, labels, y, keys):
        return super().fit(labels, np.sqrt(y), keys)

    def for_features(self, y):
        return self

    def encode(self, y):
        return super().encode(np.sqrt(y))

    def decode(self, target):
        return np.round(super().decode(target) ** 2)


def test_a_new_task_is_one_class_and_one_line(monkeypatch):
    monkeypatch.setitem(_tasks.TASKS, "counts", Counts)
    rng, source = np.random.default_rng(0), np.arange(2400) % 8
    X = rng.normal(size=(2400, 3))
    mean = np.exp(3 + X[:, 0] / 2)
    y = rng.poisson(np.where(source == 0, mean[::-1], mean))
    result = audit(X, y, source, task="counts")
    assert (result.task, result.rejected) == ("counts", [0])
    assert (result.weights[source > 0] == 1).all()
    mended = result.expected != y
    assert mended.sum() > 100
    assert np.median(result.expected[mended] / mean[mended]) == pytest.approx(1, abs=0.1)
    assert type(result).from_json(result.to_json()).task == "counts"
