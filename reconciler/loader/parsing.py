"""YAML and JSON to dicts, lists and text, each value with its line.

Built on libyaml's events, because PyYAML's own loaders forget lines, let the last of two equal
keys win, and turn `no`, `010` and `12:30` into something else. Here a scalar is text or None.
"""

import re
from typing import Any

import yaml
from yaml._yaml import CParser
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)
from yaml.reader import ReaderError

from reconciler.model.origins import Place, PlacedDict, PlacedList
from reconciler.model.problems import Problem

MAX_DEPTH = 32
MAX_TEXT = 100_000
MAX_VALUES = 1_000_000
CHARACTERS_A_VALUE = 64
"""Long text counts as several values, or a few aliases of it could fill the memory."""
MAX_DUPLICATES_SHOWN = 50

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|map|seq|merge)")
_JSON_ESCAPE = re.compile(rb"\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)
_TOO_DEEP = f"This is nested past the limit of {MAX_DEPTH} levels."
_QUOTE_IT = "Put the value in quotes."
_HINTS = (
    (r"^(<{7}|={7}|>{7})", "This looks like an unresolved merge conflict."),
    (r"^```", "Remove the Markdown code fence."),
    (r"^\s*//", "Comments start with #, not //."),
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"[\u00a0\u201c\u201d\u2018\u2019]", "There is a curly quote or a no-break space here."),
    (r"[{\[][^\"']*\$[{\[]", f"Inside {{ }} or [ ], ${{ and $[ end a value. {_QUOTE_IT}"),
    (r"(:|-) +([>|].*\w|[*%@`]|\{\{)", f"YAML reads its first character as syntax. {_QUOTE_IT}"),
    (r": +\".*\\", "Within double quotes a backslash is an escape. Use single quotes."),
    (r"^[\s-]*\w+: +[^\s\"'{\[][^#]*: ", f"A colon and a space start a mapping. {_QUOTE_IT}"),
    (r"^[\s-]*\w+: +('[^']*'|\"[^\"]*\") +[^\s#]", "Quotes must enclose the whole value."),
)


class _RefusedError(Exception):
    def __init__(self, message: str, event: Any) -> None:
        super().__init__(message)
        self.line: int = event.start_mark.line + 1


def parse(content: bytes, file: str) -> tuple[PlacedList, list[Problem]]:
    """The documents of a file, and its problems. Only duplicate keys leave the documents usable."""
    if file.lower().endswith(".json"):
        content = _JSON_ESCAPE.sub(_join_surrogates, content)
    builder = _Builder(content, file)
    try:
        return builder.documents(), builder.duplicates
    except _RefusedError as error:
        problem = Problem(str(error), file, error.line)
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        problem = Problem(f"This is not UTF-8 text ({error.reason}). Save it as UTF-8.", file, line)
    except yaml.MarkedYAMLError as error:
        problem = _syntax_problem(error, content, file)
    return PlacedList(), [*builder.duplicates, problem]


class _Builder:
    def __init__(self, content: bytes, file: str) -> None:
        self.duplicates: list[Problem] = []
        self._next: Any = CParser(content).get_event
        self._file = file
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = 0
        self._deepest = 0

    def documents(self) -> PlacedList:
        documents = PlacedList()
        while event := self._next():
            if type(event) is DocumentStartEvent:
                self._anchors.clear()
                event = self._next()
                documents.add(self._node(event, 0), self._place(event))
        return documents

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            raise _RefusedError(
                f"YAML reads a value that starts with ! as a tag. {_QUOTE_IT}", event
            )
        if not event.anchor:
            return self._content(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _content(self, event: Any, depth: int) -> Any:
        if type(event) is ScalarEvent:
            text = event.value
            if len(text) > MAX_TEXT:
                raise _RefusedError(f"This is over the limit of {MAX_TEXT:,} characters.", event)
            self._size += 1 + len(text) // CHARACTERS_A_VALUE
            return None if text in _NULLS and event.implicit[0] else text
        self._grow(1, depth + 1, event)
        if type(event) is MappingStartEvent:
            return self._mapping(depth + 1)
        return self._sequence(depth + 1)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            message = "No finished anchor of this name comes before the alias in this document."
            raise _RefusedError(f"{message} If the * is text, put the value in quotes.", event)
        value, size, height = self._anchors[event.anchor]
        self._grow(size, depth + height, event)
        return value

    def _sequence(self, depth: int) -> PlacedList:
        items = PlacedList()
        while type(event := self._next()) is not SequenceEndEvent:
            items.add(self._node(event, depth), self._place(event))
            if self._size > MAX_VALUES:
                raise _too_many_values(event)
        return items

    def _mapping(self, depth: int) -> PlacedDict:
        mapping = PlacedDict()
        merged: list[PlacedDict] = []
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            value_event = self._next()
            value = self._node(value_event, depth)
            if key == "<<":
                merged += _merge_sources(value, event)
            elif key in mapping:
                self._report_duplicate(key, mapping.places[key], event)
            else:
                # A bare `snapshot:` can only mean `snapshot: {}`, whereas null switches it off.
                is_bare = value is None and key == "snapshot" and _is_blank(value_event)
                mapping.put(key, PlacedDict() if is_bare else value, self._place(event))
            if self._size > MAX_VALUES:
                raise _too_many_values(event)
        for source in merged:
            for key, value in source.items():
                if key not in mapping:
                    mapping.put(key, value, source.places[key])
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is ScalarEvent and not event.anchor and not event.tag:
            return str(event.value)
        key = self._node(event, depth)
        if not isinstance(key, str):
            message = f"A key must be text. Does a value start with {{{{ or [? {_QUOTE_IT}"
            raise _RefusedError(message, event)
        return key

    def _grow(self, size: int, depth: int, event: Any) -> None:
        self._size += size
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise _RefusedError(_TOO_DEEP, event)

    def _report_duplicate(self, key: str, first: Place, event: Any) -> None:
        if len(self.duplicates) < MAX_DUPLICATES_SHOWN:
            message = f"The key '{key}' is already on line {first[1]}."
            self.duplicates.append(Problem(message, *self._place(event)))

    def _place(self, event: Any) -> Place:
        return self._file, event.start_mark.line + 1


def _is_blank(event: Any) -> bool:
    return type(event) is ScalarEvent and not event.value


def _merge_sources(value: Any, event: Any) -> list[PlacedDict]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, PlacedDict) for source in sources):
        raise _RefusedError("'<<' merges a mapping or a list of mappings.", event)
    return sources


def _too_many_values(event: Any) -> _RefusedError:
    message = f"With its aliases written out, this file is over the limit of {MAX_VALUES:,} values."
    return _RefusedError(message, event)


def _join_surrogates(match: re.Match[bytes]) -> bytes:
    """JSON writes an emoji as two escapes, YAML as one."""
    if not match[1]:
        return match[0]
    character = bytes.fromhex((match[1] + match[2]).decode()).decode("utf-16-be")
    return b"\\U%08x" % ord(character)


def _syntax_problem(error: yaml.MarkedYAMLError, content: bytes, file: str) -> Problem:
    """The line itself is never quoted, since it may hold a secret."""
    lines = content.splitlines()
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks]
    message = f"Syntax error: {error.problem}"
    if error.context and numbers[-1] != numbers[0]:
        message += f" {error.context} that starts on line {numbers[-1]}"
    if "nesting depth" in message:  # libyaml reads ahead, and may get there first.
        message = _TOO_DEEP.rstrip(".")
    # The parser often stumbles one line after the cause.
    for number in (*numbers, max(numbers[0] - 1, 1)):
        text = lines[number - 1][:500].decode(errors="replace")
        for pattern, hint in _HINTS:
            if re.search(pattern, text):
                return Problem(f"{message}. {hint}", file, number)
    return Problem(f"{message}.", file, numbers[0])
