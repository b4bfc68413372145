"""Metrics that users define in Spark SQL."""

import json
import re

from pydantic import Field, field_validator

from reconciler.model.base import LenientEnum, Spec, Text, Texts

WHOLE_TABLE = ":table"


class MetricType(LenientEnum):
    AGGREGATE = "aggregate"
    DERIVED = "derived"
    DRIFT = "drift"

    @classmethod
    def prefixes(cls) -> tuple[str, ...]:
        return ("data_profiling_custom_metric_type_", "custom_metric_type_")


class CustomMetric(Spec):
    """A further column in the profile table or, for a drift metric, in the drift table."""

    name: Text = Field(description="The name of the new column.")
    type: MetricType = Field(
        description="aggregate reads rows, derived reads other metrics, drift compares two windows."
    )
    input_columns: Texts = Field(
        description="The columns to compute it for, or ':table' for one value over the whole row."
    )
    definition: Text = Field(
        description="One Spark SQL expression. It may use {{input_column}}, {{prediction_col}}, "
        "{{label_col}}, {{current_df}} and {{base_df}}."
    )
    output_data_type: Text = Field(
        description="A Spark type such as double, or a Spark StructField as JSON."
    )

    @field_validator("name")
    @classmethod
    def _fits_a_delta_column(cls, name: str) -> str:
        if not re.fullmatch(r"\w{1,128}", name):
            raise ValueError(f"'{name}' cannot name a column. Use letters, digits and '_'.")
        return name

    @field_validator("input_columns")
    @classmethod
    def _not_empty(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if not columns:
            raise ValueError(f"Name at least one column, or '{WHOLE_TABLE}'.")
        return columns

    @field_validator("output_data_type", mode="before")
    @classmethod
    def _json_left_unquoted(cls, value: object) -> object:
        return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value
