"""Default checks on cheap draws. As a script, it runs each one that is named on a line of input."""

import sys

import numpy as np
from scipy import stats

import bothways as bw

SEEDS = 4
"""The draws that a verdict takes vary with the seed, so a time is the mean over these many."""

SAMPLERS = {
    "NumPy": (
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.random(n),
    ),
    "SciPy": (
        lambda rng, n: stats.norm.rvs(size=n, random_state=rng),
        lambda rng, n: stats.uniform.rvs(size=n, random_state=rng),
    ),
}


def claims(normal, uniform):
    """Each claim's check, arguments and options."""

    def heads(rng, n):
        return uniform(rng, n) < 0.5

    return {
        "a mean": ("check", (0, normal), {"atol": 0.05}),
        "a variance": ("check_variance", (1, normal), {"rtol": 0.05}),
        "a chance to 0.05": ("check_probability", (0.5, heads), {"atol": 0.05}),
        "a chance to 0.002": ("check_probability", (0.5, heads), {"atol": 0.002}),
        "a bounded mean": ("check", (0.5, uniform), {"atol": 0.02, "bounds": (0, 1)}),
        "a ratio": ("check_ratio", (1, lambda rng, n: uniform(rng, (n, 2))), {"rtol": 0.02}),
        "a median": ("check_quantile", (0, normal), {"q": 0.5, "atol": 0.05}),
        "a law": ("check_distribution", (stats.norm(), normal), {}),
    }


LEVELS = np.arange(1, 10) / 10

CHECKS = {
    f"check {claim}, {library}": call
    for library, samplers in SAMPLERS.items()
    for claim, call in claims(*samplers).items()
} | {
    "check 500 means": (
        "check",
        (np.zeros(500), lambda rng, n: rng.normal(size=(n, 500))),
        {"atol": 0.2, "min_draws": 1024},
    ),
    "check 9 quantiles": (
        "check_quantile",
        (stats.norm.ppf(LEVELS), SAMPLERS["NumPy"][0]),
        {"q": LEVELS, "atol": 0.05},
    ),
}

if __name__ == "__main__":
    print(bw.__file__, flush=True)
    for line in sys.stdin:
        name, arguments, options = CHECKS[line.strip()]
        checks = [getattr(bw, name)(*arguments, rng=seed, **options) for seed in range(SEEDS)]
        print(sum(map(bool, checks)), flush=True)
