import io
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bothways.reports import spreadsheet
from bothways.results.sections import Code, Math, Measured, Strong, Table

finite = st.floats(allow_nan=False, allow_infinity=False)


def sheet(columns, rows, **options):
    content = spreadsheet.render(Table(id="t", caption="", columns=columns, rows=rows))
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


def test_every_check_is_in_one_file(sample, sample_report):
    frame = pd.read_csv(sample_report / "tables" / "checks.csv", dtype=str)
    for name in ("id", "exact", "estimate", "verdict", "reason"):
        assert list(frame[name]) == [str(getattr(check, name)) for check in sample.checks]
