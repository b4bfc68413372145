"""Values that remember the file and line that they were written on."""

from dataclasses import dataclass
from typing import Any

from reconciler.model.problems import FieldPath, Problem, ProblemLevel, format_field

Place = tuple[str, int]


class PlacedDict(dict[str, Any]):
    __slots__ = ("places",)

    def __init__(self) -> None:
        self.places: dict[str, Place] = {}

    def copy(self) -> "PlacedDict":
        twin = PlacedDict()
        twin.update(self)
        twin.places = self.places.copy()
        return twin

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place


class PlacedList(list[Any]):
    __slots__ = ("places",)

    def __init__(self) -> None:
        self.places: list[Place] = []

    def copy(self) -> "PlacedList":
        twin = PlacedList()
        twin.extend(self)
        twin.places = self.places.copy()
        return twin

    def add(self, value: Any, place: Place) -> None:
        self.append(value)
        self.places.append(place)


@dataclass(frozen=True)
class Origin:
    """Where something was declared. Its fields may come from other files, such as defaults."""

    file: str
    line: int
    path: FieldPath
    """From the top of the document, such as `("monitors", "orders")`."""
    value: Any
    fed_by: frozenset[str] = frozenset()
    """The files whose defaults, targets, variables or rule sets went into it."""
    is_contested: bool = False
    """Whether its name is declared a second time."""

    def place_of(self, field: FieldPath) -> Place:
        """Where a field was written or, if it was not, the nearest thing that holds it."""
        place, value = (self.file, self.line), self.value
        for step in field:
            if holds(value, step):
                place, value = value.places[step], value[step]
            elif step != 0:  # A single value may stand for a list of one.
                break
        return place

    def problem(
        self, message: str, field: FieldPath = (), severity: ProblemLevel = ProblemLevel.ERROR
    ) -> Problem:
        file, line = self.place_of(field)
        return Problem(message, file, line, format_field((*self.path, *field)) or None, severity)


def holds(value: Any, step: str | int) -> bool:
    """Whether `value[step]` is an entry of a mapping or an item of a list."""
    if isinstance(value, list):
        return isinstance(step, int) and step < len(value)
    return isinstance(value, dict) and step in value
