"""The tables of a run keep every row and column, whatever the methods return."""

import bothways as bw
from tests.experiments.normal_means import sample


def test_a_method_that_fails_in_one_whole_condition_still_has_its_rows():
    def needs_five(x):
        return {"estimate": x[4], "se": 1.0}

    run = bw.Experiment(sample, {"it": needs_five}, {"n": [4, 9]}, 1).run(60, rng=0)
    small, large = (table for _, table in run.performance().groupby("n"))
    assert list(small.measure) == list(large.measure)
    assert list(small.value.fillna(-1)) == [-1] * (len(small) - 1) + [1]
    assert set(small.failed) == {60}
    assert "–" in repr(run)


def test_a_name_that_is_taken_gets_a_prefix():
    method = {"it": lambda x: {"p": x, "error": 2 * x}}
    run = bw.Experiment(lambda rng, p: rng.random(), method, {"p": [3]}).run(5, rng=0)
    assert list(run.estimates)[:5] == ["condition_p", "method", "replication", "p", "output_error"]
    assert list(run.performance().query("p == 3").measure) == ["rejection", "error", "failure"]
