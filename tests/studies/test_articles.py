"""What the built-in articles show, against values found without bothways, at many settings."""

import json
import re
from dataclasses import replace
from functools import cache
from itertools import takewhile

import numpy as np
import pytest
from scipy import integrate, linalg, stats

from bothways.reports import mathml
from bothways.results import Verdict
from bothways.results.document import Unjudged
from bothways.studies.catalogue import BUILT_IN, load_built_in
from bothways.studies.engine import Engine, StudyRun

SMALL_RIDGE = "n=20 k=5 p_min=10 p_max=40 p_step=5"
QUICK = {"ridge": SMALL_RIDGE, "ensemble": "members=6"}


class Article:
    """A study's article, written with no checks."""

    def __init__(self, study, settings):
        self.run = StudyRun(study, settings, seed=0)
        outcome = Engine(jobs=1, checking=False).run([self.run])
        self.blocks, self.findings = outcome.sections[0].blocks, outcome.findings[study.name]
        self.prose = prose(self.blocks)
        self.answer = prose(self.blocks[:2])

    def block(self, kind, id):
        (found,) = (block for block in self.blocks if block.type == kind and block.id == id)
        return found

    def column(self, id, name):
        table = self.block("table", id)
        cells = [row[table.columns.index(name)] for row in table.rows]
        return np.array([getattr(cell, "value", cell) for cell in cells], float)

    def series(self, id, label, panel=0):
        (found,) = (s for s in self.block("figure", id).panels[panel].series if s.label == label)
        return np.array([found.x, found.y], float)


def prose(blocks):
    def plain(span):
        return span if isinstance(span, str) else next(iter(dict(span).values()))

    return " ".join(
        "".join(map(plain, block.spans))
        if block.type == "text"
        else f"{getattr(block, 'caption', '')} {getattr(block, 'alt', '')}"
        for block in blocks
    )


@cache
def written(name, changes=""):
    study = load_built_in(name)
    return Article(study, study.settings(**dict(change.split("=") for change in changes.split())))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes", "said", "unsaid"),
    [
        (
            "three-points",
            "",
            "The line, M1, predicts best at x = 5, with an expected test error of 5.833"
            "|M0 has a bias² of 9, and M1 and M2 have no bias|M2 is a quadratic"
            "|variance of 109, against 0.3333|0.109 for M2|(3^2 + 8^2 + 6^2) = 109",
            "",
        ),
        ("three-points", "at=2", "M0 and M1 tie|error of 1.333|M0, M1 and M2 have no", "M0 has"),
        (
            "three-points",
            "slope=0",
            "The constant, M0, predicts best|and M2 have no bias",
            "M0 has",
        ),
        ("three-points", "noise_sd=3", r"constant, M0, predicts best|9 \times (|= 981", ""),
        ("three-points", "x=1,1,2,3", "cannot reach zero", "would reach zero|passes through them"),
        ("three-points", "x=1,2,3,4", "would reach zero with 4 coefficients", "passes through"),
        (
            "basis-functions",
            "",
            "Prefer the polynomial of degree 4|error, 86.01, with 5 coefficients|higher by 3.66"
            "|test error is 105, and no usable|size 19 or 20|are 2, 5 and 1|jumps by −24"
            "|hardly separate|The step function does worst. Its best|error of 196.9"
            "|its variance 17, where the winner's are 0 and 5|mainly by bias: it is flat",
            "",
        ),
        (
            "basis-functions",
            "roots=1,3 low=0 high=5 noise_sd=2 offset=0 n=60 folds=5",
            "is 4.333, and the polynomial of degree 2 would have had 4.2, which is 3.1% less",
            "chose well|+0",
        ),
        ("basis-functions", "truth=(x>-1.5)*80", "The polynomial does worst", "is flat"),
        ("basis-functions", "truth=x", "spline does worst, though|mainly by variance", "by bias"),
        ("basis-functions", "spline_coef=3,1,-2,3,0", "does not jump", "jumps by"),
        ("least-squares", "", "variance 0.00015137|gives 0.00015, which is 0.91% low|within", ""),
        ("least-squares", "n=15 line=0,-2", "mean −2|beyond the 2% tolerance", "within the"),
        ("ridge", SMALL_RIDGE, "peaks at p = 20|three slips", "no peak"),
        (
            "ridge",
            "n=40 k=5 lam=20 p_min=10 p_max=80",
            "no peak among the sizes",
            "near 1|double",
        ),
        # The error at 200 features is above the peak at 30, which is a peak all the same.
        ("ridge", "n=20 k=10 lam=1 p_min=10 p_max=200 noise_sd=2", "peaks at p = 30", "no peak"),
        ("ridge", "n=20 k=1 p_min=15 p_max=60 p_step=5", "lies beyond the peak", "then rises"),
        ("ridge", "n=20 k=5 p_min=5 p_max=5", "At p = 5 features", "peak|the truth is 0"),
        ("ridge", f"{SMALL_RIDGE} remarks=false", "double descent", "slips|usual wording"),
        ("ensemble", "members=6", "3,550 training rows and 627|20 fits in all", "wins"),
        ("smoothers", "", "KernelRidge(|has the least expected test error|0.307", "tie"),
        ("smoothers", "bump=0", r"f(x) = \sin 2\pi x is seen", "bump|exp("),
        ("smoothers", "bump=0 noise_sd=1.5", "NaturalSpline(2) has the least|alone costs 2.25", ""),
        (
            "three-points",
            "truth=1+x+0.5*x**2",
            "f(x) = 1 + x + 0.5 x^{2}|f(5) = 18.5|M1 has a bias² of 17.36, and M2 has no bias",
            "true line",
        ),
        ("basis-functions", "truth=30*sin(x)", r"f(x) = 30 \sin(x)", "(x + 6)"),
        ("smoothers", "truth=(x>0.5)", r"f(x) = 1\{x > 0.5\} is seen", r"\sin"),
        (
            "least-squares",
            "truth=1+x^2",
            "f(x) = 1 + x^{2} is that very curve on average, so it has no bias",
            "not a cubic",
        ),
        ("least-squares", "truth=x^4", "fit is biased|not a cubic", "no bias|true value"),
        (
            "shrinkage",
            "",
            "Ridge wins with 10 coefficients of size 1, the lasso wins with 2|best subset wins with"
            "|risks are 5, 4.85 and 2.3|chance 0.315|best subset's is 0.869|no method is best",
            "in doubt. The checks",
        ),
        (
            "shrinkage",
            "p=4 nonzero=1 size=9 mean=10 coef=90,50",
            "Best subset wins with 1 coefficient of|hardly ever in doubt|search costs little",
            "no method is best|James",
        ),
        (
            "resampling",
            "",
            "leave-one-out comes closest to the test error of 110|below its test error",
            "larger than the standard deviation",
        ),
        ("resampling", "degree=1 noise_sd=0.1", "bias is larger than the standard deviation", ""),
        ("bagging", "", "helps the nearest|lowers its test error|from B = 2 on", "raises"),
        (
            "bagging",
            "truth=sin(60*x) noise_sd=0.01 members=2",
            "does not help|raises its test error|raises the variance|however large",
            "from B =",
        ),
        pytest.param(
            "ridge",
            "",
            "peaks at p = 200 features, at 32.5|low at 37 of the 37|p = 190, by 5.6%"
            "|least at p = 40, at 1.25|rises to 12 at p = 400|no size beyond the peak",
            "",
            marks=pytest.mark.slow,
        ),
        (
            "ensemble",
            "",
            "5,049 fits|is not reliably better|whose height is 1.13|only with that row",
            "beats",
        ),
        ("intervals", "", "by 2 percentage points on average, with a coverage as low as 91.4%", ""),
    ],
)
def test_the_prose_follows_the_settings(name, changes, said, unsaid):
    words = written(name, changes).prose
    assert [each for each in said.split("|") if each not in words] == []
    assert [each for each in unsaid.split("|") if each and each in words] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_an_article_opens_with_its_answer_and_unchecked_calls_nothing_verified(name):
    article = written(name, QUICK.get(name, ""))
    assert article.blocks[0].title == "The answer"
    assert hasattr(article.blocks[1].spans[0], "strong")
    assert "nothing has confirmed this answer" in article.prose
    assert not re.search(r"verified|\bnan\b", repr(article.blocks), re.IGNORECASE)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_formula_can_be_typeset(name):
    blocks = written(name, QUICK.get(name, "")).blocks
    parts = [part for block in blocks for part in getattr(block, "spans", [block])]
    formulas = [part.tex for part in parts if hasattr(part, "tex")]
    assert formulas
    assert [tex for tex in formulas if mathml.parsed(tex) is None] == []


@pytest.mark.slow
@pytest.mark.parametrize("verdict", [Verdict.REFUTED, Verdict.INCONCLUSIVE, Unjudged.RAISED])
@pytest.mark.parametrize("name", BUILT_IN)
def test_one_check_that_fell_short_is_set_beside_the_answer(name, verdict):
    article = written(name, QUICK.get(name, ""))
    passed = {"verdict": Verdict.VERIFIED, "estimate": 1.0, "se": 0.1, "tolerance": 1.0}
    checks = {key: record.model_copy(update=passed) for key, record in article.findings.items()}
    first = next(iter(checks))
    failed = article.findings[first] if verdict is Unjudged.RAISED else checks[first]
    checks[first] = failed.model_copy(update={"verdict": verdict})
    _, *blocks = article.run.section(replace(article.findings, checks=checks)).blocks
    opening = prose(takewhile(lambda block: block.type != "heading", blocks))
    assert f"Do not rely on this answer yet: 1 of the {len(checks)} checks" in opening
    assert f"(1 {verdict})" in opening


def test_three_points_tabulates_the_training_sets_that_it_keeps():
    article = written("three-points", "noise_sd=2")
    assert np.shape(article.block("table", "training-sets").rows) == (1000, 16)
    for degree in range(3):
        kept = {
            part: article.column("training-sets", f"M{degree} {part}")
            for part in ("at 5", "test error", *(f"coef{k}" for k in range(degree + 1)))
        }
        assert kept["at 5"] == pytest.approx(
            sum(kept[f"coef{k}"] * 5**k for k in range(degree + 1))
        )
        plug_in, variance = (kept["at 5"].mean() - 6) ** 2, kept["at 5"].var(ddof=1)
        expected = {
            ("decomposition", "Plug-in bias²"): plug_in,
            ("decomposition", "Corrected bias²"): plug_in - variance / 1000,
            ("decomposition", "Variance"): variance,
            ("decomposition", "Irreducible error"): 4,
            ("test-error", "Average test error"): kept["test error"].mean(),
            ("test-error", "Bias² + variance + noise"): plug_in + 0.999 * variance + 4,
        }
        assert {key: article.column(*key)[degree] for key in expected} == pytest.approx(expected)


def test_three_points_shows_the_fits_to_its_one_training_set():
    article = written("three-points")
    x, y = article.series("one-set", "Observed")
    fits = [np.poly1d(np.polyfit(x, y, degree)) for degree in range(3)]
    errors = [np.mean((y - each(x)) ** 2) for each in fits]
    assert article.column("one-set", "Training MSE") == pytest.approx(errors)
    assert article.column("one-set", "Prediction at 5") == pytest.approx([f(5) for f in fits])
    assert article.column("weights", "y at 3") == pytest.approx([1 / 3, 11 / 6, 6])


def test_basis_functions_reproduces_the_toy_curves_figures(reference):
    toy = json.loads((reference / "fits.json").read_text())["toy_curve"]
    article = written("basis-functions")
    rows = article.series("winners", "Observed").T
    assert rows[:2] == pytest.approx(np.array(toy["first_rows"]))
    keys = ("polynomial_by_degree", "step_by_knots", "cubic_spline_by_knots")
    expected = np.array([mse for key in keys for mse in toy[key].values()], float)
    found = article.column("cross-validation", "CV MSE")
    assert found == pytest.approx(expected, rel=1e-10, nan_ok=True)


def test_basis_functions_draws_its_three_fits_on_one_plot():
    article = written("basis-functions")
    panel, _ = article.block("figure", "winners").panels
    assert panel.series[-1].label == "Polynomial"  # The winner lies on top.
    assert [series.role for series in panel.series] == ["data", "fit", "fit", "fit"]
    grid, curve = article.series("winners", "Polynomial")
    coef = np.polyfit(*article.series("winners", "Observed"), 4)
    assert curve == pytest.approx(np.polyval(coef, grid))
    at, miss = article.series("winners", "Polynomial", panel=1)
    truth = np.polyval(np.poly([0, -2, 2, -6]), at) + 20
    assert miss == pytest.approx(np.interp(at, grid, curve) - truth)
    assert article.column("continuity", "From the right").tolist() == [167, 129, 68, -6]
    assert article.column("continuity", "Jump").tolist() == [0, 0, 0, -24]


def test_least_squares_tabulates_the_fits_that_it_draws():
    article = written("least-squares")
    x, y = article.series("cubic", "Observed")
    assert article.column("cubic", "Estimate") == pytest.approx(np.polyfit(x, y, 3)[::-1])
    unscaled = np.diag(np.polyfit(x, y, 3, cov="unscaled")[1])[::-1]
    assert article.column("cubic", "Exact standard error") == pytest.approx(0.1 * unscaled**0.5)
    coef = article.series("lines", "One fit")
    variances = coef.var(axis=1, ddof=1)
    assert article.column("lines", "Mean")[:2] == pytest.approx(coef.mean(axis=1))
    assert article.column("lines", "Variance") == pytest.approx([*variances, variances.sum()])


def test_ridge_tabulates_the_run_on_its_own_data():
    article = written("ridge", f"{SMALL_RIDGE} lam=2")
    (call,) = (call for call in article.run.calls() if call.name == "one-run")
    _, x, y, test_x, test_y = call.arguments
    for row, p in enumerate(range(10, 41, 5)):
        gram = x[:, :p].T @ x[:, :p]
        solver = np.linalg.solve(gram + 2 * np.eye(p), x[:, :p].T)
        s = linalg.svdvals(np.linalg.inv(gram)) if p <= 20 else np.nan
        expected = {
            "Training MSE": np.mean((y - x[:, :p] @ solver @ y) ** 2),
            "Test RMSE": np.mean((test_y - test_x[:, :p] @ solver @ y) ** 2) ** 0.5,
            "df": np.trace(x[:, :p] @ solver),
            "df as worded": np.sum(s**2 / (s**2 + 1 / 2)),
        }
        found = {name: article.column("single-run", name)[row] for name in expected}
        assert found == pytest.approx(expected, nan_ok=True)
    coef = article.series("coefficients", "Estimate")[1]
    assert (
        f"from {coef[:5].min():.2g} to {coef[:5].max():.2g} where the truth is 1" in article.prose
    )


def test_the_rows_that_ridge_discusses_stand_in_a_short_table():
    article = written("ridge", "n=20 k=5 p_min=5 p_max=40 p_step=1")
    named = {int(p) for p in re.findall(r"p = (\d+)", article.answer)}
    shown = article.column("averaged-key", "p")
    assert len(named) > 2
    assert named <= set(shown)
    assert len(shown) <= 5


def test_smoothers_shows_the_terms_of_a_fit_worked_by_hand():
    article = written("smoothers", "bump=0 noise_sd=1.5")
    x = np.linspace(0, 1, 60)
    f = np.sin(2 * np.pi * x)
    bias2 = np.mean((np.polyval(np.polyfit(x, f, 3), x) - f) ** 2)
    row = article.block("table", "terms-key").rows[0]
    assert row[1:] == pytest.approx([4, bias2, 2.25 * 4 / 60, bias2 + 2.25 * 64 / 60])
    train, _, cp, gcv, _ = article.column("estimates", "Exact")
    assert (cp, gcv) == pytest.approx((train + 2 * 2.25 * 12 / 60, train / 0.8**2))
    assert f"that of GCV is {100 * (gcv / cp - 1):.2g}% above" in article.prose


def test_shrinkage_finds_the_penalties_and_risks_that_quadrature_does():
    article = written("shrinkage")
    z = np.linspace(-12, 12, 240_001)
    lams, risks = article.column("risks", "Best λ"), article.column("risks", "Exact")

    def lasso(lam):
        b = np.sign(z) * np.maximum(np.abs(z) - lam, 0)
        each = [
            integrate.trapezoid((b - mean) ** 2 * stats.norm.pdf(z, mean), z) for mean in (2.5, 0)
        ]
        return np.dot([2, 8], each)

    assert lasso(lams[5] - 0.01) > lasso(lams[5]) < lasso(lams[5] + 0.01)
    assert risks[[0, 3, 5]] == pytest.approx([5, 6.209130, lasso(lams[5])], rel=1e-6)
    worked = article.column("one-coefficient", "Exact")
    assert worked == pytest.approx([0.52, 0.819254, 1.219853, 0.4, 0.314747, 0.869138], abs=1e-6)


def test_ridge_wins_on_a_weak_signal_with_a_penalty_beyond_any_threshold():
    article = written("shrinkage", "nonzero=1 size=1")
    # The risk (10 + λ²)/(1 + λ)² is least at λ = 10.
    assert article.block("table", "risks").rows[0][2:4] == pytest.approx([10, 10 / 11])
    assert "Ridge wins with 1 coefficient" in article.answer


@pytest.mark.slow
def test_resampling_measures_what_a_plain_loop_does():
    article = written("resampling", "truth=x n=12 folds=3 degree=1 max_degree=2 noise_sd=1")
    (call,) = (call for call in article.run.calls() if call.name == "winner")
    x, folds, sets = np.linspace(-6, 3, 12), call.arguments[1], 20_000
    y = x[:, None] + np.random.default_rng(0).normal(size=(12, sets))

    def fitted(degree, rows):
        return np.vander(x, degree + 1) @ np.polyfit(x[rows], y[rows], degree)

    errors = np.array(
        [
            [((y - fitted(d, np.delete(range(12), f)))[f] ** 2).mean(axis=0) for f in folds]
            for d in (1, 2)
        ]
    )
    scores, se = errors.mean(axis=1), stats.sem(errors[0])
    below, above = 7 / 6 - scores[0] > 2 * se, scores[0] - 7 / 6 > 2 * se
    shown = [cell.value for cell in article.block("table", "coverage").rows[0][1:4]]
    assert shown == pytest.approx(
        [1 - (below | above).mean(), below.mean(), above.mean()], abs=0.02
    )
    ideal = stats.t(2).cdf(2) - stats.t(2).cdf(-2)
    assert article.column("coverage", "If independent")[0] == pytest.approx(ideal)
    tests = [1 + ((fitted(d, range(12)) - x[:, None]) ** 2).mean(axis=0) for d in (1, 2)]
    chosen = scores.argmin(axis=0)
    won, error = scores.min(axis=0).mean(), np.choose(chosen, tests).mean()
    expected = [won, scores.mean(axis=1)[chosen].mean(), error, error - won]
    assert article.column("winner", "Mean") == pytest.approx(expected, abs=0.04)


@pytest.mark.slow
def test_the_bagged_indicators_limit_is_drawn_as_one_and_is_the_variance_of_a_normal_cdf():
    article = written("bagging")
    roles = {s.label: s.role for s in article.block("figure", "indicator").panels[0].series}
    assert roles["Bagged, limit in n"] == "limit"
    shifts, limit = article.series("indicator", "Bagged, limit in n")
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    votes, weights = stats.norm.cdf(shifts[:, None] - z), weights / weights.sum()
    assert limit == pytest.approx(votes**2 @ weights - (votes @ weights) ** 2)
    assert limit.max() == pytest.approx(1 / 12)
    at, found = article.series("indicator", "Bagged, simulated")
    assert found == pytest.approx(np.interp(at, shifts, limit), abs=0.007)


@pytest.mark.slow
def test_trees_grown_to_the_end_have_the_exact_errors_of_the_nearest_neighbour():
    found = written("bagging", "n=11 depth=8 members=4").findings
    errors, law = found.measured["tree-errors"], found.measured["trees"]
    for name, fit in (("plain", "plain"), ("bagged", "members=4")):
        exact = found[f"neighbour/{fit}/test-error"].exact
        assert errors[name].value == pytest.approx(exact, abs=4 * errors[name].se)
    assert errors["gain"].value == pytest.approx(errors["plain"].value - errors["bagged"].value)
    variances = found.measured["neighbour"]["variance"]
    assert law["law"] == pytest.approx(variances[:4], rel=0.04)
    assert law["bags"].value == pytest.approx([variances[1], variances[3]], rel=0.04)


@pytest.mark.parametrize(("tolerance", "said"), [(0.5, False), (3, True)])
def test_a_lead_that_the_checks_cannot_see_is_said_to_rest_on_the_formulas(tolerance, said):
    article = written("three-points")
    passed = {"verdict": Verdict.VERIFIED, "estimate": 1.0, "se": 0.1, "tolerance": tolerance}
    checks = {key: record.model_copy(update=passed) for key, record in article.findings.items()}
    words = prose(article.run.section(replace(article.findings, checks=checks)).blocks)
    assert ("The lead of M1 over M0 is within the checks' tolerances" in words) == said


def test_ridge_blames_a_singular_design_only_for_a_peak_near_as_many_features_as_rows():
    assert "the fit chases noise" in written("ridge", "n=20 k=5 p_min=5 p_max=40 p_step=1").answer
    moved = written("ridge", "n=20 k=5 noise_sd=10 lam=40 p_min=5 p_max=200 p_step=20")
    assert int(re.search(r"peaks at p = (\d+)", moved.answer)[1]) > 30
    assert "This one is far from there" in moved.answer
    assert "from 5 to 185?" in moved.prose


def test_three_points_finds_no_bias_in_the_rounding_of_a_far_extrapolation():
    article = written("three-points", "x=1,2,3,4,5,6,7 max_degree=6 at=1000")
    assert [article.findings[f"M{k}/bias2"].exact > 0 for k in range(7)] == [True] + [False] * 6


def test_least_squares_shows_the_true_cubic_far_from_zero():
    article = written("least-squares", "low=2000 high=2020 cubic=1,1,1,1 noise_sd=1")
    assert article.column("cubic", "True").tolist() == [1, 1, 1, 1]
    assert "that very curve on average" in article.prose


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("three-points", "x=2001,2002,2003,2004 max_degree=3"),
        ("least-squares", "low=1000 high=1001"),
    ],
)
def test_inputs_too_far_from_zero_for_their_coefficients_are_refused_as_settings(name, changes):
    with pytest.raises(ValueError, match="subtract a constant from x"):
        written(name, f"{changes} noise_sd=1")


def test_settings_are_repeated_with_the_digits_that_tell_them_apart():
    article = written("three-points", "x=1000001,1000002,1000003 at=1000005 max_degree=1")
    assert "1000001, 1000002 and 1000003" in article.prose
    assert "x = 1000005" in article.answer
