"""Spark's datetime patterns, such as `yyyy-MM-dd`, as formats for strftime and strptime."""

import re
from collections.abc import Iterator

from reconciler.expressions.quoting import literal
from reconciler.model.errors import BindError

# The directive, and the text that Spark's strict parser takes for it, if we parse it at all.
_LETTERS = {
    "yyyy": ("%Y", r"\d{4}"),
    "yy": ("%y", None),
    "MMMM": ("%B", "[A-Za-z]+"),
    "MMM": ("%b", "[A-Za-z]{3}"),
    "MM": ("%m", r"\d\d"),
    "M": ("%-m", r"\d\d?"),
    "dd": ("%d", r"\d\d"),
    "d": ("%-d", r"\d\d?"),
    "D": ("%-j", None),
    "HH": ("%H", r"(?:[01]\d|2[0-3])"),
    "H": ("%-H", r"(?:[01]?\d|2[0-3])"),
    "hh": ("%I", r"(?:0[1-9]|1[0-2])"),
    "h": ("%-I", r"(?:0?[1-9]|1[0-2])"),
    "mm": ("%M", r"[0-5]\d"),
    "ss": ("%S", r"[0-5]\d"),
    "SSS": ("%g", r"\d{1,3}"),
    "SSSSSS": ("%f", r"\d{1,6}"),
    "a": ("%p", "[AaPp][Mm]"),
    "EEEE": ("%A", None),
    "EEE": ("%a", None),
    "EE": ("%a", None),
    "E": ("%a", None),
}


def write(wall: str, pattern: str) -> str:
    """SQL that formats a zoneless timestamp."""
    return f"strftime({wall}, {literal(''.join(directive for directive, _ in _pieces(pattern)))})"


def read(text: str, pattern: str) -> str:
    """SQL that gives a zoneless timestamp, or NULL for text that is not in the format."""
    pieces = list(_pieces(pattern))
    directives = "".join(directive for directive, _ in pieces)
    shapes = [shape for _, shape in pieces if shape is not None]
    is_half_day = bool(re.search("%-?I", directives))
    if len(shapes) < len(pieces) or "%Y" not in directives or is_half_day != ("%p" in directives):
        raise BindError(
            f"The format '{pattern}' is not supported for reading. "
            "It needs yyyy, takes hh only with a, and takes none of yy, D and E."
        )
    matching = f"regexp_extract({text}, {literal('^' + ''.join(shapes) + '$')})"
    return f"try_strptime({matching}, {literal(directives)})"


def _pieces(pattern: str) -> Iterator[tuple[str, str | None]]:
    if not pattern:
        raise BindError("The datetime format is empty.")
    for match in re.finditer(r"([A-Za-z])\1*|'([^']+)'(?!')|.", pattern, re.DOTALL):
        token = match[0]
        if token in _LETTERS:
            yield _LETTERS[token]
        elif match[1] or token in "'[]{}#":
            known = ", ".join(_LETTERS)
            raise BindError(f"'{token}' in the format '{pattern}' is not supported. Use {known}.")
        else:
            text = match[2] or token
            yield text.replace("%", "%%"), re.escape(text)
