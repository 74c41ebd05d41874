"""The tolerance round a cdf, and bounds on the chances behind many counts at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri, xlogy

from bothways.checks.targets import Interval
from bothways.spec import inputs
from bothways.spec.inputs import Vector

RTOL, ATOL = 0.05, 1e-4

SHARE = 1 / 8
"""The share of the tolerance that the chance between two neighbouring edges may take."""

MAX_EDGES = 2**18


@dataclass(frozen=True)
class Band:
    """A chance u may be off by atol + rtol·min(u, 1 − u)."""

    rtol: float
    atol: float

    @classmethod
    def of(cls, rtol: Any, atol: Any, default: "Band | None" = None) -> "Band":
        """``rtol`` alone keeps the default ``atol``, and ``atol`` alone means no ``rtol``."""
        default = default or cls(RTOL, ATOL)
        if rtol is None and atol is None:
            return default
        band = cls(
            0 if rtol is None else inputs.real("rtol", rtol, least=0),
            default.atol if atol is None else inputs.real("atol", atol, least=0),
        )
        if band.atol == 0:
            raise ValueError(
                "A law needs atol above 0, as no number of draws shows a tail to a share of itself "
                "all the way out."
            )
        if band.rtol >= 1 or band.distance >= 1:
            raise ValueError(
                "The tolerance of a law is on chances, so this one would pass anything. Give rtol "
                "and atol well below 1."
            )
        if 2 * band.steps(0.5) > MAX_EDGES:
            raise ValueError(
                f"A law cannot be checked to rtol={band.rtol:g} and atol={band.atol:g}: it would "
                f"take over {MAX_EDGES:,} edges, and more draws than any budget. Widen them."
            )
        return band

    def __str__(self) -> str:
        return f"{100 * self.rtol:g}% + {self.atol:g}" if self.rtol else f"{self.atol:g}"

    def allowed(self, chance: Any) -> Any:
        return self.atol + self.rtol * np.minimum(chance, 1 - chance)

    @property
    def distance(self) -> float:
        """The total variation distance that is allowed: the tolerance of the widest event."""
        return self.atol + self.rtol / 2

    def steps(self, tail: Any) -> Any:
        """How many edges the chance ``tail`` takes, counted from its end."""
        growth = self.rtol * tail / self.atol
        return (np.log1p(growth) / self.rtol if self.rtol else tail / self.atol) / SHARE

    def scale(self, chance: Vector) -> Vector:
        """A cdf's values on a scale on which neighbouring edges may lie 1 apart."""
        tail = self.steps(np.minimum(chance, 1 - chance))
        return np.where(chance <= 0.5, tail, 2 * self.steps(0.5) - tail)


def chances_behind(events: Any, count: int, level: float) -> Interval:
    """Bounds on each chance that miss it at most ``level`` of the time, for any count.

    Zubkov and Serov (2013) bound the binomial cdf at k by the normal one at the signed root of
    2n·KL((k + 1)/n ‖ p). That gives Clopper and Pearson's bounds to within one event, and is far
    quicker for thousands of counts.
    """
    others, above = _highest(
        np.array([count - events, events]), count, ndtri(level) ** 2 / (2 * count)
    )
    return 1 - others, above


def margin(share: float, count: int, level: float) -> float:
    """How far beyond its share ``chances_behind`` can put a chance, if that is ``share`` at most.

    A relative entropy D allows a gap of √(D/2) by Pinsker's inequality, and one of √(2sD) + 2D
    from a share s, since KL(s ‖ p) ≥ (p − s)²/2max(p, s). Both bounds grow with s.
    """
    divergence, event = ndtri(level) ** 2 / (2 * count), 1 / count
    near_zero = np.sqrt(2 * (share + event) * divergence) + 2 * divergence
    return float(event + min(np.sqrt(divergence / 2), near_zero))


def _highest(events: Any, count: int, divergence: float) -> Any:
    """The p above (k + 1)/n at which the relative entropy reaches ``divergence``."""
    share = np.minimum(events + 1, count - 0.5) / count
    reach = np.minimum(
        np.sqrt(2 * share * divergence) + 2 * divergence, np.sqrt(2 * (1 - share) * divergence)
    )
    odds = logit(np.minimum(share + reach, 1 - 2.0**-53))
    entropy = xlogy(share, share) + xlogy(1 - share, 1 - share) - divergence
    # The function is convex in the log odds, so Newton's steps never leave the safe side.
    for _ in range(3):
        chance = expit(odds)
        odds -= (entropy + (1 - share) * odds - np.log(chance)) / (chance - share)
    return np.where(events + 1 < count, expit(odds), 1.0)
