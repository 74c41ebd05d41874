"""The commands for simulation studies. Each imports its work only when it runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bothways.cli import options
from bothways.cli.delivery import deliver, plain_errors, print_answer, print_reading
from bothways.cli.options import DEFAULT_OUT, AsJson, Jobs, Out, Scheduler, Seed, option

if TYPE_CHECKING:
    from bothways.experiments.runs import ExperimentRun
    from bothways.results.document import Results
    from bothways.results.sections import Section

REPLICATIONS = 1000
"""The default, which gives a coverage of 95% a standard error of 0.007."""

_REPLICATIONS = "For each condition; with --precision, the most."
Reference = Annotated[
    str | None, option("--reference", "METHOD", "The method that the others' precision is set by.")
]
Level = Annotated[float, option("--level", "L", "The level of the intervals and tests.")]


def experiment(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE.py", help="A file that defines a bw.Experiment.")
    ],
    replications: Annotated[
        int | None,
        option("--replications", "N", _REPLICATIONS, min=2, show_default=str(REPLICATIONS)),
    ] = None,
    precision: Annotated[
        list[str] | None,
        option("--precision", "MEASURE=SE", "Run until the Monte Carlo error is this small."),
    ] = None,
    name: Annotated[
        str | None, option("--name", "NAME", "The experiment's variable, if there are several.")
    ] = None,
    reference: Reference = None,
    level: Level = 0.95,
    store: Annotated[
        Path | None,
        option("--store", "DIR", "Where finished work is kept.", show_default="with the report"),
    ] = None,
    estimates: Annotated[
        Path | None, option("--estimates", "FILE.csv", "A new file, for every fit's outputs.")
    ] = None,
    timeout: Annotated[
        float | None, option("--timeout", "SECONDS", "A fit that takes longer has failed.")
    ] = None,
    part: Annotated[
        str | None, option("--part", "K/N", "Do and store one of N equal shares, with no report.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
) -> None:
    """Run a simulation study, and report each method's performance.

    The same command goes on from the work that is already finished. Without --part, it
    gathers the parts, does what is missing, and writes the report.

    If the file also runs the experiment, put that under `if __name__ == "__main__":`.

    \b
    Examples:
      bothways experiment examples/logistic_fits.py --replications 500
      bothways experiment study.py --precision coverage=0.002 --store runs/study
      bothways experiment study.py --replications 10000 --timeout 5 --part 3/20
    """
    # The report records every option, but for those that only say where files go.
    given = dict(locals()) | {"store": None, "estimates": None}

    def compute(jobs: int | None) -> tuple["ExperimentRun", list["Section"]]:
        targets = dict(map(_target, precision)) if precision else None
        share = None if part is None else _share(part)
        if estimates and estimates.exists():
            raise FileExistsError(f"{estimates} exists. Remove it, or give --estimates a new name.")
        if estimates and not estimates.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {estimates.parent} for --estimates.")
        with _with_tracebacks():
            found = _defined(file, name)
            if reference is not None and reference not in found.methods:
                known = ", ".join(found.methods)
                raise ValueError(f"--reference must be one of {known}, not {reference!r}.")
            most, folder = replications or (None if targets else REPLICATIONS), store or out
            how: dict[str, Any] = {"jobs": jobs, "store": folder, "timeout": timeout, "part": share}
            run = found.run(most, precision=targets, rng=seed, level=level, **how)
        if estimates:
            # A leading apostrophe keeps a spreadsheet from running a label as a formula.
            table = run.estimates.replace(r"^(\s*[=+@-])", r"'\1", regex=True)
            table.to_csv(estimates, index=False, mode="x")
        return run, []

    if part is None:
        _deliver(compute, given, f"The experiment in {file.name}")
        return
    # The parts run at once, so none may write anything in their folder but its own store.
    with plain_errors():
        if as_json or scheduler:
            raise ValueError(
                "--part runs here and has no report: leave out --json and --scheduler."
            )
        compute(jobs or -1)
    typer.echo(f"Part {part} is stored in {store or out}.")


def _share(words: str) -> tuple[int, int]:
    number, _, count = words.partition("/")
    with suppress(ValueError):
        return int(number), int(count)
    raise ValueError(f"--part takes K/N, like 3/20 for the third of 20, not {words!r}.")


def _target(words: str) -> tuple[str, float]:
    measure, _, error = words.partition("=")
    with suppress(ValueError):
        return measure.strip(), float(error)
    raise ValueError(f"--precision takes MEASURE=SE, like coverage=0.002, not {words!r}.")


def _defined(file: Path, name: str | None) -> Any:
    """The experiment that a user's file defines under ``name``, or else its only one."""
    from bothways.experiments.experiment import Experiment
    from bothways.studies.catalogue import namespace_of

    found = {key: each for key, each in namespace_of(file).items() if isinstance(each, Experiment)}
    if not found:
        raise ValueError(
            f"{file} defines no experiment. Add: experiment = bw.Experiment(generate, methods, ...)"
        )
    if name is None and len(set(found.values())) == 1:
        return found.popitem()[1]
    if name not in found:
        raise ValueError(f"Pick an experiment of {file} with --name: {', '.join(found)}.")
    return found[name]


@contextmanager
def _with_tracebacks() -> Iterator[None]:
    """An exception in the user's code is bad input, and its traceback is what they need."""
    from bothways.runner import faults

    try:
        yield
    except KeyboardInterrupt:
        # The progress bars make room for print, but would draw over typer's echo.
        print("Finished work is kept, and the same command goes on from it.", file=sys.stderr)
        raise
    except Exception as error:
        # An experiment marks an error of the user's code with a note, or raises from it.
        if faults.is_internal(error) or not (error.__cause__ or hasattr(error, "__notes__")):
            raise
        print(faults.users_traceback(error.__cause__ or error), end="", file=sys.stderr)
        notes = getattr(error, "__notes__", [])
        raise ValueError(" ".join([faults.described(error).rstrip(".") + ".", *notes])) from None


def performance(
    context: typer.Context,
    estimate: Annotated[str | None, option("--estimate", "COL", "The estimates.")] = None,
    se: Annotated[str | None, option("--se", "COL", "Their standard errors.")] = None,
    df: Annotated[str | None, option("--df", "COL", "Their degrees of freedom.")] = None,
    low: Annotated[str | None, option("--low", "COL", "The intervals' lower ends.")] = None,
    high: Annotated[str | None, option("--high", "COL", "Their upper ends.")] = None,
    outside: Annotated[
        str | None, option("--outside", "COL", "True where the set lies outside those ends.")
    ] = None,
    p: Annotated[str | None, option("--p", "COL", "The p-values.")] = None,
    truth: Annotated[
        str | None, option("--truth", "VALUE|COL", "The true value or its column, if known.")
    ] = None,
    method: Annotated[str | None, option("--method", "COL", "The name of the method.")] = None,
    by: Annotated[
        list[str] | None, option("--by", "COL,...", "The columns that make up a condition.")
    ] = None,
    replication: Annotated[
        str | None, option("--replication", "COL", "The number that pairs the methods' rows.")
    ] = None,
    reference: Reference = None,
    level: Level = 0.95,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
    **reading: Any,
) -> None:
    """Report the performance of estimates that were simulated elsewhere.

    The file has a row for each fit. One that lacks a number which its method gives elsewhere in the
    condition counts as a failed fit. An interval's ends may be -Inf and Inf. If the methods
    stand side by side, give a list of columns for each option.

    A list may leave a place empty, as in --estimate b1,b2 --se se1,. Inf, Infinity and ∞ are
    numbers, with either sign. In a Stata file, value labels stand for their values, and a message's
    line is the observation's number.

    \b
    Examples:
      bothways performance fits.csv --estimate b --se se --truth 0.5 --method model --by n,rho
      bothways performance fits.dta --estimate b1,b2 --se se1,se2
    """
    given = dict(locals()) | reading

    def compute(jobs: int | None) -> tuple["ExperimentRun", list["Section"]]:
        from bothways.experiments.frames import run_of
        from bothways.experiments.outputs import UNDERSTOOD
        from bothways.files import estimates, wording

        value = None  # The truth is a number if it reads as one, and otherwise a column.
        with suppress(ValueError):
            value = float(truth or "")
        roles = [*UNDERSTOOD, "method", "replication", *["truth"] * (value is None)]
        named = {role: given[role] for role in roles if given[role]}
        data = estimates.load(options.source_of(given), named, by or [])
        print_reading(data)
        factors = [column.name for role, column in data.roles if role == "condition"]
        names = {role: column.name for role, column in data.roles}
        columns, true = {r: data.names.get(r) for r in UNDERSTOOD}, names.get("truth", value)
        labels = names.get("method"), factors, names.get("replication")
        return run_of(data.frame(), true, columns, *labels), [wording.account(data)]

    _deliver(compute, given, f"The estimates in {reading['file'].name}")


options.add_options(performance, options.reading)


def _deliver(compute: Callable[[int | None], Any], given: dict[str, Any], title: str) -> None:
    """Report and print a run. ``compute(jobs)`` gives it, and any sections that follow it."""
    reference, level, summaries = given["reference"], given["level"], []

    def results(engine: Any) -> "Results":
        from bothways.experiments.measures import checked_level
        from bothways.experiments.runs import results_of
        from bothways.results.display import text_table

        checked_level(level)  # Before the work, which may be long.
        run, appendix = compute(engine.jobs)
        # The table goes without its remark, which the answer that follows it makes in full.
        summaries.append(text_table(*run._table(level)))
        typed, settings = options.as_typed(given["context"], given)
        blocks = run.blocks(reference, level)
        return results_of(run, title, blocks, appendix, command=typed, settings=settings)

    def conclude(results: "Results") -> None:
        typer.echo(f"\n{summaries[0]}")
        print_answer(results)

    running = {name: given[name] for name in options.INCIDENTAL if name in given}
    deliver(results, source=given["file"], conclude=conclude, **running)
