"""The same data for every method, streams of their own, and failures as results."""

import sys
import warnings
from collections import namedtuple
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import bothways as bw
from bothways.runner import Stream
from bothways.runner.streams import Substreams
from tests.experiments.normal_means import both_modes, estimates, jittered, mean, of, sample


@both_modes
def test_a_method_that_edits_its_input_changes_nothing_for_the_others(batched):
    def vandal(x):
        x[:] = 7
        return mean(x)

    table = estimates({"vandal": vandal, "mean": mean}, batched=batched)
    assert_frame_equal(of(table, "mean"), estimates({"mean": mean}, batched=batched))


@dataclass
class Box:
    x: np.ndarray


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: (1, {"x": x}), lambda data: data[1]["x"]),
        (lambda x: [x.tolist()], lambda data: data[0]),
        (Box, lambda data: data.x),
        (lambda x: pd.DataFrame({"x": x}), lambda data: data.iloc[:, 0].array),
        (lambda x: np.array([x, None], dtype=object), lambda data: data[0]),
    ],
)
def test_no_kind_of_data_lets_an_edit_reach_a_later_replication(wrap, unwrap):
    fixed = wrap(np.zeros(3))

    def vandal(data):
        unwrap(data[0])[0] += 1
        return unwrap(data[0])[0]

    run = bw.Experiment(lambda rng: (fixed, rng.random()), {"v": vandal}, truth=0).run(5, rng=0)
    assert len(set(run.estimates.estimate)) == 1
    assert not run.estimates.error.any()


def test_an_edit_to_a_conditions_array_does_not_reach_the_next_replication():
    def generate(rng, beta):
        beta += rng.random()
        return beta[0]

    run = bw.Experiment(generate, {"it": float}, {"beta": [np.zeros(2)]}, 0).run(50, rng=0)
    assert run.estimates.estimate.max() < 1


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: pd.DataFrame({"x": x}), lambda frame: frame.iloc[:, 0].array),
        (lambda x: (1, x), lambda pair: pair[1]),
        (Box, lambda box: box.x),
    ],
)
def test_a_method_that_edits_a_conditions_value_changes_nothing_for_the_others(wrap, unwrap):
    def vandal(data, pool):
        unwrap(pool)[0] += 1
        return data

    methods = {"vandal": vandal, "reader": lambda data, pool: unwrap(pool)[0]}
    conditions = {"pool": {"zeros": wrap(np.zeros(3))}}
    run = bw.Experiment(lambda rng, pool: rng.random(), methods, conditions, 0).run(5, rng=0)
    assert list(of(run.estimates, "reader").estimate) == [0] * 5


def test_a_conditions_value_that_the_code_knows_by_name_keeps_its_identity():
    small, large = object(), object()
    sizes = {small: 1, large: 2}
    conditions = {"kind": {"small": small, "large": large}}
    methods = {"it": lambda data, kind: sizes[kind] * (kind is large)}
    run = bw.Experiment(lambda rng, kind: rng.random(), methods, conditions, 0).run(2, rng=0)
    assert list(run.estimates.estimate) == [0, 0, 2, 2]


def test_a_replay_gives_the_same_data_or_an_error(monkeypatch):
    settings, calls = {"cap": 3.0}, []

    def generate(rng, shift):
        calls.append(1)
        return min(rng.normal(), settings["cap"]) + shift[0] + getattr(np, "bw_offset", 0)

    shift = [0]
    run = bw.Experiment(generate, {"it": float}, {"shift": [[1], shift]}, 0).run(20, rng=0)
    assert [run.replay(row, shift=[0]) for row in range(20)] == list(run.estimates.estimate[20:])
    for change in (
        lambda patch: patch.setitem(settings, "cap", 2.9),
        lambda patch: patch.setattr(np, "bw_offset", 1, raising=False),
        lambda patch: shift.insert(0, 5),
    ):
        with monkeypatch.context() as patch:
            run.replay(3, shift="(0)")
            change(patch)
            with pytest.raises(ValueError, match="has changed since the run"):
                run.replay(3, shift="(0)")


@both_modes
def test_a_method_that_calls_sys_exit_has_failed_that_fit(batched):
    def quitter(x):
        return sys.exit("no optimum") if np.any(x[..., 0] > 1) else x[..., 0]

    table = estimates({"first": lambda x: x[..., 0], "quitter": quitter}, [4], batched=batched)
    failed = of(table, "quitter").error == "SystemExit: no optimum"
    assert failed.any()
    assert failed.equals(of(table, "first").estimate > 1)


@both_modes
def test_adding_a_method_a_condition_or_replications_changes_no_number(batched):
    few = estimates({"jittered": jittered}, [9], 1030, batched)
    many = estimates({"first": jittered, "jittered": jittered}, [4, 9], 2100, batched)
    assert_frame_equal(of(many.query("n == 9 and replication < 1030"), "jittered"), few)
    assert many.drop_duplicates("estimate").shape[0] == len(many) / 2


def test_substreams_are_uniform_unrelated_and_found_in_any_order():
    streams = Substreams(Stream(0))
    draws = np.array([streams.at(number).random(3) for number in range(4000)])
    streams.at(5).integers(7, dtype=np.uint8)
    assert list(streams.at(17).random(3)) == list(draws[17])
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-4
    assert len(set(draws.ravel())) == draws.size
    assert np.abs(np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T) - np.eye(6)).max() < 0.07


def test_a_failed_fit_is_recorded_with_its_message_and_never_redrawn():
    def fragile(x):
        if x[0] > 1:
            raise ZeroDivisionError("no luck")
        if x[0] < 0:
            return None if x[0] < -1 else np.nan
        return {"estimate": x[0], "se": np.inf if x[0] > 0.75 else x[0] - 0.25}

    experiment = bw.Experiment(sample, {"first": lambda x: x[0], "fragile": fragile}, {"n": 2}, 0)
    run = experiment.run(300, rng=0)
    first, found = of(run.estimates, "first").estimate, of(run.estimates, "fragile")
    messages = ["estimate is NaN", "se is negative", "", "se is infinite"]
    expected = np.array([*messages, "ZeroDivisionError: no luck"])[
        np.digitize(first, [0, 0.25, 0.75, 1])
    ]
    assert list(found.error.fillna("")) == list(expected)
    assert found.estimate.equals(first.where(expected == ""))
    table = of(run.performance(), "fragile").set_index("measure")
    assert set(table.failed) == {(expected != "").sum()}
    assert (table.used.bias, table.used.failure) == ((expected == "").sum(), 300)
    assert table.value.bias == pytest.approx(first[expected == ""].mean())


@pytest.mark.slow
def test_one_bad_replication_does_not_fail_the_rest_of_its_batch():
    Data = namedtuple("Data", "grid x")

    def fragile(data):
        if (data.x[:, 0] > 2).any():
            raise np.linalg.LinAlgError("singular")
        return data.x @ data.grid

    def generate(rng, size):
        return Data(np.eye(1000)[0], rng.normal(size=(size, 1000)))

    methods = {"first": lambda data: data.x[:, 0], "fragile": fragile}
    run = bw.Experiment(generate, methods, truth=0, batched=True).run(300, rng=0)
    first, found = of(run.estimates, "first").estimate, of(run.estimates, "fragile")
    assert 0 < (first > 2).sum() == (found.error == "LinAlgError: singular").sum()
    assert found.estimate.equals(first.where(first <= 2))
    assert run.replay(7).x @ run.replay(7).grid == first[7]


def test_an_exception_in_generate_is_an_error_that_says_where():
    def generate(rng, n):
        return 1 / int(rng.random() < 0.99)

    with pytest.raises(ZeroDivisionError, match=r"generate in replication \d+ at n=3"):
        bw.Experiment(generate, {"it": float}, {"n": 3}, 0).run(5000, rng=0)


@pytest.mark.parametrize("setting", ["error", "ignore"])
def test_warnings_are_recorded_whatever_the_filters(setting):
    def grumbler(x):
        if x[0] > 0:
            warnings.warn("steep", stacklevel=1)
            np.log(-x[0])
        return x[0]

    with warnings.catch_warnings(action=setting), np.errstate(all="raise"):
        before = list(warnings.filters)
        table = estimates({"grumbler": grumbler, "mean": mean})
        assert warnings.filters == before
    both = "RuntimeWarning: invalid value encountered in log\nUserWarning: steep"
    noisy = (table.method == "grumbler") & (table.estimate > 0)
    assert list(table.warnings.fillna("")) == list(np.where(noisy, both, ""))


def test_a_method_gets_the_conditions_values_that_it_requires():
    methods = {"asks": lambda x, n: n, "is bound": partial(lambda x, n: n, n=1)}
    assert list(estimates(methods, replications=2).estimate) == [4, 4, 1, 1, 9, 9, 1, 1]
