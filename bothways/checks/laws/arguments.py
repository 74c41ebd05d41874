"""The three things that a user gives a check of a law: a tolerance, a law, and draws.

Each comes in several forms, and is converted here to one. The other modules see only a ``Band``,
a ``KnownLaw`` for each coordinate, and an array of floats for each coordinate's draws.
"""

import inspect
import math
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import repeat
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways import inputs
from bothways.checks import labels
from bothways.checks.draws import Draw, as_array, by_name, called, is_value
from bothways.checks.targets import Layout
from bothways.inputs import Matrix, Vector

MAX_GAP_IN_TOLERANCES = 1 / 8
"""The most chance that may lie between two neighbouring edges, as a share of the tolerance.

The counts say nothing of the cdf inside a gap, so a right law loses this much of its tolerance.
Chosen, not derived: a smaller share would take more edges and save few draws.
"""

# These limits keep the memory of a check moderate. They were chosen, not derived.
MAX_EDGES = 2**18
MAX_VALUES = 2**20
MAX_COORDINATES = 256

MAX_INTEGER = 2**50
"""Up to here whole numbers lie at least four doubles apart, so rounding confuses none of them."""

LOW_PRECISION = (np.float16, np.float32)

LawFunction = Callable[[Vector], Vector]
"""A cdf, a survival function, a pmf or a density, evaluated at an array of points."""

ROW = {"row": True}
"""The mark on a structured dtype whose items are each one label, and not named coordinates."""


class Codes(dict[Hashable, int]):
    """The number that stands for each label. Codes count from 1, for the least likely label."""

    def of(self, column: NDArray[Any]) -> Vector:
        """The code of each draw, or 0 if it has none.

        Making a Python object of a row or a word takes far longer than drawing it. So those are
        first sought by their bytes in a hash table, and only the ones that it lacks become objects.
        """
        codes, missed = np.zeros(len(column)), np.ones(len(column), bool)
        if column.dtype.kind in "VU" and (table := self._table(column.dtype)):
            (words, places), own = table, _words(column)
            found = places.take(_slots(own, len(places)))
            missed = (words.take(found - 1, axis=0) != own).T.copy().any(axis=0)
            codes, column = found.astype(float), column[missed]
        codes[missed] = np.fromiter(map(self.get, column.tolist(), repeat(0)), float, len(column))
        return codes

    def _table(self, dtype: np.dtype[Any]) -> Any:
        """The labels' bytes and a code for each slot, if the labels can all be of this dtype."""
        if dtype not in (tables := vars(self).setdefault("tables", {})):
            tables[dtype] = None
            with suppress(TypeError, ValueError, OverflowError):
                if (rows := np.array(list(self), dtype)).tolist() == list(self):
                    # Of the labels that share a slot, the likeliest keeps it.
                    words, places = _words(rows), np.ones(16 << len(self).bit_length(), np.int32)
                    places[_slots(words, len(places))] = 1 + np.arange(len(self))
                    tables[dtype] = words, places
        return tables[dtype]


def _words(items: NDArray[Any]) -> NDArray[np.uint64]:
    """The bytes of each item, as a row of 64-bit words."""
    padded = np.ascontiguousarray(items).view(f"S{items.itemsize}")
    return padded.astype(f"S{-(-items.itemsize // 8) * 8}").view(np.uint64).reshape(len(items), -1)


def _slots(words: NDArray[np.uint64], size: int) -> Any:
    """A multiply-shift hash of each row. A float's bits are all high, and so are folded down."""
    multipliers = np.cumprod(np.full(words.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    hashes = np.einsum("ij,j", words ^ (words >> np.uint64(32)), multipliers)
    return (hashes >> np.uint64(65 - size.bit_length())).view(np.int64)


# The tolerance


@dataclass(frozen=True)
class Band:
    """The tolerance of a law: a chance u may be off by atol + rtol·min(u, 1 − u)."""

    rtol: float = 0.05
    atol: float = 1e-4

    def overridden(self, rtol: Any, atol: Any) -> "Band":
        """The band that the user's options give, if this one is the default.

        ``rtol`` alone keeps the default ``atol``, and ``atol`` alone means no ``rtol``.
        """
        if rtol is None and atol is None:
            return self
        band = Band(
            0 if rtol is None else inputs.real("rtol", rtol, least=0),
            self.atol if atol is None else inputs.real("atol", atol, least=0),
        )
        if band.atol == 0:
            raise ValueError(
                "A law needs atol above 0, as no number of draws shows a tail to a share of itself "
                "all the way out."
            )
        if band.rtol >= 1 or band.distance >= 1:
            raise ValueError(
                "The tolerance of a law is on chances, so this one would pass anything. Give rtol "
                "and atol well below 1."
            )
        if 2 * band._gaps_in(0.5) > MAX_EDGES:
            raise ValueError(
                f"A law cannot be checked to rtol={band.rtol:g} and atol={band.atol:g}: it would "
                f"take over {MAX_EDGES:,} edges, and more draws than any budget. Widen them."
            )
        return band

    def __str__(self) -> str:
        return f"{100 * self.rtol:g}% + {self.atol:g}" if self.rtol else f"{self.atol:g}"

    def allowed(self, chance: Any) -> Any:
        """How far the chance of an event may be off."""
        return self.atol + self.rtol * np.minimum(chance, 1 - chance)

    @property
    def distance(self) -> float:
        """The total variation distance that is allowed, which is the tolerance of a chance of ½."""
        return self.atol + self.rtol / 2

    def scale(self, chance: Vector) -> Vector:
        """A cdf's values on a scale on which neighbouring edges may lie 1 apart."""
        tail = self._gaps_in(np.minimum(chance, 1 - chance))
        return np.where(chance <= 0.5, tail, 2 * self._gaps_in(0.5) - tail)

    def _gaps_in(self, tail: Any) -> Any:
        """How many of the widest gaps fill a tail: ∫ du / allowed(u), over one gap's share."""
        growth = self.rtol * tail / self.atol
        tolerances = np.log1p(growth) / self.rtol if self.rtol else tail / self.atol
        return tolerances / MAX_GAP_IN_TOLERANCES


# The law


@dataclass(frozen=True)
class KnownLaw:
    """One coordinate's law. Only the ``cdf`` is needed.

    A function that computes in low precision returns that dtype, which says how far it can be
    trusted. If the law was given as chances, ``table`` has two rows: the sorted values and their
    chances. If those values are labels, they stand in the table as their ``codes``.
    """

    cdf: LawFunction
    sf: LawFunction | None = None
    pmf: LawFunction | None = None
    pdf: LawFunction | None = None
    table: Matrix | None = None
    codes: Codes | None = None


@dataclass(frozen=True, eq=False)
class Density:
    """What ``from_density`` returns. ``densities`` makes it a ``KnownLaw`` once there are draws."""

    function: Callable[[Any], Any]
    logarithmic: bool
    support: tuple[float, float]
    normalise: bool
    codes: ClassVar[None] = None


def laws_of(given: Any) -> tuple[list[Any], labels.Axes]:
    """The law of each coordinate, or one for them all, and any names of the coordinates."""
    if isinstance(given, Density):
        return [given], ()
    if not (axes := labels.axes(given)) and hasattr(given, "__array__"):
        given = inputs.as_numpy(given)
    listed = isinstance(given, Sequence) or (isinstance(given, np.ndarray) and given.ndim == 1)
    if len(axes) == 1:
        # A dict or a Series has a chance for each value, or a law for each coordinate.
        parts = list(labels.values(given))
        if not any(map(_is_law, parts)):
            return [_from_chances(axes[0], parts)], ()
        return [_single_law(part) for part in parts], axes
    if listed and len(given) and all(map(_is_law, given)):
        return [_single_law(part) for part in given], ()
    if listed and len(given) and all(hasattr(part, "__float__") for part in given):
        return [_from_chances(range(len(given)), given)], ()
    if hasattr(given, "dim") and hasattr(given, "cdf"):
        raise TypeError(
            "A joint law cannot be checked by its cdf. Give a list with the law of each "
            "coordinate, or compare with a sampler of the joint law by check_same_distribution."
        )
    shape = _shape_of_parameters(given)
    places = np.ndindex(shape) if math.prod(shape) > 1 else [()]
    return [_from_functions(given, place) for place in places], ()


def _is_law(given: Any) -> bool:
    own = isinstance(given, Density) or callable(given) or hasattr(given, "cdf")
    chances = isinstance(given, list) or getattr(given, "ndim", 0) == 1
    return own or chances or bool(labels.axes(given))


def _single_law(given: Any) -> KnownLaw | Density:
    laws, axes = laws_of(given)
    if len(laws) > 1 or axes:
        raise TypeError(f"Each coordinate takes one law, unlike {given!r}.")
    return laws[0]


def _shape_of_parameters(given: Any) -> tuple[int, ...]:
    """The shape of an object such as ``stats.norm([0, 1])``, which holds a law for each parameter.

    Anything that is neither a cdf nor an object with one is refused here.
    """
    if not callable(cdf := getattr(given, "cdf", given)):
        raise TypeError(
            "The law must be an object with a cdf, such as scipy.stats.norm(), a cdf itself, a "
            "vector of chances, or a dict of values with their chances, not "
            f"{type(given).__name__}."
        )
    if cdf is not given:
        try:
            return np.shape(_on_its_support(cdf)(0.5))
        except NotImplementedError:
            raise TypeError(
                f"{type(given).__name__} has no cdf. Give from_density(logpdf=law.log_prob) for "
                "one continuous variable, or the chances of a discrete one."
            ) from None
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


def _from_functions(given: Any, place: tuple[int, ...]) -> KnownLaw:
    """The law at ``place`` in the array of parameters, with those of its methods that work."""

    def method(name: str) -> LawFunction | None:
        try:
            (function := partial(evaluated, getattr(given, name), place))(np.array([0.5, 1.0]))
        except Exception:
            return None
        return function

    cdf = partial(evaluated, _on_its_support(getattr(given, "cdf", given)), place)
    sf, ccdf, pmf, pdf = map(method, ("sf", "ccdf", "pmf", "pdf"))
    return KnownLaw(partial(_step_cdf, cdf, pmf) if pmf else cdf, sf or ccdf, pmf, pdf)


def _step_cdf(cdf: LawFunction, pmf: LawFunction, x: Vector) -> Vector:
    """The cdf of a law with a pmf. Between whole numbers some of SciPy's interpolate, or give NaN.

    If the pmf at k + 1 accounts for the whole rise of the cdf from k to k + 1, no chance lies
    between them, and the cdf there is that at k. Anywhere else the law's own cdf is asked.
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


def support_of(method: Any) -> tuple[Any, Any]:
    """The ends of the support of the distribution whose method this is, as PyTorch states them."""
    try:
        support = method.__self__.support
    except (AttributeError, NotImplementedError):
        support = None
    low, high = getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)
    return inputs.as_numpy(low).astype(float), inputs.as_numpy(high).astype(float)


def _on_its_support(cdf: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A cdf for every x. PyTorch's raise an error outside their support, and some at its ends."""
    low, high = support_of(cdf)
    if np.isinf(low).all() and np.isinf(high).all():
        return taking_arrays(cdf, 0.5)
    inside = np.nextafter(low, high), np.nextafter(high, low)
    function = taking_arrays(cdf, np.clip(0.5, *inside))

    def everywhere(x: Any) -> Any:
        chances = inputs.as_numpy(function(np.clip(x, *inside)))
        return np.where(x < low, 0, np.where(x > high, 1, chances))

    return everywhere


def taking_arrays(function: Callable[[Any], Any], probe: Any) -> Callable[[Any], Any]:
    """The function, or if it takes only tensors, one that hands it tensors.

    ``probe`` is a point at which it should work. Whoever wrote a function of tensors has imported
    PyTorch, so we never need to. Doubles are tried first, which a network's weights may refuse.
    """
    if (torch := sys.modules.get("torch")) is None:
        return function
    kinds = (torch.float64, torch.float32)
    forms: list[Any] = [function, *(partial(_of_tensor, function, kind) for kind in kinds)]
    for form in forms:
        # Arithmetic between an array and a tensor may work, but NumPy then warns.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", DeprecationWarning)
            form(np.array([probe, probe]))
            return form
    return function


def _of_tensor(function: Callable[[Any], Any], kind: Any, x: Any) -> NDArray[Any]:
    return inputs.as_numpy(function(sys.modules["torch"].tensor(x, dtype=kind)))


def evaluated(function: Callable[[Any], Any], place: tuple[int, ...], x: Vector) -> Vector:
    """A user's function at each x, as floats. It is NaN where the result is not a real number."""
    with np.errstate(all="ignore"):
        try:
            points = x.astype(float).reshape(-1, *[1] * len(place))
            index: Any = (..., *place)
            values: Any = inputs.as_numpy(function(points))[index]
        except (TypeError, ValueError, ArithmeticError, DeprecationWarning):
            # Older NumPy only warns when an array of one point is used as a number, and a suite
            # may have made warnings into errors.
            values = np.empty(())
        if values.shape != x.shape:
            # A function written with ``math`` or with ``if`` takes one number at a time.
            values = inputs.as_numpy([_at_one_point(function, point) for point in x.tolist()])
    if values.size != x.size or values.dtype.kind in "SU":
        raise ValueError(
            f"A law must give one chance for each x, or one density, but at x = {x[0]:.6g} it "
            f"gives {values[0]}. For several coordinates, give a list with a law for each."
        )
    if values.dtype.kind == "c":
        values = np.where(values.imag == 0, values.real, np.nan)
    return values.astype(float_type(values)).reshape(x.shape)


def _at_one_point(function: Callable[[Any], Any], point: float) -> Any:
    """The function's value, or NaN where a formula has left its domain, as NumPy would give."""
    try:
        return function(point)
    except (ValueError, ArithmeticError):
        return math.nan
    except Exception as error:
        error.add_note(f"Raised by the law at x = {point:.6g}. A cdf takes x and gives a chance.")
        raise


def _from_chances(keys: Sequence[Hashable], given: Sequence[Any]) -> KnownLaw:
    """The law that gives each key its chance. Keys with no chance are left out of its table."""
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
    dtype = inputs.as_numpy(given).dtype
    slack = max(1e-4, inputs.epsilon(dtype)) if dtype in LOW_PRECISION else 1e-6
    if abs((total := math.fsum(chances)) - 1) > slack:
        raise ValueError(f"The chances must sum to 1, but they sum to {total:.8g}.")
    if all(map(_fits_a_float, keys)):
        if np.isnan(values := np.array(keys, dtype=float)).any():
            raise ValueError(
                "NaN cannot be one of a law's values. Give such draws a label instead."
            )
        order = values.argsort()
        order = order[chances[order] > 0]
        return _tabulated(values[order], chances[order] / total)
    order = chances.argsort(kind="stable")[-possible:]
    # Draws are looked up as Python's own objects, and NumPy's date need not have a date's hash.
    keys = [key.item() if isinstance(key, np.datetime64 | np.timedelta64) else key for key in keys]
    codes = Codes({keys[at]: code for code, at in enumerate(order.tolist(), 1)})
    return _tabulated(1.0 + np.arange(possible), chances[order] / total, codes)


def _tabulated(values: Vector, chances: Vector, codes: Codes | None = None) -> KnownLaw:
    """The law on these sorted values. Each tail is summed from its own end, to keep its digits."""
    upto, beyond = np.r_[0, chances.cumsum()], np.r_[chances[::-1].cumsum()[::-1], 0]
    return KnownLaw(
        cdf=lambda x: np.minimum(upto[values.searchsorted(x, "right")], 1),
        sf=lambda x: beyond[values.searchsorted(x, "right")],
        table=np.array([values, chances]),
        codes=codes,
    )


def _fits_a_float(key: Any) -> bool:
    """Whether a float can stand for the value. Otherwise it is a label, and is matched exactly."""
    if isinstance(key, Integral):
        return abs(int(key)) <= MAX_INTEGER
    return isinstance(key, Real | Decimal | np.bool_) and not math.isinf(key)


# The draws


def split(result: Any, n: int, wanted: labels.Axes = ()) -> tuple[list[NDArray[Any]], Layout]:
    """Each coordinate's n draws in their own dtype, in the order of any ``wanted`` names."""
    if parts := _named_columns(result, n):
        own = tuple(parts)
        order = labels.order("The draws", own, wanted[0]) if wanted else range(len(own))
        columns, layout = [parts[own[at]] for at in order], Layout((len(own),), wanted or (own,))
    else:
        draws = _array_of_labels(result, n)
        columns, layout = list(draws.reshape(n, -1).T), Layout(draws.shape[1:], wanted)
    if not 1 <= layout.size <= MAX_COORDINATES:
        raise ValueError(
            f"A law is checked on 1 to {MAX_COORDINATES} coordinates, but each draw has shape "
            f"{layout.shape}."
        )
    return columns, layout


def columns_of(draw: Draw, layout: Layout, rng: Generator, n: int) -> list[NDArray[Any]]:
    """The coordinates of one call of ``draw``, which must be laid out as those of the first.

    They are copies, as a function may hand back the same buffer each time.
    """
    columns, own = split(called(draw, rng, n), n, layout.axes)
    if own.size != layout.size:
        raise ValueError(f"Each draw must have shape {layout.shape}, not {own.shape}.")
    return [column.copy() for column in columns]


def as_floats(column: NDArray[Any], codes: Codes | None = None) -> Vector:
    """Real numbers as floats, or labels as their ``codes``. A label that has no code becomes 0."""
    if codes is not None:
        return codes.of(column)
    if odd := list(column[:1]) if column.dtype.kind in "cmM" else first_label(column):
        raise TypeError(
            f"The draws must be real numbers, as the law's values are, but one is {odd[0]!r}. A "
            "law of labels is a dict of each label's chance."
        )
    return column.astype(float_type(column), copy=False)


def pilot_floats(column: NDArray[Any], codes: Codes | None) -> Vector:
    """``as_floats``, for a run that is long enough to show whether huge integers differ."""
    numbers = as_floats(column, codes)
    size = abs(numbers[0]) if column.dtype.kind in "iu" else 0
    if size > MAX_INTEGER and np.ptp(numbers) < size / 2**30:
        raise ValueError(
            f"Whole numbers as large as {column[0]} lose their last digits as floats, and these "
            "draws differ in little else. Subtract a constant from them."
        )
    return numbers


def float_type(array: NDArray[Any]) -> np.dtype[Any]:
    """Double precision, unless the array has less. Its dtype then says how it was rounded."""
    return array.real.dtype if array.real.dtype in LOW_PRECISION else np.dtype(float)


def first_label(column: NDArray[Any]) -> list[Any]:
    """The first value that is not a number, in a list because it may be None, or else ``[]``."""
    values = column.tolist() if column.dtype.kind == "O" else column[:1].tolist()
    kinds = set(map(type, values))
    odd = {k for k in kinds if issubclass(k, str | bytes) or not hasattr(k, "__float__")}
    return [next(value for value in values if type(value) in odd)] if odd else []


def _named_columns(result: Any, n: int) -> dict[Hashable, NDArray[Any]]:
    """The coordinates of a dict, a data frame, a record array or a tuple of arrays, by name."""
    if isinstance(result := by_name(result), tuple) and all(map(np.ndim, result)):
        result = dict(enumerate(result))
    fields = isinstance(result, np.ndarray) and result.dtype.metadata != ROW and result.dtype.names
    (names,) = labels.columns(result) or [fields]
    parts: dict[Hashable, NDArray[Any]] = {}
    for name in names or ():
        draws = _array_of_labels(result[name], n)
        layout = Layout(draws.shape[1:])
        for index, column in enumerate(draws.reshape(n, -1).T):
            parts[f"{name}{layout.name(index)}" if layout.shape else name] = column
    return parts


def _array_of_labels(result: Any, n: int) -> NDArray[Any]:
    """``as_array``, for draws that may be labels of any type."""
    try:
        draws = inputs.real_parts(as_array(result, n))
    except ValueError:
        # Tuples of unlike shapes have no coordinates, so each is one label.
        if isinstance(result, list) and len(result) == n and all(map(is_value, result)):
            return np.fromiter(result, object)
        raise
    # NumPy would turn the numbers in a list of mixed labels into text.
    mixed = isinstance(result, list) and draws.dtype.kind in "SU"
    return np.array(result, dtype=object) if mixed else draws
