import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

import bothways as bw
from bothways.analysis.units import Units, copied_rows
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

# Copied rows


def curve(r, x):
    return x, np.sin(6 * x) + r.normal(size=len(x))


def classes(r, x, score, flipped):
    return x, (score > np.median(score)) ^ (r.random(len(x)) < flipped)


def mostly_zeros(r, n):
    x, y = curve(r, r.random(n))
    return x * (x > 0.6), y * (x > 0.6)


def one_hot(r, n):
    levels = r.integers(4, size=(n, 3))
    return classes(r, np.eye(4)[levels].reshape(n, -1), levels.sum(axis=1), 0.02)


DISTINCT = {
    "continuous": lambda r, n: curve(r, r.random(n)),
    "equally spaced x": lambda r, n: curve(r, np.linspace(0, 1, n)),
    "three doses": lambda r, n: curve(r, r.integers(3, size=n)),
    "classes": lambda r, n: classes(r, x := r.random(n), x, 0.2),
    "many yes-no columns": lambda r, n: classes(r, x := r.integers(2, size=(n, 40)), x[:, 0], 0.2),
    "documents": lambda r, n: (np.array([f"text {i}" for i in range(n)]), r.integers(2, size=n)),
}
COINCIDING = {
    "three discrete columns": lambda r, n: classes(
        r, x := r.integers(4, size=(n, 3)), x[:, 0], 0.2
    ),
    "ten yes-no columns": lambda r, n: classes(r, x := r.integers(2, size=(n, 10)), x[:, 0], 0.1),
    "a sum with no noise": lambda r, n: (x := r.integers(4, size=(n, 3)), x.sum(axis=1)),
    "a threshold on age": lambda r, n: (x := r.integers(18, 80, n), x > 50),
    "a rare class": lambda r, n: (r.integers(18, 80, n), r.random(n) < 0.02),
    "rounded": lambda r, n: np.round(curve(r, r.random(n)), 1),
    "closely related": lambda r, n: (x := r.integers(200, size=n), x + r.integers(3, size=n)),
    "counts": lambda r, n: (x := r.integers(5, size=(n, 2)), r.poisson(1 + 3 * x[:, 0])),
    "ten values": lambda r, n: (x := r.integers(10, size=n), x**2),
    "mostly zeros": mostly_zeros,
    "one-hot": one_hot,
}
COPYING = {
    "five times": lambda r, n: np.arange(n).repeat(5),
    "stacked": lambda r, n: np.tile(np.arange(n), 2),
    "one to five times": lambda r, n: r.permutation(np.arange(n).repeat(r.integers(1, 6, n))),
    "resampled": lambda r, n: r.integers(n, size=n),
    "a few": lambda r, n: np.r_[:n, 3, 40, 41],
}


@pytest.mark.parametrize("copying", COPYING)
@pytest.mark.parametrize("kind", DISTINCT)
def test_copies_share_a_label_and_no_other_rows_do(kind, copying):
    r = np.random.default_rng(0)
    (x, y), rows = DISTINCT[kind](r, 300), COPYING[copying](r, 300)
    assert copied_rows(x, y) is None
    np.testing.assert_array_equal(copied_rows(x[rows], y[rows]), pd.factorize(rows)[0])


@pytest.mark.parametrize("n", [100, 400, 3000])
@pytest.mark.parametrize("kind", COINCIDING)
def test_rows_that_coincide_by_chance_are_left_alone(kind, n):
    for seed in range(5):
        assert copied_rows(*COINCIDING[kind](np.random.default_rng(seed), n)) is None


def test_a_discrete_table_stacked_twice_pairs_its_rows_and_no_more():
    x, y = COINCIDING["three discrete columns"](np.random.default_rng(0), 400)
    assert np.bincount(copied_rows(np.r_[x, x], np.r_[y, y])).tolist() == [2] * 400


@pytest.mark.parametrize(
    "held",
    [
        lambda x: pd.DataFrame({"x": x, "text": "a", "gap": pd.array([None] * len(x), "Int64")}),
        lambda x: sparse.csr_array(x[:, None]),
        lambda x: sparse.csr_array((x, (np.arange(len(x)), 0 * x.astype(int))), (len(x), 10**6)),
        lambda x: np.array([{"x": value} for value in x]),
        lambda x: np.tile(x[:, None, None], (2, 2)),
    ],
    ids=["frame", "sparse", "wide", "dictionaries", "images"],
)
def test_copies_are_found_in_any_container(held):
    rows = np.r_[:30, 4, 7]
    x, y = np.random.default_rng(0).random((2, 30))[:, rows]
    np.testing.assert_array_equal(copied_rows(held(x), y), rows)


# Time series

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
