import pytest

BODY = "a,1,10\nb,2,25\nc,3,20\nd,4,45\ne,5,30\nf,6,50\n"
CLEAN = "name,x,y\n" + BODY
Y = [10, 25, 20, 45, 30, 50]
TOTAL, NOTE = "a total or other summary", "no numbers, as in a note or a row of units"


@pytest.mark.parametrize(
    ("content", "left_out"),
    [
        (CLEAN + "Total,21,180\n", {TOTAL: [8]}),
        (CLEAN + "GRAND TOTAL:,,180\n", {TOTAL: [8]}),
        (CLEAN + "Total,3.5,180\n", {TOTAL: [8]}),
        (CLEAN + "Total,19,170\n", {TOTAL: [8]}),
        (CLEAN + ",Total,180\n", {TOTAL: [8]}),
        (CLEAN + ",21,180\n", {TOTAL: [8]}),
        (CLEAN + "合計,21,180\n", {TOTAL: [8]}),
        (CLEAN + "Sum,21,180\nMean,3.5,30\nSD,1.87,15.2\nCount,6,6\n", {TOTAL: [8, 9, 10, 11]}),
        (CLEAN.replace("a,1", "Total,21,180\na,1"), {TOTAL: [2]}),
        (
            CLEAN.replace("d,4", "North total,6,55\nd,4") + "South total,15,125\nTotal,21,180\n",
            {TOTAL: [5, 9, 10]},
        ),
        (CLEAN + "Total,21,180\n\nSource: us, them, and, more\n", {NOTE: [10], TOTAL: [8]}),
        (CLEAN.replace("a,1", ",cm,kg\na,1"), {NOTE: [2]}),
        (CLEAN.replace("d,4", "# a pause\nd,4"), {NOTE: [5]}),
        (CLEAN.replace("d,4", "name,x,y\nd,4"), {"a repeat of the header": [5]}),
        ("Survey\nWho,,What\n" + CLEAN, {"above the header": [1, 2]}),
    ],
)
def test_a_line_that_is_not_data_is_left_out_and_reported(read, content, left_out):
    data = read(content, x=["x"])
    assert (data.y.values.tolist(), data.left_out) == (Y, left_out)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "Total,5,41\n",
        CLEAN + "Max,7,12\n",
        CLEAN.replace("b,", "total,").replace("d,", "total,") + "total,2,33\n",
        CLEAN.replace("b,", "max,") + "max,6,50\n",
        CLEAN + "g,100,1000\n",
        "name,x,y\n"
        + BODY.translate(str.maketrans("abcdef", "135790"))
        + "total loss,2,9\n1,1,1\n",
    ],
)
def test_a_row_that_only_sounds_like_a_summary_is_kept(read, content):
    data = read(content, x=["x"])
    assert (data.rows, data.left_out) == (content.count("\n") - 1, {})


@pytest.mark.parametrize("end", ["\n", ",\n"])
@pytest.mark.parametrize(("old", "line"), [("10", 2), ("20", 4), ("50", 7)])
def test_a_stray_word_is_an_error_even_in_the_first_or_last_row(read, old, line, end):
    only_number = "g,y\na,10\nb,25\na,20\nb,45\na,30\nb,50\n"
    for content in (CLEAN, only_number):
        with pytest.raises(ValueError, match=f"line {line}, column 'y': 'oops' is not a number"):
            read(content.replace(old, "oops").replace("\n", end), labels=True)


def test_a_long_row_is_an_error_and_a_short_one_ends_in_empty_cells(read):
    with pytest.raises(ValueError, match=r"Line 3 .* has 4 cells, but the header has 3"):
        read(CLEAN.replace("2,25", "2,2,5"))
    assert read(CLEAN.replace("2,25", "2")).left_out == {"no value for 'y'": [3]}


def test_an_unknown_column_suggests_the_nearest(read):
    with pytest.raises(ValueError, match=r"no column 'nmae'\. Did you mean 'name'\?"):
        read("A title, with, commas\n" + CLEAN, y="nmae")


def test_a_value_is_not_taken_for_a_column_name(read):
    with pytest.raises(ValueError, match="no column 'c'"):
        read(CLEAN, y="c")


def test_a_file_with_no_header_is_refused(read):
    with pytest.raises(ValueError, match="has no header"):
        read("1,2\n3,4\n5,6\n")


def test_columns_may_be_named_by_numbers_and_the_header_by_its_line(read):
    assert read("name,2023,2024\n" + BODY, y="2024").y.values.tolist() == Y
    assert read("name,x,y\n7,8,9\n" + BODY, y="9", x=["8"], header=2).y.values.tolist() == Y


def test_columns_that_share_a_name_must_be_told_apart(read):
    content = "name,y,y\n" + BODY
    with pytest.raises(ValueError, match=r"'y \(column 2\)' or 'y \(column 3\)'"):
        read(content)
    assert read(content, y="y (column 3)").y.values.tolist() == Y


def test_an_exact_name_wins_over_another_letter_case(read):
    assert read("name,Y,y\n" + BODY).y.values.tolist() == Y
