"""What is wrong with the specs, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from reconciler.model.errors import ReconcilerError
from reconciler.model.plurals import counted

FieldPath = tuple[str | int, ...]


class ProblemLevel(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True)
class Problem:
    message: str
    file: str | None = None
    """Relative to the specs directory."""
    line: int | None = None
    field: str | None = None
    """Such as `monitors.orders.rules[0].column`."""
    severity: ProblemLevel = ProblemLevel.ERROR

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        text = ": ".join(part for part in (place, self.field, self.message) if part)
        # It quotes the user's text, which must not reach a terminal as control codes.
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class SpecError(ReconcilerError):
    """The specs cannot be used. The message lists every error, one on a line."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        errors = [problem for problem in self.problems if problem.severity is ProblemLevel.ERROR]
        heading = f"The specs have {counted(len(errors), 'error')}:"
        return "\n  ".join([heading, *map(str, errors)])


def format_field(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")
