import subprocess
import sys

import numpy as np
import pytest
from tabulate import tabulate

import bothways as bw
from bothways.results.display import rounded, text_table
from bothways.results.sections import Code, Math, Series, Strong, Table, text


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (1.23456, 0.012, "1.235"),
        (1.23456, 0.0996, "1.23"),
        (-0.00001, 0.1, "0.00"),
        (123456, 2300, "123500"),
        (7.5453e-07, 3e-9, "7.545e-07"),
        (1 / 3, 0, "0.333333"),
        (np.inf, 1, "inf"),
    ],
)
def test_a_number_is_shown_to_the_digits_that_its_error_supports(value, error, shown):
    assert rounded(value, error) == shown


def test_a_decomposition_prints_as_a_table_in_a_terminal_and_in_a_notebook():
    result = bw.Decomposition(*[bw.Estimate.student(1.23456, 0.012, np.inf)] * 4)
    assert "variance  1.235 ± 0.012    [1.211, 1.258]" in repr(result)
    assert "<table>" in result._repr_html_()
    assert list(result.to_frame().columns) == ["term", "value", "se", "low", "high"]


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [["1", "a long cell", ""], ["2.50", "", "σ²"]],
        [["1", "2", "3"], ["40 more"], [" 4", "5 ", "6"]],
        [["Pipeline(steps=[a,\n    b])", "2", "3"], ["4", "5", "6"]],
    ],
)
def test_a_table_is_laid_out_as_tabulate_would(rows):
    columns = ["model", "x", "error"]
    assert text_table(columns, rows) == tabulate(rows, columns, disable_numparse=True)


def test_a_check_and_an_estimate_print_with_only_numpy_and_scipy():
    program = """
import sys
sys.modules.update(dict.fromkeys(["tabulate", "pydantic", "pandas", "bothways.spec"]))
from bothways.results import Check, Estimate, Verdict
check = Check(Verdict.VERIFIED, "Near.", 2, 1, Estimate.mean_of([1, 2, 3]), 1.5, 2.5, 3)
print(check, check._repr_html_())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert done.stdout.count(b"verified") == 2, done.stderr


def test_values_in_a_paragraph_are_never_read_as_markup():
    spans = text(
        "{a} $x^{2}$ `{b}` **{c:.1f}** {d}", a="$y$ **z**", b="`", c=2, d=Math(tex="t")
    ).spans
    assert [span for span in spans if span != " "] == [
        "$y$ **z** ",
        Math(tex="x^{2}"),
        Code(code="`"),
        Strong(strong="2.0"),
        Math(tex="t"),
    ]


def test_what_json_cannot_hold_becomes_a_gap_or_a_symbol():
    assert Series(role="exact", x=[1, 2], y=[np.nan, 1]).y == [None, 1]
    assert Table(id="t", caption="", columns=["a", "b"], rows=[[np.inf, np.nan]]).rows == [
        ["∞", None]
    ]
