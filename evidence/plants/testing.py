"""Errors in the assertions and the pytest plugin."""

from evidence.plants import Plant

PLANTS = [
    Plant(
        "an assertion that raises leaves no trace",
        "bothways/testing/assertions.py",
        "_enter(error, [])",
        "del error",
        "tests/testing/test_plugin.py -k draws_raise",
        in_suite=True,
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
        "bothways/testing/assertions.py",
        'case.id().rpartition(".")[2]',
        '""',
        "tests/testing/test_plugin.py -k under_unittest",
    ),
    Plant(
        "an undecided example is forgotten",
        "bothways/testing/plugin.py",
        "elif self.undecided and passing:",
        "elif False:",
        "tests/testing/test_plugin.py -k undecided",
    ),
    Plant(
        "shrinking gets only the draws that refuted a gross error",
        "bothways/testing/plugin.py",
        "min(SHRINKING_FACTOR * draws, CHEAP_DRAWS)",
        "0",
        "tests/testing/test_plugin.py -k gross_error",
    ),
    Plant(
        "the limit on draws rises with every failure",
        "bothways/testing/plugin.py",
        "= self.ledger.draw_limit or limit",
        "= max(self.ledger.draw_limit or 0, limit)",
        "tests/testing/test_plugin.py -k gross_error",
    ),
    Plant(
        "every stored draw goes into the seed",
        "bothways/testing/assertions.py",
        "[:SEEDING_VALUES]",
        "",
        "tests/testing/test_assertions.py -k first_rows",
    ),
]
