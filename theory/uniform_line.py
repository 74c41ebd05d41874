"""The two expectations behind the variance of a line fitted to uniform inputs."""

from functools import cache

import numpy as np
from numpy.polynomial import laguerre, legendre


@cache
def inverse_spread_moments(n: int) -> tuple[float, float]:
    """E[1/S] and E[x̄²/S], for S = Σ(x − x̄)² and n ≥ 2 inputs uniform on [−1, 1].

    Write x = c + r·z, where z has its extremes at ±1 and n − 2 uniform values between. The half
    range r is Beta(n − 1, 2), c is uniform on ±(1 − r), and z is independent of both. All that is
    singular is then in r, whose moments are known.
    """
    if n <= 3:
        return np.inf, np.inf
    inverse, mean_square = _pinned_moments(n)
    scale = inverse / ((n - 2) * (n - 3))
    return n * (n - 1) * scale, 2 * scale + mean_square


def _pinned_moments(n: int) -> tuple[float, float]:
    """E[1/S] and E[z̄²/S] for z.

    1/S = ∫exp(−tS) dt, and exp(−tS) = √(tn/π) ∫exp(−tΣ(z − u)²) du, in which the z are independent.
    """
    typical = 2 + (n - 2) / 3
    scaled_t, t_weights = laguerre.laggauss(40)
    z, z_weights = legendre.leggauss(80)
    t, step = scaled_t[:, None] / typical, 0.25
    u = np.arange(-16, 16 + step, step) / np.sqrt(t * n)
    tilted = np.exp(-t[..., None] * (z - u[..., None]) ** 2) * (z_weights / z_weights.sum())
    g = tilted.sum(axis=-1)
    mean, square = tilted @ z / g, tilted @ z**2 / g
    mass = np.exp((n - 2) * np.log(g) - 2 * t * (1 + u**2) + scaled_t[:, None])
    mass *= t_weights[:, None] / typical * step / np.sqrt(np.pi)
    sum_squared = (n - 2) * square + (n - 2) * (n - 3) * mean**2
    return float(mass.sum()), float(np.sum(mass * sum_squared) / n**2)
