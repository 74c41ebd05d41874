import math
import re

import pandas as pd
import pytest

import bothways as bw
from bothways import reports
from bothways.reports.panels import _in_tolerances
from bothways.reports.verdicts import COLUMNS, CheckList, evidence
from bothways.results.document import EXPECTED_FAILURES, CheckRecord, Failure, Results, Unjudged


def record(**changes):
    numbers = {"exact": 1, "estimate": 1, "se": 0.01, "low": 0.95, "high": 1.05, "tolerance": 0.1}
    rest = {"id": "s/a", "kind": "statistical", "draws": 9, "verdict": "verified", "reason": ""}
    return CheckRecord(**numbers | rest | changes)


def written(folder, **fields):
    results = Results(title="", command="", seed=0, **fields)
    reports.write(results, folder)
    assert reports.read(folder) == results
    page = (folder / "index.html").read_text("utf-8")
    return page[page.index("<header") : page.index("<script>")], (folder / "report.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("changes", "claim", "distances"),
    [
        ({}, "1", [-0.5, 0, 0.5]),
        ({"quantity": "variance"}, "variance = 1", [-0.5, 0, 0.5]),
        ({"relation": "at most", "low": None}, "≤ 1", [0, 0, 0.5]),
        ({"relation": "at most", "exact": 50}, "≤ 50", [0, 0, 0]),
        ({"relation": "at least", "high": None}, "≥ 1", [-0.5, 0, 0]),
        ({"relation": "between", "ends": (-1, 1.03)}, "−1 to 1.03", [0, 0, 0.2]),
    ],
)
def test_each_relation_is_stated_and_drawn_from_its_own_ends(changes, claim, distances):
    assert evidence(record(**changes))[COLUMNS.index("claim")] == claim
    assert _in_tolerances(record(**changes)) == pytest.approx(distances)


def test_a_refutation_with_no_finite_estimate_is_drawn_out_of_range(tmp_path):
    check = record(verdict="refuted", estimate=math.inf, se=math.nan, low=None, high=None)
    assert _in_tolerances(check) == [math.inf] * 3
    assert all("not finite" in text for text in written(tmp_path, checks=[check]))


def test_a_refutation_by_one_draw_shows_no_interval():
    check = record(verdict="refuted", low=None, high=None)
    assert evidence(check)[COLUMNS.index("interval")] == "–"
    assert _in_tolerances(check) == [math.inf] * 3


def test_a_report_of_unchecked_claims_calls_nothing_verified(tmp_path):
    checks = [CheckRecord.unjudged("s/a", Unjudged.NOT_CHECKED, "", 1.5)]
    for text in written(tmp_path, checks=checks):
        assert "Nothing in this report was checked" in text
        assert "verified" not in text
    assert not reports.read(tmp_path).all_verified


def test_an_error_comes_before_the_checks_that_are_verified(tmp_path):
    failure = Failure(id="s/curve", part="measurement", error="It broke.")
    for text in written(tmp_path, checks=[record(kind="identity")], failures=[failure]):
        assert text.index("incomplete") < text.index("is verified") < text.index("It broke.")
    assert not reports.read(tmp_path).all_verified


def test_a_group_is_one_line_that_unfolds_into_its_parameters(tmp_path):
    checks = [
        record(id=f"s/t#{n}", kind="identity", group="<t>", parameters={"n": str(n)})
        for n in range(3)
    ]
    page, _ = written(tmp_path, checks=checks)
    assert page.count("&lt;t&gt;") == 1
    line, _, folded = page.partition("&lt;t&gt;")[2].partition("</summary>")
    assert "3 verified" in line
    assert folded.partition("</table>")[0].count("(n=") == 3


def test_the_markdown_lists_just_the_checks_that_are_not_verified(tmp_path):
    wrong = {"verdict": "refuted", "estimate": 2, "low": 1.9, "high": 2.1}
    checks = [
        record(id="s/right"),
        record(id="s/allowed", group=EXPECTED_FAILURES, **wrong),
        CheckRecord.unjudged("s/skipped", Unjudged.NOT_CHECKED, ""),
        record(id="s/open", verdict="inconclusive", high=1.2),
        CheckRecord.unjudged("s/broken", Unjudged.RAISED, ""),
        record(id="s/wrong", **wrong),
    ]
    _, text = written(tmp_path, checks=checks)
    assert re.findall(r"^\| `(.+)` \| . ([a-z ]+) \|", text, re.MULTILINE) == [
        ("s/wrong", "refuted"),
        ("s/broken", "raised"),
        ("s/open", "inconclusive"),
        ("s/skipped", "not checked"),
        ("s/allowed", "failed as expected"),
    ]
    assert "s/right" not in text
    assert "(tables/checks.csv)" in text


def test_the_account_of_what_was_checked_counts_each_kind_of_check():
    unchecked = CheckRecord.unjudged("s/b", Unjudged.RAISED, "")
    checks = [record(), record(), record(kind="identity"), record(scale=1), unchecked]
    assert CheckList(checks).account.endswith(
        "Here 2 compare a claim with a simulation, 1 compares two separate exact "
        "computations, and 1 compares two simulations."
    )
    assert "all 2 compare" in CheckList(checks[:2]).account
    assert "all" not in CheckList([*checks[:2], unchecked]).account


def test_a_failing_example_is_named_with_its_parameters_before_any_list(tmp_path):
    failing = record(verdict="inconclusive", kind="identity", group="t", parameters={"n": "7"})
    for text in written(tmp_path, checks=[record(kind="identity", group="t"), failing]):
        assert text.index("s/a (n=7)") < re.search("The checks(</h2>|\n)", text).start()


def test_plus_or_minus_stands_only_before_a_standard_error():
    assert [cell for cell in evidence(record()) if "±" in cell] == ["1.000 ± 0.010"]
    assert (
        "±"
        not in bw.check(0.5, lambda rng, n: rng.random(n), atol=0.1, min_draws=1024, rng=0).claimed
    )


def test_evidence_keeps_the_digits_that_decide_a_verdict(sample):
    far = {"exact": 1e9 + 0.25, "estimate": 1e9 + 0.2512, "low": 1e9 + 0.2434, "high": None}
    check = sample.checks[1].model_copy(update=far)
    assert evidence(check) == (
        "1000000000.25",
        "0.05",
        "1000000000.2512 ± 0.0020",
        "[1000000000.2434, ∞]",
        "262,144",
    )


def test_a_refuted_identity_shows_two_different_numbers(sample):
    check = sample.checks[2].model_copy(update={"estimate": 167 + 1e-10, "verdict": "refuted"})
    assert evidence(check)[:3:2] == ("167", "167.0000000001")


def test_an_inconclusive_check_is_never_counted_as_verified(sample):
    assert CheckList(sample.checks[:3]).headline == "All 3 checks are verified"
    assert CheckList(sample.checks[:4]).headline == "1 of 4 checks is not verified"
    assert CheckList(sample.checks[3:4]).headline == "The one check is inconclusive"


def test_every_check_is_in_one_file(sample, sample_report):
    frame = pd.read_csv(sample_report / "tables" / "checks.csv", dtype=str)
    for name in ("id", "exact", "estimate", "verdict", "reason"):
        assert list(frame[name]) == [str(getattr(check, name)) for check in sample.checks]
