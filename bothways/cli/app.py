"""The commands. Each imports its work only when it runs, so that ``--help`` is quick."""

import atexit
import gc
import io
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bothways.cli import experiments, files
from bothways.cli.delivery import deliver, plain_errors
from bothways.cli.options import DEFAULT_OUT, AsJson, Jobs, NoChecks, Out, Resume, Scheduler, Seed
from bothways.cli.repeats import Once

if TYPE_CHECKING:
    from bothways.results.document import Results
    from bothways.studies.engine import Engine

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
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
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


@app.command(cls=Once)
def verify(
    studies: Studies = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="STUDY.NAME=VALUE", help="Change a setting; see `bothways studies`."
        ),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
    no_checks: NoChecks = False,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Run studies both ways, and write their report.

    \b
    Examples:
      bothways verify
      bothways verify ridge --set ridge.lam=10 --seed 7 --out ridge-report
      bothways verify my_study.py --json
      bothways verify --resume
    """

    def compute(engine: "Engine") -> "Results":
        from bothways.studies import catalogue

        return catalogue.verify(studies or [], changes or [], seed, engine)

    deliver(
        compute,
        out=out,
        as_json=as_json,
        jobs=jobs,
        scheduler=scheduler,
        resume=resume,
        no_checks=no_checks,
    )


@app.command("studies", cls=Once)
def list_studies(studies: Studies = None) -> None:
    """List the studies, with their settings, defaults and allowed ranges.

    \b
    Examples:
      bothways studies
      bothways studies ridge my_study.py
    """
    from tabulate import tabulate

    from bothways.studies import catalogue
    from bothways.studies.ranges import allowed

    with plain_errors():
        for study in catalogue.find(studies or []):
            ranges = allowed(study.settings)
            rows = [
                [f"{study.name}.{name}={_typed(field.default)}", ranges[name], field.description]
                for name, field in study.settings.model_fields.items()
            ]
            table = tabulate(rows, tablefmt="plain").splitlines()
            typer.echo("\n  ".join([f"{study.name}: {study.title}", *table]) + "\n")


def _typed(value: object) -> str:
    """As it can be pasted into a shell."""
    words = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return shlex.quote(words)


for command in (experiments.experiment, experiments.performance):
    app.command(cls=Once)(command)
for command in (files.select, files.decompose, files.ridge, files.ensemble):
    app.command(cls=Once)(command)


@app.command(cls=Once)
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


def main() -> None:
    # Windows gives a file or a pipe a code page that lacks "−", "λ" and most users' letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # The collector would rescan the libraries' objects all through their imports, and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="bothways")
