"""A fit that hangs or kills its process has failed, and the run goes on.

The data decide which fits do so. A hang lasts for ever, and the other fits take microseconds
against a timeout of a second or more, so a busy machine changes no outcome.
"""

import ctypes
import gc
import os
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways.runner import workers
from tests.experiments.normal_means import both_modes, of

pytestmark = pytest.mark.slow

STOPPED = "TimedOut: It was stopped at the timeout of 1 s."
KILLED = "WorkerDied: A worker process exited with status 1 in the middle of its work."


def uniform(rng, *size):
    return rng.random(*size)


def plain(x):
    return x


def solver(x, hang=(), crash=(), folder=None):
    if folder:
        (folder / str(os.getpid())).touch()
    if np.isin(x, hang).any():
        ctypes.PyDLL(None).sleep(10**6)  # It keeps Python's lock, as compiled code may.
    if np.isin(x, crash).any():
        os._exit(1)
    return x


def experiment(method, batched=False):
    return bw.Experiment(uniform, {"plain": plain, "solver": method}, truth=0, batched=batched)


def values(batched=False):
    """The data of the 40 replications."""
    return of(experiment(plain, batched).run(40, rng=0).estimates, "plain").estimate.to_numpy()


def errors(run):
    """The failures by replication. Every other fit must have its usual number."""
    other, found = of(run.estimates, "plain"), of(run.estimates, "solver")
    assert other.error.isna().all()
    assert found.estimate.equals(other.estimate.where(found.error.isna()))
    return found.error.dropna().to_dict()


def still_there(folder):
    """Those of the processes named in the folder that run, or that nobody has waited for."""

    def exists(pid):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        return True

    return [
        pid for path in folder.iterdir() if (pid := int(path.name)) != os.getpid() and exists(pid)
    ]


@both_modes
def test_fits_that_hang_or_crash_are_counted_and_leave_no_process(batched, tmp_path):
    x = values(batched)
    method = partial(solver, hang=x[[17]], crash=x[[30]], folder=tmp_path)
    run = experiment(method, batched).run(40, rng=0, timeout=1)
    assert errors(run) == {17: STOPPED, 30: KILLED}
    assert len(list(tmp_path.iterdir())) > 3
    assert still_there(tmp_path) == []


def test_with_two_jobs_a_crash_in_the_first_fit_needs_no_timeout():
    run = experiment(partial(solver, crash=values()[[0]])).run(40, rng=0, jobs=2)
    assert errors(run) == {0: KILLED}
    (note,) = run.notes
    assert "'solver' cost a worker (WorkerDied" in note


def test_a_worker_that_is_killed_once_fails_no_fit(tmp_path):
    def unlucky(x, when=values()[35]):  # noqa: B008
        if x == when and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    assert errors(experiment(unlucky).run(40, rng=0, timeout=600)) == {}
    assert (tmp_path / "killed").exists()


def test_a_resumed_run_keeps_its_faults_until_the_timeout_changes(tmp_path):
    x = values()

    def method(value):
        # No fingerprint sees whether this folder exists, so the code counts as unchanged.
        return solver(value, hang=() if (tmp_path / "quick").is_dir() else x[[25]], crash=x[[39]])

    run = partial(experiment(method).run, 40, rng=0, store=tmp_path / "store")
    first, again = run(timeout=1), run(timeout=1)
    assert errors(first) == {25: STOPPED, 39: KILLED}
    assert_frame_equal(again.estimates, first.estimates)
    assert again.notes == ["80 of the 80 fits were found in the store."]
    (tmp_path / "quick").mkdir()
    longer = run(timeout=600)
    assert errors(longer) == {39: KILLED}
    assert longer.notes == ["79 of the 80 fits were found in the store."]


def test_a_draw_that_hangs_has_failed_and_its_worker_ends_with_it(tmp_path):
    x = experiment(plain).draw("estimate", "solver")(np.random.default_rng(0), 20)
    method = partial(solver, hang=x[[7]], folder=tmp_path)
    draw = experiment(method).draw("estimate", "solver", timeout=1, failures=-1)
    assert list(draw(np.random.default_rng(0), 20)) == [*x[:7], -1, *x[8:]]
    del draw
    gc.collect()
    assert still_there(tmp_path) == []


def test_a_timeout_holds_within_a_studys_task():
    method = partial(solver, hang=values()[[30]])
    with workers.alone():
        assert errors(experiment(method).run(40, rng=0, timeout=1)) == {30: STOPPED}


def test_a_crash_in_generate_stops_the_run():
    def generate(rng, n):
        return os._exit(3) if os.getpid() != here else rng.random()

    here = os.getpid()
    with pytest.raises(ChildProcessError, match=r"status 3.*again at n=4.*Look at generate"):
        bw.Experiment(generate, {"it": plain}, {"n": 4}, 0).run(40, rng=0, timeout=600)


def test_with_a_timeout_a_mistake_is_still_named():
    with pytest.raises(ValueError, match=r"'solver' failed on all of its first 40.*meen"):
        experiment(lambda x: x.meen()).run(40, rng=0, timeout=600)


def test_a_timeout_that_no_worker_can_keep_is_refused(monkeypatch):
    lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be sent to a worker.*A timeout needs a worker"):
        experiment(lambda x: x + lock.locked()).run(40, rng=0, timeout=600)
    monkeypatch.setattr(np, "bw_shift", 1, raising=False)
    with pytest.raises(ValueError, match=r"gives other numbers.*A timeout needs a worker"):
        experiment(lambda x: x + getattr(np, "bw_shift", 0)).run(40, rng=0, timeout=600)


ORPHAN = """
import ctypes, os, signal
import bothways as bw

def hangs(x, parent=os.getpid()):
    ctypes.PyDLL(None).kill(parent, signal.SIGKILL)
    ctypes.PyDLL(None).sleep(100)
    print("outlived the timeout", flush=True)

bw.Experiment(lambda rng: rng.random(), {"it": hangs}, truth=0).run(9, rng=0, timeout=1)
"""


def test_a_fit_that_hangs_ends_even_if_the_run_has_been_killed():
    # The worker shares the pipe of standard error, so reading to its end waits for the worker.
    done = subprocess.run([sys.executable, "-c", ORPHAN], capture_output=True, text=True)
    assert (done.returncode, "outlived" in done.stderr) == (-signal.SIGKILL, False)


class Unopenable:
    """It can be pickled, but not unpickled."""

    def __reduce__(self):
        return int, ("no number",)


def test_a_fit_that_no_worker_has_tried_is_never_run_without_its_timeout():
    here, kept, called = os.getpid(), Unopenable(), []

    def generate(rng):
        return rng.random() / (os.getpid() == here)

    with pytest.raises(ValueError, match=r"ValueError: .*'no number'.*A timeout needs a worker"):
        experiment(lambda x: called.append(kept) or x).run(40, rng=0, timeout=600)
    with pytest.raises(ValueError, match=r"A worker could not.*A timeout needs a worker"):
        bw.Experiment(generate, {"it": called.append}, truth=0).run(40, rng=0, timeout=600)
    assert called == []


STUBBORN = """
import subprocess
import bothways as bw

def calls_a_solver(x):
    if x == hangs:
        subprocess.run("trap '' TERM; sleep 100; echo outlived the timeout", shell=True)
    return x

hangs = None
experiment = bw.Experiment(lambda rng: rng.random(), {"it": calls_a_solver}, truth=0)
hangs = experiment.run(40, rng=0).estimates.estimate[30]
print(experiment.run(40, rng=0, timeout=1).estimates.error.count())
"""


def test_a_solver_that_ignores_the_request_to_end_is_killed():
    done = subprocess.run([sys.executable, "-c", STUBBORN], capture_output=True, text=True)
    assert (done.stdout, "outlived" in done.stderr) == ("1\n", False)
