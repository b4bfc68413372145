"""A monitor's spec. Fields that Databricks also has carry its names."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from reconciler.model.base import Many, Name, Spec, Text, Texts
from reconciler.model.custom_metrics import CustomMetric
from reconciler.model.durations import Duration
from reconciler.model.notifications import Notifications
from reconciler.model.profiles import ColumnSelection, InferenceLog, Snapshot, TimeSeries
from reconciler.model.rules import RuleSpec
from reconciler.model.schedule import Schedule
from reconciler.model.timezones import iana_name, zone

MAX_SLICING_EXPRS = 50
PROFILE_KINDS = ("snapshot", "time_series", "inference_log")

_METRIC_FIELDS = {*PROFILE_KINDS, "timezone", "columns", "slicing_exprs", "custom_metrics"}
# An escape is skipped outside quotes too, or each of many would start a search to the end.
_QUOTED = re.compile(r"""\\['"`\\]|(['"`])(?:\\.|(?!\1)[^\\])*+\1""")


def _unless_built(value: object, validate: Callable[[object], RuleSpec]) -> RuleSpec:
    """Monitors share rules, and pydantic would run a built rule's checks again for each."""
    return value if isinstance(value, RuleSpec) else validate(value)


Rule = Annotated[RuleSpec, WrapValidator(_unless_built)]


class MonitorSpec(Spec):
    """What to measure on one table, when, and whom to tell."""

    table_name: Text = Field(description="catalog.schema.table, a path or a URI.")
    baseline_table_name: Text | None = Field(
        default=None, description="A table to measure drift against, such as the training data."
    )
    output_schema_name: Text | None = Field(
        default=None,
        description="Where the metric tables go: catalog.schema, a path or a URI. "
        "Default: <home>/metrics/<monitor>.",
    )
    output_prefix: Name | None = Field(
        default=None, description="The start of the metric tables' names. Default: the table's."
    )
    owner: Text | None = Field(default=None, description="The person or team to ask.")
    timezone: Annotated[Text, AfterValidator(iana_name)] = Field(
        default="UTC", description="For windows, partitions and timestamps that have no zone."
    )

    snapshot: Snapshot | None = Field(default=None, description="Profile the whole table.")
    time_series: TimeSeries | None = Field(default=None, description="Profile windows of time.")
    inference_log: InferenceLog | None = Field(
        default=None, description="Profile windows of time for each model, with model quality."
    )
    columns: ColumnSelection = Field(
        default=ColumnSelection.model_construct(), description="Which columns are profiled."
    )
    slicing_exprs: Texts = Field(
        default=(), description="Columns or Spark SQL expressions. Each value gets its own metrics."
    )
    custom_metrics: Many[CustomMetric] = Field(
        default=(), description="Further metrics, defined in Spark SQL."
    )

    schedule: Schedule | None = Field(default=None, description="Refresh by the clock.")
    on_commit: bool = Field(
        default_factory=lambda fields: fields.get("schedule") is None,
        description="Refresh when the table changes. Default: true unless there is a schedule.",
    )
    min_interval: Duration | None = Field(
        default=None,
        description="The least time between refreshes that commits trigger. "
        "Default: ten times as long as the last one took.",
    )
    starting_version: int | None = Field(
        default=None, ge=0, lt=2**63, description="The first commit that new_rows rules judge."
    )
    starting_timestamp: datetime | None = Field(
        default=None, description="As starting_version, by time: 2026-01-31 or 2026-01-31T08:00Z."
    )
    timeout: Duration = Field(
        default=timedelta(hours=1), description="A refresh that takes longer fails."
    )
    retries: int = Field(
        default=2, ge=0, le=100, description="How often the daemon retries a failed refresh."
    )
    retry_delay: Duration = Field(
        default=timedelta(minutes=1), description="The wait before the first retry."
    )
    paused: bool = Field(default=False, description="Stops automatic refreshes.")

    prevent_destroy: bool = Field(
        default=False, description="Refuse to delete the monitor until this is applied as false."
    )
    moved_from: Name | None = Field(
        default=None, description="The monitor's former name, for a rename that keeps history."
    )
    assets_dir: Text | None = Field(
        default=None, description="A folder beneath <home>/assets to keep an HTML report in."
    )
    skip_builtin_dashboard: bool = Field(
        default=False, description="Write no report to assets_dir."
    )

    rules: Many[Rule] = Field(default=(), description="What the data must satisfy.")
    notifications: Notifications = Field(
        default=Notifications.model_construct(), description="Who is told about what."
    )

    @property
    def windowed(self) -> TimeSeries | None:
        """The time series or the inference log, which is one too."""
        return self.time_series or self.inference_log

    @property
    def profile(self) -> Snapshot | TimeSeries | None:
        """None for a monitor that only has rules."""
        return self.snapshot or self.windowed

    def metric_settings(self) -> dict[str, Any]:
        """The fields that the stored metrics depend on, apart from where the names lead."""
        settings = self.model_dump(
            mode="json",
            include=_METRIC_FIELDS,
            exclude={kind: {"judge_after"} for kind in PROFILE_KINDS},
        )
        settings["slicing_exprs"].sort()
        settings["custom_metrics"].sort(key=lambda metric: metric["name"])
        return settings

    def metrics_hash(self) -> str:
        """Changes when `metric_settings` do: not for a threshold, a schedule or an owner."""
        text = json.dumps(self.metric_settings(), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @field_validator("slicing_exprs")
    @classmethod
    def _few_enough(cls, expressions: tuple[str, ...]) -> tuple[str, ...]:
        if len(expressions) > MAX_SLICING_EXPRS:
            raise ValueError(f"A monitor has at most {MAX_SLICING_EXPRS} slicing expressions.")
        return expressions

    @field_validator("slicing_exprs")
    @classmethod
    def _not_cut_at_a_comma(cls, expressions: tuple[str, ...]) -> tuple[str, ...]:
        for expression in expressions[:-1]:
            code = _QUOTED.sub("", expression)
            if code.count("(") > code.count(")"):
                raise ValueError(
                    f"'{expression}' lacks a ')'. Inside [ ], a comma ends a value: "
                    "put an expression that has commas in quotes."
                )
        return expressions

    @field_validator("starting_timestamp", mode="before")
    @classmethod
    def _from_iso(cls, value: object) -> object:
        # Pydantic would read 20260131 as seconds since 1970.
        if not isinstance(value, str):
            return value
        try:
            return datetime.fromisoformat(re.sub(" ?UTC$", "Z", value.strip()))
        except ValueError:
            raise ValueError(f"Write '{value}' as 2026-01-31 or 2026-01-31T08:00Z.") from None

    @field_validator("starting_timestamp")
    @classmethod
    def _in_the_monitors_zone(cls, value: datetime | None, info: ValidationInfo) -> datetime | None:
        if value is None or value.tzinfo:
            return value
        return value.replace(tzinfo=zone(info.data.get("timezone", "UTC")))

    @field_validator("timeout")
    @classmethod
    def _leaves_time(cls, timeout: timedelta) -> timedelta:
        if not timeout:
            raise ValueError("No refresh could finish in no time. Write '1 hour', for example.")
        return timeout

    @field_validator("assets_dir")
    @classmethod
    def _stays_beneath_assets(cls, folder: str | None) -> str | None:
        if folder and (".." in re.split(r"[/\\]", folder) or "\0" in folder):
            raise ValueError("This folder is beneath <home>/assets, so it cannot contain '..'.")
        return folder

    @field_validator("rules")
    @classmethod
    def _names_differ(cls, rules: tuple[RuleSpec, ...]) -> tuple[RuleSpec, ...]:
        for name, count in Counter(rule.name for rule in rules).items():
            if count > 1:
                raise ValueError(f"{count} rules are named '{name}'. Give each a name of its own.")
        return rules

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        kinds = [kind for kind in PROFILE_KINDS if getattr(self, kind)]
        if len(kinds) > 1:
            raise ValueError(f"A monitor has one kind of profile, not {' and '.join(kinds)}.")
        if not kinds and not self.rules:
            raise ValueError(
                "There is nothing to measure. Add 'snapshot: {}', time_series, inference_log "
                "or rules."
            )
        for field in ("baseline_table_name", "custom_metrics"):
            if not kinds and getattr(self, field):
                raise ValueError(f"{field} needs snapshot, time_series or inference_log.")
        if self.starting_version is not None and self.starting_timestamp:
            raise ValueError("Give starting_version or starting_timestamp, not both.")
        return self
