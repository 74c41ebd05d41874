"""Whether draws follow a known law, and whether p-values are valid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator

from bothways.checks.draws import Draw, as_array, called, require_draw
from bothways.checks.laws import columns, edges, values
from bothways.checks.laws.bands import Band
from bothways.checks.laws.columns import Columns
from bothways.checks.laws.edges import Grid
from bothways.checks.laws.known import Known, laws_of
from bothways.checks.laws.law import LAW_DRAWS, Law, law_target
from bothways.checks.laws.values import Values
from bothways.checks.laws.wording import Naming
from bothways.checks.quantity import Options
from bothways.checks.schedules import MIN_DRAWS, Schedule, first_look
from bothways.checks.sequential import judge
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.spec.inputs import Vector


def check_distribution(
    law: Any,
    draw: Draw,
    *,
    approximate: bool = False,
    rng: Seed = None,
    **options: Unpack[Options],
) -> Check:
    """Judge whether the draws follow a law, in its tails as well as in its middle.

    The claim is that at every x the draws' cdf is within atol + rtol·min(F, 1 − F) of the law's, F.
    A law on up to 2²⁰ values is also held to each value's own chance, to that band with the values
    in the order of their chances, and to a total variation distance of atol + rtol/2. Both promises
    are theorems.

    Args:
        law: An object with a ``cdf``, a cdf itself, a dict of values or labels with their chances,
            or a vector with the chances of 0, 1, and so on. Draws with several coordinates take one
            law for all, or a list or a dict with one for each.
        draw: ``draw(rng, n)`` returns n independent draws.
        approximate: Whether to forgive a draw that the law rules out, as a limit theorem needs.
        rng: A seed or a NumPy ``Generator``.
        **options: The tolerances, budget and workers, as for ``check``. The defaults are
            ``rtol=0.05`` and ``atol=1e-4``; ``atol`` alone means ``rtol=0``.

    Returns:
        A ``LawCheck``. A refutation says where the law is wrong, and ``bw.plot`` draws the error.

    Example:
        >>> import bothways as bw
        >>> from scipy import stats
        >>> result = bw.check_distribution(stats.gamma(2), lambda r, n: r.gamma(2, size=n), rng=0)
        >>> print(result.verdict)
        verified
    """
    fields = {"subject": "the law", "strict": not approximate}
    return check_against(law, draw, rng, Naming(), fields, **options)


def check_p_values(
    draw: Draw, *, exact: bool = False, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge whether p-values are valid at every level: P(p ≤ u) ≤ u, to within the tolerance.

    Args:
        draw: ``draw(rng, n)`` returns the p-values of n independent data sets under the null.
        exact: Whether they must also not be conservative, and so be uniform.
        rng: A seed or a NumPy ``Generator``.
        **options: As for ``check_distribution``.

    Returns:
        A ``LawCheck``. A refutation names a level that the test does not keep.

    Example:
        >>> import bothways as bw
        >>> def bonferroni(rng, n):
        ...     return (3 * rng.random((n, 3)).min(axis=1)).clip(0, 1)
        >>> result = bw.check_p_values(bonferroni, atol=0.01, rng=0)
        >>> print(result.verdict)
        verified
    """
    subject = "uniform p-values" if exact else "valid p-values"
    fields = {"subject": subject, "two_sided": exact, "bounds": (0, 1)}
    return check_against(uniform, draw, rng, Naming("p"), fields, **options)


def uniform(x: Any) -> Any:
    return np.clip(x, 0, 1)


def check_against(
    given: Any,
    draw: Draw,
    rng: Seed,
    naming: Naming,
    fields: dict[str, Any],
    default: Band | None = None,
    *,
    rtol: Any = None,
    atol: Any = None,
    min_draws: int | None = None,
    max_draws: int = LAW_DRAWS,
    jobs: int | None = None,
    label: str | None = None,
) -> Check:
    """Judge draws against known laws. ``fields`` has the ``Law``'s wording and its rules."""
    require_draw(draw)
    band, (laws, axes) = Band.of(rtol, atol, default), laws_of(given)
    schedule, stream = Schedule.of(min_draws, max_draws, first_look(draw)), Stream.of(rng)
    if any(isinstance(key, tuple) for key in laws[0].codes or ()):
        draw = _as_tuples(draw)
    count = min(schedule.looks[0], MIN_DRAWS)
    pilot, layout = columns.split(
        called(draw, stream.child("pilot").generator(), count), count, axes
    )
    if len(laws) != layout.size and (len(laws) > 1 or axes):
        raise ValueError(
            f"There are {len(laws)} law(s), but each draw has shape {layout.shape}. Give one law "
            "for all the coordinates, or one for each."
        )
    laws = laws * (layout.size // len(laws))
    strict, columns_drawn = fields.get("strict", False), _numbers(pilot, laws).own
    prepared = [_prepared(*pair, band, strict) for pair in zip(laws, columns_drawn, strict=True)]
    laws, listed, grids = map(list, zip(*prepared, strict=True))
    quantity = Law(
        target=law_target(layout),
        schedule=schedule,
        draw=lambda rng, n: _numbers(columns.drawn(draw, layout, rng, n), laws),
        grids=grids,
        values=listed,
        band=band,
        laws=laws,
        namings=[Naming(labels=list(law.codes)) if law.codes else naming for law in laws],
        **fields,
    )
    return judge(quantity, stream, jobs=jobs, label=label)


def _prepared(law: Known, pilot: Vector, band: Band, strict: bool) -> tuple[Known, Values, Grid]:
    """One coordinate's law as it is judged, with its values and its edges."""
    law, listed, grid = edges.from_law(law, np.sort(pilot), band)
    if strict:
        # A bare cdf does not show steps as small as those of a Poisson law of mean 10¹⁵.
        return law, replace(listed, discrete=listed.discrete or values.whole(pilot)), grid
    if (
        listed.discrete
        and listed.read(pilot)[1].astype(bool).mean() < 0.5
        and not values.of_pilot(pilot).discrete
    ):
        # Steps that stand in for a continuous law, as those of a table do, are not its values.
        listed = replace(values.NONE, discrete=True)
    return law, listed, grid


def _numbers(drawn: Sequence[Any], laws: Sequence[Known]) -> Columns:
    own, strays = [], {}
    for index, (column, law) in enumerate(zip(drawn, laws, strict=True)):
        own.append(
            columns.floats(column) if law.codes is None else columns.coded(column, law.codes)
        )
        if law.codes is not None and own[-1].min() == 0:
            stray = column[own[-1] == 0][:1].tolist()[0]
            strays[index] = f"a draw is {stray!r}, to which the law gives no chance"
    return Columns(own, strays=strays)


def _as_tuples(draw: Draw) -> Draw:
    """Draws whose rows are single labels, as orderings and pairs are."""

    def rows(rng: Generator, n: int) -> Any:
        result = called(draw, rng, n)
        listed = result if isinstance(result, list) else as_array(result, n).tolist()
        labels = (tuple(row) if isinstance(row, list | np.ndarray) else row for row in listed)
        return np.fromiter(labels, object)

    return rows
