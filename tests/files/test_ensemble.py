import pandas as pd
import pytest

import bothways as bw
from tests.files.commands import ENSEMBLE, fitted_by_the_report, sample


def test_the_lines_of_ensemble_give_as_many_members_on_as_many_rows(run):
    bag = fitted_by_the_report(run(f"{ENSEMBLE} --no-checks")).model
    assert [len(set(rows)) for rows in bag.estimators_samples_] == [50] * 5


def test_the_article_of_ensemble_has_the_numbers_of_the_python_call(run):
    data = sample(200)
    data.to_csv("data.csv")
    gap = bw.compare_ensemble(data[["x", "g"]], data.y, 5, rng=2).error
    said = run(f"{ENSEMBLE} --seed 2").said.replace("−", "-")
    assert f"is {gap.value:.2g}, with a 95% interval from {gap.low:.2g} to {gap.high:.2g}" in said


def test_ensemble_keeps_copies_out_of_the_test_rows(run):
    pd.concat([sample()] * 5).to_csv("data.csv", index=False)
    ran = run(f"{ENSEMBLE} --no-checks")
    assert "240 of the rows are copies" in ran.said
    assert "on 45 held-out rows" in ran.said


@pytest.mark.slow
def test_a_large_level_in_the_response_refutes_no_identity(run):
    sample(200).eval("y = y + 1e10").to_csv("data.csv")
    assert run(ENSEMBLE).results.all_verified
