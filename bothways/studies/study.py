"""What a study is: settings, claims to check, and an article about them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, get_origin

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from bothways import agreement
from bothways.agreement.sequential import MAX_DRAWS, MIN_DRAWS
from bothways.results import Check
from bothways.results.document import CheckRecord
from bothways.results.sections import Block
from bothways.runner import Stream


class Settings(BaseModel):
    """A study's numbers, as fields with defaults. ``--set`` changes them; a list is ``1,2,3``."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _split_list(cls, value: Any, info: ValidationInfo) -> Any:
        kind = get_origin(cls.model_fields[info.field_name or ""].annotation)
        if isinstance(value, str) and kind in (tuple, list):
            return value.strip("[]() ").replace(",", " ").split()
        return value


@dataclass(frozen=True, eq=False)
class _Named:
    name: str | Sequence[str]
    exact: ArrayLike

    @property
    def names(self) -> list[str]:
        return [self.name] if isinstance(self.name, str) else list(self.name)

    def __post_init__(self) -> None:
        if len(self.names) != np.size(self.exact):
            raise ValueError(
                f"The claim {self.names[0]} has {len(self.names)} name(s) for "
                f"{np.size(self.exact)} exact value(s); give one name for each."
            )


@dataclass(frozen=True, eq=False)
class Claim(_Named):
    """The mean of ``draw(rng, n)`` is ``exact``. The keywords are those of ``check``.

    Several quantities from the same draws take a name each. Where two simulations are compared,
    ``scale`` records the size of the quantity.
    """

    draw: agreement.Draw
    _: KW_ONLY
    rtol: ArrayLike = 0
    atol: ArrayLike = 0
    squared: ArrayLike = False
    min_draws: int = MIN_DRAWS
    max_draws: int = MAX_DRAWS
    bounds: tuple[ArrayLike, ArrayLike] | None = None
    max_variance: ArrayLike | None = None
    scale: float | None = None

    def judge(self, stream: Stream) -> Check:
        options = {k: v for k, v in vars(self).items() if k not in ("name", "exact", "scale")}
        return agreement.check(self.exact, **options, rng=stream, jobs=1)


@dataclass(frozen=True, eq=False)
class Identity(_Named):
    """``computed`` is ``exact`` but for rounding. The keywords are those of ``check_identity``."""

    computed: ArrayLike
    _: KW_ONLY
    condition: ArrayLike = 1.0
    scale: ArrayLike | None = None

    def judge(self, stream: Stream) -> Check:
        return agreement.check_identity(
            self.exact, self.computed, condition=self.condition, scale=self.scale
        )


Checks: TypeAlias = Mapping[str, CheckRecord]
"""A study's finished checks, by the names that its claims gave them."""


@dataclass(frozen=True)
class Study:
    """``claims(settings, rng)`` yields each Claim and Identity.

    ``article(settings, rng, checks)`` yields the blocks of the report. Its ``rng`` starts where
    that of ``claims`` did, so both can draw the same data.
    """

    name: str
    title: str
    claims: Callable[[Any, Generator], Iterable[Claim | Identity]]
    _: KW_ONLY
    settings: type[Settings] = Settings
    article: Callable[[Any, Generator, Checks], Iterable[Block]] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", self.name):
            raise ValueError(
                f"A study's name has lower-case letters, digits and dashes, unlike {self.name!r}."
            )
        if not (isinstance(self.settings, type) and issubclass(self.settings, Settings)):
            raise TypeError("settings must be a subclass of bothways.studies.Settings.")
