"""The errors added to the truth. Every law has mean 0 and is scaled to its ``sd``."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.inputs import Array, Matrix
from bothways.spec.kinds import Description, store


@dataclass(frozen=True)
class AR1:
    """A correlation of ``rho`` ** |i − j| between the errors of rows i and j, as in a time series.

    Args:
        rho: The correlation of neighbouring rows, strictly between −1 and 1.

    Example:
        >>> import bothways as bw
        >>> noise = bw.Normal(sd=1, correlation=bw.AR1(0.5))
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign([1, 2]), noise)
        >>> round(bw.theory.decompose(problem, bw.Polynomial(0), at=1).variance, 6)
        0.75
    """

    rho: float

    def __post_init__(self) -> None:
        if not -1 < inputs.real("rho", self.rho) < 1:
            raise ValueError(f"rho must lie strictly between −1 and 1, not {self.rho}.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Noise(Description, family=True):
    """What every law shares.

    ``sd`` is a number or a function of x. ``correlation``, among the rows of one training set,
    is an ``AR1`` or an n × n matrix; correlated errors are linear mixtures of independent ones
    from the law. A test response's error is always independent of the training errors.
    """

    sd: float | Callable[[Array], Any]
    correlation: AR1 | Matrix | None = None

    def __post_init__(self) -> None:
        if not callable(self.sd):
            inputs.real("sd", self.sd, least=0)
        if self.correlation is not None and not isinstance(self.correlation, AR1):
            matrix = inputs.covariance("correlation", self.correlation)
            if not np.allclose(np.diag(matrix), 1, rtol=0, atol=1e-10):
                raise ValueError("correlation must have ones on its diagonal; sd sets the scale.")
            store(self, "correlation", matrix)


class Normal(Noise):
    """Gaussian errors with mean 0.

    Args:
        sd: The standard deviation: a number, or a function of x.
        correlation: An ``AR1`` or an n × n matrix, among the errors of one training set. They are
            then mixtures of independent ones. A test response's error is always independent.

    Example:
        >>> import bothways as bw
        >>> noise = bw.Normal(sd=lambda x: x / 2)
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign([1, 2, 3]), noise)
        >>> bw.theory.decompose(problem, bw.Polynomial(1), at=4).noise
        4.0
    """


class Laplace(Noise):
    """Double-exponential errors with mean 0, whose tails are heavier than Gaussian ones.

    Args:
        sd: The standard deviation: a number, or a function of x.
        correlation: An ``AR1`` or an n × n matrix, among the errors of one training set. They are
            then mixtures of independent ones. A test response's error is always independent.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign([1, 2, 3]), bw.Laplace(sd=2))
        >>> bw.theory.decompose(problem, bw.Polynomial(1), at=4).noise
        4.0
    """


class Uniform(Noise):
    """Errors uniform on ±√3·sd.

    Args:
        sd: The standard deviation: a number, or a function of x.
        correlation: An ``AR1`` or an n × n matrix, among the errors of one training set. They are
            then mixtures of independent ones. A test response's error is always independent.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign(range(100)), bw.Uniform(sd=1))
        >>> bool(abs(bw.sims.sample(problem, rng=0)[1]).max() <= 3**0.5)
        True
    """


class Exponential(Noise):
    """Skewed errors: an exponential variable less its mean.

    Args:
        sd: The standard deviation: a number, or a function of x.
        correlation: An ``AR1`` or an n × n matrix, among the errors of one training set. They are
            then mixtures of independent ones. A test response's error is always independent.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 0, bw.FixedDesign(range(100)), bw.Exponential(sd=1))
        >>> bool(bw.sims.sample(problem, rng=0)[1].min() >= -1)
        True
    """


@dataclass(frozen=True, eq=False, kw_only=True)
class StudentT(Noise):
    """Heavy-tailed errors from Student's t, scaled to the given standard deviation.

    Args:
        sd: The standard deviation: a number, or a function of x.
        df: The degrees of freedom, above 2. Up to 4, a simulated error has no finite standard
            error.
        correlation: An ``AR1`` or an n × n matrix, among the errors of one training set. They are
            then mixtures of independent ones. A test response's error is always independent.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x, bw.FixedDesign([1, 2, 3]), bw.StudentT(sd=2, df=5))
        >>> bw.theory.decompose(problem, bw.Polynomial(1), at=4).noise
        4.0
    """

    df: float

    def __post_init__(self) -> None:
        super().__post_init__()
        inputs.real("df (for the variance to be finite)", self.df, above=2)


@dataclass(frozen=True, eq=False)
class CustomNoise(Noise):
    """Errors from a ``scipy.stats`` distribution, less its mean. ``sims`` draws from that law.

    Args:
        distribution: A law with a finite variance, such as ``stats.gamma(2)``.
        sd: A number or a function of x to scale the errors to. By default the law keeps its own.
        correlation: An ``AR1`` or an n × n matrix, among the errors of one training set.

    Example:
        >>> from scipy import stats
        >>> import bothways as bw
        >>> bw.CustomNoise(stats.gamma(4)).sd
        2.0
    """

    distribution: Any
    _: KW_ONLY
    sd: Any = None

    def __post_init__(self) -> None:
        if not is_distribution(self.distribution):
            raise TypeError(
                "distribution must come from scipy.stats, like stats.gamma(2), "
                f"not {self.distribution!r}."
            )
        if not 0 < (variance := _variance_of(self.distribution)) < np.inf:
            raise ValueError(
                f"The noise needs a finite variance above 0, but this law's is {variance:g}, so no "
                "squared error has a mean. Check its parameters, or choose lighter tails."
            )
        if self.sd is None:
            store(self, "sd", variance**0.5)
        super().__post_init__()


def _label_sd(chance: Array) -> Array:
    return np.sqrt(chance * (1 - chance))


@dataclass(frozen=True, eq=False)
class Bernoulli(Noise):
    """Two classes: y is 1 with chance truth(x), and otherwise 0.

    A truth that is always 0 or 1, or a boolean, gives labels without noise. Pass
    ``loss="zero-one"`` to ``decompose`` or ``sweep`` for the error rate; the default loss treats
    the labels as numbers.

    Notes:
        Under zero-one loss a model says class 1 wherever its prediction is above 1/2, so a tied
        vote is class 0. A scikit-learn classifier works as it is.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x > 1, bw.FixedDesign(range(4)), bw.Bernoulli())
        >>> bw.sims.sample(problem, rng=0)[1].tolist()
        [0.0, 0.0, 1.0, 1.0]
    """

    sd: Any = field(default_factory=lambda: _label_sd, init=False, repr=False)
    """A function of the truth, where another law's is one of x. Each side derives it anew."""
    correlation: None = field(default=None, init=False, repr=False)


def is_distribution(law: Any) -> bool:
    """Whether ``law`` is from ``scipy.stats``, of the classic kind or of the newer one."""
    return not isinstance(law, type) and (hasattr(law, "rvs") or hasattr(law, "icdf"))


def sample_of(law: Any, rng: Generator, shape: tuple[int, ...]) -> Array:
    classic = hasattr(law, "rvs")
    drawn = law.rvs(size=shape, random_state=rng) if classic else law.sample(shape, rng=rng)
    return np.asarray(drawn, dtype=float)


def _variance_of(law: Any) -> float:
    """It is not finite where it does not exist."""
    try:
        # SciPy warns of a moment that diverges, which the caller reports in its own words.
        with warnings.catch_warnings(action="ignore"):
            variance = law.stats(moments="v") if hasattr(law, "rvs") else law.variance()
        return np.asarray(variance, dtype=float).item()
    except (AttributeError, TypeError, ValueError) as error:
        raise TypeError(
            "distribution must be a scipy.stats law of one variable, with its parameters given, "
            f"like stats.gamma(2): {error}."
        ) from error
