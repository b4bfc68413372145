"""One declaration on its way to becoming a spec, gathering its problems as it goes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from reconciler.loader.explaining import explain, fields_at
from reconciler.loader.variables import Variables
from reconciler.model.base import Spec
from reconciler.model.origins import Origin, PlacedDict
from reconciler.model.problems import FieldPath, Problem, ProblemLevel

S = TypeVar("S", bound=Spec)

ANY_KEY = "*"


class Draft:
    def __init__(self, origin: Origin, problems: list[Problem]) -> None:
        self.value = origin.value
        self.fed_by = set(origin.fed_by)
        #: False once it is faulty, or depends on something that is.
        self.is_sound = not origin.is_contested
        self._defaults: Origin | None = None
        self._nested = False
        self._declared = origin
        self._problems = problems
        self._unfilled: list[FieldPath] = []

    @property
    def origin(self) -> Origin:
        return replace(self._declared, value=self.value, fed_by=frozenset(self.fed_by))

    def nest(self, key: str) -> None:
        """Treat the value as one field of a mapping. Problems leave it out of their path."""
        mapping = PlacedDict()
        mapping.put(key, self.value, (self._declared.file, self._declared.line))
        self.value, self._nested = mapping, True

    def inherit(self, defaults: Origin, merged: PlacedDict) -> None:
        """A fault in an inherited field is then reported in the defaults, and so only once."""
        self.value, self._defaults = merged, defaults
        self.is_sound &= not defaults.is_contested
        self.depend_on(defaults)

    def depend_on(self, other: Origin) -> None:
        self.fed_by.update(other.fed_by, (other.file,))

    def refuse(self, message: str, field: FieldPath = ()) -> None:
        self.is_sound = False
        if not any(field[: len(unfilled)] == unfilled for unfilled in self._unfilled):
            self._report(message, field, ProblemLevel.ERROR)

    def warn(self, message: str, field: FieldPath) -> None:
        self._report(message, field, ProblemLevel.WARNING)

    def fill(self, variables: Variables, optional: Iterable[str] = ()) -> list[str]:
        """Fill in variables. Returns the optional fields that could not be, and were dropped."""
        filled = variables.fill(self.origin)
        self.value = filled.value
        self.fed_by |= filled.files
        dropped = [name for name in optional if filled.failures.pop((name,), None)]
        for name in dropped:
            del self.value[name]
        for field, message in filled.failures.items():
            self.refuse(message, field)
        self._unfilled += filled.failures
        return dropped

    def validate(self, model: type[S], is_whole: bool = True, **replacements: Any) -> S | None:
        """A field that is null counts as left out, which is how an override removes one.

        Unless the value `is_whole`, only its fields are judged, and not how they fit together.
        """
        value = {} if self.value is None else self.value
        if isinstance(value, dict):
            value = _without_nulls(value, model, ()) | replacements
        try:
            return model.model_validate(value)
        except ValidationError as error:
            for field, message in explain(error, model, value):
                if field or is_whole:
                    self.refuse(message, field)
            return None

    def texts(self, *pattern: str) -> list[tuple[FieldPath, str]]:
        """The text under a path of keys, through any lists, whether or not the rest is valid."""
        found: list[tuple[FieldPath, str]] = []
        _find_texts(self.value, pattern, (), found)
        return found

    def _report(self, message: str, field: FieldPath, severity: ProblemLevel) -> None:
        origin = self.origin
        if self._nested and field:
            origin, field = replace(origin, value=self.value[field[0]]), field[1:]
        elif self._defaults and field and field[0] in self._defaults.value:
            is_inherited = origin.place_of(field) is self._defaults.place_of(field)
            origin = self._defaults if is_inherited else origin
        self._problems.append(origin.problem(message, field, severity))


def as_one(section: str, entries: dict[str, Origin]) -> Origin | None:
    """A section whose entries are the fields of one thing, though they may be in several files."""
    if not entries:
        return None
    fields = PlacedDict()
    for name, origin in entries.items():
        fields.put(name, origin.value, (origin.file, origin.line))
    first = next(iter(entries.values()))
    files = frozenset(file for one in entries.values() for file in (one.file, *one.fed_by))
    is_contested = any(origin.is_contested for origin in entries.values())
    return Origin(first.file, first.line, (section,), fields, files, is_contested)


def _without_nulls(fields: dict[str, Any], model: type[Spec], path: FieldPath) -> dict[str, Any]:
    """Goes as deep as overrides merge. An unknown key stays, to be reported."""
    return {
        key: _without_nulls(value, model, (key,)) if isinstance(value, dict) and not path else value
        for key, value in fields.items()
        if value is not None or key not in fields_at(model, path)
    }


def _find_texts(
    value: Any, pattern: tuple[str, ...], path: FieldPath, found: list[tuple[FieldPath, str]]
) -> None:
    if isinstance(value, list):
        for index, item in enumerate(value):
            _find_texts(item, pattern, (*path, index), found)
    elif not pattern:
        if isinstance(value, str) and value.strip():
            found.append((path, value.strip()))
    elif isinstance(value, dict):
        for key in value if pattern[0] == ANY_KEY else pattern[:1]:
            if key in value:
                _find_texts(value[key], pattern[1:], (*path, key), found)
