import json
from itertools import combinations
from math import comb, log, sqrt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sourcevet import Audit, InputError, NoMajorityError, pac

CONSTANTS = pac.Finite([lambda X: np.zeros(len(X)), lambda X: np.ones(len(X))])


def coins(shares, sizes):
    """Sources whose labels hold these shares of ones, so discrepancies are gaps between shares."""
    sizes = np.broadcast_to(sizes, len(shares))
    y = np.concatenate([np.arange(m) < round(p * m) for p, m in zip(shares, sizes, strict=True)])
    return np.zeros((len(y), 1)), y * 1, np.repeat(np.arange(len(shares)), sizes)


def vendors(rows=1000, inverted=("d",)):
    rng = np.random.default_rng(0)
    sources = np.tile(list("abcde"), rows)
    X = pd.DataFrame({"age": rng.integers(18, 80, len(sources)), "noise": rng.random(len(sources))})
    old = (X["age"] > 50) ^ (rng.random(len(X)) < 0.1) ^ np.isin(sources, inverted)
    return X, np.where(old, "old", "young"), sources


SOURCES = st.lists(
    st.tuples(st.sampled_from([0, 0.1, 0.2, 0.3, 0.5, 1]), st.sampled_from([10, 100, 500])),
    min_size=3,
    max_size=8,
)


@given(SOURCES)
def test_algorithm_1_equals_its_pseudocode(drawn):
    shares, sizes = zip(*drawn, strict=True)
    n = len(drawn)
    s = [sqrt(log(2 * 2 / (0.05 / (2 * n))) / (2 * m)) for m in sizes]
    votes = [
        sum(abs(shares[i] - shares[j]) <= s[i] + s[j] for j in range(n) if j != i) for i in range(n)
    ]
    found = pac.filter_sources(*coins(shares, sizes), CONSTANTS)
    assert found.thresholds == pytest.approx(np.add.outer(s, s))
    assert found.to_frame()["votes"].tolist() == votes
    assert found.trusted == [i for i in range(n) if votes[i] >= n // 2]


def test_algorithm_2_weights_trusted_sources_equally():
    # Most rows say 0, but the mean of the trusted sources says 1.
    found = pac.learn(*coins([0.48, 0.55, 0.55, 0, 0.55], [9000, 200, 200, 9000, 200]), CONSTANTS)
    assert found.selection.rejected == [3]
    assert found.rule.index == 1
    assert found.certificate.empirical_risk == pytest.approx((0.52 + 3 * 0.45) / 4)


@pytest.mark.parametrize(("adversary", "pools"), [("fixed_set", 1), ("flexible_set", comb(7, 5))])
@pytest.mark.parametrize("rate", [pac.Hoeffding(2), pac.VC(1)])
def test_the_certificate_states_theorem_1(adversary, pools, rate):
    table = coins([0.2] * 7, 400)
    found = pac.learn(*table, CONSTANTS, rate=rate, corrupt=2, adversary=adversary).certificate
    expected = 2 * rate(5 * 400, 0.025 / pools) + 6 * 2 / 7 * rate(400, 0.05 / 14)
    assert found.theorem_bound == pytest.approx(expected)
    assert found.excess_risk == pytest.approx(sum(found.terms.values()))
    assert pac.Certificate.from_dict(json.loads(json.dumps(found.to_dict()))) == found
    assert "At least 5 of the 7 sources are clean" in repr(found)


@settings(max_examples=60)
@given(SOURCES)
def test_the_certificate_covers_every_truth_that_the_proofs_event_allows(drawn):
    shares, sizes = map(np.array, zip(*drawn, strict=True))
    try:
        found = pac.learn(*coins(shares, sizes), CONSTANTS, adversary="fixed_set")
    except NoMajorityError:
        return
    certificate, radii = found.certificate, found.selection.radii
    assert certificate.excess_risk <= certificate.theorem_bound + 1e-12
    k, truths = len(drawn) // 2 + 1, np.linspace(0, 1, 201)
    for clean in map(list, combinations(range(len(drawn)), k)):
        pooled = sqrt(log(4 / 0.025) * np.sum(1 / sizes[clean]) / (2 * k**2))
        allowed = (np.abs(truths[:, None] - shares[clean]) <= radii[clean]).all(axis=1)
        allowed &= np.abs(truths - shares[clean].mean()) <= pooled
        strays = np.abs(truths[allowed] - shares[found.selection.passed].mean())
        assert (2 * strays <= certificate.excess_risk + 1e-12).all()


@pytest.mark.parametrize("adversary", ["fixed_set", "flexible_set"])
def test_the_rademacher_certificate_shrinks_with_the_clean_pool(adversary):
    rate = pac.Rademacher(cap=False, random_state=0)
    found = pac.learn(*vendors(), rate=rate, corrupt=1, adversary=adversary)
    pools = 5 if adversary == "flexible_set" else 1
    slack = sqrt(log(4 * pools / 0.025) / (2 * 4000))
    complexity = (found.certificate.theorem_terms["sampling"] - 6 * slack) / 4
    assert 0.01 < complexity < sqrt(2 * log(4 * 4000) / 4000) / 2  # Massart's lemma
    assert found.selection.rejected == ["d"]
    assert "random signs" in found.certificate.assumptions[-1]


def test_there_is_no_certificate_where_its_assumptions_are_refuted():
    too_many = pac.learn(*vendors(inverted=("d", "e")), corrupt=1).certificate
    repeated = pac.learn(*vendors(), items=np.arange(5000) // 5).certificate
    assert too_many.excess_risk is repeated.risk_bound is None
    assert "contradicts the assumption" in too_many.summary
    assert "more than once" in repeated.summary
    assert not pac.learn(*vendors(), items=np.arange(5000)).certificate.vacuous


def test_the_audit_names_the_source_and_its_evidence():
    X, y, sources = vendors()
    y = y.astype(object)
    y[:2], sources[2] = None, ""
    stages = []
    found = pac.audit(X, y, sources, progress=lambda *step: stages.append(step))
    assert (found.method, found.rejected, found.classes) == ("exact", ["d"], ("old", "young"))
    assert (found.missing_labels, found.missing_sources) == (2, 1)
    assert (found.keep == ((sources != "d") & (np.arange(5000) > 2))).all()
    assert stages[-1][1:] == (2, 2)
    worst = found.sources[0]
    assert "Agrees with 0 of 4" in worst.evidence
    assert "'young' where age is at most 50" in worst.evidence
    assert worst.quality_low < 0.1 < worst.quality_high
    assert sum(each.rows for each in worst.confusions) == round(1000 * (1 - worst.quality))
    assert worst.examples
    assert all(
        sources[row] == "d" and y[row] == given != rule for row, given, rule in worst.examples
    )
    assert Audit.from_json(found.to_json()).sources == found.sources


@pytest.mark.parametrize(("times", "rejected"), [(0.7, []), (1.3, ["a"])])
def test_detectable_is_about_the_share_that_gets_a_source_rejected(times, rejected):
    X, y, sources = vendors(inverted=())
    share = times * pac.audit(X, y, sources)["a"].detectable
    flip = (sources == "a") & (np.arange(len(y)) < share * len(y))
    assert pac.audit(X, (y == "old") ^ flip, sources).rejected == rejected


def test_small_sources_are_unchecked_and_the_certificate_is_vacuous():
    found = pac.learn(*vendors(rows=8))
    assert {each.verdict for each in found.audit.sources} == {"unchecked"}
    assert any("could not have rejected anyone" in note for note in found.audit.notes)
    assert found.certificate.vacuous
    assert "vacuous" in found.certificate.summary
    assert "could not have rejected anyone" in found.certificate.summary


def test_labels_that_no_rule_predicts_are_unchecked():
    X, y, sources = vendors()
    found = pac.audit(X[["noise"]], y, sources)
    assert {each.verdict for each in found.sources} == {"unchecked"}
    assert any("could not have rejected anyone for wrong labels" in note for note in found.notes)


def test_without_a_majority_the_camps_are_named_and_nothing_is_kept():
    with pytest.raises(NoMajorityError, match="camps") as error:
        pac.audit(*coins([0.1, 0.9, 0.1, 0.9], 300))
    assert error.value.audit.camps == ((0, 2), (1, 3))
    assert not error.value.audit.keep.any()


def test_a_column_that_tells_all_sources_apart_is_named():
    X, _, sources = vendors()
    with pytest.raises(NoMajorityError) as error:
        pac.audit(X.assign(batch=sources), X["age"] > 70, sources, kinds={"batch": "category"})
    assert any("where batch is" in note for note in error.value.audit.notes)


def sorted_and_numbered(rows=9_000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=rows)})
    X["y"] = X["size"] + 0.5 * rng.normal(size=rows) > 0
    X = X.sort_values("y").assign(line=np.arange(rows))
    return X[["size", "line"]], X["y"], rng.integers(0, 3, rows)


def test_stumps_do_not_read_a_row_counter():
    found = pac.learn(*sorted_and_numbered())
    assert found.rule.column == "size"
    assert found.certificate.risk_bound > np.arctan(0.5) / np.pi  # the least risk of any rule
    assert "column_counts_rows" in [each.kind for each in found.audit.findings]


def test_the_users_own_rule_gets_no_certificate_if_it_reads_one():
    rules = [lambda X: X["size"] > 0, lambda X: X["line"] > 4_500]
    assert pac.learn(*sorted_and_numbered(), pac.Finite(rules[:1])).certificate.reason is None
    assert "'line'" in pac.learn(*sorted_and_numbered(), pac.Finite(rules)).certificate.reason


@pytest.mark.parametrize("within_sources", [True, False])
def test_copies_are_not_independent_draws(within_sources):
    X, y, sources = sorted_and_numbered(600)
    rows = np.tile(np.arange(600), 3)
    sources = sources[rows] if within_sources else np.repeat([0, 1, 2], 600)
    assert "copies" in pac.learn(X[["size"]].iloc[rows], y.iloc[rows], sources).certificate.reason


def test_a_tiny_source_that_agrees_with_all_is_no_majority():
    table = coins([0, 0.5, 1, 1], [900, 900, 900, 1])
    assert pac.filter_sources(*table).trusted == [3]
    with pytest.raises(NoMajorityError):
        pac.learn(*table)


def test_kept_sources_that_contradict_each_other_are_reported():
    found = pac.audit(*coins([0.1, 0.1, 0.9, 0.9, 1], [900, 900, 900, 900, 1]))
    assert any("contradict each other (0, 1, 2 and 3)" in note for note in found.notes)


def test_renaming_changes_nothing():
    X, y, sources = vendors()
    renamed = pac.audit(X, np.where(y == "old", 9, -1), [200 - ord(each) for each in sources])
    assert renamed.rejected == [100]
    assert [s.quality for s in renamed.sources] == [
        s.quality for s in pac.audit(X, y, sources).sources
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sources": None}, "`sources` is missing"),
        ({"sources": [0, 1] * 3}, "at least 3 sources"),
        ({"y": [1] * 6}, "only one class"),
        ({"y": [None] * 6}, "No row has both"),
        ({"delta": 0}, "between 0 and 1"),
        ({"corrupt": 2}, "at most 1 may be corrupt"),
        ({"adversary": "weak"}, "'fixed_set' or 'flexible_set'"),
        ({"rate": "vc"}, "must be a rate"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(InputError, match=message):
        pac.learn(**{"X": np.eye(6), "y": [0, 1] * 3, "sources": [0, 1, 2] * 2} | change)


def test_stumps_reject_two_inverted_sources_of_five_on_adult(shared_data):
    X = pd.read_csv(shared_data / "adult" / "data.csv.gz")
    y, sources = X.pop("label"), np.random.default_rng(0).permutation(len(X)) % 5
    y = y.where(sources < 3, y.map({"<=50K": ">50K", ">50K": "<=50K"}))
    found = pac.learn(X, y, sources)
    assert sorted(found.audit.rejected) == [3, 4]
    test = pd.read_csv(shared_data / "adult" / "test.csv.gz")
    assert (found.rule.predict(test) != test["label"]).mean() < found.certificate.risk_bound < 0.25
