"""What the report of a run says."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import bothways as bw
from bothways.experiments.frames import run_of
from tests.experiments.reported import ODD, blocks_of, grid, table_of


def test_the_article_states_the_failures_and_the_coverage_that_it_found():
    prose, blocks = blocks_of(grid())
    failed = grid().estimates.error.notna()
    assert f"{failed.sum()} of the 3,200 fits failed, most often those of {ODD} at" in prose
    assert "4 of 8 coverages are below the nominal 0.95" in prose
    assert "None is above it" in prose
    assert "Where the truth is 0 there is no relative bias" in prose
    first = f"replication {grid().estimates.replication[failed].iloc[0]} at n=16, mu=0"
    assert blocks["table", "failures"].rows == [[ODD, "estimate is NaN", failed.sum(), first]]
    table = blocks["table", "coverage"]
    assert table.columns == ["n", "mu", "honest", ODD, f"{ODD} failed"]
    assert [row[3].value for row in table.rows] == list(table_of(grid(), "coverage", ODD).value)


def test_the_least_error_is_awarded_only_where_paired_intervals_bear_it_out():
    def generate(rng, size, mu):
        return rng.normal(mu, size=size)

    methods = {"plain": lambda x: x, "shrunk": lambda x: np.where(x < 50, x / 2, x)}
    run = bw.Experiment(generate, methods, {"mu": [0, 0.1, 9, 99]}, lambda mu: mu, batched=True)
    prose = blocks_of(run.run(200, rng=0))[0]
    assert re.search(r"shrunk has the least RMSE in 2 of 4 [^=]*mu=0 by [^=]*mu=0.1 by", prose)
    assert re.search(r"plain has the least RMSE in 1 of 4 [^=]*mu=9 by [^=]*out at mu=99\.", prose)
    assert "no method is shown to be the one that has the least RMSE" in blocks_of(grid())[0]


def run_of_hits(hits, count=1000):
    """Intervals of which the first so many cover, for each method in the conditions 0, 1, ..."""
    frame = pd.concat(
        pd.DataFrame({"method": method, "c": c, "low": np.where(np.arange(count) < k, -1.0, 1)})
        for method, each in hits.items()
        for c, k in enumerate(each)
    )
    return run_of(frame, 0, {"low": "low"}, None, "c", None)


def test_a_coverage_is_called_off_its_level_exactly_where_its_interval_leaves_that_out():
    run = run_of_hits({"it": range(930, 968)})
    table, (prose, blocks) = run.performance(measure="coverage"), blocks_of(run)
    below, above = table.query("high < 0.95"), table.query("low > 0.95")
    assert (len(below), len(above)) == (6, 4)
    assert "6 of 38 coverages are below the nominal 0.95: it at c=0 (0.912 to 0.945);" in prose
    assert "4 are above it: it at c=37" in prose
    quoted = re.findall(r"it at c=(\d+) \(([\d.]+) to ([\d.]+)\)", prose)
    assert [int(c) for c, _, _ in quoted] == [*below.c, *above.c[::-1]]
    assert all(float(high) < 0.95 or float(low) > 0.95 for _, low, high in quoted)
    assert [row[0] for row in blocks["table", "coverage-off-level"].rows] == [
        int(c) for c, _, _ in quoted
    ]


def test_a_long_list_of_conditions_is_left_to_a_table():
    prose, blocks = blocks_of(run_of_hits({"it": range(10)}, count=50))
    assert "at c=5 (0.0333 to 0.218); and 4 more" in prose
    assert len(blocks["table", "coverage-off-level"].rows) == 10


def test_to_cover_more_often_is_better_only_where_the_others_fall_short():
    prose = blocks_of(run_of_hits({"a": [900, 950, 950], "b": [950, 990, 950]}))[0]
    assert "b covers most often in 2 of 3 conditions" in prose
    assert "It covers better at c=0, where every other method is below 0.95" in prose
    assert "No method stands out at c=2." in prose


def test_the_ranking_by_rmse_is_that_of_compare_even_where_the_mse_would_give_another():
    def generate(rng, size, repeat):
        return rng.standard_t(2, size), rng.normal(size=size)

    methods = {"wild": lambda data: data[0], "tame": lambda data: data[1]}
    run = bw.Experiment(generate, methods, {"repeat": range(30)}, 0, batched=True).run(200, rng=0)
    paired, (prose, blocks) = run.compare("tame", "wild"), blocks_of(run)
    wins = {name: paired.query("measure == @name and high < 0") for name in ("rmse", "mse")}
    assert len(wins["rmse"]) != len(wins["mse"])
    assert f"tame has the least RMSE in {len(wins['rmse'])} of 30 conditions" in prose
    first = wins["rmse"].iloc[0]
    assert f"leads at repeat={first['repeat']} by {-first.high:.3g} to {-first.low:.3g};" in prose
    assert (
        blocks["table", "rmse-differences"].rows
        == paired.query("measure == 'rmse'").to_numpy().tolist()
    )


def test_a_tie_for_the_most_failures_is_said_to_be_one():
    frame = {"method": [*"aabbcc"], "estimate": [1, None, 2, None, 1, 2]}
    prose = blocks_of(run_of(frame, 0, {}, None, (), None))[0]
    assert "2 of the 6 fits failed, most often those of a: 1 of 2, and as often in 1 other" in prose


def test_a_single_replication_is_shown_with_no_error():
    frame = {"method": ["a", "b"], "estimate": [1.5, 2], "se": [1, 1]}
    run = run_of(frame, 0, {"se": "se"}, None, (), None)
    prose = blocks_of(run)[0]
    assert "with 1 replication." in prose
    assert " 1.5 " in str(run)
    assert "nan" not in str(run) + prose


def test_an_output_named_like_a_measure_keeps_its_own_meaning():
    run = bw.Experiment(lambda rng: rng.random(), {"it": lambda x: {"rmse": x}}).run(9, rng=0)
    assert blocks_of(run)[1]["table", "rmse"].caption.startswith("rmse: its mean ")
    assert run.performance().value[0] == pytest.approx(run.estimates.rmse.mean())


@pytest.mark.slow
def test_a_report_has_errors_in_brackets_and_a_verdict_only_with_checks(tmp_path):
    experiment = bw.Experiment(lambda rng: rng.random(), {ODD: lambda x: {"p": x}})
    run = experiment.run(400, rng=0)
    page, found = run.report(tmp_path).read_text(), run.performance().iloc[0]
    assert f"{found.value:.3f} ({found.se:.3f})" in page
    assert "<b>$x" not in page
    assert 'id="verdicts"' not in page
    level = bw.check_probability(
        0.05, experiment.draw("rejection", ODD), atol=0.02, min_draws=4096, rng=0
    )
    assert 'id="verdicts"' in run.report(tmp_path, checks={"level": level}).read_text()
    (check,) = json.loads((tmp_path / "results.json").read_text())["checks"]
    assert (check["id"], check["verdict"]) == ("experiment/level", "verified")
