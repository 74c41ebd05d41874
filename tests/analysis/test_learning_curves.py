from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import bothways as bw
from bothways.runner import serialization

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 20))
Y = X[:, 0] + RNG.normal(size=200)

curve = partial(bw.learning_curve, rounds=1, rng=0)


def risk(rows):
    """Of least squares on 20 Gaussian features and an intercept, with noise of variance 1."""
    return (1 + 1 / rows) * (rows - 2) / (rows - 22)


@pytest.mark.slow
def test_the_errors_and_the_gain_are_unbiased_and_their_intervals_cover():
    rng, found = np.random.default_rng(1), []
    for _ in range(60):
        x, y = rng.normal(size=(120, 20)), rng.normal(size=120)
        result = curve(bw.LeastSquares(), x, y, train_size=[0.9], rng=rng)
        found.append([*result.error.to_frame().to_numpy(), *result.gain.to_frame().to_numpy()])
    value, _, low, high = np.transpose(found, (2, 0, 1))
    truth = np.array([risk(54), risk(108), risk(54) - risk(108)])
    assert (
        np.abs(bw.Estimate.mean_of(value).value - truth) < 4 * value.std(axis=0) / 60**0.5
    ).all()
    assert (np.mean((low <= truth) & (truth <= high), axis=0) >= 0.9).all()


@pytest.mark.slow
def test_the_sizes_halve_from_nine_tenths_as_far_as_the_model_can_be_fitted():
    assert curve(bw.Ridge(1), X, Y).train_size == (11, 22, 45, 90, 180)
    assert curve(bw.NearestNeighbors(30), X, Y).train_size == (45, 90, 180)
    assert curve(bw.Ridge(1), X, Y, train_size=50).train_size == (12, 25, 50)
    assert curve(bw.Ridge(1), X, Y, train_size=np.array([160, 30])).train_size == (30, 80, 160)


def test_the_gain_is_the_fall_over_the_last_doubling():
    result = curve(bw.LeastSquares(), X, Y, train_size=[40, 150, 180])
    assert result.gain.value == pytest.approx(result.error.value[1] - result.error.value[3])
    assert result.gain == result.difference(90, 180).error
    assert result.error.low[1] < result.error.high[3]
    assert "More data helped: going from 90 rows to 180 rows" in repr(result)
    assert result.to_frame()["train_size"].tolist() == result.panel().series[0].x
    assert serialization.decode(serialization.encode(result)).gain == result.gain


def test_no_gain_is_claimed_for_a_model_that_cannot_learn():
    assert "No gain is shown" in repr(curve(bw.Ridge(1e30, intercept=False), X, Y))


def test_harm_is_called_harm():
    """The smallest-norm fit is worst where the rows are about as many as the features."""
    assert "did harm" in repr(curve(bw.Ridge(0), X, Y - X[:, 0], train_size=[16], rounds=4))


def test_a_builtin_model_gives_what_its_twin_gives_one_fit_at_a_time():
    both = partial(curve, X=X[:, :2], y=Y, groups=np.arange(200) % 33, train_size=[0.9])
    ours, theirs = both(bw.LeastSquares()), both(LinearRegression())
    np.testing.assert_allclose(ours.to_frame(), theirs.to_frame())
    assert (ours.train_groups, ours.fits) == ((14, 29), 180)


def test_copies_do_not_make_more_rows_look_like_a_gain():
    coins = RNG.choice(["heads", "tails"], 100)
    x, y = np.tile(X[:100, 0], 3), np.tile(coins, 3)
    result = curve(DecisionTreeClassifier(), x, y, "zero-one", train_size=[0.9])
    assert result.copies == 200
    assert result.error.low[-1] < 0.5 < result.error.high[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_size": 181}, "between 1 and 180 of the 200 rows"),
        ({"train_size": 1}, "largest train_size must be at least 2"),
        ({"train_size": []}, "number of training sizes"),
        ({"model": bw.NearestNeighbors(100)}, "sets of 90 of the 200 rows"),
        ({"model": bw.NearestNeighbors(30), "train_size": [20, 100]}, "sets of 20"),
        ({"X": X[:19], "y": Y[:19]}, "at least 20 rows"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        curve(**{"model": bw.Ridge(1), "X": X, "y": Y, **changes})
