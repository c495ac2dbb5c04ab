import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sourcevet import InputError, files
from sourcevet.files import Format


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", ".7", "-2e3", "+4", " 5 "], [1.5, 0.7, -2000, 4, 5]),
        (["1,5", "1,234", "1.234,5", "1.234"], [1.5, 1.234, 1234.5, 1234]),
        (["1.5", "1,234", "1,234,567.5", "1.234"], [1.5, 1234, 1234567.5, 1.234]),
        (["1.234", "92.893"], [1.234, 92.893]),
        (["1\xa0234,5", "1'234.5", "12,34,567"], [1234.5, 1234.5, 1234567]),
        (["(12.5)", "12-", "\u22123", "\uff11\uff12"], [-12.5, -12, -3, 12]),
        (["$1,200.50", "-$3", "($4)", "5 USD", "USD 6"], [1200.5, -3, -4, 5, 6]),
        (["45%", "-2,5 %", "%7"], [0.45, -0.025, 0.07]),
        (["76k", "1.5K", "4.1M", "2bn"], [76e3, 1500, 4.1e6, 2e9]),
        (["£3m", "£1.2B", "£40k"], [3e6, 1.2e9, 4e4]),
        (["12 k€", "1,5 M€"], [12e3, 1.5e6]),
        (["300 K", "280 K"], [300, 280]),
        (["3m", "4 m"], [3, 4]),
        (["-13.0 °C", "2 °C"], [-13, 2]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["1", "?", "n/a", "#DIV/0!", "-", ""], [1, *[np.nan] * 5]),
    ],
)
def test_numbers_as_people_write_them(read_column, cells, values):
    data = read_column(cells)
    np.testing.assert_array_equal(data.X["x"], values)
    assert not data.notes


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(-(10**10), 10**10), max_size=6),
    st.integers(0, 4),
    st.sampled_from([".", ",", ".,", ",.", ", "]),
)
def test_any_habit_is_read_rightly_once_one_cell_shows_it(read_column, digits, places, marks):
    values = [0.5, *(each / 10**places for each in digits)]
    habit = str.maketrans({".": marks[0], ",": marks[1:]})
    cells = [f"0{marks[0]}5", *(f"{value:,.{places}f}".translate(habit) for value in values[1:])]
    assert read_column(cells, separator=";").X["x"].tolist() == pytest.approx(values)


@pytest.mark.parametrize(
    ("cell", "separator", "point", "comma"),
    [("1,234", "\t", 1234, 1.234), ("1.234", ";", 1.234, 1234)],
)
def test_a_number_with_two_readings_is_asked_about(read_column, cell, separator, point, comma):
    with pytest.raises(InputError, match=f"'x': '{cell}', at data.csv line 3, could be.*decimal"):
        read_column(["7", cell], separator=separator)
    for mark, value in {"point": point, "comma": comma}.items():
        data = read_column(["7", cell], separator=separator, format=Format(decimal=mark))
        assert data.X["x"].tolist() == [7, value]


def test_a_files_other_columns_settle_a_number(read):
    assert read("source;x;y;label\na;1.234;2,5;yes\n").X["x"].tolist() == [1234]
    assert read("source;x;y;label\na;1.234;2.5;yes\n").X["x"].tolist() == [1.234]


def test_each_source_keeps_its_own_habit(read_column):
    data = read_column(["1,5", "1,234", "1.5", "1,234"], sources="aabb")
    assert data.X["x"].tolist() == [1.5, 1.234, 1.5, 1234]


def test_one_slip_does_not_multiply_a_column_by_a_thousand(read_column):
    assert read_column([*["92.893"] * 30, "92,9"]).X["x"].max() == 92.9


def test_a_comma_far_down_a_plain_column_is_still_noticed(read_column):
    assert read_column([*["1.5"] * 1500, "1,234"]).X["x"].iloc[-1] == 1234


def test_one_sources_stray_text_does_not_retype_a_column(read_column):
    data = read_column(["1", "2", "3", *["see note"] * 20], sources="abc" + "d" * 20)
    assert data.kinds == {"x": "number"}
    assert data.X["x"].isna().sum() == 20
    assert "20 cells without a number" in data.notes[0]
    assert "'see note', at data.csv line 5" in data.notes[0]


def test_a_suffix_is_not_dropped_from_a_few_numbers(read_column):
    data = read_column(["500", "700", "800", "10b"], sources="abcc")
    assert pd.isna(data.X["x"].iloc[3])


def test_words_that_every_source_uses_make_a_category_unless_the_numbers_vary(read_column):
    rooms = read_column(["1", "2", "3", "more"] * 3, sources="aaaabbbbcccc")
    assert rooms.kinds == {"x": "category"}
    ages = read_column([*map(str, range(30)), *["not asked"] * 3], sources="abc" * 11)
    assert ages.kinds == {"x": "number"}


def test_kinds_can_be_given(read_column):
    assert read_column(["007", "8"], kinds={"X": "category"}).X["x"].tolist() == ["007", "8"]
    with pytest.raises(InputError, match="'colour' is not a kind"):
        read_column(["1"], kinds={"x": "colour"})
    with pytest.raises(InputError, match="For labels, use `task`"):
        read_column(["1"], kinds={"label": "number"})


def test_categories_get_their_commonest_spelling(read_column):
    data = read_column(["Café", "Café", "CAFE\u0301 ", "none", "?"])
    assert data.X["x"].fillna("").tolist() == ["Café", "Café", "Café", "none", ""]


def test_sentences_are_text_and_row_ids_are_ignored(read_column):
    assert read_column([f"it was film {n}" for n in range(40)]).kinds == {"x": "text"}
    assert read_column([f"id{n}" for n in range(40)]).kinds == {"x": "ignored"}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m-%d-%y",
        "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y", "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M:%S",
    ],
)  # fmt: skip
def test_dates_as_people_write_them(read_column, spelling):
    moments = pd.to_datetime(["2024-02-01 17:05", "2023-12-31 00:30"])
    data = read_column(list(moments.strftime(spelling)))
    assert data.kinds == {"x": "date"}
    assert data.X["x"].tolist() == list(moments if "%M" in spelling else moments.normalize())


def test_a_date_with_two_readings_is_asked_about(read_column):
    with pytest.raises(InputError, match=r"line 2.*1 February or 2 January.*dates='dmy'"):
        read_column(["01/02/2024"])
    for order, month in {"dmy": 2, "mdy": 1}.items():
        assert read_column(["01/02/2024"], format=Format(dates=order)).X["x"][0].month == month


def test_each_source_may_spell_dates_its_own_way(read_column):
    cells = ["01/02/2024", "13/02/2024", "02/01/2024", "02/13/2024", "45323", "45335", "soon"]
    data = read_column(cells, sources="aabbccc")
    assert data.X["x"][:6].dt.strftime("%d %b %Y").tolist() == ["01 Feb 2024", "13 Feb 2024"] * 3
    assert "1 cell without a date" in data.notes[0]


def test_new_rows_are_read_as_the_model_dictates(write):
    path = write("new.csv", "Title\nother;Zip Code;size;prediction;tint\n2,5;007;1.234;x;RED \n")
    kinds = {"size": "number", "id": "ignored", "zip_code": "category", "tint": "category"}
    table = files.read_table(path, kinds, levels={"tint": ["blue", "red"]})
    assert list(table.X.columns) == list(kinds)
    assert table.X.drop(columns="id").iloc[0].tolist() == [1234, "007", "red"]
    assert table.with_columns({"prediction": ["yes"]}).iloc[0].to_dict() == {
        "other": "2,5",
        "Zip Code": "007",
        "size": "1.234",
        "prediction": "x",
        "tint": "RED ",
        "prediction_2": "yes",
    }
    with pytest.raises(InputError, match=r"no column 'sizes'.*Did you mean 'size'"):
        files.read_table(path, kinds | {"sizes": "number"})


def test_an_option_outweighs_the_other_columns_and_the_other_sources(read, read_column):
    data = read("source,x,y,label\na,1.234,2.5,yes\n", format=Format(decimal="comma"))
    assert data.X.iloc[0].tolist() == [1234, 2.5]
    data = read_column(
        ["03/25/2024", "03/26/2024", "01/03/2024"], "aab", format=Format(dates="dmy")
    )
    assert data.X["x"].dt.day.tolist() == [25, 26, 1]


def test_a_sources_other_columns_settle_a_number_in_a_shared_file(read):
    data = read("source\tx\ty\tlabel\na\t1234\t2.5\tyes\nb\t1.234\t2,5\tyes\n")
    assert data.X["x"].tolist() == [1234, 1234]


def test_a_source_in_another_unit_is_said_and_not_mixed_in(read_column):
    data = read_column(["70 kg", "80 kg", *["154 lb"] * 5], sources="abccccc")
    assert data.X["x"].dropna().tolist() == [70, 80]
    assert "5 cells in another unit" in data.notes[0]


def test_a_nearly_empty_column_of_dates_is_found(read_column):
    assert read_column(["", "25/12/2024", *[""] * 1500]).kinds == {"x": "date"}


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        (["1,5", "1.234", "7", "n/a"], ["1.5", "1234", "7", "n/a"]),
        (["1,5 kg", "2 kg"], ["1.5 kg", "2 kg"]),
        (["76", "45", "52%"], ["76", "45", "52"]),
        (["7%", "1.50%"], ["7%", "1.50%"]),
        (["$1,200.50", "76k"], ["$1,200.50", "76k"]),
        (["13/02/46", "01/02/1950"], ["1946-02-13", "1950-02-01"]),
        (["1 Feb 2024"], ["1 Feb 2024"]),
    ],
)
def test_kept_cells_are_respelled_only_where_their_meaning_hung_on_others(read_column, cells, kept):
    assert read_column(cells).kept([True] * len(cells))["x"].tolist() == kept
