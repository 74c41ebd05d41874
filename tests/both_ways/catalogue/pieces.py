"""Splines and steps, piece by piece."""

from fractions import Fraction
from math import factorial

import numpy as np
from hypothesis import strategies as st

import bothways as bw
from bothways import sims, strategies, theory
from bothways.sims import draws
from tests.both_ways.catalogue.entries import Equal, close, entry

rationals = st.builds(Fraction, st.integers(-30, 30), st.integers(1, 6))


@st.composite
def splines(draw):
    """The coefficients, the knots and the degree."""
    degree = draw(st.integers(0, 6))
    knots = sorted(set(draw(st.lists(rationals, min_size=1, max_size=4))))
    size = degree + 1 + len(knots)
    return draw(st.lists(rationals, min_size=size, max_size=size)), knots, degree


@st.composite
def _fitted(draw, kind):
    """A model, its knots, some points, and the coefficients and predictions of a real fit."""
    problem, model, at = draw(strategies.cases([kind]))
    x, y = sims.sample(problem, rng=0)
    knots = model.knots
    if isinstance(knots, int):
        knots = np.quantile(x, np.arange(1, knots + 1) / (knots + 1))
    coef = draws.fitted_coefficients(model := kind(knots), x[None, :, None], y[None, :, None])
    at = np.r_[x, at[:, 0]]
    return coef.ravel(), model.knots, at, sims.predict(model, x, y, at)


@entry(
    theory.spline_pieces,
    st.tuples(splines(), rationals),
    examples=60,
    fields=("knots", "pieces", "degree"),
    drawn="splines",
    computed="fractions",
)
def any_spline_is_its_pieces(spline_pieces, spline, x):
    (coef, knots, degree), pieces = spline, spline_pieces(*spline)
    bends = list(zip(coef[degree + 1 :], knots, strict=True))
    written = sum(c * x**j for j, c in enumerate(coef[: degree + 1]))
    written += sum(c * (x - knot) ** degree for c, knot in bends if x >= knot)
    yield Equal((pieces(x), list(pieces.knots), pieces.degree), (written, knots, degree))


@entry(
    theory.spline_pieces,
    _fitted(bw.CubicSpline),
    fields=("pieces",),
    drawn="splines",
    computed="refits",
)
def a_fitted_splines_pieces_give_its_predictions(spline_pieces, coef, knots, at, predictions):
    summed = np.abs(coef).sum() * (1 + 2 * np.abs(at).max()) ** 3
    yield close(spline_pieces(coef, knots, 3)(at), predictions, 1e-12, scale=summed)


@entry(
    theory.continuity_failures,
    splines(),
    examples=60,
    fields=("knot", "order", "left", "right"),
    drawn="splines",
    computed="fractions",
)
def a_spline_is_smooth_but_for_its_last_derivative(continuity_failures, coef, knots, degree):
    pieces, jumps = theory.spline_pieces(coef, knots, degree), []
    # The last derivative is constant on each piece, and gains each bend in turn.
    level = factorial(degree) * coef[degree]
    for knot, bend in zip(knots, coef[degree + 1 :], strict=True):
        before, level = level, level + factorial(degree) * bend
        jumps += [(knot, degree, before, level)] * (bend != 0)
    yield Equal(continuity_failures(pieces), [])
    found = continuity_failures(pieces, degree)
    yield Equal([(each.knot, each.order, each.left, each.right) for each in found], jumps)


@entry(
    theory.continuity_failures,
    st.tuples(splines(), st.integers(1, 7)),  # The simplest order is not 0, which no factor alters.
    examples=25,
    fields=("knot", "order"),
    drawn="splines",
    computed="planted jumps",
)
def a_planted_jump_is_named_by_its_knot_and_derivative(continuity_failures, spline, order):
    _, knots, degree = spline
    order, last = order % (degree + 1), knots[-1]
    bump = theory.spline_pieces([0] * (order + 1) + [Fraction(1, 7)], [last], order).pieces[-1]
    *others, piece = theory.spline_pieces(*spline).pieces
    moved = [a + b for a, b in zip(piece, [*bump, *[0] * (degree - order)], strict=True)]
    found = continuity_failures(theory.Piecewise(knots, [*others, moved]))
    yield Equal([(each.knot, each.order) for each in found], [(last, order)] * (order < degree))


@entry(theory.step_levels, _fitted(bw.Step), examples=10, drawn="steps", computed="refits")
def a_fitted_steps_levels_are_its_predictions(step_levels, coef, knots, at, predictions):
    levels = np.array(step_levels(coef))[np.searchsorted(knots, at, "right")]
    yield close(levels, predictions, 1e-12, scale=np.abs(coef).sum())
