"""A condition is named by its values, however they are written."""

import numpy as np
import pandas as pd
from scipy import stats

import bothways as bw


def test_a_stream_is_named_by_the_values_however_they_are_written():
    def numbers(conditions, rng=0):
        experiment = bw.Experiment(lambda rng, a, b: rng.random(), {"it": float}, conditions, 0)
        return list(experiment.run(3, rng=rng).estimates.estimate)

    usual = numbers({"a": [10], "b": [0.3]})
    assert usual == numbers([{"b": 0.1 * 3, "a": 10.0}]) == numbers({"a": np.int8(10), "b": 0.3})
    assert len(set(numbers({"a": [10, 11], "b": [0.3, 0.4]}))) == 12
    assert usual == numbers(pd.DataFrame({"a": [10], "b": [0.3]}))
    assert usual not in (numbers({"a": "10", "b": 0.3}), numbers({"a": 10, "b": 0.3}, rng=1))


def test_functions_and_laws_are_conditions_under_their_names():
    conditions = {"law": [stats.t(5), stats.norm(scale=2)], "link": {"none": lambda x: x}}
    experiment = bw.Experiment(
        lambda rng, law, link: link(law.rvs(random_state=rng)), {"it": float}, conditions, 0
    )
    run = experiment.run(2, rng=0)
    assert list(run.estimates.law[::2] + run.estimates.link[0]) == ["t(5)none", "norm(scale=2)none"]
    assert run.replay(1, law=stats.t(5)) == run.replay(1, law="t(5)") == run.estimates.estimate[1]
