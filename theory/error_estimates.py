"""Estimates of test error, and their exact moments: training error, Cp, GCV, cross-validation.

``cp``, ``gcv`` and ``leave_one_out`` take one data set. The others take a problem, and average over
its training sets. S is the smoother matrix, and the responses have the mean f and the covariance Σ.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways import inputs
from bothways.folds import given_folds, require_renumberable
from bothways.inputs import Matrix, Vector
from bothways.results.decompositions import term_record, term_table
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.spec import FixedDesign, Problem, RandomDesign, UndeterminedFit, require_problem
from bothways.theory.decomposition import decompose, non_linear
from bothways.theory.noise import SHAPES, NoiseCovariance, response_moments
from bothways.theory.numerics import EPS
from bothways.theory.random_designs import no_closed_form, random_design_fit
from bothways.theory.smoother import NoClosedForm, Smoother, fitting, smoother_of

MAX_CV_ROWS = 4000
"""The variance of a cross-validated error needs n × n matrices, and time in n³."""
_SHOWN = ("mean", "variance", "sd", "held_out_error", "in_sample_error")


def cp(model: Any, x: Any, y: Any, noise_sd: Any) -> float:
    """Mallows's Cp of one data set, as a mean squared error: RSS/n + 2σ²·df/n.

    Args:
        model: A linear smoother: built in, or your own with ``weights(x, at)``.
        x: The training inputs, shaped (n,) or (n, p).
        y: One response for each row of x.
        noise_sd: σ. With one value for each row, the penalty is 2 Σ Sᵢᵢσᵢ²/n.

    Returns:
        An estimate of the error on fresh responses at x.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.cp(bw.Polynomial(0), [1, 2, 3, 4], [0, 2, 0, 2], noise_sd=1), 6)
        1.5
    """
    smoother, response = _on_data(model, x, y)
    sd = inputs.finite("noise_sd", noise_sd)
    sd = inputs.response("noise_sd", sd, smoother.n) if sd.ndim else np.full(smoother.n, sd)
    inputs.real("noise_sd", sd.min(), least=0)
    return float(np.mean(smoother.residuals(response) ** 2)) + _cp_penalty(smoother, sd)


def gcv(model: Any, x: Any, y: Any) -> float:
    """Generalised cross-validation of one data set: (RSS/n) / (1 − df/n)².

    Args:
        model: A linear smoother: built in, or your own with ``weights(x, at)``.
        x: The training inputs, shaped (n,) or (n, p).
        y: One response for each row of x.

    Returns:
        An approximation to the leave-one-out error.

    Example:
        >>> import bothways as bw
        >>> round(bw.theory.gcv(bw.Polynomial(0), [1, 2, 3], [0, 3, 6]), 6)
        13.5
    """
    smoother, response = _on_data(model, x, y)
    return float(np.mean(smoother.residuals(response) ** 2)) * gcv_factor(smoother)


def leave_one_out(model: Any, x: Any, y: Any) -> Vector:
    """The n residuals that refitting without each row in turn would give.

    Knots by count and a natural spline's ends move with the row left out, as in a real refit.
    ``SmoothingSpline(df=)`` is the exception: its penalty is matched once, on all of x.

    Args:
        model: A linear smoother: built in, or your own with ``weights(x, at)``.
        x: The training inputs, shaped (n,) or (n, p).
        y: One response for each row of x.

    Returns:
        Each response less its prediction from the other rows.

    Notes:
        Standardised ridge takes its scales from the other rows, nearest neighbours are the k
        nearest of the other rows, and an ensemble's row leaves every subset that holds it.
        Principal components, local regression, the bagged neighbour and your own smoother are
        really refitted, on at most 20,000 rows. So is a regression's row whose leverage is within
        10⁻⁶ of 1. There may be at most 200 knots by count.

    Example:
        >>> import bothways as bw
        >>> bw.theory.leave_one_out(bw.Polynomial(0), [1, 2, 3], [0, 2, 7]).round(6).tolist()
        [-4.5, -1.5, 6.0]
    """
    smoother, response = _on_data(model, x, y)
    require_two_rows(smoother.n)
    return smoother.leave_one_out(response)[:, 0]


def training_error(problem: Problem, model: Any) -> float:
    """The expected mean squared residual of a fit on its own training set.

    For a linear smoother it is (‖(I − S)f‖² + tr (I − S)Σ(I − S)ᵀ) / n.

    Args:
        problem: The truth, the design and the noise.
        model: Any model for which ``decompose`` has a closed form there.

    Returns:
        The expected training error.

    Notes:
        A smoother for which this takes time in n² may have at most 20,000 rows, here and in
        ``optimism``, ``expected_cp`` and ``expected_gcv``. Least squares, ridge and bases have no
        limit.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.training_error(problem, bw.Polynomial(1)), 4)
        0.3333
    """
    if non_linear(problem, model):
        return max(in_sample_error(problem, model) - optimism(problem, model), 0.0)
    if isinstance(design := require_problem(problem).design, RandomDesign):
        return float(random_design_fit(problem, design, model).training_error)
    return _training_error(*_on_fixed_design(problem, model))


def optimism(problem: Problem, model: Any) -> float:
    """How far the training error flatters a fit: 2 Σ Cov(ŷᵢ, yᵢ)/n, or 2 tr(SΣ)/n for a smoother.

    Args:
        problem: A problem with a ``FixedDesign``.
        model: Any model for which ``decompose`` has a closed form there.

    Returns:
        The in-sample error less the expected training error.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.optimism(problem, bw.Polynomial(1)), 4)
        1.3333
    """
    if predictions := non_linear(problem, model):
        return 2 * predictions.covariance_with_y() / problem.design.n
    smoother, _, noise = _on_fixed_design(problem, model)
    return 2 * float(smoother.covariances_with_y(noise).mean())


def expected_df(problem: Problem, model: Any) -> float:
    """The degrees of freedom Σ Cov(ŷᵢ, yᵢ)/σᵢ² of a fit on a fixed design, intercept included.

    For a linear smoother and uncorrelated noise it is the trace, ``degrees_of_freedom``. For a
    model that selects columns it depends on the truth.

    Args:
        problem: A problem with a ``FixedDesign``, and noise at every row.
        model: Any model for which ``decompose`` has a closed form there.

    Returns:
        The degrees of freedom.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign([1]), bw.Normal(sd=1))
        >>> round(bw.theory.expected_df(problem, bw.HardThreshold(1.5, intercept=False)), 6)
        0.869138
    """
    design = require_problem(problem).design
    if isinstance(design, FixedDesign) and not response_moments(problem, design.x)[1].sd.all():
        raise ValueError("Degrees of freedom by covariance need noise at every row; sd is 0.")
    if predictions := non_linear(problem, model):
        return predictions.df()
    smoother, _, noise = _on_fixed_design(problem, model)
    return smoother.covariance_df(noise)


def in_sample_error(problem: Problem, model: Any) -> float:
    """The expected squared error of a fit on fresh responses at its own training inputs.

    Args:
        problem: A problem with a ``FixedDesign``.
        model: Any model for which ``decompose`` has a closed form there.

    Returns:
        That error, averaged over the rows.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.in_sample_error(problem, bw.Polynomial(1)), 4)
        1.6667
    """
    if non_linear(problem, model):
        return decompose(problem, model, problem.design).error
    smoother, truth, noise = _on_fixed_design(problem, model)
    variance = smoother.variance(smoother.x, noise)
    return float(np.mean(smoother.residuals(truth)[:, 0] ** 2 + variance + noise.sd**2))


def expected_cp(problem: Problem, model: Any) -> float:
    """The mean of ``cp`` over training sets, given the true standard deviation.

    Args:
        problem: A problem with a ``FixedDesign``.
        model: A linear smoother: built in, or your own with ``weights(x, at)``.

    Returns:
        The expected Cp. It is the in-sample error unless the errors are correlated.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.expected_cp(problem, bw.Polynomial(1)), 4)
        1.6667
    """
    smoother, truth, noise = _on_fixed_design(problem, model)
    return _training_error(smoother, truth, noise) + _cp_penalty(smoother, noise.sd)


def expected_gcv(problem: Problem, model: Any) -> float:
    """The mean of ``gcv`` over training sets.

    Args:
        problem: A problem with a ``FixedDesign``.
        model: A linear smoother: built in, or your own with ``weights(x, at)``.

    Returns:
        The expected training error over (1 − df/n)².

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.expected_gcv(problem, bw.Polynomial(1)), 4)
        3.0
    """
    smoother, truth, noise = _on_fixed_design(problem, model)
    return _training_error(smoother, truth, noise) * gcv_factor(smoother)


def expected_leave_one_out(problem: Problem, model: Any) -> float:
    """The expected leave-one-out MSE: (‖Lf‖² + tr LΣLᵀ)/n, where Ly are those residuals.

    Args:
        problem: A problem with a ``FixedDesign``.
        model: A linear smoother: built in, or your own with ``weights(x, at)``.

    Returns:
        The mean of the leave-one-out error over training sets.

    Notes:
        There may be at most 20,000 rows.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.expected_leave_one_out(problem, bw.Polynomial(1)), 4)
        4.5
    """
    smoother, truth, noise = _on_fixed_design(problem, model)
    require_two_rows(smoother.n)
    variance = noise.expected_square(smoother.leave_one_out)
    return float(np.sum(smoother.leave_one_out(truth) ** 2) + variance) / smoother.n


def gcv_factor(smoother: Smoother) -> float:
    """1/(1 − df/n)²."""
    if smoother.residual_df <= 0:
        raise UndeterminedFit(
            f"{smoother.model!r} uses all {smoother.n:,} degrees of freedom, so GCV is 0/0; "
            "choose a smoother model."
        )
    return (smoother.n / smoother.residual_df) ** 2


def require_two_rows(rows: int) -> None:
    if rows < 2:
        raise UndeterminedFit("Leave-one-out needs at least 2 rows, but there is 1.")


def _cp_penalty(smoother: Smoother, sd: Vector) -> float:
    """2 Σ Sᵢᵢσᵢ²/n."""
    return 2 * float(smoother.leverage @ sd**2) / smoother.n


def _training_error(smoother: Smoother, truth: Matrix, noise: NoiseCovariance) -> float:
    """(‖(I − S)f‖² + tr (I − S)Σ(I − S)ᵀ)/n. A misfit that is only rounding counts as 0."""
    misfit = smoother.residuals(truth)
    bias2 = np.sum(misfit**2) if np.abs(misfit).max() > 4 * EPS * np.abs(truth).max() else 0
    return float(bias2 + smoother.residual_variance(noise)) / smoother.n


def _on_data(model: Any, x: Any, y: Any) -> tuple[Smoother, Matrix]:
    """The smoother, and the validated response as a column."""
    x = inputs.features("x", x)
    response = inputs.response("y", y, len(x))[:, None]
    return smoother_of(model, x), response


def _on_fixed_design(problem: Problem, model: Any) -> tuple[Smoother, Matrix, NoiseCovariance]:
    """The smoother, f as a column, and Σ."""
    if not isinstance(design := require_problem(problem).design, FixedDesign):
        raise no_closed_form(model, "this quantity is defined for given inputs")
    truth, noise = response_moments(problem, design.x)
    return smoother_of(model, design.x), truth[:, None], noise


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidationMoments(Tabular):
    """The law of a cross-validated error over training sets, beside the errors that it estimates.

    Attributes:
        mean: The expected cross-validated error, pooled over the held-out rows.
        variance: Its variance from one training set to the next. ``sd`` is the root of that.
        fold_means: The expected error of each fold.
        held_out_error: The error of the folds' own fits on fresh responses at their test rows.
            It equals ``mean`` unless the noise is correlated.
        in_sample_error: The error of the fit to all the rows, on fresh responses at those rows.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign(range(10)), bw.Normal(sd=1))
        >>> halves = bw.theory.cross_validation(problem, bw.Polynomial(0), 2)
        >>> round(halves.mean, 6), round(halves.in_sample_error, 6)
        (1.2, 1.1)
    """

    mean: float
    variance: float
    fold_means: Vector
    held_out_error: float
    in_sample_error: float

    @property
    def sd(self) -> float:
        """The standard deviation of the cross-validated error."""
        return self.variance**0.5

    def to_frame(self) -> DataFrame:
        """One row per quantity, without the folds' own means."""
        return frame([term_record(name, getattr(self, name)) for name in _SHOWN])

    def _table(self) -> TableText:
        return term_table({name: getattr(self, name) for name in _SHOWN})


def cross_validation(
    problem: Problem, model: Any, folds: Any = 10, *, groups: Any = None, seed: int = 0
) -> CrossValidationMoments:
    """The exact mean and variance of the error that cross-validation gives, on a fixed design.

    The held-out residuals are Ay, so the error is yᵀBy, where B is AᵀA over their number. With
    independent Gaussian noise its moments are fᵀBf + σ²·tr B and 2σ⁴·tr B² + 4σ²·‖Bf‖². Another law
    adds terms in its skewness and kurtosis.

    Args:
        problem: A problem with a ``FixedDesign`` and any noise.
        model: A linear smoother, built in or your own.
        folds: A count, "loo", a scikit-learn splitter, or a list that has the test rows of each
            fold, or a pair of its training and test rows. One fold is a hold-out.
        groups: A label for each row. A count and "loo" keep each group in one fold.
        seed: A count, or a splitter with no seed of its own, gives the folds of
            ``cross_validate(..., rng=seed)``. They are the same for every training set.

    Returns:
        A ``CrossValidationMoments``, with ``mean``, ``variance`` and the errors estimated.

    Notes:
        There may be at most 4,000 rows. Every fold is refitted, so ``SmoothingSpline(df=)`` finds
        its penalty anew in each, even with "loo".

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign(range(11)), bw.Normal(sd=1))
        >>> result = bw.theory.cross_validation(problem, bw.Polynomial(0), "loo")
        >>> round(result.mean, 6), round(result.variance, 6)
        (1.1, 0.242)
    """
    if not isinstance(design := require_problem(problem).design, FixedDesign):
        raise NoClosedForm(
            "Cross-validation has a closed form only for given inputs. Give one draw of x as a "
            "FixedDesign, or use sims.cross_validation."
        )
    n = inputs.whole("the rows of an exact cross-validation", design.n, least=2, most=MAX_CV_ROWS)
    require_renumberable(model)
    whole, x = in_sample_error(problem, model), inputs.as_matrix(design.x)
    truth, noise = response_moments(problem, design.x)
    root = np.hstack(list(noise.root()))
    # With y = f + root·u for independent unit errors u, the error is c + 2bᵀu + uᵀMu.
    b, m, sums, fresh, sizes = np.zeros(n), np.zeros((n, n)), [], 0.0, []
    loadings: list[Matrix] = []
    listed = given_folds(design, folds, groups, seed)
    for index, (train, test) in enumerate(listed):
        with fitting("In a training fold"):
            smoother = smoother_of(model, design.x[train])
            weights = smoother.weights(x[test])
        misfit = truth[test] - smoother.predictor(truth[train, None])(x[test])[:, 0]
        by_row = np.zeros((len(test), n))
        # A row that is in the training fold twice has the sum of its weights.
        np.add.at(by_row.T, train, weights.T)
        fitted = by_row * noise.sd if noise.correlation is None else by_row @ root
        # The fold's held-out residuals are misfit + loadings·u.
        loadings.append(root[test] - fitted)
        b += misfit @ loadings[-1]
        sums.append(misfit @ misfit + np.sum(loadings[-1] ** 2))
        fresh += float(misfit @ misfit + np.sum(fitted**2) + np.sum(noise.sd[test] ** 2))
        sizes.append(len(test))
        # One product for about n held-out rows is much faster than one for each small fold.
        if sum(map(len, loadings)) >= n or index == len(listed) - 1:
            stacked, loadings = np.vstack(loadings), []
            m += stacked.T @ stacked
    count = sum(sizes)
    variance = _variance_of_form(problem.noise, truth, b / count, m / count)
    return CrossValidationMoments(
        float(sum(sums) / count), variance, np.divide(sums, sizes), float(fresh / count), whole
    )


def _variance_of_form(law: Any, truth: Vector, b: Vector, m: Matrix) -> float:
    """Var(2bᵀu + uᵀMu) = 2 tr M² + 4‖b‖² + Σ Mᵢᵢ(4·skewness·bᵢ + excess kurtosis·Mᵢᵢ)."""
    (skewness, kurtosis), diagonal = SHAPES[type(law)](law, truth), m.diagonal()
    if not np.isfinite(kurtosis).all():
        return np.inf if diagonal.any() else 0.0
    beyond_gaussian = diagonal @ (4 * skewness * b + kurtosis * diagonal)
    return max(float(2 * np.sum(m * m) + 4 * b @ b + beyond_gaussian), 0.0)
