"""A real Dask scheduler and real workers, on loopback."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

import distributed

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scheduler(folder, workers):
    card = folder / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(dask("scheduler", "--port", 0, "--scheduler-file", card))
        options = ["--scheduler-file", card, "--nthreads", 1, "--local-directory", folder]
        started = [
            stack.enter_context(dask("worker", "--no-nanny", *options)) for _ in range(workers)
        ]
        with distributed.Client(scheduler_file=card, timeout=120) as client:
            if workers:
                client.wait_for_workers(workers, timeout=120)
            address = client.scheduler.address
        yield address, started
