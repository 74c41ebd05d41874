"""The columns and rows that a command uses, with an account of all that it does not."""

import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from bothways.files import columns, tables
from bothways.files.cells import Cells
from bothways.files.columns import Column, Kind
from bothways.files.dates import years
from bothways.files.identifiers import identifies
from bothways.files.sources import Roles, Source
from bothways.spec.inputs import Flags, Vector

MAX_CATEGORIES = 200
"""More than this in a column that nobody named, and it is taken for free text."""
MAX_FEATURES = 5_000
MAX_ENCODED = 50_000_000

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Complete rows. ``unused`` says why each other column is, and ``left_out`` each other line.

    Two facts come from all the file's columns, used or not. ``dates`` has the values of each column
    of dates, and ``copies`` marks the rows that agree with an earlier one in every column.
    """

    source: Source
    sheet: str | None
    y: Column
    x: list[Column]
    group: Column | None
    unused: dict[str, str]
    left_out: dict[str, list[int]]
    dates: list[Vector]
    copies: Flags

    @property
    def rows(self) -> int:
        return len(self.y.values)

    def frame(self) -> pd.DataFrame:
        """The predictors under their own names, with categories as text."""
        return pd.DataFrame({column.name: column.values for column in self.x})


def load(source: Source, roles: Roles, *, least_rows: int, labels: bool = False) -> Dataset:
    """Read a file. The response may be text only if ``labels``."""
    table = tables.read(source, roles)
    roles = replace(roles, x=table.listed(roles.x), drop=table.listed(roles.drop))
    y, *named = _places(table, roles)
    x, dropped = named[: len(roles.x)], named[len(roles.x) :][: len(roles.drop)]
    group = named[-1:] if roles.group else []
    literal = {table.find(name) for name in table.listed(source.category)}

    def kind(place: int) -> Kind:
        return "category" if place in literal else columns.kind_of(table.columns[place])

    for place in (y, *x, *group) if roles.x else sorted({*range(len(table.columns))} - {*dropped}):
        columns.require_calculated(table, table.columns[place])
    unused = {}
    for place in range(len(table.columns)):
        if place in dropped:
            unused[place] = "named in --drop"
        elif place not in (y, *named) and not roles.x:
            if reason := _unsuitable(table, place, y, kind(place)):
                unused[place] = reason
            else:
                x.append(place)
    reasons = {table.columns[place].name: reason for place, reason in unused.items()}
    if not x:
        listed = "; ".join(f"{name!r} is {reason}" for name, reason in list(reasons.items())[:10])
        raise ValueError(
            f"{source.path} has no column to predict from ({listed or 'there is no other'}); "
            "name one with --x."
        )
    kinds = {place: kind(place) for place in (y, *x)} | dict.fromkeys(group, "category")
    numeric = [table.columns[place] for place in kinds if kinds[place] == "number"]

    def read(place: int) -> Column:
        cells = table.columns[place]
        if cells.absent.all():
            raise ValueError(f"Column {cells.name!r} of {source.path} is empty; name another.")
        if kinds[place] == "number":
            return columns.numbers(table, cells, numeric)
        if kinds[place] == "date":
            return columns.dated(table, cells)
        return columns.categories(table, cells, literal=place in literal, strict=place not in x)

    if kinds[y] == "category" and not labels and not table.columns[y].absent.all():
        raise ValueError(
            f"The response {table.columns[y].name!r} must be numbers, but holds labels such as "
            f"{table.columns[y].first(~table.columns[y].absent)[:60]!r}; "
            "`bothways decompose` takes those."
        )
    used, left_out, kept = _complete([read(place) for place in kinds], table)
    dated = [cells for p, cells in enumerate(table.columns) if p != y and kind(p) == "date"]
    whole_rows = compress(zip(*(cells.text for cells in table.columns), strict=True), kept)
    dataset = Dataset(
        source=source,
        sheet=table.sheet,
        y=used[0],
        x=used[1 : len(x) + 1],
        group=used[-1] if group else None,
        unused=reasons,
        left_out=left_out,
        dates=[_times(cells, source)[kept] for cells in dated],
        copies=pd.Series(list(whole_rows)).duplicated().to_numpy(),
    )
    _require_usable(dataset, least_rows)
    return dataset


def _places(table: tables.Records, roles: Roles) -> list[int]:
    places = [table.find(name) for name in roles.named]
    for index, place in enumerate(places):
        if place in places[:index]:
            raise ValueError(
                f"Column {table.columns[place].name!r} is named twice; give each column one role."
            )
    return places


def _unsuitable(table: tables.Records, place: int, y: int, kind: Kind) -> str | None:
    """Why a column that nobody named should not be a predictor."""
    cells, heading = table.columns[place], table.headings[place]
    missing = cells.absent if kind == "category" else cells.marked
    distinct, present = len(cells.distinct(~missing)), int((~missing).sum())
    if not present:
        return "empty"
    if _UNNAMED.fullmatch(heading):
        return "unnamed"
    if 2 * present < (~table.columns[y].marked).sum():
        return "missing in most rows"
    if distinct == 1:
        return "constant"
    if list(cells.text) == list(table.columns[y].text):
        return "a copy of the response"
    if kind == "category":
        free = distinct > MAX_CATEGORIES or 2 * distinct > present
        return f"free text or an identifier, with {distinct:,} different values" if free else None
    return identifies(heading, cells, table.columns[y]) if kind == "number" else None


def _times(cells: Cells, source: Source) -> Vector:
    """Dates that only put the rows in order, so that no doubt about one need stop the command."""
    orders = [source.dates] if source.dates else ["day-first", "month-first"]
    return min((years(cells.text, order) for order in orders), key=lambda t: np.isnan(t).sum())


def _complete(
    used: list[Column], table: tables.Records
) -> tuple[list[Column], dict[str, list[int]], Flags]:
    """The columns without the rows that miss a value, all lines left out, and the rows kept."""
    kept, left_out = np.ones(len(table.lines), dtype=bool), dict(table.skipped)
    for column in used:
        if (lost := kept & column.missing).any():
            left_out[f"no value for {column.name!r}"] = table.lines[lost].tolist()
        kept &= ~column.missing
    return (
        [
            replace(column, values=column.values[kept], missing=column.missing[kept])
            for column in used
        ],
        left_out,
        kept,
    )


def _require_usable(data: Dataset, least_rows: int) -> None:
    if data.rows < least_rows:
        lost = "".join(f"; {len(lines):,} left out: {why}" for why, lines in data.left_out.items())
        raise ValueError(
            f"Too few rows: {data.source.path} has {data.rows} that can be used{lost}. "
            f"At least {least_rows} are needed."
        )
    distinct = {column: len(pd.unique(column.values)) for column in (data.y, *data.x)}
    for needed in ([data.y], data.x):
        if all(distinct[column] == 1 for column in needed):
            raise ValueError(
                f"Column {needed[0].name!r} is constant: every row used has "
                f"{needed[0].values[:1].tolist()[0]!r}. Name a column that varies."
            )
    features = sum(distinct[column] if column.kind == "category" else 1 for column in data.x)
    if features > MAX_FEATURES or features * data.rows > MAX_ENCODED:
        raise ValueError(
            f"With a column for each category there are {features:,} features in {data.rows:,} "
            f"rows, over the limit of {MAX_FEATURES:,} features or {MAX_ENCODED:,} numbers; "
            "use fewer columns (--x, --drop) or fewer rows."
        )
