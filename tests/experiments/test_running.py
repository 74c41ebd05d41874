"""How a run is shared out changes no number, and it goes on until it is precise enough."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways import runner
from bothways.experiments import running
from tests.experiments.normal_means import batch, both_modes, estimates, jittered, mean


@both_modes
def test_the_size_of_the_tasks_changes_no_number(batched, monkeypatch):
    def spawning(x, rng):
        return np.where(mean(x) > 0.5, np.nan, jittered(x, rng.spawn(2)[1]))

    whole = estimates({"it": spawning}, [4], 2100 if batched else 90, batched)
    monkeypatch.setattr(running, "TASK_SECONDS", 1e-9)
    assert_frame_equal(estimates({"it": spawning}, [4], len(whole), batched), whole)


@pytest.mark.slow
def test_the_workers_change_no_number():
    methods = {"jittered": jittered, "logarithm": lambda x: np.log(x[0])}
    assert_frame_equal(estimates(methods, jobs=2), estimates(methods, jobs=1))


def test_each_condition_gets_the_replications_that_its_precision_needs():
    experiment = bw.Experiment(batch, {"mean": mean}, {"n": [1, 4, 100]}, 0, batched=True)
    table = experiment.run(precision={"bias": 0.01}, rng=0).performance(measure="bias")
    assert table.se.max() <= 0.01
    assert list(table.used) == pytest.approx([10_000, 2500, 500], rel=0.3)
    capped = experiment.run(2000, precision={"bias": 0.01}, rng=0)
    assert list(capped.performance(measure="bias").used) == [2000, 2000, 500]
    assert "do not give the precision asked for in 2 condition" in capped.notes[0]


def test_progress_is_told_in_fits():
    heard = []
    with runner.watching(lambda *news: heard.append(news)):
        estimates({"a": mean, "b": mean})
    assert (heard[0], heard[-1]) == (("Fits", 0, 120), ("Fits", 120, 120))
