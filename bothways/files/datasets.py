"""The columns and rows that a command uses, with an account of all that it does not."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bothways.analysis.encoding import LEAST_ROWS, require_encodable
from bothways.analysis.units import Units, copied_rows
from bothways.files import columns, tables
from bothways.files.cells import Cells
from bothways.files.columns import Column, Kind
from bothways.files.grids import Source
from bothways.inputs import Flags, Vector

MAX_CATEGORIES = 200
"""More than this in a column that nobody named, and it is taken for free text."""

# No heading, or the one that pandas or R's readr makes up.
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")

# Headings that show a column of whole numbers to be an identifier, or to be a measurement.
_ENTITIES = (
    "account|acct|case|client|cust|customer|employee|emp|entry|household|invoice|item|listing"
    "|member|order|participant|passenger|patient|person|product|record|respondent|row|sample"
    "|serial|session|student|subject|subj|ticket|transaction|user"
)
_CERTAIN = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid)|id[\W_].*)|.*[a-z]I[dD]"
    rf"|(?i:(?:{_ENTITIES})[\W_]?(?:id|key|number|num|no|nr|#)\.?)"
).fullmatch
# These also end real names, such as "paid" and "casino", so the values must bear them out.
_LIKELY = re.compile(r"(?i).*(?:id|key|number|num|no|nr|#)\.?|rank|seq|serial|record").fullmatch
_COUNTER = re.compile(r"(?i)index|idx|row|row[\W_]?names?|obs|no\.?|nr\.?|#").fullmatch
_MEASURED = re.compile(
    r"(?i)(?:[ntx]\d*|.*year.*|(?:.*[\W_])?(?:yr|jahr|ann[ée]e|año|time|date|period|quarter|month"
    r"|week|day|hour|minute|second|step|epoch|age|dose|temp|temperature|size|length|height|weight"
    r"|depth|distance|speed)s?(?:[\W_].*)?)"
).fullmatch


@dataclass(frozen=True, eq=False)
class Dataset:
    """The complete rows of the columns in use.

    ``unused`` says why each other column is not used, and ``left_out`` why each other line is not.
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

    @property
    def roles(self) -> list[tuple[str, Column]]:
        """Each column in use, after its role."""
        roles = [("response", self.y), *(("predictor", x) for x in self.x), ("groups", self.group)]
        return [(role, column) for role, column in roles if column]

    def frame(self) -> pd.DataFrame:
        """The predictors under their own names, with categories as text."""
        return pd.DataFrame({column.name: column.values for column in self.x})

    @property
    def categorical(self) -> list[str]:
        """The names of the predictors that hold labels."""
        return [column.name for column in self.x if column.kind == "category"]

    def predictors(self) -> pd.DataFrame:
        """The same frame with its categories marked as such, since they may look like numbers."""
        return self.frame().astype(dict.fromkeys(self.categorical, "category"))

    @cached_property
    def units(self) -> Units:
        """The rows that every split of this file keeps together."""
        groups = self.group.values if self.group else None
        return Units.found(self.predictors(), self.y.values, groups, self.dates)


def read_file(
    path: str | PathLike[str],
    y: str,
    x: str | Sequence[str] = (),
    *,
    drop_copies: bool = False,
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, TSV or Excel file as the commands do, leaving out rows with a missing value.

    Args:
        path: The file.
        y: The column to predict.
        x: The columns to predict from; by default, every suitable one.
        drop_copies: Whether to leave out copied rows, which agree with another in every column.
        **options: The commands' options for reading: ``sheet``, ``header``, ``separator``,
            ``encoding``, ``decimal`` and ``dates``; and ``missing``, ``genuine`` and
            ``category``, which take lists.

    Returns:
        The predictors as a data frame, with labels as categories and dates as numbers, and
        the response.

    Notes:
        **Files.** Text may be separated by commas, semicolons, tabs, pipes, or any run of spaces
        and tabs, and may be in UTF-8, UTF-16 or Windows-1252. Workbooks may be ``.xlsx``,
        ``.xlsm``, ``.xlsb``, ``.xls`` or ``.ods``, and Stata's ``.dta`` is read too. Column names
        match in any letter case.

        **Predictors.** A column that ``x`` names is always used. Without ``x``, these are left out:

        - a column that is unnamed, empty, constant, missing in most rows or a copy of the response;
        - free text, which has over 200 labels, or more than one for every two rows;
        - an identifier, which is whole numbers under a name such as ``id``, ``patient_id``,
          ``customerid``, ``CustomerNumber`` or ``row``;
        - a counter of any name, if the response is sorted along it and so could be read off it. A
          column whose name says that it measures something, such as ``year``, ``time``, ``dose`` or
          ``x``, is kept.

        **Cells.** A stray word among numbers is an error that names its line, and never turns the
        column into categories.

        - Numbers may be written as ``1234.5``, ``1,234.5``, ``1.234,5``, ``1 234,5``, ``−3`` or
          ``(3)``, and are correctly rounded. ``$12``, ``12 €`` and ``12 kg`` are numbers if the
          column keeps to one unit, and ``50%`` is 0.5.
        - Dates may be written as ``2024-07-02``, ``31/01/2024``, ``2 Jul 2024``, ``2-Jul-24`` or
          ``20240702``, and months and quarters as ``2024-07``, ``07/2024``, ``Jul-24`` or
          ``2024Q3``. A spreadsheet's serial numbers and Unix times are dates under a heading such
          as ``date``, ``order_date`` or ``timestamp``. All become years with a fraction, so
          mid-2024 is 2024.5.
        - A two-digit year lies between 1969 and 2068. But a column that runs through the 1960s is
          kept in one piece, so 48, 68, 85 and 04 run from 1948 to 2004. A command states the years
          that it read.
        - Other text is a category, and so are ``1. White``, ``2nd``, and ``4A`` beside ``4B``. A
          letter that every cell ends in is a unit. ``Rain`` and ``rain`` are one category.
        - An empty cell, ``NaN`` and a spreadsheet's errors such as ``#N/A`` are missing in any
          column. ``NA``, ``n/a``, ``null``, ``None``, ``-``, ``.`` and ``?`` are missing among
          numbers and dates, and are one more category among a predictor's labels.

        **Rows.** A title above the header, a repeat of the header, a row of units and notes below
        the table are left out. So are totals, subtotals, and a mean or the like at the foot, where
        the numbers bear the label out.

        **Ambiguity.** Nothing is guessed, and the error names the place and the option that settles
        it. That holds for ``1,234`` where no other cell shows what the comma is; ``01/02/2024``
        where no day is above 12; a number such as −999, 99 or 9999 far from the rest, or −1 well
        below a column that is never negative; ``NA`` among the labels of the response or the
        groups; labels such as ``AA`` and ``Aa``; text that is garbled in Windows-1252; and columns
        that are on several sheets. A short row among cells that spaces separate needs ``NA`` in its
        gap. A workbook whose formulas were never calculated must be saved by a spreadsheet program.

        **Limits.** A file may be 200 MB of text, or a workbook of 50 MB. A table may have 2,000,000
        rows and 20,000,000 cells. There may be 5,000 features, with one for each category, and
        50,000,000 numbers in all. Numbers are at most 10⁷⁵ in size, in columns that vary by at
        least 10⁻⁷⁵. Time and memory grow linearly with the rows.

    Example:
        >>> import pathlib, tempfile
        >>> import bothways as bw
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "doses.csv")
        ...     _ = file.write_text("dose;effect\\n0,5;3\\n1,5;\\n2,5;8\\n")
        ...     X, y = bw.read_file(file, "effect")
        >>> X["dose"].tolist(), y.tolist()
        ([0.5, 2.5], [3.0, 8.0])
    """
    for name in options.keys() & {"missing", "genuine", "category"}:
        options[name] = _texts(options[name])
    data = load(Source(Path(path), **options), y, _texts(x), least_rows=2, labels=True)
    table, response = data.predictors(), pd.Series(data.y.values, name=data.y.name)
    sets = copied_rows(table, response) if drop_copies else None
    kept = slice(None) if sets is None else ~(pd.Series(sets).duplicated().to_numpy() & data.copies)
    return table.iloc[kept], response.iloc[kept]


def _texts(values: Any) -> tuple[str, ...]:
    """One value or several, as strings."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(map(str, values if several else [values]))


def load(
    source: Source,
    response: str,
    predictors: Sequence[str] = (),
    drop: Sequence[str] = (),
    groups: str | None = None,
    *,
    least_rows: int = LEAST_ROWS,
    labels: bool = False,
) -> Dataset:
    """Read the named columns of a file. The response may be text only if ``labels``.

    With no ``predictors``, every suitable column but those to ``drop`` is one.
    """
    table = tables.read(source, [response, *predictors, *drop, *filter(None, [groups])])
    # From here on, a column is known by its position.
    y, x, dropped = table.find(response), table.find_all(predictors), table.find_all(drop)
    group = [table.find(groups)] if groups else []
    named, literal = [y, *x, *dropped, *group], table.find_all(source.category)
    if twice := [table.columns[place].name for place in named if named.count(place) > 1]:
        raise ValueError(f"Column {twice[0]!r} is named twice; give each column one role.")

    @cache
    def kind(place: int) -> Kind:
        return "category" if place in literal else columns.kind_of(table.columns[place])

    unused = {}
    for place, cells in enumerate(table.columns):
        if place in dropped:
            unused[cells.name] = "named in --drop"
        elif place in named or not predictors:
            columns.require_calculated(table, cells)
        if place not in named and not predictors:
            if reason := _unsuitable(table, place, y, kind(place)):
                unused[cells.name] = reason
            else:
                x.append(place)
    if not x:
        listed = "; ".join(f"{name!r} is {reason}" for name, reason in list(unused.items())[:10])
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

    if kinds[y] == "category" and not labels and not (cells := table.columns[y]).absent.all():
        raise ValueError(
            f"The response {cells.name!r} must be numbers, but holds labels such as "
            f"{cells.first(~cells.absent)[:60]!r}; `bothways decompose` takes those."
        )
    used = {place: read(place) for place in kinds}
    kept, left_out = np.ones(len(table.lines), dtype=bool), dict(table.skipped)
    for column in used.values():
        if (lost := kept & pd.isna(column.values)).any():
            left_out[f"no value for {column.name!r}"] = table.lines[lost].tolist()
        kept &= ~lost
    used = {place: replace(column, values=column.values[kept]) for place, column in used.items()}
    # These dates only put the rows in order, so no doubt about one need stop the command.
    dated = [cells for p, cells in enumerate(table.columns) if p != y and kind(p) == "date"]
    dates = [columns.date_readings(table, cells)[0][kept] for cells in dated]
    roles = used[y], [used[place] for place in x], used[group[0]] if group else None
    dataset = Dataset(source, table.sheet, *roles, unused, left_out, dates, _copies(table, kept))
    _require_usable(dataset, least_rows)
    return dataset


def _copies(table: tables.Records, kept: Flags) -> Flags:
    """Which of the ``kept`` rows agree with an earlier one in every column."""
    # Only rows whose numbers have the same hash can be copies, and numbers are quick to hash.
    numbers = pd.DataFrame({c.name: np.fmin(c.point, c.comma) for c in table.columns})
    tied = kept & pd.util.hash_pandas_object(numbers, index=False).duplicated(keep=False).to_numpy()
    tied[tied] = pd.DataFrame({c.name: c.text[tied] for c in table.columns}).duplicated()
    return tied[kept]


def _unsuitable(table: tables.Records, place: int, y: int, kind: Kind) -> str | None:
    """Why a column that nobody named should not be a predictor."""
    cells, heading = table.columns[place], table.headings[place]
    missing = cells.absent if kind == "category" else cells.marked
    present = np.count_nonzero(~missing)
    if not present:
        return "empty"
    if _UNNAMED.fullmatch(heading):
        return "unnamed"
    if 2 * present < (~table.columns[y].marked).sum():
        return "missing in most rows"
    if all(map(cells.first(~missing).__eq__, compress(cells.text, ~missing))):
        return "constant"
    if all(map(str.__eq__, cells.text, table.columns[y].text)):
        return "a copy of the response"
    if kind == "category":
        distinct = len(cells.distinct(~missing))
        free = distinct > MAX_CATEGORIES or 2 * distinct > present
        return f"free text or an identifier, with {distinct:,} different values" if free else None
    return _identifier(heading, cells, table.columns[y]) if kind == "number" else None


def _identifier(heading: str, cells: Cells, response: Cells) -> str | None:
    """What kind of identifier a column of numbers is, or None if it is a measurement.

    An identifier is a whole number that names a row. As a predictor it can give the response away,
    as when the rows were sorted by the response and then numbered.
    """
    values = cells.likeliest
    present = np.isfinite(values) & ~response.marked
    values = values[present]
    if not len(values) or (values % 1).any():
        return None
    y = response.likeliest if response.numeric else response.text
    y = y[present]
    distinct, first, which = np.unique(values, return_index=True, return_inverse=True)
    # A copied row repeats its number, and its response with it.
    unique = bool((y == y[first][which]).all())
    if _CERTAIN(heading) or (unique and _COUNTER(heading)):
        return "an identifier"
    # A counter takes many values, in small steps.
    if not unique or len(distinct) < 10 or _MEASURED(heading) or np.median(np.diff(distinct)) > 2:
        return None
    if _LIKELY(heading):
        return "an identifier"
    # A score that recurs, and settles a class, is not a counter in a file with copies.
    if (len(distinct) == len(values) or 2 * len(set(y)) > len(distinct)) and _sorted(y[first]):
        return "a counter of rows sorted by the response"
    return None


def _sorted(y: Vector) -> bool:
    """Whether the numbers never rise or never fall, or each label has one block of rows."""
    if y.dtype.kind == "f":
        return bool((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all())
    return bool(np.sum(y[1:] != y[:-1]) < len(set(y)))


def _require_usable(data: Dataset, least_rows: int) -> None:
    """Refuse data that have too few rows, that do not vary, or that are too large to encode."""
    if data.rows < least_rows:
        lost = "".join(f"; {len(lines):,} left out: {why}" for why, lines in data.left_out.items())
        raise ValueError(
            f"Too few rows: {data.source.path} has {data.rows} that can be used{lost}. "
            f"At least {least_rows} are needed."
        )
    for needed in ([data.y], data.x):
        if all((column.values == column.values[0]).all() for column in needed):
            raise ValueError(
                f"Column {needed[0].name!r} is constant: every row used has "
                f"{needed[0].values[:1].tolist()[0]!r}. Name a column that varies."
            )
    features = sum(len(set(x.values)) if x.kind == "category" else 1 for x in data.x)
    require_encodable(features, data.rows, "; use fewer columns (--x, --drop) or fewer rows")
