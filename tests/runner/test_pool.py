import os
import signal
import threading
import time

import pytest

from bothways import runner
from bothways.runner import fingerprints

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def do():
    """Run tasks on one pool of two workers, and give their futures in order."""
    pool = runner.Pool(2, ())

    def do(*tasks):
        futures = {}
        for index, task in enumerate(tasks):
            pool.submit(task, lambda future, index=index: futures.update({index: future}))
        pool.finish()
        return [futures[index] for index in range(len(tasks))]

    yield do
    pool.close()


def test_one_long_task_uses_both_workers_and_keeps_its_order(do, tmp_path):
    def chunk(item):
        (tmp_path / str(os.getpid())).touch()
        # Slow until the second worker has started and joined in.
        time.sleep(0.06 * (len(list(tmp_path.iterdir())) < 2))
        return item, os.getpid()

    (future,) = do(lambda: list(runner.run(chunk, range(200))))
    items, processes = zip(*future.result(), strict=True)
    assert items == tuple(range(200))
    assert len(set(processes) - {os.getpid()}) == 2


def test_an_error_in_a_shared_chunk_reaches_its_owner(do):
    def task():
        try:
            return list(runner.run(lambda n: time.sleep(0.05) or 1 / (n - 9), range(10)))
        except ZeroDivisionError:
            return "caught"

    assert do(task)[0].result() == "caught"


def test_a_killed_worker_fails_its_own_task_alone(do):
    killed, *others = do(lambda: os.kill(os.getpid(), signal.SIGKILL), *[lambda: 1] * 3)
    assert "killed by SIGKILL" in str(killed.exception())
    assert [future.result() for future in others] == [1, 1, 1]


def test_what_cannot_be_pickled_is_done_here(do):
    lock = threading.Lock()
    assert do(lambda: (lock.locked(), os.getpid()))[0].result() == (False, os.getpid())


def test_workers_have_the_configuration_of_scikit_learn(do):
    import sklearn

    def output(*_):
        return sklearn.get_config()["transform_output"]

    with sklearn.config_context(transform_output="pandas"):
        assert do(output)[0].result() == "pandas"
        assert list(runner.run(output, range(2), jobs=2)) == ["pandas"] * 2
    assert do(output)[0].result() == "default"


@pytest.mark.slow
def test_a_task_depends_on_a_file_that_only_its_helper_read(tmp_path):
    path = tmp_path / "input.txt"
    path.write_text("1")

    def task():
        owner = os.getpid()

        def chunk(_):
            time.sleep(0.02)
            return os.getpid() != owner and path.read_text()

        with fingerprints.reading():
            while not any(list(runner.run(chunk, range(20)))):
                pass
        return fingerprints.sources()

    found = []
    with runner.shared_pool(2) as pool:
        pool.submit(task, lambda future: found.extend(future.result()))
        pool.finish()
    assert str(path) in found
