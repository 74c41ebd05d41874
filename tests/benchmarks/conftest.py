import shutil
import subprocess
from pathlib import Path

import pytest

from bothways.runner import one_thread

PASSES = 3

RELEASE = "476e59d211ea52756b8fa9e28f873fc6a4d8dffc"
"""The commit of 0.2.0."""


def pytest_generate_tests(metafunc):
    """Go through the whole suite several times, so that a slow minute cannot fall on one side."""
    passes = PASSES if metafunc.config.getoption("benchmark_enable") else 1
    metafunc.parametrize("timing_pass", range(passes), scope="session")


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the source of 0.2.0."""
    tree = tmp_path_factory.mktemp("release")
    export = ["git", "-C", Path(__file__).parents[2], "archive", "-o", tree / "tree.tar", RELEASE]
    if not shutil.which("git") or subprocess.run(export, capture_output=True).returncode:
        pytest.skip("the history of this checkout lacks 0.2.0")
    subprocess.run(["tar", "-xf", "tree.tar"], cwd=tree, check=True)
    return tree


@pytest.fixture
def timed(benchmark, timing_pass):
    """Time ``call`` on one thread, and label it for ``evidence.performance``.

    ``units`` is how many training sets, fits or chunks one call handles. A baseline names the
    ``target`` ratio of its time to ours, and ours has none. A target may be a function of the
    baseline's seconds for each unit.
    """

    def measure(call, *, work, by="bothways", units=1, target=None, rounds=3):
        benchmark.group = work
        with one_thread():
            result = benchmark.pedantic(call, rounds=rounds)
        if callable(target):
            target = benchmark.stats and target(benchmark.stats["min"] / units)
        benchmark.extra_info.update(by=by, units=units, target=target)
        return result

    return measure
