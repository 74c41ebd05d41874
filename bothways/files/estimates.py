"""A file of estimates from a simulation study. A missing number is a failed fit, and stays."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bothways.experiments.outputs import UNDERSTOOD
from bothways.files import columns, tables
from bothways.files.cells import Cells
from bothways.files.columns import Column
from bothways.files.grids import Source
from bothways.inputs import Vector

_INFINITIES = {
    sign + word: -np.inf if sign in ("-", "−") else np.inf
    for sign in ("", "+", "-", "−")
    for word in ("inf", "infinity", "∞")
}
_FLAGS = {"true": 1.0, "t": 1.0, "yes": 1.0, "false": 0.0, "f": 0.0, "no": 0.0}
_LABELS = ("method", "replication")


@dataclass(frozen=True, eq=False)
class Estimates:
    """The columns in use, each after its role. Those of the design have the role "condition".

    ``names`` has each role's columns, with None for a method beside others that lacks the role.
    The other fields are those of a ``Dataset``, so that one account serves both. A column is used
    only if it is named, so none is ``unused`` for a reason that needs telling.
    """

    source: Source
    sheet: str | None
    rows: int
    roles: list[tuple[str, Column]]
    unused: dict[str, str]
    left_out: dict[str, list[int]]
    names: dict[str, list[str | None]]

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({column.name: column.values for _, column in self.roles})


def load(
    source: Source, named: Mapping[str, str], by: Sequence[str], label: str | None = None
) -> Estimates:
    """Read the column that is ``named`` for each role, and those that make up a condition.

    A column called estimate, method or replication takes that role, unless another is named for it.
    Methods that stand side by side have a list for each role, such as "b1,b2" or "se1,".

    A first or last row with no finite number is a fit, and not a note, if it has a ``label``: the
    method, or else a condition. That column may be known only once the file has been read.
    """
    first = label or named.get("method") or next(iter(named.values()), "estimate")
    others = [*named.values(), *(n for names in (*named.values(), *by) for n in names.split(","))]
    others = list(filter(None, others))
    # The reader of tables knows only finite numbers, so the infinite ones are put back afterwards.
    finite = replace(source, missing=[*source.missing, *_INFINITIES])
    table, first = _read(finite, first, others)
    stated = {marker.strip().lower() for marker in source.missing}
    infinities = {word: value for word, value in _INFINITIES.items() if word not in stated}
    factors = table.find_all(by)
    places = {role: _places(table, role, names) for role, names in named.items()}
    taken = {*places, *(place for each in places.values() for place in each), *factors}
    for place, cells in enumerate(table.columns):
        role = tables.folded(cells.name)
        if role in ("estimate", *_LABELS) and not {role, place} & taken:
            places[role] = [place]
    used = [(role, p) for role in places for p in dict.fromkeys(places[role]) if p is not None]
    if (labelled := next(iter(places.get("method", factors)), None)) is not None:
        if label is None and labelled != table.find(first):
            return load(source, named, by, table.columns[labelled].name)
        # A row with no number, whose label no other row has, is a footnote.
        numberless = ~np.any([cells.numbers for cells in table.columns], axis=0)
        lone = ~pd.Index(table.columns[labelled].text).duplicated(keep=False)
        table = table.without(numberless & lone, "a note")
    literal = table.find_all(source.category)
    numeric = [table.columns[place] for role, place in used if role not in _LABELS]

    def infinite(cells: Cells) -> Vector:
        """The value of each infinite cell, and NaN for the others."""
        values, absent = np.full(len(cells.text), np.nan), cells.absent
        values[absent] = [infinities.get(cell.lower(), np.nan) for cell in cells.text[absent]]
        return values

    def labels(place: int) -> Column:
        """A column that says to what each row belongs. Inf is a label like any other."""
        cells = table.columns[place]
        other = np.isnan(infinite(cells))
        cells = replace(cells, absent=cells.absent & other, marked=cells.marked & other)
        if cells.absent.any():
            line = table.lines[cells.absent.argmax()]
            raise ValueError(
                f"{source.path}, line {line}, column {cells.name!r} is empty, so there is no "
                "telling to what the row belongs. Fill it in."
            )
        return columns.categories(table, cells, literal=place in literal, strict=False)

    def numbers(place: int, designed: bool) -> Column:
        cells = table.columns[place]
        # In a design, 999 is a value like any other.
        genuine = [*source.genuine, *cells.distinct(cells.numbers & designed)]
        lenient = replace(table, source=replace(source, genuine=genuine))
        column = columns.numbers(lenient, cells, numeric)
        return replace(column, values=np.where(cells.absent, infinite(cells), column.values))

    def factor(place: int) -> Column:
        """A column of the design: numbers if all its cells are, and otherwise labels."""
        cells = table.columns[place]
        if place in literal or not cells.numbers.all() or cells.absent.any():
            return labels(place)
        column = numbers(place, designed=True)
        whole = (column.values % 1 == 0).all() and np.abs(column.values).max() < 2**53
        return replace(column, values=column.values.astype(int)) if whole else column

    def flags(place: int) -> Column:
        """A column of TRUE and FALSE, or else of numbers."""
        cells = table.columns[place]
        words = {cell.lower() for cell in cells.distinct(cells.words)}
        if cells.numbers.any() or not words <= _FLAGS.keys():
            return numbers(place, designed=True)
        values = np.array([_FLAGS.get(cell.lower(), np.nan) for cell in cells.text])
        return Column(cells.name, "number", values, "true or false")

    def read(role: str, place: int) -> Column:
        if role in ("outside", "truth"):
            return flags(place)
        if role in ("condition", "replication"):
            return factor(place)
        return labels(place) if role == "method" else numbers(place, role == "df")

    used += [("condition", place) for place in factors]
    for _, place in used:
        columns.require_calculated(table, table.columns[place])
    roles = [(role, read(role, place)) for role, place in used]
    names = {r: [None if p is None else table.columns[p].name for p in places[r]] for r in places}
    table = _without_empty_rows(table, {place for role, place in used if role in UNDERSTOOD})
    return Estimates(source, table.sheet, len(table.lines), roles, {}, table.skipped, names)


def _without_empty_rows(table: tables.Records, outputs: set[int]) -> tables.Records:
    """List the rows of empty cells, or refuse one that may be a failed fit.

    pandas writes a failed fit as such a row, unless some column names or numbers each fit. People
    also use one as a gap, and spreadsheets pad the foot of a table with them.
    """
    others = (c for at, c in enumerate(table.columns) if at not in outputs and not c.marked.any())
    named = any(not cells.numeric or not (cells.likeliest % 1).any() for cells in others)
    if not named and (within := [n for n in table.empty if n < table.lines.max(initial=0)]):
        raise ValueError(
            f"{table.source.path}, line {within[0]}: a row of empty cells may be a failed fit or "
            f"only a gap ({len(within):,} in all). Write NA for a failed fit, as pandas does with "
            'na_rep="NA", and remove any gaps.'
        )
    listed = {"empty cells; write NA for a failed fit": [*table.empty]}
    return replace(table, skipped=table.skipped | listed) if table.empty else table


def _read(source: Source, first: str, others: list[str]) -> tuple[tables.Records, str]:
    """The table, and the name by which it was found: the first of a list, or one with a comma.

    A mediation study has an estimand named "total", which is the sum of the rows before it.
    """
    name = next(filter(None, first.split(",")), first)
    try:
        return tables.read(source, [name, *others], subtotals=False), name
    except ValueError:
        if name != first:
            with suppress(ValueError):
                return tables.read(source, [first, *others], subtotals=False), first
        raise


def _places(table: tables.Records, role: str, names: str) -> list[int | None]:
    """The positions of a role's columns, with None for an empty place in the list."""
    if role in (*_LABELS, "truth"):
        return [table.find(names)]
    with suppress(ValueError):
        return [table.find(names)]
    return [table.find(name) if name.strip() else None for name in names.split(",")]
