"""The guard against draws that are not independent, for every function that takes a ``draw``.

Each chunk of draws leaves a ``Trace``, perhaps on a worker, and the ``Guard`` adds up the traces.

The guard sets two runs of draws side by side. If all their draws are independent and alike, the
sign of ``first[i] − second[i]`` is a fair coin at each i, whatever the law, its tails or its ties.
Most tests bound a sum of such coins by Hoeffding's or Chernoff's inequality. The others use that,
given which values were drawn, every order of them is equally likely.

Each test gives a *surprise*: minus the log of a bound on the chance of what it saw. The k-th
inspection may spend 1 / (k(k + 1)) of ``FALSE_ALARM``, shared among all the tests and columns.
Those shares add up to 1, so the chance of any false alarm in a whole check is a theorem. The looks
are chosen from running totals, which do not tell in what order the draws came.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, rfft
from scipy.special import betaln, xlogy

from bothways.inputs import Array, Flags, Indices, Matrix, Vector
from bothways.runner.workers import holding

WATCHED_CALLS = 4
WATCHED_DRAWS = 2**12
LONGEST_WATCHED = 2**14
"""Of each look, the guard gets the draws themselves from the first 4 chunks, or from as many as
hold 2¹² draws, and at most 2¹⁴ from each. That was chosen to cost less than cheap draws do."""


@dataclass
class Trace:
    """A chunk's first calls: their ``moments``, and early in a run of chunks their ``draws`` too.

    ``moments`` is (3, calls, columns), and holds the counts, the means and the sums of squares
    about them. ``drifts`` has the sums of squares and the sums that ``report_halves`` makes.
    """

    index: int
    draws: NDArray[Any] | None = None
    moments: Array | None = None
    drifts: list[Matrix] = field(default_factory=list)
    used_rng: bool = False
    length: int = 0

    @np.errstate(all="ignore")
    def see(self, draws: NDArray[Any], length: int | None = None) -> None:
        """Note the draws of one call, or of several of this ``length``. Only the first counts."""
        if self.moments is not None:
            return
        self.length = min(length or len(draws), len(draws))
        # The shortest calls have no spread of their own, and so are taken several together.
        starts = np.arange(0, len(draws), step := max(self.length, 4))
        if self.index < WATCHED_CALLS or self.index * len(draws) < WATCHED_DRAWS:
            self.draws = draws[:LONGEST_WATCHED].copy()
        columns, counts = draws.reshape(len(draws), -1).T, np.minimum(len(draws) - starts, step)
        centred = np.subtract(columns, columns[:, :1], dtype=float, order="C")
        shift = np.add.reduceat(centred, starts, axis=1) / counts
        squares = np.add.reduceat(np.square(centred, out=centred), starts, axis=1)
        spread = np.maximum(squares - counts * shift**2, 0)
        parts = np.ones_like(shift) * counts, columns[:, :1] + shift, spread
        self.moments = np.array(parts).swapaxes(1, 2)


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def tracing(rng: Generator, index: int) -> Iterator[Trace]:
    """Trace the draws that this block makes from ``rng``, as chunk ``index`` of a run."""
    trace, before = Trace(index), position(rng)
    with holding(_current, trace):
        yield trace
    trace.used_rng = position(rng) != before


def report_halves(first: Matrix, second: Matrix) -> None:
    """Tell the guard the means of each chain's two halves, as (chains, columns).

    The guard needs differences that are symmetric about 0 for any stationary chain. A chain's own
    halves give one only if it is reversible. The first half of one chain and the second of another
    are independent and have one law, so they always do. Each pair of chains gives two such
    differences, which depend on each other and so are tested apart.
    """
    if trace := _current.get():
        even, odd = slice(0, len(first) - 1, 2), slice(1, None, 2)
        drifts = np.hstack([first[even] - second[odd], first[odd] - second[even]])
        trace.drifts.append(np.array([(drifts**2).sum(axis=0), drifts.sum(axis=0)]))


def position(rng: Generator) -> str:
    """Something that changes when ``rng`` is drawn from or spawned from."""
    bits = rng.bit_generator
    return repr((bits.state, getattr(bits.seed_seq, "n_children_spawned", 0)))


FALSE_ALARM = 1e-9

FALSE_SUSPICION = 1e-2
"""Suspicion only sends a check on to its next look, so it may be mistaken far more often."""

DETAILED_COLUMNS, DETAILED_DRAWS = 8, 2**15
"""The tests that cost a transform or a sort see these many columns, evenly spread, and draws."""

BLOCKS = (16, 256)
"""The lengths of the runs in which a slow drift is sought."""

COMPARED_CHUNKS = 256
"""The most chunks of one look whose calls' means are compared, so that memory stays flat."""

REPLAY_SIGNS = 80
"""A call with this many unequal neighbours comes again with a chance below 2 to that power."""

LONG_CALL, COMPARED_SINGLES = 64, 256
"""A call this long shows any gross dependence. It is compared with this many single draws."""

STORED_ADVICE = (
    "Give independent draws in the order in which they were made. Shuffling would only hide it. Of "
    "a Markov chain, keep states so far apart that they no longer go together."
)
_STORED = "The stored draws{where} are sorted, or are not independent. " + STORED_ADVICE
_CHAIN = (
    "Make each of the n draws afresh. To test a Markov chain, use assert_invariant, or make one "
    "draw of each of many chains with bothways.chains."
)
_REPLAYED = (
    "draw returns the same numbers on every call{where}, so more calls add no evidence. Take all "
    "randomness from its rng argument, and set no seed inside it."
)
_UNSETTLED = (
    "The chains' first halves differ from their second, so they had not settled when the burn-in "
    "ended, and their means are biased. Raise burn_in, and length with it."
)
_CAUSES = {
    "position": "draws at the same position of different calls go together, as when a helper "
    "sets its own seed, or the draws are sorted. Take all randomness from the rng argument, set "
    "no seed inside draw, and leave the draws in the order in which they were made.",
    "call": "they differ far more between calls of draw than within one, as when something random "
    f"is drawn once for the whole call. {_CHAIN}",
    "neighbour": "each depends on the one before it, as in a Markov chain, a time series or "
    f"repeated values. {_CHAIN}",
    "lag": "each depends on one that lies a fixed distance before it, as in interleaved Markov "
    f"chains or a repeated batch. {_CHAIN}",
    "block": f"long runs of them lie high or low together, as in a slow Markov chain. {_CHAIN}",
    "length": "a call for one draw and a call for many give different laws, as when the draws of a "
    f"call are normalised together, or continue from a fixed start. {_CHAIN}",
    "tie": "values are repeated within a call far more often than between calls, as when each "
    f"call resamples a pool of its own. {_CHAIN}",
}


@dataclass
class Guard:
    """Running evidence of dependence. ``where(column)`` names a column in a message.

    ``suspicious`` says that the evidence is strong, though short of an alarm. ``varies`` says
    of each column whether it has.
    """

    where: Callable[[int], str] = lambda column: ""
    stored: bool = False
    used_rng: bool = False
    varies: Any = False
    longest_call: int = 0
    suspicious: bool = False
    _calls_differed: bool = False
    _totals: dict[tuple[Any, ...], Matrix] = field(default_factory=dict)
    _surprises: dict[tuple[Any, ...], Vector] = field(default_factory=dict)
    _peak: float = -math.inf
    _seen: set[int] = field(default_factory=set)
    _inspections: int = 0
    _draws: int = 0
    _firsts: dict[bool, Matrix] = field(default_factory=dict)
    _watched: list[Any] = field(default_factory=list)
    _moments: list[Array] = field(default_factory=list)

    @property
    def replaying(self) -> bool:
        """Whether nothing has shown that a further call can give new numbers."""
        return not (self.stored or self.used_rng or self._calls_differed)

    @property
    def varied(self) -> bool:
        return bool(np.any(self.varies))

    def add(self, trace: Trace) -> None:
        self.used_rng |= trace.used_rng
        if trace.moments is None:
            return
        if trace.draws is not None:
            self._watched.append(trace)
        if len(self._moments) < COMPARED_CHUNKS:
            self._moments.append(trace.moments)
        # One call may run several kinds of chain, whose drifts must not cancel.
        kinds = max(len(trace.drifts) // trace.moments.shape[1], 1)
        for place, sums in enumerate(trace.drifts):
            self._count(("drift", place % kinds), sums)

    @np.errstate(all="ignore")
    def inspect(self) -> None:
        """Raise ``ValueError`` if the calls that were added show dependence."""
        traces, moments = self._watched, np.concatenate(self._moments, axis=1)
        self._watched, self._moments, length = [], [], traces[0].length
        whole = [np.ascontiguousarray(t.draws.reshape(len(t.draws), -1).T, float) for t in traces]
        n, width = min(each.shape[1] for each in whole), len(whole[0])
        runs = np.array([run[:, :n] for run in whole])
        self._refuse_copied_generators(runs)
        self.varies = self.varies | (runs != runs[:, :, :1]).any(axis=(0, 2))
        few = np.arange(count := min(width, DETAILED_COLUMNS)) * (width - 1) // max(count - 1, 1)
        early, call = self._draws < DETAILED_DRAWS, min(length, n)
        if pairs := len(runs) // 2:
            # The even chunks make one run and the odd ones the other, each of whole calls.
            sides = runs[: 2 * pairs, :, : n - n % call].reshape(pairs, 2, width, -1)
            first, second = sides.transpose(1, 2, 0, 3).reshape(2, width, -1)
            self._calls_differed |= self.replaying and not np.array_equal(first, second, True)
            # A longer call than any before it can depend on itself at a new distance.
            lags = n - n % call if early else call * (length > self.longest_call)
            for test, sums in _sums(first, second, few, lags, call):
                # Single draws cannot show dependence within a call, and must not dilute it.
                self._count((*test, length > 1), sums)
        self._compare_lengths(draws := np.concatenate(whole, axis=1), few, length)
        self.longest_call = max(self.longest_call, length)
        if early:
            places = [np.arange(len(t.draws)) % max(t.length, 4) for t in traces]
            self._count(("odd call", 0), _odd_calls(draws, np.concatenate(places) == 0))
        # What calls share shows more in long ones, so short ones must not dilute it.
        self._count(("mean", length.bit_length()), _means(moments))
        self._inspections, self._draws = self._inspections + 1, self._draws + n * len(runs)
        self._judge(np.concatenate([np.arange(width), few]), few)

    def _judge(self, columns: Indices, few: Indices) -> None:
        """Set ``suspicious``, or raise with the cause that the evidence points to most."""
        tests = sum(map(len, self._surprises.values()))
        alarm = math.log(tests * self._inspections * (self._inspections + 1) / FALSE_ALARM)
        # Only the tests that have just had draws count. Any other could never shed a suspicion.
        peak, self._peak = self._peak, -math.inf
        self.suspicious = peak > math.log(tests / FALSE_SUSPICION)
        if peak <= alarm:
            return
        alarms = [(test[0], each) for test, each in self._surprises.items() if each.max() > alarm]
        # These two come with most kinds of dependence, so they are the last to be blamed.
        vague = ("tie", "length")
        kind, surprise = max(alarms, key=lambda pair: (pair[0] not in vague, pair[1].max()))
        row = int(surprise.argmax())
        if kind == "drift":
            raise ValueError(_UNSETTLED)
        # The closely watched rows come last, whether or not a test has the others.
        where = self.where(int(few[row % len(few)] if kind in ("lag", "tie") else columns[row]))
        if self.stored:
            raise ValueError(_STORED.format(where=where))
        if kind == "replay":
            raise ValueError(_REPLAYED.format(where=where))
        cause = _CAUSES["call" if kind in ("mean", "odd call") else kind]
        raise ValueError(f"The draws{where} are not independent: {cause}")

    def _compare_lengths(self, draws: Matrix, few: Indices, length: int) -> None:
        """Set the first single draws beside the first of those that came in calls of 16 or more."""
        if 1 < length < LONG_CALL // WATCHED_CALLS or (length > 1 and True not in self._firsts):
            return
        before = self._firsts.get(length == 1, draws[:, :0])
        more = draws[:, : COMPARED_SINGLES - before.shape[1]]
        self._firsts[length == 1] = np.hstack([before, more])
        if len(self._firsts) == 2 and more.size:
            n = min(each.shape[1] for each in self._firsts.values())
            n -= n % 8 * (n > 8)
            signs = _signs_and_sizes(self._firsts[True][:, :n], self._firsts[False][:, :n], few)
            # The single draws themselves decided n, so each possible n gets a share of the risk.
            shares = np.full(len(signs), math.log(COMPARED_SINGLES / 8))
            self._totals.pop(("length", 0), None)
            self._count(("length", 0), np.vstack([_blocks(signs, n), shares]))

    def _count(self, test: tuple[Any, ...], sums: Matrix) -> None:
        self._totals[test] = _added(self._totals.get(test), sums)
        self._surprises[test] = _SURPRISES[test[0]](self._totals[test])
        self._peak = max(self._peak, float(self._surprises[test].max()))

    def _refuse_copied_generators(self, runs: Array) -> None:
        """Workers each copy a generator that draw keeps for itself, and so repeat some calls."""
        for run in () if self.used_rng else runs:
            if np.count_nonzero(_neighbours(run[:1])) >= REPLAY_SIGNS:
                if (digest := hash(run.tobytes())) in self._seen:
                    raise ValueError((_STORED if self.stored else _REPLAYED).format(where=""))
                self._seen.add(digest)


def _sums(
    first: Matrix, second: Matrix, few: Indices, lags: int, length: int
) -> Iterator[tuple[tuple[str, int], Matrix]]:
    """What two runs add to every test. Each is (columns, n), made by calls of this ``length``.

    Up to so many ``lags`` are tested. With none, the costly test of ties is left out too.
    """
    signs = _signs_and_sizes(first, second, few)

    # Each test has a kind and a size. Products of distinct fair coins are fair coins again, as
    # long as they form no cycle, which is what the tests of neighbours and of lags rest on.
    yield ("replay", 0), _replays(first, second)
    yield ("position", 0), _coins(_neighbours(first) * _neighbours(second))
    if length > 1:
        yield ("call", 0), _blocks(signs, length)
    yield ("neighbour", 0), _coins(signs[:, 1:] * signs[:, :-1])
    if lags:
        yield ("lag", 0), _lags(np.vstack([signs[few], signs[len(first) :]]), lags)
        yield ("tie", 0), np.transpose(list(map(_ties, first[few], second[few])))
    for size in BLOCKS:
        if size < length:
            yield ("block", size), _blocks(signs, size)


def _signs_and_sizes(first: Matrix, second: Matrix, few: Indices) -> NDArray[np.int8]:
    """Which run is higher in each column, and then which is further out in a ``few`` of them."""
    one, other = first[few], second[few]
    ordered = np.sort(np.concatenate([one[:, :32], other[:, :32]], axis=1))
    half = ordered.shape[1] // 2
    centre = ordered[:, half - 1, None] / 2 + ordered[:, half, None] / 2
    # Draws can depend on each other in size alone, and a variance would suffer from that.
    return np.vstack([_signs(first, second), _signs(np.abs(one - centre), np.abs(other - centre))])


def _signs(first: Matrix, second: Matrix) -> NDArray[np.int8]:
    return (first > second).view(np.int8) - (first < second).view(np.int8)


def _neighbours(run: Matrix) -> NDArray[np.int8]:
    """Whether each pair of draws falls or rises. The pairs do not overlap."""
    return _signs(run[:, :-1:2], run[:, 1::2])


def _coins(coins: NDArray[np.int8]) -> Matrix:
    """The number of coins that were tossed, and their sum."""
    return np.array([np.abs(coins).sum(axis=1), coins.sum(axis=1)], dtype=float)


def _lags(signs: NDArray[np.int8], n: int) -> Matrix:
    """A bound on the number of coins, and the sum of the products at each lag, in runs of n."""
    # The Wiener–Khinchin theorem gives all the lags at once. Padding stops any wrapping round.
    length = 1 << (2 * n - 1).bit_length()
    waves = rfft(signs.reshape(len(signs), -1, n).astype(np.float32), length)
    power = (waves.real**2 + waves.imag**2).sum(axis=1)
    return np.rint(irfft(power, length)[:, :n].T).astype(float)


def _blocks(signs: NDArray[np.int8], size: int) -> Matrix:
    """A χ² of the blocks' sums, and its degrees of freedom.

    A sum of k fair coins is sub-Gaussian, so its square over k has the moment generating function
    of a χ² on one degree of freedom, or less. Chernoff's bound needs no more than that.
    """
    blocks = signs[:, : signs.shape[1] // size * size].reshape(len(signs), -1, size)
    ones = np.ones(size, np.float32)
    sums, counts = (part.astype(np.float32) @ ones for part in (blocks, np.abs(blocks)))
    return np.array([(sums**2 / np.maximum(counts, 1)).sum(axis=1), (counts > 0).sum(axis=1)])


def _means(moments: Array) -> Matrix:
    """A χ² of the differences between calls' means, and its degrees of freedom.

    The calls are paired, then the pairs are paired, and so on. Given the draws of a pair, their
    split between its two sides is random. By Barber's (2024) Hoeffding inequality for exchangeable
    signs, a χ² on one degree of freedom then bounds the squared gap, but for a factor near 1.
    """
    levels, moments = [np.empty((5, 0, moments.shape[2]))], moments.copy()
    while pairs := moments.shape[1] // 2:
        n, mean, squares = kept = moments[:, 0 : 2 * pairs : 2]
        m, other, more = moments[:, 1::2]
        step, share = other - mean, m / (n + m)
        weight = n * share
        # The first of each pair becomes the two together. An odd one out goes up as it is.
        kept += m, step * share, more + step**2 * weight
        levels.append(np.array([n, mean, squares, step, weight]))
        moments = moments[:, ::2]
    n, mean, squares, step, weight = np.concatenate(levels, axis=1)
    # The step is squared by itself, so that it underflows no later than the sum of squares does.
    statistic = 4 * weight * (step**2 * weight / squares) / (1 + 2 * np.log(n) / n)
    # Rounding in the means of nearly constant draws is no evidence.
    known = np.isfinite(statistic) & (np.abs(step) > 1e-13 * np.abs(mean))
    return np.array([np.where(known, statistic, 0).sum(axis=0), np.full(n.shape[1], len(n))])


def _replays(first: Matrix, second: Matrix) -> Matrix:
    """The surprise that two calls gave the same numbers in the same order, or −∞ if they did not.

    If k of the n values lie above their mean, they have at least C(n, k) equally likely orders.
    """
    surprise, same = np.full(len(first), -np.inf), (first == second).all(axis=1)
    if same.any():
        above = (first[same] > first[same].mean(axis=1, keepdims=True)).sum(axis=1)
        surprise[same] = _log_choose(first.shape[1], above)
    return surprise[None]


def _odd_calls(draws: Matrix, starting: Flags) -> Matrix:
    """The surprise that some calls have their own share of the draws above the overall mean.

    Given that k of all n draws lie above it, each of the C(n, k) ways to place them is equally
    likely. Any other law on those ways, divided by that one, has a mean of at most 1, so Markov's
    inequality makes its log a surprise. The other law here gives about one call a chance of its
    own, from Jeffreys's prior, and leaves the rest at k / n.
    """
    high = draws > draws.mean(axis=1, keepdims=True)
    starts = starting.nonzero()[0]
    lengths = np.append(starts[1:], len(starting)) - starts
    counts = np.add.reduceat(high, starts, axis=1, dtype=np.intp)
    share, odd = high.mean(axis=1, keepdims=True), 1 / (len(lengths) + 1)
    common = xlogy(counts, share) + xlogy(lengths - counts, 1 - share)
    own = betaln(counts + 0.5, lengths - counts + 0.5) - betaln(0.5, 0.5)
    mixed = np.logaddexp(math.log1p(-odd) + common, math.log(odd) + own).sum(axis=1)
    return (mixed + _log_choose(lengths.sum(), counts.sum(axis=1)))[None]


def _log_choose(n: int, k: Indices) -> Vector:
    return -betaln(k + 1, n - k + 1) - math.log(n + 1)


def _ties(first: Vector, second: Vector) -> tuple[float, float, float]:
    """A χ² of how the two calls share each repeated value, and its degrees of freedom.

    The third number is the log of the factor that allows for the calls' having equal lengths.
    """
    both = np.sort(np.concatenate([first, second]))
    if not len(repeats := both[1:][both[1:] == both[:-1]]):
        return 0.0, 0.0, 0.0
    values = repeats[np.append(repeats[1:] != repeats[:-1], True)]
    here, total = (
        np.searchsorted(run, values, "right") - np.searchsorted(run, values)
        for run in (np.sort(first), both)
    )
    return ((2 * here - total) ** 2 / total).sum(), len(values), math.log(4 * len(first)) / 2


def _added(total: Matrix | None, sums: Matrix) -> Matrix:
    """The two together, where longer calls have more lags."""
    if total is None:
        return sums
    shorter, longer = sorted((total, sums), key=len)
    longer[: len(shorter)] += shorter
    return longer


def _hoeffding(sums: Matrix) -> Vector:
    """−log of a bound on the chance of so large a sum, at any of the lags."""
    largest = np.abs(sums[1:]).max(axis=0, initial=0)
    return largest**2 / (2 * np.maximum(sums[0], np.finfo(float).tiny)) - math.log(
        2 * max(len(sums) - 1, 1)
    )


def _chernoff(sums: Matrix) -> Vector:
    """−log of a bound on the chance of so large a χ²."""
    ratio = np.maximum(sums[0] / np.maximum(sums[1], 1), 1)
    return sums[1] * (ratio - 1 - np.log(ratio)) / 2 - sums[2:].sum(axis=0)


_SURPRISES: dict[str, Callable[[Matrix], Vector]] = {
    **dict.fromkeys(("position", "neighbour", "lag", "drift"), _hoeffding),
    **dict.fromkeys(("call", "mean", "block", "tie", "length"), _chernoff),
    **dict.fromkeys(("replay", "odd call"), lambda sums: sums[0]),
}
