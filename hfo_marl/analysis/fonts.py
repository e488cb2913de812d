"""Finds fonts for the signs that Matplotlib's own lacks, such as Chinese ones. It would draw them as boxes."""

import contextlib
import functools
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_USUAL = "DejaVu Sans"  # it comes with Matplotlib


def families_for(texts: Iterable[str]) -> list[str]:
    """The usual family, then those that are needed beside it."""
    signs = sorted({sign for text in texts for sign in text})
    return list(dict.fromkeys([_USUAL, *filter(None, map(_family_with, signs))]))


def missing_signs(text: str) -> str:
    """Those that no font on this machine has."""
    return "".join(sign for sign in dict.fromkeys(text) if _family_with(sign) is None)


def drawable(text: str) -> str:
    """With the Unicode number of each missing sign in its place."""
    return "".join(sign if _family_with(sign) else f"(U+{ord(sign):04X})" for sign in text)


@functools.cache
def _family_with(sign: str) -> str | None:
    if " " <= sign <= "~" or sign == "\n":
        return _USUAL
    if not sign.isprintable() and not sign.isspace():
        return None
    if font_manager.get_font(font_manager.findfont(_USUAL)).get_char_index(ord(sign)):
        return _USUAL
    for path in _installed_fonts():
        with contextlib.suppress(OSError, RuntimeError):  # a font that is damaged, or has only bitmaps
            font = FT2Font(path)
            if font.scalable and font.get_char_index(ord(sign)) and "lastresort" not in font.postscript_name.lower():
                font_manager.fontManager.addfont(path)  # Matplotlib's own list may be older than the font
                return font.family_name
    return None


@functools.cache
def _installed_fonts() -> list[str]:
    """Plain sans-serif ones come first."""

    def order(path: str) -> tuple[bool, bool, str]:
        name = path.lower()
        return any(style in name for style in ("bold", "italic", "oblique", "light", "thin")), "serif" in name, name

    return sorted(font_manager.findSystemFonts(), key=order)
