"""The squared bias of an estimator, judged by squaring the interval of its signed bias."""

from typing import Any, Unpack

from numpy.typing import NDArray

from bothways.checks import labels
from bothways.checks.draws import Draw
from bothways.checks.means import MeanOptions, Statistic, check_statistic
from bothways.checks.targets import Layout
from bothways.results import Check
from bothways.runner import Seed
from bothways.spec.inputs import Array


def check_squared_bias(
    expected: Any, draw: Draw, *, truth: Any, rng: Seed = None, **options: Unpack[MeanOptions]
) -> Check:
    """Judge (the mean of the estimates − truth)².

    Args:
        expected: The squared bias, or a bound on it. The tolerance is on the square.
        draw: ``draw(rng, n)`` returns n independent estimates of ``truth``.
        truth: What is being estimated: one value, or one for each quantity.
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check``. Declared ``bounds`` are on estimate − truth.

    Returns:
        The verdict, with its reason and its estimate.

    Example:
        >>> import bothways as bw
        >>> def plug_in(rng, n):
        ...     return rng.normal(size=(n, 5)).var(axis=1)
        >>> result = bw.check_squared_bias(1 / 25, plug_in, truth=1, rtol=0.1, rng=0)
        >>> print(result.verdict)
        verified
    """
    labels.numbers("truth", truth)

    def errors(estimates: NDArray[Any], layout: Layout) -> Array:
        own = Layout(estimates.shape[1:], layout.axes)
        return estimates - own.each("truth", truth).reshape(own.shape)

    options["squared"] = True
    return check_statistic(Statistic("bias", errors), expected, draw, rng, **options)
