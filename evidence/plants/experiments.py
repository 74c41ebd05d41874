"""Errors in experiments, in their measures and store, and in the study of intervals."""

from evidence.plants import Plant

HERE = "bothways/experiments"
RUNNING, STORE, MEASURES, DRAWS = (
    f"tests/experiments/test_{name}.py -k" for name in ("running", "store", "measures", "draws")
)
VALID, REPORTING = (f"tests/experiments/test_{name}.py -k" for name in ("outputs", "reporting"))
STUDY = "tests/studies/test_catalogue.py -k 'intervals and verified'"

PLANTS = [
    Plant(
        "methods share one copy of the data",
        f"{HERE}/datasets.py",
        'return data.copy("K")',
        "return data",
        f"{RUNNING} edits_its_input",
    ),
    Plant(
        "every condition has the same stream",
        f"{HERE}/replications.py",
        "self.seed.child(self.condition.key, use)",
        "self.seed.child(use)",
        f"{RUNNING} named_by_the_values",
    ),
    Plant(
        "what a replication spawns depends on those before it",
        "bothways/runner/substreams.py",
        "self._counter[3], self.n_children_spawned = number, 0",
        "self._counter[3] = number",
        f"{RUNNING} size_of_the_tasks",
    ),
    Plant(
        "an infinite number is no failure",
        f"{HERE}/outputs.py",
        "np.isinf(column) & ~_may_be_infinite(name, values)",
        "np.isnan(column)",
        f"{RUNNING} never_redrawn",
    ),
    Plant(
        "an unbounded interval is a failed fit",
        f"{HERE}/outputs.py",
        '"low": -math.inf, "high": math.inf, ',
        "",
        f"{VALID} fiellers_set",
    ),
    Plant(
        "an undefined extra output fails its fit",
        f"{HERE}/outputs.py",
        "[name for name in UNDERSTOOD if name in values]",
        "list(values)",
        f"{VALID} undefined",
    ),
    Plant(
        "an extra output is averaged over the fits that worked",
        f"{HERE}/outputs.py",
        "return ~np.isnan(self.values[name])",
        "return ~np.isnan(self.values[name]) & self.worked",
        f"{VALID} why_a_fit_failed",
    ),
    Plant(
        "a method with no standard error always fails",
        f"{HERE}/outputs.py",
        "return kept if RESULTS & kept.keys() else dict(values)",
        "return dict(values)",
        f"{VALID} no_standard_error",
    ),
    Plant(
        "each call of a draw decides afresh which outputs the method gives",
        f"{HERE}/draws.py",
        "required=bool(required)",
        "required=False",
        f"{VALID} size_of_a_call",
    ),
    Plant(
        "a file's -Inf is read as Inf",
        "bothways/data/estimates.py",
        "word: -np.inf if",
        "word: np.inf if",
        "tests/cli/test_experiments.py -k every_role",
    ),
    Plant(
        "a coverage is called low by its value, and not by its interval",
        f"{HERE}/article.py",
        "s.estimate.high < self.level",
        "s.estimate.value < self.level",
        f"{REPORTING} off_its_level",
    ),
    Plant(
        "a method is called best by its value, and not by its intervals",
        f"{HERE}/article.py",
        "all(gain.low > 0 for",
        "all(gain.value > 0 for",
        f"{REPORTING} that_of_compare",
    ),
    Plant(
        "the error of se_error leaves out that of the empirical SE",
        f"{HERE}/measures.py",
        "(above / above.mean() - below / below.mean())",
        "(above / above.mean() - 1)",
        f"{MEASURES} jackknife",
        in_suite=True,
    ),
    Plant(
        "a difference's error ignores the pairing",
        f"{HERE}/measures.py",
        "_mean(a - b)",
        "_mean(a - b[::-1])",
        f"{MEASURES} jackknife",
    ),
    Plant(
        "bias-eliminated coverage takes the mean as known",
        f"{HERE}/measures.py",
        "(rise / (2 * step) if step else 0)",
        "0",
        f"{MEASURES} estimated_mean",
    ),
    Plant(
        "a comparison keeps the other method's failed fits",
        f"{HERE}/scores.py",
        " & second.usable(name)[theirs]",
        "",
        f"{MEASURES} both_worked",
    ),
    Plant(
        "stored work is reused after an edit",
        f"{HERE}/archives.py",
        "if (name := _digest(code)) in listed:",
        "if (name := next(iter(listed), _digest(code))) in listed:",
        f"{STORE} an_edit_reruns",
        in_suite=True,
    ),
    Plant(
        "stored work is never recomputed",
        f"{HERE}/archives.py",
        "return not changed",
        "return True",
        f"{STORE} no_digest_sees",
    ),
    Plant(
        "a cache counts as code",
        f"{HERE}/archives.py",
        "self._list(name, code, self._editions[name])",
        "pass",
        f"{STORE} a_cache",
    ),
    Plant(
        "a draw drops its failed fits unasked",
        f"{HERE}/experiment.py",
        'failures: str | float = "raise"',
        'failures: str | float = "skip"',
        f"{DRAWS} would_mislead",
    ),
    Plant(
        "the t-test's shift takes the samples as one",
        "theory/t_tests.py",
        "sum(1 / size for size in sizes)",
        "1 / sum(sizes)",
        f"{DRAWS} non_central",
    ),
    Plant(
        "theory's Agresti–Coull interval adds 2 successes whatever the level",
        "theory/proportions.py",
        "k + z**2 / 2, n + z**2",
        "k + 2, n + 4",
        "tests/studies/test_intervals.py -k scatter",
    ),
    Plant(
        "theory's Clopper–Pearson interval leaves out the observed count",
        "theory/proportions.py",
        "bdtrc(k - 1, n",
        "bdtrc(k, n",
        STUDY,
    ),
    Plant(
        "the simulated Wald interval divides by n − 1",
        "bothways/studies/intervals/methods.py",
        "share * (1 - share) / n))",
        "share * (1 - share) / (n - 1)))",
        STUDY,
    ),
    Plant(
        "a file that a helper read is forgotten",
        "bothways/runner/workers.py",
        "noting = provenance.noting()",
        "noting = False",
        "tests/runner/test_crews.py -k only_its_helper",
    ),
]
