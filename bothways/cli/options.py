"""The options that several commands share, and how a command comes by them.

Typer reads a command's options from its signature. So a set of options is declared once, as the
parameters of a function, and ``add_options`` joins several such sets into one signature.
"""

import inspect
import shlex
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_origin

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from bothways.files.grids import Source

DEFAULT_OUT = Path("bothways-report")

INCIDENTAL = ("out", "as_json", "jobs", "scheduler", "resume")
"""The options on which no result depends, and which a report therefore does not record."""

Separator = StrEnum("Separator", ["comma", "semicolon", "tab", "pipe", "space"])
DecimalMark = StrEnum("DecimalMark", ["point", "comma"])
DateOrder = StrEnum("DateOrder", ["day-first", "month-first"])


def option(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    """An option, with the placeholder for its value and its line in ``--help``."""
    return typer.Option(name, metavar=metavar, help=help, **more)


Out = Annotated[Path, option("--out", "DIR", "The folder for the report.")]
AsJson = Annotated[
    bool, option("--json", None, "Print results.json, and nothing else, on standard output.")
]
Seed = Annotated[int, option("--seed", "N", "The seed of every random draw.", min=0)]
_JOBS = "Worker processes. The results do not depend on it."
Jobs = Annotated[int | None, option("--jobs", "N", _JOBS, min=1, show_default="one per core")]
_SCHEDULER = "Run on the workers of this Dask scheduler, such as tcp://127.0.0.1:8786."
Scheduler = Annotated[str | None, option("--scheduler", "ADDRESS", _SCHEDULER)]
Resume = Annotated[
    bool, option("--resume", None, "Reuse the work that an unfinished run left in the folder.")
]
NoChecks = Annotated[
    bool, option("--no-checks", None, "Write the articles alone, and verify nothing.")
]


def reading(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, Excel or Stata file.")],
    missing: Annotated[
        list[str] | None, option("--missing", "TEXT", "One more mark of a missing value, as -999.")
    ] = None,
    genuine: Annotated[
        list[str] | None,
        option("--genuine", "NUMBER", "A number, such as 999, that does not mark a missing value."),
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


def source_of(given: dict[str, Any]) -> "Source":
    """The file, and how to read it, from the values that were given for ``reading``."""
    from bothways.files.grids import Source

    names = [name for name in inspect.signature(reading).parameters if given[name] is not None]
    stated: Any = {n: str(given[n]) if isinstance(given[n], StrEnum) else given[n] for n in names}
    return Source(stated.pop("file"), **stated)


def add_options(command: Any, *functions: Callable[..., Any]) -> None:
    """Give a command, beside its own options, those among the parameters of some functions.

    It must take their values as ``**keywords``.
    """
    parameters = {
        name: parameter.replace(kind=parameter.KEYWORD_ONLY)
        for function in (command, *functions)
        for name, parameter in inspect.signature(function).parameters.items()
        if get_origin(parameter.annotation) is Annotated or parameter.annotation is typer.Context
    }
    command.__signature__ = inspect.Signature(list(parameters.values()))
    command.__annotations__ = {name: each.annotation for name, each in parameters.items()}


def as_typed(context: typer.Context, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The command that gives these results again, and its settings."""
    settings: dict[str, Any] = {"file": str(given["file"])}
    words = ["bothways", context.command.name or "", settings["file"]]
    for parameter in context.command.params:
        name, flag = parameter.name or "", parameter.opts[0]
        if name not in ("file", *INCIDENTAL) and (value := given.get(name)) is not None:
            settings[flag.removeprefix("--")] = value
            if value != parameter.default:
                for each in value if isinstance(value, list) else [value]:
                    words += [flag] if each is True else [flag, str(each)]
    return shlex.join(words), settings


class RefusesRepeats(TyperCommand):
    """A command that refuses an option given twice, of which the parser would keep only the last.

    Flags, and options that collect a list, may be repeated.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} is given {count} times, but takes one value.")
        return super().parse_args(ctx, args)
