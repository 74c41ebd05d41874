"""The errors added to the truth. Every law has mean 0 and is scaled to its ``sd``."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from bothways import inputs
from bothways.inputs import Array, Matrix
from bothways.spec.distributions import is_distribution, moments_of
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

    @property
    def tail_index(self) -> float:
        """The order from which the law's moments are infinite."""
        return np.inf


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

    @property
    def tail_index(self) -> float:
        return self.df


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
    moments: tuple[float, ...] = field(init=False, repr=False)
    """The law's own mean, variance, skewness and excess kurtosis."""

    def __post_init__(self) -> None:
        if not is_distribution(self.distribution):
            raise TypeError(
                "distribution must come from scipy.stats, like stats.gamma(2), "
                f"not {self.distribution!r}."
            )
        store(self, "moments", moments_of(self.distribution))
        mean, variance = self.moments[:2]
        if not (np.isfinite(mean) and 0 < variance < np.inf):
            raise ValueError(
                f"The noise needs a finite variance above 0, but this law's is {variance:g}, so no "
                "squared error has a mean. Check its parameters, or choose lighter tails."
            )
        if self.sd is None:
            store(self, "sd", variance**0.5)
        super().__post_init__()

    @property
    def tail_index(self) -> float:
        return np.inf if np.isfinite(self.moments[3]) else 4


def _label_sd(chance: Array) -> Array:
    return np.sqrt(chance * (1 - chance))


@dataclass(frozen=True, eq=False)
class Bernoulli(Noise):
    """Two classes: y is 1 with chance truth(x), and otherwise 0.

    A truth that is always 0 or 1, or a boolean, gives labels without noise. Pass
    ``loss="zero-one"`` to ``decompose`` or ``sweep`` for the error rate; the default loss treats
    the labels as numbers.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: x > 1, bw.FixedDesign(range(4)), bw.Bernoulli())
        >>> bw.sims.sample(problem, rng=0)[1].tolist()
        [0.0, 0.0, 1.0, 1.0]
    """

    sd: Any = field(default_factory=lambda: _label_sd, init=False, repr=False)
    """A function of the truth, where another law's is one of x."""
    correlation: None = field(default=None, init=False, repr=False)
