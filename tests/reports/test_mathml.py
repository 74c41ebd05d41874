import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bothways.reports.mathml import displayed, inline
from bothways.reports.page import _paragraph
from bothways.results.sections import Math

PARTS = [
    *(r"\text{", r"\href{javascript:x}{", r"\style{color:red}{", r"\color{", r"\unicode{3C}"),
    *(r"\hspace{", r"\frac", r"\hat", r"\left(", r"\right)", r"\begin{cases}", r"\end{cases}"),
    *("<script>", "&lt;script&gt;", '" onclick="x', "}", "{", "x", "^", "_", "'", "&", r"\\"),
]


def tree(markup):
    return ElementTree.fromstring(f"<div>{markup}</div>")


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=6).map("".join), min_size=20))
def test_any_tex_gives_only_mathematics_or_its_source(formulas):
    for tex in formulas:
        for element in tree(inline(tex) + displayed(tex)).iter():
            assert element.tag in ("div", "code") or element.tag.startswith("m")
            assert not {"href", "style", "class", "onclick"} & set(element.attrib)


def test_text_inside_mathematics_stays_text():
    assert [leaf.text for leaf in tree(inline(r"\text{<script>}")).iter("mtext")] == ["<script>"]


@pytest.mark.parametrize(
    "tex", [r"\def\a{\a\a}\a", r"\href{x}{y}", "x^", r"\nonsense", "{" * 300 + "}" * 300]
)
def test_what_cannot_be_typeset_is_shown_as_source(tex):
    assert tree(displayed(tex)).find("code").text == tex


@pytest.mark.parametrize(
    ("tex", "letters"),
    [(r"\mathbf{1}\boldsymbol\beta", "𝟏𝜷"), (r"\mathcal N", "𝒩"), (r"x \sim y", "x∼y")],
)
def test_styled_letters_are_ones_that_every_browser_shows(tex, letters):
    assert "".join(tree(inline(tex)).itertext()) == letters


def test_a_formula_can_wrap_between_terms_but_not_inside_brackets():
    clauses = tree(displayed(r"a = (b + c)^2 + d, \qquad e = -f"))
    pieces = [["".join(piece.itertext()) for piece in clause] for clause in clauses]
    assert pieces == [["a", "=(b+c)2", "+d,"], ["e", "=−f"]]


def test_aligned_equations_are_rows():
    rows = tree(displayed(r"\begin{aligned} a &= b \\ c &= d \end{aligned}")).iter("mtr")
    assert ["".join(row.itertext()) for row in rows] == ["a=b", "c=d"]


def test_punctuation_stays_on_the_line_of_its_formula():
    spans = [Math(tex="a"), " and ", Math(tex="b"), "). <math></math>."]
    tied = re.findall('<span class="tied">(.*?)</span>', _paragraph(spans))
    assert tied == ["<math><mi>b</mi></math>)."]
