import json
from dataclasses import astuple

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bothways import theory
from bothways.theory.ridge_averages import RealWishart

SCALES = {"coef_norm": 1.5, "noise_sd": 0.7}
sizes = st.integers(1, 60)


@pytest.mark.slow
def test_ridge_risk_matches_the_reference_at_all_37_sizes(reference):
    exact = json.loads((reference / "exact.json").read_text())
    for p in range(40, 401, 10):
        risk = theory.ridge_risk(n=200, p=p, lam=1 / 20, coef_norm=20**0.5, noise_sd=1)
        expected = [exact[f"ridge/p={p}/{name}"] for name in ("test-mse", "train-mse", "df")]
        np.testing.assert_allclose([risk.excess + 1, risk.train_mse, risk.df], expected, rtol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("lam", [1e-20, 0.3, 1e20])
@pytest.mark.parametrize(("n", "p"), [(1, 1), (2, 1), (1, 3), (40, 1)])
def test_with_one_row_or_column_the_risk_is_a_chi_square_integral(n, p, lam):
    k, signal, noise = max(n, p), 1.5**2 / p, 0.7**2

    def mean(h):
        def integrand(t):
            return h(mp.exp(t)) * mp.exp(k / 2 * (t - mp.log(2)) - mp.exp(t) / 2)

        # The trapezoid rule in log d² converges geometrically.
        return float(sum(map(integrand, mp.arange(-120, 6, 0.125))) / 8 / mp.gamma(k / 2))

    excess = mean(lambda x: (signal * lam**2 + noise * x) / (x + lam) ** 2) + signal * (p - 1)
    rss = mean(lambda x: (signal * x + noise) * (lam / (x + lam)) ** 2) + noise * (n - 1)
    risk = theory.ridge_risk(n=n, p=p, lam=lam, **SCALES)
    expected = [excess, excess + noise, rss / n, mean(lambda x: x / (x + lam))]
    np.testing.assert_allclose(astuple(risk), expected, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "p"), [(2, 2), (3, 8), (7, 7), (50, 9), (201, 200), (420, 400), (10**9, 11), (30, 10**5)]
)
def test_the_wishart_law_has_its_known_moments(n, p):
    law = RealWishart(n, p, 1.0)
    values, mass = law.spectrum()
    moments = [mass @ values**power for power in range(3)]
    np.testing.assert_allclose(moments, [min(n, p), n * p, float(n * p) * (n + p + 1)], rtol=1e-10)
    mean = max(n, p)
    assert law.variance_of_sum(lambda x: x - mean) == pytest.approx(2 * n * p, rel=1e-8)


@pytest.mark.slow
@given(sizes, sizes)
def test_a_vanishing_penalty_gives_minimum_norm_least_squares(n, p):
    plain, small, tiny = (
        theory.ridge_risk(n=n, p=p, lam=lam, **SCALES) for lam in (0, 1e-30, 1e-60)
    )
    if abs(n - p) <= 1:
        assert plain.excess == np.inf
        assert tiny.excess > 1.5 * small.excess
    else:
        np.testing.assert_allclose(astuple(tiny), astuple(plain), rtol=1e-10, atol=1e-25)


def test_without_noise_minimum_norm_risk_is_the_unseen_signal():
    assert theory.ridge_risk(n=9, p=10, lam=0, coef_norm=2, noise_sd=0).excess == pytest.approx(0.4)


@pytest.mark.slow
@given(sizes, sizes)
def test_the_best_penalty_beats_its_neighbours(n, p):
    best = theory.best_ridge_penalty(n=n, p=p, **SCALES)
    risks = [theory.ridge_risk(n=n, p=p, lam=best * k, **SCALES).excess for k in (0.99, 1, 1.01)]
    assert np.argmin(risks) == 1


@pytest.mark.parametrize("lam", [1e-12, 0.05, 1e6])
@pytest.mark.parametrize(
    ("n", "p"), [(200, 40), (200, 199), (200, 200), (200, 400), (10**9, 10**9 + 1)]
)
@mp.workdps(60)
def test_the_limit_is_the_stieltjes_transform_of_marchenko_pastur(n, p, lam):
    def resolvent(z):
        b = n - p + z
        return (mp.sqrt(b**2 + 4 * p * z) - b) / (2 * z)

    z = mp.mpf(lam)
    first, second = resolvent(z), -mp.diff(resolvent, z)
    excess = 1.5**2 / p * z**2 * second + 0.7**2 * (first - z * second)
    limit = theory.ridge_risk_limit(n=n, p=p, lam=lam, **SCALES)
    np.testing.assert_allclose(
        [limit.excess, limit.df], [float(excess), float(p - z * first)], rtol=1e-9
    )


@pytest.mark.parametrize(("n", "p"), [(200, 100), (100, 200)])
def test_the_limit_is_continuous_at_no_penalty(n, p):
    plain, tiny = (theory.ridge_risk_limit(n=n, p=p, lam=lam, **SCALES) for lam in (0, 1e-14))
    np.testing.assert_allclose(astuple(tiny), astuple(plain), rtol=1e-10, atol=1e-20)


def test_the_limit_is_low_by_5_6_percent_just_below_the_peak():
    settings = {"n": 200, "p": 190, "lam": 1 / 20, "coef_norm": 20**0.5, "noise_sd": 1}
    ratio = theory.ridge_risk_limit(**settings).excess / theory.ridge_risk(**settings).excess
    assert round(1 - ratio, 3) == 0.056


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 5000, "p": 5000}, "ridge_risk_limit"),
        ({"lam": -1}, "lam must be at least 0"),
        ({"lam": 1e-300}, "lam must be 0 or"),
        ({"n": 0}, "n must be at least 1"),
        ({"noise_sd": np.nan}, "noise_sd must be finite"),
    ],
)
def test_ridge_risk_refuses_bad_or_oversized_input(change, message):
    with pytest.raises(ValueError, match=message):
        theory.ridge_risk(**{"n": 5, "p": 5, "lam": 1, **SCALES, **change})


def test_a_risks_figure_shows_its_three_errors_and_not_its_df():
    panel = theory.ridge_risk(n=21, p=10, lam=0, coef_norm=1, noise_sd=1).panel()
    shown = dict(zip(panel.x_ticks, panel.series[-1].y, strict=True))
    assert shown == pytest.approx({"Training error": 11 / 21, "Test error": 2, "Excess risk": 1})
