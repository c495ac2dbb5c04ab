"""Known labels, from a column, a file or a tool's own flag, spelled as the sources' are."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._table.cells import MISSING, as_written, is_among, respelling, spell
from sourcevet._table.labels import as_tags
from sourcevet._table.notation import read_numbers
from sourcevet._wording import count, did_you_mean, listing, quote
from sourcevet.files._context import Context
from sourcevet.files._dataset import Dataset
from sourcevet.files._labels import map_labels
from sourcevet.files._names import find
from sourcevet.files._paths import PathLike
from sourcevet.files._spellings import as_ids
from sourcevet.files._stack import Stack, read_stack

_USUAL_NAMES = ("gold", "truth", "ground truth", "true label", "gold label", "expected")


def gold_file(gold: PathLike | None) -> Path | None:
    return Path(gold) if gold is not None and Path(gold).is_file() else None


def gold_column(gold: PathLike | None, stack: Stack) -> str | None:
    return find(gold, stack.values.columns) if isinstance(gold, str) else None


def read_gold(data: Dataset, marked: NDArray[np.bool_], context: Context) -> Dataset:
    """`data` with the labels that the option `gold` gives, and else those of the `marked` rows."""
    gold = gold_column(context.options.gold, context.stack) or context.options.gold
    if gold is None and not marked.any():
        return data
    if data.items is None:
        raise InputError(f"Known labels belong to items. Name their column with {option('item')}.")
    flagged = _by_item(data.items[marked], data.y[marked])
    known, notes = flagged[~flagged.index.duplicated(keep=False)], []
    if disputed := flagged.index.difference(known.index).tolist():
        notes.append(f"Not taken as gold, since two ground truths differ: {listing(disputed)}.")
    if gold is not None:
        items, written, context = _written(gold, data, data.items, context)
        given = _by_item(items, _like_labels(written, data, context))
        for item in given.index[given.index.duplicated()][:1]:
            raise InputError(
                f"Item {quote(item)} has more than one gold label in {gold}: "
                f"{listing(map(quote, given[item]))}. Keep one."
            )
        if not (asked := given.index.isin(data.items)).any():
            raise InputError(
                f"{gold} has no gold label for any of the items, such as "
                f"{quote(data.items.iloc[0])}. Its own are: {listing(given.index) or 'none'}."
            )
        if not asked.all():
            notes.append(f"No source labelled the gold items {listing(given.index[~asked])}.")
        rest = known.drop(given.index, errors="ignore")
        known = pd.concat([given[asked], rest]) if len(rest) else given[asked]
    if data.y.dtype.kind == "i":
        known = known.astype("int64" if (known % 1 == 0).all() else float)
    notes.append(f"Gold: {count(len(known), 'item')}.")
    known = known.rename(data.y.name).rename_axis(data.items.name)
    return replace(data, gold=known if len(known) else None, notes=(*data.notes, *notes))


def _by_item(items: pd.Series, labels: pd.Series) -> pd.Series:
    pairs = pd.DataFrame({"item": items, "label": labels}).dropna().drop_duplicates()
    return pairs.set_index("item")["label"]


def _written(
    gold: PathLike, data: Dataset, items: pd.Series, context: Context
) -> tuple[pd.Series, pd.Series, Context]:
    """Items, their labels as they came, and where those came from."""
    values = context.stack.values
    if isinstance(gold, str) and gold in values:
        if gold in (data.y.name, data.sources.name, items.name):
            raise InputError(f"{option('gold')} needs a column of its own, not {quote(gold)}.")
        return items, values[gold], context
    if gold_file(gold) is None:
        raise InputError(
            f"{quote(gold)} ({option('gold')}) is neither a file nor a column."
            f"{did_you_mean(str(gold), list(values.columns))}"
        )
    format = replace(context.options.format, sheet=None, header_row=None, separator=None)
    stack = read_stack(gold, [items.name], format)
    names = list(stack.values.columns)
    item = _first_of([items.name, "item", "id"], names) or (names[0] if len(names) == 2 else None)
    others = [name for name in names if name != item]
    label = (
        others[0] if len(others) == 1 else _first_of([*_USUAL_NAMES, data.y.name, "label"], others)
    )
    if item is None or label is None or (items == item).any():
        raise InputError(
            f"{gold} must have a header, with the columns {quote(items.name)} and 'gold'. Its "
            f"columns are: {listing(names, 20)}."
        )
    context = Context(stack, pd.Series(stack.files), context.options)
    return as_ids(stack.values[item]), stack.values[label], context


def _first_of(choices: list[str], names: list[str]) -> str | None:
    return next(filter(None, (find(choice, names) for choice in choices)), None)


def _like_labels(written: pd.Series, data: Dataset, context: Context) -> pd.Series:
    """Gold labels, mapped and spelled as those of `data` are."""
    renames, as_given = context.options.map_labels, context.options.labels_as_given
    written = as_tags(written, data.task)
    if data.task != "multilabel":
        written = map_labels(written, {None: renames})[0]
    if data.task in ("regression", "ordinal"):
        numbers = read_numbers(written, context.writers)
        if numbers.stray.any():
            stray = context.writers.cell(written, numbers.stray)
            raise InputError(f"Gold labels must be numbers, unlike {stray}.")
        return pd.Series(numbers.values)
    if data.task != "multilabel":
        return _as_classes(written, data.y, as_given)
    tags = map_labels(written.explode().reset_index(drop=True), {None: renames})[0]
    tags = _as_classes(tags, data.y.drop_duplicates().explode(), as_given)
    sets = tags.groupby(written.explode().index).agg(lambda own: tuple(sorted(set(own.dropna()))))
    return sets.where(written.notna())


def _as_classes(written: pd.Series, y: pd.Series, as_given: bool) -> pd.Series:
    classes = y.dropna().unique().tolist()
    text = as_written(written).str.strip()
    respell = respelling(classes)
    meant: dict[str, Any] = {cell: respell(cell) for cell in text.unique()}
    new = [cell for cell in text[~is_among(text, MISSING)].unique() if meant[cell] is None]
    numbered = all(isinstance(each, int) for each in classes)
    if new and not (as_given and (not numbered or all(map(str.isdecimal, new)))):
        raise InputError(
            f"No source gives the gold label {listing(map(quote, new))}: theirs are "
            f"{listing(map(quote, map(spell, classes)), 10)}. Rename it with "
            f"{option('map_labels')}, or add {option('labels_as_given', True)} if it is a class of "
            "its own."
        )
    meant |= {cell: int(cell) if numbered else cell for cell in new}
    return text.map(pd.Series(meant, dtype=object)).infer_objects()
