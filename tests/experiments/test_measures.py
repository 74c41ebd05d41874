"""Each measure against its definition, and each error against the jackknife."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import bothways as bw
from bothways.experiments.frames import run_of
from tests.experiments.reported import blocks_of

TRUTH, Z = 2.0, stats.norm.ppf(0.975)
COUNT = 600


def defined(e, s, reference):
    """The measures as the manual states them."""
    return {
        "bias": e.mean() - TRUTH,
        "relative_bias": e.mean() / TRUTH - 1,
        "empirical_se": e.std(ddof=1),
        "mse": np.mean((e - TRUTH) ** 2),
        "rmse": np.mean((e - TRUTH) ** 2) ** 0.5,
        "median_bias": np.median(e) - TRUTH,
        "median_absolute_error": np.median(np.abs(e - TRUTH)),
        "model_se": np.mean(s**2) ** 0.5,
        "se_error": np.mean(s**2) ** 0.5 / e.std(ddof=1) - 1,
        "coverage": np.mean(np.abs(e - TRUTH) <= Z * s),
        "bias_eliminated_coverage": np.mean(np.abs(e - e.mean()) <= Z * s),
        "width": 2 * Z * s.mean(),
        "rejection": np.mean(np.abs(e) > Z * s),
        "relative_precision": reference.var() / e.var() - 1,
    }


@pytest.fixture(scope="module")
def fits():
    u, v, w = np.random.default_rng(0).gamma(4, 0.5, (3, COUNT))
    rows = {"a": (u + 0.2, 0.3 * (u + w)), "b": (0.6 * u + 0.3 * v, 0.2 + 0.2 * w)}
    return pd.concat(
        pd.DataFrame({"method": name, "replication": range(COUNT), "estimate": e, "se": s})
        for name, (e, s) in rows.items()
    )


def run_on(frame):
    return run_of(frame, TRUTH, {"se": "se"}, None, (), None)


@pytest.mark.parametrize("paired", [False, True])
def test_a_measure_is_its_definition_and_its_error_is_the_jackknifes(fits, paired):
    (a, s), (b, t) = fits[["estimate", "se"]].to_numpy().reshape(2, COUNT, 2).transpose(0, 2, 1)

    def measured(rows):
        first, second = defined(a[rows], s[rows], b[rows]), defined(b[rows], t[rows], b[rows])
        return {name: first[name] - paired * second[name] for name in first}

    run = run_on(fits)
    table = run.compare("a", "b") if paired else run.performance("b").query("method == 'a'")
    table = table.set_index("measure").drop("failure")
    whole = pd.Series(measured(slice(None)))[table.index]
    left_out = pd.DataFrame(measured(np.arange(COUNT) != row) for row in range(COUNT))
    assert len(table) == 14 - paired
    assert list(table.value) == pytest.approx(list(whole), rel=1e-11)
    # The jackknife does not hold for a median, or for an indicator of an estimated point.
    smooth = table.index.drop(["bias_eliminated_coverage", "median_bias", "median_absolute_error"])
    jackknife = left_out[smooth].std(ddof=0) * (COUNT - 1) ** 0.5
    assert list(table.se[smooth]) == pytest.approx(list(jackknife), rel=0.02)
    assert ((table.low < table.value) & (table.value < table.high)).all()


def value_of(measure, truth=0, level=0.95, **columns):
    table = bw.performance(columns, truth=truth, level=level, **{name: name for name in columns})
    return table.set_index("measure").loc[measure]


def test_a_perfect_score_is_not_one_plus_or_minus_nothing():
    found = value_of("coverage", low=[-1] * 1000, high=[1] * 1000)
    assert (found.value, found.high) == (1, 1)
    assert found.low == pytest.approx(0.025 ** (1 / 1000))
    assert found.se == pytest.approx(0.001)


def test_methods_that_never_disagree_are_not_known_to_be_the_same(fits):
    twins = fits.query("method == 'a'")
    table = run_on(pd.concat([twins, twins.assign(method="b")])).compare("a", "b")
    found = table.set_index("measure").loc["coverage"]
    assert found.low < found.value == 0 < found.se < found.high < 0.005


def test_an_interval_is_students_given_df_and_the_ends_come_first():
    given = {"estimate": [2.5, 2.5, 2.5], "se": [1, 1, 1]}
    assert value_of("coverage", **given).value == 0
    assert value_of("coverage", level=0.99, **given).value == 1
    assert value_of("coverage", **given, df=[5, 6, np.inf]).value == pytest.approx(1 / 3)
    assert value_of("coverage", **given, low=[0, 0, 1]).value == pytest.approx(2 / 3)


def test_a_p_value_at_the_level_rejects_and_overrules_the_interval():
    assert value_of("rejection", level=0.9, p=[0.1, 0.11], low=[1, 1]).value == 0.5


@pytest.mark.parametrize(("unit", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_the_units_and_the_origin_change_nothing(fits, unit, offset):
    moved = fits.assign(estimate=fits.estimate * unit + offset, se=fits.se * unit)
    usual, found = (
        bw.performance(frame, truth=truth, se="se").query("measure in ('bias', 'empirical_se')")
        for frame, truth in ((fits, TRUTH), (moved, TRUTH * unit + offset))
    )
    parts = ["value", "se", "low", "high"]
    assert found[parts].to_numpy() / unit == pytest.approx(usual[parts].to_numpy(), rel=1e-5)


def test_equal_estimates_and_a_lone_one_give_no_false_number():
    assert list(value_of("empirical_se", estimate=[0.1] * 7)[["value", "se"]]) == [0, 0]
    lone = bw.performance({"estimate": [1.0], "se": [1.0]}, truth=0, se="se").set_index("measure")
    assert lone.value.bias == 1
    assert lone.se.isna().all()
    assert np.isnan(lone.value.empirical_se)


def test_a_comparison_uses_the_replications_on_which_both_worked(fits):
    frame = fits.reset_index(drop=True)
    frame.loc[[0, 1, COUNT + 1, COUNT + 2], "se"] = np.nan
    shuffled = frame.drop(3).sample(frac=1, random_state=0).sort_values("method", kind="stable")
    found, clean = (run_on(f).compare("a", "b") for f in (shuffled, fits.query("replication > 3")))
    assert_frame_equal(found.iloc[:-1, :-1], clean.iloc[:-1, :-1], rtol=1e-9)
    assert set(found.failed) == {3}
    assert list(found.iloc[-1][["measure", "value", "used"]]) == ["failure", 0, COUNT - 1]


def test_estimates_from_elsewhere_give_the_table_of_a_run():
    def median(x):
        return {"estimate": np.median(x), "se": x.std() if x[0] > -1 else np.nan}

    methods = {"mean": lambda x: {"estimate": x.mean(), "se": 0.5}, "median": median}
    conditions = {"mu": [1, 0], "law": ["z", "a"]}
    experiment = bw.Experiment(
        lambda rng, mu, law: rng.normal(mu, size=5), methods, conditions, lambda mu: mu
    )
    run = experiment.run(50, rng=0)
    roles = {"truth": "mu", "se": "se", "by": ["mu", "law"], "reference": "mean"}
    table = run.performance("mean")
    assert_frame_equal(bw.performance(run.estimates, **roles), table)
    assert_frame_equal(bw.performance(run.estimates.drop(columns="replication"), **roles), table)
    assert set(table.query("measure == 'relative_bias'").mu) == {1}


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        (lambda f: pd.concat([f, f[5:6]]), {}, "'a' has two rows for replication 5"),
        (lambda f: f.assign(t=f.se.where(f.replication > 1)), {"truth": "t"}, "'a', in 2 row"),
        (lambda f: f.assign(o=True), {"se": "se", "outside": "o"}, "without both of those"),
        (lambda f: f, {"estimate": ["estimate", "se"]}, "'method' names them too"),
        (lambda f: f.assign(b=1), {"estimate": ["estimate", "b"], "se": "se"}, "se has 1 column"),
        (lambda f: f, {"estimate": ["estimate", "estimate"]}, "have the same columns"),
        (lambda f: f.assign(t=np.nan), {"truth": "t"}, "truth is missing"),
        (lambda f: f, {"se": "sd"}, "No columns are named 'sd'"),
        (lambda f: f, {"se": "se", "p": "se"}, "'se' is named twice"),
        (lambda f: f.assign(estimate="1.5"), {}, "must hold numbers, unlike '1.5'"),
        (lambda f: f.assign(method=None), {}, "'method' has no value in 1,200"),
        (lambda f: f[["method", "se"]], {}, "Name the column of estimates"),
        (lambda f: f[["method", "estimate"]][1:], {"reference": "a"}, "cannot be paired by order"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: "fits.csv", {}, "must be a pandas data frame"),
    ],
)
def test_a_mistake_in_a_frame_is_named(fits, change, roles, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bw.performance(change(fits), **{"truth": 1} | roles)


def test_the_error_of_bias_eliminated_coverage_allows_for_the_estimated_mean():
    """An interval x ± 1.5 holds m where x < m + 1.5, so coverage has the slope P(x > 2.5)."""
    count, missed = 200_000, np.exp(-2.5)
    x = np.random.default_rng(0).exponential(size=count)
    found = value_of("bias_eliminated_coverage", estimate=x, low=x - 1.5, high=x + 1.5)
    variance = missed * (1 - missed) + missed**2 - 2 * missed * 2.5 * missed
    assert found.se == pytest.approx((variance / count) ** 0.5, rel=0.02)


def test_a_truth_that_varies_gives_the_measures_of_the_errors_and_leaves_rejection_alone(fits):
    shift = np.tile(np.random.default_rng(1).exponential(5, COUNT), 2)
    moved = fits.assign(estimate=fits.estimate + shift, truth=TRUTH + shift)
    varied = run_of(moved, "truth", {"se": "se"}, None, (), None)
    others = "measure not in ('relative_bias', 'rejection')"
    for table in (lambda run: run.performance("b"), lambda run: run.compare("a", "b")):
        assert_frame_equal(table(varied).query(others), table(run_on(fits)).query(others))
    rejection = run_on(moved).performance(measure="rejection")
    assert_frame_equal(varied.performance(measure="rejection"), rejection)
    relative = (moved.estimate / moved.truth - 1).groupby(moved.method).mean()
    assert list(varied.performance(measure="relative_bias").value) == pytest.approx(list(relative))
    assert list(varied.estimates.truth) == list(moved.truth)
    zipped, usual = (r.panel(kind="zip", where={"method": "a"}) for r in (varied, run_on(fits)))
    assert zipped.series[0].x == pytest.approx(usual.series[0].x)


def test_a_truth_of_both_signs_has_no_relative_bias_and_a_failed_fit_needs_none():
    frame = {"estimate": [1, -2, np.nan, 4], "u": [0.5, -1, np.nan, 2]}
    run = run_of(frame, "u", {}, None, (), None)
    table = run.performance().set_index("measure")
    assert (table.value["bias"], table.failed["bias"]) == (0.5, 1)
    assert "relative_bias" not in table.index
    with pytest.raises(ValueError, match="which reaches 0 here"):
        run.performance(measure="relative_bias")
    prose, blocks = blocks_of(run)
    assert "The truth differs between replications, and each fit is set against its own" in prose
    assert blocks["table", "conditions"].rows == [["varies, from -1 to 2", 4]]


def test_with_no_truth_there_are_the_measures_that_need_none(fits):
    found, whole = (bw.performance(fits, se="se", truth=t, reference="a") for t in (None, TRUTH))
    needy = ["bias", "relative_bias", "mse", "rmse", "coverage"]
    kept = ~whole.measure.isin([*needy, "median_bias", "median_absolute_error"])
    assert_frame_equal(found, whole[kept].reset_index(drop=True))
    with pytest.raises(ValueError, match="coverage needs the true value"):
        run_of(fits, None, {"se": "se"}, None, (), None).panel(kind="zip", where={"method": "a"})


def test_methods_side_by_side_are_those_of_the_long_frame(fits):
    long = fits.assign(se=fits.se.where(fits.method == "a"), df=9, c=fits.replication % 2)
    a, b = (long[long.method == name] for name in "ab")
    wide = a.drop(columns="method").rename(columns={"estimate": "a"}).assign(b=b.estimate)
    common = {"truth": TRUTH, "df": "df", "by": "c", "reference": "b"}
    found = bw.performance(wide, estimate=["a", "b"], se=["se", None], **common)
    assert_frame_equal(found, bw.performance(long, se="se", **common))
    shared = bw.performance(wide, estimate=["a", "a"], se=["se", "b"])
    assert list(shared.method.unique()) == ["se", "b"]


@pytest.mark.parametrize(
    ("low", "high", "covers", "rejects", "width", "unbounded"),
    [
        (-1, 1, 1, 1, np.inf, 1),
        (1, 3, 0, 0, np.inf, 1),
        (-np.inf, 1, 1, 1, np.inf, 1),
        (-np.inf, np.inf, 0, 1, 0, 0),
    ],
)
def test_a_set_outside_its_ends_is_all_that_the_interval_is_not(
    low, high, covers, rejects, width, unbounded
):
    frame = {"low": [low] * 2, "high": [high] * 2, "outside": [True] * 2}
    run = run_of(frame, 2, {name: name for name in frame}, None, (), None)
    names = ("coverage", "rejection", "width", "unbounded")
    found = [run.performance(measure=name).value[0] for name in names]
    assert found == [covers, rejects, width, unbounded]
    assert ("unbounded" in set(run.performance().measure)) == unbounded
    assert ("2 of the 2 sets that are given by their ends are empty" in blocks_of(run)[0]) == (
        width == 0
    )


def test_cells_that_are_summed_up_together_give_what_each_gives_alone():
    rng, count = np.random.default_rng(0), 40
    frame = pd.DataFrame({"c": np.repeat(range(5), 2 * count), "method": [*"ab"] * 5 * count})
    frame["estimate"], frame["se"] = rng.exponential(size=(2, len(frame))) * 10.0**frame.c.values
    frame["low"], frame["high"] = frame.estimate - frame.se, frame.estimate + frame.se
    frame.loc[3, "estimate"], frame.loc[100, "high"] = np.nan, np.inf

    def tables(part):
        run = run_of(part, 1, {name: name for name in ("se", "low", "high")}, None, "c", None)
        both = pd.concat([run.performance("a"), run.compare("a", "b")])
        return both.query("measure != 'unbounded'").set_index(["c", "method", "measure"])

    alone = pd.concat([tables(part) for _, part in frame.groupby("c")])
    pd.testing.assert_frame_equal(tables(frame).sort_index(), alone.sort_index())
