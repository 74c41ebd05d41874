"""Finding a time series, whose rows a split must keep together in blocks of time.

A random split tests each row on a fit to its neighbours in time. If neighbours share their noise,
a flexible model looks it up, and seems far better than it is on later days.

Two things must hold before rows are split in blocks. Something must put them in time order, since
files are sorted in many ways. And along that order the response must depend on its neighbours
beyond any trend, since independent rows that are sorted by a predictor follow a trend too.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bothways.analysis.encoding import in_years
from bothways.spec.inputs import Indices, Matrix, Vector

BLOCKS = 20
"""The fewest that give an interval, and so the longest. Only a block's ends have near neighbours
in another."""

STRETCH = 20
"""The fewest times over which a cubic leaves residuals enough for an autocorrelation."""

LEAST_TIMES = 2 * STRETCH

GRADUAL = 0.97
"""The least lag-one autocorrelation of a predictor that tells the time. A random walk has it from
about 200 rows on, whereas rows that are merely listed place by place seldom do."""

LEAST_CORRELATION = 0.1
"""A weaker dependence lets a neighbour explain under 1% of a row's noise."""

CRITICAL = 2.6
"""In standard errors, for a level of 0.5%. Blocks that were not needed cost some precision, whereas
a series that is missed gives a wrong answer."""

LONG_STRETCHES = 5
"""Five cubics have 20 coefficients, as has the most flexible curve that ``select`` tries."""

SMOOTH = 0.1
"""Of what a line leaves, a cubic leaves about half in a random walk, and more in other noise. Of a
curve that is smooth on the scale of a stretch it leaves far less than this share."""

MAX_LABELS = 50


def time_blocks(
    x: Any, y: NDArray[Any], dates: Sequence[Vector], originals: Indices | None
) -> Indices | None:
    """Each row's block of time, numbered from 0, or None unless the rows are a time series.

    ``x`` is an array, a sparse matrix or a data frame, and ``y`` holds numbers. Rows with one time
    share a block. ``originals`` numbers the sets of copies in their order of appearance.
    """
    if len(y) < LEAST_TIMES:
        return None
    for place, clock in enumerate(chain(map(_filled, dates), _clocks(x, y, originals))):
        times, places, counts = np.unique(clock, return_inverse=True, return_counts=True)
        if len(times) < LEAST_TIMES:
            continue
        # Rows with one time have no order, or one that the response may have set.
        series = np.array([np.bincount(places, each) / counts for each in (y, *_regressors(x).T)])
        left = _unexplained(series[0], series[1:].T)
        # Along a date, whatever a slow trend leaves is dependence. A mere predictor may not be a
        # time at all, so any curve in it that is smooth over short stretches counts as a trend.
        scales = (
            [(BLOCKS, 0.0), (LONG_STRETCHES, 0.0)] if place < len(dates) else [(BLOCKS, SMOOTH)]
        )
        if any(_serially_dependent(times.astype(float), left, *scale) for scale in scales):
            return places * BLOCKS // len(times)
    return None


def dates_of(*given: Any) -> list[Vector]:
    """The dates in the index and the columns of pandas objects, in years."""
    columns: list[Any] = []
    for table in (pd.DataFrame(each) for each in given if hasattr(each, "iloc")):
        columns += map(table.index.get_level_values, range(table.index.nlevels))
        columns += (column for _, column in table.select_dtypes(exclude="number").items())
    return [years for column in columns if (years := in_years(column)) is not None]


def _filled(date: Vector) -> Vector:
    """A row with no date takes that of the row above it."""
    known = ~np.isnan(date)
    return date[np.maximum.accumulate(np.where(known, np.arange(len(date)), known.argmax()))]


def _clocks(x: Any, y: Vector, originals: Indices | None) -> Iterator[NDArray[Any]]:
    """Each row's time, as far as the predictors could tell it.

    That is a predictor by which the rows are sorted, such as a year. Or it is the order of the
    rows, if a predictor changes so gradually along it that it gives the order away.
    """
    numbers = _numbers(x)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(numbers, axis=0)
        gradual = np.mean(steps**2, axis=0) < 2 * (1 - GRADUAL) * numbers.var(axis=0)
    moves = np.count_nonzero(steps, axis=0)
    if (ordered := _is_sorted(steps) & np.isfinite(steps).all(axis=0)).any():
        yield numbers[:, np.argmax(moves * ordered)]
    if (gradual & ~ordered & (2 * moves > len(y))).any() and not _is_sorted(np.diff(y)):
        yield np.arange(len(y)) if originals is None else originals


def _is_sorted(steps: Matrix) -> Any:
    return (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)


def _numbers(x: Any) -> Matrix:
    """The numeric columns."""
    if hasattr(x, "iloc"):
        return x.select_dtypes("number", exclude="timedelta").to_numpy(float, na_value=np.nan)
    dense = isinstance(x, np.ndarray) and x.ndim == 2 and x.dtype.kind in "biuf"
    return x.astype(float, copy=False) if dense else np.empty((x.shape[0], 0))


def _regressors(x: Any) -> Matrix:
    """The numeric columns that have no gaps, and a 0/1 column for each label of the others."""
    columns = [(numbers := _numbers(x))[:, np.isfinite(numbers).all(axis=0)]]
    for _, column in x.select_dtypes(exclude="number").items() if hasattr(x, "iloc") else ():
        codes, labels = column.astype(str).factorize()
        columns += [codes[:, None] == np.arange(len(labels))] * (len(labels) <= MAX_LABELS)
    return np.hstack(columns)


def _unexplained(y: Vector, x: Matrix) -> Vector:
    """y less the linear effects of x, which could hide a dependence or pass for one.

    They are estimated from the steps between neighbours, on which a trend has little effect.
    """
    if 4 * x.shape[1] > len(y):
        return y
    x = (x - x[0]) / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)
    left = y - y[0] - x @ np.linalg.lstsq(np.diff(x, axis=0), np.diff(y), rcond=1e-6)[0]
    return left if np.ptp(left) > 1e-9 * np.ptp(y) else 0 * left


def _serially_dependent(times: Vector, y: Vector, stretches: int, smooth: float) -> bool:
    """Whether residuals from a local cubic are autocorrelated in most stretches of the series.

    This is Durbin and Watson's test in each stretch. Taking the median over the stretches keeps a
    jump or a sharp bend in the trend, which spoils only a few, from passing for dependence. A
    stretch shows nothing if one jump outweighs all its other steps, or if the cubic leaves less
    than the share ``smooth`` of what a line does.
    """
    count = min(stretches, len(y) // STRETCH)
    length = len(y) // count
    t, y = (each[len(y) % count :].reshape(count, length) for each in (times, y))
    t = 2 * (t - t[:, :1]) / np.ptp(t, axis=1, keepdims=True) - 1
    y = (y - y[:, :1]) / (np.ptp(y) or 1)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(t, 3))[0]
    scores = np.einsum("sik,si->sk", basis, y)
    residuals = y - np.einsum("sik,sk->si", basis, scores)
    squares = np.sum(residuals**2, axis=1)
    rough = squares > smooth * (squares + np.sum(scores[:, 2:] ** 2, axis=1)) + 1e-20
    steps = np.diff(residuals, axis=1) ** 2
    noisy = rough & (2 * steps.max(axis=1) < steps.sum(axis=1))
    correlation = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1) / np.where(noisy, squares, 1)
    # Taking out a cubic makes the residuals of white noise correlated too, by this on average.
    of_white_noise = -np.sum(basis[:, 1:] * basis[:, :-1], axis=(1, 2)) / (length - 4)
    excess = np.median(np.where(noisy, correlation - of_white_noise, 0))
    # An autocorrelation has the variance 1/length, and a median π/2 times that of a mean.
    return bool(excess > max(LEAST_CORRELATION, CRITICAL * np.sqrt(np.pi / 2 / y.size)))
