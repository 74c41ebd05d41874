import json
import math
import os
import socket
import time
import warnings
from contextlib import suppress
from functools import partial

import pytest

import bothways as bw
from bothways import runner, sims
from tests.runner.clusters import scheduler
from tests.runner.modules import users_modules

pytestmark = [pytest.mark.xdist_group("dask"), pytest.mark.slow]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with scheduler(tmp_path_factory.mktemp("dask"), 2) as (address, _):
        yield address


def simulate(truth=lambda x: x**2):
    problem = bw.Problem(truth, bw.UniformDesign(0, 1, n=20), bw.Normal(sd=1))
    result = sims.decompose(problem, bw.Polynomial(1), [0.2, 0.7], draws=2000, rng=0)
    return result.bias2, result.variance, result.error


def test_the_work_runs_on_both_workers(address):
    with runner.cluster(address):
        _, *processes = runner.run(lambda item: time.sleep(0.3) or (item and os.getpid()), range(8))
    assert len(set(processes)) == 2
    assert os.getpid() not in processes


def test_a_lambda_works_as_the_truth_and_the_result_is_the_local_one(address):
    with runner.cluster(address):
        remote = simulate()
    assert remote == simulate()


def test_the_command_gives_the_same_checks_on_a_cluster(address, bothways_command):
    local, remote = (
        bothways_command("verify", "three-points", "--json", *more)
        for more in (["--jobs", "1"], ["--scheduler", address])
    )
    assert remote.exit_code == 0
    assert json.loads(remote.stdout)["checks"] == json.loads(local.stdout)["checks"]


def test_a_worker_killed_in_the_middle_of_a_chunk_changes_nothing(tmp_path):
    here, first = os.getpid(), tmp_path / "first"

    def truth(x):
        # Dask may give every chunk to one worker, so the one that dies is the first to get any.
        if os.getpid() != here:
            with suppress(FileExistsError):
                first.symlink_to(str(os.getpid()))
                os._exit(9)
        return x**2

    with scheduler(tmp_path, 2) as (address, workers), runner.cluster(address):
        remote = simulate(truth)
        (doomed,) = (each for each in workers if str(each.pid) == first.readlink().name)
        assert doomed.wait(timeout=30) == 9
    assert remote == simulate()


def test_an_unreachable_scheduler_is_a_clear_error(bothways_command):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        result = bothways_command("verify", "three-points", "--scheduler", address)
    assert result.exit_code == 2
    assert f"No Dask scheduler answered at {address}" in result.stderr


def test_a_scheduler_without_workers_is_a_clear_error(tmp_path):
    with scheduler(tmp_path, 0) as (address, _), pytest.raises(ConnectionError, match="no workers"):
        runner.cluster(address).__enter__()


def test_one_worker_with_one_thread_gets_the_work(tmp_path):
    with scheduler(tmp_path, 1) as (address, workers), runner.cluster(address):
        assert set(runner.run(lambda item: item and os.getpid(), range(3))) == {0, workers[0].pid}


def test_one_long_task_uses_both_workers_of_the_cluster(address):
    futures = []
    with runner.cluster(address), runner.shared_pool() as pool:
        chunks = partial(runner.run, lambda _: time.sleep(0.1) or os.getpid(), range(12))
        pool.submit(lambda: set(chunks()), futures.append)
        pool.finish()
    assert len(futures[0].result() - {os.getpid()}) == 2


def test_an_experiment_runs_on_both_workers_with_the_local_numbers(address, tmp_path):
    def method(x):
        time.sleep(0.02)
        warnings.warn(str(os.getpid()), stacklevel=1)
        return math.log(x)

    experiment = bw.Experiment(lambda rng, n: rng.normal(), {"log": method}, {"n": range(6)}, 0)
    with runner.cluster(address):
        remote = experiment.run(10, rng=0, store=tmp_path).estimates
    assert len(set(remote.warnings) - {f"UserWarning: {os.getpid()}"}) == 2
    assert remote.equals(experiment.run(10, rng=0, store=tmp_path).estimates)
    local = experiment.run(10, rng=0).estimates
    assert remote.drop(columns="warnings").equals(local.drop(columns="warnings"))


def test_a_module_that_the_workers_lack_reaches_them_with_its_settings(address, tmp_path, capsys):
    source = "SIGMA = 1\ndef generate(rng):\n    return SIGMA + (rng.random() > 2)"
    with users_modules(tmp_path) as write, runner.cluster(address):
        config = write("bw_remote", source)
        config.SIGMA = 5
        run = bw.Experiment(config.generate, {"it": float}, truth=0).run(9, rng=0)
        assert list(runner.run(lambda item: item * config.SIGMA, range(3))) == [0, 5, 10]
    assert set(run.estimates.estimate) == {5}
    assert "one process" not in capsys.readouterr().err
