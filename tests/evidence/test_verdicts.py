import numpy as np
import pytest

from bothways.checks import intervals, quantity
from bothways.runner import Stream
from evidence.verdicts import __main__ as command
from evidence.verdicts import errors, laws, tails


@pytest.mark.slow
@pytest.mark.parametrize("part", ["errors", "horizon", "dependence", "hints", "tails", "peers"])
def test_the_quick_evidence_keeps_every_promise(part, capsys):
    assert command.main(["--quick", part]) == 0, capsys.readouterr().out


def test_a_rule_without_its_guard_fails_the_command(monkeypatch, capsys):
    def cauchy():
        return errors.without_a_mean("Cauchy", laws.MEANLESS["Cauchy"], 5, Stream(0))

    monkeypatch.setattr(intervals, "MIN_EFFECTIVE_DRAWS", 0)
    monkeypatch.setattr(command, "experiments", lambda divisor, seed: {"errors": [cauchy]})
    assert command.main([]) == 1
    assert "BROKEN: Cauchy is never verified" in capsys.readouterr().out


@pytest.mark.slow
def test_a_rule_at_two_standard_errors_breaks_the_promise(monkeypatch):
    monkeypatch.setattr(quantity.Schedule, "level", lambda rule, risk: 0.025)
    assert errors.default_rule(laws.NORMAL, 200, Stream(0)).broken


def test_students_interval_alone_breaks_the_far_tail(monkeypatch):
    monkeypatch.setattr(np, "cbrt", np.ones_like)
    assert tails.summed(0.001, 2**19).broken


@pytest.mark.parametrize("law", laws.LAWS, ids=lambda law: law.name)
def test_each_law_has_about_the_sd_that_sets_its_tolerance(law):
    draws = np.asarray(law.draw(np.random.default_rng(0), 400_000))
    assert draws.std() == pytest.approx(law.sd, rel=0.15)
