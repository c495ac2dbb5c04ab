"""Sources that answer the same items, and items whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from simulated import crowd, kinds, logistic, verdicts

from sourcevet import InputError, audit


@pytest.mark.parametrize("answers", [None, 3])
def test_other_answers_are_enough_where_the_features_predict_nothing(answers):
    accuracies = [0.33, 0.4, 0.1, *np.linspace(0.75, 0.97, 12)]
    X, y, source, item, truth = crowd(accuracies, items=1200 if answers else 250, answers=answers)
    result = audit(X, y, source, item)
    assert sorted(result.rejected) == [0, 1, 2]
    assert spearmanr(result.to_frame()["quality"].sort_index(), accuracies).statistic > 0.85
    consensus = result.consensus
    assert consensus["answers"].to_dict() == pd.Series(item).value_counts().to_dict()
    right = consensus["label"] == truth[consensus.index]
    vote = pd.crosstab(item, y).idxmax(axis=1)
    assert right.mean() >= (vote == truth[vote.index]).mean()
    assert consensus["confidence"].mean() == pytest.approx(right.mean(), abs=0.05)
    assert np.array_equal(result.expected, consensus["label"][item])


def test_no_features_at_all_will_do():
    _, y, source, item, _ = crowd([0.1] * 4 + [0.85] * 5, classes=2)
    assert sorted(audit(None, y, source, item).rejected) == [0, 1, 2, 3]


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
    assert len(result.consensus) == 2700
    assert (result.consensus["label"][kept] == y[kept]).mean() > 0.99


def test_identical_rows_do_not_leak_where_items_are_not_named():
    """The features are pure noise, so a rule seems to have skill only by chance, or by a leak."""
    skilled = 0
    for seed in range(10):
        _, y, source, item, _ = crowd([0.95] * 8, items=150, seed=seed)
        result = audit(np.random.default_rng(seed).normal(size=(150, 300))[item], y, source)
        assert result.rejected == []
        assert "unnamed_items" in kinds(result)
        skilled += set(verdicts(result).values()) != {"unchecked"}
    assert skilled <= 1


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
    assert {s for s, verdict in verdicts(result).items() if verdict != "trusted"} == {0, 1}
    assert result[1].offset - result[2].offset == pytest.approx(1, abs=0.15)
    assert np.std(result.consensus["label"].sort_index() - truth) < 1.15 * 0.3 / np.sqrt(6)


@pytest.mark.parametrize(
    ("task", "alpha"), [("classification", 0.743), ("ordinal", 0.815), ("regression", 0.849)]
)
def test_alpha_is_that_of_krippendorffs_worked_example(task, alpha):
    units = {
        "A": [1, 2, 3, 3, 2, 1, 4, 1, 2, None, None, None],
        "B": [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, None, 3],
        "C": [None, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, None],
        "D": [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, None],
    }
    rows = pd.DataFrame(units).melt(ignore_index=False)
    found = audit(None, rows["value"], rows["variable"], rows.index, task=task).agreement
    assert found.alpha == pytest.approx(alpha, abs=5e-4)
    assert found.items == 11


def test_two_sources_get_agreement_and_no_blame():
    _, y, source, item, _ = crowd([0.95, 0.6])
    result = audit(None, y, source, item)
    assert (result.rejected, "two_sources" in kinds(result)) == ([], True)
    assert result.agreement.pairs[0].observed == pytest.approx(np.mean(y[::2] == y[1::2]), abs=1e-3)
    assert result.disputed
    assert all(y[2 * each.item] != y[2 * each.item + 1] for each in result.disputed)


def test_gold_outweighs_a_wrong_majority():
    _, y, source, item, truth = crowd([0.12] * 6 + [0.9] * 3, classes=2, items=400)
    assert sorted(audit(None, y, source, item).rejected) == [6, 7, 8]
    result = audit(None, y, source, item, gold=dict(enumerate(truth[:35])))
    assert sorted(result.rejected) == list(range(6))
    assert (result.consensus["label"].sort_index() == truth).mean() > 0.95


@pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])
def test_gold_is_never_overruled_and_each_source_is_scored_on_it(task):
    _, y, source, item, truth = crowd([0.6, 0.8, 0.9, 0.95, 0.95])
    gold = pd.Series(truth[:40])
    gold[0] = (gold[0] + 1) % 3
    result = audit(None, y, source, item, task=task, gold=gold)
    np.testing.assert_allclose(result.consensus["label"][gold.index], gold, atol=1e-6)
    for each in result.sources:
        score = np.mean(y[source == each.source][:40] == gold)
        assert (each.gold_rows, each.gold_score) == (40, pytest.approx(score))


def test_gold_of_ones_and_zeros_fits_labels_that_are_true_and_false():
    _, y, source, item, truth = crowd([0.9] * 4, classes=2)
    result = audit(None, y == 1, source, item, gold=dict(enumerate(truth[:40])))
    assert result[0].gold_score == pytest.approx(np.mean(y[source == 0][:40] == truth[:40]))


def test_gold_that_is_no_amount_is_refused():
    _, y, source, item, _ = crowd([0.9] * 4)
    with pytest.raises(InputError, match="must be numbers"):
        audit(None, y, source, item, task="regression", gold={0: "high", 1: 2})


@pytest.mark.parametrize("answered", [400, 100])
def test_a_trusted_expert_gets_no_good_worker_rejected(answered):
    _, y, source, item, _ = crowd([1] + [0.85] * 6 + [0.33], items=400)
    rows = (source > 0) | (item < answered)
    assert audit(None, y[rows], source[rows], item[rows], trusted=[0]).rejected == [7]


def test_gold_for_no_item_of_the_table_is_refused():
    _, y, source, item, _ = crowd([0.9] * 4)
    with pytest.raises(InputError, match="among the items"):
        audit(None, y, source, item, gold={"7": 1})
