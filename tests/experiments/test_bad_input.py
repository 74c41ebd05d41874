"""Each mistake is refused at once, in words that name it."""

import sys

import numpy as np
import pytest

import bothways as bw


def run(replications=20, precision=None, **changes):
    usual = {
        "generate": lambda rng, n: rng.normal(size=n),
        "methods": {"it": changes.pop("method", np.mean)},
        "conditions": {"n": [4, 9]},
        "truth": 0,
    }
    return bw.Experiment(**usual | changes).run(replications, precision=precision, rng=0)


def batched(method, generate=lambda rng, size, n: rng.normal(size=(size, n)), **changes):
    return {"method": method, "generate": generate, "batched": True, **changes}


def raises_by_chance(x, rng):
    return np.ones(len(x)) * (1 / int(rng.random(len(x)).max() < 0.5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": lambda x: x}, r"'it' at n=4 returned shape \(4,\) as its estimate"),
        ({"method": lambda x: (x[0], x[1])}, r"returned shape \(2,\).*outputs by name"),
        ({"method": lambda x: {"se": x[:1]}}, r"shape \(1,\) as its se"),
        ({"method": lambda x: {"status": "ok"}}, "returned a str as its status"),
        ({"method": lambda x: 1j}, "returned a complex"),
        ({"method": lambda x: {}}, "returned nothing"),
        ({"method": lambda x: {"a" if x[0] > 0 else "b": 1}}, r"changed its keys from \([ab]\) to"),
        ({"method": lambda x: {"ab"[len(x) % 2]: 1}}, r"at n=9 changed its keys from \(a\) to \(b"),
        ({"method": lambda x: {"estimate": 1, "bias": 1}}, "'bias', which is also the name"),
        ({"method": lambda x, y: 0}, "'it' cannot be called.*'y'"),
        ({"method": lambda x, n=1: n}, r"default for n.*remove the default.*partial\(method, n=1"),
        ({"method": lambda x: sys.exit(3)}, "all of its first 40.*SystemExit: 3"),
        ({"generate": lambda rng, n: sys.exit()}, "generate called sys.exit at n=4"),
        ({"truth": lambda: sys.exit()}, "truth called sys.exit"),
        (
            {
                "generate": lambda rng, own: own[0].random() + rng.random(),
                "conditions": {"own": {"its own": [np.random.default_rng(0)]}},
            },
            "two different data sets",
        ),
        ({"common": ["m"]}, "no condition named 'm' for common. The names are: n"),
        ({"common": True}, "common must list factors"),
        ({"methods": {("a", "b"): np.mean}}, r"'a' at n=4 returned a float64, not a mapping with"),
        ({"methods": {("a", "b"): lambda x: {"a": 1, "B": 2}}}, r"'b'.*the keys \['a', 'B'\]"),
        ({"methods": {("a", "b"): np.mean, "b": np.mean}}, "The name 'b' is taken"),
        ({"methods": {(): np.mean}}, "name must be text"),
        ({"method": 3}, "must be a function of the data"),
        ({"methods": [np.mean]}, "must map names to functions"),
        ({"conditions": {"n": [4], "sd": [1]}}, "does not take the condition 'sd'"),
        ({"conditions": None}, "missing a required argument: 'n'"),
        ({"conditions": {"n": [4, 9, 4.0]}}, "n=4 is repeated"),
        ({"conditions": [{"n": 4}, {"n": 4}]}, "n=4 is repeated"),
        ({"conditions": {"n": []}}, "'n' has no values"),
        ({"conditions": [4, 9]}, "a mapping of lists"),
        ({"conditions": {"n": [lambda: 4]}}, "no lasting name"),
        ({"conditions": {"method": [4]}}, "cannot be named 'method'"),
        ({"conditions": dict.fromkeys("abcd", range(1000))}, "over the limit of 100,000"),
        ({"truth": None}, "need the true value. Give the experiment a truth"),
        ({"truth": lambda n: np.nan}, "truth at n=4 must be finite"),
        ({"truth": lambda d: d[0]}, "argument: 'd'. Name it data, or after a condition"),
        ({"truth": lambda n: len(n)}, "Raised by truth at n=4"),
        ({"truth": {"a": 0}, "method": lambda x: {"b": {"estimate": 1}}}, "values only for a"),
        ({"generate": lambda rng, n: np.random.default_rng().random(n)}, "two different data sets"),
        (
            {"generate": lambda rng, n: np.random.default_rng(rng if n < 9 else None).random(n)},
            "two different data sets from one rng at n=9",
        ),
        ({"generate": lambda rng, n: np.random.default_rng(0).random(n)}, "draws nothing from"),
        ({"generate": lambda rng, n: (x for x in rng.random(n))}, "cannot be copied"),
        ({"replications": 1}, "at least 2"),
        ({"replications": 1e3}, "whole number"),
        ({"replications": None}, "Give a number of replications, or precision"),
        ({"replications": 10**9}, "2,000,000,000 rows.*over the limit of 50,000,000"),
        ({"replications": None, "precision": {"bias": 1e-9}}, "over the limit"),
        ({"precision": {"coverage": 0.01}}, "coverage needs an interval.*only estimate"),
        ({"precision": {"bais": 0.01}}, "no measure 'bais'"),
        ({"precision": {"bias": 0}}, "above 0"),
        ({"precision": {"relative_bias": 0.1}}, "divides by the truth, which is 0"),
        (batched(np.mean), r"shape \(\) as its estimate, which must be shape \(1000,\)"),
        (batched(lambda x: x.mean(axis=0), conditions={"n": 1000}), r"must be shape \(251,\)"),
        (batched(lambda x: (x - x.mean(axis=1)).max(axis=1)), "check its axes"),
        (batched(lambda x: x.mean(axis=1) / x.std()), "depends on the others in its batch"),
        (batched(raises_by_chance), "another try would be another draw"),
        (batched(np.mean, lambda rng, n: 0), r"called as generate\(rng, size, n=...\)"),
        (
            batched(lambda x: x, lambda rng, size, n: rng.normal(rng.normal(0, 9), size=size)),
            "not independent",
        ),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"part": (21, 20)}, "no part 21 of 20. They are counted from 1"),
        ({"part": (0, 20)}, "no part 0 of 20"),
        ({"part": "3/20"}, r"must be a pair, as in \(3, 20\)"),
        ({"part": (1.5, 3)}, "whole number"),
        ({"part": (1, 31)}, "31 parts are more than the 30 replications"),
        ({"part": (1, 2), "store": None}, "part needs a store and a seed"),
        ({"part": (1, 2), "rng": None}, "part needs a store and a seed"),
        ({"part": (1, 2), "precision": {"bias": 0.1}}, "Give only replications"),
        ({"timeout": 0}, "timeout must be from 0.001"),
        ({"timeout": "5"}, "timeout must be a number"),
    ],
)
def test_a_mistake_in_a_runs_options_is_named_before_anything_is_stored(options, message, tmp_path):
    experiment = bw.Experiment(lambda rng: rng.random(), {"it": float}, truth=0)
    with pytest.raises((TypeError, ValueError), match=message):
        experiment.run(30, **{"rng": 0, "store": tmp_path} | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda run: run.performance(measure="relative_bias"), "the truth, which is 0"),
        (lambda run: run.performance("other"), "no method 'other'. They are: it"),
        (lambda run: run.performance(level=95), "between 0 and 1"),
        (lambda run: run.compare("it", "it"), "two different methods"),
        (lambda run: run.replay(0), "Give a value for n"),
        (lambda run: run.replay(0, n=5), "No condition has n=5"),
        (lambda run: run.replay(0, m=4), "no condition named 'm'"),
        (lambda run: run.replay(20, n=4), "at most 19"),
        (lambda run: run.panel("relative_bias"), "the truth, which is 0"),
        (lambda run: run.panel(kind="pie"), "kind must be one of"),
        (lambda run: run.panel(kind="zip"), "where={'n': 4, 'method': 'it'}"),
        (lambda run: run.panel(x="m"), "The choices are: n"),
        (lambda run: run.panel(where={"n": 5}), "Nothing is left"),
    ],
)
def test_a_mistake_in_using_a_run_is_named(use, message):
    with pytest.raises(ValueError, match=message):
        use(run())
