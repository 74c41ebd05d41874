import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

import bothways as bw
from bothways.analysis.observations import Units
from evidence.decomposition.time_series import (
    INDEPENDENT,
    KNOWN,
    LATER,
    autoregression,
    on_later_days,
    on_splits,
    series,
    share_in_blocks,
)

NOTE = "a time series, split in 20 blocks of time"
BLOCKS = np.arange(400) // 20


@pytest.fixture
def days():
    return series(np.random.default_rng(0), 400, rho=0.95, dated=False)


@pytest.mark.parametrize("case", INDEPENDENT)
def test_independent_rows_are_not_split_in_blocks_however_they_are_sorted(case):
    # At the stated level of 0.5%, three of 20 would have a chance of about 1 in 10,000.
    assert share_in_blocks(INDEPENDENT[case], 300, 20, np.random.default_rng(0)) <= 0.1


@pytest.mark.slow
def test_a_tree_that_loses_on_later_days_wins_only_on_single_rows():
    rng = np.random.default_rng(0)
    samples = [series(rng, KNOWN + LATER, 0.98, dated=False) for _ in range(80)]
    assert bw.Estimate.mean_of(np.array([on_later_days(*each)[0] for each in samples])).low > 0
    assert on_splits(*samples[0], rng, single=True)[1]
    assert not on_splits(*samples[0], rng, single=False)[1]


@pytest.mark.parametrize("form", ["column", "text", "index", "periods", "index of y"])
def test_dates_put_shuffled_rows_in_time_order(days, form):
    dates, order = pd.date_range("2020", periods=400), np.random.default_rng(1).permutation(400)
    X, y = days[0][["x"]], pd.Series(days[1])
    X = {
        "column": X.assign(date=dates),
        "text": X.set_axis(dates.strftime("%Y-%m-%d")),
        "index": X.set_axis(dates),
        "periods": X.set_axis(dates.to_period("D")),
    }.get(form, X)
    y = y.set_axis(dates) if form == "index of y" else y
    found = bw.cross_validate(bw.LeastSquares(), X.iloc[order], y.iloc[order], 20, rng=0)
    assert sorted(len(set(BLOCKS[order[test]])) for test in found.tests) == [1] * 20


def test_a_predictor_that_wanders_tells_the_time_and_one_that_does_not_tells_nothing(days):
    X, y = days
    walk = np.random.default_rng(1).normal(size=(400, 3)).cumsum(axis=0)
    np.testing.assert_array_equal(Units.found(walk, y - X.x).groups, BLOCKS)
    assert Units.found(X[["x"]], y).groups is None


def test_a_strong_predictor_hides_no_dependence_and_a_dependent_one_fakes_none(days):
    X, y = days
    assert Units.found(X, y + 100 * X.x).blocks
    rng = np.random.default_rng(1)
    X = X.assign(x=autoregression(rng, 400, 0.9))
    assert not Units.found(X, 5 * X.x + rng.normal(size=400)).blocks


def test_rows_with_one_time_share_a_block(days):
    X, y = days
    noise = np.random.default_rng(1).normal(0, 0.1, 1200)
    units = Units.found(X.loc[X.index.repeat(3)], y.repeat(3) + noise)
    np.testing.assert_array_equal(units.groups, BLOCKS.repeat(3))


def test_groups_or_a_splitter_take_the_place_of_blocks(days):
    model = bw.LeastSquares()
    assert not bw.cross_validate(model, *days, groups=range(400), rng=0).blocks
    assert not bw.cross_validate(model, *days, KFold(3)).blocks
    assert not bw.tune_ridge(*days, [1], groups=range(400)).blocks


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, **g: bw.cross_validate(bw.Ridge(1), X, y, "loo", **g),
        lambda X, y, **g: bw.cross_validate_all([bw.Ridge(1)], X, y, rng=0, **g),
        lambda X, y, **g: bw.decompose_data(DecisionTreeRegressor(), X, y, rounds=1, rng=0, **g),
        lambda X, y, **g: bw.compare(
            {"a": bw.Ridge(1), "b": bw.Ridge(9)}, X, y, rounds=1, rng=0, **g
        ),
        lambda X, y, **g: bw.sweep_data(bw.Ridge(1), X, y, "lam", [1, 9], rounds=1, rng=0, **g),
        lambda X, y, **g: bw.learning_curve(
            bw.Ridge(1), X, y, train_size=[0.9], rounds=1, rng=0, **g
        ),
        lambda X, y, **g: bw.select(X.day, y - X.x, max_knots=1, rng=0, **g),
        lambda X, y, **g: bw.tune_ridge(X, y, **g),
    ],
)
def test_each_function_treats_blocks_of_time_as_groups_and_says_so(days, call):
    found, grouped = call(*days), call(*days, groups=BLOCKS)
    table = found.to_frame()
    pd.testing.assert_frame_equal(table, grouped.to_frame()[table.columns])
    assert NOTE in repr(found)
    assert NOTE not in repr(grouped)


def test_an_ensemble_is_tested_on_whole_blocks_and_says_so(days):
    assert NOTE in repr(bw.compare_ensemble(*days, members=2))


def test_a_training_size_counts_rows_and_not_blocks(days):
    assert bw.decompose_data(bw.Ridge(1), *days, train_size=100, rounds=1, rng=0).train_size == 100
    with pytest.raises(ValueError, match="A block has about 20 rows"):
        bw.decompose_data(bw.Ridge(1), *days, train_size=5)
