"""Whether two samplers have one law, and whether a Markov kernel keeps its target's.

Neither law is known, so a long pilot run of the second sampler, the *reference*, lists the values
and places the edges. Equal coordinates do not make equal joint laws. So draws of several
coordinates get further ones: random projections, and for discrete draws the whole row as one label.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Unpack
from zlib import crc32

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways import inputs
from bothways.checks.draws import Draw, called
from bothways.checks.intervals import binomial_sequence
from bothways.checks.laws import arguments, edges, law, values
from bothways.checks.laws.arguments import Band, Codes, as_floats, columns_of
from bothways.checks.laws.distributions import rows_as_labels
from bothways.checks.laws.messages import Naming
from bothways.checks.quantity import FALSE_VERIFICATION, Options, made_of
from bothways.checks.sampling import CHUNK_DRAWS
from bothways.checks.sequential import Setup
from bothways.checks.sources import AnyLength, Stored, as_draw
from bothways.checks.targets import Layout
from bothways.inputs import Matrix, Vector
from bothways.results import Check, Verdict
from bothways.results.display import rounded
from bothways.runner import Seed, chunk_sizes

PILOT_DRAWS_IN_ATOL = 100
"""The pilot expects this many draws in a chance of ``atol``, and so a dozen in the least gap."""

MIN_PILOT_DRAWS = 1024
"""However wide the tolerance, these show by their repeats a law on up to some 40,000 decimals."""

MOVES_COUNTED = (64, 256, 1024, 4096)
"""The states whose moves are counted, until it is plain that a kernel moves enough of them."""

MAX_PILOT_NUMBERS = 2**26
"""A pilot is held in memory, where this many doubles take half a gigabyte."""

MAX_UNSEEN_SHARE = 1 / 64
"""The pilot goes on until the values that it has missed hold this share of the distance allowed.

Their chance is lost from the tolerance. The share was chosen, not derived.
"""

MAX_PROJECTIONS = 16

Columns = list[NDArray[Any]]
"""One call's draws of each coordinate, in their own dtypes."""

DrawBoth = Callable[[Generator, int], tuple[Columns, Columns]]
"""Makes the draws under test, and those of the reference."""


def check_same_distribution(
    first: Draw, second: Draw, *, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge whether two samplers have the same law.

    The claim is that of ``check_distribution``, with the second sampler's law as the reference.
    Draws with several coordinates are also compared along random directions, which catches most
    wrong dependence, though not one that leaves those few projections alone.

    Args:
        first: ``first(rng, n)`` returns n independent draws: numbers, labels or rows of them.
            Stored draws may stand in its place.
        second: The same for the reference sampler.
        rng: A seed or a NumPy ``Generator``.
        **options: As for ``check_distribution``.

    Returns:
        A ``LawCheck``, with a component for each coordinate and direction.

    Notes:
        Several coordinates are compared along up to 16 projections, which are their sums with
        random weights, and a refutation spells out the sum. If every coordinate is discrete and the
        rows repeat, as permutations do, the whole draw is also compared as one label. Two samplers
        have no known order of chances, so the order in a pilot run can only refute. The pilot takes
        100 / atol draws of the second sampler, and at least 1,024.

        Two stored samples are compared on as many rows as the shorter has, and need about 200 rows
        each before any tolerance can be verified. They may have been made from one seed, which
        costs a wider interval than two samplers get.

        **Limits.** These are in addition to those of ``check_distribution``.

        - Projections can miss a link between two of a hundred coordinates, a constraint such as a
          sum of 1 that fails only slightly, or fine structure such as a lattice. Add the function
          that you care about as a coordinate of its own.
        - Samplers are seen to be discrete if their draws are whole numbers, or repeat in the pilot.
          A grid of decimals that is too fine for that is compared as a continuous law is.
        - Labels must repeat, and the check is refused if there are many more than 2²⁰. At the
          default tolerance there may be up to 51 coordinates.

    Example:
        >>> import bothways as bw
        >>> def inverted(rng, n):
        ...     return rng.random(n) ** 0.5
        >>> def larger(rng, n):
        ...     return rng.random((n, 2)).max(axis=1)
        >>> result = bw.check_same_distribution(inverted, larger, atol=0.01, rng=0)
        >>> print(result.verdict)
        verified
    """
    for name, draw in (("first", first), ("second", second)):
        chances = isinstance(draw, dict) and not any(map(np.ndim, draw.values()))
        if chances or (hasattr(draw, "cdf") and (hasattr(draw, "rvs") or not callable(draw))):
            raise TypeError(f"{name} is a law, not a sampler. Use check_distribution(law, draw).")
    first, second = as_draw(first, "first"), as_draw(second, "second")
    sources = made_of(lambda rng, n: None, first, second)
    band, setup = law.read_options(sources, rng, Band(), **options)
    pilot = Pilot(second, band, setup)

    def both(rng: Generator, n: int) -> tuple[Columns, Columns]:
        return pilot.columns(first, rng, n), pilot.columns(second, rng, n)

    # Two stored samples may well have been made from one seed. So their rows are kept in step, and
    # those of the first that lie beside the pilot's do not count.
    paired = isinstance(first, Stored) and isinstance(second, Stored)
    return pilot.compare(
        both,
        pilot.columns(first, pilot.rng, pilot.most if paired else 1),
        subject="the second sampler's law",
        samplers=("the first sampler's draws", "the second sampler's draws"),
        paired=paired,
    )


def check_invariant(
    step: Callable[[Generator, Any], Any],
    start: Draw,
    steps: int = 5,
    *,
    approximate: bool = False,
    rng: Seed = None,
    **options: Unpack[Options],
) -> Check:
    """Judge whether a Markov kernel leaves its target's law unchanged.

    Exact draws of the target are moved, and compared with what they were as by
    ``check_same_distribution``. Invariance is exact, so a kernel is also refuted if more states
    cross some value one way than the other, however few. A kernel that hardly moves is invariant
    whatever its target, so it is inconclusive.

    Args:
        step: ``step(rng, states)`` returns all the states, each moved once and independently.
        start: ``start(rng, n)`` returns n independent, exact draws of the target.
        steps: How often each state is moved.
        approximate: Whether to forgive a change within the tolerance, as an uncorrected
            discretisation needs.
        rng: A seed or a NumPy ``Generator``.
        **options: As for ``check_distribution``, but the default tolerance is ``atol=0.01``.

    Returns:
        A ``LawCheck``.

    Notes:
        A small leak in five steps can be a large error in the long run. Under invariance a state is
        as likely to cross any value upward as downward, whether or not the kernel is reversible. So
        the check goes on drawing while any imbalance has a chance below 1 in 10,000. It is
        inconclusive unless a share of more than 2·atol of the states move, and the reason names any
        coordinate that never moved.

        An invariant kernel need not reach the whole target. A leak can also be too slow to show in
        the crossings, so raise ``steps`` if they are small.

    Example:
        >>> import bothways as bw
        >>> def step(rng, x):
        ...     return 0.6 * x + 0.8 * rng.normal(size=len(x))
        >>> result = bw.check_invariant(step, lambda rng, n: rng.normal(size=n), rng=0)
        >>> print(result.verdict)
        verified
    """
    start = as_draw(start, "start")
    inputs.require_function("step", step, "rng, states")
    steps = inputs.whole("steps", steps, least=1)
    band, setup = law.read_options(start, rng, Band(0, 0.01), **options)
    pilot = Pilot(start, band, setup)

    def walked(rng: Generator, states: Any) -> Any:
        for _ in range(steps):
            if (states := step(rng, states)) is None:
                raise TypeError("step(rng, states) must return the moved states, not None.")
        return states

    @AnyLength  # A step, too, may fail on a single state.
    def moved(rng: Generator, n: int) -> dict[int, NDArray[Any]]:
        states = called(start, rng, n)
        # A step may work in place, and stored states are the user's own.
        states = deepcopy(states) if isinstance(start, Stored) else states
        before = pilot.columns(lambda rng, n: states, rng, n)
        return dict(enumerate(pilot.columns(lambda rng, n: walked(rng, states), rng, n) + before))

    def both(rng: Generator, n: int) -> tuple[Columns, Columns]:
        columns = list(moved(rng, n).values())
        return columns[: pilot.layout.size], columns[pilot.layout.size :]

    tested, _ = both(pilot.rng, 1)
    # If a share s of the states move, no chance changes by more than s. So a verdict means little
    # unless s is well above the tolerance.
    generator, changed = setup.stream.child("moves").generator(), np.empty((pilot.layout.size, 0))
    for count in sorted({setup.schedule.pilot(each) for each in MOVES_COUNTED}):
        more = map(_changed, *both(generator, count - changed.shape[1]))
        changed = np.hstack([changed, list(more)])
        share, still = changed.any(axis=0).mean(), np.flatnonzero(~changed.any(axis=1)).tolist()
        least, _ = binomial_sequence(share * count, count, 1, FALSE_VERIFICATION)
        if least > 2 * band.atol and not still:
            break
    words = {"subject": "the target's law", "samplers": ("the moved states", "the target's draws")}
    if not (check := pilot.compare(both, tested, paired=True, exact=not approximate, **words)):
        return check
    said = f"{share:.1%} of {count:,} states moved in {steps} step{'s' * (steps > 1)}"
    if share > 2 * band.atol:
        if still:
            said += f", but none of them in {', '.join(map(pilot.layout.name, still))}"
        return replace(check, reason=f"{check.reason} {said}.")
    reason = (
        f"Inconclusive: {said}, so the law could not have changed by much, whatever the target. "
        "Mend the kernel, or give other steps."
    )
    check = replace(check, verdict=Verdict.INCONCLUSIVE, reason=reason)
    parts = (replace(part, verdict=check.verdict, reason=reason) for part in check.components)
    return replace(check, components=tuple(parts))


def _changed(after: NDArray[Any], before: NDArray[Any]) -> Any:
    """Where a coordinate moved by more than rounding, such as a log and its exponential leave."""
    if before.dtype.kind != "f":
        return before != after
    with np.errstate(invalid="ignore"):
        return abs(after - before) > values.rounding(before, np.median(abs(before)), before.dtype)


class Pilot:
    """A run of the ``reference`` that fixes what is compared. Its first call shows the ``layout``.

    It has at ``most`` the budget's draws, or its share of any stored rows.
    """

    def __init__(self, reference: Draw, band: Band, setup: Setup) -> None:
        self.reference, self.band, self.setup = reference, band, setup
        self.rng, schedule = setup.stream.child("pilot").generator(), setup.schedule
        self.most = (
            schedule.pilot(schedule.last) if isinstance(reference, Stored) else schedule.last
        )
        n = min(MIN_PILOT_DRAWS, self.most)
        first, self.layout = arguments.split(called(reference, self.rng, n), n)
        self.calls = [[column.copy() for column in first]]
        # Tuples of unlike shapes are labels, though a short call may have only one shape of them.
        self.ragged = not self.layout.shape and tuple in map(type, first[0].tolist())

    def columns(self, draw: Draw, rng: Generator, n: int) -> Columns:
        """One call of either sampler."""
        draw = partial(rows_as_labels, draw) if self.ragged else draw
        return columns_of(draw, self.layout, rng, n)

    def compare(self, both: DrawBoth, tested: Columns, **fields: Any) -> Check:
        """Finish the pilot, and judge the two samplers.

        ``tested`` has some draws under test, and ``fields`` are further ones of the ``Law``.
        """
        reader, drawn = self._finished(tested)
        if self.setup.schedule.stored:
            reader.codes = [codes and DistinctCodes(codes) for codes in reader.codes]
        coordinates, layout = reader.fix_coordinates(drawn, self.layout, self.band, self.rng)

        def read(rng: Generator, n: int) -> list[law.CoordinateDraws]:
            sides = map(reader.read, both(rng, n))
            return list(map(law.CoordinateDraws, zip(*sides, strict=True)))

        fields |= {"coordinates": coordinates, "band": self.band, "listed_from": len(drawn[0])}
        return law.judge_law(self.setup, layout, read, **fields)

    def _finished(self, tested: Columns) -> tuple["DrawReader", Columns]:
        band, size, total = self.band, self.layout.size, len(self.calls[0][0])
        width, negligible = size + _projections_for(size), MAX_UNSEEN_SHARE * band.distance
        count = min(round(PILOT_DRAWS_IN_ATOL / band.atol), self.most)
        if count * width > MAX_PILOT_NUMBERS:
            least = 1.1 * PILOT_DRAWS_IN_ATOL * width / MAX_PILOT_NUMBERS
            raise ValueError(
                f"Comparing {size} coordinate(s) to atol={band.atol:g} would take too much "
                f"memory. Give atol={least:.2g} or more."
            )
        most = min(self.most, MAX_PILOT_NUMBERS // width)
        # Stored rows give one pilot whatever the tolerance, so that advice is about the same draws.
        count = most if self.setup.schedule.stored else max(count, total)
        # The pilot doubles while too much chance seems to lie on values that it has not yet shown.
        while True:
            sizes = chunk_sizes(count - total, CHUNK_DRAWS) if count > total else []
            self.calls += [self.columns(self.reference, self.rng, n) for n in sizes]
            drawn = [inputs.joined(parts) for parts in zip(*self.calls, strict=True)]
            reader, total = DrawReader(tested, drawn, negligible), count
            if reader.unseen <= negligible or (count := min(2 * total, most)) <= total:
                self.calls = []
                return reader, drawn


class DistinctCodes(Codes):
    """Codes in which the labels that have none lie just below 0, each at a place of its own.

    They are all counted as 0 is. But the pilot of sorted rows misses every later label, and the
    guard on dependence must be able to tell those apart.
    """

    def get(self, label: Hashable, default: Any = None) -> Any:
        return super().get(label) or -crc32(repr(label).encode()) * 2.0**-80


class DrawReader:
    """Turns either sampler's draws into the floats that are compared, as a pilot has decided.

    A coordinate of labels has ``codes``, and one of numbers has the coarser of the two samplers'
    ``dtypes``. Each has its ``values``. If whole rows are compared, ``row_codes`` has a code for
    the bytes of each, and ``row_values`` their chances. ``unseen`` is the most chance that a longer
    pilot would add to any of those lists.
    """

    def __init__(self, tested: Columns, pilot: Columns, negligible: float) -> None:
        self.codes = [_codes_of(each) if arguments.first_label(each) else None for each in pilot]
        self.dtypes = list(map(_coarser_dtype, tested, pilot, self.codes))
        floats = self._floats(pilot)
        self.values = [values.of_pilot(column) for column in floats]
        self.projections: Projections | None = None
        self.row_codes: Codes | None = None
        self.row_values = values.NONE
        if len(pilot) > 1 and all(v.discrete and v.unlistable < negligible for v in self.values):
            # Such rows are labels, and their projections can no more show them than a cdf can.
            codes = _codes_of(rows := _row_bytes(self._moved(floats)))
            if (joint := values.of_pilot(as_floats(rows, codes))).unlistable < 0.5:
                self.row_codes, self.row_values = codes, joint
        self.unseen = max(each.unseen[0] for each in (*self.values, self.row_values))

    def fix_coordinates(
        self, pilot: Columns, layout: Layout, band: Band, rng: Generator
    ) -> tuple[list[law.Coordinate], Layout]:
        """Choose any projections, and return all the coordinates to compare, with their names."""
        for codes, each in zip(self.codes, self.values, strict=True):
            if codes and each.unlistable > 0.5:
                raise ValueError(
                    f"There are too many labels to compare: {len(pilot[0]):,} reference draws "
                    f"point to over {arguments.MAX_VALUES:,}. Group the labels, or turn them into "
                    "numbers."
                )
        moved, listed = self._moved(self._floats(pilot)), list(self.values)
        namings = [Naming(labels=list(codes) if codes else None) for codes in self.codes]
        if layout.size > 1:
            names = list(map(layout.name, range(layout.size)))
            self.projections = Projections(moved, rng)
            sums = self.projections.namings(list(map(_term, names, namings)))
            rows = [Naming(labels=list(self.row_codes), row=namings)] if self.row_codes else []
            namings = namings + sums + rows
            listed += [values.NONE] * len(sums) + [self.row_values] * len(rows)
            names += [f"projection {k + 1}" for k in range(len(sums))] + ["whole draw"] * len(rows)
            moved, layout = self.read(pilot), Layout((len(names),), (tuple(names),))

        def coordinate(column: Vector, own: values.Values, naming: Naming) -> law.Coordinate:
            if naming.labels:
                return law.Coordinate(edges.of_ranks(own.chances, band), own, naming)
            return law.Coordinate(edges.from_pilot(np.sort(column), band), own, naming)

        return list(map(coordinate, moved, listed, namings)), layout

    def read(self, drawn: Columns) -> list[Vector]:
        """The coordinates as floats, followed by any projections and the code of the whole row."""
        if not self.projections:
            return self._floats(drawn)
        moved = self._moved(self._floats(drawn))
        rows = [as_floats(_row_bytes(moved), self.row_codes)] if self.row_codes else []
        return [*moved, *self.projections(moved), *rows]

    def _floats(self, drawn: Columns) -> list[Vector]:
        each = zip(drawn, self.codes, self.dtypes, strict=True)
        with np.errstate(over="ignore"):
            floats = [inputs.rounded_to(as_floats(x, codes), dtype) for x, codes, dtype in each]
        if any(np.isnan(column).any() for column in floats):
            raise ValueError(law.NAN_MESSAGE)
        return floats

    def _moved(self, floats: Sequence[Vector]) -> list[Vector]:
        pairs = zip(self.values, floats, strict=True)
        return [inputs.rounded_to(each.read(column)[0], column.dtype) for each, column in pairs]


def _coarser_dtype(first: NDArray[Any], second: NDArray[Any], codes: Codes | None) -> Any:
    reference = arguments.pilot_floats(second[:MIN_PILOT_DRAWS], codes)
    return max(as_floats(first[:1], codes).dtype, reference.dtype, key=inputs.epsilon)


def _codes_of(labels: NDArray[Any]) -> Codes:
    """Codes from 1 for the rarest label. Ties stay in the order drawn, which a seed fixes."""
    seen = Counter(labels.tolist())
    return Codes({key: code for code, key in enumerate(sorted(seen, key=seen.__getitem__), 1)})


def _row_bytes(columns: Sequence[Vector]) -> NDArray[Any]:
    rows = np.column_stack(columns).astype(float)
    return rows.view(f"V{rows[0].nbytes}").ravel()


def _term(name: str, naming: Naming) -> str:
    """A coordinate as it stands in the formula of a projection."""
    if naming.labels:
        return f"code of {name}"
    return name if name.isidentifier() else f"X[{name.strip('[]')}]"


def _projections_for(coordinates: int) -> int:
    """How many projections are compared. The rule was chosen, not derived."""
    return min(2 * coordinates + 2, MAX_PROJECTIONS) if coordinates > 1 else 0


class Projections:
    """Random sums of the coordinates, whose laws show how the coordinates depend on each other.

    All such sums together determine a joint law (Cramér and Wold), and a few show most errors.
    ``weights`` is (projections, coordinates), and applies to the draws less ``centre``. Both are
    round numbers, so that a message can give a projection's formula exactly.

    Two right samplers may differ in the last bits of a coordinate, and a draw is allowed only one
    step of rounding. So a projection is kept in single precision and moved from zero by its
    ``offset``, where one step is as large as what those last bits can move it by.
    """

    def __init__(self, pilot: Sequence[Vector], rng: Generator) -> None:
        self.centre, scale, noise = np.transpose([_centre_scale_noise(each) for each in pilot])
        weights = rng.normal(size=(_projections_for(len(pilot)), len(pilot))) / scale
        self.weights = np.vectorize(lambda weight: float(f"{weight:.2g}"))(weights)
        # From 2ᵖ to 2ᵖ⁺¹, singles lie 2ᵖ⁻²³ apart. The offset is the middle of such a stretch.
        power = np.ceil(np.log2(np.maximum(np.abs(self.weights) @ noise * 2**24, 8)))
        self.offset = 1.5 * 2**power

    def __call__(self, columns: Sequence[Vector]) -> Matrix:
        """Each projection of the draws. Clipping keeps the sums finite in single precision."""
        reach = 1e30 / np.maximum(np.abs(self.weights).max(axis=0), 1e-270)[:, None]
        sums = []
        for start in range(0, len(columns[0]), CHUNK_DRAWS):
            chunk = np.array([column[start : start + CHUNK_DRAWS] for column in columns], float)
            chunk = np.clip(chunk - self.centre[:, None], -reach, reach)
            sums.append((self.weights @ chunk + self.offset[:, None]).astype(np.float32))
        return np.hstack(sums)

    def namings(self, coordinates: Sequence[str]) -> list[Naming]:
        """How messages speak of each projection. A sum of up to six terms is spelled out."""
        terms = [
            f"({name} {'−' if centre > 0 else '+'} {abs(centre):.15g})" if centre else name
            for name, centre in zip(coordinates, self.centre, strict=True)
        ]
        namings = []
        for weights, offset in zip(self.weights, self.offset, strict=True):
            formula = " ".join(
                f"{'+' if weight > 0 else '−'} {abs(weight):g}·{term}"
                for weight, term in zip(weights, terms, strict=True)
            )
            formula = formula[0].strip("+") + formula[2:]
            if len(terms) > 6:
                formula = f"a random sum of all {len(terms)} coordinates"
            namings.append(Naming("S", offset=offset, meaning=f"S is a projection: {formula}."))
        return namings


def _centre_scale_noise(column: Vector) -> tuple[float, float, float]:
    """A coordinate's median, its scale, and the size of its rounding errors.

    The scale is the median distance from the median, among the draws that are not on it. So heavy
    tails and atoms both leave it usable.
    """
    draws, eps = np.clip(column.astype(float), -1e300, 1e300), inputs.epsilon(column.dtype)
    centre = float(np.median(draws))
    away = np.abs(draws - centre)
    away = away[away > max(4 * eps * abs(centre), 1e-270)]
    scale = float(np.median(away)) if len(away) else max(abs(centre), 1.0)
    return float(rounded(centre, 10 * scale)), scale, eps * (abs(centre) + 8 * scale)
