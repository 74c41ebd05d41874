"""A default check on cheap draws may take a fifth or 50 ms longer than it did in 0.2.0."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.benchmarks import default_checks
from tests.benchmarks.default_checks import CHECKS, SEEDS

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["bothways", "0.2.0"])
def version(request):
    """A version's name, and a function that counts its verified checks in a process of its own."""
    tree = ROOT if request.param == "bothways" else request.getfixturevalue("release")
    environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, default_checks.__file__], env=environment, **pipes) as p:
        assert Path(p.stdout.readline()).is_relative_to(tree)

        def verified(work):
            print(work, file=p.stdin, flush=True)
            return int(p.stdout.readline())

        yield request.param, verified


def least_ratio(seconds):
    return round(seconds / max(1.2 * seconds, seconds + 0.05), 3)


@pytest.mark.parametrize("work", CHECKS)
def test_a_default_check(timed, version, work):
    by, verified = version
    target = None if by == "bothways" else least_ratio
    assert timed(lambda: verified(work), work=work, by=by, units=SEEDS, target=target) == SEEDS
