"""Errors in the rule, the guard and the assertions."""

from evidence.plants import Plant

RULE, TESTS = "bothways/checks", "tests/checks"
GUARD, GUARD_TESTS = "bothways/checks/independence.py", "tests/checks/test_independence.py"

# fmt: off
PLANTS = [
    Plant("the looks do not share the risk", f"{RULE}/schedules.py",
          "risk / (2 * (len(self.looks) + 1))", "risk / 2",
          f"{TESTS}/test_sequential.py -k risk_is_shared", in_suite=True),
    Plant("a refutation needs no second stream", f"{RULE}/sequential.py",
          "side * quantity.target.side(fresh.interval(risk)) > 0", "side != 0",
          f"{TESTS}/test_sequential.py -k fresh_stream"),
    Plant("the search never vetoes", f"{RULE}/averages.py", "WILDER = 2", "WILDER = 1e300",
          f"{TESTS}/test_horizons.py -k veto_stands", in_suite=True),
    Plant("the search vetoes without looking further", f"{RULE}/horizons.py",
          "or further.count >= last:", "or True:", f"{TESTS}/test_horizons.py -k too_small"),
    Plant("the search is rationed by the clock", f"{RULE}/horizons.py",
          "self.further.extend(count)", "self.further.extend(count if started < 1 else 0)",
          f"{TESTS}/test_horizons.py -k verdict_of_quick"),
    Plant("a refutation is searched no further than a verification", f"{RULE}/horizons.py",
          "(1 if verifying else 2)", "1", f"{TESTS}/test_horizons.py -k both_verdicts"),
    Plant("one slow call refuses a check", f"{RULE}/horizons.py",
          "if len(rounds) == 3:", "if rounds:", f"{TESTS}/test_horizons.py -k least_cost"),
    Plant("a constant refutes at once", f"{RULE}/averages.py",
          "open_ = early & ", "open_ = False & ", f"{TESTS}/test_quantities.py -k never_varied"),
    Plant("a look has only a few long calls", f"{RULE}/schedules.py",
          "CALLS_PER_LOOK = 64", "CALLS_PER_LOOK = 4", f"{GUARD_TESTS} -k once_for_each_call"),
    Plant("a variance is over 16", f"{RULE}/variances.py",
          "sum(axis=1) / (BATCH - 1)", "sum(axis=1) / BATCH",
          f"{TESTS}/test_quantities.py -k variance_is"),
    Plant("labels are matched by position", f"{RULE}/labels.py",
          "[places[label] for label in wanted]", "list(range(len(own)))",
          f"{TESTS}/test_quantities.py -k matched_by_name"),
    Plant("one end of the interval is enough", f"{RULE}/targets.py",
          "(self.lower <= interval[0]) & (interval", "(self.lower <= interval[0]) | (interval",
          f"{TESTS}/test_relations.py -k attained"),
    Plant("a hint is given on a rough number", f"{RULE}/slips.py", "SHARP = 0.012", "SHARP = 0.25",
          f"{TESTS}/test_slips.py -k roughest"),
    Plant("the guard sees no distant lag", GUARD, "CLOSE_DRAWS = 8, 2**15", "CLOSE_DRAWS = 8, 0",
          f"{GUARD_TESTS} -k interleaved"),
    Plant("the guard's bound is too tight", GUARD,
          "largest**2 / (2 * np.maximum", "largest**2 / (0.5 * np.maximum",
          f"{GUARD_TESTS} -k bound_holds"),
    Plant(
        'the axes of a draw that is a matrix are reversed',
        'bothways/moments.py',
        'np.moveaxis(draws, 0, -1), draws[0, ..., None]',
        'draws.T, draws[:1].T',
        'tests/sims/test_means.py -k arrays',
    ),
    Plant(
        "a quantile's upper bound is taken from the wrong end of the counts' interval",
        'bothways/checks/quantiles.py',
        '[least[:-1] >= q]',
        '[most[:-1] >= q]',
        'tests/checks/test_quantiles.py -k order_statistics',
    ),
    Plant(
        "a ratio's denominator need not be shown to differ from 0",
        'bothways/checks/ratios.py',
        '(low[2] > 0) | (high[2] < 0)',
        '(low[2] > 0) | (high[2] > low[2])',
        'tests/checks/test_ratios.py -k may_be_zero',
    ),
    Plant(
        "a correlation trusts its pilot's scales",
        'bothways/checks/correlations.py',
        '- 4 * kappa2 * ratio',
        '- 0 * kappa2 * ratio',
        'tests/checks/test_ratios.py -k misleads',
    ),
    Plant(
        "a chain's halves are not compared",
        'bothways/checks/chains.py',
        'states[-half:].mean',
        'states[:half].mean',
        'tests/checks/test_chains.py -k unfinished',
    ),
]
# fmt: on
