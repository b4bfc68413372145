"""The three kinds of profile, and the choice of columns."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import Field, PlainSerializer, PlainValidator, field_validator, model_validator

from reconciler.model.base import LenientEnum, Many, Spec, Text, Texts
from reconciler.model.durations import Duration, format_duration, to_duration
from reconciler.model.granularity import Granularity


def _to_lookback(value: object) -> timedelta | None:
    if value is None or str(value).strip().lower() == "all":
        return None
    return to_duration(value)


def _format_lookback(lookback: timedelta | None) -> str:
    return "all" if lookback is None else format_duration(lookback)


Lookback = Annotated[
    timedelta | None,
    PlainValidator(_to_lookback, json_schema_input_type=str),
    PlainSerializer(_format_lookback, when_used="json"),
]


class Snapshot(Spec):
    """Profiles the whole table as it is at each refresh."""


class TimeSeries(Spec):
    """Profiles each window of time."""

    timestamp_col: Text = Field(
        description="The column that puts a row in a window: a timestamp, date, string or epoch."
    )
    granularities: Many[Granularity] = Field(
        description="Window sizes: 5 minutes, 30 minutes, 1 hour, 1 day, N weeks, 1 month, 1 year."
    )
    lookback: Lookback = Field(
        default=timedelta(days=30),
        description="How far before the monitor's creation the first refresh starts, or 'all'.",
    )
    judge_after: Duration = Field(
        default=timedelta(minutes=10),
        description="How long after its end a window counts as finished, for window rules.",
    )

    @field_validator("granularities")
    @classmethod
    def _from_fine_to_coarse(cls, given: tuple[Granularity, ...]) -> tuple[Granularity, ...]:
        if not given:
            raise ValueError("Name at least one granularity, such as '1 day'.")
        return tuple(sorted(set(given)))


class ProblemType(LenientEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"

    @classmethod
    def prefixes(cls) -> tuple[str, ...]:
        return ("inference_problem_type_", "problem_type_")


class InferenceLog(TimeSeries):
    """Profiles each window of time for each model, and measures the models' quality."""

    problem_type: ProblemType = Field(description="What the model predicts: a class or a number.")
    prediction_col: Text = Field(description="The column with the model's prediction.")
    model_id_col: Text = Field(description="The column that tells models or versions apart.")
    label_col: Text | None = Field(
        default=None, description="The column with the true value. It may be filled in later."
    )
    prediction_proba_col: Text | None = Field(
        default=None,
        description="A map from class to probability, or one probability for two classes.",
    )

    @model_validator(mode="after")
    def _probabilities_need_classes(self) -> Self:
        if self.prediction_proba_col and self.problem_type is ProblemType.REGRESSION:
            raise ValueError("prediction_proba_col is for classification, not regression.")
        return self


class ColumnSelection(Spec):
    """Which columns are profiled. The values of the others reach no output."""

    include: Texts = Field(default=(), description="Only these columns. Default: all.")
    exclude: Texts = Field(default=(), description="Never these columns.")

    @field_validator("include", "exclude")
    @classmethod
    def _in_any_order(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(names, key=str.casefold))
