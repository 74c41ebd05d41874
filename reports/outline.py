"""The order of a report, and the numbers and file names of its tables and figures."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from bothways.reports.verdicts import CheckList, Overview, overview_of
from bothways.results.document import CheckRecord, Results
from bothways.results.sections import Block, Figure, Heading, Strong, Table, Text

ANSWER = Heading(title="The answer")


class Placed(NamedTuple):
    """A block with the ``name`` of its files and the ``label`` of its caption, if it has them."""

    block: Block
    name: str = ""
    label: str = ""


@dataclass(frozen=True)
class Article:
    anchor: str
    title: str
    blocks: list[Placed]
    checks: CheckList

    @property
    def list_anchor(self) -> str:
        return f"checks-of-{self.anchor}"

    @property
    def headings(self) -> list[Placed]:
        return [p for p in self.blocks if isinstance(p.block, Heading) and p.block.level == 1]

    @property
    def answer(self) -> list[Placed]:
        """The heading "The answer" and what stands under it, if the article opens with that."""
        if not self.blocks or self.blocks[0].block != ANSWER:
            return []
        return self.blocks[: self.blocks.index(self.headings[1]) if self.headings[1:] else None]

    @property
    def gist(self) -> str:
        """The statement in bold that opens the answer."""
        match [placed.block for placed in self.answer[1:2]]:
            case [Text(spans=[Strong(strong=statement), *_])]:
                return statement if statement.endswith((".", "?", "!")) else f"{statement}."
        return ""


class Outline:
    """What the page and the Markdown both show, in their order.

    A report that answers one question opens with that ``answer``, which its article then lacks.
    Several articles of equal rank are ``numbered``, and have a table of contents. ``figures`` and
    ``tables`` are keyed by the names of their files. The checks are ``listed`` by article.
    ``facts`` and ``settings`` are the names and values that reproduce the run.
    """

    def __init__(self, results: Results) -> None:
        self.results, self.checks = results, CheckList(results.checks, results.failures)
        articles, loose = _articles(results)
        others = Article("others", "Other checks", [], CheckList(loose))
        self.listed = [article for article in (*articles, others) if article.checks]

        blocks = [placed for article in articles for placed in article.blocks]
        self.tables = {name: block for block, name, _ in blocks if isinstance(block, Table)}
        self.figures: dict[str, Figure | Overview] = {
            name: block for block, name, _ in blocks if isinstance(block, Figure)
        }
        self.overview = overview_of(results.checks)
        if self.overview:
            self.figures["verdicts"] = self.overview

        self.answer = []
        if articles and not any(article.answer or article.checks for article in articles[1:]):
            self.answer = articles[0].answer
            articles[0] = replace(articles[0], blocks=articles[0].blocks[len(self.answer) :])
        self.articles, self.numbered = articles, len(articles) > 1 and not self.answer

        self.facts = [("Seed", str(results.seed))]
        if results.rows is not None:
            self.facts.append(("Rows used", f"{results.rows:,}"))
        if results.versions:
            self.facts.append(("Versions", ", ".join(map(" ".join, results.versions.items()))))
        settings = results.model_dump(mode="json", include={"settings"})["settings"]
        self.settings = list(_flattened(settings))


def _articles(results: Results) -> tuple[list[Article], list[CheckRecord]]:
    """The articles, and the checks that belong to none."""
    by_study: dict[str, list[CheckRecord]] = {section.id: [] for section in results.sections}
    loose: list[CheckRecord] = []
    for check in results.checks:
        by_study.get(check.id.partition("/")[0], loose).append(check)
    numbers = {"table": count(1), "figure": count(1)}
    uses: Counter[tuple[str, str]] = Counter()

    def unique(kind: str, name: str) -> str:
        uses[kind, name] += 1
        return name if uses[kind, name] == 1 else unique(kind, f"{name}-{uses[kind, name]}")

    def place(section: str, block: Block) -> Placed:
        if isinstance(block, Heading):
            words = re.findall("[a-z0-9]+", block.title.lower())[:6]
            return Placed(block, unique("anchor", "-".join(["in", section, *words])))
        if not isinstance(block, Table | Figure):
            return Placed(block)
        shown = isinstance(block, Figure) or block.shown
        label = f"{block.type.title()} {next(numbers[block.type])}" if shown else ""
        return Placed(block, unique(block.type, f"{section}-{block.id}"), label)

    articles = [
        Article(
            unique("anchor", f"study-{section.id}"),
            section.title,
            [place(section.id, block) for block in section.blocks],
            CheckList(by_study.pop(section.id, [])),
        )
        for section in results.sections
    ]
    return articles, loose


def _flattened(settings: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings under dotted names, as ``--set`` takes them."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{name}", shown
