"""One model fitted to given data.

A model that is linear in y is fitted by ``theory``, whose weights also give its degrees of freedom
and standard errors. Any other is fitted by ``sims``.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bothways import inputs
from bothways.analysis.encoding import Encoding, has_text
from bothways.inputs import Array, Vector
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.results.sections import Panel, Series
from bothways.sims.models import Fits, prepare
from bothways.spec import Basis, Model, Polynomial, Ridge, Step, UndeterminedFit
from bothways.theory import basis_matrix
from bothways.theory.coefficients import CoefficientMap
from bothways.theory.numerics import column_norms
from bothways.theory.regression import Regression
from bothways.theory.smoother import Predictor, Smoother, smoother_of
from bothways.theory.smoothing_splines import SplineSmoother

MAX_DRAWN_ROWS = 2000


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Tabular):
    """What ``fit`` returns. A model that is not linear in y has no df, and no standard errors.

    It prints as a table, and ``bw.plot`` draws it if there is one feature. Every model has
    ``predict``, ``residuals`` and ``train_mse``. A linear smoother has ``df`` and ``residual_sd``
    too. For a model without coefficients, ``coef`` is a ``TypeError``.

    Attributes:
        model: The model, as it was given.
        x: The training inputs.
        y: The training responses.
        columns: The names of a data frame's columns, with one for each label of text; or None.

    Example:
        >>> import bothways as bw
        >>> line = bw.fit(bw.Polynomial(1), [0, 1, 2, 3], [1, 2, 2, 3])
        >>> line.coef_names, line.coef.round(6).tolist(), round(line.df, 6)
        (['intercept', 'x'], [1.1, 0.6], 2.0)
    """

    model: Any
    x: Array
    y: Vector
    columns: tuple[str, ...] | None
    _encoding: Encoding | None = None

    def predict(self, x: Any) -> Vector:
        """One prediction per point. Named columns, or a Series' keys, are matched by name."""
        return self._at(self._encoding(x) if self._encoding else x)

    def _at(self, x: Any) -> Vector:
        return self._predictor(inputs.points("x", x, self.x[0].size, self.columns))[:, 0]

    def _as(self, model: Any) -> "Fit":
        """The fit to the same data of this model with another value of one parameter."""
        other = replace(self, model=model)
        if isinstance(model, Ridge) and isinstance(self._smoother, Regression):
            vars(other)["_smoother"] = self._smoother.penalised(model.lam)
        return other

    @property
    def df(self) -> float:
        """The trace of the smoother matrix, intercept included."""
        return self._smoother.df

    @cached_property
    def residuals(self) -> Vector:
        if self._fits:
            return self.y - self._at(self.x)
        return self._smoother.residuals(self.y[:, None])[:, 0]

    @property
    def train_mse(self) -> float:
        return float(np.mean(self.residuals**2))

    @property
    def residual_sd(self) -> float:
        """√(RSS / (n − df))."""
        if self._smoother.residual_df <= 0:
            raise UndeterminedFit(
                f"{self.model!r} uses all {len(self.y):,} degrees of freedom, which leaves none to "
                "estimate the noise or standard errors; add rows, or choose a smaller model."
            )
        norm = column_norms(self.residuals[:, None])[0]
        return float(norm / np.sqrt(self._smoother.residual_df))

    @cached_property
    def coef(self) -> Vector:
        """In the textbook's basis, intercept first; of smallest norm if columns are redundant."""
        if self._fits:
            return self._fits.coefficients(self.y[None, :, None])[0, :, 0]
        return self._coefficients.of(self.y)

    @cached_property
    def coef_se(self) -> Vector:
        """The sd of each ``coef`` under white noise of sd ``residual_sd``. It ignores bias."""
        return self.residual_sd * column_norms(self._coefficients.loadings.T)

    @property
    def coef_names(self) -> list[str]:
        if self._fits:
            width = len(self.coef) - (intercept := getattr(self.model, "intercept", True))
            names = ["intercept"] * intercept + [f"x{place + 1}" for place in range(width)]
        else:
            names = self._coefficients.names()
        if self.columns and getattr(self.model, "basis", None) is None:
            names[-len(self.columns) :] = self.columns
        return names

    @property
    def knots(self) -> Vector:
        """Where a basis model's knots fell; a natural spline's include its two ends."""
        if not isinstance(self._smoother, Regression):
            raise TypeError(f"{self.model!r} has no knots; steps and regression splines have them.")
        return self._smoother.breakpoints().copy()

    @property
    def lam(self) -> float:
        """The penalty, which for ``SmoothingSpline(df=)`` is the one that gives that df."""
        if not self._fits and isinstance(self._smoother, Regression | SplineSmoother):
            return self._smoother.lam
        if not hasattr(self.model, "lam"):
            raise TypeError(f"{self.model!r} has no penalty.")
        return float(self.model.lam)

    def to_frame(self) -> DataFrame:
        """One row per coefficient. For a model that has none, one per training row."""
        try:
            values = self.coef
        except TypeError:
            left = self.residuals
            return frame({"y": self.y, "fitted": self.y - left, "residual": left})
        has_errors = not self._fits and self._smoother.residual_df > 0
        errors = self.coef_se if has_errors else values * np.nan
        return frame({"term": self.coef_names, "coef": values, "se": errors})

    def panel(self) -> Panel:
        """The fit over the data, for one feature. Of many rows, an even sample is drawn."""
        if (width := self.x[0].size) != 1:
            raise ValueError(f"Only a fit on one feature can be drawn, and this one has {width}.")
        x = self.x.ravel()
        count = min(len(x), MAX_DRAWN_ROWS)
        drawn = np.argsort(x, kind="stable")[np.linspace(0, len(x) - 1, count).round().astype(int)]
        label = "data" if count == len(x) else f"{count:,} of {len(x):,} rows"
        grid, curve = self._curve(x.min(), x.max())
        data = Series(role="data", x=x[drawn], y=self.y[drawn], label=label)
        line = Series(role="fit", x=grid, y=curve, label=repr(self.model))
        x_label = self.columns[0] if self.columns else "x"
        return Panel(x_label=x_label, y_label="y", series=[data, line])

    def _curve(self, low: float, high: float) -> tuple[Vector, Vector]:
        """The points of the line to draw. A step function's line is broken at its knots."""
        if self._fits or not isinstance(getattr(self.model, "basis", None), Step):
            grid = np.linspace(low, high, 400)
            return grid, self._at(grid)
        edges = np.r_[low, self.knots[(self.knots > low) & (self.knots <= high)], high]
        levels = self._at(edges[:-1])
        grid = np.c_[edges[:-1], edges[1:], edges[1:]]
        return grid.ravel(), np.c_[levels, levels, levels * np.nan].ravel()

    @property
    def _model(self) -> Any:
        """The model as it is fitted, which never standardises the features of labels."""
        if self._encoding and isinstance(self.model, Model):
            return self.model.for_features(self._encoding.numeric)
        return self.model

    @cached_property
    def _smoother(self) -> Smoother:
        return smoother_of(self._model, self.x)

    @cached_property
    def _fits(self) -> Fits | None:
        """Real fits, for a built-in model of which ``theory`` has no weights."""
        if isinstance(self.model, Model) and not self.model.linear:
            return prepare(self._model, inputs.as_matrix(self.x)[None])
        return None

    @cached_property
    def _coefficients(self) -> CoefficientMap:
        return CoefficientMap(self._smoother)

    @cached_property
    def _predictor(self) -> Predictor:
        if fits := self._fits:
            return lambda at: fits.predict(self.y[None, :, None], at[None])[0]
        return self._smoother.predictor(self.y[:, None])

    def __getstate__(self) -> dict[str, Any]:
        """Without the predictor, a closure that cannot be pickled and is rebuilt on use."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def _table(self) -> TableText:
        rows = [["rows", f"{len(self.y):,}"], ["training MSE", f"{self.train_mse:.6g}"]]
        if self._fits:
            with suppress(TypeError):
                terms = zip(self.coef_names, self.coef, strict=True)
                rows = [[name, f"{coef:.6g}"] for name, coef in terms] + rows
            return [repr(self.model), "value"], rows
        has_noise = self._smoother.residual_df > 0
        rows.insert(1, ["df", f"{self.df:.6g}"])
        rows.append(["residual sd", f"{self.residual_sd:.6g}" if has_noise else "undetermined"])
        if not isinstance(self._smoother, Regression):
            return [repr(self.model), "value"], rows
        if self._smoother.redundant:
            rows.append(["coefficients", "not unique; these have the smallest norm"])
        try:
            origin, shown = centred(self)
            errors = [f"{se:.3g}" for se in shown.coef_se] if has_noise else [""] * len(shown.coef)
        except ValueError as overflow:
            return [repr(self.model), "value"], [*rows, ["coefficients", str(overflow)]]
        if origin:
            rows.insert(0, ["x is measured from", f"{origin:.15g}"])
        digits = max(digits_needed(shown), 6)
        coef = [f"{value:.{digits}g}" for value in shown.coef]
        return [repr(self.model), "value", "se"], [
            *zip(shown.coef_names, coef, errors, strict=True),
            *rows,
        ]


def centred(fitted: Fit) -> tuple[float, Fit]:
    """An origin, and the same curve as a function of x less that origin.

    Where x lies further from 0 than its range, as years do, its powers are so nearly collinear
    that printed coefficients cannot give the curve. The origin is then a round number near the
    middle of x, and otherwise 0.
    """
    model, x = fitted.model, fitted.x
    has_powers = isinstance(model, Basis) and not isinstance(model, Step)
    if not (has_powers and model != Polynomial(0) and np.abs(x).min() > np.ptp(x) > 0):
        return 0.0, fitted
    origin = round(float(x.min() + np.ptp(x) / 2), -math.floor(math.log10(np.ptp(x) / 2)))
    if not isinstance(model, Polynomial) and not isinstance(model.knots, int):
        model = model.replace("knots", np.subtract(model.knots, origin))
    return origin, fit(model, x - origin, fitted.y)


def digits_needed(fitted: Fit) -> int:
    """The significant digits with which a curve's coefficients give it to 0.5% of y's range.

    Its terms may cancel. Rounding to d digits moves each by at most 5·10⁻ᵈ of its own size.
    """
    if not isinstance(fitted.model, Basis) or not np.ptp(fitted.y):
        return 1
    sizes = np.abs(basis_matrix(fitted.model, fitted.x)) @ np.abs(fitted.coef)
    return math.ceil(math.log10(np.clip(1000 * sizes.max() / np.ptp(fitted.y), 10, 1e17)))


def fit(model: Any, x: Any, y: Any) -> Fit:
    """Fit a model to one data set.

    Args:
        model: A built-in model, or any smoother with ``weights(x, at)``.
        x: One predictor, or a matrix or a data frame with a column for each. Each label of a
            text or categorical column gets a 0/1 feature.
        y: The response. Rows match by position.

    Returns:
        A ``Fit``, with ``predict``, ``coef``, ``df`` and ``residuals``.

    Notes:
        Least squares, ridge, polynomials and regression splines are fitted by an SVD, which is
        repeated in double-double arithmetic, of about 32 digits, until the problem is well
        conditioned. A fit that could not keep 8 digits is refused.

    Example:
        >>> import bothways as bw
        >>> bw.fit(bw.Polynomial(2), [0, 1, 2], [0, 1, 4]).predict([3]).round(6).tolist()
        [9.0]
    """
    encoding = Encoding.of(x) if has_text(x) else None
    rows = inputs.frozen(inputs.features("x", encoding(x) if encoding else x))
    response = inputs.frozen(inputs.response("y", y, len(rows)))
    columns = tuple(encoding.names) if encoding else inputs.labels(x)
    fitted = Fit(model, rows, response, columns, encoding)
    # Whatever the data do not determine is an error now, and not at the first use.
    _ = fitted._fits or fitted._smoother
    return fitted
