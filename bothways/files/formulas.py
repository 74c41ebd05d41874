"""Formulas that were never calculated.

A program that writes a workbook stores 0 or nothing as each formula's value, and leaves the
calculation to the spreadsheet that opens it. The workbook reader shows only those stored values.
"""

import re
import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree


class Uncalculated(str):
    """A cell that holds a formula and no value for it."""


def uncalculated(path: Path, sheet: str) -> dict[tuple[int, int], Uncalculated]:
    """Such cells of one sheet, by row and column from 0."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return {}
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = archive.read(_part(archive, book, sheet))
    if not re.search(rb"[<:]f[ >/]", content):
        return {}
    due = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    columns = defaultdict(list)
    for cell in ElementTree.fromstring(content).iterfind("{*}sheetData/{*}row/{*}c[{*}f][@r]"):
        letters = cell.attrib["r"].rstrip("0123456789")
        column = sum(26**power * (ord(c) - 64) for power, c in enumerate(reversed(letters))) - 1
        # A formula may well have been calculated to be empty text.
        value = cell.findtext("{*}v") or ("text" if cell.get("t") == "str" else "")
        row = int(cell.attrib["r"].removeprefix(letters)) - 1
        columns[column].append((row, value, Uncalculated(f"={cell.findtext('{*}f')}")))
    found: dict[tuple[int, int], Uncalculated] = {}
    for column, cells in columns.items():
        placeholders = due and all(value in ("", "0") for _, value, _ in cells)
        found |= {(row, column): text for row, value, text in cells if placeholders or not value}
    return found


def _part(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    """The name within the archive of a sheet's cells."""
    (entry,) = (each for each in book.iterfind("{*}sheets/*") if each.get("name") == sheet)
    (key,) = (value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    (target,) = (link.attrib["Target"] for link in links if link.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"
