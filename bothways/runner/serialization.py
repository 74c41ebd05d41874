"""Plain data as bytes and back. Unlike a pickle, reading it can run nobody's code.

The outline of a number, a text or None is itself. That of anything else is ``[kind, parts]``, where
the kind is a container, "array", "scalar", or ``module:Name`` for one of bothways's own classes.
Arrays follow the outline, in the order in which it mentions them. Stores hold this format, so what
has been written must stay readable.
"""

import dataclasses
import io
import json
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


def decode(content: bytes, **retired: Any) -> Any:
    """The value that ``encode`` was given.

    ``retired`` has, under the name of a class that is no more, a function that takes its fields.
    """
    file = io.BytesIO(content)
    return _rebuilt(json.loads(np.load(file).tobytes()), file, retired)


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


def _rebuilt(outline: Any, arrays: io.BytesIO, retired: dict[str, Any]) -> Any:
    if not isinstance(outline, list):
        return outline
    name, parts = outline[0], [_rebuilt(part, arrays, retired) for part in outline[1]]
    if name in ("array", "scalar"):
        return np.load(arrays) if name == "array" else np.load(arrays)[()]
    if name in _CONTAINERS:
        return _CONTAINERS[name](parts)
    module, _, title = name.partition(":")
    if title in retired:
        return retired[title](*parts)
    kind = _class_named(module, title)
    if issubclass(kind, Enum | tuple):
        return kind(*parts)
    if dataclasses.is_dataclass(kind):
        # As in unpickling, __post_init__ is skipped, since the fields have been through it once.
        value = object.__new__(kind)  # type: ignore[arg-type]
        for field, part in zip(dataclasses.fields(kind), parts, strict=True):
            object.__setattr__(value, field.name, part)
        return value
    return kind.model_validate_json(*parts)


def _class_named(module: str, title: str) -> Any:
    """A class of bothways. Stored data can have nothing else imported or called."""
    if module.startswith("bothways.") and "__" not in module:
        with suppress(ImportError):
            kind = getattr(import_module(module), title, None)
            if isinstance(kind, type) and kind.__module__.startswith("bothways."):
                return kind
    raise ValueError(f"{module}:{title} is not a kind of stored data.")
