"""The command as a real process, which is stopped, killed or short of space."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="POSIX signals")]

STUDY = """
import os, time
from bothways.studies import Claim, Identity, Measurement, Settings, Study

class Mine(Settings):
    size: int = 3

def first(rng):
    import helper
    with open("log", "a") as log:
        log.write("first ")
    return helper.LEVEL + rng.random()

def second(value):
    if os.path.exists("hold"):
        open(f"started-{os.getpid()}", "w").close()
        time.sleep(600)
    return value

def claims(settings, rng):
    value = Measurement("first", first)
    yield Identity("same", value, Measurement("second", second, value))
    yield Identity("size", settings.size, settings.size)

study = Study("mine", "Mine", claims, settings=Mine)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(STUDY)
    Path("helper.py").write_text("LEVEL = 1")

    def start(*more):
        return subprocess.Popen(
            [sys.executable, "-m", "bothways", "verify", "mine.py", "--json", *more],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        )

    return start


def held(start):
    """A run on two workers that has finished its first measurement, and the worker that waits."""
    Path("hold").touch()
    process = start("--jobs", "2")
    while not (started := list(Path().glob("started-*"))):
        assert process.poll() is None
        time.sleep(0.05)
    Path("hold").unlink()
    return process, int(started[0].name.partition("-")[2])


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_stopped_run_leaves_no_worker_and_resumes(start, bothways_command, name, status):
    process, _ = held(start)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(getattr(signal, name))
    # The workers share this pipe, so it closes only as the last of them ends.
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    time.sleep(0.2)
    assert workers
    assert not any(map(running, workers))
    logged = Path("log").read_text()
    resumed = start("--resume", "--jobs", "1").communicate()[0]
    assert Path("log").read_text() == logged
    assert not list(Path("bothways-report").glob("*.sqlite"))
    assert resumed == bothways_command("verify", "mine.py", "--json", "--jobs", 1).stdout


def test_a_killed_worker_is_named_and_an_edited_helper_is_not_reused(start):
    process, worker = held(start)
    os.kill(worker, signal.SIGKILL)
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 2
    assert "Error: In mine, second: A worker process was killed by SIGKILL." in errors
    assert "Traceback" not in errors
    assert [check["verdict"] for check in json.loads(output)["checks"]] == ["raised", "verified"]
    Path("helper.py").write_text("LEVEL = 100")
    output = start("--resume", "--jobs", "1").communicate()[0]
    assert json.loads(output)["checks"][0]["exact"] > 100


def test_a_full_disk_is_one_line_with_the_folder(start, bothways_command, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", full)
    result = bothways_command("verify", "mine.py", "--jobs", 1)
    assert result.exit_code == 2
    assert "Cannot write the report to bothways-report: No space left" in result.stderr
