"""One model fitted to many subsets of one data set."""

from collections.abc import Callable

import numpy as np

from bothways.inputs import Array, Flags, Indices, Matrix, Vector
from bothways.sims import bases, regression
from bothways.sims.models import WORK_CELLS, fit_each
from bothways.sims.numerics.solvers import MAX_GRAM_CONDITION, gram_inverse, orthogonalise
from bothways.spec import LinearModel, Model, NaturalSpline, Ridge, require_shape

CACHE_CELLS = 2**15
"""Gathered rows are multiplied while they are still in the processor's cache."""


class Whitened:
    """A linear model's features, made orthonormal over all the rows and the penalty.

    The Gram matrix of a subset is then the identity less that of the rows left out, and is well
    conditioned unless those rows carried a direction almost alone.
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
        self.total = self.table.T @ self.table

    def _learn_features(self, x: Array) -> tuple[Array, float]:
        model = self.model
        if not isinstance(model, Ridge):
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
        return np.concatenate([columns, penalty], axis=2), regression.resolution(model, raw.mT)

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
        step = max(CACHE_CELLS // max(rows.shape[1] * len(self.total), 1), 1)
        for start in range(0, len(rows), step):
            gathered = self.table.take(rows[start : start + step], axis=0)
            np.matmul(gathered.mT, gathered, out=products[start : start + step])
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
    if basis and (isinstance(basis, NaturalSpline) or isinstance(basis.knots, int)):
        return None
    whitened = Whitened(model, x, y)
    return None if model.penalty and not whitened.used.all() else whitened


class SubsetFits:
    """Fits of ``model`` to subsets of the rows of ``x``, (n, p), and ``y``, (n,)."""

    def __init__(self, model: Model, x: Matrix, y: Vector) -> None:
        require_shape(model, *x.shape)
        self.model, self.x, self.y = model, x, y
        self.whitened = whiten(model, x, y)

    def predict(self, subsets: Indices, at: Matrix | None = None) -> Matrix:
        """Predictions, (subsets, points), of the fit to each list of rows.

        ``at=None`` predicts at every row of the data.
        """
        return self._predict(subsets, at, lambda w, rows: w.products(rows), lambda rows: rows)

    def predict_without(self, left_out: Indices, at: Matrix | None = None) -> Matrix:
        """The same, for the fit to all rows but each list of distinct ones."""
        return self._predict(left_out, at, lambda w, rows: w.total - w.products(rows), self.others)

    def _predict(
        self,
        rows: Indices,
        at: Matrix | None,
        products: Callable[[Whitened, Indices], Array],
        kept: Callable[[Indices], Indices],
    ) -> Matrix:
        if self.whitened is None:
            return self._refit(rows, at, kept)
        step = max(WORK_CELLS // self.whitened.total.size, 1)
        solved = [
            self.whitened.solve(products(self.whitened, rows[start : start + step]))
            for start in range(0, len(rows), step)
        ]
        coef, poor = (np.concatenate(part) for part in zip(*solved, strict=True))
        predictions = coef @ self.whitened.at(at).T
        predictions += self.whitened.origin
        if poor.any():
            predictions[poor] = self._refit(rows[poor], at, kept)
        return predictions

    def _refit(
        self, rows: Indices, at: Matrix | None, kept: Callable[[Indices], Indices]
    ) -> Matrix:
        points = (self.x if at is None else at)[None]
        step = max(WORK_CELLS // self.x.size, 1)
        subsets = (kept(rows[start : start + step]) for start in range(0, len(rows), step))
        return np.concatenate(
            [fit_each(self.model, self.x[s], self.y[s, None], points)[..., 0] for s in subsets]
        )

    def others(self, left_out: Indices) -> Indices:
        kept = np.ones((len(left_out), len(self.x)), dtype=bool)
        np.put_along_axis(kept, left_out, False, axis=1)
        return kept.nonzero()[1].reshape(len(left_out), -1)
