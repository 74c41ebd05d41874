"""Placing the *edges*: the points x at which the draws up to x are counted.

Between two neighbouring edges the counts say only that the cdf lies between its values at them. So
whatever chance lies in that *gap* is lost from the tolerance, and the aim of this module is:

    No gap holds more than an eighth of the tolerance, unless its two edges touch.

Edges have the dtype of the draws, and two of them *touch* if no float lies between. That is how an
atom is pinned down, since no search could split its chance. A draw is allowed one step of rounding,
so an atom at a gets four edges, from two floats below a to one float above it.

The bounds in ``bounds`` hold for any edges that are fixed before the draws that decide. Poor edges
can leave a right law inconclusive, but they cannot verify a wrong one. So the search is free to
use rules of thumb, and its constants were chosen by trial, not derived.

The search takes a few thousand values of the cdf, and no quantile function. A formula that is a cdf
only on the law's support gets a longer pilot, of up to 32 / atol draws. All subnormal floats count
as one step of rounding, and so does a stretch where a continuous cdf climbs in stairs of rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bothways.checks.laws import values
from bothways.checks.laws.arguments import MAX_EDGES, MAX_GAP_IN_TOLERANCES, Band, KnownLaw
from bothways.inputs import Flags, Indices, Vector, is_bfloat16, rounded_to

LIKELY_ATOM = 1e-4
"""An atom at least this likely, and as likely as ``atol``, is sought even in a mixed law."""

CHEAP_EDGES, MAX_REFINEMENT = 1800, 4
"""The default band has about this many edges. One that needs fewer gets up to four times its own,
as the narrower gaps save a fifth of the draws."""

MAX_ROUNDS = 64
MAX_PIECES = 16
"""A round splits a gap into this many pieces at most, and so settles four of a double's 64 bits."""


@dataclass(frozen=True)
class EdgeGrid:
    """One coordinate's ``edges``, from −∞ to ∞, with the law's ``cdf`` at each if it is known.

    A ``lattice`` law has a pmf that is positive at some whole number. The edges at the positions
    ``blurred`` count as touching the next, because between them the cdf shows only its rounding.
    The cdf is ``guessed`` if it stopped being valid beyond the pilot's draws, and was cut off.
    """

    edges: Vector
    cdf: Vector | None = None
    lattice: bool = False
    blurred: Sequence[int] = ()
    guessed: bool = False

    @cached_property
    def touching(self) -> Flags:
        """For each edge, whether it touches the next."""
        touching = np.append(_touching(self.edges), False)
        touching[list(self.blurred)] = True
        return touching


def _refined(band: Band) -> Band:
    """The band by whose scale the edges are placed."""
    times = float(np.clip(CHEAP_EDGES / band.scale(np.ones(1))[0], 1, MAX_REFINEMENT))
    return Band(band.rtol / times, band.atol / times)


def from_pilot(pilot: Vector, band: Band) -> EdgeGrid:
    """Edges for a law that is known only by the sorted draws of a pilot run."""
    pilot, band = _without_subnormals(pilot), _refined(band)
    points, counts = np.unique(pilot, return_counts=True)
    # A repeated draw is treated as an atom if it alone would fill half of the widest gap.
    heavy = np.diff(band.scale(np.r_[0, counts.cumsum()] / len(pilot))) >= 0.5
    return EdgeGrid(_with_infinities(_thinned(pilot, band), _around(points[heavy & (counts >= 3)])))


def of_ranks(chances: Vector, band: Band) -> EdgeGrid:
    """Edges for a law on 0, 1, 2, … with these chances.

    They surround 0, and each rank at which the cdf passes a whole step of the band's scale.
    """
    ranks, upto = np.arange(len(chances), dtype=float), np.r_[0, chances.cumsum()].clip(0, 1)
    edges = _with_infinities(_landmarks(ranks, chances, band))
    return EdgeGrid(edges, upto[ranks.searchsorted(edges, "right")])


def _landmarks(points: Vector, chances: Vector, band: Band) -> Vector:
    """The edges of the first value, and of each at which the cdf passes a step of the scale."""
    steps = np.floor(_refined(band).scale(chances.cumsum().clip(0, 1)))
    return _around(points[np.diff(steps, prepend=-1) > 0])


def from_law(law: KnownLaw, pilot: Vector, band: Band) -> tuple[KnownLaw, values.Values, EdgeGrid]:
    """The law of the draws once they are moved onto its values, those values, and its edges.

    The sorted pilot draws only say where to start looking. A first search of the cdf finds the
    values, unless a table lists them. If there are any, a second search places the edges.
    """
    finite = _without_subnormals(pilot[np.isfinite(pilot)])
    finite = finite if len(finite) else np.zeros(1, pilot.dtype)
    if law.table is None:
        search = CdfSearch(law, band, finite)
        found = values.of_cdf(law, search.x, search.cdf, band, search.lattice)
        # The cdf of a lattice law is flat between whole numbers, so the move leaves it as it is.
        if not len(found.points) or (search.lattice and values.are_integers(found.points)):
            return law, found, search.grid()
    else:
        found = values.Values.among(law.table[0], law.table[1], pilot.dtype, discrete=True)
    cdf, sf = law.cdf, law.sf
    law = replace(
        law, cdf=lambda x: cdf(found.unmoved(x)), sf=sf and (lambda x: sf(found.unmoved(x)))
    )
    moved = rounded_to(found.read(finite)[0], pilot.dtype)
    atoms = np.append(_landmarks(found.points, found.weights, band), _around(found.points[-1:]))
    return law, found, CdfSearch(law, band, moved, atoms).grid()


class CdfSearch:
    """A law's ``cdf`` at sorted points ``x``, which are added until no gap holds too much chance.

    It needs no quantile function. At every stage x runs from −∞ to ∞, and the cdf rises from 0 to 1
    and never falls. Within the ``trusted`` range of the pilot draws, a cdf that breaks this is
    refused. Beyond that range the law is taken to end where its cdf stops being valid, which lets
    a formula such as 1 − exp(−x) stand for its law.

    If the law's values are known, ``atoms`` has edges round some of them, from which to start.
    Otherwise a search that meets an atom leaves no gap that could hide a likely one.
    """

    def __init__(
        self, law: KnownLaw, band: Band, pilot: Vector, atoms: Vector | None = None
    ) -> None:
        # 1. Start from a quarter as many of the pilot draws as there will be edges.
        self.law, self.band, self.spacing, self.guessed = law, band, _refined(band), False
        start = _thinned(pilot, Band(4 * self.spacing.rtol, 4 * self.spacing.atol))
        self.trusted = start[0], start[-1]
        self.x, self.cdf = _with_infinities(start[:0]), np.array([0.0, 1.0])
        self._add(start)
        self.lattice = law.pmf is not None and bool((law.pmf(np.unique(np.rint(start))) > 0).any())
        self.for_atoms = atoms is None and not self.lattice
        if atoms is not None:
            self._add(atoms)
        # 2. Go out into both tails, which the pilot is too short to have reached.
        self._extend_tail(-1)
        self._extend_tail(1)
        # 3. A repeated draw is probably an atom, which the float below it pins down at once.
        repeated = pilot[1:][pilot[1:] == pilot[:-1]]
        self._add(repeated, stepped(repeated, -1))
        # 4. Split the gaps that hold too much, until there are none.
        for index in range(MAX_ROUNDS):
            if not self._split_gaps(by_bits=bool(index % 2)) or len(self.x) > 4 * MAX_EDGES:
                break
        # 5. Look for holes in the support, and for jumps that are only the cdf's own rounding.
        self._probe_thin_gaps()
        self._blurred = self._drop_rounding_steps()

    def grid(self) -> EdgeGrid:
        """Those of the points that are needed as edges."""
        x, cdf = self.x, self.cdf
        # Keep both ends of each stretch with no chance, the four points round each jump, and ±∞.
        keep = np.diff(np.diff(cdf) == 0, prepend=True, append=True)
        keep[np.clip(self._jumps()[:, None] + np.arange(-2, 2), 0, len(x) - 1)] = True
        keep[[0, -1]] = True
        # Keep any other point only if the gap would be too wide without it.
        scale, last = self.spacing.scale(cdf).tolist(), 0
        for index in range(1, len(x) - 1):
            if keep[index] or scale[index + 1] - scale[last] > 1:
                keep[index], last = True, index
        blurred = np.flatnonzero(np.isin(x[keep], self._blurred)).tolist()
        return EdgeGrid(x[keep], cdf[keep], self.lattice, blurred, self.guessed)

    def _extend_tail(self, sign: int) -> None:
        """Walk outwards in growing strides, until the tail beyond is half of the widest gap.

        The cdf is asked for one point at a time, because that of a discrete law may sum every
        value on its way there.
        """
        inner = self.x[1:-1][::-sign].astype(float)  # The outermost point comes first.
        kind, tail = self.x.dtype.type, self.cdf[1] if sign < 0 else 1 - self.cdf[-2]
        # The stride doubles 40 times, and then grows fast enough to span all the floats.
        first = abs(inner[0] - inner[1]) / 16 if len(inner) > 1 else abs(inner[0]) / 1024 or 1e-3
        powers, limit = np.r_[np.arange(40), np.arange(48, 2200, 16)], float(np.finfo(kind).max)
        with np.errstate(over="ignore"):
            points = np.clip(inner[0] + sign * np.ldexp(first, powers), -limit, limit)
            points = rounded_to(points, self.x.dtype)
        for x in np.setdiff1d(_without_subnormals(points), self.x)[::sign]:
            if tail <= MAX_GAP_IN_TOLERANCES * self.band.atol / 2:
                return
            (chance,) = self.law.cdf(np.array([x])).tolist()
            further = chance if sign < 0 else 1 - chance
            # A tail that is NaN, negative or growing means that the formula has left the support.
            tail = further if 0 <= further <= tail + self.band.atol / 100 else 0
            self.guessed |= not abs(tail - further) <= self.band.atol / 100
            self._insert(np.array([x]), np.array([tail if sign < 0 else 1 - tail]))

    def _split_gaps(self, by_bits: bool) -> bool:
        """Split every gap that holds too much, and say whether that gave any new point.

        The pieces are of equal length, or ``by_bits`` hold equally many floats. The first suits a
        smooth cdf. The second soon finds chance that lies many orders of magnitude closer to 0.
        """
        left, right = self.x[:-1], self.x[1:]
        fullness, jumps = self._fullness(), self.x[self._jumps()]
        wide = (fullness > 1) & ~_touching(self.x) & np.isfinite(left) & np.isfinite(right)
        # A fifth more pieces than an even density would need saves most gaps a further round.
        pieces = np.minimum(np.ceil(1.2 * fullness[wide]), MAX_PIECES).astype(int)
        left, right = left[wide].repeat(pieces - 1), right[wide].repeat(pieces - 1)
        share = np.concatenate([np.arange(1, k) / k for k in pieces] + [np.empty(0)])
        x = (left * (1 - share) + right * share).astype(left.dtype)
        if by_bits:
            # The bits of a positive float, read as an integer, count the floats below it.
            near, far = np.sort(np.abs([left, right]), axis=0).view(f"i{left.itemsize}")
            size = (near + ((far - near) * share).astype(near.dtype)).view(left.dtype)
            x = np.where((left < 0) & (right > 0), 0, np.where(left < 0, -size, size))
        # On a lattice the nearest whole numbers are tried as atoms. A jump that was found already
        # has two of its four edges, and gets the outer two.
        whole = np.r_[np.ceil(x), np.floor(x)] if self.lattice else x[:0]
        return self._add(x, whole, stepped(whole, -1), stepped(jumps, -2), stepped(jumps, 1))

    def _probe_thin_gaps(self) -> None:
        """Add 31 points to the first few gaps whose density is under an eighth of a neighbour's.

        Such a gap may hide a hole in the support, where a single draw would refute the law.
        """
        left, right, mass = self.x[1:-2].astype(float), self.x[2:-1], np.diff(self.cdf[1:-1])
        with np.errstate(over="ignore"):
            density = np.pad(mass / (right - left), 1)
        thin = (mass > 0) & (density[1:-1] < np.maximum(density[:-2], density[2:]) / 8)
        at, share = np.flatnonzero(thin)[:MAX_PIECES], np.linspace(0, 1, 33)[1:-1, None]
        self._add((left[at] * (1 - share) + right[at] * share).astype(self.x.dtype).ravel())

    def _drop_rounding_steps(self) -> list[float]:
        """Drop the points where a continuous cdf climbs in stairs, and say where each run starts.

        A shifted law does so at a pole of its density, because x − loc has coarser floats than x.
        Its jumps are then not atoms, and right draws need not respect them.
        """
        jumps, x = self._jumps(), self.x.astype(float)
        left, right = jumps[:-1], jumps[1:]
        with np.errstate(over="ignore", invalid="ignore"):
            # A stair is a very short flat stretch between two jumps, where the density is not 0.
            width = x[right] - x[left]
            stair = (right - left > 1) & (self.cdf[right - 1] == self.cdf[left])
            stair &= width < 1e-10 * np.abs(self.trusted).max()
            if self.law.pdf is None or self.lattice or not stair.any():
                return []
            stair[stair] = self.law.pdf(x[left[stair]]) * width[stair] > self.band.atol / 100
        # Each run of stairs becomes a single gap, with a margin of two stairs on either side.
        starts = []
        for first, last in np.flatnonzero(np.diff(stair, prepend=0, append=0)).reshape(-1, 2):
            margin = 2 * width[first:last].max()
            ends = np.array([x[left[first]] - margin, x[right[last - 1]] + margin], self.x.dtype)
            self._add(ends)
            outside = (self.x <= ends[0]) | (self.x >= ends[1])
            self.x, self.cdf = self.x[outside], self.cdf[outside]
            starts.append(ends[0])
        return starts

    def _jumps(self) -> Indices:
        """The positions of the points that touch the one before, across a gap that is too full."""
        return 1 + np.flatnonzero(_touching(self.x) & (self._fullness() > 1))

    def _fullness(self) -> Vector:
        """The chance in each gap, over the most that it may hold."""
        fullness, mass = np.diff(self.spacing.scale(self.cdf)), np.diff(self.cdf)
        likely = max(self.band.atol, LIKELY_ATOM)
        # At a pole of a density the next gap holds about as much. After an atom it holds far less.
        atoms = _touching(self.x)[1:-1] & (mass[1:-1] >= likely) & (mass[1:-1] > 1e6 * mass[2:])
        if self.for_atoms and atoms.any():
            return np.maximum(fullness, 1.001 * mass / likely)
        return fullness

    def _add(self, *parts: Vector) -> bool:
        """Evaluate the cdf at those of the points that are new, and say whether any was."""
        x = _without_subnormals(rounded_to(np.concatenate(parts), self.x.dtype))
        if not len(x := np.setdiff1d(x, self.x)):
            return False
        cdf, place = self.law.cdf(x).astype(float), self.x.searchsorted(x)
        # Beyond the trusted range a tail cannot grow outwards. NaN takes the outer neighbour's.
        below, above = x < self.trusted[0], x > self.trusted[1]
        before, after = self.cdf[place - 1], self.cdf[place]
        mended = np.where(np.isnan(cdf), np.where(below, before, after), cdf)
        mended = np.select([below, above], [mended.clip(0, after), mended.clip(before, 1)], cdf)
        self.guessed |= not (np.abs(mended - cdf) <= self.band.atol / 100).all()
        self._insert(x, mended)
        return True

    def _insert(self, x: Vector, cdf: Vector) -> None:
        """Record the cdf at new points. It may leave [0, 1], or fall, by a hundredth of atol."""
        noise = self.band.atol / 100
        if len(bad := np.flatnonzero(~((cdf >= -noise) & (cdf <= 1 + noise)))):
            hint = " Are the law's parameters valid?" * bool(np.isnan(cdf).all())
            raise ValueError(
                f"The cdf must lie in [0, 1] wherever there are draws, but it is {cdf[bad[0]]:.6g} "
                f"at x = {x[bad[0]]:.6g}.{hint}"
            )
        place = self.x.searchsorted(x)
        self.x, cdf = np.insert(self.x, place, x), np.insert(self.cdf, place, np.clip(cdf, 0, 1))
        # A formula such as x² rises again past its support. A stride may have landed there, and a
        # point further in then corrects it.
        first, last = self.x.searchsorted(self.trusted)
        cdf[:first] = np.minimum.accumulate(cdf[:first][::-1])[::-1]
        cdf[last + 1 :] = np.maximum.accumulate(cdf[last + 1 :])
        self.cdf = np.maximum.accumulate(cdf)
        if (self.cdf - cdf).max() > noise:
            low = int((self.cdf - cdf).argmax())
            high = int(cdf[:low].argmax())
            raise ValueError(
                f"A cdf never falls, but this one falls from {cdf[high]:.6g} at x = "
                f"{self.x[high]:.6g} to {cdf[low]:.6g} at x = {self.x[low]:.6g}. Is it a density, "
                "or a survival function?"
            )


def stepped(x: Any, steps: int) -> Any:
    """The floats that lie ``steps`` from x, in its own dtype.

    Subnormal floats hold few digits, and some libraries flush them to zero. So all those on one
    side of zero are passed in a single step.
    """
    dtype = x.dtype
    with np.errstate(over="ignore"):
        for _ in range(abs(steps)):
            x = np.nextafter(x, x.dtype.type(np.copysign(np.inf, steps)))
            if is_bfloat16(dtype):
                # Go on to the next single whose last 16 bits are 0.
                outwards = ((x > 0) == (steps > 0)) * np.uint32(0xFFFF)
                x = ((x.view(np.uint32) + outwards) & np.uint32(0xFFFF0000)).view(dtype)
            if (small := _is_subnormal(x)).any():
                outwards = (x > 0) == (steps > 0)
                x = np.where(small & ~outwards, x.dtype.type(0), _without_subnormals(x))
    return x.view(dtype)


def _is_subnormal(x: Any) -> Any:
    """Where x is subnormal. In half precision those floats are large enough to count as normal."""
    return (np.abs(x) < np.finfo(x.dtype).tiny) & (x != 0) & (x.itemsize > 2)


def _without_subnormals(x: Vector) -> Vector:
    """x, with each subnormal float moved out to the least normal one of its sign."""
    return np.where(_is_subnormal(x), np.copysign(np.finfo(x.dtype).tiny, x), x).view(x.dtype)


def _touching(x: Vector) -> Flags:
    """For each gap between sorted points, whether no float lies inside it."""
    return stepped(x[:-1], 1) == x[1:]


def _around(atoms: Vector) -> Vector:
    """The four edges of each atom."""
    return np.concatenate([stepped(atoms, step) for step in (-2, -1, 0, 1)])


def _thinned(pilot: Vector, band: Band) -> Vector:
    """The first of the sorted draws in each whole step of the band's scale, and the last draw."""
    steps = np.floor(band.scale((np.arange(len(pilot)) + 0.5) / len(pilot)))
    return np.unique(np.r_[pilot[np.diff(steps, prepend=-1) > 0], pilot[-1]]).view(pilot.dtype)


def _with_infinities(*parts: Vector) -> Vector:
    ends = np.array([-np.inf, np.inf], parts[0].dtype)
    return np.unique(np.concatenate([*parts, ends])).view(ends.dtype)
