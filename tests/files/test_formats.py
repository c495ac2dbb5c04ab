import datetime
import decimal
import io
import json
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sourcevet import InputError, files
from sourcevet.files import Format

TABLE = pd.DataFrame(
    {
        "source": ["007", "7", "NA"],
        "size": [1.234, None, -3.0],
        "day": pd.to_datetime(["2024-02-01", "2024-03-04", None]),
        "flag": [True, False, True],
        "label": [1, 0, 1],
    }
)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(contents := io.BytesIO())
    return contents.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), contents := io.BytesIO())
    return contents.getvalue()


WRITERS = {
    "a.csv": lambda table, name: table.to_csv(name, index=False),
    "b.xlsx": lambda table, name: table.to_excel(name, index=False),
    "c.parquet": lambda table, name: table.astype({"source": "category"}).to_parquet(name),
    "d.jsonl.gz": lambda t, name: t.to_json(name, orient="records", lines=True, date_format="iso"),
    "e.json": lambda table, name: table.to_json(name, orient="records", date_format="iso"),
}


@pytest.mark.parametrize("names", [*([name] for name in WRITERS), list(WRITERS)], ids="+".join)
def test_every_format_gives_the_same_table_alone_or_mixed(write, names):
    for name in names:
        WRITERS[name](TABLE, name)
    data = files.read_sources(names, label="label", source="source")
    assert data.kinds == {"size": "number", "day": "date", "flag": "category"}
    assert data.sources.tolist() == TABLE["source"].tolist() * len(names)
    assert data.y.tolist() == [1, 0, 1] * len(names)
    assert data.X["flag"].tolist() == ["True", "False", "True"] * len(names)
    np.testing.assert_array_equal(data.X["size"], np.tile(TABLE["size"], len(names)))
    np.testing.assert_array_equal(data.X["day"], np.tile(TABLE["day"], len(names)))


def test_a_workbook_may_have_a_title_gaps_and_other_sheets(read):
    rows = [["Delivery"], [], [None, "source", "x", "label"], [None, 7, 1.234, "yes"], []]
    rows += [[None, "007", "2,5", "no"]]
    data = read(workbook(Notes=[["Read me"]], Data=rows), "data.xlsx")
    assert data.sources.tolist() == ["7", "007"]
    assert data.X["x"].tolist() == [1.234, 2.5]  # a stored number has one reading
    assert data.rows([0, 1])["row"].tolist() == [4, 6]


def test_two_sheets_of_data_need_a_choice(read):
    book = workbook(May=[["source", "label"], ["a", 1]], June=[["source", "label"], ["b", 0]])
    with pytest.raises(InputError, match=r"'May' and 'June'.*`sheet`"):
        read(book, "data.xlsx")
    assert read(book, "data.xlsx", format=Format(sheet="june")).sources.tolist() == ["b"]
    with pytest.raises(InputError, match="no sheet 'July'"):
        read(book, "data.xlsx", format=Format(sheet="July"))


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.xlsx", workbook(A=[["source", "label"]])[:-40], "not a readable Excel"),
        ("a.xlsx", workbook(A=[]), "is empty"),
        ("a.parquet", parquet(label=[1])[:-9], "not a readable Parquet"),
        ("a.jsonl", '{"source": 1}\n\n{"source": \n', "line 3 is not valid JSON"),
        ("a.jsonl", '{"source": 1}\n[1]\n', "line 2 is not an object"),
        ("a.jsonl", '{"a": ' + "[" * 100_000, "line 1 .* nested"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_named(read, name, contents, message):
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        read(contents, name)


def test_json_lines_may_differ_in_keys_and_types(read):
    records = [
        {"source": 2**70, "label": True, "x": 1, "meta": {"a": 1}},
        {"label": "true", "source": "\ud83d", "late": 2.5, "x": "2"},
    ]
    data = read("\n\n".join(map(json.dumps, records)), "data.jsonl")
    assert data.sources.tolist() == [str(2**70), "?"]
    assert data.y.nunique() == 1
    assert data.kinds == {"x": "number", "meta": "ignored", "late": "number"}
    assert data.rows([1])["row"].tolist() == [3]


def test_parquet_types_are_understood_and_kept(read):
    columns = {
        "source": [2**60 + 1, 2**60, None],
        "label": pa.array([1.0, 0.0, None]),
        "price": [decimal.Decimal("1.50"), None, decimal.Decimal("2.25")],
        "day": [datetime.date(2024, 1, 2), None, datetime.date(2024, 1, 3)],
        "moment": pa.array([0, 3600, None], pa.timestamp("ms", "Europe/Paris")),
        "wait": [datetime.timedelta(days=2), None, datetime.timedelta(hours=12)],
        "vector": [[1.0, 2.0], None, [3.0, 4.0]],
        "tags": [["a"], [], ["b", "c"]],
        "raw": [b"\xff", b"a", None],
        "nothing": pa.nulls(3),
    }
    contents = parquet(**columns)
    data = read(contents, "data.parquet")
    assert data.sources.tolist()[:2] == [str(2**60 + 1), str(2**60)]
    assert data.y.tolist() == [1, 0, pd.NA]
    last = data.X.iloc[2]
    assert last[["price", "wait", "vector[0]", "vector[1]"]].tolist() == [2.25, 0.5, 3, 4]
    assert last["day"] == pd.Timestamp("2024-01-03")
    assert (data.kinds["moment"], data.kinds["tags"]) == ("date", "ignored")
    files.write_table(data.kept([True] * 3), "kept.parquet")
    assert pq.read_table("kept.parquet").to_pydict() == pa.table(columns).to_pydict()
    for name in ("kept.csv", "kept.jsonl", "kept.xlsx"):
        files.write_table(data.kept([True] * 3), name)
        again = files.read_sources(name, label="label", source="source")
        assert again.sources.equals(data.sources)
        assert again.X[["price", "day", "moment"]].equals(data.X[["price", "day", "moment"]])


ID = uuid.UUID(int=7)
STORED = {
    "uuid": (pa.array([ID.bytes, None], pa.uuid()), str(ID)),
    "json": (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
    "month": (pa.array(pd.array(["2024-02", None], "period[M]")), datetime.datetime(2024, 2, 1)),
    "interval": (pa.array(pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2)])), "(0, 1]"),
    "bands": (pa.array(pd.cut([1, 5], [0, 2, 9]).astype(str)).dictionary_encode(), "(0, 2]"),
    "half": (pa.array(np.array([1.5, 2], np.float16)), 1.5),
    "wide decimal": (pa.array([decimal.Decimal("1.5"), None], pa.decimal256(50, 1)), 1.5),
    "time": (pa.array([datetime.time(9, 30), None]), datetime.time(9, 30)),
    "unsigned": (pa.array([2**64 - 1, None], pa.uint64()), 2**64 - 1),
    "fixed": (pa.array([b"ab", None], pa.binary(2)), b"ab"),
    "map": (pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())), [("a", 1)]),
    "struct": (pa.array([{"a": "b"}, None]), {"a": "b"}),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)), [1, 0]),
    "far date": (pa.array([datetime.date(9999, 12, 31), None]), datetime.date(9999, 12, 31)),
}


@pytest.mark.parametrize("kind", STORED)
def test_each_parquet_type_is_read_and_can_be_written(read, kind):
    cells, first = STORED[kind]
    data = read(parquet(source=["a", "b"], label=[0, 1], x=cells), "data.parquet")
    for name in ("kept.csv", "kept.jsonl", "kept.xlsx", "kept.parquet"):
        files.write_table(data.kept([True, True]), name)
    assert pq.read_table("kept.parquet")["x"][0].as_py() == first


@pytest.mark.parametrize("text", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_each_parquet_encoding_is_read(read, text):
    end = datetime.datetime(9999, 12, 31)
    table = pa.table({"source": ["ab", "ac"], "label": [0, 1], "x": [0.5, 2], "end": [end] * 2})
    pq.write_table(
        table,
        contents := io.BytesIO(),
        use_dictionary=False,
        column_encoding={"source": text, "label": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT"},
        use_deprecated_int96_timestamps=True,
    )
    assert read(contents.getvalue()).kept([True] * 2).to_dict("list") == table.to_pydict()


def test_an_opendocument_sheet_is_read(read):
    def cell(value):
        if isinstance(value, str):
            text = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = [["source", "x", "label"], ["007", 1.234, 1], [7, 2, 0]]
    body = "".join(f"<table:table-row>{''.join(map(cell, r))}</table:table-row>" for r in rows)
    with zipfile.ZipFile(contents := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="A">{body}</table:table>')
    data = read(contents.getvalue(), "data.ods")
    assert (data.sources.tolist(), data.X["x"].tolist()) == (["007", "7"], [1.234, 2])


@pytest.mark.parametrize(
    "last",
    [{}, {"x": 2**60 + 1}, {"x": "n/a"}, {"n": 0.5}, {"n": 2**70}, {"late": 1}, {"v": [[]]}],
    ids=str,
)
def test_a_long_json_file_keeps_each_value_whatever_its_last_line_holds(read, last):
    record = {"source": "2024-01-01T00:00:00+02:00", "label": 1, "x": 0.5, "n": 3, "v": [1.5]}
    records = [record] * 1200 + [record | last]
    data = read("\n".join(map(json.dumps, records)), "data.jsonl")
    assert data.rows([1200]).to_dict("records") == [
        {"file": "data.jsonl", "row": 1201} | records[-1]
    ]


def test_folders_of_a_partitioned_data_set_are_a_column(write):
    for site in ("a%20b", "007"):
        write(f"set/site={site}/part-0.parquet", parquet(x=[1, 2], label=[0, 1]))
    write("set/_SUCCESS", "")
    data = files.read_sources("set", label="label", source="site")
    assert data.sources.tolist() == ["007", "007", "a b", "a b"]
