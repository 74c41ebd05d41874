"""Draws against a known law: one that is given, or the uniform law of p-values and of ranks.

The ranks are those of simulation-based calibration. Given the data, a θ that was drawn from the
prior is itself a draw of the right posterior. So its rank among independent draws of that posterior
is uniform (Talts and others, 2018), and so is the rank of any function of θ and the data, such as
the log-likelihood (Modrák and others, 2023).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bothways import inputs
from bothways.checks import labels
from bothways.checks.draws import Draw, as_array, by_name, called, marked
from bothways.checks.laws import arguments, densities, edges, values
from bothways.checks.laws.arguments import Band, KnownLaw
from bothways.checks.laws.law import Coordinate, CoordinateDraws, judge_law, read_options
from bothways.checks.laws.messages import Naming
from bothways.checks.laws.support import Support
from bothways.checks.quantity import FALSE_REFUTATION, MIN_DRAWS, Options
from bothways.checks.sequential import Setup
from bothways.checks.sources import as_draw
from bothways.checks.targets import Layout
from bothways.inputs import Array
from bothways.results import Check
from bothways.runner import Seed

PILOT_DRAWS = 32
"""A pilot only shows the form of the draws and where to start the search of the cdf.

Where the cdf does not tell the whole story, it goes on until it expects this many draws in a chance
of ``atol``, or has ``MIN_DRAWS``.
"""

DRAWS_TO_DIAGNOSE = 512
"""Fewer draws can refute a law, but seldom tell a shift from a scale. So the default first look
waits for these, unless the tolerance is so wide that it could be verified sooner."""

MAX_RANKED = 15
"""The most posterior draws that θ is ranked among. They are taken evenly from a longer chain."""

MAX_DATA_SETS = 2**20
"""The default budget, which is smaller than other laws' as each draw is a whole fit."""

MAX_DEPENDENCE_IN_TOLERANCES = 8
"""Ranked draws may have a correlation ρ up to ρ/(1 − ρ) = this many tolerances.

Among 15 draws of an autoregression, dependence moves the rank's cdf by about 0.03·ρ/(1 − ρ) in
simulations, and among 2 to 4 by three times as much. So it takes a quarter of the tolerance, or at
most three quarters.
"""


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
        draw: ``draw(rng, n)`` returns n independent draws. Stored draws may stand in its place.
        approximate: Whether to forgive a draw that the law rules out, as a limit theorem needs.
        rng: A seed or a NumPy ``Generator``.
        **options: The tolerances, budget and workers, as for ``check``. The defaults are
            ``rtol=0.05`` and ``atol=1e-4``; ``atol`` alone means ``rtol=0``.

    Returns:
        A ``LawCheck``. A refutation says where the law is wrong, and ``bw.plot`` draws the error.

    Notes:
        **Laws.** A law may be continuous, discrete or mixed, and any number of its chances may be
        0.

        - Any object with a ``cdf`` will do, such as ``stats.gamma(2.5)``, ``stats.Normal()``,
          ``statistics.NormalDist()`` or a PyTorch distribution.
        - A cdf may be a function of an array or of one number. It has to be valid only where there
          are draws.
        - A dict or a Series gives up to 2²⁰ values or labels with their chances. A label is
          anything that a dict takes as a key, so ``{(0, 1): 0.5, (1, 0): 0.5}`` is a law of rows.
          A draw must equal its label exactly, with no allowance for rounding.
        - Up to 256 coordinates may each have a law, as in ``[stats.norm(), stats.expon()]``,
          ``{"x": stats.norm()}`` or ``stats.norm([0, 1])``. Their draws may be an array, a tuple of
          arrays, a dict or a data frame, and named ones are matched by name. Only each coordinate's
          own law is checked; ``check_same_distribution`` also sees their dependence.

        **Laws on many values.** A cdf says little about tokens, labels or permutations: leave out
        every other one of 50,000 values, and it hardly changes. That is why a law on values has the
        further conditions above. The order of the chances shows a cut tail, such as that of top-k
        sampling. The total variation distance is the largest error in the chance of any set of
        values. To bound it, every value must be drawn many times: K equally likely values take at
        least K / (2π·atol²) draws with ``atol`` alone. So give a slow sampler of many values a
        wider ``atol``, or group its values.

        Some laws have too many values for the budget, which is 2²⁶ by default. Examples are a
        Poisson law of mean 10¹⁵, and 50,000 equally likely values at ``atol=0.01``. What the draws
        do show still refutes. Numbers can then be verified without the bound on the distance, and
        the reason says that they were judged on their cdf alone. Labels are inconclusive, and the
        reason names a tolerance that would do.

        **Impossible draws.** One of them refutes at once, and the reason shows it. That is a NaN, a
        value outside the support, such as 2.5 from a Poisson, or one so far out that the law gives
        it a chance below 10⁻⁹ in that many draws. With ``approximate=True``, continuous draws are
        set against a cdf with steps on that cdf alone. The reason names a shift, a scale or a
        missing tail only if that one change explains all the counts, and a larger ``min_draws``
        makes it sharper.

        **Rounding.** Draws may have any real dtype. A draw counts as one of a law's values if it
        differs only in the last 15% of its digits, on the scale of the whole law, and no other
        value lies that near. So a sum of ten steps of ±0.1 follows a law on tenths. Any other draw
        is allowed one step of its own dtype, since a law can have much of its chance within one
        float: ``stats.rdist(0.048)`` rightly puts 22% of its draws at exactly −1. Return a draw in
        bfloat16 as it is, since ``.float()`` hides its step.

        **Stored draws.** A pilot run takes the first rows, and at most an eighth of them. Rows that
        were rounded have a law on many values, which takes many rows for each value, so store all
        the digits.

        **Limits.** These things can go unseen.

        - An error within the tolerance passes. By default that includes anything that happens in
          fewer than 1 in 10,000 draws, unless such a draw turns up and is impossible.
        - The law is the cdf as it computes. One without an ``sf`` rounds to 1 where the tail is
          below 10⁻¹⁶, which adds about 10⁻¹⁶ for each draw to the chance of a wrong refutation.
        - A bare cdf is seen to be discrete only if it is computed in double precision, and much of
          its chance is in steps above 2⁻²². Otherwise give the pmf or a table.

    Example:
        >>> import bothways as bw
        >>> from scipy import stats
        >>> result = bw.check_distribution(stats.gamma(2), lambda r, n: r.gamma(2, size=n), rng=0)
        >>> print(result.verdict)
        verified
    """
    band, setup = read_options(draw := as_draw(draw), rng, Band(), **options)
    if not (schedule := setup.schedule).chosen:
        soonest = min(int(3 / band.distance**2), DRAWS_TO_DIAGNOSE, schedule.last)
        setup = replace(setup, schedule=replace(schedule, first=max(soonest, schedule.first)))
    return _judge(law, draw, band, setup, Naming(), not approximate, subject="the law")


def check_p_values(
    draw: Draw, *, exact: bool = False, rng: Seed = None, **options: Unpack[Options]
) -> Check:
    """Judge whether p-values are valid at every level: P(p ≤ u) ≤ u, to within the tolerance.

    Args:
        draw: ``draw(rng, n)`` returns the p-values of n independent data sets under the null.
            Stored p-values may stand in its place.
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
    band, setup = read_options(draw := as_draw(draw), rng, Band(), **options)
    subject = "uniform p-values" if exact else "valid p-values"
    fields: dict[str, Any] = {"subject": subject, "two_sided": exact, "limits": (0, 1)}
    return _judge(_uniform_cdf, draw, band, setup, Naming("p"), strict=False, **fields)


def _uniform_cdf(x: Any) -> Any:
    return np.clip(x, 0, 1)


def _judge(
    given: Any, draw: Draw, band: Band, setup: Setup, naming: Naming, strict: bool, **fields: Any
) -> Check:
    """Judge draws against the law that was ``given``. ``fields`` are further ones of the ``Law``.

    If ``strict``, a draw that the law all but rules out refutes at once.
    """
    laws, axes = arguments.laws_of(given)
    if any(isinstance(key, tuple | complex) for key in laws[0].codes or ()):
        levels = given.index.names if hasattr(given, "iloc") else ()
        draw = partial(rows_as_labels, draw, names=levels)
    schedule, rng = setup.schedule, setup.stream.child("pilot").generator()
    count = schedule.pilot(PILOT_DRAWS)
    pilot, layout = arguments.split(called(draw, rng, count), count, axes)
    pilot = [column.copy() for column in pilot]  # A function may hand back one buffer each time.
    if len(laws) != layout.size and (len(laws) > 1 or axes):
        raise ValueError(
            f"There are {len(laws)} law(s), but each draw has shape {layout.shape}. Give one law "
            "for all the coordinates, or one for each."
        )
    laws *= layout.size // len(laws)
    laws = densities.integrated(laws, pilot, band, draw, layout, setup)
    fix = partial(_coordinate, band, naming, strict)
    coordinates, doubts = zip(*map(fix, laws, pilot), strict=True)
    # Stored rows give one pilot whatever the tolerance, so that advice is about the same draws.
    longer = MIN_DRAWS if schedule.stored else min(round(PILOT_DRAWS / band.atol), MIN_DRAWS)
    if any(doubts) and (more := schedule.pilot(longer) - count) > 0:
        both = zip(pilot, arguments.columns_of(draw, layout, rng, more), strict=True)
        pilot = list(map(inputs.joined, both))
        coordinates, _ = zip(*map(fix, laws, pilot), strict=True)

    def read(rng: Generator, n: int) -> list[CoordinateDraws]:
        return list(map(partial(_read, strict), laws, arguments.columns_of(draw, layout, rng, n)))

    fields["pilot"] = list(map(partial(_read, strict), laws, pilot))
    return judge_law(setup, layout, read, coordinates=coordinates, band=band, **fields)


def _coordinate(
    band: Band, naming: Naming, strict: bool, law: KnownLaw, drawn: NDArray[Any]
) -> tuple[Coordinate, bool]:
    """One coordinate's edges and values, and whether they rest on what the pilot has ``drawn``."""
    pilot = arguments.pilot_floats(drawn, law.codes)
    naming = Naming(labels=list(law.codes)) if law.codes else naming
    law, listed, grid = edges.from_law(law, np.sort(pilot), band)
    missed = pilot[listed.read(pilot)[1] == 0]
    if strict:
        # A bare cdf does not show steps as small as those of a Poisson law of mean 10¹⁵.
        discrete = listed.discrete or (len(missed) > 0 and values.are_integers(missed))
        listed = replace(listed, discrete=discrete)
        return Coordinate(grid, listed, naming, Support(law, grid, listed, naming)), grid.guessed
    mostly_missed = listed.discrete and len(missed) > len(pilot) / 2
    if mostly_missed and not values.of_pilot(pilot).discrete:
        # Steps that stand in for a continuous law, as those of a table do, are not its values.
        return Coordinate(grid, replace(values.NONE, discrete=True), naming), True
    return Coordinate(grid, listed, naming), grid.guessed


def _read(strict: bool, law: KnownLaw, drawn: NDArray[Any]) -> CoordinateDraws:
    """One coordinate's draws as floats. An unknown label is named now, before it is lost."""
    numbers = arguments.as_floats(drawn, law.codes)
    if strict and law.codes and numbers.min() == 0:
        (label,) = drawn[numbers == 0][:1].tolist()
        return CoordinateDraws([numbers], f"a draw is {label!r}, to which the law gives no chance")
    return CoordinateDraws([numbers])


def rows_as_labels(draw: Draw, rng: Generator, n: int, names: Sequence[Any] = ()) -> NDArray[Any]:
    """The draws with each row as one tuple, for a law on orderings or on pairs.

    Columns that have the law's ``names`` are put in their order.
    """
    result = called(draw, rng, n)
    if names and set(names) == set(*labels.columns(result)):
        result = tuple(map(by_name(result).__getitem__, names))
    if isinstance(result, tuple | Mapping):
        # In one array, the numbers beside a column of text would become text.
        columns, _ = arguments.split(result, n)
        if any(column.dtype.kind in "SU" for column in columns):
            result = list(zip(*(column.tolist() for column in columns), strict=True))
    rows = result if isinstance(result, list) else as_array(result, n)
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "if":
        # An item of a structured array becomes a tuple only when it is asked for.
        kind = f"{rows.dtype.kind}8"
        dtype = np.dtype([("", kind)] * rows.shape[1], metadata=arguments.ROW)
        return np.ascontiguousarray(rows, kind).view(dtype)[:, 0]
    rows = rows if isinstance(rows, list) else rows.tolist()
    tuples = (tuple(row) if isinstance(row, list | np.ndarray) else row for row in rows)
    return np.fromiter(tuples, object)


# Simulation-based calibration


def check_calibrated(
    prior: Callable[[Generator], Any],
    simulate: Callable[[Generator, Any], Any],
    posterior: Callable[[Generator, Any], Any],
    log_likelihood: Callable[[Any, Any], float],
    *,
    rng: Seed = None,
    **options: Unpack[Options],
) -> Check:
    """Judge a posterior sampler by simulation-based calibration.

    A parameter θ is drawn from the prior, and data from θ. Under a right posterior, the rank of θ
    among the posterior's draws is uniform. So is the rank of its log-likelihood, which exposes a
    posterior that ignores the data.

    Args:
        prior: ``prior(rng)`` returns one θ: a number, an array, or a dict of them.
        simulate: ``simulate(rng, theta)`` returns one data set.
        posterior: ``posterior(rng, data)`` returns draws of θ along its first axis, or a dict or
            a data frame of them. Up to 15 are used, evenly spaced. If those depend on each other
            enough to matter, ``ValueError`` gives a length of chain that would do.
        log_likelihood: ``log_likelihood(theta, data)`` for one θ.
        rng: A seed or a NumPy ``Generator``.
        **options: As for ``check_distribution``, but the defaults are ``atol=0.03`` and
            ``max_draws=2**20``.

    Returns:
        A ``LawCheck``, with a component for each coordinate of θ and for the log-likelihood.

    Notes:
        Even a right posterior has the wrong ranks if its draws depend on each other, so the check
        first fits up to a few hundred data sets twice to find out. Calibration averages over the
        prior, so it can miss a posterior that is wrong only on rare data.

    Example:
        >>> import bothways as bw
        >>> result = bw.check_calibrated(
        ...     prior=lambda rng: rng.normal(),
        ...     simulate=lambda rng, theta: rng.normal(theta),
        ...     posterior=lambda rng, y: rng.normal(y / 2, 0.5**0.5, 15),
        ...     log_likelihood=lambda theta, y: -((y - theta) ** 2) / 2,
        ...     atol=0.1,
        ...     rng=0,
        ... )
        >>> print(result.verdict)
        verified
    """
    given = {"prior": prior, "simulate": simulate, "posterior": posterior}
    for name, function in (given | {"log_likelihood": log_likelihood}).items():
        inputs.require_function(name, function)

    def table(thetas: list[Any], data: Any) -> Array:
        """A row for each θ, with its coordinates and then its log-likelihood."""
        values = np.array([_flat(each) for each in thetas])
        if values.dtype.kind not in "biuf":
            raise TypeError(f"θ must be made of real numbers, unlike {thetas[-1]!r}.")
        fits = np.array([log_likelihood(each, data) for each in thetas], dtype=float)
        if fits.size != len(thetas):
            raise ValueError("log_likelihood(theta, data) must return one number: their sum.")
        if np.isnan(both := np.column_stack([values, fits.reshape(-1)])).any():
            raise ValueError("A draw of θ or its log-likelihood is NaN, so it has no rank.")
        return both

    def ranks(rng: Generator, n: int) -> dict[str, Array]:
        """The rank of each coordinate and of the log-likelihood, for n data sets."""
        rows = []
        for _ in range(n):
            data = simulate(rng, theta := prior(rng))
            found = table([theta, *_thinned(posterior(rng, data), theta)[0]], data)
            # Ties are broken at random, and the rank is spread evenly over its share of [0, 1].
            below, level = (found < found[0]).sum(axis=0), (found == found[0]).sum(axis=0)
            rows.append((below + level * rng.random(len(level))) / len(found))
        return dict(zip([*_names(theta), "log-likelihood"], np.transpose(rows), strict=True))

    def fitted_twice(rng: Generator) -> tuple[Array, int]:
        """The sign of one fit's ranked draws less another's, and the length of a fit."""
        data, tables = simulate(rng, theta := prior(rng)), []
        for _ in range(2):
            thetas, length = _thinned(posterior(rng, data), theta)
            tables.append(table(thetas, data))
        one, other = (each[: min(map(len, tables))] for each in tables)
        return (one > other).astype(float) - (one < other), length

    options.setdefault("max_draws", MAX_DATA_SETS)
    band, setup = read_options(marked(ranks, independent=True), rng, Band(0, 0.03), **options)
    mixing = setup.stream.child("mixing").generator()
    _refuse_dependence(fitted_twice, band, setup.schedule.last // 2, mixing)
    meaning = "The rank is the share of the posterior's draws that lie below the truth."
    naming = Naming("rank", meaning=meaning)
    words: dict[str, Any] = {"subject": "a uniform rank", "samplers": ["the ranks"]}
    return _judge(_uniform_cdf, ranks, band, setup, naming, strict=False, **words)


def _refuse_dependence(
    fitted_twice: Callable[[Generator], tuple[Array, int]], band: Band, most: int, rng: Generator
) -> None:
    """Raise ``ValueError`` if the ranked draws are so dependent that right ones could be refuted.

    If two fits to one data set give independent draws of any one law, the signs of their
    differences are independent fair coins, and so are the products of neighbouring signs.
    Hoeffding's inequality bounds the sum of those. For normal draws of correlation ρ, a product has
    the mean 2·arcsin(ρ)/π, by Sheppard's formula. Up to ``most`` data sets are fitted, until a
    harmful ρ would show, or every column is three standard errors short of one.
    """
    odds = MAX_DEPENDENCE_IN_TOLERANCES * band.allowed(1 / (MAX_RANKED + 1))
    harmless, (signs, length) = odds / (1 + odds), fitted_twice(rng)
    if (neighbours := len(signs) - 1) == 0:
        return
    # The mean m of n fair coins is significant, in any of the columns, once n·m² passes the limit.
    least = 2 * math.asin(harmless) / math.pi
    limit = 2 * math.log(2 * signs[0].size / FALSE_REFUTATION)
    total, coins = np.zeros((2, signs.shape[1]))
    for fitted in range(min(math.ceil(limit / least**2 / neighbours), most)):
        signs = fitted_twice(rng)[0] if fitted else signs
        # A tie gives a product of 0, which is no toss of a coin.
        products = signs[1:] * signs[:-1]
        total, coins = total + products.sum(axis=0), coins + np.abs(products).sum(axis=0)
        if (np.abs(total) + 3 * np.sqrt(coins) < least * coins).all():
            return
    mean = total / np.maximum(coins, 1)
    mean = np.where(coins * mean**2 > limit, mean, 0)
    rho = math.sin(math.pi / 2 * max(mean, key=abs))
    if abs(rho) <= harmless:
        return
    if abs(rho) > 0.999:
        remedy = "They hardly move within a call, so no length can be given. Mend the sampler."
    else:
        # An autoregression's correlation falls by the same factor with every step.
        spacing = (length - 1) / neighbours * math.log(harmless / 2) / math.log(abs(rho))
        enough = float(f"{1 + (MAX_RANKED - 1) * spacing:.2g}")
        remedy = f"A chain of about {enough:,.0f} draws would do, as only {MAX_RANKED} are ranked."
    raise ValueError(
        "The posterior's draws are not independent, which would spoil the ranks even of a right "
        f"posterior. Of its {length:,} draws, {neighbours + 1} evenly spaced ones have a "
        f"correlation of about {rho:.2f} with the next. {remedy}"
    )


def _thinned(draws: Any, theta: Any) -> tuple[list[Any], int]:
    """Some of the posterior's draws, each in the form of ``theta``, and how many it gave."""
    if labels.axes(theta):
        keys, draws = labels.axes(theta)[0], by_name(draws)
        if not set(keys) <= set(*labels.columns(draws)):
            raise ValueError(
                f"posterior(rng, data) must return draws under the names {list(keys)}."
            )
        parts, lengths = zip(*(_thinned(draws[key], theta[key]) for key in keys), strict=True)
        return [dict(zip(keys, row, strict=True)) for row in zip(*parts, strict=True)], lengths[0]
    array = np.asarray(draws)
    if array.ndim == 0 or len(array) == 0 or array[0].size != np.size(theta):
        raise ValueError(
            f"posterior(rng, data) must return draws of θ along its first axis, each of shape "
            f"{np.shape(theta)}, but returned shape {array.shape}."
        )
    places = np.linspace(len(array) - 1, 0, min(len(array), MAX_RANKED)).round().astype(int)
    return list(array[places].reshape(-1, *np.shape(theta))), len(array)


def _flat(theta: Any) -> Any:
    """The coordinates of θ in one vector, in the order of ``_names``."""
    if hasattr(theta, "keys"):
        return np.concatenate([np.ravel(theta[key]) for key in labels.axes(theta)[0]])
    return np.ravel(theta)


def _names(theta: Any, stem: str = "θ") -> list[str]:
    if labels.axes(theta):
        return [name for key in labels.axes(theta)[0] for name in _names(theta[key], str(key))]
    layout = Layout(np.shape(theta))
    return [f"{stem}{layout.name(index)}" for index in range(layout.size)]
