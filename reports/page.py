"""``index.html``: one file that needs no network, and holds the rest of the report for download."""

import base64
import gzip
import hashlib
import re
from collections.abc import Mapping
from importlib import resources

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup, escape

from bothways.reports import cells, mathml, verdicts
from bothways.reports.images import Images
from bothways.reports.outline import Outline
from bothways.results.sections import Code, Math, Span, Strong

_PACKAGE = resources.files("bothways.reports")
# Text is escaped by then, so these tags can only be our own.
_FORMULA_AND_PUNCTUATION = re.compile(r"<math>(?:(?!</math>).)*</math>[.,;:?!)]+", re.DOTALL)


def render(report: Outline, images: Mapping[str, Images], files: Mapping[str, bytes]) -> str:
    """``files`` are the rest of the report, which the page offers for download."""
    environment = Environment(
        loader=FunctionLoader(_template),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        span=_span, paragraph=_paragraph, formula=mathml.displayed, base64=_base64
    )
    environment.globals.update(
        cells=cells,
        verdicts=verdicts,
        images=images,
        download=lambda path, label: _download_link(path, files[path], label),
    )
    script = _template("page.js")
    return environment.get_template("page.html").render(
        report=report,
        style=Markup(_template("page.css")),
        maths_font=_maths_font,
        script=Markup(script),
        script_digest=hashlib.sha256(script.encode()).digest(),
    )


def _template(name: str) -> str:
    return (_PACKAGE / "templates" / name).read_text("utf-8")


def _maths_font() -> Markup:
    """The style rule that embeds the font. Its licence has to go with every copy."""
    licence = (_PACKAGE / "fonts" / "LICENSE-STIX").read_text("utf-8")
    font = _base64((_PACKAGE / "fonts" / "maths.woff2").read_bytes())
    rule = f"font-family: maths; src: url(data:font/woff2;base64,{font});"
    return Markup(f"/* A subset of STIX Two Math.\n{licence}*/\n@font-face {{ {rule} }}\n")


def _paragraph(spans: list[Span]) -> Markup:
    """A browser would break the line between a formula and the punctuation after it."""
    joined = "".join(escape(_span(span)) for span in spans)
    return Markup(_FORMULA_AND_PUNCTUATION.sub(r'<span class="tied">\g<0></span>', joined))


def _span(span: Span) -> Span:
    match span:
        case Math():
            return mathml.inline(span.tex)
        case Code():
            return Markup("<code>{}</code>").format(span.code)
        case Strong():
            return Markup("<strong>{}</strong>").format(span.strong)
        case _:
            return span


PACKED_FROM = 20_000
"""Text of more bytes than this is compressed. The page's script unpacks it again."""

_TYPES = {"csv": "text/csv", "tex": "application/x-tex", "json": "application/json"}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _download_link(path: str, content: bytes, label: str) -> Markup:
    """A link that saves ``content`` under the last part of ``path``."""
    name, kind = path.rpartition("/")[2], path.rpartition(".")[2]
    media = "application/pdf" if kind == "pdf" else _TYPES[kind]
    if kind in _TYPES and len(content) > PACKED_FROM:
        name, media, content = f"{name}.gz", "application/gzip", gzip.compress(content, 6, mtime=0)
    anchor = Markup('<a download="{}" href="data:{};base64,{}">{}</a>')
    return anchor.format(name, media, _base64(content), label)
