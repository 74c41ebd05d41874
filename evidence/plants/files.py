"""Errors in ``select``, ``tune_ridge``, and the file commands' articles.

Those in an answer go to a test that asks only for the report's own checks to be verified.
"""

from evidence.plants import Plant

TESTS = "tests/cli/test_files.py -k"
CURVE = f"{TESTS} verifies_the_chosen_curve"
PENALTY = f"{TESTS} verifies_the_chosen_penalty"
SELECT, RIDGE, DECOMPOSE = (
    f"{TESTS} article_of_{each}" for each in ("select", "ridge", "decompose")
)
FITS, TUNING = "bothways/analysis/fits.py", "bothways/analysis/tuning.py"
FILES = "bothways/studies/files"

PLANTS = [
    Plant(
        "a smoothing spline's penalty times 1,000",
        "theory/smoothing_splines.py",
        "penalty = np.exp(min(",
        "penalty = 1000 * np.exp(min(",
        f"{TESTS} 'verifies_the_chosen_curve and Smoothing'",
    ),
    Plant(
        "the reported penalty times 1,000",
        f"{FILES}/select/claims.py",
        "lam=fitted.lam if",
        "lam=1000 * fitted.lam if",
        CURVE,
    ),
    Plant(
        "a curve's coefficients negated",
        FITS,
        "return self._coefficients.of(self.y)",
        "return -self._coefficients.of(self.y)",
        CURVE,
    ),
    Plant(
        "a curve's standard errors without the noise",
        FITS,
        "return self.residual_sd * column_norms(",
        "return column_norms(",
        CURVE,
    ),
    Plant(
        "a polynomial's df without the intercept",
        "bothways/results/trials.py",
        "model.degree + 1",
        "model.degree",
        CURVE,
    ),
    Plant(
        "predictions off by a thousandth",
        "bothways/analysis/selection.py",
        "return self.fit.predict(x)",
        "return 1.001 * self.fit.predict(x)",
        CURVE,
    ),
    Plant(
        "the curve fitted without the last row",
        "bothways/analysis/selection.py",
        "fit(chosen.model, x, y)",
        "fit(chosen.model, x[:-1], y[:-1])",
        CURVE,
    ),
    Plant(
        "cross-validated errors halved",
        "bothways/results/trials.py",
        "cls(model, outcome.mse,",
        "cls(model, outcome.mse / 2,",
        CURVE,
    ),
    Plant(
        "the rule takes two standard errors",
        "bothways/analysis/curves.py",
        "error(best) + best.se",
        "error(best) + 2 * best.se",
        "tests/analysis/test_selection.py -k within_one",
    ),
    Plant(
        "ridge's coefficients negated",
        TUNING,
        "slopes = self.path.coef[place, 1:]",
        "slopes = -self.path.coef[place, 1:]",
        PENALTY,
        in_suite=True,
    ),
    Plant("ridge's df doubled", "theory/ridge.py", "((fit.df, np", "((2 * fit.df, np", PENALTY),
    Plant("GCV without its factor", "theory/ridge.py", " * gcv_factor(fit)", "", PENALTY),
    Plant(
        "columns scaled by the population sd",
        "theory/standardised.py",
        "rows.q.shape[0] - 1, 1)",
        "rows.q.shape[0], 1)",
        PENALTY,
    ),
    Plant("an intercept for shifted columns", TUNING, "(self._origin + self", "(self", PENALTY),
    Plant("leave-one-out with one scaling", TUNING, "if scaled.any() or", "if False or", PENALTY),
    Plant("the mean's error on its own rows", TUNING, " - others[unit_of]", "", PENALTY),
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
        "tests/cli/test_files.py -k lines_of_decompose",
    ),
    Plant(
        "a sweep's answer names the model without its best value",
        f"{FILES}/decompose/claims.py",
        "replace(first, model=model).name",
        "first.name",
        f"{TESTS} answer_of_a_sweep",
    ),
    Plant(
        "a curve in years is printed about the year 0",
        FITS,
        "np.abs(x).min() > np.ptp(x) > 0",
        "False",
        f"{TESTS} curve_in_years",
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
        "bothways/data/cells.py",
        "2 * own > numbers.total() or ",
        "",
        "tests/data/test_columns.py -k word_of_their_own",
    ),
    Plant(
        "a row with a gap among spaces is read from the left",
        "bothways/data/tables.py",
        'table.separator == " " and',
        "False and",
        "tests/data/test_grids.py -k gap_among_spaces",
    ),
    Plant(
        "UTF-8 is read as Windows-1252 where that looks tidier",
        "bothways/data/grids.py",
        'one.encoding == "utf_8" and',
        "False and",
        "tests/data/test_grids.py -k never_taken",
    ),
    Plant(
        "a spreadsheet's days are counted from New Year's Day",
        "bothways/data/dates.py",
        '"1899-12-30"',
        '"1900-01-01"',
        "tests/data/test_columns.py -k saved_as_a_number",
    ),
]
