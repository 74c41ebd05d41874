"""The manual says that ``bw.plot`` draws any result. A new public class has to be entered here."""

import inspect

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import stats

import bothways as bw
from bothways import sims, theory

X = np.linspace(0, 3, 60)
Y = np.sin(X) + np.random.default_rng(0).normal(0, 0.3, 60)
WIDE = np.c_[X, np.cos(X), X**2]
WAVE = bw.Problem(np.sin, bw.FixedDesign(X), bw.Normal(sd=0.3))
LINE, CUBIC = bw.Polynomial(1), bw.Polynomial(3)
STEPS = theory.Piecewise([3, 7], [[2], [5], [1]])
QUICK = {"rounds": 1, "rng": 0}
LOOSE = {"atol": 0.2, "rng": 0}


def normal(rng, n):
    return rng.normal(size=n)


def shifted(rng, size, mean):
    return rng.normal(mean, size=size)


def experiment_run():
    def generate(rng, n):
        return rng.normal(size=n)

    experiment = bw.Experiment(generate, {"mean": np.mean}, {"n": [5, 20]}, truth=0)
    return experiment.run(50, rng=0)


EXAMPLES = {
    "Check": lambda: bw.check(0, normal, **LOOSE),
    "CoefficientMoments": lambda: theory.coefficient_moments(WAVE, LINE),
    "CoefficientPath": lambda: bw.coefficient_path(bw.Ridge(1), WIDE, Y),
    "Comparison": lambda: bw.compare({"line": LINE, "cubic": CUBIC}, X, Y, **QUICK),
    "CrossValidation": lambda: bw.cross_validate(LINE, X, Y, 5, rng=0),
    "CrossValidationMoments": lambda: theory.cross_validation(WAVE, LINE, 5),
    "CrossValidationRecord": lambda: sims.cross_validation(WAVE, [LINE, CUBIC], sets=99, rng=0),
    "CrossValidations": lambda: bw.cross_validate_all([LINE, CUBIC], X, Y, 5, rng=0),
    "DataDecomposition": lambda: bw.decompose_data(LINE, X, Y, **QUICK),
    "Decomposition": lambda: theory.decompose(WAVE, LINE, at=1),
    "Difference": lambda: EXAMPLES["Comparison"]().difference("line", "cubic"),
    "Discontinuity": lambda: theory.continuity_failures(STEPS, 0)[0],
    "EnsembleCurve": lambda: bw.ensemble_curve(sims.Subsampling(LINE, X, Y, X, 9), Y, 20, rng=0),
    "Estimate": lambda: bw.Estimate.mean_of(WIDE),
    "ExperimentRun": experiment_run,
    "Fit": lambda: bw.fit(CUBIC, X, Y),
    "LawCheck": lambda: bw.check_distribution(stats.norm(), normal, **LOOSE),
    "LearningCurve": lambda: bw.learning_curve(LINE, X, Y, **QUICK),
    "Piecewise": lambda: STEPS,
    "Plan": lambda: bw.plan_draws(0, atol=0.01, variance=1),
    "Pointwise": lambda: theory.decompose(WAVE, LINE, at=X).pointwise,
    "RangeCheck": lambda: bw.check_over(lambda mean: mean, shifted, {"mean": [0, 1]}, **LOOSE),
    "Replicates": lambda: sims.replicate(WAVE, LINE, at=1, sets=200, rng=0),
    "RidgePath": lambda: theory.ridge_path(WIDE, Y, [0.1, 1, 10, 100]),
    "RidgeRisk": lambda: theory.ridge_risk(n=30, p=10, lam=1, coef_norm=1, noise_sd=1),
    "RidgeTuning": lambda: bw.tune_ridge(WIDE, Y),
    "Selection": lambda: bw.select(X, Y, rng=0),
    "Sweep": lambda: bw.sweep(WAVE, LINE, "degree", [1, 3], at=X, draws=8, rng=0),
    "Thresholding": lambda: theory.soft_threshold(X, lam=1),
}

# What a user passes in, and two parts of results: a verdict, and one candidate of a Selection.
NOT_RESULTS = {"AtLeast", "AtMost", "Between", "Experiment", "Regressor", "Subsampling"}
NOT_RESULTS |= {"Trial", "Verdict"}


def drawn(result, **options):
    return bw.plot(result, Figure(layout="constrained").add_subplot(), **options)


def series_by_role(panel):
    return {series.role: series for series in panel.series}


def test_every_public_class_is_an_example_or_is_not_a_result():
    public = {
        name
        for module in (bw, theory, sims)
        for name in module.__all__
        if inspect.isclass(kind := getattr(module, name))
        if not (issubclass(kind, Exception) or kind.__module__.startswith("bothways.spec"))
    }
    assert public == EXAMPLES.keys() | NOT_RESULTS


@pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_result_is_drawn(name):
    result = EXAMPLES[name]()
    assert type(result).__name__ == name
    axes = drawn(result)
    FigureCanvasAgg(axes.figure).draw()
    assert any(np.isfinite(line.get_xydata()).all(axis=1).any() for line in axes.lines)
    assert axes.get_xlabel() or axes.get_ylabel()


def test_a_step_is_closed_on_the_left_and_its_jumps_are_not_joined():
    series = series_by_role(STEPS.panel())
    assert (series["closed"].x, series["closed"].y) == ([3, 7], [5, 1])
    assert (series["open"].x, series["open"].y) == ([3, 7], [2, 5])
    assert set(np.diff(np.array(series["exact"].y, dtype=float)).astype(str)) == {"0.0", "nan"}
    assert series_by_role(STEPS.panel(between=(4, 9)))["open"].x == [7]
    with pytest.raises(ValueError, match="end of between"):
        STEPS.panel(between=(9, 4))


@pytest.mark.parametrize("knots", [[], [0], [4]])
def test_a_spline_is_drawn_across_its_knots_with_no_open_end(knots):
    spline = theory.spline_pieces([3, 1, -2, 3, *[-4] * len(knots)], knots, 3)
    series = series_by_role(spline.panel())
    x, y = np.array([series["exact"].x, series["exact"].y], dtype=float)
    assert all(x.min() < knot < x.max() for knot in knots)
    assert y[~np.isnan(y)] == pytest.approx([spline(point) for point in x[~np.isnan(y)]])
    assert series["open"].x == []


def test_a_histogram_and_its_normal_curve_share_axes_and_have_the_coefficients_moments():
    fits = sims.replicate(WAVE, LINE, at=1, sets=4000, test_responses=1, rng=0)
    moments = EXAMPLES["CoefficientMoments"]()
    axes = drawn([fits, moments], terms="coef1")
    assert axes.get_xlabel() == "Coefficient 1"
    assert len(axes.lines) == 2
    for line in axes.lines:
        x, y = line.get_xydata().T
        mass, middle = np.diff(x) * (y[1:] + y[:-1]) / 2, (x[1:] + x[:-1]) / 2
        assert mass.sum() == pytest.approx(1, abs=1e-3)
        assert mass @ middle == pytest.approx(moments.mean[1], abs=0.003)
        spread = mass @ (middle - moments.mean[1]) ** 2
        assert spread == pytest.approx(moments.covariance[1, 1], rel=0.1)


def test_what_has_no_density_is_refused_by_name():
    with pytest.raises(ValueError, match="no term 'slope'; choose from prediction, coef0"):
        drawn(EXAMPLES["Replicates"](), terms="slope")
    with pytest.raises(ValueError, match="variance of coef0 is inf"):
        drawn(theory.CoefficientMoments(np.zeros(1), np.full((1, 1), np.inf)))


def test_a_table_with_no_figure_of_its_own_is_drawn_as_its_numbers():
    axes = drawn(plan := EXAMPLES["Plan"]())
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["typical", "max_draws"]
    assert axes.lines[1].get_ydata().tolist() == [plan.typical, plan.max_draws]
    risk = drawn(rule := EXAMPLES["Thresholding"]()).lines[0]
    assert (risk.get_label(), risk.get_ydata().tolist()) == ("risk", rule.risk.tolist())


def test_a_model_that_could_not_be_cross_validated_is_left_out():
    results = bw.cross_validate_all([LINE, bw.Polynomial(9)], X[:10], Y[:10], 2, rng=0)
    assert isinstance(results[1], bw.UndeterminedFit)
    assert drawn(results).lines[0].get_ydata().tolist() == results[0].fold_mse.tolist()


def test_cross_validations_are_drawn_under_the_names_that_they_were_given():
    x = np.linspace(0, 1, 30)
    results = bw.cross_validate_all({"line": bw.Polynomial(1), "bend": bw.Polynomial(2)}, x, x**3)
    labels = " ".join(bw.plot(results, Figure().subplots()).get_legend_handles_labels()[1])
    assert "line" in labels
    assert "bend" in labels
    assert "Polynomial" not in labels
