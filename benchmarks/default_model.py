"""The default model beside scikit-learn's boosted trees and a linear model, on the same rows.

python benchmarks/default_model.py [FOLDER]

FOLDER holds real tables as NAME/data.csv.gz and NAME/test.csv.gz. Without it, only the tables
that come with scikit-learn are used.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sourcevet.model import DefaultClassifier, DefaultRegressor


def split(X, y):
    return train_test_split(pd.DataFrame(X), y, test_size=0.3, random_state=0)


def real(folder, name):
    """Crowd tables give one row for each item, with its reference label."""
    rows = pd.read_csv(folder / name / "data.csv.gz")
    if "gold" in rows:
        rows = rows.dropna(subset="gold").drop_duplicates("item").assign(label=lambda r: r["gold"])
    X = rows.drop(columns=["source", "label", "item", "gold"], errors="ignore")
    if not (folder / name / "test.csv.gz").exists():
        return split(X, rows["label"])
    test = pd.read_csv(folder / name / "test.csv.gz")
    return X, test[X.columns], rows["label"], test["label"]


def tables(folder):
    yield "digits", False, split(*datasets.load_digits(return_X_y=True))
    yield "breast cancer", False, split(*datasets.load_breast_cancer(return_X_y=True))
    yield "diabetes", True, split(*datasets.load_diabetes(return_X_y=True))
    yield "Friedman 1", True, split(*datasets.make_friedman1(5000, noise=1, random_state=0))
    if folder:
        for name in ["adult", "music_genre", "sentiment_polarity", "stroke_trial"]:
            yield name, False, real(folder, name)
        yield "london_schools", True, real(folder, "london_schools")


def boosted(regression, X, X_test, y, y_test):
    if "text" in X:
        return float("nan")
    levels = {c: pd.CategoricalDtype(X[c].dropna().unique()) for c in X.select_dtypes("str")}
    X_test = X_test.assign(**{c: X_test[c].where(X_test[c].isin(X[c])) for c in levels})
    model = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    return model(random_state=0).fit(X.astype(levels), y).score(X_test.astype(levels), y_test)


def linear(regression, X, X_test, y, y_test):
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    if "text" in X:
        columns = make_column_transformer((TfidfVectorizer(), "text"))
    model = make_pipeline(columns, Ridge() if regression else LogisticRegression(max_iter=1000))
    return model.fit(X, y).score(X_test, y_test)


def main(folder):
    print("| Table | Score | Default | Its choice | CPU seconds | Boosted trees | Linear |")
    for name, regression, parts in tables(folder):
        X, X_test, y, y_test = parts
        start = time.process_time()
        model = (DefaultRegressor if regression else DefaultClassifier)().fit(X, y)
        seconds = time.process_time() - start
        print(
            f"| {name} | {'R²' if regression else 'accuracy'} | {model.score(X_test, y_test):.3f} "
            f"| {model.predictor_.kind} | {seconds:.1f} | {boosted(regression, *parts):.3f} "
            f"| {linear(regression, *parts):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
