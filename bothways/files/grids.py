"""A text file, a workbook or a Stata file as cells of text, each row with its line number.

Nothing here knows which row is the header, or what a cell means. A row keeps the number of its line
in the file, so that every later message can point the user to it.
"""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bothways.files.cells import Exact, numeral

# Every cell is held as a Python string, so these limits are chosen to keep to a few gigabytes.
MAX_BYTES = 200_000_000
MAX_WORKBOOK_BYTES = 50_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
# Left to choose among all encodings, a detector takes a table with one accent for Thai or Big5.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
# Any bytes can be read as Windows-1252, but no language that it serves is spelled like this.
_SIGNS = "[ƒ„†‡ˆ‰‹˜›¤¦¨¬¯³¶¸¹¼¾¿Ÿ”]"
_GARBLED = re.compile(
    rf"(?!(.)\1)(?:[^\x00-\x7f]{{4}}|{_SIGNS}{{2}})|[À-ÿ]{{3}}|[ÂÃ][^\x00-\x7fÀ-ÿ]"
    rf"|[A-Za-z]{_SIGNS}[^\W\d]"
)

# Colour codes, control characters and zero-width marks: unseen in a cell, harmful in a terminal.
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\ufeff]")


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
class Grid:
    """The rows that hold anything, with no spaces round their cells.

    ``empty`` has the lines whose cells are there and all hold nothing, unlike a blank line's.
    """

    rows: Sequence[Sequence[str]]
    lines: list[int]
    sheet: str | None = None
    separator: str | None = None
    empty: Sequence[int] = ()


def read(source: Source, response: str) -> list[Grid]:
    """The grid of a text file, or one for each sheet that could hold the data."""
    path = source.path
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a CSV, TSV or Excel file.")
    if not path.exists():
        raise ValueError(f"The file {path} does not exist; check its name and folder.")
    workbook = path.suffix.lower() in WORKBOOKS
    _within(path.stat().st_size, MAX_WORKBOOK_BYTES if workbook else MAX_BYTES, "bytes", path)
    if source.sheet is not None and not workbook:
        raise ValueError(f"{path} is not a workbook, so it has no sheets; leave out --sheet.")
    if path.suffix.lower() == ".dta":
        return [_stata(path)]
    grids = list(_sheets(source)) if workbook else [_delimited(source, response)]
    if not (grids := [grid for grid in grids if grid.rows]):
        raise ValueError(f"{path} is empty; it needs a header and rows of data.")
    return grids


def require_size(rows: int, cells: int, path: Path) -> None:
    """Refuse a table past the limits."""
    _within(rows, MAX_ROWS, "rows", path)
    _within(cells, MAX_CELLS, "cells", path)


def _within(count: int, limit: int, unit: str, path: Path) -> None:
    if count > limit:
        raise ValueError(
            f"{path} has {count:,} {unit}, over the limit of {limit:,}; "
            "keep a sample of its rows, or fewer columns."
        )


def _visible(text: str) -> str:
    return unicodedata.normalize("NFC", _UNSEEN.sub("", _COLOURS.sub("", text)))


def _detected(raw: bytes) -> str | None:
    """The likeliest of the ENCODINGS, or None if none of them fits.

    The detector scores prose, which a table is not, so no reading is dropped as too untidy. For the
    same reason it can rank "â‚¬" above "€", though text is hardly ever UTF-8 by chance.
    """
    readings = charset_normalizer.from_bytes(
        raw, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    utf_8 = [one for one in readings if one.encoding == "utf_8" and one.multi_byte_usage]
    return next((one.encoding for one in (*utf_8, *readings)), None)


def _decoded(source: Source) -> str:
    """The file's text. A guessed encoding that gives nonsense is refused, and not used."""
    raw = source.path.read_bytes()
    if (encoding := source.encoding or _detected(raw)) is None:
        raise ValueError(
            f"{source.path} is not a text file in UTF-8, UTF-16 or Windows-1252; save it as CSV, "
            "TSV or .xlsx, or name its encoding with --encoding."
        )
    try:
        text = raw.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{source.path} cannot be read as {encoding} ({error}); "
            "save it as UTF-8, or name its encoding with --encoding."
        ) from None
    if not source.encoding and encoding.endswith("1252") and (found := _GARBLED.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise ValueError(
            f"{source.path} is not UTF-8, and line {line} reads {found[0]!r} in Windows-1252; save "
            "it as UTF-8, or name its encoding, as in --encoding cp1251 or --encoding cp1252."
        )
    return text


def _delimited(source: Source, response: str) -> Grid:
    """The grid of a text file. The ``response``'s name helps to find the separator."""
    text = _visible(re.sub("\r\n?", "\n", _decoded(source))).rstrip("\n ")
    if not text.strip():
        return Grid([], [])
    separator = SEPARATORS.get(source.separator or "") or _separator(text, response, source.path)
    require_size(text.count("\n"), text.count(separator), source.path)
    reader = _split(io.StringIO(text), separator)
    rows, lines, empty, line = [], [], [], 1
    try:
        for cells in reader:
            if reader.line_num > line and _swallows_rows(cells, separator):
                raise csv.Error
            # The garbage collector stops visiting a tuple of strings, but never a list.
            if any(row := tuple(map(str.strip, cells))):
                rows.append(row)
                lines.append(line)
            elif rows and len(row) >= len(rows[-1]):
                empty.append(line)
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f'Line {line} of {source.path} opens a quote (") that runs on over the rows below; '
            "close it or remove it."
        ) from None
    return Grid(rows, lines, separator=separator, empty=empty)


def _split(lines: Iterable[str], separator: str) -> Any:
    """A CSV reader. The separator " " stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(text: str, response: str, path: Path) -> str:
    """What separates the cells.

    Commas in numbers can look more regular than the separator does. So the first choice is one that
    splits out the response's name, in a line as wide as most below it. The sniffer is the last
    resort.
    """
    head = text[:100_000].casefold().split("\n")[:200]
    agreeing = {each: _agreeing(head, each, response.casefold()) for each in SEPARATORS.values()}
    spaced = agreeing.pop(" ")
    named = [each for each, count in agreeing.items() if count]
    # Tabs can mark an empty cell and leave a label whole, so they give way only to a better fit.
    if named in ([], ["\t"]) and spaced > agreeing["\t"]:
        return " "
    if len(named) == 1:
        return named[0]
    # A lone column has no separator, and a tab is the one that splits no number.
    alone = head[0].strip('" ') == response.casefold() and not named
    if alone or 2 * sum("\t" in line.strip() for line in head) > len(head):
        return "\t"
    # The sniffer needs regular lines, so it sees those past any title. It ranks the comma low,
    # since that may be a decimal mark.
    filled = [" ".join(line.split()) for line in head if line.strip(" ,;|")]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(";|, ")
    try:
        sample = "\n".join(filled[len(filled) // 2 :])[:10_000]
        return sniffer.sniff(sample, delimiters=";|, ").delimiter
    except csv.Error:
        raise ValueError(
            f"It is not clear what separates the columns of {path}, and two or more are needed; "
            f"say which with --separator {'|'.join(SEPARATORS)}."
        ) from None


def _agreeing(lines: list[str], separator: str, name: str) -> int:
    """How many lines have the cells of a header with this name; 0 unless most of them do.

    They are counted from the header down, and may have further cells that are empty.
    """
    rows = [[cell.strip() for cell in next(_split([line], separator), [])] for line in lines]
    rows, best = list(filter(any, rows)), 0
    for top in (top for top, row in enumerate(rows) if name in row):
        if (width := max(place for place, cell in enumerate(rows[top], start=1) if cell)) > 1:
            best = max(best, sum(len(row) >= width and not any(row[width:]) for row in rows[top:]))
    return best if 2 * best > len(rows) else 0


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines holds rows of the table, and not prose."""
    return any(
        cell.count(separator) >= max(len(cells) - 1, 1) * cell.count("\n")
        and any(numeral(piece.strip()) for piece in cell.replace("\n", separator).split(separator))
        for cell in cells
        if "\n" in cell
    )


def _stata(path: Path) -> Grid:
    """A Stata file's variables, with their value labels. A row's line is its observation's number.

    A single-precision number is read as the shortest decimal that gives it, so that 0.1 is 0.1.
    """
    import pandas as pd

    try:
        try:
            frame = pd.read_stata(path)
        except ValueError:  # pandas refuses a label that two values share, which Stata allows.
            frame = pd.read_stata(path, convert_categoricals=False)
    except Exception as error:  # A damaged file can fail anywhere in the reader.
        raise ValueError(
            f"{path} cannot be opened as a Stata file ({type(error).__name__}); save it again from "
            "Stata, or export it as CSV."
        ) from None
    require_size(len(frame), frame.size, path)
    columns = []
    for _, column in frame.items():
        values = column.to_numpy()
        values = values.astype(str).astype(float) if values.dtype == "float32" else column
        columns.append(["NaN" if pd.isna(cell) else _as_text(cell) for cell in values.tolist()])
    rows = [list(frame.columns), *map(list, zip(*columns, strict=True))]
    return Grid(rows, list(range(len(rows))))


def _sheets(source: Source) -> Iterator[Grid]:
    """A grid for each sheet that may be used. Merged cells are not read from .ods files."""
    merges = source.path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(source.path) as book:
            for name in _sheet_names(book, source):
                sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
                require_size(sheet.height, sheet.height * sheet.width, source.path)
                top, left = sheet.start or (0, 0)
                rows = [[_as_text(cell) for cell in row] for row in sheet.to_python()]
                for (row, column), formula in _uncalculated(source.path, name).items():
                    if 0 <= row - top < sheet.height and 0 <= column - left < sheet.width:
                        rows[row - top][column - left] = formula
                # A cell merged down a column holds its value for each of those rows.
                for (first, column), (last, end) in sheet.merged_cell_ranges if merges else ():
                    if column == end and first >= top and 0 <= column - left < sheet.width:
                        for below in filter(any, rows[first - top + 1 : last - top + 1]):
                            below[column - left] = rows[first - top][column - left]
                filled = {line: row for line, row in enumerate(rows, start=top + 1) if any(row)}
                empty = [line for line, row in enumerate(rows, start=top + 1) if not any(row)]
                yield Grid(list(filled.values()), list(filled), sheet=name, empty=empty)
    except CalamineError as error:
        raise ValueError(
            f"{source.path} cannot be opened as a workbook ({error}); "
            "save it again, as .xlsx with no password or as CSV."
        ) from None


def _sheet_names(book: CalamineWorkbook, source: Source) -> list[str]:
    """The sheet that the user named, or else all the visible ones."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if source.sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := [name for name in names if name.casefold() == source.sheet.casefold()]:
        return found
    listed = ", ".join(map(repr, names))
    raise ValueError(f"{source.path} has no sheet {source.sheet!r}; it has {listed}.")


def _as_text(cell: Any) -> str:
    """A workbook's cell as text. ``repr`` keeps every digit of a number."""
    if isinstance(cell, float):
        return Exact(repr(cell).removesuffix(".0"))
    return _visible(str(cell)).strip()


class Uncalculated(str):
    """A cell that holds a formula and no value for it."""


def _uncalculated(path: Path, sheet: str) -> dict[tuple[int, int], Uncalculated]:
    """The formulas of one sheet that were never calculated, by row and column from 0.

    A program that writes a workbook stores 0 or nothing as each formula's value, and leaves the
    calculation to the spreadsheet that opens it. The workbook reader shows only those stored
    values, so the formulas are looked up in the sheet's own XML. Zeros are placeholders if the
    workbook asks to be recalculated on opening, and no formula in their column has another value.
    """
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return {}
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = archive.read(_sheet_member(archive, book, sheet))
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


def _sheet_member(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    """The name within the archive of a sheet's cells."""
    (entry,) = (each for each in book.iterfind("{*}sheets/*") if each.get("name") == sheet)
    (key,) = (value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    (target,) = (link.attrib["Target"] for link in links if link.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"
