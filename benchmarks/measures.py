"""Alpha's coverage, and the CPU time of an audit of a million answers of each kind.

python benchmarks/measures.py
"""

from __future__ import annotations

from itertools import product
from time import process_time

import numpy as np
from scipy import sparse

from sourcevet import audit
from sourcevet._crowd.agreement import AgreementSums
from sourcevet._crowd.answers import Answers

RNG = np.random.default_rng(0)
DRAWS = {
    "nominal": lambda n: (RNG.random(n) < 0.2).astype(np.intp),
    "ordinal": lambda n: RNG.binomial(4, 0.4, n),
    "interval": lambda n: RNG.normal(size=n),
    "sets": lambda n: RNG.random((n, 6)) < 0.3,
}


def simulate(level: str, items: int, each: int, sources: int, care: float) -> Answers:
    """An answer is right with chance `care`, and else drawn afresh, so that alpha = care^2."""
    item = np.repeat(np.arange(items), each)
    source = (RNG.integers(0, sources, (items, 1)) + np.arange(each)).ravel() % sources
    target, careless = DRAWS[level](items)[item], RNG.random(len(item)) > care
    target[careless] = DRAWS[level](careless.sum())
    target = sparse.csr_array(target) if level == "sets" else target
    return Answers(source, item, target, items, item[:0], target[:0])


def agreement(answers: Answers, level: str, pairs: np.ndarray):
    keys = np.arange(answers.items, dtype=np.uint64)
    sums = AgreementSums.of(answers, keys, level=level, classes=6, pairs=pairs)
    return sums.finish(range(10**6), range(6), 0.05)


def coverage(runs: int = 200) -> None:
    for level, items in product(DRAWS, (20, 300)):
        shares = []
        for care in (0.3, 0.8, 0.98):
            tables = (simulate(level, items, 3, 3, care) for _ in range(runs))
            found = filter(None, (agreement(a, level, np.empty((0, 2), int)) for a in tables))
            shares.append(np.mean([a.alpha_low <= care**2 <= a.alpha_high for a in found]))
        print(f"{level}, {items} items: 95% intervals held alpha in", np.round(shares, 2))


def speed() -> None:
    tasks = "classification", "ordinal", "regression", "multilabel"
    for level, task in zip(DRAWS, tasks, strict=True):
        answers = simulate(level, 200_000, 5, 1000, 0.8)
        start = process_time()
        audit(None, answers.target, answers.source, answers.item, task=task)
        print(f"{task}: {process_time() - start:.1f} s")


if __name__ == "__main__":
    speed()
    coverage()
