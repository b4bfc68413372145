"""Every type of column that Delta has, with its awkward values, from the table to the metrics."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from tests.accuracy.cells import Cells, check_tables, columns_of
from tests.accuracy.specs import series

FIRST = datetime(2026, 1, 1, tzinfo=UTC)
POINT = pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())})
SPECIALS = [0.0, -0.0, math.nan, math.inf, -math.inf, 1.5, -2.25]
COLUMNS = {
    "tinyint": (pa.int8(), lambda n: n % 256 - 128),
    "smallint": (pa.int16(), lambda n: n % 7),
    "int": (pa.int32(), lambda n: n * 1000 - 5000),
    "bigint": (pa.int64(), lambda n: n * 2**40),
    "float": (pa.float32(), lambda n: SPECIALS[n % 7] if n % 3 == 0 else n / 10),
    "double": (pa.float64(), lambda n: SPECIALS[n % 7] if n % 5 == 0 else math.sqrt(n)),
    "decimal(10,2)": (pa.decimal128(10, 2), lambda n: Decimal(n - 9) / 100),
    "decimal(38,18)": (pa.decimal128(38, 18), lambda n: Decimal(n * 199 - 398) / 100),
    "string": (pa.string(), lambda n: ("", " ", "é😀", "a")[n % 4] if n % 3 else f"user {n}"),
    "boolean": (pa.bool_(), lambda n: n % 3 == 0),
    "binary": (pa.binary(), lambda n: b"\xff" * (n % 4) + str(n).encode()),
    "date": (pa.date32(), lambda n: date(1969, 12, 1) + timedelta(n)),
    "timestamp": (pa.timestamp("us", "UTC"), lambda n: FIRST + timedelta(seconds=n / 8)),
    "timestamp_ntz": (pa.timestamp("us"), lambda n: datetime(2020, 1, 1) + timedelta(hours=n)),
    "array<bigint>": (pa.list_(pa.int64()), lambda n: [n, None, 0][: n % 4]),
    "map<string,int>": (pa.map_(pa.string(), pa.int32()), lambda n: [("k", n)][: n % 2]),
    "struct<x:int,tags:array<string>>": (POINT, lambda n: {"x": n % 9 or None, "tags": ["a"]}),
}


def rows_of(count, spread, seed):
    """Three days of rows whose values are drawn from about `spread` different ones."""
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 3, count)
    columns = {"at": [FIRST + timedelta(day) for day in days.tolist()]}
    for position, (kind, value) in enumerate(COLUMNS.values()):
        drawn = (rng.random(count) ** 2 * spread).astype(int) + days
        values = [None if n % 11 == 10 else value(n) for n in drawn.tolist()]
        columns[f"c{position}"] = pa.array(values, kind)
    columns["near_1e9"] = 1e9 + rng.normal(size=count)
    columns["constant"] = pa.array(days // 2)
    columns["comes_and_goes"] = pa.array(days, mask=days == 1)
    columns["never"] = pa.nulls(count, pa.string())
    return pa.table(columns)


@pytest.mark.parametrize(("count", "spread"), [(5, 20), (400, 60), (16_000, 30_000)])
def test_profile_and_drift_over_two_refreshes(project, count, spread):
    rows, reference = rows_of(count, spread, seed=1), rows_of(count // 2, spread, seed=2)
    project.write("things", rows.slice(0, count // 3))
    project.write("reference", reference.drop_columns("c1"))
    project.monitor(
        "things",
        time_series=series(granularities=["1 day", "1 week"]),
        baseline_table_name=str(project.lake / "reference"),
    )
    project.refresh("things")
    project.write("things", rows.slice(count // 3))
    project.refresh("things")
    cells = Cells(rows, rows["at"].to_pylist(), ["1 day", "1 week"])
    profile = check_tables(project, "things", cells, Cells(reference.drop_columns("c1")))
    week = next(key for key in cells.positions if key.granularity == "1 week")
    assert [profile[week, f"c{n}"]["data_type"] for n in range(len(COLUMNS))] == list(COLUMNS)


def test_a_baseline_may_hold_the_same_numbers_in_other_types(project):
    prices = [Decimal(cents) / 100 for cents in range(1, 2000, 7)]
    kinds = [pa.decimal128(10, 2), pa.decimal128(38, 18), pa.decimal128(12, 4), pa.float64()]
    columns = [pa.array(map(str, prices)).cast(kind) for kind in kinds]
    project.write(
        "prices", {"at": [FIRST] * len(prices), **dict(zip("abcd", columns, strict=True))}
    )
    project.write("reference", dict(zip("BCDA", columns, strict=True)))
    reference = str(project.lake / "reference")
    project.monitor("prices", time_series=series(), baseline_table_name=reference)
    project.refresh("prices")
    drift = [row for row in project.drift("prices") if row["column_name"] != ":table"]
    assert {row["column_name"]: row["ks_test"]["statistic"] for row in drift} == dict.fromkeys(
        "abcd", 0
    )


def test_a_nested_field_is_profiled_when_it_is_included(project):
    points = [{"x": 1, "tags": ["a"]}, {"x": None, "tags": []}, None, {"x": 4, "tags": None}]
    project.write("things", {"at": [FIRST] * 4, "Point": pa.array(points, POINT)})
    project.monitor("things", time_series=series(), columns={"include": ["point.X", "point.tags"]})
    project.refresh("things")
    fields = {
        "Point.tags": pa.array([["a"], [], None, None]),
        "Point.x": pa.array([1, None, None, 4]),
    }
    check_tables(project, "things", Cells(pa.table(fields), [FIRST] * 4, ["1 day"]))


WINDOW = "struct<start:timestamp,end:timestamp>"
TEST = "struct<statistic:double,pvalue:double>"
DATABRICKS_PROFILE = f"""
    window {WINDOW}  log_type string  logging_table_commit_version integer  monitor_version long
    granularity string  slice_key string  slice_value string  column_name string  count long
    data_type string  num_nulls long  avg double  quantiles array<double>  min double  max double
    stddev double  num_zeros long  num_nan long  min_length double  max_length double
    avg_length double  non_null_columns array<string>
    frequent_items array<struct<item:string,count:long>>  median double  distinct_count long
    percent_nan double  percent_null double  percent_zeros double  percent_distinct double
"""
DATABRICKS_DRIFT = f"""
    window {WINDOW}  granularity string  monitor_version long  slice_key string  slice_value string
    column_name string  data_type string  window_cmp {WINDOW}  drift_type string  count_delta long
    avg_delta double  percent_null_delta double  percent_zeros_delta double
    percent_distinct_delta double  non_null_columns_delta struct<added:integer,missing:integer>
    js_distance double  ks_test {TEST}  wasserstein_distance double
    population_stability_index double  chi_squared_test {TEST}  tv_distance double
    l_infinity_distance double
"""
OURS = "min_size double  max_size double  avg_size double  num_inf long"


def test_the_tables_have_databricks_columns_in_its_order(project):
    project.write("things", {"at": [FIRST]})
    project.write("things", {"at": [FIRST + timedelta(1)]})
    project.monitor("things", time_series=series())
    project.refresh("things")
    info = project.api.show("things")
    assert columns_of(info.profile_metrics_table_name) == (DATABRICKS_PROFILE + OURS).split()
    assert columns_of(info.drift_metrics_table_name) == DATABRICKS_DRIFT.split()
    versions = {
        (row["logging_table_commit_version"], row["monitor_version"])
        for row in project.profile("things")
    }
    assert versions == {(1, 0)}


def test_a_nested_null_differs_from_a_struct_that_holds_one(project):
    project.write("nested", {"items": [[None], [{"a": None}], [{"a": 1}]]})
    project.monitor("nested", snapshot={})
    project.refresh("nested")

    (row,) = project.profile("nested", column_name="items")
    assert row["distinct_count"] == 3
