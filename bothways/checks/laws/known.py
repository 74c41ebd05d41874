"""A law as the user gives it: an object with a cdf, a cdf itself, or the chances of its values."""

import inspect
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from bothways.checks import labels
from bothways.checks.laws.columns import SHORT, WHOLE
from bothways.spec import inputs
from bothways.spec.inputs import Matrix, Vector

MAX_VALUES = 2**20

Curve = Callable[[Vector], Vector]


@dataclass(frozen=True)
class Known:
    """One coordinate's law. A ``table`` has any sorted values that were given, over their chances.

    Labels are drawn as their ``codes``, which count from 1 for the least likely.
    A curve that computes in short floats returns them, which says how far it can be trusted.
    """

    cdf: Curve
    sf: Curve | None = None
    pmf: Curve | None = None
    pdf: Curve | None = None
    table: Matrix | None = None
    codes: Mapping[Hashable, int] | None = None


def laws_of(given: Any) -> tuple[list[Known], labels.Axes]:
    """The law of each coordinate, or one for them all, and any names of the coordinates."""
    if len(axes := labels.axes(given)) == 1:
        parts = list(labels.values(given))
        if not any(map(_is_law, parts)):
            return [_table(axes[0], parts)], ()
        return [_one(part) for part in parts], axes
    listed = isinstance(given, Sequence) or (isinstance(given, np.ndarray) and given.ndim == 1)
    if listed and len(given) and all(map(_is_law, given)):
        return [_one(part) for part in given], ()
    if listed and len(given) and all(isinstance(part, Real) for part in given):
        return [_table(range(len(given)), given)], ()
    if hasattr(given, "dim") and hasattr(given, "cdf"):
        raise TypeError(
            "A joint law cannot be checked by its cdf. Give a list with the law of each "
            "coordinate, or compare with a sampler of the joint law by check_same_distribution."
        )
    shape = _shape_of_parameters(given)
    places = np.ndindex(shape) if math.prod(shape) > 1 else [()]
    return [_from_curves(given, place) for place in places], ()


def _is_law(given: Any) -> bool:
    return callable(given) or hasattr(given, "cdf") or bool(labels.axes(given))


def _one(given: Any) -> Known:
    laws, axes = laws_of(given)
    if len(laws) > 1 or axes:
        raise TypeError(f"Each coordinate takes one law, unlike {given!r}.")
    return laws[0]


def _shape_of_parameters(given: Any) -> tuple[int, ...]:
    """An object with an array of parameters holds a law for each. What is no law is refused."""
    if not callable(cdf := getattr(given, "cdf", given)):
        raise TypeError(
            "The law must be an object with a cdf, such as scipy.stats.norm(), a cdf itself, a "
            "vector of chances, or a dict of values with their chances, not "
            f"{type(given).__name__}."
        )
    if cdf is not given:
        try:
            return np.shape(cdf(0.5))
        except TypeError as error:
            raise TypeError(
                f"The law's cdf cannot be called with one number: {error}. Give the law its "
                "parameters first, as in scipy.stats.gamma(2.5)."
            ) from error
    try:
        inspect.signature(cdf).bind(0.5)
    except TypeError:
        raise TypeError(
            "A cdf takes x alone, unlike this function. To compare with another sampler, use "
            "check_same_distribution."
        ) from None
    except ValueError:
        pass  # A compiled function may have no signature to read.
    return ()


def _from_curves(given: Any, place: tuple[int, ...]) -> Known:
    cdf = partial(_evaluated, getattr(given, "cdf", given), place)
    sf, ccdf, pmf, pdf = (_offered(given, name, place) for name in ("sf", "ccdf", "pmf", "pdf"))
    return Known(partial(_in_steps, cdf, pmf) if pmf else cdf, sf or ccdf, pmf, pdf)


def _offered(given: Any, name: str, place: tuple[int, ...]) -> Curve | None:
    """A curve that the law has besides its cdf, if it works. None of them is needed."""
    try:
        (curve := partial(_evaluated, getattr(given, name), place))(np.array([0.5, 1.0]))
    except Exception:
        return None
    return curve


def _in_steps(cdf: Curve, pmf: Curve, x: Vector) -> Vector:
    """A cdf that is flat between whole numbers wherever the pmf leaves no chance between them.

    Some discrete laws interpolate there, or give NaN.
    """
    floors, at = np.unique(np.floor(x, dtype=float), return_inverse=True)
    if not (flat := (step := pmf(floors + 1)) > 0).any():
        return cdf(x)
    ends = np.union1d(floors[flat], floors[flat] + 1)
    known = cdf(ends)
    low, high = (known[ends.searchsorted(floors + more).clip(0, len(ends) - 1)] for more in (0, 1))
    flat &= high - low <= (1 + 1e-6) * step + 1e-9
    values, others = low[at], ~flat[at]
    if others.any():
        values[others] = cdf(x[others])
    return values


def _evaluated(curve: Callable[[Any], Any], place: tuple[int, ...], x: Vector) -> Vector:
    with np.errstate(all="ignore"):
        try:
            points = x.astype(float).reshape(-1, *[1] * len(place))
            values: Any = np.asarray(curve(points))
            values = values[..., *place]
        except (TypeError, ValueError, ArithmeticError):
            values = np.empty(())
        if values.shape != x.shape:
            # A function written with math or with if takes one number at a time.
            values = np.array([_at(curve, point) for point in x.tolist()])
    if values.size != x.size or values.dtype.kind in "SU":
        raise ValueError(
            f"The cdf must give one chance for each x, but at x = {x[0]:.6g} it gives "
            f"{values[0]}. For several coordinates, give a list with a law for each."
        )
    if values.dtype.kind == "c":
        values = np.where(values.imag == 0, values.real, np.nan)
    return (values if values.dtype in SHORT else values.astype(float)).reshape(x.shape)


def _at(curve: Callable[[Any], Any], point: float) -> Any:
    """NaN where a formula has left its domain, as NumPy would give."""
    try:
        return curve(point)
    except (ValueError, ArithmeticError):
        return math.nan
    except Exception as error:
        error.add_note(f"Raised by the law at x = {point:.6g}. A cdf takes x and gives a chance.")
        raise


def _table(keys: Sequence[Hashable], given: Sequence[Any]) -> Known:
    chances = inputs.finite("The list of chances", given)
    if chances.ndim != 1 or len(set(keys)) < len(keys) or not keys:
        raise ValueError("A law takes one or more distinct values, each with one chance.")
    if (possible := np.count_nonzero(chances)) > MAX_VALUES:
        raise ValueError(
            f"A law takes up to {MAX_VALUES:,} values with a chance above 0, not {possible:,}."
        )
    if chances.min() < 0:
        least = keys[int(chances.argmin())]
        raise ValueError(f"A chance cannot be negative, but {least!r} has {chances.min():g}.")
    # A softmax over a large vocabulary loses a few digits of single precision in its sum.
    slack = 1e-4 if np.asarray(given).dtype in SHORT else 1e-6
    if abs((total := math.fsum(chances)) - 1) > slack:
        raise ValueError(f"The chances must sum to 1, but they sum to {total:.8g}.")
    if all(map(_is_float, keys)):
        if np.isnan(values := np.array(keys, dtype=float)).any():
            raise ValueError(
                "NaN cannot be one of a law's values. Give such draws a label instead."
            )
        order = values.argsort()
        order = order[chances[order] > 0]
        return tabulated(values[order], chances[order] / total)
    order = chances.argsort(kind="stable")[-possible:]
    codes = {keys[at]: code for code, at in enumerate(order.tolist(), 1)}
    return replace(tabulated(1.0 + np.arange(possible), chances[order] / total), codes=codes)


def tabulated(values: Vector, chances: Vector) -> Known:
    """The law that gives these sorted values with these chances."""
    upto, beyond = np.r_[0, chances.cumsum()], np.r_[chances[::-1].cumsum()[::-1], 0]
    return Known(
        cdf=lambda x: np.minimum(upto[values.searchsorted(x, "right")], 1),
        sf=lambda x: beyond[values.searchsorted(x, "right")],
        table=np.array([values, chances]),
    )


def _is_float(key: Any) -> bool:
    """Whether a float can stand for the value. Otherwise it is a label, and is matched exactly."""
    if isinstance(key, Integral):
        return abs(int(key)) <= WHOLE
    return isinstance(key, Real | np.bool_) and not math.isinf(key)
