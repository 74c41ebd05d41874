"""What a run computes: the same data for every method, named streams, and failures as results."""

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
from bothways import runner
from bothways.experiments import running
from bothways.runner import Stream
from bothways.runner.streams import Substreams


def sample(rng, n):
    return rng.normal(size=n)


def batch(rng, size, n):
    return rng.normal(size=(size, n))


def mean(x):
    return x.mean(axis=-1)


def jittered(x, rng):
    return x.mean(axis=-1) + rng.normal(size=x.shape[:-1])


def estimates(methods, n=(4, 9), replications=30, batched=False, **options):
    experiment = bw.Experiment(batch if batched else sample, methods, {"n": n}, 0, batched=batched)
    return experiment.run(replications, **{"rng": 0, **options}).estimates


def of(frame, method):
    return frame[frame.method == method].reset_index(drop=True)


both_modes = pytest.mark.parametrize("batched", [False, True])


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


def test_the_truth_is_that_of_the_time_of_the_run():
    beta = 1
    methods = {"it": np.floor}
    experiment = bw.Experiment(lambda rng: beta + rng.random(), methods, truth=lambda: beta)
    beta = 2
    assert experiment.run(20, rng=0).performance(measure="bias").value[0] == 0
    assert not experiment.draw("bias", "it")(np.random.default_rng(0), 5).any()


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
def test_adding_a_method_a_condition_or_replications_changes_no_number(batched):
    few = estimates({"jittered": jittered}, [9], 1030, batched)
    many = estimates({"first": jittered, "jittered": jittered}, [4, 9], 2100, batched)
    assert_frame_equal(of(many.query("n == 9 and replication < 1030"), "jittered"), few)
    assert many.drop_duplicates("estimate").shape[0] == len(many) / 2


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


def test_a_method_that_fails_in_one_whole_condition_still_has_its_rows():
    def needs_five(x):
        return {"estimate": x[4], "se": 1.0}

    run = bw.Experiment(sample, {"it": needs_five}, {"n": [4, 9]}, 1).run(60, rng=0)
    small, large = (table for _, table in run.performance().groupby("n"))
    assert list(small.measure) == list(large.measure)
    assert list(small.value.fillna(-1)) == [-1] * (len(small) - 1) + [1]
    assert set(small.failed) == {60}
    assert "–" in repr(run)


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


@pytest.mark.parametrize(
    ("method", "truth"),
    [
        (lambda x: {"0": x[0], "1": x[1]}, {"0": 0, "1": 5}),
        (lambda x: {"0": {"estimate": x[0]}, "1": {"estimate": x[1]}}, {"0": 0, "1": 5}),
        (lambda x: {"estimate": pd.Series(x)}, pd.Series([0, 5])),
        (lambda x: x, [0, 5]),
        (lambda x: {"estimate": x}, lambda n: 5 * np.arange(n)),
    ],
)
def test_several_estimands_can_be_returned_in_any_usual_way(method, truth):
    run = bw.Experiment(sample, {"it": method}, {"n": 2}, truth).run(20, rng=0)
    table = run.performance(measure="bias")
    data = np.array([run.replay(replication) for replication in range(20)])
    assert list(table.estimand) == ["0", "1"]
    assert list(table.value) == pytest.approx(data.mean(axis=0) - [0, 5])


def test_a_missing_number_fails_only_its_own_estimand():
    def method(x):
        return {"a": x[0], "b": x[1] if x[1] > 0 else np.nan, "steps": 3}

    table = bw.Experiment(sample, {"it": method}, {"n": 2}, {"a": 0, "b": 0}).run(40, rng=0)
    steps = table.performance(measure="steps")
    assert list(steps.value) == [3, 3]
    assert steps.failed[0] == 0 < steps.failed[1]


def test_a_method_gets_the_conditions_values_that_it_requires():
    methods = {"asks": lambda x, n: n, "is bound": partial(lambda x, n: n, n=1)}
    assert list(estimates(methods, replications=2).estimate) == [4, 4, 1, 1, 9, 9, 1, 1]


def test_a_name_that_is_taken_gets_a_prefix():
    method = {"it": lambda x: {"p": x, "error": 2 * x}}
    run = bw.Experiment(lambda rng, p: rng.random(), method, {"p": [3]}).run(5, rng=0)
    assert list(run.estimates)[:5] == ["condition_p", "method", "replication", "p", "output_error"]
    assert list(run.performance().query("p == 3").measure) == ["rejection", "error", "failure"]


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


def test_the_user_is_told_of_a_method_that_the_seed_does_not_fix():
    methods = {"mean": mean, "unseeded": lambda x: np.random.default_rng().random()}
    (note,) = bw.Experiment(sample, methods, {"n": 2}, 0).run(5, rng=0).notes
    assert "'unseeded' gave another estimate on the same data" in note
