"""One method in one condition, as a draw function for any check."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from bothways.experiments import measures
from bothways.experiments.conditions import at
from bothways.experiments.measures import MEASURES, Rows
from bothways.experiments.outputs import Key, Outputs
from bothways.experiments.replications import Job
from bothways.experiments.running import require_same_keys
from bothways.runner import Stream
from bothways.spec import inputs

MOST_TRIES = 1000
"""With ``failures="skip"``, a method that fails this many times for each draw is given up."""

PILOT = 500
"""The replications that show which outputs a method provides, if its first lacks one."""

_NO_MEAN = {
    "empirical_se": 'Check its square, with check_variance and draw("estimate", ...)',
    "rmse": 'Check its square, with draw("mse", ...)',
    "model_se": 'Square the draws of draw("se", ...), and check its square',
    "se_error": 'Check the variance of draw("estimate", ...), and the squares of draw("se", ...)',
    "bias_eliminated_coverage": 'Check "coverage", with the mean estimate as the truth',
    "relative_precision": 'Check the variance of each method\'s draw("estimate", ...)',
}


@dataclass(frozen=True, eq=False)
class Draws:
    """``draws(rng, n)`` runs n fresh replications of the job's one method."""

    job: Job
    layout: tuple[Key, ...]
    measure: str
    estimand: str | None
    level: float
    failures: Any

    horizon_draws: ClassVar[int] = 2**14
    """A replication is costly, so a check looks for rare events no further than this."""

    def __post_init__(self) -> None:
        outputs = self._pilot
        if self.measure in _NO_MEAN and self.measure not in outputs.values:
            raise ValueError(
                f"{self.measure} is not a mean over replications, so it has no draws. "
                f"{_NO_MEAN[self.measure]}."
            )
        if self.failures not in ("raise", "skip", True, False):
            inputs.real('failures (or else "raise" or "skip")', self.failures)
        if self.measure not in outputs.values:
            measures.having(self.measure, [outputs])
        needs_truth = self.measure in ("bias", "relative_bias", "mse", "coverage")
        if needs_truth and self.measure not in outputs.values and np.isnan(outputs.truth):
            raise ValueError(f"{self.measure} needs the true value. Give the experiment a truth.")

    def __call__(self, rng: Generator, n: int) -> Any:
        outputs = self._outputs(Stream.of(rng), n, self._pilot.values)
        if self.measure == "failure":
            return ~outputs.worked
        draws = self._terms(outputs)
        if len(draws) == n:
            return draws
        if self.failures == "raise":
            extra = outputs.is_extra(self.measure)
            what = f"has no {self.measure}" if extra else "failed"
            why = "" if extra else f" ({next(iter(outputs.errors))})"
            raise ValueError(
                f"{self._where} {what} in {n - len(draws):,} of {n:,} replications{why}. Say what "
                'the claim makes of those: failures="skip" leaves them out, as the run\'s table '
                "does, and a value, as in failures=False, stands for each of them."
            )
        if self.failures != "skip":
            binary = draws.dtype == bool and self.failures in (0, 1)
            filled = np.full(n, self.failures, dtype=bool if binary else float)
            filled[outputs.usable(self.measure)] = draws
            return filled
        tries = n
        while len(draws) < n:
            if tries > MOST_TRIES * (len(draws) + 1):
                raise ValueError(f"{self._where} worked in {len(draws):,} of {tries:,} tries.")
            more = min(n, (n - len(draws)) * tries // (len(draws) + 1) + 8)
            outputs = self._outputs(Stream.of(rng), more, self._pilot.values)
            draws = np.concatenate([draws, self._terms(outputs)])
            tries += more
        return draws[:n]

    @property
    def _where(self) -> str:
        return f"The method {self.job.methods[0].name!r}{at(self.job.condition.labels)}"

    def _terms(self, outputs: Outputs) -> Any:
        rows = Rows.of(outputs, self.measure, self.level)
        given = self.measure in outputs.values
        terms = rows[self.measure] if given else MEASURES[self.measure].terms(rows)
        if self.measure == "width" and np.isinf(terms).any():
            raise ValueError(
                f"{self._where} gives unbounded intervals, so their mean width is infinite. Check "
                'how often it does, with draw("unbounded", ...).'
            )
        return terms

    @cached_property
    def _pilot(self) -> Outputs:
        """It settles the outputs once, so that no fit's failure depends on the size of a call."""
        first = self._outputs(Stream(0), 1, [output for _, output in self.layout])
        return first if first.worked.all() else self._outputs(Stream(0), PILOT, ())

    def _outputs(self, seed: Stream, n: int, required: Collection[str]) -> Outputs:
        """With the ``required`` outputs, or else with those that these replications provide."""
        job = replace(self.job, seed=seed, most=min(max(n, 2), self.job.most))
        ((method, piece),) = job.run(0, n).items()
        for layout in piece.layouts:
            require_same_keys(self._where, self.layout, layout)
        keys = [key for key in self.layout if key[1] in required] or self.layout
        cells = piece.outputs(keys, job.truth, 0, method, required=bool(required))
        found = {each.estimand: each for each in cells}
        if self.estimand is None and len(found) == 1:
            return found.popitem()[1]
        if str(self.estimand) not in found:
            names = ", ".join(found)
            raise ValueError(
                f"Give estimand= as one of {names}."
                if names
                else f"{self._where} has one estimand."
            )
        return found[str(self.estimand)]
