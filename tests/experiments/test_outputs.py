"""A valid result is never a failed fit, through any interface."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import bothways as bw
from bothways.experiments.frames import run_of
from bothways.files.wording import plain
from tests.experiments.normal_means import sample

Z = stats.norm.ppf(0.975)
both_modes = pytest.mark.parametrize("batched", [False, True])


def experiment(methods, batched=True, means=(0, 0), truth=0, conditions=None):
    """Its data are normal with unit variance, and its methods work along the last axis."""

    def generate(rng, size=None, **condition):
        return rng.normal(means, size=(size, len(means)) if batched else None)

    return bw.Experiment(generate, methods, conditions, truth, batched=batched)


def table_of(run, method):
    return run.performance().query("method == @method").set_index("measure")


def prose_of(run):
    return " ".join(plain(block) for block in run.blocks() if block.type == "text")


def fieller(x):
    """For a ratio of two means. The whole line stands for any set that is not an interval."""
    a, b = x.T
    bounded, reach = b**2 > Z**2, Z * np.sqrt(np.abs(a**2 + b**2 - Z**2))
    low, high = ((a * b + side * reach) / (b**2 - Z**2) for side in (-1, 1))
    return {"low": np.where(bounded, low, -np.inf), "high": np.where(bounded, high, np.inf)}


def delta(x):
    a, b = x.T
    return {"estimate": a / b, "se": np.hypot(a, b) / b**2}


def ratios(batched=True):
    return experiment({"fieller": fieller, "delta": delta}, batched, means=(1, 0.5), truth=2)


UNBOUNDED = stats.norm.cdf(Z - 0.5) - stats.norm.cdf(-Z - 0.5)


@pytest.mark.slow
@both_modes
def test_fiellers_set_covers_when_it_is_unbounded_and_its_width_is_infinite(batched):
    run = ratios(batched).run(1000, rng=0)
    table, fits = table_of(run, "fieller"), run.estimates.query("method == 'fieller'")
    assert set(table.failed) == {0}
    assert table.value.coverage == ((fits.low <= 2) & (fits.high >= 2)).mean() > 0.95
    assert table.low.unbounded < UNBOUNDED < table.high.unbounded
    assert list(table.loc["width", ["value", "low", "high"]]) == [np.inf] * 3
    paired = run.compare("delta", "fieller").set_index("measure").value
    assert (paired.width, paired.unbounded) == (-np.inf, -table.value.unbounded)
    assert "unbounded" in str(run)
    assert f"{np.isinf(fits.low).sum()} of the 2,000 intervals with two ends are" in prose_of(run)
    ends = {"se": "se", "low": "low", "high": "high"}
    assert_frame_equal(bw.performance(run.estimates, truth=2, **ends), run.performance())


@both_modes
def test_an_infinite_end_gives_the_coverage_of_the_finite_end_alone(batched):
    methods = {
        "both": lambda x: {"low": -np.inf, "high": x.T[0] + 1},
        "alone": lambda x: {"high": x.T[0] + 1},
    }
    run = experiment(methods, batched).run(200, rng=0)
    both, alone = (table_of(run, method).value for method in methods)
    assert list(both[alone.index]) == list(alone)
    assert (both.unbounded, both.failure) == (1, 0)


@pytest.mark.parametrize(
    ("estimate", "low", "high", "fails"),
    [
        (np.inf, 2, np.inf, False),
        (-np.inf, -np.inf, 2, False),
        (np.inf, -np.inf, 2, True),
        (1, np.inf, np.inf, True),
        (1, -np.inf, -np.inf, True),
        (1, np.nan, np.inf, True),
    ],
)
def test_infinity_is_a_value_only_at_the_open_end_of_an_interval(estimate, low, high, fails):
    frame = {"estimate": [1, 2, estimate], "low": [0, 0, low], "high": [3, 3, high]}
    table = bw.performance(frame, truth=2, low="low", high="high").set_index("measure")
    assert (table.value.coverage, table.used.coverage) == (1, 3 - fails)
    assert table.value.bias == (-0.5 if fails else estimate)


def test_draws_count_unbounded_intervals_and_refuse_their_width():
    draw, quick = ratios().draw, {"atol": 0.02, "min_draws": 2**12, "rng": 0}
    assert bw.check_probability(UNBOUNDED, draw("unbounded", "fieller"), **quick)
    assert bw.check_probability(bw.AtLeast(0.95), draw("coverage", "fieller"), **quick)
    with pytest.raises(ValueError, match="mean width is infinite"):
        bw.check(1, draw("width", "fieller"), **quick)


def test_planning_reaches_a_finite_measure_and_says_that_an_infinite_one_has_no_error():
    planned = experiment({"fieller": fieller}, means=(1, 0.5), truth=2)
    run = planned.run(precision={"unbounded": 0.005, "width": 0.1}, rng=0)
    assert 0.004 < table_of(run, "fieller").se.unbounded <= 0.005
    assert "The width of 'fieller' is infinite" in run.notes[-1]


def test_an_infinite_width_is_drawn_on_a_line_of_its_own_above_every_finite_one():
    series = ratios().run(100, rng=0).panel("width").series
    infinite, finite = (each for each in series if each.role == "simulated")
    (line,) = (each for each in series if each.label == "infinity")
    assert infinite.y[0] == line.y[0] > finite.high[0]


def test_a_method_may_flag_its_own_unbounded_sets():
    run = experiment({"it": lambda x: fieller(x) | {"unbounded": x.T[0] > 0}}).run(50, rng=0)
    assert table_of(run, "it").value.unbounded == run.estimates.unbounded.mean()


def discoveries(x, threshold=1.5):
    """The first of two hypotheses is null."""
    false, true = (threshold < x.T).astype(float)
    return {"fdr": false / np.maximum(false + true, 1), "precision": true / (false + true)}


@both_modes
def test_an_undefined_extra_output_leaves_the_others_their_fits(batched):
    methods = {"it": discoveries, "strict": lambda x: discoveries(x, 2)}
    run = experiment(methods, batched, means=(0, 1)).run(1000, rng=0)
    table, fits = table_of(run, "it"), run.estimates.query("method == 'it'")
    false, true = stats.norm.sf([1.5, 0.5])
    assert table.low.fdr < false * (1 - true / 2) < table.high.fdr
    assert list(table.used) == [1000, defined := fits.precision.count(), 1000]
    assert table.value.precision == pytest.approx(fits.precision.mean())
    assert set(table.failed) == {0}
    strict = table_of(run, "strict").used.precision
    assert list(run.compare("it", "strict").used) == [1000, strict, 1000]
    assert f") in {defined} " in str(run)
    assert f"{2000 - defined - strict:,} of the 2,000 fits have no precision" in prose_of(run)
    (shown,) = (b for b in run.blocks() if b.type == "table" and b.id == "output-precision")
    assert (shown.columns[2:], shown.rows[0][2:]) == (["it used", "strict used"], [defined, strict])


def test_draws_and_planning_treat_an_undefined_extra_output_alone():
    tests, rng = experiment({"it": discoveries}, means=(0, 1)), np.random.default_rng(0)
    assert len(tests.draw("fdr", "it")(rng, 100)) == 100
    assert np.isfinite(tests.draw("precision", "it", failures="skip")(rng, 100)).all()
    assert set(tests.draw("precision", "it", failures=7)(rng, 1000)) == {0, 0.5, 1, 7}
    with pytest.raises(ValueError, match=r"has no precision in \d+ of 100"):
        tests.draw("precision", "it")(rng, 100)
    run = tests.run(precision={"precision": 0.01}, rng=0)
    assert 0.008 < table_of(run, "it").se.precision <= 0.01


def test_planning_from_a_handful_of_fits_asks_for_about_the_replications_that_are_needed():
    """One fit in 250 has the output, whose sd is 1, so an error of 0.1 needs 25,000."""
    method = {"it": lambda x: {"p": x.T[0] % 1, "rare": np.where(x.T[0] > 2.652, x.T[1], np.nan)}}
    planned = experiment(method, conditions={"repeat": range(12)})
    table = planned.run(precision={"rare": 0.1}, rng=0).performance()
    assert table.query("measure == 'rare' and used > 0").se.max() <= 0.1
    assert table.used.max() < 3 * 25_000


def test_an_extra_output_can_say_why_a_fit_failed():
    def selective(x):
        return {"estimate": np.where(x.T[0] > 1, x.T[0], np.nan), "selected": x.T[0] > 1}

    table = table_of(experiment({"it": selective}).run(200, rng=0), "it")
    assert 0 < table.value.selected == pytest.approx(1 - table.value.failure)
    assert table.used.selected == 200 > table.used.bias


def test_a_fit_with_no_number_at_all_has_failed():
    run = experiment({"it": lambda x: {"a": 1} if x[0] > 0 else None}, False).run(50, rng=0)
    table = table_of(run, "it")
    assert 0 < table.failed.a == 50 - table.used.a


def mean(x):
    return {"estimate": x.mean(axis=-1), "se": x.std(axis=-1, ddof=1) / 3**0.5}


@both_modes
@pytest.mark.parametrize("no_se", [{}, {"se": np.nan}, {"se": None}])
def test_a_method_with_no_standard_error_has_the_measures_that_need_none(batched, no_se):
    methods = {"mean": mean, "median": lambda x: {"estimate": np.median(x, axis=-1)} | no_se}
    medians = experiment(methods, batched, means=(0, 0, 0))
    run = medians.run(100, rng=0)
    table = table_of(run, "median")
    robust = ["median_bias", "median_absolute_error"]
    assert list(table.index) == ["bias", "empirical_se", "mse", "rmse", *robust, "failure"]
    assert set(table.used) == {100}
    assert_frame_equal(bw.performance(run.estimates, truth=0, se="se"), run.performance())
    assert len(medians.draw("bias", "median")(np.random.default_rng(0), 5)) == 5


def test_an_output_that_is_missing_throughout_one_condition_is_pointed_out():
    frame = pd.DataFrame({"c": [0, 0, 1, 1, 2, 2], "estimate": [1, 2, 1, 2, None, None]})
    frame["se"] = [1, None, None, None, None, None]
    run = run_of(frame, 0, {"se": "se"}, None, "c", None)
    assert list(run.performance(measure="failure").value) == [0.5, 0, 1]
    assert list(run.performance(measure="coverage").c) == [0, 2]
    assert "missing from every fit of estimate at c=1 (se)." in prose_of(run)


def test_whether_a_draw_fails_does_not_depend_on_the_size_of_a_call():
    method = {"it": lambda x: {"estimate": x[0], "se": 1 if x[0] > 0 else np.nan}}
    draw, rng = experiment(method, False).draw("failure", "it"), np.random.default_rng(0)
    assert 30 < sum(draw(rng, 1)[0] for _ in range(100)) < 70


@pytest.mark.parametrize(
    ("method", "truth"),
    [
        (lambda x: {"0": x[0], "1": x[1]}, {"0": 0, "1": 5}),
        (lambda x: {"0": {"estimate": x[0]}, "1": {"estimate": x[1]}}, {"0": 0, "1": 5}),
        (lambda x: {"estimate": pd.Series(x)}, pd.Series([0, 5])),
        (lambda x: x, [0, 5]),
        (lambda x: {"estimate": x}, lambda n: 5 * np.arange(n)),
    ],
)
def test_several_estimands_can_be_returned_in_any_usual_way(method, truth):
    run = bw.Experiment(sample, {"it": method}, {"n": 2}, truth).run(20, rng=0)
    table = run.performance(measure="bias")
    data = np.array([run.replay(replication) for replication in range(20)])
    assert list(table.estimand) == ["0", "1"]
    assert list(table.value) == pytest.approx(data.mean(axis=0) - [0, 5])


def test_a_missing_number_fails_only_its_own_estimand():
    def method(x):
        return {"a": x[0], "b": x[1] if x[1] > 0 else np.nan, "steps": 3}

    table = bw.Experiment(sample, {"it": method}, {"n": 2}, {"a": 0, "b": 0}).run(40, rng=0)
    steps = table.performance(measure="steps")
    assert list(steps.value) == [3, 3]
    assert steps.failed[0] == 0 < steps.failed[1]


def two_rays(x):
    """The means m with |x − m| ≤ 1.96 if x is positive, and otherwise with |x − m| ≥ 0.0627."""
    if x > 0:
        return {"low": x - 1.959964, "high": x + 1.959964}
    return {"low": x - 0.062707, "high": x + 0.062707, "outside": True}


def test_outside_may_be_left_out_where_it_is_false_in_a_run_and_in_its_draws(tmp_path):
    experiment = bw.Experiment(lambda rng: rng.normal(), {"set": two_rays}, truth=0)
    for count in (2, 600):
        run = experiment.run(count, rng=0, store=tmp_path)
    fits = run.estimates
    x = (fits.low + fits.high) / 2
    assert list(fits.reindex(columns=["outside"]).outside == 1) == list(x < 0)
    table = run.performance().set_index("measure").value
    assert table["coverage"] == x.between(0, 1.959964).mean() + (x < -0.062707).mean()
    assert (table["unbounded"], table["failure"]) == ((x < 0).mean(), 0)
    draw, rng = experiment.draw("coverage", "set"), np.random.default_rng(0)
    assert draw(rng, 4000).mean() == pytest.approx(0.95, abs=0.012)
    covers, misses = run.panel(kind="zip").series[:2]
    for series, holds in ((covers, True), (misses, False)):
        strokes = np.array(series.x, dtype=float).reshape(-1, 2, 3)
        assert set(((strokes[..., 0] <= 0) & (strokes[..., 1] >= 0)).any(axis=1)) == {holds}
    assert max(covers.y) < min(misses.y)


def test_outside_is_true_or_false_and_needs_both_ends():
    def run(outputs):
        methods = {"m": lambda x: {"low": x, "high": x + 1} | outputs(x)}
        experiment = bw.Experiment(
            lambda rng, size: rng.random(size), methods, truth=0, batched=True
        )
        return experiment.run(50, rng=0).estimates

    assert run(lambda x: {"outside": True}).error.isna().all()
    assert set(run(lambda x: {"outside": x}).error) == {"outside is neither true nor false"}
    assert run(lambda x: {"outside": True, "estimate": np.inf}).error.isna().all()
    with pytest.raises(ValueError, match=r"'m' returned outside, .* give it another name"):
        bw.Experiment(lambda rng: rng.random(), {"m": lambda x: {"outside": x > 0.5}}).run(9)


@both_modes
def test_a_method_may_use_its_dict_and_its_arrays_again_and_vary_their_order(batched):
    kept, arrays = {}, {}

    def thrifty(x):
        first = arrays.setdefault(x.shape, np.zeros(x.shape[:-1]))
        first[...] = x.T[0]
        named = {"a": first if batched else float(first), "b": x.T[1]}
        kept.clear()
        kept.update(sorted(named.items(), reverse=bool(x.flat[0] > 0)))
        return kept

    methods = {"thrifty": thrifty, "plain": lambda x: {"a": x.T[0], "b": x.T[1]}}
    fits = experiment(methods, batched).run(2100, rng=0).estimates[["a", "b"]].to_numpy()
    assert (fits[:2100] == fits[2100:]).all()
