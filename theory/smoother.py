"""Linear smoothers, which predict w(x₀)ᵀy at x₀ with weights that depend on the inputs alone.

For responses with mean f and covariance Σ, that prediction has mean wᵀf and variance wᵀΣw, and most
closed forms in this package follow from those two. ``smoother_of`` finds a model's ``Smoother`` in
the table ``SMOOTHERS``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from bothways import inputs
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.spec import Model, UndeterminedFit, is_smoother, require_shape
from bothways.spec.kinds import ByKind
from bothways.theory.noise import NoiseCovariance
from bothways.theory.numerics import MAX_QUADRATIC_ROWS, blocks, blockwise, limit_rows

Predictor: TypeAlias = Callable[[Matrix], Matrix]


class Smoother(ABC):
    """A model on given inputs. All follows from ``weights``; a subclass may do any part faster.

    x is (n, p), points ``at`` are (m, p), and y is (n, c): several responses at once. S (n, n) is
    the smoother matrix, which holds the weights at x itself.
    """

    def __init__(self, model: Any, x: Array) -> None:
        self.model, self.x, self.n = model, inputs.as_matrix(x), len(x)
        self._x_as_given = x

    @abstractmethod
    def weights(self, at: Matrix) -> Matrix:
        """One row w(x₀) for each point, shaped (m, n)."""

    def leave_one_out(self, y: Matrix) -> Matrix:
        """Each y less its prediction from a fit to the other rows, here by n real refits."""
        limit_rows(self.n, f"Leave-one-out refits {self.model!r} each time", "use cross_validate")
        x, rows = self._x_as_given, np.arange(self.n)
        return np.vstack([residual_without(row, self.model, x, y, rows) for row in range(self.n)])

    def predictor(self, y: Matrix) -> Predictor:
        """The fit to y, as a function from points to predictions (m, c)."""
        return lambda at: blockwise(lambda part: self.weights(part) @ y, at, self.n)

    def residuals(self, y: Matrix) -> Matrix:
        """(I − S)y."""
        return y - self.predictor(y)(self.x)

    def variance(self, at: Matrix, noise: NoiseCovariance) -> Vector:
        """w(x₀)ᵀΣw(x₀) at each point, shaped (m,)."""
        if len(at) * self.n > MAX_QUADRATIC_ROWS**2:
            raise ValueError(
                f"The variance of {self.model!r} here takes time in rows × points, which is "
                f"limited to {MAX_QUADRATIC_ROWS**2:,}; give a sample of the points as at."
            )
        return blockwise(lambda part: noise.variance(self.weights(part)), at, self.n)

    def residual_variance(self, noise: NoiseCovariance) -> float:
        """tr (I − S)Σ(I − S)ᵀ, the noise's part of the expected residual sum of squares."""
        if noise.correlation is None:
            total = (1 - 2 * self.leverage) @ noise.sd**2 + self.variance(self.x, noise).sum()
            # Near interpolation these terms cancel, which would cost digits.
            if total > 1e-3 * noise.sd @ noise.sd:
                return float(total)
        return noise.expected_square(self.residuals)

    def covariances_with_y(self, noise: NoiseCovariance) -> Vector:
        """Cov(ŷᵢ, yᵢ) for each row, which is the diagonal of SΣ."""
        if noise.correlation is None:
            return self.leverage * noise.sd**2
        parts = (np.sum(self.predictor(root)(self.x) * root, axis=1) for root in noise.root())
        return sum(parts, np.zeros(self.n))

    def covariance_df(self, noise: NoiseCovariance) -> float:
        """Σᵢ Cov(ŷᵢ, yᵢ)/σᵢ², which is tr S if the errors are uncorrelated."""
        return float(np.sum(self.covariances_with_y(noise) / noise.sd**2))

    @cached_property
    def leverage(self) -> Vector:
        """The diagonal of S."""
        diagonal = np.empty(self.n)
        for rows in blocks(self.n, self.n):
            diagonal[rows] = self.weights(self.x[rows])[:, rows].diagonal()
        return diagonal

    @property
    def df(self) -> float:
        """tr S."""
        return float(self.leverage.sum())

    @property
    def residual_df(self) -> float:
        """n − tr S, and exactly 0 for a fit that interpolates to rounding."""
        slack = 1 - self.leverage
        return float(slack.sum()) if np.abs(slack).max() > 1e-10 else 0.0

    def breakpoints(self) -> Vector:
        """With one feature, where an integral of the fit should be split."""
        return np.empty(0)


class UserSmoother(Smoother):
    """Any object with ``weights(x, at)``, which is given rows shaped (n,) if x was."""

    def weights(self, at: Matrix) -> Matrix:
        x = inputs.frozen(self._x_as_given)
        points = inputs.frozen(at.reshape(-1, *x.shape[1:]))
        weights = inputs.finite("weights(x, at)", self.model.weights(x, points))
        if weights.shape != (len(at), len(x)):
            raise ValueError(
                f"weights(x, at) must have a row for each point and a column for each x, "
                f"{(len(at), len(x))}, but has shape {weights.shape}."
            )
        return weights


@contextmanager
def fitting(where: str) -> Iterator[None]:
    """If the data do not determine a fit, begin the error with ``where`` that was."""
    try:
        yield
    except UndeterminedFit as error:
        raise UndeterminedFit(f"{where}: {error}") from None


def without_row(row: int) -> AbstractContextManager[None]:
    return fitting(f"With row {row} (counting from 0) left out")


def residual_without(row: int, model: Any, x: Array, y: Matrix, rows: Indices) -> Matrix:
    """The residual at ``row`` of a real fit to ``rows``, from which all its copies are removed."""
    rest = rows[rows != row]
    with without_row(row):
        return y[row] - smoother_of(model, x[rest]).predictor(y[rest])(x[row].reshape(1, -1))


SMOOTHERS: ByKind[Callable[[Any, Matrix], Smoother]] = ByKind("theory has no weights for")
"""From a model that is linear in y, and inputs (n, p). Each model's module adds its own."""


class NoClosedForm(ValueError):
    """``theory`` knows no exact answer to this problem; ``sims`` can estimate it.

    It is a ``ValueError``, and its message says what a closed form would need.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> try:
        ...     bw.theory.decompose(problem, bw.BestSubset(1), at=5)
        ... except bw.theory.NoClosedForm:
        ...     print("Simulate it.")
        Simulate it.
    """


def weights(model: Any, x: Any, at: Any) -> Matrix:
    """The matrix that turns the responses at x into the predictions at some points.

    Args:
        model: A linear smoother: built in, or your own with ``weights(x, at)``.
        x: The training inputs, shaped (n,) or (n, p).
        at: One point, or several.

    Returns:
        A row of weights for each point, with a column for each row of x.

    Notes:
        On one feature, fits and leave-one-out take time and memory about linear in the rows, and
        form no n × n matrix. So do least squares and ridge for a given p. Nearest neighbours take
        time in n·k. The smoothing spline is solved by two information filters, which never divide
        by a gap in x. These limits hold throughout ``theory``:

        - ``KernelRidge`` takes 5,000 rows, and a condition number of 10¹⁰ for K + λI.
        - ``LocalRegression`` takes 20,000 rows.

    Example:
        >>> import bothways as bw
        >>> bw.theory.weights(bw.Polynomial(2), [1, 2, 3], at=5).round(6).tolist()
        [[3.0, -8.0, 6.0]]
    """
    smoother = smoother_of(model, inputs.features("x", x))
    return smoother.weights(inputs.points("at", at, smoother.x.shape[1], inputs.labels(x)))


def degrees_of_freedom(model: Any, x: Any) -> float:
    """The trace of the smoother matrix, intercept included.

    For a model that is not linear in y, see ``expected_df``.

    Args:
        model: A linear smoother: built in, or your own with ``weights(x, at)``.
        x: The training inputs, shaped (n,) or (n, p).

    Returns:
        The degrees of freedom. For least squares they are the number of coefficients.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.degrees_of_freedom(bw.NearestNeighbors(4), range(20)), 6)
        5.0
    """
    return smoother_of(model, inputs.features("x", x)).df


def leverages(model: Any, x: Any) -> Vector:
    """The diagonal of the smoother matrix: each response's weight in its own fitted value.

    Args:
        model: A linear smoother: built in, or your own with ``weights(x, at)``.
        x: The training inputs, shaped (n,) or (n, p).

    Returns:
        One leverage for each row.

    Example:
        >>> import bothways as bw
        >>> bw.theory.leverages(bw.Polynomial(1), [1, 2, 3]).round(3).tolist()
        [0.833, 0.333, 0.833]
    """
    return smoother_of(model, inputs.features("x", x)).leverage


def is_linear(model: Any) -> bool:
    """Whether ``model``, built in or a user's own, has weights."""
    if isinstance(model, Model):
        return model.linear
    # A method counts even on a scikit-learn estimator, whose parameter of that name does not.
    return callable(getattr(type(model), "weights", None)) or is_smoother(model)


def require_linear(model: Any) -> None:
    """Raise unless ``model`` has weights, and say what to use in that case."""
    if isinstance(model, type):
        raise TypeError(f"model must be an instance, like {model.__name__}(...), not the class.")
    if isinstance(model, Model) and not model.linear:
        raise NoClosedForm(f"{model!r} is not linear in y, so it has no weights; use sims.")
    if not is_linear(model):
        raise TypeError(
            f"{model!r} has no method weights(x, at), so it has no closed form. Give it one if it "
            "is linear in y; sims.decompose and cross_validate take any estimator."
        )


def smoother_of(model: Any, x: Array) -> Smoother:
    """``model`` on validated inputs, shaped (n,) or (n, p)."""
    require_linear(model)
    if not isinstance(model, Model):
        return UserSmoother(model, x)
    rows = inputs.as_matrix(x)
    require_shape(model, *rows.shape)
    return SMOOTHERS[type(model)](model, rows)
