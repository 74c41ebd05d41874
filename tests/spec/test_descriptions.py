import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways import inputs, sims

DESIGN, NOISE = bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bw.Normal(1), "positional"),
        (lambda: bw.Normal(sd=-1), "sd must be at least 0"),
        (lambda: bw.Normal(sd=1, correlation=[[2, 0], [0, 2]]), "ones on its diagonal"),
        (lambda: bw.Normal(sd=1, correlation=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: bw.StudentT(sd=1, df=2), "variance to be finite"),
        (lambda: bw.AR1(1), "strictly between"),
        (lambda: bw.FixedDesign([1, np.nan]), "missing or infinite"),
        (lambda: bw.FixedDesign(["1", "2"]), "real numbers"),
        (lambda: bw.FixedDesign([1j]), "real numbers"),
        (lambda: bw.FixedDesign(np.ma.masked_equal([1, 2], 2)), "masked"),
        (lambda: bw.FixedDesign([]), "shape"),
        (lambda: bw.UniformDesign(1, 1, n=3), "high must be above 1"),
        (lambda: bw.GaussianDesign(n=10**6, p=10**6), "at most"),
        (lambda: bw.GaussianDesign(n=3, p=2, cov=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: bw.Polynomial(1.5), "whole number"),
        (lambda: bw.Step([1, 1]), "listed twice"),
        (lambda: bw.Step(2.5), "a count or a list"),
        (lambda: bw.Ridge(1, basis=bw.Ridge(1)), "basis must be"),
        (lambda: bw.Ridge(1, intercept="no"), "True or False"),
        (lambda: bw.SmoothingSpline(1, df=3), "exactly one"),
        (lambda: bw.KernelRidge(1, kernel="rbf"), "'gaussian' or"),
        (lambda: bw.Ensemble(bw.Ridge(1), [[0.5]]), "row positions"),
        (lambda: bw.Problem(3, DESIGN, NOISE), "truth must be a function"),
        (lambda: bw.Problem(abs, [1, 2], NOISE), r"FixedDesign\(x\)"),
        (lambda: bw.Problem(abs, DESIGN, 1.0), "noise must be a law"),
        (lambda: bw.Problem(abs, DESIGN, bw.Normal(sd=1, correlation=np.eye(2))), "has 2 rows"),
        (lambda: sims.sample(bw.Problem(lambda x: x[:2], DESIGN, NOISE)), "each of the 3 rows"),
        (lambda: sims.sample(bw.Problem(lambda x: x * np.nan, DESIGN, NOISE)), r"truth\(x\) has"),
        (lambda: sims.sample(bw.Problem(abs, DESIGN, bw.Normal(sd=np.negative))), "negative"),
        (lambda: sims.sample(bw.Problem(float, DESIGN, NOISE)), "all the rows at once"),
        (
            lambda: bw.cross_validate(bw.Ensemble(bw.Ridge(1), [[0]]), [1, 2], [1, 2], 2),
            "fixed rows",
        ),
        (lambda: sims.predict(bw.Polynomial(1), np.eye(3), [1, 2, 3], [1, 2, 3]), "one feature"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize(
    "typed",
    [
        "Polynomial(2)",
        "LeastSquares(intercept=False)",
        "Step([3, 7.5])",
        "Ridge(0.05, basis=CubicSpline(4))",
        "SmoothingSpline(df=4)",
    ],
)
def test_a_model_prints_as_it_is_typed(typed):
    assert (
        repr(eval(typed, {name: getattr(bw, name) for name in dir(bw) if name[0].isupper()}))
        == typed
    )


def test_a_design_keeps_its_own_copy():
    x = np.arange(3.0)
    design = bw.FixedDesign(x)
    x[0] = 9
    assert design.x[0] == 0


def test_pandas_rows_are_taken_by_position_and_a_column_is_a_vector():
    assert inputs.response("y", pd.DataFrame({"y": [1, 2]}, index=[1, 0]), 2).tolist() == [1, 2]


def test_a_flat_list_is_points_for_one_feature_and_one_point_for_several():
    assert inputs.points("at", [1, 2], 1).shape == (2, 1)
    assert inputs.points("at", [1, 2], 2).shape == (1, 2)


def test_a_constant_truth_may_return_one_number():
    assert sims.sample(bw.Problem(lambda x: 4, DESIGN, bw.Normal(sd=0)))[1].tolist() == [4] * 3


def test_only_missing_data_are_to_be_removed_or_filled():
    with pytest.raises(ValueError, match="Remove those rows"):
        sims.predict(bw.Ridge(1), [1, 2], [1, np.nan], 0)
    with pytest.raises(ValueError, match=r"position 0\. It must be finite wherever"):
        sims.sample(bw.Problem(lambda x: x * np.inf, DESIGN, NOISE))
    with pytest.raises(ValueError, match=r"position 1\.$"):
        bw.Step([1, np.inf])
