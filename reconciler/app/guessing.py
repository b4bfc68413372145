"""What a table's columns are for, guessed from its log. No data file is read."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.expressions.columns import find, in_backticks
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics.instants import holds_instants, to_micros

MAX_SLICE_VALUES = 20
RECENT = timedelta(days=7)

# Matched against whole names in snake case. For times, earlier patterns win.
_TIME_NAMES = (
    r"event_(time|timestamp|ts|date|at)|timestamp|ts|time|datetime",
    r"created(_at|_on|_time|_date)?",
    r"dt|ds|date",
)
_NOT_AN_EVENT = r".*(birth|dob|expir|valid|due|deadline|updated|modified|deleted|last_|end_).*"
PERSONAL = r"(.*_)?(e_?mail|phone|ssn|password|secret|iban|card_number)(_address|_number|_hash)?"
_PREDICTION = r"prediction|predicted(_\w+)?|y_pred"
_MODEL = r"model(_id|_version|_name)?"
_LABEL = r"label|actual(_\w+)?|target|y_true|ground_truth"

Block = tuple[str, dict[str, Any]]
"""A comment, and the fields that it is about."""


def blocks(snapshot: Snapshot) -> Iterator[Block]:
    time_column = find_time_column(snapshot)
    yield profile_block(snapshot, time_column)
    personal = personal_columns(snapshot.schema)
    if personal:
        comment = "These look personal. Metric tables hold real values, so they are left out."
        yield comment, {"columns": {"exclude": personal}}
    slices = [
        _quoted(name)
        for name in snapshot.partition_columns
        if name not in (time_column, *personal) and _makes_slices(snapshot, name)
    ]
    if slices:
        yield "Each value also gets metrics of its own.", {"slicing_exprs": slices}
    rules = [{"name": "has_rows", "metric": "row_count", "expect": "> 0"}]
    yield "`reconciler suggest` proposes more rules from the data.", {"rules": rules}


def profile_block(snapshot: Snapshot, time_column: str | None) -> Block:
    if time_column is None:
        return "No column looks like an event's time, so the whole table is profiled.", {
            "snapshot": {}
        }
    schema = snapshot.schema
    windows = {
        "timestamp_col": time_column,
        "granularities": ["1 day"],
        "lookback": "30 days" if _has_recent_rows(snapshot, time_column) else "all",
    }
    predictions, models = columns_named(schema, _PREDICTION), columns_named(schema, _MODEL)
    if not (predictions and models):
        return "A profile of each day, and its drift from the day before.", {"time_series": windows}
    kind = schema.field(predictions[0]).type
    is_number = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    log = {
        "problem_type": "regression" if is_number else "classification",
        **windows,
        "model_id_col": models[0],
        "prediction_col": predictions[0],
    }
    if labels := columns_named(schema, _LABEL):
        log["label_col"] = labels[0]
    return "This looks like a log of predictions. Check the problem type.", {"inference_log": log}


def find_time_column(snapshot: Snapshot) -> str | None:
    schema = snapshot.schema
    excluded = columns_named(schema, _NOT_AN_EVENT)
    typed = [f.name for f in schema if pa.types.is_temporal(f.type) and f.name not in excluded]
    named = [name for pattern in _TIME_NAMES for name in columns_named(schema, pattern)]
    # A text or number column counts only if the log shows that it holds times.
    untyped = (name for name in named if name not in typed and newest_time(snapshot, name))
    return next(iter([name for name in named if name in typed] or typed), None) or next(
        untyped, None
    )


def newest_time(snapshot: Snapshot, column: str) -> datetime | None:
    _, highs = snapshot.bounds((column,))
    if not holds_instants(highs.type):
        return None
    newest: datetime | None = pc.max(to_micros(highs, UTC)).as_py()
    # Small numbers are counts or durations, though they could be seconds after 1970.
    return newest if newest and (newest.year > 1975 or pa.types.is_temporal(highs.type)) else None


def _has_recent_rows(snapshot: Snapshot, column: str) -> bool:
    newest = newest_time(snapshot, column)
    return newest is not None and newest > datetime.now(UTC) - RECENT


def _makes_slices(snapshot: Snapshot, column: str) -> bool:
    values, _ = snapshot.bounds((column,))
    is_calendar = re.fullmatch(r"year|month|day|hour|dt|ds|.*date", _snake_case(column))
    if is_calendar or pa.types.is_temporal(values.type):
        return False
    return 1 < len(values.unique()) <= MAX_SLICE_VALUES


def columns_named(schema: pa.Schema, pattern: str) -> list[str]:
    return [name for name in schema.names if re.fullmatch(pattern, _snake_case(name))]


def personal_columns(schema: pa.Schema) -> list[str]:
    """Columns and nested fields, as `columns.exclude` names them."""
    names = []
    for path in _personal_paths(schema):
        plain = ".".join(path)
        names.append(plain if find(schema, plain) == path else ".".join(map(in_backticks, path)))
    return names


def _personal_paths(fields: Iterable[pa.Field]) -> Iterator[tuple[str, ...]]:
    for field in fields:
        inner = _personal_paths(field.type.field(i) for i in range(field.type.num_fields))
        if re.fullmatch(PERSONAL, _snake_case(field.name)):
            yield (field.name,)
        elif pa.types.is_struct(field.type):
            yield from ((field.name, *path) for path in inner)
        elif any(inner):  # What is inside an array or a map cannot be excluded by itself.
            yield (field.name,)


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else in_backticks(name)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()
