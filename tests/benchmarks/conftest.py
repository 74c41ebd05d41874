import pytest

from bothways.runner import one_thread

PASSES = 6


def pytest_generate_tests(metafunc):
    """Go through the whole suite several times, so that a slow minute cannot fall on one side."""
    passes = PASSES if metafunc.config.getoption("benchmark_enable") else 1
    metafunc.parametrize("timing_pass", range(passes), scope="session")


@pytest.fixture
def timed(benchmark, timing_pass):
    """Time ``call`` on one thread, and label it for ``evidence.performance``.

    ``units`` is how many training sets, fits or chunks one call handles. A baseline names the
    ``target`` ratio of its time to ours, and ours has none. A target may be a function of the
    baseline's seconds for each unit.
    """

    def measure(call, *, work, by="bothways", units=1, target=None):
        benchmark.group = work
        with one_thread():
            result = benchmark.pedantic(call, rounds=3)
        if callable(target):
            target = benchmark.stats and target(benchmark.stats["min"] / units)
        benchmark.extra_info.update(by=by, units=units, target=target)
        return result

    return measure
