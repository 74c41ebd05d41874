"""What a study is: settings, claims to check, measurements to take, and an article about them.

The built-in studies are written with these names, as a user's own is. ``catalogue`` finds studies,
and ``engine`` runs them.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias, get_origin

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from bothways import checks
from bothways.results import Check
from bothways.results.document import CheckRecord
from bothways.results.sections import Block, Figure, Formula, Heading, Panel, Series, Table, text

__all__ = [
    "Claim",
    "Figure",
    "Findings",
    "Formula",
    "Heading",
    "Identity",
    "Measurement",
    "Panel",
    "Series",
    "Settings",
    "Study",
    "Table",
    "text",
]


class Settings(BaseModel):
    """A study's numbers, as pydantic fields with defaults.

    ``--set STUDY.NAME=VALUE`` changes one, and takes a list as ``1,2,3``. ``bothways studies``
    shows each with its description and allowed range.

    Args:
        **values: Those that differ from the defaults.

    Example:
        >>> from pydantic import Field
        >>> from bothways.studies import Settings
        >>> class Dice(Settings):
        ...     sides: tuple[int, ...] = Field((6,), description="of each die")
        >>> Dice(sides="4,20").sides
        (4, 20)
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _split_list(cls, value: Any, info: ValidationInfo) -> Any:
        kind = get_origin(cls.model_fields[info.field_name or ""].annotation)
        if isinstance(value, str) and kind in (tuple, list):
            return value.strip("[]() ").replace(",", " ").split()
        return value


class Call:
    """A named call that is made later, on a worker, with a random stream of its own.

    A ``Measurement`` among the arguments stands for its value, so the call waits for it.
    """

    def __init__(
        self,
        name: str | Sequence[str],
        function: Callable[..., Any],
        arguments: Sequence[Any],
        options: Mapping[str, Any],
    ) -> None:
        self.name, self.names = name, [name] if isinstance(name, str) else list(name)
        if not self.names or not all(isinstance(each, str) and each for each in self.names):
            raise TypeError(f"A name is text, or a list of texts, unlike {name!r}.")
        self.function, self.arguments, self.options = function, tuple(arguments), dict(options)
        try:
            inspect.signature(function).bind(*arguments, **self._with_rng(None))
        except TypeError as error:
            raise TypeError(f"{self.names[0]} cannot be called: {error}.") from None

    @property
    def needs(self) -> list["Measurement"]:
        """The measurements among the arguments."""
        given = (*self.arguments, *self.options.values())
        return [each for each in given if isinstance(each, Measurement)]

    def __call__(self, rng: Any, measured: Mapping[str, Any]) -> Any:
        def filled(given: Any) -> Any:
            return measured[given.names[0]] if isinstance(given, Measurement) else given

        options = {key: filled(value) for key, value in self._with_rng(rng).items()}
        return self.function(*map(filled, self.arguments), **options)

    def _with_rng(self, rng: Any) -> dict[str, Any]:
        return {"rng": rng, **self.options} if _takes(self.function, "rng") else self.options


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    return keyword in inspect.signature(function).parameters


class Measurement(Call):
    """Work whose result an article or a claim needs, such as a simulated curve.

    It runs on a worker, and is stored for ``--resume``. The article finds its value in
    ``findings.measured[name]``. Given as an argument to a ``Claim`` or to another measurement, it
    stands for its value.

    Args:
        name: The value's name within the study.
        measure: A function that returns plain data: numbers, text, arrays, Estimates, and lists,
            tuples and dicts of them. If it has a parameter ``rng``, it gets a ``Generator``.
            A value that is known already may stand in place of the function.
        *arguments: Passed on to ``measure``.
        **options: Passed on to ``measure``.

    Example:
        >>> from bothways.studies import Measurement
        >>> Measurement("rolls", lambda count, rng: rng.integers(1, 7, count), 100).name
        'rolls'
    """

    def __init__(self, name: str, measure: Any, /, *arguments: Any, **options: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"A measurement has one name, which is text, unlike {name!r}.")
        if callable(measure):
            super().__init__(name, measure, arguments, options)
        else:
            super().__init__(name, _itself, (measure, *arguments), options)


def _itself(value: Any) -> Any:
    return value


class Claim(Call):
    """The call ``check(*arguments, **options)``, under a name.

    By default it says that the mean of ``draw(rng, n)`` is ``exact``.

    Args:
        name: The check's name within the study. Several quantities from the same draws take a
            list with a name each, or one name, to which each component's own is added.
        *arguments: Those of ``check``. The first two may also be given as ``exact`` and ``draw``.
        check: Any function that returns a ``Check``, such as ``bw.check_variance``. If it has a
            parameter ``rng``, it gets the claim's stream. With ``bw.check_over``, each condition
            is a component.
        scale: The size of the quantity, for the record, where two simulations are compared.
        **options: Passed on to ``check``: the tolerances, budgets and declarations.

    Notes:
        A component's name follows the claim's after a slash. Each claim draws from a random stream
        that is named after it, so adding one changes no other. An array of stored draws, or a
        ``Measurement`` that returns one, may stand for the draw function.

    Example:
        >>> from bothways.studies import Claim
        >>> Claim("die", 3.5, lambda rng, n: rng.integers(1, 7, n), rtol=0.01).exact
        3.5
    """

    def __init__(
        self,
        name: str | Sequence[str],
        *arguments: Any,
        check: Callable[..., Check] = checks.check,
        scale: Any = None,
        **options: Any,
    ) -> None:
        leading = [
            options.pop(key) for key in ("exact", "draw")[len(arguments) :] if key in options
        ]
        if scale is not None and _takes(check, "scale"):
            options["scale"], scale = scale, None
        super().__init__(name, check, (*arguments, *leading), options)
        self.scale = scale
        count = np.size(self.exact) if self.states_numbers else len(self.names)
        if len(self.names) not in (1, count):
            raise ValueError(
                f"The claim {self.names[0]} has {len(self.names)} name(s) for "
                f"{count} exact value(s); give one name for each."
            )

    @property
    def exact(self) -> Any:
        """The first argument, which is usually what is expected."""
        return self.arguments[0] if self.arguments else None

    @property
    def states_numbers(self) -> bool:
        """Whether ``exact`` holds the expected numbers, and not a relation, a law or some data."""
        first = next(iter(inspect.signature(self.function).parameters), "")
        return first in ("expected", "exact") and np.asarray(self.exact).dtype.kind in "biuf"


class Identity(Claim):
    """A claim that two ways to compute a number agree but for rounding.

    Args:
        name: The check's name within the study, or a list with one for each number.
        exact: The number or array by one way, or a ``Measurement`` of it.
        computed: The same by the other way.
        **options: Passed on to ``check_identity``.

    Example:
        >>> from bothways.studies import Identity
        >>> Identity("squares", 10 * 11 * 21 / 6, sum(k * k for k in range(11))).exact
        385.0
    """

    def __init__(
        self,
        name: str | Sequence[str],
        exact: ArrayLike | Measurement,
        computed: ArrayLike | Measurement,
        **options: Any,
    ) -> None:
        super().__init__(name, exact, computed, check=checks.check_identity, **options)


Calls: TypeAlias = Iterator[Claim | Measurement]
"""What a study's ``claims`` yields."""


class NoSuchCheck(KeyError, ValueError):
    """A mapping must raise ``KeyError``. As a ``ValueError`` it counts as the article's fault."""


@dataclass(frozen=True, eq=False)
class Findings(Mapping[str, CheckRecord]):
    """A mapping from each claim's name to its record, with the measurements beside it.

    Args:
        checks: The records, by name.
        measured: The value of each ``Measurement``, by name.

    Example:
        >>> from bothways.studies import Findings
        >>> Findings({}, {"rolls": [2, 6]}).measured["rolls"]
        [2, 6]
    """

    checks: Mapping[str, CheckRecord]
    measured: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> CheckRecord:
        if name in self.checks and self.checks[name].checked:
            return self.checks[name]
        # A claim names its components only as it is judged, so without that they share its record.
        wholes = [name] if name in self.checks else []
        wholes += [n for n, r in self.checks.items() if not r.checked and name.startswith(f"{n}/")]
        if not wholes:
            raise NoSuchCheck(f"There is no check {name!r}; one is {next(iter(self), None)!r}.")
        # An article can format NaN, and compute with it, where None would raise.
        return self.checks[wholes[0]].model_copy(update={"low": math.nan, "high": math.nan})

    def __iter__(self) -> Iterator[str]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)


@dataclass(frozen=True)
class Study:
    """Claims to check and an article about them, which ``bothways verify FILE.py`` runs.

    Args:
        name: Lower-case letters, digits and dashes. It starts the id of each check.
        title: The article's heading.
        claims: ``claims(settings, rng)`` yields each Claim, Identity and Measurement.
        settings: A subclass of ``Settings``, with the numbers that may be varied.
        article: ``article(settings, rng, findings)`` yields the blocks of the report. Its ``rng``
            starts where that of ``claims`` did, so both can draw the same data.

    Notes:
        The file is run as Python, with your rights. Modules beside it can be imported, and the
        workers get them with any settings that you have made.

        **Errors.** If a claim, a measurement or an article raises, the report still has everything
        else, and opens with what went wrong. An article is left out if one of its study's
        measurements raised. If nothing at all can be reported, or ``claims`` itself raises, any
        earlier report stays as it was.

        **Without checks.** Under ``--no-checks`` each record has the verdict "not checked", and its
        ``checked`` is false. It keeps its ``exact`` value if the claim gave a number for each name.
        Its other numbers are NaN, which text and tables show as a dash and figures as a gap.

        **Resuming.** Each claim and measurement is saved as it finishes, in
        ``.bothways-work.sqlite`` in the report's folder, which is removed once a checked report is
        complete. If that file is damaged, the work in it that is still whole is kept. ``--resume``
        uses saved work only if all of these are unchanged:

        - the seed and the settings;
        - the call's function and arguments, with the code, data and environment variables that they
          name;
        - each measurement that it was given;
        - the study's file, the modules that it imports, and the files and SQLite databases that
          Python opened for it on any worker;
        - bothways, Python and every installed library.

        This cannot see what a function fetches from elsewhere, such as from a server. Fetch that in
        ``claims``, and pass it as an argument.

        **Workers.** Each takes a whole claim, measurement, article or figure. When none is left, a
        long claim shares its draws with the idle workers. A worker may lack a setting that your
        file has made in a library. So the command's own process repeats the first chunk of each
        part that uses your code, and repeats parts that have no chunks in full, for up to two
        seconds in all. If a result differs, you are told, and that process does the rest of the
        work.

    Example:
        >>> from bothways.studies import Claim, Study
        >>> def claims(settings, rng):
        ...     yield Claim("mean", 3.5, lambda rng, n: rng.integers(1, 7, n), rtol=0.01)
        >>> Study("die", "A fair die", claims).name
        'die'
    """

    name: str
    title: str
    claims: Callable[[Any, Generator], Iterable[Claim | Measurement]]
    _: KW_ONLY
    settings: type[Settings] = Settings
    article: Callable[[Any, Generator, Findings], Iterable[Block]] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", self.name):
            raise ValueError(
                f"A study's name has lower-case letters, digits and dashes, unlike {self.name!r}."
            )
        if not (isinstance(self.settings, type) and issubclass(self.settings, Settings)):
            raise TypeError("settings must be a subclass of bothways.studies.Settings.")
