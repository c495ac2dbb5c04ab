"""Time the exact filter with stumps, from the table to the audit, on one core.

    python benchmarks/exact_speed.py

Three sources in ten have inverted labels. The exit status is 1 unless just those are rejected.
"""

import sys
import time

import numpy as np

from sourcevet import pac

FEATURES = 20


def independent(rng, sources, rows):
    return rng.normal(size=(sources * rows, FEATURES))


def shared(rng, sources, rows):
    return np.tile(independent(rng, 1, rows), (sources, 1))


def near_copies(rng, sources, rows):
    """The worst case for pruning: no two values are equal, and every gap is tiny everywhere."""
    return shared(rng, sources, rows) + 1e-9 * independent(rng, sources, rows)


CASES = [
    (independent, 10, 10_000),
    (independent, 100, 10_000),
    (independent, 1_000, 1_000),
    (shared, 100, 10_000),
    (near_copies, 100, 10_000),
]


def main():
    right = True
    print("rows          sources  rows each  CPU seconds  rejected")
    for make, sources, rows in CASES:
        X = make(np.random.default_rng(0), sources, rows)
        source, bad = np.repeat(np.arange(sources), rows), 3 * sources // 10
        y = (X[:, 0] + X[:, 1] + np.sin(99 * X[:, 2]) > 0) ^ (source < bad)
        start = time.process_time()
        rejected = pac.audit(X, y, source).rejected
        seconds = time.process_time() - start
        right &= sorted(rejected) == list(range(bad))
        print(f"{make.__name__:<12} {sources:>8,} {rows:>10,} {seconds:>12.1f} {len(rejected):>9}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
