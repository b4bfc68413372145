"""The parts of a rule that say how its value is judged, and the statuses that come of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from reconciler.model.base import Many, Spec
from reconciler.model.conditions import (
    Condition,
    ConditionField,
    Limit,
    LimitField,
    Unit,
    written_as_text,
)
from reconciler.model.durations import format_duration, parse_duration

MAX_REACH = timedelta(days=400)
MAX_AVERAGE_DAYS = 90
MAX_BASELINES = 10

_AVERAGE = re.compile(r"(?:(?:average|avg)(?: of)? (.+)|(.+) (?:average|avg))")


class Status(StrEnum):
    PASS = "pass"
    ORANGE = "orange"
    RED = "red"
    NO_DATA = "no_data"
    NO_BASELINE = "no_baseline"
    PENDING = "pending"
    ERROR = "error"


def _word(given: object) -> object:
    return re.sub(r"[ -]", "_", given.strip().lower()) if isinstance(given, str) else given


ANY_CASE = BeforeValidator(_word)

Direction = Annotated[Literal["up", "down", "both"], ANY_CASE]


@dataclass(frozen=True)
class Baseline:
    """Which earlier value a change is measured from."""

    kind: Literal["ago", "average", "previous run", "first of month"]
    span: timedelta = timedelta(0)

    @classmethod
    def parse(cls, text: str) -> "Baseline":
        words = " ".join(re.sub(r"(?<=\w)[-_](?=\w)", " ", text.lower()).split())
        if words in ("previous", "previous run", "previous window", "previous commit"):
            return cls("previous run")
        if words == "first of month":
            return cls("first of month")
        average = _AVERAGE.fullmatch(words)
        length = average[1] or average[2] if average else words.removesuffix(" ago")
        try:
            span = parse_duration(length)
        except ValueError:
            raise ValueError(
                f"'{text}' is not a baseline. Write '1 day', '7 day average', 'previous run' or "
                "'first of month'."
            ) from None
        if not timedelta(0) < span <= MAX_REACH:
            raise ValueError(f"A baseline lies in the past, at most {MAX_REACH.days} days back.")
        if average and (span % timedelta(days=1) or span.days > MAX_AVERAGE_DAYS):
            raise ValueError(f"An average is over whole days, at most {MAX_AVERAGE_DAYS}.")
        return cls("average" if average else "ago", span)

    def __str__(self) -> str:
        if self.kind == "average":
            return f"{self.span.days} day average"
        return f"{format_duration(self.span)} ago" if self.kind == "ago" else self.kind


BaselineField = Annotated[
    Baseline, *written_as_text(Baseline, Baseline.parse, "1 day", "7 day average", "previous run")
]


class Thresholds(Spec):
    """Conditions under which the value is bad."""

    orange: ConditionField | None = Field(None, description="Orange when this holds.")
    red: ConditionField | None = Field(None, description="Red when this holds.")

    @field_validator("orange", "red", mode="wrap")
    @classmethod
    def _says_which_side(
        cls, given: object, parse: Callable[[object], Condition | None]
    ) -> Condition | None:
        """`red: 5%` would be red at exactly 5%, and pass all that is worse."""
        condition = parse(given)
        is_bare = condition and condition.operator == "=" and "=" not in str(given)
        if condition and is_bare and (limit := condition.limits[0]).amount:
            raise ValueError(f"Say which values are bad: '> {limit}', '< {limit}' or '= {limit}'.")
        return condition

    @model_validator(mode="after")
    def _has_a_level(self) -> Self:
        if self.orange is None and self.red is None:
            raise ValueError("Give 'orange', 'red' or both.")
        return self

    @property
    def red_hides_orange(self) -> bool:
        """Whether every value that is orange is red too. A share of rows is not a number yet."""
        if self.orange is None or self.red is None:
            return False
        limits = [*self.orange.limits, *self.red.limits]
        if len({limit.unit is Unit.PERCENT for limit in limits if limit.amount}) > 1:
            return False
        # Neither condition changes between two neighbouring limits.
        edges = sorted(limit.amount for limit in limits)
        values = [edges[0] - 1, *edges, *((a + b) / 2 for a, b in pairwise(edges)), edges[-1] + 1]
        return all(self.red.holds(value) for value in values if self.orange.holds(value))


class Change(Spec):
    """How far the value may move from earlier values."""

    against: Many[BaselineField] = Field(
        (Baseline("previous run"),),
        description="One or more of '1 day', '7 day average', 'previous run', 'first of month'.",
    )
    direction: Direction = Field("both", description="The moves that count.")
    orange: LimitField | None = Field(
        None, description="Orange beyond this: a percentage of the baseline, or an amount."
    )
    red: LimitField | None = Field(None, description="Red beyond this.")

    @model_validator(mode="after")
    def _levels_make_sense(self) -> Self:
        if not 1 <= len(self.against) <= MAX_BASELINES:
            raise ValueError(f"'against' takes 1 to {MAX_BASELINES} baselines.")
        limits = [limit for limit in (self.orange, self.red) if limit]
        if not limits:
            raise ValueError("Give 'orange', 'red' or both, such as red: 50%.")
        if any(limit.amount < 0 for limit in limits):
            raise ValueError("A limit is never negative. For drops alone, say direction: down.")
        if limits[0].unit is limits[-1].unit and limits[0].amount > limits[-1].amount:
            raise ValueError("The orange limit is above the red one, so it would never apply.")
        return self


class Anomaly(Spec):
    """A band learnt from earlier values."""

    strategy: Annotated[Literal["seasonal", "zscore", "rate_of_change"], ANY_CASE] = Field(
        "seasonal",
        description="Forecast with Holt-Winters, with the recent mean, or from the last value.",
    )
    deviations: float = Field(
        4, gt=0, le=1000, description="Red beyond this many standard deviations."
    )
    orange_deviations: float | None = Field(
        None, gt=0, le=1000, description="Orange beyond this many standard deviations."
    )
    min_deviation: LimitField = Field(
        Limit.parse("10%"),
        description="Smaller departures pass: a percentage of the forecast, or an amount.",
    )
    direction: Direction = Field("both", description="The departures that count.")
    min_history: int = Field(7, ge=3, le=500, description="Earlier values needed for a verdict.")

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: object) -> object:
        fields = {"strategy": given} if isinstance(given, str) else given
        if not isinstance(fields, dict):
            return given
        synonym = {"z_score": "zscore", "holt_winters": "seasonal"}.get(
            str(_word(fields.get("strategy")))
        )
        return {**fields, "strategy": synonym} if synonym else fields

    @model_serializer(mode="wrap")
    def _with_strategy(self, dump: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Without its defaults, a seasonal anomaly would be shown as `{}`."""
        return {"strategy": self.strategy, **dump(self)}

    @model_validator(mode="after")
    def _levels_make_sense(self) -> Self:
        if self.min_deviation.amount < 0:
            raise ValueError("min_deviation is never negative.")
        if self.orange_deviations and self.orange_deviations > self.deviations:
            raise ValueError("orange_deviations is above deviations, so it would never apply.")
        return self
