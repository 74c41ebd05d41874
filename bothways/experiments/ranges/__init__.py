"""A formula over its whole range: one check for each condition, and one verdict on them all.

Each condition is an ordinary check, on a stream that is named by its values. So it keeps both
promises, and neither the other conditions nor the number of workers can change it. The whole is
verified only if every condition is, so a formula that is wrong anywhere passes at most 1 time in
1,000. A right one is refuted at most 1 time in 10⁹ for each condition.

``result`` holds the outcome, ``regions`` words where each verdict holds, and ``plots`` draws it.
Like the other checks, this needs only NumPy and SciPy until workers or a plot are asked for.
"""

import inspect
import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bothways as bw
from bothways import inputs, runner
from bothways.checks import Draw, sampling
from bothways.checks.laws.arguments import Density
from bothways.experiments.conditions import (
    Condition,
    accepted,
    at,
    conditions_of,
    copier,
    require_call,
    shown,
)
from bothways.experiments.ranges.result import RangeCheck
from bothways.results import Check
from bothways.runner import Seed, Stream, workers

MAX_CONDITIONS = 10_000
"""Chosen, not derived. That many default checks of the cheapest draws take several minutes."""

TIMED_CONDITIONS = 16
"""The cost of a longer range is judged from this many of its conditions, evenly spread."""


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
            bound such as ``AtMost(0.05)``, or a law. It is None for ``check_p_values``.
        draw: ``draw(rng, size, **condition)`` returns ``size`` independent draws. It need not take
            a factor that only the formula uses.
        conditions: A mapping of lists, which are crossed; or a list of mappings or a data frame.
            There may be up to 10,000.
        check: The kind of claim, such as ``bw.check_variance``. By default it is ``bw.check``, or
            ``bw.check_distribution`` for a law that has a cdf or a density. A vector or a dict of
            chances is taken for means, unless you give that check.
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
        >>> found = bw.check_over(lambda n: n / (n + 1), largest, {"n": [2, 4]}, atol=0.01, rng=0)
        >>> found.to_frame().verdict.tolist()
        ['verified', 'verified']
    """
    inputs.require_function("draw", draw, "rng, size, **condition")
    listed = conditions_of(conditions, MAX_CONDITIONS, reserved=["rng"])
    for names in dict.fromkeys(tuple(each.labels) for each in listed):
        _require_parameters(draw, names, [formula, *options.values()])

    def draw_at(condition: Condition) -> Draw:
        values = _fresh(condition, accepted(draw, condition.values))
        if all(isinstance(value, Hashable) for value in values.values()):
            return partial(draw, **values)  # A short check makes a call for each draw.
        return lambda rng, size: draw(rng, size, **_fresh(condition, values))

    return judge_range(formula, draw_at, listed, check, rng, jobs, options)


def _require_parameters(draw: Any, factors: Sequence[str], others: Sequence[Any]) -> None:
    """Require that ``draw`` can be called, and that it or one of the ``others`` uses each factor.

    A factor that is misspelt would leave a parameter at its default in every condition.
    """
    signature, passed = inspect.signature(draw), accepted(draw, factors)
    used = {name for each in filter(_is_function, others) for name in accepted(each, factors)}
    if unused := [name for name in factors if name not in used.union(passed)]:
        raise TypeError(f"Neither the formula nor draw{signature} takes {unused[0]!r}.")
    require_call("draw", draw, ["rng", "size"], passed)


def _is_function(given: Any) -> bool:
    """SciPy's families of laws can be called too."""
    return callable(given) and not hasattr(given, "cdf")


def _fresh(condition: Condition, names: Collection[str]) -> dict[str, Any]:
    """The values for one call. Data are copied, or an edit would reach other calls' conditions."""
    values = {name: condition.values[name] for name in names}
    copiers = {name: copier(v) for name, v in values.items() if not isinstance(v, Hashable)}
    return values | {name: copy() for name, copy in copiers.items() if copy}


def _value(name: str, given: Any, condition: Condition) -> Any:
    """A formula's or an option's value in one condition."""
    if not _is_function(given):
        return given
    signature = inspect.signature(given)
    values = _fresh(condition, accepted(given, condition.values))
    try:
        signature.bind(**values)
    except TypeError as error:
        known = ", ".join(condition.values) or "none"
        raise TypeError(
            f"{name}{signature} must be a function of the conditions ({known}): {error}. If it "
            "is itself a cdf or a sampler, have a function return it, as in lambda: cdf."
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
    """An error in the block names the condition, and in its very message if that is plain text."""
    try:
        yield
    except Exception as error:
        if list(map(type, error.args)) == [str] and error.args[0] == str(error):
            error.args = (f"In the check{at(condition.labels)}: {error}",)
        else:
            error.add_note(f"Raised in the check{at(condition.labels)}.")
        raise


@dataclass(frozen=True)
class _Claim:
    """What is claimed in one condition. ``expected`` holds the formula's value, if there is one."""

    condition: Condition
    expected: tuple[Any, ...]
    options: dict[str, Any]


@dataclass(frozen=True)
class _Judge:
    """Makes the check of any one condition, here or on a worker.

    ``timing`` is told of a check's default draws. Without it, the check times them itself.
    """

    draw_at: Callable[[Condition], Draw]
    check: Callable[..., Check]
    stream: Stream
    timing: Callable[[sampling.DefaultDraws], None] | None = None

    def __call__(self, claim: _Claim, run: Callable[[Any], Any] = operator.call) -> Any:
        """The claim's check. Or ``run`` makes it, and may watch or stop it at its first chunk."""
        condition, rng = claim.condition, self.stream.child(claim.condition.key)
        with _naming(condition), workers.holding(sampling.deferred_timing, self.timing):
            draw = self.draw_at(condition)
            return run(partial(self.check, *claim.expected, draw, rng=rng, **claim.options))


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
    conditions, claims = _plainly_named(conditions), []
    # A formula that fails in the last condition must not wait for the draws of all the others.
    for condition in conditions:
        with _naming(condition):
            values = {name: _value(name, given, condition) for name, given in options.items()}
            expected = () if formula is None else (_value("formula", formula, condition),)
            claims.append(_Claim(condition, expected, values))
    if check is None:
        check = bw.check_distribution if any(map(_states_a_law, claims[0].expected)) else bw.check
    inputs.require_function("check", check, "expected, draw, *, rng")
    judge = _Judge(draw_at, check, Stream.of(rng))
    with ExitStack() as stack:
        if not (workers.at_work() or workers.watched()):
            with suppress(ImportError):  # A light install has no progress bar.
                stack.enter_context(workers.progress_bars(passing=True))
        if _timed_whole(judge, claims, any(map(_is_function, options.values())), jobs):
            judge = replace(judge, timing=lambda planned: None)
        found = _shared_out(judge, claims, jobs)
    if not isinstance(found[0], Check):
        raise TypeError(f"check must return a Check, not a {type(found[0]).__name__}.")
    return RangeCheck.of(conditions, found, judge.stream, partial(_value, "formula", formula))


def _plainly_named(conditions: Sequence[Condition]) -> list[Condition]:
    """The conditions, with None for a data frame's gaps. No two values may look like one."""
    named = [
        replace(each, labels={name: v if v == v else None for name, v in each.labels.items()})
        for each in conditions
    ]
    factors = {name for each in named for name in each.labels}
    rows = [[(name, each.labels.get(name)) for name in factors] for each in named]
    # Python takes True for 1, a table writes "1" as 1, and a factor that is left out shows as None.
    looks = {(name, label, shown(label)) for row in rows for name, label in row}
    alike = [len({look[:2] for look in looks}), len({look[::2] for look in looks})]
    if min(alike) < len(looks) or len(set(map(tuple, rows))) < len(rows):
        raise ValueError(
            "Two values of a factor are equal or look alike, as True, 1 and '1' do. Name them with "
            'a mapping, as in {"k": {"text": "1", "number": 1}}.'
        )
    return named


def _timed_whole(judge: _Judge, claims: Sequence[_Claim], varied: bool, jobs: int | None) -> bool:
    """Refuse default draws that would take too long in all. Say if every condition was timed.

    A check is begun and stopped, to learn how many such draws it takes. Unless the options are
    ``varied``, a first condition that takes none speaks for the rest. One condition is timed before
    the others are, since very slow draws could not even be timed in each.
    """
    sample, planned = claims[:: math.ceil(len(claims) / TIMED_CONDITIONS)], []
    begin, jobs = replace(judge, timing=workers.offer_first_result), workers.job_count(jobs)
    with workers.alone():
        for claim in sample:
            if isinstance(first := begin(claim, workers.first_result), sampling.DefaultDraws):
                planned.append((claim.condition, first))
            elif not (planned or varied):
                break
    if not planned:
        return False
    condition, first = planned[0]
    together = first._replace(call=lambda n: [each.call(n) for _, each in planned])
    for draws, share, preface in (
        (first, 1, f"These times are for the one check{at(condition.labels)}."),
        (together, len(sample) / len(claims), "A draw here is one in each of the conditions."),
    ):
        try:
            sampling.require_affordable(draws, jobs, share)
        except ValueError as error:
            raise ValueError(f"{error} {preface}") from None
    return len(sample) == len(claims)


def _shared_out(judge: _Judge, claims: Sequence[_Claim], jobs: int | None) -> list[Check]:
    """Each condition's check, in order."""
    if workers.at_work():
        return list(runner.run(judge, claims))
    if not (workers.dask_client() or workers.job_count(jobs) > 1):
        return list(runner.run(judge, claims, jobs=1, label="Conditions"))

    # On the pool, the last conditions share their chunks with the workers that have finished. A
    # worker is compared with the caller on the first chunk of each condition.
    def work(item: tuple[int, _Claim]) -> tuple[int, Check, Any]:
        check, first_chunk = judge(item[1], workers.with_first_result)
        return item[0], check, first_chunk

    def agrees(result: tuple[int, Check, Any]) -> bool:
        with workers.alone():
            own = partial(judge, claims[result[0]], workers.first_result)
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
