"""Quantiles, bounded by binomial counts at fixed edges, so that both promises are theorems.

The q-quantile lies above any point where the cdf is below q, and not above any point where the cdf
reaches q. So bounds on the cdf at some edges give bounds on the quantile, for any law. The counts
rise with the edges, and so a bound can be wrong only if the count at the last edge on that side of
the quantile is. The number of edges therefore needs no allowance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator

from bothways.checks import labels
from bothways.checks.draws import Draw, as_array, as_numbers, called
from bothways.checks.hints import MISTAKES
from bothways.checks.intervals import counts_for, reach
from bothways.checks.laws import arguments, bounds, values
from bothways.checks.quantity import FALSE_VERIFICATION, Options, Quantity
from bothways.checks.sequential import Setup
from bothways.checks.sources import as_draw
from bothways.checks.targets import Interval
from bothways.inputs import Indices, Matrix, Vector
from bothways.results import Check, Estimate
from bothways.runner import Seed

MAX_QUANTILES = 256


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
    setup = Setup.of(expected, draw := as_draw(draw), rng, **options)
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
        return draws.reshape(n, -1), arguments.float_type(array)

    pilot, dtype = setup.pilot(typed)
    pilot = np.broadcast_to(np.sort(pilot.T), (layout.size, len(pilot)))
    each = zip(pilot, levels, target.lower, target.upper, target.expected, strict=True)
    edges, cuts = zip(*(_edges(*one, dtype) for one in each), strict=True)
    noun = f"{levels[0]:g}-quantile" if len(set(levels)) == 1 else "quantile"
    # Only a wrong sign is hinted at, as a whole-numbered quantile would fit others by chance.
    fields = {
        "noun": noun,
        "mistakes": MISTAKES[:1],
        "levels": levels,
        "edges": edges,
        "cuts": cuts,
    }
    return setup.judge(Quantiles, lambda rng, n: typed(rng, n)[0], **fields)


@dataclass(frozen=True, kw_only=True)
class Quantiles(Quantity[Indices]):
    """The summary counts the draws up to each quantile's edges, which run from −∞ to ∞.

    A draw that is one of the law's values but for rounding counts as that value. So the draws up to
    an edge are those up to its entry in ``cuts``, which lies clear of such rounding.
    """

    levels: Vector
    edges: Sequence[Vector]
    cuts: Sequence[Vector]

    def summary(self, draws: Matrix, look: int) -> Indices:
        ordered = np.broadcast_to(np.sort(draws.T), (len(self.edges), len(draws)))
        pairs = zip(ordered, self.cuts, strict=True)
        return np.concatenate([column.searchsorted(cuts, "right") for column, cuts in pairs])

    def interval(self, summary: Indices, risk: float) -> Interval:
        return self._between(summary, self.schedule.level(risk))

    def estimate(self, summary: Indices) -> Estimate:
        low, high = self._between(summary, 0.025)
        value = np.array(
            [edges[upto.searchsorted(q * upto[-1])] for q, edges, upto in self._each(summary)]
        )
        return Estimate(value, (high - low) / (2 * 1.96), low, high)

    def needed(self, summary: Indices, distance: Vector, risk: float, miss: float) -> Vector:
        # The draws' own cdf, on both sides of the quantile, turns each distance into a chance.
        estimate, room = self.estimate(summary), []
        each = zip(self._each(summary), estimate.value, distance, strict=True)
        for (q, edges, upto), value, step in each:
            ends = [_before(value - step), value + step]
            below, above = np.interp(ends, edges[1:-1], upto[1:-1] / upto[-1])
            room.append(min(q - below, above - q))
        spread, rare = self.levels * (1 - self.levels), np.minimum(self.levels, 1 - self.levels)
        counted = counts_for(np.clip(room, 0, rare), spread, risk, miss)
        # The counts are too coarse to show the chance within a very short distance.
        scaled = (reach(risk, miss) * estimate.se / distance) ** 2 * summary[-1]
        unbounded = counts_for(rare / 2, spread, risk, miss)
        cases = [np.isinf(estimate.se), distance < 2 * estimate.se]
        return np.select(cases, [unbounded, scaled], counted)

    def obstacle(self, summary: Indices, index: int) -> tuple[str, str] | None:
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

    def _between(self, summary: Indices, level: float) -> Interval:
        """From just past the last edge where the cdf is surely below q, to the first surely not."""
        ends = []
        for q, edges, upto in self._each(summary):
            least, most = bounds.binomial_bounds(upto, upto[-1], level)
            short, reached = edges[1:][most[1:] < q], edges[:-1][least[:-1] >= q]
            after_short = -_before(-short[-1]) if len(short) else -np.inf
            ends.append((after_short, reached.min(initial=np.inf)))
        low, high = np.transpose(ends)
        return low, high

    def _each(self, summary: Indices) -> list[tuple[float, Vector, Indices]]:
        """Each quantile's level, its edges, and the counts up to them."""
        counts = np.split(summary, np.cumsum([len(edges) for edges in self.edges])[:-1])
        return list(zip(self.levels, self.edges, counts, strict=True))


def _before(x: Any) -> Any:
    """The float just below x."""
    with np.errstate(over="ignore"):
        return np.nextafter(x, -np.inf)


def _edges(
    pilot: Vector, q: float, lower: float, upper: float, expected: float, dtype: Any
) -> tuple[Vector, Vector]:
    """One quantile's edges, and their cuts, from the sorted pilot draws and the claim.

    A verdict turns on the counts at the ends of the tolerance, so those are always edges. The
    others only sharpen the estimate, and their numbers were chosen, not derived.
    """
    ends, n = np.array([end for end in (lower, upper, expected) if np.isfinite(end)]), len(pilot)
    points, counts = np.unique(np.r_[pilot, ends], return_counts=True)
    listed = values.Values.among(points, 1.0 * counts - np.isin(points, ends), dtype)
    # A value that is one of the claim's own numbers but for rounding is that number.
    points, ranks = listed.points.astype(float), listed.read(ends)[1]
    points[listed.order[ranks[ranks > 0] - 1]] = ends[ranks > 0]
    listed = replace(listed, points=points)
    # The order statistics within eight standard deviations of the quantile's rank are edges.
    reach = int(8 * np.sqrt(n * q * (1 - q))) + 16
    near = listed.read(pilot)[0][max(int(q * n) - reach, 0) : int(q * n) + reach]
    # So are even steps across the tolerance, and ever longer strides outwards from those draws.
    with np.errstate(over="ignore"):
        width = (near[-1] - near[0]) or abs(near[0]) or 1
        strides = width * np.expm1(np.arange(1, 120) ** 2 / 500)
        across = np.linspace(ends.min(), ends.max(), 65)
        spread = np.r_[across, near[0] - strides, near[-1] + strides]
    # A possible atom is pinned down by the float below it.
    atoms = np.r_[near[1:][near[1:] == near[:-1]], ends]
    edges = np.unique(np.r_[-np.inf, near, spread, atoms, _before(atoms), np.inf])
    return edges, listed.unmoved(edges)
