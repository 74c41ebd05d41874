"""What a user's ``folds`` means, for cross-validation on data and of a known problem alike.

Both go through ``parse_folds``, so one seed deals the same folds to each.
"""

import copy
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bothways import inputs
from bothways.inputs import Indices
from bothways.runner.streams import Stream
from bothways.spec.designs import Design, FixedDesign
from bothways.spec.models import Ensemble

MAX_CELLS = 25 * 10**6
"""The most folds times rows for a known problem, whose folds are all held in memory."""

_FORMS = "a count, 'loo', a scikit-learn splitter, or a list of test rows for each fold"

Split: TypeAlias = tuple[Indices | None, Indices]
"""A fold's training rows and its test rows. None stands for all the rows that are not tested."""


class Fold(NamedTuple):
    train: Indices
    test: Indices


def is_splitter(folds: Any) -> bool:
    return hasattr(folds, "get_n_splits")


def parse_folds(
    folds: Any, unit_of: Indices, stream: Stream, x: Any, y: Any, groups: Any
) -> Iterator[Split]:
    """The splits that a count, "loo" or a scikit-learn splitter stands for.

    ``unit_of`` numbers from 0 the sets of rows that a count or "loo" keeps whole. A splitter is
    given x, y and the user's ``groups`` instead.
    """
    if is_splitter(folds):
        return iter(_seeded(folds, stream.child("splitter").generator()).split(x, y, groups))
    units, loo = int(unit_of.max()) + 1, isinstance(folds, str) and folds == "loo"
    if not (loo or isinstance(folds, Integral)):
        raise ValueError(f"folds must be a count, 'loo' or a scikit-learn splitter, not {folds!r}.")
    # The user counts rows or groups, and may not know that copies make the units fewer.
    most, name = (len(unit_of), "rows") if groups is None else (units, "groups")
    count = inputs.whole(f"folds (for {most:,} {name})", most if loo else folds, least=2, most=most)
    order = np.arange(units) if loo else stream.child("folds").generator().permutation(units)
    return held_out(np.array_split(order, min(count, units)), unit_of)


def held_out(dealt: Iterable[Indices], unit_of: Indices) -> Iterator[Split]:
    """For each list of units, the split that tests their rows and trains on all the others."""
    by_unit, sizes = np.argsort(unit_of, kind="stable"), np.bincount(unit_of)
    ends = sizes.cumsum()
    for units in dealt:
        # Each unit's rows are a run of by_unit. These are the places of those runs, end to end.
        places = (ends[units] - sizes[units].cumsum()).repeat(sizes[units])
        yield None, by_unit[places + np.arange(len(places))]


def given_folds(design: Design, folds: Any, groups: Any, seed: int) -> list[Fold]:
    """The folds that ``cross_validate(..., folds, groups=groups, rng=seed)`` would take.

    Here they may also be listed, each by its test rows or by its training and its test rows.
    """
    rows, stream = design.n, Stream(inputs.whole("seed", seed, least=0))
    unit_of = np.arange(rows)
    if groups is not None:
        unit_of, _ = inputs.numbered("groups", groups, rows, sort=False)
    if isinstance(folds, str) or not isinstance(folds, Iterable):
        x = inputs.as_matrix(design.x) if isinstance(design, FixedDesign) else np.zeros((rows, 1))
        splits = parse_folds(folds, unit_of, stream, x, None, groups)
        folds = (np.sort(test) if train is None else (train, test) for train, test in splits)
    most = MAX_CELLS // rows
    listed = [_fold(each, rows) for each in islice(folds, most + 1)]
    if not 1 <= len(listed) <= most:
        raise ValueError(f"On {rows:,} rows there must be between 1 and {most:,} folds.")
    return listed


def require_renumberable(model: Any) -> None:
    """Refuse a model that cannot be fitted to a part of the rows."""
    if isinstance(model, Ensemble):
        raise TypeError(
            "An Ensemble names fixed rows, which a split would renumber; use Bagged or "
            "BaggingRegressor, or cross_validate's folds='loo' on data without groups or copies."
        )


def _seeded(splitter: Any, rng: np.random.Generator) -> Any:
    """A copy of a splitter, with a seed from ``rng`` wherever it or a part of it has none."""
    parts: dict[int, Any] = {}
    fresh = copy.deepcopy(splitter, parts)
    for part in parts.values():
        if getattr(part, "__dict__", {}).get("random_state", 0) is None:
            part.random_state = int(rng.integers(2**31))
    return fresh


def _fold(given: Any, rows: int) -> Fold:
    """One fold, from its test rows, or from a pair of its training and its test rows."""
    if isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[0]):
        train, test = (_positions(side, rows) for side in given)
    else:
        train = np.delete(np.arange(rows), test := _positions(given, rows))
    if not len(train) or np.isin(test, train).any():
        raise ValueError("Each fold must train on some rows, and test only on others.")
    return Fold(train, test)


def _positions(given: Any, rows: int) -> Indices:
    found = np.asarray(given)
    if found.ndim != 1 or found.dtype.kind not in "iu" or not len(found):
        raise ValueError(f"folds must be {_FORMS}, but one fold is {given!r}.")
    if found.min() < 0 or found.max() >= rows:
        raise ValueError(f"A fold names a row outside 0 to {rows - 1:,}.")
    return found.astype(np.intp)
