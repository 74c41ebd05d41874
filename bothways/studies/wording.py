"""What the articles share: passages, phrases, tables, figures and remarks on the checks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from bothways.inputs import Vector
from bothways.results import Estimate
from bothways.results.sections import (
    Block,
    Figure,
    Formula,
    Heading,
    Panel,
    Series,
    Table,
    Text,
    text,
)
from bothways.studies import Findings, Settings, Study

Blocks: TypeAlias = Iterator[Block | str]
"""What a built-in article yields. A string is a passage, which ``typeset`` turns into blocks."""

TERM_LABELS = {"bias2": "Bias²", "variance": "Variance", "test-error": "Test error"}


def study(name: str, settings: type[Settings], claims: Any, article: ModuleType) -> Study:
    """A built-in study. The module of its ``article`` has a ``TITLE`` and ``PARTS``."""
    write = partial(typeset, article.PARTS)
    return Study(name, article.TITLE, claims, settings=settings, article=write)


def typeset(parts: Any, settings: Settings, rng: Any, findings: Findings) -> Iterator[Block]:
    """The blocks of an article, from what each ``part(settings, findings)`` yields in turn."""
    for part in parts:
        for each in part(settings, findings):
            yield from _passage(each) if isinstance(each, str) else [each]


def _passage(passage: str) -> Iterator[Block]:
    """The heading, paragraphs and formulas of a passage, which is usually an f-string.

    A first line that starts with # or ## is a heading. A blank line ends a paragraph, and
    ``$$tex$$`` is a formula on a line of its own. A paragraph has the markup of ``text``, and a
    hyphen before a digit is set as a minus sign.

    The whole passage is read as markup. So a user's own words, such as a column's name, must never
    be put into it: give those to ``text`` as values.
    """
    if heading := re.match("(##?) (.*)", passage):
        yield Heading(title=heading[2], level=1 if heading[1] == "#" else 2)
        passage = passage[heading.end() :]
    for index, part in enumerate(passage.split("$$")):
        if index % 2:
            yield Formula(tex=" ".join(part.split()))
        elif part.strip():
            # The pattern's first branch matches inline mathematics, in order to leave it as it is.
            signs = re.sub(r"(\$[^$]+\$)|-(?=\d)", lambda match: match[1] or "−", part)
            yield from map(text, re.split(r"\n\s*\n", signs.strip()))


def polynomial(coef: Iterable[Any], variable: str = "x", digits: int = 6) -> str:
    """TeX for a polynomial with coefficients from the constant up."""
    values = [rounded(value, digits) for value in coef]
    return combination(values, ["", variable, *(f"{variable}^{k}" for k in range(2, len(values)))])


def combination(coef: Iterable[Any], terms: Iterable[str]) -> str:
    """TeX for Σ coef·term, without its zeros and its factors of one."""
    parts = []
    for value, term in zip(map(float, coef), terms, strict=False):
        if value:
            factor = "" if abs(value) == 1 and term else number(abs(value), 10)
            parts.append(f"{'-' if value < 0 else '+'} {factor}{term}")
    return " ".join(parts).removeprefix("+ ") or "0"


def number(value: float, digits: int = 6) -> str:
    """TeX for a number."""
    lead, _, power = f"{value:.{digits}g}".partition("e")
    return rf"{lead} \cdot 10^{{{int(power)}}}" if power else lead


def rounded(value: float, digits: int) -> float:
    """The value to so many significant digits."""
    return float(f"{value:.{digits}g}")


def signed(value: float, style: str = "g") -> str:
    """A number with a true minus sign, for words that are not part of a passage."""
    return format(value, style).replace("-", "−")


def percent(share: float) -> str:
    """A percentage to two significant digits, so that a small share does not read as 0%."""
    return f"{signed(rounded(100 * share, 2), ',.15g')}%"


def change(share: float, up: str = "above", down: str = "below") -> str:
    """A relative difference in words, such as "3% below" for −0.03."""
    return f"{percent(abs(share))} {up if share > 0 else down}"


def listed(items: Iterable[Any], word: str = "and") -> str:
    """The items as in a sentence: 1, 2 and 3."""
    *first, last = (
        signed(item, ".10g") if isinstance(item, float) else str(item) for item in items
    )
    return f"{', '.join(first)} {word} {last}" if first else last


def least(values: Mapping[Any, float]) -> list[Any]:
    """The keys of the smallest value. There are several where values tie but for rounding."""
    low = min(values.values())
    return [key for key, value in values.items() if value - low <= 1e-12 * abs(low)]


def sign(gap: Estimate) -> int:
    """The sign of a difference, or 0 if its 95% interval holds zero."""
    return int(gap.low > 0) - int(gap.high < 0)


def exact(findings: Findings, names: Iterable[str]) -> Vector:
    """The exact values of some checks. They are known even if the checks did not run."""
    return np.array([findings[name].exact for name in names])


def simulated(findings: Findings, names: Iterable[str]) -> Estimate:
    """The simulated values of some checks, with NaN for a check that did not run."""
    value, se = np.array([(findings[name].estimate, findings[name].se) for name in names], float).T
    return Estimate.student(value, se, np.inf)


def points(x: Any, found: Estimate, label: str, group: int = 0) -> list[Series]:
    """A series of estimates with their intervals, or no series if none of them is known."""
    if np.isnan(found.value).all():
        return []
    bars = {"y": found.value, "low": found.low, "high": found.high}
    return [Series(role="simulated", label=label, x=x, group=group, **bars)]


def both_ways(
    findings: Findings, names: Sequence[str], x: Any, label: str = "", group: int = 0
) -> list[Series]:
    """The exact curve through some checks, and the simulated points of those that ran."""
    prefix, y = f"{label}, " if label else "", exact(findings, names)
    return [
        Series(role="exact", label=f"{prefix}exact".capitalize(), x=x, y=y, group=group),
        *points(x, simulated(findings, names), f"{prefix}simulated".capitalize(), group),
    ]


def fit_panel(one: Mapping[str, Any], truth: Vector, label: str) -> Panel:
    """One data set, "x" and "y", with the truth and a fitted "curve" over its "grid"."""
    series = [
        Series(role="data", label="Observed", x=one["x"], y=one["y"]),
        Series(role="exact", label="Truth", x=one["grid"], y=truth),
        Series(role="fit", label=label, x=one["grid"], y=one["curve"], group=1),
    ]
    return Panel(x_label="x", y_label="y", series=series)


def outcome(findings: Findings, name: str) -> list[Any]:
    """Two cells of a table: what a check found, if it ran, and its verdict."""
    check = findings[name]
    found: Any = None
    if check.checked and check.kind == "identity":
        # An identity's digits below its tolerance are only rounding error.
        found = round(check.estimate, -int(np.log10(check.tolerance or 1e-300)))
    elif check.checked:
        found = simulated(findings, [name])[0]
    return [found, str(check.verdict)]


def figure(id: str, caption: str, alt: str, *panels: Panel) -> Figure:
    """A figure. Its words are never markup, and their line breaks are spaces."""
    return Figure(id=id, caption=_unbroken(caption), alt=_unbroken(alt), panels=list(panels))


def plot(id: str, caption: str, alt: str, x: str, y: str, series: Any, **axes: Any) -> Figure:
    """A figure of one panel, whose axes are named ``x`` and ``y``."""
    return figure(id, caption, alt, Panel(x_label=x, y_label=y, series=series, **axes))


def table(id: str, caption: str, columns: Iterable[str], rows: Iterable[Any], **look: Any) -> Table:
    """A table from any sequences of cells. ``look`` holds further fields of a ``Table``."""
    cells = list(map(list, rows))
    return Table(id=id, caption=_unbroken(caption), columns=list(columns), rows=cells, **look)


def _unbroken(words: str) -> str:
    return re.sub(r"\n *", " ", words)


def column_table(id: str, caption: str, columns: Mapping[str, Iterable[Any]]) -> Table:
    """A table from the name and the cells of each column."""
    return table(id, caption, columns, zip(*columns.values(), strict=True))


def checks_table(
    id: str, caption: str, columns: list[str], labels: Mapping[str, list[Any]], findings: Findings
) -> Table:
    """A row for each check named in ``labels``: its labels under ``columns``, then its result."""
    rows = [[*row, findings[name].exact, *outcome(findings, name)] for name, row in labels.items()]
    return table(id, caption, [*columns, "Exact", "Simulated", "Verdict"], rows)


def with_excerpt(table: Table, rows: Collection[int], caption: str) -> Blocks:
    """The table. A long one is folded, and follows an excerpt of the ``rows`` under discussion."""
    if len(table.rows) > 3 * len(set(rows)):
        chosen = [table.rows[row] for row in sorted(set(rows))]
        yield table.model_copy(update={"id": f"{table.id}-key", "caption": caption, "rows": chosen})
        table = table.model_copy(update={"folded": True})
    yield table


def close_call(findings: Findings, rivals: Mapping[str, str], where: str = "") -> Blocks:
    """A remark if the checks' tolerances are too wide to confirm which rival's value is the least.

    ``rivals`` maps each rival's label to the name of its check.
    """
    checks = {label: findings[name] for label, name in rivals.items()}
    best = least({label: check.exact for label, check in checks.items()})
    reach = checks[best[0]].exact + checks[best[0]].tolerance
    if near := [k for k, c in checks.items() if k not in best and c.exact - c.tolerance <= reach]:
        others = listed(near) if len(near) < 4 else f"{len(near)} others"
        yield f"""The lead of {listed(best)} over {others}{where} is within the checks' tolerances,
        so that order rests on the formulas."""


def answer(passage: str, findings: Findings) -> Blocks:
    """The opening of an article: its answer as a passage, and whether the checks bear it out."""
    yield f"# The answer\n{passage}"
    yield standing(findings)


def standing(findings: Findings) -> Text:
    """The sentence beside an answer that says whether all of the study's checks were verified."""
    counts, total = Counter(str(check.verdict) for check in findings.values()), len(findings)
    if counts["verified"] == total:
        return text(f"All {total} checks of this study are verified.")
    if counts["not checked"] == total:
        return text("The checks were not run, so nothing has confirmed this answer.")
    short = total - counts.pop("verified", 0)
    how = listed(f"{count} {verdict}" for verdict, count in counts.items())
    return text(
        f"**Do not rely on this answer yet**: {short} of the {total} checks fell short ({how})."
    )
