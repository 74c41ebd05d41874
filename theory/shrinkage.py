"""Shrinking Gaussian means: soft and hard thresholding, and James and Stein's estimate.

On an orthogonal design the lasso and the ℓ₀ penalty are soft and hard thresholding. There the
scores xⱼᵀy/‖xⱼ‖ are independent Gaussian variables, and each is thresholded on its own.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.special import ndtr

from bothways import inputs
from bothways.inputs import Array
from bothways.results.display import NumberTable
from bothways.spec import FixedDesign, HardThreshold, Lasso, Normal, Problem, require_problem
from bothways.theory.decomposition import NON_LINEAR, Predictions
from bothways.theory.noise import response_moments
from bothways.theory.numerics import column_norms
from bothways.theory.numerics.quadrature import gauss_panels
from bothways.theory.random_designs import AffineFit
from bothways.theory.smoother import NoClosedForm
from bothways.theory.standardised import scales

THRESHOLD_MODELS = (Lasso, HardThreshold)
"""The models that threshold the scores of an orthogonal design."""

MAX_COSINE = 1e-10
"""Columns whose angle has at most this cosine are orthogonal."""

_MAX_Z = 40.0
"""Standard deviations, beyond which the normal density underflows."""

_TIMES, _TIME_WEIGHTS = gauss_panels(np.r_[0, 2.0 ** np.arange(11)])
"""A rule for James and Stein's integral, whose integrand is below exp(−70) by its last node."""


@dataclass(frozen=True, repr=False, eq=False)
class Thresholding(NumberTable):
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

    def _columns(self) -> dict[str, Any]:
        """One row per mean and threshold."""
        return {name: np.ravel(values) for name, values in vars(self).items()}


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
    """The estimate is an upper part, which is 0 unless y > lam, less a lower one.

    At most one of the two is not 0, so their covariance is minus the product of their means. The
    rule is odd, so the work is done at |mean|.
    """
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
    upper, lower = _OneSide(size - lam, jump, sd), _OneSide(-size - lam, jump, sd)
    # Where the mean is past the threshold, its own size cancels from the bias.
    start = np.where(size > lam, jump - lam - jump * upper.miss, jump * upper.chance - size)
    bias = np.sign(mean) * (start + upper.tail_mean - lower.mean) + 0.0
    variance = upper.variance + lower.variance + 2 * upper.mean * lower.mean
    terms = bias**2 + variance, bias, variance, upper.df + lower.df, upper.chance + lower.chance
    return Thresholding(*(term if np.ndim(term) else float(term) for term in terms))


class _OneSide:
    """The moments of u + jump where u ~ N(gap, sd²) is positive, and of 0 elsewhere.

    They are written in terms of the thinner tail beyond 0, so that a large gap costs no digits.
    With a = |gap|/sd and a standard normal Z, ``first`` and ``second`` are the first two moments of
    (Z − a)₊. By Stein's lemma the df is the chance of u > 0, plus the jump times the density of u
    at 0.
    """

    def __init__(self, gap: Array, jump: Array, sd: float) -> None:
        with np.errstate(over="ignore"):
            a = np.minimum(np.abs(gap) / sd, _MAX_Z) if sd else np.full_like(gap, _MAX_Z)
        tail, density, past = ndtr(-a), np.exp(-a * a / 2) / np.sqrt(2 * np.pi), gap > 0
        first, second = density - a * tail, (1 + a * a) * tail - a * density
        self.chance, self.miss = np.where(past, 1 - tail, tail), np.where(past, tail, 1 - tail)
        self.tail_mean = sd * first
        excess = np.maximum(gap, 0) + self.tail_mean
        self.mean = excess + jump * self.chance
        self.variance = sd**2 * (second - first**2 + past * (1 - 2 * tail))
        self.variance += jump * self.miss * (jump * self.chance + 2 * excess)
        self.df = self.chance + jump * density / (sd or 1)


def orthogonal_fit(problem: Problem, model: Any) -> tuple[AffineFit, Thresholding]:
    """The moments of a thresholded fit and of its scores, or an error that says what they need."""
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
    lengths = column_norms(centred := x - centre)
    if (varying := np.count_nonzero(lengths)) > design.n:
        raise refusal(f"{varying:,} columns cannot be orthogonal in {design.n:,} rows")
    used, lengths = lengths > 0, np.where(lengths > 0, lengths, 1)
    unit = (centred / lengths).compress(used, axis=1)
    cosines = np.abs(np.triu(unit.T @ unit, 1))
    if cosines.max(initial=0) > MAX_COSINE:
        i, j = np.flatnonzero(used)[list(np.unravel_index(cosines.argmax(), cosines.shape))]
        raise refusal(f"columns {i} and {j} (counting from 0) have a cosine of {cosines.max():.2g}")
    truth = problem.mean(x)
    level = float(truth.mean()) * model.intercept
    means = (truth - level) @ unit
    # Standardising changes a column's length, and so the lasso's threshold, but not its score.
    penalised = lengths / scales(x, model.standardise) if model.standardise else lengths
    hard = isinstance(model, HardThreshold)
    scores = _thresholded(means, model.lam if hard else model.lam / penalised[used], noise.sd, hard)
    slopes, variances = np.zeros((2, design.p))
    slopes[used], variances[used] = means + scores.bias, scores.variance
    level_variance = noise.sd**2 / design.n * model.intercept
    covariance = np.diag(variances / lengths**2)
    return AffineFit(centre, level, slopes / lengths, level_variance, 1.0, covariance), scores


def expected_nonzero(problem: Problem, model: Any) -> float:
    """The mean number of coefficients that are not 0, without the intercept.

    Args:
        problem: A problem with an orthogonal ``FixedDesign``, and ``Normal`` noise of constant sd.
        model: A ``Lasso`` or a ``HardThreshold``.

    Returns:
        The expected count. With the intercept, the lasso's is its degrees of freedom.

    Notes:
        The columns must be orthogonal to a cosine of 10⁻¹⁰, once they are centred if there is an
        intercept. The same holds wherever ``theory`` takes one of these two models.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign(np.eye(100)), bw.Normal(sd=1))
        >>> round(bw.theory.expected_nonzero(problem, bw.Lasso(1.96, intercept=False)), 2)
        5.0
    """
    if not isinstance(model, THRESHOLD_MODELS):
        raise NoClosedForm(
            f"Only a Lasso or a HardThreshold has an exact count, not {model!r}; use "
            "sims.draws.nonzero."
        )
    _, scores = orthogonal_fit(require_problem(problem), model)
    return float(scores.nonzero.sum())


def _predictions(problem: Problem, model: Any) -> Predictions:
    fit, scores = orthogonal_fit(problem, model)
    truth, noise = response_moments(problem, cast(FixedDesign, problem.design).x)
    df = model.intercept + float(scores.df.sum())
    covariance = float(noise.sd[0] ** 2 * df)
    return Predictions(
        fit.mean, fit.variance, truth, covariance_with_y=lambda: covariance, df=lambda: df
    )


NON_LINEAR[Lasso] = NON_LINEAR[HardThreshold] = _predictions


def james_stein_risk(mean: Any, noise_sd: float = 1) -> float:
    """The total squared error of (1 − (p − 2)σ²/‖y‖²)·y, for y ~ N(mean, σ²I) in p dimensions.

    It is σ²·(p − (p − 2)²·E[1/(p − 2 + 2K)]), where K is Poisson with mean ‖mean‖²/2σ². That is
    below pσ², the risk of y itself, for every mean.

    Args:
        mean: The p true means, three or more.
        noise_sd: σ, the standard deviation of each observation.

    Returns:
        The expected squared error, summed over the coordinates.

    Example:
        >>> from bothways import theory
        >>> round(theory.james_stein_risk([1] * 10), 6)
        6.20913
    """
    mean, sd = inputs.several_means(mean), inputs.real("noise_sd", noise_sd, above=0)
    with np.errstate(over="ignore"):
        rate, a = min(float(np.sum((mean / sd) ** 2)) / 2, 1e300), len(mean) / 2 - 1
    # The risk is 2 + 2a·E[K/(a + K)], in which nothing cancels. That mean is rate·E[1/(a + 1 + K)],
    # or rate·∫E exp(−(a + 1 + K)s) ds. In this unit of s, the integrand starts as exp(−s).
    unit = 1 / (a + 1 + rate)
    integrand = np.exp(rate * np.expm1(-unit * _TIMES) - (a + 1) * unit * _TIMES)
    return sd**2 * float(2 + 2 * a * (rate * unit) * np.sum(_TIME_WEIGHTS * integrand))
