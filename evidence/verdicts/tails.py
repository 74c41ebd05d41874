"""The intervals' error rates, on far more runs than whole checks could afford.

The truth lies at the very edge of the tolerance, where both wrong verdicts are likeliest. A run
counts as wrong if its interval would give that verdict at any look.
"""

from collections.abc import Iterator

import numpy as np

from bothways.checks.intervals import Asymptotic, Binomial
from bothways.checks.quantity import FALSE_REFUTATION, FALSE_VERIFICATION, MIN_ASYMPTOTIC_DRAWS
from bothways.checks.sequential import MIN_STEP, next_look
from bothways.moments import Moments
from bothways.runner import Stream, chunk_sizes
from evidence.verdicts.findings import Row, unless, verified_too_often
from evidence.verdicts.laws import JUMPING, Law

TOLERANCES = np.array([1, 0.5, 0.3, 0.2, 0.14, 0.1, 0.07, 0.05, 0.035])
"""In standard deviations."""

LEAST_REACH = 3.5
"""No interval ends within these standard errors, as √(2·log 1000) is more."""

NO_SUMS, UNIT = np.empty(0), np.ones(1)


def simulated(law: Law, last: int, runs: int, stream: Stream) -> Row:
    """The default interval from 128 draws to the ``last``, with a look at every least step."""
    rng = stream.generator()
    # The claims lie below the truth and above it, as (2, tolerances, 1).
    offsets = np.array([-TOLERANCES, TOLERANCES])[..., None] * law.sd
    claims = law.mean + offsets
    lower, upper = claims - np.abs(offsets), claims + np.abs(offsets)
    verified, missed = np.zeros(claims.shape[:2], dtype=int), 0
    for size in chunk_sizes(runs, 250):
        passed, outside = np.zeros((*verified.shape, size), dtype=bool), np.zeros(size, dtype=bool)
        for which, moments in _strays(law, last, size, rng):
            for at in np.ndindex(verified.shape):
                low, high = _default(claims[at]).interval(moments, NO_SUMS, FALSE_VERIFICATION)
                passed[at][which] |= (lower[at] <= low) & (high <= upper[at])
            # A claim at the truth itself gives the narrowest interval that could refute.
            low, high = _default(law.mean * UNIT).interval(moments, NO_SUMS, FALSE_REFUTATION / 2)
            outside[which] |= (law.mean < low) | (high < law.mean)
        verified, missed = verified + passed.sum(axis=2), missed + int(outside.sum())
    below, above = verified.max(axis=1)
    cells = {
        "draws": law.name,
        "up to": last,
        "runs": runs,
        "verified in 1,000: below": 1000 * below / runs,
        "above": 1000 * above / runs,
        "worst tolerance": f"{TOLERANCES[verified.max(axis=0).argmax()]:g} sd",
        "one stream refutes": missed,
    }
    promises = {
        f"{law.name}: few false passes": not verified_too_often(max(below, above), runs),
        f"{law.name}: two streams seldom both refute": (missed / runs) ** 2 <= FALSE_REFUTATION,
    }
    broken = [] if law.name == JUMPING.name else unless(promises)
    return Row("The default interval, simulated", cells, broken)


def _default(claim: np.ndarray) -> Asymptotic:
    return Asymptotic(UNIT, claim, MIN_ASYMPTOTIC_DRAWS)


def _strays(
    law: Law, last: int, runs: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, Moments]]:
    """At each look, the runs whose interval could miss the mean, and their moments."""

    def drawn(n: int) -> Moments:
        return Moments.of(law.draw(rng, runs * n).reshape(runs, n).T)

    total = drawn(MIN_ASYMPTOTIC_DRAWS)
    while True:
        if len(which := np.flatnonzero(np.abs(total.mean - law.mean) > LEAST_REACH * total.se)):
            sums = total.origin, total.shift, total.sum2, total.sum3, total.sum4
            yield which, Moments(total.count, *(each[which] for each in sums))
        if total.count == last:
            return
        total += drawn(next_look(total.count, MIN_STEP, last) - total.count)


def summed(booleans: bool, claim: float, truth: float, last: int) -> Row:
    """The chances of both wrong verdicts on draws of 0 or 1, with a look after every draw.

    The moments follow from the count of ones. So the chance of each count, among the runs that have
    no verdict yet, is carried from one draw to the next. That bounds any choice of looks.
    """
    rule = Binomial(UNIT, claim * UNIT) if booleans else _default(claim * UNIT)
    lower, upper = sorted((truth, 2 * claim - truth))
    # The first row is for verifying, and the second for refuting.
    going, stopped = np.ones((2, 1)), np.zeros(2)
    for n in range(1, last + 1):
        going = np.array([np.convolve(chances, [1 - truth, truth]) for chances in going])
        ones = np.flatnonzero(going[1] > 1e-20)
        if n < (2 if booleans else MIN_ASYMPTOTIC_DRAWS):
            continue
        share = ones / n
        sums = (ones * (1 - share) ** power + (n - ones) * (-share) ** power for power in (2, 3, 4))
        moments = Moments(n, np.zeros_like(share), share, *sums)
        low, high = rule.interval(moments, NO_SUMS, FALSE_VERIFICATION)
        far_low, far_high = rule.interval(moments, NO_SUMS, FALSE_REFUTATION / 2)
        wrong = np.array([(lower <= low) & (high <= upper), (upper < far_low) | (far_high < lower)])
        stopped += (going[:, ones] * wrong).sum(axis=1)
        going[:, ones] *= ~wrong
    verified, refuted = stopped
    name = f"{'Booleans' if booleans else 'floats'}, {claim} for {truth}"
    cells = {
        "draws and claim": name,
        "up to": last,
        "verified in 1,000": 1000 * verified,
        "one stream refutes, in 10⁹": 1e9 * refuted,
    }
    promises = {
        f"{name}: few false passes": verified <= FALSE_VERIFICATION,
        f"{name}: few false refutations": refuted <= FALSE_REFUTATION,
    }
    return Row("Draws of 0 or 1, summed exactly", cells, unless(promises))
