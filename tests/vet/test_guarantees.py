"""False accusations by seeded simulation, and what must not change the result."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest
from simulated import finding, logistic, quantities, some, verdicts
from sklearn.datasets import load_wine
from threadpoolctl import threadpool_info, threadpool_limits

from sourcevet import audit
from sourcevet._table import sampling, table


def test_clean_sources_of_very_unequal_size_are_rarely_rejected():
    accused = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, y, _ = logistic(1, 2000, seed, intercepts=[0, -5][seed % 2])
        shares = rng.lognormal(0, 1.5, [3, 8, 40, 200][seed // 2 % 4])
        source = rng.choice(len(shares), len(y), p=shares / shares.sum())
        source[:3] = range(3)
        accused += bool(audit(X, y, source, random_state=seed).rejected)
    assert accused <= 0.05 * 40


def test_the_search_over_periods_rarely_accuses_a_clean_source():
    accused = 0
    for seed in range(20):
        X, y, source = (logistic, quantities)[seed % 2](6, 150, seed)
        times = np.random.default_rng([seed, 1]).random(len(y))
        accused += not audit(X, y, source, times=times).keep.all()
    assert accused <= 0.05 * 20


def test_the_interval_covers_the_quality_of_sources_that_are_alike():
    X, y, source = logistic(200, 50)
    result = audit(X, y, source)
    table = result.to_frame()
    covered = (table["quality_low"] <= result.typical_quality) & (
        result.typical_quality <= table["quality_high"]
    )
    assert covered.mean() >= 0.92
    assert (table["quality_high"] - table["quality_low"]).mean() < 0.25


def test_the_same_seed_gives_the_same_answer():
    X, y, source = logistic()
    y = y ^ some(source < 3, 0.12)
    assert (
        audit(X, y, source, random_state=5).to_json()
        == audit(X, y, source, random_state=5).to_json()
    )


def test_renaming_sources_and_classes_changes_nothing():
    X, y = load_wine(return_X_y=True)
    source = np.arange(len(y)) % 7
    y = np.where(some(source < 2, 0.45), (y + 1) % 3, y)  # close calls
    names = np.array(list("qzaMb7_"))
    plain = audit(X, y, source).to_frame()
    renamed = audit(X, np.array(["z", "m", "a"])[y], names[source]).to_frame()
    columns = ["verdict", "quality", "detectable"]
    expected = plain[columns].set_axis(pd.Index(names[plain.index], name="source"))
    pd.testing.assert_frame_equal(renamed[columns].sort_index(), expected.sort_index())
    assert "rejected" in set(plain["verdict"])


def test_columns_that_name_the_source_or_row_hide_nobody_and_accuse_nobody():
    X, y, source = logistic(rows=400)
    rng, row = np.random.default_rng(0), np.arange(len(y))
    ids = {
        "vendor": [f"v{each}" for each in source],
        "number": 7 * source,
        "blurred": source + rng.normal(0, 0.1, len(y)),
        "batch": row // 100,
        "row": rng.permutation(row),
        "key": [f"k{each}" for each in row],
        "time": pd.Timestamp("2024") + pd.to_timedelta(row, "h"),
    }
    y = y ^ (source == 0) ^ some(source == 1, 0.25)
    result = audit(pd.DataFrame(X).assign(**ids), y, source)
    assert {name for name, kind in result.columns.items() if kind == "ignored"} == set(ids)
    assert verdicts(result) == {s: "rejected" if s < 2 else "trusted" for s in range(10)}


def test_a_real_feature_that_sorts_the_sources_stays():
    X, y, _ = logistic(1, 4000)
    result = audit(X, y, np.argsort(np.argsort(X[:, 0])) // 1000)
    assert result.columns["x0"] == "number"
    assert result.rejected == []


def test_rows_drawn_again_and_again_accuse_nobody():
    X, y, _ = logistic(1, 1000)
    drawn = np.repeat(np.arange(1000), 20)
    result = audit(X[drawn], y[drawn], drawn % 20)
    assert result.rejected == []
    assert finding(result, "repeated_rows").rows == pytest.approx(19_000, rel=0.02)


def spoiled():
    X, y, source = logistic(8, 1000)
    return X, y ^ (source == 0) ^ some(source == 1, 0.08), source


def test_a_sample_finds_what_the_whole_table_does(monkeypatch):
    whole = audit(*spoiled())
    monkeypatch.setattr(sampling, "MOST_ROWS", 3_000)
    sampled = audit(*spoiled())
    assert 0 in sampled.rejected
    assert sampled.keep[2000:].all()
    assert 0 < np.abs(sampled.doubt - whole.doubt).mean() < 0.02
    assert np.abs(sampled.weights - whole.weights)[2000:].mean() < 0.01


def test_neither_the_blocks_nor_the_cores_change_anything(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 3_000)
    one = audit(*spoiled(), n_jobs=1)
    monkeypatch.setattr(table, "MOST_BLOCK_ROWS", 1_300)
    many = audit(*spoiled(), n_jobs=2)
    assert verdicts(many) == verdicts(one)
    np.testing.assert_allclose(many.weights, one.weights, atol=1e-3)
    np.testing.assert_allclose(many.doubt, one.doubt, atol=1e-3)
    for source in one.sources:
        assert source.examples
        assert many[source.source].examples == source.examples


def test_audits_that_overlap_give_back_the_blas_threads():
    entered, ended = [Event(), Event()], Event()

    def work(index, awaited):
        def pause(*_):
            entered[index].set()
            assert awaited.wait(60)

        audit(*logistic(3, 50), progress=pause)
        ended.set()

    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    # The second starts inside the first and ends after it, so it saw only the first one's limit.
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before, first = threads(), pool.submit(work, 0, entered[1])
        assert entered[0].wait(60)
        pool.submit(work, 1, ended).result()
        first.result()
        assert threads() == before
