"""Quantiles, bounded by binomial counts at fixed edges, so that both promises are theorems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways.checks import labels
from bothways.checks.draws import Draw, as_array, as_numbers, called
from bothways.checks.laws.bands import chances_behind
from bothways.checks.laws.columns import SHORT
from bothways.checks.laws.values import Values
from bothways.checks.quantity import Options, Quantity
from bothways.checks.rules import counts_for
from bothways.checks.schedules import FALSE_VERIFICATION
from bothways.checks.setups import Setup
from bothways.checks.slips import SLIPS
from bothways.checks.targets import Interval
from bothways.results import Check, Estimate
from bothways.runner import Seed
from bothways.spec.inputs import Matrix, Vector

MAX_QUANTILES = 256

_SLIPS = SLIPS[:1]
"""A whole-numbered quantile would fit the other slips by chance."""


def check_quantile(
    expected: Any, draw: Draw, q: Any, *, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge the q-quantile of the draws: the least x at which their cdf reaches q.

    Args:
        expected: The quantile, or a bound on it. The tolerance is in the units of the draws.
        draw: ``draw(rng, n)`` returns n independent draws, one for all the quantiles or one each.
        q: The level, strictly between 0 and 1: one value, or one for each quantile.
        rng: A seed or a NumPy ``Generator``.
        **options: The tolerances, budget and workers, as for ``check``.

    Returns:
        The verdict, with its reason and its estimate.

    Example:
        >>> import bothways as bw
        >>> result = bw.check_quantile(1.645, lambda r, n: r.normal(size=n), 0.95, rtol=0.02, rng=0)
        >>> print(result.verdict)
        verified
    """
    setup = Setup.of(expected, draw, rng, **options)
    target, layout = setup.target, setup.target.layout
    if layout.size > MAX_QUANTILES:
        raise ValueError(f"A check takes at most {MAX_QUANTILES} quantiles, not {layout.size:,}.")
    levels = layout.each("q", q)
    layout.refuse((levels <= 0) | (levels >= 1), "q must lie strictly between 0 and 1{where}.")

    def typed(rng: Generator, n: int) -> tuple[Matrix, Any]:
        """The draws as floats, and the dtype that says how they were rounded."""
        array = as_array(result := called(draw, rng, n), n)
        draws = labels.arranged(result, as_numbers(array, n), layout.axes).astype(float, copy=False)
        if draws.shape[1:] not in ((), (1,), layout.shape):
            raise ValueError(
                f"draw(rng, {n}) must return shape {(n,)} or {(n, *layout.shape)}, but returned "
                f"shape {draws.shape}."
            )
        return draws.reshape(n, -1), array.dtype if array.dtype in SHORT else float

    pilot, dtype = setup.pilot(typed)
    pilot = np.broadcast_to(np.sort(pilot.T), (layout.size, len(pilot)))
    each = zip(pilot, levels, target.lower, target.upper, target.expected, strict=True)
    edges, cuts = zip(*(_edges(*one, dtype) for one in each), strict=True)
    noun = f"{levels[0]:g}-quantile" if len(set(levels)) == 1 else "quantile"
    fields = {"noun": noun, "slips": _SLIPS, "levels": levels, "edges": edges, "cuts": cuts}
    return setup.judge(Quantiles, lambda rng, n: typed(rng, n)[0], **fields)


@dataclass(frozen=True, kw_only=True)
class Quantiles(Quantity[NDArray[np.intp]]):
    """The summary counts the draws up to each quantile's edges, which run from −∞ to ∞.

    A draw that is one of the law's values but for rounding counts as that value. So the draws up to
    an edge are those up to its entry in ``cuts``, which lies clear of such rounding.
    """

    levels: Vector
    edges: Sequence[Vector]
    cuts: Sequence[Vector]

    def summary(self, draws: Matrix, look: int) -> NDArray[np.intp]:
        ordered = np.broadcast_to(np.sort(draws.T), (len(self.edges), len(draws)))
        pairs = zip(ordered, self.cuts, strict=True)
        return np.concatenate([column.searchsorted(cuts, "right") for column, cuts in pairs])

    def interval(self, summary: NDArray[np.intp], risk: float) -> Interval:
        return self._between(summary, self.schedule.level(risk))

    def estimate(self, summary: NDArray[np.intp]) -> Estimate:
        low, high = self._between(summary, 0.025)
        value = np.array(
            [edges[upto.searchsorted(q * upto[-1])] for q, edges, upto in self._each(summary)]
        )
        return Estimate(value, (high - low) / (2 * 1.96), low, high)

    def needed(
        self, summary: NDArray[np.intp], distance: Vector, risk: float, miss: float
    ) -> Vector:
        estimate, room = self.estimate(summary), []
        each = zip(self._each(summary), estimate.value, distance, strict=True)
        for (q, edges, upto), value, step in each:
            ends = [_before(value - step), value + step]
            below, above = np.interp(ends, edges[1:-1], upto[1:-1] / upto[-1])
            room.append(min(q - below, above - q))
        spread, rare = self.levels * (1 - self.levels), np.minimum(self.levels, 1 - self.levels)
        counted = counts_for(self.schedule, np.clip(room, 0, rare), spread, risk, miss)
        # The counts are too coarse to show the chance within a very short distance.
        scaled = (self.schedule.reach(risk, miss) * estimate.se / distance) ** 2 * summary[-1]
        unbounded = counts_for(self.schedule, rare / 2, spread, risk, miss)
        return np.where(
            np.isinf(estimate.se), unbounded, np.where(distance < 2 * estimate.se, scaled, counted)
        )

    def obstacle(self, summary: NDArray[np.intp], index: int) -> tuple[str, str] | None:
        low, high = (end[index] + 0.0 for end in self.interval(summary, FALSE_VERIFICATION))
        q, edges, upto = self._each(summary)[index]
        if np.isinf([low, high]).any():
            return "Too few draws lie beyond the quantile to bound it:", "{remedy}."
        first, last = upto[edges.searchsorted([low, _before(high)], "right") - 1]
        if low < high and first == last:
            return (
                f"The cdf stays at about {q:g} from {low:.6g} to {high:.6g}, so the quantile could "
                "be either.",
                f"Expect Between({low:.6g}, {high:.6g}), or check that chance itself.",
            )
        return None

    def _between(self, summary: NDArray[np.intp], level: float) -> Interval:
        """The quantile lies above an edge where the cdf is below q, and not above one where not."""
        ends = []
        for q, edges, upto in self._each(summary):
            least, most = chances_behind(upto, upto[-1], level)
            short, reached = edges[1:][most[1:] < q], edges[:-1][least[:-1] >= q]
            ends.append(
                (-_before(-short[-1]) if len(short) else -np.inf, reached.min(initial=np.inf))
            )
        low, high = np.transpose(ends)
        return low, high

    def _each(self, summary: NDArray[np.intp]) -> list[tuple[float, Vector, NDArray[np.intp]]]:
        counts = np.split(summary, np.cumsum([len(edges) for edges in self.edges])[:-1])
        return list(zip(self.levels, self.edges, counts, strict=True))


def _before(x: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.nextafter(x, -np.inf)


def _edges(
    pilot: Vector, q: float, lower: float, upper: float, expected: float, dtype: Any
) -> tuple[Vector, Vector]:
    """The target's ends, the pilot draws round the quantile, and ever longer strides beyond.

    The second array has their cuts.
    """
    ends, n = np.array([end for end in (lower, upper, expected) if np.isfinite(end)]), len(pilot)
    points, counts = np.unique(np.r_[pilot, ends], return_counts=True)
    values = Values.among(points, 1.0 * counts - np.isin(points, ends), dtype, discrete=False)
    # A value that is one of the claim's own numbers but for rounding is that number.
    points, ranks = values.points.astype(float), values.read(ends)[1]
    points[values.order[ranks[ranks > 0] - 1]] = ends[ranks > 0]
    values = replace(values, points=points)
    pilot = values.read(pilot)[0]
    reach = int(8 * np.sqrt(n * q * (1 - q))) + 16
    near = pilot[max(int(q * n) - reach, 0) : int(q * n) + reach]
    with np.errstate(over="ignore"):
        strides = ((near[-1] - near[0]) or abs(near[0]) or 1) * np.expm1(
            np.arange(1, 120) ** 2 / 500
        )
        spread = np.r_[
            np.linspace(ends.min(), ends.max(), 65), near[0] - strides, near[-1] + strides
        ]
    atoms = np.r_[near[1:][near[1:] == near[:-1]], ends]
    edges = np.unique(np.r_[-np.inf, near, spread, atoms, _before(atoms), np.inf])
    return edges, values.outward(edges)
