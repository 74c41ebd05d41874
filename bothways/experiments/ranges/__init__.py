"""A formula over its whole range: one check for each condition, and one verdict on them all.

Each condition is an ordinary check, on a stream that is named by its values. So it keeps both
promises, and neither the other conditions nor the number of workers can change it. The whole is
verified only if every condition is, so a formula that is wrong anywhere passes at most 1 time in
1,000. A right one is refuted at most 1 time in 10⁹ for each condition.

``result`` holds the outcome, ``regions`` words where each verdict holds, and ``plots`` draws it.
Like the other checks, this needs only NumPy and SciPy until workers or a plot are asked for.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bothways as bw
from bothways import inputs, runner
from bothways.checks import Draw, sampling
from bothways.checks.laws.arguments import Density
from bothways.experiments.conditions import Condition, accepted, at, conditions_of
from bothways.experiments.ranges.result import RangeCheck
from bothways.results import Check
from bothways.runner import Seed, Stream, workers

MAX_CONDITIONS = 10_000
"""Chosen, not derived. That many default checks of the cheapest draws take several minutes."""


def check_over(
    formula: Any,
    draw: Callable[..., Any],
    conditions: Any,
    *,
    check: Callable[..., Check] | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    **options: Any,
) -> RangeCheck:
    """Judge a formula in each of many conditions, and say where it holds.

    Each condition is a check of its own, with both promises and its own random numbers. The limit
    of two minutes on a default search for rare events is for all of them together.

    Args:
        formula: A function of any of the conditions, or a constant. It gives a number, an array, a
            bound such as ``AtMost(0.05)``, or a law.
        draw: ``draw(rng, size, **condition)`` returns ``size`` independent draws. It need not take
            a factor that only the formula uses.
        conditions: A mapping of lists, which are crossed; or a list of mappings or a data frame.
            There may be up to 10,000.
        check: The kind of claim, such as ``bw.check_variance``. By default it is ``bw.check``, or
            ``bw.check_distribution`` for a law that has a cdf or a density.
        rng: A seed or a NumPy ``Generator``.
        jobs: The number of processes, or −1 for every core. The result does not depend on it.
        **options: Passed on to ``check``: the tolerances, budgets and declarations. Like the
            formula, each may be a function of the conditions, as in ``atol=lambda n: 0.1 / n``.

    Returns:
        The verdict on the whole and on each condition, with its table, plots and report.

    Example:
        >>> import bothways as bw
        >>> def largest(rng, size, n):
        ...     return rng.random((size, n)).max(axis=1)
        >>> found = bw.check_over(lambda n: 1 - 1 / n, largest, {"n": [2, 4, 16]}, atol=0.01, rng=0)
        >>> print(found.reason.splitlines()[1])
        It is verified for n = 16.
    """
    inputs.require_function("draw", draw, "rng, size, **condition")
    listed = conditions_of(conditions, MAX_CONDITIONS)
    for names in dict.fromkeys(tuple(each.labels) for each in listed):
        _require_parameters(draw, names, [formula, *options.values()])

    def draw_at(condition: Condition) -> Draw:
        return partial(draw, **_taken(draw, condition))

    return judge_range(formula, draw_at, listed, check, rng, jobs, options)


def _require_parameters(draw: Any, factors: Sequence[str], others: Sequence[Any]) -> None:
    """Require that ``draw`` can be called, and that it or one of the ``others`` uses each factor.

    A factor that is misspelt would leave a parameter at its default in every condition.
    """
    signature, passed = inspect.signature(draw), accepted(draw, factors)
    used = {name for each in filter(_is_function, others) for name in accepted(each, factors)}
    if unused := [name for name in factors if name not in used.union(passed)]:
        raise TypeError(f"Neither the formula nor draw{signature} takes {unused[0]!r}.")
    try:
        signature.bind("rng", "size", **dict.fromkeys(passed))
    except TypeError as error:
        call = ", ".join(["rng", "size", *(f"{name}=..." for name in passed)])
        raise TypeError(f"draw{signature} cannot be called as draw({call}): {error}.") from None


def _is_function(given: Any) -> bool:
    """SciPy's families of laws can be called too."""
    return callable(given) and not hasattr(given, "cdf")


def _taken(function: Callable[..., Any], condition: Condition) -> dict[str, Any]:
    return {name: condition.values[name] for name in accepted(function, condition.values)}


def _value(name: str, given: Any, condition: Condition) -> Any:
    """A formula's or an option's value in one condition."""
    if not _is_function(given):
        return given
    signature, values = inspect.signature(given), _taken(given, condition)
    try:
        signature.bind(**values)
    except TypeError as error:
        known = ", ".join(condition.values) or "none"
        raise TypeError(
            f"{name}{signature} must be a function of the conditions ({known}): {error}."
        ) from None
    return given(**values)


def _states_a_law(expected: Any) -> bool:
    parts = expected.values() if isinstance(expected, Mapping) else expected
    return any(
        callable(part) or hasattr(part, "cdf") or isinstance(part, Density)
        for part in (parts if isinstance(expected, Mapping | list | tuple) else [expected])
    )


@contextmanager
def _naming(condition: Condition) -> Iterator[None]:
    """An error in the block names the condition, and in its very message if it is a refusal."""
    try:
        yield
    except Exception as error:
        if type(error) in (ValueError, TypeError):
            error.args = (f"In the check{at(condition.labels)}: {error}",)
        else:
            error.add_note(f"Raised in the check{at(condition.labels)}.")
        raise


@dataclass(frozen=True)
class _Claim:
    """What is claimed in one condition. ``options`` have their values there."""

    condition: Condition
    expected: Any
    options: dict[str, Any]


@dataclass(frozen=True)
class _Judge:
    """Makes the check of any one condition, here or on a worker.

    ``timed`` says that the cost of the searches for rare events has been judged for the whole.
    """

    draw_at: Callable[[Condition], Draw]
    check: Callable[..., Check]
    stream: Stream
    timed: bool = False

    def __call__(self, claim: _Claim) -> Check:
        with workers.holding(sampling.deferred_searches, [] if self.timed else None):
            return self.judged(claim)

    def judged(self, claim: _Claim) -> Check:
        condition = claim.condition
        with _naming(condition):
            draw, rng = self.draw_at(condition), self.stream.child(condition.key)
            found = self.check(claim.expected, draw, rng=rng, **claim.options)
            if not isinstance(found, Check):
                raise TypeError(f"check must return a Check, not a {type(found).__name__}.")
        return found


def judge_range(
    formula: Any,
    draw_at: Callable[[Condition], Draw],
    conditions: Sequence[Condition],
    check: Callable[..., Check] | None,
    rng: Seed,
    jobs: int | None,
    options: Mapping[str, Any],
) -> RangeCheck:
    """``check_over``, given the draw function of each condition."""
    workers.check_jobs(jobs)
    claims = []
    # A formula that fails in the last condition must not wait for the draws of all the others.
    for condition in conditions:
        with _naming(condition):
            values = {name: _value(name, given, condition) for name, given in options.items()}
            claims.append(_Claim(condition, _value("formula", formula, condition), values))
    if check is None:
        check = bw.check_distribution if _states_a_law(claims[0].expected) else bw.check
    inputs.require_function("check", check, "expected, draw, *, rng")
    judge = _Judge(draw_at, check, Stream.of(rng))
    with ExitStack() as stack:
        if not (workers.at_work() or workers.watched()):
            with suppress(ImportError):  # A light install has no progress bar.
                stack.enter_context(workers.progress_bars(passing=True))
        judge = replace(judge, timed=_require_affordable(judge, claims, jobs))
        found = _shared_out(judge, claims, jobs)
    return RangeCheck.of(conditions, found, judge.stream.seed, partial(_value, "formula", formula))


def _require_affordable(judge: _Judge, claims: Sequence[_Claim], jobs: int | None) -> bool:
    """Refuse searches for rare events that would take too long in all. Say if there are any.

    The first condition's check is begun, to see whether it searches and how far. It is timed alone
    before all are, since very slow draws could not even be timed in every condition.
    """
    searches: list[Any] = []
    with workers.holding(sampling.deferred_searches, searches), workers.alone():
        workers.first_result(partial(judge.judged, claims[0]))
    if not searches:
        return False
    (first, length, batch), rng = searches[0], judge.stream.child("timing").generator()
    draws, jobs = [judge.draw_at(claim.condition) for claim in claims], workers.job_count(jobs)
    with _naming(claims[0].condition):
        sampling.require_affordable(first, length, batch, jobs)
    try:
        sampling.require_affordable(lambda n: [each(rng, n) for each in draws], length, batch, jobs)
    except ValueError as error:
        together = f"The {len(draws):,} conditions count together, and a draw here is one in each."
        raise ValueError(f"{together} {error}") from None
    return True


def _shared_out(judge: _Judge, claims: Sequence[_Claim], jobs: int | None) -> list[Check]:
    """Each condition's check, in order."""
    if workers.at_work() or not (workers.dask_client() or workers.job_count(jobs) > 1):
        label = None if workers.at_work() else "Conditions"
        return list(runner.run(judge, claims, label=label, jobs=None if label is None else 1))

    # On the pool, the last conditions share their chunks with the workers that have finished. A
    # worker is compared with the caller on the first chunk of each condition.
    def work(item: tuple[int, _Claim]) -> tuple[int, Check, Any]:
        return item[0], *workers.with_first_result(partial(judge, item[1]))

    def agrees(result: tuple[int, Check, Any]) -> bool:
        with workers.alone():
            own = partial(workers.first_result, partial(judge, claims[result[0]]))
            return result[2] is None or workers.agrees(result[2], own)

    def keep(result: tuple[int, Check, Any]) -> None:
        found[result[0]] = result[1]
        runner.progress("Conditions", len(found), len(claims))

    def lost(item: tuple[int, _Claim], death: ChildProcessError) -> None:
        with _naming(item[1].condition):
            raise death

    found: dict[int, Check] = {}
    supply = partial(next, enumerate(claims), None)
    runner.feed(work, supply, keep, jobs=jobs, lost=lost, agrees=agrees)
    return [found[index] for index in range(len(claims))]
