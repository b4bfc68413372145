"""Java's regular expressions, which Spark uses, rewritten for RE2, which DuckDB uses."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.model.errors import BindError

_LINE_ENDS = r"\n\r\x{85}\x{2028}\x{2029}"
_SPACES = r" \t\n\x0B\f\r"
_NOT_SPACES = r"\x00-\x08\x0E-\x1F!-\x{10FFFF}"
_POSIX_CLASSES = {
    "Alpha": "a-zA-Z",
    "Alnum": "a-zA-Z0-9",
    "Digit": "0-9",
    "Lower": "a-z",
    "Upper": "A-Z",
    "XDigit": "0-9a-fA-F",
    "ASCII": r"\x00-\x7F",
    "Punct": r"!-/:-@\[-`{-~",
    "Space": _SPACES,
}
_TOKEN = re.compile(
    r"\\[pP]\{\w+\}|\\u[0-9a-fA-F]{4}|\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?|&&|\(\?<\w+>|\(\?[\w-]*.|.",
    re.DOTALL,
)


@dataclass(frozen=True)
class Pattern:
    text: str
    groups: tuple[int, ...]
    """RE2's number for each of Java's groups, from 0."""
    line_ends: tuple[int, ...]
    """Groups that were added: Java's `$` also matches before a last line break, RE2's does not."""
    can_match_nothing: bool


def translate(java: str) -> Pattern:
    pieces: list[str] = []
    groups, line_ends = [0], list[int]()
    in_class = False
    dot_matches_all = bool(re.match(r"\(\?i?si?\)", java))
    for token in _TOKEN.findall(java):
        if token[0] == "\\":
            piece = _escape(token, in_class)
        elif in_class:
            piece = None if token[0] == "[" or token == "&&" else token
            in_class = not token.endswith("]")
        elif token[0] == "[":
            piece, in_class = token, True
        elif token == "(" or re.fullmatch(r"\(\?<\w+>", token):
            piece = "("
            groups.append(len(groups) + len(line_ends))
        elif token[0] == "(":
            is_leading_flag = not pieces and re.fullmatch(r"\(\?(s|is|si)\)", token)
            piece = token if token in ("(?:", "(?i)", "(?i:") or is_leading_flag else None
        elif token == "$":
            piece = rf"(\r\n|[{_LINE_ENDS}])?$"
            line_ends.append(len(groups) + len(line_ends))
        else:
            piece = f"[^{_LINE_ENDS}]" if token == "." and not dot_matches_all else token
        if piece is None:
            raise BindError(f"'{token}' is not supported in the regular expression '{java}'.")
        pieces.append(piece)
    if re.search(r"\(\?s?i", java) and not java.isascii():
        raise BindError(f"Spark's (?i) ignores the case of ASCII letters only: '{java}'.")
    text = "".join(pieces)
    return Pattern(text, tuple(groups), tuple(line_ends), _matches_empty_string(text, java))


def replacement(java: str, pattern: Pattern) -> str:
    """Java names a group `$1`, RE2 `\\1`."""

    def group(number: int) -> str:
        if number > 9:
            raise BindError("A replacement can use only the first few groups of its pattern.")
        return f"\\{number}"

    def rewrite(match: re.Match[str]) -> str:
        escaped, number = match.groups()
        if escaped:
            return "\\\\" if escaped == "\\" else escaped
        if not number or int(number) >= len(pattern.groups):
            raise BindError(f"'{match[0]}' in the replacement '{java}' names no group.")
        return group(group_number(int(number), pattern))

    rewritten = re.sub(r"\\(.)|\$(\d)|[$\\]", rewrite, java, flags=re.DOTALL)
    return rewritten + "".join(map(group, pattern.line_ends))


def group_number(java: int, pattern: Pattern) -> int:
    if not 0 <= java < len(pattern.groups):
        raise BindError(f"The regular expression has no group {java}.")
    if java == 0 and pattern.line_ends:
        raise BindError("Group 0 of a pattern with $ is not supported. Use a group in parentheses.")
    return pattern.groups[java]


def _escape(token: str, in_class: bool) -> str | None:
    letter = token[1:2]
    members = _SPACES if letter in ("s", "S") else _POSIX_CLASSES.get(token[3:-1])
    if members and letter in "sSpP":
        if not in_class:
            return f"[{'' if letter.islower() else '^'}{members}]"
        return members if letter.islower() else _NOT_SPACES if letter == "S" else None
    if letter in ("b", "B"):
        raise BindError(
            f"Java's releases differ on which letters {token} counts. "
            r"Write (^|\W) before a word and (\W|$) after it."
        )
    if letter == "u" and len(token) > 2:
        return rf"\x{{{token[2:]}}}"
    if not letter.isalnum() or letter in "dDwWAztnrfxpPQ":
        return token
    return None


def _matches_empty_string(text: str, java: str) -> bool:
    """Arrow uses RE2 too, so this also finds what DuckDB could not compile."""
    try:
        return bool(pc.match_substring_regex([""], text)[0].as_py())
    except pa.ArrowInvalid as error:
        reason = str(error).removeprefix("Invalid regular expression: ").partition(":")[0]
        raise BindError(f"The regular expression '{java}' is not supported: {reason}.") from None
