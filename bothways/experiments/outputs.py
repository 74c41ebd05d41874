"""What methods return: read into named numbers, gathered in chunks, and judged for failures.

Whether a fit fails depends on its data, so leaving out a valid result biases every measure. A fit
is therefore failed only if it raised, lacks a number that its method does give, or has one that is
impossible. An *extra* output, which is any that is not understood, fails nothing and is averaged
over the fits that have it. Runs, draws, data frames and files are all judged here.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bothways import inputs
from bothways.inputs import Flags, Indices, Vector

UNDERSTOOD = ("estimate", "se", "df", "low", "high", "outside", "p")
RESULTS = frozenset({"estimate", "low", "high", "p"})
"""The understood outputs that mean something alone. The others only qualify those."""

OPTIONAL = "outside"
"""The one output that a fit may leave out, or give as NaN. It is then false."""

NEED_TRUTH = frozenset({"estimate", "low", "high"})

Key: TypeAlias = tuple[str, str]
"""An estimand and an output. The estimand is "" if there is only one, or the output is for all."""

TRUTH = ""
"""In a chunk, ``(estimand, TRUTH)`` is the key of a truth that each replication has of its own. It
is a column like any other, so it is cut, stored and compared with them. No output has this name."""

KeySet: TypeAlias = tuple[Key, ...]
"""The keys of the numbers that one fit returned."""

Messages: TypeAlias = dict[str, Indices]
"""Each error or warning, with the replications in which it came."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The true value of each estimand. Those of a ``listed`` truth are named 0, 1, and so on."""

    values: dict[str, Any]
    listed: bool = False

    @classmethod
    def of(cls, given: Any, where: str, shape: tuple[int, ...] = ()) -> "Truth":
        """Read what the user gave. For a batch of ``shape``, each value may be an array of it."""

        def real(value: Any) -> Any:
            if not (shape and np.ndim(value)):
                scalar = isinstance(value, np.ndarray | np.bool_) and not value.ndim
                value = value.item() if scalar else value
                return inputs.real(f"truth{where}", int(value) if type(value) is bool else value)
            array = np.asarray(value)
            if array.shape != shape or array.dtype.kind not in "biuf":
                raise ValueError(
                    f"truth{where} must give one number for each of the {shape[0]:,} replications "
                    f"of the batch, not {array.dtype} values of shape {array.shape}."
                )
            if not np.isfinite(array).all():
                raise ValueError(f"truth{where} must be finite in every replication.")
            return array.astype(float)

        if (named := _as_mapping(given, shape)) is not None:
            return cls({str(name): real(value) for name, value in named.items()})
        if np.ndim(given) == len(shape) + 1:
            columns = np.transpose(given) if shape else given
            return cls({str(index): real(value) for index, value in enumerate(columns)}, True)
        return cls({} if given is None else {"": real(given)})

    def __getitem__(self, estimand: str) -> Any:
        """The estimand's true value, or NaN. A single number holds for every estimand."""
        return self.values.get(estimand, self.values.get("", math.nan))

    def __contains__(self, estimand: str) -> bool:
        return estimand in self.values or "" in self.values

    def require_for(self, keys: KeySet, who: str) -> None:
        """Require a true value for each estimate and interval among a method's ``keys``."""
        lacking = [name for name, output in keys if output in NEED_TRUTH and name not in self]
        if lacking and self.values:
            raise ValueError(
                f"{who} estimates {lacking[0] or 'something unnamed'}, but truth has values only "
                f"for {', '.join(self.values)}. Use the same names in both."
            )
        if lacking:
            raise ValueError(
                f"{who} returns an estimate or an interval, whose bias and coverage need the true "
                "value. Give the experiment a truth: a number, or a function of the condition."
            )


NO_TRUTH = Truth({})


def named_numbers(result: Any, truth: Truth, shape: tuple[int, ...]) -> dict[Key, Any]:
    """What a method returned, as numbers of ``shape``: () for one replication, or a batch's.

    Mappings may be nested either way round, as {estimand: {output: x}} or {output: {estimand: x}}.
    An error's message lacks its subject, as the caller knows the method and the condition.
    """
    found: dict[Key, Any] = {}

    def read(value: Any, estimand: str, output: str) -> None:
        if isinstance(value, float) and not shape:
            found[estimand, output or "estimate"] = value
        elif (fields := _as_mapping(value, shape)) is None:
            read_array(_as_array(value, output or "estimate"), estimand, output or "estimate")
        elif estimand and output:
            raise ValueError(f"returned a mapping as the {output} of {estimand}, not a number.")
        else:
            for name, part in fields.items():
                nested = name not in UNDERSTOOD and _as_mapping(part, shape) is not None
                if not estimand and (output or nested or str(name) in truth.values):
                    read(part, str(name), output)
                else:
                    read(part, estimand, str(name))

    def read_array(numbers: Any, estimand: str, output: str) -> None:
        # One number for a whole batch is a missing axis, unless the data cannot have set it.
        if not numbers.ndim and (output in ("df", OPTIONAL) or not np.isfinite(numbers)):
            found[estimand, output] = np.full(shape, numbers)
        elif numbers.shape == shape:
            found[estimand, output] = numbers
        elif truth.listed and not estimand and numbers.shape == (*shape, len(truth.values)):
            found.update({(name, output): numbers[..., int(name)] for name in truth.values})
        else:
            needed = f"shape {shape}, one for each replication of the batch"
            raise ValueError(
                f"returned shape {numbers.shape} as its {output}, which must be "
                f"{needed if shape else 'one number'}. Give several outputs by name, as in "
                '{"estimate": ..., "se": ...}. For several estimands, make truth a list or a '
                "mapping."
            )

    read(result, "", "")
    if not found:
        raise ValueError("returned nothing in its mapping. Return None for a failed fit.")
    require_ends([output for _, output in found], "returned")
    return found


def require_ends(names: Collection[str], opening: str) -> None:
    if OPTIONAL in names and not ("low" in names and "high" in names):
        raise ValueError(
            f"{opening} outside, which means that the confidence set lies outside low to high, "
            "without both of those. If it means something else, give it another name."
        )


def _as_mapping(value: Any, shape: tuple[int, ...]) -> Any:
    """``value`` as a mapping, or None. A Series is one, but in a batch it is a column."""
    if hasattr(value, "keys"):
        return value if isinstance(value, Mapping) or np.ndim(value) == len(shape) + 1 else None
    return value._asdict() if hasattr(value, "_asdict") else None


def _as_array(value: Any, output: str) -> Any:
    """``value`` as floats, with NaN for None and for masked entries."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value.astype(float)  # A copy, since the method may use its array again.
    if value is None or isinstance(value, Real):
        return np.array(math.nan if value is None else float(value))
    try:
        array = np.ma.asarray(value) if np.ma.is_masked(value) else np.asarray(value)
    except ValueError:  # A ragged list is refused below, as any array of objects is.
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"returned a {type(value).__name__} as its {output}, which must be a real number. "
            'Return an estimate, or numbers by name, as in {"estimate": 1.2, "se": 0.3}.'
        )
    return np.ma.filled(array.astype(float), math.nan)


def require_same_keys(who: str, first: Collection[Key], second: Collection[Key]) -> None:
    """Refuse a method whose outputs come and go, since a mean would silently leave fits out."""
    if any(output != OPTIONAL for _, output in {*first} ^ {*second}):
        one, other = (
            ", ".join(dict.fromkeys(" ".join(filter(None, key)) for key in keys))
            for keys in (first, second)
        )
        raise ValueError(
            f"{who} changed its keys from ({one}) to ({other}). Return the same ones each time, "
            "with NaN for one that is undefined; for a failed fit, raise an exception or return "
            "None."
        )


@dataclass(frozen=True, eq=False)
class Outputs:
    """What one method gave for one estimand in one condition, with a row for each replication.

    ``condition`` is an index into the run's conditions, and ``errors`` holds every failed fit.
    ``truth`` is one number, which is NaN if there is none, or else one for each row if it varies.
    ``replications`` are the rows' own names, in a part of a run or from a data frame that has any.
    """

    condition: int
    method: str
    estimand: str
    truth: float | Vector
    count: int
    values: dict[str, Vector]
    errors: Messages
    warnings: Messages
    replications: Any = None

    @property
    def key(self) -> tuple[int, str, str]:
        return self.condition, self.estimand, self.method

    @property
    def truth_varies(self) -> bool:
        return isinstance(self.truth, np.ndarray)

    @cached_property
    def has_truth(self) -> bool:
        return not np.isnan(self.truth).all()

    @cached_property
    def worked(self) -> Flags:
        return _free_of(self.errors, self.count)

    def is_extra(self, name: str) -> bool:
        return name in self.values and name not in UNDERSTOOD

    def usable(self, name: str) -> Flags:
        """The replications from which the measure or output ``name`` is taken.

        An extra output counts even in a failed fit. It often says why the fit failed, as with
        ``converged`` or ``selected``, whose mean over the fits that worked would always be 1.
        """
        if self.is_extra(name):
            return ~np.isnan(self.values[name])
        return self.worked | (name == "failure")


def _free_of(messages: Messages, count: int) -> Flags:
    free = np.ones(count, dtype=bool)
    for rows in messages.values():
        free[rows] = False
    return free


def one_if_constant(truths: Vector) -> float | Vector:
    """The rows' truths as one number, if they differ only by rounding. NaN is an unknown one."""
    if not len(known := truths[~np.isnan(truths)]):
        return math.nan
    return truths if np.ptp(known) > 1e-12 * np.abs(known).max() else float(known.min())


def provided(values: Mapping[str, Vector]) -> dict[str, Vector]:
    """``values`` without the understood outputs that are NaN in every replication.

    A median beside a mean has no standard error, and has not failed for that. If no result would be
    left, the method did fail every time, and it keeps all its outputs and so all its measures.
    """
    kept = {n: v for n, v in values.items() if n not in UNDERSTOOD or not np.isnan(v).all()}
    return kept if RESULTS & kept.keys() else dict(values)


def failures(values: Mapping[str, Vector], raised: Messages, count: int) -> Messages:
    """The errors that were ``raised``, and the first fault of each other row that has one."""
    faults: dict[str, Any] = {}
    for name in (understood := [n for n in UNDERSTOOD if n in values and n != OPTIONAL]):
        faults[f"{name} is NaN"] = np.isnan(values[name])
        if (infinite := np.isinf(values[name])).any():
            faults[f"{name} is infinite"] = infinite & ~_may_be_infinite(name, values)
    if not understood:
        faults["every output is NaN"] = np.all([np.isnan(v) for v in values.values()], axis=0)
    # An output that the method lacks stands as NaN, for which every comparison is false.
    _, se, df, low, high, outside, p = (values.get(name, np.nan) for name in UNDERSTOOD)
    faults["se is negative"] = se < 0
    faults["df is not above 0"] = df <= 0
    faults["p is not between 0 and 1"] = (p < 0) | (p > 1)
    faults["low is above high"] = low > high
    faults["outside is neither true nor false"] = ((outside < 0) | (outside > 0)) & (outside != 1)
    errors, sound = dict(raised), _free_of(raised, count)
    for message, faulty in faults.items():
        if np.count_nonzero(faulty) and len(rows := np.flatnonzero(faulty & sound)):
            errors[message], sound[rows] = rows, False
    return errors


def _may_be_infinite(name: str, values: Mapping[str, Vector]) -> Flags:
    """Where infinity is a value of an output, and not a sign that the fit broke down.

    An interval may be open on either side, and infinite degrees of freedom give the normal law. An
    estimate may lie at the open end of its own interval, as the odds ratio of a table with an empty
    cell does.
    """
    column = values[name]
    if name == "estimate":
        at_an_end = (column == values.get("low", np.nan)) | (column == values.get("high", np.nan))
        return at_an_end != (values.get(OPTIONAL, 0) == 1)
    return column == {"low": -math.inf, "high": math.inf, "df": math.inf}.get(name, math.nan)


def in_order(names: Collection[str]) -> list[str]:
    """The distinct ``names``, with the understood outputs first."""
    return list(dict.fromkeys([*(name for name in UNDERSTOOD if name in names), *names]))


@dataclass(frozen=True, eq=False)
class Chunk:
    """One method's raw results in one condition, for any set of replications.

    This is the unit that a worker returns and a store keeps. Failures are judged only later, by
    ``outputs``, since that takes the whole cell. The results then do not depend on how the
    replications were cut into chunks.

    ``rows`` are the replications' numbers, in ascending order, by which the messages name them too.
    The ``columns`` have NaN where a fit gave no number. ``key_sets`` are those of the fits that
    worked. A failed fit may have other keys, as when a method returns a bare NaN.
    """

    rows: Indices
    columns: dict[Key, Vector]
    key_sets: list[KeySet]
    errors: Messages
    warnings: Messages

    def column(self, key: Key) -> Vector:
        """The numbers under ``key``, which are all NaN if no fit gave it."""
        return self.columns[key] if key in self.columns else np.full(len(self.rows), np.nan)

    def only(self, kept: Flags) -> "Chunk":
        """The chunk of those rows that are ``kept``."""
        if kept.all():
            return self
        errors, warnings = (
            tidied({message: self.rows[at[kept[at]]] for message, at in self._placed(each)})
            for each in (self.errors, self.warnings)
        )
        columns = {key: column[kept] for key, column in self.columns.items()}
        return Chunk(self.rows[kept], columns, self.key_sets, errors, warnings)

    def _placed(self, messages: Messages) -> list[tuple[str, Indices]]:
        """Each message, with the positions of its replications in this chunk."""
        return [(message, np.searchsorted(self.rows, rows)) for message, rows in messages.items()]

    def _held(self, estimand: str, output: str) -> Vector | None:
        """An estimand's own column, or else the one that is common to all, if there is either."""
        return self.columns.get((estimand, output), self.columns.get(("", output)))

    def outputs(
        self, keys: Iterable[Key], truth: Truth, cell: tuple[int, str], *, required: bool = False
    ) -> Iterator[Outputs]:
        """Judge the fits, for each estimand among ``keys``. There the rows count from 0.

        ``cell`` is the condition's index and the method's name. An output that is NaN throughout is
        taken as one that the method does not provide, unless all the keys are ``required``. A
        truth that the chunk holds for each replication comes before the condition's ``truth``.
        """
        raised, warned = dict(self._placed(self.errors)), dict(self._placed(self.warnings))
        count, names = len(self.rows), self.rows if self.rows[:1].any() else None
        by_estimand: dict[str, dict[str, Vector]] = defaultdict(dict)
        for estimand, output in keys:
            by_estimand[estimand][output] = self.column((estimand, output))
        common = by_estimand.pop("", {})
        for name, own in (by_estimand or {"": {}}).items():
            given = common | own
            if (outside := self._held(name, OPTIONAL)) is not None:
                given[OPTIONAL] = outside
            values = {output: given[output] for output in in_order(given)}
            values = values if required else provided(values)
            errors = failures(values, raised, count)
            truths = self._held(name, TRUTH)
            # Without such a column, only a single number can be the truth of these rows.
            true = float(np.ravel(truth[name])[0]) if truths is None else one_if_constant(truths)
            yield Outputs(*cell, name, true, count, values, errors, warned, names)


NO_FITS = Chunk(np.arange(0), {}, [], {}, {})


def tidied(messages: Mapping[str, Any]) -> Messages:
    """The messages that came at all, each with its replications in order."""
    return {message: np.sort(rows) for message, rows in messages.items() if len(rows)}


def joined(chunks: Sequence[Chunk]) -> Chunk:
    """All the replications of some chunks, each from the first chunk that has it."""
    if len(chunks) < 2:
        return chunks[0] if chunks else NO_FITS
    rows = np.concatenate([each.rows for each in chunks])
    in_turn = (rows[:-1] < rows[1:]).all()
    rows, firsts = (rows, slice(None)) if in_turn else np.unique(rows, return_index=True)
    sources = np.repeat(np.arange(len(chunks)), [len(each.rows) for each in chunks])[firsts]

    def merged(kind: str) -> Messages:
        found: dict[str, list[int]] = defaultdict(list)
        for number, chunk in enumerate(chunks):
            for message, own in getattr(chunk, kind).items():
                found[message] += own[sources[np.searchsorted(rows, own)] == number].tolist()
        return tidied(found)

    keys = dict.fromkeys(key for each in chunks for key in each.columns)
    columns = {key: np.concatenate([each.column(key) for each in chunks])[firsts] for key in keys}
    key_sets = list(dict.fromkeys(keys for each in chunks for keys in each.key_sets))
    return Chunk(rows, columns, key_sets, merged("errors"), merged("warnings"))


def changed_outputs(first: Chunk, second: Chunk) -> set[str]:
    """The outputs on which two chunks disagree where they overlap, by more than rounding."""
    _, own, theirs = np.intersect1d(first.rows, second.rows, True, True)

    def agree(key: Key) -> bool:
        a, b = first.column(key)[own], second.column(key)[theirs]
        return bool((a == b).all()) or np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)

    return {key[1] or "truth" for key in first.columns | second.columns if not agree(key)}
