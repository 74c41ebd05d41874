"""Held-out errors of linear models over the folds of one data set, with the work shared."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np
from numpy.polynomial.polynomial import polyvander

from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.sims import bases
from bothways.sims.numerics import splines
from bothways.sims.numerics.solvers import gram_inverse
from bothways.sims.subsets import Whitened, whiten
from bothways.spec import CubicSpline, Model, NaturalSpline, Polynomial, Step, UndeterminedFit


@dataclass(frozen=True)
class Splits:
    """Some splits of ``rows`` rows. With ``trains=None`` each trains on the rest."""

    rows: int
    tests: Sequence[Indices]
    trains: Sequence[Indices] | None = None

    def train(self, fold: int) -> Indices:
        if self.trains is None:
            return np.delete(np.arange(self.rows), self.tests[fold])
        return self.trains[fold]

    @cached_property
    def padded_tests(self) -> Indices:
        return _padded(self.tests)


def shared_factorisations(
    models: Mapping[int, Model], x: Matrix, y: Vector
) -> list[tuple[Whitened, dict[int, int | None]]]:
    """Each factorisation, and the rank that each model takes from it. Polynomials share one."""
    shared: list[tuple[Whitened, dict[int, int | None]]] = []
    degrees = {key: model.degree for key, model in models.items() if isinstance(model, Polynomial)}
    for top in sorted(set(degrees.values()), reverse=True):
        with suppress(UndeterminedFit):
            whitened = whiten(Polynomial(top), x, y)
            if whitened and whitened.inverse.in_order:
                shared.append((whitened, {key: d + 1 for key, d in degrees.items() if d <= top}))
                break
    for key, model in models.items():
        with suppress(UndeterminedFit):
            if key not in degrees and (whitened := whiten(model, x, y)):
                shared.append((whitened, {key: None}))
    return shared


def nested_errors(whitened: Whitened, folds: Splits, ranks: Sequence[int | None]) -> Matrix:
    """Each fold's sum of squared errors, (ranks, folds), for the fits on leading features.

    One Gram matrix per fold serves every rank. NaN marks a fold that needs a stable fit.
    """
    tested = whitened.table.take(folds.padded_tests, axis=0)
    products = (
        whitened.total - tested.mT @ tested
        if folds.trains is None
        else whitened.products(_padded(folds.trains))
    )
    errors = np.empty((len(ranks), len(tested)))
    for row, rank in zip(errors, ranks, strict=True):
        coef, poor = whitened.solve(products, rank)
        residuals = tested[..., -1] - (tested[..., : coef.shape[1]] @ coef[..., None])[..., 0]
        row[:] = np.where(poor, np.nan, np.einsum("fi,fi->f", residuals, residuals))
    return errors


@singledispatch
def sorted_predictions(model: object, x: Vector, y: Vector, at: Vector) -> Vector | None:
    """Predictions of a fit to ``x`` in increasing order, or None if the order gives no shortcut."""
    return None


@sorted_predictions.register
def _piecewise(
    model: Step | CubicSpline | NaturalSpline, x: Vector, y: Vector, at: Vector
) -> Vector | None:
    """Between two knots every feature is a polynomial.

    So the normal equations need only each interval's sums of powers, whatever the number of knots.
    """
    features = bases.well_conditioned(model, x[None, :, None])
    knots = splines.place_knots(model, x[None])[0]
    edges, cuts = np.r_[x[0], knots, x[-1]], np.r_[0, np.searchsorted(x, knots), len(x)]
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    terms = 1 if isinstance(model, Step) else 4

    sums = np.empty((len(middles), terms, terms + 1))
    for piece, rows in enumerate(map(slice, cuts[:-1], cuts[1:])):
        powers = _powers((x[rows] - middles[piece]) / (halves[piece] or 1), terms)
        sums[piece, :, :-1], sums[piece, :, -1] = powers @ powers.T, powers @ (y[rows] - y[0])

    # in_powers[piece] turns the powers on a piece into the features, by matching them at nodes.
    nodes = middles[:, None] + halves[:, None] * np.linspace(-0.9, 0.9, terms)
    if isinstance(model, Step):
        in_powers = np.eye(len(middles))[:, None]
    else:
        at_nodes = features(nodes.reshape(1, -1, 1))[0].T.reshape(len(middles), terms, -1)
        powers = polyvander((nodes - middles[:, None]) / halves[:, None], terms - 1)
        if not np.diff(nodes).all():
            return None
        in_powers = np.linalg.solve(powers, at_nodes)
    stacked = in_powers.reshape(-1, in_powers.shape[2]).T
    gram = stacked @ (sums[..., :-1] @ in_powers).reshape(stacked.shape[::-1])
    inverse, poor = gram_inverse(gram[None])
    # A feature with next to no data under it is all rounding error here.
    if poor[0] or gram.diagonal().min() < 1e-4:
        return None
    coef = inverse[0] @ (stacked @ sums[..., -1].ravel())
    return y[0] + coef @ features(at[None, :, None])[0]


def _powers(u: Vector, terms: int) -> Array:
    powers = np.ones((terms, len(u)))
    for power in range(1, terms):
        np.multiply(powers[power - 1], u, out=powers[power])
    return powers


def _padded(lists: Sequence[Indices]) -> Indices:
    padded = np.full((len(lists), max(map(len, lists))), -1)
    for row, rows in zip(padded, lists, strict=True):
        row[: len(rows)] = rows
    return padded
