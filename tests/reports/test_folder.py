import hashlib
import itertools
import json
import lzma
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import pytest

from bothways import reports
from bothways.reports import folder
from bothways.reports.folder import MANIFEST
from bothways.results.document import Results
from bothways.results.sections import Block, Figure, Listing, Role, Section, Table


def results_with(table):
    block = Table(id=table, caption="", columns=["x"], rows=[[1]])
    section = Section(id="study", title="", blocks=[block])
    return Results(title=table, command="bothways verify", seed=0, sections=[section])


OLD, NEW = results_with("old"), results_with("new")


@pytest.fixture
def out(tmp_path):
    """A folder that holds the old report."""
    return reports.write(OLD, tmp_path / "out").parent


@pytest.fixture
def new_report(tmp_path, contents):
    return contents(reports.write(NEW, tmp_path / "fresh").parent)


def before_rename(monkeypatch, step, act):
    steps, rename = itertools.count(), Path.replace

    def replace(path, target):
        if next(steps) == step:
            act()
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", replace)


RENAMES = range(7)
"""Of the manifest, five files, and the manifest again."""


def test_preparing_creates_nothing(tmp_path):
    reports.prepare(tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["file", "file/below", "x" * 300, "broken-link"])
def test_a_path_that_cannot_be_a_folder_is_refused(tmp_path, path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "broken-link").symlink_to("nowhere")
    with pytest.raises(OSError, match=r"Cannot write the report to .* Choose another folder"):
        reports.prepare(tmp_path / path)


def test_a_folder_without_permission_is_refused(tmp_path, monkeypatch):
    def deny(**_):
        raise PermissionError(13, "Permission denied")

    # Mode bits would not stop root.
    monkeypatch.setattr(tempfile, "mkdtemp", deny)
    with pytest.raises(PermissionError, match=r"Cannot write the report to .*Permission denied"):
        reports.prepare(tmp_path)


@pytest.mark.parametrize("name", ["index.html", "report.md", "results.json", "tables"])
def test_a_file_of_the_users_in_the_way_is_refused_before_any_work(tmp_path, contents, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(OSError, match=name):
        reports.prepare(tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("name", ["report.md", "tables/study-old.tex"])
def test_a_file_that_was_edited_is_the_users(out, name):
    (out / name).write_text("my notes")
    with pytest.raises(FileExistsError, match="edited since"):
        reports.prepare(out)


def test_the_input_is_never_replaced_even_if_a_report_wrote_it(out):
    with pytest.raises(FileExistsError, match="which is the input"):
        reports.prepare(out, source=out / "figures" / ".." / "tables" / "study-old.csv")
    reports.prepare(out, source=out / "data.csv")


def test_stale_files_go_and_the_users_files_stay(out, contents, new_report):
    mine = {"data.csv": b"x,y", "tables/mine.csv": b"1", "figures/study-mine.png": b"2"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    reports.prepare(out)
    reports.write(NEW, out)
    assert contents(out) == new_report | mine
    assert {path.name for path in out.iterdir() if path.is_dir()} == {"tables", "figures"}


def test_a_clash_found_after_the_work_loses_neither_side(out, contents, new_report):
    (out / "tables" / "study-new.csv").write_text("mine")
    before = contents(out)
    with pytest.raises(FileExistsError, match=r"study-new\.csv.*The report is in"):
        reports.write(NEW, out)
    (aside,) = out.glob("bothways-report-*")
    assert contents(aside) == new_report
    assert before.items() <= contents(out).items()


def test_lone_results_are_rebuilt_in_place_but_not_replaced_by_others(tmp_path):
    (tmp_path / "results.json").write_text(OLD.model_dump_json())
    reports.prepare(tmp_path)
    with pytest.raises(FileExistsError, match=r"results\.json"):
        reports.write(NEW, tmp_path)
    assert reports.write(reports.read(tmp_path), tmp_path).is_file()
    assert reports.read(tmp_path) == OLD


def test_a_manifest_cannot_claim_files_outside_a_report(out):
    digest = hashlib.sha256(b"mine").hexdigest()
    names = ["../outside.csv", "tables/../../outside.csv", "data.csv", str(out / "data.csv")]
    for name in names:
        (out / name).write_bytes(b"mine")
    with (out / MANIFEST).open("a") as manifest:
        manifest.writelines(f"{digest}  {name}\n" for name in names)
    reports.write(NEW, out)
    assert all((out / name).exists() for name in names)


@pytest.mark.parametrize("name", ["tables", "index.html"])
def test_links_are_not_followed_out_of_the_folder(tmp_path, contents, name):
    for each in ("out", "elsewhere/tables"):
        (tmp_path / each).mkdir(parents=True)
    (tmp_path / "out" / name).symlink_to(tmp_path / "elsewhere" / name)
    with pytest.raises(FileExistsError):
        reports.write(NEW, tmp_path / "out")
    assert not contents(tmp_path / "elsewhere")


@pytest.mark.slow
@pytest.mark.parametrize("step", RENAMES)
def test_a_failure_at_any_step_leaves_the_old_report(out, contents, monkeypatch, step):
    def fail():
        raise PermissionError("open in another program")

    before = contents(out)
    before_rename(monkeypatch, step, fail)
    with pytest.raises(PermissionError):
        reports.write(NEW, out)
    assert contents(out) == before


@pytest.mark.slow
@pytest.mark.parametrize("step", RENAMES[::3])
def test_ctrl_c_waits_until_the_swap_is_done(out, contents, new_report, monkeypatch, step):
    before_rename(monkeypatch, step, lambda: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            reports.write(NEW, out)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert contents(out) == new_report


@pytest.mark.slow
@pytest.mark.parametrize("step", RENAMES)
def test_the_next_run_clears_up_after_a_power_cut(out, contents, new_report, monkeypatch, step):
    cut = out.with_name("cut")
    before_rename(monkeypatch, step, lambda: shutil.copytree(out, cut))
    reports.write(NEW, out)
    reports.prepare(cut)
    reports.write(NEW, cut)
    visible = {name: data for name, data in contents(cut).items() if ".bothways-" not in name}
    assert visible == new_report


def test_a_report_can_be_written_from_any_thread(out, contents, new_report):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(reports.write, NEW, out).result()
    assert contents(out) == new_report


def test_the_stored_file_has_every_kind_of_block_and_series(sample):
    blocks = sample.sections[0].blocks
    panels = [panel for block in blocks if isinstance(block, Figure) for panel in block.panels]
    assert set(map(type, blocks)) == set(get_args(get_args(Block)[0])) - {Listing}
    roles = {series.role for panel in panels for series in panel.series}
    since_format_1 = {"trace", "guide", "faint", "verified", "inconclusive", "refuted"}
    assert roles == set(get_args(Role)) - since_format_1


@pytest.mark.parametrize("name", ["format-1.json", "released-0.1.0.json.xz"])
def test_format_1_opens_whole(stored, tmp_path, name):
    content = stored.with_name(name).read_bytes()
    content = lzma.decompress(content) if name.endswith(".xz") else content
    (tmp_path / "results.json").write_bytes(content)
    old, new = json.loads(content), reports.read(tmp_path).model_dump(mode="json")
    assert (old.pop("format"), new.pop("format"), new.pop("failures")) == (1, 2, [])
    assert {(c.pop("quantity"), c.pop("relation")) for c in new["checks"]} == {("value", "near")}
    assert new == old


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"exact": -3.1, "low": 998, "high": 1000}, "verified, but its interval is not within"),
        ({"high": None}, "verified, but"),
        ({"relation": "at least", "low": None}, "verified, but"),
        ({"relation": "at most", "high": 1.2}, "verified, but"),
        ({"relation": "between", "ends": [0, 0.5]}, "verified, but"),
        ({"verdict": "refuted"}, "refuted, but"),
        ({"tolerance": -1}, "negative tolerance"),
        ({"se": -1}, "negative"),
        ({"draws": -1}, "draws"),
        ({"low": 1.05, "high": 0.95}, "wrong way round"),
        ({"relation": "between"}, "must have ends"),
        ({"tolerance": None}, "no tolerance"),
    ],
)
@pytest.mark.parametrize("format", [1, 2])
def test_a_record_that_contradicts_itself_is_damaged(tmp_path, changes, message, format):
    numbers = {"exact": 1, "estimate": 1, "se": 0.01, "low": 0.95, "high": 1.05, "tolerance": 0.1}
    check = {"id": "a", "kind": "statistical", "draws": 9, "verdict": "verified", "reason": ""}

    def read(changes):
        bare = {"format": format, "title": "", "command": "", "seed": 0}
        (tmp_path / "results.json").write_text(
            json.dumps(bare | {"checks": [check | numbers | changes]})
        )
        return reports.read(tmp_path)

    assert read({}).all_verified
    with pytest.raises(ValueError, match=f"damaged at .*{message}"):
        read(changes)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*results\.json"):
        reports.read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"format": 1, "checks": [', "not valid JSON"),
        (b"\x89PNG\r\n", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1, 2]", "not written by bothways"),
        (b'{"format": "csv", "checks": []}', "not written by bothways"),
        (b'{"format": 3, "checks": {}}', "has format 3.*Upgrade bothways"),
        (b'{"format": 1, "checks": []}', "damaged at 'title'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_explained(tmp_path, content, message):
    (tmp_path / "results.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        reports.read(tmp_path / "results.json")


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ('"id": "sample"', '"id": "../../sample"', "sections.0.id"),
        ('"id": "terms"', '"id": "/tmp/terms"', "table.id"),
        ('"id": "curves"', '"id": "curves\\n"', "figure.id"),
        ('"exact": 0.9', '"exact": NaN', "checks.4.*no exact value"),
    ],
)
def test_paths_and_non_numbers_are_refused(stored, tmp_path, old, new, place):
    (tmp_path / "results.json").write_text(stored.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=f"damaged at .*{place}"):
        reports.read(tmp_path)


def test_a_file_over_the_limit_is_refused(stored, monkeypatch):
    monkeypatch.setattr(folder, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="over the limit"):
        reports.read(stored)


def test_missing_versions_are_not_filled_in_with_this_machines(tmp_path):
    bare = {"format": 1, "title": "", "command": "", "seed": 0, "checks": []}
    (tmp_path / "results.json").write_text(json.dumps(bare))
    assert reports.read(tmp_path).versions == {}
