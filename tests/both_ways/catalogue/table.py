"""The catalogue as the manual shows it, with one row for each public function."""

import re
from pathlib import Path

from bothways import theory
from tests.both_ways.catalogue import CATALOGUE

PAGE = Path(__file__).parents[3] / "docs" / "formulas.md"
GENERATED = re.compile(r"(<!-- catalogue -->\n).*(<!-- end of catalogue -->)", re.DOTALL)


def table():
    rows = [("name", "drawn", "the other way"), ("---",) * 3]
    for formula in dict.fromkeys(entry.formula for entry in CATALOGUE):
        entries = [entry for entry in CATALOGUE if entry.formula is formula]
        classes = [each for each in entries[0].returns if each.__name__ in theory.__all__]
        ways = [entry.simulated or f"*{entry.computed}*" for entry in entries]
        names = [f"`{each.__name__}`" for each in (formula, *classes)]
        rows.append([_listed(names), _listed(entry.drawn for entry in entries), _listed(ways)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def refreshed(page):
    """The text of the page, with the present table between its two marks."""
    text, count = GENERATED.subn(lambda marks: f"{marks[1]}\n{table()}\n{marks[2]}", page)
    if count != 1:
        raise ValueError(f"{PAGE.name} has lost the comments that mark the catalogue's table.")
    return text


def _listed(phrases):
    return ", ".join(dict.fromkeys(part for phrase in phrases for part in phrase.split(", ")))
