"""Least squares, ridge and principal components regression, on features or a basis, by one SVD.

With the centred columns U·diag(d)·Vᵀ, the fit keeps the share d²/(d² + λ) of y along each column of
U. An intercept is one more direction, the constant, which is kept whole. A model that standardises
is the same fit to the columns over their standard deviations, which depend on x alone.

Uᵀy are called the scores, and the weights that turn them into a prediction or a coefficient are its
loadings. There are only as many scores as directions, so nothing here is n × n.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from bothways.inputs import Indices, Matrix, Vector
from bothways.spec import (
    Basis,
    LeastSquares,
    LinearModel,
    PrincipalComponents,
    Ridge,
    UndeterminedFit,
)
from bothways.theory import bases, standardised
from bothways.theory.bases import Expansion
from bothways.theory.noise import NoiseCovariance
from bothways.theory.numerics import EPS, blockwise, column_norms, refusing_overflow
from bothways.theory.numerics.extended import Extended, extended
from bothways.theory.numerics.svd import (
    MAX_FULL_COLUMNS,
    Condensed,
    Svd,
    condensed,
    factorise,
    uncondensed,
)
from bothways.theory.smoother import SMOOTHERS, Predictor, Smoother, residual_without, without_row

_ACCURACY = 1e-8
"""A fit is refused unless its bound on the relative error of rounding is within this."""
_NEGLIGIBLE = 1e-9
"""The most that a direction which ridge drops could have added to its coefficients, relatively."""
_MIN_SLACK = 1e-6
"""Below this 1 − leverage, dividing by it costs too many digits, and the row is really refitted."""


@dataclass(frozen=True)
class Directions:
    """What a fit needs of x, whatever the penalty. ``expansion`` is None for plain features."""

    expansion: Expansion | None
    rows: Condensed
    svd: Svd
    intercept: bool

    def columns(self, at: Matrix) -> Extended:
        """The columns that were factorised, at points (m, p), before they are centred."""
        return self.expansion.columns(at) if self.expansion else extended(at)

    @cached_property
    def condensed_u(self) -> Matrix:
        """U with a row for each node. With an intercept, its first column is the constant."""
        constant = self.rows.ones[:, None] / np.sqrt(self.rows.q.shape[0])
        return np.hstack([constant[:, : self.intercept], self.svd.u])

    def scores(self, y: Matrix) -> Matrix:
        """Uᵀy."""
        svd, condensed = self.svd, self.rows.q.T @ y
        constant = self.rows.ones @ condensed / np.sqrt(len(y))
        return np.vstack(
            [constant] * self.intercept + [(svd.mix.T @ (svd.span.T @ condensed))[svd.kept]]
        )

    @cached_property
    def u(self) -> Matrix:
        """U, shaped (n, directions), with orthonormal columns."""
        return self.rows.q @ self.condensed_u

    @cached_property
    def u_squared(self) -> Matrix:
        return self.u**2


class Regression(Smoother):
    """The smoother S = U·diag(d²/(d² + λ))·Uᵀ.

    The share λ/(d² + λ) that is left in the residuals is computed in its own right, since 1 less
    the shrinkage would lose its digits at a small penalty. A saturated fit has n directions, so
    that its residuals consist of those shares alone.
    """

    def __init__(self, model: Any, x: Matrix, directions: Directions) -> None:
        super().__init__(model, x)
        self.directions = directions
        self.lam = model.penalty
        svd = directions.svd
        d = svd.d[svd.kept]
        # √(d² + λ), without a square that could overflow.
        self._damped = np.hypot(d, np.sqrt(self.lam))
        if (svd.error[svd.kept] > _ACCURACY * self._damped).any():
            raise _ill_conditioned(model)
        if len(svd.d) < len(svd.v) and isinstance(model, LeastSquares):
            raise UndeterminedFit(
                f"{self.n:,} rows do not determine least squares on {len(svd.v):,} columns; "
                "Ridge(0) gives the solution of smallest norm."
            )
        self._gain = d / self._damped / self._damped
        self._shrinkage = self._with_constant(1, (d / self._damped) ** 2)
        self._residual_share = self._with_constant(0, (np.sqrt(self.lam) / self._damped) ** 2)
        self._saturated = len(self._shrinkage) == self.n
        # Only a point in the row space of x has the same prediction from every solution.
        self._may_be_undetermined = isinstance(model, LeastSquares) and self.redundant
        # The work space for a point. It is generous, so that a block of them stays in the cache.
        self._cells = 32 * len(svd.v)

    def weights(self, at: Matrix) -> Matrix:
        return self._loadings(at) @ self.directions.u.T

    def predictor(self, y: Matrix) -> Predictor:
        level, scores = self.level_and_scores(y)
        svd, intercept = self.directions.svd, int(self.directions.intercept)
        v = svd.passes[-1].v
        # Multiplying from the right spares every point its loadings.
        with refusing_overflow("A prediction"):
            slopes = v[:, svd.kept] @ (self._gain[:, None] * scores[intercept:])

        def predict(at: Matrix) -> Matrix:
            centred = svd.centred(self.directions.columns(at))
            if self._may_be_undetermined and (abs(centred @ v) > svd.floor)[:, ~svd.kept].any():
                self._loadings(at)  # It judges by a finer bound, and names the point.
            return level + (centred @ slopes + scores[:intercept].sum(axis=0) * self.n**-0.5)

        return refusing_overflow("A prediction")(lambda at: blockwise(predict, at, self._cells))

    def residuals(self, y: Matrix) -> Matrix:
        return self._residuals(y, self.directions.u, slice(None), self._residual_share)

    def variance(self, at: Matrix, noise: NoiseCovariance) -> Vector:
        loadings = self._loadings(at)
        return np.einsum("ij,ij->i", loadings @ self.score_covariance(noise), loadings)

    def residual_variance(self, noise: NoiseCovariance) -> float:
        along = self.score_covariance(noise).diagonal()
        across = 0 if self._saturated else max(np.sum(noise.sd**2) - along.sum(), 0)
        return float(across + self._residual_share**2 @ along)

    def covariances_with_y(self, noise: NoiseCovariance) -> Vector:
        return (self.directions.u * noise.times(self.directions.u)) @ self._shrinkage

    @cached_property
    def leverage(self) -> Vector:
        return self.directions.u_squared @ self._shrinkage

    @property
    def df(self) -> float:
        return float(self._shrinkage.sum())

    @property
    def residual_df(self) -> float:
        return float(self.n - len(self._residual_share) + self._residual_share.sum())

    def breakpoints(self) -> Vector:
        return self.directions.expansion.knots if self.directions.expansion else np.empty(0)

    def penalised(self, lam: float) -> "Regression":
        """The same ridge with another penalty, sharing the SVD where that serves."""
        model = replace(self.model, lam=lam)
        # A direction that was dropped as harmless may matter under a smaller penalty.
        if (
            lam
            and self.lam
            and (lam > self.lam or self._saturated or self.directions.svd.kept.all())
        ):
            return Regression(model, self.x, self.directions)
        return regression(model, self.x) if lam != self.lam else self

    def leave_one_out(self, y: Matrix) -> Matrix:
        """By the shortcut, which holds while the columns stay the same without the row.

        Knots by count and a natural spline's ends move, so the rows are grouped by the knots that
        remain without them, and each group takes the shortcut on its own basis.
        """
        if self.model.standardise:
            return self._standardised_leave_one_out(y)
        basis, x = self.model.basis, self.x[:, 0]
        groups = [] if basis is None else bases.knots_without_each_row(basis, x)
        if basis is None or all(np.array_equal(knots, self.breakpoints()) for knots, _ in groups):
            residuals = self.shortcut(y)
        else:
            residuals = np.empty_like(y)
            every_knot = np.unique(np.concatenate([knots for knots, _ in groups]))
            shared = condensed(x, every_knot, basis.degree)
            for knots, rows in groups:
                with without_row(rows[0]):
                    moved = _on_basis(self.model, basis, self.x, knots, shared)
                residuals[rows] = moved.shortcut(y, rows)
        for row in np.flatnonzero(np.isnan(residuals[:, 0])).tolist():
            residuals[row] = residual_without(row, self.model, self.x, y, np.arange(self.n))
        return residuals

    def _standardised_leave_one_out(self, y: Matrix) -> Matrix:
        """The scales move with the row left out, so the usual shortcut does not hold."""
        model = self.model
        if model.basis or not (self.lam and model.intercept and y.shape[1] == 1 and self.n > 3):
            return super().leave_one_out(y)
        scaled, lams = np.broadcast_to(model.standardise, self.x.shape[1]), np.array([self.lam])
        return next(standardised.leave_one_out(self.x - self.x[0], y[:, 0], scaled, lams))[:, None]

    def shortcut(self, y: Matrix, rows: Indices | None = None) -> Matrix:
        """Leave-one-out as residual / (1 − leverage), or NaN where that would be inaccurate."""
        if rows is None:
            u, squares = self.directions.u, self.directions.u_squared
        else:
            u = self.directions.rows.q[rows] @ self.directions.condensed_u
            squares = u**2
        share = self._residual_share
        if self._saturated and isinstance(self.model, Ridge) and len(self._damped):
            # λ cancels from the ratio, which therefore holds at λ = 0 as well.
            share = self._with_constant(0, (self._damped.min() / self._damped) ** 2)
        slack = squares @ share if self._saturated else 1 - squares @ self._shrinkage
        residuals = self._residuals(y, u, slice(None) if rows is None else rows, share)
        return residuals / np.where(slack > _MIN_SLACK, slack, np.nan)[:, None]

    @property
    def redundant(self) -> bool:
        """Whether other coefficients would fit as well as those of smallest norm."""
        return self.lam == 0 and len(self._gain) < len(self.directions.svd.v)

    def _with_constant(self, value: float, others: Vector) -> Vector:
        """``others``, after the constant direction's ``value`` if there is an intercept."""
        return np.r_[value, others] if self.directions.intercept else others

    def level_and_scores(self, y: Matrix) -> tuple[Vector, Matrix]:
        """A level that the intercept absorbs, so that it costs no digits, and Uᵀ(y − level)."""
        level = y.mean(axis=0) * self.directions.intercept
        return level, self.directions.scores(y - level)

    def _residuals(self, y: Matrix, u: Matrix, rows: Indices | slice, share: Vector) -> Matrix:
        level, scores = self.level_and_scores(y)
        if self._saturated:
            return u @ (share[:, None] * scores)
        return y[rows] - level - u @ (self._shrinkage[:, None] * scores)

    def score_covariance(self, noise: NoiseCovariance) -> Matrix:
        """Cov Uᵀy."""
        return self.directions.u.T @ noise.times(self.directions.u)

    def _loadings(self, at: Matrix) -> Matrix:
        """L, shaped (m, directions), such that the predictions are L·Uᵀy."""
        svd, columns = self.directions.svd, self.directions.columns
        with refusing_overflow("A prediction"):
            coordinates = blockwise(lambda part: svd.coordinates(columns(part)), at, self._cells)
            loadings = self.from_coordinates(coordinates)
        if self._may_be_undetermined:
            rounding = 4 * np.outer(1 + column_norms(loadings.T), svd.floor[~svd.kept])
            if (unseen := (np.abs(coordinates[:, ~svd.kept]) > rounding).any(axis=1)).any():
                raise UndeterminedFit(
                    f"The data do not determine the prediction at "
                    f"{np.array2string(at[unseen][0], threshold=12, separator=', ')}: it breaks a "
                    "linear relation that holds among the columns of x. Add rows like it, drop a "
                    "column, or use Ridge(0), the solution of smallest norm."
                )
        return loadings

    def from_coordinates(self, coordinates: Matrix, constant: Matrix | float = 1.0) -> Matrix:
        """The loadings of rows with these coordinates, and this value in the intercept's column."""
        level = np.full((len(coordinates), int(self.directions.intercept)), constant * self.n**-0.5)
        return np.c_[level, coordinates[:, self.directions.svd.kept] * self._gain]


def regression(model: LinearModel, x: Matrix) -> Regression:
    """Least squares or ridge on inputs (n, p), or on the model's basis at them."""
    if (basis := model.basis) is not None:
        knots = bases.place(basis, np.sort(x[:, 0]))
        return _on_basis(model, basis, x, knots, condensed(x[:, 0], knots, basis.degree))
    return Regression(model, x, feature_directions(model, x))


def feature_directions(model: Any, x: Matrix) -> Directions:
    """The SVD of the features themselves, centred if the model has an intercept."""
    columns, rows, (n, p) = extended(x), uncondensed(x), x.shape

    def rounding(norms: Vector, spread: Vector) -> Vector:
        # Features arrive rounded, and the SVD rounds again: less than this is no information.
        of_svd = EPS * (16 + np.sqrt(n)) * spread
        if not model.penalty or p > max(n, MAX_FULL_COLUMNS):
            return of_svd + 2 * EPS * norms
        # With a penalty, the floats as given have one answer. A direction of singular value d adds
        # at most d·‖y‖/λ to coefficients of about ‖y‖/spread. Where that is harmless it is dropped,
        # which spares a tall matrix the passes in extended precision.
        scaled = spread if factors is None else spread * factors
        with np.errstate(all="ignore"):
            harmless = spread * (_NEGLIGIBLE * model.penalty / scaled.max() / scaled)
        return np.fmin(of_svd, harmless) * (n > 2 * p)

    with refusing_overflow(f"The fit of {model!r}"):
        factors = _factors(model, columns, rows)
        svd = factorise(columns, rows, centred=model.intercept, factors=factors, rounding=rounding)
    return Directions(None, rows, svd, model.intercept)


def _factors(model: Any, columns: Extended, rows: Condensed) -> Vector | None:
    """What multiplies each column, if the model standardises."""
    return 1 / standardised.scales(columns, model.standardise, rows) if model.standardise else None


def _on_basis(
    model: LinearModel, basis: Basis, x: Matrix, knots: Vector, rows: Condensed
) -> Regression:
    """The fit with these knots, unless the data do not determine it or rounding would spoil it."""
    values, intercept, lam = x[:, 0], model.intercept, model.penalty
    bases.require_defined(basis, knots, values)
    # The nodes are distinct x, as many in each bin as can matter, so they have the rank of x.
    missing = bases.unmatched(basis, knots, rows.nodes[:, 0])
    if missing and not isinstance(model, Ridge):
        raise bases.undetermined(basis, knots, values, missing[0])
    expansion = Expansion(basis, knots)
    if intercept and not lam and not missing:
        # Only without a penalty, or a norm to minimise, is the fit the same in any units.
        expansion = expansion.conditioned(np.sort(rows.nodes[:, 0]))
    with refusing_overflow(f"The fit of {model!r}"):
        columns, error = expansion.columns(rows.nodes), expansion.error(rows.nodes, len(x))
        # A basis is conditioned only where the fit is the same in any units.
        factors = _factors(model, columns, rows) if expansion.centres is None else None
        svd = factorise(columns, rows, centred=intercept, factors=factors, error=error)
    # The exact rank is known. A direction that rounding lost beyond it matters unless the penalty
    # would have removed it anyway.
    lost = svd.kept.sum() < len(svd.v) - len(missing)
    underflows = not lam and svd.d[svd.kept].min(initial=1) < 1e-280
    if underflows or (lost and (svd.floor[~svd.kept] >= _ACCURACY * np.sqrt(lam)).any()):
        raise _ill_conditioned(model)
    return Regression(model, x, Directions(expansion, rows, svd, intercept))


def _ill_conditioned(model: LinearModel) -> UndeterminedFit:
    return UndeterminedFit(
        f"{model!r} is too ill-conditioned on these x to give 8 correct digits. Choose a smaller "
        "model or knots further apart, or centre, rescale or transform x."
    )


class ComponentRegression(Regression):
    """Least squares on the k directions with the largest singular values."""

    redundant = False
    """The coefficients are confined to the directions kept, where they are unique."""

    def __init__(self, model: PrincipalComponents, x: Matrix) -> None:
        directions, k = feature_directions(model, x), model.k
        svd = directions.svd
        spreads = np.sort(np.where(svd.kept, svd.d, 0))[::-1]
        if 0 < k < len(spreads) and spreads[k] > (1 - 1e-8) * spreads[k - 1]:
            raise UndeterminedFit(
                f"Components {k} and {k + 1} of x vary equally, so {model!r} could keep either; "
                "change k."
            )
        kept = svd.kept & (svd.d >= (spreads[k - 1] if k else np.inf))
        super().__init__(model, x, replace(directions, svd=replace(svd, kept=kept)))

    def leave_one_out(self, y: Matrix) -> Matrix:
        """The directions move with the row left out, so no shortcut holds."""
        return Smoother.leave_one_out(self, y)


SMOOTHERS.update(dict.fromkeys([*get_args(Basis), LeastSquares, Ridge], regression))
SMOOTHERS[PrincipalComponents] = ComponentRegression
