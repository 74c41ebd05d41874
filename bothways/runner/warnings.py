"""Recording warnings in the same way in every process and thread, whatever their filters.

Python's filters are global, and a Dask worker runs several tasks at once in threads. So the first
recording to start changes the filters, and the last one to end changes them back. Meanwhile each
warning goes to the recording of its own thread.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

# The recordings under way, oldest first, by the id of their list. Each has a thread and that list.
_recordings: dict[int, tuple[int, list[str]]] = {}
_changed_filters, _lock = ExitStack(), threading.Lock()


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """A list that gets each warning of this thread, as text, in place of the screen."""
    recorded: list[str] = []
    with _lock:
        if not _recordings:
            _change_filters()
        _recordings[id(recorded)] = threading.get_ident(), recorded
    try:
        with np.errstate(all="warn", under="ignore"):
            yield recorded
    finally:
        with _lock:
            del _recordings[id(recorded)]
            if not _recordings:
                _changed_filters.close()


def _change_filters() -> None:
    _changed_filters.enter_context(warnings.catch_warnings(action="always"))
    # These come when garbage is collected or a module is first imported, in any replication.
    for kind in (ResourceWarning, ImportWarning):
        warnings.simplefilter("ignore", kind)
    show = warnings.showwarning

    def record(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        for thread, recorded in reversed(list(_recordings.values())):
            if thread == threading.get_ident():
                return recorded.append(f"{category.__name__}: {message}")
        show(message, category, *place, **more)

    warnings.showwarning = record
