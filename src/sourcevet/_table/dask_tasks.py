"""Build and run Dask graphs, on a cluster or on threads alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

from sourcevet._errors import InputError
from sourcevet._table.table import Progress, merged

try:
    import dask
    import dask.dataframe as dd
    from dask.array import Array, concatenate, from_delayed
    from dask.base import get_scheduler
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr._expr import Blockwise
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine as ParquetEngine
    from dask.sizeof import sizeof
    from dask.utils import natural_sort_key
except ImportError as error:
    raise InputError(
        f"Dask is needed here, and it is missing ({error}). Run: pip install 'sourcevet[dask]'"
    ) from None

__all__ = [
    "Array",
    "ParquetEngine",
    "Task",
    "as_array",
    "as_frame",
    "beside",
    "compute",
    "dd",
    "fold",
    "literal",
    "natural_sort_key",
    "partitions",
    "read_parquet",
    "shuffle_method",
    "task",
    "weigh_by_fields",
]

Task: TypeAlias = Any  # a dask.delayed value
FAN_IN = 4


def weigh_by_fields(kind: type) -> None:
    """Let Dask see what such objects hold, or it would move them freely and never spill them."""
    sizeof.register(kind, lambda held: sum(map(sizeof, vars(held).values())))


def literal(value: Any) -> Task:
    """One node that holds `value` as it is, so that it travels once to each worker."""
    return dask.delayed(value, name=f"given-{uuid4().hex}", traverse=False)


def task(function: Callable[..., Any], *arguments: Any) -> Task:
    return dask.delayed(function, pure=False)(*arguments)


def partitions(frame: Any) -> list[Task]:
    # Tuning joins partitions when few columns are read, so two readings would not line up.
    with dask.config.set({"optimization.tune.active": False}):
        return frame.to_delayed()


def as_frame(parts: Sequence[Task], meta: Any, divisions: list[int] | None = None) -> Any:
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(parts), meta=meta, divisions=divisions, verify_meta=False)


def as_array(parts: Sequence[Task], lengths: Sequence[int], kind: Any) -> Any:
    return concatenate([from_delayed(p, (n,), kind) for p, n in zip(parts, lengths, strict=True)])


def shuffle_method() -> str:
    """Dask's "p2p" would force every column into one Arrow type, which mixed labels lack."""
    return "disk" if _client() is None else "tasks"


class _Aside(Blockwise):
    """Hides where a column came from. Dask looks no further into what has no dimensions."""

    _parameters = ("frame",)
    ndim = 0
    operation = staticmethod(lambda column: column)


class _Beside(Blockwise):
    _parameters = ("frame", "aside")

    @staticmethod
    def operation(frame: Any, aside: Any) -> Any:
        return aside.set_axis(frame.index)

    def _broadcast_dep(self, dep: Any) -> bool:
        return False

    def _divisions(self) -> Any:
        return self.frame.divisions

    def _lower(self) -> Any:
        if self.frame.npartitions < self.aside.npartitions:  # Dask has joined small partitions
            joined = new_collection(self.aside.frame).repartition(
                npartitions=self.frame.npartitions
            )
            return _Beside(self.frame, _Aside(joined.expr))


def beside(frame: Any, column: Any) -> Any:
    """`column` under the index of `frame`, whose partitions have the same lengths.

    Dask would match two frames of different origin by their index, which need not be unique. It
    takes the result for a part of `frame`, and so matches it by position.
    """
    return new_collection(_Beside(frame.expr, _Aside(column.expr)))


def read_parquet(paths: list[str], engine: type, groups: int) -> Any:
    """Every stored column in its own type, with up to so many row `groups` in a partition."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.read_parquet(
            paths,
            engine=engine,
            index=False,
            categories=[],
            dtype_backend="pyarrow",
            split_row_groups=groups,
            parquet_file_extension=None,
            dataset={"partitioning": None},  # it would read the folder site=007 as 7
        )


def fold(summaries: Sequence[Task], stage: str, progress: Progress) -> Any:
    """Merge the summaries that are not None in their order, as a tree on the workers."""
    level = list(summaries)
    while len(level) > 1:
        level = [task(_merge, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
    return _run(level[0], summaries, stage, progress)


def compute(tasks: Sequence[Task], stage: str, progress: Progress) -> list[Any]:
    """The results of the tasks, all of which come to the client."""
    return _run(task(_together, *tasks), tasks, stage, progress)


def _merge(*summaries: Any) -> Any:
    found = [summary for summary in summaries if summary is not None]
    return merged(found) if found else None


def _together(*results: Any) -> list[Any]:
    return list(results)


def _tick(_result: Any) -> None:
    """Stands for a finished step, without keeping its result alive."""


def _client() -> Any:
    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scheduler_info") else None


def _run(root: Task, steps: Sequence[Task], stage: str, progress: Progress) -> Any:
    progress(stage, 0, len(steps))
    if (client := _client()) is None:
        waiting = {step.key for step in steps}

        def count(key: Any, *_: Any) -> None:
            if key in waiting:
                waiting.remove(key)
                progress(stage, len(steps) - len(waiting), len(steps))

        return root.compute(optimize_graph=False, callbacks=[(None, None, None, count, None)])

    from distributed import as_completed

    futures = client.compute([root, *(task(_tick, step) for step in steps)], optimize_graph=False)
    result, ticks = futures[0], as_completed(futures[1:], loop=client.loop)
    del futures  # a tick that is held would be computed again if its worker died
    try:
        for done, tick in enumerate(ticks, 1):
            if tick.status == "error":
                break
            progress(stage, done, len(steps))
        return result.result()
    finally:
        ticks.clear()
        result.release()
