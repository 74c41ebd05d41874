import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import bothways as bw
from bothways import theory
from bothways.spec import UndeterminedFit
from tests.theory.catalogue import X, Y


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (bw.Step([3, 7]), [0, 1, 8, 9], r"bin \[3, 7\)"),
        (bw.Step([0]), [0, 1], r"bin \(-inf, 0\)"),
        (bw.Step(1), [0, 0, 0, 1], "3 x are tied"),
        (bw.CubicSpline([0, 5]), range(10), "knot 0 of"),
        (bw.NaturalSpline([5, 12]), range(10), "knot 12 of"),
        (bw.Step(2), [0] * 8 + [1, 2], "8 of the 10 x are tied"),
        (bw.CubicSpline(2), [0] * 8 + [1, 2], "8 of the 10 x are tied"),
        (bw.NaturalSpline(2), [0] * 8 + [1, 2], "8 of the 10 x are tied"),
        (bw.Polynomial(2), [1, 1, 2, 2], "3 distinct x, but has only 2 among 4 rows"),
        (
            bw.CubicSpline([8.1, 8.2]),
            range(10),
            "2 distinct x between the knots 8.1 and inf, but has 1",
        ),
        (bw.SmoothingSpline(df=3), [1, 2, 3, 3], "more than 3 distinct x"),
    ],
)
def test_an_undetermined_fit_names_the_bin_the_knot_or_the_ties(model, x, message):
    with pytest.raises(UndeterminedFit, match=message):
        bw.fit(model, list(x), np.arange(len(x)))


@settings(max_examples=80)
@given(
    st.sampled_from([bw.Step, bw.CubicSpline, bw.NaturalSpline]),
    st.sets(st.integers(1, 11), max_size=6),
    st.lists(st.integers(0, 12), max_size=9),
)
def test_a_fit_is_refused_exactly_when_its_basis_lacks_full_rank(family, knots, inner):
    model, x = family(sorted(knots)), [0, 12, *inner]
    # Times lcm(1, …, 12), every entry is a whole number.
    basis = np.rint(27720 * theory.basis_matrix(model, x)).astype(int)
    rank = sp.Matrix(basis).to_DM().rank()
    assert theory.degrees_of_freedom(bw.Ridge(0, basis=model), x) == rank
    if rank == basis.shape[1]:
        assert theory.degrees_of_freedom(model, x) == rank
    else:
        with pytest.raises(UndeterminedFit):
            theory.degrees_of_freedom(model, x)


@given(st.integers(0, 6))
def test_knots_by_count_are_at_the_quantiles(count):
    expected = np.quantile(X, np.arange(1, count + 1) / (count + 1))
    np.testing.assert_allclose(bw.fit(bw.Step(count), X, Y).knots, expected, rtol=1e-14)


def test_a_quantile_that_falls_on_an_x_is_not_rounded_past_it():
    x = np.arange(26.0)
    assert bw.fit(bw.Step(24), x, x).knots.tolist() == list(range(1, 25))
