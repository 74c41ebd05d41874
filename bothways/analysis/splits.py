"""The folds of a cross-validation. Each unit, such as a group, falls in one fold whole."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from bothways.analysis.observations import Observations, Units
from bothways.runner import Stream
from bothways.sims.estimators import seeded
from bothways.sims.folds import Splits
from bothways.sims.models import WORK_CELLS
from bothways.spec import inputs
from bothways.spec.folds import deal
from bothways.spec.inputs import Indices

FOLDS_AT_ONCE = 256


def is_splitter(folds: Any) -> bool:
    return hasattr(folds, "get_n_splits")


def splits(folds: Any, data: Observations, groups: Any, stream: Stream) -> Iterator[Splits]:
    """For a count or a splitter, a batch at a time, so that many take no more memory than a few."""
    if isinstance(folds, Integral):
        most = data.units if data.grouped else len(data.y)
        name = f"folds (for {most:,} {'groups' if data.grouped else 'rows'})"
        count = min(inputs.whole(name, folds, least=2, most=most), data.units)
        return held_out(deal(data.units, count, stream), data)
    if not is_splitter(folds):
        raise ValueError(f"folds must be a count, 'loo' or a scikit-learn splitter, not {folds!r}.")
    if (data.grouped and data.copies) or isinstance(groups, Units):
        groups = data.groups if data.grouped else None
    splitter = seeded(folds, stream.child("splitter").generator())
    return _batched(splitter.split(data.x, data.y, groups), data)


def held_out(dealt: list[Indices], data: Observations) -> Iterator[Splits]:
    """Each list of units against all the others."""
    if data.groups is not None:
        rows = np.split(np.argsort(data.groups, kind="stable"), np.bincount(data.groups).cumsum())
        dealt = [np.concatenate([rows[unit] for unit in units.tolist()]) for units in dealt]
    for start in range(0, len(dealt), FOLDS_AT_ONCE):
        yield Splits(len(data.y), dealt[start : start + FOLDS_AT_ONCE])


def _batched(pairs: Iterable[tuple[Indices, Indices]], data: Observations) -> Iterator[Splits]:
    """A splitter knows nothing of copies, so they all go where it sends one of them."""
    rows = len(data.y)
    leaders = None if data.originals is None else _leaders(data.originals)
    trains: list[Indices] = []
    tests: list[Indices] = []
    for pair in pairs:
        train, test = (
            side
            if leaders is None
            else np.arange(rows).repeat(np.bincount(side, None, rows)[leaders])
            for side in pair
        )
        if len(tests) == FOLDS_AT_ONCE or len(tests) * rows > WORK_CELLS:
            yield Splits(rows, tests, trains)
            tests, trains = [], []
        if len(train) and len(test):
            tests.append(test)
            trains.append(train)
    if tests:
        yield Splits(rows, tests, trains)


def _leaders(originals: Indices) -> Indices:
    """For each row, one of its set of copies. The first would put a stacked table in one fold."""
    # A seeded splitter must give one result without ``rng``.
    order = np.random.default_rng(0).permutation(len(originals))
    return order[np.unique(originals[order], return_index=True)[1]][originals]
