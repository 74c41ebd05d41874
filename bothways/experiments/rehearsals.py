"""Trying an experiment before it is run, so that a mistake shows at once and not after an hour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from time import perf_counter
from typing import Any, NoReturn

import numpy as np

from bothways.checks.independence import Guard
from bothways.checks.traces import WATCHED_CALLS, Trace, position
from bothways.experiments.conditions import at
from bothways.experiments.datasets import digests, rows_of
from bothways.experiments.outputs import UNDERSTOOD, Key
from bothways.experiments.pieces import Piece, differences
from bothways.experiments.replications import Job
from bothways.runner.workers import offer_first_result

FIRST_TRIES = 50
"""A method is given up if it raises in this many first replications, across the conditions."""

MOST_TRIES = 10_000
"""A method that works once in 1,000 replications is missed in this many with a chance of e⁻¹⁰."""

QUICK_SECONDS = 1.0
WATCHED_BATCH = 251
MIXED = 0.05
"""In standard deviations. A method that iterates until its whole batch has converged moves less."""


@dataclass
class Rehearsal:
    """Each method's first ``layout`` of keys, the seconds a replication takes, and any remarks."""

    layouts: dict[str, tuple[Key, ...]] = field(default_factory=dict)
    pace: float = 0.0
    notes: list[str] = field(default_factory=list)


def rehearse(jobs: Sequence[Job], replications: int = FIRST_TRIES) -> Rehearsal:
    """Run each method until it has worked once, or has had its first tries.

    One that has not worked by then may be one that is seldom selected, and has no layout yet. Only
    one that has raised every time stops the run.
    """
    _check_randomness(jobs)
    rehearsal, waiting = Rehearsal(), jobs[0].methods
    tries = min(-(-FIRST_TRIES // len(jobs)), replications)
    returned: set[str] = set()
    step = tries if jobs[0].batched else 1
    for start, whole in product(range(0, tries, step), jobs):
        job, started = replace(whole, methods=waiting), perf_counter()
        pieces = job.run(start, start + step)
        seconds = perf_counter() - started
        offer_first_result([piece.column(key) for piece in pieces.values() for key in piece.keys])
        returned |= {name for name, piece in pieces.items() if piece.keys}
        rehearsal.pace = max(rehearsal.pace, seconds / job.batch)
        if worked := tuple(m for m in waiting if _worked(job, pieces[m.name])):
            rehearsal.layouts |= {m.name: pieces[m.name].layouts[0] for m in worked}
            job = replace(job, methods=worked)
            if job.batched:
                _check_batches(job)
            if seconds < QUICK_SECONDS:
                for name, again in job.run(start, start + step).items():
                    if unsteady := differences(pieces[name], again):
                        rehearsal.notes.append(_unsteady(name, unsteady))
        if not (waiting := tuple(m for m in waiting if m.name not in rehearsal.layouts)):
            return rehearsal
    for method in waiting:
        if method.name not in returned:
            _give_up(jobs[0].only([method.name]), tries * len(jobs))
    if jobs[0].batched:
        _check_batches(replace(jobs[0], methods=waiting))
    return rehearsal


def first_layout(job: Job) -> tuple[Key, ...]:
    """The keys of a method that seldom works, or those of its failures if it is never seen to."""
    for start in range(0, MOST_TRIES, step := max(job.batch, FIRST_TRIES)):
        (piece,) = job.run(start, start + step).values()
        if piece.layouts:
            break
    return (*piece.layouts, tuple(piece.keys))[0]


def _worked(job: Job, piece: Piece) -> bool:
    """Whether any estimand was estimated."""
    cells = (cell for layout in piece.layouts for cell in piece.outputs(layout, job.truth))
    return any(cell.worked.any() for cell in cells)


def _give_up(job: Job, tries: int) -> NoReturn:
    ((name, piece),) = job.run(0, 1).items()
    message = next(iter(piece.errors), "").rstrip(".")
    error = ValueError(
        f"The method {name!r} failed on all of its first {tries:,} replications, so the run was "
        f"stopped. The first{at(job.condition.labels)} gave: {message}."
    )
    try:
        replace(job, strict=True).run(0, 1)
    except (Exception, SystemExit) as cause:
        raise error from cause
    raise error


def _unsteady(method: str, outputs: set[str]) -> str:
    return (
        f"The method {method!r} gave another {' and '.join(sorted(outputs))} on the same data, so "
        "the seed does not fix those numbers. If they are random, give the method a parameter "
        "named rng, and draw from that."
    )


def with_each_value(jobs: Sequence[Job]) -> Iterator[int]:
    """The places of the first condition, and of each in which some factor has a new value."""
    tried: set[tuple[str, Any]] = set()
    for place, job in enumerate(jobs):
        if not (place and job.condition.labels.items() <= tried):
            tried.update(job.condition.labels.items())
            yield place


def _check_randomness(jobs: Sequence[Job]) -> None:
    """Any randomness but that of ``rng`` would give each resumed run, or worker, other data.

    While it is quick, each value of each factor is tried, as it may have a branch of its own.
    """
    random, deadline = any(m.takes_rng for m in jobs[0].methods), perf_counter() + QUICK_SECONDS
    varied = set(with_each_value(jobs))
    for place, job in enumerate(jobs):
        if random and place and (place not in varied or perf_counter() > deadline):
            continue
        size, rng = [2] * job.batched, job.generator(0)
        before, data = position(rng), job.generated(rng, *size)
        random |= position(rng) != before
        if digests(data) != digests(job.generated(job.generator(0), *size)):
            raise ValueError(
                f"generate gave two different data sets from one rng{at(job.condition.labels)}. "
                "Take all randomness from its first argument: rng.normal(...), and not "
                "np.random.normal(...); and random_state=rng for SciPy."
            )
    if not random:
        raise ValueError(
            "generate draws nothing from its rng, so every replication would have the same data. "
            "Take all randomness from that argument, and set no seed."
        )


def _check_batches(job: Job) -> None:
    """Batches of a second size show a mistaken axis, and several of them show dependence."""
    job = replace(job, most=max(min(job.batch - 1, WATCHED_BATCH), 2))
    pieces = job.run(0, WATCHED_CALLS * job.batch)
    for method in job.methods:
        if not method.takes_rng and job.batch > 2:
            _require_unmixed(replace(job, methods=(method,)), pieces[method.name])
    for name, piece in pieces.items():
        # Any other output, such as the time taken, may rightly be the same all through a batch.
        rows = [place for place, key in enumerate(piece.keys) if key[1] in UNDERSTOOD]
        if not rows:
            continue
        guard = Guard()
        for index, batch in enumerate(np.split(np.nan_to_num(piece.values[rows].T), WATCHED_CALLS)):
            trace = Trace(index, used_rng=True)
            trace.see(batch)
            guard.add(trace)
        try:
            guard.inspect()
        except ValueError:
            raise ValueError(
                f"The replications of {name!r}{at(job.condition.labels)} are not independent, so "
                "their errors would be wrong. Draw everything random from rng, and afresh for "
                "each replication of a batch, along its first axis. Leave them in that order."
            ) from None


def _require_unmixed(job: Job, whole: Piece) -> None:
    """A replication's outputs must not depend on the rest of its batch, as after a missing axis."""

    def first_rows(rng: Any, size: int, /, **condition: Any) -> Any:
        return rows_of(job.generated(rng, job.batch), job.generated(rng, 2), slice(size))

    pair, name = replace(job, generate=first_rows, most=2), job.methods[0].name
    try:
        alone, again = (pair.run(0, 2)[name] for _ in range(2))
    except (TypeError, ValueError):  # The data are of a kind that cannot be cut.
        return
    steady = set(UNDERSTOOD) - differences(alone, again)
    for key in (key for key in whole.keys if key[1] in steady):
        column = whole.column(key)
        with np.errstate(all="ignore"):
            spread = np.std(column[np.isfinite(column)]) if np.isfinite(column).any() else 0
            moved = np.abs(alone.column(key) - column[:2]) > MIXED * spread + 1e-6 * abs(column[:2])
        if moved.any():
            raise ValueError(
                f"The {key[1]} that {name!r} gives for a replication{at(job.condition.labels)} "
                "depends on the others in its batch. Look for a missing axis, as in x.std() for "
                "x.std(axis=1)."
            )
