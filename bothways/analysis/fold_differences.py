"""The difference of two cross-validated errors, with an interval that allows for shared rows.

The folds' spread shows how the difference depends on the rows that were tested. It cannot show how
it depends on those that were trained on, since the folds share most of them. That part comes from
further fits, to random sets of at most 45% of the rows.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from bothways.analysis.held_out import Learner
from bothways.analysis.learning_curves import RINGS_PER_ROUND
from bothways.analysis.resampling import MIN_UNITS, Resampler, Task
from bothways.analysis.rings import Layout
from bothways.results import Estimate
from bothways.results.differences import Pairable
from bothways.results.validations import CrossValidation
from bothways.runner import Stream
from bothways.spec import UndeterminedFit
from bothways.spec.inputs import Indices, Vector


def fold_se(means: Vector, sizes: Indices, passes: float) -> float:
    """``passes`` is how often a row is tested. Testing it again brings no new data."""
    spread = sizes @ (means - sizes @ means / sizes.sum()) ** 2 / sizes.sum()
    return float(np.sqrt(spread / (len(means) / passes - 1)))


@dataclass(frozen=True, eq=False)
class FoldDifferences:
    """What a cross-validation keeps, so that a difference costs its fits only when asked for."""

    learners: dict[CrossValidation, Learner]
    """For each result, its model and its data in the form that is fitted."""
    sizes: Indices
    passes: float
    stream: Stream
    _refitted: dict[CrossValidation, Pairable] = field(default_factory=dict)

    def __call__(self, first: CrossValidation, second: CrossValidation) -> Estimate:
        data = self.learners[first].data
        layout = Layout.tenths(9 * data.units // 20, data.units)
        resampler = Resampler.of(data, RINGS_PER_ROUND, self.stream.child("difference"))
        for result in (first, second):
            if result not in self._refitted:
                # A copy of the learner, so that its factorisations are not kept.
                (outcome,) = resampler.run([Task(replace(self.learners[result]), layout)], None)
                self._refitted[result] = data.pairable(outcome.terms)
        one, other = self._refitted[first], self._refitted[second]
        gap = one.terms["error"] - other.terms["error"]
        whole, tested, trained = (
            influence.estimate()
            for influence in (gap, gap.borrowing(gap, 0), replace(gap, tested=0 * gap.tested))
        )
        added = max(whole.se**2 - tested.se**2, trained.se**2) ** 0.5

        value, (spread, reach) = first.mse - second.mse, self._over_folds(first, second)
        t_blocks = stdtrit(len(resampler.blocks) - 1, 0.975)
        half = max(float(np.hypot(reach, t_blocks * added)), one.least_gap(other))
        return Estimate(value, float(np.hypot(spread, added)), value - half, value + half)

    def interval(self, first: CrossValidation, second: CrossValidation) -> Estimate | None:
        """The difference, or None where the rows are too few to give it an interval."""
        with suppress(UndeterminedFit):
            return self(first, second) if self.learners[first].data.units >= MIN_UNITS else None
        return None

    def shows_worse(self, first: CrossValidation, second: CrossValidation) -> bool:
        """Whether the interval of the first's error less the second's lies above zero."""
        # The further fits only widen the folds' own interval, so they are often not needed.
        if first.mse - second.mse <= self._over_folds(first, second)[1]:
            return False
        return (gap := self.interval(first, second)) is not None and gap.low > 0

    def _over_folds(self, first: CrossValidation, second: CrossValidation) -> tuple[float, float]:
        """The standard error that the folds' spread gives, and the half-width of its interval."""
        spread = fold_se(first.fold_mse - second.fold_mse, self.sizes, self.passes)
        return spread, float(spread * stdtrit(max(len(self.sizes) / self.passes - 1, 1), 0.975))
