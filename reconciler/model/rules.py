"""A rule: a metric, a scope and one judgement."""

from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from reconciler.model.base import Many, Spec, Text, Texts
from reconciler.model.conditions import Condition, ConditionField, Limit, Unit
from reconciler.model.durations import Duration
from reconciler.model.errors import did_you_mean
from reconciler.model.granularity import Granularity
from reconciler.model.partitions import PartitionField
from reconciler.model.rule_judgements import ANY_CASE, Anomaly, Change, Thresholds
from reconciler.model.rule_metrics import METRICS, Metric, Takes, unit_of

MAX_VALUES = 10_000

Format = Literal["email", "url", "uuid", "date", "timestamp", "ipv4", "phone", "integer", "number"]

_NULLS_MATTER_TO = ("invalid", "unmet", "duplicate", "not_a_key", "orphan")
_SETTINGS = sorted({metric.setting for metric in METRICS.values() if metric.setting})
_WINDOW_FIELDS = ("granularity", "slice", "model", "drift_type")
_ROW_FIELDS = ("partition", "where", "group_by")
_NO_FAULTS = Condition.parse("= 0")
_JUDGEMENTS = ("expect", "thresholds", "change", "anomaly")


def _as_text(given: object) -> object:
    """Values are kept as text until the column's type is known."""
    if isinstance(given, bool):
        return str(given).lower()
    if isinstance(given, date):
        return given.isoformat()
    return str(given) if isinstance(given, int | float | Decimal) else given


Value = Annotated[
    str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]


class Validity(Spec):
    """A value is valid if it meets all that is given."""

    min: Value | None = Field(None, description="The lowest valid number, date or timestamp.")
    max: Value | None = Field(None, description="The highest valid number, date or timestamp.")
    values: Many[Value] = Field((), description="The allowed values.")
    regex: str | None = Field(None, description="An RE2 pattern for the whole value.")
    format: Annotated[Format, ANY_CASE] | None = Field(None, description="A ready-made pattern.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value in (None, ()) for _, value in self):
            raise ValueError("Give min, max, values, regex or format.")
        if len(self.values) > MAX_VALUES:
            raise ValueError(f"For more than {MAX_VALUES:,} values, use missing_references.")
        return self


class References(Spec):
    """The table that must hold every key."""

    table_name: Text = Field(description="A catalog name, a path or a URI.")
    columns: Many[Text] = Field((), description="Its key columns. Default: the rule's own names.")


class RuleSpec(Spec):
    """A metric, a scope and one judgement."""

    name: str = Field("", max_length=200, description="Default: <metric>_<column>.")
    description: str | None = Field(None, description="Why the rule exists; shown when it fails.")
    metric: str = Field(
        description="What to measure. With scope: window, any profile, drift or custom metric.",
        json_schema_extra={"examples": list(METRICS)},
    )
    column: Text | None = Field(None, description="The column to measure.")
    columns: Many[Text] = Field(
        (), description="The columns of a composite key, or of a correlation."
    )

    valid: Validity | None = Field(None, description="For invalid_count and invalid_percent.")
    must: Text | None = Field(None, description="For failed_rows: a SQL predicate for every row.")
    quantile: float | None = Field(None, ge=0, le=1, description="For quantile: 0.5 is the median.")
    references: References | None = Field(None, description="For missing_references.")
    required: dict[str, str | None] | None = Field(
        None, description="For schema: columns and their types. Without it, any change counts."
    )
    sql: Text | None = Field(None, description="For custom_sql: one SELECT that gives one number.")
    nulls: Annotated[Literal["ignore", "fail"], ANY_CASE] = Field(
        "ignore", description="Whether a null value, key or predicate makes a row bad."
    )

    scope: Annotated[Literal["table", "new_rows", "window"], ANY_CASE] = Field(
        "table", description="The table, each commit's new rows, or each finished window."
    )
    partition: PartitionField | None = Field(
        None, description="A partition such as dt=$[yyyymmdd-1], or ALL to judge each one."
    )
    where: Text | None = Field(None, description="A SQL predicate that narrows the scope.")
    group_by: Texts = Field((), description="Columns or expressions; each group gets a verdict.")
    granularity: Granularity | None = Field(
        None, description="Of the windows to judge. Needed if the monitor has several."
    )
    slice: Text | None = Field(
        None, description="'region=EU' for one slice of a window, or 'region' for each."
    )
    model: Value | None = Field(None, description="The model to judge. Default: * (all together).")
    drift_type: Annotated[Literal["consecutive", "baseline"], ANY_CASE] | None = Field(
        None, description="What a drift metric compares with. Default: consecutive."
    )

    expect: ConditionField | None = Field(
        None, description="Red unless this holds. Default for counts of bad rows: = 0."
    )
    thresholds: Thresholds | None = Field(None, description="Orange or red when these hold.")
    change: Change | None = Field(None, description="Judge the move from earlier values.")
    anomaly: Anomaly | None = Field(None, description="Judge against a band learnt from history.")

    strength: Annotated[Literal["strong", "weak"], ANY_CASE] = Field(
        "strong", description="Strong alerts on orange and blocks on red. Weak alerts on red."
    )
    on_empty: Annotated[Literal["fail", "pass"], ANY_CASE] = Field(
        "fail", description="Whether no_data counts as red."
    )
    notify: Texts = Field((), description="Channels for this rule's alerts.")
    quarantine: bool = Field(False, description="Copy each commit's bad rows to a Delta table.")
    quarantine_retention: Duration | None = Field(
        None, description="How long quarantined rows are kept. Default: for ever."
    )
    resolve_after: Duration = Field(
        timedelta(minutes=15), description="For new_rows: the quiet time that ends an incident."
    )

    @property
    def column_names(self) -> tuple[str, ...]:
        return self.columns if self.column is None else (self.column,)

    @property
    def definition(self) -> Metric:
        """Not for window rules, whose metrics are those of the metric tables."""
        return METRICS[self.metric]

    @property
    def unit(self) -> Unit:
        return unit_of(self.metric)

    @property
    def expectation(self) -> Condition | None:
        if self.thresholds or self.change or self.anomaly:
            return None
        return self.expect or _NO_FAULTS

    @property
    def has_dated_partition(self) -> bool:
        """Whether its partition follows the scheduled time."""
        return bool(self.partition and self.partition.finest_field)

    @property
    def is_strong(self) -> bool:
        return self.strength == "strong"

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Each field that is valid but hardly what was meant, and why."""
        if self.partition and (trap := self.partition.midnight_trap()):
            yield "partition", trap
        if (levels := self.thresholds) and levels.red_hides_orange:
            hidden = f"every value {levels.orange} is also {levels.red}, and so red"
            yield "thresholds", f"This is never orange: {hidden}. Are the two swapped?"
        if self.metric == "schema" and (self.change or self.anomaly):
            yield "metric", "A schema rule has no baseline, so this never fails. Use expect."

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        fields = dict(given)
        if isinstance(fields.get("metric"), str) and fields["metric"].lower() in METRICS:
            fields["metric"] = fields["metric"].lower()
        if isinstance(fields.get("required"), list):
            fields["required"] = dict.fromkeys(map(str, fields["required"]))
        if isinstance(fields.get("references"), str):
            fields["references"] = {"table_name": fields["references"]}
        if isinstance(fields.get("valid"), dict) and "nulls" in fields["valid"]:
            fields["valid"] = dict(fields["valid"])
            fields["nulls"] = fields["valid"].pop("nulls")
        if not fields.get("name"):
            columns = fields.get("column") or fields.get("columns") or []
            named = columns if isinstance(columns, list | tuple) else [columns]
            fields["name"] = "_".join(map(str, [fields.get("metric"), *named]))[:200]
        return fields

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.name.isprintable():
            raise ValueError("A rule's name is one line of printable text.")
        if self.column is not None and self.columns:
            raise ValueError("Give 'column' or 'columns', not both.")
        if self.scope == "window":
            self._refuse([*_ROW_FIELDS, *_SETTINGS, "quarantine"], "does not go with scope: window")
            if len(self.column_names) > 1:
                raise ValueError("A window rule takes one column, or none.")
        else:
            self._check_metric()
            self._check_scope()
        self._check_judgement()
        return self

    def _check_metric(self) -> None:
        if self.metric not in METRICS:
            hint = did_you_mean(self.metric, METRICS) or f" Choose from {', '.join(METRICS)}."
            raise ValueError(
                f"There is no rule metric '{self.metric}'.{hint} "
                "Profile, drift and custom metrics need scope: window."
            )
        metric = self.definition
        if not metric.takes.allows(len(self.column_names)):
            lack = "" if self.column_names else "needs a column. It "
            raise ValueError(f"{metric.name} {lack}takes {metric.takes.value}.")
        others = [setting for setting in _SETTINGS if setting != metric.setting]
        self._refuse(others, f"does not go with {metric.name}")
        if metric.setting not in (None, "required") and not self._has(metric.setting):
            raise ValueError(f"{metric.name} needs '{metric.setting}'.")
        if self.nulls == "fail" and metric.offence not in _NULLS_MATTER_TO:
            raise ValueError(f"'nulls' does not go with {metric.name}.")
        if self.references and len(self.references.columns) not in (0, len(self.column_names)):
            raise ValueError("'references' must name as many columns as the rule does.")

    def _check_scope(self) -> None:
        metric = self.definition
        self._refuse(list(_WINDOW_FIELDS), "needs scope: window")
        of_commits = metric.takes is Takes.OPTIONAL_TIME and not self.column_names
        if metric.of_files or of_commits:
            describes = f"does not go with {metric.name}, which describes the table and no rows"
            narrowing = _ROW_FIELDS[1:] if metric.name == "table_size" else _ROW_FIELDS
            self._refuse(list(narrowing), describes)
            if self.scope == "new_rows":
                raise ValueError(f"scope: new_rows {describes}.")
        if metric.setting == "sql":
            self._refuse(["group_by"], "does not go with custom_sql")
            if self.partition and self.partition.each_partition:
                raise ValueError("partition: ALL does not go with custom_sql.")
        if self.scope == "new_rows":
            self._refuse(["partition"], "does not go with scope: new_rows; use 'where'")
        else:
            self._refuse(["quarantine"], "needs scope: new_rows")
        if self.quarantine and not metric.offence:
            raise ValueError(f"{metric.name} has no bad rows to quarantine.")
        if self.quarantine_retention is not None and not self.quarantine:
            raise ValueError("'quarantine_retention' needs quarantine: true.")

    def _check_judgement(self) -> None:
        given = [field for field in _JUDGEMENTS if self._has(field)]
        if len(given) > 1:
            raise ValueError(f"A rule has one judgement, but this one has {' and '.join(given)}.")
        counts_faults = self.metric in METRICS and self.definition.expects_zero
        if not given and not counts_faults:
            raise ValueError(f"Say how to judge {self.metric}: {', '.join(_JUDGEMENTS)}.")
        conditions = [self.expect, *(dict(self.thresholds).values() if self.thresholds else [])]
        for condition in filter(None, conditions):
            for limit in condition.limits:
                self._check_unit(limit, relative=False)
        moves = [self.change.orange, self.change.red] if self.change else []
        for move in filter(None, [*moves, self.anomaly.min_deviation if self.anomaly else None]):
            self._check_unit(move, relative=True)

    def _check_unit(self, limit: Limit, relative: bool) -> None:
        allowed: set[Unit] = {self.unit} if self.unit is Unit.SECONDS else {self.unit, Unit.NONE}
        if self.metric in METRICS:
            may_be_a_share = self.definition.offence or self.metric in ("avg", "custom_sql")
        else:
            may_be_a_share = True
        if limit.in_rows and self.unit is not Unit.NONE:
            allowed.discard(Unit.NONE)
        if relative or may_be_a_share:
            allowed.add(Unit.PERCENT)
        if limit.unit not in allowed and limit.amount != 0:
            raise ValueError(
                f"{self.metric} is {self.unit.value}, but '{limit}' is {limit.unit.value}."
            )

    def _has(self, field: str) -> bool:
        value = getattr(self, field)
        return value is not None and value is not False and value not in ((), "")

    def _refuse(self, fields: list[str], reason: str) -> None:
        for field in fields:
            if self._has(field):
                raise ValueError(f"'{field}' {reason}.")
