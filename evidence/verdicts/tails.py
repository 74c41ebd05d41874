"""How often the default interval misses the mean, at levels where misses can be counted."""

import numpy as np
from scipy.stats import binom, t

from bothways.checks.intervals import Asymptotic
from bothways.checks.quantity import Schedule
from bothways.moments import Moments
from bothways.runner import Stream, chunk_sizes
from evidence.verdicts.findings import Row, exceeds, unless
from evidence.verdicts.laws import Law

LEVELS = {"10⁻²": 1e-2, "10⁻³": 1e-3, "10⁻⁴": 1e-4}
FAR_LEVELS = {"10⁻²": 1e-2, "10⁻⁴": 1e-4, "10⁻⁹": 1e-9}


def simulated(law: Law, n: int, samples: int, stream: Stream) -> Row:
    """Misses over their nominal number, with the interval too low and too high."""
    rng = stream.generator()
    misses = np.zeros((len(LEVELS), 2), dtype=int)
    student = finite = 0
    for size in chunk_sizes(samples, 2**18 // n):
        moments = Moments.of(np.reshape(law.draw(rng, size * n), (size, n)).T)
        for row, level in enumerate(LEVELS.values()):
            low, high = _interval(moments, level)
            misses[row] += (high < law.mean).sum(), (low > law.mean).sum()
        finite += np.isfinite(high).sum()
        student += (moments.mean + t.isf(1e-4, n - 1) * moments.se < law.mean).sum()
    cells = {"draws": law.name, "n": n, "samples": samples, "finite": f"{finite / samples:.0%}"}
    promises = {}
    for (name, level), (below, above) in zip(LEVELS.items(), misses, strict=True):
        cells[name] = f"{below / samples / level:.2f}, {above / samples / level:.2f}"
        kept = not exceeds(max(below, above), samples, level)
        promises[f"{law.name}: each tail holds at {name}"] = kept
    cells["Student alone, 10⁻⁴"] = f"{student / samples / 1e-4:.2f}"
    return Row("The interval's tails, simulated", cells, unless(promises))


def summed(p: float, n: int) -> Row:
    """The same ratios with no simulation: a Bernoulli sample's moments follow from its count."""
    ones = np.arange(max(binom.ppf(1e-15, n, p), 1), binom.isf(1e-15, n, p) + 1)
    share, chance = ones / n, binom.pmf(ones, n, p)
    sums = (ones * (1 - share) ** power + (n - ones) * (-share) ** power for power in (2, 3, 4))
    moments = Moments(n, np.zeros_like(share), share, *sums)
    cells: dict[str, object] = {"draws": f"Bernoulli({p})", "n": n}
    promises = {}
    for name, level in FAR_LEVELS.items():
        low, high = _interval(moments, level)
        below, above = chance[high < p].sum() / level, chance[low > p].sum() / level
        cells[name] = f"{below:.2f}, {above:.2f}"
        promises[f"Bernoulli({p}): each tail holds at {name}"] = max(below, above) <= 1
    alone = moments.mean + t.isf(1e-9, n - 1) * moments.se < p
    cells["Student alone, 10⁻⁹"] = f"{chance[alone].sum() / 1e-9:.2f}"
    return Row("The interval's tails, summed exactly", cells, unless(promises))


def _interval(moments: Moments, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The product's interval, guard included, with ``level`` in each tail."""
    rule = Asymptotic(Schedule((moments.count,)), np.ones(1))
    return rule.interval(moments, np.empty(0), level / rule.schedule.level(1))
