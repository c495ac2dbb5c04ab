"""How often does the default filter reject anyone, when every source is honest?

    python benchmarks/false_accusations.py [--runs 40] [--first-seed 0]

Clean rows are dealt at random to sources of very unequal size. The exit status is 1 if more than a
share delta of all runs reject a source or find no majority.
"""

import argparse
import sys

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

import sourcevet

DELTA = 0.05
SOURCES = (3, 5, 20, 200)


def simulated(intercept):
    def table(rng):
        X = rng.normal(size=(6_000, 8))
        logits = intercept + 2 * X[:, 0] + X[:, 1] * X[:, 2] - X[:, 3]
        return X, rng.logistic(size=len(X)) < logits

    return table


def skewed(rng):
    X = rng.normal(size=(6_000, 8))
    return X, np.exp(X[:, 0] + X[:, 1] / 2 + rng.standard_t(4, len(X)) / 2)


TABLES = {
    "two balanced classes": simulated(0),
    "a class of 3%": simulated(-5.5),
    "breast cancer": lambda rng: load_breast_cancer(return_X_y=True),
    "digits": lambda rng: load_digits(return_X_y=True),
    "diabetes (regression)": lambda rng: load_diabetes(return_X_y=True),
    "heavy tails (regression)": skewed,
}


def accuses(name, sources, seed):
    rng = np.random.default_rng([seed, sources])
    X, y = TABLES[name](rng)
    shares = rng.lognormal(0, 1.5, sources)
    dealt = rng.choice(sources, len(y), p=shares / shares.sum())
    dealt[rng.choice(len(y), sources, replace=False)] = np.arange(sources)
    try:
        return bool(sourcevet.audit(X, y, dealt, delta=DELTA, random_state=seed, n_jobs=1).rejected)
    except sourcevet.NoMajorityError:
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40, help="for each table and number of sources")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds, total = range(args.first_seed, args.first_seed + args.runs), 0
    print("| Table |", " | ".join(f"{count} sources" for count in SOURCES), "|")
    print("|---" * (1 + len(SOURCES)) + "|")
    with Parallel(n_jobs=-1) as parallel:
        for name in TABLES:
            counts = [sum(parallel(delayed(accuses)(name, n, s) for s in seeds)) for n in SOURCES]
            total += sum(counts)
            print(f"| {name} |", " | ".join(map(str, counts)), "|", flush=True)
    runs = len(TABLES) * len(SOURCES) * args.runs
    print(f"{total} of {runs} runs accuse a source ({total / runs:.1%}; delta is {DELTA:.0%}).")
    return int(total > DELTA * runs)


if __name__ == "__main__":
    sys.exit(main())
