"""The ``bothways`` command: arguments in, exit status out.

Each command imports its work only when it runs, so that ``--help`` is quick.
"""

import io
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bothways.cli import experiments, files
from bothways.cli.delivery import deliver, plain_errors
from bothways.cli.options import DEFAULT_OUT, AsJson, Out, RefusesRepeats, Seed, add_options, option

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"bothways {version('bothways')}")
        raise typer.Exit


@app.callback()
def _bothways(
    version: Annotated[
        bool, option("--version", None, "Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Statistical results computed both ways: closed forms checked against simulation.

    The exit status is 0 if every check is verified, 1 if one is not, 2 for bad input or an error
    in your code, and 3 for a fault in bothways.

    \b
    Examples:
      bothways verify
      bothways verify three-points --set three-points.noise_sd=3
      bothways experiment my_simulation.py --replications 2000
      bothways select data.csv --x age --y wage
    """


Studies = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="STUDY|FILE.py",
        help="Built-in studies, or files that define your own. The default is every built-in one.",
        show_default=False,
    ),
]


def verify(
    studies: Studies = None,
    changes: Annotated[
        list[str] | None,
        option("--set", "STUDY.NAME=VALUE", "Change a setting; see `bothways studies`."),
    ] = None,
    seed: Seed = 0,
    **running: Any,
) -> None:
    """Run studies both ways, and write their report.

    \b
    Examples:
      bothways verify
      bothways verify ridge --set ridge.lam=10 --seed 7 --out ridge-report
      bothways verify my_study.py --json
      bothways verify --resume
    """

    def compute(engine: Any) -> Any:
        from bothways.studies import catalogue

        return catalogue.verify(studies or [], changes or [], seed, engine)

    deliver(compute, **running)


def studies(names: Studies = None) -> None:
    """List the studies, with their settings, defaults and allowed ranges.

    The setting truth is a formula in x of up to 200 characters, which is read as arithmetic and
    never run as Python. It may hold numbers, pi and e; + - * / and ^ or **; round brackets; sin cos
    tan arcsin arccos arctan sinh cosh tanh exp log ln log10 log2 sqrt abs sign floor ceil; min and
    max of two values; and comparisons such as (0.3 < x <= 0.6), which are 1 where they hold and 0
    elsewhere. Write 2*x, and not 2x. It must be finite wherever the study needs it, and at most
    10¹⁰ times noise_sd in size.

    A truth takes the place of intercept and slope in three-points, of roots and offset in
    basis-functions, of cubic in least-squares, and of bump and bump_width in smoothers. Give those
    or truth, not both. If the truth in least-squares is not a cubic, the article gives the
    coefficients' exact means at the exercise's own inputs.

    \b
    Examples:
      bothways studies
      bothways studies ridge my_study.py
    """
    from tabulate import tabulate

    from bothways.studies import catalogue

    with plain_errors():
        for study in catalogue.find(names or []):
            ranges = catalogue.allowed_values(study.settings)
            rows = [
                [f"{study.name}.{name}={_typed(field.default)}", ranges[name], field.description]
                for name, field in study.settings.model_fields.items()
            ]
            table = tabulate(rows, tablefmt="plain").splitlines()
            typer.echo("\n  ".join([f"{study.name}: {study.title}", *table]) + "\n")


def _typed(value: object) -> str:
    """A setting's value as it can be pasted into a shell."""
    words = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return shlex.quote(words)


def report(
    results: Annotated[Path, typer.Argument(metavar="RESULTS.json", help="From an earlier run.")],
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Rebuild a report from its results.json, without simulating.

    \b
    Examples:
      bothways report bothways-report/results.json --out handout
    """
    from bothways import reports

    deliver(lambda _: reports.read(results), out=out, as_json=as_json)


add_options(verify, deliver)
_ON_EXPERIMENTS = experiments.experiment, experiments.performance
for command in (verify, studies, *_ON_EXPERIMENTS, *files.COMMANDS, report):
    app.command(cls=RefusesRepeats)(command)


def main() -> None:
    """Run the command, with output that any user's letters can pass through."""
    # Windows gives a file or a pipe a code page that lacks "−", "λ" and most users' letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    app(prog_name="bothways")
