"""Time `write_table` beside pandas' own writer of each format.

python benchmarks/writing.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from sourcevet import files

PLAIN = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}


def seconds(write, table, path):
    start = time.process_time()
    write(table, path)
    return time.process_time() - start


def main(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 12)).round(3)).add_prefix("x")
    table["source"] = rng.choice(["acorn", "birch", "cedar"], rows)
    table["label"] = rng.choice(["yes", "no"], rows)
    print(
        "| Format | pandas, CPU s | Ours | Ours, from the text of a CSV file |\n|---|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for kind, plain in PLAIN.items():
            some, path = (
                table[: rows // 10 if kind == "xlsx" else rows],
                Path(folder, f"out.{kind}"),
            )
            ours = [seconds(files.write_table, each, path) for each in (some, some.astype("str"))]
            times = " | ".join(f"{each:.2f}" for each in (seconds(plain, some, path), *ours))
            print(f"| {kind}, {len(some):,} rows | {times} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200_000)
