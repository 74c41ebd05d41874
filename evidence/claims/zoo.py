"""Samplers with the bugs that people write. Each is right, or wrong in one place if ``bug``."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special, stats

import bothways as bw
from bothways import Check
from bothways.checks import Draw

COVARIANCE = np.array([[1, 0.3], [0.3, 1]])


@dataclass(frozen=True)
class Specimen:
    """``check(bug, rng=)`` is the call that a user would make.

    A classical test gets ``draw(bug, rng, n)``, and holds each of its columns to ``law``.
    """

    slip: str
    law: Any
    draw: Callable[[bool, Generator, int], Any]
    check: Callable[..., Check]


ZOO: list[Specimen] = []


def specimen(slip: str, law: Any, check: Callable[..., Check] | None = None) -> Any:
    """Enter a sampler in the zoo. ``check(draw, rng=)`` is against ``law`` unless it is given."""
    judge = check or partial(bw.check_distribution, law)

    def enter(draw: Any) -> Any:
        ZOO.append(Specimen(slip, law, draw, lambda bug, **o: judge(partial(draw, bug), **o)))
        return draw

    return enter


def like(reference: Draw) -> Callable[..., Check]:
    return partial(bw.check_same_distribution, second=reference)


def accepted(propose: Callable[[int], Any], n: int) -> Any:
    """The first n of what ``propose(count)`` keeps."""
    kept = propose(n)
    while len(kept) < n:
        kept = np.concatenate([kept, propose(2 * (n - len(kept)))])
    return kept[:n]


@specimen("a normal clipped at ±3.5", stats.norm())
def clipped(bug: bool, rng: Generator, n: int) -> Any:
    z = special.ndtri(rng.random(n))
    return z.clip(-3.5, 3.5) if bug else z


@specimen("a ziggurat that draws again instead of entering its tail", stats.norm())
def no_tail(bug: bool, rng: Generator, n: int) -> Any:
    def propose(count: int) -> Any:
        z = rng.normal(size=count)
        return z[np.abs(z) < 3.4426] if bug else z

    return accepted(propose, n)


@specimen("twelve uniforms less six for a normal", stats.norm())
def twelve(bug: bool, rng: Generator, n: int) -> Any:
    return rng.random((12, n)).sum(axis=0) - 6 if bug else rng.normal(size=n)


@specimen("Box and Muller with one uniform for radius and angle", stats.norm())
def box_muller(bug: bool, rng: Generator, n: int) -> Any:
    u, v = 1 - rng.random((2, n))
    return np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * (u if bug else v))


@specimen("a variance of 1.05 passed as the standard deviation", stats.norm(0, 1.05**0.5))
def variance_for_sd(bug: bool, rng: Generator, n: int) -> Any:
    return rng.normal(0, 1.05 if bug else 1.05**0.5, n)


@specimen("an exponential from a 10-bit uniform", stats.expon())
def coarse(bug: bool, rng: Generator, n: int) -> Any:
    levels = 2 ** (10 if bug else 52)
    return -np.log((rng.integers(levels, size=n) + 0.5) / levels)


@specimen("a rate of 1.1 passed as the scale", stats.expon(scale=1 / 1.1))
def scale_for_rate(bug: bool, rng: Generator, n: int) -> Any:
    return rng.exponential(1.1 if bug else 1 / 1.1, n)


def marsaglia_tsang(rng: Generator, n: int, d: float, squeeze: float = 0.0331) -> Any:
    def propose(count: int) -> Any:
        z, u = rng.normal(size=count), 1 - rng.random(count)
        root = 1 + z / np.sqrt(9 * d)
        z2, u, root = (each[root > 0] for each in (z * z, u, root))
        v = root * root * root
        quick = u < 1 - squeeze * z2 * z2
        return d * v[quick | (np.log(u) < z2 / 2 + d * (1 - v + np.log(v)))]

    return accepted(propose, n)


@specimen("a gamma whose squeeze has 0.00331 for 0.0331", stats.gamma(1.5))
def squeeze(bug: bool, rng: Generator, n: int) -> Any:
    return marsaglia_tsang(rng, n, 1.5 - 1 / 3, 0.00331 if bug else 0.0331)


@specimen("a gamma whose 1/3 is an integer division", stats.gamma(40))
def integer_division(bug: bool, rng: Generator, n: int) -> Any:
    return marsaglia_tsang(rng, n, 40 - (1 // 3 if bug else 1 / 3))


@specimen("a small-shape gamma with the power upside down", stats.gamma(0.95))
def boost(bug: bool, rng: Generator, n: int) -> Any:
    return rng.gamma(1.95, size=n) * rng.random(n) ** (0.95 if bug else 1 / 0.95)


@specimen("a rejection envelope below the density's peak", stats.beta(2, 5))
def low_envelope(bug: bool, rng: Generator, n: int) -> Any:
    def propose(count: int) -> Any:
        x, u = rng.random((2, count))
        return x[u * (2 if bug else 2.5) < 30 * x * np.square(np.square(1 - x))]

    return accepted(propose, n)


@specimen("a t whose numerator is also in its denominator", stats.t(30))
def reused_normal(bug: bool, rng: Generator, n: int) -> Any:
    z, other = rng.normal(size=(2, n))
    return z / np.sqrt((rng.chisquare(29, n) + (z if bug else other) ** 2) / 30)


@specimen("a truncated normal that gives up after six tries", stats.truncnorm(-1, 1))
def gives_up(bug: bool, rng: Generator, n: int) -> Any:
    z, tries = rng.normal(size=n), 1
    while (outside := np.abs(z) > 1).any() and not (bug and tries == 6):
        z[outside], tries = rng.normal(size=outside.sum()), tries + 1
    return z


@specimen("a logarithm that can meet a 16-bit zero", stats.gumbel_r())
def log_of_zero(bug: bool, rng: Generator, n: int) -> Any:
    u = rng.integers(2**16, size=n) + (0 if bug else 1 - rng.random(n))
    with np.errstate(divide="ignore"):
        return -np.log(-np.log(u / 2**16))


@specimen("modulo bias: a byte modulo 60", stats.randint(0, 60))
def modulo(bug: bool, rng: Generator, n: int) -> Any:
    def propose(count: int) -> Any:
        byte = rng.integers(256, size=count)
        return (byte if bug else byte[byte < 240]) % 60

    return accepted(propose, n)


@specimen("a range of 1,000 that leaves out its last value", stats.randint(1, 1001))
def open_end(bug: bool, rng: Generator, n: int) -> Any:
    return rng.integers(1, 1000, n, endpoint=not bug)


@specimen("rounding where the floor belongs, for 0 to 99", stats.randint(0, 100))
def rounding(bug: bool, rng: Generator, n: int) -> Any:
    return np.rint(99 * rng.random(n)) if bug else np.floor(100 * rng.random(n))


@specimen("a geometric that counts failures, not trials", stats.geom(0.001))
def failures(bug: bool, rng: Generator, n: int) -> Any:
    return np.floor(rng.exponential(size=n) / -np.log1p(-0.001)) + (not bug)


@specimen("a rounded normal for a Poisson of mean 200", stats.poisson(200))
def normal_for_poisson(bug: bool, rng: Generator, n: int) -> Any:
    return np.rint(rng.normal(200, 200**0.5, n)) if bug else rng.poisson(200, n)


def doubled(bug: bool, rng: Generator, n: int) -> Any:
    return 2 * rng.integers(25_000, size=n) + (0 if bug else rng.integers(2, size=n))


def as_words(draw: Draw, **options: Any) -> Check:
    words = np.array([f"w{index}" for index in range(50_000)], dtype=object)
    law = dict.fromkeys(words, 1 / len(words))
    return bw.check_distribution(law, lambda rng, n: words[draw(rng, n)], **options)


_MANY = stats.randint(0, 50_000)
specimen("50,000 values, of which the odd ones never come", _MANY)(doubled)
specimen("the same, as words", _MANY, as_words)(doubled)
specimen("the same, against another sampler", _MANY, like(partial(doubled, False)))(doubled)

_IDS = np.random.default_rng(0).permutation(50_257)
_ZIPF = np.arange(1, len(_IDS) + 1) ** -1.1
_TOKENS = (_ZIPF / _ZIPF.sum())[_IDS.argsort()]


class Tokens(stats.rv_discrete):  # type: ignore[misc]
    """A Zipf law on shuffled ids. SciPy's own table of values is too slow for so many."""

    def _pmf(self, k: Any) -> Any:
        return _TOKENS[k.astype(int)]

    def _cdf(self, k: Any) -> Any:
        return _TOKENS.cumsum()[k.astype(int)]

    def _ppf(self, q: Any) -> Any:
        return _TOKENS.cumsum().searchsorted(q)


@specimen(
    "top-k sampling that leaves out the rarest 20,257 of 50,257 tokens",
    Tokens(b=len(_IDS) - 1),
    partial(bw.check_distribution, _TOKENS),
)
def top_k(bug: bool, rng: Generator, n: int) -> Any:
    upto = _ZIPF[: 30_000 if bug else None].cumsum()
    return _IDS[upto.searchsorted(upto[-1] * rng.random(n))]


@specimen(
    "one of 9,000 values given 0.5% of the time, against another sampler",
    stats.randint(0, 9000),
    like(lambda rng, n: rng.integers(9000, size=n)),
)
def fallback(bug: bool, rng: Generator, n: int) -> Any:
    return np.where(rng.random(n) < 0.005 * bug, 4321, rng.integers(9000, size=n))


@specimen(
    "a normal that is not rounded, for the bare cdf of a Poisson of mean 10⁶",
    stats.poisson(1e6),
    partial(bw.check_distribution, stats.poisson(1e6).cdf),
)
def not_rounded(bug: bool, rng: Generator, n: int) -> Any:
    return rng.normal(1e6, 1e3, n) if bug else rng.poisson(1e6, n)


_ORDERS = np.array([*itertools.permutations(range(4))]) @ 4 ** np.arange(3, -1, -1)


@specimen("a shuffle that swaps each card with any card", stats.randint(0, 24))
def naive_shuffle(bug: bool, rng: Generator, n: int) -> Any:
    cards, rows = np.tile(np.arange(4), (n, 1)), np.arange(n)
    for place in range(4):
        other = rng.integers(0 if bug else place, 4, n)
        cards[rows, place], cards[rows, other] = cards[rows, other], cards[rows, place]
    return _ORDERS.searchsorted(cards @ 4 ** np.arange(3, -1, -1))


def correlated(rng: Generator, n: int) -> Any:
    return rng.multivariate_normal([0, 0], COVARIANCE, n)


@specimen("a Cholesky factor that is transposed", stats.norm(), like(correlated))
def transposed(bug: bool, rng: Generator, n: int) -> Any:
    factor = np.linalg.cholesky(COVARIANCE)
    return rng.normal(size=(n, 2)) @ (factor if bug else factor.T)


@specimen("two coordinates from one seed", stats.norm(), like(lambda r, n: r.normal(size=(n, 2))))
def one_stream(bug: bool, rng: Generator, n: int) -> Any:
    seed = int(rng.integers(2**62))
    seeds = (seed, seed if bug else seed + 1)
    return np.column_stack([np.random.default_rng(each).normal(size=n) for each in seeds])


@specimen("points on a sphere from a normalised cube", stats.uniform(-1, 2))
def cube(bug: bool, rng: Generator, n: int) -> Any:
    points = rng.uniform(-1, 1, (3, n)) if bug else rng.normal(size=(3, n))
    return (points / np.linalg.norm(points, axis=0)).T


@specimen("a normal quantile in a t-test of 30", stats.uniform(), bw.check_p_values)
def z_for_t(bug: bool, rng: Generator, n: int) -> Any:
    t = np.abs(rng.standard_t(29, n))
    return 2 * (special.ndtr(-t) if bug else special.stdtr(29, -t))


@specimen("a p-value of 999 permutations without the + 1", stats.uniform(), bw.check_p_values)
def no_plus_one(bug: bool, rng: Generator, n: int) -> Any:
    as_extreme = rng.binomial(999, rng.random(n))
    return as_extreme / 999 if bug else (as_extreme + 1) / 1000


def kernel(slip: str, law: Any, start: Draw) -> Any:
    """Enter ``step(bug, rng, states)``. A classical test sees exact draws after five steps."""

    def enter(step: Any) -> Any:
        def moved(bug: bool, rng: Generator, n: int) -> Any:
            states = start(rng, n)
            for _ in range(5):
                states = step(bug, rng, states)
            return states

        def check(bug: bool, **options: Any) -> Check:
            return bw.check_invariant(partial(step, bug), start, **options)

        ZOO.append(Specimen(slip, law, moved, check))
        return step

    return enter


@kernel("Metropolis without its Hastings factor", stats.gamma(20), lambda r, n: r.gamma(20, size=n))
def no_hastings(bug: bool, rng: Generator, x: Any) -> Any:
    step = 0.2 * rng.normal(size=len(x))
    y = x * np.exp(step)
    return np.where(rng.random(len(x)) < np.exp((19 if bug else 20) * step + x - y), y, x)


@kernel("Metropolis that tries again when it rejects", stats.norm(), lambda r, n: r.normal(size=n))
def never_stays(bug: bool, rng: Generator, x: Any) -> Any:
    x, waiting = x.copy(), np.arange(len(x))
    while len(waiting):
        y = x[waiting] + 2 * rng.normal(size=len(waiting))
        moves = rng.random(len(y)) < np.exp((x[waiting] ** 2 - y**2) / 2)
        x[waiting[moves]], waiting = y[moves], waiting[~moves & bug]
    return x


@kernel("Langevin steps that are never corrected", stats.norm(), lambda r, n: r.normal(size=n))
def unadjusted(bug: bool, rng: Generator, x: Any) -> Any:
    y = 0.7 * x + 0.6**0.5 * rng.normal(size=len(x))
    return np.where(bug | (rng.random(len(x)) < np.exp(0.075 * (x * x - y * y))), y, x)


@kernel("an autoregression with 10% too little noise", stats.norm(), lambda r, n: r.normal(size=n))
def slow_leak(bug: bool, rng: Generator, x: Any) -> Any:
    return 0.95 * x + ((0.9 if bug else 1) * (1 - 0.95**2)) ** 0.5 * rng.normal(size=len(x))


@kernel("Gibbs that conditions on a stale value", stats.norm(), correlated)
def stale(bug: bool, rng: Generator, states: Any) -> Any:
    noise = 0.91**0.5 * rng.normal(size=(2, len(states)))
    first = 0.3 * states[:, 1] + noise[0]
    return np.column_stack([first, 0.3 * (states[:, 0] if bug else first) + noise[1]])


def posterior(slip: str) -> Any:
    """Enter ``fit(bug, y)``, the mean and sd of θ ~ N(0, 1) given y ~ N(θ, 1).

    A classical test sees the rank of θ among 99 draws.
    """

    def enter(fit: Any) -> Any:
        def ranks(bug: bool, rng: Generator, n: int) -> Any:
            theta = rng.normal(size=n)
            return (rng.normal(*fit(bug, rng.normal(theta)), (99, n)) < theta).sum(axis=0)

        def check(bug: bool, **options: Any) -> Check:
            return bw.check_calibrated(
                lambda rng: rng.normal(),
                lambda rng, theta: rng.normal(theta),
                lambda rng, y: rng.normal(*fit(bug, y), 99),
                lambda theta, y: -((y - theta) ** 2) / 2,
                **options,
            )

        ZOO.append(Specimen(slip, stats.randint(0, 100), ranks, check))
        return fit

    return enter


@posterior("a posterior that ignores the data")
def ignores_data(bug: bool, y: Any) -> Any:
    return (0, 1) if bug else (y / 2, 0.5**0.5)


@posterior("a posterior with its variance for its standard deviation")
def too_narrow(bug: bool, y: Any) -> Any:
    return y / 2, 0.5 if bug else 0.5**0.5
