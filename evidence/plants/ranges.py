"""Errors in the check of a formula over its range."""

from evidence.plants import Plant

PLANTS = [
    Plant(
        "every condition has the same random numbers",
        "bothways/experiments/ranges/__init__.py",
        "self.stream.child(claim.condition.key)",
        "self.stream",
        "tests/experiments/test_ranges.py -k whatever_the_others",
    ),
    Plant(
        "a misspelt factor is ignored",
        "bothways/experiments/ranges/__init__.py",
        "if name not in used.union(passed)]",
        "if not name]",
        "tests/experiments/test_ranges.py -k scael",
    ),
    Plant(
        "slow conditions are timed one by one",
        "bothways/experiments/ranges/__init__.py",
        "for _, each in planned]",
        "for _, each in planned[:1]]",
        "tests/experiments/test_ranges.py -k whole_call",
    ),
    Plant(
        "a worker is believed in every condition",
        "bothways/experiments/ranges/__init__.py",
        "result[2] is None or",
        "True or",
        "tests/experiments/test_ranges.py -k worker_that_differs",
    ),
    Plant(
        "the whole has the first condition's verdict",
        "bothways/experiments/ranges/result.py",
        "            draws=sum(",
        "            verdict=checks[0].verdict,\n            draws=sum(",
        "tests/experiments/test_ranges.py -k withholds",
    ),
    Plant(
        "the least error is called the worst",
        "bothways/experiments/ranges/result.py",
        "worst = max(points",
        "worst = min(points",
        "tests/experiments/test_ranges.py -k the_sentences_say",
    ),
    Plant(
        "a range runs one value too far",
        "bothways/experiments/ranges/regions.py",
        "(rank < above)",
        "(rank <= above)",
        "tests/experiments/test_ranges.py -k no_others",
        in_suite=True,
    ),
    Plant(
        "a list of categories takes in a barred one",
        "bothways/experiments/ranges/regions.py",
        "~np.isin(rank, barred)",
        "~np.isin(rank, barred[:1])",
        "tests/experiments/test_ranges.py -k no_others",
    ),
    Plant(
        "the curve of a formula that has changed is drawn",
        "bothways/experiments/ranges/plots.py",
        "if same else",
        "if True else",
        "tests/experiments/test_ranges.py -k cannot_be_trusted",
    ),
    Plant(
        "the worst curve is left out",
        "bothways/experiments/ranges/plots.py",
        "argmin()] = worst",
        "argmin()] += 0",
        "tests/experiments/test_ranges.py -k many_curves",
    ),
]
