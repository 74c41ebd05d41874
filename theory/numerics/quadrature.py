"""Integrals over one feature, to a controlled error.

``integral`` is adaptive Gauss–Lobatto quadrature. It must either reach its tolerance or raise,
because its result is reported as exact. SciPy's adaptive rules call the integrand for one point or
one panel at a time, and each call here costs a pass over the training rows. This rule evaluates all
the unfinished panels in one call.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre

from bothways.inputs import Array, Matrix, Vector

_TOLERANCE = 1e-10
"""The error aimed at, relative to the integral of the absolute value."""
_ROUGH_TOLERANCE = 1e-6
"""Accepted where halving stops paying, as when the function's own rounding shows."""
_ROUGH_AFTER_PANELS, _MAX_EXTRA_PANELS = 4000, 50_000
"""After adding this many panels the rough tolerance is accepted, and the integral refused."""

# Eight Gauss–Lobatto nodes and weights on [0, 1], exact to degree 13. The nodes include the ends,
# so a jump cannot hide between a panel's last node and its end, as it can with Gauss–Legendre. On
# [−1, 1] the inner nodes are the roots of P₇′, and the weights 2/(8·7·P₇²). The roots are real,
# but some NumPy releases give them a complex type.
_P7 = legendre.Legendre.basis(7)
_ROOTS = np.r_[-1, _P7.deriv().roots().real, 1]
_NODES, _WEIGHTS = (_ROOTS + 1) / 2, 1 / (56 * _P7(_ROOTS) ** 2)

GAUSS_NODES, GAUSS_WEIGHTS = legendre.leggauss(20)
"""The fixed rule on [−1, 1], for integrands that are known to be smooth."""


def integral(
    function: Callable[[Matrix], Matrix],
    edges: Vector,
    mass: float,
    breakpoints: Vector | tuple[()] = (),
    negligible: Callable[[Vector], Vector | float] = lambda _: 0.0,
) -> Vector:
    """∫function / ``mass``, from the first of ``edges`` to the last, shaped (c,).

    ``function`` takes points (m, 1) to values (m, c). The first panels lie between the ``edges``
    and the ``breakpoints``, which are the known jumps and kinks. ``negligible`` takes the sizes of
    the integrals, and gives the absolute errors that rounding leaves in them.

    A panel's error is estimated by how much halving it changes its integral. Each round halves the
    panels with more than an equal share of the allowed error, until the total is within it.
    """
    # Nodes are floats, which far from zero are too coarse for the full tolerance.
    ulp = np.spacing(np.abs(edges).max())
    tolerance = max(_TOLERANCE, 8 * ulp / np.ptp(edges))
    edges = np.unique(np.r_[edges, np.clip(breakpoints, edges[0], edges[-1])])

    def rule(panels: Matrix) -> Matrix:
        """From the ends of the panels (k, 2), the integral over each (k, c)."""
        low, high = panels[:, :1], panels[:, 1:]
        # Just inside the ends, a jump near one is seen, and a jump at one is not.
        margin = np.minimum(16 * ulp, (high - low) / 2)
        x = np.clip(low + (high - low) * _NODES, low + margin, high - margin)
        values = function(x.reshape(-1, 1)).reshape(*x.shape, -1)
        return (high - low) / mass * (_WEIGHTS @ values)

    def halved(panels: Matrix, whole: Matrix) -> tuple[Array, Array, Matrix]:
        """The ends of the halves (k, 2, 2), their integrals (k, 2, c) and the errors (k, c)."""
        middle = panels.mean(axis=1)
        halves = np.c_[panels[:, 0], middle, middle, panels[:, 1]].reshape(-1, 2, 2)
        parts = rule(halves.reshape(-1, 2)).reshape(len(panels), 2, -1)
        return halves, parts, np.abs(parts.sum(axis=1) - whole)

    panels = np.c_[edges[:-1], edges[1:]]
    halves, parts, errors = halved(panels, rule(panels))
    while tolerance <= _ROUGH_TOLERANCE:
        size, error = np.abs(parts).sum(axis=(0, 1)), errors.sum(axis=0)
        allowed, extra = tolerance * size + negligible(size), len(errors) - len(edges)
        split = (errors > allowed / len(errors)).any(axis=1)
        # A panel only a few floats wide cannot be halved again.
        split &= np.ptp(halves, axis=(1, 2)) > 16 * ulp
        if extra > _ROUGH_AFTER_PANELS or not split.any():
            allowed += _ROUGH_TOLERANCE * size
        if (error <= allowed).all():
            return parts.sum(axis=(0, 1))
        if extra > _MAX_EXTRA_PANELS or not split.any():
            break
        finer = halved(halves[split].reshape(-1, 2), parts[split].reshape(2 * split.sum(), -1))
        halves, parts, errors = (
            np.concatenate([old[~split], new])
            for old, new in zip((halves, parts, errors), finer, strict=True)
        )
    raise ValueError(
        "The average over the test design did not converge: the truth or the fit is singular or "
        "too rough there, or the interval too narrow for its distance from 0. Give points as at."
    )


def gauss_panels(edges: Vector) -> tuple[Matrix, Matrix]:
    """Gauss–Legendre nodes and weights, one row for each panel between ``edges``."""
    half = np.diff(edges)[:, None] / 2
    return edges[:-1, None] + half * (GAUSS_NODES + 1), half * GAUSS_WEIGHTS
