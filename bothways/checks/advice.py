"""Why a quantity is undecided, and a way out that works."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bothways.checks import budgets
from bothways.checks.sampling import Sample
from bothways.checks.schedules import DRAWS_LIMIT
from bothways.results import Check
from bothways.spec.inputs import Flags, Vector

ADVISED = 20
"""How many of a check's quantities are told a tolerance that would do, which takes a search."""


@dataclass
class Adviser:
    """Reads the deciding ``sample``, and the ``others`` that may have stood in its way."""

    sample: Sample
    others: Sequence[Sample]
    any_refuted: bool
    _advised: int = 0

    def why(self, index: int, part: Check) -> str:
        sample, quantity = self.sample, self.sample.quantity
        if sample.inert:
            return (
                "The draws never varied, and took nothing from rng. If the quantity is constant, "
                "compare it with check_identity."
            )
        if sample.guard.replaying:
            return "Every call returned the same numbers. Take all randomness from rng."
        if sample.count < quantity.schedule.looks[-1]:
            cause = "another quantity was refuted" if self.any_refuted else "the test had failed"
            return f"The draws stopped early, because {cause}."
        if obstacle := quantity.obstacle(self._pooled, index):
            # A quantity far outside takes fewer draws to refute than a right one would to verify.
            draws = self._settling if self._far[index] else self._budget
            return " ".join(obstacle).replace("{remedy}", self._remedy(index, draws, "may"))
        if part.high < part.least - part.tolerance or part.low > part.most + part.tolerance:
            return (
                f"The {quantity.noun} seems to lie outside the tolerance, but a refutation takes a "
                f"wider interval, on two streams: {self._remedy(index, self._settling, 'may')}."
            )
        if not quantity.compatible(sample.summary, index, part):
            return (
                f"The {quantity.noun} differs from what was expected, but these draws cannot tell "
                f"whether by more than the tolerance: {self._remedy(index, self._settling, 'may')}."
            )
        wider = self._wider(index)
        if part.relation != "near" and part.tolerance == 0:
            way = f" If it does, {wider} would do." if wider else ""
            return (
                f"The {quantity.noun} may equal the bound, and then no number of draws can verify "
                f"it without a tolerance.{way}"
            )
        way = f" A tolerance of {wider} needs no more draws." if wider else ""
        remedy = self._remedy(index, self._budget, "should")
        return f"The draws are too few for this tolerance: {remedy}.{way}"

    def _remedy(self, index: int, draws: Vector, verb: str) -> str:
        if (needed := max(2 * self.sample.count, draws[index])) > DRAWS_LIMIT:
            return f"no budget up to the limit of 2**{DRAWS_LIMIT.bit_length() - 1} would settle it"
        return f"max_draws=2**{math.ceil(math.log2(needed))} {verb} settle it"

    def _wider(self, index: int) -> str:
        self._advised += 1
        quantity = self.sample.quantity
        size = self._advised <= ADVISED and budgets.affordable(quantity, self._pooled, index)
        return quantity.tolerance_of(size) if size else ""

    @cached_property
    def _pooled(self) -> Any:
        """The deciding summary, or that of all the streams if another met what it did not."""
        quantity, summary = self.sample.quantity, self.sample.summary
        for other in self.others:
            doubting = other.count and not quantity.proven(summary)
            if doubting and quantity.disputed(self.sample.summary, other.summary)[0].any():
                summary = summary + other.summary
        return summary

    @cached_property
    def _far(self) -> Flags:
        target, found = self.sample.quantity.target, self.sample.quantity.estimate(self._pooled)
        with np.errstate(invalid="ignore"):
            return target.side((found.value - 4 * found.se, found.value + 4 * found.se)) != 0

    @cached_property
    def _budget(self) -> Vector:
        return budgets.budget(self.sample.quantity, self._pooled)

    @cached_property
    def _settling(self) -> Vector:
        return budgets.to_settle(self.sample.quantity, self._pooled)
