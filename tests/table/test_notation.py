from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sourcevet._table.kinds import as_days, as_number, infer_kind
from sourcevet._table.notation import Notation, Writers, read_dates, read_numbers


def column(*cells):
    return pd.Series(cells, name="x")


def days(reading):
    return pd.Series(reading.values).dt.strftime("%Y-%m-%d").fillna("").tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%Y %I:%M:%S %p", "%d/%m/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y/%m/%d %H:%M:%S",
        "%d.%m.%Y, %H:%M:%S", "%A, %B %d, %Y %I:%M:%S\u202f%p", "%d-%b-%Y %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z",
    ],
)  # fmt: skip
def test_moments_come_back_as_strftime_wrote_them(form):
    seconds = np.random.default_rng(0).integers(-(10**9), 2 * 10**9, 500)
    moments = pd.Series(pd.to_datetime(np.append(seconds, [0, 43_200]), unit="s", utc=True))
    local = moments.dt.tz_convert("-03:30") if "%z" in form else moments
    found = read_dates(local.dt.strftime(form)).values
    np.testing.assert_array_equal(found, moments.dt.tz_localize(None))


@pytest.mark.parametrize(
    "cell",
    [
        "30/02/2024",
        "2023-02-29",
        "13/13/2024",
        "0/1/2024",
        "1/1/2024 25:00",
        "1/1/2024 5:61",
        "now",
    ],
)
def test_an_impossible_date_is_reported_and_not_rolled_over(cell):
    reading = read_dates(column("25/12/2023", cell, None))
    assert days(reading) == ["2023-12-25", "", ""]
    assert reading.stray.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cells", "years"),
    [
        (["23/04/1941", "23/04/1988", "23/04/46", "23/04/03"], [1941, 1988, 1946, 2003]),
        (["23/04/2031", "23/04/2066", "23/04/72"], [2031, 2066, 2072]),
        (["23/04/46", "23/04/60", "23/04/94"], [1946, 1960, 1994]),
        (["23-Apr-98", "23-Apr-05", "23-Apr-31"], [1998, 2005, 2031]),
        (["23.04.1895", "23.04.02"], [1895, 1902]),
    ],
)
def test_two_digit_years_lie_among_the_others(cells, years):
    assert [int(each[:4]) for each in days(read_dates(column(*cells)))] == years


def test_a_short_batch_is_read_as_the_learned_column_was():
    learned = read_dates(column("04/23/1921", "04/23/1930")).notation
    assert days(read_dates(column("01/02/25"), learned=learned)) == ["1925-01-02"]
    learned = read_numbers(column("1.250,5", "45.300")).notation
    assert read_numbers(column("31.250"), learned=learned).values.tolist() == [31_250]
    assert read_numbers(column("31.250", "0.5"), learned=learned).values.tolist() == [31.25, 0.5]


def test_a_point_is_not_taken_for_granted_where_only_large_whole_numbers_were_learned():
    learned = read_numbers(column("45300", "61725")).notation
    assert read_numbers(column("31.250"), learned=learned).doubt


def test_one_slip_does_not_settle_the_order_of_dates():
    cells = column(*["01/03/2024"] * 50, "03/25/2024")
    assert read_dates(cells).doubt
    said = read_dates(cells, Writers([np.zeros(51, int)], dates="dmy"))
    assert (set(days(said)), said.doubt) == ({"2024-03-01", "2024-03-25"}, None)


@pytest.mark.parametrize(
    ("read", "cells", "said"),
    [
        (read_dates, ["03/25/2024", "03/26/2024", "03/04/2024"], {"dates": "dmy"}),
        (read_numbers, ["0.123", "0.456", "1.234"], {"decimal": "comma"}),
    ],
)
def test_an_option_that_a_writer_plainly_goes_against_is_asked_about(read, cells, said):
    assert "goes against" in read(column(*cells), Writers([np.zeros(3, int)], **said)).doubt


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["76", "45", "60", "52%"], [76, 45, 60, 52], ""),
        (["76%", "45%", "60%", "52"], [0.76, 0.45, 0.6, 0.52], "%"),
        (["0.76", "0.45", "0.6", "5%"], [0.76, 0.45, 0.6, 0.05], ""),
        (["0.7%", "0.4%", "0.6"], [0.007, 0.004, 0.006], "%"),
        (["76%", "45%", "0.5"], [0.76, 0.45, 0.5], "%"),
        (["70 kg", "80KG", "75", "154 lb"], [70, 80, 75, np.nan], "kg"),
        (["$5", "$6", "€7"], [5, 6, np.nan], "$"),
        (["76000", "81000", "52k"], [76_000, 81_000, 52_000], ""),
    ],
)
def test_a_column_has_one_scale(cells, values, unit):
    reading = read_numbers(column(*cells))
    np.testing.assert_allclose(reading.values, values)
    assert reading.notation.unit == unit
    assert reading.foreign.tolist() == np.isnan(values).tolist()


@pytest.mark.parametrize(
    ("learned", "cells", "values", "noted"),
    [
        (Notation(unit="%", size=0.8), [45, 60], [0.45, 0.6], True),
        (Notation(unit="%", size=0.8), [0.45, 0.99], [0.45, 0.99], False),
        (Notation(unit="%", size=0.8), ["450%"], [4.5], False),
        (Notation(size=9e4, abridged=True), [76], [76], True),
        (Notation(size=9e4, abridged=True), ["76k", "76000"], [76e3, 76e3], False),
        (Notation(unit="day", size=9), ["1 day", "2 Days"], [1, 2], False),
        (Notation(size=80), ["45%"], [45], True),
        (Notation(size=0.8), ["45%"], [0.45], True),
        (Notation(size=80), ["70 kg"], [70], True),
        (Notation(unit="kg", size=80), ["70", "", "N/A"], [70, np.nan, np.nan], False),
    ],
)
def test_new_cells_take_the_learned_scale(learned, cells, values, noted):
    reading = read_numbers(column(*cells), learned=learned)
    np.testing.assert_allclose(reading.values, values)
    assert bool(reading.notes()) == noted


@settings(max_examples=60)
@given(st.lists(st.text("0129.,-+ ()%$kKe/:ap\0é", max_size=9) | st.none(), max_size=5))
def test_any_text_is_read_or_reported(cells):
    for read in (read_numbers, read_dates):
        reading = read(pd.Series(cells, dtype="str"))
        digits = np.array([any(map(str.isdigit, cell or "")) for cell in cells], bool)
        assert (reading.read | reading.stray)[digits].all()


@pytest.mark.parametrize("dtype", ["str", object, "category", "string[python]"])
def test_data_frames_are_read_like_files(dtype):
    shares = column("12%", "7,5%", None).astype(dtype)
    assert infer_kind(shares) == ("category" if dtype == "category" else "number")
    np.testing.assert_allclose(as_number(shares), [0.12, 0.075, np.nan])
    np.testing.assert_allclose(as_days(column("31/01/1970", None).astype(dtype)), [30, np.nan])


def test_objects_keep_their_one_reading():
    assert as_number(column(Decimal("1.234"), 1.234, "2,5")).tolist() == [1.234, 1.234, 2.5]
    assert as_days(column(date(1970, 1, 3), "1970-02", "1971")).tolist() == [2, 31, 365]


@pytest.mark.parametrize("form", ["{}.png", "{}-7", "1.{}.0", "A{}", "{0}/{0}"])
def test_codes_are_no_amounts(form):
    assert infer_kind(column(*map(form.format, range(50)))) == "ignored"
