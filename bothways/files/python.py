"""From a command to Python: reading a file as the command did, and the lines that fit its model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bothways.analysis.copies import copied_rows
from bothways.files import Dataset, Roles, Source, load
from bothways.results.sections import Listing, Section, text
from bothways.spec import Model

WIDTH = 88


class Recipe(NamedTuple):
    """Lines that leave a ``model`` fitted to X and y, and a sentence on what it is."""

    remark: str
    lines: Sequence[str]
    imports: Sequence[str] = ()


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
    data = load(Source(Path(path), **options), Roles(y, _texts(x)), least_rows=2, labels=True)
    table, response = predictors(data), pd.Series(data.y.values, name=data.y.name)
    sets = copied_rows(table, response) if drop_copies else None
    kept = slice(None) if sets is None else ~(pd.Series(sets).duplicated().to_numpy() & data.copies)
    return table.iloc[kept], response.iloc[kept]


def predictors(data: Dataset) -> pd.DataFrame:
    """With labels marked as such, since they may look like numbers."""
    labels = [column.name for column in data.x if column.kind == "category"]
    return data.frame().astype(dict.fromkeys(labels, "category"))


def section(data: Dataset, recipe: Recipe) -> Section:
    """The lines, to be run in the folder in which the command was."""
    source = data.source
    options = {
        field.name: value if isinstance(value, int) else _plain(value)
        for field in fields(source)[1:]
        if (value := getattr(source, field.name))
    }
    given = [str(source.path), data.y.name, [column.name for column in data.x]]
    reading = call("X, y = bw.read_file", [*map(repr, given), *keywords(options)])
    imports = sorted({"import bothways as bw", *recipe.imports}, key=lambda s: (s[0] == "f", s))
    code = "\n".join([*imports, "", reading, *recipe.lines])
    blocks: list[Any] = [text("{remark}", remark=recipe.remark), Listing(code=code)]
    return Section(id="python", title="The model in Python", blocks=blocks)


def call(function: str, arguments: Sequence[str]) -> str:
    """On one line if it fits."""
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= WIDTH and "\n" not in line:
        return line
    listed = "".join(f"{argument},\n" for argument in arguments)
    return f"{function}(\n{re.sub(r'(?m)^(?=.)', '    ', listed)})"


def keywords(values: dict[str, Any]) -> list[str]:
    return [f"{name}={expression(value)}" for name, value in values.items()]


def expression(value: Any) -> str:
    """A built-in model or a literal, as it is typed."""
    return (
        re.sub(r"\b(?=[A-Z]\w*\()", "bw.", repr(value)) if isinstance(value, Model) else repr(value)
    )


def _plain(value: Any) -> str | list[str]:
    return str(value) if isinstance(value, str) else list(value)


def _texts(values: Any) -> tuple[str, ...]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(map(str, values if several else [values]))
