"""Fitting models to common random splits of one data set.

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
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bothways import runner
from bothways.analysis import jackknife
from bothways.analysis.jackknife import Influence, ResampledTerms
from bothways.analysis.observations import Learner, has_members, last_step
from bothways.analysis.units import Units
from bothways.runner import Stream
from bothways.sims.estimators import Refitter
from bothways.sims.subsets import SubsetFits
from bothways.spec import Model, UndeterminedFit, inputs
from bothways.spec.folds import require_renumberable
from bothways.spec.inputs import Array, Indices, Matrix

MIN_UNITS = 20
"""The jackknife's coverage was measured down to this many blocks, and no further."""

MAX_ROUNDS = 10_000

OVERLAPPING_REPEATS = 9
"""The repeats in a round of overlapping fits: three batches of three, which make 90 fits."""

BATCHED_SMOOTHER_ROWS = 300
"""Batched fits of local smoothers compare every pair of rows, which pays only on small data."""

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

    def rows_of(self, sets: Indices) -> list[Indices]:
        """The data's rows in each set of units, which is a line of ``sets``."""
        if len(self.rows) == self.edges[-1]:
            return list(self.rows[sets])
        sizes = np.diff(self.unit_starts)[sets]
        ends = sizes.cumsum().reshape(sizes.shape)
        places = np.arange(ends[-1, -1]) + (self.unit_starts[sets + 1] - ends).repeat(sizes.ravel())
        return np.split(self.rows[places], ends[:-1, -1])


@dataclass(frozen=True, eq=False)
class Repeats:
    """The splits of several repeats. Their fits are numbered repeat by repeat."""

    blocks: Blocks
    scheme: FoldScheme
    training: list[Indices]
    """The rows of each fit."""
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

        # The unit at each place on the circle. A fit may take only a part of its last block, so
        # each block is also rotated at random, which varies that part.
        turns = (rng.integers(units, size=(count, 1)) % widths - edges[:-1]).repeat(widths, axis=1)
        order = (turns + np.arange(units)) % widths.repeat(widths)
        order += edges[block_at].repeat(widths, axis=1)

        # Each fit takes the first units from the start of its fold on.
        cuts = np.arange(folds + 1) * len(widths) // folds
        starts = edges[cuts[:-1], None]
        taken = order.take((starts + np.arange(scheme.train)) % units, axis=1)
        training = blocks.rows_of(taken.reshape(-1, scheme.train))
        ahead = (edges[slot_of][:, None] - starts) % units
        shares = np.clip((scheme.train - ahead) / widths, 0, 1).reshape(-1, len(widths))

        fold_of = np.arange(folds).repeat(np.diff(cuts))[slot_of]
        predictors = (fold_of[:, None] + np.c_[list(scheme.offsets)]) % folds
        predictors += folds * np.arange(count)[:, None, None]
        return cls(blocks, scheme, training, shares, predictors.reshape(-1, len(widths)))


@dataclass(frozen=True, eq=False)
class ResamplingTask:
    """A model and its training sets. An error message starts with ``prefix``."""

    learner: Learner
    scheme: FoldScheme
    prefix: str = ""

    def influences(self, repeats: Repeats, rng: np.random.Generator) -> dict[str, Influence]:
        """Make the fits of one batch, and find each term with the blocks' effects on it."""
        data, scheme, blocks = self.learner.data, self.scheme, repeats.blocks
        try:
            predicted, members = self._predictions(repeats, rng)
        except ValueError as error:
            kind = UndeterminedFit if isinstance(error, UndeterminedFit) else ValueError
            raise kind(
                f"{self.prefix}{error}\nThe model must cope with random sets of {scheme.train:,} "
                f"of the {data.units:,} {data.unit_name}."
            ) from error
        losses = {"error": data.losses(predicted, blocks.rows)}
        if members is not None:
            losses["member_error"], losses["diversity"] = members
        with np.errstate(over="ignore", invalid="ignore"):
            found = {name: jackknife.of_loss(each, repeats) for name, each in losses.items()}
            if scheme.is_disjoint:
                found["variance"] = jackknife.of_variance(predicted, data.classes, repeats)
        if not all(np.isfinite(term.effects).all() for term in found.values()):
            raise UndeterminedFit(
                f"{self.prefix}The squared errors overflow: the model predicts far beyond its "
                "training rows, or y needs rescaling."
            )
        return found

    def _predictions(
        self, repeats: Repeats, rng: np.random.Generator
    ) -> tuple[NDArray[Any], Array | None]:
        """The held-out predictions, (repeats × offsets, rows), with the rows block by block.

        For an ensemble there are two more such arrays: its members' loss, and their diversity.
        """
        model, data, rows = self.learner.model, self.learner.data, repeats.blocks.rows
        fit_at = repeats.predictors.repeat(repeats.blocks.sizes, axis=1)
        if isinstance(model, Model) and not (model.local and data.rows > BATCHED_SMOOTHER_ROWS):
            everywhere = self._batched(repeats.training)
            return data.decided(everywhere.take(fit_at * data.rows + rows)), None
        predicted = np.empty(fit_at.shape, dtype=data.y.dtype)
        averages = isinstance(model, Refitter) and has_members(model.template)
        members = np.empty((2, *fit_at.shape)) if averages and self.scheme.is_disjoint else None
        for fit, train in enumerate(repeats.training):
            lines, places = np.nonzero(fit_at == fit)
            own = None if members is None else np.empty((2, len(places)))
            predicted[lines, places] = self.learner.predict(train, rows[places], rng, own)
            if members is not None:
                members[:, lines, places] = own
        return predicted, members

    @np.errstate(over="ignore", invalid="ignore")
    def _batched(self, training: list[Indices]) -> Matrix:
        """Each fit's predictions at every row. Training sets of one size are fitted at once."""
        sizes = np.array([len(rows) for rows in training])
        predicted = np.empty((len(training), self.learner.data.rows))
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            predicted[alike] = self._subset_fits.predict(np.array([training[fit] for fit in alike]))
        return predicted

    @cached_property
    def _subset_fits(self) -> SubsetFits:
        return SubsetFits(self.learner.model, self.learner.data.x, self.learner.data.response)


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

    def run_batch(item: tuple[int, ...]) -> tuple[dict[str, Influence], int]:
        task, batch = tasks[item[0]], item[1]
        # The name of this stream is arbitrary, but a seed's results depend on it.
        rng = stream.child("rings", batch).generator()
        drawn = Repeats.drawn(blocks, task.scheme, batches[batch], rng)
        return task.influences(drawn, rng), sum(map(len, drawn.training))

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
