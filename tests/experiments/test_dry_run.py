"""What the trial before a run stops, lets through and remarks on."""

import numpy as np
import pytest

import bothways as bw
from tests.experiments.normal_means import both_modes, estimates, mean, of, sample


def test_a_method_that_is_seldom_selected_goes_on():
    def selected(x):
        return {"estimate": x, "low": x - 1, "high": x + 1} if x > 2.6 else None

    methods = {"all": float, "selected": selected, "never": lambda x: None}
    experiment = bw.Experiment(lambda rng: rng.normal(), methods, truth=0)
    table = experiment.run(1000, rng=0).estimates
    every = of(table, "all").estimate
    assert every[:50].max() < 2.6 < every.max()
    assert of(table, "selected").high.equals(every.where(every > 2.6) + 1)
    assert of(table, "never").error.notna().all()
    planned = experiment.run(1000, precision={"coverage": 0.5}, rng=0)
    assert "coverage" in set(planned.performance().measure)
    draws = experiment.draw("low", "selected", failures="skip")(np.random.default_rng(0), 3)
    assert draws.min() > 1.6


@both_modes
def test_a_method_that_always_fails_stops_the_run_with_its_traceback(batched):
    calls = []

    def broken(x):
        calls.append(1)
        return x.meen()

    with pytest.raises(ValueError, match=r"'broken' failed on all of its first 50.*meen") as caught:
        estimates({"mean": mean, "broken": broken}, replications=10**6, batched=batched)
    assert isinstance(caught.value.__cause__, AttributeError)
    assert len(calls) < 200


def test_the_user_is_told_of_a_method_that_the_seed_does_not_fix():
    methods = {"mean": mean, "unseeded": lambda x: np.random.default_rng().random()}
    (note,) = bw.Experiment(sample, methods, {"n": 2}, 0).run(5, rng=0).notes
    assert "'unseeded' gave another estimate on the same data" in note
