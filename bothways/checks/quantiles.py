"""Quantiles, bounded by binomial counts at fixed edges, so that both promises are theorems.

The q-quantile lies above any point where the cdf is below q, and not above any point where the cdf
reaches q. So bounds on the cdf at some edges give bounds on the quantile, for any law. The counts
rise with the edges, and every edge has the same confidence sequence, whose prior is centred on q.
So a bound can be wrong only if the count at the last edge on that side of the quantile is, and the
number of edges needs no allowance.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, rel_entr

from bothways.checks import labels
from bothways.checks.draws import Draw, as_numbers, called
from bothways.checks.hints import MISTAKES
from bothways.checks.intervals import binomial_sequence, counts_for, reach
from bothways.checks.laws import arguments, values
from bothways.checks.quantity import MIN_DRAWS, Options, Quantity
from bothways.checks.sequential import Setup
from bothways.checks.sources import as_draw
from bothways.checks.targets import Interval
from bothways.inputs import Flags, Indices, Matrix, Vector
from bothways.results import Check, Estimate
from bothways.runner import Seed

MAX_QUANTILES = 256

PILOT_DRAWS = 64
"""The pilot only sharpens the estimate and shows the law's scale, so it can be short."""


def check_quantile(
    expected: Any, draw: Draw, q: Any, *, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge the q-quantile of the draws: the least x at which their cdf reaches q.

    Args:
        expected: The quantile, or a bound on it. The tolerance is in the units of the draws.
        draw: ``draw(rng, n)`` returns n independent draws, one for all the quantiles or one each.
            Stored draws may stand in its place.
        q: The level, strictly between 0 and 1: one value, or one for each quantile.
        rng: A seed or a NumPy ``Generator``.
        **options: The tolerances, budget and workers, as for ``check``.

    Returns:
        The verdict, with its reason and its estimate.

    Notes:
        Both promises are theorems, for any law. Where the cdf is flat at q, as at the median of a
        fair coin, no sample decides the quantile. The check is then inconclusive, and names a
        ``Between`` that holds.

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
        """The draws as floats, and as they came, whose dtypes say how they were rounded."""
        array = as_numbers(result := called(draw, rng, n), n)
        draws = labels.arranged(result, array, layout.axes).astype(float, copy=False)
        if draws.shape[1:] not in ((), (1,), layout.shape):
            raise ValueError(
                f"draw(rng, {n}) must return shape {(n,)} or {(n, *layout.shape)}, but returned "
                f"shape {draws.shape}."
            )
        return draws.reshape(n, -1), result

    schedule, generator = setup.schedule, setup.stream.child("pilot").generator()
    # Where the first look is late, a longer pilot costs little.
    count = schedule.pilot(min(max(schedule.first // 8, PILOT_DRAWS), MIN_DRAWS))
    pilot, result = typed(generator, count)
    dtypes = list(map(arguments.float_type, arguments.split(result, count, layout.axes)[0]))
    blur = np.array(list(map(partial(values.rounding, 0), np.abs(pilot).max(axis=0), dtypes)))
    # A claim within rounding of 0 may be about a law that crowds there. Only many draws show that.
    sizes, more = np.abs([target.lower, target.upper]), schedule.pilot(MIN_DRAWS) - len(pilot)
    crowded = (sizes > 0) & (sizes < 4 * blur)
    if crowded.any() and more > 0:
        pilot = np.vstack([pilot.copy(), typed(generator, more)[0]])
    pilot = np.broadcast_to(np.sort(pilot.T), (layout.size, len(pilot)))
    claims = levels, target.lower, target.upper, target.expected
    ragged = list(map(_edges, pilot, *claims, cycle(dtypes)))
    # Each row is made as long as the longest, by repeating its last edge, which is ∞.
    places = np.arange(max(len(edges) for edges, _ in ragged))
    edges, cuts = np.stack([np.take(pair, places, axis=1, mode="clip") for pair in ragged], axis=1)
    noun = f"{levels[0]:g}-quantile" if len(set(levels)) == 1 else "quantile"
    # Only a wrong sign is hinted at, as a whole-numbered quantile would fit others by chance.
    fields = {"noun": noun, "mistakes": MISTAKES[:1], "q": levels[:, None]}
    return setup.judge(Quantiles, lambda rng, n: typed(rng, n)[0], edges=edges, cuts=cuts, **fields)


@dataclass(frozen=True, kw_only=True)
class Quantiles(Quantity[Indices]):
    """The summary counts the draws up to the edges: a row from −∞ to ∞ for each level ``q``.

    A draw that is one of the law's values but for rounding counts as that value. So the draws up to
    an edge are those up to its entry in ``cuts``, which lies clear of such rounding.
    """

    q: Matrix
    edges: Matrix
    cuts: Matrix

    def summary(self, draws: Matrix, look: int) -> Indices:
        ordered = np.broadcast_to(np.sort(draws.T), (len(self.edges), len(draws)))
        pairs = zip(ordered, self.cuts, strict=True)
        return np.array([column.searchsorted(cuts, "right") for column, cuts in pairs])

    def interval(self, summary: Indices, risk: float) -> Interval:
        # The sequence rules out q where n·KL passes log(1/risk) and a regret, which lies from 0 to
        # 20 at any budget. So it need be worked out only at the few edges in between.
        n, q, share = summary[0, -1], self.q.repeat(len(summary.T), 1), summary / summary[0, -1]
        excess = n * (rel_entr(share, q) + rel_entr(1 - share, 1 - q)) + np.log(risk)
        shown, near = excess >= 20, (excess > 0) & (excess < 20)
        least, most = binomial_sequence(summary[near], n, q[near], risk)
        shown[near] = (most < q[near]) | (least >= q[near])
        return self._between(shown & (share < q), shown & (share > q))

    def estimate(self, summary: Indices) -> Estimate:
        """The order statistic, with the usual 95% interval for a sample of a fixed size."""
        q, above = self.q, summary[0, -1] - summary
        so_few, so_many = betainc(above, summary + 1, 1 - q), betainc(summary, above + 1, q)
        low, high = self._between((so_few < 0.025) & (above > 0), (so_many < 0.025) & (summary > 0))
        return Estimate(self.value(summary), (high - low) / (2 * 1.96), low, high)

    def value(self, summary: Indices) -> Vector:
        return np.where(summary >= self.q * summary[0, -1], self.edges, np.inf).min(axis=1)

    def shortfall(self, summary: Indices, interval: Interval) -> Matrix:
        """This goes by the counts at the target's ends, as the intervals may move only in jumps.

        About 4.5 standard errors of the count verify, and 7 refute.
        """
        n, q, ends = summary[0, -1], self.q[:, 0], [_before(self.target.lower), self.target.upper]
        below, above = (self._upto(summary, end) for end in ends)
        se, one_sided = np.sqrt(n * q * (1 - q)), np.isinf(ends)
        inside = np.where(one_sided, np.inf, [q * n - below, above - q * n]).min(axis=0) / se
        # The count is supposed to move by one standard error in the verdict's favour, but no
        # further than the middle of the target. Past 2, the growth is held to what would do there.
        half = np.where(one_sided.any(axis=0), np.inf, (np.sqrt(above - below) + 1) ** 2 / 2 / se)
        to_verify = np.minimum(4.5 / np.clip(1 + inside, 0.1, half), ((4.5 / half) ** 2).clip(2))
        return np.array([to_verify, 7 / np.maximum(1 - inside, 0.1)])

    def needed(self, summary: Indices, distance: Vector, risk: float, miss: float) -> Vector:
        # The draws' own cdf, on both sides of the quantile, turns each distance into a chance.
        n, q, estimate = summary[0, -1], self.q[:, 0], self.estimate(summary)
        ends = np.transpose([_before(estimate.value - distance), estimate.value + distance])
        each = zip(ends, self.edges, summary / n, np.isfinite(self.edges), strict=True)
        below, above = np.transpose([np.interp(at, x[k], cdf[k]) for at, x, cdf, k in each])
        spread, rare, room = q * (1 - q), np.minimum(q, 1 - q), np.minimum(q - below, above - q)
        counted = counts_for(np.clip(room, 0, rare), spread, risk, miss)
        # The counts are too coarse to show the chance within a very short distance.
        scaled = (reach(risk, miss) * estimate.se / distance) ** 2 * n
        unbounded = counts_for(rare / 2, spread, risk, miss)
        cases = [np.isinf(estimate.se), distance < 2 * estimate.se]
        return np.select(cases, [unbounded, scaled], counted)

    def obstacle(self, summary: Indices, index: int) -> tuple[str, str] | None:
        low, high = (end[index] + 0.0 for end in self.interval(summary, self.risk_of_verifying))
        if np.isinf([low, high]).any():
            return "Too few draws lie beyond the quantile to bound it:", "{remedy}."
        first, last = (self._upto(summary, end)[index] for end in (low, _before(high)))
        if low < high and first == last:
            return (
                f"The cdf stays at about {self.q[index, 0]:g} from {low:.6g} to {high:.6g}, so the "
                "quantile could be either.",
                f"Expect Between({low:.6g}, {high:.6g}), or check that chance itself.",
            )
        return None

    def _between(self, short: Flags, reached: Flags) -> Interval:
        """From just past the last edge where the cdf is ``short`` of q, to the first not."""
        last = np.where(short, self.edges, -np.inf).max(axis=1)
        first = np.where(reached, self.edges, np.inf).min(axis=1)
        return np.where(last > -np.inf, -_before(-last), last), first

    def _upto(self, summary: Indices, x: Any) -> Indices:
        """Each quantile's count at its last edge that is not past x."""
        return np.where(self.edges <= np.reshape(x, (-1, 1)), summary, 0).max(axis=1)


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
    # So are ever longer strides outwards from those draws. The draws go on only while the quantile
    # is a few standard errors from an end, so a ladder about each end resolves it at any count.
    with np.errstate(over="ignore", invalid="ignore"):
        width = (near[-1] - near[0]) or abs(near[0]) or 1
        strides = width * np.expm1(np.arange(1, 120) ** 2 / 500)
        least, most = np.log2([min(width, np.ptp(ends) or width), width])
        rungs = np.exp2(np.linspace(least - 11, most + 1, 96))
        ladder = np.add.outer(ends, np.r_[-rungs, rungs]).ravel()
        spread = np.r_[ladder, near[0] - strides, near[-1] + strides]
    # A possible atom is pinned down by the float below it.
    atoms = np.r_[near[1:][near[1:] == near[:-1]], ends]
    if values.are_integers(pilot):
        atoms = np.r_[atoms, near, np.rint(spread[np.isfinite(spread)])]
    edges = np.unique(
        np.r_[-np.inf, near, spread[~np.isnan(spread)], atoms, _before(atoms), np.inf]
    )
    return edges, listed.unmoved(edges)
