"""Conditions that share random numbers, methods that share a fit, and a truth for each data set."""

from collections import namedtuple
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from tests.experiments.normal_means import both_modes, estimates, jittered, mean, of


def shifted(rng, *size, n, effect):
    return effect + rng.normal(size=(*size, n))


def by_condition(run):
    return run.estimates.estimate.to_numpy().reshape(len(run.cells), -1)


@both_modes
def test_conditions_that_differ_only_in_common_factors_share_their_random_numbers(batched):
    def noise(**options):
        conditions = {"n": [1, 2], "effect": [0, 8]}
        experiment = bw.Experiment(
            shifted, {"it": jittered}, conditions, 0, batched=batched, **options
        )
        return by_condition(experiment.run(40, rng=0)) - np.array([[0], [8], [0], [8]])

    shared, apart = noise(common=["effect"]), noise()
    assert shared[[0, 2]] == pytest.approx(shared[[1, 3]])
    assert not np.isclose(shared[0], shared[2]).any()
    assert not np.isclose(apart[0], apart[1]).any()


@both_modes
def test_a_factor_that_only_methods_take_shares_the_data(batched):
    def generate(rng, *size, n):
        return rng.normal(size=(*size, n))

    methods = {"shrunk": lambda x, weight: weight * mean(x)}
    experiment = bw.Experiment(generate, methods, {"n": 3, "weight": [1, 2]}, 0, batched=batched)
    run = experiment.run(20, rng=0)
    assert list(2 * by_condition(run)[0]) == list(by_condition(run)[1])
    assert 2 * mean(run.replay(5, weight=2)) == by_condition(run)[1, 5]
    one, three = (experiment.draw("estimate", "shrunk", n=3, weight=each) for each in (1, 3))
    assert three(np.random.default_rng(0), 9) == pytest.approx(3 * one(np.random.default_rng(0), 9))


def test_work_with_common_random_numbers_is_stored_apart(tmp_path):
    def run(common, store):
        conditions = {"n": 1, "effect": [0, 1]}
        experiment = bw.Experiment(shifted, {"it": mean}, conditions, 0, common=common)
        return experiment.run(20, rng=0, store=store)

    for common, notes in ((), 0), ("effect", 0), ((), 1), ("effect", 1):
        stored = run(common, tmp_path)
        assert_frame_equal(stored.estimates, run(common, None).estimates)
        assert stored.notes == ["40 of the 40 fits were found in the store."] * notes


def low_and_high(x, rng):
    noise = rng.random(x.shape[:-1])
    return {"least": x.min(axis=-1) + noise, "most": {"estimate": x.max(axis=-1), "se": noise}}


@both_modes
def test_one_fit_gives_what_its_methods_would_give_apart(batched):
    apart = {
        name: partial(lambda x, rng, it: low_and_high(x, rng)[it], it=name)
        for name in ("least", "most")
    }
    together = estimates({("least", "most"): low_and_high, "mean": mean}, batched=batched)
    assert_frame_equal(together, estimates({**apart, "mean": mean}, batched=batched))


def test_a_shared_fit_runs_once():
    def counted(replications):
        calls = []
        estimates(
            {("a", "b"): lambda x: calls.append(1) or {"a": x[0], "b": x[1]}}, [2], replications
        )
        return len(calls)

    assert counted(130) - counted(30) == 100


def test_a_shared_fit_fails_for_all_its_methods_or_for_one():
    def fit(x):
        if x[0] > 1:
            raise ArithmeticError("both")
        pair = namedtuple("Pair", "a b")(np.log(x[0] + 1), None if x[0] > 0 else x[0])
        return np.nan if x[0] < -1.5 else pair

    table = estimates({("a", "b"): fit, "first": lambda x: x[0]}, [2], 200)
    a, b, x = of(table, "a"), of(table, "b"), of(table, "first").estimate
    assert (a.error == "ArithmeticError: both").equals(x > 1)
    assert a.error.notna().equals((x > 1) | (x < -1))
    assert b.error.notna().equals((x > 0) | (x < -1.5))
    assert a.warnings.notna().equals(x < -1)
    assert b.warnings.equals(a.warnings)


def test_one_method_of_a_shared_fit_can_be_drawn():
    methods = {("a", "b"): lambda x: {"a": x, "b": -x}}
    experiment = bw.Experiment(lambda rng: 1 + rng.random(), methods, truth=0)
    assert experiment.draw("estimate", "b")(np.random.default_rng(0), 20).max() < -1


def effects(rng, *size, sd):
    u = rng.normal(0, sd, size)
    return {"u": u, "y": u + rng.normal(size=size)}


def predictions(truth, batched=False, sd=(1, 2)):
    """The best predictor of a random effect, whose error has the variance sd² / (sd² + 1)."""

    def best(data, sd):
        share = sd**2 / (sd**2 + 1)
        return {"estimate": share * data["y"], "se": np.sqrt(share) + 0 * data["y"]}

    return bw.Experiment(effects, {"best": best}, {"sd": sd}, truth, batched=batched)


@both_modes
def test_a_truth_that_takes_the_data_is_each_replications_own(batched):
    experiment = predictions(lambda sd, data: data["u"] + 0 * sd, batched)
    run = experiment.run(1100, rng=0)
    assert run.methods == ["best"]
    assert [run.cells[1].truth[row] for row in (0, 1050)] == [
        run.replay(row, sd=2)["u"] for row in (0, 1050)
    ]
    mse = run.performance(measure="mse")
    assert (np.abs(mse.value - [1 / 2, 4 / 5]) < 4 * mse.se).all()
    covered = experiment.draw("coverage", "best", sd=2)
    assert covered(np.random.default_rng(0), 2000).mean() == pytest.approx(0.95, abs=0.02)


@both_modes
def test_each_estimand_may_have_a_truth_that_varies_or_not(batched):
    def generate(rng, *size):
        return rng.normal(size=(*size, 2))

    named = {"it": lambda x: {"estimate": {"own": x[..., 0] + 1, "fixed": 0 * x[..., 1]}}}
    for methods, truth, biases in (
        (named, lambda data: {"own": data[..., 0], "fixed": 2}, [1, -2]),
        ({"it": lambda x: x + np.array([1, 3])}, lambda data: data, [1, 3]),
    ):
        run = bw.Experiment(generate, methods, truth=truth, batched=batched).run(9, rng=0)
        assert list(run.performance(measure="bias").value) == pytest.approx(biases)


def test_data_is_a_factor_or_a_default_where_it_is_one():
    experiment = bw.Experiment(
        lambda rng, data: rng.random(), {"it": float}, {"data": 7}, lambda data: data
    )
    assert experiment.run(2, rng=0).cells[0].truth == 7
    assert predictions(lambda data=3: data).run(2, rng=0).cells[0].truth == 3


def test_a_change_to_a_truth_that_varies_runs_no_fit_again(tmp_path):
    truths = [lambda data: data["u"], lambda data: data["y"], 0, lambda data: data["u"]]
    for number, truth in enumerate(truths):
        stored = predictions(truth).run(50, rng=0, store=tmp_path)
        assert_frame_equal(stored.performance(), predictions(truth).run(50, rng=0).performance())
        assert ("100 of the 100 fits were found in the store." in stored.notes) == (number > 0)


@pytest.mark.parametrize(
    ("truth", "batched", "message"),
    [
        (lambda data: data["v"], False, "Raised by truth at sd=1"),
        (lambda data: np.where(data["u"] > 1, np.nan, 0), False, "truth at sd=1 must be finite"),
        (lambda data: data["u"].mean(), True, "one number for a whole batch.*missing axis"),
        (lambda data: None, False, "must give the same estimands"),
    ],
)
def test_a_mistake_in_a_truth_that_varies_is_named(truth, batched, message):
    with pytest.raises((KeyError, ValueError), match=message):
        predictions(truth, batched).run(50, rng=0)
