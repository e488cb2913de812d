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
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: rf"\ensuremath{{\{name}}}" for sign, name in _IN_MATH.items()},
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


def foreign_signs(text: str) -> str:
    """Those that pdfLaTeX lacks, such as Chinese ones."""
    signs = dict.fromkeys(unicodedata.normalize("NFC", text))
    return "".join(sign for sign in signs if _escaped_sign(sign).startswith(r"\ifdefined"))


def _escaped_sign(sign: str) -> str:
    if sign in _SPECIAL:
        return _SPECIAL[sign]
    if " " <= sign <= "~" or sign in _KNOWN:
        return sign
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter in string.ascii_letters and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    number = f"(U+{ord(sign):04X})"
    # XeLaTeX and LuaLaTeX take any sign, and pdfLaTeX would stop at it.
    return rf"\ifdefined\Umathcode {sign}\else {number}\fi{{}}" if sign.isprintable() else number


def escaped(text: str) -> str:
    signs = "".join(map(_escaped_sign, unicodedata.normalize("NFC", text)))
    signs = re.sub(r"(?<=-)(?=-)|(?<=[!?`])(?=`)|(?<=')(?=')", "{}", signs)  # these pairs would merge into one sign
    return "{}" + signs if signs.lstrip().startswith(("[", "*")) else signs  # the row's end before it would read these


def _heading(text: str) -> str:
    """A long one takes two lines, so that the table fits a page."""
    split = text.find(", ") + 1 or text.rfind(" ")
    if split < 1 or len(text) <= _LONGEST_HEADING:
        return escaped(text)
    return rf"\shortstack[r]{{\strut {escaped(text[:split])}\\{escaped(text[split + 1 :])}}}"


def _figure(text: str) -> str:
    return re.sub(r"(?<![\w}])-(?=\d)", "$-$", escaped(text))  # a minus, not a hyphen


def tabular(lines: Sequence[Sequence[str]], text_columns: int, note: str) -> str:
    """The first line is the header. The first `text_columns` are set left, and `note` becomes a comment."""
    cells = ([*map(escaped, line[:text_columns]), *map(_figure, line[text_columns:])] for line in lines[1:])
    header, *rows = (" & ".join(line) + r" \\" for line in (map(_heading, lines[0]), *cells))
    layout = "l" * text_columns + "r" * (len(lines[0]) - text_columns)
    body = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join([f"% {escaped(note)}", *body]) + "\n"
