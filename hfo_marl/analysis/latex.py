"""Tables for LaTeX. They need no package, and a user's text in them stays text."""

import re
import string
import unicodedata
from collections.abc import Sequence

_LONGEST_HEADING = 10
_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau
    upsilon varphi chi psi omega"""
_IN_MATH = {
    **{chr(ord("α") + place): name for place, name in enumerate(_GREEK.split()) if name != "o"},  # noqa: RUF001
    **dict(
        zip(
            "ΓΔΘΛΞΠΣΦΨΩ", ["Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"], strict=True
        )
    ),
    **dict(zip("×±≤≥≈→∞ϵ", ["times", "pm", "leq", "geq", "approx", "rightarrow", "infty", "epsilon"], strict=True)),  # noqa: RUF001
}
_SPECIAL = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: rf"\ensuremath{{\{name}}}" for char, name in _IN_MATH.items()},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
# What pdfLaTeX has in its default fonts: these, and these accents on plain letters.
_KNOWN = "ßæÆøØœŒłŁ–—‘’“”…"  # noqa: RUF001
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def foreign_characters(text: str) -> str:
    """The characters of a text that pdfLaTeX lacks, such as Chinese ones."""
    characters = dict.fromkeys(unicodedata.normalize("NFC", text))
    return "".join(char for char in characters if _escaped_character(char).startswith(r"\ifdefined"))


def _escaped_character(char: str) -> str:
    if char in _SPECIAL:
        return _SPECIAL[char]
    if " " <= char <= "~" or char in _KNOWN:
        return char
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter in string.ascii_letters and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    number = f"(U+{ord(char):04X})"
    # XeLaTeX and LuaLaTeX take any character, and pdfLaTeX would stop at it.
    return rf"\ifdefined\Umathcode {char}\else {number}\fi{{}}" if char.isprintable() else number


def escaped(text: str) -> str:
    source = "".join(map(_escaped_character, unicodedata.normalize("NFC", text)))
    source = re.sub(r"(?<=-)(?=-)|(?<=[!?`])(?=`)|(?<=')(?=')", "{}", source)  # these pairs would become ligatures
    # The row's end before it would read a leading [ or *.
    return "{}" + source if source.lstrip().startswith(("[", "*")) else source


def _heading(text: str) -> str:
    """A column's heading. A long one takes two lines, so that the table fits a page."""
    split = text.find(", ") + 1 or text.rfind(" ")
    if split < 1 or len(text) <= _LONGEST_HEADING:
        return escaped(text)
    return rf"\shortstack[r]{{\strut {escaped(text[:split])}\\{escaped(text[split + 1 :])}}}"


def _number(text: str) -> str:
    return re.sub(r"(?<![\w}])-(?=\d)", "$-$", escaped(text))  # a minus, not a hyphen


def tabular(lines: Sequence[Sequence[str]], text_columns: int, note: str) -> str:
    """A table whose first line is the header. The first `text_columns` are set left, and `note` becomes a comment."""
    cells = ([*map(escaped, line[:text_columns]), *map(_number, line[text_columns:])] for line in lines[1:])
    header, *rows = (" & ".join(line) + r" \\" for line in (map(_heading, lines[0]), *cells))
    layout = "l" * text_columns + "r" * (len(lines[0]) - text_columns)
    body = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join([f"% {escaped(note)}", *body]) + "\n"
