"""Fits along a penalty: a model's path of coefficients, and the choice of ridge's penalty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from bothways import inputs
from bothways.analysis.cross_validation import fold_se
from bothways.analysis.encoding import Encoding, for_table, numeric, require_learnable
from bothways.analysis.fits import fit
from bothways.analysis.units import Units, dates_of, split_note
from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.results.display import DataFrame, TableText, Tabular, frame, rounded
from bothways.results.panels import parameter_label, path_panel
from bothways.results.sections import Panel, Series
from bothways.runner import one_thread
from bothways.sims.lasso import LassoFits
from bothways.spec import BestSubset, HardThreshold, Lasso, PrincipalComponents, Ridge
from bothways.theory import RidgePath, basis_matrix, standardised
from bothways.theory.numerics import column_norms, refusing_overflow
from bothways.theory.numerics.svd import triangle

MAX_VALUES = 1000
PATH_VALUES = 100
"""How many penalties a path has by default. They are evenly spaced on a log scale."""

NEARLY_REDUNDANT = 1e-5
"""A default path does not go on to fit a singular value that is smaller than this, among columns of
length 1. It is chosen so that the lasso's optimality conditions can be met at the least penalty."""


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

    Notes:
        In its figure, ``x="norm"`` is the sum of the absolute coefficients. The seven largest
        coefficients are named, and any others are grey.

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
    models = [model.replace(parameter, value) for value in values]
    values, first = np.array(values), int(model.intercept)
    least = fit(models[values.argmin()], x, y)
    if isinstance(least._fits, LassoFits) and values.min() > 0:
        coef: Any = least._fits.path(least.y, values)
    else:
        fits = ((each.coef, model.linear and each.df) for each in map(least._as, models))
        coef, df = map(list, zip(*fits, strict=True))
    table, names = np.vstack(coef), least.coef_names[first:]
    slopes, levels = table[:, first:], table[:, 0] if first else np.zeros(len(table))
    df = df if model.linear else first + np.count_nonzero(slopes, axis=1)
    return CoefficientPath(model, parameter, values, slopes, levels, names, np.array(df, float))


def _whole_range(model: Any, x: Any, y: Any) -> Vector:
    """The values that take a fit from about least squares to about no coefficients."""
    columns = inputs.as_matrix(inputs.features("x", numeric(x)))
    response = inputs.response("y", y, len(columns))
    if basis := getattr(model, "basis", None):
        columns = basis_matrix(basis, numeric(x))[:, 1:]
    # A large offset would cost digits in the scaling, and leave rounding in a constant column.
    columns = columns - model.intercept * columns[0]
    columns /= standardised.scales(columns, for_table(model, x).standardise)
    if model.intercept:
        columns, response = columns - columns.mean(axis=0), response - response.mean()
    if hasattr(model, "k"):
        return np.arange(max(min(columns.shape[1], len(columns) - 1 - model.intercept), 0) + 1)
    tall = len(columns) > 2 * columns.shape[1] > 0
    root = triangle(columns) if tall else columns
    spreads, lengths = np.linalg.svd(root, compute_uv=False), column_norms(root)
    if not (spreads.any() and response.any()):
        raise ValueError("x or y is constant, so every coefficient is 0 at every penalty.")
    # A column in small units is a direction like any other, and a rounded total of others is none.
    rank = np.linalg.matrix_rank(root / np.where(lengths > 0, lengths, 1), tol=NEARLY_REDUNDANT)
    spreads = np.maximum(spreads[:rank], lengths[lengths > 0].min() * NEARLY_REDUNDANT)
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

    ``chosen``, ``coef`` and ``predict`` need the exact errors of only a few penalties. Those of the
    others are worked out when the table, the figure or ``path`` is first asked for.

    Attributes:
        scaled: Which features were standardised.
        copies: How many rows repeat another, and were left out with it.
        blocks: For a time series, the blocks of time that were left out in turn; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.tune_ridge([-2, -1, 0, 1, 2], [-4, -2, 0, 2, 4], [10], standardise=False)
        >>> result.coef.round(6).tolist(), result.predict([3]).round(6).tolist()
        ([0.0, 1.0], [3.0])
    """

    scaled: Flags
    copies: int
    blocks: int
    _encoding: Encoding
    _origin: Vector
    _x: Matrix
    """The features less their first row, the ``_origin``. Far from zero a mean is rounded, whereas
    a difference of two rows is exact."""
    _y: Vector
    _unit_of: Indices
    _lams: Vector

    @cached_property
    def path(self) -> RidgePath:
        """The df, leave-one-out error, GCV and coefficients at every penalty.

        These coefficients are for the centred features, as they were penalised.
        """
        fits, (mse, se, _) = self._fits, self._errors
        names = tuple(self._encoding.names)
        return RidgePath(fits.lams, fits.coef, fits.df, mse, se, fits.gcv, names)

    @property
    def mean_mse(self) -> float:
        """The leave-one-out error of predicting the mean."""
        centred, unit_of = self._y - self._y.mean(), self._unit_of
        # For each unit, the mean of the centred y over all the other units.
        others = -np.bincount(unit_of, centred) / (len(centred) - np.bincount(unit_of))
        return float(np.mean((centred - others[unit_of]) ** 2))

    @property
    def places(self) -> dict[str, int]:
        """Where along the path each rule falls: "best", "one_se" and "gcv".

        "one_se" is the largest penalty that is within one standard error of the best, and that a
        paired interval does not show to be worse.
        """
        best, (mse, se, excess) = self._best, self._errors
        near = np.flatnonzero((mse <= mse[best] + se[best]) & (excess <= 0))
        return {"best": best, "one_se": int(near.max()), "gcv": int(self._fits.gcv.argmin())}

    @property
    def chosen(self) -> float:
        """The penalty with the lowest leave-one-out error."""
        return float(self._fits.lams[self._best])

    @property
    def coef(self) -> Vector:
        """At the chosen penalty, in the units of X, intercept first."""
        return self.coef_at(self._best)

    @property
    def coef_names(self) -> list[str]:
        return ["(intercept)", *self._encoding.names]

    def coef_at(self, place: int) -> Vector:
        """As ``coef``, at that place along the path."""
        slopes = self._fits.coef[place, 1:] / self._fits.scale
        return np.r_[self._y.mean() - (self._origin + self._fits.middle) @ slopes, slopes]

    def predict(self, X: Any) -> Vector:
        """One prediction per row, at the chosen penalty. A frame's columns match by name."""
        centred = self._encoding(X) - self._origin - self._fits.middle
        return self._y.mean() + centred @ self.coef[1:]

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

    @cached_property
    @one_thread()
    @refusing_overflow("The errors of ridge")
    def _fits(self) -> standardised.RidgeFamily:
        return standardised.RidgeFamily(self._x, self._y, self.scaled, self._lams, self._unit_of)

    @cached_property
    @one_thread()
    @refusing_overflow("The errors of ridge")
    def _best(self) -> int:
        return self._fits.best()

    @cached_property
    @one_thread()
    def _errors(self) -> Matrix:
        """Each penalty's error, its standard error, and how far it is surely above the best's.

        That is the lower end of a paired 95% t interval over the units that were left out.
        """
        sizes, rows = np.bincount(self._unit_of), []
        t = stdtrit(len(sizes) - 1, 0.975)

        def by_unit(place: int) -> Vector:
            return np.bincount(self._unit_of, self._fits.left_out(place) ** 2) / sizes

        lowest, shares = by_unit(self._best), sizes / sizes.sum()
        for errors in map(by_unit, range(len(self._fits.lams))):
            excess = shares @ (errors - lowest) - t * fold_se(errors - lowest, sizes, 1)
            rows.append((shares @ errors, fold_se(errors, sizes, 1), excess))
        return np.transpose(rows)

    def __repr__(self) -> str:
        # In a table with no text, ``fit`` takes a Boolean column for one of numbers.
        flags = any(own and isinstance(own[0], bool) for own in self._encoding.labels.values())
        scaling = (
            "\nThe penalties are for standardised columns: fit the chosen one as "
            f"{Ridge(float(f'{self.chosen:.4g}'), standardise=True)!r}"
            f"{', with the Boolean columns as categories' * flags}."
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
        Give that model any Boolean columns as categories, or it may take them for numbers.

    Notes:
        The intercept is free, and at least 5 rows are needed. Leave-one-out is exact for fits that
        each standardise by their own training rows. The result's ``predict`` refuses a label that
        it has not seen.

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
    scaled, origin = encoding.numeric & bool(standardise), every[0].copy()
    data = every - origin, y.copy(), units.unit_of
    tuning = RidgeTuning(scaled, units.copies, units.blocks, encoding, origin, *data, given)
    _ = tuning.chosen  # Whatever cannot be fitted is an error now, and not at the first use.
    return tuning
