"""One file of new rows, read as a model's columns dictate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.kinds import Kind
from sourcevet._table.notation import Notation
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._habits import Context
from sourcevet.files._names import find, unused
from sourcevet.files._paths import PathLike
from sourcevet.files._stack import no_column, read_stack


@dataclass(frozen=True, eq=False)
class Table:
    """`X` has the columns that were asked for, and `values` all of the file's, as they came."""

    X: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...]

    def with_columns(self, added: Mapping[str, Any]) -> pd.DataFrame:
        """`values` and then the `added` columns. A name that is taken gets a number."""
        names = list(self.values.columns)
        columns = {unused(name, names): np.asarray(cells) for name, cells in added.items()}
        return pd.concat([self.values, pd.DataFrame(columns)], axis="columns")


def read_table(
    path: PathLike,
    kinds: Mapping[str, Kind],
    format: Format | None = None,
    *,
    levels: Mapping[str, Sequence[str]] | None = None,
    notations: Mapping[str, Notation] | None = None,
) -> Table:
    """Read the columns named in `kinds`, each as its kind. An ignored one may be absent.

    `levels` holds the known values of categories, so that 'RED ' is read as a known 'red', and
    `notations` how the numbers and dates were written that a model learned.
    """
    format = format or Format()
    needed = [name for name, kind in kinds.items() if kind != "ignored"]
    stack = read_stack(Path(path), needed, format)
    if not len(stack.values):
        raise InputError(f"{path} has a header but no rows.")
    values, columns = spread(stack.values), {}
    for name in needed:
        if (found := find(name, values.columns)) is None:
            raise no_column(str(path), list(values.columns), name, "the model needs it")
        columns[name] = values[found]
    context = Context(stack, stack.files, format)
    features = read_features(pd.DataFrame(columns), kinds, context, levels, notations, strict=True)
    X = features.X.reindex(columns=list(kinds))
    return Table(X, stack.values, (*stack.notes, *features.notes))
