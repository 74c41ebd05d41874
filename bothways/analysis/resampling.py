"""Fitting models to common random splits of one data set, and the intervals that result.

The units are dealt once into *blocks*, on which the jackknife works. A *repeat* then shuffles the
blocks onto a circle and cuts it into folds. Fit f is trained on the first units from fold f on,
and each fold is predicted by some of the fits that do not reach it.

The intervals rest on three things:

- No fit predicts a block of which it saw any part, and every row is tested equally often.
- The splits depend only on the seed, the units and the number of repeats. So all models and
  settings see the same ones, with any number of workers, and their differences are paired.
- A smaller training set is the start of a larger one, so differences between sizes are paired too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import stdtrit

from bothways import inputs, runner
from bothways.analysis.observations import Learner, Observations, has_members, last_step
from bothways.analysis.units import Units
from bothways.folds import require_renumberable
from bothways.inputs import Array, Indices, Matrix, Vector
from bothways.results import Estimate
from bothways.runner import Stream
from bothways.sims.estimators import Refitter
from bothways.sims.subsets import BlockFits, SubsetFits
from bothways.spec import Model, UndeterminedFit

MIN_UNITS = 20
"""The jackknife's coverage was measured down to this many blocks, and no further."""

MAX_ROUNDS = 10_000

OVERLAPPING_REPEATS = 9
"""The repeats in a round of overlapping fits: three batches of three, which make 90 fits."""

BATCHED_SMOOTHER_ROWS = 300
"""Batched fits of local smoothers compare every pair of rows, which pays only on small data."""

BATCHED_CURVE_ROWS = 5000
"""On more rows, curves that share no features are quicker one at a time, on sorted x."""

_ROWS_PER_BATCH = 2**16
"""Limits the repeats in a batch, and so the memory that its predictions take."""


class FoldScheme(NamedTuple):
    """Fold t of ``folds`` is predicted by the fits t + ``offsets``, each on ``train`` units."""

    train: int
    folds: int
    offsets: tuple[int, ...]

    @classmethod
    def disjoint(cls, train: int) -> Self:
        """Each fifth is predicted by two fits that share no unit, as the variance term needs."""
        return cls(train, 5, (1, 3))

    @classmethod
    def overlapping(cls, train: int, units: int) -> Self:
        """Each tenth is predicted by up to four fits, which may overlap and take nine tenths."""
        covered = -(-10 * train // units)  # The tenths that a fit reaches into, rounded up.
        return cls(train, 10, tuple(range(1, min(10 - covered, 4) + 1)))

    @property
    def is_disjoint(self) -> bool:
        return self.folds == 5


@dataclass(frozen=True, eq=False)
class Blocks:
    """The units in a random order, cut into blocks whose sizes differ by at most one."""

    rows: Indices
    """The data's rows, unit by unit."""
    unit_starts: Indices
    """(units + 1,): where in ``rows`` each unit starts."""
    edges: Indices
    """(blocks + 1,): the unit at which each block starts."""

    @classmethod
    def dealt(cls, data: Units, count: int, rng: np.random.Generator) -> Self:
        """Deal ``count`` blocks; or blocks of one unit each, if they could not all have two."""
        units = data.units
        count = count if units >= 2 * count else units
        places = rng.permutation(units)
        places = places if data.groups is None else places[data.groups]
        starts = np.r_[0, np.bincount(places).cumsum()]
        return cls(np.argsort(places, kind="stable"), starts, np.arange(count + 1) * units // count)

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows in each block."""
        return np.diff(self.unit_starts[self.edges])

    def rows_of(self, sets: Indices) -> Any:
        """The data's rows in each set of units, which is a line of ``sets``.

        The unit −1 only fills a line. It has no rows, or else the row −1.
        """
        if len(self.rows) == self.edges[-1]:
            return np.append(self.rows, -1)[sets]
        sizes = np.append(np.diff(self.unit_starts), 0)[sets]
        ends = sizes.cumsum().reshape(sizes.shape)
        places = np.arange(ends[-1, -1]) + (self.unit_starts[sets + 1] - ends).repeat(sizes.ravel())
        return np.split(self.rows[places], ends[:-1, -1])


@dataclass(frozen=True, eq=False)
class Repeats:
    """The splits of several repeats. Their fits are numbered repeat by repeat."""

    blocks: Blocks
    scheme: FoldScheme
    block_at: Indices
    """(repeats, blocks): the block in each slot of the circle."""
    turns: Indices
    """(repeats, 1): how far the units within every block are rotated. A fit may take only a part of
    its last block, and this varies that part."""
    starts: Indices
    """(folds, 1): the place on the circle at which each fold, and the fit from it on, starts."""
    shares: Matrix
    """(fits, blocks): how much of each block a fit is trained on."""
    predictors: Indices
    """(repeats × offsets, blocks): the fits that predict each block."""

    @classmethod
    def drawn(
        cls, blocks: Blocks, scheme: FoldScheme, count: int, rng: np.random.Generator
    ) -> Self:
        """Draw ``count`` repeats. What is drawn from ``rng`` does not depend on the scheme."""
        edges, units, folds = blocks.edges, blocks.edges[-1], scheme.folds
        widths = np.diff(edges)
        # The circle has a slot for each block. Blocks change places only with others of their
        # width, so the slots keep their edges and no cut between folds falls inside a block.
        by_width = np.argsort(widths + rng.random((count, len(widths))) / 2, axis=1)
        block_at = np.empty_like(by_width)
        block_at[:, np.argsort(widths, kind="stable")] = by_width
        slot_of = np.argsort(block_at, axis=1)

        turns = rng.integers(units, size=(count, 1))

        # Each fit takes the first units from the start of its fold on.
        cuts = np.arange(folds + 1) * len(widths) // folds
        starts = edges[cuts[:-1], None]
        ahead = (edges[slot_of][:, None] - starts) % units
        shares = np.clip((scheme.train - ahead) / widths, 0, 1).reshape(-1, len(widths))

        fold_of = np.arange(folds).repeat(np.diff(cuts))[slot_of]
        predictors = (fold_of[:, None] + np.c_[list(scheme.offsets)]) % folds
        predictors += folds * np.arange(count)[:, None, None]
        return cls(
            blocks, scheme, block_at, turns, starts, shares, predictors.reshape(-1, len(widths))
        )

    @cached_property
    def training(self) -> Sequence[Indices]:
        """The rows of each fit."""
        return self.blocks.rows_of(self._units(np.arange(self.scheme.train))[0])

    @cached_property
    def beyond_whole_blocks(self) -> Sequence[Indices]:
        """The rows that each fit takes from a block of which it takes only a part."""
        train, widest = self.scheme.train, np.diff(self.blocks.edges).max()
        units, blocks = self._units(np.arange(max(train - widest, 0), train))
        units[np.take_along_axis(self.shares, blocks, axis=1) == 1] = -1
        return self.blocks.rows_of(units[:, (units >= 0).any(axis=0).argmax() :])

    @property
    def training_rows(self) -> int:
        """The number of rows in all the training sets."""
        beyond = np.count_nonzero(np.concatenate(self.beyond_whole_blocks) >= 0)
        return int(np.sum((self.shares == 1) @ self.blocks.sizes) + beyond)

    def _units(self, steps: Indices) -> tuple[Indices, Indices]:
        """(fits, steps): the units so many steps into each training set, and their blocks."""
        edges = self.blocks.edges
        places = (self.starts + steps).ravel() % edges[-1]
        slots = np.searchsorted(edges, places, side="right") - 1
        blocks = self.block_at.take(slots, axis=1)
        units = edges[blocks] + (self.turns + (places - edges[slots])) % np.diff(edges)[slots]
        return units.reshape(-1, len(steps)), blocks.reshape(-1, len(steps))


# The interval: a jackknife over the blocks
#
# A term is a mean over splits. Deleting a block from the data would leave the splits that do not
# use it, and those have been fitted already. So the jackknife needs no further fit, and every fit
# is of the size that the term describes.
#
# An ``Influence`` must stay linear in the losses, so that two on the same splits subtract to that
# of their difference. Whatever is not linear happens last, in ``Influence.estimate``.
#
# The constants were chosen for the coverage that they give in ``evidence/decomposition``, and not
# derived. ``docs/intervals.md`` gives that coverage.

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
        below, above = (max(t, float(_hall_quantile(t, sign * skew))) for sign in (1, -1))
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


def _loss_influence(losses: Matrix, widths: Indices, repeats: Repeats) -> Influence:
    """The influence of a mean loss, from ``losses`` with a line for each repeat and offset.

    Each block has ``widths`` columns in turn. A block's effect in training is found by regression.
    It is the slope of the other blocks' losses on the share of it that their fits were trained on,
    times the share that an average fit was.
    """
    shares, sizes = repeats.shares, repeats.blocks.sizes
    totals = np.add.reduceat(losses, widths.cumsum() - widths, axis=1)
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


def _variance_influence(
    predicted: NDArray[Any], widths: Indices, classes: Any, repeats: Repeats
) -> Influence:
    """The influence of the variance term, from predictions laid out as the losses are.

    The term is half the loss between the two disjoint fits that predict a row. Few such pairs leave
    a given block out, so the share by which deleting it changes the term is read from all pairs.
    """
    sizes, lines = repeats.blocks.sizes, len(predicted)
    # apart[k, a, b] is half the loss between lines a and b, summed over the rows of block k.
    codes = predicted if classes is None else np.searchsorted(np.sort(classes), predicted)
    metric, per_row = ("sqeuclidean", 1) if classes is None else ("hamming", sizes[:, None, None])
    blocks = (codes[:, start:end] for start, end in pairwise([0, *widths.cumsum().tolist()]))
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


def _influence(totals: Matrix, trained: Vector, crossed: Matrix, repeats: Repeats) -> Influence:
    """Add the estimate and each block's effect as a test set, from the sums over each block."""
    sizes, count = repeats.blocks.sizes, len(repeats.turns)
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


def _hall_quantile(t: float, skew: float) -> float:
    """Student's quantile t, corrected for this skewness by the inverse of Hall's cubic (1992)."""
    shifted = t - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return float(3 * shifted / (root**2 + root + 1))


# The fits

_HeldOut: TypeAlias = tuple[NDArray[Any], dict[str, Matrix], Indices]
"""Predictions and each kind of loss, with a line for each repeat and offset; and how many columns
of theirs each block has in turn."""


class ResamplingTask(NamedTuple):
    """A model and its training sets. An error message starts with ``prefix``."""

    learner: Learner
    scheme: FoldScheme
    prefix: str = ""


@dataclass(frozen=True, eq=False)
class _Fits:
    """One task's fits, batch by batch, with the work that its batches share."""

    learner: Learner
    scheme: FoldScheme
    prefix: str
    blocks: Blocks

    def influences(self, repeats: Repeats, rng: np.random.Generator) -> dict[str, Influence]:
        """Make the fits of one batch, and find each term with the blocks' effects on it."""
        data = self.learner.data
        try:
            predicted, losses, widths = self._condensed(repeats) or self._row_by_row(repeats, rng)
        except ValueError as error:
            kind = UndeterminedFit if isinstance(error, UndeterminedFit) else ValueError
            raise kind(
                f"{self.prefix}{error}\nThe model must cope with random sets of "
                f"{self.scheme.train:,} of the {data.units:,} {data.unit_name}."
            ) from error
        with np.errstate(over="ignore", invalid="ignore"):
            found = {name: _loss_influence(own, widths, repeats) for name, own in losses.items()}
            if self.scheme.is_disjoint:
                found["variance"] = _variance_influence(predicted, widths, data.classes, repeats)
        if not all(np.isfinite(term.effects).all() for term in found.values()):
            raise UndeterminedFit(
                f"{self.prefix}The squared errors overflow: the model predicts far beyond its "
                "training rows, or y needs rescaling."
            )
        return found

    @np.errstate(over="ignore", invalid="ignore")
    def _condensed(self, repeats: Repeats) -> _HeldOut | None:
        """A linear model's predictions at the few rows that stand for each block, if they serve."""
        if (fits := self._block_fits) is None:
            return None
        if (found := fits.predict(repeats.shares == 1, repeats.beyond_whole_blocks)) is None:
            return None
        predicted = np.take_along_axis(found, repeats.predictors.repeat(fits.sizes, axis=1), axis=0)
        return predicted, {"error": np.square(predicted - fits.y)}, fits.sizes

    def _row_by_row(self, repeats: Repeats, rng: np.random.Generator) -> _HeldOut:
        """Any model's predictions at the data's own rows. An ensemble's members have losses too."""
        model, data, rows = self.learner.model, self.learner.data, self.blocks.rows
        fit_at, members = repeats.predictors.repeat(self.blocks.sizes, axis=1), {}
        if self._subset_fits:
            # Training sets of one size are fitted at once, and predict every row.
            sizes = np.array([len(own) for own in repeats.training])
            everywhere = np.empty((len(sizes), data.rows))
            for alike in (np.flatnonzero(sizes == size) for size in np.unique(sizes)):
                training = np.array([repeats.training[fit] for fit in alike.tolist()])
                everywhere[alike] = self._subset_fits.predict(training)
            predicted = data.decided(everywhere.take(fit_at * data.rows + rows))
        else:
            averages = isinstance(model, Refitter) and has_members(model.template)
            found: list[Matrix] | None = [] if averages and self.scheme.is_disjoint else None
            # The cells in the order of the fits that fill them. Small integers get a radix sort.
            order = np.argsort(fit_at.astype(np.int16), axis=None, kind="stable")
            tests = np.split(rows[order % len(rows)], np.bincount(fit_at.ravel()).cumsum()[:-1])
            curve = isinstance(model, Model) and model.one_feature
            trains = map(data.in_order, repeats.training) if curve else repeats.training
            sets, back = zip(trains, tests, strict=True), np.empty_like(fit_at)
            back.put(order, np.arange(len(order)))
            each = [self.learner.predict(train, test, rng, found) for train, test in sets]
            predicted = np.concatenate(each)[back]
            if found:
                members["member_error"], members["diversity"] = np.hstack(found)[:, back]
        return predicted, {"error": data.losses(predicted, rows)} | members, self.blocks.sizes

    @cached_property
    def _subset_fits(self) -> SubsetFits | None:
        model, data = self.learner.model, self.learner.data
        if not isinstance(model, Model) or (model.local and data.rows > BATCHED_SMOOTHER_ROWS):
            return None
        fits = SubsetFits(model, data.x, data.response)
        long_curve = model.one_feature and data.rows > BATCHED_CURVE_ROWS
        return None if self.learner.moved or (long_curve and not fits.whitened) else fits

    @cached_property
    def _block_fits(self) -> BlockFits | None:
        """Under squared loss, and if a block has on average more rows than a triangle."""
        whitened, data = self._subset_fits and self._subset_fits.whitened, self.learner.data
        sizes = self.blocks.sizes
        if not whitened or data.classes is not None or sizes.mean() < len(whitened.total):
            return None
        return BlockFits(whitened, np.split(self.blocks.rows, sizes.cumsum()[:-1]))


def resample(
    tasks: Sequence[ResamplingTask], repeats: int, stream: Stream, jobs: int | None
) -> list[ResampledTerms]:
    """Run each task on the same splits of the same rows, in batches that workers can share."""
    data = tasks[0].learner.data
    for task in tasks:
        require_renumberable(task.learner.model)
    if data.units < MIN_UNITS:
        raise ValueError(
            f"An interval needs at least {MIN_UNITS} {data.unit_name}, but there are {data.units}."
        )
    # From 20 to 60 blocks. More waste less of the data, but it takes more fits to tell their
    # effects apart. The rule was chosen by simulation.
    count = 10 * int(np.clip(round(0.7 * repeats ** (1 / 3)), 2, 6))
    blocks = Blocks.dealt(data, count, stream.child("blocks").generator())
    # Enough batches to share evenly among workers, each with repeats enough to compare.
    size = max(min(repeats // 16, 12, _ROWS_PER_BATCH // data.rows), 3)
    batches = [len(batch) for batch in np.array_split(range(repeats), repeats // size)]

    fits = [_Fits(*task, blocks) for task in tasks]

    def run_batch(item: tuple[int, ...]) -> tuple[dict[str, Influence], int]:
        task, batch = fits[item[0]], item[1]
        # The name of this stream is arbitrary, but a seed's results depend on it.
        rng = stream.child("rings", batch).generator()
        drawn = Repeats.drawn(blocks, task.scheme, batches[batch], rng)
        return task.influences(drawn, rng), drawn.training_rows

    items = list(np.ndindex(len(tasks), len(batches)))
    done = list(runner.run(run_batch, items, jobs=jobs, label="Fitting"))
    results = []
    for place, task in enumerate(tasks):
        found, rows = zip(*done[place * len(batches) : (place + 1) * len(batches)], strict=True)
        terms = {name: Influence.joined([each[name] for each in found]) for name in found[0]}
        results.append(ResampledTerms.of(terms, data, sum(rows), repeats * task.scheme.folds))
    return results


def training_units(train_size: Any, data: Units, *, disjoint: bool) -> int:
    """The rows, or the groups, in each training set: by default as many as there is room for."""
    most = 2 * data.units // 5 if disjoint else 9 * data.units // 10
    if train_size is None:
        return most
    if isinstance(train_size, Integral):
        count = inputs.whole("train_size", train_size, least=1)
        # The user counts rows, and did not ask for blocks.
        count = round(count * data.blocks / data.rows) if data.blocks else count
    else:
        share = inputs.real("train_size", train_size, above=0)
        if share >= 1:
            raise ValueError(f"train_size must be a whole number or a share below 1, not {share}.")
        count = int(round(share * data.units, 6))
    if not 1 <= count <= most:
        reason = (
            "two disjoint training sets and a test set have to fit. For the error alone, "
            "a learning curve goes up to 90%."
            if disjoint
            else "a tenth is kept for testing."
        )
        reason += f" A block has about {data.rows // data.units:,} rows." * bool(data.blocks)
        raise ValueError(
            f"train_size must come to between 1 and {most:,} of the {data.units:,} "
            f"{data.unit_name}, not {count:,}: {reason}"
        )
    return count


def rounds_for(rounds: int | None, *estimators: Any) -> int:
    """The rounds asked for, or else the default of the costliest model."""
    if rounds is None:
        return min(map(_default_rounds, estimators))
    return inputs.whole("rounds", rounds, least=1, most=MAX_ROUNDS)


def _default_rounds(estimator: Any) -> int:
    if isinstance(estimator, Model):
        return 20 if estimator.cheap else 4
    last = last_step(estimator)
    # These make many fits in one, and their predictions vary little from split to split.
    costly = hasattr(last, "n_estimators") or type(last).__name__.startswith("HistGradient")
    return 1 if costly else 4
