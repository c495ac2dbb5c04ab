"""Time `sourcevet audit --dask` on Parquet data that its workers cannot hold.

    python benchmarks/beyond_memory.py --rows 30000000 --worker-memory 1GB [--items] [--keep]

The table has 20 numeric features, two classes and 1,000 sources. A tenth of the sources have 30% of
their labels flipped. It is written to a temporary folder, which is deleted afterwards.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

FEATURES, SOURCES, BAD_SOURCES, FLIPPED = 20, 1_000, 100, 0.3
FILE_ROWS, GROUP_ROWS, ANSWERS = 1_000_000, 250_000, 3


def write_data(folder, rows, items):
    """With `items`, each is labelled in three files that lie far apart."""
    files, weights = -(-rows // FILE_ROWS), np.random.default_rng(0).normal(size=FEATURES)
    batches = -(-files // ANSWERS) if items else files
    for number in range(files):
        size, batch = min(FILE_ROWS, rows - number * FILE_ROWS), number % batches
        X = np.random.default_rng([1, batch]).normal(size=(FEATURES, FILE_ROWS))[:, :size]
        rng = np.random.default_rng([2, number])
        source = rng.integers(SOURCES, size=size)
        label = weights @ X + X[0] * X[1] + rng.normal(size=size) > 0
        label ^= (source < BAD_SOURCES) & (rng.random(size) < FLIPPED)
        columns = {f"x{at}": values for at, values in enumerate(X)}
        columns |= {"label": label.astype(int), "source": source}
        if items:
            columns["item"] = batch * FILE_ROWS + np.arange(size)
        path = folder / f"{number:05}.parquet"
        pq.write_table(pa.table(columns), path, GROUP_ROWS, use_dictionary=["label", "source"])


def watch(command, output):
    """Run it. Give its seconds, and the peak memory and CPU seconds of each of its processes."""
    start, peaks, cpu = time.perf_counter(), {}, {}
    client = psutil.Popen(command, stdout=output)
    while client.poll() is None:
        with suppress(psutil.Error):
            for process in [client, *client.children(recursive=True)]:
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
                cpu[process.pid] = sum(process.cpu_times()[:2])
        time.sleep(0.1)
    if client.returncode:
        sys.exit(client.returncode)
    return time.perf_counter() - start, peaks.pop(client.pid), peaks, sum(cpu.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--workers", default="2")
    parser.add_argument("--worker-memory", default="1GB")
    parser.add_argument("--items", action="store_true", help="three answers an item: a shuffle")
    parser.add_argument("--keep", action="store_true", help="also write the kept rows")
    asked = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        data = Path(scratch, "data")
        data.mkdir()
        write_data(data, asked.rows, asked.items)
        size, load = sum(file.stat().st_size for file in data.iterdir()), os.getloadavg()[0]
        command = [sys.executable, "-m", "sourcevet", "audit", data, "--json", "--dask"]
        command += ["--label", "label", "--source", "source"]
        command += ["--jobs", asked.workers, "--worker-memory", asked.worker_memory]
        command += ["--item", "item"] * asked.items + ["--keep", Path(scratch, "kept")] * asked.keep
        seconds, client, others, cpu = watch(command, output)
        output.seek(0)
        found = json.load(output)["sources"]

    rejected = np.array([int(each["source"]) for each in found if each["verdict"] == "rejected"])
    workers = [peak for peak in others.values() if peak > 50e6]  # and not Python's own helpers
    print(f"{asked.rows:,} rows, {size / 1e9:.1f} GB of Parquet; load before the run: {load:.1f}")
    print(f"{seconds:.0f} seconds, {cpu:.0f} CPU seconds")
    print(f"Peak memory: command {client / 1e9:.2f} GB, a worker {max(workers) / 1e9:.2f} GB")
    print(f"Worker processes, restarts included: {len(workers)}")
    print(f"Rejected: {(rejected < BAD_SOURCES).sum()} of {BAD_SOURCES} bad sources", end=", ")
    print(f"{(rejected >= BAD_SOURCES).sum()} of {SOURCES - BAD_SOURCES} good ones")


if __name__ == "__main__":
    main()
