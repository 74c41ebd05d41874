"""Users' numbers and arrays, validated once so that the numerics can trust them."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.floating[Any]]
Matrix: TypeAlias = NDArray[np.floating[Any]]
Array: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

_FOR_DATA = "Remove those rows, or fill them in."

BFLOAT16 = np.dtype(np.float32, metadata={"bfloat16": True})
"""NumPy has no bfloat16. Each such number is a single whose last 16 bits are 0, and is kept as one.

The mark on the dtype says how the numbers were rounded. Indexing, sorting and copying keep it, but
joining arrays does not.
"""


def is_tensor(value: Any) -> bool:
    """Whether this is a PyTorch tensor. A JAX array needs no such care, as NumPy can read it."""
    return hasattr(type(value), "detach") and hasattr(type(value), "numpy")


def as_numpy(values: Any) -> NDArray[Any]:
    """``np.asarray``, also for tensors that have a gradient, lie on a GPU or are in bfloat16."""
    if is_tensor(values):
        if str(values.dtype).endswith("bfloat16"):
            return as_numpy(values.float()).view(BFLOAT16)
        return values.numpy(force=True)
    try:
        array = np.asarray(values)
    except (RuntimeError, TypeError):
        if not isinstance(values, list | tuple):
            raise
        array = np.asarray(list(map(as_numpy, values)))
    return array.astype(BFLOAT16) if array.dtype.type.__name__ == "bfloat16" else array


def is_bfloat16(dtype: Any) -> bool:
    return np.dtype(dtype).metadata == BFLOAT16.metadata


def epsilon(dtype: Any) -> float:
    """The step from 1 to the next float of this dtype. Other numbers are read as doubles."""
    if is_bfloat16(dtype):
        return 2.0**-7
    return float(np.finfo(dtype if dtype in (np.float16, np.float32, np.complex64) else float).eps)


def rounded_to(x: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """The floats of this dtype that lie nearest to x."""
    if is_bfloat16(dtype):
        fraction, exponent = np.frexp(x)
        return np.ldexp(np.rint(fraction * 2**8) / 2**8, exponent).astype(dtype).view(dtype)
    return x.astype(dtype, copy=False)


def joined(parts: Sequence[NDArray[Any]], axis: int = 0) -> NDArray[Any]:
    """``np.concatenate``, which keeps the mark of bfloat16."""
    whole = np.concatenate(parts, axis)
    return whole.view(BFLOAT16) if all(is_bfloat16(part.dtype) for part in parts) else whole


def real_parts(array: NDArray[Any]) -> NDArray[Any]:
    """Complex numbers as their real and imaginary parts, along a new last axis."""
    return np.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array


def whole(name: str, value: Any, *, least: int, most: int | None = None) -> int:
    """``value`` as an int within the limits."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least:,}, not {value}.")
    if most is not None and int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, not {int(value):,}.")
    return int(value)


def real(name: str, value: Any, *, least: float | None = None, above: float | None = None) -> float:
    """``value`` as a finite float within the limits. It may be a tensor of one number."""
    if getattr(value, "shape", None) == ():
        value = as_numpy(value)[()]
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}.")
    if least is not None and number < least:
        raise ValueError(f"{name} must be at least {least:g}, not {number:g}.")
    if above is not None and number <= above:
        raise ValueError(f"{name} must be above {above:g}, not {number:g}.")
    return number


def flag(name: str, value: Any) -> bool:
    """``value`` as a bool."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def require_function(name: str, value: Any, parameters: str = "") -> None:
    """Refuse a ``value`` that cannot be called. The message shows any ``parameters``."""
    if not callable(value):
        call = f" {name}({parameters})" if parameters else ""
        raise TypeError(f"{name} must be a function{call}, not {type(value).__name__}.")


def finite(name: str, values: Any, remedy: str = "", *, parts: bool = False) -> Array:
    """``values`` as a float array of any shape, with nothing missing or infinite.

    Complex numbers are refused, unless they are wanted as their two ``parts``.
    """
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. {remedy}".strip())
    try:
        given = real_parts(as_numpy(values)) if parts else as_numpy(values)
        if given.dtype.kind in "cMmSU":
            raise TypeError(f"its type is {given.dtype.name}")
        array = given.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}.") from error
    if not np.isfinite(array).all():
        bad = np.argwhere(~np.isfinite(np.atleast_1d(array)))
        raise ValueError(
            f"{name} has {len(bad):,} missing or infinite value(s), the first at position "
            f"{bad[0][0]}. {remedy}".strip()
        )
    return array


def features(name: str, x: Any, remedy: str = _FOR_DATA) -> Array:
    """Rows of inputs, shaped (n,) or (n, p) as they were given."""
    array = finite(name, x, remedy)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must have shape (n,) or (n, p) with n ≥ 1, not {array.shape}.")
    return array


def response(name: str, y: Any, rows: int, remedy: str = _FOR_DATA) -> Vector:
    """One number per row, given as (n,) or as a column (n, 1)."""
    return _one_per_row(name, finite(name, y, remedy), rows, "value")


def _one_per_row(name: str, array: NDArray[Any], rows: int, noun: str) -> NDArray[Any]:
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{name} must have one {noun} for each of the {rows:,} rows, but has shape "
            f"{array.shape}."
        )
    return array.reshape(rows)


def several_means(mean: Any) -> Vector:
    """The means that James and Stein's estimator takes."""
    array = finite("mean", mean)
    if array.ndim != 1 or len(array) < 3:
        raise ValueError(
            "mean must be a list of 3 or more numbers, as shrinking fewer gains nothing, "
            f"but has shape {array.shape}."
        )
    return array


def labels(x: Any) -> tuple[str, ...] | None:
    """The names of a data frame's columns."""
    return tuple(map(str, x.columns)) if hasattr(x, "columns") else None


def points(name: str, at: Any, columns: int, labels: tuple[str, ...] | None = None) -> Matrix:
    """One point or several, as (m, columns).

    A flat list is m points where there is one feature, and one point where there are more. Where
    the features have ``labels``, a data frame's columns or a Series' keys are matched to them.
    """
    keys = getattr(at, "columns", at.keys() if columns > 1 and hasattr(at, "iloc") else None)
    if labels and keys is not None and (given := tuple(map(str, keys))) != labels:
        if len(set(labels)) == columns and all(given.count(label) == 1 for label in labels):
            order = [given.index(label) for label in labels]
            at = np.asarray(at, dtype=object)[..., order]
        elif list(keys) != list(range(columns)):
            raise ValueError(f"{name} has the columns {list(given)}, but needs {list(labels)}.")
    array = finite(name, at)
    if array.ndim < 2 and columns in (1, array.size):
        array = array.reshape(-1, columns)
    if array.ndim != 2 or array.shape[1] != columns or len(array) == 0:
        raise ValueError(
            f"{name} must hold one or more points of {columns} feature(s), but has shape "
            f"{array.shape}."
        )
    return array


def as_matrix(x: Array) -> Matrix:
    """Rows shaped (n,) or (n, p), as (n, p)."""
    return x.reshape(len(x), -1)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only copy, so that a description cannot change after it was validated."""
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def covariance(name: str, matrix: Any, size: int | None = None) -> Matrix:
    """A symmetric positive-definite matrix, read-only."""
    array = finite(name, matrix)
    side = size or len(np.atleast_1d(array))
    if array.shape != (side, side):
        raise ValueError(f"{name} must be a {side} × {side} matrix, but has shape {array.shape}.")
    if np.abs(array - array.T).max() > 1e-10 * np.abs(array).max():
        raise ValueError(f"{name} must be symmetric.")
    try:
        np.linalg.cholesky(array)
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} must be positive definite.") from None
    return frozen(array)


def numbered(name: str, values: Any, rows: int, *, sort: bool) -> tuple[Indices, list[Any]]:
    """One label per row as numbers from 0, and the distinct labels that they stand for."""
    import pandas as pd

    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; remove or fill them.")
    array = _one_per_row(name, np.asarray(values, dtype=object), rows, "label")
    codes, labels = pd.factorize(array, sort=sort)
    if len(missing := np.flatnonzero(codes < 0)):
        raise ValueError(
            f"{name} has {len(missing):,} missing label(s), the first at position {missing[0]}; "
            "remove or fill them."
        )
    return codes, labels.tolist()
