"""How often does the default filter blame anyone, when every source is honest?

    python benchmarks/false_accusations.py [--runs 10] [--first-seed 0]

Clean rows go to sources of very unequal size. They are dealt at random; or to sites, each of which
favours its own part of the features; or at random and with times. The exit status is 1 if more
than a share delta of all runs reject a source, find a lapse or find no majority.
"""

import argparse
import sys

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.preprocessing import scale

import sourcevet

DELTA = 0.05
SOURCES = (3, 5, 20, 200)


def simulated(intercept):
    def table(rng):
        X = rng.normal(size=(4_000, 8))
        logits = intercept + 2 * X[:, 0] + X[:, 1] * X[:, 2] - X[:, 3]
        return X, rng.logistic(size=len(X)) < logits

    return table


def skewed(rng):
    X = rng.normal(size=(4_000, 8))
    return X, np.exp(X[:, 0] + X[:, 1] / 2 + rng.standard_t(4, len(X)) / 2)


TABLES = {
    "two balanced classes": simulated(0),
    "a class of 3%": simulated(-5.5),
    "breast cancer": lambda rng: load_breast_cancer(return_X_y=True),
    "digits": lambda rng: load_digits(return_X_y=True),
    "diabetes (regression)": lambda rng: load_diabetes(return_X_y=True),
    "heavy tails (regression)": skewed,
}


def at_random(X, odds, rng):
    return (odds + rng.gumbel(size=(len(X), len(odds)))).argmax(axis=1), None


def sites(X, odds, rng):
    """Each site's mean lies about one standard deviation off, in a direction of its own."""
    directions = rng.normal(size=(X.shape[1], len(odds)))
    pull = scale(scale(X).clip(-3, 3) @ directions)
    return (odds + pull + rng.gumbel(size=pull.shape)).argmax(axis=1), None


def with_times(X, odds, rng):
    return at_random(X, odds, rng)[0], rng.uniform(0, 365, len(X))


DEALS = {"At random": at_random, "Sites that differ": sites, "With times": with_times}


def accuses(name, deal, sources, seed):
    rng = np.random.default_rng([seed, sources])
    X, y = TABLES[name](rng)
    dealt, times = deal(X, rng.normal(0, 1.5, sources), rng)
    dealt[rng.choice(len(y), sources, replace=False)] = np.arange(sources)
    try:
        found = sourcevet.audit(X, y, dealt, times=times, delta=DELTA, random_state=seed, n_jobs=1)
    except sourcevet.NoMajorityError:
        return True
    return bool(found.rejected or found.lapsed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10, help="for each cell and number of sources")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds, total = range(args.first_seed, args.first_seed + args.runs), 0
    each = [(sources, seed) for sources in SOURCES for seed in seeds]
    print(f"| Of {len(each)} runs |", " | ".join(DEALS), "|")
    print("| --- |" + " --: |" * len(DEALS))
    for name in TABLES:
        counts = [sum(accuses(name, deal, *run) for run in each) for deal in DEALS.values()]
        total += sum(counts)
        print(f"| {name} |", " | ".join(map(str, counts)), "|", flush=True)
    runs = len(TABLES) * len(DEALS) * len(each)
    print(f"{total} of {runs} runs accuse a source ({total / runs:.1%}; delta is {DELTA:.0%}).")
    return int(total > DELTA * runs)


if __name__ == "__main__":
    sys.exit(main())
