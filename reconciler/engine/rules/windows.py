"""A window rule's series, picked out of a monitor's metric rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.binding import Binding
from reconciler.engine.rules.binding import Table, at_field
from reconciler.expressions import columns as names
from reconciler.metrics import schema as tables
from reconciler.metrics.cells import ALL_MODELS
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.windows import DAY, Windows, micros
from reconciler.model.errors import BindError, did_you_mean
from reconciler.model.granularity import Granularity
from reconciler.model.rule_metrics import WINDOW_ALIASES
from reconciler.model.rules import RuleSpec

MAX_WINDOWS = 20_000
# A longer silence from before the monitor existed is the table's past, and not an outage.
LONGEST_OLD_GAP = 31 * DAY

_OF_THE_MODEL = {*tables.CLASSIFICATION, *tables.REGRESSION}
_OF_COLUMNS = {*tables.PROFILE, *tables.DRIFT} - {"count", "count_delta", "non_null_columns_delta"}


class MetricRows(Protocol):
    def rows(
        self, drift: bool, granularity: str | None, columns: Sequence[str], **equal: object
    ) -> pa.Table: ...


@dataclass(frozen=True)
class Cell:
    """`is_present` is false if the metric table has no row for it, as drift lacks at first."""

    rows: int
    value: Fraction | None
    is_present: bool
    is_infinite: bool = False


Slice = tuple[str | None, str | None]
WHOLE: Slice = (None, None)


class WindowRule:
    def __init__(self, rule: RuleSpec, table: Table, binding: Binding | None) -> None:
        if binding is None:
            raise BindError(
                "scope: window needs a time_series, inference_log or snapshot.", ("scope",)
            )
        self.rule, self._table, self._binding = rule, table, binding
        with at_field("metric"):
            self.is_drift, self._path = self._find_metric()
        with at_field("column"):
            self._column = self._find_column()
        with at_field("granularity"):
            self.granularity = self._find_granularity()
        with at_field("slice"):
            self.slice = self._find_slice()
        if rule.model and not binding.layout.model_id:
            raise BindError("'model' needs an inference_log.", ("model",))
        if rule.drift_type and not self.is_drift:
            raise BindError(f"{rule.metric} is not a drift metric.", ("drift_type",))
        if rule.drift_type == "baseline" and not table.spec.baseline_table_name:
            raise BindError("The monitor has no baseline_table_name.", ("drift_type",))
        self.windows = Windows(self.granularity, table.zone) if self.granularity else None

    @property
    def counts_rows(self) -> bool:
        return self._path == ("count",) and self._column == tables.TABLE_ROW

    @property
    def needs_labels(self) -> bool:
        return self._path[0] in _OF_THE_MODEL

    @property
    def judge_after(self) -> timedelta:
        series = self._table.spec.windowed
        return series.judge_after if series else timedelta(0)

    def cells(self, metrics: MetricRows) -> dict[int, dict[Slice, Cell]]:
        """By window start, for every window that has rows."""
        counts = dict(self._values(metrics, False, tables.TABLE_ROW, ("count",)))
        values = dict(self._values(metrics, self.is_drift, self._column, self._path))
        cells: dict[int, dict[Slice, Cell]] = {}
        for (start, part), rows in counts.items():
            number = values.get((start, part))
            is_finite = number is not None and math.isfinite(number)
            cells.setdefault(start, {})[part] = Cell(
                int(rows or 0),
                Fraction(str(number)) if is_finite else None,
                is_present=(start, part) in values,
                is_infinite=number is not None and math.isinf(number),
            )
        return cells

    def finished(self, with_rows: Sequence[int], now: datetime, since: datetime) -> list[int]:
        """The starts of the finished windows, also those without rows. `since` we have watched."""
        if not (windows := self.windows):
            return sorted(with_rows)[-MAX_WINDOWS:]
        unfinished = windows.start_of(micros(now - self.judge_after))
        watched = windows.start_of(micros(min(since, now)))
        filled = sorted(start for start in with_rows if start < unfinished)
        newest_first: list[int] = []
        following = unfinished
        for start in [*reversed(filled), None]:
            if start is None:
                first_empty = unfinished if filled else watched
            else:
                first_empty = windows.end_of(start)
                if following - first_empty > max(LONGEST_OLD_GAP, 3 * (first_empty - start)):
                    first_empty = max(first_empty, watched)
            while following > first_empty and len(newest_first) < MAX_WINDOWS:
                following = windows.before(following)
                newest_first.append(following)
            if start is not None:
                newest_first.append(following := start)
        return newest_first[:MAX_WINDOWS][::-1]

    def _values(
        self, metrics: MetricRows, drift: bool, column: str, path: tuple[str, ...]
    ) -> Iterator[tuple[tuple[int, Slice], float | None]]:
        equal: dict[str, object] = {"column_name": column}
        if drift:
            equal["drift_type"] = (self.rule.drift_type or "consecutive").upper()
        else:
            equal["log_type"] = "INPUT"
        if model_id := self._binding.layout.model_id:
            equal[model_id] = self.rule.model or ALL_MODELS
        wanted = ["window", "slice_key", "slice_value", path[0]]
        granularity = str(self.granularity) if self.granularity else None
        rows = metrics.rows(drift, granularity, wanted, **equal)
        if not rows.num_rows:
            return
        values = rows[path[0]]
        for step in path[1:] if values.null_count < len(values) else ():
            if pa.types.is_map(values.type):
                values = pc.map_lookup(values, step, "first")
            else:
                values = pc.struct_field(values, [step])
        starts = pc.struct_field(rows["window"], ["start"]).cast(pa.int64())
        listed = (
            each.to_pylist() for each in (starts, rows["slice_key"], rows["slice_value"], values)
        )
        for start, key, value, number in zip(*listed, strict=True):
            yield (start, (key, value)), int(number) if isinstance(number, bool) else number

    def _find_metric(self) -> tuple[bool, tuple[str, ...]]:
        metric = WINDOW_ALIASES.get(self.rule.metric, self.rule.metric)
        first, _, rest = metric.partition(".")
        schemas = (self._binding.profile_schema, self._binding.drift_schema)
        for is_drift, schema in enumerate(schemas):
            if field := names.child(schema, first):
                return bool(is_drift), _path_to_number(field, rest)
        known = [*WINDOW_ALIASES, *(name for schema in schemas for name in schema.names)]
        raise BindError(f"The metric tables have no '{first}'.{did_you_mean(first, known)}")

    def _find_column(self) -> str:
        metric = self._path[0]
        if not self.rule.column_names:
            if metric in _OF_COLUMNS:
                raise BindError(f"{self.rule.metric} needs a column.")
            return tables.TABLE_ROW
        if metric in _OF_THE_MODEL or self.rule.metric == "row_count":
            raise BindError(f"{self.rule.metric} takes no column.")
        name = self.rule.column_names[0]
        if name == tables.TABLE_ROW:
            return name
        path = self._table.column(name).path
        for column in self._binding.layout.columns:
            if column.path == path:
                return column.name
        raise BindError(f"'{name}' is not profiled. See the monitor's 'columns'.")

    def _find_granularity(self) -> Granularity | None:
        series, wanted = self._table.spec.windowed, self.rule.granularity
        if series is None:
            if wanted:
                raise BindError("A snapshot has no granularity.")
            return None
        if wanted in series.granularities or (not wanted and len(series.granularities) == 1):
            return wanted or series.granularities[0]
        choices = ", ".join(map(str, series.granularities))
        raise BindError(f"Set granularity to one of the monitor's: {choices}.")

    def _find_slice(self) -> Slice:
        """A key without a value stands for each of its slices."""
        if not (text := self.rule.slice):
            return WHOLE
        keys = {"".join(key.lower().split()): key for key in self._table.spec.slicing_exprs}
        before, _, after = text.rpartition("=")
        for key, value in ((text, None), (before, after.strip().strip("'\""))):
            if found := keys.get("".join(key.lower().split())):
                return found, value
        hint = did_you_mean(before or text, keys.values())
        raise BindError(f"'{before or text}' is not one of the monitor's slicing_exprs.{hint}")


def _path_to_number(field: pa.Field, rest: str) -> tuple[str, ...]:
    path, kind = [field.name], field.type
    while pa.types.is_struct(kind):
        step, _, rest = rest.partition(".")
        if not (child := names.child(kind, step)):
            choices = ", ".join(".".join([*path, name]) for name in kind.names)
            raise BindError(f"Choose one of {choices}.")
        path.append(child.name)
        kind = child.type
    if pa.types.is_map(kind) and rest:
        path.append(rest)
        kind, rest = kind.item_type, ""
    if rest or kind_of(kind) not in (Kind.NUMBER, Kind.BOOLEAN):
        raise BindError(f"'{'.'.join([*path, rest]).rstrip('.')}' is not a number.")
    return tuple(path)
