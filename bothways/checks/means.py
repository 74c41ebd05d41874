"""Claims about a mean: of the draws, of an event, of an estimator's error, or of a difference."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways.checks import labels, targets
from bothways.checks.averages import Average
from bothways.checks.draws import Draw, as_numbers, called
from bothways.checks.hints import FACTORS, MISTAKES, Mistakes
from bothways.checks.intervals import (
    Asymptotic,
    Binomial,
    DeclaredRange,
    DeclaredVariance,
    Rule,
    TermSummary,
    unit_for,
)
from bothways.checks.quantity import FIRST_LOOK, MAX_DRAWS, MIN_DRAWS, Options, made_of
from bothways.checks.sequential import Setup, judge
from bothways.checks.sources import AnyLength, as_draw
from bothways.checks.targets import Interval, Layout, tolerances
from bothways.inputs import Array, Flags, Matrix, Vector
from bothways.results import Check, Estimate
from bothways.runner import Seed, Stream


class MeanOptions(Options, total=False):
    """The keywords of a check of a mean, as ``check`` describes them."""

    squared: Any
    bounds: tuple[Any, Any] | None
    max_variance: Any


@dataclass(frozen=True)
class Statistic:
    """A quantity as the mean of ``values(draws, layout)``, one for each ``batch`` of draws.

    ``events`` says that the values are sure to be Booleans, and ``by_column`` that each column of
    the draws gives one quantity.
    """

    noun: str = "mean"
    values: Callable[[NDArray[Any], Layout], NDArray[Any]] = lambda draws, layout: draws
    batch: int = 1
    mistakes: Mistakes = MISTAKES
    events: bool = False
    by_column: bool = True


MEAN = Statistic()


def check(
    expected: Any,
    draw: Draw,
    *,
    rtol: Any = 0,
    atol: Any = 0,
    rng: Seed = None,
    min_draws: int | None = None,
    max_draws: int = MAX_DRAWS,
    squared: Any = False,
    bounds: tuple[Any, Any] | None = None,
    max_variance: Any = None,
    jobs: int | None = None,
    label: str | None = None,
) -> Check:
    """Judge whether the mean of the draws is within atol + rtol·abs(expected) of ``expected``.

    A formula that is off by more than the tolerance is verified at most 1 time in 1,000, and a
    right one is refuted at most 1 time in 10⁹. Inconclusive means that the draws ran out first.

    Args:
        expected: A number, an array, numbers by name, or a bound such as ``AtMost(0.05)``.
        draw: ``draw(rng, n)`` returns n independent draws, each of the shape of ``expected``.
            Named columns are matched to named values. An array or a frame of stored draws may
            stand in its place, here and in the other checks.
        rtol: The tolerance as a share of ``expected``: one value, or one for each quantity.
        atol: The absolute tolerance, which an expected 0 needs.
        rng: A seed or a NumPy ``Generator``.
        min_draws: The draws before the first verdict, from 128 up. By default there are 16,384,
            and 2²⁰ in all are then searched for events as rare as 1 in 100,000. Giving it turns
            that search off, and is required where the search would take over two minutes. Booleans
            and declared draws need no search, and start at 32.
        max_draws: The budget. Memory does not grow with it.
        squared: Whether the claim is about the square of the mean.
        bounds: The range ``(low, high)`` of the draws, which makes both promises theorems.
        max_variance: A bound on the draws' variance, which does the same.
        jobs: The number of processes, or −1 for every core. The result does not depend on it.
        label: The check's name in a progress bar.

    Returns:
        The verdict, with its reason and its estimate. It is true only if verified.

    Notes:
        **The draw function.** It must take all its randomness from ``rng``, and seed any other
        library on each call with ``int(rng.integers(2**32))``. Everything must be drawn afresh for
        each draw: if a model is fitted once and scored n times, the scores are not independent. A
        draw may hold up to 16,384 quantities, and all of them must be verified. If ``expected`` is
        a dict or a pandas object, the tolerances may be given by name too. The budget is 2²⁴ draws
        by default, and may be up to 2³⁶.

        NaN, infinity, a wrong shape and draws that depend on each other raise ``ValueError``. An
        exception in ``draw`` passes through. Draws that never vary are inconclusive, so compare a
        constant with ``check_identity``.

        **How it is called.** Separate calls are independent whatever a function does within one. So
        a check that takes under about 3,000 draws asks for them one at a time, and each call should
        be cheap to start. A function that drops an axis or raises when n is 1 is asked for the
        fewest draws that it can make, and the rest are thrown away. Such a check judges what the
        function does for one draw. It also makes a few longer calls, which show a gross fault such
        as a stray cumulative sum, but with ``min_draws`` it does so only before a refutation. To
        test a sampler's vectorised path, give ``min_draws=16384``.

        **Stored draws.** An array, a list, a Series or a data frame has one row for each draw. The
        rows are the whole budget, and none is used twice. If they are too few, the reason gives a
        tolerance that they do verify. NaN, fewer than 10 rows, and rows that are sorted or depend
        on each other are errors. A correlation between neighbouring rows that is too weak for that
        widens the interval.

        **Tensors.** PyTorch's and JAX's tensors, with or without a gradient, may be draws, stored
        draws, expected values, tolerances, bounds and chances. Neither library is imported. JAX
        compiles a sampler for each length of call, and a check uses about ten lengths. A complex
        number is two claims, about its real and its imaginary part, so write an expected mean of
        zero as ``0j``. Its ``rtol`` is a share of the modulus.

        **Hints.** A refutation names a usual mistake only when the draws already made single it
        out. Those are a wrong sign, a factor of 2, a standard deviation for a variance or the
        reverse, and a ratio upside down.

    Example:
        >>> import bothways as bw
        >>> result = bw.check(3.5, lambda rng, n: rng.integers(1, 7, n), rtol=0.01, rng=0)
        >>> print(result.verdict)
        verified
    """
    return check_statistic(
        MEAN,
        expected,
        draw,
        rng,
        rtol=rtol,
        atol=atol,
        min_draws=min_draws,
        max_draws=max_draws,
        squared=squared,
        bounds=bounds,
        max_variance=max_variance,
        jobs=jobs,
        label=label,
    )


def check_statistic(
    statistic: Statistic,
    expected: Any,
    draw: Draw,
    rng: Seed,
    *,
    squared: Any = False,
    bounds: tuple[Any, Any] | None = None,
    max_variance: Any = None,
    **options: Any,
) -> Check:
    """``check``, for a quantity that is the mean of a statistic."""
    draw = as_draw(draw)
    setup = Setup.of(expected, draw, rng, batch=statistic.batch, **options)
    mean = Mean.of(setup, draw, statistic, squared, bounds, max_variance)
    if isinstance(mean.rule, Asymptotic) and not (statistic is MEAN and _booleans(setup, draw)):
        mean = replace(mean, schedule=setup.asymptotic(draw, statistic.batch).schedule)
    return judge(mean, setup.stream, jobs=setup.jobs, label=setup.label)


def _booleans(setup: Setup, draw: Draw) -> bool:
    """Whether a first look before the floor is of use, because the draws are Booleans."""
    if setup.schedule.first >= setup.schedule.floor or setup.schedule.stored:
        return False
    return labels.drawn(draw, (), setup.stream.child("type").generator(), 1).dtype == bool


@dataclass(frozen=True, kw_only=True)
class Mean(Average):
    """The mean of a statistic, or where ``squared`` its square."""

    statistic: Statistic
    squared: Flags

    @classmethod
    def of(
        cls,
        setup: Setup,
        draw: Draw,
        statistic: Statistic,
        squared: Any,
        bounds: tuple[Any, Any] | None,
        max_variance: Any,
    ) -> "Mean":
        target, layout, schedule = setup.target, setup.target.layout, setup.schedule
        squares = layout.each("squared", squared) != 0
        layout.refuse(squares & (target.most < 0), "A square cannot be negative{where}.")
        margin = _on_root(squares, target.expected, target.room(target.expected))
        unit = unit_for(np.where(margin > 0, margin, target.expected))
        root = np.sqrt(np.abs(target.expected))
        centre = np.where(squares, root, target.expected) / unit
        rule: Rule
        if bounds is not None and max_variance is not None:
            raise ValueError("Declare bounds or max_variance, not both.")
        if bounds is not None:
            rule = DeclaredRange.of(unit, centre, layout, bounds)
        elif max_variance is not None:
            layout.refuse(
                squares, "max_variance cannot judge a square{where}; check the signed mean."
            )
            rule = DeclaredVariance.of(unit, target, max_variance)
        elif statistic.events:
            rule = Binomial(unit, centre)
        else:
            rule = Asymptotic(unit, centre, schedule.floor, squares)
        return cls(
            target=target,
            schedule=schedule,
            draw=partial(labels.drawn, draw, layout.axes),
            noun=f"squared {statistic.noun}" if squares.all() else statistic.noun,
            batch=statistic.batch,
            mistakes=statistic.mistakes,
            rule=rule,
            statistic=statistic,
            squared=squares,
        )

    def terms(self, draws: NDArray[Any]) -> NDArray[Any]:
        """Nothing is broadcast, since that would hide a wrong shape."""
        values, wanted = self.statistic.values(draws, self.target.layout), self.target.layout.shape
        if (shape := values.shape[1:]) != wanted and not {shape, wanted} <= {(), (1,)}:
            raise ValueError(
                f"expected has shape {wanted}, but the draws give a {self.statistic.noun} of shape "
                f"{shape}: draw(rng, {len(draws)}) returned shape {draws.shape}. Give one expected "
                "value for each quantity."
                + " For complex draws give a complex one, such as 0j."
                * (shape == (*wanted, 2))
            )
        return values.reshape(len(values), -1).T

    def interval(self, summary: TermSummary, risk: float) -> Interval:
        """Either bound on a mean can spoil a bound on its square, so there they share the risk."""
        shared = self.squared.any() and isinstance(self.rule, DeclaredRange)
        return super().interval(summary, risk / 2 if shared else risk)

    def stated(self, low: Matrix, high: Matrix) -> Interval:
        nearest, farthest = np.clip(0, low[0], high[0]), np.maximum(-low[0], high[0])
        return np.where(self.squared, nearest**2, low[0]), np.where(
            self.squared, farthest**2, high[0]
        )

    def estimate(self, summary: TermSummary) -> Estimate:
        moments, unit = summary.moments, self.rule.unit
        plain = Estimate.student(moments.mean, moments.se, moments.count - 1)
        if summary.boolean:
            events = np.rint(moments.mean * unit * moments.count)
            exact = Estimate.proportion(events, moments.count)
            plain = Estimate(plain.value, exact.se / unit, exact.low / unit, exact.high / unit)
        low, high = self.bounds(plain.low, plain.high)
        value, se = plain.value * unit, plain.se * unit
        mean, error = value[self.squared], se[self.squared]
        value[self.squared] = mean**2 - error**2
        se[self.squared] = error * np.hypot(2 * mean, math.sqrt(2) * error)
        # The unbiased estimate of a square can be negative, and its interval must still hold it.
        return Estimate(value, se, np.minimum(low, value), high)

    def value(self, summary: TermSummary) -> Vector:
        return np.asarray((summary.moments.mean * self.rule.unit) ** (1 + self.squared))

    def spread(self, summary: TermSummary, distance: Vector) -> tuple[Vector, Vector]:
        square = (summary.moments.mean * self.rule.unit * self.squared) ** 2
        return summary.moments.variance, self.margin(square, distance)

    def margin(self, at: Vector, distance: Vector) -> Vector:
        """The step of the mean, in the rule's unit, that moves its quantity by ``distance``."""
        return _on_root(self.squared, at, distance) / self.rule.unit

    def where(self, column: int) -> str:
        return self.target.layout.where(column) if self.statistic.by_column else ""


def _on_root(squared: Flags, at: Vector, distance: Vector) -> Vector:
    """Where ``squared``, the step of a root that moves its square by ``distance`` from ``at``."""
    size = np.abs(at)
    total = np.sqrt(size + distance) + np.sqrt(size)
    return np.where(squared, distance / np.where(total > 0, total, 1), distance)


_MISTAKES = (*FACTORS, ("the chance of the opposite event", lambda chance: 1 - chance))


def check_probability(
    expected: Any, event: Draw, *, rng: Seed = None, **options: Unpack[MeanOptions]
) -> Check:
    """Judge the chance of an event. Both promises are theorems, however rare it is.

    Args:
        expected: The chance, or a bound on it such as ``AtMost(0.05)``.
        event: ``event(rng, n)`` returns n independent Booleans, or rows of them.
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check``.

    Returns:
        The verdict, with its reason and its estimate.

    Notes:
        The event must take its randomness from ``rng``. If it takes none and every answer is the
        same, the check cannot tell that from one answer replayed, and is inconclusive.

    Example:
        >>> import bothways as bw
        >>> def six(rng, n):
        ...     return rng.integers(1, 7, n) == 6
        >>> result = bw.check_probability(1 / 6, six, rtol=0.05, rng=0)
        >>> print(result.verdict)
        verified
    """
    targets.require_within(expected, 0, 1, "A probability")
    statistic = Statistic("probability", _outcomes, mistakes=_MISTAKES, events=True)
    return check_statistic(statistic, expected, event, rng, **options)


def _outcomes(draws: NDArray[Any], layout: Layout) -> Flags:
    outcomes = draws.astype(bool, copy=False)
    if outcomes is not draws and not np.array_equal(outcomes, draws):
        raise ValueError("event must return booleans; for other draws use assert_agrees.")
    return outcomes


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


_BUDGET = ("min_draws", "max_draws", "jobs")
_DIFFERENCE = Statistic(
    "difference of the means", lambda pairs, layout: pairs[:, 0] - pairs[:, 1], by_column=False
)


def check_same_mean(
    first: Draw,
    second: Draw,
    *,
    paired: bool = False,
    rng: Seed = None,
    **options: Unpack[MeanOptions],
) -> Check:
    """Judge whether two simulations have the same mean.

    Args:
        first: ``first(rng, n)`` returns n independent draws.
        second: The same for the other simulation. ``rtol`` is a share of its mean, which a pilot
            run on a stream of its own fixes beforehand.
        paired: Whether both get the same random numbers, so that most of the noise can cancel.
            They must then give each draw the same share of those numbers.
        rng: A seed or a NumPy ``Generator``.
        **options: Those of ``check``. Declarations are on the difference.

    Returns:
        The verdict on the difference of the means. Its ``scale`` is the size of the second.

    Example:
        >>> import bothways as bw
        >>> def inverted(rng, n):
        ...     return rng.random(n) ** 0.5
        >>> def larger(rng, n):
        ...     return rng.random((n, 2)).max(axis=1)
        >>> result = bw.check_same_mean(inverted, larger, rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    first, second = as_draw(first, "first"), as_draw(second, "second")
    stream, reference = Stream.of(rng), made_of(partial(second), first, second)
    budget: dict[str, Any] = {name: value for name, value in options.items() if name in _BUDGET}
    # Slow draws are refused before the pilot run, when the tolerance is not yet known.
    setup = Setup.of(0, reference, stream, atol=1, **budget)
    if options.get("bounds") is None and options.get("max_variance") is None:
        setup = setup.asymptotic(reference)
    # Without rtol the pilot run gives only the shape, and a rough scale for the record.
    relative = np.any(labels.values(options.get("rtol", 0)))
    count = setup.schedule.pilot(min(setup.schedule.floor, MIN_DRAWS) if relative else FIRST_LOOK)
    pilot = called(second, stream.child("pilot").generator(), count)
    if paired and setup.schedule.stored:
        called(first, stream.child("pilot").generator(), count)  # The rows must stay in step.
    scale = _size_of_mean(as_numbers(pilot, count).astype(float))
    layout = Layout(scale.shape, labels.columns(pilot))
    rtol, atol = tolerances(layout, options.pop("rtol", 0), options.get("atol", 0))

    def pairs(rng: Generator, n: int) -> NDArray[Any]:
        twin = copy.deepcopy(rng) if paired else rng
        # A copy, as the two may write into one buffer.
        one = labels.drawn(first, layout.axes, rng, n).astype(float)
        other = labels.drawn(second, layout.axes, twin, n)
        if one.shape != other.shape:
            raise ValueError(
                f"The two simulations must return one shape, not {one.shape} and {other.shape}."
            )
        return np.stack([one, other], axis=1)

    zero = dict.fromkeys(layout.axes[0], 0) if layout.axes else np.zeros(layout.shape)
    options["atol"] = (atol + rtol * scale.ravel()).reshape(layout.shape)
    # Paired calls each start from the same numbers, however short they are.
    both = made_of(
        AnyLength(pairs) if paired and not setup.schedule.stored else pairs, first, second
    )
    check = check_statistic(_DIFFERENCE, zero, both, stream, **options)
    parts = (
        replace(part, scale=float(s)) for part, s in zip(check.components, scale.flat, strict=False)
    )
    return replace(check, scale=scale if scale.ndim else float(scale), components=tuple(parts))


def _size_of_mean(values: Array) -> Array:
    """From below, so that noise cannot widen a tolerance."""
    size = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    se = (values / size).std(axis=0, ddof=1) * size / math.sqrt(len(values))
    return np.asarray(np.maximum(np.abs(values.mean(axis=0)) - 4 * se, 0))
