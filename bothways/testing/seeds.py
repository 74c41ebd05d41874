"""A stream for each assertion, found from what it says and never from the order of calls."""

import dataclasses
import math
import re
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bothways.agreement.claims import Claim
from bothways.runner import Stream
from bothways.testing import ledger


def stream_for(key: Any, *subject: Any) -> Stream:
    """The stream of the run's seed, the test now running, the user's key and the subject."""
    seed, test = ledger.DEFAULT_SEED, ""
    if ledger.runs:
        seed, test = ledger.runs[-1].seed, ledger.runs[-1].test
    return Stream(seed).child(test, _spelled(key), _spelled(subject))


def subject(expected: ArrayLike, rtol: ArrayLike, atol: ArrayLike) -> list[float]:
    """The expected values, with those that are only the rounding error of a zero set to it."""
    claim = Claim.of(expected, rtol, atol)
    return np.where(np.abs(claim.expected) < 1e-6 * claim.tolerance, 0, claim.expected).tolist()


def _spelled(value: Any) -> str:
    """Text that is the same in any process and on any machine."""
    match value:
        case np.ndarray() | np.generic():
            return _spelled(value.tolist())
        case float():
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
