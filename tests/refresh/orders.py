"""A table of orders, and ways to tell whether a monitor's metrics are those of given rows."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from tests.project import Project

FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "at": pa.timestamp("us", "UTC"),
        "region": pa.string(),
        "amount": pa.float64(),
        "items": pa.int32(),
    }
)
DAILY = {"time_series": {"timestamp_col": "at", "granularities": ["1 day"], "lookback": "all"}}
SNAPSHOT = {"snapshot": {}}

_KEY = (
    "window",
    "granularity",
    "log_type",
    "drift_type",
    "slice_key",
    "slice_value",
    "column_name",
)
_BOOKKEEPING = ("logging_table_commit_version", "monitor_version")


def day(number):
    return FIRST_DAY + timedelta(days=number)


def orders(days, each=6, first_id=0):
    """`each` orders a day, evenly spaced from midnight on. An order's values follow from its id."""
    times = [day(number + turn / each) for number in days for turn in range(each)]
    ids = range(first_id, first_id + len(times))
    columns = {
        "id": ids,
        "at": times,
        "region": [("north", "south", "south", None)[n * 7 % 11 % 4] for n in ids],
        "amount": [None if n % 9 == 4 else n * 37 % 101 / 4 for n in ids],
        "items": [n % 5 for n in ids],
    }
    return pa.table(columns, schema=SCHEMA)


def counts(profile):
    """Rows in each unsliced day, by the day's number."""
    return {
        (row["window"]["start"] - FIRST_DAY).days: row["count"]
        for row in profile
        if (row["column_name"], row["granularity"], row["slice_key"]) == (":table", "1 day", None)
    }


def latest(rows):
    """The newest snapshot's rows and the baseline's, without the times at which they were taken."""
    newest = max((row["window"]["start"] for row in rows if row["window"]), default=None)
    return [
        {**row, "window": None, "window_cmp": None}
        for row in rows
        if row["window"] is None or row["window"]["start"] == newest
    ]


def assert_same_metrics(actual, expected):
    actual, expected = _by_key(actual), _by_key(expected)
    assert actual.keys() == expected.keys(), sorted(actual.keys() ^ expected.keys())
    for key, row in expected.items():
        for name, value in row.items():
            if name not in _BOOKKEEPING:
                assert _is_close(actual[key][name], value), (key, name, actual[key][name], value)


def assert_counted_by_hand(profile, rows, daily):
    """An oracle that shares no code with the product: counts and means, overall and by region."""
    cells = defaultdict(list)
    for row in rows:
        start = day((row["at"] - FIRST_DAY).days) if daily else None
        cells[start, None, None].append(row["amount"])
        cells[start, "region", row["region"]].append(row["amount"])
    found = {
        (row["window"] and row["window"]["start"], row["slice_key"], row["slice_value"]): row
        for row in profile
        if (row["column_name"], row["log_type"]) == ("amount", "INPUT")
        and row["granularity"] in (None, "1 day")
    }
    assert found.keys() == cells.keys(), found.keys() ^ cells.keys()
    for cell, amounts in cells.items():
        known = [amount for amount in amounts if amount is not None]
        assert (found[cell]["count"], found[cell]["num_nulls"]) == (len(known), amounts.count(None))
        assert found[cell]["avg"] == (pytest.approx(sum(known) / len(known)) if known else None)


def computed_afresh(folder, rows, **spec):
    """The profile and drift rows of a new monitor, on a new table, in a new state."""
    project = Project(folder)
    project.write("orders", rows)
    project.monitor("orders", **spec)
    project.refresh("orders")
    return project.profile("orders"), project.drift("orders")


def _by_key(rows):
    keys = [tuple(str(row.get(name)) for name in _KEY) for row in rows]
    assert [key for key, count in Counter(keys).items() if count > 1] == []
    # A write may reorder a table's columns, which changes no metric.
    rows = [{**row, "non_null_columns": set(row.get("non_null_columns") or ())} for row in rows]
    return dict(zip(keys, rows, strict=True))


def _is_close(actual, expected):
    if actual == expected:
        return True
    if isinstance(actual, float) and isinstance(expected, float):
        both_nan = math.isnan(actual) and math.isnan(expected)
        return both_nan or math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(actual, dict) and isinstance(expected, dict):
        return all(_is_close(actual[name], value) for name, value in expected.items())
    return False
