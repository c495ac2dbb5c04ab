"""A table with a row for each item and a column for each source."""

from __future__ import annotations

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from sourcevet._errors import InputError, option
from sourcevet._table.cells import as_written
from sourcevet._wording import listing, quote
from sourcevet.files._exports.answers import LABELS, Answers, Layout, answers, for_each_answer
from sourcevet.files._names import find, unused
from sourcevet.files._sheet import UNNAMED, Sheet


def read_wide(
    sheet: Sheet, pattern: str, label: str | None, item: str | None, others: Collection[str]
) -> Answers:
    """A row for each filled cell in the columns that match `pattern`, but for the `others`."""
    values, names = sheet.values, list(sheet.values.columns)
    named = {find(name, names) for name in others}
    matching = [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]
    sources = [name for name in matching if name not in named and not UNNAMED.fullmatch(name)]
    if not sources:
        raise InputError(
            f"{sheet.name} has no column like {quote(pattern)} ({option('wide')}). Write * for "
            f"the part that differs. Its columns are: {listing(names, 20)}."
        )
    filled = np.column_stack([as_written(values[name]).str.strip() != "" for name in sources])
    rows, columns = np.nonzero(filled)
    rest = values.drop(columns=sources)

    given = (
        values[sources] if values[sources].dtypes.nunique() == 1 else values[sources].astype(object)
    )
    stacked = pd.concat([given[name][filled[:, at]] for at, name in enumerate(sources)])
    source, label = unused("source", list(rest)), unused(label or "label", list(rest))
    added = {
        source: pd.array(sources, dtype="str").take(columns),
        label: stacked.sort_index(kind="stable").array,
    }
    if item is None:
        item = unused("item", list(rest))
        added[item] = f"{Path(sheet.name).name} row " + pd.array(sheet.rows[rows], dtype="str")
    long = for_each_answer(sheet.name, rest, rows).assign(**added)
    return answers(sheet, long, Layout("", source, item, {label: LABELS}), rows.tolist())
