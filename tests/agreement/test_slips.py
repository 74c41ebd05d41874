import pytest

import bothways as bw
from bothways.agreement.slips import likely_slip


@pytest.mark.parametrize(
    ("formula", "slip"),
    [
        (-9, "a wrong sign"),
        (4.5, "a missing factor of 2"),
        (18, "a factor of 2 too many"),
        (3, "a standard deviation where the variance belongs"),
        (81, "a variance where the standard deviation belongs"),
        (1 / 9, "a ratio upside down"),
        (9 * 9 / 10, "n and n − 1 mixed up, with n = 10"),
        (9 * 5 / 4, "n and n − 1 mixed up, with n = 5"),
    ],
)
def test_a_refutation_names_the_one_slip_that_fits(formula, slip):
    result = bw.check(formula, lambda rng, n: rng.normal(9, 1, n), rtol=0.01, rng=0)
    assert result.reason.endswith(f"That fits {slip}.")


@pytest.mark.parametrize(
    ("expected", "found", "error"),
    [(1, 3.7, 0.01), (0, 1, 0.01), (1, 0, 0.01), (1, 2, 0.9), (1, 1.29, 0.01), (1, 1.011, 0.01)],
)
def test_no_slip_is_named_where_none_fits_or_too_many_would(expected, found, error):
    assert "fits" not in likely_slip(expected, found, error)
