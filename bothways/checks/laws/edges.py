"""Placing edges so close that little chance lies between two, with every atom pinned down.

Edges have the dtype of the draws. Two edges *touch* if no float lies between them, and only
touching edges may hold much chance. A draw is allowed one step of rounding, so an atom at a gets
the edges from two steps below a to one step above it. Subnormal floats, which hold few digits and
which some libraries flush to zero, are passed in one step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bothways.checks.laws import values
from bothways.checks.laws.bands import MAX_EDGES, SHARE, Band
from bothways.checks.laws.known import Known
from bothways.checks.laws.values import Values
from bothways.spec.inputs import Flags, Indices, Vector

LIKELY = 1e-4
"""An atom at least this likely, and as likely as ``atol``, is sought even in a mixed law."""

ROUNDS = 64
PIECES = 16


@dataclass(frozen=True)
class Grid:
    """One coordinate's ``edges``, from −∞ to ∞, with the law's ``cdf`` at each if it is known.

    A ``lattice`` law has a ``pmf`` that is positive at some whole number. The edges at ``blurred``
    count as touching the next, as the cdf is only rounding between them.
    """

    edges: Vector
    cdf: Vector | None = None
    lattice: bool = False
    blurred: Sequence[int] = ()

    @cached_property
    def touching(self) -> Flags:
        """For each edge, whether it touches the next."""
        touching = np.append(stepped(self.edges[:-1], 1) == self.edges[1:], False)
        touching[list(self.blurred)] = True
        return touching

    @cached_property
    def settled(self) -> Flags:
        """For each edge, whether it is other than one of the three that lead up to an atom."""
        touching = np.pad(self.touching, (0, 3))
        return ~self.touching | (touching[1:-2] & touching[2:-1] & touching[3:])

    @cached_property
    def holes(self) -> Indices:
        """The edges that start a stretch with no chance, too wide to come from a cdf's rounding."""
        if self.cdf is None:
            return np.empty(0, dtype=np.intp)
        with np.errstate(over="ignore"):
            width = np.diff(self.edges.astype(float))
        wide = (width[1:-1] > width[:-2]) & (width[1:-1] > width[2:])
        inner = (self.cdf[1:-2] > 1e-6) & (self.cdf[1:-2] < 1 - 1e-6)
        return 1 + np.flatnonzero(wide & inner & (np.diff(self.cdf)[1:-1] == 0))


def stepped(x: Any, steps: int) -> Any:
    """The floats that lie ``steps`` from ``x``, in its own dtype."""
    with np.errstate(over="ignore"):
        for _ in range(abs(steps)):
            x = np.nextafter(x, x.dtype.type(np.copysign(np.inf, steps)))
            if (small := _subnormal(x)).any():
                least = np.copysign(np.finfo(x.dtype).tiny, x)
                x = np.where(small, np.where((x > 0) == (steps > 0), least, 0), x)
    return x


def _subnormal(x: Any) -> Any:
    """Those of half precision are large enough to matter, so they are left as they are."""
    return (np.abs(x) < np.finfo(x.dtype).tiny) & (x != 0) & (x.itemsize > 2)


def _normal(x: Vector) -> Vector:
    return np.where(_subnormal(x), np.copysign(np.finfo(x.dtype).tiny, x), x)


def from_pilot(pilot: Vector, band: Band) -> Grid:
    """Edges for a law that is known only by the sorted draws of a pilot run."""
    pilot = _normal(pilot)
    points, counts = np.unique(pilot, return_counts=True)
    # An atom needs its own edges where it alone would leave too wide a gap.
    wide = np.diff(band.scale(np.r_[0, counts.cumsum()] / len(pilot))) >= 0.5
    return Grid(_padded(_thinned(pilot, band), _round_atoms(points[wide & (counts >= 3)])))


def of_ranks(chances: Vector, band: Band) -> Grid:
    """Edges for a law on 0, 1, 2, … with these chances. The first is always among them."""
    ranks, upto = np.arange(len(chances), dtype=float), np.r_[0, chances.cumsum()].clip(0, 1)
    crossing = np.diff(np.floor(band.scale(upto))) > 0
    edges = _padded(_round_atoms(ranks[crossing | (ranks == 0)]))
    return Grid(edges, upto[ranks.searchsorted(edges, "right")])


def from_law(law: Known, pilot: Vector, band: Band) -> tuple[Known, Values, Grid]:
    """The law of draws that are moved onto its values, those values, and its edges.

    The sorted pilot draws only say where to start looking.
    """
    finite = _normal(pilot[np.isfinite(pilot)])
    finite = finite if len(finite) else np.zeros(1, pilot.dtype)
    if law.table is None:
        table = _Table(law, band, finite, seeking=True)
        grid = table.grid(table.blur_stairs())
        found = values.of_cdf(law, table.x, table.c, band, table.lattice)
        # The cdf of a lattice law is flat between whole numbers, so the move leaves it as it is.
        if not len(found.points) or (table.lattice and values.whole(found.points)):
            return law, found, grid
    else:
        found = Values.among(law.table[0], law.table[1], pilot.dtype, discrete=True)
    cdf, sf = law.cdf, law.sf
    law = replace(
        law, cdf=lambda x: cdf(found.outward(x)), sf=sf and (lambda x: sf(found.outward(x)))
    )
    table = _Table(law, band, found.read(finite)[0], seeking=False)
    return law, found, table.grid(table.blur_stairs())


def _round_atoms(atoms: Vector) -> Vector:
    return np.concatenate([stepped(atoms, step) for step in (-2, -1, 0, 1)])


def _thinned(pilot: Vector, band: Band) -> Vector:
    """As few of the sorted draws as leave no wide gap."""
    steps = np.floor(band.scale((np.arange(len(pilot)) + 0.5) / len(pilot)))
    return np.unique(np.r_[pilot[np.diff(steps, prepend=-1) > 0], pilot[-1]])


def _padded(*parts: Vector) -> Vector:
    return np.unique(np.concatenate([*parts, np.array([-np.inf, np.inf], parts[0].dtype)]))


class _Table:
    """The values ``c`` of a cdf at the points ``x``, which grow denser where the chance lies.

    Among the pilot draws the cdf must be valid. Beyond them it ends where it stops being so, which
    lets a formula such as 1 − exp(−x) stand for its law. If it is ``seeking`` atoms and meets one,
    it leaves no gap in which another likely one could hide.
    """

    def __init__(self, law: Known, band: Band, pilot: Vector, seeking: bool) -> None:
        start = _thinned(pilot, Band(4 * band.rtol, 4 * band.atol))
        self.law, self.band, self.trusted = law, band, (start[0], start[-1])
        self.x, self.c = _padded(start[:0]), np.array([0.0, 1.0])
        self.add(start)
        self.lattice = law.pmf is not None and bool((law.pmf(np.unique(np.rint(start))) > 0).any())
        for sign in (-1, 1):
            self._reach_tail(sign)
        self.seeking = seeking and not self.lattice
        repeated = pilot[1:][pilot[1:] == pilot[:-1]]
        self.add(repeated, stepped(repeated, -1))
        for index in range(ROUNDS):
            if not self.refine(by_order=bool(index % 2)) or len(self.x) > 4 * MAX_EDGES:
                break
        self.probe_valleys()

    def add(self, *parts: Vector) -> bool:
        """Evaluate the cdf at those of the points that are new, and say whether any was."""
        if not len(x := np.setdiff1d(_normal(np.concatenate(parts)), self.x)):
            return False
        c, place = self.law.cdf(x).astype(float), self.x.searchsorted(x)
        beyond = (x < self.trusted[0]) | (x > self.trusted[1])
        before, after = self.c[place - 1], self.c[place]
        c = np.where(beyond & np.isnan(c), np.where(x < self.trusted[0], before, after), c)
        self._insert(x, np.where(beyond, np.clip(c, before, after), c))
        return True

    def refine(self, by_order: bool) -> bool:
        """Split every gap that holds too much, evenly in x or evenly among the floats."""
        left, right = self.x[:-1], self.x[1:]
        excess, touching = self._excess(), stepped(left, 1) == right
        jumps = right[touching & (excess > 1)]
        wide = (excess > 1) & ~touching & np.isfinite(left) & np.isfinite(right)
        pieces = np.minimum(np.ceil(1.2 * excess[wide]), PIECES).astype(int)
        left, right = left[wide].repeat(pieces - 1), right[wide].repeat(pieces - 1)
        share = np.concatenate([np.arange(1, k) / k for k in pieces] + [np.empty(0)])
        x = (left * (1 - share) + right * share).astype(left.dtype)
        if by_order:
            # The bits of a positive float count the floats below it.
            near, far = np.sort(np.abs([left, right]), axis=0).view(f"i{left.itemsize}")
            size = (near + ((far - near) * share).astype(near.dtype)).view(left.dtype)
            x = np.where((left < 0) & (right > 0), 0, np.where(left < 0, -size, size))
        whole = np.r_[np.ceil(x), np.floor(x)] if self.lattice else x[:0]
        return self.add(x, whole, stepped(whole, -1), stepped(jumps, -2), stepped(jumps, 1))

    def probe_valleys(self) -> None:
        """Look for holes inside the gaps where the chance lies far thinner than beside them."""
        left, right, mass = self.x[1:-2].astype(float), self.x[2:-1], np.diff(self.c[1:-1])
        with np.errstate(over="ignore"):
            density = np.pad(mass / (right - left), 1)
        thin = (mass > 0) & (density[1:-1] < np.maximum(density[:-2], density[2:]) / 8)
        at, share = np.flatnonzero(thin)[:PIECES], np.linspace(0, 1, 33)[1:-1, None]
        self.add((left[at] * (1 - share) + right[at] * share).astype(self.x.dtype).ravel())

    def blur_stairs(self) -> list[float]:
        """Drop the points where a continuous cdf climbs in stairs, and say where each run starts.

        A shifted law does so at a pole of its density, as x − loc has coarser floats than x.
        """
        jumps, x = self._jumps(), self.x.astype(float)
        left, right = jumps[:-1], jumps[1:]
        with np.errstate(over="ignore", invalid="ignore"):
            width = x[right] - x[left]
            tread = (right - left > 1) & (self.c[right - 1] == self.c[left])
            tread &= width < 1e-10 * np.abs(self.trusted).max()
            if self.law.pdf is None or self.lattice or not tread.any():
                return []
            tread[tread] = self.law.pdf(x[left[tread]]) * width[tread] > self.band.atol / 100
        starts = []
        for first, last in np.flatnonzero(np.diff(tread, prepend=0, append=0)).reshape(-1, 2):
            margin = 2 * width[first:last].max()
            ends = np.array([x[left[first]] - margin, x[right[last - 1]] + margin], self.x.dtype)
            self.add(ends)
            outside = (self.x <= ends[0]) | (self.x >= ends[1])
            self.x, self.c = self.x[outside], self.c[outside]
            starts.append(ends[0])
        return starts

    def grid(self, blurred: Sequence[float]) -> Grid:
        """The edges that are needed: those round jumps, and enough to leave no wide gap."""
        x, c, mass, jumps = self.x, self.c, np.diff(self.c), self._jumps()
        keep = np.diff(mass == 0, prepend=True, append=True)
        keep[np.clip(jumps[:, None] + np.arange(-2, 2), 0, len(x) - 1)] = keep[[0, -1]] = True
        scale, last = self.band.scale(c).tolist(), 0
        for index in range(1, len(x) - 1):
            if keep[index] or scale[index + 1] - scale[last] > 1:
                keep[index], last = True, index
        edges = x[keep]
        starts = np.flatnonzero(np.isin(edges, blurred)).tolist()
        return Grid(edges, c[keep], self.lattice, starts)

    def _jumps(self) -> Indices:
        """The points that hold too much chance for a gap, though they touch the point before."""
        return 1 + np.flatnonzero((stepped(self.x[:-1], 1) == self.x[1:]) & (self._excess() > 1))

    def _excess(self) -> Vector:
        """The chance in each gap, over what it may hold."""
        excess, mass = np.diff(self.band.scale(self.c)), np.diff(self.c)
        touching, likely = stepped(self.x[:-1], 1) == self.x[1:], max(self.band.atol, LIKELY)
        lone = touching[1:-1] & (mass[1:-1] >= likely) & (mass[1:-1] > 1e6 * mass[2:])
        return np.maximum(excess, 1.001 * mass / likely) if self.seeking and lone.any() else excess

    def _reach_tail(self, sign: int) -> None:
        """Walk outwards in growing strides, until what lies beyond is negligible."""
        inner = self.x[1:-1][::-sign].astype(float)
        kind, tail = self.x.dtype.type, self.c[1] if sign < 0 else 1 - self.c[-2]
        first = abs(inner[0] - inner[1]) / 16 if len(inner) > 1 else abs(inner[0]) / 1024 or 1e-3
        powers, limit = np.r_[np.arange(40), np.arange(48, 2200, 16)], float(np.finfo(kind).max)
        with np.errstate(over="ignore"):
            strides = np.clip(inner[0] + sign * np.ldexp(first, powers), -limit, limit).astype(kind)
        for x in np.setdiff1d(_normal(strides), self.x)[::sign]:
            if tail <= SHARE * self.band.atol / 2:
                return
            (chance,) = self.law.cdf(np.array([x])).tolist()
            further = chance if sign < 0 else 1 - chance
            tail = further if 0 <= further <= tail + self.band.atol / 100 else 0
            self._insert(np.array([x]), np.array([tail if sign < 0 else 1 - tail]))

    def _insert(self, x: Vector, c: Vector) -> None:
        noise = self.band.atol / 100
        if len(bad := np.flatnonzero(~((c >= -noise) & (c <= 1 + noise)))):
            hint = " Are the law's parameters valid?" * bool(np.isnan(c).all())
            raise ValueError(
                f"The cdf must lie in [0, 1] wherever there are draws, but it is {c[bad[0]]:.6g} "
                f"at x = {x[bad[0]]:.6g}.{hint}"
            )
        place = self.x.searchsorted(x)
        self.x, c = np.insert(self.x, place, x), np.insert(self.c, place, np.clip(c, 0, 1))
        self.c = np.maximum.accumulate(c)
        if (self.c - c).max() > noise:
            low = int((self.c - c).argmax())
            high = int(c[:low].argmax())
            raise ValueError(
                f"A cdf never falls, but this one falls from {c[high]:.6g} at x = "
                f"{self.x[high]:.6g} to {c[low]:.6g} at x = {self.x[low]:.6g}. Is it a density, "
                "or a survival function?"
            )
