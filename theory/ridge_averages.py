"""Ridge without an intercept, averaged over n × p standard Gaussian designs.

The singular vectors of such a design are uniformly oriented, so every error depends on β only
through its norm, and is a sum over the squared singular values d². Their average law, the
spectrum, is exactly that of a real Wishart matrix, or in the limit Marchenko and Pastur's. Either
is held as a quadrature rule ``(values, mass)``, by which E Σ h(d²) = mass · h(values).
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import legendre

from bothways import inputs
from bothways.inputs import Array, Matrix, Vector
from bothways.results.decompositions import term_table
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.theory.numerics.quadrature import GAUSS_NODES, GAUSS_WEIGHTS, gauss_panels

if TYPE_CHECKING:
    from bothways.results.sections import Panel

MAX_SMALLER_SIDE = 1000
"""The exact law takes time in min(n, p)³."""
MAX_SIDE = 10**12
MIN_PENALTY = 1e-200
_TAIL_REACH = 8
"""A singular value lies this far past √n ± √p with probability below exp(−8²/2), or 10⁻¹⁴.

That is Theorem II.13 of Davidson and Szarek (2001).
"""

_CARDINAL = np.linalg.inv(legendre.legvander(GAUSS_NODES, len(GAUSS_NODES) - 1))
_BEFORE = legendre.legval(GAUSS_NODES, legendre.legint(_CARDINAL, lbnd=-1)) / GAUSS_WEIGHTS[:, None]
"""Entry (i, j) is the share of node i's weight in the integral up to node j of one panel."""


@dataclass(frozen=True, repr=False)
class RidgeRisk(Tabular):
    """The expected errors of a ridge fit.

    Attributes:
        excess: E‖β̂ − β‖², which is ``test_mse`` less the noise variance.
        test_mse: The mean squared error on a new standard Gaussian row.
        train_mse: The mean squared error on the training rows.
        df: The effective degrees of freedom.

    Example:
        >>> from bothways import theory
        >>> theory.ridge_risk(n=21, p=10, lam=0, coef_norm=1, noise_sd=1).excess
        1.0
    """

    excess: float
    test_mse: float
    train_mse: float
    df: float

    def to_frame(self) -> DataFrame:
        """One row."""
        return frame([asdict(self)])

    def panel(self) -> "Panel":
        """The errors side by side."""
        from bothways.results.panels import values_panel

        errors = {"Training error": self.train_mse, "Test error": self.test_mse}
        return values_panel(errors | {"Excess risk": self.excess}, "Mean squared error")

    def _table(self) -> TableText:
        return term_table(asdict(self))


@dataclass(frozen=True)
class SpectralSums:
    """Expected sums over the min(n, p) values d², where s = d²/(d² + λ) is the share kept."""

    kept: float  # Σ s
    kept_squared: float  # Σ s²
    lost_squared: float  # Σ (1 − s)²
    lost_signal: float  # Σ d²(1 − s)²
    noise_gain: float  # Σ d²/(d² + λ)²

    @classmethod
    def over(cls, values: Vector, mass: Vector, lam: float) -> "SpectralSums":
        damped = values + lam
        kept, lost = values / damped, lam / damped
        terms = kept, kept**2, lost**2, values * lost**2, kept / damped
        return cls(*(float(mass @ term) for term in terms))

    def risk(self, n: int, p: int, coef_norm: float, noise_sd: float) -> RidgeRisk:
        """Each of the p right singular vectors holds ‖β‖²/p of the signal on average.

        The p − min(n, p) of them with d = 0 lose all of it, and the n − min(n, p) directions
        outside the column space of x leave all their noise in the residuals.
        """
        signal, noise, count = coef_norm**2 / p, noise_sd**2, min(n, p)
        # Without noise there is no variance, even where the gain is infinite.
        excess = signal * (self.lost_squared + (p - count)) + (noise and noise * self.noise_gain)
        rss = signal * self.lost_signal + noise * (self.lost_squared + (n - count))
        return RidgeRisk(float(excess), float(excess + noise), float(rss / n), self.kept)


def ridge_risk(*, n: int, p: int, lam: float, coef_norm: float, noise_sd: float) -> RidgeRisk:
    """Ridge's errors, averaged over standard Gaussian designs. They are exact for any n and p.

    Args:
        n: The number of training rows.
        p: The number of features.
        lam: The penalty. With 0, the fit is least squares of smallest norm, whose test error is
            infinite for |n − p| ≤ 1.
        coef_norm: The length ‖β‖ of the true coefficients.
        noise_sd: The noise's standard deviation.

    Returns:
        The expected test error, training error and degrees of freedom.

    Notes:
        With a penalty, the means over the singular values are taken under the law of a real Wishart
        matrix, by de Bruijn's identity. That needs min(n, p) ≤ 1,000 and lam ≥ 10⁻²⁰⁰.
        ``ridge_risk_limit`` takes larger sizes.

    Example:
        >>> from bothways import theory
        >>> theory.ridge_risk(n=21, p=10, lam=0, coef_norm=1, noise_sd=1).test_mse
        2.0
    """
    n, p, lam = _validated(n, p, lam, coef_norm, noise_sd)
    if lam == 0:
        return unpenalised_sums(n, p, abs(n - p) - 1).risk(n, p, coef_norm, noise_sd)
    return SpectralSums.over(*RealWishart(n, p, lam).spectrum(), lam).risk(
        n, p, coef_norm, noise_sd
    )


def ridge_risk_limit(*, n: int, p: int, lam: float, coef_norm: float, noise_sd: float) -> RidgeRisk:
    """The Marchenko–Pastur approximation, exact as n and p grow with p/n and lam/n fixed.

    Args:
        n: The number of training rows.
        p: The number of features.
        lam: The penalty.
        coef_norm: The length ‖β‖ of the true coefficients.
        noise_sd: The noise's standard deviation.

    Returns:
        The limits of what ``ridge_risk`` gives.

    Example:
        >>> from bothways import theory
        >>> theory.ridge_risk_limit(n=2000, p=1000, lam=0, coef_norm=1, noise_sd=1).test_mse
        2.0
    """
    n, p, lam = _validated(n, p, lam, coef_norm, noise_sd)
    if lam == 0:
        return unpenalised_sums(n, p, abs(n - p)).risk(n, p, coef_norm, noise_sd)
    return SpectralSums.over(*marchenko_pastur(n, p, lam), lam).risk(n, p, coef_norm, noise_sd)


def best_ridge_penalty(*, n: int, p: int, coef_norm: float, noise_sd: float) -> float:
    """The penalty with the least test error, which minimises every singular value's term at once.

    Args:
        n: The number of training rows, which makes no difference.
        p: The number of features.
        coef_norm: The length ‖β‖ of the true coefficients.
        noise_sd: The noise's standard deviation σ.

    Returns:
        pσ²/‖β‖², which is infinite where there is no signal.

    Example:
        >>> from bothways import theory
        >>> theory.best_ridge_penalty(n=50, p=20, coef_norm=2, noise_sd=1)
        5.0
    """
    _validated(n, p, 0, coef_norm, noise_sd)
    return p * (noise_sd / coef_norm) ** 2 if coef_norm else np.inf


def unpenalised_sums(n: int, p: int, divisor: int) -> SpectralSums:
    """At λ = 0, where E Σ 1/d² = min(n, p) / ``divisor``.

    By the mean of an inverse Wishart matrix the divisor is |n − p| − 1, or |n − p| in the limit.
    """
    count = float(min(n, p))
    return SpectralSums(count, count, 0.0, 0.0, count / divisor if divisor > 0 else np.inf)


def _validated(
    n: int, p: int, lam: float, coef_norm: float, noise_sd: float
) -> tuple[int, int, float]:
    inputs.real("coef_norm", coef_norm, least=0)
    inputs.real("noise_sd", noise_sd, least=0)
    if 0 < (lam := inputs.real("lam", lam, least=0)) < MIN_PENALTY:
        raise ValueError(f"lam must be 0 or at least {MIN_PENALTY:g}, not {lam:g}.")
    n, p = (inputs.whole(name, size, least=1, most=MAX_SIDE) for name, size in (("n", n), ("p", p)))
    return n, p, lam


def marchenko_pastur(n: int, p: int, lam: float) -> tuple[Vector, Vector]:
    """The limiting law, with nodes fine enough near 0 for functions of d² + lam.

    Between the ends a, b = (√n ∓ √p)², the values have the intensity √((b − v)(v − a))/(2πv).
    Putting v = a + (b − a)·sin²(angle/2) removes the square roots at both ends.
    """
    gap, width = abs(n - p) / (np.sqrt(n) + np.sqrt(p)), 4 * np.sqrt(float(n) * p)
    edges = _graded(np.linspace(0, np.pi, 9), (gap or np.sqrt(lam)) / np.sqrt(width))
    angle, weights = (part.ravel() for part in gauss_panels(edges))
    values = gap**2 + width * np.sin(angle / 2) ** 2
    return values, (width * np.sin(angle)) ** 2 / (8 * np.pi * values) * weights


class RealWishart:
    """The exact law of the singular values s, by de Bruijn's identity (1955).

    Their joint density is a determinant of the functions φ_j(s), the Laguerre functions of order
    |n − p| at s². So E Π g(d²) is proportional to the Pfaffian of

        A_jk = ∬ sgn(t − s) g(s²) g(t²) φ_j(s) φ_k(t) ds dt,

    bordered by ∫gφ_j for an odd count. Putting g = 1 + εh, and expanding log Pf A = (log det A)/2
    in ε, gives the moments of Σ h(d²). All the integrals use one set of Gauss–Legendre panels,
    which are narrow enough for the oscillations of the last φ, and near 0 for ``lam``.
    """

    def __init__(self, n: int, p: int, lam: float) -> None:
        if (count := min(n, p)) > MAX_SMALLER_SIDE:
            raise ValueError(
                f"The exact ridge risk needs min(n, p) ≤ {MAX_SMALLER_SIDE:,}, not {count:,}. Use "
                "theory.ridge_risk_limit, the Marchenko–Pastur formula, which is close at this "
                "size."
            )
        _validated(n, p, lam, 0, 0)
        low = max(abs(np.sqrt(n) - np.sqrt(p)) - _TAIL_REACH, 0)
        high = np.sqrt(n) + np.sqrt(p) + _TAIL_REACH
        edges = np.linspace(low, high, int((high - low) * np.sqrt(count + 16) / 4) + 2)
        nodes, self._weights = gauss_panels(edges if low else _graded(edges, np.sqrt(lam)))
        self._values = nodes.ravel() ** 2
        self._phi = _laguerre_functions(count, abs(n - p), self._values)
        self._phi_mass = self._phi * self._weights.ravel()
        self._signed_phi = self._signed_integrals(self._phi)
        self._inverse = np.linalg.inv(self._pairing(1.0, self._signed_phi, border=1))

    def spectrum(self) -> tuple[Vector, Vector]:
        """E Σ h = tr(A⁻¹A′)/2, which is linear in h."""
        count = len(self._phi)
        partner = self._inverse[:count, :count] @ self._signed_phi
        partner += self._inverse[:count, count:].sum(axis=1, keepdims=True)
        return self._values, -np.einsum("jn,jn->n", self._phi_mass, partner)

    def variance_of_sum(self, function: Callable[[Vector], Vector]) -> float:
        """Var Σ h = E Σ h² + tr(A⁻¹A″) − tr (A⁻¹A′)²/2, where A is A + εA′ + ε²A″."""
        h = function(self._values)
        first = self._inverse @ (2 * self._pairing(h, self._signed_phi, border=0.5))
        second = self._pairing(h, self._signed_integrals(self._phi * h), border=0)
        pairs = np.sum(self._inverse * second.T) - np.sum(first * first.T) / 2
        return float(self.spectrum()[1] @ h**2 + pairs)

    def _signed_integrals(self, functions: Matrix) -> Matrix:
        """∫ sgn(t − s) f(t) dt at each node s, for each row f of ``functions``.

        That is the whole integral less twice the part before s. Within the panel of s, that part is
        the integral of the polynomial through the panel's nodes.
        """
        mass = functions.reshape(-1, *self._weights.shape) * self._weights
        panels = mass.sum(axis=2, keepdims=True)
        after = panels.sum(axis=1, keepdims=True) - 2 * (panels.cumsum(axis=1) - panels)
        signed = (mass.reshape(-1, len(_BEFORE)) @ (-2 * _BEFORE)).reshape(mass.shape)
        signed += after
        return signed.reshape(functions.shape)

    def _pairing(self, h: Array | float, partner: Matrix, border: float) -> Matrix:
        """The antisymmetric part of ∫ h φ_j partner_k, bordered if its size is odd."""
        weighted = self._phi_mass * h
        matrix = weighted @ partner.T
        matrix = (matrix - matrix.T) / 2
        if len(matrix) % 2 == 0:
            return matrix
        edge = border * weighted.sum(axis=1, keepdims=True)
        return np.block([[matrix, edge], [-edge.T, np.zeros((1, 1))]])


def _graded(edges: Vector, scale: float) -> Vector:
    """Edges from 0, with the first panel divided geometrically down to ``scale``."""
    steps = max(int(np.log(edges[1] / scale) / np.log(3)) + 2, 0)
    return np.r_[0, edges[1] * 3.0 ** np.arange(-steps, 0), edges[1:]]


def _laguerre_functions(count: int, order: int, x: Vector) -> Matrix:
    """x^(order/2)·exp(−x/2)·L_j(x) for j < count, orthogonal in x and of equal norm."""
    # The weight is taken relative to its peak at x = order, so that a large order costs no digits.
    if order:
        excess = (x - order) / order
        near = np.abs(excess) < 0.5
        log_ratio = np.where(near, np.log1p(excess * near), np.log(x) - np.log(order))
        log_size = order / 2 * (log_ratio - excess)
    else:
        log_size = -x / 2
    functions = np.empty((count, len(x)))
    previous, current = np.zeros_like(x), np.ones_like(x)
    scale = np.exp(log_size)
    for j in range(count):
        functions[j] = current * scale
        following = (2 * j + 1 + order - x) * current - np.sqrt(float(j) * (j + order)) * previous
        previous, current = current, following / np.sqrt((j + 1.0) * (j + 1 + order))
        # The weight underflows where the polynomial overflows, so their scale is kept as a log.
        # No eight steps can overflow.
        if j % 8 == 7:
            size = np.abs(previous) + np.abs(current)
            previous, current, log_size = previous / size, current / size, log_size + np.log(size)
            scale = np.exp(log_size)
    return functions
