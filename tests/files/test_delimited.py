import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sourcevet import InputError
from sourcevet.files import Format

CLEAN = """\
source,size,town,label
007,1.5,Köln,yes
7,-20.25,"Paris, TX",no
NA,,€5,yes
007,1234.5,Köln,no
"""
HEAD, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";").replace("; TX", ", TX")

SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "spaces": SEMICOLONS.replace(";", ", "),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Delivery 4, March\n\n" + CLEAN,
    "padded title": "Delivery 4,,,\n,,,\n" + CLEAN,
    "details": "Source,ACME\nLabel,v2\n\n" + CLEAN,
    "group names": "Who,What,What,Answer\n" + CLEAN,
    "units": f"{HEAD}\n,cm,-,\n{BODY}",
    "no units": f"{HEAD}\n,-,-,\n{BODY}",
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,\n  \n"),
    "two byte-order marks": "\ufeff" * 2 + CLEAN,
    "space after a quote": CLEAN.replace('TX"', 'TX" '),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing columns in rows only": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "trailing columns in header only": f"{HEAD},,\n{BODY}",
    "repeated header": CLEAN.replace("NA,", f"{HEAD}\nNA,"),
    "totals": CLEAN + "Total,1215.75,,\n",
    "footer": CLEAN + "\nExported on Monday\n",
    "question mark": CLEAN.replace("NA,,", "NA,?,"),
    "header spelling": " Source ,size,town,LABEL\n" + BODY,
    "label spelling": CLEAN.replace("€5,yes", "€5,yes ").replace("Köln,no", "Köln,no."),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them_read_like_the_clean_one(read, how):
    data = read(SAVED[how])
    assert data.sources.tolist() == ["007", "7", "NA", "007"]
    assert data.y.tolist() == ["yes", "no", "yes", "no"]
    assert data.kinds == {"size": "number", "town": "category"}
    assert data.X["size"].fillna(0).tolist() == [1.5, -20.25, 0, 1234.5]
    assert data.X["town"].tolist() == ["Köln", "Paris, TX", "€5", "Köln"]


@pytest.mark.parametrize("how", ["title", "units", "repeated header", "totals", "footer"])
def test_whatever_is_left_out_is_said(read, how):
    assert len(read(SAVED[how]).notes) == 1


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    data = read('Title\n\nsource,x,label\na,"two\nlines",yes\n\nb,2,no\n')
    assert data.rows([1, 0]).to_numpy().tolist() == [
        ["data.csv", 6, "b", "2", "no"],
        ["data.csv", 4, "a", "two\nlines", "yes"],
    ]
    regular = read("Title\nsource,x,label\na,1,yes\n\n\nb,2,no\n")
    assert regular.rows([0, 1])["row"].tolist() == [3, 6]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CLEAN + "a,1\n", r"line 6 has 2 cells, but the header has 4.*uneven_rows"),
        (CLEAN + "a", "line 6 has 1 cell,"),
        (CLEAN + "a,1,Paris, TX,no\n", "line 6 has 5 cells.*quotation marks"),
        (CLEAN.replace("Köln,yes", 'Köln,"yes'), "line 2 opens a quotation mark"),
        (CLEAN + 'a,1,b,"ye', "line 6 opens a quotation mark"),
        (CLEAN.replace("town", "size"), "more than one column named 'size'"),
        (CLEAN.replace("label", "lable"), "no column 'label'.*Did you mean 'lable'"),
        ("1,2,3\n4,5,6\n", "seems to have no header"),
        ("source x label\na 1 yes\n", "`separator`"),
        (HEAD, "header but no rows"),
        ("", "is empty"),
        (" \n\n", "is empty"),
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "no password"),
        ("% about\n@RELATION x\n@data\n1,2\n", "ARFF"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(read, contents, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read(contents)


def test_uneven_rows_can_be_skipped_or_padded(read):
    skipped = read(CLEAN + "a,1\nb,2,c,no\n", format=Format(uneven_rows="skip"))
    assert skipped.rows([4]).iloc[0].tolist() == ["data.csv", 7, "b", "2", "c", "no"]
    assert skipped.notes == ("data.csv: left out 1 line unlike the header: 6.",)
    padded = read(CLEAN + "a,1\n", format=Format(uneven_rows="pad"))
    assert padded.X["size"].iloc[4] == 1
    assert pd.isna(padded.y.iloc[4])


@pytest.mark.parametrize("word", ["thé", "Привет", "猫", "5 €"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_one_stray_byte_is_named_and_respells_nothing(read, word, mark):
    contents = mark + f"source,x,label\na,{word},yes\nb,it#s,no\n".encode()
    with pytest.raises(InputError, match="line 3 has a byte that is not UTF-8"):
        read(contents.replace(b"#", b"\x92"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF8", "utf-16-le", "latin-1", "utf-32"])
def test_any_encoding_of_python_can_be_named(read, encoding):
    contents = "source,label\na,mûr\n".encode(encoding)
    assert read(contents, format=Format(encoding=encoding)).y.tolist() == ["mûr"]


def test_a_cell_under_a_column_that_most_rows_omit_is_kept(read):
    data = read("source,label,Approve,Reject\na,1\nb,0,,too fast\nc,1\nd,1\n")
    assert data.kept([True] * 4)["Reject"].tolist() == ["", "too fast", "", ""]


def test_in_tsv_without_quoting_a_quotation_mark_is_text(read_column):
    cells = ['"Great film', "plain", 'a 5" disk', "plain"]
    assert read_column(cells).X["x"].tolist() == cells


def test_options_settle_what_is_not_found(read):
    contents = "source:x:label\nsource:x:label\na:Привет:yes\n".encode("cp1251")
    data = read(contents, format=Format(separator=":", encoding="cp1251", header_row=2))
    assert data.X["x"].tolist() == ["Привет"]
    with pytest.raises(InputError, match="header_row"):
        read(CLEAN, format=Format(header_row=50))


@pytest.mark.parametrize(
    "options", [{"encoding": "rot13"}, {"separator": "ab"}, {"decimal": ","}, {"header_row": 0}]
)
def test_a_senseless_format_is_refused(options):
    with pytest.raises(InputError):
        Format(**options)


def test_a_label_value_is_not_taken_for_a_header(read):
    with pytest.raises(InputError, match="no column 'yes'"):
        read(CLEAN, label="yes", source=None)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab1 ,;\t|"\r\né€=', max_size=8), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_cells_that_the_csv_module_writes_come_back_as_they_were(
    read, cells, separator, encoding
):
    rows = [["a", cell, "yes"] for cell in cells]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["source", "x", "label"], *rows])
    data = read(text.getvalue().encode(encoding), kinds={"x": "text"})
    assert data.kept([True] * len(rows)).to_numpy().tolist() == rows


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 90), st.integers(0, 9), st.binary(max_size=4))
def test_damage_gives_a_table_or_a_message(read, at, cut, junk):
    whole = CLEAN.encode()
    try:
        rows = len(read(whole[:at] + junk + whole[at + cut :]).y)
    except InputError:
        return
    assert 1 <= rows <= 5
