"""Whose fault an error is: the user's, in their input or code, or bothways's own.

A command words the first as bad input, in one line. It shows the second as a crash, with its
traceback, so that a bug of ours is never passed off as the user's mistake.
"""

import dis
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from bothways.runner.fingerprints import is_users, own_folders

REFUSALS = (ValueError, TypeError, OSError)
"""The errors with which bothways, and the libraries that it calls, refuse bad input."""


def is_internal(error: BaseException) -> bool:
    """Whether ``error`` came about in bothways, and is not a refusal of its input."""
    # ``ours`` ends true if our last frame lies deeper than the user's last. Libraries count for
    # whoever called them. ``instruction`` is the bytecode that raised, if that was in our frame.
    ours, instruction = False, ""
    entry = error.__traceback__
    while entry:
        file, instruction = _file(entry.tb_frame), ""
        if file.startswith(own_folders()):
            ours, instruction = True, dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]]
        elif file and is_users(file):
            ours = False
        entry = entry.tb_next
    if not ours or isinstance(error, OSError | MemoryError | SyntaxError):
        return False
    if not isinstance(error, REFUSALS):
        return True
    # A deliberate refusal comes from a ``raise`` or a call. The same kinds of error from our own
    # arithmetic, indexing or unpacking, as with arrays of mismatched shapes, are bugs.
    return instruction.startswith(("BINARY", "COMPARE", "UNARY", "UNPACK", "STORE", "GET_ITER"))


@contextmanager
def as_bad_input(message: Callable[[BaseException], str]) -> Iterator[None]:
    """Turn a crash of the user's code in the block into a ValueError with ``message(error)``."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_internal(error):
            raise
        raise ValueError(message(error)) from error


def described(error: BaseException) -> str:
    """One line, with the kind of error unless it is a plain refusal."""
    plain = isinstance(error, REFUSALS) and not is_internal(error)
    return str(error) if plain else f"{type(error).__name__}: {error}"


def place(error: BaseException) -> str:
    """The last line of the user's code that ``error`` passed through, in brackets, if any."""
    lines = [
        f" (line {line} of {file})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (file := _file(frame)) and is_users(file)
    ]
    return lines[-1] if lines else ""


def users_traceback(error: BaseException) -> str:
    """The traceback of ``error`` from the first line of the user's code on, if it has one."""
    entry = error.__traceback__
    # Our frames may lie among the standard library's, as when the error has come through a Future.
    while entry and (file := _file(entry.tb_frame)) and not is_users(file):
        entry = entry.tb_next
    lines = traceback.format_exception(type(error), error, entry, chain=False)
    return "".join(lines) if entry else ""


def _file(frame: FrameType) -> str:
    # The code's own file name does not survive the way to a worker.
    return str(frame.f_globals.get("__file__") or "")
