"""Errors in an experiment's engine: what is shared, faults, parts and solving."""

from evidence.plants import Plant

HERE = "bothways/experiments"
FAULTS = "tests/experiments/test_faults.py -k"
PARTS = "tests/experiments/test_parts.py -k"
SHARING = "tests/experiments/test_sharing.py -k"
SOLVING = "tests/experiments/test_solving.py -k"

PLANTS = [
    Plant(
        "common factors still name the stream",
        f"{HERE}/replications.py",
        "self.condition.key_without(self.common)",
        "self.condition.key",
        f"{SHARING} differ_only_in_common",
        in_suite=True,
    ),
    Plant(
        "work with common random numbers is stored under the usual name",
        f"{HERE}/store.py",
        "truth.listed, *shared)",
        "truth.listed)",
        f"{SHARING} stored_apart",
    ),
    Plant(
        "a shared fit runs for each of its methods",
        f"{HERE}/replications.py",
        "lambda method: method.group or method.name",
        "lambda method: method.name",
        f"{SHARING} runs_once",
    ),
    Plant(
        "every replication has the first one's truth",
        f"{HERE}/running.py",
        "with_truths(chunks, method).outputs",
        "chunks[method].outputs",
        f"{SHARING} 'may_have_a_truth'",
    ),
    Plant(
        "one truth passes for a whole batch",
        f"{HERE}/replications.py",
        "if not (np.ndim(value) or np.array_equal(value, self.truth[name])):",
        "if False:",
        f"{SHARING} mistake_in_a_truth",
    ),
    Plant(
        "the draws of a batch count as independent",
        f"{HERE}/draws.py",
        "independent=not self.replicator.batched",
        "independent=True",
        "tests/experiments/test_experiment.py -k by_construction",
    ),
    Plant(
        "a check's single draws come in pairs from one batch",
        f"{HERE}/draws.py",
        "if replicator.batched and longest == 1 else",
        "if False else",
        "tests/experiments/test_experiment.py -k batches_are_as_short",
    ),
    Plant(
        "a fit is blamed for a worker's first death",
        "bothways/runner/steps.py",
        "if not (self.suspect or isinstance(death, TimedOut)):",
        "if False:",
        f"{FAULTS} killed_once",
    ),
    Plant(
        "a timeout is dropped where no worker can keep it",
        "bothways/runner/pool.py",
        "self.jobs, self.timeout, self._preload = jobs, timeout, preload",
        "self.jobs, self.timeout, self._preload = jobs, math.inf, preload",
        f"{FAULTS} no_worker_can_keep",
    ),
    Plant(
        "a fit that was stopped stays failed under a longer timeout",
        f"{HERE}/store.py",
        "without_faults(_decoded(kept[0]), self.timeout)",
        "_decoded(kept[0])",
        f"{FAULTS} timeout_changes",
    ),
    Plant(
        "a part's numbers are not recomputed",
        f"{HERE}/store.py",
        "for c in new if c[0] in tried}",
        "for c in ()}",
        f"{PARTS} never_mixed_in",
    ),
    Plant(
        "a part is used whatever its code",
        f"{HERE}/store.py",
        "self._entries(part, method).get(_digest(code))",
        "next(iter(self._entries(part, method).values()), None)",
        f"{PARTS} never_mixed_in",
    ),
    Plant(
        "the same parts get every condition's odd batches",
        f"{HERE}/running.py",
        "dealt += batches",
        "pass",
        f"{PARTS} equal_shares",
    ),
    Plant(
        "a root's error leaves out the scale of the flanks",
        f"{HERE}/solving.py",
        "se=se * extent * (1 + bend**2 / 6)",
        "se=se * extent**2",
        f"{SOLVING} curve_bends",
    ),
    Plant(
        "a straight line is fitted to a curve that bends",
        f"{HERE}/solving.py",
        "min(len(set(x[near])) - 1, 2)",
        "min(len(set(x[near])) - 1, 1)",
        f"{SOLVING} curve_bends",
    ),
    Plant(
        "a leap between integers is interpolated",
        f"{HERE}/solving.py",
        "steepest > SLACK * FLANK_IN_SDS * sd",
        "False",
        f"{SOLVING} leaps_between",
    ),
    Plant(
        "the teeth of a curve are left out of its root's error",
        f"{HERE}/solving.py",
        "math.hypot(fit.se, fit.teeth)",
        "fit.se",
        f"{SOLVING} allows_for_teeth",
    ),
    Plant(
        "the caller runs a fit that no worker has tried",
        "bothways/runner/steps.py",
        "seconds < math.inf and step not in taken",
        "False",
        f"{FAULTS} never_run_without",
    ),
]
