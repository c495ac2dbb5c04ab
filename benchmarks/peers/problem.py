"""What every method is given, what it answers, and the learner that all of them share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROLES = ["source", "label", "item", "gold"]


class NotApplicable(Exception):
    """The method is not defined for this problem, or would take hours."""


@dataclass(frozen=True)
class Problem:
    """`bad_count` is for the one method that is told it, and None where nobody knows it."""

    X: Any
    y: np.ndarray
    sources: np.ndarray
    learner: Any
    items: np.ndarray | None = None
    bad_count: int | None = None
    seed: int = 0
    threads: int = 1

    @cached_property
    def fingerprint(self):
        """Tells whether two runs, perhaps in two environments, got the same labels and sources."""
        return joblib.hash(repr([self.y.tolist(), self.sources.tolist(), self.X.shape]))[:12]

    def accuracy(self, choice, test):
        """The test accuracy, in percent, of the shared learner on what a method chose."""
        model, keep = choice.model, choice.keep
        if model is None:
            labels = self.y if choice.labels is None else choice.labels
            weighted = {}
            if choice.weights is not None:
                weighted[f"{self.learner.steps[-1][0]}__sample_weight"] = choice.weights[keep]
            model = clone(self.learner).fit(self.X[keep], labels[keep], **weighted)
        return 100 * model.score(features(test), test["label"])


@dataclass(frozen=True)
class Choice:
    """The rows to train on and, from a method that has them, new labels and views on sources.

    `weights` are by row. `model` is the shared learner, if the method has trained it itself.
    """

    keep: np.ndarray
    labels: np.ndarray | None = None
    rejected: frozenset | None = None
    quality: pd.Series | None = None
    no_majority: bool = False
    weights: np.ndarray | None = None
    model: Any = None

    def verdicts(self, bad, honest):
        """How the rejections compare with the truth. Empty if the method names no sources."""
        if self.rejected is None:
            return {}
        return {
            "caught": len(self.rejected.intersection(bad)),
            "bad": len(bad),
            "wronged": len(self.rejected.intersection(honest)),
            "honest": len(honest),
            "no_majority": self.no_majority,
        }


def read(folder, table, file="data"):
    return pd.read_csv(folder / table / f"{file}.csv.gz")


def features(table):
    return table.drop(columns=ROLES, errors="ignore")


def linear_learner(X, regression=False, C=1.0):
    """A linear model on standardised numbers, one-hot categories and the tf-idf of `text`."""
    numbers = list(X.select_dtypes("number"))
    categories = [name for name in X if name not in [*numbers, "text"]]
    parts = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        ("categories", OneHotEncoder(handle_unknown="ignore"), categories),
    ]
    if "text" in X:
        parts.append(("words", TfidfVectorizer(min_df=2, sublinear_tf=True), "text"))
    model = Ridge() if regression else LogisticRegression(C=C, max_iter=1000)
    return make_pipeline(ColumnTransformer(parts), model)
