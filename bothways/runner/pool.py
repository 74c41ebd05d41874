"""A pool of workers for tasks of unequal length, such as the claims of a study.

Each worker takes a whole task. When none is left to take, a long task shares the chunks of its
``runner.run`` calls with the idle workers. Joblib's workers cannot ask for help in that way, which
is why the processes are our own.

Three parties take part:

- The *caller's thread* submits tasks. In ``Pool.finish`` it receives each outcome and hands it on.
  So callbacks run one at a time, and need no locks.
- A *driver thread* for each worker takes tasks from one queue, sends them, and waits.
- A *worker* is a process that runs ``serve``, or else one of a Dask cluster's.

What must stay true: the results, and the errors, are those of one job. So a worker never raises an
error. Where it fails, or something cannot be pickled, the outcome is None, and whoever asked for
the work does it. Only a worker's death is passed on, since the same work might kill the caller.
A task of ``feed`` is first begun again, without the step that was at fault (see ``steps``).
"""

import faulthandler
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from itertools import islice
from queue import SimpleQueue
from typing import IO, Any

from bothways.runner import fingerprints, steps, workers
from bothways.runner.steps import TimedOut, Watch, WorkerDied
from bothways.runner.workers import Item, Result

# These constants were chosen, not derived. None of them affects a result.
SHARED_AT_ONCE = 32
"""Within a task, ``feed`` offers this many items at a time to the other workers."""

CLUSTER_TIMEOUT_SECONDS = 5
"""How long to wait for a scheduler to answer, and then for its first worker."""

GRACE_SECONDS = 1
"""How long the processes that a worker has started get to end, before they are killed."""

_active: ContextVar["Pool | None"] = ContextVar("pool", default=None)


@dataclass(eq=False)
class _Task:
    """Items for a parcel's function. ``outcome`` gets a list of a worker's results, or None.

    A submitted task has one item and a ``then``. A batch of chunks that it shares has no ``then``.
    A task with a ``watch`` is begun again if its worker dies. ``announced`` has what the last
    worker said of its steps.
    """

    parcel: Any
    items: Sequence[Any]
    then: Callable[[Future[Any]], None] | None = None
    agrees: Callable[[Any], bool] | None = None
    watch: Watch | None = None
    outcome: Future[Any] = field(default_factory=Future)
    announced: Sequence[Hashable] = ()

    @property
    def needed_watch(self) -> Watch | None:
        return self.watch if self.watch and self.watch.needed else None


class Pool:
    """Tasks are submitted, and ``finish`` waits for them. Workers start as they are needed.

    ``size`` is the most tasks that workers may have at once. It is 0 for one job, whose tasks are
    done in ``finish``. ``has_workers`` is false then, and also once a worker has differed.

    ``timeout`` is the most seconds for a step of a task that is fed. Only a process can be stopped,
    so such a pool has a worker even for one job, and raises if the caller would have to stand in.
    """

    def __init__(self, jobs: int | None, preload: Sequence[str], timeout: float = math.inf) -> None:
        self.jobs, self.timeout, self._preload = jobs, timeout, preload
        self._client = workers.dask_client() if jobs is None else None
        count, timed = workers.job_count(jobs), timeout < math.inf
        if self._client and timed:
            raise ValueError(
                "timeout stops a fit by ending its process, which cannot be done to a worker of a "
                "Dask cluster. Give jobs=, and share the run among machines with part=."
            )
        # On a cluster each worker has two drivers, so that its next task is already on its way.
        self.size = 2 * max(count, 1) if self._client else count if count > 1 else int(timed)
        self.has_workers = self.size > 0
        self._for_workers: SimpleQueue[_Task | None] = SimpleQueue()
        self._for_caller: SimpleQueue[_Task] = SimpleQueue()
        self._unfinished = 0
        # The lock guards the four fields below it, which the drivers use too.
        self._lock = threading.Lock()
        self._outstanding: list[_Task] = []
        self._processes: list[_WorkerProcess] = []
        self._drivers = 0
        self._closed = False
        self._post([])  # The first worker imports ``preload`` while the caller prepares its tasks.

    def submit(
        self,
        task: Callable[[], Result],
        then: Callable[[Future[Result]], None],
        *,
        agrees: Callable[[Result], bool] | None = None,
    ) -> None:
        """Start ``task``. Later ``finish`` gives its future to ``then``, which may submit more.

        Where a worker could differ from the caller, ``agrees`` is first given its result. Once that
        has said no, the pool uses nothing more from its workers.
        """
        self._submit(_Task(self._parcel(lambda _: task()), [None], then, agrees))

    def finish(self) -> None:
        """Hand on the outcome of each task as it comes, until none is left."""
        while self._unfinished:
            task = self._for_caller.get()
            self._unfinished -= 1
            future: Future[Any] = Future()
            try:
                future.set_result(self._trusted_result(task))
            except Exception as error:
                future.set_exception(error)
            assert task.then
            task.then(future)

    @contextmanager
    def serving(self) -> Iterator["Pool"]:
        """Within the block, work goes to this pool. With a timeout, even that of another task."""
        nested = workers.at_work() and self.timeout == math.inf
        with workers.holding(_active, self), workers.as_work(nested):
            yield self

    def close(self) -> None:
        """Stop the workers and their drivers, whatever they are doing."""
        with self._lock:
            self._closed = True
        for _ in range(self._drivers):
            self._for_workers.put(None)
        for process in self._processes:
            process.stop()

    def _parcel(self, work: Callable[[Any], Any]) -> Any:
        from bothways.runner.transfer import Parcel

        return Parcel(work, local=not self._client)

    def _submit(self, task: _Task) -> None:
        """Have the task reach ``finish`` once it has an outcome, which with no workers is None."""
        self._unfinished += 1
        task.outcome.add_done_callback(lambda _: self._for_caller.put(task))
        if self.has_workers:
            self._post([task])
        else:
            task.outcome.set_result(None)

    def _trusted_result(self, task: _Task) -> Any:
        """The worker's result if there is one to trust, and otherwise the caller's own."""
        results, parcel = task.outcome.result(), task.parcel
        with parcel.under_settings(), steps.retracing(task.needed_watch, set(task.announced)):
            if results and self.has_workers and task.agrees and parcel.could_differ:
                self.has_workers = task.agrees(results[0])
            if results and self.has_workers:
                return results[0]
            # With a timeout, work that failed on a worker is done here only for its error.
            if self.timeout == math.inf or (self.has_workers and parcel.seal()):
                result = parcel.work(task.items[0])
        obstacle = parcel.obstacle if self.has_workers else workers.WORKER_DIFFERS
        if self.timeout < math.inf:
            raise ValueError(f"{obstacle}. A timeout needs a worker, so mend that or leave it out.")
        if self.size:
            workers.tell_serial(obstacle)
        return result

    # The drivers' side. Until here, everything ran in the caller's thread.

    def _post(self, tasks: list[_Task]) -> None:
        """Queue the tasks, and start a worker for each outstanding one, up to the pool's size."""
        with self._lock:
            self._outstanding = [task for task in self._outstanding if not task.outcome.done()]
            self._outstanding += tasks
            while not self._closed and self._drivers < min(len(self._outstanding) or 1, self.size):
                self._drivers += 1
                threading.Thread(target=self._drive, daemon=True).start()
        for task in tasks:
            self._for_workers.put(task)

    def _drive(self) -> None:
        """Keep one worker busy until the pool closes, and replace it if it dies."""
        process = self._start_process()
        while (task := self._for_workers.get()) and not self._closed:
            if not task.outcome.set_running_or_notify_cancel():
                continue
            while not task.outcome.done():
                try:
                    task.outcome.set_result(self._perform(task, process))
                except WorkerDied as death:
                    if self._closed or not (process and task.watch and task.watch.learn(death)):
                        task.outcome.set_exception(death)
                except Exception as error:
                    task.outcome.set_exception(error)
                if process and process.dead:
                    process.stop()
                    process = self._start_process()

    def _start_process(self) -> "_WorkerProcess | None":
        """A new worker, once it is ready. Meanwhile the other workers take the tasks."""
        with self._lock:
            if self._client or self._closed:
                return None
            process = _WorkerProcess(self._preload)
            self._processes = [*(each for each in self._processes if not each.dead), process]
        with suppress(ChildProcessError):  # Its first task will report the death.
            process.receive()
        return process

    def _perform(self, task: _Task, process: "_WorkerProcess | None") -> Any:
        """The results from this driver's process, or from the cluster if it has none; or None."""
        if not (self.has_workers and task.parcel.seal()):
            return None
        if process:
            # Only a submitted task may share. A helper never waits, so there can be no deadlock.
            return process.perform(task, self if task.then else None)
        return _perform_on_cluster(self._client, task.parcel, task.items)

    def idle(self) -> bool:
        """Whether a worker has nothing to do, or another could be started."""
        return sum(not task.outcome.done() for task in self._outstanding) < self.size

    def share(self, parcel: Any, batches: list[Sequence[Any]]) -> Iterator[Any]:
        """For each batch of a task's chunks, a helper's results, or None if it is left to the task.

        The helpers start from the last batch and the task from the first, so that they meet once.
        The task takes a batch back by cancelling it, which works until a helper has begun it.
        """
        tasks = [_Task(parcel, batch) for batch in batches]
        self._post(tasks[::-1])
        try:
            while tasks:
                outcome = tasks.pop(0).outcome
                yield None if outcome.cancel() or outcome.exception() else outcome.result()
        finally:
            for task in tasks:
                task.outcome.cancel()


@contextmanager
def shared_pool(
    jobs: int | None = None, *, preload: Sequence[str] = (), timeout: float = math.inf
) -> Iterator[Pool]:
    """A pool of up to ``jobs`` processes, or −1 for every core, which all end with the block.

    An enclosing block's pool serves for the same ``jobs``. None stands for joblib's active Dask
    cluster, or else any enclosing pool, or else joblib's active number. Workers import ``preload``
    as they start. A block with a ``timeout`` always has a pool of its own.
    """
    workers.check_jobs(jobs)
    enclosing = _active.get()
    if enclosing and (jobs == enclosing.jobs or (jobs is None and not workers.dask_client())):
        if timeout == math.inf:
            yield enclosing
            return
        jobs = enclosing.jobs
    with closing(Pool(jobs, preload, timeout)) as pool, pool.serving():
        yield pool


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
    ``lost`` is told of an item whose worker died with no step to blame, and ``agrees`` is as for
    ``Pool.submit``.
    """

    def same(found: Any) -> bool:
        return not agrees or agrees(found[0])

    def top_up() -> None:
        while pool._unfinished <= pool.size and (item := supply()) is not None:
            pool._submit(_Task(parcel, [item], partial(finished, item), same, Watch(pool.timeout)))

    def finished(item: Item, future: Future[Any]) -> None:
        if isinstance(error := future.exception(), WorkerDied):
            lost(item, error)
        else:
            then(fingerprints.adopted(*future.result()))
        top_up()

    if workers.at_work():
        # Within a task, the only other workers are those with which ``run`` shares.
        while items := list(islice(iter(supply, None), SHARED_AT_ONCE)):
            for result in workers.run(work, items, jobs=jobs):
                then(result)
        return
    with shared_pool(jobs) as pool:
        pool.finish()  # An enclosing block's tasks must not count as ours.
        # One parcel serves all the items, so it is sent once.
        parcel = pool._parcel(fingerprints.with_files_read(work))
        top_up()
        pool.finish()


# Worker processes
#
# A worker and its driver take turns on the worker's standard input and output. The worker always
# asks, and the driver answers:
#
#     ("done", results)    the next task: (parcel or None for the last one, items, may it share?,
#                          its watch or None)
#     ("failed", obstacle) the same
#     ("idle", None)       whether another worker is idle
#     ("share", offer)     nothing; the offer is a parcel and its batches of chunks
#     ("next", None)       the results of the offer's next batch, or None to do it itself
#     ("step", name)       no answer; the worker is in this step, or with None in none
#
# Its first "done" has no results, and says that it is ready. The user's objects are pickled apart,
# as bytes within a message, so that one which cannot be unpickled does not break the conversation.


class _WorkerProcess:
    """A handle on one worker process, which sends it tasks over a pipe."""

    def __init__(self, preload: Sequence[str]) -> None:
        # -P keeps the working folder off the import path. Joblib's resource tracker inherits the
        # filter, and so tidies up after a stopped worker in silence.
        python = [sys.executable, "-P", "-W", "ignore:resource_tracker"]
        self._process: Any = subprocess.Popen(
            [*python, "-c", f"from {__name__} import serve; serve()", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            # Ctrl-C is for the parent, which stops its workers without their tracebacks. The new
            # session also gathers every process that the work starts, so that all end together.
            start_new_session=True,
        )
        self.dead = False
        self._last_parcel = None
        self._seconds = math.inf
        self._announced: list[Hashable] = [None]

    def perform(self, task: _Task, pool: Pool | None) -> Any:
        """The worker's results, or None. Given a ``pool``, it may share its chunks with that."""
        new_parcel = None if task.parcel is self._last_parcel else task.parcel
        self._last_parcel, watch = task.parcel, task.needed_watch
        self._seconds = watch.seconds if watch else math.inf
        task.announced = self._announced = [None]
        answer: Any = new_parcel, _pickled(task.items), pool is not None, watch
        shared: Iterator[Any] = iter(())
        while True:
            with suppress(OSError, ValueError):  # If it has died, ``receive`` says how.
                _send(self._process.stdin, answer)
            request, content = self.receive()
            if request == "failed":
                task.parcel.obstacle = _unpickled(content)
                return None
            if request == "done" or not pool:
                return _unpickled(content)
            if request == "share":
                offer = _unpickled(content)
                shared, answer = pool.share(*offer) if offer else iter(()), None
            else:
                answer = pool.idle() if request == "idle" else _pickled(next(shared, None))

    def receive(self) -> tuple[str, Any]:
        """The worker's next request. If it ends first, this raises ``WorkerDied``."""
        pipe, timed_out = self._process.stdout, False
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            # No pickle opens as the last words of ``_Parent.timer`` do: "Timeout (0:00:05)!"
            while not (timed_out := pipe.peek(1).startswith(b"T")):
                request, content = pickle.load(pipe)
                if request != "step":
                    return request, content
                self._announced.append(content)
        if timed_out:
            self._process.kill()
        if not self.dead:
            self._reap()
        self.dead, cause = True, _cause_of_death(self._process.wait())
        death = TimedOut.after(self._seconds) if timed_out else WorkerDied(cause)
        death.step = self._announced[-1]
        raise death

    def stop(self) -> None:
        # Once a dead worker has been waited for, its id may belong to another process.
        if not self.dead:
            self._process.kill()
            _end_session(self._process.pid)
        self.dead = True
        with suppress(OSError), self._process:  # Leaving this block closes the pipes, and waits.
            pass

    def _reap(self) -> None:
        """Wait for a worker that has died at work, and end all that it started, even by force."""
        _end_session(group := self._process.pid)
        self._process.wait()
        deadline = time.monotonic() + GRACE_SECONDS
        with suppress(AttributeError, OSError):  # Once the group is empty, signalling it raises.
            while time.monotonic() < deadline:
                os.killpg(group, 0)
                time.sleep(0.005)
            os.killpg(group, signal.SIGKILL)


def _end_session(leader: int) -> None:
    """Ask the processes that a worker has started, such as joblib's, to end.

    Joblib's resource tracker outlives SIGTERM, and then removes the files that the others leave.
    """
    with suppress(AttributeError, OSError):  # Windows has no process groups.
        os.killpg(leader, signal.SIGTERM)


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"A worker process exited with status {status} in the middle of its work."
    name = signal.Signals(-status).name
    hint = " The system does that when memory runs out; try fewer jobs."
    return f"A worker process was killed by {name}.{hint if name == 'SIGKILL' else ''}"


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _pickled(value: Any) -> bytes:
    """The pickle of ``value``. What cannot be pickled arrives as None."""
    import cloudpickle

    with suppress(Exception):
        return cloudpickle.dumps(value)
    return pickle.dumps(None)


def _unpickled(content: bytes) -> Any:
    """The value, or None if this process cannot rebuild it."""
    with suppress(Exception):
        return pickle.loads(content)


class _Parent:
    """A worker's end of the pipes. The rest of the pool, reached through them, are its helpers."""

    def __init__(self) -> None:
        self._requests, answers = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")
        # Whatever the work prints or reads stays out of the pipes.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # A fork that kept the pipe open would hide this worker's death from its parent.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: os.dup2(0, self._requests.fileno()))
        self._answers: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, args=[answers], daemon=True).start()

    def _listen(self, answers: IO[bytes]) -> None:
        """However the parent ends, its pipe closes. This thread then ends the worker at once."""
        try:
            while True:
                self._answers.put(pickle.load(answers))
        finally:
            _end_session(os.getpid())
            os._exit(0)

    def ask(self, request: str, content: bytes | None = None) -> Any:
        """Send a request to this worker's driver, and wait for the answer."""
        sys.stdout.flush()
        _send(self._requests, (request, content))
        return self._answers.get()

    @contextmanager
    def timer(self, step: Hashable, seconds: float) -> Iterator[None]:
        """Announce a step, and end this process if it takes more than these ``seconds``.

        The watchdog of ``faulthandler`` is a thread in C. So it stops compiled code that keeps
        Python's lock and ignores signals, even after the parent has been killed.
        """
        _send(self._requests, ("step", step))
        if seconds < math.inf:
            faulthandler.dump_traceback_later(seconds, exit=True, file=self._requests)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            _send(self._requests, ("step", None))

    def idle(self) -> bool:
        return self.ask("idle")

    def share(self, work: Callable[[Any], Any], batches: list[Sequence[Any]]) -> Iterator[Any]:
        from bothways.runner.transfer import Parcel

        self.ask("share", _pickled((Parcel(work, local=True), batches)))
        return (_unpickled(self.ask("next")) for _ in batches)


def serve() -> None:
    """The main loop of a worker process. Its arguments are the modules to import first."""
    parent = _Parent()
    for module in sys.argv[1:]:
        import_module(module)
    parcel: Any = None
    request, content = "done", None
    while True:
        new_parcel, pickled_items, may_share, watch = parent.ask(request, _pickled(content))
        parcel, items = new_parcel or parcel, _unpickled(pickled_items)
        with steps.watched(watch and replace(watch, timer=parent.timer, met=False)):
            results = items and parcel.perform(items, parent if may_share else None)
        request, content = ("done", results) if results else ("failed", parcel.obstacle)


# Workers on a Dask cluster


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within the block, work with ``jobs=None`` runs on a Dask scheduler's workers.

    Args:
        address: The scheduler's, as ``dask scheduler`` prints it. Its workers need bothways too.

    Returns:
        A context manager. The results are those of a run on this machine.

    Notes:
        Lambdas and your own modules are sent as they are, but not your environment variables. The
        chunk of a worker that dies is run again, with the same result. A scheduler that does not
        answer, or has no workers, is an error after five seconds.

    Example:
        >>> import bothways as bw
        >>> def check_on(address):
        ...     with bw.cluster(address):
        ...         return bw.check(0.5, lambda rng, n: rng.random(n), rtol=0.001, rng=0)
    """
    try:
        import joblib
        from distributed import Client
    except ImportError:
        raise ValueError(
            "A scheduler needs Dask. Install bothways with its extra, as in pip install '.[dask]'."
        ) from None
    try:
        client = Client(address, timeout=CLUSTER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answered at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(
                f"The scheduler at {address} has no workers. "
                f"Start some with `dask worker {address}`."
            ) from error
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            yield


def _perform_on_cluster(client: Any, parcel: Any, items: Sequence[Any]) -> Any:
    from distributed import KilledWorker

    try:
        return next(parcel.on_cluster(client, [items], _ClusterHelpers()))
    except KilledWorker:
        raise WorkerDied("Each worker of the cluster that tried this work died.") from None


class _ClusterHelpers:
    """The rest of the cluster, as a task on one of its workers sees it."""

    def idle(self) -> bool:
        from distributed import get_client

        client = get_client()
        return sum(map(len, client.processing().values())) < sum(client.nthreads().values())

    def share(self, work: Callable[[Any], Any], batches: list[Sequence[Any]]) -> Iterator[Any]:
        from distributed import worker_client

        from bothways.runner.transfer import Parcel

        # This gives up the task's thread, which can then take batches too.
        with worker_client() as client:
            return iter(list(Parcel(work, local=False).on_cluster(client, batches)))
