"""A worker process of a crew, seen from both ends of its pipes.

Joblib's workers only take orders. These can also ask for help, and they end with their parent
however it ends, as its pipe then closes.
"""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

import cloudpickle

from bothways.runner import workers
from bothways.runner.transfer import Parcel
from bothways.runner.workers import Untransferable

# Joblib's resource tracker inherits the filter, and so tidies up after a stopped worker in silence.
_OPTIONS = ("-P", "-W", "ignore:resource_tracker", "-c")


class Process:
    """A handle on one worker process, which sends it tasks over a pipe."""

    def __init__(self, preload: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, *_OPTIONS, f"from {__name__} import serve; serve()", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            # Ctrl-C is for the parent, which stops its workers without their tracebacks. The new
            # session also gathers every process that the work starts, so that all end together.
            start_new_session=True,
        )
        self.lost = False
        self._held: Parcel | None = None

    def load(self, parcel: Parcel, items: Sequence[Any]) -> None:
        """Have the worker unpickle the work. If it cannot, ``run`` raises."""
        held, self._held = self._held, None
        with suppress(Exception):
            # The batches of one task have the same work, which is sent once.
            pickled = None if parcel is held else pickle.dumps(parcel)
            self._ask("load", pickled, cloudpickle.dumps(items))
            self._held = parcel

    def run(self, idle: Callable[[], bool] | None, share: Callable[..., Iterator[Any]]) -> Any:
        """The results of the work last loaded, which may share its own if ``idle`` is given."""
        if not (self._held or self.lost):
            raise Untransferable
        shared: Iterator[Any] = iter(())
        kind, content = self._ask("run", idle is not None)
        while kind != "done":
            if kind == "share":
                shared = share(*pickle.loads(content))
            answer = idle and idle() if kind == "idle" else _next_pickled(shared)
            kind, content = self._ask("answer", answer)
        return _loaded(content)

    def stop(self) -> None:
        self._process.kill()
        if not self.lost:
            _end_session(self._process.pid)
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _ask(self, *message: Any) -> tuple[str, Any]:
        assert self._process.stdin
        assert self._process.stdout
        try:
            _send(self._process.stdin, message)
            kind, content = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            if self._process.returncode is None:
                _end_session(self._process.pid)
            self.lost = True
            raise workers.WorkerDied(_cause(self._process.wait())) from None
        if kind == "failed":
            raise Untransferable
        return kind, content


def _end_session(leader: int) -> None:
    """End the processes that a worker has started, such as joblib's.

    Joblib's resource tracker outlives SIGTERM, and then removes the files that the others leave.
    """
    with suppress(AttributeError, OSError):  # Windows has no process groups.
        os.killpg(leader, signal.SIGTERM)


def _cause(status: int) -> str:
    if status >= 0:
        return f"A worker process exited with status {status} in the middle of its work."
    name = signal.Signals(-status).name
    hint = " The system does that when memory runs out; try fewer jobs." * (name == "SIGKILL")
    return f"A worker process was killed by {name}.{hint}"


def _loaded(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except Exception as error:
        raise Untransferable from error


def _next_pickled(shared: Iterator[Any]) -> bytes:
    """A batch's results. If its helper was lost, or they cannot travel, its owner runs it."""
    try:
        return cloudpickle.dumps(next(shared))
    except Exception:
        return pickle.dumps(None)


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class _Parent:
    """A worker's handle on its parent, through which the rest of the crew are its helpers."""

    def __init__(self) -> None:
        self._replies, orders = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")
        # Whatever the work prints or reads stays out of the pipes.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # A fork that kept the pipe open would hide this worker's death from its parent.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: os.dup2(0, self._replies.fileno()))
        self.orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[orders], daemon=True).start()

    def _listen(self, orders: IO[bytes]) -> None:
        try:
            while True:
                self.orders.put(pickle.load(orders))
        finally:
            _end_session(os.getpid())
            os._exit(0)

    def say(self, kind: str, content: Any = None) -> None:
        sys.stdout.flush()
        _send(self._replies, (kind, content))

    def _ask(self, kind: str, content: Any = None) -> Any:
        self.say(kind, content)
        return self.orders.get()[1]

    def idle(self) -> bool:
        return bool(self._ask("idle"))

    def share(self, work: Callable[[Any], Any], batches: list[Sequence[Any]]) -> Iterator[Any]:
        try:
            offer = cloudpickle.dumps((Parcel(work, workers.thread_settings(), True), batches))
        except Exception:
            yield from [None] * len(batches)
            return
        yield pickle.loads(self._ask("share", offer))
        for _ in batches[1:]:
            yield pickle.loads(self._ask("next"))


def serve() -> None:
    gc.set_threshold(100_000)  # Collecting as often as by default slows the imports by a fifth.
    parent = _Parent()
    for module in sys.argv[1:]:
        import_module(module)
    parcel: Any = None
    while True:
        order, *details = parent.orders.get()
        try:
            if order == "load":
                parcel = parcel if details[0] is None else pickle.loads(details[0])
                parcel.opened()
                items = pickle.loads(details[1])
                outcome = None
            else:
                helpers = parent if details[0] else None
                outcome = cloudpickle.dumps(parcel.perform(items, helpers))
        except Exception:
            parent.say("failed")
        else:
            parent.say("done", outcome)
