"""Finished work, kept on disk as it comes, and given back only for the same inputs.

What must stay true: ``get`` returns exactly what ``put`` was given, or nothing. So each record has
a checksum, and one that fails it counts as absent. Each ``put`` is a transaction of its own, so a
kill loses only the work that was under way.
"""

import json
import sqlite3
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from bothways.runner.fingerprints import file_digest, noting_files

FORMAT = 1
"""The number of the table's layout, which the file keeps as SQLite's ``user_version``."""

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS work (
        owner TEXT, name TEXT, fingerprint TEXT, sources TEXT, content BLOB, checksum INTEGER,
        PRIMARY KEY (owner, name)
    )
"""
_PUT = "REPLACE INTO work VALUES (?, ?, ?, ?, ?, ?)"

MAX_UNREADABLE_ROWS = 2000
"""Salvage ends after this many unreadable rows in succession.

It was chosen, not derived: far more rows than one damaged page can hold.
"""

Work: TypeAlias = tuple[bytes, dict[str, str]]
"""A record's content, and the digests of the files that it read."""


class Store:
    """An SQLite file, made by the first ``put``. Several processes may use one at a time.

    Each piece of work has an ``owner``, such as a study, and a ``name``. Its ``fingerprint``
    stands for its inputs, and its ``sources`` are the digests of the files that it read.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._file_digest = cache(file_digest)  # Many records share the same files.
        self._owners: set[str] = set()

    def names(self, owner: str) -> list[str]:
        """Those of all the owner's work, oldest first, even if ``get`` would not give it back."""
        rows = self._read("SELECT name FROM work WHERE owner = ? ORDER BY rowid", owner)
        return [name for (name,) in rows]

    def get(self, owner: str, name: str, fingerprint: str) -> Work | None:
        """The content and sources of the work, unless it is absent, out of date or damaged."""
        return self.get_all(owner, fingerprint, name).get(name)

    def get_all(self, owner: str, fingerprint: str, *name: str) -> dict[str, Work | None]:
        """What ``get`` gives for each name with this fingerprint, or for one, oldest first."""
        self._owners.add(owner)
        rows = self._read(
            "SELECT name, sources, content, checksum FROM work WHERE owner = ? AND fingerprint = ? "
            f"{'AND name = ?' * len(name)} ORDER BY rowid",
            *(owner, fingerprint, *name),
        )

        def usable(listed: str, content: bytes) -> Work | None:
            sources = json.loads(listed)
            unchanged = all(self._file_digest(path) == digest for path, digest in sources.items())
            return (content, sources) if unchanged else None

        return {row[0]: usable(*row[1:3]) if _is_whole(*row[1:]) else None for row in rows}

    def put(
        self, owner: str, name: str, fingerprint: str, content: bytes, sources: Mapping[str, str]
    ) -> None:
        """Keep the work, in place of any other of the same owner and name."""
        self._owners.add(owner)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        listed = json.dumps(sources)
        self._execute(_PUT, owner, name, fingerprint, listed, content, _checksum(listed, content))

    def discard_finished(self) -> None:
        """Forget the owners met so far, and remove the file if it has no other's work."""
        for owner in self._owners:
            self._read("DELETE FROM work WHERE owner = ?", owner)
        if self._owners and not self._read("SELECT 1 FROM work LIMIT 1"):
            self.path.unlink(missing_ok=True)

    def _read(self, statement: str, *values: Any) -> list[Any]:
        """The statement's rows, without making the file if there is none."""
        return self._execute(statement, *values) if self.path.exists() else []

    def _execute(self, statement: str, *values: Any) -> list[Any]:
        """The statement's rows. If SQLite finds the file corrupt, it is salvaged, once."""

        def attempt() -> list[Any]:
            with _opened(self.path) as database:
                return database.execute(statement, values).fetchall()

        try:
            try:
                return attempt()
            except sqlite3.DatabaseError as error:
                # The low byte of an extended error code is the primary one. Newer versions of
                # SQLite report a last page that was cut as a short read.
                code = getattr(error, "sqlite_errorcode", 0)
                if code % 256 != sqlite3.SQLITE_CORRUPT and code != sqlite3.SQLITE_IOERR_SHORT_READ:
                    raise
            self._salvage()
            return attempt()
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot keep finished work in {self.path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise OSError(f"{self.path} is damaged ({error}). Remove it, and run again.") from None

    def _salvage(self) -> None:
        """Replace a damaged file with the work in it that is still whole."""
        with tempfile.TemporaryDirectory(prefix=".bothways-", dir=self.path.parent) as folder:
            fresh = Path(folder, "work")
            with _opened(fresh) as database:
                count = database.executemany(_PUT, _whole_rows(self.path)).rowcount
            self.path.replace(aside := self.path.with_name(f"{self.path.name}.damaged"))
            fresh.replace(self.path)
        print(
            f"{self.path} was damaged. The {count:,} records in it that are whole were kept, and "
            f"the rest of the work is done again. The old file is now {aside.name}.",
            file=sys.stderr,
        )


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction on the file, which gets its table if it is new. It is no input of the work."""
    with noting_files(False), closing(sqlite3.connect(path, timeout=60)) as database, database:
        # A kill leaves the file whole even so, and checksums guard against a power cut.
        database.execute("PRAGMA synchronous = OFF")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found not in (0, FORMAT):
            raise OSError(
                f"{path} holds work in format {found}, and this version of bothways "
                f"reads format {FORMAT}. Remove the file, or choose another folder."
            )
        if not found:
            database.executescript(f"{_SCHEMA}; PRAGMA user_version = {FORMAT}")
        yield database


def _whole_rows(path: Path) -> Iterator[Any]:
    """The rows that pass their checksum, read singly so as to step over damaged pages."""
    with closing(sqlite3.connect(path)) as database:
        # Otherwise SQLite reads nothing from a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        place = misses = 0
        while misses < MAX_UNREADABLE_ROWS:
            try:
                row = database.execute(
                    "SELECT rowid, * FROM work WHERE rowid > ? ORDER BY rowid LIMIT 1", [place]
                ).fetchone()
            except sqlite3.DatabaseError:
                place, misses = place + 1, misses + 1
                continue
            if row is None:
                return
            place, misses = max(row[0], place + 1), 0
            if _is_whole(*row[4:]):
                yield row[1:]


def _is_whole(sources: Any, content: Any, checksum: Any) -> bool:
    typed = isinstance(sources, str) and isinstance(content, bytes)
    return typed and _checksum(sources, content) == checksum


def _checksum(sources: str, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(sources.encode()))
