"""The table for a paper."""

import math
import shutil
import subprocess

import numpy as np
import pytest

import bothways as bw
from bothways.experiments.tables import bracketed
from tests.experiments.reported import ODD, grid, run_at


def test_the_table_has_the_numbers_of_performance_and_counts_the_failures():
    table = grid().table(["bias", "coverage"], digits=3, percent=["coverage"])
    frame, bias, coverage = (
        table.to_frame(),
        *(grid().performance(measure=name) for name in ("bias", "coverage")),
    )
    assert list(frame) == ["n", "mu", "method", "bias", "coverage (%)", "failed fits"]
    assert list(frame.method) == list(bias.method)
    assert list(frame.bias) == [
        f"{round(row.value, 3) + 0:.3f} ({row.se:.3f})" for row in bias.itertuples()
    ]
    assert list(frame["coverage (%)"]) == [
        f"{100 * row.value:.1f} ({100 * row.se:.1f})" for row in coverage.itertuples()
    ]
    assert list(frame["failed fits"]) == list(map(str, bias.failed))
    assert frame.bias[3] in repr(table).splitlines()[5]


@pytest.mark.parametrize(
    ("value", "se", "style", "text"),
    [
        (0.9512, 0.0068, (), "0.9512 (0.0068)"),
        (0.9512, 0.0068, (None, True), "95.12 (0.68)"),
        (0.9512, 0.0068, (1, True), "95 (1)"),
        (-0.0004, 0.0002, (3,), "0.000 (<0.001)"),
        (2, 0, (1,), "2.0 (0.0)"),
        (math.inf, math.nan, (2,), "inf"),
        (math.nan, math.nan, (2,), "–"),
    ],
)
def test_rounding_hides_no_error(value, se, style, text):
    assert bracketed(bw.Estimate(value, se, value, value), *style) == text


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["bais"], {}, "no measure 'bais'"),
        ([], {}, "Name the measures"),
        ({"own": len}, {}, "no measure 'own'"),
        (["bias"], {"percent": "coverage"}, "percent has 'coverage'"),
        (["bias"], {"digits": 2.5}, "digits must be a whole number"),
    ],
)
def test_a_mistake_in_a_table_is_named(names, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        grid().table(names, **options)


def test_the_methods_of_one_estimand_stand_together():
    methods = {"a": lambda x: x, "b": lambda x: x + np.array([10, 20])}
    run = bw.Experiment(lambda rng: rng.random(2), methods, truth=[0, 0]).run(20, rng=0)
    found = [(*row[:2], int(float(row[2].split()[0]))) for row in run.table("bias").rows]
    assert found == [("0", "a", 0), ("0", "b", 10), ("1", "a", 0), ("1", "b", 20)]


def test_a_condition_may_have_the_name_of_a_measure():
    frame = run_at(n=(4,), bias=(1,)).table("bias").to_frame()
    assert list(frame)[:4] == ["n", "condition_bias", "method", "bias"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_within_the_page_and_a_users_text_stays_text(tmp_path):
    names = ["bias", "median_absolute_error", "coverage"]
    source = grid().table(names, digits=3, percent="coverage").to_latex()
    assert ODD not in source
    assert source.count(r"\textless{}b\textgreater{}\$x\$ \& \_y") == 4
    page = r"\documentclass{article}\usepackage{booktabs}\textwidth=16cm\begin{document}\noindent"
    (tmp_path / "t.tex").write_text(f"{page}\n{source}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Overfull" not in done.stdout


def test_a_heading_in_latex_is_no_wider_than_its_cells_or_its_longest_word():
    source = grid().table(["coverage", "median_bias"], digits=3, percent="coverage").to_latex()
    assert r"\shortstack{\strut Coverage\\\strut (\%)}" in source
    assert "{c}{Median bias}" in source
    assert r"{c@{}}{\shortstack{\strut Failed\\\strut fits}} \\" in source
