"""The audit's time and memory on large tables, beside one fit of scikit-learn's boosted trees.

    python benchmarks/one_machine.py

Every tenth source gives half of its rows a label at random. Memory is the peak that the audit
allocates beyond the table, traced in a second run.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import sourcevet


def numbers(rows, rng):
    X = rng.normal(size=(rows, 20))
    score = X[:, 0] - X[:, 1] * X[:, 2] + np.cos(2 * X[:, 3]) + rng.normal(0, 0.3, rows)
    return X, (score > 0).astype(int)


def clusters(classes, width, noise):
    def table(rows, rng):
        y = rng.integers(classes, size=rows)
        return rng.normal(size=(classes, width))[y] + rng.normal(0, noise, (rows, width)), y

    return table


def texts(rows, rng):
    y = rng.integers(2, size=rows)
    words = rng.zipf(1.3, size=(rows, 20)) % 50_000
    words[:, :4] = 50_000 + 2 * rng.integers(100, size=(rows, 4)) + y[:, None]
    return pd.DataFrame({"text": [" ".join(f"w{w}" for w in row) for row in words.tolist()]}), y


CASES = [
    ("20 numbers", numbers, 100_000, 1_000),
    ("20 numbers", numbers, 1_000_000, 1_000),
    ("20 numbers", numbers, 1_000_000, 10_000),
    ("20 numbers", numbers, 10_000_000, 100_000),
    ("20 numbers, 1,000 classes", clusters(1_000, 20, 0.5), 200_000, 100),
    ("1,000 numbers, 5 classes", clusters(5, 1_000, 8), 50_000, 100),
    ("a text of 20 words", texts, 200_000, 100),
]


def main():
    rng = np.random.default_rng(0)
    X, y = numbers(1_000_000, rng)
    start = time.perf_counter()
    HistGradientBoostingClassifier(early_stopping=False).fit(X, y)
    print(f"One fit on 1,000,000 rows of 20 numbers: {time.perf_counter() - start:.1f} s\n")
    print("| Features | Rows | Sources | Seconds | Extra MB | Bad rejected | Good rejected |")
    print("|---" * 7 + "|")
    for name, table, rows, count in CASES:
        X, y = table(rows, rng)
        sources = rng.integers(count, size=rows)
        y = np.where((sources % 10 == 0) & (rng.random(rows) < 0.5), rng.permutation(y), y)
        start = time.perf_counter()
        rejected = np.array(sourcevet.audit(X, y, sources).rejected)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        sourcevet.audit(X, y, sources)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        bad = int(np.sum(rejected % 10 == 0))
        figures = f"{seconds:.1f} | {peak:,.0f} | {bad / (count / 10):.0%} | {len(rejected) - bad}"
        print(f"| {name} | {rows:,} | {count:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
