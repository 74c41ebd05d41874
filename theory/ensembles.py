"""Averages of fits: the identities of any ensemble, fits to fixed subsets, and bagging."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import spatial
from scipy.special import gammaln, xlog1py, xlogy

from bothways import inputs
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.spec import Bagged, Ensemble, FixedDesign, NearestNeighbors, Problem, UndeterminedFit
from bothways.theory.decomposition import NON_LINEAR, Predictions, smoother_predictions
from bothways.theory.kernel_smoothers import distance_unit, tie_margin
from bothways.theory.noise import NoiseCovariance, response_moments
from bothways.theory.numerics import blockwise
from bothways.theory.smoother import (
    SMOOTHERS,
    NoClosedForm,
    Predictor,
    Smoother,
    fitting,
    residual_without,
    smoother_of,
)


def ambiguity(member_predictions: Any) -> Any:
    """The members' mean squared spread about their average.

    For any y it equals their mean squared error less the squared error of their average (Krogh and
    Vedelsby 1995).

    Args:
        member_predictions: Shaped (members, points), or with further axes in front.

    Returns:
        The ambiguity, averaged over the points: a float, or an array over the further axes.

    Example:
        >>> import bothways as bw
        >>> float(bw.theory.ambiguity([[1, 0], [3, 4]]))
        2.5
    """
    predictions = inputs.finite("member_predictions", member_predictions)
    if predictions.ndim < 2 or predictions.size == 0:
        raise ValueError(
            f"member_predictions must have shape (members, points), not {predictions.shape}."
        )
    return predictions.var(axis=-2).mean(axis=-1)


def expected_ambiguity(variance: float, members: int) -> float:
    """The mean ambiguity B(1 − 1/m) of m independent members.

    Args:
        variance: B, the variance of one member's prediction.
        members: m, their number.

    Returns:
        What averaging them takes off the expected squared error.

    Example:
        >>> import bothways as bw
        >>> bw.theory.expected_ambiguity(2, members=4)
        1.5
    """
    members = inputs.whole("members", members, least=1)
    return inputs.real("variance", variance, least=0) * (1 - 1 / members)


def expected_ensemble_error(a: float, b: float, members: int) -> float:
    """The expected squared error A + B/m of the average of m independent members.

    Args:
        a: A, the error of an average of infinitely many members.
        b: B, the variance of one member's prediction, whose own error is then A + B.
        members: m, their number.

    Returns:
        The ensemble's expected error.

    Example:
        >>> import bothways as bw
        >>> bw.theory.expected_ensemble_error(5, 2, members=4)
        5.5
    """
    members = inputs.whole("members", members, least=1)
    return inputs.real("a", a, least=0) + inputs.real("b", b, least=0) / members


class EnsembleSmoother(Smoother):
    """The average of fits to fixed subsets of the rows. Its weights are the mean of theirs."""

    def __init__(self, model: Ensemble, x: Matrix) -> None:
        super().__init__(model, x)
        self._members = []
        for index, rows in enumerate(model.subsets):
            with fitting(f"In subset {index} of the ensemble"):
                self._members.append((rows, smoother_of(model.member, x[rows])))

    def weights(self, at: Matrix) -> Matrix:
        total = np.zeros((self.n, len(at)))
        for rows, member in self._members:
            # ``np.add.at`` is slow, and is needed only where a row is in the subset twice.
            if len(np.unique(rows)) == len(rows):
                total[rows] += member.weights(at).T
            else:
                np.add.at(total, rows, member.weights(at).T)
        return total.T / len(self._members)

    def predictor(self, y: Matrix) -> Predictor:
        predictors = [member.predictor(y[rows]) for rows, member in self._members]
        return lambda at: np.divide(sum(predict(at) for predict in predictors), len(predictors))

    @cached_property
    def leverage(self) -> Vector:
        leverages = np.concatenate([member.leverage for _, member in self._members])
        return np.bincount(self.model.subsets.ravel(), leverages, self.n) / len(self._members)

    def leave_one_out(self, y: Matrix) -> Matrix:
        """The row leaves every subset that holds it, with all its copies."""
        if any(len(np.unique(rows)) < 2 for rows, _ in self._members):
            raise UndeterminedFit("Leave-one-out needs 2 different rows in every subset.")
        total = np.zeros_like(y)
        for rows, member in self._members:
            copies, residuals = np.bincount(rows, minlength=self.n), np.empty_like(y)
            residuals[rows] = member.leave_one_out(y[rows])
            if (unused := copies == 0).any():
                residuals[unused] = y[unused] - member.predictor(y[rows])(self.x[unused])
            for row in np.flatnonzero(copies > 1).tolist():
                residuals[row] = residual_without(row, self.model.member, self.x, y, rows)
            total += residuals
        return total / len(self._members)

    def breakpoints(self) -> Vector:
        return np.concatenate([member.breakpoints() for _, member in self._members])


def chance_in_resample(n: int, size: int | None = None) -> float:
    """The chance 1 − (1 − 1/n)^size that a given row is in a bootstrap resample.

    Args:
        n: The number of rows.
        size: How many are drawn, with replacement; by default n.

    Returns:
        That chance, which is also the mean share of the rows in a resample. It tends to 1 − 1/e.

    Example:
        >>> from bothways import theory
        >>> round(theory.chance_in_resample(2), 6), round(theory.chance_in_resample(10**6), 3)
        (0.75, 0.632)
    """
    n = inputs.whole("n", n, least=1)
    size = inputs.whole("size", n if size is None else size, least=1)
    return float(-np.expm1(xlog1py(size, -1 / n)))


def variance_of_average(variance: float, correlation: float, members: int) -> float:
    """The variance ρv + (1 − ρ)v/B of the average of B equally correlated members.

    Args:
        variance: v, the variance of one member.
        correlation: ρ, the correlation of any two members.
        members: B, their number.

    Returns:
        The variance of their average, which falls to ρv as B grows.

    Example:
        >>> from bothways import theory
        >>> theory.variance_of_average(2, 0.5, 4)
        1.25
    """
    v = inputs.real("variance", variance, least=0)
    members = inputs.whole("members", members, least=1)
    least = -1 / max(members - 1, 1)
    if not least <= (rho := inputs.real("correlation", correlation)) <= 1:
        raise ValueError(
            f"The correlation of {members:,} members must lie from {least:g} to 1, not {rho:g}."
        )
    return rho * v + (1 - rho) * v / members


class BaggedNeighbor(Smoother):
    """The nearest neighbour, averaged over every resample. Tied rows share their weights.

    A resample of m draws from n rows misses the i − 1 nearest with chance (1 − (i − 1)/n)^m. So the
    i-th nearest is its nearest with chance (1 − (i − 1)/n)^m − (1 − i/n)^m, which is its weight.
    """

    def __init__(self, model: Bagged, x: Matrix) -> None:
        super().__init__(model, x)
        self._size = model.size or self.n
        self._unit = distance_unit(x)

    def weights(self, at: Matrix) -> Matrix:
        def of_block(part: Matrix) -> Matrix:
            closer, tied = self._ranks(part)
            return self._chance_nearest(closer, tied) / tied

        return blockwise(of_block, at, 16 * self.n)

    def breakpoints(self) -> Vector:
        """Where two rows change places in the order of distance.

        Rows over 36n/m ranks apart are left out. By then their weight is below exp(−36), about EPS.
        """
        ordered, reach = np.sort(self.x[:, 0]), min(self.n, 2 + 36 * self.n // self._size)
        sums = [ordered[:-gap] + ordered[gap:] for gap in range(1, reach)]
        return np.concatenate([np.empty(0), *sums]) / 2

    def resampling_variance(self, at: Matrix, truth: Vector, noise: NoiseCovariance) -> Vector:
        """The variance of one member given y, averaged over y: E member² − E (wᵀy)².

        A member is the mean of its j draws from the nearest set of tied rows that it holds. The
        expected square of that mean is 1/j times the set's mean square, plus 1 − 1/j times the
        square of the set's mean. The truth is first centred on the mean prediction, so that little
        cancels.
        """
        closer, tied = self._ranks(at)
        chance = self._chance_nearest(closer, tied)
        alone, several = chance.copy(), tied > 1
        pairs, which = np.unique([closer[several], tied[several]], axis=1, return_inverse=True)
        inverse_counts = np.array([self._mean_inverse_count(*pair) for pair in pairs.T])
        alone[several] = inverse_counts[which.ravel()]
        weights = chance / tied
        truths = truth - (weights @ truth)[:, None]
        if noise.correlation is None or not several.any():
            variances = noise.sd**2
        else:
            sigma = noise.times(np.eye(self.n))
            variances = np.array([np.sum(sigma, 1, where=c[:, None] == c) for c in closer])
        of_mean = (_tied_sums(closer, truths) ** 2 + _tied_sums(closer, variances)) / tied**2
        square = (alone * (truths**2 + noise.sd**2) + (chance - alone) * of_mean) / tied
        return np.maximum(square.sum(axis=1) - noise.variance(weights), 0)

    def _ranks(self, at: Matrix) -> tuple[Indices, Indices]:
        """For each point and row, how many rows are closer, and how many as close."""
        x, places = np.ldexp(self.x, -self._unit), np.arange(self.n)
        distances = spatial.distance.cdist(np.ldexp(at, -self._unit), x, "sqeuclidean")
        order, ordered = distances.argsort(axis=1), np.sort(distances, axis=1)
        margin = tie_margin(ordered[:, :-1], np.linalg.norm(np.abs(x).max(axis=0)))
        apart = np.pad(np.diff(ordered, axis=1) > margin, ((0, 0), (1, 0)))
        # In order of distance, the rows closer than one are those before its run of ties.
        first = np.maximum.accumulate(np.where(apart, places, 0), axis=1)
        closer = np.empty_like(order)
        np.put_along_axis(closer, order, first, axis=1)
        return closer, _tied_sums(closer, 1).astype(np.intp)

    def _chance_nearest(self, closer: Indices, tied: Indices) -> Matrix:
        """The chance that a resample misses all the closer rows, and holds one of the tied."""
        missed = (1 - np.arange(self.n + 1) / self.n) ** self._size
        return missed[closer] - missed[closer + tied]

    def _mean_inverse_count(self, closer: int, tied: int) -> float:
        """Σ over j ≥ 1 of 1/j times the chance of no closer row and j draws of the tied."""
        m, j = self._size, np.arange(1, self._size + 1)
        ways = gammaln(m + 1) - gammaln(j + 1) - gammaln(m - j + 1)
        logs = ways + j * np.log(tied / self.n) + xlogy(m - j, (self.n - closer - tied) / self.n)
        return float(np.sum(np.exp(logs) / j))


def _tied_sums(closer: Indices, values: Array | float) -> Matrix:
    """For each point and row, the sum of ``values`` over the rows with as many ``closer`` ones."""
    sets = closer + closer.shape[1] * np.arange(len(closer))[:, None]
    return np.bincount(sets.ravel(), np.broadcast_to(values, sets.shape).ravel())[sets]


def _finite_bag(problem: Problem, model: Any) -> Predictions:
    """B members have the mean of infinitely many, and 1/B of the variance among them as well."""
    if model.member != NearestNeighbors(1) or not isinstance(problem.design, FixedDesign):
        raise NoClosedForm(
            f"{model!r} has a closed form only with the member NearestNeighbors(1), on a "
            "FixedDesign; use sims.decompose."
        )
    smoother = BaggedNeighbor(model, inputs.as_matrix(problem.design.x))
    truth, noise = response_moments(problem, smoother.x)
    infinite_bag = smoother_predictions(smoother, truth, noise)

    def variance(at: Matrix) -> Vector:
        among = smoother.resampling_variance(at, truth, noise)
        return infinite_bag.variance(at) + among / model.members

    return replace(infinite_bag, variance=lambda at: blockwise(variance, at, 32 * smoother.n))


SMOOTHERS[Ensemble] = EnsembleSmoother
SMOOTHERS[Bagged] = BaggedNeighbor
NON_LINEAR[Bagged] = _finite_bag
