"""Running chunks of work in this process or on workers, with results in order."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from bothways.spec import inputs

Item = TypeVar("Item")
Result = TypeVar("Result")

Watcher: TypeAlias = Callable[[str, int, int], None]
"""Told a label, the items done and the items in all."""

MAX_JOBS = 1024

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def chunk_sizes(total: int, most: int) -> list[int]:
    """Split ``total`` into the fewest near-equal chunks of at most ``most``."""
    chunks = -(-total // max(most, 1))
    return [total // chunks + (index < total % chunks) for index in range(chunks)]


def run(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    label: str | None = None,
) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, in order.

    ``jobs`` is a number of processes, −1 for every core, or None for joblib's active
    configuration, which is how Dask is reached. Work with a ``label`` reports its progress.
    """
    if jobs is not None and jobs != -1:
        inputs.whole("jobs (or −1 for every core)", jobs, least=1, most=MAX_JOBS)
    if len(items) > 1 and jobs != 1 and joblib.effective_n_jobs(jobs) != 1:
        pool = joblib.Parallel(n_jobs=jobs, return_as="generator")
        results = pool(joblib.delayed(_on_one_thread)(work, item) for item in items)
    else:
        results = (_on_one_thread(work, item) for item in items)
    watcher = _watcher.get()
    if watcher and label:
        watcher(label, 0, len(items))
    for done, result in enumerate(results, start=1):
        if watcher and label:
            watcher(label, done, len(items))
        yield result


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of all labelled work in this block to ``watcher``."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def one_thread() -> AbstractContextManager[Any]:
    """Hold BLAS and OpenMP to one thread.

    Workers then do not oversubscribe the cores, and rounding does not depend on their number.
    """
    return _thread_pools(len(sys.modules)).limit(limits=1)


def _on_one_thread(work: Callable[[Item], Result], item: Item) -> Result:
    # Nor may the work start workers of its own, as an estimator would under a parallel default.
    with one_thread(), joblib.parallel_config(n_jobs=1):
        return work(item)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
