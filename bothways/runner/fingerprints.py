"""What a piece of work depends on: the code and values that it reaches, and the files that it read.

Stored work is reused only while these are unchanged. Missing a change gives wrong numbers, and
imagining one only costs time. So whatever is in doubt counts as a change.

There are three parts. The first tells the user's code from a library's. The second notes the files
that work opens, through Python's audit hook (PEP 578). The third, ``fingerprint``, takes digests of
code and values without running the work.
"""

import dis
import gc
import hashlib
import os
import random
import re
import sqlite3
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copyreg import dispatch_table
from functools import cache, lru_cache, partial
from importlib import import_module
from importlib.util import source_from_cache
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

# The user's files that this process has read, with their digests, and those that the work wrote.
_read: dict[str, str] = {}
_written: set[str] = set()
_noting: ContextVar[bool] = ContextVar("noting files", default=False)


# Telling the user's code from a library's


@cache
def own_folders() -> tuple[str, ...]:
    """Where bothways is. In a checkout, three of its packages stand beside it."""
    package = Path(import_module("bothways").__path__[0])
    folders = {package, *(path.resolve() for path in package.iterdir() if path.is_symlink())}
    beside = (package.parent / name for name in ("theory", "sims", "reports"))
    folders |= {path for path in beside if not (package / path.name).is_dir() and path.is_dir()}
    return tuple(sorted({f"{form}{os.sep}" for path in folders for form in (path, path.resolve())}))


def is_users(path: str) -> bool:
    """Whether the file is neither bothways's, nor an installed library's, nor the system's."""
    with noting_files(False):
        return _is_users(os.path.abspath(path))  # noqa: PTH100


@lru_cache(maxsize=4096)
def _is_users(path: str) -> bool:
    # A library is known by how it was installed, since PYTHONPATH may put it anywhere.
    system = (*own_folders(), sysconfig.get_path("stdlib") + os.sep, "/proc/", "/sys/", "/dev/")

    def is_a_librarys(form: str) -> bool:
        if form.startswith(system) or {"site-packages", "dist-packages"} & {*Path(form).parts}:
            return True
        return any(p.name in _installed(p.parent) for p in (Path(form), *Path(form).parents))

    return not (is_a_librarys(path) or is_a_librarys(os.path.realpath(path)))


@lru_cache(maxsize=1024)
def _installed(folder: Path) -> set[str]:
    """The files and folders that an installer has recorded as its own in ``folder``."""
    with suppress(OSError):
        records = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
        return {name for record in records for name in re.findall(r"(?m)^[^/,\n]+", record)}
    return set()


def is_users_scope(scope: dict[str, Any]) -> bool:
    """Whether these are the globals of a user's code. With no file, it was typed in a notebook."""
    place = scope.get("__file__") or next(iter(scope.get("__path__") or ()), None)
    return is_users(place) if isinstance(place, str) else not scope.get("__spec__")


def users_module(name: Any) -> ModuleType | None:
    """The user's imported module of this name. The script itself is not one."""
    module = sys.modules.get(name) if isinstance(name, str) and name != "__main__" else None
    imported = isinstance(module, ModuleType) and vars(module).get("__spec__")
    return module if imported and is_users_scope(vars(module)) else None


def reached_by(function: FunctionType) -> tuple[dict[str, Any], list[ModuleType]]:
    """The globals that a user's function may read, and the user's modules that it may import."""
    scope, steps = function.__globals__, list(_instructions(function.__code__))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    if names & {"globals", "eval", "exec"}:
        names |= {name for name in scope if not name.startswith("__")}
    # A formula such as "y ~ spline(x)" calls a function by a word of its text.
    texts = (text for text in function.__code__.co_consts if isinstance(text, str))
    words = set(re.findall(r"\w+", " ".join(texts)))
    names |= {word for word in words if isinstance(scope.get(word), FunctionType)}
    imported = {
        part for step in steps if "IMPORT" in step.opname for part in str(step.argval).split(".")
    }
    unknown = any(step.argval in ("import_module", "__import__") for step in steps)
    loaded = sorted(sys.modules.copy()) if imported or unknown else []
    modules = (users_module(n) for n in loaded if unknown or n.rpartition(".")[2] in imported)
    return {name: scope[name] for name in sorted(names & scope.keys())}, list(filter(None, modules))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those that use a name, in ``code`` and in the functions within it."""
    yield from (step for step in dis.get_instructions(code) if step.opcode in dis.hasname)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


# Noting the files that work reads


def file_digest(path: str | Path) -> str | None:
    """The SHA-256 of a file's content, or None if it is not a regular file that can be read."""
    # Reading a pipe would take its content from its reader.
    with suppress(OSError), noting_files(False):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            # SQLite may hold a database's latest changes in a write-ahead log beside it.
            log = Path(f"{path}-wal")
            return f"{digest}{file_digest(log)}" if log.exists() and log.stat().st_size else digest
    return None


@contextmanager
def reading() -> Iterator[dict[str, str]]:
    """Note the user's files, code and data, that are opened in the block.

    Gives the digests of all that this process has noted, each from when it was first opened: a
    module or a cache can hand on what it read for earlier work. A file that the block itself has
    written before it reads it is no input.
    """
    _install_audit_hook()
    if not _noting.get():
        _written.clear()
    with noting_files(True):
        yield _read


@contextmanager
def noting_files(on: bool) -> Iterator[None]:
    """Say whether the files that are opened in the block are inputs of the work."""
    token = _noting.set(on)
    try:
        yield
    finally:
        _noting.reset(token)


def with_files_read(work: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, Any]]:
    """``work`` for any process. With its result it gives the files read, if those are noted here.

    Stored work depends on the files that any of its chunks read, wherever they ran.
    """
    return partial(_with_files_read, work, _noting.get())


def _with_files_read(work: Callable[[Any], Any], wanted: bool, item: Any) -> tuple[Any, Any]:
    if not wanted:
        return work(item), {}
    with reading() as files:
        return work(item), files


def adopted(result: Any, files: dict[str, str]) -> Any:
    """The ``result`` of ``with_files_read``, once its ``files`` have been noted here too."""
    if files is not _read:
        _read.update({path: files[path] for path in files.keys() - _read.keys() - _written})
    return result


def sources() -> dict[str, str]:
    """The files noted so far, and the user's modules that were imported at any other time."""
    _note_modules(len(sys.modules))
    return dict(_read)


@lru_cache(maxsize=1)
def _note_modules(modules_loaded: int) -> None:
    """The argument is only the cache's key, so that this is repeated only after an import."""
    for module in list(sys.modules.values()):
        if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
            _note(path)


@cache
def _install_audit_hook() -> None:
    """A hook cannot be removed, so there is one for good, which acts only while files are noted."""

    def on_event(event: str, details: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and _noting.get():
            with suppress(TypeError, ValueError):  # An open file's number is no path.
                path = os.fsdecode(details[0])
                if event == "open" and details[2] & (os.O_WRONLY | os.O_CREAT):
                    _written.add(os.path.abspath(path))  # noqa: PTH100
                elif path.startswith("file:"):
                    _note(unquote(urlsplit(path).path))
                else:
                    _note(source_from_cache(path) if path.endswith(".pyc") else path)

    sys.addaudithook(on_event)


def _note(path: str) -> None:
    path = os.path.abspath(path)  # noqa: PTH100
    known = path in _read or path in _written
    if not known and is_users(path) and (digest := file_digest(path)):
        _read[path] = digest


# Digests of code and values


@cache
def installation() -> str:
    """Python's version, bothways's source, and each library's version and time of installing."""
    code = [
        file_digest(path) for folder in own_folders() for path in sorted(Path(folder).rglob("*.py"))
    ]
    found = {path for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    return _hashed(sys.version, code, sorted((path.name, path.stat().st_mtime) for path in found))


def fingerprint(name: str, value: Any) -> dict[str, str]:
    """A digest of ``value`` under ``name``, and one of each global and file that it can reach.

    The digests are the same in every process, and wherever in its script the code stands. So adding
    one function to a script leaves those of the others as they were. A module of the user's counts
    entire, and a library counts by its version.
    """
    return _Fingerprint(name, value).digests


def reachable(value: Any) -> Collection[int]:
    """The ids of all the objects that ``value`` holds, or that its code can read."""
    return _Fingerprint("", value).seen.keys()


# Members of a class that hold line numbers or addresses, or that Python fills in at first use.
_BOOKKEEPING = re.compile(
    r"_abc_|__(firstlineno|annotat|classdict|static_attr|slotnames|"
    r"doc_|signature|pydantic_(?!fields_))"
)


class _Fingerprint:
    """One walk over all that a value can reach.

    An object's digest is the hash of its type's name and of its parts' digests. Objects are taken
    apart as pickle would, so no kind of container can hide code or a value. The globals that a
    function reads are not among its parts. They wait their turn, and get digests under their own
    names, so that the user can be told which of them has changed.
    """

    def __init__(self, name: str, value: Any) -> None:
        self.digests: dict[str, str] = {}
        # The key is a global's name and the id of its scope, since two scopes may share a name.
        self._waiting = {(name, 0): value}
        self._modules: dict[str, ModuleType] = {}
        # Every text met on the way, which includes each name that the code uses.
        self._texts: set[str] = set()
        # Each object is kept beside its digest, so that no other can take its id.
        self.seen: dict[int, tuple[Any, str]] = {}
        done = 0
        while fresh := list(self._waiting.items())[done:]:
            done += len(fresh)
            for (key, _), part in fresh:
                try:
                    self.digests[key] = _hashed(self.digests.get(key), self._digest(part))
                except Exception:
                    # Taking an object apart runs its own code. A random digest matches no other.
                    self.digests[key] = os.urandom(10).hex()
            self._add_attributes()
        self._add_named_inputs()

    def _add_attributes(self) -> None:
        """A module's file does not show what was set in it at run time, so its values count too.

        Only those count that the code may read. Others, such as the time of the import, may well
        differ in every run.
        """
        by_any_name = self._texts & {"getattr", "attrgetter", "vars", "__dict__"}
        for module in self._modules.values():
            for name, value in list(vars(module).items()):
                if (by_any_name or name in self._texts) and not name.startswith("__"):
                    self._waiting[f"{module.__name__}.{name}", id(vars(module))] = value

    def _add_named_inputs(self) -> None:
        """A text in the code or its values may name an environment variable, or a data file."""
        if self._texts & {"environ", "getenv"}:
            for name in sorted(self._texts & os.environ.keys()):
                self.digests[f"${name}"] = _hashed(os.environ[name])
        # Compiled libraries open files unseen by ``reading``. Theirs are binary, unlike a log.
        for text in filter(os.path.isfile, (t for t in self._texts if "." in t and _noting.get())):
            with suppress(OSError), noting_files(False), Path(text).open("rb") as file:
                if b"\0" in file.read(1024):
                    _note(text)

    def _digest(self, value: Any) -> str:
        if type(value) is str:
            self._texts.add(value[:1024])
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "cycle"
            parts = [self._digest(part) for part in self._parts(value)]
            unordered = isinstance(value, set | frozenset)
            digest = _hashed(type(value).__name__, sorted(parts) if unordered else parts)
            self.seen[id(value)] = value, digest
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> Any:
        """The values that determine this one, with no address, line number or other accident."""
        kind = type(value)
        if kind in (tuple, list) or isinstance(value, set | frozenset):
            return value
        if kind is dict:
            return [*value, *value.values()]
        if kind is bytes:
            return [hashlib.sha256(value).hexdigest()]
        if kind is np.ndarray and value.dtype.names:  # The bytes between its fields are arbitrary.
            return [value.dtype, *(value[name] for name in value.dtype.names)]
        if kind is np.ndarray and not value.dtype.hasobject:
            content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return value.dtype.str, value.shape, hashlib.sha256(content.data).hexdigest()
        if kind is CodeType:
            names = value.co_names, value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_exceptiontable, value.co_consts, names
        if isinstance(value, ModuleType | FunctionType | type):
            return self._parts_of_code(value)
        if isinstance(value, os.PathLike):
            return [os.fspath(value)]
        if isinstance(value, sqlite3.Connection):
            files = [row[2] for row in value.execute("PRAGMA database_list")]
            return [file_digest(file) or list(value.iterdump()) for file in files]
        # These differ in every process. Each of SciPy's laws holds NumPy's global generator.
        if isinstance(value, np.random.RandomState | random.Random) or value is os.environ:
            return []
        if callable(value) and hasattr(value, "__wrapped__") and not users_module(kind.__module__):
            return kind, value.__wrapped__
        try:
            reduced = (
                dispatch_table[kind](value) if kind in dispatch_table else value.__reduce_ex__(4)
            )
        except Exception:  # Such as a property or a lock. The collector knows what it refers to.
            return kind, gc.get_referents(value)
        if isinstance(reduced, str):
            return kind, reduced, _version(getattr(value, "__module__", None) or "builtins")
        return *reduced[:3], *(list(items or ()) for items in reduced[3:5])

    def _parts_of_code(self, value: Any) -> Any:
        """A library's module, class or function counts by name, and any other by its content."""
        is_module = isinstance(value, ModuleType)
        home = str(value.__name__ if is_module else value.__module__)
        owner = value if is_module else sys.modules.get(home)
        if home in sys.modules and not is_users_scope(vars(owner)):
            # What a library makes at run time, such as a closure, is not found under its name.
            with suppress(AttributeError):
                if is_module or attrgetter(value.__qualname__)(sys.modules[home]) is value:
                    return home, value.__name__, _version(home)
        self._add_file(users_module(home))
        if is_module:
            self._modules[home] = value
            return [home]
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if not _BOOKKEEPING.match(k)}
            return value.__bases__, members | {"__module__": None}
        if is_users_scope(scope := value.__globals__):
            self._add_file(module := users_module(scope.get("__name__")))
            found, modules = reached_by(value)
            prefix = f"{module.__name__}." if module else ""
            self._waiting |= {(prefix + name, id(scope)): each for name, each in found.items()}
            for module in modules:
                self._digest(module)
        cells = [gc.get_referents(cell) for cell in value.__closure__ or ()]
        return value.__code__, cells, value.__defaults__, value.__kwdefaults__, vars(value)

    def _add_file(self, module: ModuleType | None) -> None:
        if module and (key := f"the module {module.__name__}") not in self.digests:
            self.digests[key] = _hashed(file_digest(vars(module).get("__file__") or ""))


@cache
def _version(module: str) -> str:
    """That of the module's library. One installed from a folder may change and keep its number."""
    name = module.partition(".")[0]
    scope = vars(sys.modules.get(name, sys))
    files: list[str] = []
    for folder in Path(scope.get("__file__") or "").parents[:2]:
        for origin in sorted(folder.glob("*.dist-info/direct_url.json")):
            with suppress(OSError):
                record = origin.with_name("RECORD").read_text("utf-8")
                files += re.findall(rf"(?m)^{name}[/.].*sha256=.*", record)
    return _hashed(str(scope.get("__version__")), files)


def _hashed(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
