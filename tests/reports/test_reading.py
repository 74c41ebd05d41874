import json
import lzma
from typing import get_args

import pytest

from bothways import reports
from bothways.reports import folder
from bothways.results.sections import Block, Figure, Listing, Role


def test_the_stored_file_has_every_kind_of_block_and_series(sample):
    blocks = sample.sections[0].blocks
    panels = [panel for block in blocks if isinstance(block, Figure) for panel in block.panels]
    assert set(map(type, blocks)) == set(get_args(get_args(Block)[0])) - {Listing}
    roles = {series.role for panel in panels for series in panel.series}
    assert roles == set(get_args(Role)) - {"trace", "guide", "faint"}  # New in format 2.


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
