"""Where a training set's inputs come from."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from bothways.spec import inputs
from bothways.spec.inputs import Array, Matrix

MAX_CELLS = 10**7
"""The most values, rows times features, in one training set of a random design."""


@dataclass(frozen=True, eq=False, init=False)
class FixedDesign:
    """The same inputs ``x``, shaped (n,) or (n, p), in every training set."""

    x: Array

    def __init__(self, x: Any) -> None:
        object.__setattr__(self, "x", inputs.frozen(inputs.features("x", x)))

    @property
    def n(self) -> int:
        return len(self.x)

    @property
    def p(self) -> int:
        return self.x.size // len(self.x)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape


@dataclass(frozen=True)
class UniformDesign:
    """``n`` inputs uniform on [low, high], drawn afresh for each training set."""

    low: float
    high: float
    _: KW_ONLY
    n: int

    def __post_init__(self) -> None:
        inputs.real("high", self.high, above=inputs.real("low", self.low))
        inputs.whole("n", self.n, least=1, most=MAX_CELLS)

    @property
    def p(self) -> int:
        return 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n,)


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianDesign:
    """``n`` rows from N(0, cov) in ``p`` dimensions, drawn afresh for each training set.

    ``cov=None`` is the identity.
    """

    n: int
    p: int
    cov: Matrix | None = None

    def __post_init__(self) -> None:
        cells = inputs.whole("n", self.n, least=1) * inputs.whole("p", self.p, least=1)
        inputs.whole("n × p", cells, least=1, most=MAX_CELLS)
        if self.cov is not None:
            object.__setattr__(self, "cov", inputs.covariance("cov", self.cov, self.p))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n, self.p)


RandomDesign: TypeAlias = UniformDesign | GaussianDesign
Design: TypeAlias = FixedDesign | RandomDesign
