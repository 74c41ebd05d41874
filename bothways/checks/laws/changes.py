"""Naming the one change to a law that explains a refutation, if there is just one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import chdtrc, expit

from bothways.checks.laws.edges import stepped
from bothways.checks.laws.errors import Errors
from bothways.spec.inputs import Indices, Vector

FITS = 1e-3
"""A change explains the counts if their χ² under it has at least this p-value."""

_LEVELS = expit(np.linspace(-9, 9, 49))

Cdf = Callable[[Vector], Vector]


def one_change(errors: Errors, least: float, most: float) -> str:
    """A sentence, if just one of a shift, a scale and a missing tail explains all the edges."""
    fits = _Fits(errors)
    law, edges, found, cdf = fits.law, fits.edges, fits.found, fits.cdf
    if np.count_nonzero(np.diff(found)) < 5:
        return ""
    inner = np.flatnonzero((found > 0.01) & (found < 0.99))
    here = edges[inner[:: len(inner) // 200 + 1]]
    there = np.interp(np.interp(here, edges, found), cdf, edges)
    median, named = float(np.interp(0.5, cdf, edges)), []

    def scaled(centre: float, scale: float, x: Vector) -> Vector:
        return law(centre + (x - centre) / scale)

    with np.errstate(all="ignore"):
        if shift := fits.best(here - there, lambda shift, x: law(x - shift), unchanged=0):
            named.append(f"the law shifted by {shift:+g}")
        for centre, about in ((0.0, ""), (median, " about its median")):
            scales = (here - centre) / (there - centre)
            if scale := fits.best(scales[scales > 0], partial(scaled, centre), unchanged=1):
                named.append(f"the law scaled by {scale:g}{about}")
                break
        low, high = law(np.array([stepped(np.float64(least), -1), most]))
        lost = [bool(errors.count * tail > 20) for tail in (low, 1 - high)]
        cut = fits.holds(lambda x: np.clip((law(x) - low) / (high - low), 0, 1))
        clipped = fits.holds(lambda x: np.where(x < least, 0, np.where(x >= most, 1, law(x))))
    if any(lost) and (cut or clipped):
        sides = [f"below {least:.4g}"] * lost[0] + [f"above {most:.4g}"] * lost[1]
        named.append(f"the law with no tail {' or '.join(sides)}")
    return f"The draws fit {named[0]}." if len(named) == 1 else ""


@dataclass
class _Fits:
    """The share ``found`` up to each of the finite ``edges``, to set beside other cdfs."""

    errors: Errors

    def __post_init__(self) -> None:
        errors, finite = self.errors, slice(1, len(self.errors.grid.edges) - 1)
        self.edges = errors.grid.edges[finite].astype(float)
        self.found, self.cdf = errors.found[finite], errors.wanted[finite]
        # Of the edges round an atom only the last will do, as a change rounds them differently.
        self.fine = np.union1d(np.flatnonzero(~errors.grid.touching[finite]), [len(self.edges) - 1])

    def law(self, x: Vector) -> Vector:
        return np.interp(x, self.edges, self.cdf, left=0, right=1)

    def holds(self, cdf: Cdf) -> bool:
        """Whether the counts fit ``cdf``, in wide cells and in the narrowest."""
        tests = [self._chi2(cdf, cuts) for cuts in (self._wide, self.fine)]
        return all(freedom > 3 and chdtrc(freedom, misfit) >= FITS for freedom, misfit in tests)

    def best(
        self, sizes: Vector, changed: Callable[[float, Vector], Vector], unchanged: float
    ) -> float | None:
        """The roundest size of a change that fits about as well as any, unless that is none."""

        def misfit(size: float) -> float:
            freedom, statistic = self._chi2(partial(changed, size), self._wide)
            return statistic if freedom > 3 else np.inf

        if not len(sizes := sizes[np.isfinite(sizes)]):
            return None
        best = min(sizes.tolist(), key=misfit)
        rounder = [unchanged, *(float(f"{best:.{digits}g}") for digits in range(1, 7))]
        size = next((size for size in rounder if misfit(size) <= misfit(best) + 9), best)
        return size if size != unchanged and self.holds(partial(changed, size)) else None

    @cached_property
    def _wide(self) -> Indices:
        at = np.r_[tuple(each[self.fine].searchsorted(_LEVELS) for each in (self.found, self.cdf))]
        return self.fine[np.unique(at.clip(0, len(self.fine) - 1))]

    def _chi2(self, cdf: Cdf, cuts: Indices) -> tuple[float, float]:
        """The degrees of freedom and the statistic. Nearly empty cells count for little."""
        model = cdf(self.edges[cuts])
        # Far out the edges are too few to say what the law is between them.
        kept = np.minimum(model, 1 - model) >= self.errors.band.atol / 2
        counts, means = (
            np.diff(upto[kept], prepend=0, append=1).clip(0) * self.errors.count
            for upto in (self.found[cuts], model)
        )
        return (means / (means + 2)).sum(), ((counts - means) ** 2 / (means + 2)).sum()
