import sqlite3
from contextlib import closing

import numpy as np
import pytest

from bothways.runner.fingerprints import file_digest
from bothways.runner.stores import Store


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
