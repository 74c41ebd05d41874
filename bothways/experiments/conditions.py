"""The conditions of an experiment, each named by its values and never by its position.

A condition's name seeds its random numbers and finds its work in a store. So the name of a value
must be the same in every process and in every release, and adding a condition must rename no other.
"""

import copy
import hashlib
import inspect
import json
import math
import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

Label: TypeAlias = bool | int | float | str | None
Labels: TypeAlias = dict[str, Label]

# Both limits are chosen, not derived. LONGEST_LABEL is part of the seeds, and must not change.
MAX_CONDITIONS = 100_000
LONGEST_LABEL = 60

RESERVED = ("rng", "method", "replication", "estimand", "level", "failures")
"""No factor may have these names, since some call takes them beside a condition's values."""


@dataclass(frozen=True, eq=False)
class Condition:
    """The ``values`` that ``generate`` gets, and the ``labels`` that stand for them in tables."""

    values: dict[str, Any]
    labels: Labels

    @property
    def key(self) -> str:
        """The condition's name. It ignores the order of the factors, and takes 10.0 for 10."""
        return self.key_without(())

    def with_value(self, factor: str, value: Label) -> "Condition":
        return Condition(self.values | {factor: value}, self.labels | {factor: value})

    def key_without(self, factors: Collection[str]) -> str:
        """The name of all the conditions that differ from this one only in these ``factors``."""
        names = sorted(self.labels.keys() - factors)
        return json.dumps({name: _canonical(self.labels[name]) for name in names})


def conditions_of(
    given: Any, most: int = MAX_CONDITIONS, reserved: Sequence[str] = RESERVED
) -> list[Condition]:
    """Read ``conditions=``. A mapping of lists is crossed, and a list or a data frame is not."""
    found: dict[str, Condition] = {}
    read = _crossed if isinstance(given, Mapping | None) else _listed
    for row in read({} if given is None else given, most):
        for name in row:
            if not isinstance(name, str) or name in reserved:
                raise ValueError(
                    f"A condition cannot be named {name!r}. Use a text other than "
                    f"{', '.join(reserved)}."
                )
        values = {name: value for name, (value, _) in row.items()}
        condition = Condition(values, {name: label for name, (_, label) in row.items()})
        if found.setdefault(condition.key, condition) is not condition:
            raise ValueError(
                f"The condition {spelled(condition.labels)} is repeated. Both would have the same "
                "data, so list it once and ask for more replications."
            )
    return list(found.values())


def _crossed(given: Any, most: int) -> list[dict[str, tuple[Any, Label]]]:
    factors = {name: _levels(name, values, most) for name, values in given.items()}
    require_few(math.prod(map(len, factors.values())), most)
    return [dict(zip(factors, row, strict=True)) for row in product(*factors.values())]


def _listed(given: Any, most: int) -> list[dict[str, tuple[Any, Label]]]:
    rows = given.to_dict("records") if hasattr(given, "columns") else given
    rows = list(rows) if isinstance(rows, Iterable) else [rows]
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise TypeError(
            'conditions must be a mapping of lists, as in {"n": [10, 40]}, a list of one or '
            'more mappings, as in [{"n": 10}, {"n": 40}], or a data frame.'
        )
    require_few(len(rows), most)
    return [{name: (_native(v), label_of(name, v)) for name, v in row.items()} for row in rows]


def require_few(count: int, most: int = MAX_CONDITIONS) -> None:
    if count > most:
        raise ValueError(f"There are {count:,} conditions, over the limit of {most:,}.")


def accepted(function: Callable[..., Any], names: Collection[str]) -> Collection[str]:
    """Those of the ``names`` that ``function`` accepts as keywords."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in names if takes_any or name in parameters]


def require_call(
    name: str, function: Any, leading: list[str], factors: Collection[str], remedy: str = ""
) -> None:
    """Require that ``function`` takes the ``leading`` arguments, and these ``factors`` by name."""
    signature = inspect.signature(function)
    try:
        signature.bind(*leading, **dict.fromkeys(factors))
    except TypeError as error:
        extra = set(factors) - set(accepted(function, factors))
        why = extra and f"it does not take the condition {min(extra)!r}, nor does a method"
        call = f"{name}({', '.join([*leading, *(f'{each}=...' for each in factors)])})"
        message = f"{name}{signature} cannot be called as {call}: {why or error}.{remedy}"
        raise TypeError(message) from None


def copier(value: Any) -> Callable[[], Any] | None:
    """A function that makes copies of a condition's value, or None if it needs or allows none.

    Generators within it are shared. A copy of one would give every replication the same numbers,
    where the original gives different data from one seed, and so is refused. SciPy's laws are
    shared too, since they hold nothing to edit and take far longer to copy than to draw from. A
    copy of SciPy 1.17's ``Normal(mu=3)`` is even a standard normal.
    """
    memo: dict[int, Any] = {}
    try:
        if copy.deepcopy(value, memo) is value:
            return None
    except Exception:  # Such as a connection to a database.
        return None
    generators = np.random.Generator | np.random.RandomState | random.Random
    shared = {
        id(part): part
        for part in memo.get(id(memo), ())  # There deepcopy lists all that it has copied.
        if isinstance(part, generators) or type(part).__module__.startswith("scipy.stats.")
    }
    return lambda: copy.deepcopy(value, dict(shared))


def _levels(name: str, values: Any, most: int) -> list[tuple[Any, Label]]:
    """A factor's values, each with its label. In a mapping, the keys are the labels."""
    if isinstance(values, str) or not np.iterable(values):
        values = [values]
    require_few(len(values) if isinstance(values, Sized) else 0, most)
    if isinstance(values, Mapping):
        levels = [(value, label_of(name, label)) for label, value in values.items()]
    else:
        ordered = sorted(values) if isinstance(values, set | frozenset) else values
        levels = [(_native(value), label_of(name, value)) for value in ordered]
    if not levels:
        raise ValueError(f"The condition {name!r} has no values.")
    return levels


def _native(value: Any) -> Any:
    """A NumPy scalar as Python's own number or text, and anything else as it is."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def label_of(name: str, value: Any) -> Label:
    """A number or text that stands for a ``value`` of the factor ``name`` in every process."""
    if (value := _native(value)) is None or type(value) in (bool, int, float, str):
        return value
    words = _words(value)
    if " at 0x" in words or "<lambda>" in words:
        raise TypeError(
            f"A value of the condition {name!r} has no lasting name: {words[:80]}. Name its values "
            f'with a mapping, as in {{"{name}": {{"first": ..., "second": ...}}}}.'
        )
    if len(words) > LONGEST_LABEL:
        return f"{words[: LONGEST_LABEL - 10]}… {hashlib.sha256(words.encode()).hexdigest()[:8]}"
    return words


def _words(value: Any) -> str:
    """A value much as it would be typed, such as "t(5)" for ``scipy.stats.t(5)``."""

    def call(name: str, arguments: Iterable[Any], options: Mapping[Any, Any]) -> str:
        named = (f"{key}={_words(each)}" for key, each in options.items())
        return f"{name}({', '.join([*map(_words, arguments), *named])})"

    if isinstance(value, np.ndarray | np.generic):
        return _words(value.tolist())
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, list | tuple | set | frozenset):
        return call("", sorted(value) if isinstance(value, set | frozenset) else value, {})
    if isinstance(value, Mapping):
        return call("", (), value)
    if isinstance(value, partial):
        return call(_words(value.func), value.args, value.keywords)
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        return call(value.dist.name, value.args, value.kwds)
    return " ".join(str(getattr(value, "__name__", value)).split())


def _canonical(label: Label) -> Label:
    """One label for equal numbers. Rounding to 14 digits makes 0.1 * 3 the same as 0.3."""
    if isinstance(label, float):
        return int(label) if label.is_integer() else float(f"{label:.14g}")
    return label


def shown(label: Label) -> str:
    return f"{label:.10g}" if isinstance(label, float) else str(label)


def spelled(labels: Mapping[str, Label]) -> str:
    """A condition in words, such as "n=10, ratio=4"."""
    return ", ".join(f"{name}={shown(label)}" for name, label in labels.items())


def at(labels: Mapping[str, Label]) -> str:
    """A phrase such as " at n=10", which is empty if the experiment has no conditions."""
    return f" at {spelled(labels)}" if labels else ""


def factors_of(conditions: Sequence[Labels]) -> dict[str, list[Label]]:
    """Each factor's labels, in the order in which they first come."""
    names = dict.fromkeys(name for labels in conditions for name in labels)
    return {name: list(dict.fromkeys(labels.get(name) for labels in conditions)) for name in names}


def require_factors(names: Iterable[str], factors: Collection[str], use: str = "") -> None:
    for name in names:
        if name not in factors:
            known = ", ".join(factors) or "none"
            raise ValueError(f"There is no condition named {name!r}{use}. The names are: {known}.")


def matching(conditions: Sequence[Labels], wanted: Mapping[str, Any]) -> list[int]:
    """The indices of the conditions that have the ``wanted`` values."""
    require_factors(wanted, factors_of(conditions))
    asked = {name: _canonical(label_of(name, value)) for name, value in wanted.items()}
    found = ({name: _canonical(labels.get(name)) for name in asked} for labels in conditions)
    return [index for index, labels in enumerate(found) if labels == asked]


def picked(conditions: Sequence[Condition], wanted: Mapping[str, Any]) -> Condition:
    """The one condition that has the ``wanted`` values, or a new one if they are a whole one's."""
    labels = [each.labels for each in conditions]
    if matching(labels, wanted) or len(wanted) < len(factors_of(labels)):
        return conditions[only_match(labels, wanted)]
    return conditions_of([wanted])[0]


def only_match(conditions: Sequence[Labels], wanted: Mapping[str, Any]) -> int:
    """The index of the one condition that has the ``wanted`` values."""
    if not (indices := matching(conditions, wanted)):
        asked = spelled({name: label_of(name, value) for name, value in wanted.items()})
        raise ValueError(f"No condition has {asked}. The first is {spelled(conditions[0])}.")
    if len(indices) > 1:
        factors = factors_of([conditions[index] for index in indices])
        left = " and ".join(name for name, labels in factors.items() if len(labels) > 1)
        raise ValueError(f"{len(indices):,} conditions fit. Give a value for {left} too.")
    return indices[0]
