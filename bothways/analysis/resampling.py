"""Fitting models to common splits of one data set, in batches that workers can share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from bothways import runner
from bothways.analysis.held_out import Learner
from bothways.analysis.jackknife import influences
from bothways.analysis.observations import Observations
from bothways.analysis.rings import Blocks, Layout, Rings
from bothways.results.influences import Influence
from bothways.runner import Stream
from bothways.spec import Model, UndeterminedFit, inputs

MIN_UNITS = 20
MAX_ROUNDS = 10_000

_ROWS_PER_BATCH = 2**16


class Task(NamedTuple):
    """A model and its training sets. An error message starts with ``name``, if there is one."""

    learner: Learner
    layout: Layout
    name: str = ""


class Outcome(NamedTuple):
    terms: dict[str, Influence]
    train_size: int
    """The mean rows in a training set."""


@dataclass(frozen=True, eq=False)
class Resampler:
    """The splits, which depend only on the stream, the data's units and the number of rings."""

    blocks: Blocks
    batches: list[int]
    """The rings in each."""
    stream: Stream

    @classmethod
    def of(cls, data: Observations, rings: int, stream: Stream) -> Self:
        if data.units < MIN_UNITS:
            raise ValueError(
                f"An interval needs at least {MIN_UNITS} {data.unit_name}, but there are "
                f"{data.units}."
            )
        # More blocks waste less of the data, but it takes more fits to tell their effects apart.
        count = 10 * int(np.clip(round(0.7 * rings ** (1 / 3)), 2, 6))
        blocks = Blocks.dealt(data, count, stream.child("blocks").generator())
        # Enough batches to share evenly among workers, each with rings enough to compare.
        size = max(min(rings // 16, 12, _ROWS_PER_BATCH // len(data.y)), 3)
        return cls(blocks, list(map(len, np.array_split(range(rings), rings // size))), stream)

    def run(self, tasks: Sequence[Task], jobs: int | None) -> list[Outcome]:
        items = list(np.ndindex(len(tasks), len(self.batches)))
        done = runner.run(partial(self._batch, tasks), items, jobs=jobs, label="Fitting")
        terms: list[dict[str, Influence]] = [{} for _ in tasks]
        rows = np.zeros(len(tasks))
        for (task, batch), (found, size) in zip(items, done, strict=True):
            rows[task] += size * self.batches[batch] / sum(self.batches)
            for name, influence in found.items():
                terms[task][name] = terms[task][name].joined(influence) if batch else influence
        return [Outcome(found, round(size)) for found, size in zip(terms, rows, strict=True)]

    def _batch(
        self, tasks: Sequence[Task], item: tuple[int, ...]
    ) -> tuple[dict[str, Influence], float]:
        (learner, layout, name), batch = tasks[item[0]], item[1]
        data, rng = learner.data, self.stream.child("rings", batch).generator()
        rings = Rings.shuffled(self.blocks, layout, self.batches[batch], rng)
        start = f"{name}: " if name else ""
        try:
            held_out = learner.held_out(rings, rng)
        except ValueError as error:
            kind = UndeterminedFit if isinstance(error, UndeterminedFit) else ValueError
            raise kind(
                f"{start}{error}\nThe model must cope with random sets of {layout.train:,} of the "
                f"{data.units:,} {data.unit_name}."
            ) from error
        with np.errstate(over="ignore", invalid="ignore"):
            found = influences(held_out, data.y[self.blocks.rows], data.classes, rings)
        if not all(np.isfinite(term.effects).all() for term in found.values()):
            raise UndeterminedFit(
                f"{start}The squared errors overflow: the model predicts far beyond its training "
                "rows, or y needs rescaling."
            )
        return found, sum(map(len, rings.training)) / len(rings.training)


def training_units(train_size: Any, data: Observations, *, paired: bool) -> int:
    """The rows, or the groups, in each training set: by default as many as there is room for."""
    most = 2 * data.units // 5 if paired else 9 * data.units // 10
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
            if paired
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
    from bothways.analysis.members import last_step

    last = last_step(estimator)
    # These make many fits in one, and their predictions vary little from split to split.
    costly = hasattr(last, "n_estimators") or type(last).__name__.startswith("HistGradient")
    return 1 if costly else 4
