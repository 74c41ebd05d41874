"""A regression problem whose truth is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from bothways import inputs
from bothways.inputs import Array, Matrix, Vector
from bothways.spec.designs import Design, FixedDesign, RandomDesign
from bothways.spec.noise import Bernoulli, CustomNoise, Noise, is_distribution

Loss: TypeAlias = Literal["squared", "zero-one"]

MAJORITY = 0.5 + 1e-9
"""A prediction above this is class 1. A tied vote is class 0, however it was rounded."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A problem whose truth is known: y = truth(x) + noise, observed at the design's x.

    Args:
        truth: A function that takes all the rows at once, shaped (n,) or (n, p) as the design's
            are, and gives the mean of y for each. It must treat each row on its own.
        design: Where the training inputs come from, such as ``FixedDesign(x)``.
        noise: The law of the errors, such as ``Normal(sd=1)`` or a ``scipy.stats`` distribution.
            ``Bernoulli()`` makes it a problem with two classes.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> round(bw.theory.decompose(problem, bw.Polynomial(2), at=5).error, 6)
        110.0
    """

    truth: Callable[[Array], Any]
    design: Design
    noise: Noise

    def __post_init__(self) -> None:
        if not callable(self.truth):
            raise TypeError(f"truth must be a function, like lambda x: 1 + x, not {self.truth!r}.")
        if not isinstance(self.design, Design):
            raise TypeError(
                "design must be a FixedDesign, UniformDesign, GaussianDesign or CustomDesign; "
                "wrap given inputs as FixedDesign(x)."
            )
        if is_distribution(self.noise):
            object.__setattr__(self, "noise", CustomNoise(self.noise))
        if not isinstance(self.noise, Noise):
            raise TypeError(f"noise must be a law, like Normal(sd=1), not {self.noise!r}.")
        correlation = self.noise.correlation
        if isinstance(correlation, np.ndarray) and len(correlation) != self.design.n:
            raise ValueError(
                f"The noise's correlation matrix has {len(correlation)} rows, but the design "
                f"has {self.design.n}."
            )

    def mean(self, x: Array) -> Array:
        """The truth at rows ``x``: (..., p) gives (...)."""
        mean = self._evaluate("truth(x)", self.truth, x)
        if isinstance(self.noise, Bernoulli) and (outside := (mean < 0) | (mean > 1)).any():
            raise ValueError(
                "With Bernoulli noise truth(x) is the chance of class 1, so it must lie from 0 "
                f"to 1, but it reaches {mean[outside][0]:g}."
            )
        return mean

    def sd(self, x: Array) -> Array:
        """The noise's standard deviation at rows ``x``: (..., p) gives (...)."""
        if isinstance(self.noise, Bernoulli):
            return self.noise.sd(self.mean(x))
        if not callable(self.noise.sd):
            return np.broadcast_to(np.float64(self.noise.sd), x.shape[:-1])
        sd = self._evaluate("sd(x)", self.noise.sd, x)
        if (sd < 0).any():
            raise ValueError(f"sd(x) must not be negative, but reaches {sd.min():g}.")
        return sd

    def test_inputs(self, at: Any) -> Matrix | RandomDesign:
        """``at`` as points (m, p), or as the random design to average over."""
        if isinstance(at, RandomDesign):
            if at.p != self.design.p:
                raise ValueError(f"at has {at.p} feature(s), but the design has {self.design.p}.")
            return at
        if isinstance(at, FixedDesign):
            if at.labels and self.design.labels and at.labels != self.design.labels:
                raise ValueError(f"at has the columns {at.labels}, not {self.design.labels}.")
            at = inputs.as_matrix(at.x)
        return inputs.points("at", at, self.design.p, self.design.labels)

    def require_loss(self, loss: Any) -> None:
        """Refuse a loss that is unknown, or that does not suit the responses."""
        if loss not in get_args(Loss):
            raise ValueError(f"loss must be 'squared' or 'zero-one', not {loss!r}.")
        if loss == "zero-one" and not isinstance(self.noise, Bernoulli):
            raise ValueError(
                "Zero-one loss needs two classes: give the problem the noise Bernoulli(), and a "
                "truth that is the chance of class 1."
            )

    def _evaluate(self, name: str, function: Callable[[Array], Any], x: Array) -> Array:
        rows = x.reshape(-1, *self.design.shape[1:]).view()
        # A function that changed its argument in place would corrupt the training set.
        rows.flags.writeable = False
        try:
            values = function(rows)
        except (TypeError, ValueError, IndexError) as error:
            raise ValueError(
                f"{name} failed on an array of shape {rows.shape}: {error}. It must take all the "
                "rows at once, as NumPy's functions do, and leave them unchanged."
            ) from error
        remedy = "It must be finite wherever the design or a test point reaches."
        if np.ndim(values) == 0:
            return np.full(x.shape[:-1], inputs.finite(name, values, remedy))
        flat: Vector = inputs.response(name, values, len(rows), remedy)
        return flat.reshape(x.shape[:-1])


def require_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem(truth, design, noise), not {problem!r}.")
    return problem
