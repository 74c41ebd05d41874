"""Unequal tasks on shared workers.

Each worker takes a whole task. When none is left to take, a long task shares the chunks of its
``runner.run`` calls. No task waits for one worker to start, or to import what it needs, while
another is free: until a worker has loaded a task, any other may take it.

Whatever a worker cannot do, or does differently, the caller's own thread does in ``finish``. So the
results, and the errors, are those of one job.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

from bothways.runner import clusters, workers

if TYPE_CHECKING:
    from bothways.runner.processes import Process

Item = TypeVar("Item")
Result = TypeVar("Result")

SHARED_AT_ONCE = 32

_active: ContextVar["Crew | None"] = ContextVar("crew", default=None)


@dataclass(eq=False)
class _Job:
    """A task, which has a ``then``, or a batch of a task's chunks."""

    parcel: Any
    items: Sequence[Any]
    then: Callable[[Future[Any]], None] | None = None
    agrees: Callable[[Any], bool] | None = None
    brief: bool = False
    future: Future[Any] = field(default_factory=Future)
    offers: int = 0


class Crew:
    """Tasks are submitted, and ``finish`` waits for them. Workers start as they are needed.

    A crew of one does its tasks in this process, as any crew does those that cannot be pickled.
    """

    def __init__(self, jobs: int | None, preload: Sequence[str]) -> None:
        self.jobs, self._preload = jobs, preload
        self._client = workers.dask_client() if jobs is None else None
        count = workers.job_count(jobs)
        # On a cluster, each worker's next task is already on its way.
        self._most = 2 * max(count, 1) if self._client else count if count > 1 else 0
        self._thread, self._settings = threading.current_thread(), workers.thread_settings()
        self._changed, self.undisturbed = threading.Condition(), threading.Lock()
        self._waiting: dict[_Job, None] = {}
        self._local: list[Callable[[], None]] = []
        self._processes: list[Process] = []
        self._drivers = self._busy = self._unfinished = 0
        self._closed = self._distrusted = False
        self._error: Exception | None = None
        if self._most:
            self._hire()

    @property
    def has_workers(self) -> bool:
        return bool(self._most) and not self._distrusted

    def submit(
        self,
        task: Callable[[], Result],
        then: Callable[[Future[Result]], None],
        *,
        agrees: Callable[[Result], bool] | None = None,
        brief: bool = False,
    ) -> None:
        """Run ``task``, and give its future to ``then``, which may submit more.

        Those calls come from any thread, one at a time, and never while ``undisturbed`` is held.
        If one raises, so does ``finish``. A ``brief`` task takes less time than starting a worker.

        Where a worker could differ, ``agrees`` is first given its result, in the caller's thread.
        Once that has said no, the crew uses nothing more from its workers.
        """
        self._add(_Job(self._parcel(partial(_called, task)), [None], then, agrees, brief))

    def _parcel(self, work: Callable[[Any], Any]) -> Any:
        if threading.current_thread() is self._thread:
            self._settings = workers.thread_settings()
        if not self.has_workers:
            return SimpleNamespace(work=work, settings=self._settings)
        from bothways.runner.transfer import Parcel

        return Parcel(work, self._settings, local=not self._client)

    def _add(self, job: _Job) -> None:
        with self._changed:
            self._unfinished += 1
            self._post([job]) if self.has_workers else self._keep(self._do_here, job)

    def finish(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._error or self._local or not self._unfinished)
                if self._error:
                    raise self._error
                if not self._local:
                    return
                step = self._local.pop(0)
            step()

    def _do_here(self, job: _Job, reason: str = "") -> None:
        try:
            (result,) = workers.perform(job.parcel.work, job.parcel.settings, job.items)
        except Exception as error:
            job.future.set_exception(error)
        else:
            job.future.set_result(result)
            workers.tell_serial(reason)
        self._conclude(job)

    def _do_on_worker(self, job: _Job, perform: Callable[[], Any]) -> None:
        try:
            results = perform()
        except workers.Untransferable:
            results = None
        except Exception as error:
            job.future.set_exception(error)
            return self._conclude(job)
        if not job.then:
            job.future.set_result(results)
        elif results is None or self._distrusted:
            self._keep(self._do_here, job, "" if self._distrusted else job.parcel.obstacle)
        elif job.agrees and job.parcel.could_differ:
            self._keep(self._compare, job, *results)
        else:
            job.future.set_result(*results)
            self._conclude(job)

    def _compare(self, job: _Job, result: Any) -> None:
        assert job.agrees
        if not self._distrusted and workers.perform(job.agrees, job.parcel.settings, [result])[0]:
            job.future.set_result(result)
            return self._conclude(job)
        self._distrusted = True
        self._do_here(job, workers.DIFFERENT)

    def _conclude(self, job: _Job) -> None:
        if job.then:
            with self.undisturbed:
                try:
                    if not self._closed:
                        job.then(job.future)
                except Exception as error:
                    self._error = error
            with self._changed:
                self._unfinished -= 1
                self._changed.notify_all()

    def _keep(self, step: Callable[..., None], *arguments: Any) -> None:
        """Leave a step to the caller's thread."""
        with self._changed:
            self._local.append(partial(step, *arguments))
            self._changed.notify_all()

    def _post(self, jobs: list[_Job]) -> None:
        with self._changed:
            self._waiting |= dict.fromkeys(jobs)
            while self._waiting and not self._closed and self._short_handed():
                self._hire()
            self._changed.notify_all()

    def _short_handed(self) -> bool:
        if self._drivers in (0, self._most):
            return self._drivers < self._most
        wanted = sum(0.25 if job.brief else 1 for job in self._waiting)
        return self._drivers + 1 <= self._busy + wanted

    def _take(self, job: _Job) -> bool:
        with self._changed:
            return self._waiting.pop(job, False) is None

    def _idle(self) -> bool:
        return not self._waiting and self._busy < self._most

    def _share(self, parcel: Any, batches: list[Sequence[Any]]) -> Iterator[Any]:
        jobs = [_Job(parcel, batch) for batch in reversed(batches)]
        # Helpers start from the last batch and its owner from the first, so that they meet once.
        self._post(jobs)
        try:
            while jobs:
                job = jobs.pop()
                yield None if self._take(job) else job.future.result()
        finally:
            for job in jobs:
                self._take(job)

    def _hire(self) -> None:
        from bothways.runner.processes import Process

        process = None if self._client else Process(self._preload)
        self._processes += filter(None, [process])
        self._drivers += 1
        threading.Thread(
            target=copy_context().run, args=[self._drive, process], daemon=True
        ).start()

    def _drive(self, process: "Process | None") -> None:
        """Keep one worker busy, for as long as it lives."""
        while not (process and process.lost):
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting)
                if self._closed:
                    return
                job = min(self._waiting, key=lambda job: job.offers)
                job.offers += 1
            if process:
                process.load(job.parcel, job.items)
                perform = partial(process.run, self._idle if job.then else None, self._share)
            else:
                perform = partial(clusters.perform, self._client, job.parcel, job.items)
            with self._changed:
                if not self._take(job):
                    continue
                self._busy += 1
            self._do_on_worker(job, partial(self._while_busy, perform))
        with self._changed:
            self._drivers -= 1
            self._post([])

    def _while_busy(self, perform: Callable[[], Any]) -> Any:
        try:
            return None if self._distrusted else perform()
        finally:
            with self._changed:
                self._busy -= 1

    def _close(self) -> None:
        with self.undisturbed, self._changed:
            self._closed = True
            self._changed.notify_all()
        for process in self._processes:
            process.stop()


def _called(task: Any, _: None) -> Any:
    return task()


@contextmanager
def crew(jobs: int | None = None, *, preload: Sequence[str] = ()) -> Iterator[Crew]:
    """A crew of up to ``jobs`` processes, or −1 for every core, which all end with the block.

    An enclosing block's crew serves for the same ``jobs``. None stands for joblib's active Dask
    cluster, or else any enclosing crew, or else joblib's active number. Workers import ``preload``
    as they start.
    """
    workers.check_jobs(jobs)
    enclosing = _active.get()
    if enclosing and (jobs == enclosing.jobs or (jobs is None and not workers.dask_client())):
        yield enclosing
        return
    team = Crew(jobs, preload)
    token = _active.set(team)
    try:
        yield team
    finally:
        _active.reset(token)
        team._close()


def feed(
    work: Callable[[Item], Result],
    supply: Callable[[], Item | None],
    then: Callable[[Result], None],
    *,
    jobs: int | None,
    lost: Callable[[Item, ChildProcessError], None],
    agrees: Callable[[Result], bool] | None = None,
) -> None:
    """Do ``work`` on the items that ``supply`` gives, and hand each result to ``then`` as it comes.

    An item is asked for only when a worker can soon take it, so that it may depend on the results
    so far. None means that there is none for now. The work ends when none is under way either.
    ``lost`` is told of an item whose worker died, and ``agrees`` is as for ``Crew.submit``.
    """
    if workers.at_work():
        # Within a task, the only other workers are those with which ``run`` shares.
        while items := list(islice(iter(supply, None), SHARED_AT_ONCE)):
            for result in workers.run(work, items, jobs=jobs):
                then(result)
        return
    with crew(jobs) as team:
        under_way, parcel = 0, team._parcel(work)

        def top_up() -> None:
            nonlocal under_way
            while under_way <= team._most and (item := supply()) is not None:
                under_way += 1
                team._add(_Job(parcel, [item], partial(finished, item), agrees))

        def finished(item: Item, future: Future[Result]) -> None:
            nonlocal under_way
            under_way -= 1
            error = future.exception()
            lost(item, error) if isinstance(error, workers.WorkerDied) else then(future.result())
            top_up()

        with team.undisturbed:
            top_up()
        team.finish()
