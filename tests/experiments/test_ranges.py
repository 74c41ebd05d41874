"""A formula over its whole range: the verdicts, the sentences, the plots and the report."""

import itertools
import os
import pickle
import re
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import bothways as bw
from bothways import reports, runner, theory
from bothways.checks import sampling
from bothways.experiments.ranges.regions import described
from bothways.studies import Claim, Settings, Study
from bothways.studies.engine import StudyRun
from bothways.testing import Inconclusive, Refuted, assert_over
from tests.runner.clusters import scheduler

QUICK = {"atol": 0.05, "min_draws": 2**14, "rng": 0}
GRID = {"n": [2, 4, 40], "scale": [1, 0.1]}


def largest(rng, size, n, scale=1):
    return scale * rng.random(size) ** (1 / n)


def exact(n, scale=1):
    return scale * n / (n + 1)


def rough(n, scale=1):
    """It is too small by scale / (n² + n)."""
    return scale * (1 - 1 / n)


@pytest.fixture(scope="module")
def found():
    return bw.check_over(rough, largest, GRID, **QUICK | {"atol": 0.03})


def test_each_condition_has_its_own_verdict_and_one_refutation_refutes(found):
    table = found.to_frame()
    assert list(table) == [*GRID, "expected", "estimate", "se", "low", "high", "draws", "verdict"]
    wrong = table.scale / (table.n**2 + table.n) > 0.03
    assert table.verdict.tolist() == np.where(wrong, "refuted", "verified").tolist()
    assert table.expected.tolist() == rough(table.n, table.scale).tolist()
    assert (abs(table.estimate - exact(table.n, table.scale)) < 5 * table.se).all()
    assert (found.verdict, bool(found), found.draws) == ("refuted", False, table.draws.sum())
    assert found.at(n=40, scale=1) is found.checks[4]
    assert found.false_failure == pytest.approx(sum(c.false_failure for c in found.checks))


def test_the_sentences_say_where_it_holds_and_the_worst_error(found):
    lines = found.reason.splitlines()
    assert lines[:3] == [
        "Refuted: of 6 conditions, 4 verified, 2 refuted.",
        "It is verified for scale = 0.1, and for n = 40.",
        "It is refuted for n ≤ 4 where scale = 1.",
    ]
    assert re.fullmatch(
        r"The worst .* is 0\.16\d+ ± \S+ \(5\.\d tolerances\) at n=2, scale=1\.", lines[3]
    )
    assert found.at(n=2, scale=1).reason in lines[4]
    assert found.reason in repr(found)
    assert lines[2] in found._repr_html_()


def test_one_inconclusive_condition_withholds_the_verdict_and_gives_its_advice():
    options = QUICK | {"atol": lambda n: 1e-4 if n == 4 else 0.05, "max_draws": 2**14}
    result = bw.check_over(exact, largest, {"n": [2, 4, 40]}, **options)
    assert [check.verdict for check in result.checks] == ["verified", "inconclusive", "verified"]
    assert result.verdict == "inconclusive"
    assert "inconclusive for n = 4" in result.reason
    assert "max_draws=2**" in result.reason


def test_a_right_formula_is_verified_with_its_horizon():
    result = bw.check_over(exact, largest, {"n": [2, 3]}, atol=0.01, rng=0)
    assert (bool(result), result.horizon) == (True, 100_000)
    assert result.reason.endswith("An event rarer than 1 in 100,000 could have been missed.")


def test_a_condition_has_its_draws_whatever_the_others_are(found):
    rows = pd.DataFrame({"scale": [3, 1.0], "n": [7, 4]})
    again = bw.check_over(rough, largest, rows, **QUICK | {"atol": 0.03})
    assert again.at(n=4).reason == found.at(n=4, scale=1).reason
    # The same numbers at another scale would give the same error in standard errors.
    one, other = (found.at(n=40, scale=scale).estimate.value / scale for scale in (1, 0.1))
    assert one != pytest.approx(other, rel=1e-9)


def test_the_seed_of_an_unseeded_check_replays_it():
    first = bw.check_over(exact, largest, {"n": 2}, atol=0.05, min_draws=1024)
    again = bw.check_over(exact, largest, {"n": 2}, atol=0.05, min_draws=1024, rng=first.seed)
    assert first.estimate.value == again.estimate.value


def powers(rng, size, n):
    return largest(rng, size, n)[:, None] ** [1, 2]


def beta(n):
    return stats.beta(n, 1)


KINDS = {
    "array": (lambda n: [n / (n + 1), n / (n + 2)], lambda n: [n / (n + 1), 0.9], powers, {}),
    "bound": (bw.AtLeast(0.6), bw.AtMost(0.6), largest, {"atol": 0}),
    "two bounds": (bw.Between(0.6, 0.9), lambda n: bw.Between(0, 1 / n), largest, {}),
    "law": (beta, stats.uniform(), largest, {}),
    "cdf": (lambda n: beta(n).cdf, lambda n: beta(n + 2).cdf, largest, {}),
    "density": (
        lambda n: bw.from_density(pdf=beta(n).pdf, support=(0, 1)),
        bw.from_density(pdf=np.ones_like, support=(0, 1)),
        largest,
        {},
    ),
    "quantile": (lambda n: 0.5 ** (1 / n), 0.5, largest, {"check": bw.check_quantile, "q": 0.5}),
    "bias": (0, 0.5, largest, {"check": bw.check_squared_bias, "truth": exact}),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_formula_is_judged_drawn_and_reported(kind):
    right, wrong, draw, options = KINDS[kind]
    assert bw.check_over(right, draw, {"n": [2, 4]}, **QUICK | options)
    result = bw.check_over(wrong, draw, {"n": [2, 4]}, **QUICK | options)
    assert [check.verdict for check in result.checks] == ["refuted"] * 2
    assert len(result.to_frame()) == (4 if kind == "array" else 2)
    assert "The worst error is" in repr(result)
    (panel,) = result.panel()
    marks = [s for s in (panel.below or panel).series if s.role == "refuted"]
    assert None not in marks[0].y
    assert len(marks[0].y) == 2
    bw.plot(result, Figure().subplots()).figure.draw_without_rendering()


def test_a_factor_may_belong_to_the_formula_alone_and_have_a_columns_name():
    formulas = {"low": {"rough": rough, "exact": exact}, "n": 2}
    result = bw.check_over(lambda low, n: low(n), largest, formulas, **QUICK)
    assert result.to_frame()[["low_", "verdict"]].to_numpy().tolist() == [
        ["rough", "refuted"],
        ["exact", "verified"],
    ]


def test_a_draw_that_edits_its_data_changes_no_other_call():
    def draw(rng, size, values, edits):
        first = values[0]
        values[0] += edits
        return rng.normal(first, size=size)

    assert bw.check_over(
        lambda values: values[0], draw, {"values": [[3]], "edits": [1, 0]}, **QUICK
    )


def test_the_gaps_of_a_data_frame_are_one_value():
    rows = pd.DataFrame({"n": [2, 3, 40, 50], "level": [np.nan, np.nan, 1, np.nan]})
    result = bw.check_over(lambda n, level: rough(n), largest, rows, **QUICK)
    assert "It is refuted for n ≤ 3." in result.reason
    assert result.panel(kind="map")[0].y_ticks == ["None", "1"]


def test_p_values_need_no_formula():
    def p(rng, size, power):
        return rng.random(size) ** power

    result = bw.check_over(None, p, {"power": [0.5, 2 / 3, 2]}, check=bw.check_p_values, **QUICK)
    assert "It is verified for power ≤ 0.66667." in result.reason


# Bad input


def failing(rng, size, n):
    return largest(rng, size, 2) / (n != 3) if n != 3 else {}["size"]


@pytest.mark.parametrize(
    ("formula", "draw", "conditions", "error", "message"),
    [
        (exact, largest, {"n": 2, "scael": 2}, TypeError, "Neither the formula .* 'scael'"),
        (exact, lambda rng, n: n, {"n": 2}, TypeError, r"as draw\(rng, size, n=...\)"),
        (lambda n, k: 1, largest, {"n": 2}, TypeError, r"formula\(n, k\) must be a function of"),
        (exact, [1.0] * 20, {"n": 2}, TypeError, "draw must be a function"),
        (rough, largest, {"n": [2, 0]}, ZeroDivisionError, "^In the check at n=0: "),
        (lambda n: [2 / 3, np.nan][n - 2], largest, {"n": [2, 3]}, ValueError, "^In the .* n=3: "),
        (2 / 3, failing, {"n": [2, 3]}, KeyError, "Raised in the check at n=3"),
        (exact, largest, {"n": [True, 1]}, ValueError, "look alike"),
        (exact, largest, {"n": ["1", 1]}, ValueError, "look alike"),
        (exact, largest, [{"n": 2, "scale": None}, {"n": 2}], ValueError, "look alike"),
        (stats.norm.cdf, largest, {"n": 2}, TypeError, "lambda: cdf"),
        (exact, largest, {"n": range(101), "scale": range(100)}, ValueError, "limit of 10,000"),
    ],
)
def test_bad_input_is_named(formula, draw, conditions, error, message):
    with pytest.raises(error, match=message):
        bw.check_over(formula, draw, conditions, **QUICK)


def test_an_error_that_holds_an_array_is_passed_on_with_its_condition():
    def formula(n):
        raise ArithmeticError(np.arange(3))

    with pytest.raises(ArithmeticError) as caught:
        bw.check_over(formula, lambda rng, size: rng.random(size), {"n": [2]}, **QUICK)
    assert caught.value.__notes__ == ["Raised in the check at n=2."]


def test_the_limit_on_a_slow_default_is_for_the_whole_call(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(sampling, "perf_counter", lambda: clock[0])

    def slow(rng, size, cost):
        clock[0] += size * cost
        return rng.random(size)

    # 2²⁰ draws take 31 s in each condition, and 157 s in five.
    costs = [3e-5 * (1 + step / 1000) for step in range(5)]
    assert bw.check_over(0.5, slow, {"cost": costs[:3]}, atol=0.05, rng=0)
    clock[0] = 0
    with pytest.raises(ValueError, match=r"2.6 minutes.*min_draws.*one in each"):
        bw.check_over(0.5, slow, {"cost": costs}, atol=0.05, rng=0)
    assert clock[0] < 10
    with pytest.raises(ValueError, match=r"3.5 minutes.*one in each"):
        bw.check_over(0.5, slow, {"cost": 2e-6 + 1e-12 * np.arange(100)}, atol=0.05, rng=0)
    with pytest.raises(ValueError, match="for the one check at cost=1"):
        bw.check_over(0.5, slow, {"cost": [1, 2]}, atol=0.05, rng=0)
    least = {"min_draws": lambda cost: 1024 if cost else None}
    assert bw.check_over(0.5, slow, {"cost": [0, 1]}, atol=0.05, rng=0, **least)
    experiment = bw.Experiment(
        slow, {"it": lambda x: x}, {"cost": [0.005, 0.006]}, 0.5, batched=True
    )
    with pytest.raises(ValueError, match="3 minutes"):
        experiment.check("bias", "it", 0, atol=0.05)
    # One costly condition among cheap ones is not taken for all of them.
    assert bw.check_over(0.5, slow, {"cost": [1e-4, 1e-9, 2e-9]}, atol=0.05, rng=0)
    assert bw.check_over(0.5, slow, {"cost": costs}, **QUICK)
    assert bw.check_over(0.5, slow, {"cost": costs}, atol=0.05, bounds=(0, 1), rng=0)


# Workers


@pytest.mark.slow
def test_workers_share_the_conditions_and_change_nothing(found, tmp_path, capsys):
    runner.workers.tell_serial.cache_clear()

    def draw(rng, size, n, scale):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(0.001)
        return largest(rng, size, n, scale)

    seen = []
    with runner.watching(lambda *news: seen.append(news)):
        shared = bw.check_over(rough, draw, GRID, jobs=2, **QUICK | {"atol": 0.03})
    assert shared.to_frame().equals(found.to_frame())
    assert shared.reason == found.reason
    assert {path.name for path in tmp_path.iterdir()} - {str(os.getpid())}
    assert "one process" not in capsys.readouterr().err
    assert seen[-1] == ("Conditions", 6, 6)


@pytest.mark.slow
def test_a_cluster_shares_the_conditions_and_changes_nothing(found, tmp_path):
    def draw(rng, size, n, scale):
        (tmp_path / f"{os.getpid()}.pid").touch()
        return largest(rng, size, n, scale)

    with scheduler(tmp_path, 1) as (address, _), bw.cluster(address):
        shared = bw.check_over(rough, draw, GRID, **QUICK | {"atol": 0.03})
    assert shared.to_frame().equals(found.to_frame())
    assert {path.stem for path in tmp_path.glob("*.pid")} - {str(os.getpid())}


@pytest.mark.slow
def test_a_worker_that_differs_in_one_condition_is_not_believed():
    caller = os.getpid()

    def draw(rng, size, n):
        return largest(rng, size, n) + (n == 4 and os.getpid() != caller)

    assert bw.check_over(exact, draw, {"n": [2, 3, 4]}, jobs=2, **QUICK)


@pytest.mark.slow
def test_a_workers_death_names_its_condition():
    def draw(rng, size, n):
        return os._exit(1) if n == 4 else largest(rng, size, n)

    with pytest.raises(ChildProcessError, match="at n=4"):
        bw.check_over(exact, draw, {"n": [2, 4]}, jobs=2, **QUICK)


def test_a_result_can_be_pickled_though_its_formula_cannot():
    result = bw.check_over(lambda n: exact(n), largest, {"n": [2, 4]}, **QUICK)
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    assert copy.panel()[0].series[0].x == [2, 4]


# The other ways in


def test_the_assertion_fails_with_the_sentences_and_a_seed():
    first = assert_over(exact, largest, {"n": [2, 4]}, atol=0.05, min_draws=1024)
    again = bw.check_over(exact, largest, {"n": [2, 4]}, atol=0.05, min_draws=1024, rng=first.seed)
    assert again.to_frame().equals(first.to_frame())
    with pytest.raises(Refuted, match=r"(?s)verified for n = 40.*refuted for n = 2.*Replay with"):
        assert_over(rough, largest, {"n": [2, 40]}, atol=0.05, min_draws=1024)
    with pytest.raises(Inconclusive):
        assert_over(exact, largest, {"n": 2}, atol=1e-5, min_draws=1024, max_draws=1024)


def test_a_study_yields_a_range_as_one_claim():
    claim = Claim("largest", rough, largest, {"n": [2, 40]}, check=bw.check_over, atol=0.05)
    study = Study("order", "Order statistics", lambda settings, rng: [claim])
    records = StudyRun(study, Settings(), 0).judge(claim)
    assert {record.id: record.verdict for record in records} == {
        "order/largest/n=2": "refuted",
        "order/largest/n=40": "verified",
    }


def t_test(sample):
    n = sample.shape[1]
    return {"estimate": sample.mean(axis=1), "se": sample.std(axis=1, ddof=1) / n**0.5, "df": n - 1}


@pytest.mark.slow
def test_an_experiment_checks_a_formula_for_its_measure_in_every_condition(capsys):
    runner.workers.tell_serial.cache_clear()

    def generate(rng, size, n, effect):
        return rng.normal(effect, size=(size, n))

    conditions = {"n": [4, 30], "effect": [0, 1]}
    experiment = bw.Experiment(
        generate, {"t": t_test}, conditions, lambda effect: effect, batched=True
    )
    check = partial(experiment.check, atol=0.02, rng=0)
    assert check("rejection", "t", lambda n, effect: theory.t_test_power(effect, n))

    def as_if_normal(n, effect):
        return stats.norm.sf(1.96 - effect * n**0.5) + stats.norm.cdf(-1.96 - effect * n**0.5)

    assert "refuted for n = 4 where effect = 1." in check("rejection", "t", as_if_normal).reason
    assert check("coverage", "t", 0.8, level=0.8, jobs=2)
    assert "one process" not in capsys.readouterr().err
    assert check("bias", "t", lambda n: 1 / n, check=bw.check_variance)
    with pytest.raises(ValueError, match="no method 'z'"):
        check("rejection", "z", 0.05)


@pytest.mark.slow
def test_a_method_that_hangs_in_one_condition_is_an_error_at_its_first_timeout(tmp_path):
    def method(sample, n):
        if n == 6:
            with (tmp_path / "hangs").open("a") as file:
                file.write("x")
            time.sleep(600)
        return sample.mean()

    experiment = bw.Experiment(lambda rng, n: rng.normal(size=n), {"m": method}, {"n": [6, 4]}, 0)
    with pytest.raises(ValueError, match=r"at n=6 failed \(TimedOut"):
        experiment.check("bias", "m", 0, timeout=1, atol=0.5, min_draws=128, rng=0)
    assert len((tmp_path / "hangs").read_text()) < 10  # The pilot alone would be 500.


# The words for a region


def covered(words, conditions):
    """Read the words back, as a user would."""

    def holds(phrase, labels):
        code = phrase.replace("≤", "<=").replace("≥", ">=").replace(" = ", " == ")
        return eval(code.replace(" where ", " and "), {"a": "a", "b": "b", "c": "c"}, labels)

    phrases = re.split(r"(?:^|, (?:and )?)for ", re.sub(r", and in \d+ more.*", "", words))[1:]
    return np.array([any(holds(phrase, labels) for phrase in phrases) for labels in conditions])


@pytest.mark.parametrize("seed", range(30))
def test_the_words_for_some_conditions_describe_those_and_no_others(seed):
    rng = np.random.default_rng(seed)
    levels = itertools.product([50, 5, 20, 200], [-0.5, 0.9, 0], "abc")
    conditions = [dict(zip(("n", "rho", "law"), row, strict=True)) for row in levels]
    conditions = [each for each in conditions if rng.random() < (1 if seed % 2 else 0.5)]
    chosen = rng.permutation(len(conditions)) < rng.integers(1, len(conditions))
    words = described(conditions, chosen)
    inside, more = covered(words, conditions), re.search(r"in (\d+) more", words)
    assert not (inside & ~chosen).any()
    assert inside.sum() + (int(more[1]) if more else 0) == chosen.sum()


def test_a_corner_of_a_grid_takes_one_phrase():
    conditions = [{"n": n, "rho": rho} for n in (20, 50, 200) for rho in (-0.9, 0, 0.5, 0.9)]
    corner = np.array([each["n"] >= 50 and each["rho"] <= 0.5 for each in conditions])
    assert described(conditions, corner) == "for n ≥ 50 where rho ≤ 0.5"
    assert described(conditions, ~corner) == "for n = 20, and for rho = 0.9"


# Plots and the report


def series_of(panel, role):
    return [each for each in panel.series if each.role == role and each.x]


def test_the_curve_is_the_formulas_and_the_errors_are_in_tolerances(found):
    curves, map_ = found.panel()
    for curve, scale in zip(series_of(curves, "exact"), (1, 0.1), strict=True):
        assert len(curve.x) > 20
        assert curve.y == pytest.approx(rough(np.array(curve.x), scale))
    table = found.to_frame().eval("error = (estimate - expected) / 0.03")
    for verdict, rows in table.groupby("verdict"):
        (marks,) = series_of(curves.below, verdict)
        assert sorted(marks.y) == pytest.approx(sorted(rows.error))
    assert (map_.x_ticks, map_.y_ticks) == (["2", "4", "40"], ["0.1", "1"])
    wide = table.pivot(index="scale", columns="n", values="error").to_numpy()
    assert np.array(map_.cells) == pytest.approx(wide, abs=0.05)
    assert [(s.x, s.y) for s in series_of(map_, "refuted")] == [([1, 0], [1, 1])]


@pytest.mark.parametrize("fault", ["has changed", "is a table"])
def test_a_curve_is_drawn_through_the_checked_values_if_it_cannot_be_trusted_between(fault):
    table = {2: 2 / 3, 9: 0.9}
    formula = (lambda n: table[n]) if fault == "is a table" else lambda n: table.get(n, 0.5)
    result = bw.check_over(formula, largest, {"n": [2, 9]}, **QUICK)
    table[2] = 0
    assert [(s.x, s.y) for s in series_of(result.panel()[0], "exact")] == [([2, 9], [2 / 3, 0.9])]


def test_of_many_curves_the_worst_is_shown_and_the_title_says_how_many():
    conditions = {"n": [2, 3], "scale": np.arange(1, 10) / 10}
    formula = lambda n, scale: exact(n, scale) + (scale == 0.2)  # noqa: E731
    result = bw.check_over(formula, largest, conditions, **QUICK)
    (panel,) = result.panel(kind="curve", x="n")
    assert panel.title == "5 of the 9 curves"
    assert "scale=0.2" in [each.label for each in panel.series]
    (panel,) = result.panel(where={"scale": 0.3, "n": (2, 3)})
    assert [each.x for each in series_of(panel, "simulated")] == [[2, 3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "zip"}, "kind must be"),
        ({"x": "m"}, "x must be a factor that varies: n, scale"),
        ({"where": {"n": 5}}, "has n=5"),
        ({"where": {"n": 2}, "kind": "map"}, "needs two factors"),
    ],
)
def test_a_plot_that_cannot_be_made_says_why(found, options, message):
    with pytest.raises(ValueError, match=message):
        found.panel(**options)


@pytest.mark.slow
def test_a_plot_stays_within_the_axes_that_it_is_given(found):
    figure = bw.plot(found).figure
    assert len(figure.axes) == 2
    pyplot.close(figure)
    figure = Figure()
    room = (axes := figure.subplots(2, 2)[0, 0]).get_position()
    bw.plot(found, axes)
    bw.plot({"again": found}, axes)
    figure.draw_without_rendering()
    (strip,) = axes.child_axes
    assert strip.get_position().y0 == pytest.approx(room.y0)
    assert strip.get_position().y1 < axes.get_position().y0
    assert {"Formula", "Refuted"} <= {text.get_text() for text in axes.get_legend().get_texts()}


@pytest.mark.slow
def test_the_report_has_the_answer_both_figures_and_every_check(tmp_path):
    names = {"<b>$1$</b>": 1, "=2": 2}
    result = bw.check_over(rough, largest, {"n": [2, 40], "scale": names}, **QUICK)
    page = result.report(tmp_path / "out", title="The largest").read_text("utf-8")
    assert "It is refuted for n = 2." in page
    assert "<b>$1$" not in page
    stored = reports.read(tmp_path / "out")
    assert [c.verdict for c in stored.checks] == [c.verdict for c in result.checks]
    figures = [block for block in stored.sections[0].blocks if block.type == "figure"]
    assert [figure.panels[0] for figure in figures] == result.panel()
    assert stored.sections[0].blocks[-1].rows[0][:2] == [2, "<b>$1$</b>"]
    assert len(pd.read_csv(tmp_path / "out/tables/range-conditions.csv")) == 4


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="this SciPy has no Normal")
def test_a_law_within_a_conditions_list_is_not_copied():
    def draw(rng, size, laws):
        return laws[0].sample(size, rng=rng)

    conditions = {"laws": {"shifted": [stats.Normal(mu=3, sigma=2)]}}
    assert bw.check_over(3, draw, conditions, atol=0.5, min_draws=2**14, rng=0)
