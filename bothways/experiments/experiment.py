"""An experiment: how its data are made, its methods, its conditions and the truth."""

import inspect
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sized
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from types import MappingProxyType
from typing import Any

from bothways import runner
from bothways.checks.draws import Draw
from bothways.experiments import planning
from bothways.experiments.archives import seed_for, store_in
from bothways.experiments.conditions import (
    Condition,
    Labels,
    at,
    conditions_of,
    factors_of,
    matching,
    the_one,
)
from bothways.experiments.draws import Draws
from bothways.experiments.measures import checked_level
from bothways.experiments.outputs import Truth
from bothways.experiments.rehearsals import FIRST_TRIES, first_layout, rehearse
from bothways.experiments.replications import Job, Method, ReplayGuard
from bothways.experiments.running import Work
from bothways.experiments.runs import ExperimentRun
from bothways.runner import Seed, Stream, workers
from bothways.runner.provenance import reachable
from bothways.spec import inputs

NO_CAP = 10**18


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
        if not callable(generate):
            raise TypeError(f"generate must be a function, not a {type(generate).__name__}.")
        if not (isinstance(methods, Mapping) and methods):
            raise TypeError('methods must map names to functions, as in {"mean": np.mean}.')
        self._generate, self._truth, self._batched = generate, truth, bool(batched)
        listed = conditions_of(conditions)
        self._factors = factors_of(condition.labels for condition in listed)
        self._methods = tuple(Method.of(*each, self._factors) for each in methods.items())
        for names in dict.fromkeys(tuple(condition.labels) for condition in listed):
            self._require_takes(names)
        self._conditions = listed

    @property
    def methods(self) -> Mapping[str, Callable[..., Any]]:
        """The functions by name. To change them, make a new experiment."""
        return MappingProxyType({method.name: method.function for method in self._methods})

    @property
    def conditions(self) -> list[Labels]:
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
        most = (
            NO_CAP if replications is None else inputs.whole("replications", replications, least=2)
        )
        targets = None if precision is None else planning.targets_of(precision)
        level = checked_level(level)
        workers.check_jobs(jobs)
        kept = None if store is None else store_in(store)
        seed = seed_for(rng, kept)
        seeded = self._jobs(self._conditions, seed)
        with ExitStack() as stack:
            if not workers.at_work():
                stack.enter_context(runner.crew(jobs, preload=[Work.__module__]))
                if not workers.watched():
                    from bothways.runner.bars import progress_bars

                    stack.enter_context(progress_bars(passing=True))
            work = Work(seeded, min(planning.PILOT, most) if targets else most, most, jobs, kept)
            stack.callback(work.close)
            if targets:
                planning.reach(work, targets, most, level)
            else:
                work.extend([most] * len(seeded), "Fits")
            guard = ReplayGuard(seeded)
        run = ExperimentRun(self.conditions, list(work.outputs()), seed.seed, work.notes)
        vars(run)["_jobs"] = [replace(job, replay_guard=guard) for job in seeded]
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
            wanted = self._conditions[the_one(self.conditions, condition)]
        else:
            wanted = conditions_of([condition])[0]
        tried = list(dict.fromkeys([wanted, *self._conditions[:FIRST_TRIES]]))
        jobs = [job.only([method]) for job in self._jobs(tried, Stream(0))]
        with workers.alone():
            layout = rehearse(jobs).layouts.get(method) or first_layout(jobs[0])
        name = None if estimand is None else str(estimand)
        return Draws(jobs[0], layout, measure, name, checked_level(level), failures)

    def _jobs(self, conditions: list[Condition], seed: Stream) -> list[Job]:
        """The truth is found now, since what it reads may have changed since the last run."""
        known = cache(partial(reachable, (self._generate, self._methods, self._truth)))
        jobs = []
        for condition in conditions:
            # Code that can also reach a value by another name may ask `model is LINEAR`, or look
            # it up in a dict. So it gets the value itself, unless that is a container of data.
            uncopied = [
                name
                for name, value in condition.values.items()
                if isinstance(value, int | float | str)
                or (
                    (isinstance(value, Hashable) or not isinstance(value, Sized))
                    and id(value) in known()
                )
            ]
            job = Job(
                self._generate,
                self._methods,
                condition,
                Truth({}),
                self._batched,
                seed,
                uncopied=uncopied,
            )
            truth, where = self._truth, at(condition.labels) * callable(self._truth)
            if callable(truth):
                with job.blaming("truth"):
                    truth = truth(**job.values(_taken(truth, condition.values)))
            jobs.append(replace(job, truth=Truth.of(truth, where)))
        return jobs

    def _require_takes(self, names: tuple[str, ...]) -> None:
        leading = ["rng", "size"][: 1 + self._batched]
        signature = inspect.signature(self._generate)
        try:
            signature.bind(*leading, **dict.fromkeys(names))
        except TypeError as error:
            extra = set(names) - set(_taken(self._generate, dict.fromkeys(names)))
            why = f"it does not take the condition {min(extra)!r}" if extra else error
            raise TypeError(
                f"generate{signature} cannot be called as "
                f"generate({', '.join([*leading, *(f'{name}=...' for name in names)])}): {why}."
            ) from None
        for method in self._methods:
            for name in set(method.factors) - set(names):
                raise TypeError(
                    f"The method {method.name!r} needs {name}, which a condition lacks."
                )


def _taken(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of ``values`` for which ``function`` has a parameter."""
    parameters: Iterable[inspect.Parameter] = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return dict(values)
    return {each.name: values[each.name] for each in parameters if each.name in values}
