"""Whether two samplers have one law, and whether a Markov kernel keeps its target's."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways.checks.draws import Draw, called, require_draw
from bothways.checks.laws import columns, edges, values
from bothways.checks.laws.bands import Band
from bothways.checks.laws.columns import Columns
from bothways.checks.laws.known import MAX_VALUES
from bothways.checks.laws.law import LAW_DRAWS, NAN, Law, law_target
from bothways.checks.laws.projections import Projections, directions_for
from bothways.checks.laws.values import Values
from bothways.checks.laws.wording import Naming
from bothways.checks.quantity import Options
from bothways.checks.sampling import CHUNK_DRAWS
from bothways.checks.schedules import COSTLY_DRAWS, Schedule, first_look
from bothways.checks.sequential import judge
from bothways.checks.targets import Layout
from bothways.results import Check, Verdict
from bothways.runner import Seed, Stream, chunk_sizes
from bothways.spec import inputs
from bothways.spec.inputs import Vector

PILOT = 100
"""The pilot run that places the edges has this many draws in a chance of ``atol``."""

PILOT_NUMBERS = 2**26

UNSEEN = 1 / 64
"""The pilot goes on until the values that it has missed hold this share of the distance allowed."""

Kind = np.dtype[Any] | dict[Hashable, int]
"""A coordinate's dtype, or the codes of its labels."""

Pair = tuple[list[NDArray[Any]], list[NDArray[Any]]]
"""The coordinates of the draws under test, and those of the reference."""


def check_same_distribution(
    first: Draw, second: Draw, *, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge whether two samplers have the same law.

    The claim is that of ``check_distribution``, with the second sampler's law as the reference.
    Draws with several coordinates are also compared along random directions, which catches most
    wrong dependence, though not one that leaves those few projections alone.

    Args:
        first: ``first(rng, n)`` returns n independent draws: numbers, labels or rows of them.
        second: The same for the reference sampler.
        rng: A seed or a NumPy ``Generator``.
        **options: As for ``check_distribution``.

    Returns:
        A ``LawCheck``, with a component for each coordinate and direction.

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
        if hasattr(draw, "cdf") or isinstance(draw, dict):
            raise TypeError(f"{name} is a law, not a sampler. Use check_distribution(law, draw).")
        require_draw(draw, name)
    start = min(first_look(first), first_look(second))
    words = {
        "subject": "the second sampler's law",
        "sides": ("the first sampler's draws", "the second sampler's draws"),
    }

    def both(layout: Layout, rng: Generator, n: int) -> Pair:
        own = [column.copy() for column in columns.drawn(first, layout, rng, n)]
        return own, columns.drawn(second, layout, rng, n)

    return _compared(both, second, Stream.of(rng), words, None, start, **options)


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

    Example:
        >>> import bothways as bw
        >>> def step(rng, x):
        ...     return 0.6 * x + 0.8 * rng.normal(size=len(x))
        >>> result = bw.check_invariant(step, lambda rng, n: rng.normal(size=n), rng=0)
        >>> print(result.verdict)
        verified
    """
    require_draw(start, "start")
    inputs.require_function("step", step, "rng, states")
    steps, stream, default = inputs.whole("steps", steps, least=1), Stream.of(rng), Band(0, 0.01)

    def walked(rng: Generator, states: Any) -> Any:
        for _ in range(steps):
            if (states := step(rng, states)) is None:
                raise TypeError("step(rng, states) must return the moved states, not None.")
        return states

    def both(layout: Layout, rng: Generator, n: int) -> Pair:
        states = called(start, rng, n)
        before = columns.drawn(lambda rng, n: copy.deepcopy(states), layout, rng, n)
        return columns.drawn(lambda rng, n: walked(rng, states), layout, rng, n), before

    sides = ("the moved states", "the target's draws")
    fields = {"subject": "the target's law", "sides": sides, "exact": not approximate}
    check = _compared(both, start, stream, fields, default, COSTLY_DRAWS, **options)
    if not check:
        return check
    generator, count = stream.child("moves").generator(), 4 * COSTLY_DRAWS
    _, layout = columns.split(called(start, generator, count), count)
    after, before = both(layout, generator, count)
    changed = np.array(list(map(_changed, before, after)))
    share = changed.any(axis=0).mean()
    said = f"{share:.1%} of {count:,} states moved in {steps} step{'s' * (steps > 1)}"
    if share > 2 * Band.of(options.get("rtol"), options.get("atol"), default).atol:
        if still := [layout.name(index) for index in np.flatnonzero(~changed.any(axis=1)).tolist()]:
            said += f", but none of them in {', '.join(still)}"
        return replace(check, reason=f"{check.reason} {said}.")
    reason = (
        f"Inconclusive: {said}, so the law could not have changed by much, whatever the target. "
        "Mend the kernel, or give other steps."
    )
    parts = (
        replace(part, verdict=Verdict.INCONCLUSIVE, reason=reason) for part in check.components
    )
    return replace(check, verdict=Verdict.INCONCLUSIVE, reason=reason, components=tuple(parts))


def _changed(before: NDArray[Any], after: NDArray[Any]) -> Any:
    """Where a coordinate moved by more than rounding, such as a log and its exponential leave."""
    if before.dtype.kind != "f":
        return before != after
    with np.errstate(invalid="ignore"):
        return abs(after - before) > values.rounding(before, np.median(abs(before)), before.dtype)


@dataclass(frozen=True)
class _Reader:
    """Turns a sampler's coordinates into floats, and adds any projections and whole rows.

    ``values`` has each coordinate's. ``rows`` has the codes of whole draws, by their bytes.
    """

    kinds: Sequence[Kind]
    values: Sequence[Values] = ()
    projections: Projections | None = None
    rows: dict[Hashable, int] | None = None

    def __call__(self, drawn: Sequence[NDArray[Any]]) -> list[Vector]:
        with np.errstate(over="ignore"):
            own = [
                columns.coded(column, kind)
                if isinstance(kind, dict)
                else columns.floats(column).astype(kind)
                for column, kind in zip(drawn, self.kinds, strict=True)
            ]
            if any(np.isnan(column).any() for column in own):
                raise ValueError(NAN)
            if not self.projections:
                return own
            own = self.moved(own)
            rows = [columns.coded(_as_bytes(own), self.rows)] if self.rows else []
            return own + self.projections(own) + rows

    def moved(self, own: Sequence[Vector]) -> list[Vector]:
        return [each.read(column)[0] for each, column in zip(self.values, own, strict=True)]


def _as_bytes(own: Sequence[Vector]) -> NDArray[Any]:
    rows = np.column_stack(own).astype(float)
    return rows.view(f"V{rows[0].nbytes}").ravel()


def _compared(
    both: Callable[[Layout, Generator, int], Pair],
    second: Draw,
    stream: Stream,
    words: dict[str, Any],
    default: Band | None,
    start: int,
    *,
    rtol: Any = None,
    atol: Any = None,
    min_draws: int | None = None,
    max_draws: int = LAW_DRAWS,
    jobs: int | None = None,
    label: str | None = None,
) -> Check:
    band, schedule = Band.of(rtol, atol, default), Schedule.of(min_draws, max_draws, start)
    generator = stream.child("pilot").generator()
    layout, read, listed, grids = _piloted(both, second, band, schedule, generator)
    namings = [Naming(labels=list(kind) if isinstance(kind, dict) else None) for kind in read.kinds]
    compared = layout
    if read.projections:
        names = [layout.name(index) for index in range(layout.size)]
        terms = [
            f"code of {name}"
            if naming.labels
            else name
            if name.isidentifier()
            else f"X[{name.strip('[]')}]"
            for name, naming in zip(names, namings, strict=True)
        ]
        coordinates, namings = namings, namings + read.projections.namings(terms)
        names += [f"projection {index + 1}" for index in range(len(namings) - layout.size)]
        if read.rows:
            namings.append(Naming(labels=list(read.rows), row=coordinates))
            names.append("whole draw")
        compared = Layout((len(names),), (tuple(names),))

    def draw(rng: Generator, n: int) -> Columns:
        own, reference = both(layout, rng, n)
        return Columns(read(own), read(reference))

    quantity = Law(
        target=law_target(compared),
        schedule=schedule,
        draw=draw,
        grids=grids,
        values=listed,
        namings=namings,
        band=band,
        **words,
    )
    return judge(quantity, stream, jobs=jobs, label=label)


def _piloted(
    both: Callable[[Layout, Generator, int], Pair],
    second: Draw,
    band: Band,
    schedule: Schedule,
    rng: Generator,
) -> tuple[Layout, _Reader, list[Values], list[edges.Grid]]:
    """How to read the draws, their values, and where to put the edges, from the second sampler."""
    few = min(schedule.looks[0], COSTLY_DRAWS)
    _, layout = columns.split(called(second, rng, few), few)
    tried = [column.copy() for column in both(layout, rng, few)[0]]
    count = max(min(round(PILOT / band.atol), schedule.looks[-1]), few)
    if count * (compared := layout.size + directions_for(layout.size)) > PILOT_NUMBERS:
        raise ValueError(
            f"Comparing {layout.size} coordinate(s) to atol={band.atol:g} would take too much "
            f"memory. Give atol={1.1 * PILOT * compared / PILOT_NUMBERS:.2g} or more."
        )
    longest, calls = min(schedule.looks[-1], PILOT_NUMBERS // compared), []
    more, slight = count, UNSEEN * band.distance
    while more:
        for size in chunk_sizes(more, CHUNK_DRAWS):
            calls.append([column.copy() for column in columns.drawn(second, layout, rng, size)])
        drawn = [np.concatenate(parts) for parts in zip(*calls, strict=True)]
        read = _Reader([_kind(*pair) for pair in zip(tried, drawn, strict=True)])
        pilot = read(drawn)
        read = replace(read, values=[values.of_pilot(column) for column in pilot])
        pilot, listed, rows = read.moved(pilot), list(read.values), []
        if layout.size > 1 and all(each.discrete and each.unlistable < slight for each in listed):
            # Such rows are labels, and their projections can no more show them than a cdf can.
            codes = _codes(as_bytes := _as_bytes(pilot))
            joint = values.of_pilot(coded := columns.coded(as_bytes, codes))
            if joint.unlistable < 0.5:
                read, listed, rows = replace(read, rows=codes), [*listed, joint], [coded]
        unseen = max(each.unseen[0] for each in listed) > slight
        more = max(min(len(pilot[0]), longest - len(pilot[0])), 0) * unseen
    for kind, each in zip(read.kinds, listed, strict=False):
        if isinstance(kind, dict) and each.unlistable > 0.5:
            raise ValueError(
                f"There are too many labels to compare: {len(pilot[0]):,} reference draws point to "
                f"over {MAX_VALUES:,}. Group the labels, or turn them into numbers."
            )
    if layout.size > 1:
        read = replace(read, projections=(project := Projections.of(pilot, rng)))
        pieces = [
            project([column[start : start + CHUNK_DRAWS] for column in pilot])
            for start in range(0, len(pilot[0]), CHUNK_DRAWS)
        ]
        sums = [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        listed[layout.size : layout.size] = [values.NONE] * len(sums)
        pilot += sums + rows
    grids = [edges.from_pilot(np.sort(column), band) for column in pilot]
    labelled = [at for at, kind in enumerate(read.kinds) if isinstance(kind, dict)]
    for at in labelled + [-1] * len(rows):
        grids[at] = replace(edges.of_ranks(listed[at].chances, band), cdf=None)
    return layout, read, listed, grids


def _kind(first: NDArray[Any], second: NDArray[Any]) -> Kind:
    """The coarser of two floats, or codes for the labels that the reference has shown."""
    if columns.first_label(second):
        return _codes(second)
    kinds = (columns.floats(side).dtype for side in (first, second))
    return min(kinds, key=lambda kind: kind.itemsize)


def _codes(labels: NDArray[Any]) -> dict[Hashable, int]:
    """Codes from 1 for the rarest label. Ties stay in the order drawn, which a seed fixes."""
    seen = Counter(labels.tolist())
    return {key: code for code, key in enumerate(sorted(seen, key=seen.__getitem__), 1)}
