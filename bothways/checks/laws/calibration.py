"""Simulation-based calibration: whether a posterior sampler ranks the true parameter uniformly."""

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator

from bothways.checks import labels
from bothways.checks.laws.bands import Band
from bothways.checks.laws.distributions import check_against, uniform
from bothways.checks.laws.wording import Naming
from bothways.checks.quantity import Options
from bothways.checks.schedules import COSTLY_DRAWS, FALSE_REFUTATION, Schedule, starting_at
from bothways.checks.targets import Layout
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.spec import inputs
from bothways.spec.inputs import Array

RANKED = 15
"""The most posterior draws that θ is ranked among. They are taken evenly from a longer chain."""

MAX_DATA_SETS = 2**20
"""The default budget, which is smaller than other laws' as each draw is a whole fit."""

HARMLESS = 8
"""Ranked draws may have a correlation ρ up to ρ/(1 − ρ) = this many tolerances.

Among 15 draws of an autoregression, dependence moves the rank's cdf by about 0.03·ρ/(1 − ρ) in
simulations, and among 2 to 4 by three times as much. So it takes a quarter of the tolerance, or at
most three quarters.
"""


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

    stream, default = Stream.of(rng), Band(0, 0.03)
    band = Band.of(options.get("rtol"), options.get("atol"), default)
    budget = Schedule.of(None, options.setdefault("max_draws", MAX_DATA_SETS)).looks[-1]
    _refuse_dependence(fitted_twice, band, budget // 2, stream.child("mixing").generator())
    naming = Naming(
        "rank", meaning="The rank is the share of the posterior's draws that lie below the truth."
    )
    fields = {"subject": "a uniform rank", "sides": ("the ranks", "")}
    draw = starting_at(COSTLY_DRAWS, ranks)
    return check_against(uniform, draw, stream, naming, fields, default, **options)


def _refuse_dependence(
    fitted_twice: Callable[[Generator], tuple[Array, int]], band: Band, most: int, rng: Generator
) -> None:
    """Raise ``ValueError`` if the ranked draws are so dependent that right ones could be refuted.

    If two fits to one data set give independent draws of any one law, the signs of their
    differences are independent fair coins, and so are the products of neighbouring signs.
    Hoeffding's inequality bounds the sum of those. For normal draws of correlation ρ, a product has
    the mean 2·arcsin(ρ)/π. Up to ``most`` data sets are fitted, until a harmful ρ would show.
    """
    odds = HARMLESS * band.allowed(1 / (RANKED + 1))
    harmless, (signs, length) = odds / (1 + odds), fitted_twice(rng)
    if (neighbours := len(signs) - 1) == 0:
        return
    least, limit = (
        2 * math.asin(harmless) / math.pi,
        2 * math.log(2 * signs[0].size / FALSE_REFUTATION),
    )
    further = min(math.ceil(limit / least**2 / neighbours), most) - 1
    fits = [signs, *(fitted_twice(rng)[0] for _ in range(further))]
    products = np.vstack([each[1:] * each[:-1] for each in fits])
    coins = np.maximum(np.abs(products).sum(axis=0), 1)
    mean = products.sum(axis=0) / coins
    mean = np.where(coins * mean**2 > limit, mean, 0)
    rho = math.sin(math.pi / 2 * max(mean, key=abs))
    if abs(rho) <= harmless:
        return
    if abs(rho) > 0.999:
        remedy = "They hardly move within a call, so no length can be given. Mend the sampler."
    else:
        # An autoregression's correlation falls by the same factor with every step.
        spacing = (length - 1) / neighbours * math.log(harmless / 2) / math.log(abs(rho))
        enough = float(f"{1 + (RANKED - 1) * spacing:.2g}")
        remedy = f"A chain of about {enough:,.0f} draws would do, as only {RANKED} are ranked."
    raise ValueError(
        "The posterior's draws are not independent, which would spoil the ranks even of a right "
        f"posterior. Of its {length:,} draws, {neighbours + 1} evenly spaced ones have a "
        f"correlation of about {rho:.2f} with the next. {remedy}"
    )


def _thinned(draws: Any, theta: Any) -> tuple[list[Any], int]:
    """Some of the posterior's draws, each in the form of ``theta``, and how many it gave."""
    if labels.axes(theta):
        keys = labels.axes(theta)[0]
        if isinstance(draws, list) and all(map(labels.axes, draws)):
            draws = {key: [each[key] for each in draws] for key in draws[0]}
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
    places = np.linspace(len(array) - 1, 0, min(len(array), RANKED)).round().astype(int)
    return list(array[places].reshape(-1, *np.shape(theta))), len(array)


def _flat(theta: Any) -> Any:
    if hasattr(theta, "keys"):
        return np.concatenate([np.ravel(theta[key]) for key in labels.axes(theta)[0]])
    return np.ravel(theta)


def _names(theta: Any, stem: str = "θ") -> list[str]:
    if labels.axes(theta):
        return [name for key in labels.axes(theta)[0] for name in _names(theta[key], str(key))]
    layout = Layout(np.shape(theta))
    return [f"{stem}{layout.name(index)}" for index in range(layout.size)]
