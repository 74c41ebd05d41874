import pandas as pd
import pytest

from bothways.data import datasets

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


def test_each_category_gets_a_column_of_its_own(read):
    x, names, numeric = read(TABLE.to_csv()).encoded()
    assert names == ["x", "colour: blue", "colour: green", "colour: red"]
    assert numeric.tolist() == [True, False, False, False]
    assert x[:3].tolist() == [[0, 0, 0, 1], [1, 1, 0, 0], [2, 0, 1, 0]]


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
    content = "g,y\n" + "".join(f"name{row},{row}\n" for row in range(datasets.MAX_FEATURES + 1))
    with pytest.raises(ValueError, match="over the limit of 5,000 features"):
        read(content, x=["g"])
