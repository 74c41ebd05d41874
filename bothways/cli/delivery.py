"""What every command does round its work: progress, the report, the summary, the exit status."""

import signal
import sys
import textwrap
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from bothways.cli.options import DEFAULT_OUT, AsJson, Jobs, NoChecks, Out, Resume, Scheduler

if TYPE_CHECKING:
    from bothways.files.datasets import Dataset
    from bothways.files.estimates import Estimates
    from bothways.results.document import Results
    from bothways.studies.engine import Engine

NOT_VERIFIED, BAD_INPUT, CRASHED, INTERRUPTED = 1, 2, 3, 130
"""Exit statuses. A shell reports an interrupt as 128 plus the number of SIGINT."""

COLUMNS_SHOWN = 40
PROBLEMS_SHOWN = 20
STORE = ".bothways-work.sqlite"


def deliver(
    compute: Callable[["Engine"], "Results"],
    *,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
    no_checks: NoChecks = False,
    out: Out = DEFAULT_OUT,
    as_json: AsJson = False,
    source: Path | None = None,
    conclude: Callable[["Results"], None] = lambda results: None,
) -> None:
    """Check the folder, ``compute(engine)``, write the report, say what came of it, and exit.

    ``source`` is a file that the work reads, which the report must not replace. ``conclude``
    prints the answer. The other keywords are options of the command line, for ``add_options``.
    """
    with plain_errors(), ExitStack() as stack:
        from bothways.runner import cluster, shared_pool
        from bothways.runner.workers import progress_bars

        if jobs and scheduler:
            raise ValueError("Give --jobs or --scheduler, not both: a cluster has its own workers.")
        # A user's study or estimator may print, and --json owns standard output.
        stack.enter_context(redirect_stdout(sys.stderr if as_json else sys.stdout))
        stack.enter_context(progress_bars())
        # A worker loads matplotlib while this process loads the rest. Figures are never drawn on a
        # cluster, whose fonts may differ.
        drawing = shared_pool(1 if scheduler else jobs or -1, preload=["bothways.reports.figures"])
        pool = stack.enter_context(drawing)

        from bothways import reports
        from bothways.reports.images import FigureQueue
        from bothways.runner.stores import Store
        from bothways.studies.engine import Engine

        reports.prepare(out, source=source)
        queue, store = FigureQueue(pool), Store(out / STORE)
        if scheduler:
            stack.enter_context(cluster(scheduler))
        engine = Engine(None if scheduler else pool.jobs, store, resume, not no_checks, queue.start)
        try:
            results = compute(engine)
            reports.write(results, out, queue=queue)
        except KeyboardInterrupt:
            if store.path.exists():
                print("Finished work is kept. Add --resume to go on from it.", file=sys.stderr)
            raise
        if not (results.failures or no_checks):
            store.discard_finished()
    if as_json:
        typer.echo((out / "results.json").read_bytes(), nl=False)
    else:
        conclude(results)
        _summarise(results, out)
    for failure in results.failures[:PROBLEMS_SHOWN]:
        typer.echo(f"Error: {failure.error}", err=True)
    raise typer.Exit(_status(results))


def _status(results: "Results") -> int:
    if results.failures:
        return CRASHED if any(failure.internal for failure in results.failures) else BAD_INPUT
    passed = all(check.verdict in ("verified", "not checked") for check in results.checks)
    return 0 if passed else NOT_VERIFIED


@contextmanager
def plain_errors() -> Iterator[None]:
    """Bad input ends in one message and status 2, with no traceback."""
    # A batch system ends a job with SIGTERM, which must keep finished work as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except Exception as error:
        from bothways.runner import faults

        if isinstance(error, faults.REFUSALS) and not faults.is_internal(error):
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(BAD_INPUT) from error
        # Python's own status for a crash is 1, which would read as a refutation.
        traceback.print_exc()
        raise typer.Exit(CRASHED) from error
    except KeyboardInterrupt:
        typer.echo("Interrupted. Any earlier report is whole.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, usual)


def print_reading(data: "Dataset | Estimates") -> None:
    """Say how the file was read, before the work starts, so that a misreading is seen at once."""
    from bothways.files import wording

    typer.echo(wording.plain(wording.overview(data)))
    for reason, count, lines in wording.omissions(data).rows:
        typer.echo(f"  {'line' if count == 1 else f'{count:,} lines:'} {lines}: {reason}")
    columns = wording.readings(data).rows
    for name, role, reading in columns[:COLUMNS_SHOWN]:
        typer.echo(f"  {name} ({role}): {reading}")
    if len(columns) > COLUMNS_SHOWN:
        typer.echo(f"  … and {len(columns) - COLUMNS_SHOWN:,} more columns in the report.")


def print_answer(results: "Results") -> None:
    """Print the paragraphs with which the report opens."""
    from bothways.files import wording

    for paragraph in wording.answer(results):
        typer.echo("\n" + textwrap.fill(paragraph, 100, break_on_hyphens=False))
    typer.echo()


def _summarise(results: "Results", out: Path) -> None:
    """Print the checks that fell short, the count of each verdict, and where the report is."""
    from tabulate import tabulate

    from bothways.results import Verdict

    failed = [c for c in results.checks if c.checked and c.verdict is not Verdict.VERIFIED]
    for check in failed[:PROBLEMS_SHOWN]:
        typer.echo(f"{check.id}\n  {check.reason}")
    if len(failed) > PROBLEMS_SHOWN:
        typer.echo(f"… and {len(failed) - PROBLEMS_SHOWN} more in the report.")
    if results.checks:
        counts = Counter((check.id.split("/")[0], check.verdict) for check in results.checks)
        studies = dict.fromkeys(study for study, _ in counts)
        columns = dict.fromkeys(check.verdict for check in results.checks)
        if any(check.checked for check in results.checks):
            columns = dict.fromkeys([*Verdict, *columns])
        rows = [[study, *(counts[study, verdict] for verdict in columns)] for study in studies]
        typer.echo(tabulate(rows, ["checks", *columns]))
    typer.echo(f"Report{' (incomplete)' if results.failures else ''}: {out / 'index.html'}")
