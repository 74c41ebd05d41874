"""Whatever was set at run time, workers give the numbers of one job."""

import importlib
import os
import subprocess
import sys
import textwrap
import threading
import time

import psutil
import pytest
from joblib.externals.loky import get_reusable_executor
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways import runner, sims
from bothways.runner import workers
from bothways.studies import Claim, Measurement, Settings, Study
from bothways.studies.engine import Engine, StudyRun
from tests.runner.modules import users_modules

pytestmark = pytest.mark.slow

CONFIG = """
    import dataclasses, enum, functools, os, threading

    SIGMA, TABLE, LOCK = 1.0, {"sigma": 1.0}, threading.Lock()

    class Options:
        sigma = 1.0

    class Side(enum.Enum):
        HEADS = 1

    def sigma():
        return SIGMA

    def replaced():
        return 1.0

    @functools.singledispatch
    def dispatched(x):
        return SIGMA

    @functools.cache
    def cached(x):
        return SIGMA

    def locked():
        with LOCK:
            return SIGMA
"""
READERS = """
    import os
    import bw_config
    from bw_config import Options, cached, sigma

    def imported():
        from bw_config import SIGMA
        return SIGMA

    def environment():
        return float(os.environ.get("BW_SIGMA", 1))
"""


@pytest.fixture(scope="module", autouse=True)
def no_idle_workers():
    """Joblib's workers wait five minutes for more work, and a trial of a planted error for them."""
    yield
    get_reusable_executor().shutdown(kill_workers=True)


@pytest.fixture
def write(tmp_path):
    workers.tell_serial.cache_clear()
    with users_modules(tmp_path) as write:
        yield write


@pytest.fixture
def library(write, tmp_path):
    """An installed library, whose settings no worker is sent."""
    (tmp_path / "bw_library-1.dist-info").mkdir()
    (tmp_path / "bw_library-1.dist-info" / "RECORD").write_text("bw_library.py,,\n")
    module = write("bw_library", "SIGMA = 1.0")
    module.SIGMA = 5.0
    return module


@pytest.mark.parametrize(
    "reading",
    [
        "bw_config.SIGMA",
        "sigma()",
        "Options.sigma",
        "bw_config.TABLE['sigma']",
        "bw_config.replaced()",
        "imported()",
        "globals()['sig' + 'ma']()",
        "bw_config.dispatched(0)",
        "cached(os.urandom(8))",
        "bw_config.locked()",
        "environment()",
    ],
)
def test_a_setting_made_at_run_time_reaches_the_workers(write, monkeypatch, reading):
    config = write("bw_config", CONFIG)
    # The first item does not show the setting, so no comparison can make up for its absence.
    work = f"def work(item):\n    return (item and {reading}), os.getpid()"
    work = write("bw_readers", textwrap.dedent(READERS) + work).work
    monkeypatch.setattr(workers, "agrees", lambda *_: True)
    for sigma in (5.0, 7.0):
        config.SIGMA = config.TABLE["sigma"] = config.Options.sigma = sigma
        config.replaced = lambda sigma=sigma: sigma
        monkeypatch.setenv("BW_SIGMA", str(sigma))
        values, processes = zip(*runner.run(work, range(4), jobs=2), strict=True)
        assert values == (0, sigma, sigma, sigma)
        assert os.getpid() not in processes


def test_results_hold_the_callers_own_classes_and_leave_them_unchanged(write, capsys):
    config = write("bw_config", CONFIG + "\n    Options.read = lambda self: SIGMA")
    results = list(runner.run(lambda _: (config.Side.HEADS, config.Options()), range(3), jobs=2))
    config.SIGMA = 9.0
    assert [(side, options.read()) for side, options in results] == [(config.Side.HEADS, 9.0)] * 3
    assert not capsys.readouterr().err


def test_a_package_that_cannot_go_by_value_is_imported_by_the_workers(write, tmp_path):
    config = write("bw_config", CONFIG)
    config.SIGMA = 5.0
    (tmp_path / "bw_package").mkdir()
    source = "import threading\nLOCKS = [threading.Lock()]\ndef one(): return len(LOCKS)"
    (tmp_path / "bw_package" / "__init__.py").write_text(source)
    importlib.invalidate_caches()
    package = importlib.import_module("bw_package")
    try:
        work = lambda item: (package.one() * config.SIGMA, item and os.getpid())  # noqa: E731
        values, processes = zip(*runner.run(work, range(3), jobs=2), strict=True)
    finally:
        del sys.modules["bw_package"]
    assert (values, os.getpid() in processes) == ((5.0,) * 3, False)


def test_workers_run_the_code_that_was_imported_and_not_the_edited_file(write, tmp_path):
    module = write("bw_edited", "def work(item):\n    return item * 2")
    (tmp_path / "bw_edited.py").write_text("def work(item):\n    return item * 3")
    assert list(runner.run(module.work, range(4), jobs=2)) == [0, 2, 4, 6]


def test_a_right_law_is_verified_under_a_setting_made_at_run_time(write):
    config = write("bw_config", CONFIG)
    config.SIGMA = 5.0

    def check(jobs):
        draw = lambda rng, n: rng.normal(0, config.SIGMA, n)  # noqa: E731
        return bw.check_variance(25, draw, rtol=0.1, rng=0, jobs=jobs)

    assert (check(2).verdict, check(2).estimate) == ("verified", check(1).estimate)


def test_a_librarys_setting_is_found_by_comparing_the_first_result(library, capsys):
    def mean(jobs):
        draw = lambda rng, n: library.SIGMA * rng.random(n)  # noqa: E731
        return sims.estimate(draw, draws=2000, rng=0, jobs=jobs)

    assert mean(2) == mean(1)
    assert "A worker gives other numbers" in capsys.readouterr().err


def test_an_experiment_finds_a_setting_that_only_one_condition_reads(library):
    def generate(rng, scaled):
        return rng.normal() * (library.SIGMA if scaled else 1)

    experiment = bw.Experiment(generate, {"it": float}, {"scaled": [False, True]}, 0)
    own = experiment.run(50, rng=0, jobs=1).estimates
    assert_frame_equal(experiment.run(50, rng=0, jobs=2).estimates, own)


@pytest.mark.parametrize("kind", ["claim", "measurement"])
def test_a_study_finds_a_setting_that_only_its_last_call_reads(library, kind):
    def claims(settings, rng):
        yield Claim("plain", 0.5, lambda rng, n: rng.random(n), atol=0.1)
        if kind == "claim":
            yield Claim("scaled", 2.5, lambda rng, n: library.SIGMA * rng.random(n), atol=0.1)
        else:
            yield Measurement("scaled", lambda: library.SIGMA)

    outcome = Engine(2).run([StudyRun(Study("s", "S", claims), Settings(), 0)])
    assert {record.verdict for record in outcome.checks} == {"verified"}
    assert outcome.findings["s"].measured == ({} if kind == "claim" else {"scaled": 5.0})


def test_a_time_among_the_results_is_no_difference():
    times = iter(range(1, 9))

    def result():
        return 1.0, float(next(times))

    assert workers.agrees(workers.contents((1 + 1e-12, 0.0)), result)
    assert not workers.agrees(workers.contents((1 + 1e-6, 0.0)), result)


def test_work_that_cannot_be_sent_is_done_here_and_says_so(capsys):
    workers.tell_serial.cache_clear()
    lock = threading.Lock()
    assert list(runner.run(lambda item: item + lock.locked(), range(3), jobs=2)) == [0, 1, 2]
    assert "cannot be sent to a worker" in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["", "os.kill(os.getpid(), 9)"])
def test_the_processes_that_a_task_starts_end_with_the_pool(ending):
    script = f"""
        import os, joblib
        from bothways import runner

        def task():
            return joblib.Parallel(n_jobs=2)(joblib.delayed(os.getpid)() for _ in range(4))

        with runner.shared_pool(2) as pool:
            pool.submit(task, lambda future: print(*future.result(), flush=True))
            pool.finish()
            {ending}
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
        started = set(map(int, caller.stdout.readline().split()))

    def alive():
        found = (p for p in psutil.process_iter(["status"]) if p.pid in started)
        return [process for process in found if process.info["status"] != "zombie"]

    deadline = time.monotonic() + 20
    while alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert started
    assert not alive()


def test_one_job_imports_neither_joblib_nor_cloudpickle():
    script = (
        "import sys, bothways as bw; bw.check(0.5, lambda rng, n: rng.random(n), atol=0.1, rng=0);"
        "print({'joblib', 'cloudpickle'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"
