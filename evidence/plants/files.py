"""Errors in ``select``, ``tune_ridge``, and the file commands' articles.

Those in an answer go to a test that asks only for the report's own checks to be verified.
"""

from evidence.plants import Plant

TESTS = "tests/files -k"
CURVE = f"{TESTS} verifies_the_chosen_curve"
PENALTY = f"{TESTS} verifies_the_chosen_penalty"
SELECT, RIDGE, DECOMPOSE = (
    f"{TESTS} article_of_{each}" for each in ("select", "ridge", "decompose")
)
FITS, TUNING = "bothways/analysis/fits.py", "bothways/analysis/tuning.py"
FILES = "bothways/files"

PLANTS = [
    Plant(
        "the reported penalty times 1,000",
        f"{FILES}/select/article.py",
        "λ = {fitted.lam:.4g}",
        "λ = {1000 * fitted.lam:.4g}",
        SELECT,
    ),
    Plant(
        "the penalty of the stored fit times 1,000",
        f"{FILES}/select/__init__.py",
        "penalty = Pair(fitted.lam",
        "penalty = Pair(1000 * fitted.lam",
        CURVE,
    ),
    Plant(
        "the article gives the mean's error for the chosen curve's",
        f"{FILES}/select/article.py",
        "= with_error(chosen.mse, chosen.se)",
        "= with_error(mean.mse, chosen.se)",
        SELECT,
    ),
    Plant(
        "the article gives the share of the error that is left",
        f"{FILES}/wording.py",
        "{1 - error / of_mean",
        "{error / of_mean",
        SELECT,
    ),
    Plant(
        "the article doubles df",
        f"{FILES}/ridge/article.py",
        "df=path.df[best]",
        "df=2 * path.df[best]",
        RIDGE,
        in_suite=True,
    ),
    Plant(
        "the article gives the larger penalty's coefficients first",
        f"{FILES}/ridge/article.py",
        '"Coefficient": found.coef["best"]}',
        '"Coefficient": found.coef["one_se"]}',
        RIDGE,
    ),
    Plant(
        "the article gives the variance for bias² + noise",
        f"{FILES}/decompose/article.py",
        "{result.bias2_plus_noise}",
        "{variance}",
        DECOMPOSE,
    ),
    Plant(
        "the baseline predicts 0, and not the mean",
        f"{FILES}/decompose/__init__.py",
        "naive = Polynomial(0)",
        "naive = Ridge(1, intercept=False)",
        DECOMPOSE,
    ),
    Plant(
        "the Python lines leave out the best value of a sweep",
        f"{FILES}/decompose/__init__.py",
        "list(models[best].python())",
        "list((models[best] if others else first).python())",
        f"{TESTS} lines_of_decompose",
    ),
    Plant(
        "a sweep's answer names the model without its best value",
        f"{FILES}/decompose/__init__.py",
        "(each.title, each.preprocessing)",
        "(first.title, each.preprocessing)",
        f"{TESTS} answer_of_a_sweep",
    ),
    Plant(
        "a file's unused dates are not consulted",
        f"{FILES}/datasets.py",
        "groups, self.dates)",
        "groups)",
        f"{TESTS} dates_are_unused",
    ),
    Plant(
        "a cell's shape forgets its leading zero",
        "bothways/files/cells.py",
        '(text != ord("0")) & ',
        "",
        "tests/files/test_columns.py -k read_together",
    ),
    Plant(
        "a workbook's 1.234 may be a thousand",
        "bothways/files/cells.py",
        "comma[exact] = point[exact]",
        "pass",
        "tests/files/test_columns.py -k same_text",
    ),
    Plant(
        "rows that differ only in a label are copies",
        "bothways/files/datasets.py",
        "c.name: c.text[tied] for",
        "c.name: c.point[tied] for",
        "tests/files/test_datasets.py -k agrees_in_every_cell",
    ),
    Plant(
        "the word after a label's number is taken for a unit",
        "bothways/files/cells.py",
        "2 * own > numbers.total() or ",
        "",
        "tests/files/test_columns.py -k word_of_their_own",
    ),
    Plant(
        "a row with a gap among spaces is read from the left",
        "bothways/files/tables.py",
        "spaced and",
        "False and",
        "tests/files/test_grids.py -k gap_among_spaces",
    ),
    Plant(
        "UTF-8 is read as Windows-1252 where that looks tidier",
        "bothways/files/grids.py",
        'one.encoding == "utf_8" and',
        "False and",
        "tests/files/test_grids.py -k never_taken",
    ),
    Plant(
        "a spreadsheet's days are counted from New Year's Day",
        "bothways/files/columns.py",
        '"1899-12-30"',
        '"1900-01-01"',
        "tests/files/test_columns.py -k saved_as_a_number",
    ),
    Plant(
        "a file's -Inf is read as Inf",
        "bothways/files/estimates.py",
        "word: -np.inf if",
        "word: np.inf if",
        "tests/cli/test_experiments.py -k every_role",
    ),
    Plant(
        "a formula's placeholder is read as 0",
        "bothways/files/grids.py",
        "if placeholders or not value",
        "if not value",
        "tests/files/test_grids.py -k never_calculated",
    ),
]
