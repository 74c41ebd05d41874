"""Each check as an assertion, which raises unless verified and has a seed that replays."""

import dataclasses
import inspect
import math
import re
import sys
import threading
import traceback
import unittest
from collections import Counter
from collections.abc import Callable, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

import bothways as bw
from bothways.checks.draws import one_at_a_time as one_at_a_time
from bothways.checks.sampling import slow_searches
from bothways.checks.sequential import limited_to
from bothways.inputs import as_numpy, real_parts
from bothways.results import Check, Verdict
from bothways.runner import Stream
from bothways.testing import Entry, ledgers, run_seed

__tracebackhide__ = True

SEEDING_VALUES = 1000

_SEEDED = """
    It raises ``Refuted`` or ``Inconclusive`` unless the claim is verified. Unless ``rng`` is given,
    the seed comes from ``--bothways-seed`` or ``BOTHWAYS_SEED``, the test's name, the first
    argument and the keyword ``key``. So every run sees the same draws, Hypothesis's shrinking and
    replay included.
"""


class NotVerified(AssertionError):
    """A failed assertion, with its ``check``."""

    check: Check


class Refuted(NotVerified):
    """What an assertion raises when its claim is off by more than the tolerance.

    Attributes:
        check: The ``Check``, with the estimate and the reason.

    Example:
        >>> from bothways.testing import Refuted, assert_agrees
        >>> try:
        ...     assert_agrees(0.6, lambda rng, n: rng.random(n), rtol=0.01)
        ... except Refuted as failure:
        ...     print(round(failure.check.estimate.value, 1))
        0.5
    """


class Inconclusive(NotVerified):
    """What an assertion raises when the draws run out before its claim is shown right or wrong.

    Attributes:
        check: The ``Check``, whose reason says what would settle it.

    Example:
        >>> from bothways.testing import Inconclusive, assert_agrees
        >>> try:
        ...     assert_agrees(0.5, lambda rng, n: rng.random(n), atol=1e-6, max_draws=2**14)
        ... except Inconclusive as failure:
        ...     print(failure.check.draws)
        16384
    """


def _assertion_for(check: Callable[..., Check]) -> Callable[..., Check]:
    """The assertion that goes with ``check``. It takes the same arguments, and ``key``."""
    signature = inspect.signature(check)
    first, seeded = next(iter(signature.parameters)), "rng" in signature.parameters

    def assertion(*arguments: Any, **options: Any) -> Check:
        replay, draw_limit = "", ledgers[-1].draw_limit if ledgers else None
        try:
            if seeded:
                subject = arguments[0] if arguments else options.get(first)
                options["rng"], replay = _stream(subject, options)
            with limited_to(draw_limit), slow_searches() as advice:
                result = check(*arguments, **options)
        except Exception as error:
            _enter(error, [])
            raise
        _enter(result, advice)
        if result.verdict is Verdict.VERIFIED:
            return result
        kind = Refuted if result.verdict is Verdict.REFUTED else Inconclusive
        failure = kind(f"{result.reason}\n{replay}".strip())
        failure.check = result
        raise failure

    # The assertion takes over the check's documentation, with an example that calls the assertion.
    name = check.__name__.replace("check", "assert") if "_" in check.__name__ else "assert_agrees"
    summary, _, rest = (check.__doc__ or "").partition("\n")
    rest = re.sub(rf"\bbw\.{check.__name__}\(", f"bw.testing.{name}(", rest)
    assertion.__name__ = assertion.__qualname__ = name
    assertion.__module__ = "bothways.testing"
    assertion.__doc__ = f"{summary}\n{_SEEDED if seeded else ''}{rest}"
    assertion.__signature__ = signature  # type: ignore[attr-defined]
    return assertion


assert_agrees = _assertion_for(bw.check)
assert_covariance = _assertion_for(bw.check_covariance)
assert_identity = _assertion_for(bw.check_identity)
assert_probability = _assertion_for(bw.check_probability)
assert_same_mean = _assertion_for(bw.check_same_mean)
assert_squared_bias = _assertion_for(bw.check_squared_bias)
assert_variance = _assertion_for(bw.check_variance)
assert_distribution = _assertion_for(bw.check_distribution)
assert_p_values = _assertion_for(bw.check_p_values)
assert_same_distribution = _assertion_for(bw.check_same_distribution)
assert_invariant = _assertion_for(bw.check_invariant)
assert_calibrated = _assertion_for(bw.check_calibrated)
assert_quantile = _assertion_for(bw.check_quantile)
assert_ratio = _assertion_for(bw.check_ratio)
assert_correlation = _assertion_for(bw.check_correlation)
assert_over = _assertion_for(bw.check_over)


# The seed


def _stream(subject: Any, options: dict[str, Any]) -> tuple[Stream, str]:
    """The assertion's stream and how to replay it. It takes ``key`` out of the options.

    The stream follows from what the assertion says, and never from the order of the calls. So a
    test has the same draws alone, in a shuffled suite, on any worker and in Hypothesis's replay.
    """
    key, rng = options.pop("key", None), options.get("rng")
    if rng is not None:
        stream = Stream.of(rng)
        if key is not None:
            raise ValueError("Give key or rng, not both: rng replaces the seed that key varies.")
        return stream, f"Replay with rng={stream if stream.path else stream.seed}."
    if ledgers:
        seed, test, setting = ledgers[-1].seed, ledgers[-1].test, "--bothways-seed"
    else:
        seed, test, setting = run_seed(), _unittest_name(), "BOTHWAYS_SEED"
    claim = [_without_rounding(subject, options.get("atol", 0))]
    stream = Stream(seed).child(test, _canonical(key), _canonical(claim))
    return stream, f"Replay with {setting}={seed}."


def _unittest_name() -> str:
    """The test that unittest is running, if any, named as the plugin names it.

    So a test has the same draws under either runner. unittest has no hook that tells, but its
    ``TestCase.run`` is on the stack: of this thread, or of the main one if the test started this.
    """
    frames = sys._current_frames()
    for thread in (threading.current_thread(), threading.main_thread()):
        for frame, _ in traceback.walk_stack(frames.get(thread.ident or 0)):
            if frame.f_code is unittest.TestCase.run.__code__:
                case = frame.f_locals["self"]
                file = Path(getattr(sys.modules.get(case.__module__), "__file__", None) or "").name
                return "::".join([file, type(case).__name__, case.id().rpartition(".")[2]])
    return ""


def _without_rounding(expected: Any, atol: Any) -> Any:
    """What is expected, with 0 for each number that is only the rounding error of a zero.

    It may be a million stored draws, so only its first ``SEEDING_VALUES`` count.
    """
    try:
        values, tolerance = np.broadcast_arrays(
            *(real_parts(as_numpy(each)).astype(float) for each in (expected, atol))
        )
    except (TypeError, ValueError):
        return expected
    return np.where(np.abs(values) < 1e-6 * tolerance, 0, values).ravel()[:SEEDING_VALUES].tolist()


def _canonical(value: Any) -> str:
    """Text that is the same in any process and on any machine."""
    match value:
        case np.ndarray() | np.generic():
            return _canonical(value.tolist())
        case float() if math.isfinite(value):
            # The last bits of a computed number differ from one BLAS to another.
            mantissa, exponent = math.frexp(value)
            return repr(float(np.float32(mantissa)) * 2.0 ** (exponent - 1) + 0.0)
        case list() | tuple():
            return f"[{','.join(map(_canonical, value))}]"
        case Mapping():
            return _canonical(sorted(map(_canonical, value.items())))
        case Set():
            return _canonical(sorted(map(_canonical, value)))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, part.name) for part in dataclasses.fields(value)]
        return type(value).__name__ + _canonical(parts)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


# The outcome, for the pytest plugin


def _enter(outcome: Check | Exception, advice: list[str]) -> None:
    """Enter an assertion in the run's ledger, however it ended."""
    if not ledgers:
        return
    run = ledgers[-1]
    # The plugin withdraws ``expected`` if the test fails. An error in another thread fails no test,
    # so there a pass does not show that the test allows for it.
    in_test_thread = threading.get_ident() == run.thread
    entry = Entry(
        verdict="raised",
        counts={"raised": 1},
        draws=0,
        false_failure=0,
        expected=not (isinstance(outcome, Check) and outcome) and in_test_thread,
        records=_records(outcome) if run.reporting else {},
        figure=None,
        advice=advice,
        parameters={},
    )
    if isinstance(outcome, Check):
        entry["verdict"], entry["draws"] = outcome.verdict.value, outcome.draws
        entry["counts"] = dict(Counter(p.verdict.value for p in outcome.components or [outcome]))
        entry["false_failure"] = outcome.false_failure
    if run.reporting and isinstance(outcome, bw.LawCheck | bw.RangeCheck) and not outcome:
        panels = drawn if isinstance(drawn := outcome.panel(), list) else [drawn]
        entry["figure"] = {"caption": outcome.reason, "panels": [p.model_dump() for p in panels]}
    run.entries.append(entry)


def _records(outcome: Check | Exception) -> dict[str, dict[str, Any]]:
    """Each quantity's record, by its label or position in brackets."""
    # Pydantic loads only in a run that writes a report.
    from bothways.results.document import CheckRecord, Unjudged

    if isinstance(outcome, Exception):
        error = "".join(traceback.format_exception_only(outcome)).strip()
        return {"": CheckRecord.unjudged("", Unjudged.RAISED, error).model_dump(mode="json")}
    return {
        _bracketed(part.name): CheckRecord.of("", part).model_dump(mode="json")
        for part in outcome.components or (outcome,)
    }


def _bracketed(name: str) -> str:
    """A position has its brackets already, and a lone quantity has no name."""
    return name if not name or (name[0], name[-1]) == ("[", "]") else f"[{name}]"
