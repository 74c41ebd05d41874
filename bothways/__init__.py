"""Statistical results computed both ways: closed forms checked against simulation.

The public names are listed in ``__init__.pyi``, which type checkers read too. Each is imported on
first use, so that an assertion never loads what only reports or regression need.
"""

import re
from importlib import import_module, resources
from typing import Any

_STUB = (resources.files(__name__) / "__init__.pyi").read_text("utf-8")
_MODULES = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", _STUB)}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] == ".":
        return import_module(f".{name}", __name__)
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
