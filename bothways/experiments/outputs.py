"""What methods return: read into named numbers, with the failures set apart.

Whether a fit fails depends on its data, so leaving out a valid result biases every measure. A fit
is therefore failed only if it raised, lacks a number that its method does give, or has one that is
impossible. An *extra* output, which is any that is not understood, fails nothing and is averaged
over the fits that have it. Runs, draws, data frames and files are all judged here.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bothways.spec import inputs
from bothways.spec.inputs import Flags, Indices, Vector

UNDERSTOOD = ("estimate", "se", "df", "low", "high", "p")
RESULTS = frozenset({"estimate", "low", "high", "p"})
"""The understood outputs that mean something alone. ``se`` and ``df`` only qualify an estimate."""

Key: TypeAlias = tuple[str, str]
"""An estimand and an output. The estimand is "" where there is only one, or it holds for all."""

Messages: TypeAlias = dict[str, Indices]
"""Each message, with the rows to which it belongs."""


@dataclass(frozen=True)
class Truth:
    """The true value of each estimand. Those of a ``listed`` truth are named 0, 1, and so on."""

    values: dict[str, float]
    listed: bool = False

    @classmethod
    def of(cls, given: Any, where: str = "") -> "Truth":
        def real(value: Any) -> float:
            scalar = isinstance(value, np.ndarray) and not value.ndim
            return inputs.real(f"truth{where}", value.item() if scalar else value)

        if given is None:
            return cls({})
        if hasattr(given, "keys"):
            return cls({str(name): real(value) for name, value in given.items()})
        if np.ndim(given) == 1:
            return cls({str(place): real(value) for place, value in enumerate(given)}, True)
        return cls({"": real(given)})

    def __getitem__(self, estimand: str) -> float:
        """NaN if there is none. A single number holds for every estimand."""
        return self.values.get(estimand, self.values.get("", math.nan))


def named_numbers(result: Any, truth: Truth, shape: tuple[int, ...]) -> dict[Key, Any]:
    """What a method returned, as numbers of ``shape``: () for one replication, or a batch's."""
    found: dict[Key, Any] = {}

    def read(value: Any, estimand: str, output: str) -> None:
        if (fields := _fields(value, shape)) is None:
            numbers = _numbers(value, output or "estimate")
            # One number for a whole batch is a missing axis, unless the data cannot have set it.
            constant = not numbers.ndim and (output == "df" or not np.isfinite(numbers))
            if numbers.shape == shape or constant:
                found[estimand, output or "estimate"] = numbers[()]
            elif truth.listed and not estimand and numbers.shape == (*shape, len(truth.values)):
                for name, column in zip(truth.values, np.moveaxis(numbers, -1, 0), strict=True):
                    read(column, name, output)
            else:
                raise ValueError(_misshapen(output or "estimate", numbers.shape, shape))
        elif estimand and output:
            raise ValueError(f"returned a mapping as the {output} of {estimand}, not a number.")
        else:
            for name, part in fields.items():
                nested = name not in UNDERSTOOD and _fields(part, shape) is not None
                if not estimand and (output or nested or str(name) in truth.values):
                    read(part, str(name), output)
                else:
                    read(part, estimand, str(name))

    read(result, "", "")
    if not found:
        raise ValueError("returned nothing in its mapping. Return None for a failed fit.")
    return found


def _fields(value: Any, shape: tuple[int, ...]) -> Any:
    """``value`` as a mapping, if it is one. In a batch, a Series is a column."""
    if hasattr(value, "_asdict"):
        return value._asdict()
    labelled = hasattr(value, "keys") and getattr(value, "ndim", 0) == len(shape) + 1
    return value if labelled or isinstance(value, Mapping) else None


def _numbers(value: Any, output: str) -> Any:
    if value is None or isinstance(value, Real):
        return np.array(math.nan if value is None else float(value))
    try:
        array = np.ma.asarray(value) if np.ma.is_masked(value) else np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"returned a {type(value).__name__} as its {output}, which must be a real number. "
            'Return an estimate, or numbers by name, as in {"estimate": 1.2, "se": 0.3}.'
        )
    return np.ma.filled(array.astype(float), math.nan)


def _misshapen(output: str, found: tuple[int, ...], shape: tuple[int, ...]) -> str:
    needed = f"shape {shape}, one for each replication of the batch" if shape else "one number"
    return (
        f"returned shape {found} as its {output}, which must be {needed}. Give several outputs by "
        'name, as in {"estimate": ..., "se": ...}. For several estimands, make truth a list or a '
        "mapping."
    )


@dataclass(frozen=True, eq=False)
class Outputs:
    """What one method gave for one estimand in one condition, with a row for each replication.

    ``condition`` is a place in the run's list, and ``truth`` is NaN if there is none.
    ``replications`` are the rows' own names, where they are not 0, 1, 2, and so on.
    """

    condition: int
    method: str
    estimand: str
    truth: float
    count: int
    values: dict[str, Vector]
    errors: Messages
    warnings: Messages
    replications: Any = None

    @property
    def worked(self) -> Flags:
        return ~flagged(self.errors.values(), self.count)

    def is_extra(self, name: str) -> bool:
        return name in self.values and name not in UNDERSTOOD

    def usable(self, name: str) -> Flags:
        """The replications from which a measure, or an output, is taken.

        An extra output counts even in a failed fit. It often says why the fit failed, as with
        ``converged`` or ``selected``, whose mean over the fits that worked would always be 1.
        """
        if self.is_extra(name):
            return ~np.isnan(self.values[name])
        return self.worked | (name == "failure")


def flagged(rows: Iterable[Indices], count: int) -> Flags:
    flags = np.zeros(count, dtype=bool)
    for each in rows:
        flags[each] = True
    return flags


def provided(values: Mapping[str, Vector]) -> dict[str, Vector]:
    """``values`` without the understood outputs that are NaN in every replication.

    A median beside a mean has no standard error, and has not failed for that. If no result would be
    left, the method did fail every time, and it keeps all its outputs and so all its measures.
    """
    kept = {
        name: column
        for name, column in values.items()
        if name not in UNDERSTOOD or not np.isnan(column).all()
    }
    return kept if RESULTS & kept.keys() else dict(values)


def failures(values: Mapping[str, Vector], raised: Messages, count: int) -> Messages:
    """The errors that were ``raised``, and one for each other row whose numbers cannot be used."""
    faults: dict[str, Flags] = {}
    for name in (understood := [name for name in UNDERSTOOD if name in values]):
        if not np.isfinite(column := values[name]).all():
            faults[f"{name} is NaN"] = np.isnan(column)
            faults[f"{name} is infinite"] = np.isinf(column) & ~_may_be_infinite(name, values)
    if not understood:
        faults["every output is NaN"] = np.all([np.isnan(c) for c in values.values()], axis=0)
    if "se" in values:
        faults["se is negative"] = values["se"] < 0
    if "df" in values:
        faults["df is not above 0"] = values["df"] <= 0
    if "p" in values:
        faults["p is not between 0 and 1"] = (values["p"] < 0) | (values["p"] > 1)
    if "low" in values and "high" in values:
        faults["low is above high"] = values["low"] > values["high"]
    errors, failed = dict(raised), flagged(raised.values(), count)
    for message, rows in faults.items():
        if (fresh := rows & ~failed).any():
            errors[message] = np.flatnonzero(fresh)
            failed |= fresh
    return errors


def _may_be_infinite(name: str, values: Mapping[str, Vector]) -> Flags:
    """Where infinity is a value of an output, and not a sign that the fit broke down.

    An interval may be open on either side, and infinite degrees of freedom give the normal law. An
    estimate may lie at the open end of its own interval, as the odds ratio of a table with an empty
    cell does.
    """
    column = values[name]
    if name == "estimate":
        return (column == values.get("low", math.nan)) | (column == values.get("high", math.nan))
    return column == {"low": -math.inf, "high": math.inf, "df": math.inf}.get(name, math.nan)


def in_order(names: Collection[str]) -> list[str]:
    """The understood outputs first."""
    return [name for name in UNDERSTOOD if name in names] + [
        name for name in dict.fromkeys(names) if name not in UNDERSTOOD
    ]
