"""Running chunks of work in this process or on workers, with results in order.

The results must be those of one job. So a worker's first result is compared with the caller's own,
and if they differ, or the work cannot travel, the caller does all of it. Joblib and cloudpickle are
imported only once there are workers.
"""

import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from itertools import accumulate, pairwise
from operator import itemgetter, methodcaller
from time import perf_counter
from types import FunctionType
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from bothways.runner import provenance
from bothways.runner.contexts import holding
from bothways.spec import inputs

Item = TypeVar("Item")
Result = TypeVar("Result")

Watcher: TypeAlias = Callable[[str, int, int], None]
"""Told a label, the items done and the items in all."""

MAX_JOBS = 1024

SLICE_SECONDS = 0.03
"""Items are worked through for this long at a stretch, so that small ones share the overhead."""

BATCH_SECONDS = 0.05
"""Less work than this is not worth sending to another process."""

ROUNDING = 1e-9
"""Another machine's numbers may differ by this share of the largest in their array."""


class Untransferable(Exception):
    """Work that could not be sent, or whose outcome could not be sent back."""


class WorkerDied(ChildProcessError):
    """A worker process ended in the middle of its work."""


class Settings(NamedTuple):
    """What a thread has set: its changes to scikit-learn, and NumPy's treatment of errors."""

    sklearn: dict[str, Any]
    errors: Any


class Helpers(Protocol):
    """Other workers, with whom a long task can share its chunks."""

    def idle(self) -> bool: ...

    def share(self, work: Callable[[Any], Any], batches: list[Sequence[Any]]) -> Iterator[Any]:
        """For each batch in turn, its results, or None if it is left to the caller."""


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_helpers: ContextVar[Helpers | None] = ContextVar("helpers", default=None)
_first_result: ContextVar[Callable[[Any], None] | None] = ContextVar("first result", default=None)
_at_work: ContextVar[bool] = ContextVar("at work", default=False)
_limited_at: ContextVar[int] = ContextVar("modules when threads were limited", default=0)


def chunk_sizes(total: int, most: int) -> list[int]:
    """Split ``total`` into the fewest near-equal chunks of at most ``most``."""
    chunks = -(-total // max(most, 1))
    return [total // chunks + (index < total % chunks) for index in range(chunks)]


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs != -1:
        inputs.whole("jobs (or −1 for every core)", jobs, least=1, most=MAX_JOBS)
    if jobs not in (None, 1):
        for package in ("joblib", "cloudpickle"):
            if not find_spec(package):
                raise ModuleNotFoundError(
                    f"jobs={jobs} needs the package {package}. Install it, or leave jobs out.",
                    name=package,
                )


def run(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    label: str | None = None,
) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, in order.

    ``jobs`` is a number of processes, or −1 for every core. With None, a task of a ``Crew`` shares
    that crew, and other work follows joblib's active configuration, which is how Dask is reached.
    Work with a ``label`` reports its progress.
    """
    check_jobs(jobs)
    # Stored work depends on the files that any of its chunks read, wherever they ran.
    noting = provenance.noting()
    task: Any = partial(provenance.with_files, work) if noting else work
    helpers = _helpers.get() if jobs is None else None
    if helpers or jobs == 1 or not (dask_client() or (len(items) > 1 and job_count(jobs) != 1)):
        results = _here(task, items, helpers)
    else:
        results = _compared(work, task, items, jobs, noting)
    progress(label, 0, len(items))
    for done, result in enumerate(results, start=1):
        progress(label, done, len(items))
        result = provenance.adopted(result) if noting else result
        if done == 1:
            offer_first_result(result)
        yield result


def _here(
    work: Callable[[Item], Result], items: Sequence[Item], helpers: Helpers | None
) -> Iterator[Result]:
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
                yield from _here(work, batch, None) if shared is None else shared
            return


def _compared(
    work: Callable[[Any], Any], task: Any, items: Sequence[Any], jobs: int | None, noting: bool
) -> Iterator[Any]:
    """The results of workers for as long as they can be trusted, and then the caller's own."""
    import joblib

    from bothways.runner.transfer import Parcel

    def own() -> Any:
        with alone():
            return work(items[0])

    client, backend = dask_client(), joblib.parallel.get_active_backend()[0]
    local = isinstance(backend, joblib.parallel.LokyBackend)
    parcel, done = Parcel(task, thread_settings(), local), 0
    with suppress(Untransferable):
        if not getattr(backend, "uses_threads", False):
            parcel.seal()
        if client:
            most = len(items) // (8 * max(sum(client.nthreads().values()), 1))
            results = on_cluster(client, parcel, _batches(items, most))
        else:
            # The multiprocessing backend returns all its results at once.
            kind = "generator" if backend.supports_return_generator else "list"
            pool = joblib.Parallel(n_jobs=jobs, return_as=kind)
            results = pool(joblib.delayed(parcel.perform)([item]) for item in items)
        for batch in results:
            if batch is None:
                break
            first = batch[0][0] if noting else batch[0]
            if not done and parcel.could_differ and not agrees(contents(first), own):
                parcel.obstacle = DIFFERENT
                break
            done += len(batch)
            yield from batch
        # Joblib warns of the results that are left unused.
        with warnings.catch_warnings(action="ignore"):
            getattr(results, "close", list)()
    for result in _here(task, items[done:], None):
        # An error in the work itself has by now been raised here too.
        tell_serial(parcel.obstacle)
        yield result


def on_cluster(client: Any, parcel: Any, batches: list[Any], helpers: Any = None) -> Any:
    """Each batch's results from Dask. Joblib would keep them here if the cluster had one thread."""
    # The parcel is itself a task's result, so that it goes to each worker once.
    if not hasattr(parcel, "future"):
        parcel.future = client.submit(partial(itemgetter(0), [parcel]), pure=False)
    tasks = (methodcaller("perform", batch, helpers) for batch in batches)
    futures = [client.submit(partial(task), parcel.future, pure=False) for task in tasks][::-1]
    while futures:
        yield futures.pop().result()


def contents(result: Any) -> list[Any]:
    """Copies of the numbers, texts and arrays in a result of any kind, as pickle meets them."""
    found: list[Any] = []

    class Collector(pickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            if isinstance(part, set | frozenset):
                part = str(sorted(map(repr, part)))
            if isinstance(part, int | float | complex | str | bytes | np.generic | np.ndarray):
                if np.asarray(part).dtype.hasobject:
                    return None
                found.append(np.array(part))
            elif not isinstance(part, type | FunctionType):
                return None
            return 0

    with suppress(Exception):  # What cannot be pickled comes from no worker.
        Collector(io.BytesIO()).dump(result)
    return found


def agrees(theirs: list[Any], compute: Callable[[], Any]) -> bool:
    """Whether ``compute`` gives a result with these ``contents``, but for rounding.

    What differs between two runs here, such as the time taken, says nothing about a worker.
    """
    own = contents(compute())
    if not (changed := _differences(theirs, own)):
        return True
    return changed <= _differences(own, contents(compute()))


def _differences(first: list[Any], second: list[Any]) -> set[int]:
    def same(a: Any, b: Any) -> bool:
        if a.shape != b.shape or a.dtype.kind != b.dtype.kind or a.dtype.kind not in "fc":
            return np.array_equal(a, b)
        scale = np.abs(a[np.isfinite(a)]).max(initial=0)
        return np.allclose(a, b, rtol=0, atol=ROUNDING * scale, equal_nan=True)

    if len(first) != len(second):
        return {-1}
    return {at for at, pair in enumerate(zip(first, second, strict=True)) if not same(*pair)}


DIFFERENT = (
    "A worker gives other numbers than this process does, perhaps since a library was set up here "
    "at run time"
)


@cache
def tell_serial(reason: str) -> None:
    """Say once why the work is slower than was asked for."""
    if reason:
        print(f"{reason}. So the work is done in one process.", file=sys.stderr)


def offer_first_result(result: Any) -> None:
    """Show a result of the enclosing task, which is then compared by that and not in full."""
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
        pass

    def stop(result: Any) -> None:
        raise Offered(result)

    try:
        with holding(_first_result, stop):
            return task()
    except Offered as offered:
        return offered.args[0]


def _batches(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    edges = accumulate(chunk_sizes(len(items), most), initial=0)
    return [items[start:end] for start, end in pairwise(edges)]


def dask_client() -> Any:
    """The client of joblib's active backend, if that is Dask's."""
    joblib = sys.modules.get("joblib")
    return joblib and getattr(joblib.parallel.get_active_backend()[0], "client", None)


def job_count(jobs: int | None) -> int:
    """The number of processes. Until joblib has been imported, nobody has configured it."""
    if jobs == 1 or (jobs is None and not sys.modules.get("joblib")):
        return 1
    import joblib

    return joblib.effective_n_jobs(jobs)


def perform(
    work: Callable[[Item], Result],
    settings: Settings,
    items: Sequence[Item],
    helpers: Helpers | None = None,
) -> list[Result]:
    """The work, under the ``settings`` of its sender."""
    if settings.sklearn:
        import sklearn
    configured = sklearn.config_context(**settings.sklearn) if settings.sklearn else nullcontext()
    with configured, np.errstate(**settings.errors), alone(helpers):
        return [work(item) for item in items]


def thread_settings() -> Settings:
    """Mostly scikit-learn is as it was, and workers need not import it."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    config, defaults = (get_config(), _in_a_new_thread(get_config)) if get_config else ({}, {})
    return Settings({name: v for name, v in config.items() if v != defaults[name]}, np.geterr())


@cache
def _in_a_new_thread(function: Callable[[], Any]) -> Any:
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def progress(label: str | None, done: int, total: int) -> None:
    if label and (watcher := _watcher.get()):
        watcher(label, done, total)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of all labelled work in this block to ``watcher``."""
    with holding(_watcher, watcher):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread.

    Workers then do not oversubscribe the cores, and rounding does not depend on their number.
    """
    # Finding the pools takes milliseconds, and only an import can add one.
    modules = len(sys.modules)
    if _limited_at.get() == modules:
        yield
    else:
        pools = _thread_pools(modules)
        with pools.limit(limits=1) if pools else nullcontext(), holding(_limited_at, modules):
            yield


@contextmanager
def alone(helpers: Helpers | None = None) -> Iterator[None]:
    """Work starts no threads or workers of its own, as an estimator would by a parallel default."""
    joblib = sys.modules.get("joblib")
    serial = joblib.parallel_config("loky", n_jobs=1) if joblib else nullcontext()
    with serial, one_thread(), holding(_helpers, helpers), holding(_at_work, True):
        yield


def at_work() -> bool:
    """Whether this is itself some part of a larger piece of work."""
    return _at_work.get()


def watched() -> bool:
    return _watcher.get() is not None


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return None
    return ThreadpoolController()
