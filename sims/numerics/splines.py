"""Knots and B-splines for a stack of training sets, each with knots of its own."""

import numpy as np

from bothways.inputs import Array, Indices, Matrix
from bothways.spec import Knotted, UndeterminedFit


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


def bins(knots: Matrix, at: Matrix) -> Indices:
    """How many knots lie at or below each point."""
    index = np.zeros(np.broadcast_shapes(at.shape, (len(knots), 1)), dtype=np.intp)
    for knot in knots.T:
        index += at >= knot[:, None]
    return index


def knot_sequence(model: Knotted, x: Matrix) -> Matrix:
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


def cubic_b_splines(sequence: Matrix, at: Matrix) -> Array:
    """The basis at ``at``, (sets, knots + 4, points), by the Cox–de Boor recursion.

    A point beyond the range takes the nearest interval's cubics.
    """
    first = bins(sequence[:, 4:-4], at)
    near = [np.take_along_axis(sequence, first + step, axis=1) for step in range(1, 7)]
    values = [np.ones(first.shape)]
    for degree in range(1, 4):
        carried, raised = np.zeros(first.shape), []
        for index, value in enumerate(values):
            start, end = near[3 + index - degree], near[3 + index]
            share = value / (end - start)
            raised.append(carried + (end - at) * share)
            carried = (at - start) * share
        values = [*raised, carried]
    basis = np.zeros((len(first), sequence.shape[1] - 4, first.shape[1]))
    for offset, value in enumerate(values):
        np.put_along_axis(basis, first[:, None] + offset, value[:, None], axis=1)
    return basis


def natural_b_splines(sequence: Matrix, at: Matrix) -> Array:
    """The basis with no curvature at the ends and straight beyond: (sets, knots + 2, points)."""
    inside = np.clip(at, sequence[:, :1], sequence[:, -1:])
    basis = cubic_b_splines(sequence, inside)
    for beyond, end, inward in (
        (np.minimum(at - inside, 0), 0, 1),
        (np.maximum(at - inside, 0), -1, -1),
    ):
        near, far = (sequence[:, [end + inward * step]] - sequence[:, [end]] for step in (4, 5))
        # The end slope is 3(c₁ − c₀)/near, and no curvature means c₀ = c₁ − (c₂ − c₁)near/far.
        run = 3 * beyond / near
        outermost = basis[:, end] - run
        basis[:, end + inward] += run + outermost * (1 + near / far)
        basis[:, end + 2 * inward] -= outermost * near / far
    return basis[:, 1:-1]
