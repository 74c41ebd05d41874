"""Errors in what a report says of its checks."""

from evidence.plants import Plant

PLANTS = [
    Plant(
        "a verified interval is tested at one end only",
        "bothways/results/document.py",
        "max(_beyond(low, least), _beyond(-high, -most))",
        "_beyond(low, least)",
        "tests/reports/test_folder.py -k contradicts",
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
        "the Markdown leaves out a check that is inconclusive",
        "reports/markdown.py",
        'if status(check) != "verified"',
        'if status(check) == "refuted"',
        "tests/reports/test_verdicts.py -k lists_just",
    ),
    Plant(
        "an answer comes before the checks that speak against it",
        "reports/markdown.py",
        "if report.checks.problems else",
        "if False else",
        "tests/reports/test_outline.py -k a_lone_answer",
    ),
]
