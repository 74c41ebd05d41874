import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bothways.reports import markdown
from bothways.reports.outline import Outline
from bothways.results.document import Results
from bothways.results.sections import Code, Formula, Math, Section, Strong, Table, Text

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OWN_HTML = ("<details><summary>", "</details>", '<a id="', "</a>", "<span>", "</span>")
markup = st.text("\\`*_[]()<>&|$~#@!:=+-.1a; ", min_size=1).map(str.strip).filter(bool)


def tokens_of(*blocks):
    """The tokens of ``blocks`` alone."""
    section = Section(id="s", title="s", blocks=blocks)
    source = markdown.render(Outline(Results(title="t", command="", seed=0, sections=[section])))
    return PARSER.parse(source[source.index("## s\n") + 5 : source.index("## Reproducing")])


def read(token):
    return "".join(child.content for child in token.children if child.type != "html_inline")


def foreign_html(tokens):
    flat = [*tokens, *(child for token in tokens for child in token.children or ())]
    return [t.content for t in flat if "html" in t.type and not t.content.startswith(OWN_HTML)]


@given(markup)
@example("1. a")
@example("- a")
@example("---")
@example("$a$")
def test_a_paragraph_of_text_stays_that_text(text):
    opening, paragraph, _ = tokens_of(Text(spans=[text]))
    assert (opening.type, read(paragraph)) == ("paragraph_open", text)
    assert not foreign_html([paragraph])


@given(markup)
@example("a|b")
@example("a\\")
def test_a_cell_of_text_stays_that_text(text):
    table = Table(id="t", caption="", columns=[text, "b"], rows=[[text, Code(code=text)]])
    cells = [read(token) for token in tokens_of(table) if token.type == "inline"]
    assert cells[1:] == [text, "b", text, text]


def test_awkward_names_add_no_markup(awkward_report, awkward_names):
    tokens = PARSER.parse((awkward_report / "report.md").read_text("utf-8"))
    assert not foreign_html(tokens)
    assert set(awkward_names) <= {read(token) for token in tokens if token.type == "inline"}


@pytest.mark.parametrize(
    "source", ["<script>", "`<script>", "x\n```\n<script>", "a|<script>", "x\n\n<script>"]
)
def test_no_span_or_formula_can_break_out(source):
    spans = [Math(tex=source), Code(code=source), Code(code=source), Strong(strong=source)]
    table = Table(id="t", caption=source, columns=["a"], rows=[[span] for span in spans])
    assert not foreign_html(tokens_of(Text(spans=spans), Formula(tex=source), table))


def test_mathematics_is_in_the_syntax_of_git_hosts(sample_report):
    source = (sample_report / "report.md").read_text("utf-8")
    assert r"$`\hat\beta = (X^\top X)^{-1} X^\top y`$" in source
    assert "```math\n\\operatorname{Var}" in source
    assert r"| $`\Vert \beta\Vert ^2`$ |" in source
