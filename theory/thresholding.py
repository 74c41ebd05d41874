"""Soft and hard thresholding, which are the lasso and the ℓ₀ penalty on an orthogonal design.

There the scores xⱼᵀy/‖xⱼ‖ are independent Gaussian variables, and each is thresholded on its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from bothways.results.decompositions import abridged
from bothways.results.display import Tabular, frame
from bothways.spec import (
    FixedDesign,
    HardThreshold,
    Lasso,
    Normal,
    Problem,
    inputs,
    require_problem,
)
from bothways.spec.inputs import Array, Matrix, Vector
from bothways.theory.decomposition import NON_LINEAR, Predictions
from bothways.theory.models import NoClosedForm
from bothways.theory.numerics.extended import column_norms
from bothways.theory.standardised import scales

if TYPE_CHECKING:
    import pandas as pd

MAX_COSINE = 1e-10
"""Columns whose angle has at most this cosine are orthogonal."""

_FAR = 40.0
"""Standard deviations, beyond which the normal density underflows."""


@dataclass(frozen=True, repr=False, eq=False)
class Thresholding(Tabular):
    """What a threshold rule does to one observation y ~ N(mean, sd²).

    The fields are floats, or arrays where several means or thresholds were given.

    Attributes:
        risk: The mean squared error of the estimate, bias² + variance.
        bias: The estimate's mean less the true mean.
        variance: The estimate's variance.
        df: Its degrees of freedom, Cov(estimate, y)/sd².
        nonzero: The chance that the estimate is not 0.

    Example:
        >>> from bothways import theory
        >>> theory.soft_threshold([0, 3], lam=1).nonzero.round(4).tolist()
        [0.3173, 0.9773]
    """

    risk: Any
    bias: Any
    variance: Any
    df: Any
    nonzero: Any

    def to_frame(self) -> "pd.DataFrame":
        """One row per mean and threshold."""
        return frame([dict(zip(vars(self), row, strict=True)) for row in self._rows()])

    def _rows(self) -> Matrix:
        return np.column_stack([np.ravel(values) for values in vars(self).values()])

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        rows = self._rows()
        return list(vars(self)), abridged(
            len(rows), lambda index: [f"{value:.6g}" for value in rows[index]]
        )


def soft_threshold(mean: Any, lam: Any, noise_sd: float = 1) -> Thresholding:
    """The risk and df of sign(y)·(|y| − lam)₊ as an estimate of the mean of a Gaussian y.

    Args:
        mean: The true mean, or an array of them.
        lam: The threshold, or an array that broadcasts with ``mean``.
        noise_sd: The standard deviation of y.

    Returns:
        The ``risk``, ``bias``, ``variance``, ``df`` and chance ``nonzero``.

    Example:
        >>> from bothways import theory
        >>> soft = theory.soft_threshold(1, lam=1.5)
        >>> round(soft.risk, 6), round(soft.df, 6)
        (0.819254, 0.314747)
    """
    return _thresholded(mean, lam, noise_sd, hard=False)


def hard_threshold(mean: Any, lam: Any, noise_sd: float = 1) -> Thresholding:
    """The risk and df of y·1{|y| > lam} as an estimate of the mean of a Gaussian y.

    Args:
        mean: The true mean, or an array of them.
        lam: The threshold, or an array that broadcasts with ``mean``.
        noise_sd: The standard deviation of y.

    Returns:
        The ``risk``, ``bias``, ``variance``, ``df`` and chance ``nonzero``. The jump at the
        threshold makes the df greater than that chance.

    Example:
        >>> from bothways import theory
        >>> hard = theory.hard_threshold(1, lam=1.5)
        >>> round(hard.risk, 6), round(hard.df, 6)
        (1.219853, 0.869138)
    """
    return _thresholded(mean, lam, noise_sd, hard=True)


def _thresholded(mean: Any, lam: Any, noise_sd: float, hard: bool) -> Thresholding:
    """The estimate is an upper part, which is 0 unless y > lam, less a lower one."""
    mean, lam = inputs.finite("mean", mean), inputs.finite("lam", lam)
    inputs.real("lam", lam.min(initial=0), least=0)
    sd = inputs.real("noise_sd", noise_sd, least=0)
    try:
        size, lam = np.broadcast_arrays(np.abs(mean), lam)
    except ValueError:
        raise ValueError(
            f"mean has shape {mean.shape} and lam {lam.shape}, which do not broadcast."
        ) from None
    jump = lam * hard
    upper, lower = _Part(size - lam, jump, sd), _Part(-size - lam, jump, sd)
    # Where the mean is past the threshold, its own size cancels from the bias.
    start = np.where(size > lam, jump - lam - jump * upper.miss, jump * upper.chance - size)
    bias = np.sign(mean) * (start + upper.spill - lower.mean) + 0.0
    variance = upper.variance + lower.variance + 2 * upper.mean * lower.mean
    terms = bias**2 + variance, bias, variance, upper.df + lower.df, upper.chance + lower.chance
    return Thresholding(*(term if np.ndim(term) else float(term) for term in terms))


class _Part:
    """The moments of u + jump where u ~ N(gap, sd²) is positive, and of 0 elsewhere.

    They are written by the thin tail beyond 0, so that a large gap costs no digits.
    """

    def __init__(self, gap: Array, jump: Array, sd: float) -> None:
        with np.errstate(over="ignore"):
            a = np.minimum(np.abs(gap) / sd, _FAR) if sd else np.full_like(gap, _FAR)
        tail, density, past = ndtr(-a), np.exp(-a * a / 2) / np.sqrt(2 * np.pi), gap > 0
        first, second = density - a * tail, (1 + a * a) * tail - a * density
        self.chance, self.miss = np.where(past, 1 - tail, tail), np.where(past, tail, 1 - tail)
        self.spill = sd * first
        excess = np.maximum(gap, 0) + self.spill
        self.mean = excess + jump * self.chance
        self.variance = sd**2 * (second - first**2 + past * (1 - 2 * tail))
        self.variance += jump * self.miss * (jump * self.chance + 2 * excess)
        self.df = self.chance + jump * density / (sd or 1)


@dataclass(frozen=True)
class OrthogonalFit:
    """The fit ȳ + bᵀ(x − centre), whose level and slopes are all independent."""

    centre: Vector
    level: float
    level_variance: float
    slopes: Vector
    slope_variances: Vector
    scores: Thresholding
    truth: Vector
    sd: float

    def coefficient_moments(self) -> tuple[Vector, Matrix]:
        """The mean and the covariance of the intercept and the slopes."""
        shift = np.eye(len(self.centre) + 1)
        shift[0, 1:] = -self.centre
        variances = np.r_[self.level_variance, self.slope_variances]
        return shift @ np.r_[self.level, self.slopes], shift * variances @ shift.T


RULES: dict[type, Callable[[Vector, float, Vector, float], Thresholding]] = {
    Lasso: lambda scores, lam, lengths, sd: soft_threshold(scores, lam / lengths, sd),
    HardThreshold: lambda scores, lam, lengths, sd: hard_threshold(scores, lam, sd),
}


def orthogonal_fit(problem: Problem, model: Any) -> OrthogonalFit:
    """The law of the fit of a model of ``RULES``, or else an error that says what it needs."""
    design, noise = problem.design, problem.noise

    def refusal(reason: str) -> NoClosedForm:
        return NoClosedForm(
            f"{model!r} has a closed form only on a FixedDesign whose "
            f"{'centred ' * model.intercept}columns are orthogonal, with independent Normal noise "
            f"of constant sd. Here {reason}; sims.decompose solves it on any design."
        )

    if not isinstance(design, FixedDesign):
        raise refusal("the design is random")
    if not isinstance(noise, Normal):
        raise refusal(f"the noise is {type(noise).__name__}")
    if callable(noise.sd) or noise.correlation is not None:
        raise refusal("the sd depends on x" if callable(noise.sd) else "the errors are correlated")
    x = inputs.as_matrix(design.x)
    centre = (x[0] + (x - x[0]).mean(axis=0)) * model.intercept
    lengths = column_norms(x - centre)
    if (varying := np.count_nonzero(lengths)) > design.n:
        raise refusal(f"{varying:,} columns cannot be orthogonal in {design.n:,} rows")
    used, lengths = lengths > 0, np.where(lengths > 0, lengths, 1)
    unit = (x - centre) / lengths
    cosines = np.abs(np.triu(unit[:, used].T @ unit[:, used], 1))
    if cosines.max(initial=0) > MAX_COSINE:
        one, other = np.flatnonzero(used)[list(np.unravel_index(cosines.argmax(), cosines.shape))]
        raise refusal(
            f"columns {one} and {other} (counting from 0) have a cosine of {cosines.max():.2g}"
        )
    truth = problem.mean(x)
    level = float(truth.mean()) * model.intercept
    means = (truth - level) @ unit[:, used]
    # Standardising changes the length of a column, and so its threshold, but not its score.
    penalised = lengths / scales(x, model.standardise)
    scores = RULES[type(model)](means, model.lam, penalised[used], noise.sd)
    slopes, variances = np.zeros((2, design.p))
    slopes[used], variances[used] = means + scores.bias, scores.variance
    level_variance = noise.sd**2 / design.n * model.intercept
    return OrthogonalFit(
        centre,
        level,
        level_variance,
        slopes / lengths,
        variances / lengths**2,
        scores,
        truth,
        noise.sd,
    )


def expected_nonzero(problem: Problem, model: Any) -> float:
    """The mean number of coefficients that are not 0, without the intercept.

    Args:
        problem: A problem with an orthogonal ``FixedDesign``, and ``Normal`` noise of constant sd.
        model: A ``Lasso`` or a ``HardThreshold``.

    Returns:
        The expected count. With the intercept, the lasso's is its degrees of freedom.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign(np.eye(100)), bw.Normal(sd=1))
        >>> round(bw.theory.expected_nonzero(problem, bw.Lasso(1.96, intercept=False)), 2)
        5.0
    """
    if type(model) not in RULES:
        raise NoClosedForm(
            f"Only a Lasso or a HardThreshold has an exact count, not {model!r}; use "
            "sims.draws.nonzero."
        )
    return float(orthogonal_fit(require_problem(problem), model).scores.nonzero.sum())


def _predictions(problem: Problem, model: Any) -> Predictions:
    fit = orthogonal_fit(problem, model)
    df = model.intercept + float(fit.scores.df.sum())
    return Predictions(
        lambda at: fit.level + (at - fit.centre) @ fit.slopes,
        lambda at: fit.level_variance + (at - fit.centre) ** 2 @ fit.slope_variances,
        fit.truth,
        covariance_with_y=lambda: fit.sd**2 * df,
        df=lambda: df,
    )


NON_LINEAR.update(dict.fromkeys(RULES, _predictions))
