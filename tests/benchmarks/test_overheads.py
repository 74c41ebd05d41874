"""Starting up, and the cost of sending a chunk of work to a worker."""

import subprocess
import sys

import pytest

import bothways as bw
from bothways import runner, sims
from tests.runner.clusters import scheduler

CHUNKS = "overhead per chunk"


@pytest.mark.parametrize(
    ("work", "arguments"),
    [
        ("import bothways", ["-c", "import bothways"]),
        ("bothways --help", ["-m", "bothways", "--help"]),
    ],
)
@pytest.mark.parametrize("baseline", [False, True])
def test_start_up(timed, work, arguments, baseline):
    command = [sys.executable, *(["-c", "import scipy.stats"] if baseline else arguments)]
    labels = {"by": "import scipy.stats", "target": 1} if baseline else {}
    assert (
        timed(lambda: subprocess.run(command, capture_output=True), work=work, **labels).returncode
        == 0
    )


def tiny_chunks(jobs):
    """32 chunks with next to nothing in them, each sent with its problem and model."""
    problem = bw.Problem(lambda x: x, bw.UniformDesign(0, 1, n=10), bw.Normal(sd=1))
    return sims.decompose(problem, bw.Polynomial(1), 0.5, draws=128, rng=0, jobs=jobs).error


@pytest.mark.parametrize(("by", "jobs"), [("in the calling process", 1), ("two local workers", 2)])
def test_local_chunks(timed, by, jobs):
    assert timed(lambda: tiny_chunks(jobs), work=CHUNKS, by=by, units=32) == tiny_chunks(1)


def test_dask_chunks(timed, tmp_path):
    with scheduler(tmp_path, 2) as (address, _), runner.cluster(address):
        error = timed(lambda: tiny_chunks(None), work=CHUNKS, by="two Dask workers", units=32)
    assert error == tiny_chunks(1)
