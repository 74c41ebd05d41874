from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from bothways import theory

rationals = st.fractions(-9, 9, max_denominator=7)


@st.composite
def splines(draw):
    degree, knots = (
        draw(st.integers(0, 5)),
        sorted(draw(st.sets(rationals, min_size=1, max_size=4))),
    )
    size = degree + 1 + len(knots)
    return draw(st.lists(rationals, min_size=size, max_size=size)), knots, degree


def test_the_textbook_spline_has_its_pieces_and_derivatives():
    spline = theory.spline_pieces([3, 1, -2, 3, -4], [4], 3)
    assert spline.pieces == ((3, 1, -2, 3), (259, -191, 46, -1))
    sides = [
        [spline.derivative_at(0, order, side) for order in range(5)] for side in ("left", "right")
    ]
    assert sides == [[167, 129, 68, 18, 0], [167, 129, 68, -6, 0]]
    assert theory.continuity_failures(spline) == []
    (jump,) = theory.continuity_failures(spline, order=3)
    assert str(jump) == "at the knot 4, derivative 3 jumps from 18 to -6"
    assert spline([0, 5]).tolist() == [3, 329]
    assert "-191" in repr(spline)


@given(splines())
def test_the_pieces_are_sympys_expansion_exactly(spline):
    (coef, knots, degree), x = spline, sp.Symbol("x")
    total = sp.Poly(coef[degree::-1], x)
    pieces = theory.spline_pieces(coef, knots, degree).pieces
    for piece, knot, weight in zip(pieces[1:], knots, coef[degree + 1 :], strict=True):
        total += sp.Poly([1, -knot], x) ** degree * sp.Rational(weight)
        assert (sp.Poly(piece[::-1], x) - total).is_zero
        assert all(isinstance(value, Fraction) for value in piece)


@given(splines(), st.sampled_from([Fraction, float]))
def test_a_spline_is_continuous_below_its_degree(spline, kind):
    coef, knots, degree = spline
    assert (
        theory.continuity_failures(theory.spline_pieces(map(kind, coef), map(kind, knots), degree))
        == []
    )


@given(splines(), st.integers(0, 5))
def test_the_smallest_break_is_found_at_its_knot_and_derivative(spline, order):
    coef, knots, degree = spline
    order = min(order, degree)
    *kept, last = theory.spline_pieces(coef[: degree + 1] + [0] * len(knots), knots, degree).pieces
    bump = theory.spline_pieces(
        [0] * (order + 1) + [Fraction(1, 10**40)], knots[-1:], order
    ).pieces[1]
    broken = [value + (bump[j] if j <= order else 0) for j, value in enumerate(last)]
    failures = theory.continuity_failures(theory.Piecewise(knots, [*kept, broken]), degree)
    assert [(failure.knot, failure.order) for failure in failures] == [(knots[-1], order)]


def test_a_break_in_floats_is_found_well_above_rounding():
    broken = theory.Piecewise([0.1], [[0.3, 1.0], [0.2 + 1e-13, 2.0]])
    assert [failure.order for failure in theory.continuity_failures(broken)] == [0]


def test_step_levels_add_the_intercept_and_bins_are_closed_on_the_left():
    levels = theory.step_levels([2, 3, -1])
    steps = theory.Piecewise([3, 7], [[level] for level in levels])
    assert levels == [2, 5, 1] == [steps(2), steps(3), steps(7)]


@pytest.mark.parametrize(
    ("coef", "knots", "message"),
    [([1, 2, 3], [1, 2], "needs 4 coefficients"), ([1, 2, 3, 4], [2, 1], "increasing")],
)
def test_a_malformed_spline_is_refused(coef, knots, message):
    with pytest.raises(ValueError, match=message):
        theory.spline_pieces(coef, knots, 1)


@given(splines())
def test_an_array_has_the_exact_value_at_each_of_its_points(spline):
    function, x = theory.spline_pieces(*spline), np.arange(-9.9, 10, 1.25).reshape(4, 4)
    exact = [[float(function(Fraction(point))) for point in row] for row in x]
    np.testing.assert_allclose(function(x), exact, rtol=1e-9, atol=1e-6)


def test_an_array_takes_the_right_hand_piece_at_a_knot_whatever_the_pieces_degrees():
    assert theory.Piecewise([3, 7], [[2], [0, 1], [1]])([2, 3, 6, 7]).tolist() == [2, 3, 6, 1]
