"""The one loop: draw, look, and draw as many again until the claim is shown or disproved."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import numpy as np

from bothways.checks import budgets, verdicts
from bothways.checks.horizons import Search
from bothways.checks.independence import Guard
from bothways.checks.quantity import Quantity
from bothways.checks.sampling import Sample
from bothways.checks.schedules import FALSE_REFUTATION, FALSE_VERIFICATION
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.runner.contexts import holding
from bothways.spec.inputs import Flags

_patience: ContextVar[int | None] = ContextVar("patience", default=None)


def hurried(draws: int | None) -> AbstractContextManager[Any]:
    """Within the block, checks seek only refutations that ``draws`` show, as a failure is known.

    The looks stay as they are, so such a refutation is the one that an unhurried check gives.
    """
    return holding(_patience, draws)


def judge(
    quantity: Quantity[Any], rng: Seed, *, jobs: int | None = None, label: str | None = None
) -> Check:
    """The verdict on any quantity's claim."""
    target, looks, patience = quantity.target, quantity.schedule.looks, _patience.get()
    stream, guard = Stream.of(rng), Guard(quantity.where)
    sample, fresh, further = (
        Sample(quantity, stream.child(name), guard, jobs, label)
        for name in ("draws", "confirmation", "scout")
    )
    search = Search(sample, fresh, further)
    refuted: dict[int, Check] = {}
    undecided = np.ones(target.size, dtype=bool)
    for look in looks:
        sample.extend(look)
        last = look == looks[-1] or sample.inert or look >= (patience or looks[-1])
        refuting = _refutes(sample, fresh, undecided)
        vetoed = search.vetoes(refuting, verifying=False)
        # Draws that look dependent, though not yet beyond doubt, get another look before a verdict.
        postponed = guard.suspicious and not last
        if not postponed and (indices := np.flatnonzero(refuting & ~vetoed).tolist()):
            refuted |= verdicts.refuted(search, indices)
            undecided[indices] = False
        # Verified is judged anew at each look, so a late rare event can still withdraw it.
        interval = sample.interval(FALSE_VERIFICATION)
        verified = undecided & target.holds(interval)
        wanting = undecided & ~verified
        if refuted:
            # The verdict is known; the others get only the draws that right formulas would need.
            needed = budgets.budget(quantity, sample.summary)
            wanting &= (look < needed) & (needed <= looks[-1]) & quantity.exhaustive
        if (last or not wanting.any()) and not patience:
            doubted = search.vetoes(verified, verifying=True)
            vetoed, wanting = vetoed | doubted, wanting | doubted & (not refuted)
        if last or not (wanting.any() or (guard.suspicious and not refuted)):
            break
    search.advise()
    low, high = np.where(vetoed, -np.inf, interval[0]), np.where(vetoed, np.inf, interval[1])
    return verdicts.final(search, (low, high), refuted)


def _refutes(sample: Sample, fresh: Sample, undecided: Flags) -> Flags:
    """Where both streams put the quantity beyond the same end of the tolerance."""
    quantity = sample.quantity
    risk = FALSE_REFUTATION / quantity.target.size
    side = quantity.target.side(sample.interval(risk)) * undecided
    certain = quantity.certain(sample.summary) & undecided
    if not side[~certain].any():
        return certain
    for look in quantity.schedule.looks:
        fresh.extend(min(look, sample.count))
    return certain | (side * quantity.target.side(fresh.interval(risk)) > 0)
