"""Which rows a split of the data must keep together.

A held-out error is honest only if the test rows tell a fit nothing that a new row would not. So
every split works on *units*, which it never divides. A unit is one of these:

- a group that the user gave;
- a row with its copies (``copied_rows``);
- a block of time, if the rows are a time series (``time_blocks``);
- otherwise, one row.

Both detectors are heuristics. Their thresholds were chosen on simulated data, and not derived.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from bothways import inputs
from bothways.analysis.encoding import in_years, is_table
from bothways.inputs import Indices, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Units:
    """The units of one data set.

    Attributes:
        rows: The number of rows.
        groups: Each row's unit, numbered from 0; or None if every row is a unit of its own.
        grouped: Whether the user gave the groups.
        originals: For each row a number that its copies share; or None if no row is a copy.
        blocks: The number of blocks of time, which is 0 unless the rows are a time series.
    """

    rows: int
    groups: Indices | None
    grouped: bool
    originals: Indices | None
    blocks: int

    @staticmethod
    def found(x: Any, y: Any, groups: Any = None, dates: Sequence[Vector] | None = ()) -> "Units":
        """Find the units of validated data.

        The user's ``groups`` take the place of blocks of time, and may be ``Units`` that were
        found before. ``dates`` are any that are not in x; None rules out blocks of time.
        """
        if isinstance(groups, Units):
            return Units(*(getattr(groups, field.name) for field in fields(Units)))
        table, rows = as_table(x), len(y)
        if groups is not None:
            groups, names = inputs.numbered("groups", groups, rows, sort=False)
            # A group for each row is the user's word that the rows are independent.
            originals = copied_rows(table, y) if len(names) < rows else None
            groups = groups if originals is None else _joined(groups, originals)
            return Units(rows, groups, True, originals, 0)
        originals, y = copied_rows(table, y), np.asarray(y).ravel()
        numbers = y if y.dtype.kind in "biuf" else np.unique(y, return_inverse=True)[1]
        if dates is not None:
            blocks = time_blocks(table, numbers.astype(float), [*dates, *dates_of(x)], originals)
            if blocks is not None:
                # Rows that agree at different times are no copies, and need no more than blocks.
                return Units(rows, blocks, False, None, BLOCKS)
        return Units(rows, originals, False, originals, 0)

    @property
    def units(self) -> int:
        """The number of units."""
        return int(self.unit_of.max()) + 1 if self.groups is not None else self.rows

    @property
    def unit_of(self) -> Indices:
        """Each row's unit."""
        return np.arange(self.rows) if self.groups is None else self.groups

    @property
    def copies(self) -> int:
        """The number of rows that repeat another."""
        return 0 if self.originals is None else self.rows - int(self.originals.max()) - 1

    @property
    def unit_name(self) -> str:
        """What a message calls the units."""
        if self.grouped:
            return "groups that share no copied row" if self.copies else "groups"
        return "blocks of time" if self.blocks else "distinct rows" if self.copies else "rows"


def split_note(result: object) -> list[list[str]]:
    """The row of a table that says which rows a result's splits kept together, if any."""
    if blocks := getattr(result, "blocks", 0):
        return [[f"a time series, split in {blocks} blocks of time"]]
    copies = getattr(result, "copies", 0)
    return [[f"tied or copied rows kept together: {copies:,}"]] if copies else []


def as_table(x: Any) -> Any:
    """A data frame as it is, so that a pipeline can pick columns by name; else an array."""
    if sparse.issparse(x):
        return x.tocsr()
    if hasattr(x, "iloc") and x.ndim == 2:
        return x
    if np.ma.is_masked(x):
        raise ValueError("X has masked values; remove or fill them.")
    # Fixed-width strings would give every document the memory of the longest.
    documents = isinstance(x, list | tuple) and all(isinstance(row, str) for row in x)
    array = np.asarray(x, dtype=object if documents else None)
    if array.ndim == 0:
        raise TypeError(f"X must be an array or a data frame, not {type(x).__name__}.")
    return array[:, None] if array.ndim == 1 and array.dtype.kind in "biuf" else array


def _joined(groups: Indices, originals: Indices) -> Indices:
    """The groups, with those that share a copied row made one."""
    # Each row is an edge from its group to its set of copies. A unit is a connected component.
    rows = len(groups)
    edges = sparse.coo_array((np.ones(rows), (groups, rows + originals)), (2 * rows, 2 * rows))
    _, components = sparse.csgraph.connected_components(edges, directed=False)
    return np.unique(components[groups], return_inverse=True)[1]


# Copied rows
#
# Equal rows may be copies, or may coincide by chance, as they do in a table of a few discrete
# columns. Chance that makes some rows equal makes others nearly equal: alike in all columns but
# one. Copying does not. So the near misses say how many equal pairs to expect, and if there are far
# more, the equal rows are copies.

_MARGIN = 5
"""Equal pairs must exceed this multiple of those expected, since columns that depend on each other
coincide more often than their near misses suggest."""

_DENSE_CELLS = 10**7
"""A larger sparse matrix is not made dense; each of its rows is hashed whole."""


def copied_rows(x: Any, y: Any) -> Indices | None:
    """A label from 0 for each row, which its copies share; None if no row is a copy.

    ``x`` is an array, a sparse matrix or a data frame, of any types. A copy equals its original
    in all of x and in y.
    """
    y = np.asarray(y).ravel()
    if y.dtype.kind == "f" and np.diff(np.sort(y)).all():
        return None
    columns = [*_columns(x), y]
    keys: Any = sum(_hashed(_coded(column)[0], place) for place, column in enumerate(columns))
    labels = _coded(keys)[0]
    _, first, counts = np.unique(labels, return_index=True, return_counts=True)
    if len(counts) == len(y):
        return None
    # Chance does not make every count a multiple of one number, but stacking a table does. That is
    # believed where ten or more counts would do so by luck less than once in a million.
    times = int(np.gcd.reduce(counts))
    if len(counts) < 10 or (len(counts) - 1) * np.log10(times) < 6:
        times = 1
    weights = counts / times
    # A row far commoner than the rest, such as one of zeros, is a value that the population has.
    common = weights > min(max(weights.sum() / 20, 5), 20 * weights.mean())
    equal = _pairs(weights[~common])
    # For each distinct row, how many of its occurrences make one set of copies.
    sizes = np.full(len(counts), times)
    if equal and len(common) > 1 and 4 * common.sum() < len(common):
        expected = _equal_by_chance(columns, keys, first[~common], weights[~common])
        # A one-sided Poisson test, at 1%, of seeing at least this many equal pairs.
        if special.pdtrc(equal - 1, _MARGIN * expected) < 0.01:
            sizes[~common] = counts[~common]
    if sizes.max() == 1:
        return None
    occurrence = pd.Series(labels).groupby(labels).cumcount().to_numpy()
    return _coded(labels * len(y) + occurrence // sizes[labels])[0]


def _equal_by_chance(
    columns: list[NDArray[Any]], keys: NDArray[Any], rows: Indices, weights: Vector
) -> float:
    """The most equal pairs that chance explains, from distinct ``rows`` and their counts.

    Each column gives an estimate or two, and the largest counts.
    """
    equal = _pairs(weights)
    unequal = _pairs(weights.sum(keepdims=True)) - equal
    estimates, shares = [], []
    for place, column in enumerate(columns):
        codes, values = _coded(column)
        others = _coded((keys - _hashed(codes, place))[rows])[0]
        codes = codes[rows]
        # If this column is independent of the others, and agrees in a share p of the pairs, then
        # pairs that agree elsewhere are equal and are near misses in the ratio p to 1 − p.
        shares.append((_pairs(np.bincount(codes, weights)) - equal) / unequal)
        misses = _pairs(np.bincount(others, weights)) - equal
        if misses:
            estimates.append(misses * shares[-1] / (1 - shares[-1]))
            if values.dtype.kind in "iuf":
                estimates.append(_one_step_apart(values[codes], others, weights) / 2)
    # Where x all but settles a discrete y, equal x are enough to make equal rows.
    if misses < equal and 2 * len(values) <= len(weights):
        estimates.append(unequal * np.prod(shares[:-1]))
    return float(max(estimates, default=0))


def _one_step_apart(values: NDArray[Any], others: Indices, weights: Vector) -> float:
    """The pairs that are alike in the other columns, and a unit of rounding apart in this one."""
    values = values.astype(float)
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    if not len(steps) or steps.min() < np.median(steps) / 2.5:
        return 0
    order = np.lexsort((values, others))
    near = (np.diff(others[order]) == 0) & (np.diff(values[order]) < 1.5 * steps.min())
    return float(near @ (weights[order][1:] * weights[order][:-1]))


def _pairs(counts: NDArray[Any]) -> float:
    """The number of pairs within sets of these sizes."""
    return float(counts @ (counts - 1) / 2)


def _columns(x: Any) -> Iterator[NDArray[Any]]:
    if sparse.issparse(x) and np.prod(x.shape) > _DENSE_CELLS:
        rows = x.tolil()
        yield np.array([hash((*at, *row)) for at, row in zip(rows.rows, rows.data, strict=True)])
    elif hasattr(x, "iloc") and x.ndim == 2:
        yield from (np.asarray(column) for _, column in x.items())
    else:
        array = x.toarray() if sparse.issparse(x) else np.asarray(x)
        yield from array.reshape(len(array), -1).T


def _coded(column: NDArray[Any]) -> tuple[Indices, NDArray[Any]]:
    """Each cell's place among the distinct values, in order of appearance, and those values."""
    try:
        return pd.factorize(column, use_na_sentinel=False)
    except TypeError:
        # Such as the dictionaries that a DictVectorizer takes.
        return pd.factorize(np.array([repr(cell) for cell in column], dtype=object))


def _hashed(codes: Indices, place: int) -> NDArray[np.uint64]:
    """A random number for each value of a column. Their sum over the columns names a row."""
    return np.random.PCG64(place).random_raw(codes.max() + 1)[codes]


# Time series
#
# A random split tests each row on a fit to its neighbours in time. If neighbours share their noise,
# a flexible model looks it up, and seems far better than it is on later days.
#
# Two things must hold before rows are split in blocks. Something must put them in time order, since
# files are sorted in many ways. And along that order the response must depend on its neighbours
# beyond any trend, since independent rows that are sorted by a predictor follow a trend too.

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
"""A text column with more labels than this is not used to explain the response."""


def time_blocks(
    x: Any, y: NDArray[Any], dates: Sequence[Vector], originals: Indices | None
) -> Indices | None:
    """Each row's block of time, numbered from 0, or None unless the rows are a time series.

    ``x`` is an array, a sparse matrix or a data frame, and ``y`` holds numbers. Rows with one time
    share a block. ``originals`` numbers the sets of copies in their order of appearance.
    """
    if len(y) < LEAST_TIMES:
        return None
    # A row with no date takes that of the row above it.
    filled = (pd.Series(date).ffill().bfill().to_numpy() for date in dates)
    for place, time in enumerate(chain(filled, _times(x, y, originals))):
        times, places, counts = np.unique(time, return_inverse=True, return_counts=True)
        if len(times) < LEAST_TIMES:
            continue
        # Rows with one time have no order, or one that the response may have set.
        series = np.array([np.bincount(places, each) / counts for each in (y, *_regressors(x).T)])
        left = _unexplained(series[0], series[1:].T)
        # Along a date, whatever a slow trend leaves is dependence. A mere predictor may not be a
        # time at all, so any curve in it that is smooth over short stretches counts as a trend.
        is_date = place < len(dates)
        scales = [(BLOCKS, 0.0), (LONG_STRETCHES, 0.0)] if is_date else [(BLOCKS, SMOOTH)]
        if any(_serially_dependent(times.astype(float), left, *scale) for scale in scales):
            return places * BLOCKS // len(times)
    return None


def dates_of(*given: Any) -> list[Vector]:
    """The dates in the index and the columns of tables, in years."""
    columns: list[Any] = []
    for table in (pd.DataFrame(each) for each in given if is_table(each)):
        columns += map(table.index.get_level_values, range(table.index.nlevels))
        columns += (column for _, column in table.select_dtypes(exclude="number").items())
    return [years for column in columns if (years := in_years(column)) is not None]


def _times(x: Any, y: Vector, originals: Indices | None) -> Iterator[NDArray[Any]]:
    """Each row's time, as far as the predictors could tell it.

    That is a predictor by which the rows are sorted, such as a year. Or it is the order of the
    rows, if a predictor changes so gradually along it that it gives the order away.
    """
    numbers = _numbers(x)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(numbers, axis=0)
        # With lag-one autocorrelation ρ, the mean squared step is 2(1 − ρ) times the variance.
        centred = numbers - numbers.mean(axis=0)
        square, variance = (
            np.einsum("ij,ij->j", each, each) / len(each) for each in (steps, centred)
        )
    # Most columns show in their first rows that they are not sorted.
    possible = (gradual := square < 2 * (1 - GRADUAL) * variance) | _is_sorted(steps[:STRETCH])
    numbers, steps, gradual = numbers[:, possible], steps[:, possible], gradual[possible]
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
    # Each stretch is a line of t and y. Its times are mapped to [−1, 1], and a cubic is projected
    # out by an orthonormal basis, whose last two scores are what it gains over a line.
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
