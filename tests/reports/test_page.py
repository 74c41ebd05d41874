"""The page in headless Chromium and Firefox, sent without its folder."""

import io
import json
import shutil
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from PIL import Image

from bothways import reports
from bothways.reports import images, styling
from bothways.results.document import CheckRecord, Results
from bothways.results.sections import Formula, Heading, Section, Table, text
from tests.reports import browsers
from tests.reports.browsers import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browsers")]
in_both = pytest.mark.parametrize("browser", ["chromium", "firefox"])

PHONE = 360
NAMES = ["a/p=40/mse", "a/p=400/mse", "a/p=40.5/mse", "b/p=40/test-mse", "b/M1/rmse", "b/M10/bias2"]
SHOWN = "e.checkVisibility()"
BOX = "e.getBoundingClientRect().toJSON()"


@pytest.fixture(scope="module")
def tabs(tmp_path_factory):
    """A function that starts each browser once."""
    with ExitStack() as running:
        yield cache(
            lambda name: running.enter_context(
                getattr(browsers, name)(tmp_path_factory.mktemp(name))
            )
        )


@pytest.fixture
def browser():
    """A test runs ``in_both`` where what it tests is up to the browser."""
    return "chromium"


@pytest.fixture
def tab(browser, tabs):
    tab = tabs(browser)
    yield tab
    assert tab.errors == []


@pytest.fixture
def visit(tab, sample_report, tmp_path):
    def open_page(folder=sample_report, *, width=1280, scheme="light", media="screen"):
        if hasattr(tab, "driver"):
            emulated = {
                "media": media,
                "features": [{"name": "prefers-color-scheme", "value": scheme}],
            }
            tab.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", emulated)
        shutil.copy(folder / "index.html", tmp_path)
        tab.open((tmp_path / "index.html").as_uri(), width)

    return open_page


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """A report of two long studies, with tables of every length and a wide one."""

    def table(id, rows, columns=1, cell=1234.5, **options):
        names, cells = [f"column {n}" for n in range(columns)], [[cell] * columns] * rows
        return Table(id=id, caption="", columns=names, rows=cells, **options)

    def article(name, *blocks):
        answer = [Heading(title="The answer"), text("**So it is for {name}**, as $x$.", name=name)]
        body = [Heading(title="The method"), *blocks, *[text("And so on.")] * 25]
        return Section(id=name, title=f"Study {name}", blocks=[*answer, *body])

    numbers = {"exact": 1, "estimate": 1, "se": 0, "low": 0, "high": 2, "tolerance": 1, "draws": 0}
    checks = [
        CheckRecord(id=id, kind="identity", verdict=verdict, reason=f"Because {id}.", **numbers)
        for id, verdict in zip(NAMES, [*["verified"] * 5, "inconclusive"], strict=True)
    ]
    tall = Formula(
        tex=r"\sqrt{\frac{\frac{a}{b}}{\frac{c}{d}}} \left(\frac{\frac{a}{b}}{\frac{c}{d}}\right)"
    )
    sections = [
        article(
            "a",
            table("folded", 30, folded=True),
            table("long", 110, cell="long " * 40),
            table("wide", 2, 7),
        ),
        article("b", tall),
    ]
    results = Results(title="Two", command="", seed=0, checks=checks, sections=sections)
    return reports.write(results, tmp_path_factory.mktemp("studies")).parent


def choose(tab, name, value):
    changed = "e.dispatchEvent(new Event('input', {bubbles: true}))"
    tab.each(f".filter [name={name}]", f"(e.value = {json.dumps(value)}, {changed})")


def listed(tab):
    return [name for name in tab.each("#checks th summary", f"{SHOWN} && e.textContent") if name]


def test_the_page_makes_no_request_and_logs_no_error(tab, visit):
    for kind in ("browser", "performance"):
        tab.driver.get_log(kind)
    visit()
    events = [
        json.loads(entry["message"])["message"] for entry in tab.driver.get_log("performance")
    ]
    urls = {e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")}
    assert {url for url in urls if not url.startswith("data:")} == {tab.value("location.href")}
    assert tab.driver.get_log("browser") == []


@in_both
def test_every_download_is_the_reports_own_file(tab, visit, sample_report, studies):
    saved = {
        sample_report: [
            "figures/sample-panels.png",
            "figures/verdicts.pdf",
            "tables/sample-terms.tex",
        ],
        studies: ["tables/a-long.csv", "results.json"],
    }
    assert 'download="a-long.csv.gz"' in (studies / "index.html").read_text("utf-8")
    for folder, paths in saved.items():
        visit(folder)
        wait_for(lambda: not tab.each("a[download$='.gz']", "e.download"))
        names = {path.name for path in folder.glob("*/*")} | {"results.json"}
        assert set(tab.each("a[download]", f"{SHOWN} && e.download")) == names
        for path in paths:
            file, content = tab.downloads / (folder / path).name, (folder / path).read_bytes()
            tab.click(f"a[download='{file.name}']")
            wait_for(lambda: file.exists() and file.stat().st_size)  # noqa: B023
            assert file.read_bytes() == content


def test_the_first_screen_of_a_phone_says_what_was_checked_and_what_verdicts_mean(tab, visit):
    visit(width=PHONE)
    (words,) = tab.each(
        "#verdicts", "e.getBoundingClientRect().bottom < innerHeight && e.innerText"
    )
    for phrase in ("compare a claim with a simulation", "two ways agree", "is not a pass"):
        assert phrase in words


@in_both
def test_a_phone_keeps_the_way_to_every_study_and_the_top_at_hand(tab, visit, studies):
    def place():
        return tab.each("#here", "e.textContent")[0]

    visit(studies, width=PHONE)
    assert tab.each("#menu", SHOWN) == [False]
    tab.click(".bar button")
    tab.click("#menu a[href='#study-a']")
    assert (place(), tab.each("#menu", SHOWN)) == ("1 Study a", [False])
    tab.click("#next")
    assert place() == "2 Study b"
    (bar,), (title,) = tab.each(".bar", BOX), tab.each("#study-b h2", BOX)
    assert bar["top"] == 0 < bar["bottom"] < title["top"] < 150
    tab.click(".bar a[href='#top']")
    assert (place(), tab.each("h1", BOX)[0]["top"] > 0) == ("Contents", True)


def test_a_wide_screen_shows_the_readers_place_beside_the_text(tab, visit, studies):
    visit(studies)
    tab.click("#menu a[href='#study-b']")
    tab.click("#menu a[href='#in-b-the-method']")
    assert tab.each("#menu [aria-current=true]", "e.hash") == ["#in-b-the-method"]
    assert tab.each("#menu", BOX)[0]["right"] < tab.each("main", BOX)[0]["left"]


@pytest.mark.parametrize("report", ["sample_report", "awkward_report", "studies"])
def test_a_phone_clips_no_table_and_never_scrolls_sideways(tab, visit, request, report):
    visit(request.getfixturevalue(report), width=320)
    tab.each("details", "e.open = true")
    wait_for(lambda: not any(tab.each("html, .scroll, .list", "e.scrollWidth > e.clientWidth + 1")))


@in_both
def test_a_table_becomes_cards_only_while_it_is_too_wide(tab, visit, studies):
    labels = "getComputedStyle(e, '::before').content != 'none' && e.dataset.label"
    visit(studies, width=PHONE)
    assert tab.each("#table-a-wide td", labels) == [f"column {n}" for n in range(7)] * 2
    tab.do("browsingContext.setViewport", viewport={"width": 1280, "height": 800})
    wait_for(lambda: not any(tab.each("#table-a-wide td", labels)))


def test_panels_stand_side_by_side_on_a_desktop_and_stack_legibly_on_a_phone(tab, visit):
    for width, columns in ((1280, 2), (375, 1)):
        visit(width=width)
        assert len({box["left"] for box in tab.each(".across-2 > svg", BOX)}) == columns
    scales = tab.each(".panels > svg", "e.getBoundingClientRect().width / e.viewBox.baseVal.width")
    assert min(scales) * styling.tick_size() * images.DPI / 72 > 10.5  # The least text, in pixels.


@in_both
def test_a_panel_shows_its_own_part_of_the_picture(tab, visit, sample_report):
    visit()
    box = tab.each(".across-2 svg svg", "e.getAttribute('viewBox').split(' ').map(Number)")[1]
    expected = Image.open(sample_report / "figures/sample-panels.png").convert("L")
    expected = expected.crop((box[0], box[1], box[0] + box[2], box[1] + box[3]))
    tab.each(".across-2", "e.scrollIntoView()")
    frame, size = tab.each(".across-2 > svg", f"[{BOX}, e.viewBox.baseVal.width]")[1]
    width, height = (side * frame["width"] / size for side in box[2:])
    seen = Image.open(io.BytesIO(tab.screenshot())).convert("L")
    seen = seen.crop(
        (frame["right"] - width, frame["bottom"] - height, frame["right"], frame["bottom"])
    )
    pixels = [np.ravel(picture.resize((30, 30))) for picture in (seen, expected)]
    assert np.corrcoef(pixels)[0, 1] > 0.9


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast_and_figures_match_the_paper(tab, visit, scheme):
    visit(scheme=scheme)
    channels = r"getComputedStyle(e).%s.match(/\d+/g).slice(0, 3).map(Number)"
    (paper,) = tab.each("html", channels % "backgroundColor")
    assert (luminance(paper) < 0.1) == (scheme == "dark")
    for ink in tab.each("p, a, td, figcaption, .verdict", channels % "color"):
        darker, lighter = sorted([luminance(ink) + 0.05, luminance(paper) + 0.05])
        assert lighter / darker >= 4.5
    picture = tab.driver.find_element("css selector", ".across-1 > svg").screenshot_as_png
    assert Image.open(io.BytesIO(picture)).getpixel((3, 3))[:3] == pytest.approx(paper, abs=2)


def luminance(colour):
    """Relative luminance, as the Web Content Accessibility Guidelines define it."""
    red, green, blue = (((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in colour)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_print_is_dark_on_white_with_whole_tables_and_no_controls(tab, visit, studies):
    visit(studies, scheme="dark", media="print")
    assert tab.each("html", "getComputedStyle(e).backgroundColor") == ["rgb(255, 255, 255)"]
    assert all(tab.each(".table tr", SHOWN))
    assert not any(tab.each("nav, .filter, .toggle, .files", SHOWN))
    visit(scheme="dark", media="print")
    assert set(tab.each(".panels > svg", "getComputedStyle(e).filter")) == {"none"}


def test_only_a_table_that_asks_for_it_or_is_very_long_is_folded(tab, visit, studies):
    visit()
    assert tab.each("#table-sample-long tbody tr", SHOWN) == [True] * 18
    visit(studies)
    for name, before, after in (("folded", 0, 30), ("long", 100, 110)):
        assert sum(tab.each(f"#table-a-{name} tbody tr", SHOWN)) == before
        tab.click(f"#table-a-{name} summary")
        assert sum(tab.each(f"#table-a-{name} tbody tr", SHOWN)) == after


def test_a_reason_needs_no_hover(tab, visit, studies):
    visit(studies, width=PHONE)
    tab.click("#study-b .onward a")
    reasons = "#checks-of-study-b th p", f"{SHOWN} && e.textContent"
    assert tab.each(*reasons) == ["Because b/M10/bias2.", False, False]
    tab.click("#checks-of-study-b tr:last-child summary")
    assert tab.each(*reasons)[-1] == "Because b/M1/rmse."


@in_both
def test_one_filter_matches_whole_words_in_every_study(tab, visit, studies):
    visit(studies)
    assert listed(tab) == []
    for words, places in {
        "p=40": [0, 3],
        "m1": [4],
        "mse b": [3],
        "p=": [0, 1, 2, 3],
        "5": [],
        "(": [],
    }.items():
        choose(tab, "words", words)
        assert listed(tab) == [NAMES[place] for place in places]
        assert tab.each(".filter output", "e.value")[0].startswith(f"{len(places)} of 6")
    for name, value in {"words": "", "study": "checks-of-study-b", "verdict": "verified"}.items():
        choose(tab, name, value)
    assert listed(tab) == NAMES[3:5]


@in_both
def test_the_filter_agrees_with_the_list_after_back(tab, visit, studies):
    def back_to(words, places):
        tab.back()
        wait_for(lambda: tab.each(".filter input", "e.value") == [words])
        assert listed(tab) == [NAMES[place] for place in places]

    visit(studies)
    tab.type(".filter input", "rmse")
    tab.click("#study-a .onward a")
    assert listed(tab) == NAMES[:3]
    choose(tab, "words", "p=400")
    tab.do("browsingContext.navigate", url=(studies / "index.html").as_uri(), wait="complete")
    back_to("p=400", [1])
    back_to("rmse", [4])


@in_both
def test_roots_and_brackets_stretch_by_the_embedded_font_alone(tab, visit, studies):
    visit(studies)
    assert tab.value("[...document.fonts].map(font => font.status)") == ["loaded"]
    assert tab.each("math", "getComputedStyle(e).fontFamily")[0].startswith("maths,")
    bracket, fraction, _ = tab.each(".formula mrow:has(> mo) > *", f"{BOX}.height")[-3:]
    assert bracket > 0.85 * fraction > 30
    above, below = tab.each(".formula msqrt mfrac:not(mfrac *) > *", BOX)
    assert above["bottom"] < below["top"] + 1


def test_awkward_names_stay_text(tab, visit, awkward_report, awkward_names):
    visit(awkward_report)
    assert tab.each("article > p", "e.textContent") == awkward_names
    assert tab.each("#table-awkward-names td", "e.textContent")[::3] == awkward_names
    assert tab.each("#checks th summary", "e.textContent") == awkward_names
    assert tab.each("#checks th p", "e.textContent") == awkward_names
    assert tab.each("#figure-awkward-names [role=img]", "e.ariaLabel") == [" ".join(awkward_names)]
    assert tab.each("script, img", "e.tagName") == ["SCRIPT"]
