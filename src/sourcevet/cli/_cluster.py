"""The Dask cluster that a command works on: its own, or the user's."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import Any

from sourcevet._errors import InputError
from sourcevet._wording import count, quote, shorten
from sourcevet.cli import _terminal

SHARE_OF_MEMORY = 0.6
LEAST_WORKER_BYTES = 700 * 10**6
ROOMY_WORKER_BYTES = 2 * 10**9
CONNECT_SECONDS = 15
MOST_DEATHS = 4

_LOCAL = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A worker with one thread frees nothing by pausing, and would wait for ever.
    "distributed.worker.memory.pause": False,
    # Dask's own setting hands every freed array back to the system, and most time goes on that.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 64 * 2**20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 * 2**20,
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    "distributed.nanny.pre-spawn-environ.ARROW_DEFAULT_MEMORY_POOL": "system",
    "logging": {"distributed": "critical", "tornado": "critical"},
}


@contextmanager
def connect(scheduler: str | None, jobs: int, memory: str | None) -> Iterator[None]:
    """Make a cluster the place where Dask computes, and let go of it afterwards."""
    try:
        import dask
        import distributed
    except ImportError as error:
        raise _missing(error) from None

    with ExitStack() as stack:
        # The fitted rule rides in the graph, so that it outlives any worker.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        )
        if scheduler is None:
            stack.enter_context(dask.config.set(_LOCAL))
            _start(stack, *_size(jobs, memory))
        else:
            _join(stack, scheduler)
        try:
            yield
        except distributed.KilledWorker:
            raise InputError(
                "Workers kept dying, most likely for lack of memory. "
                "Give each more (--worker-memory SIZE, fewer --jobs), or --ignore some columns."
            ) from None
        except distributed.client.FutureCancelledError as error:
            raise InputError(f"The cluster gave up the work ({error.reason}). Run again.") from None


def _missing(error: ImportError) -> InputError:
    return InputError(
        "Parquet past the in-memory limit, --dask and --scheduler need an extra that is missing "
        f"({shorten(error, 80)}). Run: pip install 'sourcevet[dask]'"
    )


def _size(jobs: int, memory: str | None) -> tuple[int, int]:
    """How many workers, and the bytes that each may use."""
    from dask.utils import parse_bytes
    from distributed.system import MEMORY_LIMIT
    from joblib import effective_n_jobs

    try:
        each = None if memory is None else parse_bytes(memory)
    except ValueError:
        each = 0
    if each is not None and each < LEAST_WORKER_BYTES:
        raise InputError(f"--worker-memory is {quote(memory)}. Give 700MB or more, such as 2GB.")
    room = int(SHARE_OF_MEMORY * MEMORY_LIMIT)
    fit = max(1, room // (each or ROOMY_WORKER_BYTES))
    workers = jobs if jobs > 0 else min(effective_n_jobs(jobs), fit)
    return workers, each or room // workers


def _start(stack: ExitStack, workers: int, memory: int) -> None:
    from dask import config
    from distributed import Client, LocalCluster, SchedulerPlugin, Security

    class Patience(SchedulerPlugin):
        """Dask counts deaths by task, and in a shuffle each may strike another task."""

        deaths = 0

        def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
            self.deaths += 1
            if self.deaths >= MOST_DEATHS:
                scheduler.allowed_failures = 0

    try:
        # A scheduler runs whatever it is sent, so other users of this machine must be kept out.
        keys = Security.temporary()
    except ImportError as error:
        raise _missing(error) from None
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="sourcevet-"))
    stack.enter_context(config.set({"temporary-directory": scratch}))
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory,
        host="127.0.0.1",
        security=keys,
        dashboard_address=None,
        scheduler_kwargs={
            "dashboard": False,
            "dashboard_address": "127.0.0.1:0",
            "plugins": [Patience()],
        },
        local_directory=scratch,
        silence_logs=logging.CRITICAL,
    )
    stack.enter_context(Client(stack.enter_context(cluster)))
    _terminal.say(f"Started {count(workers, 'worker')} of {memory / 1e9:.1f} GB each.", err=True)


def _join(stack: ExitStack, address: str) -> None:
    from distributed import Client

    try:
        client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"There is no Dask scheduler at {quote(address)} ({shorten(error, 80)}). Give its "
            "address, such as tcp://10.0.0.5:8786, or use --dask for a cluster on this machine."
        ) from None
    workers = _check_versions(client)
    waiting = "" if workers else " Waiting for one."
    _terminal.say(f"The cluster has {count(workers, 'worker')}.{waiting}", err=True)


def _check_versions(client: Any) -> int:
    """Count the workers. They and the scheduler unpack this package's objects."""
    ours = metadata.version("sourcevet")
    try:
        theirs = client.run(metadata.version, "sourcevet")
        same = {client.run_on_scheduler(metadata.version, "sourcevet"), *theirs.values()} == {ours}
    except ImportError:
        same = False
    if not same:
        raise InputError(
            f"The scheduler and every worker need sourcevet {ours}. On each, run: "
            f"pip install 'sourcevet[dask]=={ours}'"
        )
    return len(theirs)
