from math import nan

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bothways.files.cells import Cells, Exact, numeral, numerals


def column(cells, separator="\t", x="{}"):
    rows = (f"{x.format(row)}{separator}{cell}\n" for row, cell in enumerate(cells, start=1))
    return f"x{separator}y\n" + "".join(rows)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.17E}"]))
def test_a_float_is_read_back_exactly_with_either_decimal_mark(value, style):
    written = style.format(value)
    assert Cells.of("y", [written]).point[0] == value
    assert Cells.of("y", [written.replace(".", ",")]).comma[0] == value


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "2,000", "3"], [1234.5, 2000, 3]),
        (["1,234,567", "2,000"], [1234567, 2000]),
        (["1.234,5", "2.000", "3"], [1234.5, 2000, 3]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1\u00a0234,5", "12 000"], [1234.5, 12000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["−2", "(3.5)", "4-", "+.5", "１２"], [-2, -3.5, -4, 0.5, 12]),
        (["$1,200.50", "-$3", "$-4", "7"], [1200.5, -3, -4, 7]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.3%", "7 %", "0"], [0.123, 0.07, 0]),
        (["12 kg", "3.5kg"], [12, 3.5]),
    ],
)
def test_numbers_are_read_as_people_write_them(read, cells, values):
    assert read(column(cells)).y.values.tolist() == values


@pytest.mark.parametrize(
    ("cells", "separator", "point", "comma"),
    [
        (["7", "1,234", "9"], "\t", 1234, 1.234),
        (["7", '"1,234"', "9"], ",", 1234, 1.234),
        (["7", "1.234", "9"], ";", 1.234, 1234),
    ],
)
def test_an_ambiguous_number_names_its_cell_and_the_option(read, cells, separator, point, comma):
    content = column(cells, separator)
    with pytest.raises(ValueError, match=r"line 3, column 'y': '1[.,]234' .* --decimal point"):
        read(content)
    assert read(content, decimal="point").y.values[1] == point
    assert read(content, decimal="comma").y.values[1] == comma


def test_a_decimal_comma_in_another_column_settles_it(read):
    assert read(column(["1,234", "5,678"], ";", x="{},5")).y.values.tolist() == [1.234, 5.678]


@pytest.mark.parametrize(
    "stray",
    [
        "oops",
        "about 3",
        "<5",
        "inf",
        "1e999",
        "1_000",
        "10²",
        "3,5",
        "1,234",
        "5%",
        "5 kg",
        "1.2.3",
    ],
)
def test_a_stray_cell_is_an_error_and_never_makes_a_category(read, stray):
    with pytest.raises(ValueError, match="line 4, column 'y'"):
        read(column(["1.5", "2.5", stray, "4.5"]), labels=True)


@pytest.mark.parametrize(
    "cells", [["$1", "$2", "€3"], ["1%", "2%", "3"], ["1k", "2k", "800"], ["1 g", "2 g", "3 kg"]]
)
def test_mixed_units_are_an_error(read, cells):
    with pytest.raises(ValueError, match="line 4"):
        read(column(cells))


def test_numbers_stay_numbers_when_a_word_fills_most_of_the_column(read):
    content = column(["1.5", "2.5", "3.5", "4.5", *["BDL"] * 9])
    with pytest.raises(ValueError, match="9 such cells in all"):
        read(content, labels=True)
    assert read(content, missing=["bdl"]).rows == 4


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "null", "None", "-", "?", "#DIV/0!"])
def test_a_row_with_a_missing_number_is_counted_and_reported(read, marker):
    data = read(column(["1", marker, "3", "5"]))
    assert (data.rows, data.left_out) == (3, {"no value for 'y'": [3]})


@pytest.mark.parametrize("power", [200, -200])
def test_numbers_whose_squares_would_not_fit_in_a_float_are_refused(read, power):
    with pytest.raises(ValueError, match=r"limit of 1e.75.*Rescale it"):
        read(column([f"1e{power}", f"2e{power}"]))


def test_a_numeric_code_for_missing_can_be_named(read):
    assert read(column(["1", "-999.0", "3"]), missing=["-999"]).y.values.tolist() == [1, 3]


@pytest.mark.parametrize("label", ["None", "NA"])
def test_a_predictors_category_may_be_named_like_a_missing_value(read, label):
    content = column(["EU", label, "EU", label])
    data = read(content, y="x")
    assert data.x[0].values.tolist() == ["EU", label] * 2
    assert f"--missing {label}" in data.x[0].reading


def test_na_among_the_labels_of_a_response_needs_a_choice(read):
    content = column(["yes", "NA", "no", "None"])
    with pytest.raises(ValueError, match=r"line 3.*--missing NA.*--category y"):
        read(content, labels=True)
    assert read(content, labels=True, missing=["NA"]).y.values.tolist() == ["yes", "no", "None"]
    assert read(content, labels=True, category=["y"]).rows == 4


def test_spellings_of_one_label_are_merged_and_reported(read):
    y = read(column(["café", "café", "CAFÉ", "cafe\u0301.", "ｃａｆé", "tea"]), labels=True).y
    assert y.values.tolist() == ["café"] * 5 + ["tea"]
    assert "'CAFÉ' taken as 'café'" in y.reading


def test_labels_whose_case_may_matter_need_a_choice(read):
    content = column(["AA", "Aa", "aa"])
    with pytest.raises(ValueError, match="--category y"):
        read(content, labels=True)
    assert len(set(read(content, labels=True, category=["y"]).y.values)) == 3


@pytest.mark.parametrize("cells", [["1st", "1st", "2nd"], ["4A", "4A", "4B"], ["18-24", "65+"]])
def test_labels_that_start_with_digits_are_labels(read, cells):
    assert read(column(cells), labels=True).y.kind == "category"


@pytest.mark.parametrize(
    "form", ["{}. {}", "{}.{}", "{} {}", "{}{}", "0{} {}", "{}) {}", "{} - {}"]
)
@pytest.mark.parametrize("words", ["Oak Elm Ash", "No Yes", "Low Middling High Top Other Other"])
def test_numbers_that_each_have_a_word_of_their_own_are_labels(read, form, words):
    labels = [form.format(*pair) for pair in enumerate(words.split(), start=1)]
    cells = labels[:1] * 9 + labels
    assert not Cells.of("y", cells).numeric
    assert read(column(cells), labels=True).y.values.tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["05/01/2024", "31/01/2024"],
        ["1/5/24", "1/31/24"],
        ["05.01.2024", "31.01.2024"],
        ["2024/01/05", "2024/1/31"],
        ["5 Jan 2024", "January 31, 2024"],
        ["2024-01-05T00:00:00Z", "2024-01-31 01:00+01:00"],
    ],
)
def test_a_date_is_the_same_number_however_it_is_written(read, cells):
    days = np.array(["2024-01-05", "2024-01-31"], dtype="datetime64[D]").astype(float)
    assert read(column(cells)).y.values.tolist() == (1970 + days / 365.2425).tolist()


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("y", ["20231231", "20240105", "20240201"]),
        ("Date", ["45291", "45296.0", "45323,0"]),
        ("orderDate", ["45291", "45296", "45323"]),
        ("timestamp", ["1703980800", "1704412800", "1706745600"]),
        ("start_date", ["1703980800000", "1704412800000", "1706745600000"]),
    ],
)
def test_a_date_that_was_saved_as_a_number_is_the_same_date(read, heading, cells):
    days = np.array(["2023-12-31", "2024-01-05", "2024-02-01"], dtype="datetime64[D]").astype(float)
    found = read(column(cells).replace("y", heading), y=heading).y
    assert found.values.tolist() == (1970 + days / 365.2425).tolist()
    assert found.reading.endswith("to 2024")


@pytest.mark.parametrize(
    ("heading", "first"),
    [(name, 45291) for name in ["salary", "sales per day", "paid_to_date", "PaidToDate", "updates"]]
    + [("date", 19722), ("date", 1), ("y", 20240130)],
)
def test_other_numbers_are_not_taken_for_dates(read, heading, first):
    content = column([str(first + step) for step in range(4)]).replace("y", heading)
    assert read(content, y=heading, x=["x"]).y.kind == "number"


def test_dates_that_read_both_ways_name_the_option(read):
    content = column(["01/01/2024", "01/02/2024"])
    with pytest.raises(ValueError, match=r"line 3.*'01/02/2024'.*--dates day-first"):
        read(content)
    for order, days in (("day-first", 31), ("month-first", 1)):
        assert np.ptp(read(content, dates=order).y.values) * 365.2425 == pytest.approx(days)


@pytest.mark.parametrize("stray", ["soon", "45313", "30/02/2024", "01/31/2024"])
def test_a_stray_cell_among_dates_is_an_error(read, stray):
    with pytest.raises(ValueError, match="line 4"):
        read(column(["20/01/2024", "21/01/2024", stray, "23/01/2024"]))


@pytest.mark.parametrize(
    "form", ["15/01/{}", "15-Jan-{}", "15 January {}", "Jan 15, {}", "15JAN{}"]
)
@pytest.mark.parametrize(
    "years", [[1970, 1980], [1999, 2003], [2024, 2068], [1948, 1961, 1968, 1969, 1985, 2004]]
)
def test_a_two_digit_year_has_one_century_however_the_date_is_written(read, form, years):
    dates = read(column([form.format(str(year)[2:]) for year in years])).y
    assert dates.values.astype(int).tolist() == years
    assert f"from {years[0]} to {years[-1]}" in dates.reading


@pytest.mark.parametrize(
    "error", ["#NULL!", "#SPILL!", "#CALC!", "#N/A", "#NAME?", "#WERT!", "#¡DIV/0!", "Err:502"]
)
def test_a_spreadsheets_error_is_a_missing_value(read, error):
    assert read(column(["1.5", error, "2.5"])).y.values.tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (range(-5, 20), -999),
        (range(0, 90_000, 3000), -999),
        ([1, 2, 3, 4, 5] * 3, 99),
        (range(18, 80), -1),
        (range(100, 200), 9999),
        (range(40), 999.9),
    ],
)
def test_a_code_for_missing_is_not_taken_for_a_measurement(read, values, code):
    content = column([*map(str, values), str(code)])
    with pytest.raises(ValueError, match=f"--missing {code} .* --genuine {code} "):
        read(content, x=["x"])
    assert read(content, x=["x"], missing=[str(code)]).rows == len(values)
    assert read(content, x=["x"], genuine=[str(code)]).y.values[-1] == code


@pytest.mark.parametrize(
    "values",
    [
        range(1, 100),
        range(-9, 30),
        [-1, 0, 1] * 5,
        [-1, 1] * 5,
        range(-999, 5000, 100),
        [19, 29, 49, 99, 199, 999] * 2,
        [*range(1, 30), 9999999999],
    ],
)
def test_a_measurement_is_not_taken_for_a_code(read, values):
    assert read(column(list(map(str, values))), x=["x"]).rows == len(values)


WRITTEN = st.builds(
    "{}{}".format,
    st.sampled_from(["", "-", "−", "+"]),
    st.from_regex(r"[019]{1,3}([.,' ][019]{1,3}){0,2}(e-?[12])?", fullmatch=True),
)


@settings(max_examples=100)
@given(st.lists(WRITTEN, max_size=12), st.sampled_from(["", "%", " €", " m2"]))
@example(["1,234", "0,234", "1.234", "0.234"], "")
def test_cells_that_are_read_together_have_the_values_that_each_has_alone(numbers, unit):
    cells = [number + unit for number in numbers]
    alone = [
        form.values(cell, np.array([[*cell.encode(), 0]], np.uint8))[:, 0] if form else [nan] * 2
        for cell, form in zip(cells, map(numeral, cells), strict=True)
    ]
    np.testing.assert_array_equal(np.transpose(numerals(cells)[:2]), np.reshape(alone, (-1, 2)))


def test_a_percentage_with_an_exponent_is_a_fraction():
    assert numerals(["1.5e1%", "2E2%", "0.7%"])[0].tolist() == [0.15, 2, 0.007]


def test_square_and_cubic_metres_are_different_units():
    assert np.isnan(numerals(["4 m2", "5 m2", "6 m3"])[0]).tolist() == [False, False, True]


@pytest.mark.parametrize("order", [1, -1])
def test_a_workbooks_number_keeps_its_value_beside_the_same_text(order):
    assert numerals([Exact("1.234"), "1.234"][::order])[1].tolist() == [1.234, 1234][::order]
