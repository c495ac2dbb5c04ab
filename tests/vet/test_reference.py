"""The user's own estimator, or its predictions, as the rule."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulated import grades, kinds, logistic, quantities, tags
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from sourcevet import audit

X, CLEAN, SOURCE = logistic(6, 150)
Y = np.where(CLEAN ^ (SOURCE == 2), "yes", "no")
YES = expit(X[:, :3] @ [2, 1.5, -1])
BOTH = np.column_stack([1 - YES, YES])
TEXT = [f"{'good' if x > 0 else 'poor'} case w{at % 40} w{at % 37}" for at, x in enumerate(X[:, 0])]


def only_source_2_is_dropped(result, source=SOURCE):
    return result.rejected == [2] and result.weights[source != 2].mean() > 0.99


@pytest.mark.parametrize(
    ("features", "steps"),
    [
        (X, [SVC()]),
        (
            pd.DataFrame(X, columns=list("abcde")),
            [make_column_transformer((StandardScaler(), ["a", "b"])), LogisticRegression()],
        ),
        (TEXT, [TfidfVectorizer(), LogisticRegression()]),
    ],
)
def test_an_estimator_gets_the_rows_in_the_form_that_they_were_given(features, steps):
    assert only_source_2_is_dropped(audit(features, Y, SOURCE, reference=make_pipeline(*steps)))
    assert not hasattr(steps[-1], "classes_")


def test_images_reach_the_estimator_in_their_own_shape():
    digits = load_digits()
    y = np.where(SOURCE == 2, digits.target[:900] + 1, digits.target[:900]) % 10
    flat = FunctionTransformer(lambda images: images[:, :, :, 0].reshape(-1, 64))
    reference = make_pipeline(flat, KNeighborsClassifier())
    assert audit(digits.images[:900, :, :, None], y, SOURCE, reference=reference).rejected == [2]


def test_an_estimator_learns_the_labels_as_they_were_given():
    reference = LogisticRegression(class_weight={"no": 1, "yes": 2})
    assert only_source_2_is_dropped(audit(X, Y, SOURCE, reference=reference))


def test_an_estimator_that_memorises_vouches_for_nobody():
    result = audit(X[:, 3:], Y, SOURCE, reference=KNeighborsClassifier(1))
    assert "no_rule" in kinds(result)


@pytest.mark.parametrize(
    ("table", "task", "reference"),
    [
        (quantities, "regression", Ridge()),
        (grades, "ordinal", LogisticRegression()),
        (tags, "multilabel", OneVsRestClassifier(LogisticRegression())),
    ],
)
def test_every_task_takes_an_estimator(table, task, reference):
    X, y, source = table(6, 150)
    y = np.where(source == 2, y[::-1], y)
    assert only_source_2_is_dropped(audit(X, y, source, task=task, reference=reference), source)


def test_a_regressor_serves_for_grades():
    X, y, source = grades(6, 150)
    result = audit(X, np.where(source == 2, 6 - y, y), source, task="ordinal", reference=Ridge())
    assert only_source_2_is_dropped(result, source)


def test_a_rough_estimator_takes_no_weight_from_clean_tags():
    reference = RandomForestClassifier(20, random_state=0)
    assert (audit(*tags(6, 150), reference=reference).weights == 1).all()


@pytest.mark.parametrize(
    "predictions",
    [BOTH, YES, np.where(YES > 0.5, "yes", "no"), pd.DataFrame({"yes": YES, "no": 1 - YES})],
)
def test_predictions_need_no_features(predictions):
    assert only_source_2_is_dropped(audit(None, Y, SOURCE, reference=predictions))


def test_default_column_numbers_are_not_taken_for_classes():
    assert only_source_2_is_dropped(
        audit(None, 1 + (Y == "yes"), SOURCE, reference=pd.DataFrame(BOTH))
    )


def test_predictions_stay_with_their_rows_where_labels_are_missing():
    result = audit(None, np.where(np.arange(900) % 9, Y, None), SOURCE, reference=BOTH)
    assert (result.rejected, result.missing_labels) == ([2], 100)


def test_a_row_without_a_label_needs_no_prediction():
    known = np.arange(900) % 9 > 0
    result = audit(
        None, np.where(known, Y, None), SOURCE, reference=np.where(known, BOTH.T, np.nan).T
    )
    assert result.rejected == [2]
