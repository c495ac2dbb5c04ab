"""Dask input on the threaded scheduler, against the same rows in memory."""

import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_input.tables import BAD, FEATURES, arguments, assert_agree, make

from sourcevet import InputError, audit
from sourcevet._table import dask_table, sampling
from sourcevet._table import table as table_module
from sourcevet._table.hashing import column_hashes
from sourcevet._table.rows import as_rows
from sourcevet._table.table import MemoryTable, Threads, quiet


def cut(table, *ends):
    pieces = [table.iloc[start:stop] for start, stop in pairwise([0, *ends, len(table)])]
    return of_pieces(pieces)


def of_pieces(pieces):
    return dd.from_map(lambda at: pieces[at], range(len(pieces)), enforce_metadata=False)


@pytest.mark.parametrize("items", [False, True])
@pytest.mark.parametrize("regression", [False, True])
def test_it_agrees_with_memory_however_the_rows_are_cut(items, regression):
    table = make(items=items, regression=regression)
    expected = audit(*arguments(table, items))
    by_source = table.sort_values("source")
    for frame in (cut(table, 0, 1, 1, 700, 3_000), dd.from_pandas(by_source, 5, sort=False)):
        assert_agree(audit(*arguments(frame, items)), expected)


@pytest.mark.parametrize("items", [False, True])
def test_it_agrees_where_the_table_is_larger_than_the_sample(monkeypatch, items):
    monkeypatch.setattr(sampling, "MOST_ROWS", 1_500)
    monkeypatch.setattr(table_module, "MOST_BLOCK_ROWS", 1_000)
    table = make(8_000, items=items)
    frame = cut(table.sort_values("source"), 500, 5_000)
    assert_agree(audit(*arguments(frame, items)), audit(*arguments(table, items)))


def test_keep_consensus_and_examples_line_up_with_the_users_rows():
    table = make(items=True).set_axis(np.arange(3_000) % 7)
    table.iloc[100:200, table.columns.get_loc("label")] = None
    table.iloc[250, table.columns.get_loc("source")] = " "
    frame = cut(table, 100, 200, 1_000)
    found, expected = audit(*arguments(frame, True)), audit(*arguments(table, True))
    assert_agree(found, expected)
    assert frame[found.keep].compute()["a"].tolist() == table["a"][expected.keep].tolist()
    for example in found["s1"].examples:
        assert table.iloc[example.row][["source", "label"]].tolist() == ["s1", example.given]
    consensus = found.consensus.compute().sort_index()
    assert consensus.dtypes.equals(found.consensus.dtypes)
    pd.testing.assert_frame_equal(
        consensus, expected.consensus.sort_index(), check_dtype=False, atol=1e-3
    )
    chances = found.probabilities.compute().sort_index()
    pd.testing.assert_frame_equal(chances, expected.probabilities.sort_index(), atol=1e-3)


def test_partitions_may_differ_in_categories_and_in_types():
    table = make(items=True).assign(code=lambda t: t["item"] % 30).sort_values(["code", "colour"])
    table["item"] = table["item"].astype("Int64").mask(np.arange(3_000) == 2_999)
    categorical = dict.fromkeys(["code", "colour", "source", "label"], "category")
    pieces = [
        table.iloc[start:stop].astype(categorical | {"item": kind})
        for start, stop, kind in [(0, 1, int), (1, 1_450, int), (1_450, 3_000, float)]
    ]
    features = [*FEATURES, "code"]
    found = audit(*arguments(of_pieces(pieces), True, features))
    assert found.columns["code"] == "category"
    assert_agree(found, audit(*arguments(table.astype(categorical), True, features)))


def test_parquet_with_few_columns_read(tmp_path):
    table = make().assign(**{f"unused{at}": 1.0 for at in range(20)})
    dd.from_pandas(table, 6).to_parquet(tmp_path, write_index=False)
    frame = dd.read_parquet(tmp_path)
    found = audit(*arguments(frame))
    assert_agree(found, audit(*arguments(table)))
    kept = table[~table["source"].isin(BAD)]
    assert frame[found.keep]["a"].compute().tolist() == kept["a"].tolist()
    assert len(frame[found.keep].compute()) == len(kept)


def test_a_filtered_table_is_filtered_again():
    table = make().set_axis(np.arange(3_000) % 7)
    frame = cut(table, 1_000, 2_000)
    frame, table = frame[frame["a"] > -1], table[table["a"] > -1]
    kept = frame[audit(*arguments(frame)).keep].compute()
    assert kept["a"].tolist() == table["a"][~table["source"].isin(BAD)].tolist()


def test_dask_arrays():
    table = make()
    X, y, sources = (each.to_numpy() for each in arguments(table, features=["a", "b"])[:3])
    lazy = da.from_array(X, (1_000, 1)), da.from_array(y, 1_000), da.from_array(sources, 1_000)
    found, expected = audit(*lazy), audit(X, y, sources)
    assert_agree(found, expected)
    assert np.array_equal(lazy[0][found.keep].compute(), X[expected.keep])


@pytest.mark.parametrize(("items", "most"), [(False, 6), (True, 7)])
def test_each_partition_is_read_a_few_times(items, most):
    table, reads, stages = make(items=items), Counter(), {}

    def read(at):
        reads[at] += 1
        return table.iloc[at * 500 : (at + 1) * 500]

    frame = dd.from_map(read, range(6), meta=table.iloc[:0])
    audit(*arguments(frame, items), progress=lambda stage, *done: stages.update({stage: done}))
    # With items, one more look at the first partition gives the types of the lazy consensus.
    assert reads[0] - items == reads[5] <= most
    assert stages["Checking every row"] == (2, 2)


@dataclass
class Seen:
    blocks: list

    def merge(self, other):
        return Seen(self.blocks + other.blocks)


def test_blocks_are_bounded_and_a_shuffle_keeps_keys_together(monkeypatch):
    monkeypatch.setattr(table_module, "MOST_BLOCK_ROWS", 1_000)
    frame = cut(make(12_000, items=True), 9_000)
    table = dask_table.DaskTable.of(*arguments(frame, True), lambda *_: None)
    for each in (table, table.grouped(lambda block: column_hashes(block.rows.items))):
        blocks = each.reduce(lambda block: Seen([block.rows.items]), "Looking").blocks
        assert max(map(len, blocks)) < 1_200
        assert sorted(pd.concat(blocks).index) == list(range(12_000))
    assert sum(block.nunique() for block in blocks) == 3_000


def by_item(block):
    return column_hashes(block.rows.items)


def mates(block):
    rows = block.rows
    assert rows.X.shape[1] == 0
    first = rows.times.groupby(rows.items).transform("min")
    return pd.DataFrame({"own": rows.times, "first": first, "label": rows.y})


FILL = {"own": -1, "first": np.nan, "label": None}


@pytest.mark.parametrize("reader", ["pieces", "divisions", "fsspec", "arrow"])
def test_values_by_row_come_back_to_their_rows(tmp_path, monkeypatch, reader):
    monkeypatch.setattr(dask_table, "SMALL_PART_ROWS", 150)
    table = make(400, items=True).assign(time=np.arange(400) * 3).set_axis(np.arange(400) % 7)
    table.iloc[100:200, table.columns.get_loc("label")] = None
    frame = cut(table, 0, 3, 5, 100, 200, 200, 390, 400)
    if reader == "divisions":
        table = table.sort_index()
        frame = dd.from_pandas(table, 5)
    elif reader != "pieces":  # Dask joins the files that Arrow reads, as it sees fit
        for at in range(8):
            table.iloc[at * 50 : at * 50 + 50].to_parquet(tmp_path / f"{at}.parquet", index=False)
        frame = dd.read_parquet(str(tmp_path), filesystem=reader)
        table = frame.compute()  # in the order in which Dask lists the files
    usable = table["label"].notna().to_numpy()
    first = table["time"].where(usable).groupby(table["item"].to_numpy()).transform("min")

    lazy = dask_table.DaskTable.of(None, *arguments(frame, True)[1:], quiet, frame["time"])
    held = MemoryTable(as_rows(None, *arguments(table, True)[1:], table["time"]), Threads(1), quiet)
    found, expected = (each.grouped(by_item).by_row(mates, FILL) for each in (lazy, held))
    np.testing.assert_array_equal(expected["first"], first.where(usable))
    for name in FILL:
        assert found[name].dtype == expected[name].dtype
        np.testing.assert_array_equal(found[name].compute(), expected[name])
    for own in (found["own"], lazy.by_row(mates, FILL)["own"]):
        both = frame.assign(own=own)[own >= 0][["time", "own"]].compute()
        assert both["own"].tolist() == both["time"].tolist() == table["time"][usable].tolist()
        assert own.partitions[2].compute().index.equals(frame.partitions[2].compute().index)
        last = frame.assign(own=own).partitions[-2].compute()
        assert last["own"].equals(last["time"].where(last["label"].notna(), -1))


def test_values_by_row_of_arrays_are_arrays():
    table = make(400, items=True).assign(time=np.arange(400))
    given = (da.from_array(table[name].to_numpy(), 150) for name in ("a", "source", "item", "time"))
    y, sources, items, times = given
    own = dask_table.DaskTable.of(None, y, sources, items, quiet, times).by_row(mates, FILL)["own"]
    assert own.chunks == y.chunks
    assert own.compute().tolist() == list(range(400))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.compute(), "`y` is in memory"),
        (lambda y: y.repartition(npartitions=2), "3 partitions but `y` has 2"),
        (lambda y: y[y == "yes"], "X and `y` hold different rows"),
        (lambda y: y.map_partitions(lambda part: part[::-1]), "X and `y` hold different rows"),
        (lambda y: y.to_frame().assign(other=1), "must be one column"),
        (dask.delayed, "neither a Dask data frame"),
        (lambda y: None, "`y` is missing"),
    ],
)
def test_arguments_that_do_not_match_are_refused(change, message):
    X, y, sources, _ = arguments(dd.from_pandas(make(300), 3))
    with pytest.raises(InputError, match=message):
        audit(X, change(y), sources)


def test_an_empty_or_changing_table_is_refused():
    table, lengths = make(300), iter(range(300, 0, -1))
    with pytest.raises(InputError, match="empty"):
        audit(*arguments(cut(table.iloc[:0], 0)))
    frame = dd.from_map(lambda _: table.iloc[: next(lengths)], [0], meta=table.iloc[:0])
    with pytest.raises(InputError, match="when read again"):
        audit(*arguments(frame))


def test_without_dask_the_extra_is_named():
    script = "import sys; sys.modules['dask'] = None; import sourcevet._table.dask_table"
    failed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError" in failed.stderr
    assert "sourcevet[dask]" in failed.stderr
