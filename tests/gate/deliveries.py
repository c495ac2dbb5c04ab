"""Accepted rows and deliveries from one known population."""

import numpy as np
import pandas as pd

import sourcevet


def people(rows, seed=0, task="classification"):
    """The label follows age and hours. Status and pension go with age, and height with nothing."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, rows)
    status = np.select([age < 30, age < 62], ["student", "working"], "retired")
    status = np.where(rng.random(rows) < 0.1, rng.permutation(status), status)
    table = pd.DataFrame({"age": age, "status": status})
    table["hours"] = np.where(rng.random(rows) < 0.4, 40, rng.integers(1, 70, rows))
    table["pension"] = (age * rng.gamma(9, 30, rows)).round(2)
    table["height"] = rng.normal(170, 9, rows).round(1)
    table["city"] = rng.choice(["Graz", "Linz", "Wels"], rows)
    score = (age - 48) / 18 + (table["hours"] - 37) / 16 + rng.normal(0, 0.5, rows)
    labels = {
        "classification": lambda: np.where(score > 0.3, "yes", "no"),
        "regression": lambda: 50 + 10 * score,
        "ordinal": lambda: np.digitize(score, [-1.5, -0.5, 0.5, 1.5]),
        "multilabel": lambda: [
            ("high",) * (each > 0.3) + ("old",) * (years > 50)
            for each, years in zip(score.tolist(), age.tolist(), strict=True)
        ],
    }
    return table.assign(label=labels[task](), vendor=[f"v{n % 6}" for n in range(rows)])


def delivery(rows=300, seed=1, task="classification"):
    return people(rows, seed, task).assign(vendor="v3")


def inverted(labels):
    return labels.map({"yes": "no", "no": "yes"})


def parts(table):
    features = table.drop(columns=["label", "vendor", "item"], errors="ignore")
    return features, table["label"], table.get("vendor"), table.get("item")


def checked(new, old, **options):
    return sourcevet.check(*parts(new), against=parts(old), **options)


def faults(result):
    return [(finding.kind, finding.columns) for finding, _ in result.reasons]
