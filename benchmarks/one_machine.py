"""The audit's time and memory on large tables, beside one fit of scikit-learn's boosted trees.

    python benchmarks/one_machine.py [--shapes]

Every tenth source gives half of its rows a label at random. The audit of a million rows is timed
with and without times, and each figure is the better of two runs. `--shapes` times other tables
instead. Memory is the peak that the audit allocates beyond the table, traced in a second run.
"""

import sys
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
    ("20 numbers", numbers, 1_000_000, 10_000),
    ("20 numbers", numbers, 10_000_000, 100_000),
    ("20 numbers, 1,000 classes", clusters(1_000, 20, 0.5), 200_000, 100),
    ("1,000 numbers, 5 classes", clusters(5, 1_000, 8), 50_000, 100),
    ("a text of 20 words", texts, 200_000, 100),
]


def spoiled(table, rows, count, rng):
    X, y = table(rows, rng)
    sources = rng.integers(count, size=rows)
    y = np.where((sources % 10 == 0) & (rng.random(rows) < 0.5), rng.permutation(y), y)
    return X, y, sources


def timed(function, *arguments, **options):
    """The result, and the wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments, **options)
    return result, np.array([time.perf_counter() - wall, time.process_time() - cpu])


def verdicts(audit, count):
    bad = sum(source % 10 == 0 for source in audit.rejected)
    return f"{bad / (count / 10):.0%} | {len(audit.rejected) - bad}"


def beside_trees(rng):
    X, y, sources = spoiled(numbers, 1_000_000, 1_000, rng)
    trees = HistGradientBoostingClassifier(early_stopping=False)
    fit = np.minimum(*(timed(trees.fit, X, y)[1] for _ in range(2)))
    print(f"One fit on 1,000,000 rows of 20 numbers: {fit[0]:.1f} s wall, {fit[1]:.1f} s CPU\n")
    print("| Audit | Wall s | CPU s | Fits, wall | Fits, CPU | Bad rejected | Good rejected |")
    print("|---" * 7 + "|")
    for name, times in {"Without times": None, "With times": rng.uniform(0, 365, len(y))}.items():
        audits, seconds = zip(
            *(timed(sourcevet.audit, X, y, sources, times=times) for _ in range(2)), strict=True
        )
        best = np.minimum(*seconds)
        figures = " | ".join(f"{figure:.2f}" for figure in (*best, *best / fit))
        print(f"| {name} | {figures} | {verdicts(audits[0], 1_000)} |", flush=True)


def shapes(rng):
    print("| Features | Rows | Sources | CPU s | Extra MB | Bad rejected | Good rejected |")
    print("|---" * 7 + "|")
    for name, table, rows, count in CASES:
        given = spoiled(table, rows, count, rng)
        audit, (_, cpu) = timed(sourcevet.audit, *given)
        tracemalloc.start()
        sourcevet.audit(*given)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        figures = f"{cpu:.1f} | {peak:,.0f} | {verdicts(audit, count)}"
        print(f"| {name} | {rows:,} | {count:,} | {figures} |", flush=True)


if __name__ == "__main__":
    (shapes if "--shapes" in sys.argv else beside_trees)(np.random.default_rng(0))
