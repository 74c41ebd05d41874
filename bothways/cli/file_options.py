"""What the commands on a file share: their options, and the reading, running and telling."""

import inspect
import shlex
import textwrap
from collections.abc import Callable
from dataclasses import fields
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from bothways.cli.delivery import deliver
from bothways.cli.options import DEFAULT_OUT, AsJson, Jobs, NoChecks, Out, Resume, Scheduler, Seed

if TYPE_CHECKING:
    from bothways.files import Dataset, Source
    from bothways.files.request import Request
    from bothways.results.document import Results
    from bothways.studies.engine import Engine

Reader: TypeAlias = Callable[..., "Request"]
"""Reads the file, given the other arguments of ``files.load``."""

COLUMNS_SHOWN = 40
# The results do not depend on these.
_INCIDENTAL = ("out", "as_json", "jobs", "scheduler", "resume")


class Separator(StrEnum):
    COMMA = "comma"
    SEMICOLON = "semicolon"
    TAB = "tab"
    PIPE = "pipe"
    SPACE = "space"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


def option(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, **more)


def reading(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or Excel file.")],
    context: typer.Context,
    missing: Annotated[
        list[str] | None, option("--missing", "TEXT", "One more mark of a missing value, as -999.")
    ] = None,
    genuine: Annotated[
        list[str] | None,
        option(
            "--genuine", "NUMBER", "A number, such as 999, that is no code for a missing value."
        ),
    ] = None,
    category: Annotated[
        list[str] | None, option("--category", "COL", "A column of labels, to take as they stand.")
    ] = None,
    decimal: Annotated[DecimalMark | None, option("--decimal", None, "The decimal mark.")] = None,
    dates: Annotated[DateOrder | None, option("--dates", None, "How to read 01/02/2024.")] = None,
    sheet: Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")] = None,
    header: Annotated[
        int | None, option("--header", "LINE", "The line that names the columns.")
    ] = None,
    separator: Annotated[
        Separator | None, option("--separator", None, "What separates the cells.")
    ] = None,
    encoding: Annotated[
        str | None,
        option("--encoding", "NAME", "The encoding, if not UTF-8, UTF-16 or Windows-1252."),
    ] = None,
) -> None:
    """The options that say how to read a file. Only its signature is used."""


def _running(
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
    no_checks: NoChecks = False,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Only its signature is used."""


def file_command(study: Callable[..., "Results"]) -> Callable[..., None]:
    """Make a command of ``study(read, **own_options)``, adding the options that all four take."""
    file, *shared = (
        p for f in (reading, _running) for p in inspect.signature(f).parameters.values()
    )
    own = list(inspect.signature(study).parameters.values())[1:]

    @wraps(study)
    def command(context: typer.Context, **given: Any) -> None:
        def compute(engine: "Engine") -> "Results":
            read = partial(_request, context, given, engine)
            return study(read, **{each.name: given[each.name] for each in own})

        running = {name: given[name] for name in (*_INCIDENTAL, "no_checks")}
        deliver(compute, source=given["file"], conclude=_tell_answer, **running)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (file, *own, *shared)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _request(
    context: typer.Context, given: dict[str, Any], engine: "Engine", *roles: Any, **demands: Any
) -> "Request":
    from bothways.files import load
    from bothways.files.request import Request

    data = load(source_of(given), *roles, **demands)
    _tell_reading(data)
    return Request(data, *as_typed(context, given), given["seed"], engine)


def source_of(given: dict[str, Any]) -> "Source":
    from bothways.files import Source

    stated = {f.name: given[f.name] for f in fields(Source) if given.get(f.name) is not None}
    return Source(given["file"], **stated)


def as_typed(context: typer.Context, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The command that gives these results again, and its settings."""
    words, settings = ["bothways", context.command.name or "", str(given["file"])], {}
    for parameter in context.command.params:
        name, flag = parameter.name or "", parameter.opts[0]
        if name in _INCIDENTAL or (value := given.get(name)) is None:
            continue
        settings[flag.removeprefix("--")] = str(value) if name == "file" else value
        if name != "file" and value != parameter.default:
            for each in value if isinstance(value, list) else [value]:
                words += [flag] if each is True else [flag, str(each)]
    return shlex.join(words), settings


def _tell_reading(data: "Dataset") -> None:
    from bothways.files import request

    typer.echo(request.plain(request.overview(data)))
    for reason, count, lines in request.omissions(data).rows:
        typer.echo(f"  {'line' if count == 1 else f'{count:,} lines:'} {lines}: {reason}")
    columns = request.readings(data).rows
    for name, role, reading in columns[:COLUMNS_SHOWN]:
        typer.echo(f"  {name} ({role}): {reading}")
    if len(columns) > COLUMNS_SHOWN:
        typer.echo(f"  … and {len(columns) - COLUMNS_SHOWN:,} more columns in the report.")


def _tell_answer(results: "Results") -> None:
    from bothways.files import request

    for paragraph in request.answer(results):
        typer.echo("\n" + textwrap.fill(paragraph, 100, break_on_hyphens=False))
    typer.echo()
