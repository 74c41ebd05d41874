import datetime
import re
from zipfile import ZipFile

import pytest

from bothways.files import grids
from bothways.files.datasets import load
from bothways.files.grids import Source

X = [0.5, 1.25, -2.0, 3.75, 4.0, 5.5]
Y = [10.1, 0.25, 31.0, -4.5, 5.125, 60.0]
ROWS = [["x", "y"], *map(list, zip(X, Y, strict=True))]


def written(separator=",", end="\n", cell="{}"):
    return "".join(separator.join(map(cell.format, row)) + end for row in ROWS)


FORMS = {
    "comma": written(),
    "semicolon": written(";"),
    "tab": written("\t"),
    "pipe": written("|"),
    "CRLF": written(end="\r\n"),
    "CR": written(end="\r"),
    "BOM": written().encode("utf-8-sig"),
    "UTF-16": written("\t", "\r\n").encode("utf-16"),
    "UTF-16 with no BOM": written().encode("utf-16-le"),
    "quoted": written(cell='"{}"'),
    "spaces round cells": written(cell=" {} "),
    "spaces round quoted cells": written(cell=' "{}" '),
    "empty rows": written(end="\n\n,\n  \n"),
    "a separator at each end": written(end=",\n"),
    "capitals": written().upper(),
    "a title": "Results, by site, year, and more, too\n\n" + written(),
    "a title over semicolons": "Messung 3, März\n" + written(";"),
    "comments": "# Exported: today\n# Rows,6\n" + written(),
    "NumPy's header": "# " + written(),
    "sep=": "sep=;\n" + written(";"),
    "decimal commas": written(";").replace(".", ","),
    "decimal commas and tabs": written("\t").replace(".", ","),
    "quoted decimal commas": written(cell='"{}"').replace(".", ","),
    "spaces": written(" "),
    "NumPy's header over spaces": "# " + written(" "),
    "spaces and tabs": written(" \t ", " \n", cell=" {}").replace("\t", "", 4),
    "NUL padding": written().replace("10.1", "10.1\0") + "\n" * 200,
    "xlsx": {"Sheet": ROWS},
    "xlsx below a title": {"Sheet": [[], ["Title"], [], *([None, *row] for row in ROWS)]},
    "xlsx with numbers as text": {"Sheet": [list(map(str, row)) for row in ROWS]},
    "xlsx after a sheet of notes": {"Notes": [["About", "this"], ["y", "is"]], "Data": ROWS},
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_numbers(read, form):
    data = read(FORMS[form], x=["x"])
    assert (data.x[0].values.tolist(), data.y.values.tolist()) == (X, Y)


@pytest.mark.parametrize("form", [form for form in FORMS if "xlsx" not in form])
def test_a_mistyped_name_is_corrected_in_every_form_of_text(read, form):
    with pytest.raises(ValueError, match=r"(?i)Did you mean 'y'"):
        read(FORMS[form], y="yy")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "name", ["Größe", "prix €", "µg", "año", "°C", "m³", "Conceição", "l’été", "määrä"]
)
def test_one_accent_in_a_file_of_numbers_is_read_rightly(read, name, encoding):
    assert read(written().replace("y", name).encode(encoding), y=name).y.name == name


@pytest.mark.parametrize("text", ["prix €", "12 €", "−3", "№", "Цена", "ÅÄÖ"])
def test_utf_8_is_never_taken_for_another_encoding(text):
    for content in (written().replace("y", text), written() + f"1,{text}\n"):
        assert grids._detected(content.encode()) == "utf_8"


def test_an_accent_far_down_a_file_is_read_rightly(read):
    content = "g,y\n" + "abcdefghijklmnopqrstuvwxyz,1\n" * 8000 + "é,2\n"
    assert read(content.encode("cp1252")).x[0].values[-1] == "é"


def test_other_encodings_and_separators_can_be_named(read):
    content = written(" ").replace("y", "Цена").encode("cp1251")
    assert read(content, y="цена", encoding="cp1251", separator="space").y.values.tolist() == Y


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Цена", "cp1251"), ("価格", "cp932"), ("Wrocław", "cp1250"), ("Größe", "cp850")],
)
def test_another_encoding_is_not_garbled_in_silence(read, name, encoding):
    content = written().replace("x", name).encode(encoding)
    with pytest.raises(ValueError, match=r"line 1 reads .*--encoding"):
        read(content)
    assert read(content, encoding=encoding).x[0].name == name


@pytest.mark.parametrize("separator", "\t;|")
def test_commas_in_numbers_are_not_taken_for_the_separator(read, separator):
    rows = [f"{1590955 + 7 * n:,}{separator}{2632359 + n * n:,}\n" for n in range(30)]
    content = f"x{separator}y\n" + "".join(rows)
    assert read(content).y.values.tolist() == [2632359 + n * n for n in range(30)]


@pytest.mark.parametrize("separator", [None, "space"])
def test_any_run_of_spaces_and_tabs_separates_cells_outside_quotes(read, separator):
    rows = "".join(f'{x}   {y}.\t"a long name"\n' for x, y in zip(X, range(6), strict=True))
    data = read("x\ty name\n" + rows, x=["x", "name"], separator=separator)
    assert (data.x[0].values.tolist(), data.y.values.tolist()) == (X, list(range(6)))
    assert set(data.x[1].values) == {"a long name"}


def test_a_space_typed_for_one_tab_does_not_join_two_numbers(read):
    data = read("x\ty\tz\n1\t5\t100\n2\t6 200\n3\t7\t300\n4\t9\t400\n", x=["x"])
    assert data.y.values.tolist() == [5, 6, 7, 9]


def test_a_gap_among_spaces_is_refused_and_one_between_tabs_is_a_missing_value(read):
    content = "x\ty\tz\n" + "1\t2\t3\t\n4\t5\t6\t\n" * 2 + "\t8\t9\t\n"
    assert read(content, x=["x"]).left_out == {"no value for 'x'": [6]}
    with pytest.raises(ValueError, match=r"Line 6 .* has 2 cells, but the header has 3"):
        read(content.replace("\t", "   "), x=["x"])


def with_formulas(tmp_path, stored, due=True):
    """A workbook whose y is calculated from x, with these values stored for the formulas."""
    book = pytest.importorskip("openpyxl").Workbook()
    book.calculation.fullCalcOnLoad = due
    for row in [["x", "y", "z"], *([n, f"=A{n}*10", n * n] for n in (2, 3, 4))]:
        book.active.append(row)
    book.save(tmp_path / "written.xlsx")
    values, path = iter(stored), tmp_path / "formulas.xlsx"
    with ZipFile(tmp_path / "written.xlsx") as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, re.sub("<v ?/>|<v></v>", lambda _: f"<v>{next(values)}</v>", text))
    return Source(path)


@pytest.mark.parametrize("stored", [[0, 0, 0], ["", "", ""]], ids=["XlsxWriter", "openpyxl"])
def test_a_formula_that_was_never_calculated_is_named_if_its_column_is_used(tmp_path, stored):
    source = with_formulas(tmp_path, stored)
    for response in ("y", "z"):
        with pytest.raises(ValueError, match=r"line 2, column 'y': '=A2\*10' .* never calculated"):
            load(source, response, least_rows=2)
    assert load(source, "z", drop=["y"], least_rows=2).rows == 3


def test_a_calculated_formula_is_its_value_even_if_that_is_zero(tmp_path):
    data = load(with_formulas(tmp_path, [20, 0, 40]), "y", least_rows=2)
    assert data.y.values.tolist() == [20, 0, 40]
    data = load(with_formulas(tmp_path, [0, 0, 0], due=False), "z", least_rows=2)
    assert data.unused == {"y": "constant"}


def test_line_numbers_count_empty_lines_and_breaks_within_cells(read):
    with pytest.raises(ValueError, match="line 6, column 'y': 'oops'"):
        read('x,y,note\n\n1,2,"two\nlines"\n2,3,\n3,oops,\n4,5,\n')
    with pytest.raises(ValueError, match="line 5, column 'y': 'oops'"):
        read({"Sheet": [[], ["x", "y"], [1, 2], [], [2, "oops"], [3, 4]]})


@pytest.mark.parametrize("closing", ["", '"'])
def test_a_stray_quote_cannot_swallow_rows(read, closing):
    with pytest.raises(ValueError, match=r"Line 3 .* opens a quote"):
        read(f'x,y,note\n1,2,a\n2,3,"5 inch\n3,4,b\n4,5,{closing}\n5,6,c\n')


def test_two_sheets_with_the_columns_need_a_choice(read):
    book = {"2023": ROWS, "2024": ROWS[:4]}
    with pytest.raises(ValueError, match="'2023', '2024' with --sheet"):
        read(book)
    assert read(book, sheet="2024").rows == 3
    with pytest.raises(ValueError, match="no sheet 'x'"):
        read(book, sheet="x")


def test_a_cell_merged_down_a_column_holds_for_each_of_its_rows(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [[], [None, "g", "y"], *([None, g, y] for g, y in zip("a  b  ", Y, strict=True))]:
        book.active.append(row)
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("B6:B8")
    book.save(tmp_path / "merged.xlsx")
    data = load(Source(tmp_path / "merged.xlsx"), "y", least_rows=2)
    assert "".join(data.x[0].values) == "aaabbb"


def test_a_workbooks_numbers_and_dates_are_never_ambiguous(read):
    days = [datetime.date(2024, 1, 2), datetime.datetime(2024, 7, 2, 12)]
    data = read({"S": [["x", "y"], [days[0], 1.234], [days[1], 5.678]]}, decimal="comma")
    assert data.y.values.tolist() == [1.234, 5.678]
    assert data.x[0].values == pytest.approx([2024.003, 2024.502], abs=2e-3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.csv", None, "does not exist"),
        ("", None, "is a folder"),
        ("empty.csv", b" \n", "is empty"),
        ("image.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
        ("broken.xlsx", b"x,y\n1,2\n", "cannot be opened as a workbook"),
        ("one.csv", b"y\n1\n2\n", "no column to predict from"),
    ],
)
def test_what_is_no_table_is_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(Source(tmp_path / name), "y", least_rows=2)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(grids.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit of 200,000,000"):
        load(Source(tmp_path / "huge.csv"), "y", least_rows=2)


def test_too_many_rows_are_refused(read):
    with pytest.raises(ValueError, match="rows, over the limit of 2,000,000"):
        read("x,y\n" + "1,2\n" * (grids.MAX_ROWS + 1))
