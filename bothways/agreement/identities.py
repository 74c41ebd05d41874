"""Exact relations, compared to rounding error and with no statistics."""

import numpy as np
from numpy.typing import ArrayLike

from bothways.agreement.claims import each
from bothways.agreement.slips import likely_slip
from bothways.agreement.verdicts import joined
from bothways.results import Check, Estimate, Verdict
from bothways.spec import inputs

ROUNDING = 256 * float(np.finfo(float).eps)
"""The relative error allowed to a well-conditioned computation of many steps."""

LOOSEST = 1e-6
"""Agreement no closer than this does not show an identity."""

MAX_ENTRIES = 2**18


def check_identity(
    expected: ArrayLike,
    computed: ArrayLike,
    *,
    condition: ArrayLike = 1.0,
    scale: ArrayLike | None = None,
) -> Check:
    """Judge whether two numbers, or two arrays, are equal but for rounding.

    The tolerance is 256·ε·condition·max(|expected|, scale). ``condition`` is the condition number
    of the centred, scaled problem; where it allows a relative error above 10⁻⁶, the verdict is
    inconclusive. ``scale`` is the size of the terms that were summed, needed where they cancel.
    """
    exact, found = inputs.finite("expected", expected), inputs.finite("computed", computed)
    shape = found.shape
    if exact.shape not in ((), shape) or found.size == 0:
        raise ValueError(
            f"expected and computed must have one shape, not empty, but have {exact.shape} and "
            f"{shape}."
        )
    if found.size > MAX_ENTRIES:
        raise ValueError(
            f"An identity takes at most {MAX_ENTRIES:,} entries, not {found.size:,}. Compare their "
            "largest difference with 0, and give scale."
        )
    exact, found = each("expected", exact, shape), found.reshape(-1)
    if scale is None and ((exact == 0) & (found != 0)).any():
        raise ValueError(
            "An expected value of 0 says nothing of the size of rounding errors. Give scale, the "
            "size of the terms that cancel."
        )
    terms = each("scale", 0 if scale is None else scale, shape)
    # A singular problem's condition number is infinite, and no digit survives from 1 / ROUNDING on.
    conditions = each("condition", np.minimum(condition, 1 / ROUNDING), shape)
    if terms.min() < 0 or conditions.min() <= 0:
        raise ValueError("condition must be positive, and scale must not be negative.")
    allowed = ROUNDING * np.maximum(conditions, 1)
    tolerance = allowed * np.maximum(np.abs(exact), terms)
    rows = np.transpose([exact, found, tolerance, allowed]).tolist()
    return joined([_compared(*row) for row in rows], shape)


def _compared(expected: float, found: float, tolerance: float, allowed: float) -> Check:
    gap = abs(found - expected)
    finding = f"expected {expected:.15g} and computed {found:.15g}, which differ by {gap:.2g}"
    if allowed > LOOSEST:
        verdict = Verdict.INCONCLUSIVE
        why = (
            f"The problem is so ill-conditioned that rounding allows a relative error of "
            f"{allowed:.2g}. Centre and scale it, or compute in higher precision."
        )
    elif gap <= tolerance:
        verdict, why = Verdict.VERIFIED, f"Rounding allows {tolerance:.2g}."
    else:
        slip = likely_slip(expected, found, max(tolerance, 1e-9 * abs(found)))
        verdict, why = Verdict.REFUTED, f"Rounding allows only {tolerance:.2g}. {slip}".strip()
    reason = f"{verdict.capitalize()}: {finding}. {why}"
    estimate = Estimate(found, 0.0, found, found)
    return Check(verdict, reason, expected, tolerance, estimate, found, found, 0, "identity")
