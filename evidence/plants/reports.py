"""Errors in what a report says of its checks, and in the curves that are drawn."""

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
    Plant(
        "features that a fit leaves out count as noise",
        "bothways/analysis/sweeps.py",
        "terms.bias2 + unseen",
        "terms.bias2",
        "tests/analysis/test_sweeps.py -k leaves_out",
    ),
    Plant(
        "unseen features do not disturb the fit",
        "bothways/analysis/sweeps.py",
        "math.hypot(noise.sd, *rest)",
        "noise.sd",
        "tests/analysis/test_sweeps.py -k breiman",
    ),
    Plant(
        "correlated noise passes for independent beside unseen features",
        "bothways/analysis/sweeps.py",
        " and noise.correlation is None",
        "",
        "tests/analysis/test_sweeps.py -k not_like_noise",
    ),
    Plant(
        "the ensemble's B divides by m",
        "bothways/analysis/ensemble_curves.py",
        "(sizes - 1).sum()",
        "sizes.sum()",
        "tests/analysis/test_ensemble_curves.py -k unbiased",
    ),
    Plant(
        "an array's bins are closed on the right",
        "theory/piecewise.py",
        'x), "right")',
        'x), "left")',
        "tests/theory/test_piecewise.py -k right_hand",
    ),
]
