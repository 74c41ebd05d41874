"""Finding studies, built in or in a user's file, and giving them their settings."""

import difflib
import runpy
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bothways.results.document import Results
from bothways.runner import faults, fingerprints
from bothways.studies import Settings, Study
from bothways.studies.engine import Engine, StudyRun

BUILT_IN = (
    "three-points",
    "basis-functions",
    "least-squares",
    "ridge",
    "ensemble",
    "smoothers",
    "intervals",
    "shrinkage",
    "resampling",
    "bagging",
)
"""Each is the ``STUDY`` of the module of its name, which is imported only when it is asked for."""


def verify(names: Sequence[str], changes: Sequence[str], seed: int, engine: Engine) -> Results:
    """Run the named studies and files, or every built-in study, with ``STUDY.NAME=VALUE`` set."""
    studies = find(names)
    given = _by_study(changes, [study.name for study in studies])
    runs = [StudyRun(study, _settings(study, given[study.name]), seed) for study in studies]
    sets = [word for change in changes for word in ("--set", change)]
    unchecked = [] if engine.checking else ["--no-checks"]
    return engine.run(runs).results(
        title=studies[0].title if len(studies) == 1 else "Results computed both ways",
        command=shlex.join(["bothways", "verify", *names, *sets, "--seed", str(seed), *unchecked]),
        seed=seed,
        settings={run.study.name: run.settings.model_dump(mode="json") for run in runs},
    )


def find(names: Sequence[str]) -> list[Study]:
    """The studies that ``names`` stand for; a name that ends in .py is a file."""
    found: dict[str, Study] = {}
    for name in dict.fromkeys(names or BUILT_IN):
        if not name.endswith(".py") and name not in BUILT_IN:
            raise ValueError(f"There is no study {name!r}. {_choices(name, BUILT_IN)}")
        for study in _load(Path(name)) if name.endswith(".py") else [load_built_in(name)]:
            if found.setdefault(study.name, study) is not study:
                raise ValueError(f"Two studies are named {study.name!r}; rename one.")
    return list(found.values())


def load_built_in(name: str) -> Study:
    return import_module(f"bothways.studies.{name.replace('-', '_')}").STUDY


def namespace_of(path: Path) -> dict[str, Any]:
    """What a user's file defines."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    # As for a script, modules beside the file can be imported.
    sys.path.append(str(path.resolve().parent))
    failed = f"{path} failed to load."
    with fingerprints.reading(), faults.as_bad_input(lambda e: f"{failed} {type(e).__name__}: {e}"):
        # Once run_path returns, its module is gone, so workers are sent the code itself.
        return runpy.run_path(str(path), run_name="__study__")


def _load(path: Path) -> list[Study]:
    defined = namespace_of(path).values()
    if not (studies := [value for value in defined if isinstance(value, Study)]):
        raise ValueError(f"{path} defines no study. Add: study = Study(name, title, claims)")
    return studies


def _by_study(changes: Sequence[str], studies: Sequence[str]) -> dict[str, dict[str, str]]:
    """The text of each changed setting, by study and then by name."""
    given: dict[str, dict[str, str]] = {study: {} for study in studies}
    for change in changes:
        key, equals, value = change.partition("=")
        study, dot, name = key.strip().partition(".")
        if not (equals and dot):
            raise ValueError(
                f"--set takes STUDY.NAME=VALUE, like three-points.noise_sd=3, not {change!r}."
            )
        if study not in given:
            raise ValueError(
                f"--set names {study!r}, which is not a study in this run. {_choices(study, given)}"
            )
        given[study][name.replace("-", "_")] = value
    return given


def _settings(study: Study, given: dict[str, str]) -> Settings:
    """The study's settings with these changes. The first fault is refused in one line."""
    known = study.settings.model_fields
    for name in given:
        if name not in known:
            raise ValueError(f"{study.name} has no setting {name!r}. {_choices(name, known)}")
    try:
        return study.settings.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]) if first["loc"] else ""
        where = f"{study.name}.{name}={given.get(name, '')}" if name else study.name
        why = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise ValueError(f"Bad setting for {where}: {why[0].lower()}{why[1:]}.") from None


def _choices(name: str, known: Iterable[str]) -> str:
    options = list(known)
    near = "".join(f"Did you mean {m}? " for m in difflib.get_close_matches(name, options, n=1))
    return f"{near}The choices are: {', '.join(options) or 'none'}."


# The values that each setting allows, in words

_KINDS = {
    "integer": "any whole number",
    "number": "any number",
    "string": "text",
    "boolean": "true or false",
}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def allowed_values(settings: type[Settings]) -> dict[str, str]:
    """What each setting's type and constraints allow. A study may also relate one to another."""
    schema = settings.model_json_schema(by_alias=False)

    def words(part: dict[str, Any]) -> str:
        part = schema.get("$defs", {}).get(part.get("$ref", "").rpartition("/")[2], {}) | part
        if "anyOf" in part:
            return " or ".join(words(each) for each in part["anyOf"] if each.get("type") != "null")
        if "enum" in part or "const" in part:
            return " or ".join(map(str, part.get("enum") or [part["const"]]))
        if part.get("type") == "array":
            each = dict.fromkeys(map(words, part.get("prefixItems") or [part.get("items", {})]))
            return f"{_count(part.get('minItems'), part.get('maxItems'))} values: {'; '.join(each)}"
        bounds = {word: f"{part[key]:.10g}" for key, word in _BOUNDS.items() if key in part}
        limits = " and ".join(f"{word} {bound}" for word, bound in bounds.items())
        if list(bounds) == ["at least", "at most"]:
            limits = " to ".join(bounds.values())
        return limits or _KINDS.get(part.get("type", ""), "any value")

    return {name: words(schema["properties"][name]) for name in settings.model_fields}


def _count(least: int | None, most: int | None) -> str:
    if most is None:
        return f"{least} or more" if least else "any number of"
    return str(most) if least == most else f"{least or 0} to {most}"
