"""Time `read_sources` on one table in each format.

    python benchmarks/files.py [ROWS]

The table has 20 numeric features, a label and 1,000 sources. The workbook has a twentieth of the
rows, and the folder one file for each source.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sourcevet import files


def make_table(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 20)).round(5)).add_prefix("x")
    return table.assign(
        label=rng.choice(["yes", "no"], rows), source=rng.integers(1000, size=rows).astype(str)
    )


def write_csv(table, path, separator=","):
    options = pyarrow.csv.WriteOptions(delimiter=separator, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path, options)


def write_european(table, path):
    write_csv(table, path, ";")
    path.write_bytes(path.read_bytes().replace(b".", b","))


def write_folder(table, path):
    path.mkdir()
    for source, rows in table.groupby("source"):
        write_csv(rows, path / f"{source}.csv")


WRITERS = {
    "clean.csv": write_csv,
    "clean.parquet": lambda table, path: table.to_parquet(path),
    "decimal-commas.csv": write_european,
    "folder": write_folder,
    "clean.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "clean.xlsx": files.write_table,
}


def main(rows):
    whole = make_table(rows)
    print(f"{'file':<20}{'rows':>10}{'seconds':>9}{'CPU seconds':>13}")
    for name, write in WRITERS.items():
        table = whole.head(rows // 20) if name.endswith(".xlsx") else whole
        with tempfile.TemporaryDirectory() as folder:
            write(table, path := Path(folder, name))
            start, cpu = time.perf_counter(), time.process_time()
            data = files.read_sources(path, label="label", source="source")
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        assert np.allclose(data.X.sum(), table[data.X.columns].sum())
        print(f"{name:<20}{len(table):>10,}{seconds:>9.1f}{cpu:>13.1f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
