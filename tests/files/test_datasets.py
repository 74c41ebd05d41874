import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways.analysis.encoding import MAX_FEATURES

ROWS = 12
TABLE = pd.DataFrame(
    {
        "ID": range(ROWS),
        "patientId": [row // 3 for row in range(ROWS)],
        "x": range(ROWS),
        "colour": ["red", "blue", "green"] * 4,
        "remark": [f"said {row} things" for row in range(ROWS)],
        "unit": "kg",
        "rare": [1.5, 2.5, *[None] * 10],
        "blank": None,
        "again": [row**2 for row in range(ROWS)],
        "y": [row**2 for row in range(ROWS)],
    }
)


def test_unsuitable_columns_are_left_out_each_with_its_reason(read):
    data = read(TABLE.to_csv())
    assert ([column.name for column in data.x], data.rows) == (["x", "colour"], ROWS)
    assert data.unused == {
        "(column 1)": "unnamed",
        "ID": "an identifier",
        "patientId": "an identifier",
        "remark": "free text or an identifier, with 12 different values",
        "unit": "constant",
        "rare": "missing in most rows",
        "blank": "empty",
        "again": "a copy of the response",
    }


def test_a_named_column_is_used_whatever_it_looks_like(read):
    data = read(TABLE.to_csv(), x=["id,remark"], group="patientid")
    assert [column.name for column in data.x] == ["ID", "remark"]
    assert len(set(data.group.values)) == 4


def test_a_name_with_a_comma_is_one_column(read):
    assert read('"a,b",a,b,y\n1,2,3,4\n2,3,5,8\n', x=["a,b"]).x[0].name == "a,b"


@pytest.mark.parametrize("roles", [{"x": ["x"]}, {"drop": ["z"]}])
def test_a_column_not_in_use_causes_no_error_and_drops_no_row(read, roles):
    data = read('x,z,y\n1,oops,2\n2,,4\n3,"1,234",5\n4,7,9\n5,8,1\n', **roles)
    assert (data.rows, data.left_out) == (5, {})


def test_every_line_below_the_header_is_used_or_reported_once(read):
    data = read("x,z,y\n1,,\n2,,4\n,3,5\n4,7,9\n5,8,1\n6,2,2\nThe end\n")
    assert sorted(line for lines in data.left_out.values() for line in lines) == [2, 3, 4, 8]
    assert data.y.values.tolist() == [9, 1, 2]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"x": ["unit"]}, "'unit' is constant"),
        ({"y": "unit", "labels": True}, "'unit' is constant"),
        ({"y": "colour"}, "must be numbers, but holds labels such as 'red'"),
        ({"y": "blank"}, "'blank' .* is empty"),
        ({"x": ["Y"]}, "'y' is named twice"),
        ({"drop": ["x", "colour"]}, "no column to predict from"),
        ({"x": ["rare"], "missing": ["1.5"]}, "Too few rows.* 11 left out: no value for 'rare'"),
    ],
)
def test_columns_that_cannot_serve_are_refused(read, roles, message):
    with pytest.raises(ValueError, match=message):
        read(TABLE.to_csv(), **roles)


def test_too_many_categories_are_refused_before_they_are_encoded(read):
    content = "g,y\n" + "".join(f"name{row},{row}\n" for row in range(MAX_FEATURES + 1))
    with pytest.raises(ValueError, match="over the limit of 5,000 features"):
        read(content, x=["g"])


SORTED = np.sort(np.random.default_rng(0).normal(size=40)).round(4)
SHUFFLED = np.random.default_rng(1).permutation(SORTED)


def uses(read, name, values, y):
    content = pd.DataFrame({name: values, "z": np.resize(SHUFFLED, len(y)) + 0.5, "y": y})
    return name not in read(content.to_csv(index=False), labels=True).unused


@pytest.mark.parametrize("name", ["customerid", "CustomerNumber", "order_no", "loanid", "id_user"])
@pytest.mark.parametrize("y", [SORTED, SHUFFLED])
def test_an_identifier_is_known_by_its_name_and_its_values(read, name, y):
    assert not uses(read, name, range(1001, 1041), y)


@pytest.mark.parametrize("y", [SORTED, SORTED[::-1], np.where(SORTED > 0, "up", "down")])
@pytest.mark.parametrize("counter", [np.arange(40), np.delete(np.arange(7, 50), [3, 9, 10])])
def test_a_counter_of_any_name_is_not_used_where_it_gives_the_response_away(read, counter, y):
    assert not uses(read, "laufnummer", counter, y)
    assert uses(read, "laufnummer", counter, SHUFFLED)


def test_a_counter_is_found_among_copied_rows(read):
    assert not uses(read, "lfd", np.tile(range(40), 2), np.tile(SORTED, 2))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", range(1981, 2021)),
        ("Time (s)", range(40)),
        ("x", range(40)),
        ("voltage", np.arange(40) / 4),
        ("pressure", range(0, 400, 10)),
        ("paid", np.arange(40) ** 2),
        ("room_number", np.arange(40) % 5),
    ],
)
def test_a_measurement_is_used_even_if_equally_spaced_in_a_sorted_file(read, name, values):
    assert uses(read, name, values, SORTED)


def test_a_row_is_a_copy_only_if_it_agrees_in_every_cell_with_an_earlier_one_that_is_used(read):
    data = read("x,y,g\n1,,a\n1,2,a\n1,2,b\n3,2,a\n1,2,a\n3,5,a\n", x=["x"])
    assert data.copies.tolist() == [False, False, False, True, False]


@pytest.mark.parametrize("style", ["%b-%y", "%m/%Y", "%Y/%m", "%YQ%q"])
def test_months_and_quarters_are_dates(tmp_path, style):
    periods = pd.period_range("2010", periods=12, freq="Q").asfreq("M", "start")
    for name, form in ("typed.csv", style), ("iso.csv", "%Y-%m-01"):
        table = pd.DataFrame({"when": periods.strftime(form), "y": np.arange(12) % 5})
        table.to_csv(tmp_path / name, index=False)
    typed, iso = (bw.read_file(tmp_path / name, "y")[0] for name in ("typed.csv", "iso.csv"))
    assert typed["when"].tolist() == iso["when"].tolist()


@pytest.mark.parametrize(
    ("content", "y", "x", "expected"),
    [
        ("at,19,20,21,22\nA,1.2,1,3,1.5\nB,NA,NA,NA,2.5\nC,2,3,4,5\n", "22", "19", [1.2, 2]),
        ('"x" "y"\n"1" 1.5 8.2\n"2" 4.5 7.2\n"3" 2.5 6\n', "y", "x", [1.5, 4.5, 2.5]),
        ("grade,y\n4th,1\n5th,3\n6th,2\n", "y", "grade", ["4th", "5th", "6th"]),
        ("season,y\n2009/10,1\n2010/11,3\n", "y", "season", ["2009/10", "2010/11"]),
    ],
)
def test_numbered_headings_rows_and_labels(tmp_path, content, y, x, expected):
    (file := tmp_path / "data.txt").write_text(content)
    assert bw.read_file(file, y, x)[0][x].tolist() == expected
