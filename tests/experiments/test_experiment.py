"""An experiment's truth, its draws in checks, and Student's test both ways."""

import numpy as np
import pytest
from scipy.special import stdtr

import bothways as bw
from bothways import theory
from bothways.studies import Claim, Measurement, Study
from bothways.studies.engine import Engine, StudyRun

QUICK = {"min_draws": 2**12, "rng": 0}


def samples(rng, size, n, effect, ratio):
    return rng.normal(effect, ratio, (size, n)), rng.normal(size=(size, 12))


def student(data):
    (x, y), (m, n) = data, (each.shape[1] for each in data)
    pooled = (m * x.var(axis=1) + n * y.var(axis=1)) / (m + n - 2)
    se = np.sqrt(pooled * (1 / m + 1 / n))
    return {"estimate": x.mean(axis=1) - y.mean(axis=1), "se": se, "df": m + n - 2}


def one_sample(data):
    x, n = data[0], data[0].shape[1]
    return {"p": 2 * stdtr(n - 1, -np.abs(x.mean(axis=1)) / x.std(axis=1, ddof=1) * n**0.5)}


T_TESTS = bw.Experiment(
    samples,
    {"student": student, "one sample": one_sample},
    {"n": [4, 15], "effect": [0, 0.5, 1.2], "ratio": 1},
    truth=lambda effect: effect,
    batched=True,
)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "effect"), [(4, 0), (15, 0), (4, 1.2), (15, 0.5), (7, -0.8)])
@pytest.mark.parametrize(("method", "m"), [("student", 12), ("one sample", None)])
def test_students_level_and_power_are_those_of_the_non_central_t(method, m, n, effect):
    rejects = T_TESTS.draw("rejection", method, n=n, effect=effect, ratio=1)
    power = theory.t_test_power(effect, n, m)
    assert effect or power == pytest.approx(0.05)
    bw.testing.assert_probability(power, rejects, atol=0.01 if effect else 0.005, **QUICK)


def test_with_unequal_variances_students_level_is_refuted():
    rejects = T_TESTS.draw("rejection", "student", n=4, effect=0, ratio=4)
    assert bw.check_probability(bw.AtMost(0.05), rejects, atol=0.01, **QUICK).verdict == "refuted"


@pytest.mark.slow
def test_every_kind_of_check_takes_the_draws():
    def draw(measure, method="student", **more):
        return T_TESTS.draw(measure, method, n=4, **{"effect": 0.5} | more)

    assert bw.check(0, draw("relative_bias"), atol=0.05, **QUICK)
    assert bw.check(1 / 3, draw("mse"), rtol=0.05, **QUICK)
    assert bw.check_variance(1 / 3, draw("estimate"), rtol=0.05, **QUICK)
    assert bw.check_probability(0.8, draw("coverage", level=0.8), atol=0.02, **QUICK)
    assert bw.check_p_values(draw("p", "one sample", effect=0), rng=0)


def fragile(x):
    if x > 0.75:
        raise ArithmeticError("too large")
    return {"estimate": x, "low": x - 0.25, "high": x + 0.25}


FRAGILE = bw.Experiment(lambda rng: rng.random(), {"it": fragile}, truth=0.5)


def test_draws_come_from_the_rng_alone():
    draw = FRAGILE.draw("estimate", "it", failures="skip")
    rng = np.random.default_rng(0)
    first, second = draw(rng, 50), draw(rng, 50)
    assert list(draw(np.random.default_rng(0), 50)) == list(first)
    assert len({*first, *second}) == 100


def test_a_verdict_on_single_replications_runs_no_more_than_it_uses():
    made = []
    experiment = bw.Experiment(
        lambda rng: made.append(1) or rng.random(), {"it": lambda x: {"p": x}}
    )
    draw = experiment.draw("rejection", "it")
    made.clear()
    result = bw.check_probability(bw.AtMost(0.1), draw, atol=0.1, rng=0)
    assert result.verdict == "verified"
    assert len(made) == result.draws < 300


def test_only_single_replications_are_independent_by_construction():
    assert FRAGILE.draw("failure", "it").traits.independent
    assert not T_TESTS.draw("bias", "student", n=4, effect=0).traits.independent


@pytest.mark.parametrize(
    ("measure", "failures", "chance"),
    [("coverage", "skip", 2 / 3), ("coverage", False, 1 / 2), ("failure", "raise", 1 / 4)],
)
def test_a_claim_says_what_it_makes_of_a_failed_fit(measure, failures, chance):
    draw = FRAGILE.draw(measure, "it", failures=failures)
    assert bw.check_probability(chance, draw, atol=0.04, **QUICK)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: FRAGILE.draw("coverage", "it"), r"failed in \d+ of.*too large.*failures="),
        (lambda: FRAGILE.draw("rmse", "it"), 'no draws. Check its square, with draw."mse"'),
        (lambda: FRAGILE.draw("bias", "other"), "no method 'other'"),
        (lambda: FRAGILE.draw("bias", "it", failures="drop"), '"raise" or "skip"'),
        (lambda: FRAGILE.draw("bias", "it", n=3), "no condition named 'n'"),
        (lambda: T_TESTS.draw("bias", "student", n=4), "Give a value for effect"),
        (lambda: T_TESTS.draw("relative_bias", "student", n=4, effect=0), "which is 0"),
        (lambda: T_TESTS.draw("coverage", "one sample", n=4, effect=0), "needs an interval"),
        (lambda: bw.Experiment(lambda rng: 0.5, {"it": fragile}).draw("low", "it"), "nothing from"),
    ],
)
def test_draws_that_would_mislead_are_refused(draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bw.check(0.5, draw(), atol=0.1, **QUICK)


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_study_holds_an_experiment_and_words_its_run(jobs):
    def claims(settings, rng):
        yield Measurement("run", FRAGILE.run, 200, rng=5)
        yield Claim("failure", 0.25, FRAGILE.draw("failure", "it"), atol=0.04, min_draws=2**12)

    study = Study("it", "It", claims, article=lambda _, rng, found: found.measured["run"].blocks())
    outcome = Engine(jobs=jobs).run([StudyRun(study, study.settings(), 0)])
    run = outcome.findings["it"].measured["run"]
    assert [check.verdict for check in outcome.checks] == ["verified"]
    assert run.estimates.equals(FRAGILE.run(200, rng=5).estimates)
    assert outcome.sections[0].blocks == run.blocks()


def test_the_truth_is_that_of_the_time_of_the_run():
    beta = 1
    methods = {"it": np.floor}
    experiment = bw.Experiment(lambda rng: beta + rng.random(), methods, truth=lambda: beta)
    beta = 2
    assert experiment.run(20, rng=0).performance(measure="bias").value[0] == 0
    assert not experiment.draw("bias", "it")(np.random.default_rng(0), 5).any()


def test_a_checks_batches_are_as_short_as_it_wants_its_calls():
    sizes = []

    def generate(rng, size):
        sizes.append(size)
        return rng.random(size)

    experiment = bw.Experiment(generate, {"it": lambda x: {"heads": x < 0.5}}, batched=True)
    draw = experiment.draw("heads", "it")
    sizes.clear()
    assert bw.check_probability(0.5, draw, atol=0.3, rng=0).draws <= len(sizes)
    result = bw.check_probability(0.5, draw, atol=0.01, rng=0)
    assert result.verdict == "verified"
    assert 2 < max(sizes) <= result.draws / 128


def test_a_truth_that_varies_may_be_true_or_false():
    methods = {"it": lambda y: y[1:].mean()}
    experiment = bw.Experiment(lambda rng: rng.random(5) < 0.3, methods, truth=lambda data: data[0])
    run = experiment.run(50, rng=0)
    assert run.estimates.truth.tolist() == [run.replay(number)[0] for number in range(50)]


def test_a_relative_bias_is_not_drawn_where_the_truth_takes_both_signs():
    methods = {"it": np.mean}
    experiment = bw.Experiment(lambda rng: rng.normal(size=5), methods, truth=lambda data: data[0])
    with pytest.raises(ValueError, match="reaches 0 here"):
        experiment.draw("relative_bias", "it")(np.random.default_rng(0), 100)


@pytest.mark.parametrize("chance", [0.3, 0.01])
def test_outside_is_drawn_as_false_where_a_method_leaves_it_out(chance):
    def rays(u):
        return {"low": u - 1, "high": u + 1} | ({"outside": True} if u < chance else {})

    draw = bw.Experiment(lambda rng: rng.random(), {"it": rays}, truth=0).draw("outside", "it")
    assert bw.check_probability(chance, draw, atol=chance / 2, rng=0)
