import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sourcevet import InputError, files
from sourcevet.files import _limits

HEADER = "source,x,label\n"


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(_limits, "FREE_BYTES", 100_000)


def gzip_bomb():
    return gzip.compress((HEADER + "a,1,yes\n" * 500_000).encode())


def packed_blank_lines():
    return gzip.compress((HEADER + "\n" * 50_000).encode())


def blank_lines_under_a_wide_header():
    return "source,label" + "".join(f",{n}" for n in range(1000)) + "\n" * 1000


def zip_bomb():
    with zipfile.ZipFile(contents := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 5_000_000)
    return contents.getvalue()


def far_off_cell():
    book = openpyxl.Workbook()
    book.active.append(["source", "label"])
    book.active["ZZ5000"] = 1
    book.save(contents := io.BytesIO())
    return contents.getvalue()


def rewritten(book, change):
    with (
        zipfile.ZipFile(io.BytesIO(book)) as old,
        zipfile.ZipFile(contents := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return contents.getvalue()


def last_cell_of_a_sheet():
    return rewritten(far_off_cell(), lambda part: part.replace(b'"ZZ5000"', b'"XFD1048576"'))


def parquet(column, **options):
    table = pa.table({"label": column})
    pq.write_table(table, contents := io.BytesIO(), store_schema=False, **options)
    return contents.getvalue()


def long_run():
    return parquet(np.zeros(2_000_000, np.int8))


def shared_string():
    return parquet(pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["a" * 100_000]))


def shared_bytes_of_one_length():
    return parquet(pa.repeat(pa.scalar(b"a" * 10_000, pa.binary(10_000)), 500))


def shared_prefixes():
    cells = pa.repeat("a" * 10_000, 500)
    return parquet(cells, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


def shared_json():
    return parquet(pa.array([json.dumps("a" * 10_000)] * 500, pa.json_()))


def shared_string_in_lists():
    return parquet([["a" * 10_000] * 500])


def packed_empty_cells():
    return gzip.compress(("source,label" + ("," * 300 + "\n") * 200).encode())


def packed_empty_lists():
    return gzip.compress(('{"label": [' + "[]," * 20_000 + "[]]}").encode())


def many_answers_to_a_long_text():
    task = {"id": 1, "data": {"text": "a" * 50_000}, "annotations": [{"result": []}] * 500}
    return json.dumps([task])


def a_new_key_on_each_line():
    return "\n".join(json.dumps({str(n): 1}) for n in range(3000))


@pytest.mark.usefixtures("small_allowance")
@pytest.mark.parametrize(
    "make",
    [
        gzip_bomb,
        packed_blank_lines,
        blank_lines_under_a_wide_header,
        zip_bomb,
        far_off_cell,
        long_run,
        shared_string,
        a_new_key_on_each_line,
        last_cell_of_a_sheet,
        shared_bytes_of_one_length,
        shared_prefixes,
        shared_json,
        shared_string_in_lists,
        packed_empty_cells,
        packed_empty_lists,
        many_answers_to_a_long_text,
    ],
)
def test_a_small_file_that_expands_hugely_is_refused(read, make):
    with pytest.raises(InputError, match="expands past the limit"):
        read(make())


@pytest.mark.parametrize(
    "contents",
    [
        HEADER + "a,%s,yes\n",
        HEADER + 'a,"\n%s",yes\n',
        '{"source": "a", "label": 1}\n{"x": "%s"}',
    ],
)
def test_a_cell_may_be_as_long_as_the_limit_and_no_longer(read, contents):
    longest = _limits.MOST_CELL_CHARACTERS
    assert len(read(contents % ("a" * (longest - 1))).X["x"].iloc[-1]) == longest - 1
    with pytest.raises(InputError, match=r"(line|row) 2.* limit of 1,000,000 characters"):
        read(contents % ("a" * (longest + 1)))


def test_too_many_columns_or_classes(read):
    with pytest.raises(InputError, match="limit of 20,000 columns"):
        read("source,label" + "".join(f",x{n}" for n in range(20_000)) + "\n")
    with pytest.raises(InputError, match="limit of 10,000 classes"):
        read(HEADER + "".join(f"a,1,c{n}\n" for n in range(10_001)))


@pytest.mark.parametrize(
    ("limit", "most", "message"),
    [
        ("MOST_BYTES", 20, "GB"),
        ("MOST_ROWS", 5, "rows"),
        ("MOST_CELLS", 15, "cells"),
        ("MOST_FILES", 2, "files"),
    ],
)
def test_limits_hold_for_all_files_together(write, monkeypatch, limit, most, message):
    monkeypatch.setattr(_limits, limit, most)
    paths = [write(f"{name}.csv", HEADER + "a,1,yes\n" * 2) for name in "abc"]
    with pytest.raises(InputError, match=f"limit of .*{message}"):
        files.read_sources(paths, label="label")
