"""How often the held-out certificate covers the true risk, and how far above it lies.

python benchmarks/certificate.py [RUNS]

The first table draws error counts at a known risk. The second runs `VettedClassifier` from end to
end, and measures each model's risk on 200,000 fresh rows. The third does so on tables with ids,
repeats, shared items and sources that try to steer the hold-out.
"""

import sys

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from untidy import SCENES as UNTIDY

from sourcevet import VettedClassifier
from sourcevet.model import certify

DELTA = 0.05
UNEQUAL = np.geomspace(20, 4000, 20).astype(int)

# Name, held-out rows of each source, their true risks, the risk that bad sources show, bad, budget.
SCENES = [
    ("20 x 400, all good", [400] * 20, 0.15, 0, 0, None),
    ("20 x 400, all good", [400] * 20, 0.02, 0, 0, None),
    ("20 x 400, all good", [400] * 20, 0.45, 0, 0, None),
    ("20 x 100, all good", [100] * 20, 0.15, 0, 0, None),
    ("20 x 400, 9 show no errors", [400] * 20, 0.15, 0.0, 9, None),
    ("20 x 400, 9 show 0.11", [400] * 20, 0.15, 0.11, 9, None),
    ("20 x 400, 9 show 0.19", [400] * 20, 0.15, 0.19, 9, None),
    ("20 x 400, 9 inverted", [400] * 20, 0.15, 0.85, 9, None),
    ("20 x 400, 2 show 0.11, `max_bad=2`", [400] * 20, 0.15, 0.11, 2, 2),
    ("20 of 20 to 4,000, all good", UNEQUAL, 0.15, 0, 0, None),
    ("20 of 20 to 4,000, the largest 9 show 0.11", UNEQUAL, 0.15, 0.11, 9, None),
    ("1,000 x 20, 499 show no errors", [20] * 1000, 0.15, 0.0, 499, None),
    ("1,000 x 20, all good", [20] * 1000, 0.15, 0, 0, None),
    ("20 x 400, from 0.05 to 0.25", [400] * 20, np.linspace(0.05, 0.25, 20), 0, 0, None),
    ("The same, `max_bad=0`", [400] * 20, np.linspace(0.05, 0.25, 20), 0, 0, 0),
    ("20 x 2,000, 12 at 0.10 and 8 at 0.16", [2000] * 20, [0.1] * 12 + [0.16] * 8, 0, 0, None),
]


def summary(bounds, risks):
    """The shares of runs with a false bound and with none, and the mean gap of those given."""
    gaps = np.array(bounds, dtype=float) - risks
    return f"{np.mean(gaps < 0):.1%} | {np.isnan(gaps).mean():.1%} | {np.nanmean(gaps):.3f}"


def counts(runs):
    print("| Held-out rows | True risk | Bound too low | No bound | Mean gap | Merged too low |")
    for name, sizes, risk, shown, bad, budget in SCENES:
        rng, sizes = np.random.default_rng(0), np.array(sizes)
        good = np.arange(len(sizes)) < len(sizes) - bad
        rates, source = np.where(good, risk, shown), np.repeat(np.arange(len(sizes)), sizes)
        risk = round(np.average(rates[good], weights=sizes[good]), 4)
        wrong = rng.random((runs, len(source))) < rates[source]
        options = {"max_bad": budget, "delta": DELTA}
        bounds = [certify(0 * each, 1 * each, source, **options).risk_bound for each in wrong]
        # The usual bound, which merges the held-out rows of all sources.
        merged = stats.beta.isf(DELTA, wrong.sum(axis=1) + 1, sizes.sum() - wrong.sum(axis=1))
        print(f"| {name} | {risk} | {summary(bounds, risk)} | {np.mean(merged < risk):.1%} |")


def population(rows, rng):
    X = rng.normal(size=(rows, 4))
    return X, (X[:, 0] + 0.5 * rng.normal(size=rows) > 0).astype(int)


def end_to_end(runs):
    print("| 20 sources x 2,000 rows | Bound too low | No bound | Mean gap | Rejected a run |")
    fresh = population(200_000, np.random.default_rng(runs))
    sources = np.repeat(np.arange(20), 2000)
    for name, bad in [("All good", 0), ("9 hide a fifth of the model's errors", 9)]:
        bounds, risks, rejected = [], [], []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            X, y = population(len(sources), rng)
            flattered = (sources < bad) & (rng.random(len(y)) < 0.2)
            y[flattered] = X[flattered, 0] > 0
            model = VettedClassifier(LogisticRegression(), certify=0.2, random_state=seed)
            model.fit(X, y, sources=sources)
            bounds.append(model.certificate_.risk_bound)
            risks.append(1 - model.score(*fresh))
            rejected.append(len(model.audit_.rejected))
        print(f"| {name} | {summary(bounds, np.array(risks))} | {np.mean(rejected):.2f} |")


def untidy(runs):
    print("| 4 good sources x 1,000 rows | Bound too low | No bound | Mean gap |")
    for name, (scene, learner) in UNTIDY.items():
        bounds, risks = [], []
        for seed in range(runs):
            given, fresh = scene(np.random.default_rng(seed), 4_000, 50_000)
            model = VettedClassifier(learner, certify=0.2, random_state=seed).fit(**given)
            bounds.append(model.certificate_.risk_bound)
            risks.append(1 - model.score(*fresh))
        print(f"| {name} | {summary(bounds, np.array(risks))} |")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    counts(runs)
    end_to_end(max(1, runs // 20))
    untidy(max(1, runs // 20))
