"""Steps of a task that may hang or kill their process, such as the fits of an experiment.

A worker tells its driver which step it is in. If it dies there, the driver notes the *fault* and
gives the task to a new worker, in which that step raises the fault and is not run. So the task must
take the same steps each time, and name each by all that decides its outcome.

What must stay true: a step is blamed only for a death that it caused. A worker may also be killed
from outside, as when another program takes the memory, so a crash counts only if it comes again.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from bothways.runner.workers import Result, holding

Timer: TypeAlias = Callable[[Hashable, float], AbstractContextManager[Any]]
"""``timer(step, seconds)`` announces a step, and ends the process if its block outlasts them."""


class WorkerDied(ChildProcessError):
    """A worker ended in the middle of its work, and in this ``step`` if it had announced one."""

    step: Hashable = None


class TimedOut(WorkerDied):
    """A worker was ended, as its step took too long."""

    @classmethod
    def after(cls, seconds: float) -> "TimedOut":
        return cls(f"It was stopped at the timeout of {seconds:g} s.")


@dataclass
class Watch:
    """The ``faults`` of one task so far, by step, and the ``seconds`` that a step may take.

    ``suspect`` says that a crash has yet to be confirmed, and ``met`` that this attempt at the task
    has come to a known fault. The process that takes the steps gives it a ``timer``.
    """

    seconds: float = math.inf
    faults: dict[Hashable, WorkerDied] = field(default_factory=dict)
    suspect: bool = False
    met: bool = False
    timer: Timer | None = None

    @property
    def needed(self) -> bool:
        """Announcing steps costs more than a quick fit, so it waits until there is a reason."""
        return self.suspect or bool(self.faults) or self.seconds < math.inf

    def learn(self, death: WorkerDied) -> bool:
        """Take note of a worker's death, and say whether another attempt can get further."""
        if not (self.suspect or isinstance(death, TimedOut)):
            self.suspect = True
        elif death.step is None:
            return False
        else:
            self.faults[death.step], self.suspect = death, False
        return True

    def attempt(self, step: Hashable, call: Callable[[], Result]) -> Result:
        """``call()``, unless this ``step`` is known to be at fault. Steps do not nest."""
        if step in self.faults:
            self.met = True
            raise self.faults[step]
        with watched(None), self.timer(step, self.seconds) if self.timer else nullcontext():
            return call()


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


def watched(watch: Watch | None) -> AbstractContextManager[None]:
    return holding(_watch, watch)


class _Untried(BaseException):
    """It is no ``Exception``, so that no task takes it for the failure of a step."""


@contextmanager
def retracing(watch: Watch | None, taken: Collection[Hashable]) -> Iterator[None]:
    """Watch a block in the caller's own process, where no step can be stopped.

    So under a timeout, the block ends at the first step that a worker has not ``taken``.
    """

    def timer(step: Hashable, seconds: float) -> AbstractContextManager[None]:
        if seconds < math.inf and step not in taken:
            raise _Untried
        return nullcontext()

    with suppress(_Untried), watched(watch and replace(watch, timer=timer)):
        yield


def current() -> Watch | None:
    """The watch on the running task, if its steps must go through ``Watch.attempt``."""
    return _watch.get()


def fault_met() -> bool:
    """Whether the running task has come to a step that hung, or killed a worker."""
    return bool((watch := current()) and watch.met)
