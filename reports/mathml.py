"""TeX as MathML that browsers set well, and that can do nothing but show mathematics."""

import html
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

MAX_LENGTH = 2000
MAX_NESTING = 60
"""A longer or deeper formula is shown as its source. Both are far above any in a report."""

# Macros can expand without bound, and the rest reach beyond the formula.
_REFUSED = re.compile(
    r"\\(?:[gex]?def|let|(?:re)?new[a-z]+|Declare[A-Za-z]+|href|url|style|class|cssId|require)"
    r"(?![A-Za-z])|`"
)
_ATTRIBUTES = frozenset(
    {"accent", "accentunder", "columnalign", "displaystyle", "fence", "form", "largeop"}
    | {"linethickness", "lspace", "mathvariant", "maxsize", "minsize", "movablelimits"}
    | {"rspace", "scriptlevel", "separator", "stretchy", "width"}
)
_OPENING, _CLOSING, _RELATIONS = set("([{⟨"), set(")]}⟩"), set("=<>≤≥≈≠∼→")
_THIN = "0.167em"


def parsed(tex: str, display: str = "inline") -> Element | None:
    """The row of elements of ``tex``, or None if it is not plain, well-formed mathematics."""
    if len(tex) > MAX_LENGTH or _REFUSED.search(tex):
        return None
    # latex2mathml does not know "aligned", and leaves a single roman letter in italics.
    tex = re.sub(r"\\mathrm(\{[A-Za-z]+\})", r"\\text\1", tex.replace("{aligned}", "{split}"))
    try:
        row = convert_to_element(tex, display=display)[0]
        depth = _depth(row)
    except Exception:  # latex2mathml's errors share no base class, and nesting may overflow.
        return None
    unknown = any((leaf.text or "").startswith("\\") for leaf in row.iter("mi"))
    return None if unknown or depth > MAX_NESTING else row


def inline(tex: str) -> Markup:
    """``tex`` typeset within a line, or else as code."""
    row = parsed(tex)
    if row is None:
        return Markup("<code>{}</code>").format(tex)
    _mend(row)
    pieces = _pieces(list(row)) if len(row) > 16 else [list(row)]
    return Markup("").join(Markup("<math>{}</math>").format(_serialised(p)) for p in pieces)


def displayed(tex: str) -> Markup:
    """``tex`` on lines of its own: a ``div`` for each clause, so that narrow screens can wrap."""
    row = parsed(tex, "block")
    if row is None:
        return Markup("<code>{}</code>").format(tex)
    _mend(row)
    clauses: list[list[Element]] = [[]]
    for element in row:
        if element.tag == "mspace" and element.get("width") in ("1em", "2em"):
            clauses.append([])
        else:
            clauses[-1].append(element)
    math = Markup('<math display="block">{}</math>')
    lines = (Markup("").join(math.format(_serialised(p)) for p in _pieces(c)) for c in clauses if c)
    return Markup("").join(Markup("<div>{}</div>").format(line) for line in lines)


def _pieces(elements: list[Element]) -> list[list[Element]]:
    """Split before each relation or sum outside brackets. Browsers never break inside ``math``."""
    pieces: list[list[Element]] = [[]]
    depth = 0
    for element in elements:
        sign = _base(element).text if _base(element).tag == "mo" else None
        depth += (sign in _OPENING) - (sign in _CLOSING)
        if not depth and pieces[-1] and sign in {*_RELATIONS, "+", "−"} and not element.get("form"):
            element.set("form", "infix")
            pieces.append([])
        pieces[-1].append(element)
    return pieces


def _mend(row: Element) -> None:
    """Spell out the letters and spacing that TeX implies and MathML Core does not."""
    for element in row.iter():
        text = html.unescape(re.sub(r"\\([&%$#_])", r"\1", element.text or ""))
        element.text = "".join(_styled(letter, element.get("mathvariant")) for letter in text)
        if element.tag == "mi" and text in ("~", ":", ";", "∣"):
            element.tag, element.text = "mo", text.replace("~", "∼")
        elif element.tag == "mi" and len(text) > 1 and text.isalpha():
            element.tag = "mo"
        elif text in ("∞", "⊤"):
            element.tag = "mi"
            element.set("mathvariant", "normal")
        elif element.get("minsize"):
            element.attrib.update(lspace="0", rspace="0")
        elif text in ("‖", "|", "/", "…", "."):
            element.attrib = {"lspace": "0", "rspace": "0", **element.attrib}
            element.attrib.setdefault("stretchy", "true" if element.get("form") else "false")
    for parent in row.iter():
        if not len(parent):
            continue
        if parent.tag == "mover" and parent[-1].text in ("^", "¯", "~"):
            parent.set("accent", "true")
            if len(parent[0]) <= 1:
                parent[-1].set("stretchy", "false")
                parent[-1].text = parent[-1].text.translate(str.maketrans("^~", "ˆ˜"))
        elif parent.tag == "msup" and parent[-1].text in ("′", "″", "‴"):
            parent.tag = "mrow"
        elif parent.tag in ("mrow", "mtd", "mstyle"):
            _space([_base(child) for child in parent])


def _space(signs: list[Element]) -> None:
    blank = Element("mo")
    for before, sign, after in zip([blank, *signs], signs, [*signs[1:], blank], strict=False):
        if sign.tag != "mo":
            continue
        leading = before.tag == "mo" and before.text not in {*_CLOSING, "‖", "|", "!"}
        if len(signs) == 1:
            sign.attrib.update(lspace="0", rspace="0")
        elif sign.text in ("+", "−", "±") and leading:
            sign.set("form", "prefix")
        elif sign.text and sign.text.isalpha():
            sign.set("lspace", "0" if leading else _THIN)
            sign.set("rspace", "0" if after.tag == "mo" else _THIN)


def _styled(letter: str, variant: str | None) -> str:
    """``letter`` in Unicode's bold, script or other mathematical alphabet."""
    name = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(letter, ""))
    style = (variant or "").upper().replace("BOLD-", "BOLD ")
    for prefix in ("MATHEMATICAL ", "") if variant else ():
        with suppress(KeyError):
            return unicodedata.lookup(f"{prefix}{style} {name}")
    return letter


def _base(element: Element) -> Element:
    """``element`` without its subscript and superscript."""
    return element[0] if element.tag in ("msub", "msup", "msubsup") and len(element) else element


def _depth(element: Element) -> int:
    return 1 + max(map(_depth, element), default=0)


def _serialised(elements: Iterable[Element]) -> Markup:
    """The library's own output would leave ``\\text{<script>}`` unescaped."""
    parts = []
    for element in elements:
        attributes = "".join(f' {k}="{escape(v)}"' for k, v in element.items() if k in _ATTRIBUTES)
        content = f"{escape(element.text)}{_serialised(element)}"
        parts.append(f"<{element.tag}{attributes}>{content}</{element.tag}>")
    return Markup("".join(parts))
