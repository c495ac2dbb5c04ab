import pickle

import numpy as np
import pandas as pd
import pytest

from sourcevet import InputError
from sourcevet._table.labels import LabelDoubt, as_tags, has_tags, no_labels, read_labels

AMOUNTS = np.random.default_rng(0).normal(50, 10, 300).round(1).tolist()
PRICES = np.random.default_rng(0).lognormal(5, 1.5, 3000).round().tolist()


def counts(*labels):
    return pd.Series(labels).value_counts()


@pytest.mark.parametrize(
    ("labels", "found"),
    [
        (
            ["cat", "dog", "nan", "NaN", "null", "<NA>", "N/A"],
            ["nan", "NaN", "null", "<NA>", "N/A"],
        ),
        (["yes", "no", "None"], ["None"]),
        (["True", "False", "None"], ["None"]),
        (["none", "mild", "severe"], []),
        (["NAT", "VPN", "DNS"], []),
        (["spam", "ham", "-1"], ["-1"]),
        ([-1, 1], []),
        (["-1", "1", "nan"], ["nan"]),
        ([-2, -1, 0, 1, 2], []),
        ([-1, 0, 1, 2], [-1]),
        ([-1, *range(120)], [-1]),
        ([-999, 0, 1], [-999]),
        ([1, 2, 3, 4, 5, -9, -99], [-9, -99]),
        ([*AMOUNTS, -999, 9999, -999.9], [-999, 9999, -999.9]),
        ([*AMOUNTS, -999, 1e12], [-999]),
        ([*AMOUNTS, *[-1] * 9], [-1]),
        ([*AMOUNTS, 99, 99.9], []),
        ([*PRICES, *[999] * 50, 9999], []),
        ([x - 50 for x in AMOUNTS] + [-1] * 20, []),
        ([*map(str, AMOUNTS), "-999", "None"], ["-999", "None"]),
    ],
)
def test_stand_ins_are_told_from_labels(labels, found):
    assert set(no_labels(counts(*labels))) == set(found)


@pytest.mark.parametrize(
    ("labels", "label"),
    [
        (["None", "Mild"], "None"),
        (["None", "Cat", "Dog"], "None"),
        (["NA", "EU", "APAC"], "NA"),
        (["yes", "no", "abstain"], "abstain"),
        ([-1, 0, 1], -1),
        (["-1", "0", "1"], "-1"),
        ([1, 2, 3, 99], 99),
    ],
)
def test_what_may_be_a_class_is_asked_about_and_can_be_declared(labels, label):
    with pytest.raises(LabelDoubt, match=f"'{label}'.*Categorical") as doubt:
        no_labels(counts(*labels))
    assert str(pickle.loads(pickle.dumps(doubt.value))) == str(doubt.value)
    assert no_labels(counts(*labels), as_given=True) == []
    assert no_labels(counts(*labels), classes=[str(label)]) == []


@pytest.mark.parametrize("task", ["ordinal", "regression"])
def test_a_scale_may_reach_down_to_minus_one_but_not_leap_there(task):
    assert no_labels(counts(-1, 0, 1), task) == []
    assert no_labels(counts(-1, 3, 4, 5), task) == [-1]


def test_stand_ins_become_missing_and_whole_numbers_stay_whole():
    y, left_out = read_labels(pd.Series([0, 1, 2, -1, -1]))
    assert (y.tolist(), left_out) == ([0, 1, 2, pd.NA, pd.NA], {-1: 2})


@pytest.mark.parametrize(
    "cell",
    [
        "['b', 'a, c']", '["a, c","b","b"]', "['b' 'a, c']", "('b', 'a, c')", "{'b', 'a, c'}",
        '["\\u0062", "a, c"]', ["b", "a, c"], ("b", "a, c"), {"b", "a, c"}, np.array(["b", "a, c"]),
    ],
)  # fmt: skip
def test_a_list_however_written_is_a_set(cell):
    y = as_tags(pd.Series([None, cell, "[]", "b"], index=[5, 6, 7, 8]))
    assert has_tags(y)
    assert y.to_dict() == {5: None, 6: ("a, c", "b"), 7: (), 8: ("b",)}


def test_lists_of_one_are_that_label_and_brackets_alone_make_no_list():
    assert as_tags(pd.Series(["['a']", "['b']", "[]"])).fillna("").tolist() == ["a", "b", ""]
    assert as_tags(pd.Series([[3], [4]])).tolist() == [3, 4]
    for labels in (["[other]", "cat", "dog"], ["[0, 5]", "(5, 10]"], ["a, b", "c"]):
        assert as_tags(pd.Series(labels)).tolist() == labels


def test_tags_may_be_numbers_or_be_parted_by_commas_on_request():
    assert as_tags(pd.Series(["[10, 2]", "[3 4]"])).tolist() == [(2, 10), (3, 4)]
    y = as_tags(pd.Series(["b, a", "a|c", "a"]), "multilabel")
    assert y.tolist() == [("a", "b"), ("a", "c"), ("a",)]
    assert as_tags(y, "multilabel").tolist() == y.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [[0, 1, 0], [1, 0, 0]], ["[0, 1]", "[1, 0]"], ["[0.2, 0.8]"], [[{"start": 1}]], [{"a": 1}],
        ['[{"start": 1}]'], ["{'a': 1}"],
    ],
)  # fmt: skip
def test_vectors_and_objects_are_not_taken_for_tags(cells):
    with pytest.raises(InputError, match="names of its tags"):
        as_tags(pd.Series(cells))
