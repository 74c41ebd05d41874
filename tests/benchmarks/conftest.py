import pytest

from bothways.runner import one_thread


@pytest.fixture
def timed(benchmark):
    """Time ``call`` on one thread, and label it for ``evidence.performance``.

    ``units`` is how many training sets, fits or chunks one call handles. A baseline names the
    ``target`` ratio of its time to ours, and ours has none.
    """

    def measure(call, *, work, by="bothways", units=1, target=None):
        benchmark.group = work
        benchmark.extra_info.update(by=by, units=units, target=target)
        with one_thread():
            return benchmark.pedantic(call, rounds=15, warmup_rounds=1)

    return measure
