import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bothways.checks import quantity
from bothways.runner import Stream
from evidence.claims import __main__ as command
from evidence.claims import calibration, classical, libraries, survey, zoo

NEWER_SCIPY = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="SciPy has no Binomial")


@pytest.mark.slow
@NEWER_SCIPY
def test_the_quick_evidence_keeps_every_promise(capsys):
    assert command.main(["--quick"]) == 0, capsys.readouterr().out


@NEWER_SCIPY
def test_every_setting_that_is_named_is_in_the_survey():
    names = {each.name for settings in libraries.GROUPS.values() for each in settings()}
    assert command.HANDFUL | set(survey.FAULTS) | survey.CONSTANT <= names


def test_bounds_with_far_too_much_risk_break_the_promise(monkeypatch):
    monkeypatch.setattr(quantity, "FALSE_VERIFICATION", 0.9)
    (coin,) = (case for case in calibration.CASES if case.draws == "a coin")
    assert "1 time in 1,000" in calibration.wrong_verdicts(coin, 40, Stream(0)).broken[-1]


def test_a_bug_that_is_not_refuted_breaks_the_promise():
    harmless = replace(
        zoo.ZOO[0], check=lambda bug, **options: zoo.ZOO[0].check(False, atol=0.1, **options)
    )
    assert classical.compared(harmless, 1, Stream(0)).broken == [f"{harmless.slip}: refuted"]


@pytest.mark.parametrize("law", [stats.norm(), stats.poisson(5)])
def test_the_classical_tests_keep_their_level_and_catch_a_shift(law, monkeypatch):
    monkeypatch.setattr(classical, "LEVEL", 0.1)
    rng = np.random.default_rng(0)
    right = [classical.rejections(draws, law, rng) for draws in law.rvs((150, 1000), rng)]
    assert np.mean(right, axis=0) == pytest.approx([0.1] * 3, abs=0.07)
    assert classical.rejections(law.rvs(1000, rng) + 1, law, rng).all()


def test_a_sampler_that_fails_without_an_explanation_breaks_the_promise():
    wrong = libraries.Setting("wrong", stats.norm, lambda rng, n: rng.random(n))
    assert "wrong is verified or explained" in survey.surveyed("", [wrong], Stream(0)).broken[0]


@pytest.mark.slow
def test_a_sampler_that_never_ends_is_too_slow(monkeypatch):
    def endless(rng, n):
        while time.process_time() < 20:
            pass

    monkeypatch.setattr(survey, "SECONDS", 1)
    found = survey.outcome(libraries.Setting("endless", stats.norm, endless), Stream(0))
    assert (found.result, found.reason) == ("too slow", "sampler")
