"""How often each claim gets a wrong verdict, when it is right and when it is barely wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri, pdtr

import bothways as bw
from bothways import Check, Verdict
from bothways.runner import Stream
from evidence.verdicts.findings import (
    JUST_OUTSIDE,
    Row,
    count,
    unless,
    upper_bound,
    verified_too_often,
)

FEWER = 20
"""A right claim is run this many times less often, as no number of runs resolves 10⁻⁹."""


@dataclass(frozen=True)
class Case:
    """``check(off, **options)`` judges a claim that is ``off`` by so many tolerances.

    A wrong claim gets this ``budget``, by which most right ones are verified. It gets every look on
    the way, from the first that the rule allows. Stored draws have just so many rows.
    """

    claim: str
    draws: str
    budget: int
    check: Callable[..., Check]

    @property
    def name(self) -> str:
        return f"{self.claim}, {self.draws}"


CASES: list[Case] = []


def case(claim: str, draws: str, budget: int, **fixed: Any) -> Any:
    return lambda check: CASES.append(Case(claim, draws, budget, partial(check, **fixed)))


def wrong_verdicts(case: Case, runs: int, stream: Stream) -> Row:
    """Right claims have the default budget."""

    def right_runs(count: int) -> list[Check]:
        return [case.check(0, rng=stream.child("right", run), jobs=1) for run in range(count)]

    right = right_runs(max(runs // FEWER, 1))
    if len(right) < 9 and any(result.draws > case.budget for result in right):
        right = right_runs(9)  # One late run cannot show whether most are late.
    window = {"jobs": 1, "max_draws": case.budget}
    verified = sum(
        bool(case.check(JUST_OUTSIDE, rng=stream.child("wrong", run), **window))
        for run in range(runs)
    )
    refuted, inconclusive = (count(right, each) for each in (Verdict.REFUTED, Verdict.INCONCLUSIVE))
    in_time = sum(result.draws <= case.budget for result in right)
    cells = {
        "claim": case.claim,
        "draws": case.draws,
        "budget": case.budget,
        "right: runs": len(right),
        "refuted": refuted,
        "inconclusive": inconclusive,
        "wrong: runs": runs,
        "verified": verified,
        "in 1,000, at most": upper_bound(verified, runs),
    }
    name = case.name
    promises = {
        f"{name}: a right claim is always verified": refuted + inconclusive == 0,
        f"{name}: the looks give a wrong claim its chance": 2 * in_time >= len(right),
        f"{name}: a wrong claim is verified at most 1 time in 1,000": not verified_too_often(
            verified, runs
        ),
    }
    return Row("Wrong verdicts", cells, unless(promises))


def _choice(values: Any, chances: Any) -> Any:
    """``rng.choice``, which would spend most of a short call on checking the chances."""
    listed, upto = np.array(values), np.cumsum(chances)[:-1]
    return lambda rng, n: listed[upto.searchsorted(rng.random(n), "right")]


@case("AtMost", "an event of chance 0.05", 2048)
def _level(off: float, **options: Any) -> Check:
    def rejects(rng: Generator, n: int) -> Any:
        return rng.random(n) < 0.05 + 0.03 * off

    return bw.check_probability(bw.AtMost(0.05), rejects, atol=0.03, **options)


@case("AtLeast", "minus χ²₁, with no tolerance", 8192, min_draws=128)
def _no_tolerance(off: float, **options: Any) -> Check:
    bound = bw.AtLeast(-1 - 0.15 * (1 - off))
    return bw.check(bound, lambda rng, n: -(rng.normal(size=n) ** 2), **options)


@case("Between", "t₅", 2048, min_draws=128)
def _between(off: float, **options: Any) -> Check:
    ends = bw.Between(-1, 0.05 - 0.2 * off)
    return bw.check(ends, lambda rng, n: rng.standard_t(5, n), atol=0.15, **options)


@case("distribution", "a coin", 512)
def _coin(off: float, **options: Any) -> Check:
    def coin(rng: Generator, n: int) -> Any:
        return rng.random(n) < 0.3 + 0.15 * off

    return bw.check_distribution({0: 0.7, 1: 0.3}, coin, atol=0.15, **options)


@case("distribution", "Cauchy, with too much far out", 2048)
def _far_out(off: float, **options: Any) -> Check:
    def cdf(x: Any) -> Any:
        return 0.5 + np.arctan(x) / np.pi

    # Just below 1,000 the cdf falls short by this share of itself.
    moved = off * (0.04 + 0.3 * (1 - cdf(1000))) / cdf(1000)

    def cauchy(rng: Generator, n: int) -> Any:
        return np.where(rng.random(n) < moved, 1000, rng.standard_cauchy(n))

    return bw.check_distribution(cdf, cauchy, rtol=0.3, atol=0.04, **options)


@case("distribution", "Poisson(3), with one value too likely", 768)
def _own_chance(off: float, **options: Any) -> Check:
    chances = np.diff(pdtr(np.arange(13), 3), prepend=0, append=1)
    drawn = chances + 0.15 * off * np.pad([-0.5, 1, -0.5], (2, 9))
    law = dict(enumerate(chances))
    return bw.check_distribution(law, _choice(range(14), drawn), atol=0.15, **options)


def _uneven(off: float, values: Any) -> Any:
    """Draws of these values at a total variation distance of 0.15·off from the uniform law."""
    chances = (1 + 0.3 * off * (-1) ** np.arange(len(values))) / len(values)
    return _choice(values, chances)


@case("distribution", "100 values, of which every other is too likely", 2048)
def _distance(off: float, **options: Any) -> Check:
    draw = _uneven(off, np.arange(100))
    return bw.check_distribution(np.full(100, 0.01), draw, atol=0.15, **options)


@case("distribution", "four tenths, rounded, of which two are too likely", 512)
def _tenths(off: float, **options: Any) -> Check:
    law, draw = dict.fromkeys([0, 0.1, 0.2, 0.3], 0.25), _uneven(off, np.arange(7, 11) / 10 - 0.7)
    return bw.check_distribution(law, draw, atol=0.15, **options)


@case("distribution", "40 values, of which the rare half are too rare", 1536)
def _rare_half(off: float, **options: Any) -> Check:
    chances = np.tile([0.1, 0.9], 20) / 20
    drawn = chances + off * (0.02 + 0.5 * 0.1) * np.tile([-1, 1], 20) / 20
    return bw.check_distribution(chances, _choice(range(40), drawn), rtol=0.5, atol=0.02, **options)


@case("p-values", "uniform, with an atom at 0.05", 512)
def _atom(off: float, **options: Any) -> Check:
    def p_values(rng: Generator, n: int) -> Any:
        u = rng.random(n)
        return np.where(u < 0.05 + 0.15 * off, np.minimum(u, 0.05), u)

    return bw.check_p_values(p_values, atol=0.15, **options)


@case("same distribution", "Cauchy, shifted", 1280)
def _shifted(off: float, **options: Any) -> Check:
    shift = 2 * np.tan(np.pi * 0.15 * off / 2)
    first, second = (lambda r, n, by=by: r.standard_cauchy(n) + by for by in (shift, 0))
    return bw.check_same_distribution(first, second, atol=0.15, **options)


@case("same distribution", "ten labels, of which every other is too likely", 1280)
def _labels(off: float, **options: Any) -> Check:
    first, second = (_uneven(by, list("abcdefghij")) for by in (off, 0))
    return bw.check_same_distribution(first, second, atol=0.15, **options)


@case("invariant", "a turn round a circle, which is not reversible", 2048)
def _turn(off: float, **options: Any) -> Check:
    def step(rng: Generator, states: Any) -> Any:
        return np.maximum((states + 0.3 * rng.random(len(states))) % 1, 0.15 * off)

    return bw.check_invariant(step, lambda rng, n: rng.random(n), 1, atol=0.15, **options)


@case("invariant", "two states, approximately", 1536)
def _two_states(off: float, **options: Any) -> Check:
    options["approximate"] = True

    def step(rng: Generator, states: Any) -> Any:
        return rng.random(len(states)) < np.where(states, 0.2, 0.8) + 0.15 * off

    return bw.check_invariant(step, lambda rng, n: rng.random(n) < 0.5, 1, atol=0.15, **options)


@case("calibrated", "a shifted posterior", 160)
def _shifted_posterior(off: float, **options: Any) -> Check:
    """θ less one posterior draw is N(−shift, 1). A flat likelihood leaves the verdict to θ."""
    shift = ndtri(0.5 + 0.3 * off)
    return bw.check_calibrated(
        lambda rng: rng.normal(),
        lambda rng, theta: rng.normal(theta),
        lambda rng, y: [rng.normal(y / 2 + shift, 0.5**0.5)],
        lambda theta, y: 0,
        atol=0.3,
        **options,
    )


@case("distribution", "a coin, at atol=0.3", 96)
def _few_tosses(off: float, **options: Any) -> Check:
    def coin(rng: Generator, n: int) -> Any:
        return rng.random(n) < 0.2 + 0.3 * off

    return bw.check_distribution([0.8, 0.2], coin, atol=0.3, **options)


@case("same distribution", "two coins, at atol=0.3", 256)
def _two_coins(off: float, **options: Any) -> Check:
    first, second = (lambda r, n, by=by: r.random(n) < 0.35 + 0.3 * by for by in (off, 0))
    return bw.check_same_distribution(first, second, atol=0.3, **options)


@case("distribution", "stored, uniform with an atom", 200)
def _stored(off: float, rng: Stream, **options: Any) -> Check:
    u = rng.child("rows").generator().random(200)
    rows = np.where((u > 0.2) & (u < 0.2 + 0.3 * off), 0.2, u)
    return bw.check_distribution(lambda x: x.clip(0, 1), rows, atol=0.3, rng=rng, **options)


@case("same distribution", "stored, with one the other's mirror image", 700)
def _mirrored(off: float, rng: Stream, **options: Any) -> Check:
    u = rng.child("rows").generator().random(700)
    first, second = u < 0.35 + 0.3 * off, u > 0.65
    return bw.check_same_distribution(first, second, atol=0.3, rng=rng, **options)


@case("quantile", "stored, the median of an exponential", 1000)
def _stored_median(off: float, rng: Stream, **options: Any) -> Check:
    rows = rng.child("rows").generator().exponential(size=1000)
    return bw.check_quantile(np.log(2) - 0.35 * off, rows, 0.5, atol=0.35, rng=rng, **options)


@case("quantile", "Cauchy, q = 0.9", 4096)
def _cauchy_quantile(off: float, **options: Any) -> Check:
    stated = np.tan(0.4 * np.pi) - off
    return bw.check_quantile(stated, lambda r, n: r.standard_cauchy(n), 0.9, atol=1, **options)


@case("quantile", "an atom that falls just short of q", 768)
def _atom_quantile(off: float, **options: Any) -> Check:
    def coin(rng: Generator, n: int) -> Any:
        return rng.random(n) < 0.4 + 0.1 * off

    return bw.check_quantile(0, coin, 0.5, atol=0.5, **options)


@case("ratio", "lognormal weights", 8192, min_draws=128)
def _weighted(off: float, **options: Any) -> Check:
    def weighted(rng: Generator, n: int) -> Any:
        weight = np.exp(0.5 * (z := rng.normal(size=n)))
        return np.column_stack([z * weight, weight])

    return bw.check_ratio(0.5 - 0.1 * off, weighted, atol=0.1, **options)


@case("ratio", "a conditional chance", 4096, min_draws=128)
def _conditional(off: float, **options: Any) -> Check:
    def events(rng: Generator, n: int) -> Any:
        return rng.random((n, 1)) < [0.06, 0.3]

    return bw.check_ratio(0.2 - 0.08 * off, events, atol=0.08, **options)


@case("correlation", "two coins", 8192, min_draws=128)
def _coins(off: float, **options: Any) -> Check:
    def coins(rng: Generator, n: int) -> Any:
        u = rng.random(n)
        return np.column_stack([u < 0.5, (u > 0.1) & (u < 0.6)])

    return bw.check_correlation(0.6 + 0.08 * off, coins, atol=0.08, **options)


@case("correlation", "Laplace and its sum with another", 81920, min_draws=128)
def _laplace(off: float, **options: Any) -> Check:
    def walk(rng: Generator, n: int) -> Any:
        return rng.laplace(size=(2, n)).cumsum(axis=0).T

    return bw.check_correlation(0.5**0.5 - 0.03 * off, walk, atol=0.03, **options)


@case("chains", "a moving average", 1024, min_draws=128)
def _chains(off: float, **options: Any) -> Check:
    def run(rng: Generator, length: int) -> Any:
        noise = rng.standard_exponential(length + 1)
        return noise[1:] + noise[:-1]

    draw = bw.chains(run, length=16, burn_in=0)
    return bw.check(2 - 0.1 * off, draw, atol=0.1, **options)
