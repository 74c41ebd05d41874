"""Bagging a nearest neighbour, a tree and a yes-or-no decision."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, owens_t

from bothways import checks, theory
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.results import Estimate
from bothways.sims import draws, trees
from bothways.sims.draws import Draw, in_batches
from bothways.sims.sampling import responses
from bothways.spec import Bagged, FixedDesign, NearestNeighbors, Normal, Problem
from bothways.studies import Calls, Claim, Identity, Measurement, wording
from bothways.studies.bagging import article
from bothways.studies.bagging.settings import RANKS, SHIFTS, Bagging
from bothways.studies.tolerances import FIRST_LOOK

NEAREST = NearestNeighbors(1)
RTOL = 0.05
SHOWN_DRAWS = 2**10
"""The unit of the draws behind the article's estimates, which are made apart from the checks."""

BATCH_CELLS = 2**15
"""About how many responses are held in memory at once."""

GROUP = 4
"""Training sets in one draw of a tree's variance."""

claim = partial(Claim, rtol=RTOL, min_draws=FIRST_LOOK, max_draws=2**17)


def claims(settings: Bagging, rng: Generator) -> Calls:
    yield from _neighbour(settings)
    yield from _trees(settings, rng)
    yield from _indicator(settings)


def _without_bias(terms: Draw) -> Draw:
    """Draws of (variance, error), from those of (bias², variance, error)."""
    return draws.independent(lambda rng, count: terms(rng, count)[:, 1:])


def _neighbour(settings: Bagging) -> Calls:
    problem, at, n = settings.problem(settings.x), settings.at, settings.n
    bags = {f"members={size}": Bagged(NEAREST, size) for size in settings.sizes}
    for name, model in {"plain": NEAREST, **bags}.items():
        exact, draw = theory.decompose(problem, model, at), draws.terms(problem, model, at, 2)
        names = [f"neighbour/{name}/variance", f"neighbour/{name}/test-error"]
        yield claim(names, [exact.variance, exact.error], _without_bias(draw))
    endless, sizes = Bagged(NEAREST, math.inf), [*range(1, settings.members + 1), math.inf]
    terms = [theory.decompose(problem, Bagged(NEAREST, size), at) for size in sizes]
    curves = {"variance": [t.variance for t in terms], "test-error": [t.error for t in terms]}
    yield Measurement("neighbour", curves)

    # With no noise and each row's rank as its response, a member's prediction names its row.
    ranks = np.arange(float(n))
    ranked = Problem(lambda x: x, FixedDesign(ranks), Normal(sd=0))
    chosen = draws.members(ranked, NEAREST, [-1], 1)
    yield Claim(
        [f"neighbour/weight{rank}" for rank in range(1, len(RANKS) + 1)],
        theory.weights(endless, ranks, [-1])[0, : len(RANKS)],
        draws.independent(lambda rng, count: chosen(rng, count)[:, 0] == ranks[: len(RANKS)]),
        check=checks.check_probability,
        rtol=RTOL,
    )
    share = theory.chance_in_resample(n), draws.in_resample(n)
    yield Claim("in-resample", *share, rtol=0.005, min_draws=FIRST_LOOK)


def _members(settings: Bagging, y: Matrix, members: int, rng: Generator) -> Array:
    """(sets, members, points): the predictions of trees on resamples of each row of ``y``."""
    counts = trees.resample_counts(rng, settings.n, len(y) * members)
    copies = y.repeat(members, axis=0)
    found = trees.predict(settings.x, copies, counts, settings.depth, settings.at)
    return found.reshape(len(y), members, -1)


def _responses(problem: Problem, x: Vector, rng: Generator, sets: int) -> Matrix:
    """(sets, points): fresh responses at ``x``."""
    return responses(problem, x[None, :, None], rng, sets)[0].T


def _trees(settings: Bagging, rng: Generator) -> Calls:
    """The law ρv + (1 − ρ)v/B for the variance of a bag of B trees.

    No formula gives a tree's variance v, or the covariance ρv of two members. So the check sets two
    simulations against each other: whole bags, and the law fed with v and ρv from pairs of trees.
    """
    problem, x, sizes = settings.problem(settings.x), settings.x, settings.sizes[1:]

    def deviations(rng: Generator, count: int, members: int) -> Array:
        """Predictions less their mean over a group of training sets, with Bessel's correction.

        The mean products of these are unbiased for the trees' variances and covariances.
        """
        found = _members(settings, _responses(problem, x, rng, GROUP * count), members, rng)
        groups = found.reshape(count, GROUP, members, -1).swapaxes(1, 2)
        centred = groups - groups.mean(axis=2, keepdims=True)
        return centred.reshape(count, members, -1) * np.sqrt(GROUP / (GROUP - 1))

    def of_bags(rng: Generator, count: int) -> Matrix:
        """Each size's variance. The members are dealt into as many such bags as they fill."""
        made = deviations(rng, count, sizes[-1])
        dealt = (made[:, : sizes[-1] // m * m].reshape(count, -1, m, made.shape[2]) for m in sizes)
        return np.transpose([(bags.mean(axis=2) ** 2).mean(axis=(1, 2)) for bags in dealt])

    def of_pairs(rng: Generator, count: int) -> Matrix:
        """v and ρv."""
        one, other = deviations(rng, count, 2).swapaxes(0, 1)
        return np.c_[(one**2 + other**2).mean(axis=1) / 2, (one * other).mean(axis=1)]

    bags = in_batches(of_bags, BATCH_CELLS // (GROUP * settings.n * sizes[-1]))
    pairs = in_batches(of_pairs, BATCH_CELLS // (GROUP * settings.n * 2))
    # The law is linear in v and ρv, so its values at ρ = 0 and ρ = 1 give the factors of those two.
    law = [[theory.variance_of_average(1, rho, size) for size in sizes] for rho in (0, 1)]
    factors = np.array([law[0], np.subtract(law[1], law[0])])
    names = [f"trees/members={size}/variance" for size in sizes]
    by_law = draws.independent(lambda rng, count: pairs(rng, count) @ factors)
    yield claim(names, bags, by_law, check=checks.check_same_mean)
    yield Measurement("trees", _law_of_trees, settings, bags, pairs)
    yield Measurement("tree-errors", _tree_errors, settings)

    y = _responses(problem, x, rng, 32)
    y, counts = y - y.mean(), trees.resample_counts(rng, settings.n, len(y))
    ours = trees.predict(x, y, counts, settings.depth, settings.at)
    gap = np.abs(ours - _by_scikit_learn(settings, y, counts)).max()
    yield Identity("trees/gap-to-scikit-learn", 0, gap, scale=np.abs(y).max())


def _law_of_trees(settings: Bagging, bags: Draw, pairs: Draw, rng: Generator) -> dict[str, Any]:
    variance, shared = pairs(rng, 2 * SHOWN_DRAWS).mean(axis=0)
    rho, sizes = float(np.clip(shared / variance, 0, 1)), range(1, settings.members + 1)
    return {
        "variance": variance,
        "correlation": rho,
        "law": [theory.variance_of_average(variance, rho, size) for size in sizes],
        "bags": Estimate.mean_of(bags(rng, SHOWN_DRAWS)),
    }


def _tree_errors(settings: Bagging, rng: Generator) -> dict[str, Estimate]:
    """The test errors of one tree on all the rows and of the largest bag, on the same sets."""
    problem, x, at = settings.problem(settings.x), settings.x, settings.at

    def batch(rng: Generator, count: int) -> Matrix:
        y, fresh = (_responses(problem, points, rng, count) for points in (x, at))
        plain = trees.predict(x, y, np.ones(y.shape, int), settings.depth, at)
        bag = _members(settings, y, settings.members, rng).mean(axis=1)
        return np.transpose([((each - fresh) ** 2).mean(axis=1) for each in (plain, bag)])

    most = BATCH_CELLS // (settings.n * settings.members)
    plain, bag = in_batches(batch, most)(rng, 2 * SHOWN_DRAWS).T
    found = {"plain": plain, "bagged": bag, "gain": plain - bag}
    return {name: Estimate.mean_of(values) for name, values in found.items()}


def _by_scikit_learn(settings: Bagging, y: Matrix, counts: Indices) -> Matrix:
    from sklearn.tree import DecisionTreeRegressor  # Slow to import, and no worker needs it.

    # It rounds the inputs to single precision, so they are given as steps from the first.
    steps = np.arange(settings.n)
    x, at = steps[:, None], np.interp(settings.at, settings.x, steps)[:, None]
    tree, unit = DecisionTreeRegressor(max_depth=settings.depth, random_state=0), settings.noise_sd
    theirs = [tree.fit(x, row / unit, w).predict(at) for row, w in zip(y, counts, strict=True)]
    return unit * np.array(theirs)


def _indicator(settings: Bagging) -> Calls:
    """Bühlmann and Yu's indicator that the mean of n standard normals is at most shift/√n."""
    n, shifts = settings.n, np.array(SHIFTS)
    chance = ndtr(shifts)

    def plain(rng: Generator, count: int) -> Array:
        return rng.standard_normal((count, n)).mean(axis=1)[:, None] <= shifts / np.sqrt(n)

    def member(rng: Generator, count: int) -> Any:
        return _resampled_means(rng, count, n, 1)[:, 0] <= 0

    names = [f"indicator/shift={shift}/variance" for shift in SHIFTS]
    draw = in_batches(plain, BATCH_CELLS // n)
    yield claim(names, chance * (1 - chance), draw, check=checks.check_variance, max_draws=2**18)
    name, draw = "indicator/member-at-threshold", in_batches(member, 1024)
    yield Claim(name, 0.5, draw, check=checks.check_probability, rtol=RTOL)
    grid = np.linspace(-3, 3, 121)
    # In the limit an endless bag gives Φ(c − Z). Its mean is Φ(c/√2), and its mean square is the
    # chance that two normals of correlation ½ both lie below c/√2, which Owen's T gives.
    mean = ndtr(grid / np.sqrt(2))
    limit = mean * (1 - mean) - 2 * owens_t(grid / np.sqrt(2), 1 / np.sqrt(3))
    curves = {"shift": grid, "plain": ndtr(grid) * ndtr(-grid), "limit": limit}
    yield Measurement("indicator", curves)
    yield Measurement("bagged-indicator", _bagged_indicator, n, members=8)


def _resampled_means(rng: Generator, sets: int, n: int, members: int) -> Matrix:
    """(sets, members): the means of resamples of each set of n standard normals."""
    counts = trees.resample_counts(rng, n, sets * members).reshape(sets, members, n)
    return (counts * rng.standard_normal((sets, 1, n))).mean(axis=2)


def _bagged_indicator(n: int, members: int, rng: Generator) -> Estimate:
    """An endless bag's variance, which is the covariance of two members of one bag.

    The difference between the votes on two independent sets has mean 0 and twice that covariance.
    A draw is half its mean product over all pairs of distinct members.
    """

    def batch(rng: Generator, count: int) -> Matrix:
        votes = _resampled_means(rng, 2 * count, n, members)[..., None] <= SHIFTS / np.sqrt(n)
        gaps = votes[:count] - 1.0 * votes[count:]
        return (gaps.sum(axis=1) ** 2 - (gaps**2).sum(axis=1)) / (2 * members * (members - 1))

    return Estimate.mean_of(in_batches(batch, 256)(rng, 8 * SHOWN_DRAWS))


STUDY = wording.study("bagging", Bagging, claims, article)
