"""A monitor's spec, bound to the schema of its table. Whatever cannot work fails here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from reconciler.engine.clock import Clock
from reconciler.expressions import columns as names
from reconciler.expressions import scalar
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import schema as tables
from reconciler.metrics.categories import can_name_groups
from reconciler.metrics.columns import Column, Kind, kind_of
from reconciler.metrics.instants import holds_instants
from reconciler.metrics.layout import Layout, Predictions
from reconciler.model.errors import BindError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.profiles import InferenceLog, ProblemType
from reconciler.model.timezones import zone

if TYPE_CHECKING:
    from reconciler.expressions.custom_metrics import CustomMetrics


@dataclass(frozen=True)
class Binding:
    """A snapshot and a baseline have no clock."""

    layout: Layout
    zone: tzinfo
    clock: Clock | None
    slices: dict[str, scalar.Expression]
    model_id: Column | None
    custom: "CustomMetrics | None" = None
    baseline: "Binding | None" = None

    @property
    def key_columns(self) -> set[str]:
        """The table's columns that decide which cells a row is in."""
        sliced = {name for expression in self.slices.values() for name in expression.columns}
        return sliced | {key.path[0] for key in (self.clock, self.model_id) if key}

    @property
    def quality_columns(self) -> set[str]:
        model = self.layout.predictions
        return {column.path[0] for column in model.columns} if model else set()

    @property
    def source_columns(self) -> set[str]:
        profiled = {column.path[0] for column in self.layout.columns}
        return profiled | self.key_columns | self.quality_columns

    @property
    def profile_schema(self) -> pa.Schema:
        custom = [*self.custom.aggregate_fields, *self.custom.derived_fields] if self.custom else []
        return pa.schema([*tables.profile_schema(self.layout), *custom])

    @property
    def drift_schema(self) -> pa.Schema:
        custom = self.custom.drift_fields if self.custom else []
        return pa.schema([*tables.drift_schema(self.layout), *custom])


def bind(spec: MonitorSpec, schema: pa.Schema, baseline_schema: pa.Schema | None = None) -> Binding:
    table = _Table(spec, schema)
    slices = {text: table.slice(position) for position, text in enumerate(spec.slicing_exprs)}
    log = spec.inference_log
    model_id = table.model_id() if log else None
    layout = Layout(
        columns=table.profiled_columns(),
        model_id=model_id.name if model_id else None,
        predictions=table.predictions(log) if log else None,
        boolean_slices=frozenset(key for key, each in slices.items() if each.type == pa.bool_()),
    )
    binding = Binding(layout, table.zone, table.clock(), slices, model_id)
    if spec.custom_metrics:
        binding = replace(binding, custom=table.custom_metrics(layout))
    if baseline_schema is not None:
        binding = replace(binding, baseline=_Table(spec, baseline_schema).as_baseline(binding))
    return binding


def estimate_scan(spec: MonitorSpec, snapshot: Snapshot, created_at: datetime) -> tuple[int, int]:
    """The files and bytes that a first refresh reads."""
    read = np.ones(len(snapshot.sizes), bool)
    if clock := _Table(spec, snapshot.schema).clock():
        read = clock.bounds(snapshot)[1] >= clock.horizon(created_at)
    return int(read.sum()), int(snapshot.sizes[read].sum())


@contextmanager
def _at(*field: str | int) -> Iterator[None]:
    try:
        yield
    except BindError as error:
        raise BindError(str(error), field) from None


class _Table:
    def __init__(self, spec: MonitorSpec, schema: pa.Schema) -> None:
        self.spec, self.schema, self.zone = spec, schema, zone(spec.timezone)
        self.kind = "inference_log" if spec.inference_log else "time_series"
        self.excluded = [
            path for name in spec.columns.exclude if (path := names.find(schema, name))
        ]

    def column(self, name: str) -> Column:
        return self._column_at(names.resolve(self.schema, name))

    def profiled_columns(self) -> tuple[Column, ...]:
        selection = self.spec.columns
        # A misspelt exclusion would publish the very values that it was meant to hide.
        with _at("columns", "exclude"):
            for name in selection.exclude:
                names.resolve(self.schema, name)
        with _at("columns", "include"):
            included = {names.resolve(self.schema, name) for name in selection.include}
        order = {name: position for position, name in enumerate(self.schema.names)}
        paths = sorted(included or [(name,) for name in order], key=lambda p: (order[p[0]], p))
        return tuple(self._column_at(path) for path in paths if not self._is_hidden(path))

    def clock(self) -> Clock | None:
        if not (series := self.spec.windowed):
            return None
        column = self._typed("timestamp_col", holds_instants, "a timestamp, date, string or number")
        return Clock(column.path, column.type, self.zone, series.granularities, series.lookback)

    def slice(self, position: int) -> scalar.Expression:
        with _at("slicing_exprs", position):
            expression = scalar.bind(self.spec.slicing_exprs[position], self.schema, self.zone)
            if not can_name_groups(expression.type):
                raise BindError("A slice needs a string, number, boolean, date or timestamp.")
            if expression.path:
                self._refuse_hidden(expression.path)
            elif expression.type != pa.bool_():
                for path in self.excluded:
                    if path[0] in expression.columns:
                        self._refuse_hidden(path)
        return expression

    def model_id(self) -> Column:
        column = self._typed("model_id_col", can_name_groups, "a string or a number", shown=True)
        taken = {*tables.PROFILE, *tables.DRIFT, *tables.CLASSIFICATION, *tables.REGRESSION}
        if column.name.lower() in taken:
            raise BindError(
                f"The metric tables have a column '{column.name}' of their own, so it cannot also "
                "hold the model id.",
                (self.kind, "model_id_col"),
            )
        return column

    def predictions(self, log: InferenceLog) -> Predictions:
        classifies = log.problem_type is ProblemType.CLASSIFICATION
        kinds = {Kind.NUMBER, Kind.TEXT, Kind.BOOLEAN} if classifies else {Kind.NUMBER}
        wanted = "a string, number or boolean" if classifies else "a number"

        def outcome(field: str) -> Column:
            return self._typed(
                field, lambda type_: kind_of(type_) in kinds, wanted, shown=classifies
            )

        probabilities = None
        if log.prediction_proba_col:
            wanted_map = "a number, or a map from class to number"
            probabilities = self._typed("prediction_proba_col", _holds_probabilities, wanted_map)
        label = outcome("label_col") if log.label_col else None
        return Predictions(classifies, outcome("prediction_col"), label, probabilities)

    def custom_metrics(self, layout: Layout, lenient: bool = False) -> "CustomMetrics":
        from reconciler.engine.custom import bind_custom_metrics

        return bind_custom_metrics(self.spec, self.schema, layout, self.zone, lenient)

    def as_baseline(self, source: Binding) -> Binding:
        """The same measures, as far as the baseline has their columns."""
        columns = []
        for column in source.layout.columns:
            with suppress(BindError):
                columns.append(replace(self.column(column.name), name=column.name))
        slices = {}
        for position, text in enumerate(self.spec.slicing_exprs):
            with suppress(BindError):
                slices[text] = self.slice(position)
        model_id = predictions = None
        if log := self.spec.inference_log:
            with suppress(BindError):
                model_id = self.model_id()
            absent = [field for field in _OPTIONAL if not self._has(getattr(log, field))]
            with suppress(BindError):
                predictions = self.predictions(log.model_copy(update=dict.fromkeys(absent)))
        layout = replace(source.layout, columns=tuple(columns), predictions=predictions)
        custom = self.custom_metrics(layout, lenient=True) if source.custom else None
        return Binding(layout, self.zone, None, slices, model_id, custom)

    def _has(self, name: str | None) -> bool:
        return bool(name and names.find(self.schema, name))

    def _typed(
        self, field: str, fits: Callable[[pa.DataType], bool], wanted: str, shown: bool = False
    ) -> Column:
        with _at(self.kind, field):
            column = self.column(getattr(self.spec.windowed, field))
            if not fits(column.type):
                raise BindError(f"'{column.name}' is of type {column.spark_type}, not {wanted}.")
            if shown:
                self._refuse_hidden(column.path)
        return column

    def _column_at(self, path: tuple[str, ...]) -> Column:
        field = names.field_at(self.schema, path)
        name = ".".join(path)
        if len(path) > 1 and name in self.schema.names:
            name = ".".join(f"`{part}`" for part in path)
        return Column(name, path, field.type, field.metadata[b"spark_type"].decode())

    def _is_hidden(self, path: tuple[str, ...]) -> bool:
        return any(path[: len(excluded)] == excluded for excluded in self.excluded)

    def _refuse_hidden(self, path: tuple[str, ...]) -> None:
        if self._is_hidden(path):
            raise BindError(
                f"This would write the values of '{'.'.join(path)}' to the metric tables, but "
                "columns.exclude hides them."
            )


_OPTIONAL = ("label_col", "prediction_proba_col")


def _holds_probabilities(type_: pa.DataType) -> bool:
    if pa.types.is_map(type_):
        return can_name_groups(type_.key_type) and kind_of(type_.item_type) is Kind.NUMBER
    return kind_of(type_) is Kind.NUMBER
