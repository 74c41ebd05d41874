import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bothways import theory


@pytest.mark.slow
@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize(
    ("mean", "lam", "sd"),
    [(1, 1.5, 1), (-3, 1, 2), (0, 8, 1), (0.5, 0, 1), (1e8, 2, 1), (1e-3, 2e-3, 1e-3), (2, 2, 1)],
)
def test_thresholding_is_the_integral_of_its_rule(mean, lam, sd, hard):
    with mp.workdps(30):
        mu = mp.mpf(mean)

        def rule(z):
            y = mu + sd * z
            return 0 if abs(y) <= lam else y if hard else y - mp.sign(y) * lam

        kinks = [(side * lam - mu) / sd for side in (-1, 1)]
        edges = sorted({-20, -4, 0, 4, 20, *(kink for kink in kinks if abs(kink) < 20)})

        def average(function):
            return mp.quad(lambda z: function(z) * mp.npdf(z), edges, method="gauss-legendre")

        bias, risk = average(lambda z: rule(z) - mu), average(lambda z: (rule(z) - mu) ** 2)
        df, nonzero = average(lambda z: (rule(z) - mu) * z / sd), average(lambda z: rule(z) != 0)
    found = (theory.hard_threshold if hard else theory.soft_threshold)(mean, lam, sd)
    expected = [float(each) for each in (risk, bias, risk - bias**2, df, nonzero)]
    assert_allclose(list(vars(found).values()), expected, rtol=1e-10, atol=1e-25)


def test_without_noise_a_threshold_rule_is_its_own_value():
    assert theory.soft_threshold([-3, 0.5], 1, 0).bias.tolist() == [1, -0.5]
    assert theory.hard_threshold([-3, 0.5], 1, 0).risk.tolist() == [0, 0.25]


@pytest.mark.slow
@pytest.mark.parametrize("p", [3, 10, 5000])
@pytest.mark.parametrize("signal", [0, 10, 40, 21_000, 1e9])
def test_james_and_steins_risk_is_that_of_an_inverse_noncentral_chi_square(p, signal):
    with mp.workdps(30):
        # E 1/χ² is the integral of its moment generating function over the negative axis.
        def generating(t):
            return (1 + 2 * t) ** (-p / 2) * mp.exp(-signal * t / (1 + 2 * t))

        edges = [0, *(10**k / mp.mpf(p + signal) for k in range(4)), mp.inf]
        risk = 4 * float(p - (p - 2) ** 2 * mp.quad(generating, edges))
    mean = np.full(p, 2 * np.sqrt(signal / p))
    assert theory.james_stein_risk(mean, 2) == pytest.approx(risk, rel=1e-10)
