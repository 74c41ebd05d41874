"""Ridge without an intercept, averaged over standard Gaussian designs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from bothways.results.decompositions import term_table
from bothways.results.display import Tabular
from bothways.spec import inputs
from bothways.theory.wishart import RealWishart, Spectrum, marchenko_pastur

MAX_SMALLER_SIDE = 1000
MAX_SIDE = 10**12
MIN_PENALTY = 1e-200


@dataclass(frozen=True, repr=False)
class RidgeRisk(Tabular):
    """``excess`` is E‖β̂ − β‖², which is ``test_mse`` less the noise variance."""

    excess: float
    test_mse: float
    train_mse: float
    df: float

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        return term_table(asdict(self))


@dataclass(frozen=True)
class Sums:
    """Expected sums over the min(n, p) values d², where s = d²/(d² + λ) is the share kept."""

    kept: float  # Σ s
    kept_squared: float  # Σ s²
    lost_squared: float  # Σ (1 − s)²
    lost_signal: float  # Σ d²(1 − s)²
    noise_gain: float  # Σ d²/(d² + λ)²


def ridge_risk(*, n: int, p: int, lam: float, coef_norm: float, noise_sd: float) -> RidgeRisk:
    """Exact for any n and p. ``lam=0`` is minimum-norm least squares, infinite for |n − p| ≤ 1."""
    n, p, lam = _validated(n, p, lam, coef_norm, noise_sd)
    if lam == 0:
        return risk(n, p, unpenalised_sums(n, p, abs(n - p) - 1), coef_norm, noise_sd)
    return risk(n, p, sums(wishart(n, p, lam).spectrum(), lam), coef_norm, noise_sd)


def ridge_risk_limit(*, n: int, p: int, lam: float, coef_norm: float, noise_sd: float) -> RidgeRisk:
    """The Marchenko–Pastur approximation, exact as n and p grow with p/n and lam/n fixed."""
    n, p, lam = _validated(n, p, lam, coef_norm, noise_sd)
    if lam == 0:
        return risk(n, p, unpenalised_sums(n, p, abs(n - p)), coef_norm, noise_sd)
    return risk(n, p, sums(marchenko_pastur(n, p, lam), lam), coef_norm, noise_sd)


def best_ridge_penalty(*, n: int, p: int, coef_norm: float, noise_sd: float) -> float:
    """pσ²/‖β‖², whatever n is: it minimises the term of every singular value in the risk."""
    _validated(n, p, 0, coef_norm, noise_sd)
    return p * (noise_sd / coef_norm) ** 2 if coef_norm else np.inf


def risk(n: int, p: int, total: Sums, coef_norm: float, noise_sd: float) -> RidgeRisk:
    signal, noise, count = coef_norm**2 / p, noise_sd**2, min(n, p)
    excess = signal * (total.lost_squared + (p - count)) + (noise and noise * total.noise_gain)
    rss = signal * total.lost_signal + noise * (total.lost_squared + (n - count))
    return RidgeRisk(float(excess), float(excess + noise), float(rss / n), total.kept)


def sums(spectrum: Spectrum, lam: float) -> Sums:
    values, damped = spectrum.values, spectrum.values + lam
    kept, lost = values / damped, lam / damped
    terms = kept, kept**2, lost**2, values * lost**2, kept / damped
    return Sums(*(float(spectrum.mass @ term) for term in terms))


def unpenalised_sums(n: int, p: int, divisor: int) -> Sums:
    """At λ = 0, where E Σ 1/d² = min(n, p) / ``divisor``."""
    count = float(min(n, p))
    return Sums(count, count, 0.0, 0.0, count / divisor if divisor > 0 else np.inf)


def wishart(n: int, p: int, lam: float) -> RealWishart:
    if min(n, p) > MAX_SMALLER_SIDE:
        raise ValueError(
            f"The exact ridge risk needs min(n, p) ≤ {MAX_SMALLER_SIDE:,}, not {min(n, p):,}. Use "
            "theory.ridge_risk_limit, the Marchenko–Pastur formula, which is close at this size."
        )
    return RealWishart(n, p, _validated(n, p, lam, 0, 0)[2])


def _validated(
    n: int, p: int, lam: float, coef_norm: float, noise_sd: float
) -> tuple[int, int, float]:
    inputs.real("coef_norm", coef_norm, least=0)
    inputs.real("noise_sd", noise_sd, least=0)
    if 0 < (lam := inputs.real("lam", lam, least=0)) < MIN_PENALTY:
        raise ValueError(f"lam must be 0 or at least {MIN_PENALTY:g}, not {lam:g}.")
    n, p = (inputs.whole(name, size, least=1, most=MAX_SIDE) for name, size in (("n", n), ("p", p)))
    return n, p, lam
