"""Running chunks of work in this process or on workers, with the results in order.

What must stay true: the results, and the errors, are those of one job. Three rules see to it.

1. Work runs on one thread wherever it is, so rounding does not depend on the number of workers.
2. A worker's first result is compared with the caller's own, in case the worker lacks a setting.
3. Whatever a worker cannot do, or does differently, the caller does itself.

One job needs only NumPy. Joblib, cloudpickle and rich are imported when they are first needed, and
without threadpoolctl the threads are not limited.
"""

import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import accumulate, pairwise, starmap
from time import perf_counter
from types import FunctionType
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from bothways import inputs
from bothways.runner import fingerprints

Item = TypeVar("Item")
Result = TypeVar("Result")

Watcher: TypeAlias = Callable[[str, int, int], None]
"""A function that is told a label, the number of items done and the number in all."""

# These constants were chosen, not derived. The two times affect only the speed.
MAX_JOBS = 1024
"""More processes than this is taken to be a typing mistake."""

SLICE_SECONDS = 0.03
"""Items are worked through for this long at a stretch, so that small ones share the overhead."""

BATCH_SECONDS = 0.05
"""Less work than this is not worth sending to another process."""

ROUNDING = 1e-9
"""Another machine's numbers may differ by this share of the largest in their array."""

WORKER_DIFFERS = (
    "A worker gives other numbers than this process does, perhaps since a library was set up here "
    "at run time"
)


class Helpers(Protocol):
    """The other workers of a pool, with whom a long task can share its chunks."""

    def idle(self) -> bool:
        """Whether any of them has nothing to do."""

    def share(self, work: Callable[[Any], Any], batches: list[Sequence[Any]]) -> Iterator[Any]:
        """For each batch in turn, its results, or None if it is left to the caller."""


# What the enclosing blocks have set up, for work at any depth within them.
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_helpers: ContextVar[Helpers | None] = ContextVar("helpers", default=None)
_first_result: ContextVar[Callable[[Any], None] | None] = ContextVar("first result", default=None)
_at_work: ContextVar[bool] = ContextVar("at work", default=False)
_limited_at: ContextVar[int] = ContextVar("modules when threads were limited", default=0)


@contextmanager
def holding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    """Within the block, ``variable`` has this ``value``."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def run(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    label: str | None = None,
) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, in order.

    ``jobs`` is a number of processes, or −1 for every core. With None, a task of a ``Pool`` shares
    that pool, and other work follows joblib's active configuration, which is how Dask is reached.
    Work with a ``label`` reports its progress.
    """
    check_jobs(jobs)
    task, helpers = fingerprints.with_files_read(work), _helpers.get() if jobs is None else None
    if helpers or jobs == 1 or not (dask_client() or (len(items) > 1 and job_count(jobs) != 1)):
        results = _run_here(task, items, helpers)
    else:
        results = _run_on_workers(task, items, jobs)
    progress(label, 0, len(items))
    for done, result in enumerate(starmap(fingerprints.adopted, results), start=1):
        progress(label, done, len(items))
        if done == 1:
            offer_first_result(result)
        yield result


def _run_here(
    work: Callable[[Item], Result], items: Sequence[Item], helpers: Helpers | None = None
) -> Iterator[Result]:
    """Work through the items, and offer the rest to the ``helpers`` as soon as one is idle."""
    done = 0
    while done < len(items):
        results: list[Result] = []
        start = perf_counter()
        with alone():
            while done < len(items) and not (results and perf_counter() - start > SLICE_SECONDS):
                results.append(work(items[done]))
                done += 1
        per_batch = int(BATCH_SECONDS * len(results) / max(perf_counter() - start, 1e-9)) + 1
        yield from results
        if helpers and len(items) - done > per_batch and helpers.idle():
            batches = _batches(items[done:], per_batch)
            for batch, shared in zip(batches, helpers.share(work, batches), strict=True):
                yield from _run_here(work, batch) if shared is None else shared
            return


def _run_on_workers(work: Any, items: Sequence[Any], jobs: int | None) -> Iterator[Any]:
    """Yield the results of joblib's or Dask's workers while they hold, and then the caller's own.

    Joblib's workers outlive the call, which suits a check that calls this once for each look.
    """
    import joblib

    from bothways.runner.transfer import Parcel

    def same_here(result: Any, files_read: Any) -> bool:
        with alone():
            return agrees(contents(result), lambda: work(items[0])[0])

    backend, done = joblib.parallel.get_active_backend()[0], 0
    parcel = Parcel(work, local=isinstance(backend, joblib.parallel.LokyBackend))
    if getattr(backend, "uses_threads", False) or parcel.seal():
        if client := dask_client():
            # Eight batches for each thread even out the load, at little cost in messages.
            most = len(items) // (8 * max(sum(client.nthreads().values()), 1))
            batches = parcel.on_cluster(client, _batches(items, most))
        else:
            # The multiprocessing backend returns all its results at once.
            kind = "generator" if backend.supports_return_generator else "list"
            parallel = joblib.Parallel(n_jobs=jobs, return_as=kind)
            batches = parallel(joblib.delayed(parcel.perform)([item]) for item in items)
        for batch in batches:
            if batch is None:
                break
            if not done and parcel.could_differ and not same_here(*batch[0]):
                parcel.obstacle = WORKER_DIFFERS
                break
            done += len(batch)
            yield from batch
        # Joblib warns of the results that are left unused.
        with warnings.catch_warnings(action="ignore"):
            getattr(batches, "close", list)()
    for result in _run_here(work, items[done:]):
        # If the work itself was at fault, it has raised here by now, and nothing need be said.
        tell_serial(parcel.obstacle)
        yield result


def chunk_sizes(total: int, most: int) -> list[int]:
    """Split ``total`` into the fewest near-equal chunks of at most ``most``."""
    chunks = -(-total // max(most, 1))
    return [total // chunks + (index < total % chunks) for index in range(chunks)]


def _batches(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    edges = accumulate(chunk_sizes(len(items), most), initial=0)
    return [items[start:end] for start, end in pairwise(edges)]


def check_jobs(jobs: int | None) -> None:
    """Refuse an impossible number of processes, or several without the packages that they need."""
    if jobs not in (None, -1):
        inputs.whole("jobs (or −1 for every core)", jobs, least=1, most=MAX_JOBS)
    for package in ("joblib", "cloudpickle"):
        if jobs not in (None, 1) and not find_spec(package):
            message = f"jobs={jobs} needs the package {package}. Install it, or leave jobs out."
            raise ModuleNotFoundError(message, name=package)


def job_count(jobs: int | None) -> int:
    """The number of processes. Until joblib has been imported, nobody has configured it."""
    if jobs == 1 or (jobs is None and not sys.modules.get("joblib")):
        return 1
    import joblib

    return joblib.effective_n_jobs(jobs)


def dask_client() -> Any:
    """The client of joblib's active backend, if that is Dask's."""
    joblib = sys.modules.get("joblib")
    return joblib and getattr(joblib.parallel.get_active_backend()[0], "client", None)


@cache
def tell_serial(reason: str) -> None:
    """Say once why the work is slower than was asked for."""
    print(f"{reason}. So the work is done in one process.", file=sys.stderr)


# Comparing a worker's result with the caller's


def contents(result: Any) -> list[Any]:
    """Copies of the numbers, texts and arrays in a result of any kind, as pickle meets them."""
    found: list[Any] = []

    class Collector(pickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            # Pickle asks this of every part. None has it look inside, and 0 has it pass on.
            if isinstance(part, set | frozenset):
                part = str(sorted(map(repr, part)))
            if isinstance(part, int | float | complex | str | bytes | np.generic | np.ndarray):
                if np.asarray(part).dtype.hasobject:
                    return None
                found.append(np.array(part))
                return 0
            return 0 if isinstance(part, type | FunctionType) else None

    with suppress(Exception):  # What cannot be pickled comes from no worker.
        Collector(io.BytesIO()).dump(result)
    return found


def agrees(theirs: list[Any], compute: Callable[[], Any]) -> bool:
    """Whether ``compute`` gives a result with these ``contents``, but for rounding.

    What differs between two runs here, such as the time taken, says nothing about a worker.
    """
    own = contents(compute())
    changed = _differences(theirs, own)
    return not changed or changed <= _differences(own, contents(compute()))


def _differences(first: list[Any], second: list[Any]) -> set[int]:
    """The positions at which two lists of contents differ, or −1 if their lengths do."""

    def same(a: Any, b: Any) -> bool:
        if a.shape != b.shape or a.dtype.kind != b.dtype.kind or a.dtype.kind not in "fc":
            return np.array_equal(a, b)
        scale = np.abs(a[np.isfinite(a)]).max(initial=0)
        return np.allclose(a, b, rtol=0, atol=ROUNDING * scale, equal_nan=True)

    if len(first) != len(second):
        return {-1}
    return {at for at, pair in enumerate(zip(first, second, strict=True)) if not same(*pair)}


def offer_first_result(result: Any) -> None:
    """Show an early result of the enclosing task, so that it need not be repeated in full."""
    if listener := _first_result.get():
        listener(result)


def with_first_result(task: Callable[[], Result]) -> tuple[Result, list[Any] | None]:
    """The task's value, and the ``contents`` of the first result that it offered, if any."""
    firsts: list[Any] = []
    with holding(_first_result, lambda result: None if firsts else firsts.append(contents(result))):
        return task(), next(iter(firsts), None)


def first_result(task: Callable[[], Any]) -> Any:
    """The first result that the task offers, at which it is stopped; or else its value."""

    class Offered(BaseException):
        """This is no ``Exception``, so that the task does not catch it."""

    def stop(result: Any) -> None:
        raise Offered(result)

    try:
        with holding(_first_result, stop):
            return task()
    except Offered as offered:
        return offered.args[0]


# Keeping work to one thread


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread.

    Workers then do not oversubscribe the cores, and rounding does not depend on their number.
    """
    # Finding the thread pools takes milliseconds, and only an import can add one.
    modules = len(sys.modules)
    if _limited_at.get() == modules or not (pools := _thread_pools(modules)):
        yield
    else:
        with pools.limit(limits=1), holding(_limited_at, modules):
            yield


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Threadpoolctl's controller, or None without it. The argument is only the cache's key."""
    with suppress(ImportError):
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()


@contextmanager
def alone(helpers: Helpers | None = None) -> Iterator[None]:
    """Work in the block starts no threads or processes, as an estimator might by default.

    It may still share its chunks with the ``helpers``.
    """
    joblib = sys.modules.get("joblib")
    serial = joblib.parallel_config("loky", n_jobs=1) if joblib else nullcontext()
    with serial, one_thread(), holding(_helpers, helpers), as_work(True):
        yield


def as_work(within: bool) -> AbstractContextManager[None]:
    """Say whether the block is ``at_work``."""
    return holding(_at_work, within)


def at_work() -> bool:
    """Whether the running code is itself a chunk or a task of some larger piece of work."""
    return _at_work.get()


# Reporting progress


def progress(label: str | None, done: int, total: int) -> None:
    """Tell the enclosing block's watcher, if there is one. Work with no label is not reported."""
    if label and (watcher := _watcher.get()):
        watcher(label, done, total)


def watching(watcher: Watcher) -> AbstractContextManager[None]:
    """Send the progress of all labelled work in the block to ``watcher``."""
    return holding(_watcher, watcher)


def watched() -> bool:
    """Whether an enclosing block already shows progress."""
    return _watcher.get() is not None


@contextmanager
def progress_bars(*, passing: bool = False) -> Iterator[None]:
    """Show a bar on standard error for each label of work. ``passing`` bars vanish at the end."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    live = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        "spent,",
        rich.progress.TimeRemainingColumn(),
        "left",
        console=console,
        redirect_stdout=False,
        transient=passing,
        disable=passing and not live,
    )
    ids: dict[str, rich.progress.TaskID] = {}

    def show(label: str, done: int, total: int) -> None:
        # Work that was found done must not count towards the pace.
        if label not in ids:
            ids[label] = bars.add_task(label, completed=done, total=total)
        bars.update(ids[label], completed=done, total=total)

    with bars, watching(show):
        yield
