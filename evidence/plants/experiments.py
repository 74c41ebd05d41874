"""Errors in experiments, in their measures and store, and in the study of intervals."""

from evidence.plants import Plant

HERE = "bothways/experiments"
ARTICLE = "tests/experiments/test_article.py -k"
BOOTSTRAP = "tests/experiments/test_bootstrap.py -k"
CONDITIONS = "tests/experiments/test_conditions.py -k"
EXPERIMENT = "tests/experiments/test_experiment.py -k"
MEASURES = "tests/experiments/test_measures.py -k"
MEDIANS = "tests/experiments/test_medians.py -k"
OUTPUTS = "tests/experiments/test_outputs.py -k"
REPLICATIONS = "tests/experiments/test_replications.py -k"
STORE = "tests/experiments/test_store.py -k"
STUDY = "tests/studies/test_catalogue.py -k 'intervals and verified'"

PLANTS = [
    Plant(
        "a varying truth is left in the spread",
        f"{HERE}/measures.py",
        'self.error if self.outputs.truth_varies else self["estimate"]',
        'self["estimate"]',
        f"{MEASURES} truth_that_varies",
    ),
    Plant(
        "a set of two rays is taken for an interval",
        f"{HERE}/measures.py",
        ") != self.outside",
        ")",
        f"{MEASURES} outside_its_ends",
    ),
    Plant(
        "an empty set is infinitely wide",
        f"{HERE}/measures.py",
        "np.where(self.empty, 0, np.inf)",
        "np.inf",
        f"{MEASURES} outside_its_ends",
    ),
    Plant(
        "outside is lost if the first fit leaves it out",
        f"{HERE}/outputs.py",
        "given[OPTIONAL] = outside",
        "pass",
        f"{OUTPUTS} left_out_where",
    ),
    Plant(
        "a median's interval is one rank too short",
        f"{HERE}/summaries.py",
        "not bdtr(rank - 1, count, 0.5) <= 0.025",
        "not bdtr(rank - 2, count, 0.5) <= 0.025",
        f"{MEDIANS} order_statistics",
    ),
    Plant(
        "two medians are not paired",
        f"{HERE}/summaries.py",
        "(second > b.value)",
        "(second[::-1] > b.value)",
        f"{MEDIANS} however_close",
    ),
    Plant(
        "a difference of medians ignores their jumps",
        f"{HERE}/summaries.py",
        " + max(step(first, a), step(second, b))",
        "",
        f"{MEDIANS} jump",
    ),
    Plant(
        "skewed estimates are called wild",
        f"{HERE}/summaries.py",
        "share > 0.5",
        "share > 0",
        f"{MEDIANS} called_wild",
    ),
    Plant(
        "two methods are resampled apart",
        f"{HERE}/summaries.py",
        "bootstrapped(first - second)",
        "bootstrapped(first - np.r_[second[0], second[:0:-1]])",
        f"{BOOTSTRAP} built_in_one",
    ),
    Plant(
        "resamples that all agree give an error of 0",
        f"{HERE}/summaries.py",
        "return Estimate(value, math.nan, math.nan, math.nan)",
        "return Estimate(value, 0, value, value)",
        f"{BOOTSTRAP} given_as_zero",
    ),
    Plant(
        "a dict's numbers are read in the order of an earlier one's names",
        f"{HERE}/replications.py",
        "self._calls_by_names.get(tuple(result))",
        "next(iter(self._calls_by_names.values()), None)",
        f"{OUTPUTS} vary_their_order",
    ),
    Plant(
        "cells that are summed up together have the first one's degrees of freedom",
        f"{HERE}/summaries.py",
        "stdtrit(df, 0.975) * moments.se",
        "stdtrit(df[0], 0.975) * moments.se",
        f"{MEASURES} summed_up_together",
    ),
    Plant(
        "methods share one copy of the data",
        f"{HERE}/replications.py",
        'return data.copy("K")',
        "return data",
        f"{REPLICATIONS} edits_its_input",
    ),
    Plant(
        "every condition has the same stream",
        f"{HERE}/replications.py",
        "self.seed.child(self._stream_name, use)",
        "self.seed.child(use)",
        f"{CONDITIONS} named_by_the_values",
    ),
    Plant(
        "an infinite number is no failure",
        f"{HERE}/outputs.py",
        "infinite & ~_may_be_infinite(name, values)",
        "np.isnan(values[name])",
        f"{REPLICATIONS} never_redrawn",
    ),
    Plant(
        "an unbounded interval is a failed fit",
        f"{HERE}/outputs.py",
        '"low": -math.inf, "high": math.inf, ',
        "",
        f"{OUTPUTS} fiellers_set",
    ),
    Plant(
        "an undefined extra output fails its fit",
        f"{HERE}/outputs.py",
        "[n for n in UNDERSTOOD if n in values and n != OPTIONAL]",
        "list(values)",
        f"{OUTPUTS} undefined",
    ),
    Plant(
        "an extra output is averaged over the fits that worked",
        f"{HERE}/outputs.py",
        "return ~np.isnan(self.values[name])",
        "return ~np.isnan(self.values[name]) & self.worked",
        f"{OUTPUTS} why_a_fit_failed",
    ),
    Plant(
        "a method with no standard error always fails",
        f"{HERE}/outputs.py",
        "return kept if RESULTS & kept.keys() else dict(values)",
        "return dict(values)",
        f"{OUTPUTS} no_standard_error",
    ),
    Plant(
        "each call of a draw decides afresh which outputs the method gives",
        f"{HERE}/draws.py",
        "required=bool(required)",
        "required=False",
        f"{OUTPUTS} size_of_a_call",
    ),
    Plant(
        "a coverage is called low by its value, and not by its interval",
        f"{HERE}/article.py",
        "each.estimate.high < level",
        "each.estimate.value < level",
        f"{ARTICLE} off_its_level",
    ),
    Plant(
        "a method is called best by its value, and not by its intervals",
        f"{HERE}/article.py",
        "all(low > 0 for low, _ in gains)",
        "all(sign * e.value > 0 for e in estimates)",
        f"{ARTICLE} that_of_compare",
    ),
    Plant(
        "the error of se_error leaves out that of the empirical SE",
        f"{HERE}/measures.py",
        "(above / a - below / b)",
        "(above / a - 1)",
        f"{MEASURES} jackknife",
        in_suite=True,
    ),
    Plant(
        "a difference's error ignores the pairing",
        f"{HERE}/summaries.py",
        "- linearised(second))",
        "- linearised(second)[:, ::-1])",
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
        f"{HERE}/measures.py",
        " & second.usable(name)[theirs]",
        "",
        f"{MEASURES} both_worked",
    ),
    Plant(
        "stored work is reused after an edit",
        f"{HERE}/store.py",
        "if (name := _digest(code)) in entries:",
        "if (name := next(iter(entries), _digest(code))) in entries:",
        f"{STORE} an_edit_reruns",
        in_suite=True,
    ),
    Plant(
        "stored work is never recomputed",
        f"{HERE}/store.py",
        "if changed - changed_outputs(a, b)}",
        "if False}",
        f"{STORE} no_digest_sees",
    ),
    Plant(
        "a cache counts as code",
        f"{HERE}/store.py",
        "if code != self._code[method] and",
        "if False and",
        f"{STORE} a_cache",
    ),
    Plant(
        "a draw drops its failed fits unasked",
        f"{HERE}/draws.py",
        'if len(draws) < n and self.failures == "raise":',
        'object.__setattr__(self, "failures", "skip")\n        if False:',
        f"{EXPERIMENT} would_mislead",
    ),
    Plant(
        "the failed fits of an older store are kept",
        f"{HERE}/store.py",
        "= chunk.only(worked)",
        "= chunk",
        f"{STORE} failures_are_run_again",
    ),
    Plant(
        "an older store is reused without a sample",
        f"{HERE}/store.py",
        "self._refuted(samples, math.inf)",
        "[]",
        f"{STORE} only_for_code",
    ),
    Plant(
        "a method edits a condition's value for the others",
        f"{HERE}/conditions.py",
        "lambda: copy.deepcopy(value, dict(shared))",
        "lambda: value",
        f"{REPLICATIONS} edits_a_conditions",
    ),
    Plant(
        "a replay ignores a change that shows in few replications",
        f"{HERE}/replications.py",
        "if changed or self._first_data()",
        "if self._first_data()",
        f"{REPLICATIONS} same_data_or",
    ),
]
