"""The interval of an estimate from random splits: a jackknife over the blocks of rows.

A term is a mean over splits. Deleting a block from the data would leave the splits that do not use
it, and those have been fitted already. So the jackknife needs no further fit, and every fit is of
the size that the term describes. ``resampling`` describes the blocks and the repeats.

An ``Influence`` must stay linear in the losses, so that two on the same splits subtract to that of
their difference. Whatever is not linear happens last, in ``Influence.estimate``.

The constants were chosen for the coverage that they give in ``evidence/decomposition``, and not
derived. ``docs/intervals.md`` gives that coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

from bothways.analysis.observations import Observations
from bothways.results import Estimate
from bothways.spec.inputs import Array, Matrix, Vector

if TYPE_CHECKING:
    from bothways.analysis.resampling import Repeats

LEAST_DATA_SHARE = 0.4
"""The noise of the splits is itself estimated, so this much of the jackknife is always kept."""

BEND_SHIFT, MOST_SHIFT = 2.8, 0.6
"""A curvature λ moves both ends by 1.96²λ, but ``crossed`` overstates λ by a factor from 1 to 2.
The most is in standard errors."""


@dataclass(frozen=True, eq=False)
class Influence:
    """One term's estimate, and how it depends on each block of the data."""

    by_repeat: Vector
    """The estimate from each repeat."""
    tested: Matrix
    """(batches, blocks): what each block adds to the estimate as a test set, in each batch."""
    trained: Matrix
    """The same, as a part of the training sets."""
    crossed: Matrix
    """(blocks, blocks): what training on one adds to the loss on another, summed over batches."""

    def __sub__(self, other: Self) -> "Influence":
        return Influence(*map(np.subtract, vars(self).values(), vars(other).values()))

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """The influence over several batches of splits of the same blocks."""
        *stacked, crossed = zip(*(vars(batch).values() for batch in batches), strict=True)
        by_repeat, tested, trained = map(np.concatenate, stacked)
        return cls(by_repeat, tested, trained, np.sum(crossed, axis=0))

    def borrowing(self, other: Self, share: float) -> "Influence":
        """The same, with a ``share`` of the other's effects of training in place of its own."""
        return replace(self, trained=share * other.trained, crossed=share * other.crossed)

    @property
    def effects(self) -> Matrix:
        """(batches, blocks): all that each block adds to the estimate."""
        return self.tested + self.trained

    def estimate(self, least_se: float = 0.0) -> Estimate:
        """The term, with an interval that allows for the luck of these data and of these splits."""
        batches, blocks = self.tested.shape
        value, (scale, effect, noise) = float(self.by_repeat.mean()), self._jackknife()
        if not scale:
            return Estimate.student(value, least_se, blocks - 1)
        # The variance has three parts: from the data, from the splits, and from curvature.
        jackknife = float(effect @ effect)
        data = max(jackknife - noise, LEAST_DATA_SHARE * jackknife)
        splits = float(np.var(self.by_repeat / scale, ddof=1)) / len(self.by_repeat)
        curvature = _centred(self.crossed / (batches * scale))
        variance = float(max(data + splits + _second_order(curvature), (least_se / scale) ** 2))
        se = scale * float(np.sqrt(variance))

        # A variance that a few blocks carry is poorly known, so Student's degrees of freedom are
        # Satterthwaite's: twice its square, over its own variance.
        unevenness = np.sum(np.square(effect**2 - jackknife / blocks))
        df = np.clip(2 * variance**2 / unevenness, 3, blocks - 1) if unevenness else blocks - 1
        t = float(stdtrit(df, 0.975))
        # It is lopsided too. Each end is the further of Student's and Hall's (1992).
        skew = np.sum(effect**3) * (data / (jackknife * variance)) ** 1.5 if jackknife else 0.0
        below, above = (max(t, float(_corrected(t, sign * skew))) for sign in (1, -1))
        # Along the effects the estimate bends, so the truth may lie further off on one side.
        bend = effect @ curvature @ effect / (jackknife * np.sqrt(variance)) if jackknife else 0.0
        shift = float(np.clip(BEND_SHIFT * bend, -MOST_SHIFT, MOST_SHIFT))
        return Estimate(value, se, value - (below - shift) * se, value + (above + shift) * se)

    @property
    def jackknife_se(self) -> float:
        """The standard error from the blocks' effects alone, without the noise of the splits."""
        scale, effect, noise = self._jackknife()
        return scale * float(np.sqrt(max(float(effect @ effect) - noise, 0.0)))

    def _jackknife(self) -> tuple[float, Vector, float]:
        """A scale; in that scale, the blocks' effects; and the noise in their sum of squares.

        That sum is the jackknife's variance. The batches are independent, so their spread measures
        how much of it comes from having drawn only so many splits.
        """
        batches, blocks = self.tested.shape
        effects = self.effects - self.effects.mean(axis=1, keepdims=True)
        # Fourth powers of the effects would overflow long before the losses do.
        scale = float(max(np.abs(effects).max(), np.ptp(self.by_repeat)))
        effects *= np.sqrt(blocks / (blocks - 1)) / (scale or 1)
        return scale, effects.mean(axis=0), float(effects.var(axis=0, ddof=1).sum() / batches)


@dataclass(frozen=True, eq=False)
class ResampledTerms:
    """One model's terms on some splits, in a form from which another's can be subtracted."""

    terms: dict[str, Influence]
    train_size: int
    """The mean number of rows in a training set."""
    fits: int
    rounding: float
    """How much of the error may be rounding in floating point."""
    unseen: float
    """Under zero-one loss, the chance that a mistake may have though no unit shows it; else 0."""

    @classmethod
    def of(cls, terms: dict[str, Influence], data: Observations, rows: int, fits: int) -> Self:
        """``rows`` counts the training rows of all the ``fits``."""
        if "variance" in terms:
            terms["bias2_plus_noise"] = terms["error"] - terms["variance"]
        if data.classes is not None:
            # The rule of three: no event in n trials bounds its chance by 3/n, at 95%.
            return cls(terms, round(rows / fits), fits, 0.0, 3 / data.units)
        # Predictions that are off by δ move a mean squared error e by up to about δ(δ + √e).
        delta, error = 1e-12 * float(np.abs(data.y).max()), float(terms["error"].by_repeat.mean())
        rounding = 1e-9 * error + delta * (delta + error**0.5)
        return cls(terms, round(rows / fits), fits, rounding, 0.0)

    def estimate(self, name: str) -> Estimate:
        """One term, with its interval kept to the values that the term can take."""
        term = self.terms[name].estimate()
        # Only the diversity of classifiers can truly be negative, but any estimate can be.
        signed = term.value < 0 or (name == "diversity" and self.unseen)
        low, high = term.low if signed else max(term.low, 0.0), term.high
        if term.value > 0 and not signed:
            # The spread grows with the term, so the upper end is also found on the log scale.
            reach = min(term.high - term.value, term.value - term.low)
            high = max(high, term.value + reach * min(1 + reach / term.value / 2, 2))
        if self.unseen:
            high = min(max(high, term.value + self.unseen), 1.0)
        return replace(term, low=low, high=high)

    def least_gap(self, other: Self) -> float:
        """The smallest difference from the other that can be told from none."""
        return max(self.unseen, self.rounding + other.rounding)

    def less(self, other: Self, least_se: float = 0) -> dict[str, Any]:
        """The Estimate of each term's difference. The other must have had the same splits."""
        least, terms = self.least_gap(other), {}
        for name in {"error", "variance", "bias2_plus_noise"} & self.terms.keys():
            term = (self.terms[name] - other.terms[name]).estimate(least_se)
            low, high = min(term.low, term.value - least), max(term.high, term.value + least)
            terms[name] = replace(term, low=low, high=high)
        return terms


def of_loss(losses: Matrix, repeats: "Repeats") -> Influence:
    """The influence of a mean loss, from ``losses`` shaped (repeats × offsets, rows).

    A block's effect in training is found by regression. It is the slope of the other blocks'
    losses on the share of it that their fits were trained on, times the share that an average fit
    was.
    """
    shares, sizes = repeats.shares, repeats.blocks.sizes
    totals = np.add.reduceat(losses, sizes.cumsum() - sizes, axis=1)
    # By fit and block: whether the fit predicts the block, and how far its loss is above the mean.
    cells = repeats.predictors, np.arange(len(sizes))
    tested, excess = np.zeros((2, *shares.shape))
    tested[cells], excess[cells] = 1, totals - totals.mean(axis=0)
    # The regression's sums of products and of squares. In both, a row is the block that is trained
    # on, and a column is the block that is tested.
    products = shares.T @ excess
    squares = (np.square(shares).T @ tested - np.square(shares.T @ tested) / len(totals)) * sizes
    share, spread = repeats.scheme.train / repeats.blocks.edges[-1], squares.sum(axis=1)
    trained = share * _ratio(products.sum(axis=1), spread)
    crossed = share * _ratio(products, spread.sum() / (len(sizes) - 1))
    return _influence(totals, trained, crossed, repeats)


def of_variance(predicted: NDArray[Any], classes: Any, repeats: "Repeats") -> Influence:
    """The influence of the variance term, from predictions shaped (repeats × 2, rows).

    The term is half the loss between the two disjoint fits that predict a row. Few such pairs leave
    a given block out, so the share by which deleting it changes the term is read from all pairs.
    """
    sizes, lines = repeats.blocks.sizes, len(predicted)
    # apart[k, a, b] is half the loss between lines a and b, summed over the rows of block k.
    codes = predicted if classes is None else np.searchsorted(np.sort(classes), predicted)
    metric, per_row = ("sqeuclidean", 1) if classes is None else ("hamming", sizes[:, None, None])
    blocks = np.split(codes, sizes.cumsum()[:-1], axis=1)
    apart = np.array([cdist(block, block, metric) for block in blocks]) * per_row / 2
    totals = apart[:, np.arange(0, lines, 2), np.arange(1, lines, 2)].T
    overall = apart.sum(axis=(1, 2)) / (lines * (lines - 1))
    # without[k, a, j] is 1 if the fit that predicts block k in line a saw nothing of block j.
    without = (repeats.shares == 0).astype(float)[repeats.predictors.T]
    counts = np.ones(lines) @ without
    pairs = counts * (counts - 1)
    sums = np.einsum("kaj,kaj->kj", apart @ without, without)
    # How the mean over pairs changes when only the fits without block j are kept.
    change = _ratio(sums - pairs * overall[:, None], pairs).sum(axis=0)
    trained = -_ratio(change, overall.sum()) * totals.mean(axis=0).sum() / sizes.sum()
    return _influence(totals, trained, np.zeros((len(sizes), len(sizes))), repeats)


def _influence(totals: Matrix, trained: Vector, crossed: Matrix, repeats: "Repeats") -> Influence:
    """Add the estimate and each block's effect as a test set, from the sums over each block."""
    sizes, count = repeats.blocks.sizes, len(repeats.training) // repeats.scheme.folds
    by_repeat = totals.sum(axis=1).reshape(count, -1).mean(axis=1) / sizes.sum()
    tested = (totals.mean(axis=0) - by_repeat.mean() * sizes) / sizes.sum()
    return Influence(by_repeat, tested[None], trained[None], crossed)


def _ratio(top: Array, bottom: Any) -> Array:
    """``top / bottom``, and zero where the splits did not vary and so show nothing."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-9 * np.max(bottom))


def _centred(crossed: Matrix) -> Matrix:
    """The symmetric part, without what each block does alone."""
    centred = crossed - crossed.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return (centred + centred.T) / 2


def _second_order(curvature: Matrix) -> float:
    """The variance that the jackknife misses where it happens to sit at a turning point.

    If two models differ by one coefficient, their difference is about quadratic in it. Data that
    put the coefficient near zero then show no slope, though other data would move it. The term
    λ(Z² − 1) has variance 2λ². Many small ones act like a slope, which the jackknife does see, so
    λ² counts only beyond the largest that a random matrix of this norm would have.
    """
    squares = np.linalg.eigvalsh(curvature) ** 2
    return 2 * max(float(squares.max() - 4 * squares.mean()), 0)


def _corrected(t: float, skew: float) -> float:
    """Hall's quantile of a studentised mean with this skewness."""
    shifted = t - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return float(3 * shifted / (root**2 + root + 1))
