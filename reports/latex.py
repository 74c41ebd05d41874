"""Tables as booktabs LaTeX. Text needs no other package; mathematics may need the AMS ones."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from itertools import accumulate, groupby

from latex2mathml.symbols_parser import convert_symbol

from bothways.reports import cells
from bothways.reports.mathml import parsed
from bothways.results.sections import Code, Math, Span, Strong, Table
from bothways.runner import chunk_sizes

ROWS_PER_PAGE = 38
LINE = 68
"""About how many characters fit across a page."""

_SYMBOL_NAMES = """
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi
    rho sigma varsigma tau upsilon phi varphi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    pm mp times div cdot circ ast star le leq ge geq ne neq approx sim simeq equiv propto ll gg
    in notin subset subseteq cup cap emptyset forall exists neg wedge vee top perp mid Vert
    infty partial nabla ell sum prod int to rightarrow leftarrow leftrightarrow Rightarrow
    uparrow downarrow langle rangle lfloor rfloor lceil rceil ldots cdots dagger bullet
"""
_LAYOUT_NAMES = """
    frac tfrac dfrac binom sqrt hat widehat bar overline tilde widetilde dot vec prime dots
    text mathrm mathbf mathit mathsf mathcal mathbb boldsymbol operatorname
    left right big Big bigl bigr Bigl Bigr vert lvert rvert lVert rVert lbrace rbrace quad qquad
    log ln exp sin cos tan min max lim det sup inf Pr
"""
_COMMANDS = {*_SYMBOL_NAMES.split(), *_LAYOUT_NAMES.split(), *",;:! {}|%_"}

_CHARACTERS = {
    **{chr(int(convert_symbol(f"\\{n}") or "", 16)): f"$\\{n}$" for n in _SYMBOL_NAMES.split()},
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the end of a row, these would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{character: character for character in "ßæÆœŒøØłŁı¡¿–—‘’“”£€§©°¢¥"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "-": "-{}",
    "−": "$-$",
    "·": r"$\cdot$",
    "√": r"$\surd$",
    "′": "$'$",
    "⁄": "/",
    "⊤": r"$\top$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0323",
        "`'^~=u.\"rHvcd",
        strict=True,
    )
)
_MATH_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def render(table: Table, name: str) -> str:
    """A ``table`` environment for each page that the rows need."""
    body = cells.body(table)
    size, alignment, header = _layout(table, body)
    rows = [_row(map(_span, row)) for row in body]
    lines = [r"% \usepackage{booktabs, amsmath, amssymb}"]
    step = max(chunk_sizes(len(rows), ROWS_PER_PAGE), default=1)
    for start in range(0, len(rows) or 1, step):
        caption = rf"\caption{{{escaped(table.caption)}}}\label{{tab:{name}}}"
        lines += [
            r"\begin{table}[htbp]",
            rf"\centering\{size}",
            rf"Table~\ref{{tab:{name}}}, continued.\par" if start else caption,
            r"\smallskip",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _row(header),
            r"\midrule",
            *rows[start : start + step],
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _layout(table: Table, body: list[list[Span]]) -> tuple[str, str, list[str]]:
    """The font size, column alignments and headings with which the table fits across a page.

    Headings wrap first, then columns of prose, and then the font shrinks.
    """
    widths = [max((_length(row[n]) for row in body), default=0) for n in range(len(table.columns))]
    alignments = ["r" if numeric else "l" for numeric in cells.numeric_columns(table)]
    headings = [[name] for name in table.columns]

    def needed() -> list[int]:
        return [3 + max(w, *map(len, lines)) for w, lines in zip(widths, headings, strict=True)]

    if sum(needed()) > LINE:
        headings = [
            textwrap.wrap(name, max(width, 10), break_long_words=False) or [""]
            for name, width in zip(table.columns, widths, strict=True)
        ]
    prose = [n for n, width in enumerate(widths) if width > 30 and alignments[n] == "l"]
    if prose and sum(needed()) > LINE:
        spare = LINE - sum(width for n, width in enumerate(needed()) if n not in prose)
        for n in prose:
            widths[n] = max(spare // len(prose) - 3, 16)
            alignments[n] = rf"p{{{widths[n] / LINE:.2f}\linewidth}}"
    excess = sum(needed()) / LINE
    size = "small" if excess <= 1.1 else "footnotesize" if excess <= 1.2 else "scriptsize"
    header = [
        rf"\shortstack[{'r' if side == 'r' else 'l'}]{{{_stacked(lines)}}}"
        if lines[1:]
        else escaped(lines[0])
        for side, lines in zip(alignments, headings, strict=True)
    ]
    return size, "".join(alignments) or "l", header


def _length(span: Span) -> int:
    match span:
        case Math():
            return len(re.sub(r"\\[A-Za-z]+", "x", re.sub(r"[{}^_]", "", span.tex)))
        case Code(code=text) | Strong(strong=text) | str(text):
            return len(text)


def _stacked(lines: list[str]) -> str:
    return r"\\".join(rf"\strut {escaped(line)}" for line in lines)


def _row(sources: Iterable[str]) -> str:
    return " & ".join(sources) + r" \\"


def _span(span: Span) -> str:
    match span:
        case Math() if _harmless(span.tex):
            return f"${span.tex}$"
        case Math(tex=source) | Code(code=source):
            return rf"\texttt{{{escaped(source)}}}"
        case Strong():
            return rf"\textbf{{{escaped(span.strong)}}}"
        case _:
            return escaped(str(span))


def _harmless(tex: str) -> bool:
    """Whether ``tex`` only sets mathematics. TeX can also read and write files."""
    bare = re.sub(r"\\.", "", tex)
    depths = [0, *accumulate((sign == "{") - (sign == "}") for sign in bare)]
    return (
        tex.isascii()
        and tex.isprintable()
        and set(re.findall(r"\\([A-Za-z]+|.?)", tex)) <= _COMMANDS
        and not re.search(r"[$%#&]|\^\^", bare)
        and min(depths) == depths[-1] == 0
        and parsed(tex) is not None
    )


def escaped(text: str) -> str:
    """``text`` as LaTeX that prints it."""
    parts = []
    for script, run in groupby(cells.one_line(text), _script):
        characters = "".join(run)
        if script:
            parts.append(f"{script}{{{escaped(unicodedata.normalize('NFKC', characters))}}}")
        else:
            parts += map(_letter, re.findall(r".[\u0300-\u036f]*", characters))
    return re.sub(r"-\{\}(?!-)", "-", "".join(parts))


def _script(character: str) -> str | None:
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0])


def _letter(letter: str) -> str:
    """One character with its accents."""
    if letter in _CHARACTERS or letter.isascii():
        return _CHARACTERS.get(letter, letter)
    plain = unicodedata.normalize("NFKD", letter)
    base, marks = plain[0], plain[1:]
    if base.isascii() and base.isalpha() and marks and set(marks) <= _ACCENTS.keys():
        for mark in marks:
            base = f"\\{_ACCENTS[mark]}{{{base}}}"
        return base
    if marks in _MATH_ACCENTS and _CHARACTERS.get(base, "").startswith("$"):
        return f"$\\{_MATH_ACCENTS[marks]}{{{_CHARACTERS[base].strip('$')}}}$"
    if all(part in _CHARACTERS or part.isascii() for part in plain):
        return "".join(map(_letter, plain))
    # pdfLaTeX has no glyph for it, but XeLaTeX and LuaLaTeX may.
    codes = "".join(f"{{[}}U+{ord(part):04X}{{]}}" for part in letter)
    native = "".join(_CHARACTERS.get(part, part) for part in letter)
    return rf"\ifdefined\Umathcode {native}\else{codes}\fi{{}}"
