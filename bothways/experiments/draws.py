"""One measure of one method as a draw function, so that any check can give it a verdict."""

import math
import threading
import weakref
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs, runner
from bothways.checks.draws import Traits
from bothways.checks.sources import longest_call
from bothways.experiments.dry_run import FIRST_TRIES
from bothways.experiments.measures import MEASURES, Rows, checked_level, require_measure
from bothways.experiments.outputs import OPTIONAL, TRUTH, Chunk, KeySet, Outputs, require_same_keys
from bothways.experiments.replications import Replicator, faults_in, with_truths
from bothways.experiments.running import PILOT, RunInProgress
from bothways.experiments.solving import of_estimand
from bothways.runner import Stream

HORIZON_DRAWS = 2**14
"""A replication is costly, so a check looks for rare events no further than this."""

MAX_TRIES_FOR_A_DRAW = 1000
"""With ``failures="skip"``, a method that fails this many times for each draw is given up."""

MAX_TRIES_FOR_KEYS = 10_000
"""A method that works once in 1,000 replications is missed in this many with a chance of e⁻¹⁰."""

SAY_WHAT_OF_FAILURES = (
    'Say what the claim makes of those: failures="skip" leaves them out, as the run\'s table does, '
    "and a value, as in failures=False, stands for each of them."
)

NOT_MEANS = {
    "empirical_se": 'Check its square, with check_variance and draw("bias", ...)',
    "rmse": 'Check its square, with draw("mse", ...)',
    "median_bias": 'Check the 0.5-quantile of draw("bias", ...), with check_quantile',
    "median_absolute_error": 'Give check_quantile the absolute values of draw("bias", ...)',
    "model_se": 'Square the draws of draw("se", ...), and check its square',
    "se_error": 'Check the variance of draw("bias", ...), and the squares of draw("se", ...)',
    "bias_eliminated_coverage": 'Check "coverage", with the mean estimate as the truth',
    "relative_precision": 'Check the variance of each method\'s draw("bias", ...)',
}
"""The measures that cannot be drawn, each with what to do in its place."""

_pools: "weakref.WeakKeyDictionary[MeasureDraws, dict[int, runner.Pool]]" = (
    weakref.WeakKeyDictionary()
)
"""For each draw function with a timeout, the worker of each thread that calls it. A check makes
many short calls, so a worker lasts as long as its function. Here it is never pickled."""


@dataclass(frozen=True, eq=False)
class MeasureDraws:
    """What ``Experiment.draw`` returns. A call runs n fresh replications of one method.

    A check needs draws that are independent and have one law, however many it asks for at a time.
    So they come from the call's ``rng`` alone, and what counts as a failed fit is settled first.
    """

    replicator: Replicator
    known_keys: KeySet | None
    timeout: float
    measure: str
    estimand: str | int | None
    level: float
    failures: Any

    @property
    def traits(self) -> Traits:
        """Single replications are independent, as each is a call with random numbers of its own.

        Those of a batch come from one call of the user's, and so are left to the check's guard.
        The batches keep to the ``longest_call``, so what follows the fits is done once for many.
        """
        return Traits(HORIZON_DRAWS, independent=not self.replicator.batched, splits_calls=True)

    def __post_init__(self) -> None:
        checked_level(self.level)
        if self.failures not in ("raise", "skip", True, False):
            inputs.real('failures (or else "raise" or "skip")', self.failures)
        name, given = self.measure, self._pilot.values.keys()
        if name in given or (name == OPTIONAL and given >= {"low", "high"}):
            return
        if name in NOT_MEANS:
            raise ValueError(
                f"{name} is not a mean over replications, so it has no draws. {NOT_MEANS[name]}."
            )
        require_measure(name, [self._pilot])

    def __call__(self, rng: Generator, n: int) -> Any:
        outputs, draws = self._drawn(rng, n)
        if len(draws) < n and self.failures == "raise":
            extra = outputs.is_extra(self.measure)
            what = f"has no {self.measure}" if extra else "failed"
            why = "" if extra else f" ({next(iter(outputs.errors))})"
            raise ValueError(
                f"{self._who} {what} in {n - len(draws):,} of {n:,} replications{why}. "
                + SAY_WHAT_OF_FAILURES
            )
        if len(draws) < n and self.failures != "skip":
            binary = draws.dtype == bool and self.failures in (0, 1)
            filled = np.full(n, self.failures, dtype=bool if binary else float)
            filled[outputs.usable(self.measure)] = draws
            return filled
        tries = n
        while len(draws) < n:
            if tries > MAX_TRIES_FOR_A_DRAW * (len(draws) + 1):
                raise ValueError(f"{self._who} worked in {len(draws):,} of {tries:,} tries.")
            # A few more than should give the rest, at the rate at which fits have worked so far.
            more = min(n, (n - len(draws)) * tries // (len(draws) + 1) + 8)
            draws, tries = np.concatenate([draws, self._drawn(rng, more)[1]]), tries + more
        return draws[:n]

    @property
    def _who(self) -> str:
        return f"The method {self.replicator.methods[0].name!r}{self.replicator.where}"

    def _drawn(self, rng: Generator, n: int) -> tuple[Outputs, Any]:
        """The outputs of n replications, and the measure's term for each that is usable."""
        outputs = self._outputs(Stream.of(rng), n, self._pilot.values)
        rows = Rows.of(outputs, self.measure, self.level)
        if self.measure == OPTIONAL:
            return outputs, rows.outside
        if self.measure in outputs.values:
            return outputs, rows[self.measure]
        require_measure(self.measure, [outputs])  # The pilot may not show that a truth reaches 0.
        terms = MEASURES[self.measure].terms(rows)
        if self.measure == "width" and np.isinf(terms).any():
            raise ValueError(
                f"{self._who} gives unbounded intervals, so their mean width is infinite. Check "
                'how often it does, with draw("unbounded", ...).'
            )
        return outputs, terms

    @cached_property
    def keys(self) -> KeySet:
        """The method's, though it may seldom work; or its failures', if it is never seen to."""
        if self.known_keys:
            return self.known_keys
        step = max(self.replicator.batch_size, FIRST_TRIES)
        for start in range(0, MAX_TRIES_FOR_KEYS, step):
            if (chunk := self._chunk(Stream(0).child(start), step)).key_sets:
                return chunk.key_sets[0]
        return tuple(key for key in chunk.columns if key[1] != TRUTH)

    def _chunk(self, seed: Stream, n: int) -> Chunk:
        """The raw results of n replications. No batch is larger than it need be."""
        longest = longest_call.get()
        size = min(max(min(n, longest), 2), self.replicator.max_batch)
        replicator = replace(self.replicator, seed=seed, max_batch=size)
        # The least batch is two, so where a call may have one draw, every other is left out.
        rows = range(0, 2 * n, 2) if replicator.batched and longest == 1 else range(n)
        if self.timeout == math.inf:
            return with_truths(
                replicator.run(np.arange(0, rows.stop, rows.step)), replicator.methods[0].name
            )
        pools, thread = _pools.setdefault(self, {}), threading.get_ident()
        if thread not in pools:
            pools[thread] = runner.Pool(1, [__name__], self.timeout)
            weakref.finalize(self, pools[thread].close)
        with pools[thread].serving():
            # Each fit that hangs costs a timeout, so where one is an error they go a few at a time.
            work, done = RunInProgress([replicator], 1), 0
            while done < len(rows):
                done = 8 * done + 1 if self.failures == "raise" else len(rows)
                work.extend([rows[:done]])
                chunk = with_truths(work.whole_chunks(0), replicator.methods[0].name)
                if self.failures == "raise" and (faults := faults_in(chunk)):
                    raise ValueError(f"{self._who} failed ({faults[0]}). {SAY_WHAT_OF_FAILURES}")
        return chunk

    @cached_property
    def _pilot(self) -> Outputs:
        """Fits that show which outputs the method provides. One is enough if it has them all."""
        first = self._outputs(Stream(0), 1, [output for _, output in self.keys])
        return first if first.worked.all() else self._outputs(Stream(0), PILOT, ())

    def _outputs(self, seed: Stream, n: int, required: Collection[str]) -> Outputs:
        """Run n replications. Any fit that lacks one of the ``required`` outputs has failed."""
        method, chunk = self.replicator.methods[0].name, self._chunk(seed, n)
        for keys in chunk.key_sets:
            require_same_keys(self._who, self.keys, keys)
        wanted = [key for key in self.keys if key[1] in required] or self.keys
        judged = chunk.outputs(wanted, self.replicator.truth, (0, method), required=bool(required))
        return of_estimand(judged, self.estimand)
