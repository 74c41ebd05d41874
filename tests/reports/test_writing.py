import json
import re
import shutil
import subprocess
import sys

import matplotlib
import pytest

from bothways import reports
from bothways.results.sections import Formula, Section


def test_a_report_has_every_file(sample_report, contents):
    figures = ["verdicts", "sample-curves", "sample-panels"]
    assert set(contents(sample_report)) == {
        *(".bothways.sha256", "index.html", "report.md", "results.json"),
        *(f"figures/{name}.{kind}" for name in figures for kind in ("png", "pdf")),
        *(f"tables/sample-{name}.{kind}" for name in ("terms", "long") for kind in ("csv", "tex")),
        *("tables/sample-draws.csv", "tables/checks.csv"),
    }


def test_results_are_stored_as_strict_json_with_nothing_lost(sample_report, sample):
    written = json.loads((sample_report / "results.json").read_bytes(), parse_constant=pytest.fail)
    assert written["format"] == 2
    assert reports.read(sample_report) == sample


@pytest.mark.slow
def test_rebuilding_gives_the_same_bytes_under_any_settings(sample_report, tmp_path, contents):
    out = shutil.copytree(sample_report, tmp_path / "out")
    (out / "index.html").unlink()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = dict(dict.items(matplotlib.rcParams))
        reports.prepare(out)
        reports.write(reports.read(out / "results.json"), out)
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert contents(out) == contents(sample_report)


@pytest.mark.slow
def test_workers_give_the_same_bytes_and_pyplot_stays_unloaded(
    stored, sample_report, tmp_path, contents
):
    program = (
        "import sys; from bothways import reports; reports.prepare(sys.argv[2]);"
        "assert 'matplotlib' not in sys.modules;"
        "reports.write(reports.read(sys.argv[1]), sys.argv[2], jobs=2);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, stored, tmp_path], check=True)
    assert contents(tmp_path) == contents(sample_report)


@pytest.mark.parametrize("name", ["index.html", "report.md"])
def test_every_link_leads_to_a_file_or_an_anchor_of_the_report(sample_report, name):
    text = (sample_report / name).read_text("utf-8")
    links = set(re.findall(r'(?:href="|\]\()(?!data:)([^")]+)', text))
    anchors = {f"#{anchor}" for anchor in re.findall(r' id="([^"]+)"', text)}
    assert len(links) > 3
    assert all((sample_report / link).is_file() for link in links - anchors)


@pytest.mark.parametrize("name", ["index.html", "report.md"])
def test_what_is_not_verified_comes_first_with_its_reason(sample_report, name):
    text = (sample_report / name).read_text("utf-8")
    landmarks = [
        "2 of 6 checks are not verified",
        "sample/wrong-divisor",
        "The ratio is 1.111",
        "sample/heavy-tail",
        "A few draws carry the variance.",
        "The question",
        "measured from the claimed value",
        *(["sample/variance", "test_die.py::test_mean"] if name == "index.html" else []),
        "Reproducing this report",
    ]
    text = text[max(text.find("<header"), 0) :]
    assert sorted(landmarks, key=text.index) == landmarks
    closing = text[text.index(landmarks[-1]) :]
    for fact in ("bothways verify sample.py --seed 7", "sample.noise_sd", "python 3.11.7"):
        assert fact in closing


def test_a_report_without_checks_claims_no_verdict(sample, tmp_path):
    reports.write(sample.model_copy(update={"checks": [], "sections": []}), tmp_path)
    page = (tmp_path / "index.html").read_text("utf-8")
    assert not re.search(
        "verified|verdict|checks", page[page.index("<body>") : page.index("<script>")]
    )
    assert "verified" not in (tmp_path / "report.md").read_text("utf-8")


def test_the_maths_font_and_its_licence_go_only_into_a_page_with_formulas(sample, tmp_path):
    for blocks in ([], [Formula(tex="x")]):
        sections = [Section(id="s", title="", blocks=blocks)]
        page = reports.write(
            sample.model_copy(update={"checks": [], "sections": sections}), tmp_path
        )
        found = [
            part in page.read_text("utf-8") for part in ("font/woff2", "SIL OPEN FONT LICENSE")
        ]
        assert found == [bool(blocks)] * 2


@pytest.mark.slow
def test_markdown_alone_replaces_a_whole_report_and_has_no_dead_link(
    sample, sample_report, tmp_path, contents
):
    out = shutil.copytree(sample_report, tmp_path / "out")
    written = reports.write(sample, out, markdown_only=True).read_text("utf-8")
    links = set(re.findall(r"\]\((?!#)([^)]+)", written))
    assert set(contents(out)) == {".bothways.sha256", "report.md", *links}
    assert {link for link in links if not link.endswith(".png")} == {"tables/checks.csv"}
