import numpy as np
import pytest

import bothways as bw
from bothways.checks.hints import MAX_ERROR, MISTAKES, hint


@pytest.mark.parametrize("draw", [lambda r, n: r.normal(9, 1, n), lambda r, n: r.exponential(9, n)])
@pytest.mark.parametrize(
    ("formula", "slip"),
    [
        (-9, "a wrong sign"),
        (4.5, "a missing factor of 2"),
        (18, "a factor of 2 too many"),
        (3, "a standard deviation where the variance belongs"),
        (81, "a variance where the standard deviation belongs"),
        (1 / 9, "a ratio upside down"),
    ],
)
def test_a_refutation_names_the_one_slip_that_fits(draw, formula, slip):
    result = bw.check(formula, draw, rtol=0.01, max_draws=2**18, rng=0)
    assert result.reason.endswith(f"That fits {slip}.")


def test_a_probability_has_slips_of_its_own():
    options = {"rtol": 0.01, "min_draws": 2**19, "rng": 0}
    result = bw.check_probability(0.8, lambda rng, n: rng.random(n) < 0.2, **options)
    assert result.reason.endswith("That fits the chance of the opposite event.")


@pytest.mark.parametrize(
    ("formula", "draw", "atol"),
    [
        (1.5, lambda r, n: r.lognormal(size=n), 0.01),
        (1000.2, lambda r, n: r.normal(1000, 1, n), 0.1),
    ],
)
def test_an_unrelated_number_gets_no_hint(formula, draw, atol):
    result = bw.check(formula, draw, atol=atol, max_draws=2**18, rng=0)
    assert result.verdict == "refuted"
    assert "fits" not in result.reason


@pytest.mark.parametrize("truth", [0.3, 0.8, 1.65, 4, 120])
def test_even_the_roughest_hint_fits_under_one_arbitrary_value_in_twenty(truth):
    wrong = truth * np.geomspace(0.1, 10, 2000)
    assert (
        np.mean([bool(hint(MISTAKES, value, truth, MAX_ERROR * truth)) for value in wrong]) < 0.05
    )
    assert not hint(MISTAKES, truth / 2, truth, 1.1 * MAX_ERROR * truth)


def test_an_identity_gets_no_hint_that_fits_any_number():
    assert "fits" not in bw.check_identity(1000, 1000.2).reason
