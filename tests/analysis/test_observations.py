import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import bothways as bw
from bothways.analysis.observations import has_members, member_losses

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(5, 2, size=(80, 3)), columns=list("abc"))
Y = (FRAME.a + RNG.normal(size=80)).to_numpy()
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [4, 6])]


def on_held_out_rows(estimator, y, loss):
    fitted = estimator.fit(FRAME[:40], y[:40])
    predicted = fitted.predict(FRAME[40:])
    return predicted, member_losses(fitted, FRAME[40:], y[40:], predicted, loss).sum(axis=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(3, random_state=0),
        ensemble.ExtraTreesRegressor(3, random_state=0),
        ensemble.BaggingRegressor(n_estimators=3, max_features=2, random_state=0),
        ensemble.VotingRegressor(
            [("a", DummyRegressor()), ("b", "drop"), ("c", DecisionTreeRegressor(random_state=0))],
            weights=[1, 9, 3],
        ),
        make_pipeline(
            make_column_transformer((StandardScaler(), ["b", "a"])),
            "passthrough",
            make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(3, random_state=0)),
        ),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore"), ["b"]), remainder="passthrough"
            ),
            ensemble.BaggingRegressor(n_estimators=3, random_state=0),
        ),
    ],
    ids=["forest", "extra trees", "bagging", "weighted vote", "pipelines", "sparse"],
)
def test_an_ensembles_squared_error_is_its_members_less_their_diversity(estimator):
    predicted, (members, diversity) = on_held_out_rows(estimator, Y, "squared")
    assert diversity > 0
    assert members - diversity == pytest.approx(np.sum((predicted - Y[40:]) ** 2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestClassifier(1, random_state=0),
        ensemble.BaggingClassifier(n_estimators=1, max_features=2, random_state=0),
        ensemble.VotingClassifier([("only", GaussianNB())], voting="soft"),
    ],
    ids=["forest", "bagging", "vote"],
)
def test_a_lone_member_has_the_ensembles_mistakes_and_no_diversity(estimator):
    predicted, totals = on_held_out_rows(estimator, LABELS, "zero-one")
    assert list(totals) == [np.sum(predicted != LABELS[40:]), 0]


@pytest.mark.slow
def test_dissent_from_a_wrong_majority_is_negative_diversity():
    says = [DummyClassifier(strategy="constant", constant=label) for label in (0, 0, 1)]
    vote = ensemble.VotingClassifier(list(zip("abc", says, strict=True)))
    y = (np.arange(400) >= 100).astype(int)
    result = bw.decompose_data(vote, np.zeros(400), y, "zero-one", rounds=1, rng=0)
    assert result.error.value == pytest.approx(3 / 4)
    assert result.member_error.value == pytest.approx(2 / 3 * 3 / 4 + 1 / 3 * 1 / 4)
    assert result.diversity.value == pytest.approx(1 / 3 * 1 / 4 - 1 / 3 * 3 / 4)
    assert result.diversity.low < result.diversity.value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "y", "loss"),
    [
        (ensemble.RandomForestRegressor(3), Y, "squared"),
        (ensemble.BaggingClassifier(DecisionTreeClassifier(), 3), LABELS, "zero-one"),
    ],
)
def test_both_splits_of_an_ensembles_error_add_up(estimator, y, loss):
    result = bw.decompose_data(estimator, FRAME, y, loss, rng=0)
    assert result.fits == 105
    assert result.diversity.value != 0
    assert result.member_error.value - result.diversity.value == pytest.approx(result.error.value)
    assert list(result.to_frame().term)[-2:] == ["member_error", "diversity"]


def test_boosting_and_stacking_are_not_averages_of_members():
    assert not has_members(ensemble.GradientBoostingRegressor())
    assert not has_members(ensemble.AdaBoostRegressor())
    assert not has_members(ensemble.StackingRegressor([("a", DummyRegressor())]))


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
@pytest.mark.parametrize(
    ("model", "cell"),
    [
        (KNeighborsRegressor(), np.nan),
        (DecisionTreeRegressor(), 1e39),
        (make_pipeline(PolynomialFeatures(12), DecisionTreeRegressor()), 1e29),
    ],
)
def test_scikit_learn_still_refuses_what_is_not_finite_where_it_is_used(model, cell):
    x = np.r_[np.arange(29.0), cell][:, None]
    with pytest.raises(ValueError, match=r"contains (NaN|infinity)"):
        bw.cross_validate(model, x, np.arange(30.0), 3, rng=0)
