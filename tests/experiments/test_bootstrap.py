"""A user's own measures, and their errors."""

from functools import cache

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways.experiments import summaries

BIAS = {"own": lambda fits: np.mean(fits["estimate"].to_numpy() - fits["truth"].to_numpy())}


@cache
def run():
    def first(x):
        return {"estimate": np.where(x[:, 1] > 1.5, np.nan, x[:, 0]), "t": x[:, 0] * 2}

    methods = {"a": first, "b": lambda x: x[:, 0] + 0.1 * x[:, 1]}
    experiment = bw.Experiment(
        lambda rng, size, mu: rng.normal([mu, 0], size=(size, 2)),
        methods,
        {"mu": [3]},
        lambda mu: mu,
        batched=True,
    )
    return experiment.run(400, rng=0)


@pytest.mark.parametrize("paired", [False, True])
def test_a_mean_of_ones_own_has_the_value_and_the_error_of_the_built_in_one(paired):
    table = run().compare("a", "b", measures=BIAS) if paired else run().performance(measures=BIAS)
    own, built_in = (table[table.measure == name] for name in ("own", "bias"))
    assert list(own.value) == pytest.approx(list(built_in.value))
    assert list(own.se) == pytest.approx(list(built_in.se), rel=0.07)
    assert list(own.high - own.low) == pytest.approx(list(built_in.high - built_in.low), rel=0.1)
    assert own[["used", "failed"]].values.tolist() == built_in[["used", "failed"]].values.tolist()


def test_the_same_fits_get_the_same_error_even_from_a_function_that_edits_them():
    def editing(fits):
        fits["estimate"] -= fits.pop("truth")
        return fits["estimate"].to_numpy().mean()

    found = bw.performance(run().estimates[:400], truth=3, by="mu", measures={"own": editing})
    expected = run().performance(measure="own", measures=BIAS)[:1]
    assert_frame_equal(found.query("measure == 'own'").reset_index(drop=True), expected)


def test_the_function_gets_the_fits_that_worked_with_their_outputs_and_the_truth():
    seen = []
    table = run().performance(measure="m", measures={"m": lambda fits: seen.append(fits) or np.nan})
    fits = run().estimates.query("method == 'a' and error.isna()").reset_index(drop=True)
    assert_frame_equal(seen[0], fits[["estimate", "t"]].assign(truth=3.0))
    assert len(seen) == 2  # A measure that is undefined is not resampled.
    assert table.value.isna().all()


def test_an_error_that_the_resamples_cannot_show_is_not_given_as_zero():
    values = np.zeros(1 + summaries.RESAMPLES)
    undefined_once = np.r_[np.arange(summaries.RESAMPLES), np.nan]
    for found in map(summaries.bootstrapped, (values, undefined_once)):
        assert found.value == 0
        assert np.isnan([found.se, found.low, found.high]).all()


def test_a_measure_of_ones_own_is_in_the_table_the_plot_and_the_report():
    own = {"Own mean": BIAS["own"], "own_mean": lambda fits: np.nan}
    value = run().performance(measure="bias").value[0]
    assert run().table("Own mean", digits=4, measures=own).rows[0][2].startswith(f"{value:.4f} (")
    assert run().panel(measures=own).y_label == "Own mean"
    blocks = [block for block in run().blocks(measures=own) if "own" in getattr(block, "id", "")]
    assert [block.type for block in blocks] == ["table", "figure"] * 2
    assert len({block.id for block in blocks}) == 4
    assert blocks[0].rows[0][1].value == pytest.approx(value)


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ({"m": lambda fits: fits["z"]}, "'m' of 'a' at mu=3 raised KeyError on its fits: 'z'. The"),
        ({"m": lambda fits: 1 / int(fits.t.is_unique)}, "ZeroDivisionError on a resample"),
        ({"m": lambda fits: fits.t.to_numpy()}, r"'m' of 'a' at mu=3 must .* not ndarray of shape"),
        ({"m": lambda fits: fits.mean()}, r"one number, not Series of shape \(3,\)"),
        ({"m": lambda fits: None}, "one number, not NoneType"),
        ({"m": 0.95}, "The measure 'm' must be a function"),
        ({"bias": len}, "no built-in one has, not 'bias'"),
        ({"t": len}, "'a' returns 't', which is also the name of a measure"),
        (["bias"], "must map names to functions"),
    ],
)
def test_a_mistake_in_a_measure_is_named(measures, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run().performance(measures=measures)
