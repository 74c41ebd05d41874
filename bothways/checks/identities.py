"""Exact relations, compared to rounding error and with no statistics."""

from dataclasses import replace
from typing import Any

import numpy as np

from bothways import inputs
from bothways.checks import hints, labels, targets
from bothways.checks.reasons import joined
from bothways.checks.targets import Layout, claim_fields, middle
from bothways.results import Check, Estimate, Verdict

ROUNDING = 256 * float(np.finfo(float).eps)
"""The relative error allowed to a well-conditioned computation of many steps."""

MAX_ROUNDING = 1e-6
"""Agreement no closer than this does not show an identity."""

MAX_ENTRIES = 2**18


def check_identity(
    expected: Any, computed: Any, *, condition: Any = 1.0, scale: Any = None
) -> Check:
    """Judge whether two numbers, or two arrays, are equal but for rounding.

    The tolerance is 256·ε·condition·max(abs(expected), scale), where ε is 2.2·10⁻¹⁶. If
    either side is in a lower precision, ε is its own, but no error above 10⁻⁶ is verified.

    Args:
        expected: A number, an array, numbers by name, or a bound such as ``AtMost(1)``.
        computed: What another computation gave.
        condition: The condition number of the centred, scaled problem. Where it allows a relative
            error above 10⁻⁶, the verdict is inconclusive.
        scale: The size of the terms that were summed, which is needed where they cancel.

    Returns:
        The verdict, with its reason.

    Example:
        >>> import bothways as bw
        >>> result = bw.check_identity(0.3, 0.1 + 0.2)
        >>> print(result.verdict)
        verified
    """
    ends, axes = np.array(targets.ends(expected)), targets.axes(expected) or labels.axes(computed)
    found = labels.numbers("computed", computed, axes)
    sides, single = (labels.array(expected), labels.array(computed)), ends.ndim == 1
    if any(is_complex := [side.dtype.kind == "c" for side in sides]):
        ends = ends if is_complex[0] else inputs.real_parts(ends + 0j)
        found = found if is_complex[1] else inputs.real_parts(found + 0j)
        axes, single = labels.with_parts(axes, found.shape), ends.ndim == 2
    layout = Layout(found.shape, axes)
    if not (single or ends[0].shape == found.shape) or found.size == 0:
        raise ValueError(
            f"expected and computed must have one shape, not empty, but have {ends[0].shape} and "
            f"{found.shape}."
        )
    if found.size > MAX_ENTRIES:
        raise ValueError(
            f"An identity takes at most {MAX_ENTRIES:,} entries, not {found.size:,}. Compare their "
            "largest difference with 0, and give scale."
        )
    least, most, found = (np.full(layout.shape, part).reshape(-1) for part in (*ends, found))
    sizes = layout.sizes(np.clip(found, least, most))
    if scale is None and ((sizes == 0) & (found != 0)).any():
        raise ValueError(
            "An expected value of 0 says nothing of the size of rounding errors. Give scale, the "
            "size of the terms that cancel."
        )
    terms = layout.each("scale", 0 if scale is None else scale)
    # A singular problem's condition number is infinite, and no digit survives from 1 / ROUNDING on.
    conditions = layout.each("condition", np.minimum(labels.values(condition), 1 / ROUNDING))
    if terms.min() < 0 or conditions.min() <= 0:
        raise ValueError("condition must be positive, and scale must not be negative.")
    allowed = ROUNDING * np.maximum(conditions, 1)
    step = max(inputs.epsilon(side.dtype) for side in sides)
    coarse, sizes = allowed * step / inputs.epsilon(float), np.maximum(sizes, terms)
    tolerance, doubt = np.clip(MAX_ROUNDING, allowed, coarse) * sizes, coarse * sizes
    rows = np.array([least, most, middle(least, most), found, tolerance, doubt, allowed]).T.tolist()
    parts = [_compared(layout.name(index), row) for index, row in enumerate(rows)]
    return joined(parts, layout.shape)


def _compared(name: str, row: list[float]) -> Check:
    """One entry's verdict. A gap between ``tolerance`` and ``doubt`` may be low precision's."""
    least, most, expected, found, tolerance, doubt, allowed = row
    gap = max(least - found, found - most, 0)
    if allowed > MAX_ROUNDING:
        verdict = Verdict.INCONCLUSIVE
        why = (
            f"The problem is so ill-conditioned that rounding allows a relative error of "
            f"{allowed:.2g}. Centre and scale it, or compute in higher precision."
        )
    elif gap <= tolerance:
        verdict, why = Verdict.VERIFIED, f"Rounding allows {tolerance:.2g}."
    elif gap <= doubt:
        verdict = Verdict.INCONCLUSIVE
        why = f"Rounding in so low a precision allows {doubt:.2g}. Compute in double precision."
    else:
        verdict, why = Verdict.REFUTED, f"Rounding allows only {doubt:.2g}."
        if least == most:
            error = max(doubt, 1e-9 * abs(found))
            hint = hints.hint(hints.MISTAKES, expected, found, error)
            why = " ".join(filter(None, [why, hints.ratio(expected, found, error), hint]))
    gist = f"expected {expected:.15g} and computed {found:.15g}, which differ by {gap:.2g}"
    check = Check(
        verdict,
        f"{verdict.capitalize()}: {gist}. {why}",
        estimate=Estimate(found, 0.0, found, found),
        low=found,
        high=found,
        draws=0,
        kind="identity",
        quantity="identity",
        name=name,
        **claim_fields(least, most, expected, tolerance),
    )
    if least == most:
        return check
    bounded = f"expected {check.claimed}, and computed {found:.15g}"
    return replace(check, reason=check.reason.replace(gist, bounded))
