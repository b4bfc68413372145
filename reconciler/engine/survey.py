"""A profile's metric rows, as the survey that rules are suggested from."""

from collections import defaultdict
from datetime import datetime, tzinfo
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.windows import MetricRows
from reconciler.metrics.schema import TABLE_ROW
from reconciler.rules.suggestions import MAX_VALUES
from reconciler.rules.survey import Seen

_NUMBERS = ("count", "num_nulls", "num_nan", "num_inf", "min", "max", "avg", "distinct_count")
_WANTED = ("window", "column_name", *_NUMBERS, "min_length", "max_length", "frequent_items")


def read(metrics: MetricRows, granularity: str | None, zone: tzinfo) -> dict[str, list[Seen]]:
    """By column, oldest first. Those of `TABLE_ROW` count the rows."""
    rows = metrics.rows(False, granularity, _WANTED if granularity else (*_WANTED, "quantiles"))
    if not rows.num_rows:
        return {TABLE_ROW: []}
    seen: dict[str, list[Seen]] = defaultdict(list)
    for row in sorted(_without_long_lists(rows).to_pylist(), key=_start):
        seen[row["column_name"]].append(_seen(row, zone))
    return seen


def _without_long_lists(rows: pa.Table) -> pa.Table:
    is_few = pc.less_equal(rows["distinct_count"], MAX_VALUES)
    items = pc.if_else(is_few, rows["frequent_items"], None)
    return rows.drop_columns("frequent_items").append_column("frequent_items", items)


def _start(row: dict[str, Any]) -> datetime:
    start: datetime = row["window"]["start"]
    return start


def _seen(row: dict[str, Any], zone: tzinfo) -> Seen:
    items, quantiles = row["frequent_items"], row.get("quantiles")
    return Seen(
        day=_start(row).astimezone(zone),
        count=row["count"],
        nulls=row["num_nulls"] or 0,
        not_finite=(row["num_nan"] or 0) + (row["num_inf"] or 0),
        low=row["min"],
        high=row["max"],
        mean=row["avg"],
        usual_high=quantiles[-2] if quantiles else None,
        lengths=(row["min_length"], row["max_length"]),
        values={each["item"]: each["count"] for each in items} if items else None,
    )
