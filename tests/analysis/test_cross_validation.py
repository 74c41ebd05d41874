import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bothways as bw
from bothways import sims, strategies
from bothways.analysis import cross_validation
from bothways.analysis.units import copied_rows
from bothways.runner import one_thread
from bothways.spec import UndeterminedFit
from tests.sims import twins

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 3, 61)
Y = np.sin(2 * X) + RNG.normal(0, 0.3, 61)
MODELS = [
    *(bw.Polynomial(degree) for degree in (0, 3, 6)),
    bw.Step(3),
    bw.CubicSpline(3),
    bw.CubicSpline([1.5]),
    bw.NaturalSpline(2),
    bw.Ridge(2, basis=bw.Polynomial(3)),
    bw.SmoothingSpline(df=5),
    bw.NearestNeighbors(3),
]


def slowly(model, x, y, splits):
    x = x.reshape(len(y), -1)
    return [
        (y[test] - twins.predict(model, x[train], y[train], x[test])) ** 2 for train, test in splits
    ]


@pytest.mark.parametrize("folds", [KFold(7, shuffle=True, random_state=0), TimeSeriesSplit(2)])
def test_shared_work_equals_refitting_each_model_to_each_fold(folds):
    for model, found in zip(MODELS, bw.cross_validate_all(MODELS, X, Y, folds), strict=True):
        squares = slowly(model, X, Y, folds.split(X))
        assert_allclose(found.fold_mse, [part.mean() for part in squares], rtol=1e-6)
        assert_allclose(found.mse, np.concatenate(squares).mean(), rtol=1e-6)


@pytest.mark.slow
@settings(max_examples=3 * settings().max_examples)
@given(strategies.problems(), st.data())
def test_a_fold_for_each_row_is_leave_one_out_whichever_way_it_is_asked(problem, data):
    model, (x, y) = (
        data.draw(strategies.models(problem.design, strategies.LINEAR_KINDS)),
        sims.sample(problem, rng=0),
    )
    squares = np.concatenate(slowly(model, x, y, LeaveOneOut().split(x)))
    for folds in ("loo", len(y), LeaveOneOut()):
        found = bw.cross_validate(model, x, y, folds, rng=0)
        assert_allclose(found.mse, squares.mean(), rtol=1e-5)
        assert_allclose(found.se, squares.std(ddof=1) / np.sqrt(len(y)), rtol=1e-5)


def test_a_seed_deals_the_same_folds_to_a_built_in_model_and_to_an_estimator():
    ours, theirs = (
        bw.cross_validate(m, X, Y, rng=5) for m in (bw.Polynomial(1), LinearRegression())
    )
    assert_allclose(ours.fold_mse, theirs.fold_mse)
    assert ours.mse != bw.cross_validate(bw.Polynomial(1), X, Y, rng=6).mse


def test_many_folds_are_taken_in_batches():
    x = np.linspace(0, 1, 600)
    assert_allclose(
        *(bw.cross_validate(bw.Polynomial(2), x, np.cos(9 * x), f).mse for f in ("loo", 600))
    )


def test_a_pipeline_gets_the_frame_and_groups_stay_together():
    frame = pd.DataFrame({"kind": ["a", "b"] * 6, "unused": "text"}, index=range(12, 0, -1))
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LinearRegression())
    found = bw.cross_validate(model, frame, [0, 1] * 6, GroupKFold(3), groups=np.arange(12) // 4)
    assert found.mse == pytest.approx(0, abs=1e-20)


def test_an_undetermined_candidate_does_not_stop_the_others():
    x, y = np.repeat([0.0, 1, 2], 4), np.arange(12.0)
    models = [bw.Polynomial(1), bw.Polynomial(3), bw.Step([0.2, 0.8])]
    line, cubic, step = bw.cross_validate_all(models, x, y, 6, 0)
    assert line.mse == pytest.approx(bw.cross_validate(models[0], x, y, 6, rng=0).mse)
    assert isinstance(cubic, UndeterminedFit)
    assert "[0.2, 0.8)" in str(step)
    with pytest.raises(UndeterminedFit, match="training fold"):
        bw.cross_validate(models[1], x, y, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 62}, "at most 61"),
        ({"folds": ShuffleSplit(1)}, "2 different splits"),
        ({"folds": "ten"}, "a count, 'loo' or"),
        ({"groups": np.arange(61) % 4}, r"folds \(for 4 groups\) must be at most 4"),
    ],
)
def test_bad_folds_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bw.cross_validate(bw.Polynomial(1), X, Y, **options)


def test_the_result_prints_tabulates_and_draws():
    found = bw.cross_validate(bw.Polynomial(3), X, Y[:, None], 5, rng=0)
    assert "Polynomial(3)" in repr(found)
    assert found.to_frame()["mse"].tolist() == found.fold_mse.tolist()
    assert found.panel().series[0].y == found.fold_mse.tolist()


@pytest.mark.parametrize("folds", [StratifiedKFold(4), LeaveOneOut()])
def test_zero_one_loss_is_one_less_scikit_learns_accuracy(folds):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    labels = np.array(["low", "middle", "high"])[np.digitize(x.sum(axis=1), [-0.5, 0.5])]
    model, ours = KNeighborsClassifier(3), "loo" if isinstance(folds, LeaveOneOut) else folds
    result = bw.cross_validate(model, x, labels, ours, loss="zero-one")
    np.testing.assert_allclose(result.fold_mse, 1 - cross_val_score(model, x, labels, cv=folds))
    assert list(result.to_frame()) == ["fold", "error"]
    with pytest.raises(ValueError, match="is a classifier; pass loss='zero-one'"):
        bw.cross_validate(model, x, labels)
    with pytest.raises(ValueError, match="needs a classifier"):
        bw.cross_validate(bw.Ridge(1), x, labels, loss="zero-one")


@pytest.mark.slow
@pytest.mark.parametrize("folds", [5, "loo"])
@pytest.mark.parametrize("k", [3, 4])
def test_a_builtin_model_votes_between_two_classes_as_its_twin_does(folds, k):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(30, 2))
    x, labels = np.r_[x, x[:12]], np.resize(np.where(x[:, 0] > rng.normal(size=30), "b", "a"), 42)
    models = [bw.NearestNeighbors(k), KNeighborsClassifier(k)]
    # An odd vote has no tie, and an even one must break it alike. Copies would tie in distance.
    ours, theirs = bw.cross_validate_all(models, x[:30], labels[:30], folds, 0, loss="zero-one")
    np.testing.assert_allclose(ours.fold_mse, theirs.fold_mse)
    models = [bw.Ridge(k), RidgeClassifier(k)]
    ours, theirs = bw.cross_validate_all(models, x, labels, folds, 0, loss="zero-one")
    np.testing.assert_allclose(ours.fold_mse, theirs.fold_mse)
    assert ours.copies == 12


COPYING = np.random.default_rng(0)
TIMES = COPYING.choice([1, 2, 2, 5], 60)
COPIED_X, COPIED_Y = (COPYING.normal(size=60).repeat(TIMES) for _ in "xy")


@pytest.mark.slow
@pytest.mark.parametrize(
    "x", [COPIED_X, COPIED_X.round(1).clip(-1.2, 1.2)], ids=["distinct", "tied"]
)
@pytest.mark.parametrize(
    "model",
    [
        bw.Polynomial(3),
        bw.Step(3),
        bw.CubicSpline(2),
        bw.CubicSpline([0.05]),
        bw.NaturalSpline(3),
        bw.NaturalSpline([0.05]),
        bw.Ridge(2, basis=bw.NaturalSpline(2)),
        bw.SmoothingSpline(0.1),
        bw.KernelRidge(0.5),
        bw.NearestNeighbors(1),
        bw.NearestNeighbors(4),
    ],
    ids=repr,
)
def test_sets_of_copies_are_left_out_as_by_real_refits_but_with_few(model, x, monkeypatch):
    units = copied_rows(x, COPIED_Y)
    assert units.max() == 59
    with one_thread():
        expected = [
            np.mean((COPIED_Y[out] - bw.fit(model, x[~out], COPIED_Y[~out]).predict(x[out])) ** 2)
            for out in units == np.c_[:60]
        ]
    refitted, real = [], cross_validation.held_out
    monkeypatch.setattr(
        cross_validation, "held_out", lambda sets, data: refitted.extend(sets) or real(sets, data)
    )
    np.testing.assert_allclose(
        bw.cross_validate(model, x, COPIED_Y, "loo").fold_mse, expected, rtol=1e-6
    )
    assert len(refitted) <= 2
