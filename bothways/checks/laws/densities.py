"""Laws that are given by a density, which is integrated to a cdf before the check starts.

A wrong integral must never give a wrong verdict. It can go wrong in two ways.

*A panel is integrated badly.* Each has an estimate of its error, and is halved until that is tiny.
If the estimates do not add up to a small share of ``atol``, there is an error and no verdict.

*Mass is never seen.* No rule can find every narrow peak. But a density is not negative, so if what
was found adds up to 1, nothing was missed. Where it does not, or there is no such total to go by,
the density is also looked at wherever a long pilot run has a draw. That run all but surely meets
any peak to which the sampler gives a chance of ``atol``, and a lighter one cannot refute.

The draws only say where to look. The value of the integral does not depend on them.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import romb

from bothways import inputs
from bothways.checks.draws import Draw
from bothways.checks.laws import arguments
from bothways.checks.laws.arguments import Band, Density, KnownLaw
from bothways.checks.quantity import FALSE_REFUTATION
from bothways.checks.sampling import CHUNK_DRAWS
from bothways.checks.sequential import Setup
from bothways.checks.targets import Layout
from bothways.inputs import Flags, Matrix, Vector
from bothways.runner import chunk_sizes

PANEL_ERROR, TOTAL_ERROR, TOTAL_SLACK = 1e-6, 1 / 16, 1 / 4
"""Shares of ``atol``: the error that one panel aims at, the most for all of them together, and how
far the integral may be from 1. The last leaves room for a constant in single precision."""

MAX_SLACK = 1e-4
"""Whatever the tolerance, an integral that is further than this from 1 is a bug."""

# These limits keep the time and the memory moderate. They were chosen, not derived.
MAX_PILOT, MAX_PANELS, MAX_PEAKS, MAX_CLIMBS = 2**24, 2**18, 64, 24

NODES = np.linspace(0, 1, 17)
"""Romberg's rule takes a panel's two ends. So it sees any peak that an end has been put on, and any
jump, which Gauss's rules miss when it lies beyond their outermost node."""


def from_density(
    *,
    logpdf: Callable[[Any], Any] | None = None,
    pdf: Callable[[Any], Any] | None = None,
    support: tuple[Any, Any] = (-math.inf, math.inf),
    normalise: bool = False,
) -> Density:
    """Make a law of one continuous variable from its density.

    A check integrates it to well within the tolerance, and raises ``ValueError`` if it is negative
    or NaN, holds no mass, or does not integrate to 1.

    Args:
        logpdf: The log of the density, as a function of an array, a tensor or one number.
        pdf: The density itself, in place of ``logpdf``.
        support: The least and the greatest value, which may be infinite. The density is 0 beyond
            them, and may have a pole at either. A PyTorch distribution's method knows its own.
        normalise: Whether to divide the density by its integral, whatever that is.

    Returns:
        A law for ``check_distribution`` or ``assert_distribution``.

    Notes:
        Heavy tails, jumps, several modes, and poles at 0 or at an end of the support all work. A
        draw outside the support refutes. A function that wraps a PyTorch distribution's
        ``log_prob`` needs ``support``. The check raises ``ValueError`` in these cases.

        - The integral differs from 1 by more than atol/4 or 10⁻⁴. The error gives it, so correct
          the constant or give ``normalise=True``. A ``log_prob`` with large parameters in single
          precision is off by its rounding, so give such parameters as doubles.
        - The density is negative, or is NaN or infinite among the draws or beside its mass. Correct
          it, or narrow the support.
        - It has no mass in the support, or an infinite integral. Correct the support. A discrete
          law is given by its chances.
        - It cannot be integrated to atol/16. Compute it in double precision, or give a cdf.

        Romberg's rule integrates it on panels, and mass that floats cannot reach, at a pole or far
        out in a tail, comes from a fitted power law. If the total is not 1, and always with
        ``normalise=True``, 21 / atol further draws show where else to look. So a peak that the
        sampler does visit cannot get it wrongly refuted. A peak that it never visits is sought on a
        grid of 10,000 to 20,000 points, and ``logpdf`` shows it from further away than ``pdf``
        does. One that is narrow enough can still hide, and ``normalise=True`` then leaves it out of
        the law. So give the constant where you know it.

    Example:
        >>> import bothways as bw
        >>> law = bw.from_density(pdf=lambda x: 3 * x**2, support=(0, 1))
        >>> result = bw.check_distribution(law, lambda rng, n: rng.random(n) ** (1 / 3), rng=0)
        >>> print(result.verdict)
        verified
    """
    if (logpdf is None) == (pdf is None):
        raise TypeError("Give one of logpdf and pdf.")
    function: Any = pdf if logpdf is None else logpdf
    inputs.require_function("pdf" if logpdf is None else "logpdf", function, "x")
    ends = inputs.as_numpy(support)
    if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not ends[0] < ends[1]:
        raise ValueError(f"support must be two numbers (low, high) with low < high, not {support}.")
    low, high = arguments.support_of(function)
    low, high = max(float(ends[0]), low.max()), min(float(ends[1]), high.min())
    if low >= high:
        raise ValueError(f"The support {support} holds no mass: it lies outside the law's own.")
    return Density(function, pdf is None, (low, high), inputs.flag("normalise", normalise))


def integrated(
    laws: Sequence[KnownLaw | Density],
    pilot: Sequence[NDArray[Any]],
    band: Band,
    draw: Draw,
    layout: Layout,
    setup: Setup,
) -> list[KnownLaw]:
    """Each coordinate's law, with any density integrated."""
    long_pilot = cache(lambda required: _long_pilot(draw, layout, band, setup, required))

    def integral(density: Density, calls: Sequence[Sequence[NDArray[Any]]]) -> Integral:
        own = [call[at] for call in calls for at, law in enumerate(laws) if law is density]
        return Integral(density, np.concatenate(list(map(arguments.as_floats, own))), band.atol)

    @cache
    def known(density: Density) -> KnownLaw:
        slack = min(TOTAL_SLACK * band.atol, MAX_SLACK)
        if density.normalise or abs((found := integral(density, [pilot])).log_total) > slack:
            found = integral(density, [pilot, *long_pilot(density.normalise)])
        found.require_total(math.inf if density.normalise else slack)
        return KnownLaw(found.cdf, found.sf, pdf=found.pdf)

    return [known(law) if isinstance(law, Density) else law for law in laws]


def _long_pilot(
    draw: Draw, layout: Layout, band: Band, setup: Setup, required: bool
) -> list[list[NDArray[Any]]]:
    """Calls that miss an event of chance ``atol`` as seldom as a right law may be refuted.

    Fewer stored rows will do, as they are the very ones that decide. A copy of their source leaves
    them unused. If the run is not ``required``, a short one risks only an error, and no verdict.
    """
    wanted = math.ceil(-math.log(FALSE_REFUTATION) / band.atol)
    unused = [each.count - each.used for each in setup.schedule.stored]
    count = min(wanted, MAX_PILOT, *(unused or [setup.schedule.last]))
    if required and count < min([wanted, *unused]):
        raise ValueError(
            f"With normalise=True and atol={band.atol:g}, it takes {wanted:,} draws to be sure of "
            f"finding the density's mass, and only {count:,} are allowed. Raise atol"
            f"{' or max_draws' * (wanted <= MAX_PILOT)}."
        )
    source, rng = copy.copy(draw), setup.stream.child("mass").generator()
    return [arguments.columns_of(source, layout, rng, n) for n in chunk_sizes(count, CHUNK_DRAWS)]


class End(NamedTuple):
    """The last stretch before an end of the support, which floats cannot resolve or cannot reach.

    It runs from ``inner`` to ``outer``, and its mass is taken to be a power of the distance from
    ``origin``, as that of a pole or of a heavy tail is. The last float below 1 holds 3% of
    Beta(1, 0.1), so no sum over floats would do.
    """

    outer: float
    inner: float
    origin: float
    power: float
    mass: float
    error: float

    def beyond(self, x: Vector) -> Vector:
        """The mass from each x of the stretch out to its end."""
        return self.mass * np.abs((x - self.origin) / (self.inner - self.origin)) ** self.power


class Integral:
    """A density's ``masses`` on the panels between sorted ``edges``, in units of exp(``shift``).

    The support is cut at 0, where floats crowd and formulas fail. The first and the last panel on
    each side of the cut are ``ends``.
    """

    @np.errstate(all="ignore")
    def __init__(self, density: Density, draws: Vector, atol: float) -> None:
        self.density, self.atol, (low, high) = density, atol, density.support
        draws = np.sort(draws[(low < draws) & (draws < high)]).astype(float)
        fallback = np.clip(0.5, np.nextafter(low, high), np.nextafter(high, low))
        self.centre = draws[len(draws) // 2] if len(draws) else fallback
        self.function = arguments.taking_arrays(density.function, self.centre)
        self.dtype = np.promote_types(self._raw(np.array([self.centre])).dtype, np.float32)
        cuts = [low, 0.0, high] if low < 0 < high else [low, high]
        outer = np.repeat(cuts, 2)[1:-1]
        self.inner = np.array([self._inner(end, (-1) ** at) for at, end in enumerate(outer)])
        if not (np.diff(self.inner) > 0).all():
            raise ValueError(f"Floats cannot resolve the support {density.support}. Rescale it.")
        edges = self._survey(draws)
        self.ends = [self._audited(end, draws) for end in map(self._end, outer, self.inner)]
        rest = [[*sorted([end.outer, end.inner]), end.mass, end.error] for end in self.ends]
        panels = np.hstack([self._refined(edges), np.transpose(rest)])
        left, _, self.masses, self.errors = panels[:, panels[0].argsort()]
        self.edges, self.total = np.r_[left, high], self.masses.sum()
        self.log_total = np.log(self.total) + self.shift

    def require_total(self, slack: float) -> None:
        """Refuse an integral that is 0, infinite, unsure, or further than ``slack`` from 1."""
        span = "({:g}, {:g})".format(*self.density.support)
        if self.total == 0:
            raise ValueError(
                f"The support {span} holds no mass: the density is 0 wherever it was looked at. A "
                "discrete law has no density, and is given by its chances."
            )
        worst = self.edges[(at := self.errors.argmax()) : at + 2]
        where = f"x = {worst[np.abs(worst).argmax()]:.6g}"
        if not np.isfinite(self.total):
            raise ValueError(f"The density's integral over {span} is infinite, near {where}.")
        if not self.errors.sum() <= TOTAL_ERROR * self.atol * self.total:
            raise ValueError(
                f"The density cannot be integrated to within atol={self.atol:g}, and least well "
                f"near {where}. It is too rough, noisy or narrow, or has a pole that is neither "
                "at 0 nor at an end. Compute it in double precision, or give a cdf."
            )
        if abs(log := self.log_total) > slack:
            total = f"{math.exp(log):.8g}" if abs(log) < 700 else f"exp({log:.8g})"
            unseen = ", unless it has a narrow peak that no draw came near" * bool(log < 0)
            raise ValueError(
                f"The density integrates to {total} over {span}, and not to 1{unseen}. Correct it "
                "or its support, or give normalise=True."
            )

    def pdf(self, x: Vector) -> Vector:
        low, high = self.density.support
        values, inside = np.zeros(len(x)), (low < x) & (x < high)
        values[inside] = self._scaled(x[inside].astype(float)) / self.total
        return values

    def cdf(self, x: Vector) -> Vector:
        return self._tail(x, 0, np.r_[0, self.masses.cumsum()[:-1]])

    def sf(self, x: Vector) -> Vector:
        return self._tail(x, 1, np.r_[self.masses[::-1].cumsum()[-2::-1], 0])

    @np.errstate(all="ignore")
    def _tail(self, x: Vector, side: int, outside: Vector) -> Vector:
        """The chance below each x, or above it if ``side`` is 1, from the mass ``outside`` panels.

        Each tail is summed from its own end, to keep its digits.
        """
        x = x.astype(float).clip(*self.density.support)
        at = self.edges[1:-1].searchsorted(x, "right")
        start, part, plain = self.edges[at + side], np.empty(len(x)), np.ones(len(x), bool)
        for end in self.ends:
            here = self.edges[at] == min(end.outer, end.inner)
            beyond = end.beyond(x[here])
            part[here] = np.where(start[here] == end.outer, beyond, end.mass - beyond)
            plain &= ~here
        part[plain] = self._panels(*np.sort([start[plain], x[plain]], axis=0))[2]
        return np.minimum((outside[at] + part.clip(0, self.masses[at])) / self.total, 1)

    # Finding the mass

    def _survey(self, draws: Vector) -> Vector:
        """The first panels' edges: some of many points, and all at which the density turns."""
        x, logs = self._scan(draws)
        found = [self.inner, x[::16]]
        # Each sharp peak is climbed. A log density shows the way even from far out in its tail.
        for _ in range(MAX_CLIMBS):
            left, right = logs[1:-1] - logs[:-2], logs[1:-1] - logs[2:]
            peaks = 1 + np.flatnonzero((left > 0) & (right >= 0) & (left + right > 1))
            peaks = peaks[np.argsort(-logs[peaks], kind="stable")[:MAX_PEAKS]]
            between = x[peaks - 1, None] + (x[peaks + 1] - x[peaks - 1])[:, None] * NODES[1:-1]
            if not len(new := np.setdiff1d(self._within(between.ravel()), x)):
                break
            places = x.searchsorted(new)
            x, logs = np.insert(x, places, new), np.insert(logs, places, self._log(new))
            found.append(new)
        self.shift = np.nan_to_num(np.max(logs + np.log(np.gradient(x))), neginf=0)
        rises = np.nan_to_num(np.diff(logs)).clip(-1, 1)
        turns = (rises[:-1] * rises[1:] <= 0) & (np.abs(np.diff(rises)) > 1e-3)
        return np.unique(np.concatenate([*found, x[1:-1][turns]]))

    def _scan(self, draws: Vector) -> tuple[Vector, Vector]:
        """The draws, and points at every distance from them, from 0 and from the support's ends.

        It returns those points with the log density at each, and refuses what is no density.
        """
        spread = np.median(np.abs(draws - self.centre)) if len(draws) else 0
        near = np.log2(spread or 1) + np.arange(-16, 24, 1 / 64)
        distances = 2 ** np.r_[near, np.arange(-512, 512, 1 / 4)]
        origins = np.unique([0, self.centre, *self.density.support])
        around = origins[:, None] + np.r_[distances, -distances]
        even = np.linspace(*self.density.support, 2**12)
        x = self._within(np.r_[self.inner, draws, around.ravel(), even])
        raw = self._raw(x).astype(float)
        logs = raw if self.density.logarithmic else np.log(np.abs(raw))
        undefined, cells = ~(logs < np.inf), logs + np.log(np.gradient(x))
        heavy = cells > cells[~undefined].max(initial=-np.inf) + np.log(PANEL_ERROR * self.atol)
        # A formula may fail at single points, as sin(x)/x does, or overflow where nothing is left
        # of the density. Any other failure may hide mass.
        stretch = undefined & _beside(undefined)
        faulty = stretch & (_beside(heavy & ~undefined) | np.isin(x, draws) | undefined.all())
        faulty |= heavy & (raw < 0) & (not self.density.logarithmic)
        if faulty.any():
            at = np.where(faulty, np.abs(x - self.centre), np.inf).argmin()
            value = "NaN" if np.isnan(raw[at]) else f"{raw[at]:.6g}"
            raise ValueError(
                f"A density cannot be negative, infinite or NaN, but "
                f"{'log' * self.density.logarithmic}pdf gives {value} at x = {x[at]:.6g}. Correct "
                "it, or give a support that leaves out where it does not apply."
            )
        return x, np.where(undefined, -np.inf, logs)

    def _within(self, x: Vector) -> Vector:
        """Those points that lie in no ``End``, sorted, as the density's own floats."""
        x = np.unique(x.astype(self.dtype)).astype(float)
        return x[(self.inner.searchsorted(x) % 2 == 1) | np.isin(x, self.inner)]

    # Integrating

    def _refined(self, edges: Vector) -> Matrix:
        """The ``_panels`` between these edges, halved until each one's error is tiny."""
        across_zero = (edges[:-1] < 0) & (edges[1:] > 0)
        panels = self._panels(edges[:-1][~across_zero], edges[1:][~across_zero])
        while panels.shape[1] < MAX_PANELS:
            left, right, masses, errors = panels
            middle = left / 2 + right / 2
            rough = errors > PANEL_ERROR * self.atol * masses.sum()
            # Where the floats give out, nothing is known of the mass between them.
            coarse = right - left < len(NODES) * np.spacing(np.abs(middle))
            if not (split := rough & ~coarse).any():
                panels[3] = np.where(rough, np.maximum(errors, masses), errors)
                break
            halves = np.r_[left[split], middle[split]], np.r_[middle[split], right[split]]
            panels = np.hstack([panels[:, ~split], self._panels(*halves)])
        return panels

    def _panels(self, left: Vector, right: Vector) -> Matrix:
        """Four rows: the panels' two ends, their masses, and what half of the nodes would miss."""
        x = left[:, None] + (right - left)[:, None] * NODES
        values = self._scaled(x.ravel()).reshape(x.shape)
        fine, rough = romb(values, NODES[1]), romb(values[:, ::2], NODES[2])
        return np.array([left, right, fine * (right - left), abs(fine - rough) * (right - left)])

    def _inner(self, end: float, inwards: int) -> float:
        """Where an ``End`` begins: so near 0 or so far out that x² is still a float, or else where
        the distance from the end has lost 70% of its digits."""
        kind = np.finfo(self.dtype)
        far = 2.0 ** (kind.maxexp // 2 - 8)
        if math.isinf(end):
            return -inwards * far
        return end + inwards * 2 ** np.ceil(np.log2(max(kind.eps**0.7 * abs(end), 1 / far)))

    def _end(self, outer: float, inner: float) -> End:
        """Fit the power to the density at three distances. Its change estimates the error."""
        origin, direction = (0.0, -1) if math.isinf(outer) else (outer, 1)
        # Longer strides suffer less from the density's rounding, but only 0 has the room for them.
        ratio = 4.0 if origin else 256.0
        offsets = (inner - origin) * ratio ** (direction * np.arange(3))
        # If the mass is C·t^a, the density times t is a·C·t^a.
        weights = np.abs(offsets) * self._scaled(origin + offsets)
        power, next_power = np.diff(np.log(weights)) / math.log(ratio)
        if weights[0] < 1e-100 or (weights[0] < PANEL_ERROR * self.atol and not weights.all()):
            return End(outer, inner, origin, direction, 0, 0)
        if not power > 1e-9:
            return End(outer, inner, origin, direction, np.inf, np.inf)
        mass, drift = weights[0] / power, abs(next_power - power) / math.log(ratio)
        return End(outer, inner, origin, direction * power, mass, mass * drift / power**2)

    def _audited(self, end: End, draws: Vector) -> End:
        """The end, with any peak that a draw in it shows counted as error."""
        x, (low, high) = draws.astype(self.dtype).astype(float), sorted([end.outer, end.inner])
        x = x[(low < x) & (x < high)]
        weights = np.abs(x - end.origin) * self._scaled(x)
        unexplained = weights[weights > 8 * abs(end.power) * end.beyond(x)]
        return end._replace(error=end.error + unexplained.max(initial=0))

    def _scaled(self, x: Vector) -> Vector:
        with np.errstate(all="ignore"):
            return np.exp(self._log(x) - self.shift)

    def _log(self, x: Vector) -> Vector:
        """The log density, which is −∞ where the formula fails. ``_scan`` has allowed for that."""
        logs = self._raw(x).astype(float)
        logs = logs if self.density.logarithmic else np.log(logs)
        return np.where(logs < np.inf, logs, -np.inf)

    def _raw(self, x: Vector) -> Vector:
        """The user's function. JAX compiles it for each length, so lengths are powers of 4."""
        if not len(x):
            return x
        padded = np.resize(x, 4 ** math.ceil(math.log2(len(x)) / 2))
        return arguments.evaluated(self.function, (), padded)[: len(x)]


def _beside(flags: Flags) -> Flags:
    """Where a neighbour is flagged."""
    return np.r_[flags[1:], False] | np.r_[False, flags[:-1]]
