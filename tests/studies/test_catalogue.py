"""The built-in studies at their default settings, one test per check."""

import json
from functools import cache

import numpy as np
import pytest

from bothways.studies import basis_functions, catalogue
from bothways.studies.running import Run

RUNS = {name: Run(study, study.settings(), seed=0) for name, study in catalogue.STUDIES.items()}
CLAIMS = {
    f"{study}/{name}": (run, claim)
    for study, run in RUNS.items()
    for claim in run.claims()
    for name in claim.names
}

pytestmark = pytest.mark.xdist_group("catalogue")


@cache
def judged(claim, run):
    return {record.id: record for record in run.judge(claim)}


def record(id):
    run, claim = CLAIMS[id]
    return judged(claim, run)[id]


@pytest.mark.parametrize("id", CLAIMS)
def test_the_check_is_verified_within_its_studys_tolerance(id):
    check = record(id)
    assert check.verdict == "verified", check.reason
    share = {"three-points": 0.01, "least-squares": 0.02}.get(id.split("/")[0], 0.05)
    share = 0.02 if "given-design" in id else share
    assert check.tolerance <= (share * abs(check.scale or check.exact) or 0.01)


def test_the_exact_values_are_the_independently_computed_ones(reference):
    for id, value in json.loads((reference / "exact.json").read_text()).items():
        assert record(id).exact == pytest.approx(value, rel=1e-7, abs=0), id


@cache
def section(study):
    return RUNS[study].section([record(id) for id in CLAIMS if id.startswith(f"{study}/")])


def table(study, id):
    (found,) = (b for b in section(study).blocks if b.type == "table" and b.id == id)
    return found


def prose(study):
    spans = (
        span for block in section(study).blocks if block.type == "text" for span in block.spans
    )
    return "".join(s if isinstance(s, str) else next(iter(dict(s).values())) for s in spans)


@pytest.mark.parametrize(
    ("study", "answers"),
    [
        ("three-points", ["M1 predicts best", "variance of 109", "0.109 for M2"]),
        ("basis-functions", ["Prefer the polynomial", "size 19 or 20", "are 2, 5 and 1", "by −24"]),
        ("least-squares", ["0.00015137", "0.9% low"]),
        ("ridge", ["peaks at p = 200", "low at 37 of the 37", "p = 190, by 5.6%"]),
        ("ensemble", ["5,049 fits", "3,550 training rows and 627", "wins at 99 of the 99"]),
        ("smoothers", ["has the least expected test error"]),
    ],
)
def test_the_article_gives_the_answers(study, answers):
    for answer in answers:
        assert answer in prose(study)


def test_every_one_of_the_thousand_training_sets_is_kept():
    assert np.shape(table("three-points", "training-sets").rows) == (1000, 16)


def test_the_toy_curves_figures_are_reproduced(reference):
    toy = json.loads((reference / "fits.json").read_text())["toy_curve"]
    assert np.transpose(basis_functions.BasisFunctions().data())[:2] == pytest.approx(
        np.array(toy["first_rows"])
    )
    keys = ("polynomial_by_degree", "step_by_knots", "cubic_spline_by_knots")
    found = [row[2] and row[2].value for row in table("basis-functions", "cross-validation").rows]
    expected = [mse for key in keys for mse in toy[key].values()]
    assert np.array(found, float) == pytest.approx(np.array(expected, float), 1e-10, nan_ok=True)


def test_the_abalone_figures_are_reproduced(reference):
    known = json.loads((reference / "fits.json").read_text())["abalone"]
    expected = [known[key] for key in ("rows", "train_mse", "loo_mse", "largest_leverage")]
    assert table("ensemble", "abalone").rows == [pytest.approx(expected, rel=1e-10)]
