"""Errors in the rule, the guard and the assertions."""

from evidence.plants import Plant

RULE, TESTS = "bothways/agreement", "tests/agreement"
GUARD, GUARD_TESTS = "bothways/runner/independence.py", "tests/runner/test_independence.py"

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
    Plant("a variance is over 16", f"{RULE}/quantities/variances.py",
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
    Plant("an undecided example is forgotten", "bothways/testing/examples.py",
          "elif self.undecided and passing:", "elif False:",
          "tests/testing/test_plugin.py -k undecided"),
]
# fmt: on
