"""The features of the linear models, learned from a stack of training inputs, (sets, rows, p).

A basis is a function from points, (sets, points, p), to columns, (sets, columns, points). Either
stack may have length 1, and is then shared. Each training set has knots of its own.

A model has two bases with one span. Least squares predicts alike in both, so it takes the
well-conditioned one. Coefficients are stated, and penalised, in the textbook's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bothways import spec
from bothways.inputs import Array, Indices, Matrix
from bothways.sims.solvers import inner, mT
from bothways.spec import Basis, Knotted, UndeterminedFit

Features: TypeAlias = Callable[[Array], Array]


def well_conditioned(model: spec.LinearModel, x: Array) -> Features:
    """A basis that suits a solver: scaled columns, Legendre polynomials, bins or B-splines."""
    match model:
        case spec.LeastSquares():
            return _scaled_columns(x, model.intercept)
        case spec.Polynomial():
            low, high = x.min(axis=1), x.max(axis=1)
            half = np.where(high > low, high - low, 2) / 2
            return lambda at: _legendre(at[..., 0] - (low + half), half, model.degree)
        case spec.Step():
            knots = place_knots(model, x[..., 0])
            _require_filled(model, knots, x[..., 0])
            return partial(_indicators, knots)
        case spec.CubicSpline():
            return partial(_cubic_b_splines, _knot_sequence(model, x[..., 0]))
        case spec.NaturalSpline():
            return partial(_natural_b_splines, _knot_sequence(model, x[..., 0]))
    raise TypeError(f"sims has no basis for {type(model).__name__}.")


def textbook(basis: Basis | None, x: Array) -> Features:
    """The basis in which coefficients are stated and penalised, less its constant."""
    # A solver squares the features, and a float reaches only about 10³⁰⁸.
    if (largest := max(x.max(), -x.min())) > 10 ** (150 / max(basis.degree if basis else 1, 1)):
        raise UndeterminedFit(f"The features of an x as large as {largest:g} would overflow.")
    match basis:
        case None:
            return mT
        case spec.Polynomial():
            return lambda at: mT(at) ** np.arange(1, basis.degree + 1)[:, None]
        case spec.Step():
            knots = place_knots(basis, x[..., 0])
            return lambda at: _indicators(knots, at)[:, 1:]
        case spec.CubicSpline():
            knots = place_knots(basis, x[..., 0])
            return lambda at: _joined(mT(at), mT(at) ** 2, mT(at) ** 3, _cubes_past(knots, at))
        case spec.NaturalSpline():
            return partial(_natural, _knot_sequence(basis, x[..., 0])[:, 3:-3])
    raise TypeError(f"sims has no basis for {type(basis).__name__}.")


def with_constant(columns: Array) -> Array:
    return np.concatenate([np.ones((len(columns), 1, columns.shape[2])), columns], axis=1)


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
    sd = largest * np.sqrt(inner(unit, unit)[..., None] / max(columns.shape[2] - 1, 1))
    return np.where(np.reshape(scaled, (-1, 1)) & (sd > 0), sd, 1)


def place_knots(model: Knotted, x: Matrix) -> Matrix:
    """The interior knots, (sets, knots), for inputs ``x`` shaped (sets, rows)."""
    if not isinstance(model.knots, int):
        return np.broadcast_to(np.array(model.knots, dtype=float), (len(x), len(model.knots)))
    # Whole-number arithmetic puts a knot exactly on a data point where the quantile is one.
    below, part = np.divmod(np.arange(1, model.knots + 1) * (x.shape[1] - 1), model.knots + 1)
    ordered = np.sort(x, axis=1)
    above = np.minimum(below + 1, x.shape[1] - 1)
    knots = ordered[:, below] + part / (model.knots + 1) * (ordered[:, above] - ordered[:, below])
    if (tied := np.diff(knots, axis=1) == 0).any():
        raise UndeterminedFit(
            f"{model!r} puts two knots at {knots[:, 1:][tied][0]:g}, because of ties in x; "
            "use fewer knots or list them."
        )
    return knots


def _joined(*blocks: Array) -> Array:
    sets = max(len(block) for block in blocks)
    return np.concatenate([np.broadcast_to(b, (sets, *b.shape[1:])) for b in blocks], axis=1)


def _scaled_columns(x: Array, intercept: bool) -> Features:
    """Any constant, and then the columns, centred with it and scaled to reach 1."""
    columns = np.ascontiguousarray(mT(x))
    low, high = columns.min(axis=2, keepdims=True), columns.max(axis=2, keepdims=True)
    # Clipping makes the mean of a constant column exact.
    middle = columns.mean(axis=2, keepdims=True).clip(low, high) * intercept
    spread = np.maximum(high - middle, middle - low)
    spread = np.where(spread > 0, spread, np.where(middle != 0, np.abs(middle), 1))

    def features(at: Array) -> Array:
        found = np.ones((max(len(x), len(at)), intercept + x.shape[2], at.shape[1]))
        np.subtract(columns if at is x else mT(at), middle, out=found[:, intercept:])
        found[:, intercept:] /= spread
        return found

    return features


def _legendre(offsets: Matrix, half: Matrix, degree: int) -> Array:
    """Monic Legendre polynomials in ``offsets / half``. It overwrites ``offsets``.

    Their recurrence takes the fewest passes, and makes no array beside the result.
    """
    rows = np.empty((degree + 1, *offsets.shape))
    rows[0] = 1
    np.divide(offsets, half, out=rows[1:2])
    for k in range(1, degree):
        np.multiply(rows[1], rows[k], out=rows[k + 1])
        rows[k + 1] -= np.multiply(k * k / (4 * k * k - 1), rows[k - 1], out=offsets)
    return rows.swapaxes(0, 1)


def _indicators(knots: Matrix, at: Array) -> Array:
    return _local_basis(bins(knots, at[..., 0]), [1.0], knots.shape[1] + 1)


def _local_basis(first: Indices, values: list[Any], width: int) -> Array:
    """(sets, width, points): zeros, but for each point's ``values`` from column ``first`` on."""
    sets, points = first.shape
    basis = np.zeros(sets * width * points)
    places = (np.arange(sets)[:, None] * width + first) * points + np.arange(points)
    for offset, value in enumerate(values):
        basis[offset * points :][places] = value
    return basis.reshape(sets, width, points)


def _require_filled(model: Knotted, knots: Matrix, x: Matrix) -> None:
    below = [row.searchsorted(each) for row, each in zip(np.sort(x), knots, strict=True)]
    counts = np.diff(below, prepend=0, append=x.shape[1])
    if len(empty := np.argwhere(counts == 0)):
        which, index = empty[0]
        edges = [-np.inf, *knots[which], np.inf]
        raise UndeterminedFit(
            f"The bin [{edges[index]:g}, {edges[index + 1]:g}) of {model!r} is empty in a "
            "training set; use fewer knots, more rows, or look for ties in x."
        )


def _cubes_past(knots: Matrix, at: Array) -> Array:
    """The truncated powers (x − knot)³₊."""
    return np.maximum(mT(at) - knots[..., None], 0) ** 3


def _natural(knots: Matrix, at: Array) -> Array:
    """x and the differences d_k − d_(K−1) that ``NaturalSpline`` defines."""
    cubes = _cubes_past(knots, at)
    d = (cubes[:, :-1] - cubes[:, -1:]) / (knots[:, -1:] - knots[:, :-1])[..., None]
    return _joined(mT(at), d[:, :-1] - d[:, -1:])


def bins(knots: Matrix, at: Matrix) -> Indices:
    """How many knots lie at or below each point. Either stack may have length 1."""
    sets = range(max(len(knots), len(at)))
    return np.array([knots[s % len(knots)].searchsorted(at[s % len(at)], "right") for s in sets])


def _knot_sequence(model: Knotted, x: Matrix) -> Matrix:
    """The interior knots between four copies of each end of the training range."""
    knots = place_knots(model, x)
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    if (low == high).any():
        raise UndeterminedFit(f"{model!r} cannot be fitted to a constant x.")
    if (outside := (knots <= low) | (knots >= high)).any():
        raise UndeterminedFit(
            f"The knot {knots[outside][0]:g} of {model!r} is not strictly inside the range of a "
            "training set's x; move or remove it, or look for ties at the ends of x."
        )
    return np.hstack([low] * 4 + [knots] + [high] * 4)


def _cubic_b_splines(sequence: Matrix, points: Array) -> Array:
    """The basis at ``at``, (sets, knots + 4, points), by the Cox–de Boor recursion.

    A point beyond the range takes the nearest interval's cubics.
    """
    at = points[..., 0]
    # Only four B-splines are not 0 at a point, and ``first`` is the first of them.
    first = bins(sequence[:, 4:-4], at)
    places = first + np.arange(len(sequence))[:, None] * sequence.shape[1]
    near = [sequence.ravel()[step:].take(places) for step in range(1, 7)]
    values: list[Any] = [1.0]
    for degree in range(1, 4):
        carried, raised = 0.0, []
        for index, value in enumerate(values):
            start, end = near[3 + index - degree], near[3 + index]
            share = value / (end - start)
            raised.append(carried + (end - at) * share)
            carried = (at - start) * share
        values = [*raised, carried]
    return _local_basis(first, values, sequence.shape[1] - 4)


def _natural_b_splines(sequence: Matrix, points: Array) -> Array:
    """The basis with no curvature at the ends and straight beyond: (sets, knots + 2, points)."""
    inside = np.clip(points, sequence[:, :1, None], sequence[:, -1:, None])
    basis, past = _cubic_b_splines(sequence, inside), (points - inside)[..., 0]
    # Each end's condition fixes its outermost B-spline's coefficient c₀ by the next two, c₁ and c₂.
    for beyond, end, inward in ((np.minimum(past, 0), 0, 1), (np.maximum(past, 0), -1, -1)):
        near, far = (sequence[:, [end + inward * step]] - sequence[:, [end]] for step in (4, 5))
        # The end slope is 3(c₁ − c₀)/near, and no curvature means c₀ = c₁ − (c₂ − c₁)near/far.
        run = 3 * beyond / near
        outermost = basis[:, end] - run
        basis[:, end + inward] += run + outermost * (1 + near / far)
        basis[:, end + 2 * inward] -= outermost * near / far
    return basis[:, 1:-1]
