"""The usual mistakes in a formula, recognised from the number that it should have given."""

import math


def likely_slip(expected: float, found: float, error: float) -> str:
    """The ratio of ``found`` to ``expected``, and the slips that fit it to within ``error``."""
    if expected == 0 or abs(found) <= error:
        return ""
    ratio = f"The ratio is {found / expected:.4g}."
    # So rough a number would fit several slips by chance.
    if error > abs(found) / 4:
        return ratio
    candidates = {
        "a wrong sign": -expected,
        "a missing factor of 2": 2 * expected,
        "a factor of 2 too many": expected / 2,
        "a standard deviation where the variance belongs": expected * abs(expected),
        "a variance where the standard deviation belongs": math.sqrt(abs(expected)),
        "a ratio upside down": 1 / expected,
    }
    if expected < 0:
        candidates = {name: value for name, value in candidates.items() if "variance" not in name}
    slips = [
        name
        for name, value in candidates.items()
        if abs(value - found) <= error < abs(value - expected)
    ]
    if sizes := _sample_sizes((found - error) / expected, (found + error) / expected):
        slips.append(f"n and n − 1 mixed up, with n {sizes}")
    return f"{ratio} That fits {', or '.join(slips)}." if slips else ratio


def _sample_sizes(*ratios: float) -> str:
    """The n ≥ 3 for which n / (n − 1) or its inverse lies between the ratios, if they are few."""
    low, high = sorted(ratios)
    if low > 0 and high < 1:
        low, high = 1 / high, 1 / low
    if low <= 1 or math.isinf(high):
        return ""
    least, most = max(math.ceil(high / (high - 1)), 3), math.floor(low / (low - 1))
    if not least <= most <= 3 * least:
        return ""
    return f"= {least}" if least == most else f"from {least} to {most}"
