"""Plain data as bytes and back. Unlike a pickle, reading it can run nobody's code.

The outline of a number, a text or None is itself. That of anything else is ``[kind, parts]``, where
the kind is a container, "array", "scalar", or ``module:Name`` for one of bothways's own classes.
Arrays follow the outline, in the order in which it mentions them. Stores hold this format, so what
has been written must stay readable.
"""

import dataclasses
import io
import json
import sys
from contextlib import suppress
from enum import Enum
from importlib import import_module
from typing import Any

import numpy as np

_CONTAINERS = {"list": list, "tuple": tuple, "dict": dict}


def encode(value: Any) -> bytes:
    """A JSON outline of ``value``, and then each of its arrays, all in NumPy's file format."""
    arrays: list[Any] = []
    outline = json.dumps(_outline(value, arrays)).encode()
    file = io.BytesIO()
    for array in (np.frombuffer(outline, np.uint8), *arrays):
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def decode(content: bytes) -> Any:
    """The value that ``encode`` was given."""
    file = io.BytesIO(content)
    return _rebuilt(json.loads(np.load(file).tobytes()), file)


def _outline(value: Any, arrays: list[Any]) -> Any:
    """What JSON can hold of ``value``. Its arrays are appended to ``arrays``."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        arrays.append(value)
        return ["array" if kind is np.ndarray else "scalar", []]
    ours = kind.__module__.startswith("bothways.") and "." not in kind.__qualname__
    name = f"{kind.__module__}:{kind.__name__}"
    if ours and isinstance(value, Enum):
        parts = [value.value]
    elif ours and dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif ours and isinstance(value, tuple):
        parts = list(value)
    elif ours and hasattr(value, "model_dump_json"):
        parts = [value.model_dump_json()]
    elif isinstance(value, dict):
        name, parts = "dict", list(value.items())
    elif kind in (list, tuple):
        name, parts = kind.__name__, value
    else:
        what = "An array of objects" if kind is np.ndarray else f"A {kind.__name__}"
        raise TypeError(
            f"{what} cannot be stored. Return numbers, text, arrays and Estimates, or lists, "
            "tuples and dicts of them."
        )
    return [name, [_outline(part, arrays) for part in parts]]


def _rebuilt(outline: Any, arrays: io.BytesIO) -> Any:
    if not isinstance(outline, list):
        return outline
    name, parts = outline[0], [_rebuilt(part, arrays) for part in outline[1]]
    if name in ("array", "scalar"):
        return np.load(arrays) if name == "array" else np.load(arrays)[()]
    if name in _CONTAINERS:
        return _CONTAINERS[name](parts)
    kind = _class_named(name)
    if issubclass(kind, Enum | tuple):
        return kind(*parts)
    if dataclasses.is_dataclass(kind):
        # As in unpickling, __post_init__ is skipped, since the fields have been through it once.
        value = object.__new__(kind)  # type: ignore[arg-type]
        for field, part in zip(dataclasses.fields(kind), parts, strict=True):
            object.__setattr__(value, field.name, part)
        return value
    return kind.model_validate_json(*parts)


def _class_named(name: str) -> Any:
    """The class of bothways that was stored as ``module:Name``.

    The name alone identifies a class, so that stored work survives a move between modules. The
    module is only a hint of what to import. If the class is no longer there, it is looked for in
    the modules of bothways that are loaded, as the reader's own module always is.
    """
    hint, _, title = name.partition(":")
    if hint.startswith("bothways.") and "__" not in hint:
        with suppress(ImportError):
            import_module(hint)
        for module in (hint, *(each for each in list(sys.modules) if each.startswith("bothways."))):
            kind = getattr(sys.modules.get(module), title, None)
            if isinstance(kind, type) and kind.__module__.startswith("bothways."):
                return kind
    raise ValueError(f"{name} is not a kind of stored data.")
