"""Errors in what a report says of its checks."""

from evidence.plants import Plant

PLANTS = [
    Plant(
        "a verified interval is tested at one end only",
        "bothways/results/document.py",
        "max(_beyond(low, least), _beyond(-high, -most))",
        "_beyond(low, least)",
        "tests/reports/test_reading.py -k contradicts",
        in_suite=True,
    ),
    Plant(
        "an upper bound is shown as a lower one",
        "reports/verdicts.py",
        '"at most": "≤ {}"',
        '"at most": "≥ {}"',
        "tests/reports/test_verdicts.py -k each_relation",
    ),
    Plant(
        "a report with an error in it counts as verified",
        "bothways/results/document.py",
        "return not self.failures and all(",
        "return all(",
        "tests/reports/test_verdicts.py -k an_error",
    ),
    Plant(
        "the mark of the least error stands at the greatest",
        "bothways/results/term_panels.py",
        "np.argmin(error)",
        "np.argmax(error)",
        "tests/reports/test_plotting.py -k the_minimum",
    ),
    Plant(
        "an answer comes before the checks that speak against it",
        "reports/markdown.py",
        "if report.checks.problems else",
        "if False else",
        "tests/reports/test_writing.py -k a_lone_answer",
    ),
    Plant(
        "an assertion that raises leaves no trace",
        "bothways/testing/raising.py",
        "_enter(error, [])",
        "del error",
        "tests/testing/test_plugin.py -k draws_raise",
    ),
    Plant(
        "a test that fails before its check is left out of the report",
        "bothways/testing/plugin.py",
        "if report.failed and all(",
        "if report.failed and entries and all(",
        "tests/testing/test_plugin.py -k outside_its_checks",
    ),
    Plant(
        "every failed check is marked as expected",
        "bothways/testing/plugin.py",
        "&= not report.failed",
        "&= True",
        "tests/testing/test_plugin.py -k never_marked",
    ),
    Plant(
        "the tests of one unittest case share a stream",
        "bothways/testing/seeds.py",
        'case.id().rpartition(".")[2]',
        '""',
        "tests/testing/test_plugin.py -k under_unittest",
    ),
]
