"""Time every command on a small and a large CSV file, beside importing the libraries.

    python benchmarks/commands.py [SMALL_ROWS LARGE_ROWS]

Nine sources label 13 numbers a row, and two of them invert their labels.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

from sourcevet import files

READ = "rows.csv --source source --label label"
COMMANDS = {
    "audit": f"audit {READ}",
    "audit, with a report and kept rows": f"audit {READ} --report r.html --keep k.csv --weights",
    "train": f"train {READ} --out a.model",
    "predict": "predict a.model rows.csv --out p.csv",
    "stress": f"stress {READ}",
}


def write_rows(rows, path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 13)).round(3)).add_prefix("x")
    source = rng.integers(9, size=rows)
    truth = table["x0"] + table["x1"] + rng.normal(0, 0.3, rows) > 0
    label = np.where(truth ^ (source < 2), "yes", "no")
    files.write_table(table.assign(source=source, label=label), path)


def timed(arguments, folder):
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return f"{time.perf_counter() - start:.1f} ({sum(os.times()[2:4]) - before:.1f})"


def main(sizes):
    print(f"Seconds (CPU seconds); load before the run: {os.getloadavg()[0]:.1f}")
    found = {name: [] for name in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        imports = timed(["-c", "import pandas, sklearn.linear_model"], folder)
        print(f"Importing pandas and scikit-learn: {imports}\n")
        for rows in sizes:
            write_rows(rows, os.path.join(folder, "rows.csv"))
            for name, line in COMMANDS.items():
                found[name].append(timed(["-m", "sourcevet", *line.split()], folder))
    print(f"| Command | {' | '.join(f'{rows:,} rows' for rows in sizes)} |")
    print(f"|---|{'--:|' * len(sizes)}")
    for name, times in found.items():
        print(f"| {name} | {' | '.join(times)} |")


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [2_000, 1_000_000])
