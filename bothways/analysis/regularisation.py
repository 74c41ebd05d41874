"""Fits along a penalty: a model's path of coefficients, and the choice of ridge's penalty."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bothways import inputs, theory
from bothways.analysis.cross_validation import fold_se
from bothways.analysis.encoding import Encoding, for_table, numeric, require_learnable
from bothways.analysis.fits import fit
from bothways.analysis.units import Units, dates_of, split_note
from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.results.display import DataFrame, TableText, Tabular, frame, rounded
from bothways.results.panels import parameter_label, path_panel
from bothways.results.sections import Panel, Series
from bothways.runner import one_thread
from bothways.spec import BestSubset, HardThreshold, Lasso, PrincipalComponents, Ridge
from bothways.theory import RidgePath, basis_matrix, standardised

MAX_VALUES = 1000
PATH_VALUES, TUNING_VALUES = 100, 50
"""How many penalties are tried by default. They are evenly spaced on a log scale."""


@dataclass(frozen=True, repr=False, eq=False)
class CoefficientPath(Tabular):
    """What ``coefficient_path`` returns: one fit for each value of a parameter.

    Attributes:
        model: The model that was varied.
        parameter: "lam" or "k".
        values: The parameter's values.
        coef: The coefficients without the intercept, shaped (values, features).
        intercept: The intercept at each value, or 0 if the model has none.
        names: The name of each feature.
        df: For a linear smoother, its degrees of freedom. Otherwise the number of coefficients
            that are not 0, which is unbiased for the lasso's. Both count the intercept.

    Example:
        >>> import bothways as bw
        >>> bw.coefficient_path(bw.Ridge(1), [-1, 0, 1], [-2, 0, 2], [0, 2]).df.round(6).tolist()
        [2.0, 1.5]
    """

    model: Any
    parameter: str
    values: Vector
    coef: Matrix
    intercept: Vector
    names: list[str]
    df: Vector

    def to_frame(self) -> DataFrame:
        """One row per value and term."""
        records = [
            {self.parameter: value, "df": df, "term": name, "coef": coef}
            for value, (df, *row) in zip(self.values, self._rows(), strict=True)
            for name, coef in zip(["intercept", *self.names], row, strict=True)
        ]
        return frame(records)

    def panel(self, x: str | None = None) -> Panel:
        """Each coefficient against the parameter, or against ``x``, which is "df" or "norm"."""
        label = parameter_label(self.parameter, self.model)
        return path_panel(self.values, self.coef, self.names, self.df, label=label, x=x)

    def _rows(self) -> Matrix:
        return np.c_[self.df, self.intercept, self.coef]

    def _table(self) -> TableText:
        rows = [[f"{value:.4g}" for value in row] for row in np.c_[self.values, self._rows()]]
        return [self.parameter, "df", "intercept", *self.names], rows


def coefficient_path(model: Any, x: Any, y: Any, values: Any = None) -> CoefficientPath:
    """Fit a model at each value of its penalty or size, and keep the coefficients.

    Args:
        model: A ``Ridge``, ``Lasso``, ``HardThreshold``, ``BestSubset`` or
            ``PrincipalComponents``. Its own ``lam`` or ``k`` is replaced by each of the values.
        x: The features, as a matrix or a data frame. They are rescaled only if the model has
            ``standardise=True``.
        y: The response.
        values: The penalties or sizes. By default they run from a fit that is close to least
            squares to one whose coefficients are all 0, or nearly.

    Returns:
        A ``CoefficientPath``, which ``bw.plot`` draws.

    Example:
        >>> import bothways as bw
        >>> x, y = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [6, 4, 2, 0]
        >>> bw.coefficient_path(bw.Lasso(1), x, y, [2, 6, 10]).coef.round(6).tolist()
        [[1.5, 0.5], [0.5, 0.0], [0.0, 0.0]]
    """
    if not isinstance(model, Ridge | Lasso | HardThreshold | BestSubset | PrincipalComponents):
        raise TypeError(
            "A path needs a model like Ridge(1), Lasso(1), HardThreshold(1), BestSubset(1) or "
            f"PrincipalComponents(1), not {model!r}."
        )
    parameter = "lam" if hasattr(model, "lam") else "k"
    values = _whole_range(model, x, y) if values is None else values
    if np.ndim(values) != 1 or not 1 <= len(values) <= MAX_VALUES:
        raise ValueError(f"values must be a list of between 1 and {MAX_VALUES:,} numbers.")
    coef, df, first = [], [], int(model.intercept)
    for value in values:
        fitted = fit(model.replace(parameter, value), x, y)
        coef.append(np.r_[[0.0] * (1 - first), fitted.coef])
        df.append(fitted.df if model.linear else first + np.count_nonzero(coef[-1][1:]))
    table, names = np.array(coef), fitted.coef_names[first:]
    return CoefficientPath(
        model, parameter, np.array(values), table[:, 1:], table[:, 0], names, np.array(df, float)
    )


def _whole_range(model: Any, x: Any, y: Any) -> Vector:
    """The values that take a fit from about least squares to about no coefficients."""
    columns = inputs.as_matrix(inputs.features("x", numeric(x)))
    response = inputs.response("y", y, len(columns))
    if basis := getattr(model, "basis", None):
        columns = basis_matrix(basis, numeric(x))[:, 1:]
    columns = columns / standardised.scales(columns, for_table(model, x).standardise)
    if model.intercept:
        columns, response = columns - columns.mean(axis=0), response - response.mean()
    if hasattr(model, "k"):
        return np.arange(max(min(columns.shape[1], len(columns) - 1 - model.intercept), 0) + 1)
    spreads = np.linalg.svd(columns, compute_uv=False)
    if not (spreads.any() and response.any()):
        raise ValueError("x or y is constant, so every coefficient is 0 at every penalty.")
    spreads = spreads[spreads > 1e-8 * spreads[0]]
    if isinstance(model, Ridge):
        # Ridge shrinks a direction of singular value d by d² / (d² + λ): here from 99% to 1%.
        high, low = 100 * spreads[0] ** 2, spreads[-1] ** 2 / 100
    elif isinstance(model, Lasso):
        # Every coefficient is 0 once the penalty passes the largest product of a column with y.
        # A short column, or one that is nearly collinear, enters only at a small penalty.
        high = (1 + 1e-9) * np.abs(response @ columns).max()
        low = high * spreads[-1] / spreads[0] / 100
    else:
        # No threshold is met beyond the norm of the least-squares fit.
        high = (1 + 1e-9) * np.linalg.norm(response - fit(Ridge(0), columns, response).residuals)
        low = high / 100
    return np.geomspace(low, high, PATH_VALUES) if high else np.ones(1)


@dataclass(frozen=True, repr=False, eq=False)
class RidgeTuning(Tabular):
    """What ``tune_ridge`` returns. It prints each rule's penalty, and plots the errors.

    Attributes:
        path: The df, leave-one-out error, GCV and coefficients at every penalty. These
            coefficients are for the centred features, as they were penalised.
        scaled: Which features were standardised.
        mean_mse: The leave-one-out error of predicting the mean.
        copies: How many rows repeat another, and were left out with it.
        blocks: For a time series, the blocks of time that were left out in turn; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.tune_ridge([-2, -1, 0, 1, 2], [-4, -2, 0, 2, 4], [10], standardise=False)
        >>> result.coef.round(6).tolist(), result.predict([3]).round(6).tolist()
        ([0.0, 1.0], [3.0])
    """

    path: RidgePath
    scaled: Flags
    mean_mse: float
    copies: int
    blocks: int
    _worse: Flags
    _encoding: Encoding
    _origin: Vector
    """The penalised features are (x − origin − middle) / scale."""
    _middle: Vector
    _scale: Vector

    @property
    def places(self) -> dict[str, int]:
        """Where along the path each rule falls: "best", "one_se" and "gcv".

        "one_se" is the largest penalty that is within one standard error of the best, and that a
        paired interval does not show to be worse.
        """
        path = self.path
        best = int(path.loo_mse.argmin())
        near = np.flatnonzero(
            (path.loo_mse <= path.loo_mse[best] + path.loo_se[best]) & ~self._worse
        )
        return {"best": best, "one_se": int(near.max(initial=best)), "gcv": int(path.gcv.argmin())}

    @property
    def chosen(self) -> float:
        """The penalty with the lowest leave-one-out error."""
        return float(self.path.lams[self.places["best"]])

    @property
    def coef(self) -> Vector:
        """At the chosen penalty, in the units of X, intercept first."""
        return self.coef_at(self.places["best"])

    @property
    def coef_names(self) -> list[str]:
        return ["(intercept)", *self._encoding.names]

    def coef_at(self, place: int) -> Vector:
        """As ``coef``, at that place along the path."""
        slopes = self.path.coef[place, 1:] / self._scale
        return np.r_[self.path.coef[place, 0] - (self._origin + self._middle) @ slopes, slopes]

    def predict(self, X: Any) -> Vector:
        """One prediction per row, at the chosen penalty. A frame's columns match by name."""
        coef = self.path.coef[self.places["best"]]
        return coef[0] + (self._encoding(X) - self._origin - self._middle) / self._scale @ coef[1:]

    def to_frame(self) -> DataFrame:
        """One row per penalty."""
        table = self.path.to_frame().rename(columns={"lams": "lam"})
        return table.assign(chosen=table["lam"] == self.chosen)

    def panel(self, path: bool = False, x: str | None = None) -> Panel:
        """Leave-one-out error and GCV against the penalty, or else the coefficients' ``path``."""
        lams, mse, se = self.path.lams, self.path.loo_mse, self.path.loo_se
        if path:
            slopes, names = self.path.coef[:, 1:], self._encoding.names
            return path_panel(lams, slopes, names, self.path.df, x=x, chosen=self.chosen)
        if x is not None:
            raise ValueError("x is the axis of the coefficients' path; give path=True too.")
        series = [
            Series(role="band", x=lams, low=mse - se, high=mse + se, label="± 1 standard error"),
            Series(role="fit", x=lams, y=mse, label="Leave-one-out"),
            Series(role="limit", x=lams, y=self.path.gcv, label="GCV", group=1),
            Series(role="mark", x=[self.chosen], label="Chosen"),
        ]
        return Panel(
            x_label="Penalty λ",
            y_label="Mean squared error",
            x_scale="log" if len(lams) > 1 else "linear",
            series=series[len(lams) == 1 :],
        )

    def __repr__(self) -> str:
        scaling = (
            "\nThe penalties are for standardised columns: fit the chosen one as "
            f"{Ridge(float(f'{self.chosen:.4g}'), standardise=True)!r}."
        )
        return super().__repr__() + scaling * bool(self.scaled.any())

    def _table(self) -> TableText:
        path, rules = self.path, ["lowest leave-one-out, chosen", "one standard error", "GCV"]
        return ["rule", "lam", "df", "loo_mse", "loo_se", "gcv"], [
            [rule, f"{path.lams[i]:.4g}", f"{path.df[i]:.3g}"]
            + [rounded(error[i], path.loo_se[i]) for error in (path.loo_mse, path.loo_se, path.gcv)]
            for rule, i in zip(rules, self.places.values(), strict=True)
        ] + split_note(self)


def tune_ridge(
    X: Any, y: Any, lams: Any = (), *, standardise: bool = True, groups: Any = None
) -> RidgeTuning:
    """Choose the penalty of ridge regression by exact leave-one-out.

    Args:
        X: An array or a data frame. Each label of a text, categorical or Boolean column gets a
            0/1 feature, which is not rescaled.
        y: The response. Rows match by position.
        lams: The penalties to try. By default there are 50, from nearly least squares to
            nearly the mean.
        standardise: Whether each fit divides the numeric columns by their standard deviation
            in its own training rows.
        groups: A label for each row. Rows with one label are held out together, as tied rows are.
            Without groups, a time series is held out in blocks of time.

    Returns:
        A ``RidgeTuning``, whose ``chosen`` is the penalty with the lowest leave-one-out error.
        Unless ``standardise`` is False, it is the penalty for ``Ridge(chosen, standardise=True)``.

    Example:
        >>> import pandas as pd
        >>> import bothways as bw
        >>> X = pd.DataFrame({"size": [1, 2, 3, 4, 5, 6], "town": list("ababab")})
        >>> result = bw.tune_ridge(X, [2.1, 5.9, 6.2, 9.8, 10.1, 14.2], lams=[0.01, 1, 100])
        >>> result.chosen, result.coef_names
        (0.01, ['(intercept)', 'size', 'town: a', 'town: b'])
    """
    given = np.unique(inputs.finite("lams", lams))
    inputs.whole("The number of penalties", len(given), least=0, most=MAX_VALUES)
    inputs.real("Each penalty", given.min(initial=1), above=0)
    encoding = Encoding.of(X)
    every = encoding(X)
    dates, y = dates_of(y), inputs.response("y", y, len(every))
    units = Units.found(X, y, groups, dates)
    require_learnable(every, y, units.units)
    # Far from zero a mean is rounded, whereas a difference of two rows is exact.
    origin, x = every[0].copy(), every - every[0]
    scaled, middle, unit_of = encoding.numeric & bool(standardise), x.mean(axis=0), units.unit_of
    scale = standardised.scales(x, scaled)
    z = (x - middle) / scale
    with one_thread():
        path = theory.ridge_path(z, y, given if len(given) else _penalties(z))
        residuals = standardised.leave_one_out(x, y, scaled, path.lams, unit_of)
        mse, se, worse = _errors(residuals, unit_of)
    # The path's own errors leave out single rows, and scale the columns only once.
    if scaled.any() or units.groups is not None:
        path = replace(path, loo_mse=mse, loo_se=se)
    # For each unit, the mean of the centred y over all the other units.
    centred = y - y.mean()
    others = -np.bincount(unit_of, centred) / (len(y) - np.bincount(unit_of))
    of_mean = float(np.mean((centred - others[unit_of]) ** 2))
    return RidgeTuning(
        path, scaled, of_mean, units.copies, units.blocks, worse, encoding, origin, middle, scale
    )


def _errors(residuals: Iterable[Vector], unit_of: Indices) -> tuple[Vector, Vector, Flags]:
    """Each penalty's error, its standard error, and whether it is worse than the lowest before it.

    That is judged by a paired 95% t interval over the units that were left out.
    """
    sizes, rows, lowest = np.bincount(unit_of), [], None
    for each in residuals:
        errors = np.bincount(unit_of, each**2) / sizes
        lowest = errors if lowest is None or sizes @ errors < sizes @ lowest else lowest
        reach = stdtrit(len(sizes) - 1, 0.975) * fold_se(errors - lowest, sizes, 1)
        excess = np.average(errors - lowest, weights=sizes)
        rows.append((np.mean(each**2), fold_se(errors, sizes, 1), excess - reach))
    mse, se, low = np.array(rows).T
    return mse, se, low > 0


def _penalties(z: Matrix) -> Vector:
    """From shrinking every direction of z by at most 0.1%, to shrinking each by 99.9%."""
    d = standardised.directions(z)[1]
    return np.geomspace(max(1e-3 * d[-1] ** 2, 1e-24 * d[0] ** 2), 1e3 * d[0] ** 2, TUNING_VALUES)
