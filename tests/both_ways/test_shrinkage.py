"""The lasso where it has no closed form: what still holds, and what ``theory`` says."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import bothways as bw
from bothways import sims, theory
from bothways.testing import assert_agrees, assert_same_mean

draws = sims.draws


@pytest.mark.slow
def test_the_lassos_df_is_its_expected_count_of_nonzero_coefficients():
    x = np.random.default_rng(0).standard_normal((20, 12))
    problem = bw.Problem(lambda x: x[:, :6].sum(axis=1), bw.FixedDesign(x), bw.Normal(sd=1))
    lasso = Lasso(alpha=0.15, fit_intercept=False)

    def nonzero(rng, n):
        y = problem.truth(x)[:, None] + rng.standard_normal((len(x), n))
        return np.count_nonzero(Lasso(**lasso.get_params()).fit(x, y).coef_, axis=1)

    count = sims.estimate(nonzero, draws=4000, rng=1)
    assert 6 < count.value < 11
    assert_agrees(count.value, draws.degrees_of_freedom(problem, lasso), rtol=0.1, min_draws=2**11)


def test_the_lassos_df_is_its_count_on_a_correlated_design_too():
    rng = np.random.default_rng(0)
    design = bw.FixedDesign(rng.normal(size=(15, 5)) + rng.normal(size=(15, 1)))
    case = bw.Problem(lambda x: x[:, 0], design, bw.Normal(sd=1)), bw.Lasso(2, intercept=False)
    assert_same_mean(
        draws.degrees_of_freedom(*case), draws.nonzero(*case), atol=0.1, min_draws=2**14
    )


@pytest.mark.parametrize(
    ("x", "noise", "reason"),
    [
        ([[1, 1], [2, 3], [4, 4]], bw.Normal(sd=1), "columns 0 and 1 .* cosine of 0.93"),
        ([1, 2, 3], bw.Laplace(sd=1), "the noise is Laplace"),
        ([1, 2, 3], bw.Normal(sd=np.exp), "the sd depends on x"),
        ([1, 2, 3], bw.Normal(sd=1, correlation=bw.AR1(0.5)), "the errors are correlated"),
        (None, bw.Normal(sd=1), "the design is random"),
    ],
)
def test_elsewhere_theory_refuses_and_says_what_it_needs(x, noise, reason):
    design = bw.GaussianDesign(n=9, p=2) if x is None else bw.FixedDesign(x)
    problem = bw.Problem(lambda x: 0, design, noise)
    for quantity in (theory.training_error, theory.expected_df, theory.coefficient_moments):
        with pytest.raises(theory.NoClosedForm, match=f"columns are orthogonal.*Here {reason}"):
            quantity(problem, bw.Lasso(1))
    with pytest.raises(theory.NoClosedForm, match="BestSubset"):
        theory.decompose(problem, bw.BestSubset(1), design)
