"""Parquet read through Dask, on threads, against the same files read whole."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from dask_input.tables import assert_agree, make

from sourcevet import InputError, audit, files
from sourcevet.files import _dask_files, _limits, _partitioned, _recipe

NAMES = {"label": "label", "source": "who"}


@pytest.fixture(autouse=True)
def small_partitions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_dask_files, "PARTITION_BYTES", 10_000)
    (tmp_path / "in").mkdir()


def table(rows=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "who": np.repeat(["007", "7", "NA", "b"], rows // 4),
            "x": rng.normal(size=rows),
            "typed": [f"{value:.2f}".replace(".", ",") for value in rng.normal(size=rows)],
            "colour": ["red", "blue"] * (rows // 2 - 40) + ["RED ", "?"] * 40,
            "day": pd.date_range("2024-01-01", periods=rows),
            "vector": list(rng.normal(size=(rows, 2))),
            "item": np.arange(rows) % 200,
            "label": ["YES ", "No"] * 70 + ["?", "no"] + ["yes", "no"] * (rows // 2 - 71),
        }
    )


def assert_read_alike(path="in", **options):
    lazy, whole = files.read_partitioned(path, **options), files.read_sources(path, **options)
    assert lazy.X.npartitions > 3
    pd.testing.assert_frame_equal(lazy.X.compute(), whole.X)
    for name in ("y", "sources", "items"):
        if getattr(whole, name) is not None:
            pd.testing.assert_series_equal(getattr(lazy, name).compute(), getattr(whole, name))
    assert (lazy.summary(), sorted(lazy.notes)) == (whole.summary(), sorted(whole.notes))
    wanted = [599, 0, 131, 131, 300]
    assert lazy.rows(wanted).astype(str).equals(whole.rows(wanted).astype(str))
    return lazy, whole


def test_one_file_with_many_row_groups():
    table().to_parquet("in/all.parquet", row_group_size=70)
    assert_read_alike(**NAMES, item="item", kinds={"x": "category"}, ignore=["day"])


def test_hive_folders():
    table().to_parquet("in", partition_cols=["who"])
    lazy, _ = assert_read_alike(**NAMES)
    assert lazy.source_ids == ["007", "7", "NA", "b"]


def test_one_file_a_source_with_columns_that_differ(tmp_path):
    for who, rows in table().groupby("who"):
        rows = rows.drop(columns="who")
        if who == "7":
            rows = rows.iloc[:, ::-1].astype({"item": str}).assign(extra=1)
            rows = rows.rename(columns={"colour": "Colour "})
        rows.to_parquet(f"in/{who}.parquet", index=False)
    (tmp_path / "in" / "readme.txt").write_text("Hello")
    lazy, whole = assert_read_alike(label="label", item="item")
    assert lazy.write_kept(lazy.sources != "NA", "kept.parquet") == 450
    kept, expected = pq.read_table("kept.parquet").to_pandas(), whole.kept(whole.sources != "NA")
    assert list(kept.columns) == list(expected.columns)
    for name in ("source", "label", "colour", "x"):
        assert kept[name].tolist() == expected[name].tolist()
    assert kept["item"].tolist() == list(map(str, expected["item"]))


def test_another_coding_is_refused_until_it_is_mapped():
    rows = table()
    rows.loc[rows["who"] == "b", "label"] = ["Y", "N"] * 75
    rows.to_parquet("in/all.parquet", row_group_size=140)
    with pytest.raises(InputError, match="'N': 'no', 'Y': 'yes'"):
        files.read_partitioned("in", **NAMES)
    assert_read_alike(**NAMES, map_labels={"Y": "yes"}, map_labels_in={"b": {"N": "no"}})
    with pytest.raises(InputError, match="no source 'c' to map"):
        files.read_partitioned("in", **NAMES, map_labels_in={"c": {"N": "no"}})


@pytest.mark.parametrize("most", [10, 10_000])
def test_amounts(monkeypatch, most):
    monkeypatch.setattr(_recipe, "MOST_SPELLINGS", most)
    table().assign(label=lambda rows: (rows["x"] * 2).mask(rows["item"] < 9, -999)).to_parquet(
        "in/all.parquet", row_group_size=140
    )
    assert assert_read_alike(**NAMES)[0].task == "regression"


def test_classes_outside_the_sample_are_known(monkeypatch):
    monkeypatch.setattr(_partitioned, "SAMPLE_ROWS", 60)
    table().assign(label=np.arange(600) % 50).to_parquet("in/all.parquet", row_group_size=140)
    lazy = files.read_partitioned("in", **NAMES, task="classification")
    assert lazy.y.compute().tolist() == (np.arange(600) % 50).tolist()


def test_gold_times_weights_and_the_queue_are_as_in_memory(tmp_path):
    rows = table().assign(known=lambda t: np.where(t["item"] % 50 == 7, "no", None))
    for at in range(12):  # brackets are no pattern
        rows[at * 50 : at * 50 + 50].to_parquet(f"in/part[{at:02}].parquet")
    rows[:0].to_parquet("in/part[12].parquet")
    rows.to_parquet("whole.parquet")
    (tmp_path / "gold.csv").write_text("item,gold\n3,yes\n199,no\n")
    options = NAMES | {"item": "item", "time": "day"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_partitioned, "SAMPLE_ROWS", 10)
        for gold in ("gold.csv", "known"):
            lazy = files.read_partitioned("in", **options, gold=gold)
            whole = files.read_sources("whole.parquet", **options, gold=gold)
            assert lazy.gold.to_dict() == whole.gold.to_dict()
    pd.testing.assert_series_equal(lazy.times.compute(), whole.times)
    assert lazy.rows([101, 599]).iloc[:, :2].to_numpy().tolist() == [
        [str(Path("in/part[02].parquet")), 2],
        [str(Path("in/part[11].parquet")), 50],
    ]
    ours, theirs = (each.doubtful(each.X["x"] / 4, each.y) for each in (lazy, whole))
    assert ours["doubt"].tolist() == sorted(rows["x"][rows["x"] >= 2] / 4, reverse=True)
    same = ["who", "x", "item", "label", "expected", "doubt"]
    assert list(ours) == list(theirs)
    assert ours[same].astype(str).equals(theirs[same].astype(str))
    lazy.write_kept(lazy.X["x"] > 0, "kept", weights=lazy.X["x"] * 2)
    kept = pd.read_parquet("kept")
    assert (
        kept["weight"].tolist()
        == (2 * kept["x"]).tolist()
        == (2 * rows["x"][rows["x"] > 0]).tolist()
    )


def exports(case):
    """Two exports of one table, and how many of their rows are to stay."""
    rows = table().assign(who=list("abc") * 200, item=np.arange(600))
    early, late = rows[:400], rows[200:]
    coarse = rows.assign(x=rows["x"].round())[["who", "x", "label"]]
    relabelled = rows.assign(label=rows["label"].mask(rows["item"] % 5 == 0, "maybe"))
    return {
        "overlap": (early, late.assign(added=1), 600),
        "stamped": (early.assign(sent="mon"), late.assign(sent="tue"), 600),
        "replaced": (early, rows, 600),
        "repeats": (pd.concat([rows, rows[:5]]), rows, 605),
        "no item": (early.assign(item=None), rows.assign(item=rows["item"][400:]), 1_000),
        "second round": (rows.assign(round=1), relabelled.assign(round=2), 1_200),
        "chance": (coarse[:300], coarse[300:], 600),
    }[case]


@pytest.mark.parametrize(
    ("case", "item"),
    [
        *[(case, "item") for case in ("overlap", "stamped", "repeats", "no item", "second round")],
        *[(case, None) for case in ("overlap", "replaced", "chance")],
    ],
)
def test_rows_that_a_later_file_delivers_again_count_once(monkeypatch, case, item):
    monkeypatch.setattr(_dask_files, "PARTITION_BYTES", 2_000)
    early, late, stay = exports(case)
    early.to_parquet("in/10.parquet", index=False, row_group_size=70)  # the order is by name
    late.to_parquet("in/9.parquet", index=False, row_group_size=70)
    lazy, whole = assert_read_alike(**NAMES, item=item)
    assert len(whole.y) == stay
    assert lazy.write_kept(lazy.sources != "a", "kept") == (whole.sources != "a").sum()
    assert pd.read_parquet("kept")["x"].tolist() == whole.kept(whole.sources != "a")["x"].tolist()


def test_overlapping_files_get_the_same_audit():
    rows = make()
    rows[:2_000].to_parquet("in/a.parquet", row_group_size=500)
    rows[1_000:].to_parquet("in/b.parquet", row_group_size=500)
    both = (
        read("in", label="label", source="source", ignore=["item"])
        for read in (files.read_partitioned, files.read_sources)
    )
    found, expected = (audit(data.X, data.y, data.sources) for data in both)
    assert_agree(found, expected)
    assert found.rows == 3_000
    np.testing.assert_allclose(found.weights.compute(), expected.weights, atol=1e-3)


def test_bad_files_are_named(tmp_path):
    table().to_parquet("in/all.parquet", row_group_size=140)
    with pytest.raises(InputError, match="Did you mean 'label'"):
        files.read_partitioned("in", label="lable")
    (tmp_path / "in/cut.parquet").write_bytes((tmp_path / "in/all.parquet").read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut\.parquet is not a readable Parquet"):
        files.read_partitioned("in", **NAMES)
    table().to_csv("in/b.csv")
    with pytest.raises(InputError, match=r"b\.csv is not a Parquet file"):
        files.read_partitioned("in", **NAMES)


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_CELLS", "MOST_BYTES"])
def test_only_parquet_past_a_limit_is_beyond_memory(monkeypatch, limit):
    table().to_parquet("in/all.parquet", row_group_size=140)
    table().to_csv("all.csv")
    assert not files.is_beyond_memory("in")
    monkeypatch.setattr(_limits, limit, 599)
    assert files.is_beyond_memory("in")
    assert not files.is_beyond_memory(["in", "all.csv"])
    with pytest.raises(InputError, match="sourcevet audit --dask"):
        files.read_sources("all.csv", **NAMES)


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    table().to_parquet("in/all.parquet", row_group_size=140)
    lazy = files.read_partitioned("in", **NAMES)
    lazy.write_kept(lazy.sources != "b", "kept")
    lazy.write_kept(lazy.sources == "b", "kept")
    assert pd.read_parquet("kept")["who"].tolist() == ["b"] * 150

    def fill_the_disk(table, file):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pq, "write_table", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        lazy.write_kept(lazy.sources != "b", "kept")
    assert pd.read_parquet("kept")["who"].tolist() == ["b"] * 150
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "kept"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("in", "is an input"),
        ("link", "is an input"),
        ("in/kept", "is an input"),
        ("mine", "not a folder that only sourcevet wrote"),
        ("kept.csv", "End its name in .parquet"),
        ("absent/kept", "no folder"),
        ("verdicts.parquet", "two outputs"),
    ],
)
def test_folders_that_must_not_be_written(tmp_path, folder, message):
    table().to_parquet("in/sourcevet-000000.parquet")
    (tmp_path / "link").symlink_to("in")
    table().to_parquet("mine", partition_cols=["who"])
    with pytest.raises(InputError, match=message):
        files.check_folders([folder], "in", ["verdicts.parquet"])


def test_times_are_read_as_in_the_sample_where_a_partition_leaves_them_open():
    days = ["25/01/2024"] * 140 + ["01/02/2024"] * 460
    table().assign(who=list("abc") * 200, day=days).to_parquet("in/all.parquet", row_group_size=140)
    lazy, whole = assert_read_alike(**NAMES, time="day")
    pd.testing.assert_series_equal(lazy.times.compute(), whole.times)
