import itertools
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import bothways as bw
from bothways import sims, theory
from bothways.results.panels import parameter_label

GRID = np.linspace(-1, 1, 30)
CURVE = bw.Problem(lambda x: 3 * x**2, bw.FixedDesign(GRID), bw.Normal(sd=0.5))
X = np.random.default_rng(0).uniform(-1, 1, 200)
Y = 3 * X**2 + np.random.default_rng(1).normal(0, 0.5, 200)


def test_a_sweep_is_each_models_decomposition_on_one_seed_beside_the_exact_one():
    result = bw.sweep(CURVE, bw.Polynomial(0), "degree", [1, 2, 9], at=GRID, draws=500, rng=0)
    for degree, simulated, exact in zip(result.values, result.results, result.exact, strict=True):
        alone = sims.decompose(CURVE, bw.Polynomial(degree), GRID, draws=500, rng=0)
        assert simulated.error == alone.error
        assert exact.variance == pytest.approx(0.25 * (degree + 1) / 30)
    assert result.best == 2
    assert len(result.to_frame().query("abs(value - exact) < 5 * se + 1e-12")) == 12


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_the_draws_are_common_without_a_fixed_seed(rng):
    known = bw.sweep(CURVE, bw.Ridge(1), "lam", [2, 2], at=0, draws=50, rng=rng)
    real = bw.sweep_data(bw.Ridge(1), X, Y, "lam", [2, 2], rounds=1, rng=rng)
    for first, second in (known.results, real.results):
        assert first.error == second.error


@pytest.mark.parametrize("correlated", [False, True])
def test_the_variance_of_a_mean_falls_with_the_training_size(correlated):
    rho = 0.3 * correlated
    noise = bw.Normal(sd=1, correlation=rho + (1 - rho) * np.eye(30) if correlated else None)
    problem, sizes = bw.Problem(np.zeros_like, bw.FixedDesign(GRID), noise), np.array([2, 10, 30])
    result = bw.sweep(problem, bw.Polynomial(0), "train_size", sizes, at=0, draws=20_000, rng=0)
    expected = rho + (1 - rho) / sizes
    np.testing.assert_allclose([exact.variance for exact in result.exact], expected)
    np.testing.assert_allclose(result.curve("variance").value, expected, rtol=0.06)


def test_a_random_design_is_exact_at_each_training_size():
    def problem(n):
        return bw.Problem(lambda x: x[:, 0], bw.GaussianDesign(n=n, p=2), bw.Normal(sd=1))

    model, at = bw.LeastSquares(intercept=False), problem(40).design
    result = bw.sweep(problem(40), model, "train_size", [15, 40], at=at, draws=50, rng=0)
    assert [exact.error for exact in result.exact] == [
        theory.decompose(problem(n), model, at).error for n in (15, 40)
    ]


def test_there_is_no_exact_curve_without_a_closed_form():
    random = bw.Problem(np.sin, bw.UniformDesign(0, 1, n=20), bw.Normal(sd=1))
    for result in [
        bw.sweep(CURVE, DecisionTreeRegressor(), "max_depth", [1, None], at=0, draws=8, rng=0),
        bw.sweep(random, bw.Ridge(1), "lam", [1, 2], at=0.5, draws=8, rng=0),
    ]:
        assert result.exact == (None, None)
        assert "exact" not in result.to_frame()
        assert "exact" not in {series.role for series in result.panel().series}


@pytest.mark.slow
def test_a_sweep_on_data_is_each_models_decomposition_and_leaves_the_model_alone():
    def pipeline(alpha):
        return make_pipeline(StandardScaler(), linear_model.Ridge(alpha))

    given, options = pipeline(1), {"groups": np.arange(200) // 4, "rounds": 1, "rng": 0}
    before = pickle.dumps(given)
    result = bw.sweep_data(given, X, Y, "ridge__alpha", [50], **options)
    assert result.results == (bw.decompose_data(pipeline(50), X, Y, **options),)
    assert pickle.dumps(given) == before


def test_a_learning_curve_on_data_takes_counts_and_shares():
    result = bw.sweep_data(bw.Polynomial(2), X, Y, "train_size", [20, 0.2, 80], rng=0)
    assert [each.train_size for each in result.results] == [20, 40, 80]
    assert (np.diff(result.curve("variance").value) < 0).all()


@pytest.mark.parametrize(
    ("model", "parameter", "value", "varied"),
    [
        (bw.Ridge(1, basis=bw.Step(1)), "basis__knots", 2, bw.Ridge(1, basis=bw.Step(2))),
        (bw.SmoothingSpline(1), "df", 4, bw.SmoothingSpline(df=4)),
        (bw.KernelRidge(1), "length_scale", 0.3, bw.KernelRidge(1, length_scale=0.3)),
    ],
)
def test_any_field_of_a_builtin_model_can_be_swept(model, parameter, value, varied):
    result = bw.sweep_data(model, X, Y, parameter, [value], rounds=1, rng=0)
    assert result.results[0] == bw.decompose_data(varied, X, Y, rounds=1, rng=0)


def test_a_sweep_prints_and_plots_every_term_in_order_of_the_parameter():
    result = bw.sweep(CURVE, bw.Ridge(1), "lam", [100, 0.1, 3], at=GRID, draws=50, rng=0)
    assert repr(result).split()[:5] == ["lam", "bias2", "variance", "noise", "error"]
    panel = result.panel()
    assert panel.x_scale == "log"
    assert [series.role for series in panel.series] == ["exact", "simulated"] * 5
    assert panel.series[3].x == [0.1, 3, 100]
    assert panel.series[3].y == [result.results[index].variance.value for index in (1, 2, 0)]
    axes = Figure().subplots()
    bw.plot(result, ax=axes)
    assert axes.get_xlabel() == "Penalty λ"


def test_values_that_are_not_numbers_become_ticks():
    result = bw.sweep_data(bw.Ridge(1), X, Y, "intercept", [True, False], rounds=1, rng=0)
    assert result.panel().x_ticks == ["True", "False"]
    assert result.results[0].panel().x_ticks == ["bias² + noise", "variance", "error"]


@pytest.mark.parametrize(
    ("model", "parameter", "values", "error", "message"),
    [
        (bw.Polynomial(1), "degre", [1], ValueError, "did you mean 'degree'"),
        (bw.Polynomial(1), "k", [1], ValueError, "choose from degree, train_size"),
        (make_pipeline(linear_model.Ridge()), "alpha", [1], ValueError, "mean 'ridge__alpha'"),
        (bw.Polynomial(1), "degree", [1, -1], ValueError, "degree must be at least 0"),
        (bw.Polynomial(1), "degree", [], ValueError, "between 1 and 1,000 values"),
        (bw.Polynomial(1), "degree", itertools.count(), ValueError, "between 1 and 1,000"),
        (bw.Polynomial(1), "degree", 3, TypeError, "values must be a list"),
        (bw.Polynomial(1), "train_size", [10, 500], ValueError, "train_size.* not 500"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause(model, parameter, values, error, message):
    with pytest.raises(error, match=message):
        bw.sweep(CURVE, model, parameter, values, at=0)
    with pytest.raises(error, match=message):
        bw.sweep_data(model, X, Y, parameter, values)


def test_the_simulated_training_error_and_df_of_any_estimator_agree_with_the_closed_forms():
    options = {"at": GRID, "draws": 100, "rng": 0}
    theirs = bw.sweep(CURVE, linear_model.Ridge(), "alpha", [30], training=True, **options)
    (ours,) = bw.sweep(CURVE, bw.Ridge(1), "lam", [30], **options).training
    found = theirs.curve("training_error")[0]
    assert ours.exact == theory.training_error(CURVE, bw.Ridge(30))
    assert abs(found.value - ours.exact) < 4 * found.se
    assert theirs.df[0] == pytest.approx(ours.df, abs=0.6)
    assert theirs.to_frame()["term"].tolist()[-1] == "training_error"


def test_df_on_a_random_design_is_the_mean_trace():
    random = bw.Problem(np.sin, bw.UniformDesign(0, 1, n=20), bw.Normal(sd=1))
    result = bw.sweep(random, bw.NearestNeighbors(1), "k", [1, 4], at=0.5, draws=8, rng=0)
    assert result.df == pytest.approx([20, 5])


def test_training_on_data_changes_nothing_else_and_one_neighbour_makes_no_error():
    arguments = bw.NearestNeighbors(1), X, Y, "k", [1, 80]
    result = bw.sweep_data(*arguments, training=True, rounds=1, rng=0)
    assert result.results == bw.sweep_data(*arguments, rounds=1, rng=0).results
    assert result.df == pytest.approx([80, 1])
    assert result.curve("training_error").value == pytest.approx([0, Y.var()], rel=0.1, abs=1e-20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"training": True}, "Run it with training=True"),
        ({"x": "df"}, "Run it with training=True"),
        ({"simulated": False}, "no exact bias2"),
    ],
)
def test_a_figure_of_what_was_not_measured_says_how_to_get_it(options, message):
    result = bw.sweep(CURVE, DecisionTreeRegressor(), "max_depth", [1], at=0, draws=8, rng=0)
    with pytest.raises(ValueError, match=message):
        result.panel(**options)


@pytest.mark.parametrize(
    ("parameter", "model", "label"),
    [
        ("max_depth", DecisionTreeRegressor(), "Maximum tree depth"),
        ("ridge__alpha", make_pipeline(linear_model.Ridge()), "Penalty α"),
        ("member__k", bw.Ensemble(bw.NearestNeighbors(1), [[0]]), "Number of neighbours k"),
        ("learning_rate", None, "Learning rate"),
        ("k", None, "k"),
    ],
)
def test_a_parameter_has_a_name_in_words(parameter, model, label):
    assert parameter_label(parameter, model) == label


def test_a_sweep_of_two_classes_has_error_rates_and_the_bayes_error():
    x = np.linspace(0.1, 0.9, 9)
    classes = bw.Problem(lambda x: x, bw.FixedDesign(x), bw.Bernoulli())
    options = {"at": x, "loss": "zero-one", "training": True, "draws": 200, "rng": 0}
    result = bw.sweep(classes, bw.NearestNeighbors(1), "k", [1, 9], **options)
    # One neighbour is wrong where two independent labels differ, and never on its own rows.
    assert result.exact[0].error == pytest.approx(np.mean(2 * x * (1 - x)))
    assert (
        abs(result.results[0].error.value - result.exact[0].error) < 4 * result.results[0].error.se
    )
    one, all_nine = result.curve("training_error").value
    assert one == 0 < 0.3 < all_nine < 4 / 9
    panel = result.panel(terms="bayes_error")
    assert panel.y_label == "Misclassification rate"
    assert panel.series[0].y == pytest.approx([np.minimum(x, 1 - x).mean()] * 2)


def test_the_lasso_has_exact_df_on_orthogonal_columns():
    problem = bw.Problem(lambda x: x @ [3, 0, 0], bw.FixedDesign(np.eye(3)), bw.Normal(sd=1))
    result = bw.sweep(
        problem, bw.Lasso(1, intercept=False), "lam", [1], at=np.eye(3), draws=8, rng=0
    )
    assert result.df == pytest.approx([0.97728 + 2 * 0.31731], abs=1e-4)  # Σ P(|y| > 1)


SLOPES = np.array([2, -1, 0.5, 1, 0, 0])
ROWS = np.random.default_rng(2).normal(size=(30, 6))


def plane(design, noise=None):
    return bw.Problem(lambda x: 0.5 + x @ SLOPES, design, noise or bw.Normal(sd=0.7))


@pytest.mark.parametrize("design", [bw.FixedDesign(ROWS), bw.GaussianDesign(n=30, p=6)])
@pytest.mark.parametrize("model", [bw.LeastSquares(), bw.Ridge(5, intercept=False)])
def test_features_that_a_fit_leaves_out_are_bias_both_ways(design, model):
    options = {"at": design, "training": True, "draws": 4000, "rng": 0}
    result = bw.sweep(plane(design), model, "n_features", [1, 3, 6], **options)
    table = result.to_frame()
    assert len(table.query("abs(value - exact) < 4.5 * se + 1e-12")) == 15
    assert table.query("term == 'noise'")["exact"].tolist() == pytest.approx([0.49] * 3)
    assert result.exact[0].bias2 > result.exact[1].bias2 > 0.5 > result.exact[2].bias2
    assert (
        result.results[2].error
        == sims.decompose(plane(design), model, design, draws=4000, rng=0).error
    )
    assert result.panel().x_label == "Number of features"


def test_least_squares_on_some_gaussian_features_has_breiman_and_freedmans_error():
    problem = bw.Problem(lambda x: x @ SLOPES, bw.GaussianDesign(n=30, p=6), bw.Normal(sd=0.7))
    model, sizes = bw.LeastSquares(intercept=False), np.array([1, 2, 5])
    result = bw.sweep(problem, model, "n_features", sizes, at=problem.design, draws=8, rng=0)
    unexplained = 0.49 + np.array([2.25, 1.25, 0])
    errors = [each.error for each in result.exact]
    assert errors == pytest.approx(unexplained * (1 + sizes / (30 - sizes - 1)))
    assert result.df == pytest.approx(sizes)


def test_any_estimator_sees_the_same_first_features():
    problem, options = plane(bw.GaussianDesign(n=30, p=6)), {"at": ROWS, "draws": 16, "rng": 0}
    theirs, ours = (
        bw.sweep(problem, model, "n_features", [2], **options).results[0].error.value
        for model in (linear_model.Ridge(3), bw.Ridge(3))
    )
    assert theirs == pytest.approx(ours)


@pytest.mark.parametrize(
    ("problem", "at"),
    [
        (plane(bw.GaussianDesign(n=30, p=6, cov=0.5 + 0.5 * np.eye(6))), None),
        (plane(bw.GaussianDesign(n=30, p=6), bw.Normal(sd=1, correlation=bw.AR1(0.5))), None),
        (plane(bw.GaussianDesign(n=30, p=6)), ROWS),
        (bw.Problem(lambda x: x[:, 5] ** 2, bw.GaussianDesign(n=30, p=6), bw.Normal(sd=1)), None),
    ],
)
def test_unseen_features_that_are_not_like_noise_have_no_exact_curve(problem, at):
    at = problem.design if at is None else at
    result = bw.sweep(problem, bw.LeastSquares(), "n_features", [2], at=at, draws=8, rng=0)
    assert result.exact == (None,)


@pytest.mark.parametrize(
    ("count", "message"),
    [(7, "n_features .at most the design's p.* not 7"), (5, "n_features = 5: .* infinite risk")],
)
def test_a_number_of_features_that_cannot_be_measured_is_refused(count, message):
    problem = plane(bw.GaussianDesign(n=6, p=6))
    with pytest.raises(ValueError, match=message):
        bw.sweep(problem, bw.LeastSquares(), "n_features", [count], at=ROWS)


def test_a_models_own_n_features_is_an_ordinary_parameter():
    @dataclass
    class Constant:
        n_features: int

        def fit(self, x, y):
            return self

        def predict(self, x):
            return np.full(len(x), self.n_features)

    result = bw.sweep(CURVE, Constant(1), "n_features", [3], at=0, draws=8, rng=0)
    assert result.results[0].bias2.value == pytest.approx(9)


def test_a_guess_at_the_name_for_the_number_of_features_is_put_right():
    with pytest.raises(ValueError, match="did you mean 'n_features'"):
        bw.sweep(CURVE, bw.Ridge(1), "features", [1], at=0)
