"""The sizes of the windows that a time series is cut into."""

import re
from dataclasses import dataclass
from functools import lru_cache, total_ordering
from typing import Any, Literal

from pydantic_core import core_schema

from reconciler.model.durations import unit_of

TimeUnit = Literal["minute", "hour", "day", "week", "month", "year"]

MAX_WEEKS = 52

# Months and years get a nominal length, which only serves to order and to recognise them.
_MINUTES = {"minute": 1, "hour": 60, "day": 1_440, "week": 10_080, "month": 43_801, "year": 525_612}
_ADVERBS = {"hourly": "h", "daily": "d", "weekly": "w", "monthly": "mo", "yearly": "y"}
_FORM = re.compile(r"(?:AGGREGATION_GRANULARITY_)?([0-9]{1,6})?[\s_-]*([a-z]+)", re.IGNORECASE)
_CHOICES = "5 minutes, 30 minutes, 1 hour, 1 day, 1 to 52 weeks, 1 month or 1 year"


@total_ordering
@dataclass(frozen=True)
class Granularity:
    """Ordered from fine to coarse."""

    count: int
    unit: TimeUnit

    def __str__(self) -> str:
        return f"{self.count} {self.unit}{'s' * (self.count != 1)}"

    def __lt__(self, other: "Granularity") -> bool:
        return self._minutes < other._minutes

    @property
    def _minutes(self) -> int:
        return self.count * _MINUTES[self.unit]

    @staticmethod
    @lru_cache(maxsize=256)
    def parse(text: str) -> "Granularity":
        """Reads `1 day`, `1d`, `daily` or `24 hours`. Raises ValueError for the user."""
        if match := _FORM.fullmatch(text.strip()):
            unit = unit_of(_ADVERBS.get(match[2].lower(), match[2]))
            if found := _SUPPORTED.get(int(match[1] or 1) * _MINUTES.get(unit, 0)):
                return found
        raise ValueError(f"'{text}' is not a granularity. Use {_CHOICES}.")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: cls.parse(str(value)), serialization=core_schema.to_string_ser_schema()
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": "string", "examples": ["1 hour", "1 day", "1 week", "1 month"]}


_SUPPORTED = {
    granularity._minutes: granularity
    for granularity in (
        Granularity(5, "minute"),
        Granularity(30, "minute"),
        Granularity(1, "hour"),
        Granularity(1, "day"),
        *(Granularity(weeks, "week") for weeks in range(1, MAX_WEEKS + 1)),
        Granularity(1, "month"),
        Granularity(1, "year"),
    )
}
