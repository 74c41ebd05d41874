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
        f"{FILES}/select/claims.py",
        "lam=fitted.lam if",
        "lam=1000 * fitted.lam if",
        CURVE,
    ),
    Plant(
        "the article gives the mean's error for the chosen curve's",
        f"{FILES}/select/article.py",
        "error=with_error(chosen.mse, chosen.se)",
        "error=with_error(mean.mse, chosen.se)",
        SELECT,
    ),
    Plant(
        "the article gives the share of the error that is left",
        f"{FILES}/phrases.py",
        "{1 - error / of_mean",
        "{error / of_mean",
        SELECT,
    ),
    Plant(
        "the article doubles df",
        f"{FILES}/ridge/article.py",
        "df=found.df[best]",
        "df=2 * found.df[best]",
        RIDGE,
        in_suite=True,
    ),
    Plant(
        "the article gives the larger penalty's coefficients first",
        f"{FILES}/ridge/article.py",
        '"Coefficient": found.coef["best"]',
        '"Coefficient": found.coef["one_se"]',
        RIDGE,
    ),
    Plant(
        "the article gives the variance for bias² + noise",
        f"{FILES}/decompose/article.py",
        "rest=str(result.bias2_plus_noise)",
        "rest=str(variance)",
        DECOMPOSE,
    ),
    Plant(
        "the baseline is the least response",
        f"{FILES}/decompose/claims.py",
        "DummyRegressor()",
        'DummyRegressor(strategy="quantile", quantile=0)',
        DECOMPOSE,
    ),
    Plant(
        "the Python lines leave out the best value of a sweep",
        f"{FILES}/decompose/claims.py",
        "data, swept(found), f",
        "data, {}, f",
        f"{TESTS} lines_of_decompose",
    ),
    Plant(
        "a sweep's answer names the model without its best value",
        f"{FILES}/decompose/claims.py",
        "replace(first, model=model).name",
        "first.name",
        f"{TESTS} answer_of_a_sweep",
    ),
    Plant(
        "a file's unused dates are not consulted",
        f"{FILES}/request.py",
        "groups, data.dates)",
        "groups)",
        f"{TESTS} dates_are_unused",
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
        'table.separator == " " and',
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
        "bothways/files/dates.py",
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
        "bothways/files/formulas.py",
        "if placeholders or not value",
        "if not value",
        "tests/files/test_grids.py -k never_calculated",
    ),
]
