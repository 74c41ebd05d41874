import numpy as np

import bothways as bw
from evidence.decomposition.__main__ import Finding, failures, main
from evidence.decomposition.cases import CASES


def test_the_quick_evidence_finds_no_bias_and_no_undercoverage(capsys):
    assert main(["--quick"]) == 0
    assert "full-grown tree" in capsys.readouterr().out


def test_the_evidence_fails_a_biased_estimate_and_a_narrow_interval():
    truth, values = np.random.default_rng(0).normal(1, 0.1, size=(2, 200))

    def faults(shift, se):
        ours = bw.Estimate.student(values + shift, np.full(200, se), 10)
        return failures(Finding(CASES[0], "error", truth, ours, values), quick=False)

    assert faults(0, 0.1) == []
    assert faults(0.1, 0.2) == ["line: error is biased"]
    assert faults(0, 0.05) == ["line: error is undercovered"]
