"""What a user says about a file: how it is written, and which columns to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """A file, and the options that settle what it leaves open. Each is a command-line option."""

    path: Path
    sheet: str | None = None
    header: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    genuine: Sequence[str] = ()
    category: Sequence[str] = ()


@dataclass(frozen=True)
class Roles:
    """The columns to use. With no ``x``, every suitable column but those to ``drop`` is one."""

    y: str
    x: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    group: str | None = None

    @property
    def named(self) -> tuple[str, ...]:
        return (self.y, *self.x, *self.drop, *([self.group] if self.group else []))
