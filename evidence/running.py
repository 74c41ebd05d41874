"""Running a command's experiments, printing their tables, and failing if a promise is broken."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from tabulate import tabulate

from bothways import runner
from evidence.verdicts.findings import Row

QUICK = 100
"""How many times fewer runs the quick part makes."""

Parts = Mapping[str, Sequence[Callable[[], Row]]]
"""A command's experiments, under the names by which they can be asked for."""


def _logged(row: Row) -> Row:
    """A table can take an hour, so each row also goes to stderr as soon as it is known."""
    print(row.title, *row.cells.values(), *row.broken, sep=" | ", file=sys.stderr, flush=True)
    return row


def run(command: str, experiments: Callable[[int, int], Parts], arguments: Sequence[str]) -> int:
    """Run ``experiments(divisor, seed)``, and return the exit status."""
    parser = argparse.ArgumentParser(f"python -m evidence.{command}")
    parser.add_argument("parts", nargs="*", help="the parts to run; all by default")
    parser.add_argument("--quick", action="store_true", help=f"make 1/{QUICK} of the runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="processes; the figures are the same")
    options = parser.parse_args(arguments)
    parts = experiments(QUICK if options.quick else 1, options.seed)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(parts)}")
    work = [experiment for name in options.parts or parts for experiment in parts[name]]
    broken = []
    results = runner.run(lambda experiment: experiment(), work, jobs=options.jobs)
    for title, group in groupby(map(_logged, results), attrgetter("title")):
        rows = list(group)
        cells = [row.cells for row in rows]
        table = tabulate(cells, "keys", tablefmt="github", intfmt=",", floatfmt=".2f")
        print(f"## {title}\n\n{table}\n", flush=True)
        broken += [promise for row in rows for promise in row.broken]
    print("\n".join(f"BROKEN: {promise}" for promise in broken) or "Every promise was kept.")
    return 1 if broken else 0
