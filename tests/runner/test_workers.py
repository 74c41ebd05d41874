import subprocess
import sys

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from bothways.runner import chunk_sizes, run, watching


@given(st.integers(1, 10**4), st.integers(0, 500))
def test_chunks_cover_the_total_evenly(total, most):
    sizes = chunk_sizes(total, most)
    assert sum(sizes) == total
    assert max(sizes) <= min(max(most, 1), min(sizes) + 1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_work_comes_back_in_order_from_one_blas_thread_and_is_reported(jobs):
    seen = []
    with watching(lambda *progress: seen.append(progress)):
        results = list(
            run(
                lambda item: (
                    item,
                    np.ones(1).sum(),
                    {p["num_threads"] for p in threadpool_info()},
                ),
                range(4),
                jobs=jobs,
                label="work",
            )
        )
    assert results == [(item, 1, {1}) for item in range(4)]
    assert seen == [("work", done, 4) for done in range(5)]


@pytest.mark.parametrize("jobs", [0, -2, 10**6])
def test_an_impossible_number_of_workers_is_refused(jobs):
    with pytest.raises(ValueError, match="jobs"):
        list(run(abs, [1], jobs=jobs))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblibs_other_backends_work(backend):
    with joblib.parallel_config(backend, n_jobs=2):
        assert list(run(lambda item: item**2, range(5))) == [0, 1, 4, 9, 16]


def test_one_job_needs_only_numpy_and_more_jobs_name_the_missing_package():
    script = """
import sys
sys.modules |= dict.fromkeys(["threadpoolctl", "joblib", "cloudpickle", "rich", "pydantic"])
from bothways import runner
print(*runner.run(abs, [-1, -2]))
try:
    list(runner.run(abs, [-1, -2], jobs=2))
except ModuleNotFoundError as error:
    print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.startswith("1 2\njobs=2 needs the package joblib.")
