"""Finds fonts for the characters that Matplotlib's own lacks, such as Chinese ones. It would draw them as boxes."""

import contextlib
import functools
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_USUAL = "DejaVu Sans"  # it comes with Matplotlib


def families_for(texts: Iterable[str]) -> list[str]:
    """The usual family, then those that are needed beside it."""
    characters = sorted({char for text in texts for char in text})
    return list(dict.fromkeys([_USUAL, *filter(None, map(_family_with, characters))]))


def missing_characters(text: str) -> str:
    """The characters of a text that no font on this machine has."""
    return "".join(char for char in dict.fromkeys(text) if _family_with(char) is None)


def drawable(text: str) -> str:
    """The text with the Unicode number of each missing character in its place."""
    return "".join(char if _family_with(char) else f"(U+{ord(char):04X})" for char in text)


@functools.cache
def _family_with(char: str) -> str | None:
    if " " <= char <= "~" or char == "\n":
        return _USUAL
    if not char.isprintable() and not char.isspace():
        return None
    if font_manager.get_font(font_manager.findfont(_USUAL)).get_char_index(ord(char)):
        return _USUAL
    for path in _installed_fonts():
        with contextlib.suppress(OSError, RuntimeError):  # a font that is damaged, or has only bitmaps
            font = FT2Font(path)
            if font.scalable and font.get_char_index(ord(char)) and "lastresort" not in font.postscript_name.lower():
                font_manager.fontManager.addfont(path)  # Matplotlib's own list may be older than the font
                return font.family_name
    return None


@functools.cache
def _installed_fonts() -> list[str]:
    """The paths of this machine's fonts, plain sans-serif ones first."""

    def order(path: str) -> tuple[bool, bool, str]:
        name = path.lower()
        return any(style in name for style in ("bold", "italic", "oblique", "light", "thin")), "serif" in name, name

    return sorted(font_manager.findSystemFonts(), key=order)
