"""Tell labels from what only stands in their place: 'nan', -1 for "abstain", -999, and lists.

The decision takes only how often each label occurs, so it is the same in files, in memory and
on Dask.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.cells import MISSING, is_number, is_text, spell, spelling_key
from sourcevet._wording import quote

_STAND_INS = MISSING | {"none", "abstain", "abstained"}
_ANSWERS = {"0", "1", "0.0", "1.0", "true", "false", "yes", "no"}
_CODES = {-1.0} | {
    sign * (10**digits - less) for digits in range(1, 10) for sign in (1, -1) for less in (1, 0.1)
} - {9, 9.9, -9.9}
_FEW_VALUES = 20
_LIST = re.compile(r"\[.*\]|\(\s*(['\"].*)?\)|\{\s*['\"].*\}", re.DOTALL)
_ENTRY = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,;|\s][^,;|]*""")


class LabelDoubt(InputError):
    """A `label` may be a class, or stand for none. The `question` lacks only the cure."""

    def __init__(self, label: Hashable, question: str) -> None:
        super().__init__(label, question)
        self.label, self.question = label, question

    def __str__(self) -> str:
        return (
            f"{self.question} If it is a class, pass the labels as a pandas Categorical. If not, "
            "put a missing value in its place."
        )


def read_labels(
    y: pd.Series, task: str = "auto", as_given: bool = False
) -> tuple[pd.Series, dict[Any, int]]:
    """The labels, and how many rows held each value that stands for none, and is now missing."""
    y = as_tags(y, task)
    if has_tags(y):
        return y, {}
    counts = y.value_counts(sort=False)
    left_out = {label: int(counts.loc[label]) for label in no_labels(counts, task, as_given)}
    if not left_out:
        return y, {}
    whole = y.dtype.kind == "i"
    return (y.astype("Int64") if whole else y).mask(y.isin(list(left_out))), left_out


def no_labels(
    counts: pd.Series, task: str = "auto", as_given: bool = False, classes: Collection = ()
) -> list[Any]:
    """Those of the counted labels that stand for none. Raises `LabelDoubt` at any that may.

    Labels that are `as_given`, or among the declared `classes`, are what they say.
    """
    counts = counts[counts > 0]
    declared = {spelling_key(spell(each)) for each in classes}
    if is_number(counts.index.to_series()):
        return [] if as_given else _codes(counts, task, declared)
    words = {
        label: word
        for label in counts.index
        if isinstance(label, str)
        and (word := label.strip()).lower() in _STAND_INS
        and word not in ("none", "Nat", "NAT", "Nan")
        and spelling_key(word) not in declared
    }
    if as_given:  # even so, nobody calls a class what `str` makes of a missing value
        return [label for label, word in words.items() if word in ("nan", "NaN", "<NA>", "NaT")]
    others = counts.drop(list(words))
    numbers = pd.to_numeric(others.index.astype(object), errors="coerce")
    if numbers.isna().any():
        codes = [label for label in others.index[numbers == -1] if "-1" not in declared]
    else:
        found = _codes(others.groupby(numbers).sum(), task, declared)
        codes = others.index[numbers.isin(found)].tolist()
    amounts = numbers.notna().sum() > _FEW_VALUES or task in ("regression", "ordinal")
    names = [] if amounts else [str(each) for each in others.index.drop(codes)]
    for label, word in words.items():
        if names and _may_be_a_class(word, names):
            raise _doubt(label, counts, "a missing label")
    return [*words, *codes]


def _may_be_a_class(word: str, others: list[str]) -> bool:
    """'None' is a grade of pain, 'NA' a continent and 'abstain' a vote. 'null' is hardly ever."""
    if word.lower() == "none":  # but nobody means a third answer by it beside yes and no
        return len(others) < 2 or not {each.lower() for each in others} <= _ANSWERS
    if word == "NA":
        return all(each.isupper() and 1 < len(each) < 6 for each in others)
    return word.lower().startswith("abstain") or (word.lower() == "null" and len(others) < 2)


def _codes(counts: pd.Series, task: str, declared: set[str]) -> list[Any]:
    """Codes such as -999 that lie apart from the other labels, and -1 where none is below 0."""
    suspect = counts.index.isin([code for code in _CODES if spell(float(code)) not in declared])
    if not suspect.any() or (~suspect).sum() < 1:
        return []
    others = counts[~suspect].sort_index()
    values, share = others.index.to_numpy(float), np.cumsum(others.to_numpy()) / others.sum()
    low, high = values[np.searchsorted(share, [0.005, 0.995])]
    coded = len(values) <= _FEW_VALUES or (values[0] == 0 and len(values) > 0.9 * values[-1])
    few = task == "classification" or (coded and task != "regression" and not (values % 1).any())
    found = []
    for code, rows in counts[suspect].items():
        nearest = np.abs(values - code).argmin()
        if code != -1:
            apart = len(values) > 1 and abs(values[nearest] - code) > 2 * (high - low)
            if apart and few and code > 0:  # as often "other" as "no answer"
                raise _doubt(code, counts, "a missing label")
        elif values[0] < 0 or (values[-1] == 1 and len(values) == 1):
            apart = False
        elif values[-1] <= 1 and few and task != "ordinal":
            raise _doubt(code, counts, '"abstain"')
        elif few and task != "ordinal":
            apart = True
        else:  # a scale may reach down to -1, but it does not leap there, or end in a spike
            leaps = values[0] > 0 and (values[0] + 1 > 2 * np.diff(values[:5]).max(initial=0.5))
            apart = (leaps and len(values) > 1) or (not few and rows > 2 * others.iloc[nearest])
        if apart:
            found.append(code)
    return found


def _doubt(label: Any, counts: pd.Series, meaning: str) -> LabelDoubt:
    shown = f"{label:g}" if isinstance(label, float) else label
    return LabelDoubt(
        shown,
        f"The label {quote(shown)}, in {counts.loc[label]:,} of {counts.sum():,} rows, may be a "
        f"class or may stand for {meaning}.",
    )


def has_tags(y: pd.Series) -> bool:
    """Whether `as_tags` made sets of these labels."""
    filled = y.notna().to_numpy() if y.dtype == object else np.zeros(0, bool)
    return bool(filled.any()) and isinstance(y.iloc[filled.argmax()], tuple)


def as_tags(y: pd.Series, task: str = "auto") -> pd.Series:
    """Lists, and texts such as "['a', 'b']", as sorted tuples of tags. Other labels stay.

    If no list has two tags, each is its one label. For the task "multilabel", 'a, b' is a list too,
    as is a tag on each line.
    """
    if task != "multilabel" and (y.dtype.kind not in "OU" or not _are_lists(y)):
        return y
    cells = y
    if not is_text(y):
        cells = pd.Series([_hashable(cell, y.name) for cell in y.tolist()], dtype=object)
    codes, written = pd.factorize(cells)
    lists = [_entries(cell, task == "multilabel", y.name) for cell in written.tolist()]
    _check_entries([each for each in lists if each], y.name)
    if not all(isinstance(tag, int) for each in lists for tag in each or ()):
        lists = [each and [str(tag) for tag in each] for each in lists]
    sets = [None if each is None else tuple(sorted(set(each))) for each in lists]
    if task != "multilabel" and all(len(each or ()) < 2 for each in sets):
        single = pd.Series([each[0] if each else None for each in sets] + [None])
        return single.take(codes).set_axis(y.index).rename(y.name)
    if task not in ("auto", "multilabel"):
        raise InputError(
            f"The labels in {quote(y.name or 'y')} are lists of tags, which the task "
            f"{quote(task)} does not take. Use the task 'multilabel'."
        )
    return pd.Series([*sets, None], dtype=object).take(codes).set_axis(y.index).rename(y.name)


def _are_lists(y: pd.Series) -> bool:
    """Any real list makes them so. Text must show it in more than a class such as '[none]'."""
    some = y.iloc[:: 1 + len(y) // 1000].dropna().tolist()
    if any(map(pd.api.types.is_list_like, some)):
        return True
    texts = [cell.strip() for cell in some if isinstance(cell, str) and cell.strip()]
    lists = [cell for cell in texts if _LIST.fullmatch(cell)]
    quoted = any(re.match(r".\s*['\"]", cell) for cell in lists)
    return quoted or len(lists) > 0.9 * len(texts) > 0


def _hashable(cell: Any, name: Hashable) -> Any:
    if not pd.api.types.is_list_like(cell):
        return cell
    entries = cell.tolist() if isinstance(cell, np.ndarray) else cell
    if isinstance(cell, dict) or any(map(pd.api.types.is_list_like, entries)):
        raise _not_tags(name, "nested lists or objects")
    return tuple(each for each in entries if not pd.isna(each))


def _entries(cell: Any, split: bool, name: Hashable) -> list[Any] | None:
    if not isinstance(cell, str):
        return [_tag(each) for each in (cell if isinstance(cell, tuple) else [cell])]
    if (text := cell.strip()).lower() in MISSING or text == "None":
        return None
    if not _LIST.fullmatch(text):
        # Line by line, so that an apostrophe opens no quotation that ends in the next tag.
        tags = (each for line in text.splitlines() for each in _ENTRY.findall(line))
        return list(map(_tag, tags if split else [text]))
    if re.match(r".\s*[\[{]|\{[^,]*['\"]\s*:", text):
        raise _not_tags(name, "nested lists or objects")
    inner = text[1:-1]
    if re.fullmatch(r"[-\d.\s]*", inner):  # NumPy prints no commas
        inner = ",".join(inner.split())
    return [_tag(each) for each in _ENTRY.findall(inner)]


def _tag(entry: Any) -> Any:
    """Text without its quotes, or a number."""
    if isinstance(entry, str):
        entry = entry.strip()
        if re.fullmatch(r"""['"].*['"]|-?(0|[1-9]\d{0,14})(\.\d*)?""", entry, re.DOTALL):
            with suppress(SyntaxError, ValueError):
                entry = ast.literal_eval(entry)
    entry = entry.item() if isinstance(entry, np.generic) else entry
    return int(entry) if isinstance(entry, float) and entry.is_integer() else entry


def _check_entries(lists: list[list[Any]], name: Hashable) -> None:
    """A row of 0s and 1s, or of scores, is in order. As a set it would lose what it says."""
    numbers = [each for each in lists if len(each) > 1 and not any(type(x) is str for x in each)]
    if any(len(set(x)) < len(x) or any(isinstance(n, float) for n in x) for x in numbers) or (
        len(numbers) == len(lists) > 1 and all(set(each) <= {0, 1} for each in numbers)
    ):
        raise _not_tags(name, "rows of numbers")


def _not_tags(name: Hashable, what: str) -> InputError:
    return InputError(
        f"The labels in {quote(name or 'y')} are {what}. Give each row one label, or a list of "
        "the names of its tags."
    )
