"""An experiment: how its data are made, its methods, its conditions and the truth.

It can be run, which gives every measure with an error bar, or drawn from, which gives one measure
to a check for a verdict.
"""

import inspect
import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sized
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from bothways import inputs, runner
from bothways.checks.draws import Draw
from bothways.experiments.conditions import (
    Condition,
    conditions_of,
    factors_of,
    matching,
    only_match,
)
from bothways.experiments.dry_run import FIRST_TRIES, dry_run
from bothways.experiments.measures import MEASURES, Rows, checked_level, require_measure
from bothways.experiments.outputs import KeySet, Outputs, Truth, require_same_keys
from bothways.experiments.replications import Method, Replay, Replicator, blame
from bothways.experiments.running import PILOT, RunInProgress
from bothways.experiments.runs import ExperimentRun
from bothways.experiments.store import seed_for, store_in
from bothways.runner import Seed, Stream, workers
from bothways.runner.fingerprints import reachable

NO_CAP = 10**18

MAX_TRIES_FOR_A_DRAW = 1000
"""With ``failures="skip"``, a method that fails this many times for each draw is given up."""

MAX_TRIES_FOR_KEYS = 10_000
"""A method that works once in 1,000 replications is missed in this many with a chance of e⁻¹⁰."""

NOT_MEANS = {
    "empirical_se": 'Check its square, with check_variance and draw("estimate", ...)',
    "rmse": 'Check its square, with draw("mse", ...)',
    "median_bias": 'Check the 0.5-quantile of draw("bias", ...), with check_quantile',
    "median_absolute_error": 'Give check_quantile the absolute values of draw("bias", ...)',
    "model_se": 'Square the draws of draw("se", ...), and check its square',
    "se_error": 'Check the variance of draw("estimate", ...), and the squares of draw("se", ...)',
    "bias_eliminated_coverage": 'Check "coverage", with the mean estimate as the truth',
    "relative_precision": 'Check the variance of each method\'s draw("estimate", ...)',
}
"""The measures that cannot be drawn, each with what to do in its place."""


class Experiment:
    """A simulation study: every method, in every condition, on the same simulated data.

    Args:
        generate: ``generate(rng, **condition)`` returns one data set, of any kind.
        methods: Functions by name. Each takes the data, and ``rng`` or a condition's value if it
            has a parameter of that name. It returns an estimate, or numbers by name: ``estimate``,
            ``se``, ``df``, ``low``, ``high`` and ``p`` are understood, and any other is averaged.
        conditions: A mapping of lists, which are crossed; or a list of mappings or a data frame.
        truth: The true value, or a function of the condition that gives it. For several estimands
            the value is a mapping or a list. It is found anew by each ``run`` and ``draw``.
        batched: Whether ``generate(rng, size, **condition)`` and the methods work on many
            replications at once, along the first axis.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> experiment = bw.Experiment(
        ...     lambda rng, n: rng.exponential(size=n),
        ...     methods={"mean": np.mean, "median": np.median},
        ...     conditions={"n": [10, 40]},
        ...     truth=1,
        ... )
        >>> experiment.run(200, rng=0).estimates.shape
        (800, 6)
    """

    def __init__(
        self,
        generate: Callable[..., Any],
        methods: Mapping[str, Callable[..., Any]],
        conditions: Any = None,
        truth: Any = None,
        *,
        batched: bool = False,
    ) -> None:
        inputs.require_function("generate", generate)
        if not (isinstance(methods, Mapping) and methods):
            raise TypeError('methods must map names to functions, as in {"mean": np.mean}.')
        self._generate, self._truth, self._batched = generate, truth, bool(batched)
        self._conditions = conditions_of(conditions)
        self._factors = factors_of(self.conditions)
        self._methods = [Method.of(*each, self._factors) for each in methods.items()]
        for names in dict.fromkeys(map(tuple, self.conditions)):
            self._require_parameters(names)

    @property
    def methods(self) -> Mapping[str, Callable[..., Any]]:
        """The functions by name. To change them, make a new experiment."""
        return MappingProxyType({method.name: method.function for method in self._methods})

    @property
    def conditions(self) -> list[dict[str, Any]]:
        """Each condition's values by name, as tables show them."""
        return [dict(condition.labels) for condition in self._conditions]

    def __repr__(self) -> str:
        return f"<Experiment: {', '.join(self.methods)} in {len(self.conditions):,} condition(s)>"

    def run(
        self,
        replications: int | None = None,
        *,
        precision: Mapping[str, float] | None = None,
        rng: Seed = None,
        jobs: int | None = None,
        store: str | os.PathLike[str] | None = None,
        level: float = 0.95,
    ) -> ExperimentRun:
        """Run every method on the same replications of every condition.

        Args:
            replications: How many each condition gets; with ``precision``, the most.
            precision: The Monte Carlo standard error wanted of some measures, as in
                ``{"coverage": 0.002}``. Each condition gets the replications that it needs.
            rng: A seed or a NumPy ``Generator``.
            jobs: The number of processes, or −1 for every core. The result does not depend on it.
            store: A folder in which finished work is kept, and from which a later run goes on.
            level: The level of the intervals and tests to which ``precision`` refers.

        Returns:
            The estimates, with their performance, plots and report.
        """
        if replications is None and precision is None:
            raise TypeError('Give a number of replications, or precision={"coverage": 0.002}.')
        most = NO_CAP if replications is None else replications
        most = inputs.whole("replications", most, least=2)
        targets, level = _targets(precision), checked_level(level)
        workers.check_jobs(jobs)
        kept = None if store is None else store_in(store)
        seed = seed_for(rng, kept)
        replicators = self._replicators(self._conditions, seed)
        with ExitStack() as stack:
            # Within a study, the workers and the progress bars are the study's.
            if not workers.at_work():
                stack.enter_context(runner.shared_pool(jobs, preload=[RunInProgress.__module__]))
                if not workers.watched():
                    stack.enter_context(workers.progress_bars(passing=True))
            work = RunInProgress(replicators, min(PILOT, most) if targets else most, jobs, kept)
            if work.store:
                work.recall(work.store, most)
                stack.callback(work.store.close)
            if targets:
                work.reach(targets, most, level)
            else:
                work.extend([most] * len(replicators), "Fits")
            replay = Replay(replicators)
        run = ExperimentRun(self.conditions, list(work.outputs()), seed.seed, work.notes)
        vars(run)["_replay"] = replay
        return run

    def draw(
        self,
        measure: str,
        method: str,
        /,
        *,
        estimand: str | int | None = None,
        level: float = 0.95,
        failures: str | float = "raise",
        **condition: Any,
    ) -> Draw:
        """A draw function for any check, whose mean is a measure of one method in one condition.

        Args:
            measure: One that is a mean, such as "bias", "mse", "coverage" or "rejection"; or an
                output of the method, such as "estimate" or "p".
            method: The method's name.
            estimand: Which one, if there are several.
            level: That of the intervals and tests.
            failures: What becomes of a failed fit. By default it raises, and there is no verdict.
                With "skip", the claim is about the fits that work. A number stands for the draw.
            **condition: Enough values to pick a condition, or all those of a new one.

        Returns:
            A function ``draw(rng, n)`` that runs n fresh replications.
        """
        if method not in self.methods:
            raise ValueError(f"There is no method {method!r}. They are: {', '.join(self.methods)}.")
        if matching(self.conditions, condition) or len(condition) < len(self._factors):
            wanted = self._conditions[only_match(self.conditions, condition)]
        else:
            (wanted,) = conditions_of([condition])
        # A method may always fail in the wanted condition, and show its keys only in the others.
        tried = list(dict.fromkeys([wanted, *self._conditions[:FIRST_TRIES]]))
        replicators = [each.only(method) for each in self._replicators(tried, Stream(0))]
        with workers.alone():
            known, _ = dry_run(replicators, FIRST_TRIES, lambda note: None)
            keys = known.get(method) or _rare_keys(replicators[0])
        name = None if estimand is None else str(estimand)
        return MeasureDraws(replicators[0], keys, measure, name, checked_level(level), failures)

    def _replicators(self, conditions: list[Condition], seed: Stream) -> list[Replicator]:
        """One for each condition. The truth is found anew, as what it reads may have changed."""
        known = cache(partial(reachable, (self._generate, self._methods, self._truth)))

        def needs_copy(value: Any) -> bool:
            # Code that can also reach a value by another name may ask `model is LINEAR`, or look
            # it up in a dict. So it gets the value itself, unless that is a container of data.
            is_data = isinstance(value, Sized) and not isinstance(value, Hashable)
            return is_data or not (isinstance(value, int | float | str) or id(value) in known())

        def replicator(condition: Condition) -> Replicator:
            copied = [name for name, value in condition.values.items() if needs_copy(value)]
            made = Replicator(self._generate, self._methods, condition, self._batched, seed, copied)
            if not callable(self._truth):
                return replace(made, truth=Truth.of(self._truth, ""))
            try:
                truth = self._truth(**made.values(_accepted(self._truth, condition.values)))
            except (Exception, SystemExit) as error:
                blame(error, "truth", made.where)
            return replace(made, truth=Truth.of(truth, made.where))

        return list(map(replicator, conditions))

    def _require_parameters(self, names: tuple[str, ...]) -> None:
        """Require that ``generate`` and the methods can be called with the factors ``names``."""
        leading = ["rng", "size"] if self._batched else ["rng"]
        signature = inspect.signature(self._generate)
        try:
            signature.bind(*leading, **dict.fromkeys(names))
        except TypeError as error:
            extra = set(names) - set(_accepted(self._generate, names))
            why = f"it does not take the condition {min(extra)!r}" if extra else error
            call = ", ".join([*leading, *(f"{name}=..." for name in names)])
            message = f"generate{signature} cannot be called as generate({call}): {why}."
            raise TypeError(message) from None
        for each in self._methods:
            for name in set(each.factors) - set(names):
                raise TypeError(f"The method {each.name!r} needs {name}, which a condition lacks.")


def _accepted(function: Callable[..., Any], names: Collection[str]) -> Collection[str]:
    """Those of the ``names`` that ``function`` accepts as keywords."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in names if takes_any or name in parameters]


def _targets(precision: Any) -> dict[str, float]:
    if precision is not None and not (isinstance(precision, Mapping) and precision):
        raise TypeError(
            'precision must give a standard error for a measure, as in {"coverage": 0.002}.'
        )
    given = (precision or {}).items()
    return {name: inputs.real(f"The precision of {name}", se, above=0) for name, se in given}


def _rare_keys(replicator: Replicator) -> KeySet:
    """The keys of a method that seldom works, or those of its failures if it is never seen to."""
    for start in range(0, MAX_TRIES_FOR_KEYS, step := max(replicator.batch_size, FIRST_TRIES)):
        (chunk,) = replicator.run(start, start + step).values()
        if chunk.key_sets:
            return chunk.key_sets[0]
    return tuple(chunk.keys)


@dataclass(frozen=True, eq=False)
class MeasureDraws:
    """What ``Experiment.draw`` returns. A call runs n fresh replications of one method.

    A check needs draws that are independent and have one law, however many it asks for at a time.
    So they come from the call's ``rng`` alone, and what counts as a failed fit is settled first.
    """

    replicator: Replicator
    keys: KeySet
    measure: str
    estimand: str | None
    level: float
    failures: Any

    horizon_draws: ClassVar[int] = 2**14
    """A replication is costly, so a check looks for rare events no further than this."""

    def __post_init__(self) -> None:
        if self.failures not in ("raise", "skip", True, False):
            inputs.real('failures (or else "raise" or "skip")', self.failures)
        if (name := self.measure) in self._pilot.values:
            return
        if name in NOT_MEANS:
            raise ValueError(
                f"{name} is not a mean over replications, so it has no draws. {NOT_MEANS[name]}."
            )
        require_measure(name, [self._pilot])
        if name in ("bias", "relative_bias", "mse", "coverage") and np.isnan(self._pilot.truth):
            raise ValueError(f"{name} needs the true value. Give the experiment a truth.")

    def __call__(self, rng: Generator, n: int) -> Any:
        outputs, draws = self._drawn(rng, n)
        if len(draws) < n and self.failures == "raise":
            extra = outputs.is_extra(self.measure)
            what = f"has no {self.measure}" if extra else "failed"
            why = "" if extra else f" ({next(iter(outputs.errors))})"
            raise ValueError(
                f"{self._who} {what} in {n - len(draws):,} of {n:,} replications{why}. Say what "
                'the claim makes of those: failures="skip" leaves them out, as the run\'s table '
                "does, and a value, as in failures=False, stands for each of them."
            )
        if len(draws) < n and self.failures != "skip":
            binary = draws.dtype == bool and self.failures in (0, 1)
            filled = np.full(n, self.failures, dtype=bool if binary else float)
            filled[outputs.usable(self.measure)] = draws
            return filled
        tries = n
        while len(draws) < n:
            if tries > MAX_TRIES_FOR_A_DRAW * (len(draws) + 1):
                raise ValueError(f"{self._who} worked in {len(draws):,} of {tries:,} tries.")
            # A few more than should give the rest, at the rate at which fits have worked so far.
            more = min(n, (n - len(draws)) * tries // (len(draws) + 1) + 8)
            draws, tries = np.concatenate([draws, self._drawn(rng, more)[1]]), tries + more
        return draws[:n]

    @property
    def _who(self) -> str:
        return f"The method {self.replicator.methods[0].name!r}{self.replicator.where}"

    def _drawn(self, rng: Generator, n: int) -> tuple[Outputs, Any]:
        """The outputs of n replications, and the measure's term for each that is usable."""
        outputs = self._outputs(Stream.of(rng), n, self._pilot.values)
        rows = Rows.of(outputs, self.measure, self.level)
        given = self.measure in outputs.values
        terms = rows[self.measure] if given else MEASURES[self.measure].terms(rows)
        if self.measure == "width" and np.isinf(terms).any():
            raise ValueError(
                f"{self._who} gives unbounded intervals, so their mean width is infinite. Check "
                'how often it does, with draw("unbounded", ...).'
            )
        return outputs, terms

    @cached_property
    def _pilot(self) -> Outputs:
        """Fits that show which outputs the method provides. One is enough if it has them all."""
        first = self._outputs(Stream(0), 1, [output for _, output in self.keys])
        return first if first.worked.all() else self._outputs(Stream(0), PILOT, ())

    def _outputs(self, seed: Stream, n: int, required: Collection[str]) -> Outputs:
        """Run n replications. Any fit that lacks one of the ``required`` outputs has failed."""
        size = min(max(n, 2), self.replicator.max_batch)
        ((method, chunk),) = replace(self.replicator, seed=seed, max_batch=size).run(0, n).items()
        for keys in chunk.key_sets:
            require_same_keys(self._who, self.keys, keys)
        wanted = [key for key in self.keys if key[1] in required] or self.keys
        judged = chunk.outputs(wanted, self.replicator.truth, (0, method), required=bool(required))
        found = {each.estimand: each for each in judged}
        if self.estimand is None and len(found) == 1:
            return found.popitem()[1]
        if self.estimand in found:
            return found[self.estimand]
        if names := ", ".join(found):
            raise ValueError(f"Give estimand= as one of {names}.")
        raise ValueError(f"{self._who} has one estimand.")
