"""The consensus of tag sets, against Bayes' rule and simulations whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from crowd import crowds
from crowd.crowds import fit, infer, with_gold
from scipy import sparse
from scipy.special import expit

from sourcevet._crowd.dependence import Dependence
from sourcevet._crowd.tally import Tally
from sourcevet._tasks.tags import MOST_COMMON

pytestmark = pytest.mark.filterwarnings("error")


def given(source, item, marks):
    return crowds.given(source, item, sparse.csr_array(marks))


def crowd(flips, each=4, items=800, tags=6):
    """Source s gets each tag wrong with chance `flips[s]`."""
    rng = np.random.default_rng(0)
    truth, item = rng.random((items, tags)) < 0.3, np.repeat(range(items), each)
    source = rng.random((items, 10)).argsort()[:, :each].ravel()
    wrong = rng.random((len(item), tags)) < np.broadcast_to(flips, 10)[source, None]
    return given(source, item, truth[item] ^ wrong), truth, rng


def accuracy(answers, truth, **options):
    return np.mean(infer(answers, **options).label.toarray() == truth)


def test_the_consensus_beats_a_vote_and_knows_how_sure_it_is():
    flips = np.linspace(0.02, 0.45, 10)
    answers, truth, _ = crowd(flips, each=5)
    found = infer(answers)
    exact = (found.label.toarray() == truth).all(axis=1).mean()
    vote = answers.target.toarray().reshape(-1, 5, 6).mean(axis=1) > 0.5
    assert exact > (vote == truth).all(axis=1).mean() + 0.1
    assert found.confidence.mean() == pytest.approx(exact, abs=0.05)
    assert pd.Series(found.doubt).groupby(answers.source).mean().corr(pd.Series(flips)) > 0.95


def test_others_follow_bayes_rule_without_the_source():
    answers, _, _ = crowd(0.2, items=30)
    model, marks = replace(fit(answers), dependence=Dependence(0)), answers.target.toarray()
    repeated = np.r_[range(len(marks)), 0]
    found = model.infer(given(answers.source[repeated], answers.item[repeated], marks[repeated]))
    for row, (source, item) in enumerate(zip(answers.source, answers.item, strict=True)):
        rest = (answers.item == item) & (answers.source != source)
        either = (each[answers.source[rest]] for each in (rates(model), rates(model, False)))
        odds = np.where(marks[rest, :, None], *either).prod(axis=0)
        odds *= model.law.shares[:6, 0]
        assert found.others[row] == pytest.approx(odds[:, 1] / odds.sum(axis=1), abs=1e-4)


def rates(model, giving=True):
    """By source, tag and truth, the chance of `giving` the tag, or of leaving it out."""
    both = np.repeat([[True] * 6, [False] * 6], 10, axis=0)
    votes = model.kind.split(given([*range(10)] * 2, [0] * 10 + [1] * 10, both))
    logs = model.law.table(Tally.of(votes, model.voice)).logs
    return np.exp(logs).reshape(6, 10, 2, 2)[:, :, int(giving)].transpose(1, 0, 2)


def test_many_small_sources_show_that_they_miss_and_do_not_invent():
    rng = np.random.default_rng(0)
    truth, (source, item) = rng.random((600, 8)) < 0.15, crowds.dealt(rng, 600, 300, 3)
    marks = truth[item] & (rng.random((1800, 8)) < 0.7)
    found = infer(given(source, item, marks))
    exact = (found.label.toarray() == truth).all(axis=1).mean()
    vote = marks.reshape(-1, 3, 8).mean(axis=1) > 0.5
    assert exact > (vote == truth).all(axis=1).mean() + 0.05
    assert found.confidence.mean() == pytest.approx(exact, abs=0.05)


def test_a_source_that_never_gives_one_tag_keeps_its_say_on_the_rest():
    answers, _, _ = crowd(0.05)
    marks = answers.target.toarray()
    marks[answers.source == 0, 2] = False
    recall = rates(fit(replace(answers, target=sparse.csr_array(marks))))[0, :, 1]
    assert recall[2] < 0.15 < 0.85 < np.delete(recall, 2).min()


@pytest.mark.parametrize("known", ["gold", "trusted"])
def test_what_is_known_outweighs_a_wrong_majority(known):
    answers, truth, _ = crowd([0.85] * 7 + [0.1] * 3, each=10, items=300)
    assert accuracy(answers, truth) < 0.1
    if known == "gold":
        answers = with_gold(answers, sparse.csr_array(truth), 20)
    assert accuracy(answers, truth, trusted=[9] if known == "trusted" else []) > 0.98


def test_features_help_as_far_as_they_are_right():
    answers, truth, rng = crowd(0.15, each=3)
    noise = rng.normal(0, 10, truth.shape)
    good, useless = (replace(answers, prior=expit(z)) for z in (noise / 5 + 5 * truth - 2.5, noise))
    assert accuracy(good, truth) > accuracy(answers, truth) + 0.015
    assert accuracy(useless, truth) > accuracy(answers, truth) - 0.005


def keywords():
    """Each item has one of 5,000 keywords. Source 0 types at random, and the rest seldom do."""
    answers, _, rng = crowd(0, items=500)
    truth, rows = rng.integers(0, 5000, 500), len(answers.item)
    careful = (answers.source > 0) & (rng.random(rows) < 0.8)
    word = np.where(careful, truth[answers.item], rng.integers(0, 5000, rows))
    marks = sparse.csr_array((np.ones(rows, bool), (range(rows), word)), shape=(rows, 5000))
    return given(answers.source, answers.item, marks), truth


def test_free_keywords_have_a_consensus_and_a_spammer_ranks_last():
    answers, truth = keywords()
    found = infer(answers)
    assert found.others.shape == (2000, MOST_COMMON)
    assert found.label[np.arange(500), truth].mean() > 0.9
    assert found.label.sum() < 520
    doubt = pd.Series(found.doubt).groupby(answers.source).mean()
    assert doubt[0] > 0.95 > 0.35 > doubt[1:].max()


def test_gold_stands_even_where_nobody_gave_it():
    gold = sparse.csr_array(([True, True], ([0, 0], [3, 4999])), shape=(2, 5000))
    answers = replace(keywords()[0], gold_items=np.array([7, 2]), gold=gold)
    found = infer(answers)
    assert (found.label[[7, 2]] != gold).nnz == 0
    assert found.confidence[[7, 2]].tolist() == [1, 1]
    assert found.doubt[np.isin(answers.item, [7, 2])].min() == 1


@pytest.mark.parametrize("each", [1, 2, 3])
@pytest.mark.parametrize("tags", [1, 6, 60])
def test_unanimous_answers_are_the_consensus(tags, each):
    answers, truth, _ = crowd(0, each, items=100, tags=tags)
    found = infer(answers)
    assert np.array_equal(found.label.toarray(), truth)
    assert found.doubt.mean() < 0.2 / each


def test_near_copies_share_a_vote():
    answers, truth, rng = crowd(0.08, each=10)
    marks, copied = answers.target.toarray(), answers.source < 6
    judge = truth ^ (rng.random(truth.shape) < 0.15)
    marks[copied] = judge[answers.item[copied]] ^ (rng.random(marks[copied].shape) < 0.003)
    assert accuracy(given(answers.source, answers.item, marks), truth) > 0.97


def test_stray_tags_do_not_pass_for_ones_that_most_sources_missed():
    rng = np.random.default_rng(0)
    truth, (source, item) = rng.random((600, 4)) < 0.02, crowds.dealt(rng, 600, 150, 9)
    marks = rng.random((len(item), 4)) < np.where(truth[item], 0.65, 0.125)
    vote = marks.reshape(-1, 9, 4).mean(axis=1) > 0.5
    assert accuracy(given(source, item, marks), truth) > np.mean(vote == truth) - 0.01
