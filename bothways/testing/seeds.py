"""A stream for each assertion, found from what it says and never from the order of calls."""

import dataclasses
import math
import re
import sys
import threading
import traceback
import unittest
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from bothways.runner import Stream
from bothways.testing import ledger


def stream_for(key: Any, *subject: Any) -> Stream:
    """The stream of the run's seed, the test now running, the user's key and the subject."""
    if ledger.runs:
        seed, test = ledger.runs[-1].seed, ledger.runs[-1].test
    else:
        seed, test = ledger.run_seed(), _unittest_name()
    return Stream(seed).child(test, _spelled(key), _spelled(subject))


def _unittest_name() -> str:
    """The test that unittest is running, if any, named as the plugin names it.

    So a test has the same draws under either runner. unittest has no hook that tells, but its
    ``TestCase.run`` is on the stack: of this thread, or of the main one if the test started this.
    """
    frames = sys._current_frames()
    for thread in (threading.current_thread(), threading.main_thread()):
        for frame, _ in traceback.walk_stack(frames.get(thread.ident or 0)):
            if frame.f_code is unittest.TestCase.run.__code__:
                case = frame.f_locals["self"]
                file = Path(getattr(sys.modules.get(case.__module__), "__file__", None) or "").name
                return "::".join([file, type(case).__name__, case.id().rpartition(".")[2]])
    return ""


def subject(expected: Any, atol: Any) -> Any:
    """What is expected. Numbers that are only the rounding error of a zero are set to it."""
    try:
        values, tolerance = np.broadcast_arrays(
            np.asarray(expected, float), np.asarray(atol, float)
        )
    except (TypeError, ValueError):
        return expected
    return np.where(np.abs(values) < 1e-6 * tolerance, 0, values).ravel().tolist()


def _spelled(value: Any) -> str:
    """Text that is the same in any process and on any machine."""
    match value:
        case np.ndarray() | np.generic():
            return _spelled(value.tolist())
        case float() if math.isfinite(value):
            # The last bits of a computed number differ from one BLAS to another.
            mantissa, exponent = math.frexp(value)
            return repr(float(np.float32(mantissa)) * 2.0 ** (exponent - 1) + 0.0)
        case list() | tuple():
            return f"[{','.join(map(_spelled, value))}]"
        case Mapping():
            return _spelled(sorted(map(_spelled, value.items())))
        case Set():
            return _spelled(sorted(map(_spelled, value)))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, part.name) for part in dataclasses.fields(value)]
        return type(value).__name__ + _spelled(parts)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
