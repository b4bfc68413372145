"""What a profile has seen of a table, as far as it bears on the rules to suggest."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

ValueKind = Literal["integer", "number", "text", "time", "other"]
#: What a column's name suggests. Identifiers and parts of a date are no quantities.
Role = Literal["identifier", "calendar", "email"]


@dataclass(frozen=True)
class Seen:
    """One column on one day or, where there are no days, in the whole table."""

    day: datetime
    count: int
    nulls: int
    not_finite: int = 0
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    #: The 99.9th percentile. Taken only of a whole table.
    usual_high: float | None = None
    lengths: tuple[float | None, float | None] = (None, None)
    #: How often each value occurs. None if there are too many to list.
    values: dict[str, int] | None = None


@dataclass(frozen=True)
class ColumnSurvey:
    """The values of a `private` column must appear in no rule and no evidence."""

    name: str
    kind: ValueKind
    role: Role | None
    private: bool
    #: Oldest first, for each day that has rows.
    seen: list[Seen]

    @property
    def filled(self) -> list[Seen]:
        return [each for each in self.seen if each.count]

    @property
    def count(self) -> int:
        return sum(each.count for each in self.seen)

    @property
    def nulls(self) -> int:
        return sum(each.nulls for each in self.seen)


@dataclass(frozen=True)
class Survey:
    #: Each column's Spark type.
    types: dict[str, str]
    columns: list[ColumnSurvey]
    #: None if the table was profiled as a whole.
    time_column: str | None
    #: The rows of each day from the first to the last, empty ones too.
    days: dict[datetime, int]
    #: Whether the monitor has daily windows for rules to judge.
    has_daily_windows: bool
