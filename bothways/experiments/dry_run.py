"""Trying an experiment before it is run, so that a mistake shows at once and not after an hour.

Nothing that is computed here is kept, so a dry run changes no number of the run itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from time import perf_counter
from typing import Any, NoReturn

import numpy as np

from bothways.checks.independence import WATCHED_CALLS, Guard, Trace, position
from bothways.experiments.outputs import UNDERSTOOD, Chunk, KeySet, changed_outputs
from bothways.experiments.replications import TRUTH_OF_DATA, Replicator, digests, rows_of
from bothways.runner.steps import fault_met
from bothways.runner.warnings import recorded_warnings
from bothways.runner.workers import offer_first_result

# All these values are chosen, not derived.
FIRST_TRIES = 50
"""A method is given up if it raises in this many first replications, across the conditions."""

QUICK_SECONDS = 1.0
"""The checks that repeat some work are skipped once they would take longer than this."""

TRIAL_BATCH, TRIAL_BATCH_WITH_FAULTS = 251, 31
"""The size of the batches that are checked. It is a prime, which few other axes have as length. It
is less where some fits hang or crash, since each of those takes seconds."""

MAX_SHIFT_IN_SDS = 0.05
"""How far the rest of its batch may move a replication's output, in standard deviations. A method
that iterates until its whole batch has converged moves it less."""


def dry_run(
    replicators: Sequence[Replicator], replications: int
) -> tuple[dict[str, KeySet], float, list[str]]:
    """Run each method until it has worked once, or has had its first tries.

    One that has not worked by then may be one that is seldom selected. Only one that has raised
    every time stops the run.

    Returns:
        The keys of each method that worked, the most seconds that a replication took, and notes.
    """
    _check_randomness(replicators)
    first, pace, notes = replicators[0], 0.0, []
    keys: dict[str, KeySet] = {}
    waiting = always_raised = [each.name for each in first.methods if each.name != TRUTH_OF_DATA]
    tries = min(-(-FIRST_TRIES // len(replicators)), replications)
    step = tries if first.batched else 1
    for start, replicator in product(range(0, tries, step), replicators):
        trial, started = replicator.only(*waiting), perf_counter()
        chunks = trial.run(rows := np.arange(start, start + step))
        seconds = perf_counter() - started
        pace = max(pace, seconds / trial.batch_size)
        offer_first_result([list(chunk.columns.values()) for chunk in chunks.values()])
        always_raised = [name for name in always_raised if not chunks[name].columns]
        if worked := {name: chunk.key_sets[0] for name, chunk in chunks.items() if chunk.key_sets}:
            _check_batches(trial.only(*worked))
        if worked and seconds < QUICK_SECONDS:
            for name, again in trial.only(*worked).run(rows).items():
                if unsteady := " and ".join(sorted(changed_outputs(chunks[name], again))):
                    notes.append(
                        f"The method {name!r} gave another {unsteady} on the same data, so the "
                        "seed does not fix those numbers. If they are random, give the method a "
                        "parameter named rng, and draw from that."
                    )
        keys |= worked
        if not (waiting := [name for name in waiting if name not in keys]):
            return keys, pace, notes
    for name in always_raised:
        _give_up(first.only(name), tries * len(replicators))
    _check_batches(first.only(*waiting))
    return keys, pace, notes


def _give_up(replicator: Replicator, tries: int) -> NoReturn:
    """Stop the run. The method's first fit is made again, so that its traceback can be shown."""
    (method,) = replicator.methods
    message = next(iter(replicator.run(np.arange(1))[method.name].errors), "").rstrip(".")
    with recorded_warnings():
        rows = range(replicator.batch_size)
        cause = replicator.fitter(method)(replicator.data(0, len(rows)), rows)
    raise ValueError(
        f"The method {method.name!r} failed on all of its first {tries:,} replications, so the run "
        f"was stopped. The first{replicator.where} gave: {message}."
    ) from (cause if isinstance(cause, BaseException) else None)


def with_each_value(replicators: Sequence[Replicator]) -> Iterator[int]:
    """The indices of the first condition, and of each in which some factor has a new value."""
    tried: set[tuple[str, Any]] = set()
    for index, replicator in enumerate(replicators):
        if not (index and replicator.condition.labels.items() <= tried):
            tried.update(replicator.condition.labels.items())
            yield index


def _check_randomness(replicators: Sequence[Replicator]) -> None:
    """Require the data to depend on ``rng``, and on nothing else that is random.

    Any other randomness would give each resumed run, or worker, other data. While it is quick, each
    value of each factor is tried, as it may have a branch of its own.
    """
    uses_rng = any(method.takes_rng for method in replicators[0].methods)
    varied, deadline = set(with_each_value(replicators)), perf_counter() + QUICK_SECONDS
    for index, replicator in enumerate(replicators):
        if uses_rng and index and (index not in varied or perf_counter() > deadline):
            continue
        rng = replicator.generators("data")(0)
        before, data = position(rng), replicator.generated(rng, 2)
        uses_rng |= position(rng) != before
        if digests(data) != digests(replicator.data(0, 2)):
            raise ValueError(
                f"generate gave two different data sets from one rng{replicator.where}. "
                "Take all randomness from its first argument: rng.normal(...), and not "
                "np.random.normal(...); and random_state=rng for SciPy."
            )
    if not uses_rng:
        raise ValueError(
            "generate draws nothing from its rng, so every replication would have the same data. "
            "Take all randomness from that argument, and set no seed."
        )


def _check_batches(replicator: Replicator) -> None:
    """Run a few batches of a second size, which shows a mistaken axis or dependent replications."""
    if not replicator.batched:
        return
    most = TRIAL_BATCH_WITH_FAULTS if fault_met() else TRIAL_BATCH
    trial = replace(replicator, max_batch=max(min(replicator.batch_size - 1, most), 2))
    chunks = trial.run(np.arange(WATCHED_CALLS * trial.batch_size))
    for method in trial.methods:
        if not method.takes_rng and trial.batch_size > 2:
            _require_unmixed(trial.only(method.name), chunks[method.name])
        _require_independent(chunks[method.name], f"{method.name!r}{trial.where}")


def _require_independent(chunk: Chunk, who: str) -> None:
    """Show the batches to the guard that the checks use against dependent draws."""
    # Any other output, such as the time taken, may rightly be the same all through a batch.
    columns = [column for key, column in chunk.columns.items() if key[1] in UNDERSTOOD]
    if not columns:
        return
    guard = Guard()
    for index, batch in enumerate(np.split(np.nan_to_num(np.transpose(columns)), WATCHED_CALLS)):
        trace = Trace(index, used_rng=True)
        trace.see(batch)
        guard.add(trace)
    try:
        guard.inspect()
    except ValueError:
        raise ValueError(
            f"The replications of {who} are not independent, so their errors would be wrong. Draw "
            "everything random from rng, and afresh for each replication of a batch, along its "
            "first axis. Leave them in that order."
        ) from None


def _require_unmixed(replicator: Replicator, whole: Chunk) -> None:
    """Require the first two replications to give alone what they gave in their ``whole`` batch."""

    def first_rows(rng: Any, size: int, /, **condition: Any) -> Any:
        batch = replicator.generated(rng, replicator.batch_size)
        return rows_of(batch, replicator.generated(rng, 2), slice(size))

    pair, name = replace(replicator, generate=first_rows, max_batch=2), replicator.methods[0].name
    try:
        alone, again = (pair.run(np.arange(2))[name] for _ in range(2))
    except (TypeError, ValueError):  # The data are of a kind that cannot be cut.
        return
    steady = set(UNDERSTOOD) - changed_outputs(alone, again)
    for key, column in whole.columns.items():
        with np.errstate(all="ignore"):
            spread = np.std(column[np.isfinite(column)]) if np.isfinite(column).any() else 0
            allowed = MAX_SHIFT_IN_SDS * spread + 1e-6 * np.abs(column[:2])
            moved = np.abs(alone.column(key) - column[:2]) > allowed
        if key[1] in steady and moved.any():
            raise ValueError(
                f"The {key[1]} that {name!r} gives for a replication{replicator.where} depends on "
                "the others in its batch. Look for a missing axis, as in x.std() for x.std(axis=1)."
            )
