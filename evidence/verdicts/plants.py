"""Errors to plant in ``theory`` and ``sims``, each with a test of agreement that should object."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plant:
    """``test`` selects tests of tests/both_ways, as for ``pytest -k``."""

    slip: str
    file: str
    right: str
    wrong: str
    test: str


TERMS, ALIKE = "bias2_variance_and_test_error", "predict_alike"
GIVEN, AVERAGED = "ridge_given_the_design", "ridge_risk_is_the_average"
LINE, GAUSSIAN = "a_line_on_uniform", "least_squares_on_gaussian"

# fmt: off
PLANTS = [
    Plant("the bias has the wrong sign", "theory/decomposition.py",
          "predictions.mean(at) - truth", "truth - predictions.mean(at)", "bias_at_each_point"),
    Plant("the noise term is the sd", "theory/decomposition.py",
          "variance, problem.sd(at) ** 2", "variance, problem.sd(at)", "noise_term"),
    Plant("the test error leaves out the noise", "theory/decomposition.py",
          "bias**2 + variances + noises", "bias**2 + variances", TERMS),
    Plant("the variance takes σ for σ²", "theory/noise.py",
          "return self.sd[:, None] * scaled", "return scaled", TERMS),
    Plant("AR(1) counts the diagonal twice", "theory/noise.py",
          "rho)[::-1] - scaled", "rho)[::-1]", TERMS),
    Plant("training error is over n − 1", "theory/error_estimates.py",
          "residual_variance(noise)) / smoother.n", "residual_variance(noise)) / (smoother.n - 1)",
          "training_error_agrees"),
    Plant("optimism lacks its factor 2", "theory/error_estimates.py",
          "2 * smoother.covariance_with_y", "smoother.covariance_with_y", "optimism"),
    Plant("in-sample error leaves out the variance", "theory/error_estimates.py",
          "** 2 + variance + noise.sd**2", "** 2 + noise.sd**2", "in_sample_error"),
    Plant("Cp takes σ for σ²", "theory/error_estimates.py",
          "smoother.leverage @ sd**2", "smoother.leverage @ sd", "cp_is_unbiased"),
    Plant("GCV's factor is not squared", "theory/error_estimates.py",
          "smoother.residual_df) ** 2", "smoother.residual_df)", "gcv_is"),
    Plant("expected leave-one-out leaves out the bias", "theory/error_estimates.py",
          "np.sum(smoother.leave_one_out(truth) ** 2) + variance", "variance",
          "expected_leave_one_out"),
    Plant("leave-one-out divides by √(1 − h)", "theory/regression.py",
          "_LEAST_SLACK, slack, np.nan)", "_LEAST_SLACK, np.abs(slack) ** 0.5, np.nan)",
          "leave_one_out_shortcut"),
    Plant("the penalty is λ² for λ", "theory/regression.py",
          "np.hypot(d, np.sqrt(self.lam))", "np.hypot(d, self.lam)", ALIKE),
    Plant("df is tr SSᵀ for tr S", "theory/regression.py",
          "float(self._keep.sum())", "float(self._keep @ self._keep)", GIVEN),
    Plant("coefficients' covariance is doubled", "theory/coefficients.py",
          "coef.covariance(noise))", "2 * coef.covariance(noise))", "coefficients_have"),
    Plant("ridge's bias ignores β outside the row space", "theory/ridge.py",
          "float(unseen + bias @ bias", "float(bias @ bias", GIVEN),
    Plant("ridge's variance is Σ 1/(d² + λ)", "theory/ridge.py",
          "np.sum((d / damped) ** 2)", "np.sum(1 / damped)", GIVEN),
    Plant("the averaged risk leaves out p − m", "theory/ridge_averages.py",
          "(total.lost_squared + (p - count))", "total.lost_squared", AVERAGED),
    Plant("the Wishart order is off by one", "theory/wishart.py",
          "(count, abs(n - p), self._values)", "(count, abs(n - p) + 1, self._values)", AVERAGED),
    Plant("minimum-norm risk has + 1 for − 1", "theory/ridge_averages.py",
          "unpenalised_sums(n, p, abs(n - p) - 1)", "unpenalised_sums(n, p, abs(n - p) + 1)",
          "minimum_norm"),
    Plant("the Marchenko–Pastur density is doubled", "theory/wishart.py",
          "(8 * np.pi * values)", "(4 * np.pi * values)", "marchenko"),
    Plant("the best penalty lacks its factor p", "theory/ridge_averages.py",
          "return p * (noise_sd / coef_norm) ** 2", "return (noise_sd / coef_norm) ** 2",
          "beats_the_best"),
    Plant("E[1/S] is the familiar 3/n", "theory/uniform_line.py",
          "return n * (n - 1) * scale,", "return 3 / n,", LINE),
    Plant("the inverse Wishart divides by n − p", "theory/random_designs.py",
          "n - intercept - p - 1", "n - intercept - p", GAUSSIAN),
    Plant("the mean's variance ignores that of f", "theory/random_designs.py",
          "(spread + noise) / n", "noise / n", "sample_mean"),
    Plant("the Gaussian kernel lacks its half", "theory/kernels.py",
          "-(r**2) / 2", "-(r**2)", ALIKE),
    Plant("neighbours' leverage is 1/(k + 1)", "theory/neighbors.py",
          "1 / np.maximum(self._counts, self.model.k)[", "1 / (1 + self._counts * self.model.k)[",
          "df_is_the_covariance"),
    Plant("the spline's penalty scales as x²", "theory/smoothing_splines.py",
          "3 * np.log(self._range)", "2 * np.log(self._range)", ALIKE),
    Plant("a natural spline's tail has the wrong slope", "theory/bases.py",
          "* width * 3.0", "* width * 2.0", ALIKE),
    Plant("a spline's pieces lose the sign of the knot", "theory/piecewise.py",
          "(-knot) ** (degree - j)", "knot ** (degree - j)", "any_spline"),
    Plant("the expected ambiguity is B/m", "theory/ensembles.py",
          "(1 - 1 / members)", "(1 / members)", "ensembles_gain"),
    Plant("the ensemble's error is A + B/(m − 1)", "theory/ensembles.py",
          "least=0) / members", "least=0) / (members - 1)", "ensembles_gain"),
    Plant("the ambiguity divides by m − 1", "theory/ensembles.py",
          "var(axis=-2)", "var(axis=-2, ddof=1)", "ambiguity_is"),

    Plant("noise is scaled by the variance", "sims/sampling.py",
          "y *= problem.sd(x)[..., None]", "y *= problem.sd(x)[..., None] ** 2", TERMS),
    Plant("Laplace's scale is taken for its sd", "sims/sampling.py",
          "scale=np.sqrt(0.5)", "scale=1", TERMS),
    Plant("exponential noise is not centred", "sims/sampling.py",
          "standard_exponential(shape) - 1", "standard_exponential(shape)", "bias_at_each_point"),
    Plant("Student's t is not scaled to its sd", "sims/sampling.py",
          " * np.sqrt(1 - 2 / noise.df)", "", TERMS),
    Plant("AR(1) innovations keep variance 1", "sims/sampling.py",
          "np.sqrt(1 - correlation.rho**2)", "1", TERMS),
    Plant("the covariance's root is transposed", "sims/sampling.py",
          "cholesky(design.cov).T", "cholesky(design.cov)", "gaussian"),
    Plant("subsets are drawn with replacement", "sims/sampling.py",
          "taken[starts + place] = True", "pass", "ensembles_gain"),
    Plant("the sample variance divides by n", "sims/draws.py",
          "sum(axis=2) / (size - 1)", "sum(axis=2) / size", TERMS),
    Plant("bias² is the plug-in one", "sims/draws.py",
          "mean**2 - spread / size", "mean**2", TERMS),
    Plant("the test response is the training one", "sims/draws.py",
          "sampling.responses(problem, x, rng, y.shape[2]) - fitted", "y - fitted",
          "in_sample_error"),
    Plant("df by covariance lacks its half", "sims/draws.py",
          "(2 * sd**2)", "sd**2", "df_is_the_covariance"),
    Plant("ridge penalises the mean square", "sims/linear.py",
          "np.sqrt(model.lam) * np.eye", "np.sqrt(rows * model.lam) * np.eye", ALIKE),
    Plant("bins are closed on the right", "sims/splines.py",
          "at >= knot[:, None]", "at > knot[:, None]", ALIKE),
    Plant("the sweep trains on one column too few", "sims/nested.py",
          "< sizes[:, None]", "< sizes[:, None] - 1", AVERAGED),
]
# fmt: on
