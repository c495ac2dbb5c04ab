import numpy as np
import pytest
from scipy.stats import spearmanr
from simulated import crowd, logistic, verdicts

from sourcevet import audit


@pytest.mark.parametrize("answers", [None, 3])
def test_other_answers_are_enough_where_the_features_predict_nothing(answers):
    accuracies = [0.33, 0.4, 0.1, *np.linspace(0.75, 0.97, 12)]
    X, y, source, item, truth = crowd(accuracies, items=1200 if answers else 250, answers=answers)
    result = audit(X, y, source, item)
    assert sorted(result.rejected) == [0, 1, 2]
    assert spearmanr(result.to_frame()["quality"].sort_index(), accuracies).statistic > 0.85
    consensus = result.consensus
    assert set(consensus.index) == set(item[result.keep])
    assert consensus["answers"].sum() == result.keep.sum()
    assert (consensus["label"] == truth[consensus.index]).mean() > (y == truth[item])[
        result.keep
    ].mean()


def test_no_features_at_all_will_do():
    X, y, source, item, _ = crowd([0.1] * 4 + [0.85] * 5, classes=2)
    assert sorted(audit(X[:, :0], y, source, item).rejected) == [0, 1, 2, 3]


def test_a_source_cannot_vouch_for_itself_by_answering_again():
    X, y, source, item, _ = crowd([0.33] + [0.9] * 4)
    rows = np.append(np.arange(len(y)), np.repeat(np.flatnonzero(source == 0), 9))
    assert audit(X[rows], y[rows], source[rows], item[rows]).rejected == [0]


def test_items_that_nobody_shares_keep_their_labels():
    X, y, source = logistic()
    item = np.where(np.arange(len(y)) % 10, np.arange(len(y)), np.nan)
    result = audit(X, y ^ (source == 0), source, item)
    assert result.rejected == [0]
    kept = np.flatnonzero(result.keep & ~np.isnan(item))
    assert result.consensus["label"].sort_index().tolist() == y[kept].tolist()


def test_identical_rows_do_not_leak_where_items_are_not_named():
    rng = np.random.default_rng(0)
    _, y, source, item, _ = crowd([0.95] * 8, items=150)
    result = audit(rng.normal(size=(150, 300))[item], y, source)
    assert set(verdicts(result).values()) == {"unchecked"}
    assert "name the item column" in result.notes[-1]


def test_shared_mistakes_show_copying_and_honest_agreement_does_not():
    X, y, source, item, _ = crowd([0.8] * 7)
    assert audit(X, y, source, item).copies == ()
    y[source == 1] = y[source == 0]
    assert audit(X, y, source, item).copies == ((0, 1),)


def test_quantities_get_a_weighted_mean():
    rng = np.random.default_rng(0)
    item, source = np.divmod(np.arange(1600), 8)
    truth = rng.normal(size=200)
    y = truth[item] + rng.normal(size=1600) * np.where(source == 0, 1, 0.3) + (source == 1)
    result = audit(rng.normal(size=(200, 2))[item], y, source, item)
    assert sorted(result.rejected) == [0, 1]
    assert np.std(result.consensus["label"].sort_index() - truth) < 1.15 * 0.3 / np.sqrt(6)
