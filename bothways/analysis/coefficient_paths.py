"""A model's coefficients on one data set, from no shrinkage to all of it."""

from typing import Any

import numpy as np

from bothways.analysis.encoding import for_table, numeric
from bothways.analysis.fits import fit
from bothways.results.coefficient_paths import CoefficientPath
from bothways.spec import BestSubset, HardThreshold, Lasso, PrincipalComponents, Ridge, inputs
from bothways.spec.inputs import Vector
from bothways.theory import basis_matrix, standardised

MAX_VALUES = 1000
DEFAULT_VALUES = 100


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
    columns = inputs.as_matrix(inputs.features("x", numeric(x)))
    response = inputs.response("y", y, len(columns))
    if basis := getattr(model, "basis", None):
        columns = basis_matrix(basis, numeric(x))[:, 1:]
    columns = columns / standardised.scales(columns, for_table(model, x).standardise)
    if model.intercept:
        columns, response = columns - columns.mean(axis=0), response - response.mean()
    if hasattr(model, "k"):
        return np.arange(max(min(columns.shape[1], len(columns) - 1 - model.intercept), 0) + 1)
    spreads = np.linalg.svdvals(columns)
    if not (spreads.any() and response.any()):
        raise ValueError("x or y is constant, so every coefficient is 0 at every penalty.")
    spreads = spreads[spreads > 1e-8 * spreads[0]]
    if isinstance(model, Ridge):
        high, low = 100 * spreads[0] ** 2, spreads[-1] ** 2 / 100
    elif isinstance(model, Lasso):
        # A short column, or one that is nearly collinear, enters only at a small penalty.
        high = (1 + 1e-9) * np.abs(response @ columns).max()
        low = high * spreads[-1] / spreads[0] / 100
    else:
        high = (1 + 1e-9) * np.linalg.norm(response - fit(Ridge(0), columns, response).residuals)
        low = high / 100
    return np.geomspace(low, high, DEFAULT_VALUES) if high else np.ones(1)
