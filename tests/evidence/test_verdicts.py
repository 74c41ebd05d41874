from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bothways.checks import intervals, reasons, sampling
from bothways.runner import Stream
from evidence.verdicts import __main__ as command
from evidence.verdicts import advice, costs, dependence, errors, laws, tails


@pytest.mark.slow
@pytest.mark.parametrize("part", command.experiments(1, 0))
def test_the_quick_evidence_keeps_every_promise(part, capsys):
    assert command.main(["--quick", part]) == 0, capsys.readouterr().out


def test_a_rule_without_its_guard_fails_the_command(monkeypatch, capsys):
    def cauchy():
        return errors.without_a_mean("Cauchy", laws.MEANLESS["Cauchy"], 5, Stream(0))

    monkeypatch.setattr(intervals.Asymptotic, "min_effective", 0)
    monkeypatch.setattr(command, "experiments", lambda divisor, seed: {"errors": [cauchy]})
    assert command.main([]) == 1
    assert "BROKEN: Cauchy is never verified" in capsys.readouterr().out


def test_an_interval_of_one_standard_error_breaks_the_promise(monkeypatch):
    monkeypatch.setattr(intervals, "skew_corrected", lambda m, _: (m.mean - m.se, m.mean + m.se))
    broken = errors.by_setting(errors.STORED[0], 40, Stream(0)).broken
    assert "normal, 400 stored ± 0.22 sd: few false passes" in broken


def test_a_skewed_law_breaks_the_promise_without_the_guard_on_tails(monkeypatch):
    monkeypatch.setattr(intervals.Asymptotic, "min_effective", 0)
    assert tails.simulated(laws.lognormal(1.5), 256, 5000, Stream(0)).broken


def test_the_exact_sums_see_a_binomial_interval_that_takes_twice_its_risk(monkeypatch):
    exact = intervals.binomial_sequence
    assert not tails.summed(True, 0.99, 0.9, 200).broken
    monkeypatch.setattr(intervals, "binomial_sequence", lambda *a: exact(*a[:-1], 2 * a[-1]))
    assert tails.summed(True, 0.99, 0.9, 200).broken


def test_long_calls_at_few_draws_break_the_promise(monkeypatch):
    monkeypatch.setattr(sampling.Sample, "call_length", lambda *_: 32)
    monkeypatch.setattr(sampling.Guard, "_judge", lambda *_: None)
    name = "a chain that stays put 90% of the time"
    assert dependence.on_few_draws(name, 40, Stream(0)).broken


def test_advice_of_too_few_draws_is_found_out(monkeypatch):
    monkeypatch.setattr(reasons, "budget", lambda quantity, summary: np.zeros(1))
    assert advice.followed(advice.Case(laws.coin(0.5), 0.1, 256), 3, Stream(0)).broken


def test_a_missed_target_is_reported_as_one():
    row = costs.measured(replace(costs.CLAIMS[1], target=50), 2, Stream(0))
    assert row.cells["target"] == "50, missed"


def test_the_fixed_size_for_a_normal_mean_is_the_textbook_one():
    textbook = ((stats.norm.isf(0.5e-9) + stats.norm.isf(1e-3)) / 0.1) ** 2
    assert costs.of_means(1, 0.1)() == np.ceil(textbook)


def test_a_small_shift_of_a_uniform_costs_what_its_variance_says():
    assert costs.from_uniform(0.01) == pytest.approx(0.01**2 / 2 * 12, rel=0.01)


@pytest.mark.parametrize("law", [*laws.LAWS, *laws.HEAVY, laws.JUMPING], ids=lambda law: law.name)
def test_each_law_has_the_mean_by_which_claims_are_judged(law):
    draws = law.draw(np.random.default_rng(0), 400_000)
    assert draws.mean() == pytest.approx(law.mean, abs=4 * law.sd / np.sqrt(len(draws)))


@pytest.mark.parametrize("law", [*laws.LAWS, laws.JUMPING], ids=lambda law: law.name)
def test_each_law_has_about_the_sd_that_sets_its_tolerance(law):
    draws = law.draw(np.random.default_rng(0), 400_000)
    assert draws.std() == pytest.approx(law.sd, rel=0.15)
