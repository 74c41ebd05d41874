"""One run of a command on a file: running its study, and putting its report together.

Every report ends with lines of Python that read the file as the command did and fit its model.
The tests run those lines, and compare the model with the report.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from bothways.files import wording
from bothways.files.datasets import Dataset
from bothways.results.document import Results
from bothways.results.sections import Block, Listing, Section, text
from bothways.spec import Model
from bothways.studies import Study
from bothways.studies.engine import Engine, StudyOutcome, StudyRun

LINE_WIDTH = 88
"""Of the Python in a report. It is the default of the formatters black and ruff."""


@dataclass(frozen=True)
class Request:
    """A file's data, the ``command`` and ``settings`` that reproduce the run, and what runs it."""

    data: Dataset
    command: str
    settings: dict[str, Any]
    seed: int
    engine: Engine

    def study(
        self, name: str, title: str, calls: Sequence[Any], article: Callable[..., Iterable[Block]]
    ) -> Study:
        """The study of these claims and measurements, worded by ``article(data, findings)``."""
        # The study is sent to workers, so it must not hold this request with its engine.
        data = self.data
        return Study(name, title, lambda *_: calls, article=lambda _, __, seen: article(data, seen))

    def run(self, study: Study, quick: bool = False, **settings: Any) -> StudyOutcome:
        """Run the study. ``quick`` work stays here, as a worker would take longer to start."""
        engine = replace(self.engine, jobs=1) if quick and self.engine.jobs else self.engine
        return engine.run([StudyRun(study, study.settings(**settings), self.seed)])

    def results(self, outcome: StudyOutcome, remark: str, lines: list[str], **more: Any) -> Results:
        """The study's article, followed by its model in Python and the account of the file.

        The ``lines`` leave a ``model`` fitted to X and y, and the ``remark`` says what it is.
        """
        listing: list[Block] = [text(remark), Listing(code=_program(self.data, lines))]
        python = Section(id="python", title="The model in Python", blocks=listing)
        title = f"{self.data.y.name} in {self.data.source.path.name}"
        appendix = [python, wording.account(self.data)]
        run = {"command": self.command, "seed": self.seed, "settings": self.settings}
        return outcome.results(title=title, rows=self.data.rows, appendix=appendix, **run, **more)


def _program(data: Dataset, lines: Sequence[str]) -> str:
    """A program for the folder in which the command ran. Imports among the lines go to its top."""
    options = {name: value for name, value in asdict(data.source).items() if value}
    given = str(options.pop("path")), data.y.name, [column.name for column in data.x]
    reading = call("X, y = bw.read_file", *map(repr, given), **options)
    imports = {line for line in lines if line.startswith(("import ", "from "))}
    top = sorted({"import bothways as bw", *imports}, key=lambda line: (line[0] == "f", line))
    return "\n".join([*top, "", reading, *(line for line in lines if line not in imports)])


def call(function: str, /, *code: str, **values: Any) -> str:
    """The Python for a call, on one line if it fits. Its positional arguments are ``code``."""
    arguments = [*code, *(f"{name}={expression(value)}" for name, value in values.items())]
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= LINE_WIDTH and "\n" not in line:
        return line
    listed = textwrap.indent("".join(f"{argument},\n" for argument in arguments), "    ")
    return f"{function}(\n{listed})"


def expression(value: Any) -> str:
    """The Python for a literal, or for a built-in model, whose classes are written ``bw.Name``."""
    prefix = "bw." if isinstance(value, Model) else ""
    return re.sub(r"\b(?=[A-Z]\w*\()", prefix, repr(value))
