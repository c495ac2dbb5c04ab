"""Per-source sums equal a naive count, and do not depend on how the table is cut."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import crowd, logistic

from sourcevet import audit
from sourcevet._filter import sampling
from sourcevet._filter.answers import Voices, other_answers
from sourcevet._filter.classification import Classification
from sourcevet._filter.copies import counted_repeats
from sourcevet._filter.probes import Probes
from sourcevet._filter.regions import Regions
from sourcevet._filter.task import RISK_EDGES
from sourcevet._table import table
from sourcevet._table.encoding import Encoder


@settings(max_examples=20)
@given(st.integers(0, 10_000))
def test_each_probe_sums_the_rows_that_its_words_name(seed):
    rng, rows = np.random.default_rng(seed), 200
    source = rng.integers(4, size=rows)
    X = pd.DataFrame({"a": rng.integers(30, size=rows).astype(float)})
    X.loc[rng.random(rows) < 0.1, "a"] = np.nan
    X.loc[(source == 0) & (rng.random(rows) < 0.6), "a"] = 7
    encoder = Encoder.fit(X, {"a": "number"})
    regions = Regions.fit(encoder, encoder.encode(X), source, 1_000)
    probes = Probes(Classification(pd.Index(["no", "yes"]), 2), regions)
    miss, stray = rng.random((2, rows)) < 0.3
    risk, lean = rng.random(rows), rng.integers(2, size=rows)
    opinion = SimpleNamespace(
        expected=1 - lean, miss=miss, risk=risk, lean=lean, stray=stray, stray_risk=risk
    )
    sums = probes.of(probes.sums(source, 4, opinion, regions.bins(encoder.encode(X))))

    def naive(chosen, missed):
        columns = (np.ones(rows), missed, risk)
        return np.array([[c[chosen & (source == s)].sum() for s in range(4)] for c in columns])

    assert sums[:, :, 0] == pytest.approx(naive(np.ones(rows, dtype=bool), miss))
    assert sums[:, :, 3] == pytest.approx(naive(risk < RISK_EDGES[2], stray))
    assert sums[:, :, -1] == pytest.approx(naive((lean == 0) & (risk >= 0.3), miss))
    for index in np.flatnonzero(probes.family == "region"):
        where, _, side = probes.all[index].wording.partition(" and the other features point to ")
        chosen = X.eval(where.replace("is missing", "!= a").replace("is", "==")).to_numpy()
        if side:
            chosen = chosen & (lean == (side == "'yes'"))
        assert sums[:, :, index] == pytest.approx(naive(chosen, stray if side else miss))
    assert probes.shares.sum() + probes.shape_share == pytest.approx(1)


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=25))
def test_a_source_never_hears_its_own_answers(answers):
    item, source, label = np.array(answers).T
    voices = np.array([1.0, 2.0, 0.5])
    rows = SimpleNamespace(item=item.astype(np.uint64), source=source, target=label)
    task = Classification(pd.Index(range(3)), 3)
    heard = other_answers(task, rows, Voices(voices, np.zeros(3, dtype=bool))).toarray()
    for row, (own_item, own, _) in enumerate(answers):
        expected = np.zeros(3)
        for other_item, other, said in answers:
            if other_item == own_item and other != own:
                expected[said] += voices[other] / np.sum((item == own_item) & (source == other))
        assert heard[row] == pytest.approx(expected)


def test_even_repeats_count_once_and_heavy_ones_in_proportion():
    even = np.repeat(np.arange(10), 5)
    heavy = np.append(100 + np.arange(10), np.full(39, 100))
    counted = counted_repeats(np.append(even, heavy), np.repeat([0, 1], [50, 49]))
    assert (counted[:50].sum(), counted[50:].sum()) == (10, 9 + 20)


@pytest.mark.parametrize("shared", [False, True])
def test_blocks_threads_and_row_order_change_nothing(monkeypatch, shared):
    if shared:
        X, y, source, item, _ = crowd([0.4] + [0.9] * 7, items=500)
    else:
        (X, y, source), item = logistic(8, 500), None
        y = y ^ (source == 0)
    monkeypatch.setattr(sampling, "MOST_ROWS", 2_000)
    whole = audit(X, y, source, item, n_jobs=1)
    monkeypatch.setattr(table, "MOST_BLOCK_ROWS", 1_000)
    order = np.random.default_rng(0).permutation(len(y))
    cut = audit(X[order], y[order], source[order], None if item is None else item[order], n_jobs=2)
    assert whole.rejected == [0]
    pd.testing.assert_frame_equal(cut.to_frame(), whole.to_frame(), atol=2e-3)
    assert {order[each.row] for each in cut[0].examples} == {e.row for e in whole[0].examples}


def test_sources_outside_the_sample_are_judged_too(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 2_000)
    X, y, source = logistic(100, 100)
    assert sorted(audit(X, y ^ (source % 5 == 0), source).rejected) == list(range(0, 100, 5))
