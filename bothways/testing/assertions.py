"""Checks that raise unless verified, with seeds that replay."""

from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bothways import agreement
from bothways.agreement import Draw
from bothways.agreement import one_at_a_time as one_at_a_time
from bothways.agreement.claims import each
from bothways.agreement.planning import pilot_scale
from bothways.agreement.sampling import drawn
from bothways.agreement.sequential import MIN_DRAWS
from bothways.results import Check, Verdict
from bothways.runner import Seed, Stream
from bothways.spec import inputs
from bothways.spec.inputs import Array
from bothways.testing import ledger, seeds

__tracebackhide__ = True


class NotVerified(AssertionError):
    """A failed assertion, with its ``check``."""

    check: Check


class Refuted(NotVerified):
    """The formula is off by more than the tolerance."""


class Inconclusive(NotVerified):
    """The draws ran out before the formula was shown right or wrong."""


class Options(TypedDict, total=False):
    """The keywords of ``check``, and a ``key`` that varies the seed."""

    rtol: ArrayLike
    atol: ArrayLike
    key: Any
    rng: Seed
    min_draws: int
    max_draws: int
    squared: ArrayLike
    bounds: tuple[ArrayLike, ArrayLike] | None
    max_variance: ArrayLike | None
    jobs: int | None


def assert_agrees(expected: ArrayLike, draw: Draw, **options: Unpack[Options]) -> Check:
    """Assert that the mean of ``draw(rng, n)`` is within atol + rtol·|expected| of ``expected``.

    It takes the keywords of ``bothways.check``, and raises ``Refuted`` or ``Inconclusive``.
    Unless ``rng`` is given, the seed comes from ``--bothways-seed``, the test's name, ``expected``
    and ``key``. So every run sees the same draws, Hypothesis's shrinking and replay included.
    """
    subject = seeds.subject(expected, options.get("rtol", 0), options.get("atol", 0))
    stream, replay, rest = _seeded(options, subject)
    result = agreement.check(expected, draw, rng=stream, **rest)
    return _settled(result, result.false_failure, replay)


def assert_variance(expected: ArrayLike, draw: Draw, **options: Unpack[Options]) -> Check:
    """Assert the variance of the draws. Counts and declarations are of batches of 16, and s²."""
    return assert_agrees(expected, agreement.variance_draws(draw), **options)


def assert_covariance(expected: ArrayLike, draw: Draw, **options: Unpack[Options]) -> Check:
    """Assert the (d, d) covariance matrix of draws (n, d). An entry of 0 needs ``atol``."""
    return assert_agrees(expected, agreement.covariance_draws(draw), **options)


def assert_squared_bias(
    expected: ArrayLike, draw: Draw, *, truth: ArrayLike, **options: Unpack[Options]
) -> Check:
    """Assert (E[estimate] − truth)², where ``draw`` returns estimates of ``truth``.

    The tolerance is on the square. Declared ``bounds`` are on estimate − truth.
    """
    target = inputs.finite("truth", truth)

    def errors(rng: np.random.Generator, n: int) -> Array:
        estimates = drawn(draw, rng, n)
        return estimates - each("truth", target, estimates.shape[1:]).reshape(estimates.shape[1:])

    options["squared"] = True
    return assert_agrees(expected, errors, **options)


def assert_probability(expected: ArrayLike, event: Draw, **options: Unpack[Options]) -> Check:
    """Assert the chance of an event, where ``event(rng, n)`` returns n booleans.

    The range [0, 1] is declared, so the verdict holds however rare the event.
    """
    chances = inputs.finite("expected", expected)
    if ((chances < 0) | (chances > 1)).any():
        raise ValueError(f"A probability lies in [0, 1], but expected is {chances}.")

    def indicators(rng: np.random.Generator, n: int) -> Array:
        outcomes = drawn(event, rng, n)
        if ((outcomes != 0) & (outcomes != 1)).any():
            raise ValueError("event must return booleans; for other draws use assert_agrees.")
        return outcomes

    options["bounds"] = (0, 1)
    return assert_agrees(expected, indicators, **options)


def assert_same_mean(
    first: Draw, second: Draw, *, paired: bool = False, **options: Unpack[Options]
) -> Check:
    """Assert that two simulations have one mean, to within atol + rtol·|the mean of ``second``|.

    A pilot run on its own stream fixes that tolerance beforehand. With ``paired``, both get the
    same random numbers, and must give each draw the same share of them. Declarations are on
    the difference.
    """
    stream, replay, rest = _seeded(options, "same mean")
    count = inputs.whole("min_draws", rest.get("min_draws", MIN_DRAWS), least=2)
    scale = pilot_scale(second, stream.child("pilot").generator(), min(count, MIN_DRAWS))
    rtol, atol = (each(name, rest.pop(name, 0), np.shape(scale)) for name in ("rtol", "atol"))
    if min(rtol.min(), atol.min()) < 0:
        raise ValueError("rtol and atol must not be negative.")
    tolerance = (atol + rtol * np.ravel(scale)).reshape(np.shape(scale))
    differences = agreement.difference_draws(first, second, paired=paired)
    result = agreement.check(0, differences, atol=tolerance, rng=stream, **rest)
    return _settled(result, result.false_failure, replay, np.ravel(scale).tolist())


def assert_identity(
    expected: ArrayLike,
    computed: ArrayLike,
    *,
    condition: ArrayLike = 1.0,
    scale: ArrayLike | None = None,
) -> Check:
    """Assert that two numbers or arrays are equal but for rounding, as ``check_identity`` says."""
    return _settled(agreement.check_identity(expected, computed, condition=condition, scale=scale))


def _seeded(options: Options, subject: Any) -> tuple[Stream, str, dict[str, Any]]:
    """The assertion's stream, how to replay it, and the options that are left for ``check``."""
    rest: dict[str, Any] = dict(options)
    key, rng = rest.pop("key", None), rest.pop("rng", None)
    if rng is not None:
        stream = Stream.of(rng)
        if key is not None:
            raise ValueError("Give key or rng, not both: rng replaces the seed that key varies.")
        return stream, f"Replay with rng={stream if stream.path else stream.seed}.", rest
    stream = seeds.stream_for(key, subject)
    if ledger.runs:
        return stream, f"Replay with --bothways-seed={stream.seed}.", rest
    return stream, "The same call replays these draws; another key= gives new ones.", rest


def _settled(
    check: Check, false_failure: float = 0.0, replay: str = "", scales: list[float] | None = None
) -> Check:
    """Enter the check in the run's ledger, and raise unless it is verified."""
    if ledger.runs:
        run = ledger.runs[-1]
        records = _records(check, scales) if run.reporting else {}
        run.entries.append(
            ledger.Entry(
                verdict=check.verdict.value,
                draws=check.draws,
                false_failure=false_failure,
                records=records,
            )
        )
    if check.verdict is Verdict.VERIFIED:
        return check
    kind = Refuted if check.verdict is Verdict.REFUTED else Inconclusive
    failure = kind(f"{check.reason}\n{replay}".strip())
    failure.check = check
    raise failure


def _records(check: Check, scales: list[float] | None) -> dict[str, dict[str, Any]]:
    """Each quantity's record, by its position."""
    # Pydantic loads only in a run that writes a report.
    from bothways.results.document import CheckRecord

    positions = [str(list(at)) if at else "" for at in np.ndindex(np.shape(check.expected))]
    return {
        position: CheckRecord.of("", part, scales[index] if scales else None).model_dump(
            mode="json"
        )
        for index, (position, part) in enumerate(
            zip(positions, check.components or (check,), strict=True)
        )
    }
