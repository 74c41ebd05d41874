"""Some of the conditions in few words, such as "n ≥ 50 where rho ≤ 0.5".

A *box* allows a run of values of each numeric factor, and any values of the others. What must stay
true: every condition that was tried, and that a box's words describe, is among those to be
described. The fewest boxes are a set-cover problem, so they are chosen greedily.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bothways.experiments.conditions import Label, Labels, factors_of, shown
from bothways.inputs import Flags

# These limits are chosen by what can be read in a sentence, and found in a moment.
MAX_BOXES = 6
MAX_LISTED = 6
SEEDS = 16


def is_ordered(labels: Sequence[Label]) -> bool:
    """Whether a factor's values are all numbers. NaN is none, as it has no place in their order."""
    return all(type(label) in (int, float) and label == label for label in labels)


def levels_of(conditions: Sequence[Labels]) -> dict[str, list[Label]]:
    """The values of each factor that varies, and numbers from the least up."""
    return {
        name: sorted(labels, key=float) if is_ordered(labels) else labels  # type: ignore[arg-type]
        for name, labels in factors_of(conditions).items()
        if labels[1:]
    }


def short_names(values: Sequence[Label]) -> list[str]:
    """A factor's values in words. Numbers have five digits, or as many as tell them apart."""
    names = [f"{each:.5g}" if isinstance(each, float) else shown(each) for each in values]
    return names if len(set(names)) == len(names) else list(map(shown, values))


def described(conditions: Sequence[Labels], chosen: Flags) -> str:
    """Words for the ``chosen`` conditions, which are some but not all. They start with "for"."""
    levels = levels_of(conditions)
    places = {name: {v: at for at, v in enumerate(values)} for name, values in levels.items()}
    ranks = np.array([[places[name][each.get(name)] for each in conditions] for name in levels])
    ordered = [is_ordered(values) for values in levels.values()]
    left, sizes = chosen.copy(), dict[str, int]()
    while left.any() and len(sizes) < MAX_BOXES:
        seeds = np.flatnonzero(left)[:: -(-left.sum() // SEEDS)]
        orders = [np.roll(range(len(levels)), -first) for first in range(len(levels))]
        boxes = (_grown(ranks, ordered, chosen, seed, order) for seed in seeds for order in orders)
        # Of the boxes that take in the most, the one that leaves most factors free is the plainest.
        box = max(boxes, key=lambda box: ((box.all(axis=0) & left).sum(), box.all(axis=1).sum()))
        inside = box.all(axis=0)
        first, *others = [
            _phrase(name, values, np.unique(rank[inside]))
            for (name, values), rank, allowed in zip(levels.items(), ranks, box, strict=True)
            if not allowed.all()
        ]
        sizes[f"for {first}" + f" where {' and '.join(others)}" * bool(others)] = inside.sum()
        left &= ~inside
    phrases = sorted(sizes, key=lambda phrase: -sizes[phrase])
    if more := left.sum():
        phrases.append(f"in {more:,} more condition{'s' * int(more > 1)}")
    return ", and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _grown(
    ranks: NDArray[np.intp], ordered: list[bool], chosen: Flags, seed: int, order: NDArray[np.intp]
) -> Flags:
    """The box that grows from one condition, along each factor in turn, as far as it may.

    It has a row for each factor, which says of each condition whether its value is allowed.
    """
    box = ranks == ranks[:, [seed]]
    for factor in order:
        rank, box[factor] = ranks[factor], True
        barred = rank[box.all(axis=0) & ~chosen]
        if ordered[factor]:
            below = barred[barred < rank[seed]].max(initial=-1)
            above = barred[barred > rank[seed]].min(initial=len(rank))
            box[factor] = (below < rank) & (rank < above)
        else:
            box[factor] = ~np.isin(rank, barred)
    return np.asarray(box)


def _phrase(name: str, values: list[Label], ranks: NDArray[np.intp]) -> str:
    """Words for the factor's ``values`` at these sorted ``ranks``."""
    names = short_names(values)
    low, high = names[ranks[0]], names[ranks[-1]]
    if len(ranks) == 1:
        return f"{name} = {low}"
    if not is_ordered(values):
        listed = ", ".join(names[rank] for rank in ranks[:MAX_LISTED])
        return f"{name} in {{{listed}{', …' * (len(ranks) > MAX_LISTED)}}}"
    if ranks[0] == 0:
        return f"{name} ≤ {high}"
    return f"{name} ≥ {low}" if ranks[-1] == len(values) - 1 else f"{low} ≤ {name} ≤ {high}"
