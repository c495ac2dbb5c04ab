"""A lazy column that lines up with a table by position. This is the only use of Dask's internals.

Dask's public interface matches frames of different origin by their index, which need not be unique.
Nor can `map_partitions` find a partition's place, as the optimiser joins and selects partitions.
"""

from __future__ import annotations

from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Blockwise


class _Aside(Blockwise):
    """Hides where a column came from. Dask looks no further into what has no dimensions."""

    _parameters = ("frame",)
    ndim = 0
    operation = staticmethod(lambda column: column)


class _Beside(Blockwise):
    _parameters = ("frame", "aside", "reduction")

    @staticmethod
    def operation(frame: Any, aside: Any, reduction: Any) -> Any:
        return aside.set_axis(frame.index)

    def _broadcast_dep(self, dep: Any) -> bool:
        return dep._name == self.reduction._name

    def _divisions(self) -> Any:
        return self.frame.divisions

    def _lower(self) -> Any:
        if self.frame.npartitions < self.aside.npartitions:  # Dask has joined small partitions
            joined = new_collection(self.aside.frame).repartition(
                npartitions=self.frame.npartitions
            )
            return _Beside(self.frame, _Aside(joined.expr), self.reduction)


def beside(frame: Any, column: Any) -> Any:
    """`column` under the index of `frame`, whose partitions have the same lengths."""
    # Dask merges `table[a][b]` into `table[a & b]`, with b on all rows, unless b holds a reduction.
    reduction = dd.from_pandas(pd.Series([0])).sum()
    return new_collection(_Beside(frame.expr, _Aside(column.expr), reduction.expr))
