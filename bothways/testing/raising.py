"""Turning a check into an assertion, which raises unless verified and has a seed that replays."""

import inspect
import re
import traceback
from collections import Counter
from collections.abc import Callable
from threading import get_ident
from typing import Any

from bothways.checks.horizons import slow_searches
from bothways.checks.laws.result import LawCheck
from bothways.checks.sequential import hurried
from bothways.results import Check, Verdict
from bothways.runner import Stream
from bothways.testing import ledger, seeds

__tracebackhide__ = True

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


def raising(check: Callable[..., Check]) -> Callable[..., Check]:
    """The assertion that goes with ``check``. It takes the same arguments, and ``key``."""
    signature = inspect.signature(check)
    first, seeded = next(iter(signature.parameters)), "rng" in signature.parameters

    def assertion(*arguments: Any, **options: Any) -> Check:
        replay = ""
        try:
            if seeded:
                subject = arguments[0] if arguments else options.get(first)
                options["rng"], replay = _stream(subject, options)
            with (
                hurried(ledger.runs[-1].patience if ledger.runs else None),
                slow_searches() as advice,
            ):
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

    name = check.__name__.replace("check", "assert") if "_" in check.__name__ else "assert_agrees"
    summary, _, rest = (check.__doc__ or "").partition("\n")
    rest = re.sub(rf"\bbw\.{check.__name__}\(", f"bw.testing.{name}(", rest)
    assertion.__name__ = assertion.__qualname__ = name
    assertion.__module__ = "bothways.testing"
    assertion.__doc__ = f"{summary}\n{_SEEDED if seeded else ''}{rest}"
    assertion.__signature__ = signature  # type: ignore[attr-defined]
    return assertion


def _stream(subject: Any, options: dict[str, Any]) -> tuple[Stream, str]:
    """The assertion's stream and how to replay it. It takes ``key`` out of the options."""
    key, rng = options.pop("key", None), options.get("rng")
    if rng is not None:
        stream = Stream.of(rng)
        if key is not None:
            raise ValueError("Give key or rng, not both: rng replaces the seed that key varies.")
        return stream, f"Replay with rng={stream if stream.path else stream.seed}."
    stream = seeds.stream_for(key, seeds.subject(subject, options.get("atol", 0)))
    setting = "--bothways-seed" if ledger.runs else "BOTHWAYS_SEED"
    return stream, f"Replay with {setting}={stream.seed}."


def _enter(outcome: Check | Exception, advice: list[str]) -> None:
    """Enter an assertion in the run's ledger, however it ended."""
    if not ledger.runs:
        return
    run = ledger.runs[-1]
    entry = ledger.Entry(
        verdict="raised",
        counts={"raised": 1},
        draws=0,
        false_failure=0,
        # The plugin withdraws this if the test fails. An error in another thread fails no test,
        # so there a pass does not show that the test allows for it.
        expected=not (isinstance(outcome, Check) and outcome) and get_ident() == run.thread,
        records=_records(outcome) if run.reporting else {},
        figure=None,
        advice=advice,
        parameters={},
    )
    if isinstance(outcome, Check):
        entry["verdict"], entry["draws"] = outcome.verdict.value, outcome.draws
        entry["counts"] = dict(Counter(p.verdict.value for p in outcome.components or [outcome]))
        entry["false_failure"] = outcome.false_failure
    if run.reporting and isinstance(outcome, LawCheck) and not outcome:
        entry["figure"] = {"caption": outcome.reason, "panels": [outcome.panel().model_dump()]}
    run.entries.append(entry)


def _records(outcome: Check | Exception) -> dict[str, dict[str, Any]]:
    """Each quantity's record, by its label or position in brackets."""
    # Pydantic loads only in a run that writes a report.
    from bothways.results.document import CheckRecord, Unjudged

    if isinstance(outcome, Exception):
        error = "".join(traceback.format_exception_only(outcome)).strip()
        return {"": CheckRecord.unjudged("", Unjudged.RAISED, error).model_dump(mode="json")}
    return {
        part.name and f"[{part.name.strip('[]')}]": CheckRecord.of("", part).model_dump(mode="json")
        for part in outcome.components or (outcome,)
    }
