"""Leave-one-out where a row goes with its copies, from a few fits to all the rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from bothways.spec import KernelRidge, LinearModel, NearestNeighbors, Ridge, SmoothingSpline
from bothways.spec.inputs import Indices, Matrix, Vector
from bothways.theory import knots as placement
from bothways.theory.models import smoother_of

_LEAST_SLACK = 1e-6


@singledispatch
def without_copies(model: object, x: Matrix, y: Vector, rows: Indices, counts: Indices) -> Vector:
    """The residual of each of ``rows`` from a fit that lacks all ``counts`` of its copies.

    NaN marks one that needs a real refit.
    """
    return np.full(len(rows), np.nan)


@without_copies.register(KernelRidge)
@without_copies.register(SmoothingSpline)
def _penalised(model: Any, x: Matrix, y: Vector, rows: Indices, counts: Indices) -> Vector:
    """Under least squares with any fixed penalty, c copies act as one row of c times the weight."""
    smoother = smoother_of(model, x)
    slack = 1 - counts * smoother.leverage[rows]
    return smoother.residuals(y[:, None])[rows, 0] / np.where(slack > _LEAST_SLACK, slack, np.nan)


@without_copies.register
def _regression(model: LinearModel, x: Matrix, y: Vector, rows: Indices, counts: Indices) -> Vector:
    if model.standardise:
        # The scales, and with them the penalty, move with the rows that are left out.
        return np.full(len(rows), np.nan)
    if model.basis is None or model.basis.knots == ():
        residuals = _penalised(model, x, y, rows, counts)
    else:
        residuals = np.empty(len(rows))
        for basis, alike in _moved_knots(model.basis, x[:, 0], rows, counts):
            moved = replace(model, basis=basis) if isinstance(model, Ridge) else basis
            residuals[alike] = _penalised(moved, x, y, rows[alike], counts[alike])
    if model.basis is not None:
        # A natural spline's end moves with a set that alone holds it.
        for end in (x.min(), x.max()):
            residuals[(x[rows, 0] == end) & (counts == np.count_nonzero(x == end))] = np.nan
    return residuals


def _moved_knots(
    basis: Any, x: Vector, rows: Indices, counts: Indices
) -> Iterator[tuple[Any, Indices]]:
    """Each basis with listed knots that leaving out a set gives, and the sets that give it."""
    if not isinstance(basis.knots, int):
        yield basis, np.arange(len(rows))
        return
    ordered = np.sort(x)
    firsts = np.searchsorted(ordered, x[rows])
    for count in np.unique(counts).tolist():
        # The knots depend on these order statistics alone, so sets between two of them act alike.
        below = np.arange(1, basis.knots + 1) * (len(x) - count - 1) // (basis.knots + 1)
        sets = np.flatnonzero(counts == count)
        gaps = np.searchsorted(np.union1d(below, below + 1), firsts[sets])
        for alike in (sets[gaps == gap] for gap in np.unique(gaps)):
            knots = placement.place(basis, np.delete(ordered, firsts[alike[0]] + np.arange(count)))
            inner = knots[1:-1] if len(knots) > basis.knots else knots
            yield replace(basis, knots=inner), alike


@without_copies.register
def _neighbours(
    model: NearestNeighbors, x: Matrix, y: Vector, rows: Indices, counts: Indices
) -> Vector:
    """A row's c copies are its nearest, so the others' k nearest are within its k + c."""
    _, site_of, at_site = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    residuals = np.full(len(rows), np.nan)
    for count in np.unique(counts[counts + model.k <= len(y)]).tolist():
        alike = rows[counts == count]
        wider = smoother_of(replace(model, k=model.k + count), x)
        averaged = np.maximum(model.k + count, at_site[site_of[alike]])
        miss = y[alike] - wider.predictor(y[:, None])(x[alike])[:, 0]
        residuals[counts == count] = miss * averaged / (averaged - count)
    return residuals
