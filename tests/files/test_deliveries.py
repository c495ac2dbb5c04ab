import os

import numpy as np
import pandas as pd
import pytest

from sourcevet import InputError, files

ROWS = "x,label\n1,yes\n2,no\n"


def read(*paths, **options):
    return files.read_sources(paths, label="label", **options)


def test_each_file_of_a_folder_is_a_source_and_columns_match_by_name(write):
    write("in/007.csv", "Blood Pressure,x,label\n120,1,yes\n")
    write("in/7.CSV", "LABEL;x;Blood Pressure\nno;2;130\n")
    write("in/later/NA.txt", "x\tblood_pressure \tlabel\n3\t140\tyes\n")
    data = read("in", "in/007.csv")
    assert data.sources.tolist() == ["007", "7", "NA"]
    assert data.X.to_dict("list") == {"Blood Pressure": [120, 130, 140], "x": [1, 2, 3]}
    assert data.rows([1]).iloc[0, :2].tolist() == [os.path.join("in", "7.CSV"), 2]
    assert data.kept([False, True, False]).to_numpy().tolist() == [["130", "2", "no", "7"]]


def test_what_else_lies_in_a_folder_is_left_out(write):
    write("in/a.csv", ROWS)
    for name in ("README.txt", "invoice.pdf", ".DS_Store", "~$a.xlsx", "settings.json"):
        write(f"in/{name}", "Dear all,\nthe label is in column 2, as agreed, twice.\n")
    data = read("in")
    assert data.sources.unique().tolist() == ["a"]
    assert "invoice.pdf, README.txt and settings.json" in data.notes[0]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/data.csv", "b/data.csv"], ["a", "b"]),
        (["a/1.csv", "a/2.csv", "b/1.csv"], ["a/1", "a/2", "b/1"]),
        (["a.csv", "a.tsv"], ["a.csv", "a.tsv"]),
    ],
)
def test_files_of_one_name_stay_separate_sources(write, paths, names):
    assert read(*(write(path, ROWS) for path in paths)).sources.unique().tolist() == names


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("c.csv", "x,labels\n1,yes\n", r"c\.csv has no column 'label'.*Did you mean 'labels'"),
        ("c.csv", "label\nyes\n", r"c\.csv has no column 'x', which most files have.*`ignore`"),
        ("c.csv", "xx,label\n1,yes\n", "If 'xx' is the same, rename it"),
        ("c.csv", "x,label\n", r"c\.csv has a header but no rows"),
        ("c.txt", "x,label\n1,2,3\n", r"c\.txt line 2"),
        ("c.xls", b"\xd0\xcf\x11\xe0", r"c\.xls is not a readable"),
    ],
)
def test_one_broken_delivery_is_named(write, name, contents, message):
    write("in/a.csv", ROWS), write("in/b.csv", ROWS), write(f"in/{name}", contents)
    with pytest.raises(InputError, match=message):
        read("in")


def test_a_column_that_few_files_have_is_left_out_unless_it_is_given_a_kind(write):
    write("in/a.csv", ROWS), write("in/b.csv", ROWS), write("in/c.csv", ",x,z,label\n0,1,5,no\n")
    data = read("in")
    assert data.kinds == {"x": "number", "(column 1)": "ignored", "z": "ignored"}
    assert "'z' is left out" in data.notes[0]
    assert read("in", kinds={"z": "number"}).X["z"].fillna(0).tolist() == [0, 0, 0, 0, 5]


@pytest.mark.parametrize(
    "leftover",
    ["_temporary/0/attempt_1/part-0.csv", ".part-0.csv.crc", "_committed_7", "part-0-tid-9-a.csv"],
)
def test_what_spark_leaves_behind_is_no_data(write, leftover):
    write("in/part-0-tid-7-a.csv", ROWS), write(f"in/{leftover}", ROWS)
    for mark in ("_SUCCESS", "_started_7", "_committed_7", "_started_9"):
        write(f"in/{mark}", "")
    data = read("in")
    assert (len(data.y), data.notes) == (2, ())


def test_a_delta_table_is_read_unless_rows_were_deleted(write):
    write("in/a.csv", ROWS), write("in/_delta_log/0.json", '{"add":{"path":"a.csv"}}')
    assert len(read("in").y) == 2
    write("in/_delta_log/1.json", '{"remove":{"path":"a.csv"}}')
    with pytest.raises(InputError, match="Delta table"):
        read("in")


def answers(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    cells = {"s": rng.integers(3, size=rows), "x": rng.normal(size=rows).round(4)}
    return pd.DataFrame(cells | {"i": range(rows), "label": rng.integers(2, size=rows)})


def read_exports(earlier, later, item=None):
    earlier.to_csv("monday.csv", index=False), later.to_parquet("tuesday.parquet")
    return read("monday.csv", "tuesday.parquet", source="s", item=item)


@pytest.mark.usefixtures("write")
class TestOverlaps:
    @pytest.mark.parametrize("item", ["i", None])
    def test_rows_that_two_exports_share_count_once(self, item):
        rows = answers().drop(columns=[] if item else "i")
        data = read_exports(rows[:200], rows[100:].assign(added=1), item)
        assert data.X["x"].tolist() == rows["x"].tolist()
        assert data.rows([99, 100])["row"].tolist() == [101, 1]
        assert len(data.kept([True] * 300)) == 300

    def test_the_date_of_each_export_does_not_hide_it(self):
        rows = answers()
        data = read_exports(rows[:200].assign(day="mon"), rows.assign(day="tue"), "i")
        assert len(data.y) == 300

    def test_a_repeat_within_a_file_stays(self):
        rows = pd.concat([answers(), answers()[:5]])
        assert len(read_exports(rows, rows, "i").y) == 305

    def test_rows_that_coincide_by_chance_stay(self):
        one, other = (answers(seed=seed).drop(columns="i").round() for seed in (0, 1))
        assert len(read_exports(one, other).y) == 600

    @pytest.mark.parametrize("item", ["i", None])
    def test_a_second_round_of_the_same_questions_stays(self, item):
        rows = answers()
        again = rows.assign(label=rows["label"] ^ (rows["i"] % 5 == 0))
        if item:
            rows, again = rows.assign(round=1), again.assign(round=2)
        assert len(read_exports(rows, again, item).y) == 600

    def test_items_that_are_numbered_afresh_in_each_file_stay(self):
        assert len(read_exports(answers(), answers(seed=1), "i").y) == 600


def test_names_that_one_file_tells_apart_stay_apart(write):
    assert read(write("a.csv", "x,X,label\n1,2,yes\n")).X.iloc[0].to_dict() == {"x": 1, "X": 2}


def test_the_datas_own_file_row_and_source_columns_are_not_lost(write):
    data = read(write("a.csv", "file,row,source,label\nf,9,web,yes\n"))
    assert data.rows([0]).iloc[0].tolist() == ["a.csv", 2, "f", "9", "web", "yes"]
    assert data.rows([0]).columns.is_unique
    assert data.kept([True]).iloc[0, 2:].to_dict() == {
        "source": "web",
        "label": "yes",
        "source_2": "a",
    }


def test_ids_stay_as_typed_and_lookalikes_are_pointed_out(write):
    path = write("a.csv", "s,i,label\nann,01,a\nAnn,1,a\n ann ,1.0,a\n,NA,a\n")
    data = read(path, source="s", item="i")
    assert data.sources.fillna("").tolist() == ["ann", "Ann", "ann", ""]
    assert data.items.tolist() == ["01", "1", "1.0", "NA"]
    assert "'ann' / 'Ann'" in data.notes[0]


def test_mistakes_in_naming_things(write):
    write("data.csv", ROWS), write("other/notes.pdf", "")
    with pytest.raises(InputError, match=r"no file dta.csv. Did you mean 'data.csv'"):
        read("dta.csv")
    with pytest.raises(InputError, match="holds no CSV"):
        read("other")
    with pytest.raises(InputError, match="`label` and `source` both name 'label'"):
        read("data.csv", source="Label")
    with pytest.raises(InputError, match=r"no column 'xx' \(`ignore`\). Did you mean 'x'"):
        read("data.csv", ignore=["xx"])


def test_the_summary_stays_short_for_a_wide_table(write):
    names = [f"e{n}" for n in range(300)]
    summary = read(write("a.csv", ",".join([*names, "label"]) + "\n" + "1," * 300 + "a")).summary()
    assert summary[0] == "Read 1 row of 1 source from 1 file."
    assert summary[2].startswith("  number (300): e0, e1")
    assert len("".join(summary)) < 300


def test_the_real_hospitals_say_how_their_labels_disagree(shared_data):
    folder = shared_data / "raw" / "heart_hospitals"
    with pytest.raises(InputError, match="'2': '1', '3': '1', '4': '1'"):
        files.read_sources(folder, label="target")
    data = files.read_sources(folder, label="target", map_labels=dict.fromkeys("234", "1"))
    assert data.y.value_counts().to_dict() == {1: 535, 0: 385}
    assert set(data.kinds.values()) == {"number"}


def test_the_other_real_files(shared_data):
    raw = shared_data / "raw"
    air = files.read_sources(raw / "AirQualityUCI.csv", label="T")
    assert air.X.shape == (9357, 14)
    assert (air.X["AH"][0], str(air.X["Date"][0].date())) == (0.7578, "2004-03-10")
    with pytest.raises(InputError, match="line 782 has 20 cells"):
        files.read_sources(raw / "bank-additional.csv", label="y")
    skip = files.Format(uneven_rows="skip")
    bank = files.read_sources(raw / "bank-additional.csv", label="y", format=skip)
    assert (len(bank.y), bank.X["cons.price.idx"][0]) == (4118, 92.893)
    homes = raw / "Real estate valuation data set.xlsx"
    assert files.read_sources(homes, label="Y house price of unit area").y[0] == 37.9
    with pytest.raises(InputError, match="ARFF"):
        files.read_sources(raw / "chronic_kidney_disease.arff", label="class")
