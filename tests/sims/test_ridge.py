import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bothways as bw
from bothways import sims
from bothways.sims import ridge
from bothways.sims.sampling import random_rows
from tests.sims import twins

COEF = [2.0, -1.0, 0.5]


def one_slow_draw(rng, n, sizes, lam, responses, designs, x):
    """A separate fit for each design, response and size, on the numbers that the sweep draws."""
    model = bw.Ridge(lam, intercept=False)
    width, shared = max(*sizes, len(COEF)), min(sizes) - 1

    def normals(*shape):
        return rng.standard_normal(shape)

    test_x, inputs = normals(width, 4).T, [x]
    if x is None:
        first = normals(shared, n)
        inputs = [np.vstack([first, rest]).T for rest in normals(designs, width - shared, n)]
    noise, test_noise = 3 * normals(responses, n), 3 * normals(designs, responses, 4)
    slow = np.zeros((designs, responses, 3, len(sizes)))
    for design, k, index in np.ndindex(designs, responses, len(sizes)):
        rows, y = inputs[design][:, : sizes[index]], inputs[design][:, :3] @ COEF + noise[k]
        missed = test_x[:, :3] @ COEF + test_noise[design, k]
        missed -= twins.predict(model, rows, y, test_x[:, : sizes[index]])
        slow[design, k, :, index] = (
            np.mean(missed**2),
            np.mean((y - twins.predict(model, rows, y, rows)) ** 2),
            noise[k] @ twins.predict(model, rows, noise[k], rows) / 9,
        )
    return slow.mean(axis=(0, 1))


@given(
    st.integers(2, 8),
    st.lists(st.integers(1, 20), min_size=1, max_size=5),
    st.sampled_from([0, 1e-9, 1e-4, 0.05, 7, 500]),
    st.integers(1, 3),
    st.sampled_from([(False, 1), (False, 3), (True, 1)]),
)
def test_the_sweep_equals_a_separate_fit_at_each_size_on_the_same_draws(
    n, sizes, lam, responses, kind
):
    x = np.random.default_rng(1).normal(size=(n, 20)) if kind[0] else None
    options = {"n": n, "sizes": sizes, "lam": lam, "responses": responses, "designs": kind[1]}
    sweep = sims.ridge_sweep(**options, x=x, coef=COEF, noise_sd=3, test_rows=4)
    slow = one_slow_draw(np.random.default_rng(0), **options, x=x)
    assert_allclose(sweep(np.random.default_rng(0), 1)[0], slow, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    "change",
    [{}, {"designs": 3}, {"x": np.random.default_rng(1).normal(size=(6, 14))}],
    ids=["fresh", "several designs", "given"],
)
def test_draws_made_together_equal_those_of_separate_factorisations(change, monkeypatch):
    options = {"n": 6, "sizes": [3, 6, 9, 14], "lam": 0.1, "coef": COEF, "noise_sd": 1, **change}
    nested = sims.ridge_sweep(**options, responses=2)(np.random.default_rng(0), 4)
    monkeypatch.setattr(ridge, "MAX_CONDITION", 0)
    separate = sims.ridge_sweep(**options, responses=2)(np.random.default_rng(0), 4)
    assert_allclose(nested, separate, rtol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("designs", [1, 3])
@pytest.mark.parametrize(
    ("lam", "coef", "noise_sd"),
    [(0.02, 1, 1), (0.02, 9.9, 1), (0.02, 1e-30, 1e-30), (580, 0, 1e30), (1e7, 1, 1), (1, 1e9, 1)],
)
def test_single_precision_moves_no_mean_by_one_part_in_ten_thousand(
    lam, coef, noise_sd, designs, monkeypatch
):
    """At the limits of where it is used, and past them."""
    options = {"n": 100, "sizes": [60, 95, 100, 105, 120, 200], "designs": designs, "responses": 4}
    options |= {"lam": lam, "coef": [coef], "noise_sd": noise_sd}
    found = sims.ridge_sweep(**options)(np.random.default_rng(0), 60)
    monkeypatch.setattr(ridge, "MAX_SINGLE_CONDITION", 0)
    double = sims.ridge_sweep(**options)(np.random.default_rng(0), 60)
    assert np.array_equal(found, double) == (lam > 1000 or coef > 10)
    assert_allclose(found, double, rtol=2e-3)
    assert_allclose(found.mean(axis=0), double.mean(axis=0), rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"x": np.ones((3, 1))}, "at least 2 columns"), ({"sizes": [10**5]}, "at most")],
)
def test_a_bad_sweep_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        sims.ridge_sweep(**{"n": 3, "sizes": [2], "lam": 1, "coef": [1], "noise_sd": 1, **change})


def test_the_inputs_are_independent_standard_normals():
    design = bw.GaussianDesign(n=1, p=1)
    first, second = random_rows(design, np.random.default_rng(0), 2, 10**5)[..., 0]
    for values in (first, second, (first + second) / 2**0.5):
        assert stats.kstest(values, "norm").pvalue > 1e-4
    for one, other in ((first, second), (first[1:], first[:-1])):
        assert abs(stats.pearsonr(one**2, other**2).statistic) < 4 / 10**2.5


def test_a_draw_on_given_inputs_averages_its_responses():
    x = np.random.default_rng(0).normal(size=(12, 3))
    options = {"n": 12, "sizes": [3], "lam": 1, "coef": [1], "noise_sd": 1, "x": x}
    one, many = (
        sims.ridge_sweep(**options, responses=k)(np.random.default_rng(1), 2000) for k in (1, 9)
    )
    assert_allclose(many.mean(axis=0), one.mean(axis=0), rtol=0.07)
    assert_allclose(many.std(axis=0)[1:], one.std(axis=0)[1:] / 3, rtol=0.12)
