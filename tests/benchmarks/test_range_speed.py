"""A check over a range, beside its separate checks and beside one worker."""

from functools import partial

import numpy as np
import pytest

import bothways as bw


def largest(rng, size, n):
    return rng.random((size, n)).max(axis=1)


def formula(n):
    return n / (n + 1)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["bothways", "its separate checks"])
@pytest.mark.parametrize(("count", "least"), [(8, None), (200, 1024)])
def test_one_core(timed, benchmark, by, count, least):
    sizes = np.linspace(1, 9, 2 if benchmark.disabled else count)
    options = {"atol": 0.05, "min_draws": least}

    def draw(rng, size, n):
        return rng.random(size) ** (1 / n)

    def separately():
        seeded = enumerate(sizes.tolist())
        return all(bw.check(formula(n), partial(draw, n=n), rng=k, **options) for k, n in seeded)

    ours = partial(bw.check_over, formula, draw, {"n": sizes}, rng=0, **options)
    work = f"check_over, {count} {'short' if least else 'default'} checks"
    call, target = (ours, None) if by == "bothways" else (separately, 1 / 1.1)
    assert timed(call, work=work, by=by, target=target)


@pytest.mark.slow
@pytest.mark.parametrize(("jobs", "by", "target"), [(2, "bothways", None), (1, "one worker", 1.7)])
def test_two_workers(benchmark, timing_pass, jobs, by, target):
    """It is timed once, with the start of its workers. Its last condition is half of the work."""
    if timing_pass:
        pytest.skip("a minute is long enough")
    sizes = [2, 3] if benchmark.disabled else [100, 200, 400, 800, 1600, 3200, 6400]
    benchmark.group = "a range of a minute"
    benchmark.extra_info.update(by=by, units=1, target=target)
    call = partial(bw.check_over, formula, largest, {"n": sizes}, rtol=0.01, rng=0, jobs=jobs)
    assert benchmark.pedantic(call)
