import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from bothways.results import Estimate, Verdict
from bothways.results.sections import Series
from bothways.runner import serialization
from bothways.runner.fingerprints import file_digest, fingerprint, is_users
from bothways.runner.stores import Store


def test_plain_data_comes_back_with_its_types():
    value = {
        (1, "a"): [None, True, 2**70, -0.0, float("inf"), "é", ("list", [])],
        "numpy": (np.float32(0.1), np.arange(6).reshape(2, 3).T, np.array(["x"]), np.array(2.0)),
        "ours": [Estimate(np.ones(2), 0.1, 0, 2), Verdict.REFUTED, Series(role="fit", x=[1])],
    }
    assert repr(serialization.decode(serialization.encode(value))) == repr(value)


@pytest.mark.parametrize("value", [len, {1}, np.array([None]), np.ma.array([1]), [object()]])
def test_anything_else_is_refused(value):
    with pytest.raises(TypeError, match="cannot be stored"):
        serialization.encode(value)


@pytest.mark.parametrize("name", ["pathlib:Path", "bothways.runner.stores:Path"])
def test_stored_data_can_name_only_the_types_of_bothways(name):
    with pytest.raises(ValueError, match="not a kind"):
        serialization._rebuilt(json.loads(f'["{name}", []]'), None)


@pytest.mark.parametrize("module", ["bothways.no_such_module", "bothways.runner.stores"])
def test_stored_data_is_read_after_its_class_has_moved(module):
    outline = [f"{module}:Verdict", ["refuted"]]
    assert serialization._rebuilt(outline, None) is Verdict.REFUTED


def test_a_fingerprint_follows_the_code_and_data_of_a_closure():
    def made(data, labels=frozenset("abc"), sign=1):
        class Local:
            factor = sign

        return fingerprint("", lambda: (data, labels, Local))

    data = np.arange(5.0)
    assert made(data) == made(data.copy(), frozenset("cba"))
    assert made(data) not in (made(data + 1), made(data, frozenset("ab")), made(data, sign=-1))
    assert fingerprint("", lambda: 1) != fingerprint("", lambda: 2)


def test_a_library_is_known_wherever_it_is_installed(tmp_path):
    (tmp_path / "lib-1.0.dist-info").mkdir()
    (tmp_path / "lib-1.0.dist-info" / "RECORD").write_text("lib/core.py,sha256=0,1\n")
    (tmp_path / "linked").symlink_to(np.__path__[0])
    for name in ("lib/core.py", "linked/version.py", "opt/site-packages/other.py"):
        assert not is_users(str(tmp_path / name))
    assert is_users(str(tmp_path / "mine.py"))


def test_work_is_given_back_only_for_the_same_inputs(tmp_path):
    source, path = tmp_path / "data.txt", tmp_path / "new" / "work"
    source.write_text("1")
    sources = {str(source): file_digest(source)}
    Store(path).put("study", "claim", "print", b"value", sources)
    assert Store(path).get("study", "claim", "print") == (b"value", sources)
    assert Store(path).get("study", "claim", "other") is None
    source.write_text("2")
    assert Store(path).get("study", "claim", "print") is None


def test_finishing_forgets_no_other_owners_work(tmp_path):
    first, second = Store(tmp_path / "work"), Store(tmp_path / "work")
    first.put("a", "claim", "print", b"value", {})
    second.put("b", "claim", "print", b"value", {})
    second.discard_finished()
    assert first.get("a", "claim", "print")
    first.discard_finished()
    assert not first.path.exists()


def test_damage_is_never_read_as_work(tmp_path):
    store = Store(tmp_path / "work")
    store.put("a", "claim", "print", b"value", {})
    content = store.path.read_bytes()
    store.path.write_bytes(content.replace(b"value", b"vague"))
    assert store.get("a", "claim", "print") is None
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(OSError, match="format 2"):
        store.get("a", "claim", "print")
    store.path.write_bytes(b"Somebody's notes. " * 100)
    with pytest.raises(OSError, match="damaged"):
        store.get("a", "claim", "print")


@pytest.mark.parametrize("share", [0.01, 0.3, 0.77, 0.999])
def test_a_truncated_file_keeps_the_work_before_the_cut(tmp_path, capsys, share):
    store = Store(tmp_path / "work")
    work = {str(at): np.random.default_rng(at).bytes(9000) for at in range(60)}
    for name, content in work.items():
        store.put("a", name, "print", content, {})
    whole = store.path.read_bytes()
    store.path.write_bytes(whole[: int(share * len(whole))])
    kept = {name: found[0] for name in work if (found := store.get("a", name, "print"))}
    assert kept.items() <= work.items()
    assert len(kept) >= share * len(work) - 4
    store.put("a", "more", "print", b"value", {})
    assert store.get("a", "more", "print")
    assert share > 0.99 or "was damaged" in capsys.readouterr().err
