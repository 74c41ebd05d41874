"""Where a training set's inputs come from."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.inputs import Array, Matrix
from bothways.spec.kinds import Description, store
from bothways.spec.noise import is_distribution, sample_of

MAX_CELLS = 10**7
"""The most values, rows times features, in one training set of a random design."""


class Design(Description, family=True):
    """``n`` rows of ``p`` features. A truth is given rows shaped as ``shape`` says."""

    n: int
    p: int
    labels: tuple[str, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n, self.p)


class RandomDesign(Design, family=True):
    """Independent rows, drawn afresh for each training set."""


@dataclass(frozen=True, eq=False, init=False)
class FixedDesign(Design):
    """The same inputs in every training set, so that only the noise is drawn afresh.

    Args:
        x: The inputs, shaped (n,) or (n, p), or a data frame. Test points given as a data frame are
            matched to its columns by name.

    Example:
        >>> import bothways as bw
        >>> bw.FixedDesign([[1, 0], [2, 1], [3, 0]]).shape
        (3, 2)
    """

    x: Array

    def __init__(self, x: Any) -> None:
        rows = inputs.frozen(inputs.features("x", x))
        vars(self).update(x=rows, n=len(rows), p=rows[0].size, labels=inputs.labels(x))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape


@dataclass(frozen=True)
class UniformDesign(RandomDesign):
    """Inputs uniform on [low, high], drawn afresh for each training set.

    Args:
        low: The least value of each feature.
        high: The greatest.
        n: The rows in a training set. It plays no part where the design is given as ``at``.
        p: The number of independent features. With one, a truth is given rows shaped (n,).

    Example:
        >>> import bothways as bw
        >>> bw.UniformDesign(0, 1, n=80).shape, bw.UniformDesign(0, 1, n=80, p=20).shape
        ((80,), (80, 20))
    """

    low: float
    high: float
    _: KW_ONLY
    n: int
    p: int = 1

    def __post_init__(self) -> None:
        inputs.real("high", self.high, above=inputs.real("low", self.low))
        _require_size(self.n, self.p)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n,) if self.p == 1 else (self.n, self.p)


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianDesign(RandomDesign):
    """Gaussian rows with mean 0, drawn afresh for each training set.

    Args:
        n: The rows in a training set.
        p: The number of features. A truth is given rows shaped (n, p), even with one.
        cov: The p × p covariance matrix of a row, by default the identity.

    Example:
        >>> import bothways as bw
        >>> bw.GaussianDesign(n=50, p=2, cov=[[1, 0.5], [0.5, 1]]).shape
        (50, 2)
    """

    n: int
    p: int
    cov: Matrix | None = None

    def __post_init__(self) -> None:
        _require_size(self.n, self.p)
        if self.cov is not None:
            store(self, "cov", inputs.covariance("cov", self.cov, self.p))


@dataclass(frozen=True, eq=False)
class CustomDesign(RandomDesign):
    """Inputs of your own, drawn afresh for each training set. Only ``sims`` can average over them.

    Args:
        draw: A function ``draw(rng, n)`` that takes a NumPy ``Generator`` and returns n rows,
            shaped (n,) or (n, p). It is called once for each training set, so its rows may be
            sorted or depend on each other. A ``scipy.stats`` distribution will do as well.
        n: The rows in a training set.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> design = bw.CustomDesign(lambda rng, n: rng.beta(2, 5, n), n=30)
        >>> x, y = bw.sims.sample(bw.Problem(np.sin, design, bw.Normal(sd=1)), rng=0)
        >>> x.shape
        (30,)
    """

    draw: Any
    _: KW_ONLY
    n: int

    def __post_init__(self) -> None:
        if not (callable(self.draw) or is_distribution(self.draw)):
            raise TypeError(
                "draw must be a function like lambda rng, n: rng.random(n), or a scipy.stats "
                f"distribution, not {self.draw!r}."
            )
        _require_size(self.n, 1)
        given = self._given(np.random.default_rng(0))
        first = inputs.features("draw(rng, n)", given, remedy="")
        vars(self).update(p=first[0].size, labels=inputs.labels(given), _row=first.shape[1:])
        _require_size(self.n, self.p)
        first = inputs.as_matrix(first)
        if not np.array_equal(self.rows(np.random.default_rng(0)), first):
            raise ValueError(
                "draw(rng, n) gave other rows for the same seed, so no result could be repeated. "
                "It must take all its random numbers from rng."
            )
        others = (self.rows(np.random.default_rng(seed)) for seed in range(1, 64))
        if all(np.array_equal(other, first) for other in others):
            raise ValueError(
                "draw(rng, n) gives the same rows for every seed. Draw them from rng, or give "
                "them to FixedDesign."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n, *vars(self)["_row"])

    def rows(self, rng: Generator) -> Matrix:
        """One validated draw, (n, p)."""
        x = inputs.finite("draw(rng, n)", self._given(rng))
        if x.shape != self.shape:
            raise ValueError(f"draw(rng, {self.n}) must have shape {self.shape}, not {x.shape}.")
        return inputs.as_matrix(x)

    def _given(self, rng: Generator) -> Any:
        if is_distribution(self.draw):
            # SciPy's laws of several variables drop the first axis of a single row.
            return sample_of(self.draw, rng, (max(self.n, 2),))[: self.n]
        try:
            return self.draw(rng, self.n)
        except TypeError as error:
            raise TypeError(
                f"draw(rng, n) failed: {error}. It is given a NumPy Generator and a number of rows."
            ) from error


def _require_size(n: int, p: int) -> None:
    cells = inputs.whole("n", n, least=1) * inputs.whole("p", p, least=1)
    inputs.whole("n" if p == 1 else "n × p", cells, least=1, most=MAX_CELLS)
