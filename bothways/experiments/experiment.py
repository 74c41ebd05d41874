"""An experiment: how its data are made, its methods, its conditions and the truth.

It can be run, which gives every measure with an error bar, or drawn from, which gives one measure
to a check for a verdict, or solved for the value of a factor at which a measure meets a target.
"""

import inspect
import math
import os
import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sized
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from types import MappingProxyType
from typing import Any

from bothways import inputs, runner
from bothways.checks.draws import Draw
from bothways.experiments import ranges, solving
from bothways.experiments.conditions import (
    Condition,
    accepted,
    conditions_of,
    factors_of,
    picked,
    require_call,
    require_factors,
    require_few,
)
from bothways.experiments.draws import NOT_MEANS, MeasureDraws
from bothways.experiments.dry_run import FIRST_TRIES
from bothways.experiments.measures import checked_level
from bothways.experiments.outputs import Truth
from bothways.experiments.ranges.result import RangeCheck
from bothways.experiments.replications import (
    TRUTH_OF_DATA,
    Method,
    Replay,
    Replicator,
    blame,
)
from bothways.experiments.running import PILOT, RunInProgress, workforce
from bothways.experiments.runs import ExperimentRun
from bothways.experiments.store import ChunkStore, seed_for, store_in
from bothways.results import Check, Estimate
from bothways.runner import Seed, Stream, fingerprints, workers

NO_CAP = 10**18

TIMEOUT_LIMITS = (0.001, 1e6)
"""In seconds. Less than the first is lost in the scheduler's delays, and the second is 11 days."""


class Experiment:
    """A simulation study: every method, in every condition, on the same simulated data.

    Args:
        generate: ``generate(rng, **condition)`` returns one data set, of any kind.
        methods: Functions by name. Each takes the data, and ``rng`` or a condition's value if it
            has a parameter of that name. It returns an estimate, or numbers by name: ``estimate``,
            ``se``, ``df``, ``low``, ``high``, ``outside`` and ``p`` are understood, and any other
            is averaged. Under a tuple of names, a function runs once and returns a mapping of them.
        conditions: A mapping of lists, which are crossed; or a list of mappings or a data frame.
        truth: The true value, or a function of the condition that gives it. For several estimands
            the value is a mapping or a list. It is found anew by each ``run`` and ``draw``. A
            function with a parameter ``data`` gets each replication's, and gives that one's truth.
        batched: Whether ``generate(rng, size, **condition)`` and the methods work on many
            replications at once, along the first axis.
        common: Factors whose conditions share their random numbers, which makes a curve along them
            smooth. A factor that only methods take is always among them.

    Notes:
        **The data.** ``generate`` must take all its randomness from ``rng``, so give SciPy
        ``random_state=rng``. One that plainly does not is refused. A batch must draw everything
        afresh for each replication, and is refused if they are seen to depend on each other, as
        when ``x.std()`` stands for ``x.std(axis=1)``.

        **The conditions.** There may be up to 100,000. Values may also be arrays, named functions
        or SciPy's laws. To name them yourself, give a mapping in place of the list, as in
        ``{"noise": {"light": stats.norm(), "heavy": stats.t(3)}}``. If a factor has the name of a
        table's own column, such as ``p``, that table calls it ``condition_p``. Conditions that
        differ only in ``common`` factors have correlated errors. The sharing helps as far as
        ``generate`` uses its numbers in the same way, as it does for a shift but not for a size
        within a batch.

        **The methods.** Each gets its own copy of the data and of the condition's values, and may
        edit them. One kind of value is not copied, so that ``is`` still works: an object, other
        than an array, list, dict or data frame, that your code also uses by a name of its own. A
        parameter that is named after a factor may not have a default, since you could mean either
        value. Remove the default, or fix your own value with ``functools.partial``. These are the
        outputs.

        - ``estimate`` and ``se`` are the estimate and the method's own standard error.
        - ``df`` makes the interval estimate ± t·se, in place of estimate ± z·se.
        - ``low`` and ``high`` are the interval's ends, and come before ``se``. They may be
          infinite, and one alone is a one-sided interval.
        - ``outside`` is true if the confidence set is all that lies outside those ends, as the two
          rays of Fieller's set do. With infinite ends that set is empty. It may be left out where
          it is false.
        - ``p`` is a p-value.
        - Any other is an *extra output*, such as a count of steps. It is averaged over the fits
          that have it, so give NaN where it is undefined.

        **The truth.** It is needed unless the methods give neither an estimate nor an interval. For
        several estimands it is a mapping such as ``{"slope": 1, "intercept": 0}``, and the tables
        gain a column ``estimand``. A method then returns ``{"slope": {"estimate": ..., "se": ...},
        ...}``, or ``{"estimate": fit.params, "se": fit.bse}`` with a pandas Series each. If the
        truth is a list, the outputs may be arrays. A truth that differs in each replication, as a
        random effect does, is written as in ``lambda data: data["u"]``, unless a factor is named
        ``data``.

        **Failed fits.** A fit fails if the method raises, calls ``sys.exit`` or returns None, or if
        an output that is understood is NaN or impossible, such as a negative or infinite ``se``.
        Methods that share one function all fail if it raises or returns None. A failure is recorded
        with its message, and is never drawn again, since that would hide how often it happens. If a
        batched method raises, its batch is halved until the replications at fault stand alone. The
        following are results, and not failures.

        - An interval with an infinite end covers if it holds the truth, and makes the mean width
          infinite.
        - An infinite estimate at the open end of its own interval, such as the odds ratio of a
          table with an empty cell, makes the bias and the RMSE infinite. Any other infinite
          estimate is a failure.
        - An extra output that is NaN leaves the fit out of that output's mean alone. A failed fit's
          extra outputs count too, so the mean of ``converged`` is the share that converged.
        - An output that is NaN in every replication of a condition is one that the method does not
          give there.
        - A warning is recorded, whatever the filters. To count it as a failure, raise it inside the
          method, under ``warnings.catch_warnings(action="error")``.

        A method that raises on all of its first 50 replications, taken across the conditions, stops
        the run with its traceback. So does any exception in ``generate``. A method may return None
        nearly always, or always fail in some conditions.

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
        common: Collection[str] = (),
    ) -> None:
        inputs.require_function("generate", generate)
        if not (isinstance(methods, Mapping) and methods):
            raise TypeError('methods must map names to functions, as in {"mean": np.mean}.')
        self._generate, self._truth, self._batched = generate, truth, bool(batched)
        self._conditions = conditions_of(conditions)
        self._factors = factors_of(self.conditions)
        self._methods = Method.all_of(methods, self._factors)
        of_methods = {name for method in self._methods for name in method.factors}
        self._withheld = of_methods - set(accepted(generate, of_methods))
        if not isinstance(common, Collection):
            raise TypeError(f'common must list factors, as in ["effect"], not {common!r}.')
        require_factors(
            listed := [common] if isinstance(common, str) else common, self._factors, " for common"
        )
        self._common = self._withheld.union(listed)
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
        timeout: float | None = None,
        part: tuple[int, int] | None = None,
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
            timeout: The seconds after which a fit is stopped, and has failed. With it, or with
                several jobs, a fit that kills its process has failed too.
            part: (3, 20) does the third of 20 equal shares, into a file of its own in the
                ``store``. The same call without ``part`` gathers them, and does what is missing.

        Returns:
            The estimates, with their performance, plots and report.

        Notes:
            A replication's random numbers are named by the seed, the condition's values and its own
            number. So adding a method, a condition or more replications changes no earlier number.
            Before the run, up to 20 replications from a worker are compared with those of your own
            process, for each value of each factor. If they differ, you are told, and your process
            does all the work. A run may have 50 million rows of estimates and 250 million numbers
            in them. A larger one is refused before it starts, or after its pilot.

            **Precision.** A pilot of 500 replications, which counts towards the total, shows how
            many each condition needs. The run goes on until every method has reached the precision.
            You are told where ``replications`` falls short, and of a measure that has no standard
            error, such as an infinite width.

            **The store.** Finished work is written to an SQLite file about twice a second. With no
            ``rng``, the store remembers the seed. You are told what was reused, and why anything is
            run again.

            - A method is run again if it has changed, or any function or value that it can reach,
              such as a fitted model or an environment variable that it names. A change to
              ``generate`` reruns them all. Moving or adding code in the script, or changing
              ``truth``, reruns no fit.
            - A module of your own counts entire, so keep unrelated code, such as plots, in another.
            - Work is run again if a data file or an SQLite database that it uses has changed, or
              the version of a library that it names.
            - Up to 18 stored replications of each method in each condition are recomputed, or in a
              batched experiment the batches that hold them. That catches other changes, such as to
              a library's settings.
            - From a store of version 0.2.0, about 300 fits of each method are recomputed, and at
              least 16 in each condition. If they agree, its finished fits are reused, and those
              that it recorded as failed are run again.
            - Experiments, seeds and simultaneous runs may share a store. Nothing is deleted, so
              undoing an edit finds the old work.
            - If the file is cut short or damaged, the work that is still whole is kept. A full disk
              stops the run with an error, and what was stored stays.

            A change goes unseen only if it shows in no recomputed replication, and is outside your
            code and the files that are watched. Those are the files that Python opens, and any
            binary file whose whole path is a text in your code or its values. So use a new folder
            after a small change to a database server, or to another file that only a compiled
            library reads. Do the same after a small edit since version 0.2.0 wrote the store.

            **Fits that hang or crash.** They fail with the messages ``TimedOut`` and
            ``WorkerDied``. A fit must kill its worker twice, since a worker can also be killed from
            outside. With no timeout and one job, a crash ends your own process.

            - Each such fit costs the start of a new worker, so you are told of a method's first at
              once. The time that a worker's first fit takes to import or compile counts towards the
              timeout. ``generate`` has no limit, and a crash in it stops the run.
            - A timeout needs a worker, so it is an error if your code cannot be sent to one, or
              gives other numbers there. On a Dask cluster it is refused, and a repeated crash stops
              the run.
            - The limit is on one call. A batch that hangs or crashes is tried again one replication
              at a time. If a batched method takes ``rng``, that would be another draw, and the run
              stops with an error.
            - The store keeps these failures. With another timeout or none, the fits that were
              stopped are tried again. Whether a fit near the limit ends in time depends on the
              machine, and not on the seed alone.

            **Parts.** Each has a file of its own, since SQLite's locks are unsafe on network file
            systems. All need the same seed and number of replications, and cannot take
            ``precision``. A part is made of whole batches if there are enough of them. When the
            parts are gathered, each must pass the store's tests by itself. One that was made with
            another seed, other code or other settings is left out, and you are told.
        """
        if replications is None and precision is None:
            raise TypeError('Give a number of replications, or precision={"coverage": 0.002}.')
        most = NO_CAP if replications is None else replications
        most = inputs.whole("replications", most, least=2)
        targets, level = _targets(precision), checked_level(level)
        workers.check_jobs(jobs)
        seconds = _seconds(timeout)
        if part is not None:
            part = _checked_part(part, most * len(self._conditions), store, rng, precision)
        file = None if store is None else store_in(store, part)
        seed = seed_for(rng, file)
        replicators = self._replicators(self._conditions, seed)
        noting = fingerprints.reading() if file else nullcontext()
        with workforce(jobs, seconds) as jobs, noting as files_read:
            work = RunInProgress(replicators, jobs)
            kept = file and ChunkStore(file, work, seconds, files_read)
            work.try_out(min(PILOT, most) if targets else most)
            with kept.in_use(most) if kept else nullcontext():
                if targets:
                    work.reach(targets, most, level)
                elif part:
                    work.extend_part(most, *part)
                else:
                    work.extend([range(most)] * len(replicators), "Fits")
                replay = None if part else Replay(replicators)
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
        timeout: float | None = None,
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
            timeout: As for ``run``. The fits are then made in a process of their own.
            **condition: Enough values to pick a condition, or all those of a new one.

        Returns:
            A function ``draw(rng, n)`` that runs n fresh replications.

        Notes:
            With ``failures=False``, a failed fit counts as, say, an interval that missed.
            ``failures`` also applies to the fits in which the extra output that you draw is
            undefined.
        """
        seconds = _seconds(*self._options(condition, timeout=timeout))
        wanted = picked(self._conditions, condition)
        return self._draw_at(method, seconds, (measure, estimand, level, failures), wanted)

    def check(
        self,
        measure: str,
        method: str,
        formula: Any,
        /,
        *,
        check: Callable[..., Check] | None = None,
        estimand: str | int | None = None,
        level: float = 0.95,
        failures: str | float = "raise",
        timeout: float | None = None,
        rng: Seed = None,
        jobs: int | None = None,
        **options: Any,
    ) -> RangeCheck:
        """Judge a formula for a measure in every condition: ``check_over``, on ``draw``'s draws.

        Args:
            measure: As for ``draw``.
            method: The method's name.
            formula: A function of any of the conditions, or a constant, as for ``check_over``.
            check: The kind of claim, as for ``check_over``.
            estimand: As for ``draw``.
            level: As for ``draw``.
            failures: As for ``draw``.
            timeout: As for ``run``.
            rng: A seed or a NumPy ``Generator``.
            jobs: As for ``run``.
            **options: The tolerances and budgets, as for ``check_over``.

        Returns:
            The verdict on the whole and on each condition, with its table, plots and report.
        """
        require_few(len(self._conditions), ranges.MAX_CONDITIONS)
        settings = measure, estimand, level, failures
        draw_at = partial(self._draw_at, method, _seconds(timeout), settings)
        return ranges.judge_range(formula, draw_at, self._conditions, check, rng, jobs, options)

    def _draw_at(self, method: str, seconds: float, settings: Any, wanted: Condition) -> Draw:
        # A method may always fail in the wanted condition, and show its keys only in the others.
        tried = list(dict.fromkeys([wanted, *self._conditions[:FIRST_TRIES]]))
        with workers.alone(), workforce(1, seconds):
            work = self._tried(method, self._replicators(tried, Stream(0)), 1)
        first = work.replicators[0]
        replicator = replace(first, max_batch=first.batch_size, measured=True)
        return MeasureDraws(replicator, work.method_keys.get(method), seconds, *settings)

    def solve(
        self,
        measure: str,
        method: str,
        target: float,
        /,
        *,
        precision: float | None = None,
        replications: int | None = None,
        estimand: str | int | None = None,
        level: float = 0.95,
        rng: Seed = None,
        jobs: int | None = None,
        timeout: float | None = None,
        **condition: Any,
    ) -> Estimate:
        """The value of one factor at which a measure meets a target, such as the n for 80% power.

        Args:
            measure: Any that a run has. Its trend must be smooth and monotone in the factor.
            method: The method's name.
            target: The value that the measure is to have.
            precision: The standard error wanted of the answer. By default it is 1% of the answer.
            replications: The most that the search may take, by default a million.
            estimand: Which one, if there are several.
            level: That of the method's intervals and tests.
            rng: A seed or a NumPy ``Generator``.
            jobs: As for ``run``.
            timeout: As for ``run``.
            **condition: One factor as a range, as in ``n=(10, 500)``, and enough values of the
                others to pick a condition. A range of integers is tried only at integers, unless
                the experiment's own conditions give that factor a fraction.

        Returns:
            The value, with its standard error and a 95% interval. It may lie between two integers.

        Notes:
            A target that the range does not hold is an error. Give ``precision`` if the answer may
            be near 0. Failed fits are left out, and you are told how many, and whether the
            replications fell short.

            Two shapes widen the interval, whatever the ``precision``, and you are told of each. If
            the measure leaps from one integer to the next, it runs between those two. If it is
            jagged, as an exact test's power is, the answer is for its trend, and the interval
            allows for any teeth that the replications show.
        """
        precision, most, jobs, timeout = self._options(
            condition, precision=precision, replications=replications, jobs=jobs, timeout=timeout
        )
        require_factors(condition, self._factors)
        factor, low, high = solving.range_among(condition, self.conditions)
        # Conditions that differ only in the factor count as one.
        at_low = {(c := each.with_value(factor, low)).key: c for each in self._conditions}
        base, seed = picked(list(at_low.values()), condition | {factor: low}), Stream.of(rng)
        most = solving.MAX_REPLICATIONS if most is None else most
        most = inputs.whole("replications", most, least=solving.MIN_REPLICATIONS)
        precision = None if precision is None else inputs.real("precision", precision, above=0)
        target, level = inputs.real("The target", target), checked_level(level)
        workers.check_jobs(jobs)

        def replicator_at(x: float) -> Replicator:
            (made,) = self._replicators([base.with_value(factor, x)], seed)
            return made.only(method, TRUTH_OF_DATA).with_estimands()

        with workforce(jobs, _seconds(timeout)) as jobs, runner.one_thread():
            (first,) = self._replicators([base], seed)
            self._tried(method, [replace(first, max_batch=solving.TRIAL_BATCH)], jobs)
            curve = solving.Curve(replicator_at, measure, estimand, level, jobs)
            subject = f"The {measure} of {method!r}"
            settings = precision, most, measure not in NOT_MEANS
            search = solving.Search(curve, target, low, high, subject, factor, *settings)
            found = search.solve()
        if curve.failed and measure != "failure":
            note = f"{curve.failed:,} of the {search.spent:,} fits failed, and are left out."
            print(note, file=sys.stderr)
        return found

    def _options(self, condition: dict[str, Any], **options: Any) -> list[Any]:
        """The options' values. One with a factor's name is moved to the ``condition``."""
        for name in options.keys() & self._factors:
            if options[name] is not None:
                condition[name], options[name] = options[name], None
        return list(options.values())

    def _tried(self, method: str, replicators: list[Replicator], jobs: int | None) -> RunInProgress:
        """A run of one method that has passed its dry run."""
        if method not in self.methods:
            raise ValueError(f"There is no method {method!r}. They are: {', '.join(self.methods)}.")
        work = RunInProgress([each.only(method, TRUTH_OF_DATA) for each in replicators], jobs)
        work.try_out(FIRST_TRIES)
        return work

    def _replicators(self, conditions: list[Condition], seed: Stream) -> list[Replicator]:
        """One for each condition. The truth is found anew, as what it reads may have changed."""
        known = cache(partial(fingerprints.reachable, (self._generate, self._methods, self._truth)))
        varies = "data" not in self._factors and _requires_data(self._truth)
        sharing: dict[str, Any] = {"withheld": self._withheld, "common": self._common}

        def needs_copy(value: Any) -> bool:
            # Code that can also reach a value by another name may ask `model is LINEAR`, or look
            # it up in a dict. So it gets the value itself, unless that is a container of data.
            is_data = isinstance(value, Sized) and not isinstance(value, Hashable)
            return is_data or not (isinstance(value, int | float | str) or id(value) in known())

        def replicator(condition: Condition) -> Replicator:
            copied = [name for name, value in condition.values.items() if needs_copy(value)]
            made = Replicator(
                self._generate, self._methods, condition, self._batched, seed, copied, **sharing
            )
            if not callable(self._truth):
                return replace(made, truth=Truth.of(self._truth, ""))
            factors = tuple(accepted(self._truth, condition.values))
            if varies:
                finder = Method(TRUTH_OF_DATA, partial(_given_data, self._truth), factors=factors)
                return replace(made, methods=[*self._methods, finder])
            try:
                truth = self._truth(**made.values(factors))
            except (Exception, SystemExit) as error:
                blame(error, "truth", made.where)
            return replace(made, truth=Truth.of(truth, made.where))

        return list(map(replicator, conditions))

    def _require_parameters(self, names: tuple[str, ...]) -> None:
        """Require that ``generate`` and the methods can be called with the factors ``names``."""
        passed = [name for name in names if name not in self._withheld]
        require_call("generate", self._generate, ["rng", *["size"] * self._batched], passed)
        if callable(truth := self._truth):
            wanted = accepted(truth, [*names, *["data"] * _requires_data(truth)])
            require_call("truth", truth, [], wanted, " Name it data, or after a condition.")
        for each in self._methods:
            for name in set(each.factors) - set(names):
                raise TypeError(f"The method {each.name!r} needs {name}, which a condition lacks.")


def _requires_data(truth: Any) -> bool:
    """A parameter with a default, as one that ``partial`` has bound, is the user's own affair."""
    parameter = callable(truth) and inspect.signature(truth).parameters.get("data")
    return bool(parameter and parameter.default is parameter.empty)


def _given_data(truth: Callable[..., Any], data: Any, /, **factors: Any) -> Any:
    return truth(data=data, **factors)


def _seconds(timeout: Any) -> float:
    if timeout is None or (isinstance(timeout, float) and timeout == math.inf):
        return math.inf
    least, most = TIMEOUT_LIMITS
    if not least <= (seconds := inputs.real("timeout", timeout)) <= most:
        raise ValueError(f"timeout must be from {least} to {most:,.0f} seconds, not {seconds:g}.")
    return seconds


def _checked_part(part: Any, replications: int, store: Any, rng: Any, precision: Any) -> Any:
    """``part`` as two whole numbers, if such a run can be cut into parts."""
    if not (isinstance(part, tuple | list) and len(part) == 2):
        raise TypeError(f"part must be a pair, as in (3, 20) for the third of 20, not {part!r}.")
    number, count = (inputs.whole("Each number in part", each, least=0) for each in part)
    if not 1 <= number <= count:
        raise ValueError(
            f"There is no part {number} of {count}. They are counted from 1 to {count}."
        )
    if precision is not None:
        raise ValueError("A part cannot know what precision needs of all. Give only replications.")
    if store is None or rng is None:
        raise ValueError("part needs a store and a seed (rng), the same for all parts.")
    if count > replications:
        raise ValueError(f"{count:,} parts are more than the {replications:,} replications in all.")
    return number, count


def _targets(precision: Any) -> dict[str, float]:
    if precision is not None and not (isinstance(precision, Mapping) and precision):
        raise TypeError(
            'precision must give a standard error for a measure, as in {"coverage": 0.002}.'
        )
    given = (precision or {}).items()
    return {name: inputs.real(f"The precision of {name}", se, above=0) for name, se in given}
