"""Stretches of one method's replications in one condition, and joining them into its outputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bothways.experiments.outputs import (
    Key,
    Messages,
    Outputs,
    Truth,
    failures,
    in_order,
    provided,
)
from bothways.spec.inputs import Matrix


@dataclass(frozen=True, eq=False)
class Piece:
    """The replications from ``start`` to ``stop``. ``values`` has a row for each of the ``keys``.

    ``layouts`` are the sets of keys that came with a fit that worked, for some estimand. A failed
    fit may have other keys, as when a method returns a bare NaN. Messages hold replications.
    """

    start: int
    stop: int
    keys: list[Key]
    values: Matrix
    layouts: list[tuple[Key, ...]]
    errors: Messages
    warnings: Messages

    def column(self, key: Key) -> Any:
        found = self._columns.get(key)
        return np.full(self.stop - self.start, np.nan) if found is None else found

    @cached_property
    def _columns(self) -> dict[Key, Any]:
        return dict(zip(self.keys, self.values, strict=True))

    def part(self, start: int, stop: int) -> "Piece":
        """The numbers alone of some of the replications."""
        values = self.values[:, start - self.start : stop - self.start].copy()
        return Piece(start, stop, self.keys, values, [], {}, {})

    def outputs(
        self,
        layout: Sequence[Key],
        truth: Truth,
        condition: int = 0,
        method: str = "",
        *,
        required: bool = False,
    ) -> Iterator[Outputs]:
        """One for each estimand of ``layout``, with rows that count from the piece's start.

        The piece itself shows which outputs the method provides, unless all are ``required``.
        """
        count = self.stop - self.start
        raised, warnings = (
            {message: rows - self.start for message, rows in each.items()}
            for each in (self.errors, self.warnings)
        )
        for estimand, keys in by_estimand(layout).items():
            values = {name: self.column(keys[name]) for name in in_order(keys)}
            values = values if required else provided(values)
            errors = failures(values, raised, count)
            yield Outputs(
                condition, method, estimand, truth[estimand], count, values, errors, warnings
            )


@dataclass
class Tray:
    """Where a method's results gather: for each set of keys, the replications and their numbers."""

    singles: dict[tuple[Key, ...], list[tuple[Any, ...]]] = field(default_factory=dict)
    batches: list[tuple[tuple[Key, ...], Any, Matrix]] = field(default_factory=list)
    errors: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    warnings: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def piece(self, start: int, stop: int) -> Piece:
        for layout, rows in self.singles.items():
            if rows:
                table = np.array(rows, dtype=float).T
                self.batches.append((layout, table[0].astype(np.intp) - start, table[1:]))
        keys = list(dict.fromkeys(key for layout, _, _ in self.batches for key in layout))
        places = {key: place for place, key in enumerate(keys)}
        values = np.full((len(keys), stop - start), np.nan)
        layouts: dict[tuple[Key, ...], None] = {}
        for layout, where, table in self.batches:
            for key, numbers in zip(layout, table, strict=True):
                values[places[key], where] = numbers
            if layout not in layouts and _any_worked(layout, table):
                layouts[layout] = None
        errors, warnings = (
            {message: np.array(rows, dtype=np.intp) for message, rows in each.items()}
            for each in (self.errors, self.warnings)
        )
        return Piece(start, stop, keys, values, list(layouts), errors, warnings)


def by_estimand(layout: Sequence[Key]) -> dict[str, dict[str, Key]]:
    """Each estimand's keys by output, with those that hold for all."""
    found: dict[str, dict[str, Key]] = defaultdict(dict)
    for key in layout:
        found[key[0]][key[1]] = key
    common = found.pop("", {})
    return {estimand: common | keys for estimand, keys in found.items()} or {"": common}


def _any_worked(layout: Sequence[Key], table: Matrix) -> bool:
    piece = Piece(0, table.shape[1], list(layout), table, [], {}, {})
    return any(each.worked.any() for each in piece.outputs(layout, Truth({})))


def joined(pieces: Iterable[Piece], stop: int) -> Piece:
    """The replications up to ``stop``, from pieces that cover them and may overlap."""
    ordered = sorted(pieces, key=lambda piece: piece.start)
    keys = list(dict.fromkeys(key for piece in ordered for key in piece.keys))
    places = {key: place for place, key in enumerate(keys)}
    values = np.full((len(keys), stop), np.nan)
    errors: dict[str, list[Any]] = defaultdict(list)
    warnings: dict[str, list[Any]] = defaultdict(list)
    done = 0
    for piece in ordered:
        if (end := min(piece.stop, stop)) <= done:
            continue
        assert piece.start <= done
        fresh = piece.values[:, done - piece.start : end - piece.start]
        values[[places[key] for key in piece.keys], done:end] = fresh
        for messages, into in ((piece.errors, errors), (piece.warnings, warnings)):
            for message, rows in messages.items():
                if len(kept := rows[(rows >= done) & (rows < end)]):
                    into[message].append(kept)
        done = end
    assert done == stop
    layouts = list(dict.fromkeys(layout for piece in ordered for layout in piece.layouts))
    return Piece(0, stop, keys, values, layouts, _merged(errors), _merged(warnings))


def _merged(messages: Mapping[str, list[Any]]) -> Messages:
    return {message: np.concatenate(rows) for message, rows in messages.items()}


def differences(first: Piece, second: Piece) -> set[str]:
    """The outputs on which two pieces disagree where they overlap, by more than rounding."""
    start, stop = max(first.start, second.start), min(first.stop, second.stop)

    def numbers(piece: Piece, key: Key) -> Any:
        return piece.column(key)[start - piece.start : stop - piece.start]

    return {
        key[1]
        for key in {*first.keys, *second.keys}
        if not np.allclose(numbers(first, key), numbers(second, key), 1e-9, 0, equal_nan=True)
    }
