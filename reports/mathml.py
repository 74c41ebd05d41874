"""TeX as MathML that can do nothing but show mathematics."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

MAX_LENGTH = 5000

# Macros can expand without bound, and the rest reach beyond the formula.
_REFUSED = re.compile(
    r"\\(?:[gex]?def|let|(?:re)?new[a-z]+|Declare[A-Za-z]+|href|url|style|class|cssId|require)"
    r"(?![A-Za-z])|`"
)
_ATTRIBUTES = frozenset(
    {"accent", "accentunder", "columnalign", "display", "displaystyle", "fence", "form"}
    | {"largeop", "linethickness", "lspace", "mathvariant", "maxsize", "minsize"}
    | {"movablelimits", "rspace", "scriptlevel", "separator", "stretchy", "width"}
)


def parsed(tex: str, display: str = "inline") -> Element | None:
    """The ``math`` element of ``tex``, or None if it is not plain, well-formed mathematics."""
    if len(tex) > MAX_LENGTH or _REFUSED.search(tex):
        return None
    try:
        return convert_to_element(tex, display=display)
    except Exception:  # latex2mathml's errors share no base class.
        return None


def mathml(tex: str, display: str = "inline") -> Markup:
    """``tex`` typeset, or its source as code if it cannot be."""
    math = parsed(tex, display)
    return Markup("<code>{}</code>").format(tex) if math is None else Markup(_serialised(math))


def _serialised(element: Element) -> str:
    """The library's own output leaves ``\\text{<script>}`` unescaped."""
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.items() if name in _ATTRIBUTES
    )
    content = str(escape(html.unescape(element.text or ""))) + "".join(map(_serialised, element))
    return f"<{element.tag}{attributes}>{content}</{element.tag}>"
