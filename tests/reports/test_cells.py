import io
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bothways.reports import cells
from bothways.reports.cells import body
from bothways.results.sections import Code, Math, Measured, Strong, Table


def shown(*column):
    table = Table(id="t", caption="", columns=["x"], rows=[[cell] for cell in column])
    return [text for (text,) in body(table)]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (Measured(value=0.33291234, se=0.00123), "0.3329 ± 0.0012"),
        (Measured(value=-12345.678, se=152), "−12350 ± 150"),
        (Measured(value=1.23456e-9, se=1.2e-12), "(1.2346 ± 0.0012)×10⁻⁹"),
        (Measured(value=-1e-12, se=2.5e-7), "(0.0 ± 2.5)×10⁻⁷"),
        (Measured(value=1.5, se=2e-9), "1.5000000000 ± 0.0000000020"),
        (Measured(value=3.14159e12, se=2e9), "(3.1416 ± 0.0020)×10¹²"),
        (Measured(value=2.5, se=0), "2.5"),
        (1 / 3, "0.33333"),
        (-0.0, "0"),
        (2010, "2010"),
        (262144, "262,144"),
        (1234567.8, "1,234,568"),
        (-3.2038e-5, "−3.2038×10⁻⁵"),
        (None, "–"),
        ("1e-5", "1e-5"),
    ],
)
def test_numbers_show_the_digits_that_their_error_supports(cell, text):
    assert shown(cell) == [text]


def test_a_column_lines_up_unless_its_sizes_are_far_apart():
    assert shown(1051.0234, 86.0131, 0.0) == ["1051.02", "86.01", "0.00"]
    assert shown(1.0, -0.25, 3) == ["1.00", "−0.25", "3"]
    assert shown(184.153, 3.2038e-5) == ["184.15", "3.2038×10⁻⁵"]


finite = st.floats(allow_nan=False, allow_infinity=False)


def sheet(columns, rows, **options):
    content = cells.as_csv(Table(id="t", caption="", columns=columns, rows=rows))
    return pd.read_csv(io.BytesIO(content), **options)


@given(finite, finite, finite)
def test_numbers_keep_full_precision_and_errors_get_a_column(exact, value, se):
    frame = sheet(["exact", "bias²"], [[exact, Measured(value=value, se=se)]], dtype=str).map(float)
    assert frame.to_dict("records") == [{"exact": exact, "bias²": value, "bias² se": se}]


def test_gaps_and_infinities_leave_a_column_numeric():
    risk = sheet(["p", "risk"], [[1, math.inf], [2, None], [3, -1.5]])["risk"]
    assert (risk[0], math.isnan(risk[1]), risk[2]) == (math.inf, True, -1.5)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_text_is_never_a_formula(text):
    cells = [text, Code(code=text), Strong(strong=text), Math(tex=text)]
    assert set(sheet([text] * 4, [cells], header=None).to_numpy().flat) == {f"'{text}"}


def test_other_text_is_unchanged(awkward_names):
    names = [*(name for name in awkward_names if name != "=1+1"), "two\nlines", "a;=1", 'a,"b"']
    assert list(sheet(names, [])) == names
