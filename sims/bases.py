"""Features learned from a stack of training inputs, (sets, rows, p).

Each is a function from points, (sets, points, p), to columns, (sets, columns, points). Either
stack may have length 1, and is then shared.
"""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, TypeAlias

import numpy as np

from bothways.inputs import Array, Matrix
from bothways.sims.numerics import splines
from bothways.spec import (
    Basis,
    CubicSpline,
    LeastSquares,
    LinearModel,
    NaturalSpline,
    Polynomial,
    Step,
    UndeterminedFit,
)

Features: TypeAlias = Callable[[Array], Array]


@singledispatch
def well_conditioned(model: LinearModel, x: Array) -> Features:
    """A basis of the model's span that suits a solver: Legendre, bins or B-splines."""
    raise TypeError(f"sims has no basis for {type(model).__name__}.")


@well_conditioned.register
def _(model: LeastSquares, x: Array) -> Features:
    middle = centre(x.mT) if model.intercept else np.zeros((1, 1, 1))
    spread = np.abs(x.mT - middle).max(axis=2, keepdims=True)
    spread = np.where(spread > 0, spread, np.where(middle != 0, np.abs(middle), 1))
    if model.intercept:
        return lambda at: with_constant((at.mT - middle) / spread)
    return lambda at: at.mT / spread


@well_conditioned.register
def _(model: Polynomial, x: Array) -> Features:
    low, high = x.min(axis=1), x.max(axis=1)
    half = np.where(high > low, high - low, 2) / 2
    return lambda at: _legendre((at[..., 0] - (low + half)) / half, model.degree)


@well_conditioned.register
def _(model: Step, x: Array) -> Features:
    knots = splines.place_knots(model, x[..., 0])
    _require_filled(model, knots, x[..., 0])
    return partial(_indicators, knots)


@well_conditioned.register
def _(model: CubicSpline | NaturalSpline, x: Array) -> Features:
    sequence = splines.knot_sequence(model, x[..., 0])
    natural = isinstance(model, NaturalSpline)
    evaluate = splines.natural_b_splines if natural else splines.cubic_b_splines
    return lambda at: evaluate(sequence, at[..., 0])


def textbook(basis: Basis | None, x: Array) -> Features:
    """The basis in which coefficients are stated and penalised, less its constant."""
    if np.abs(x).max() > 10 ** (150 / max(basis.degree if basis else 1, 1)):
        raise UndeterminedFit(
            f"The features of an x as large as {np.abs(x).max():g} would overflow."
        )
    match basis:
        case None:
            return lambda at: at.mT
        case Polynomial():
            return lambda at: at.mT ** np.arange(1, basis.degree + 1)[:, None]
        case Step():
            knots = splines.place_knots(basis, x[..., 0])
            return lambda at: _indicators(knots, at)[:, 1:]
        case CubicSpline():
            knots = splines.place_knots(basis, x[..., 0])
            return lambda at: _joined(at.mT, at.mT**2, at.mT**3, _cubes_past(knots, at))
        case NaturalSpline():
            return partial(_natural, splines.knot_sequence(basis, x[..., 0])[:, 3:-3])
    raise TypeError(f"sims has no basis for {type(basis).__name__}.")


def with_constant(columns: Array) -> Array:
    return _joined(np.ones((1, 1, columns.shape[2])), columns)


def centre(columns: Array) -> Array:
    """Each column's mean; exactly its value where it is constant."""
    first = columns[..., :1]
    return first + (columns - first).mean(axis=-1, keepdims=True)


def scales(columns: Array, scaled: Any) -> Array:
    """(sets, columns, 1): the sample sd of each ``scaled`` column that varies, or else 1."""
    if not np.any(scaled):
        return np.ones((1, columns.shape[1], 1))
    centred = columns - centre(columns)
    # Squares in units of the largest value can neither overflow nor underflow.
    largest = np.abs(centred).max(axis=2, keepdims=True)
    unit = centred / np.where(largest > 0, largest, 1)
    sd = largest * np.sqrt(np.vecdot(unit, unit)[..., None] / max(columns.shape[2] - 1, 1))
    return np.where(np.reshape(scaled, (-1, 1)) & (sd > 0), sd, 1)


def _joined(*blocks: Array) -> Array:
    sets = max(len(block) for block in blocks)
    return np.concatenate([np.broadcast_to(b, (sets, *b.shape[1:])) for b in blocks], axis=1)


def _legendre(u: Matrix, degree: int) -> Array:
    """Monic Legendre polynomials, whose recurrence takes the fewest passes over ``u``."""
    rows = np.empty((degree + 1, *u.shape))
    rows[0], rows[1:2] = 1, u
    for k in range(1, degree):
        np.multiply(u, rows[k], out=rows[k + 1])
        rows[k + 1] -= k * k / (4 * k * k - 1) * (rows[k - 1] if k > 1 else 1)
    return rows.swapaxes(0, 1)


def _indicators(knots: Matrix, at: Array) -> Array:
    index = splines.bins(knots, at[..., 0])
    return (index[:, None] == np.arange(knots.shape[1] + 1)[:, None]).astype(float)


def _require_filled(model: Step, knots: Matrix, x: Matrix) -> None:
    below = [np.count_nonzero(x < knot[:, None], axis=1) for knot in knots.T]
    counts = np.diff([np.zeros(len(x)), *below, np.full(len(x), x.shape[1])], axis=0).T
    if len(empty := np.argwhere(counts == 0)):
        which, index = empty[0]
        edges = [-np.inf, *knots[which], np.inf]
        raise UndeterminedFit(
            f"The bin [{edges[index]:g}, {edges[index + 1]:g}) of {model!r} is empty in a "
            "training set; use fewer knots, more rows, or look for ties in x."
        )


def _cubes_past(knots: Matrix, at: Array) -> Array:
    return np.maximum(at.mT - knots[..., None], 0) ** 3


def _natural(knots: Matrix, at: Array) -> Array:
    cubes = _cubes_past(knots, at)
    d = (cubes[:, :-1] - cubes[:, -1:]) / (knots[:, -1:] - knots[:, :-1])[..., None]
    return _joined(at.mT, d[:, :-1] - d[:, -1:])
