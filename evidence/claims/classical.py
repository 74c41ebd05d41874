"""The zoo's verdicts, beside what three classical tests of fit catch.

Those tests see each coordinate's own law, the states after five steps of a kernel, and the rank of
θ in a posterior. For KS and AD a discrete law's draws are spread at random over their steps, and AD
rejects whenever the cdf is exactly 0 or 1 at a draw. χ² has 2n^0.4 cells of equal chance, or a
discrete law's own values, pooled where they are rare.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

from bothways import Verdict
from bothways.runner import Stream
from evidence.claims.zoo import Specimen
from evidence.verdicts.findings import Row, unless

LEVEL = 0.01
USUAL = 1000
LARGE_RUNS = 50
"""There is one run at our size for this many at the usual one."""

TESTS = ("KS", "AD", "χ²")


def compared(specimen: Specimen, runs: int, stream: Stream) -> Row:
    wrong, right = (specimen.check(bug, rng=stream.child(bug), jobs=1) for bug in (True, False))
    cells: dict[str, Any] = {"bug": specimen.slip, "verdict": wrong.verdict, "after": wrong.draws}
    cells["right twin"] = right.verdict
    rng = stream.child("classical").generator()
    sizes = {f"n = {USUAL:,}": (USUAL, runs), "our n": (wrong.draws, max(runs // LARGE_RUNS, 1))}
    for name, (n, times) in sizes.items():
        caught = [rejections(specimen.draw(True, rng, n), specimen.law, rng) for _ in range(times)]
        shares = " / ".join(f"{100 * share:.0f}" for share in np.mean(caught, axis=0))
        cells[f"% caught by {' / '.join(TESTS)}, {name}"] = shares
    promises = {
        f"{specimen.slip}: refuted": wrong.verdict is Verdict.REFUTED,
        f"{specimen.slip}: the right twin is verified": bool(right),
    }
    return Row("Sampler bugs", cells, unless(promises))


def rejections(draws: Any, law: Any, rng: Generator) -> Any:
    """Whether each test rejects any of the columns, which share the level."""
    columns = np.reshape(draws, (len(draws), -1)).T
    p_values = [_p_values(np.sort(column), law, rng) for column in columns]
    return np.min(p_values, axis=0) < LEVEL / len(columns)


def _p_values(ordered: Any, law: Any, rng: Generator) -> list[float]:
    """A discrete law's draws are spread evenly over their steps, as the first two tests need."""
    n, bins = len(ordered), round(2 * len(ordered) ** 0.4)
    if hasattr(law, "pmf"):
        values, at = np.unique(ordered, return_inverse=True)
        u = np.sort(law.cdf(values)[at] - rng.random(n) * law.pmf(values)[at])
        cuts = np.unique(
            law.ppf(np.arange(1, n // 5) / (n // 5)) if n <= USUAL else _values(law, n)
        )
        cuts = cuts[law.sf(cuts) > 0]
    else:
        u, cuts = law.cdf(ordered), law.ppf(np.arange(1, bins) / bins)
    counts = np.diff(ordered.searchsorted(cuts, "right"), prepend=0, append=n)
    chi2 = stats.chisquare(counts, n * np.diff(law.cdf(cuts), prepend=0, append=1)).pvalue
    steps = np.arange(n)
    distance = max((u - steps / n).max(), ((steps + 1) / n - u).max())
    with np.errstate(divide="ignore"):
        anderson = -n - np.mean((2 * steps + 1) * (np.log(u) + np.log1p(-u[::-1])))
    return [stats.kstwobign.sf(distance * n**0.5), _anderson_tail(anderson), chi2]


def _values(law: Any, n: int) -> Any:
    """Every value, but for the tails that should hold five draws."""
    return np.arange(law.ppf(5 / n), law.isf(5 / n))


def _anderson_tail(statistic: float) -> float:
    """The leading term of the limit's tail, which is within 4% of it at these levels."""
    return min(3**0.5 * stats.chi2.sf(2 * statistic, 1), 1)
