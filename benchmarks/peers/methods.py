"""The methods compared. Each takes a `Problem` and returns a `Choice`.

A peer's library is imported where it is used, so the others run without it.
"""

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

import sourcevet

from .flea import flea, flea_told
from .problem import Choice

FOLDS = 5
# Dawid-Skene and CROWDLAB score workers but reject none, so the benchmark draws this line for them.
LEAST_ACCURACY = 2 / 3


def vetted(problem):
    """The weighted model that the estimators return or, without a learner, the audit alone."""
    options, model = {"random_state": problem.seed, "n_jobs": problem.threads}, None
    try:
        if problem.learner is None:
            found = sourcevet.audit(problem.X, problem.y, problem.sources, problem.items, **options)
        else:
            regression = is_regressor(problem.learner)
            wrapper = sourcevet.VettedRegressor if regression else sourcevet.VettedClassifier
            model = wrapper(problem.learner, **options)
            model.fit(problem.X, problem.y, sources=problem.sources, items=problem.items)
            found = model.audit_
    except sourcevet.NoMajorityError as error:
        return Choice(error.audit.keep, rejected=frozenset(), no_majority=True)
    rejected, quality = frozenset(found.rejected), found.to_frame()["quality"]
    return Choice(found.keep, None, rejected, quality, weights=found.weights, model=model)


def everything(problem):
    return Choice(np.ones(len(problem.y), dtype=bool))


def accuracy_rule(problem):
    """Drop the sources whose out-of-fold accuracy is three robust SDs below the median."""
    guess = _out_of_fold(problem, "predict")
    merit = -abs(guess - problem.y) if is_regressor(problem.learner) else guess == problem.y
    quality = pd.Series(merit).groupby(problem.sources).mean()
    floor = quality.median() - 3 * median_abs_deviation(quality, scale="normal")
    rejected = quality.index[quality < floor]
    return Choice(~np.isin(problem.sources, rejected), None, frozenset(rejected), quality)


def confident_learning(problem):
    from cleanlab.filter import find_label_issues

    codes = np.unique(problem.y, return_inverse=True)[1]
    beliefs = _out_of_fold(problem, "predict_proba")
    return Choice(~find_label_issues(codes, beliefs, n_jobs=problem.threads))


def clean_learning(problem):
    """It weights the classes only for a learner that takes weights, so it gets the last step."""
    from cleanlab.classification import CleanLearning

    codes = np.unique(problem.y, return_inverse=True)[1]
    X = clone(problem.learner[:-1]).fit_transform(problem.X)
    options = {"seed": problem.seed, "find_label_issues_kwargs": {"n_jobs": problem.threads}}
    found = CleanLearning(clone(problem.learner[-1]), **options).fit(X, codes).get_label_issues()
    return Choice(~found["is_label_issue"].to_numpy(), weights=found["sample_weight"].to_numpy())


def crowdlab(problem):
    """The recipe for several annotators: learn the majority vote, then weigh the answers."""
    from cleanlab import multiannotator

    classes, codes = np.unique(problem.y, return_inverse=True)
    answers = pd.DataFrame({"item": problem.items, "source": problem.sources, "code": codes})
    wide = answers.pivot_table("code", "item", "source", aggfunc="first")
    first_rows = np.unique(problem.items, return_index=True)[1]
    np.random.seed(problem.seed)  # noqa: NPY002 (cleanlab breaks ties with the global generator)
    beliefs = cross_val_predict(
        problem.learner,
        problem.X.iloc[first_rows],
        multiannotator.get_majority_vote_label(wide, verbose=False),
        cv=KFold(FOLDS, shuffle=True, random_state=problem.seed),
        method="predict_proba",
    )
    found = multiannotator.get_label_quality_multiannotator(wide, beliefs, verbose=False)
    consensus = classes[found["label_quality"]["consensus_label"].to_numpy(int)]
    workers = found["annotator_stats"]
    return _aggregated(
        problem,
        pd.Series(consensus, wide.index),
        workers["annotator_quality"],
        workers["agreement_with_consensus"],
    )


def dawid_skene(problem):
    """A worker's quality is the mean posterior probability of their answers."""
    from crowdkit.aggregation import DawidSkene

    answers = pd.DataFrame({"task": problem.items, "worker": problem.sources, "label": problem.y})
    model = DawidSkene().fit(answers)
    chances = model.probas_.stack().loc[pd.MultiIndex.from_frame(answers[["task", "label"]])]
    quality = chances.groupby(problem.sources).mean()
    return _aggregated(problem, model.labels_, quality, quality)


def _out_of_fold(problem, method):
    splitter = KFold if problem.items is None else GroupKFold
    folds = splitter(FOLDS, shuffle=True, random_state=problem.seed)
    return cross_val_predict(
        problem.learner, problem.X, problem.y, groups=problem.items, cv=folds, method=method
    )


def _by_row(consensus, problem):
    return consensus.reindex(problem.items).to_numpy()


def _aggregated(problem, consensus, quality, accuracy):
    rejected = frozenset(accuracy.index[accuracy < LEAST_ACCURACY])
    return Choice(everything(problem).keep, _by_row(consensus, problem), rejected, quality)


# name: (title, function, the package whose version is recorded)
METHODS = {
    "sourcevet": ("**sourcevet**", vetted, "sourcevet"),
    "everything": ("Everything", everything, "scikit-learn"),
    "accuracy": ("Accuracy rule", accuracy_rule, "scikit-learn"),
    "flea": ("FLEA", flea, "scikit-learn"),
    "flea-told": ("FLEA, told", flea_told, "scikit-learn"),
    "cleanlab": ("cleanlab", confident_learning, "cleanlab"),
    "clean-learning": ("CleanLearning", clean_learning, "cleanlab"),
    "crowdlab": ("CROWDLAB", crowdlab, "cleanlab"),
    "dawid-skene": ("Dawid-Skene", dawid_skene, "crowd-kit"),
}
