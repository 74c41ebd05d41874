"""Rewrite the measured part of docs/performance.md from pytest-benchmark's JSON.

python -m evidence.performance TIMINGS.json PAGE.md
"""

import json
import re
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tabulate import tabulate

OURS, CHUNKS = "bothways", "overhead per chunk"
WORKERS, CHUNK_SECONDS = 100, (0.002, 0.1, 1, 10)
MEASURED = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- end of measured -->)", re.DOTALL)


def render(timings: dict[str, Any]) -> str:
    """The tables, from the least time per unit of each benchmark."""
    groups: dict[str, dict[str, tuple[float, float | None]]] = defaultdict(dict)
    for benchmark in timings["benchmarks"]:
        info = benchmark["extra_info"]
        seconds = benchmark["stats"]["min"] / info["units"]
        sides = groups[benchmark["group"]]
        if info["by"] not in sides or seconds < sides[info["by"]][0]:
            sides[info["by"]] = seconds, info["target"]
    overheads = {by: seconds for by, (seconds, _) in groups.pop(CHUNKS).items()}
    machine = timings["machine_info"]
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "mlxtend")
    )
    parts = [
        f"Measured on {machine['cpu']['count']} cores of an {machine['cpu']['brand_raw']}, with "
        f"Python {machine['python_version']}, {libraries}.",
        _table(
            ["work", "bothways", "baseline", "its time", "ratio", "target"],
            [row for work, sides in groups.items() for row in _ratios(work, sides)],
        ),
        _table(
            ["a nearly empty chunk, run", "time"], [[by, _time(s)] for by, s in overheads.items()]
        ),
        _table(
            ["work in a chunk", f"estimated speed-up on {WORKERS} Dask workers"],
            [
                [_time(work), f"{speed_up(work, overheads['two Dask workers']):.1f}×"]
                for work in CHUNK_SECONDS
            ],
        ),
    ]
    return "\n\n".join(parts) + "\n"


def speed_up(work: float, overhead: float) -> float:
    """If all of a chunk's overhead is serial, and also holds up the worker that gets it."""
    return work / max(overhead, (work + overhead) / WORKERS)


def _ratios(work: str, sides: dict[str, tuple[float, float | None]]) -> list[list[str]]:
    ours, _ = sides.pop(OURS)
    rows = []
    for by, (seconds, target) in sides.items():
        ratio = seconds / ours
        aim = (
            ""
            if target is None
            else f"{float(f'{target:.3g}'):,g}×, {'met' if ratio >= target else '**missed**'}"
        )
        shown = f"{float(f'{ratio:.3g}'):,g}×"
        rows.append([*(["", ""] if rows else [work, _time(ours)]), by, _time(seconds), shown, aim])
    return rows


def _time(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    scale, unit = next(
        (step for step in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= step[0]),
        (1e-9, "ns"),
    )
    return f"{seconds / scale:g} {unit}"


def _table(columns: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, columns, tablefmt="github", disable_numparse=True)


if __name__ == "__main__":
    source, page = map(Path, sys.argv[1:])
    tables = render(json.loads(source.read_text(encoding="utf-8")))
    page.write_text(MEASURED.sub(lambda _: tables, page.read_text(encoding="utf-8")), "utf-8")
    print(tables)
