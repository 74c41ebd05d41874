"""Text in figures, drawn as it was written, in whatever script."""

import textwrap
from functools import cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from bothways.reports.cells import one_line

FAMILY = "DejaVu Sans"
MAX_LINES = 3


def lettered(text: str, width: int) -> str:
    """``text`` in lines of ``width``. What no installed font has is spelled by code point."""
    spelled = "".join(c if _family(c) else f"[U+{ord(c):04X}]" for c in one_line(text))
    lines = textwrap.wrap(spelled, width)
    return "\n".join(lines[:MAX_LINES]) + ("…" if lines[MAX_LINES:] else "")


def literally(*texts: str) -> dict[str, Any]:
    """Matplotlib's text properties under which ``texts`` are not markup, and have glyphs."""
    others = {_family(character) or FAMILY for text in texts for character in text} - {FAMILY}
    return {"parse_math": False, "usetex": False, "fontfamily": [FAMILY, *sorted(others)]}


@cache
def _family(character: str) -> str | None:
    if character.isascii() or _has(FAMILY, character):
        return FAMILY
    # Matplotlib's own "Last Resort" font has a placeholder for every character.
    regular = {font.name for font in fontManager.ttflist if font.weight == 400}
    families = sorted(name for name in regular if not name.replace(" ", "").startswith("LastRes"))
    return next((family for family in families if _has(family, character)), None)


def _has(family: str, character: str) -> bool:
    return ord(character) in _characters(family)


@cache
def _characters(family: str) -> frozenset[int]:
    return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())
