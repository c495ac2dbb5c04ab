import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sourcevet import adversaries, pac

VALUES = np.random.default_rng(0).normal(size=1500)
SOURCES = np.arange(1500) % 5
TRUTH = VALUES > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "X",
    [
        pd.Series(VALUES, name="size"),
        pl.Series("size", VALUES),
        pl.DataFrame({"size": VALUES}).lazy(),
        pl.DataFrame({"size": VALUES}).to_arrow(),
        pd.DataFrame({3: VALUES, "constant": 1}),
    ],
    ids=["pandas series", "polars series", "lazy", "arrow", "mixed names"],
)
def test_the_exact_classifier_predicts_on_what_it_was_fitted_on(X):
    model = pac.ExactClassifier().fit(X, TRUTH ^ (SOURCES == 0), sources=SOURCES)
    assert model.audit_.rejected == [0]
    assert model.score(X, TRUTH) > 0.99


def stressed(X, estimator):
    return adversaries.stress(X, TRUTH, SOURCES, estimator=estimator, corruptions=["backdoor"])


def test_stress_hands_texts_to_a_vectoriser_as_texts():
    texts = [f"a {'good' if good else 'poor'} thing, no{row}" for row, good in enumerate(TRUTH)]
    assert stressed(texts, make_pipeline(CountVectorizer(), LogisticRegression())).baseline == 100


def test_stress_seeds_an_estimator_that_has_no_seed():
    first, second = (stressed(VALUES[:, None], DummyClassifier(strategy="uniform")) for _ in "12")
    assert (first.baseline, first.trials) == (second.baseline, second.trials)
