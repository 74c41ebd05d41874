"""A truth that is typed as a formula: how it is read, typeset and refused."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bothways.reports import mathml
from bothways.studies.catalogue import BUILT_IN, load_built_in
from bothways.studies.truths import FUNCTIONS, Expression, OneInput

X = np.array([0.2, 0.7, 0.9])
ONE_INPUT = [n for n in BUILT_IN if issubclass(load_built_in(n).settings, OneInput)]


@pytest.mark.parametrize(
    ("typed", "values", "tex"),
    [
        ("1 + x + 0.5*x**2", 1 + X + X * X / 2, "1 + x + 0.5 x^{2}"),
        ("1 + 2*x^2", 1 + 2 * X * X, "1 + 2 x^{2}"),
        (" Y = 2×X² − π", 2 * X * X - np.pi, r"2 x^{2} - \pi"),
        ("f(x) = -x^2", -X * X, "-x^{2}"),
        ("(-x)^2", X * X, "(-x)^{2}"),
        ("2^x^2", 2 ** (X * X), "2^{x^{2}}"),
        ("(2^x)^2", 4**X, "(2^{x})^{2}"),
        ("1 - (x - 2)", 3 - X, "1 - (x - 2)"),
        ("x*-2", -2 * X, "x (-2)"),
        ("2*3*x", 6 * X, r"2 \cdot 3 x"),
        ("2*(1/2)", 1 + 0 * X, r"2 \cdot \frac{1}{2}"),
        ("(x + 1)*(x/2)^2", (X + 1) * X * X / 4, r"(x + 1) \left(\frac{x}{2}\right)^{2}"),
        ("1e-7^x", 1e-7**X, r"(1 \cdot 10^{-7})^{x}"),
        ("1.23456789*x", 1.23456789 * X, "1.23456789 x"),
        ("sin(2*pi*x)", np.sin(2 * np.pi * X), r"\sin(2 \pi x)"),
        ("ln(e^x)", X, r"\log(e^{x})"),
        ("max(0, x - 0.5)^3", [0, 0.008, 0.064], r"(\max(0, x - 0.5))^{3}"),
        ("(x > 0.5) - (0.1 < x <= 0.7)", [-1, 0, 1], r"1\{x > 0.5\} - 1\{0.1 < x \le 0.7\}"),
        ("1/(1 + exp(9999*x))", 0 * X, r"\frac{1}{1 + \exp(9999 x)}"),
    ],
)
def test_a_formula_means_what_it_does_on_paper(typed, values, tex):
    assert Expression(typed)(X) == pytest.approx(values)
    assert Expression(typed).tex == tex
    assert mathml.parsed(tex) is not None


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_is_the_one_that_it_is_named_for(name):
    named = {"log10": lambda x: sympy.log(x, 10), "log2": lambda x: sympy.log(x, 2)}
    known = {"abs": "Abs", "ceil": "ceiling", "min": "Min", "max": "Max"}
    oracle = named.get(name) or getattr(sympy, known.get(name, name.replace("arc", "a")))
    more = [0.5] * (name in ("min", "max"))
    curve = Expression(f"{name}(x{', 0.5' * len(more)})")
    assert curve(X) == pytest.approx([float(oracle(x, *more)) for x in X])
    assert mathml.parsed(curve.tex) is not None


@pytest.mark.parametrize(
    ("typed", "marked", "why"),
    [
        ("1 + 2x", "    ^^", "write 2*x"),
        ("x^2 + 3 x", "      ^^^", "write 2*x"),
        ("x(x + 1)", "^^", "write 2*x"),
        ("(x + 1)(x)", "      ^^", "write 2*x"),
        ("xsin(x)", "^^^^", "write 2*x"),
        ("x² + x2", "     ^^", "write x^2"),
        ("sin x", "^^^", "as in sin(x)"),
        ("sine(x)", "^^^^", "Did you mean sin?"),
        ("y = 1 + t", "        ^", "name is unknown"),
        ("np.sin(x)", "^^^", "Leave this out"),
        ("0,5*x", "^^^^^", "decimal as 0.5"),
        ("x^2 + (1 + x", "      ^", "no partner"),
        ("x^2 + 1)", "       ^", "no partner"),
        ("1 + x +", "       ^", "ends too soon"),
        ("y =", "   ^", "ends too soon"),
        ("1 + * x", "    ^", "cannot stand here"),
        ("01*x", "^", "leading zero"),
        ("|x|", "^", "abs(x)"),
        ("x^{2}", "  ^", "round brackets"),
        ("max(x)", "^^^^^^", "two arguments"),
        ("1 + x//2", "    ^^^^", "not arithmetic"),
        ("x.e", "^^^", "not arithmetic"),
        ("__import__('os')", "^", "character"),
        ("open(x)", "^^^^", "name is unknown"),
        ("x^2 + log(x - 0.2)", "      ^^^^^^^^^^^^", "infinite at x = 0.2"),
        ("(sqrt(0.8 - x) > 0)", " ^^^^^^^^^^^^^", "undefined at x = 0.9"),
        ("x + 9^9^9^9", "      ^^^^^", "infinite"),
    ],
)
def test_a_bad_formula_is_marked_where_it_is_bad(typed, marked, why):
    with pytest.raises(ValueError, match="formula cannot be used") as error:
        Expression(typed)(X)
    _, shown, mark, reason = str(error.value).splitlines()
    assert (shown, mark) == (f"    {typed}", f"    {marked}")
    assert why in reason


@pytest.mark.parametrize("typed", ["-" * 199 + "x", "x^" * 99 + "x", "(" * 99 + "x" + ")" * 99])
def test_the_deepest_formula_is_read_and_a_longer_one_is_refused(typed):
    assert Expression(typed).tex
    assert np.abs(Expression(typed)([1])) == 1
    with pytest.raises(ValueError, match="at most 200 characters"):
        Expression(f"1 + {typed}")


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"x12e.,+-*/^()<= ", "sin", "max(", "pi", "²", "İ"]), max_size=9))
def test_whatever_is_typed_gives_numbers_or_a_marked_error(parts):
    try:
        curve = Expression("".join(parts))
        usable = np.isfinite(curve(X)).all() and mathml.parsed(curve.tex) is not None
    except ValueError as error:
        usable = "^" in str(error).splitlines()[2]
    assert usable


@pytest.mark.parametrize("name", ONE_INPUT)
def test_a_study_refuses_a_truth_that_it_cannot_use(name):
    kind = load_built_in(name).settings
    with pytest.raises(ValidationError, match="undefined at x"):
        kind(truth="sqrt(x - 100)")
    with pytest.raises(ValidationError, match="rounding would swallow the noise"):
        kind(truth="1e15")
    for other in kind.replaced:
        with pytest.raises(ValidationError, match=f"truth takes the place of {other},"):
            kind(truth="x", **{other: kind.model_fields[other].default})


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_number_has_a_range_and_every_list_a_length(name):
    for setting, field in load_built_in(name).settings.model_json_schema()["properties"].items():
        each = field.get("items", field)
        assert field["description"]
        assert field.get("type") != "array" or "maxItems" in field, setting
        if each.get("type") in ("number", "integer"):
            assert {"minimum", "exclusiveMinimum"} & set(each), setting
            assert {"maximum", "exclusiveMaximum"} & set(each), setting
