"""One model fitted to many subsets of one data set: folds, resamples, or an ensemble's members.

A linear model's fit needs only the Gram matrix of its features and y. That of a subset is a sum
over its rows, or the total less a sum over the others, so no subset needs a factorisation of its
own. These are normal equations, so each shortcut here also says where it would be inaccurate, and
that subset is then refitted by a stable method.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyvander

from bothways import spec
from bothways.inputs import Array, Flags, Indices, Matrix, Vector
from bothways.sims import bases, regression
from bothways.sims.models import WORK_CELLS, fit_each
from bothways.sims.solvers import MAX_GRAM_CONDITION, gram_inverse, mT, orthogonalise, slices
from bothways.spec import LinearModel, Model, Polynomial, UndeterminedFit

CACHE_CELLS = 2**15
"""Gathered rows are multiplied while they are still in the processor's cache."""


class Whitened:
    """A linear model's features, made orthonormal over all the rows and the penalty.

    The Gram matrix of a subset is then the identity less that of the rows left out, and is well
    conditioned unless those rows carried a direction almost alone. ``table`` holds these features
    and then y, and ``total`` is its Gram matrix.
    """

    def __init__(self, model: LinearModel, x: Matrix, y: Vector) -> None:
        self.model = model
        columns, resolution = self._learn_features(x[None])
        self.inverse = orthogonalise(columns, resolution)
        regression.require_full_rank(model, self.inverse, x[None])
        self.used = self.inverse.right[0].any(axis=1)
        q = self.inverse.right[0, self.used]
        self.origin = float(y[0]) if model.intercept else 0.0
        self.penalty = q[:, len(x) :] @ q[:, len(x) :].T
        # The last row is zero, so that the position −1 can pad a short list of rows.
        self.table = np.zeros((len(x) + 1, len(q) + 1))
        self.table[:-1, :-1], self.table[:-1, -1] = q[:, : len(x)].T, y - self.origin
        with np.errstate(over="ignore", invalid="ignore"):
            self.total = self.table.T @ self.table

    def _learn_features(self, x: Array) -> tuple[Array, float]:
        """The columns, with ridge's added rows, and the relative rounding in them."""
        model = self.model
        if not isinstance(model, spec.Ridge):
            self.features = bases.well_conditioned(model, x)
            return self.features(x), regression.resolution(model, x)
        textbook = bases.textbook(model.basis, x)
        raw = textbook(x)
        middle = bases.centre(raw)
        self.features = (
            (lambda at: bases.with_constant(textbook(at) - middle)) if model.intercept else textbook
        )
        columns = self.features(x)
        penalty = np.sqrt(model.lam) * np.eye(columns.shape[1])[None, :, model.intercept :]
        return np.concatenate([columns, penalty], axis=2), regression.resolution(model, mT(raw))

    def at(self, points: Matrix | None) -> Matrix:
        """The whitened features at ``points``, or at the data's own rows: (points, rank)."""
        if points is None:
            return self.table[:-1, :-1]
        columns = self.features(points[None])
        regression.require_determined(self.model, self.inverse, columns)
        return columns[0].T @ self.inverse.left[0][:, self.used]

    def products(self, rows: Indices) -> Array:
        """The Gram matrix of the features and the response over each list of rows."""
        products = np.empty((len(rows), *self.total.shape))
        for part in slices(len(rows), CACHE_CELLS // max(rows.shape[1] * len(self.total), 1)):
            gathered = self.table.take(rows[part], axis=0)
            np.matmul(mT(gathered), gathered, out=products[part])
        return products

    def solve(self, products: Array, rank: int | None = None) -> tuple[Matrix, Flags]:
        """Coefficients on the first ``rank`` features, and which subsets need a stable fit."""
        lead = slice(len(self.penalty) if rank is None else rank)
        gram = products[:, lead, lead] + self.penalty[lead, lead]
        # Without the shift, far below what is accepted, one singular matrix would fail the stack.
        inverse, poor = gram_inverse(gram + 1e-15 * np.eye(gram.shape[1]))
        poor |= np.abs(np.einsum("sii->si", inverse)).sum(axis=1) > MAX_GRAM_CONDITION
        return (inverse @ products[:, lead, -1:])[..., 0], poor


def whiten(model: Model, x: Matrix, y: Vector) -> Whitened | None:
    """None unless the model is linear in features that do not depend on the training rows."""
    if not isinstance(model, LinearModel) or model.standardise:
        return None
    # With more columns than rows, ridge's dual form refits in n²p steps, where this takes p³.
    if model.penalty and x.shape[1] > len(x):
        return None
    basis = model.basis
    if basis and (isinstance(basis, spec.NaturalSpline) or isinstance(basis.knots, int)):
        return None
    whitened = Whitened(model, x, y)
    return None if model.penalty and not whitened.used.all() else whitened


class SubsetFits:
    """Fits of ``model`` to subsets of the rows of ``x``, (n, p), and ``y``, (n,)."""

    def __init__(self, model: Model, x: Matrix, y: Vector) -> None:
        spec.require_shape(model, *x.shape)
        self.model, self.x, self.y = model, x, y
        self.whitened = whiten(model, x, y)

    @np.errstate(over="ignore", invalid="ignore")
    def predict(self, rows: Indices, at: Matrix | None = None, *, without: bool = False) -> Matrix:
        """Predictions, (subsets, points), of the fit to each list of rows.

        ``at=None`` predicts at every row of the data. With ``without``, each fit is to all the
        other rows, and a list must have no repeats.
        """
        if (whitened := self.whitened) is None:
            return self._refit(rows, at, without)
        solved = []
        for part in slices(len(rows), WORK_CELLS // whitened.total.size):
            products = whitened.products(rows[part])
            solved.append(whitened.solve(whitened.total - products if without else products))
        coef, poor = map(np.concatenate, zip(*solved, strict=True))
        predictions = coef @ whitened.at(at).T
        predictions += whitened.origin
        if poor.any():
            predictions[poor] = self._refit(rows[poor], at, without)
        return predictions

    def _refit(self, rows: Indices, at: Matrix | None, without: bool) -> Matrix:
        points, predictions = (self.x if at is None else at)[None], []
        for part in slices(len(rows), WORK_CELLS // self.x.size):
            kept = self.others(rows[part]) if without else rows[part]
            predictions.append(fit_each(self.model, self.x[kept], self.y[kept, None], points))
        return np.concatenate(predictions)[..., 0]

    def others(self, left_out: Indices) -> Indices:
        """The rows that are not in each list."""
        kept = np.ones((len(left_out), len(self.x)), dtype=bool)
        np.put_along_axis(kept, left_out, False, axis=1)
        return kept.nonzero()[1].reshape(len(left_out), -1)


class BlockFits:
    """Fits to whole blocks of rows and a few rows more, as quick for long blocks as for short.

    Each block stands for the rows of its QR triangle. Those have the same Gram matrix, so they give
    the same fits, and the same sum of squares over the block of any residual or any difference
    between two fits. ``y`` is the response at those rows, of which each block has ``sizes``.
    """

    def __init__(self, whitened: Whitened, blocks: Sequence[Indices]) -> None:
        triangles: list[Any] = [np.linalg.qr(whitened.table[rows], "r") for rows in blocks]
        self.whitened, self.sizes = whitened, np.array([len(each) for each in triangles])
        self.grams = np.array([(each.T @ each).ravel() for each in triangles])
        self.features, self.y = np.vstack(triangles)[:, :-1], np.vstack(triangles)[:, -1]

    def predict(self, whole: Flags, more: Sequence[Indices]) -> Matrix | None:
        """Each fit's predictions of ``y``, or None if one of them needs a stable method.

        ``whole`` (fits, blocks) marks the blocks that each fit takes, besides its rows in ``more``.
        """
        products = self.whitened.products(_padded(more))
        coef, poor = self.whitened.solve(products + (whole @ self.grams).reshape(products.shape))
        return None if poor.any() else coef @ self.features.T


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


def nested_errors(whitened: Whitened, trains: Any, tests: Any, ranks: list[int | None]) -> Matrix:
    """Each fold's sum of squared errors, (ranks, folds), for the fits on leading features.

    One Gram matrix per fold serves every rank. NaN marks a fold that needs a stable fit. A
    fold's training rows are None if they are all the others.
    """
    tested = whitened.table.take(_padded(tests), axis=0)
    if trains[0] is None:
        products: Array = whitened.total - mT(tested) @ tested
    else:
        products = whitened.products(_padded(trains))
    errors = np.empty((len(ranks), len(tested)))
    for row, rank in zip(errors, ranks, strict=True):
        coef, poor = whitened.solve(products, rank)
        residuals = tested[..., -1] - (tested[..., : coef.shape[1]] @ coef[..., None])[..., 0]
        row[:] = np.where(poor, np.nan, np.einsum("fi,fi->f", residuals, residuals))
    return errors


def sorted_predictions(model: object, rows: Matrix, y: Vector, at: Matrix) -> Vector | None:
    """Predictions of a fit with knots to ``rows`` in increasing order, or None if it needs another.

    Knots at quantiles move from fold to fold, so such folds share no features. But between two
    knots every feature is a polynomial, so the normal equations need only each interval's sums of
    powers, whatever the number of knots.
    """
    if not isinstance(model, spec.Knotted) or ((x := rows[:, 0])[1:] < x[:-1]).any():
        return None
    features = bases.well_conditioned(model, rows[None])
    knots = bases.place_knots(model, x[None])[0]
    edges, cuts = np.r_[x[0], knots, x[-1]], np.r_[0, np.searchsorted(x, knots), len(x)]
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    terms = model.degree + 1

    sums = np.empty((len(middles), terms, terms + 1))
    for piece, own in enumerate(map(slice, cuts[:-1], cuts[1:])):
        powers = polyvander((x[own] - middles[piece]) / (halves[piece] or 1), terms - 1).T
        sums[piece, :, :-1], sums[piece, :, -1] = powers @ powers.T, powers @ (y[own] - y[0])

    # in_powers[piece] turns the powers on a piece into the features, by matching them at nodes.
    nodes = middles[:, None] + halves[:, None] * np.linspace(-0.9, 0.9, terms)
    if isinstance(model, spec.Step):
        in_powers = np.eye(len(middles))[:, None]
    else:
        at_nodes = features(nodes.reshape(1, -1, 1))[0].T.reshape(len(middles), terms, -1)
        vandermonde = polyvander((nodes - middles[:, None]) / halves[:, None], terms - 1)
        if not np.diff(nodes).all():
            return None
        in_powers = np.linalg.solve(vandermonde, at_nodes)
    stacked = in_powers.reshape(-1, in_powers.shape[2]).T
    gram = stacked @ (sums[..., :-1] @ in_powers).reshape(stacked.shape[::-1])
    inverse, poor = gram_inverse(gram[None])
    # A feature with next to no data under it is all rounding error here.
    if poor[0] or gram.diagonal().min() < 1e-4:
        return None
    coef = inverse[0] @ (stacked @ sums[..., -1].ravel())
    return y[0] + coef @ features(at[None])[0]


def _padded(lists: Sequence[Indices]) -> Indices:
    """Lists of rows as one array, filled out with −1, which is the zero row of a ``table``."""
    if isinstance(lists, np.ndarray):
        return lists
    padded = np.full((len(lists), max(map(len, lists))), -1)
    for row, rows in zip(padded, lists, strict=True):
        row[: len(rows)] = rows
    return padded
