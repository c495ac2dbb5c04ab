"""What the accepted rows teach, for each kind of label and of table."""

import numpy as np
import pandas as pd
import pytest
from gate.deliveries import checked, delivery, faults, inverted, people
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import sourcevet
from sourcevet import InputError
from sourcevet._table import sampling

NEW = delivery()


@pytest.mark.parametrize("task", ["classification", "regression", "ordinal", "multilabel"])
def test_a_single_source_teaches_every_task(task):
    old, new = (each.drop(columns="vendor") for each in (people(900, 0, task), delivery(task=task)))
    result = checked(new, old, task=task)
    assert result.passed
    assert result.audit is None
    assert not checked(new.assign(label=np.roll(new.label, 1)), old, task=task).passed


def test_amounts_that_are_shifted_or_stand_for_none_are_stopped():
    old, new = people(900, task="regression"), delivery(task="regression")
    ((finding, _),) = checked(new.assign(label=new.label + 15), old).reasons
    assert finding.numbers["offset"] == pytest.approx(15, abs=2)
    coded = new.assign(label=new.label.mask(new.index < 40, -999))
    assert faults(checked(coded, old)) == [("blank_labels", ())]


def test_a_known_source_may_not_move_its_grades_though_a_new_one_may_be_lenient():
    old, new = people(900, task="ordinal"), delivery(task="ordinal")
    raised = new.assign(label=(new.label + 1).clip(upper=4))
    ((finding, _),) = checked(raised, old, task="ordinal").reasons
    assert finding.numbers["offset"] == pytest.approx(1, abs=0.25)
    assert checked(raised.assign(vendor="new"), old, task="ordinal").passed


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("classes", [False, True])
def test_pooled_sites_with_levels_of_their_own_pass_unless_their_labels_are_wrong(classes, named):
    rng, site = np.random.default_rng(0), np.arange(4_200) % 6
    X, new = rng.normal(size=(4_200, 3)), np.arange(4_200) >= 3_000
    y = X[:, 0] + 0.5 * (site - 2.5) + rng.normal(0, 0.4, 4_200)
    y = y > 0 if classes else y
    given = {"against": (X[~new], y[~new], site[~new]), "sources": site[new] if named else None}
    assert sourcevet.check(X[new], y[new], **given).passed
    assert not sourcevet.check(X[new], rng.permutation(y[new]), **given).passed


def test_columns_that_grow_with_time_are_no_fault():
    def dated(rows, start):
        days = start + rows.index // 30
        when = {"day": pd.to_datetime(days, unit="D"), "total": 1.5 * (30 * start + rows.index)}
        return rows.assign(**when, week=days // 7)

    old = dated(people(900), 20_000)
    new = dated(NEW, 20_040)
    assert faults(checked(new, old, times=old.day)) == []
    undated = new.assign(day=new.day.mask(new.index % 5 == 0, pd.Timestamp(0)))
    assert faults(checked(undated, old)) == [("stand_in", ("day",))]


def test_a_bad_period_does_not_teach(accepted):
    spoiled = (accepted.vendor == "v3") & (accepted.index > 900)
    old = accepted.assign(label=accepted.label.mask(spoiled, inverted(accepted.label)))
    result = checked(NEW, old, times=old.index)
    assert result.passed
    assert list(result.audit.lapsed) == ["v3"]


def test_an_old_bad_source_neither_stops_nor_excuses_a_delivery(accepted):
    old = accepted.assign(
        label=accepted.label.mask(accepted.vendor == "v3", inverted(accepted.label)),
        age=accepted.age.mask((accepted.vendor == "v1") & (accepted.index % 5 == 0), -1),
    )
    result = checked(NEW, old)
    assert result.passed
    assert list(result.audit.rejected) == ["v3"]
    assert not checked(NEW.assign(label=inverted(NEW.label)), old).passed
    coded = NEW.assign(age=NEW.age.mask(NEW.index % 5 == 0, -1))
    assert faults(checked(coded, old)) == [("stand_in", ("age",))]


def test_what_honest_sources_do_is_no_fault(accepted):
    old = accepted.assign(
        height=accepted.height.mask(accepted.vendor == "v0"),
        city=accepted.vendor + accepted.city,
        month=accepted.index // 300,
    )
    assert checked(NEW.assign(height=np.nan, city="v9" + NEW.city, month=6), old).passed


def test_a_large_table_is_learned_from_a_sample_and_searched_whole(accepted, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 900)
    result = checked(accepted[:200], accepted)
    assert (result.reasons[0][0].kind, result.reasons[0][0].rows) == ("sent_before", 200)
    assert result.audit.rows < 1_000
    for found in result.audit.sources:
        assert {accepted.vendor[each.row] for each in found.examples} == {found.source}


def answers(items, workers):
    rng = np.random.default_rng(items.start + len(workers))
    rows = pd.merge(pd.DataFrame({"item": items}), pd.DataFrame({"vendor": workers}), "cross")
    slip = rng.random(len(rows)) < 0.2
    return rows.assign(label=np.where(slip, rng.integers(0, 3, len(rows)), rows["item"] % 3))


def test_shared_items_need_no_features():
    old = answers(range(200), list("abcde"))
    newcomer, batch = answers(range(100), ["f"]), answers(range(200, 280), list("abf"))
    for new in (newcomer, batch):
        assert checked(new, old).passed
        shuffled = new.assign(label=np.random.default_rng(0).permutation(new.label))
        assert not checked(shuffled, old).passed
    assert faults(checked(old[:100], old)) == [("sent_before", ())]
    alone = checked(answers(range(200, 300), ["a"]), old)
    assert alone.passed
    assert alone.unchecked


def test_arrays_sparse_matrices_texts_and_the_users_estimator():
    rng = np.random.default_rng(0)
    X = rng.poisson(1, (900, 6)) * rng.random((900, 6))
    y = 1 * (X[:, 0] > X[:, 1])
    words = ["dull and slow", "warm and witty"]
    texts = np.array([f"{words[label]} film number {n}" for n, label in enumerate(y)])
    own = {"reference": LogisticRegression()}
    for features, options in ((X, own), (sparse.csr_array(X), {}), (texts, {})):
        old = features[:700], y[:700]
        assert sourcevet.check(features[700:], y[700:], against=old, **options).passed
        assert not sourcevet.check(features[700:], 1 - y[700:], against=old, **options).passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": NEW}, "must be the accepted rows"),
        ({"against": (NEW[:0], NEW.label[:0])}, "No accepted row"),
        ({"items": NEW.index}, "for both"),
        ({"reference": NEW.label}, "must be an estimator"),
        ({"trusted": "v9"}, "not among the sources"),
        ({"delta": 2}, "delta"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    given = {"against": (NEW[["age"]], NEW.label)} | options
    with pytest.raises(InputError, match=message):
        sourcevet.check(NEW[["age"]], NEW.label, **given)
