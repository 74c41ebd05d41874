"""Kills, a full disk, runs at once and fits that hang, each on real processes and a real store."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import bothways as bw
from bothways.experiments.store import PART_FILE
from evidence.verdicts.findings import Row, unless

SCRIPT = """
import hashlib, resource, sys, time
import numpy as np
import bothways as bw
from bothways.experiments import running

store, jobs, most_bytes = sys.argv[1] or None, int(sys.argv[2]), int(sys.argv[3])
part = tuple(map(int, sys.argv[4:])) or None
# Tiny tasks, so that much of the time goes on writing, and a kill often lands there.
running.TASK_SECONDS = 0.003

def fragile(x, rng):
    time.sleep(0.0002)
    if x.max() > 4:
        raise ArithmeticError("too large")
    return {"estimate": rng.choice(x, len(x)).mean(), "se": x.std() / len(x) ** 0.5}

experiment = bw.Experiment(
    lambda rng, n: rng.exponential(size=n), {"mean": np.mean, "fragile": fragile}, {"n": [5, 20]}, 1
)
import pandas, rich.progress
if most_bytes:
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
print("started", flush=True)
started = time.perf_counter()
run = experiment.run(600, rng=0, jobs=jobs, store=store, part=part)
seconds = time.perf_counter() - started
tables = run.estimates.to_csv() + run.performance().to_csv()
found = [int(note.split()[0].replace(",", "")) for note in run.notes if "were found" in note]
print(hashlib.sha256(tables.encode()).hexdigest(), sum(found), seconds)
"""
FITS = 2400


def started(store: Path | str, jobs: int = 1, most_bytes: int = 0, part: Any = ()) -> Any:
    command = [sys.executable, "-c", SCRIPT, *map(str, (store, jobs, most_bytes, *part))]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True)


def finished(process: Any) -> tuple[str, int, float]:
    """The digest of its tables, the fits that it found in the store, and its seconds."""
    printed, errors = process.communicate()
    if process.returncode:
        return errors, 0, 0.0
    digest, found, seconds = printed.split()[-3:]
    return digest, int(found), float(seconds)


def kills(count: int, seed: int) -> Row:
    """Every third stop is a Ctrl-C, and every fourth run has two workers."""
    rng, same, found = np.random.default_rng(seed), 0, []
    with tempfile.TemporaryDirectory() as folder:
        unbroken = finished(started(""))[0]
        seconds = {
            jobs: finished(started(Path(folder, f"whole-{jobs}"), jobs))[2]
            for jobs in (1, 2)[: 1 + (count > 3)]
        }
        for trial in range(count):
            store, jobs = Path(folder, str(trial)), 1 + (trial % 4 == 3)
            process = started(store, jobs)
            process.stdout.readline()
            time.sleep(rng.uniform(0, seconds[jobs]))
            process.send_signal(signal.SIGINT if trial % 3 == 2 else signal.SIGKILL)
            process.communicate()
            digest, reused, _ = finished(started(store))
            same += digest == unbroken
            found.append(reused)
    return _row(
        f"{count} kills at random moments",
        f"{same} of {count} resumed tables equal the unbroken one; "
        f"{sum(0 < each < FITS for each in found)} went on from part of the work",
        same == count,
    )


def full_disk() -> Row:
    with tempfile.TemporaryDirectory() as store:
        error = finished(started(store, most_bytes=150_000))[0].splitlines()[-1]
        digest, found, _ = finished(started(store))
    clear = error.startswith("OSError: Cannot keep finished work in")
    return _row(
        "a full disk, and then room",
        f"{'a clear error' if clear else error}, and then {found:,} of {FITS:,} fits reused",
        clear and 0 < found < FITS and digest == finished(started(""))[0],
    )


def two_at_once() -> Row:
    with tempfile.TemporaryDirectory() as store:
        digests = [finished(process)[0] for process in [started(store), started(store)]]
        digest, found, _ = finished(started(store))
    return _row(
        "two runs on one store",
        f"a third then reused {found:,} of {FITS:,} fits",
        found == FITS and {*digests, digest} == {finished(started(""))[0]},
    )


def parts(count: int, seed: int) -> Row:
    """All the parts at once. Every third is killed as its file grows, and restarted."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as store:
        running = {k: started(store, part=(k, count)) for k in range(1, count + 1)}
        doomed = {k: rng.integers(16_000, 40_000) for k in list(running)[::3]}
        killed = 0
        while doomed:
            time.sleep(0.002)
            for k, size in list(doomed.items()):
                file = Path(store, PART_FILE.format(k, count))
                if running[k].poll() is not None or (file.exists() and file.stat().st_size > size):
                    running[k].kill()
                    running[k].communicate()
                    killed += running[k].returncode == -signal.SIGKILL
                    running[k] = started(store, part=(k, count))
                    del doomed[k]
        resumed = sum(finished(process)[1] > 0 for process in running.values())
        digest, found, _ = finished(started(store))
    return _row(
        f"{count} parts at once",
        f"{killed} were killed, {resumed} went on from stored work, and gathering found {found:,} "
        f"of {FITS:,} fits",
        found == FITS and digest == finished(started(""))[0],
    )


def bad_fits(replications: int, seed: int) -> Row:
    """On two workers, 1% of the fits hang and 1% kill their process. The data say which."""
    with tempfile.TemporaryDirectory() as folder:

        def solver(x: float) -> float:
            Path(folder, str(os.getpid())).touch()
            time.sleep(10**6 if x < 0.01 else 0)
            if x > 0.99:
                os.kill(os.getpid(), signal.SIGKILL)
            return x

        methods = {"plain": float, "solver": solver}
        experiment = bw.Experiment(lambda rng: rng.random(), methods, truth=0)
        plain, run = experiment.run(replications, rng=seed, jobs=2, timeout=1).cells
        others = {int(path.name) for path in Path(folder).iterdir()} - {os.getpid()}
    left = 0
    for pid in others:
        with suppress(ProcessLookupError):
            os.kill(pid, 0)
            left += 1
    x = plain.values["estimate"]
    expected = {"TimedOut": np.flatnonzero(x < 0.01), "WorkerDied": np.flatnonzero(x > 0.99)}
    found = {message.partition(":")[0]: rows.tolist() for message, rows in run.errors.items()}
    hung, crashed = (len(found.get(kind, ())) for kind in expected)
    return _row(
        f"hangs and crashes in {replications:,} fits",
        f"{hung} and {crashed} were counted, and {left} of {len(others)} workers were left",
        found == {kind: rows.tolist() for kind, rows in expected.items() if len(rows)}
        and np.array_equal(run.values["estimate"][run.worked], x[run.worked])
        and not left,
    )


def _row(fault: str, outcome: str, right: bool) -> Row:
    cells = {"fault": fault, "outcome": outcome, "right": "yes" if right else "NO"}
    return Row("Faults", cells, unless({f"after {fault}, the tables are the unbroken ones": right}))
