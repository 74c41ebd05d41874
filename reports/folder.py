"""A report's folder: writing all of a report or none of it, and reading its results again.

A report never replaces someone else's file. A manifest lists the digest of each file that bothways
wrote, and a file that is not listed, or has changed since, is the user's.
"""

import hashlib
import json
import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bothways.results.document import Results

MANIFEST = ".bothways.sha256"
DOCUMENTS = ("index.html", "report.md", "results.json")
SUBFOLDERS = ("tables", "figures")

# A manifest may come from someone else, so it can name only what a report can hold.
_ENTRY = re.compile(
    r"^([0-9a-f]{64})  (index\.html|report\.md|results\.json|(?:tables|figures)/[\w-]+\.\w{3})$",
    re.MULTILINE | re.ASCII,
)


def prepare(out: str | os.PathLike[str], *, source: str | os.PathLike[str] | None = None) -> None:
    """Find out, before a long run, whether a folder can take its report. Nothing is created.

    Args:
        out: The folder, which need not exist yet.
        source: A file of data that the run will read, which the report must not replace.

    Raises:
        OSError: If the folder cannot be written, or a file of the user's is in the way.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from bothways import reports
        >>> with TemporaryDirectory() as folder:
        ...     reports.prepare(f"{folder}/report")
    """
    folder = Path(out)
    _check_writable(folder)
    names = {*DOCUMENTS, *(name for _, name in _listed(folder))}
    if source and Path(source).resolve() in {(folder / name).resolve() for name in names}:
        raise FileExistsError(
            f"The report in {folder} would replace {source}, which is the input. "
            "Choose another folder for the report."
        )
    # Results that are about to be rebuilt where they lie are not in the way.
    if _stored(folder):
        names.remove("results.json")
    if taken := _existing(folder, names - _ours(folder)):
        raise FileExistsError(
            f"{_in_the_way(folder, taken)} Move it, or choose another folder for the report."
        )


def replace(out: Path, files: Mapping[str, bytes]) -> None:
    """Make ``files``, keyed by relative path, the report in ``out``."""
    _check_writable(out)
    ours = _ours(out)
    taken = _existing(out, files.keys() - ours)
    if "results.json" in taken and _stored(out) == Results.model_validate_json(
        files["results.json"]
    ):
        taken.remove("results.json")
    if taken:
        aside = Path(tempfile.mkdtemp(prefix="bothways-report-", dir=out))
        replace(aside, files)
        raise FileExistsError(f"{_in_the_way(out, taken)} The report is in {aside} instead.")
    entries = {(hashlib.sha256(content).hexdigest(), name) for name, content in files.items()}
    # Until the swap ends the manifest lists both reports, so that the next run can clear up even
    # after a power cut.
    changes = [
        (MANIFEST, _manifest(_listed(out) | entries)),
        *files.items(),
        *((stale, None) for stale in ours - files.keys()),
        (MANIFEST, _manifest(entries)),
    ]
    with _signals_held():
        for name in SUBFOLDERS:
            (out / name).mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(prefix=".bothways-", dir=out) as scratch:
                _apply(out, changes, Path(scratch))
        except OSError as error:
            # The error of a full disk names no file.
            why = error.strerror or error
            raise type(error)(f"Cannot write the report to {out}: {why}.") from None


def _apply(out: Path, changes: list[tuple[str, bytes | None]], scratch: Path) -> None:
    """Write each file, or remove it if its content is None. A failure undoes every change."""
    for step, (_, content) in enumerate(changes):
        if content is not None:
            (scratch / f"new-{step}").write_bytes(content)
    with ExitStack() as undo:
        for step, (name, content) in enumerate(changes):
            target, old = out / name, scratch / f"old-{step}"
            # A copy, not a move, so that the manifest is never absent.
            if target.exists():
                shutil.copy2(target, old)
            if content is None:
                target.unlink()
            else:
                (scratch / f"new-{step}").replace(target)
            undo.callback(partial(old.replace, target) if old.exists() else target.unlink)
        undo.pop_all()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Put off Ctrl-C and termination until the block ends. Only the main thread receives them."""
    held: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    handlers = {n: signal.signal(n, lambda number, _: held.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


def _check_writable(out: Path) -> None:
    for folder in (out, *(out / name for name in SUBFOLDERS)):
        try:
            with suppress(FileNotFoundError):
                folder.stat()
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            Path(tempfile.mkdtemp(prefix=".bothways-", dir=nearest)).rmdir()
        except OSError as error:
            raise type(error)(
                f"Cannot write the report to {folder}: {error.strerror}. Choose another folder."
            ) from None
        if folder != out and folder.is_symlink():
            raise FileExistsError(
                f"{folder} is a link, and a report stays inside its folder. Choose another folder."
            )


def _listed(out: Path) -> set[tuple[str, str]]:
    manifest = out / MANIFEST
    return set(_ENTRY.findall(manifest.read_text("latin-1"))) if manifest.exists() else set()


def _manifest(entries: set[tuple[str, str]]) -> bytes:
    ordered = sorted((name, digest) for digest, name in entries)
    return "".join(f"{digest}  {name}\n" for name, digest in ordered).encode()


def _ours(out: Path) -> set[str]:
    """The files that are still as bothways wrote them."""
    return {name for digest, name in _listed(out) if _digest(out / name) == digest}


def _digest(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stored(out: Path) -> Results | None:
    with suppress(ValueError, FileNotFoundError):
        return read(out / "results.json")
    return None


def _existing(out: Path, names: set[str]) -> list[str]:
    return sorted(name for name in names if os.path.lexists(out / name))


def _in_the_way(out: Path, taken: list[str]) -> str:
    others = f" (and {len(taken) - 1} more)" if taken[1:] else ""
    return (
        f"The report would overwrite {out / taken[0]}{others}, which bothways did not write, "
        "or which has been edited since."
    )


FORMAT = Results.model_fields["format"].default
MAX_BYTES = 500_000_000


def read(path: str | os.PathLike[str]) -> Results:
    """Load the results of a report, as written by this or any earlier version.

    Args:
        path: A ``results.json``, or the folder that holds it.

    Returns:
        The ``Results``. A file that cannot be used is a ``ValueError`` that says why.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from bothways import reports
        >>> from bothways.results.document import Results
        >>> with TemporaryDirectory() as folder:
        ...     page = reports.write(Results(title="A run", command="", seed=7), folder)
        ...     reports.read(folder).seed
        7
    """
    file = Path(path, "results.json") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}. Give the results.json of a report.")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is over the limit of {MAX_BYTES // 10**6} MB for a results.json.")
    try:
        stored = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file} is not valid JSON ({error}). Give the whole results.json of a report."
        ) from None
    if not (isinstance(stored, dict) and type(stored.get("format")) is int and "checks" in stored):
        raise ValueError(f"{file} was not written by bothways. Give the results.json of a report.")
    if stored["format"] > FORMAT:
        raise ValueError(
            f"{file} has format {stored['format']}, and this version of bothways reads format "
            f"{FORMAT}. Upgrade bothways to read it."
        )
    try:
        # Left out, the versions would default to this machine's, which did not compute the results.
        return Results.model_validate({"versions": {}, **_migrated(stored)})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        why = first["msg"].removeprefix("Value error, ")
        raise ValueError(f"{file} is damaged at {place!r}: {why}. Run its command again.") from None


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 as format 2. Its claims were all of nearness, and did not name their quantities."""
    if stored["format"] != 1 or not isinstance(stored["checks"], list):
        return stored
    checks = [
        {"quantity": "value", **check} if isinstance(check, dict) else check
        for check in stored["checks"]
    ]
    return {**stored, "format": 2, "checks": checks}
