"""The manual stays short, its examples run, and its links and names lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import bothways

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


MANUAL = [name for name in PAGES if name != "README.md"]


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def listed_under(caption):
    """The pages in those of the front page's lists whose caption starts so."""
    lists = [each for each in blocks("index.md", "{toctree}") if f":caption: {caption}" in each]
    return [f"{name}.md" for name in re.findall(r"(?m)^[\w-]+$", "".join(lists))]


GUIDES = listed_under("Guides")


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bothways ")]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") or commands(p)])
def test_the_pages_examples_run(page, bothways_command):
    shutil.copytree(ROOT / "examples", "examples")
    if code := "\n\n".join(blocks(page, "python")):
        Path("test_page.py").write_text(code, encoding="utf-8")
        runner = ["-m", "pytest", "-p", "no:cacheprovider"] if "def test_" in code else []
        run = subprocess.run([sys.executable, *runner, "test_page.py"], capture_output=True)
        assert run.returncode == 0, (run.stdout + run.stderr).decode()
    for arguments in commands(page):
        result = bothways_command(*arguments)
        assert result.exit_code == 0, (arguments, result.output)


def test_every_page_is_in_one_of_the_three_parts():
    listed = [*GUIDES, *listed_under("Reference"), *listed_under("Evidence")]
    assert sorted([*listed, "index.md"]) == sorted(MANUAL)


@pytest.mark.parametrize(
    ("pages", "limit"), [(MANUAL, 30_000), (GUIDES, 12_000)], ids=["all", "guides"]
)
def test_the_manual_stays_short(pages, limit):
    words = {page: len(text(page).split()) for page in pages}
    assert sum(words.values()) < limit, f"Move fine print to the docstrings. The words are {words}."


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_has_an_example_that_is_run(page):
    assert blocks(page, "python") or commands(page)


def anchors(path):
    """The anchors that MyST and git hosts give a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", path.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_the_pages_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES)
def test_the_names_that_a_page_mentions_exist(page):
    spaces = "bw|sims|theory|strategies|studies|reports"
    for name in re.findall(rf"`((?:{spaces})(?:\.\w+)+)[`(]", text(page)):
        assert resolve_name(f"bothways.{name.removeprefix('bw.')}") is not None


def test_the_reference_has_each_public_name_once():
    pytest.importorskip("sphinx")
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    areas = [area for area in reference["AREAS"].values() if area.module == "bothways"]
    shown = [name for area in areas for name in reference["members"](area)]
    public = [name for name in bothways.__all__ if callable(getattr(bothways, name))]
    assert sorted(shown) == sorted(public), "Give each package an area in docs/reference.py."
