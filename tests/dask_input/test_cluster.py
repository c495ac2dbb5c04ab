"""A real cluster of separate processes on loopback, which these tests start themselves."""

import json
import multiprocessing
import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from dask_input.tables import BAD, arguments, assert_agree, make
from distributed import Client, LocalCluster, get_client

from sourcevet import Audit, audit
from sourcevet.cli import _cluster, main
from sourcevet.files import _limits, _partitioned

AUDIT = "audit data --label label --source source --item item --json"
OUTPUTS = "--keep {0}.parquet --consensus {0}-agreed.parquet --verdicts {0}.csv --report {0}.html"
OUTPUTS += " --weights --relabel {0}-queue.csv"


@pytest.fixture(scope="module")
def cluster():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=quiet,
    ) as started:
        yield started


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make(items=True).to_parquet("data", partition_cols=["source"], index=False)


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize("items", [False, True])
def test_a_worker_killed_midway_changes_nothing(cluster, tmp_path, items):
    table, log = make(items=items), tmp_path / "reads"

    def read(at):
        if at == 3:
            with log.open("a") as file:
                print(os.getpid(), file=file)
            # The fourth reading checks every row. With items, it feeds a shuffle.
            if len(log.read_text().split()) == 4:
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return table.iloc[at * 500 : (at + 1) * 500]

    with Client(cluster) as client:
        client.wait_for_workers(2)
        found = audit(*arguments(dd.from_map(read, range(6), meta=table.iloc[:0]), items))
    readers = list(map(int, log.read_text().split()))
    assert os.getpid() not in readers
    assert readers[4] != readers[3]
    assert not psutil.pid_exists(readers[3])
    assert_agree(found, audit(*arguments(table, items)))


def test_the_command_on_a_scheduler_gives_what_it_gives_in_memory(cluster, data):
    whole = run(f"{AUDIT} {OUTPUTS.format('whole')}")
    lazy = run(f"{AUDIT} {OUTPUTS.format('lazy')} --scheduler {cluster.scheduler_address}")
    assert lazy.exit_code == 0, lazy.stderr
    assert_agree(*(Audit.from_json(each.stdout) for each in (lazy, whole)))
    assert "Read 3,000 rows of 8 sources from 8 files" in lazy.stderr

    ours, theirs = (pd.read_csv(f"{name}-queue.csv") for name in ("lazy", "whole"))
    assert ours["doubt"].is_monotonic_decreasing
    assert ours["source"].isin(BAD).mean() > 0.8
    assert sorted(ours["a"]) == sorted(theirs["a"])
    assert len(list(Path("lazy.parquet").iterdir())) > 1
    pd.testing.assert_frame_equal(pd.read_parquet("lazy.parquet"), pd.read_parquet("whole.parquet"))
    ours, theirs = (
        pd.read_parquet(f"{name}-agreed.parquet").astype({"item": int}).set_index("item")["label"]
        for name in ("lazy", "whole")
    )
    assert ours.to_dict() == theirs.to_dict()
    assert pd.read_csv("lazy.csv")["verdict"].equals(pd.read_csv("whole.csv")["verdict"])
    example = Audit.from_json(lazy.stdout)["s1"].examples[0]
    before = len(pd.read_parquet("data/source=s0"))
    page = Path("lazy.html").read_text(encoding="utf-8")
    assert next(Path("data/source=s1").iterdir()).name in page
    assert f">{example.row - before + 1}<" in page


def test_trust_and_a_workers_error_cross_the_cluster(cluster, data):
    line = f"{AUDIT} --scheduler {cluster.scheduler_address}"
    trusting = run(f"{line} --trust s1 --fail-on-rejected")
    assert trusting.exit_code == 1
    assert len(set(Audit.from_json(trusting.stdout).rejected) - BAD) == 6

    file = next(Path("data/source=s3").iterdir())
    file.write_bytes(b"PAR1" + bytes(200) + file.read_bytes()[204:])
    damaged = run(line)
    assert damaged.exit_code == 2
    assert f"{file.name} is not a readable Parquet file" in damaged.stderr


def test_past_the_limit_it_starts_a_private_cluster_and_ends_it(data, monkeypatch):
    monkeypatch.setattr(_limits, "MOST_ROWS", 2_999)
    monkeypatch.setattr(_partitioned, "SAMPLE_ROWS", 1_000)
    before, seen, start = set(multiprocessing.active_children()), {}, _cluster._start

    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = (each for process in processes for each in process.net_connections())
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    def start_and_look(*given):
        earlier = listening()
        start(*given)
        seen.update(get_client().scheduler_info(), sockets=listening() - earlier)

    monkeypatch.setattr(_cluster, "_start", start_and_look)
    result = run(f"{AUDIT} --jobs 1")
    assert {s["source"] for s in json.loads(result.stdout)["sources"][:2]} == BAD
    assert seen["address"].startswith("tls://127.0.0.1:")
    assert {address.ip for address in seen["sockets"]} == {"127.0.0.1"}
    [worker] = seen["workers"].values()
    assert 0 < worker["memory_limit"] < psutil.virtual_memory().total
    assert not Path(worker["local_directory"]).exists()
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dask --filter exact", "cannot work through Dask"),
        ("--dask --keep kept.csv", "End its name in .parquet"),
        ("--dask --keep data", "is an input"),
        ("--keep data", "does not say how to write"),
        ("--worker-memory lots", "Give 700MB or more"),
        ("--worker-memory 1GB --scheduler tcp://127.0.0.1:0", "not --scheduler"),
    ],
)
def test_what_cannot_work_is_refused_before_a_cluster_starts(data, options, message):
    result = run(f"{AUDIT} {options}")
    assert result.exit_code == 2
    assert message in result.stderr
    assert "Started" not in result.stderr


def test_an_absent_scheduler_or_extra_is_named(data, monkeypatch):
    monkeypatch.setattr(_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run(f"{AUDIT} --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.exit_code == 2
    assert "There is no Dask scheduler at" in result.stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'sourcevet[dask]'" in run(f"{AUDIT} --dask").stderr
