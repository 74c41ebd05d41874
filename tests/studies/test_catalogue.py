"""The built-in studies' checks: all verified at the default settings, and able to fail."""

import json
from functools import cache

import numpy as np
import pytest

from bothways.checks.draws import traits_of
from bothways.studies import Claim
from bothways.studies.catalogue import BUILT_IN, load_built_in
from bothways.studies.engine import Engine, StudyRun
from bothways.studies.tolerances import near

SHARES = {"three-points": 0.01, "least-squares": 0.02}


def claims_of(run):
    return [call for call in run.calls() if isinstance(call, Claim)]


def stated(name, **settings):
    study = load_built_in(name)
    return StudyRun(study, study.settings(**settings), seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_check_is_verified_within_its_studys_tolerance(name):
    checks = Engine(jobs=1).run([stated(name)]).checks
    assert [f"{c.id}: {c.reason}" for c in checks if c.verdict != "verified"] == []
    for check in checks:
        share = 0.02 if "given-design" in check.id else SHARES.get(name, 0.05)
        widest = share * abs(check.scale or check.exact) or 0.01
        assert check.tolerance <= widest * (1 + 1e-12), check.id


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "check"),
    [
        ("shrinkage", {"lam": 2.5}, "mean=1/ridge/risk"),
        ("resampling", {"truth": "exp(x)", "degree": 1, "noise_sd": 0.2}, "5-fold/squared-miss"),
        ("bagging", {"truth": "1e6 + x", "low": 1000, "high": 1001}, "trees/gap-to-scikit-learn"),
        ("least-squares", {"truth": "exp(3*x)", "n": 20}, "cubic/given-design/coef0-mean"),
        ("basis-functions", {"truth": "1e6 + x", "noise_sd": 1}, "best-steps/cross-validation"),
    ],
)
def test_a_claim_is_verified_away_from_the_default_settings(name, settings, check):
    run = stated(name, **settings)
    records = run.judge(next(claim for claim in claims_of(run) if check in claim.names))
    assert {record.verdict for record in records} == {"verified"}


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_no_draw_function_of_a_study_has_to_be_called_one_draw_at_a_time(name):
    for claim in claims_of(stated(name)):
        functions = [each for each in claim.arguments if callable(each) and each not in claim.needs]
        assert all(traits_of(each).independent for each in functions), claim.names[0]


@cache
def exact_values(name):
    claims = [claim for claim in claims_of(stated(name)) if claim.states_numbers]
    return {n: v for c in claims for n, v in zip(c.names, np.ravel(c.exact), strict=True)}


@pytest.mark.slow
def test_the_exact_values_are_the_independently_computed_ones(reference):
    for id, value in json.loads((reference / "exact.json").read_text()).items():
        study, name = id.split("/", 1)
        assert exact_values(study)[name] == pytest.approx(value, rel=1e-7, abs=0), id


def test_a_tolerance_does_not_jump_as_its_number_nears_zero():
    exact = np.linspace(0, 2, 20_001)
    tolerance = near(exact, 0.01, floor=0.01)["atol"]
    assert (tolerance[0], tolerance[-1]) == (0.01, 0.02)
    assert 0 <= np.diff(tolerance).min() <= np.diff(tolerance).max() < 1.01e-6


def tolerances(name, **settings):
    return {
        each: tolerance
        for claim in claims_of(stated(name, **settings))
        if "atol" in claim.options
        for each, tolerance in zip(claim.names, np.ravel(claim.options["atol"]), strict=True)
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "factors"),
    [
        (
            "three-points",
            {"intercept": 1000, "slope": 100, "noise_sd": 1000, "x": (10, 20, 30), "at": 50},
            {"M0/bias2": 1e6, "M2/bias2": 1e6, "M2/coef0-mean": 1e3, "M2/coef2-mean": 10},
        ),
        (
            "least-squares",
            {"low": -10, "high": 10, "noise_sd": 100, "cubic": (0, 100, 0, -1), "line": (0, 100)},
            {"cubic/coef0-mean": 1e3, "cubic/coef2-mean": 10, "line/intercept-mean": 1e3},
        ),
        (
            "basis-functions",
            {"low": -60, "high": 30, "roots": (0, -20, 20, -60), "offset": 2e5, "noise_sd": 1e5},
            {"best-polynomial/bias2": 1e8},
        ),
    ],
)
def test_a_tolerance_round_zero_follows_the_units_of_x_and_y(name, settings, factors):
    usual, rescaled = tolerances(name), tolerances(name, **settings)
    assert {each: rescaled[each] / usual[each] for each in factors} == pytest.approx(factors)


def test_coefficients_far_from_the_origin_are_verified_from_the_usual_draws():
    run = stated("least-squares", low=2, high=3, n=30)
    records = run.judge(
        next(claim for claim in claims_of(run) if "cubic/coef0-mean" in claim.names)
    )
    assert {record.verdict for record in records} == {"verified"}
    assert records[0].draws < 50_000
