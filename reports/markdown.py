"""``report.md``, in the Markdown that GitHub and GitLab share."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, groupby

from bothways.reports import cells, verdicts
from bothways.reports.mathml import parsed
from bothways.reports.outline import Article, Outline, Placed
from bothways.reports.verdicts import SIGNS, CheckList, Overview, evidence, named, status
from bothways.results.sections import (
    Code,
    Figure,
    Formula,
    Heading,
    Listing,
    Math,
    Span,
    Strong,
    Table,
    Text,
)

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|$~#@{}]|:(?=[\w/+-])|(?<=www)\.|!$")
_LIST_MARKER = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=:])")


def render(report: Outline, *, links: bool = True) -> str:
    """Without ``links``, it refers to no other file but the PNG images and ``checks.csv``."""
    summary, answer = [*_summary(report.checks)], [_block(p, links, 1) for p in report.answer]
    parts = [f"# {_escaped(report.results.title)}"]
    parts += [*summary, *answer] if report.checks.problems else [*answer, *summary]
    if report.numbered:
        parts.append("\n".join(map(_entry, count(1), report.articles)))
    for article in report.articles:
        parts.append(f'<a id="{article.anchor}"></a>\n\n## {_escaped(article.title)}')
        parts += filter(None, (_block(placed, links) for placed in article.blocks))
    if report.checks:
        parts += _checks(report, links)
    parts += ["## Reproducing this report", _fenced(report.results.command, "sh")]
    parts.append("\n".join(f"- {name}: {_escaped(value)}" for name, value in report.facts))
    if report.settings:
        rows: list[list[Span]] = [[Code(code=name), value] for name, value in report.settings]
        parts.append(_folded("Settings", _grid(["setting", "value"], [False, False], rows)))
    return "\n\n".join(parts) + "\n"


def _summary(checks: CheckList) -> Iterator[str]:
    if checks.headline:
        yield f"**{SIGNS[checks.worst]} {checks.headline}.** {checks.account}".rstrip()
    if checks.account:
        terms = {f"{SIGNS[v]} {v}": meaning for v, meaning in verdicts.MEANINGS.items()}
        terms["±"] = verdicts.PLUS_MINUS
        yield "\n".join(f"- **{term}**: {meaning}" for term, meaning in terms.items())
    if checks.problems:
        yield "What went wrong:"
        yield "\n".join(
            f"- **{problem.verdict}** {_code(named(problem))}: {_escaped(problem.reason)}"
            for problem in checks.problems
        )


def _entry(number: int, article: Article) -> str:
    tally = f" ({article.checks.tally})" if article.checks else ""
    gist = f": {_escaped(article.gist)}" if article.gist else ""
    return f"{number}. [{_escaped(article.title)}](#{article.anchor}){tally}{gist}"


def _checks(report: Outline, links: bool) -> Iterator[str]:
    """Only those that are not verified are listed, so that none is lost among a thousand others."""
    yield "## The checks"
    yield f"{report.checks.tally}. Each is in [checks.csv](tables/checks.csv), with its reason."
    if not report.checks.account:
        return
    yield verdicts.METHOD
    if report.overview:
        yield _figure(report.overview, "verdicts", "Verdicts", links)
    rows: list[list[Span]] = [
        [Code(code=named(check)), f"{SIGNS[status(check)]} {status(check)}", *evidence(check)]
        for check in report.checks.ordered
        if status(check) != "verified"
    ]
    if rows:
        numeric = [False, False, *(True for _ in verdicts.COLUMNS)]
        yield _grid(["check that is not verified", "verdict", *verdicts.COLUMNS], numeric, rows)


def _block(placed: Placed, links: bool, level: int = 2) -> str:
    match block := placed.block:
        case Heading():
            return f"{'#' * (block.level + level)} {_escaped(block.title)}"
        case Text():
            return _LIST_MARKER.sub(r"\1\\\2", _spans(block.spans).strip())
        case Formula():
            return _fenced(block.tex, "text" if parsed(block.tex) is None else "math")
        case Listing():
            return _fenced(block.code, "python")
        case Figure():
            return _figure(block, placed.name, placed.label, links)
        case Table():
            return _table(block, placed.name, placed.label, links)


def _figure(figure: Figure | Overview, name: str, label: str, links: bool) -> str:
    caption = f"**{label}.** {_escaped(figure.caption)}" + f" ([PDF](figures/{name}.pdf))" * links
    return f"![{_escaped(figure.alt)}](figures/{name}.png)\n\n{caption}"


def _table(table: Table, name: str, label: str, links: bool) -> str:
    caption, csv = _escaped(table.caption), f"[CSV](tables/{name}.csv)"
    if not table.shown:
        return f"**Data.** {caption} ({len(table.rows):,} rows, {csv})" * links
    rows, visible = cells.body(table), cells.visible_rows(table)
    grid = partial(_grid, table.columns, cells.numeric_columns(table))
    parts = [f"**{label}.** {caption}" + f" ({csv}, [LaTeX](tables/{name}.tex))" * links]
    if visible or not rows:
        parts.append(grid(rows[:visible]))
    if rest := rows[visible:]:
        parts.append(_folded(f"{len(rest):,} {'more ' * bool(visible)}rows", grid(rest)))
    return "\n\n".join(parts)


def _grid(columns: Sequence[str], numeric: list[bool], rows: Sequence[Sequence[Span]]) -> str:
    lines = [
        [_escaped(name) for name in columns],
        ["---:" if right else ":---" for right in numeric],
        *([_cell(span) for span in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(span: Span) -> str:
    """A bar would end the cell, even inside code, and renderers differ on how it is escaped."""
    if isinstance(span, Math):
        span = Math(tex=span.tex.replace(r"\|", r"\Vert ").replace("|", r"\vert "))
    if isinstance(span, Code) and "|" in span.code:
        span = span.code
    return _span(span)


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _spans(spans: list[Span]) -> str:
    """Neighbours of one kind are kept from fusing into other markup."""
    return "".join(
        _escaped("".join(map(str, run))) if kind is str else "\u200b".join(map(_span, run))
        for kind, run in groupby(spans, type)
    )


def _span(span: Span) -> str:
    match span:
        case Math() if parsed(span.tex) is not None:
            return f"${_code(span.tex.strip())}$"
        case Math(tex=source) | Code(code=source):
            return _code(source)
        case Strong():
            return f"**{_escaped(span.strong.strip())}**"
        case _:
            return _escaped(str(span))


def _code(source: str) -> str:
    """A code span. Source with backticks is plain text, as a span's end must not be in doubt."""
    if "`" in source or not source.strip():
        return _escaped(source)
    return f"`{cells.one_line(source)}`"


def _fenced(source: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return f"{fence}{language}\n{source}\n{fence}"


def _escaped(text: str) -> str:
    text = _SPECIAL.sub(lambda sign: _ENTITIES.get(sign[0], f"\\{sign[0]}"), cells.one_line(text))
    # GitHub pairs even escaped dollar signs, unless they stand in different elements.
    return text.replace(r"\$", r"<span>\$</span>") if text.count("$") > 1 else text
