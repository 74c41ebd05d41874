"""Ridge on a given design, by the SVD, for p below, at and above n."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways import inputs
from bothways.inputs import Matrix, Vector
from bothways.results.display import NumberTable
from bothways.spec import Ridge
from bothways.theory.coefficients import CoefficientMap
from bothways.theory.error_estimates import gcv_factor, require_two_rows
from bothways.theory.regression import regression
from bothways.theory.ridge_averages import RidgeRisk

if TYPE_CHECKING:
    from bothways.results.sections import Panel


@dataclass(frozen=True, repr=False, eq=False)
class RidgePath(NumberTable):
    """What ``ridge_path`` returns, with an entry or a row for each penalty. ``bw.plot`` draws it.

    Attributes:
        lams: The penalties.
        coef: The coefficients, with any intercept first.
        df: The degrees of freedom, which count the intercept.
        loo_mse: The leave-one-out error.
        loo_se: Its customary standard error.
        gcv: The generalised cross-validation error, which is infinite where the fit interpolates.
        names: The name of each feature.

    Example:
        >>> import bothways as bw
        >>> bw.theory.ridge_path([-1, 0, 1], [3, 5, 8], [0, 2]).df.round(6).tolist()
        [2.0, 1.5]
    """

    lams: Vector
    coef: Matrix
    df: Vector
    loo_mse: Vector
    loo_se: Vector
    gcv: Vector
    names: tuple[str, ...] = ()

    def panel(self, x: str | None = None) -> "Panel":
        """Each coefficient against the penalty, or against ``x``, which is "df" or "norm"."""
        from bothways.results.panels import path_panel

        return path_panel(self.lams, self.coef[:, -len(self.names) :], self.names, self.df, x=x)

    def _columns(self) -> dict[str, Any]:
        """One row per penalty, without the coefficients."""
        return {name: getattr(self, name) for name in ("lams", "df", "loo_mse", "loo_se", "gcv")}


def ridge_df(x: Any, lam: float) -> float:
    """Ridge's degrees of freedom, Σ d²/(d² + lam) over the singular values d of x.

    Args:
        x: The features, taken as given: they are not centred, and there is no intercept.
        lam: The penalty.

    Returns:
        The degrees of freedom.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.ridge_df([[1, 0], [0, 2]], lam=1), 6)
        1.3
    """
    return regression(Ridge(lam, intercept=False), _matrix(x)).df


def ridge_given_design(x: Any, coef: Any, *, lam: float, noise_sd: float) -> RidgeRisk:
    """Expected errors of ridge without intercept for y = x·coef + noise, given this x.

    Test rows are standard Gaussian, so excess = λ²βᵀ(XᵀX + λI)⁻²β + σ² Σ d²/(d² + λ)².

    Args:
        x: The training features, shaped (n, p).
        coef: The p true coefficients.
        lam: The penalty.
        noise_sd: σ, the standard deviation of the noise.

    Returns:
        A ``RidgeRisk``, with the ``excess`` risk, ``test_mse``, ``train_mse`` and ``df``.

    Example:
        >>> import bothways as bw
        >>> risk = bw.theory.ridge_given_design([[1, 0], [0, 1]], [2, 0], lam=1, noise_sd=1)
        >>> round(risk.excess, 6)
        1.5
    """
    if (labels := inputs.labels(x)) and hasattr(coef, "iloc"):
        coef = inputs.points("coef", coef, len(labels), labels).ravel()
    x, variance = _matrix(x), inputs.real("noise_sd", noise_sd, least=0) ** 2
    coef = inputs.finite("coef", coef)
    if coef.shape != x.shape[1:]:
        raise ValueError(f"coef must have one value per column of x, {x.shape[1]}: {coef.shape}.")
    smoother = regression(Ridge(lam, intercept=False), x)
    svd = smoother.directions.svd
    d, v = svd.d[svd.kept], svd.v[:, svd.kept]
    along, damped = coef @ v, d**2 + lam
    # The part of β outside the row space of x is all bias, whatever the penalty.
    null_space = np.sum((coef - v @ along) ** 2) if len(d) < len(coef) else 0
    bias = along * lam / damped
    excess = float(null_space + bias @ bias + variance * np.sum((d / damped) ** 2))
    # The directions outside the column space of x leave all their noise in the residuals.
    rss = np.sum((d * bias) ** 2) + variance * (len(x) - len(d) + np.sum((lam / damped) ** 2))
    return RidgeRisk(excess, excess + variance, float(rss / len(x)), smoother.df)


def ridge_path(x: Any, y: Any, lams: Any, intercept: bool = True) -> RidgePath:
    """Ridge's coefficients, df, leave-one-out error and GCV at each penalty, from one SVD.

    Args:
        x: The features, as a matrix or a data frame. They are not rescaled.
        y: One response for each row of x.
        lams: The penalties.
        intercept: Whether to fit a constant, which is not penalised.

    Returns:
        A ``RidgePath``.

    Example:
        >>> import bothways as bw
        >>> bw.theory.ridge_path([-1, 0, 1], [3, 5, 7], [0, 2]).coef.round(6).tolist()
        [[5.0, 2.0], [5.0, 1.0]]
    """
    labels, x, lams = inputs.labels(x), _matrix(x), np.atleast_1d(inputs.finite("lams", lams))
    y = inputs.response("y", y, len(x))[:, None]
    require_two_rows(len(x))
    if lams.ndim != 1 or not len(lams) or lams.min() < 0:
        raise ValueError("lams must be a list of one or more penalties, none negative.")
    # The SVD under the least positive penalty serves every larger one.
    model = Ridge(min(lams[lams > 0], default=0), intercept=intercept)
    whole = regression(model, x)

    @cache
    def refitted_predictions(row: int) -> list[float]:
        """For a row whose leverage is too near 1 for the shortcut. One refit serves every λ."""
        rest, others = regression(model, np.delete(x, row, axis=0)), np.delete(y, row, axis=0)
        return [rest.penalised(lam).predictor(others)(x[[row]]).item() for lam in lams]

    coef, summaries = [], []
    for index, fit in enumerate(map(whole.penalised, lams)):
        left_out = fit.shortcut(y)[:, 0]
        for row in np.flatnonzero(np.isnan(left_out)).tolist():
            left_out[row] = y[row, 0] - refitted_predictions(row)[index]
        gcv = np.mean(fit.residuals(y) ** 2) * gcv_factor(fit) if fit.residual_df else np.inf
        loo_se = np.std(left_out**2, ddof=1) / np.sqrt(len(x))
        coef.append(CoefficientMap(fit).of(y[:, 0]))
        summaries.append((fit.df, np.mean(left_out**2), loo_se, gcv))
    names = labels or tuple(f"x{column + 1}" for column in range(x.shape[1]))
    df, loo_mse, errors, gcvs = np.array(summaries).T
    return RidgePath(lams.copy(), np.array(coef), df, loo_mse, errors, gcvs, names)


def _matrix(x: Any) -> Matrix:
    return inputs.as_matrix(inputs.features("x", x))
