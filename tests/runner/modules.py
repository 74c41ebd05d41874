"""A user's own modules, written to a folder and imported from it."""

import importlib
import sys
import textwrap
from contextlib import contextmanager


@contextmanager
def users_modules(folder):
    """Gives ``write(name, source)``, which writes a module and imports it afresh."""
    written = set()

    def write(name, source):
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
        written.add(name)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    sys.path.insert(0, str(folder))
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield write
    finally:
        sys.dont_write_bytecode = before
        sys.path.remove(str(folder))
        for name in written:
            sys.modules.pop(name, None)
