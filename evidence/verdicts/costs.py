"""The draws that a verdict takes, beside the fewest that any rule could take and other tests'."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from math import log, sqrt
from typing import Any

import numpy as np
from pytest_stochastic import stochastic_test
from scipy import optimize, stats
from scipy.special import ndtr, ndtri, rel_entr

import bothways as bw
from bothways.checks import Draw
from bothways.checks.quantity import FALSE_REFUTATION, FALSE_VERIFICATION
from bothways.runner import Stream
from evidence.verdicts.findings import Row, count, unless
from evidence.verdicts.laws import NORMAL, UNIFORM, coin


@dataclass(frozen=True)
class Claim:
    """``judge(draw, rng=...)`` gives the ``verdict`` on ``draw``, which it hands to ``samplers``.

    ``divergence`` is the relative entropy for each draw between the truth and the nearest law on
    which that verdict is wrong. ``fixed`` gives the size of a fixed test, and ``peer`` has the
    arguments of pytest-stochastic's.
    """

    name: str
    judge: Callable[..., bw.Check]
    draw: Draw
    target: int
    divergence: float
    fixed: Callable[[], int] | None = None
    peer: dict[str, Any] = field(default_factory=dict)
    verdict: bw.Verdict = bw.Verdict.VERIFIED
    samplers: int = 1

    @property
    def limit(self) -> int:
        """Wald's bound on the mean draws of any rule that keeps the promise."""
        risk = FALSE_VERIFICATION if self.verdict is bw.Verdict.VERIFIED else FALSE_REFUTATION
        return round(-log(risk) / self.divergence)


def between_coins(p: float, q: float) -> float:
    return float(rel_entr(p, q) + rel_entr(1 - p, 1 - q))


def from_uniform(shift: float) -> float:
    """The relative entropy to the nearest law on [0, 1] whose mean is ``shift`` higher.

    By duality it is the best growth rate of a bet against that mean.
    """
    gains = 0.5 + shift - (np.arange(10_000) + 0.5) / 10_000
    best = optimize.minimize_scalar(
        lambda stake: -np.log1p(stake * gains).mean(), bounds=(0, 1 / (0.5 - shift))
    )
    return float(-best.fun)


def fixed_size(law: Callable[[int, float], Any], right: float, *wrong: float) -> Callable[[], int]:
    """The least n at which a test fails the ``right`` value and passes a ``wrong`` one as we do.

    ``law(n, value)`` is that of its statistic. It is two-sided if two values are wrong.
    """

    def enough(n: int) -> bool:
        tail, null = FALSE_REFUTATION / len(wrong), law(n, right)
        # A count passes at the lower quantile itself. To a continuous law that makes no difference.
        least, most = np.nextafter(null.ppf(tail), -np.inf), null.isf(tail)
        passes = (law(n, v).cdf(most) if v > right else law(n, v).sf(least) for v in wrong)
        return bool(max(passes) <= FALSE_VERIFICATION)

    return lambda: bisect_left(range(10**6), True, lo=2, key=enough)


def of_means(sd: float, atol: float) -> Callable[[], int]:
    return fixed_size(lambda n, mean: stats.norm(mean, sd / sqrt(n)), 0, -atol, atol)


def kolmogorov(atol: float, samplers: int = 1) -> Callable[[], int]:
    """By Kolmogorov's limit law, against a cdf that is off by ``atol`` at its median alone."""
    reach = stats.kstwobign.isf(FALSE_REFUTATION) - ndtri(FALSE_VERIFICATION) / 2
    return lambda: round(samplers * (reach / atol) ** 2)


def _chance(p: float, **more: Any) -> dict[str, Any]:
    return {"expected": p, "bounds": (0, 1), "variance": p * (1 - p), **more}


def _mean_of_z(atol: float, target: int) -> Claim:
    return Claim(
        f"the mean of z, `atol={atol}`, `min_draws=128`",
        lambda draw, **rest: bw.check(0, draw, atol=atol, min_draws=128, **rest),
        NORMAL.draw,
        target,
        atol**2 / 2,
        of_means(1, atol),
        {"expected": 0, "atol": atol, "sub_gaussian_param": 1},
    )


def _law_of_z(atol: float, target: int) -> Claim:
    return Claim(
        f"the law of z, `atol={atol}`",
        lambda draw, **rest: bw.check_distribution(stats.norm(), draw, atol=atol, **rest),
        NORMAL.draw,
        target,
        between_coins(0.5, 0.5 + atol),
        kolmogorov(atol),
    )


def _a_fair_coin(draw: Draw, **rest: Any) -> bw.Check:
    return bw.check_probability(0.5, draw, atol=0.05, **rest)


CLAIMS = (
    Claim(
        "a chance of 0.5, `atol=0.05`",
        _a_fair_coin,
        coin(0.5).draw,
        2600,
        between_coins(0.5, 0.55),
        fixed_size(stats.binom, 0.5, 0.45, 0.55),
        _chance(0.5, atol=0.05),
    ),
    Claim(
        "a chance is `AtLeast(0.9)`, and is 0.99",
        lambda draw, **rest: bw.check_probability(bw.AtLeast(0.9), draw, **rest),
        coin(0.99).draw,
        300,
        between_coins(0.99, 0.9),
        fixed_size(stats.binom, 0.99, 0.9),
        _chance(0.99, atol=0.09, side="greater"),
    ),
    Claim(
        "a level is `AtMost(0.05)`, `atol=0.01`, and is 0.05",
        lambda draw, **rest: bw.check_probability(bw.AtMost(0.05), draw, atol=0.01, **rest),
        coin(0.05).draw,
        10_000,
        between_coins(0.05, 0.06),
        fixed_size(stats.binom, 0.05, 0.06),
        _chance(0.05, atol=0.01, side="less"),
    ),
    Claim(
        "a uniform's mean, `bounds=(0, 1)`, `atol=0.05`",
        lambda draw, **rest: bw.check(0.5, draw, bounds=(0, 1), atol=0.05, **rest),
        UNIFORM.draw,
        1300,
        from_uniform(0.05),
        of_means(UNIFORM.sd, 0.05),
        {"expected": 0.5, "atol": 0.05, "bounds": (0, 1), "variance": 1 / 12},
    ),
    _mean_of_z(0.5, 250),
    _mean_of_z(0.1, 2700),
    Claim(
        "the variance of z, `rtol=0.05`, `min_draws=128`",
        lambda draw, **rest: bw.check_variance(1, draw, rtol=0.05, min_draws=128, **rest),
        NORMAL.draw,
        24_000,
        (1 / 1.05 - 1 + log(1.05)) / 2,
        fixed_size(lambda n, variance: stats.chi2(n - 1, scale=variance), 1, 0.95, 1.05),
    ),
    Claim(
        "the median of z, `atol=0.2`",
        lambda draw, **rest: bw.check_quantile(0, draw, 0.5, atol=0.2, **rest),
        NORMAL.draw,
        1400,
        between_coins(0.5, ndtr(0.2)),
        fixed_size(stats.binom, 0.5, ndtr(-0.2), ndtr(0.2)),
    ),
    _law_of_z(0.1, 1500),
    _law_of_z(0.01, 110_000),
    Claim(
        "two samplers of z, `atol=0.05`, each",
        lambda draw, **rest: bw.check_same_distribution(draw, draw, atol=0.05, **rest),
        NORMAL.draw,
        11_000,
        2 * between_coins(0.5, 0.525),
        kolmogorov(0.05, samplers=2),
        samplers=2,
    ),
    Claim(
        "refute a chance of 0.5 ± 0.05 that is 0.8",
        _a_fair_coin,
        coin(0.8).draw,
        600,
        between_coins(0.8, 0.55),
        fixed_size(stats.binom, 0.5, 0.45, 0.55),
        _chance(0.5, atol=0.05),
        bw.Verdict.REFUTED,
    ),
    Claim(
        "refute the law of z for z + 1",
        lambda draw, **rest: bw.check_distribution(stats.norm(), draw, **rest),
        lambda rng, n: rng.normal(1, 1, n),
        1000,
        1 / 2,
        verdict=bw.Verdict.REFUTED,
    ),
)


def peer_draws(**arguments: Any) -> int:
    """How often pytest-stochastic calls a test, if it may fail a right one as seldom as we do."""
    calls = []

    @stochastic_test(failure_prob=FALSE_REFUTATION, **arguments)
    def test() -> float:
        calls.append(None)
        return float(arguments["expected"])

    test()
    return len(calls)


def measured(claim: Claim, runs: int, stream: Stream) -> Row:
    """Every draw that the function is asked for counts, whatever the check does with it."""
    lengths = []

    def counted(rng: np.random.Generator, n: int) -> Any:
        lengths.append(n)
        return claim.draw(rng, n)

    results = [claim.judge(counted, rng=stream.child(run), jobs=1) for run in range(runs)]
    draws = round(sum(lengths) / runs / claim.samplers)
    cells = {
        "claim": claim.name,
        "bothways": draws,
        "target": f"{claim.target:,}, {'met' if draws <= claim.target else 'missed'}",
        "limit": claim.limit,
        "fixed size": claim.fixed() if claim.fixed else None,
        "pytest-stochastic": peer_draws(**claim.peer) if claim.peer else None,
    }
    promise = {f"{claim.name}: always {claim.verdict}": count(results, claim.verdict) == runs}
    return Row("Draws", cells, unless(promise))
