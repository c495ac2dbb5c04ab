"""Build and run Dask graphs, on a cluster or on threads alike."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

from sourcevet._errors import InputError
from sourcevet._table.table import Progress, merged

try:
    import dask
    import dask.dataframe as dd
    from dask.array import Array as Array
    from dask.array import concatenate, from_delayed
    from dask.base import get_scheduler
    from dask.sizeof import sizeof
except ImportError as error:
    raise InputError(
        f"Dask is needed here, and it is missing ({error}). Run: pip install 'sourcevet[dask]'"
    ) from None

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


def call(function: Task, *arguments: Any) -> Task:
    """A task that calls the function that a `literal` holds."""
    return task(operator.call, function, *arguments)


def partitions(frame: Any) -> list[Task]:
    # Tuning joins partitions when few columns are read, so two readings would not line up.
    with dask.config.set({"optimization.tune.active": False}):
        return frame.to_delayed()


def as_frame(parts: Sequence[Task], meta: Any, divisions: Sequence[Any] | None = None) -> Any:
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(parts), meta=meta, divisions=divisions, verify_meta=False)


def as_array(parts: Sequence[Task], lengths: Sequence[int], kind: Any) -> Any:
    return concatenate([from_delayed(p, (n,), kind) for p, n in zip(parts, lengths, strict=True)])


def shuffle_method() -> str:
    """Dask's "p2p" would force every column into one Arrow type, which mixed labels lack."""
    return "disk" if _client() is None else "tasks"


def shuffled(frames: Sequence[Task], meta: Any, column: str) -> list[Task]:
    """The same rows in as many frames, with equal values of `column` together."""
    return partitions(as_frame(frames, meta).shuffle(column, shuffle_method=shuffle_method()))


def fold(summaries: Sequence[Task], stage: str, progress: Progress) -> Any:
    """Merge the summaries that are not None in their order, as a tree on the workers."""
    level = list(summaries)
    while len(level) > 1:
        level = [task(_merge, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
    return _run(level[0], summaries, stage, progress)


def compute(tasks: Sequence[Task], stage: str, progress: Progress) -> list[Any]:
    """The results of the tasks, all of which come to the client."""
    return _run(task(list, list(tasks)), tasks, stage, progress)


def _merge(*summaries: Any) -> Any:
    found = [summary for summary in summaries if summary is not None]
    return merged(found) if found else None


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
