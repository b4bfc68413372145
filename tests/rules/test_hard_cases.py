"""Inputs that other data-quality tools have got wrong."""

import json
import math
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from reconciler.model.errors import ReconcilerError
from tests.rules.orders import rule, utc

DAILY = {"timestamp_col": "at", "granularities": ["1 day"], "lookback": "all"}


def days(*columns, **named):
    """Each list is the column `x` of one day, from 1 May 2025."""
    times = [utc(2025, 5, 1, 12) + timedelta(day) for day, xs in enumerate(columns) for _ in xs]
    return {"at": times, "x": [x for xs in columns for x in xs], **named}


def on_window(metric, column="x", **judgement):
    return rule(metric, column, scope="window", **(judgement or {"expect": "< 0.1"}))


def test_b1_a_sum_does_not_wrap(orders):
    orders.write({"x": [4 * 10**18] * 3, "d": pa.array([9 * 10**37] * 3, pa.decimal128(38, 0))})
    found = orders.values(rule("sum", "x"), rule("avg", "x"), rule("sum", "d"))
    assert found == [12 * 10**18, 4 * 10**18, 27 * 10**37]


def test_b2_integers_do_not_pass_through_doubles(orders):
    orders.write({"x": [2**53, 2**53 + 1]})
    orders.monitor(rule("max", "x", expect=f"<= {2**53}"), rule("distinct_count", "x", expect=2))
    highest, distinct = json.loads(orders.check().model_dump_json())["results"]
    assert (highest["status"], highest["value"], distinct["status"]) == ("red", 2**53 + 1, "pass")
    assert orders.output("rule_results", rule="max_x")[0]["exact_value"] == "9007199254740993"


def test_b3_decimals_are_numbers(orders):
    orders.write({"x": pa.array(map(Decimal, ["0.10", "0.20", "0.20"]), pa.decimal128(10, 2))})
    total, mean = orders.tried(rule("sum", "x", expect=0.5), rule("avg", "x", expect="< 0.17"))
    assert (total.status, mean.status, mean.exact_value) == ("pass", "pass", "1/6")


def test_b4_nothing_is_rounded_before_a_comparison(orders):
    orders.write({"few": [1] + [None] * 99_999, "most": [None] + [1] * 99_999})
    rules = rule("null_percent", "few", expect="< 100%"), rule("null_percent", "most")
    assert orders.statuses(*rules) == ["pass", "red"]


def test_b5_nan_and_infinity(orders):
    orders.write(
        {"x": [1, 3, math.nan, math.inf, -math.inf, None], "z": [0.0, -0.0] * 2 + [math.nan] * 2}
    )
    assert orders.values(
        rule("row_count"),
        *(rule(metric, "x") for metric in ["null_count", "avg", "min", "max", "distinct_count"]),
        rule("invalid_count", "x", valid={"min": 0, "max": 10}),
        rule("distinct_count", "z"),
    ) == [6, 1, 2, 1, 3, 5, 3, 2]
    (result,) = orders.tried(rule("invalid_count", "x", valid={"min": 0, "max": 10}), samples=9)
    shown = json.loads(result.model_dump_json(), parse_constant=pytest.fail)["samples"]
    assert [row["x"] for row in shown] == ["NaN", "Infinity", "-Infinity"]


def test_b6_a_column_of_nulls(orders):
    orders.write({"x": pa.nulls(3, pa.int64()), "y": [1, 2, 3]})
    metrics = ["null_percent", "distinct_count", "min", "avg", "stddev", "entropy"]
    found = orders.values(*(rule(metric, "x") for metric in metrics), rule("avg", "y"))
    assert found == [100, 0, None, None, None, None, 2]
    assert orders.statuses(rule("avg", "x", expect="> 0")) == ["no_data"]


def test_b7_and_b8_an_empty_table(orders):
    orders.write({"qty": pa.array([], pa.int64()), "at": pa.array([], pa.timestamp("us", "UTC"))})
    assert orders.statuses(
        rule("row_count", where="qty > 5", expect="= 0"),
        rule("row_count", where="qty > 5", expect="> 0"),
        rule("null_count", "qty", where="qty > 5"),
        rule("duplicate_count", "qty"),
        rule("avg", "qty", expect="> 0"),
        rule("custom_sql", sql="SELECT count(*) FROM orders", expect=0),
        rule("freshness", "at", expect="< 2 hours"),
    ) == ["pass", "red", "no_data", "no_data", "no_data", "no_data", "red"]


def test_b9_nulls_do_not_slip_through(orders):
    orders.write({"state": ["new", "oops", None], "id": [1, 2, None]})
    results = orders.tried(
        rule("invalid_count", "state", valid={"values": ["new"]}),
        rule("invalid_count", "state", valid={"values": ["new"]}, nulls="fail"),
        rule("primary_key", "id"),
    )
    assert [(r.value, r.ignored_nulls) for r in results] == [(1, 1), (2, None), (1, None)]
    assert "1 null ignored" in results[0].explanation


def test_b10_dots_and_spaces_in_names(orders):
    orders.write({"a.b": [None, 1], "a": [{"b": 5}, {"b": 6}], "unit price": [-1, 2]})
    results = orders.tried(
        rule("null_count", "a.b"),
        rule("null_count", "`a`.`b`"),
        rule("invalid_count", "unit price", valid={"min": 0}),
        rule("failed_rows", must="`unit price` >= 0"),
        rule("failed_rows", must="unit price >= 0"),
    )
    assert [result.value for result in results] == [1, 0, 1, 1, None]
    assert results[-1].status == "error"


def test_b11_letter_case(orders):
    orders.write({"OrderId": [1, 1]})
    assert orders.values(
        rule("duplicate_count", "orderid"),
        rule("failed_rows", must="ORDERID > 1"),
        rule("row_count", partition="orderID=1", group_by="orderid"),
        rule("custom_sql", sql="select sum(orderid) from ORDERS"),
    ) == [1, 2, 2, 2]
    with pytest.raises(ReconcilerError, match="Did you mean 'OrderId'"):
        orders.monitor(rule("null_count", "oderid"))


def test_b12_nested_types(orders):
    orders.write({"to": [{"zip": 1}, None, {"zip": None}], "tags": [[1], [], None]})
    assert orders.values(*(rule("null_count", n) for n in ["to", "to.zip", "tags"])) == [1, 2, 1]
    with pytest.raises(ReconcilerError, match="not lists, maps or structs"):
        orders.monitor(rule("distinct_count", "tags", expect="> 0"))


def drift_of_second_day(orders, first, second, *metrics):
    orders.write(days(first, second), "overwrite")
    return orders.tried(*map(on_window, metrics), at=utc(2025, 5, 3, 12), time_series=DAILY)


def test_b13_constant_columns(orders):
    metrics = "js_distance", "chi_squared_test.pvalue"
    same = drift_of_second_day(orders, ["EU"] * 40, ["EU"] * 25, *metrics)
    assert [result.value for result in same] == [0, 1]
    (apart,) = drift_of_second_day(orders, ["EU"] * 40, ["US"] * 25, "js_distance")
    assert (apart.status, apart.value) == ("red", pytest.approx(0.8326, abs=1e-4))


@pytest.mark.parametrize(
    ("history", "value", "status"),
    [([5] * 7, 5, "pass"), ([5] * 7, 500, "red"), ([100, 102, 98, 101, 99, 100, 100], 1000, "red")],
)
def test_b13_and_b17_a_point_is_not_its_own_baseline(orders, history, value, status):
    orders.write(days(*([each] for each in [*history, value])))
    rules = [on_window("avg", anomaly=each) for each in ["zscore", "seasonal"]]
    assert orders.statuses(*rules, at=utc(2025, 5, 9, 12), time_series=DAILY) == [status] * 2


def test_b14_empty_bins(orders):
    before = [1.0] * 50 + [2.0] * 30 + [3.0] * 20
    metric = "population_stability_index"
    (moved,) = drift_of_second_day(orders, before, [1.0] * 60 + [2.0] * 40, metric)
    assert moved.status == "red" and 0.25 < moved.value < 3
    assert drift_of_second_day(orders, before, before, metric)[0].value == 0


def test_b15_unseen_categories(orders):
    metrics = "js_distance", "chi_squared_test.statistic", "chi_squared_test.pvalue"
    found = drift_of_second_day(orders, list("ab" * 50), list("ab" * 40 + "c" * 20), *metrics)
    assert [result.value for result in found] == pytest.approx([0.2736, 22.22, 1.49e-5], rel=5e-3)


@pytest.mark.parametrize("size", [1000, 1_000_000])
def test_b16_effect_size_does_not_grow_with_the_sample(orders, size):
    times = np.repeat(np.array(["2025-05-01", "2025-05-02"], "datetime64[us]"), size)
    orders.write({"at": times, "x": np.r_[np.arange(size), np.arange(size) + 0.005 * size]})
    first, again = (
        orders.tried(on_window("ks_test.statistic"), at=utc(2025, 5, 3, 12), time_series=DAILY)[0]
        for _ in range(2)
    )
    assert (first.status, first.value) == ("pass", again.value)
    assert first.value == pytest.approx(0.005, abs=0.004)


def test_b18_days_and_hours_when_the_clocks_change(orders):
    starts = utc(2025, 3, 28), utc(2025, 10, 24)
    orders.write({"at": [start + timedelta(hours=n) for start in starts for n in range(120)]})
    series = DAILY | {"granularities": ["1 hour", "1 day"]}
    daily = rule("row_count", scope="window", granularity="1 day", expect="> 0")

    def last_finished(at, *rules):
        results = orders.tried(*rules, at=at, time_series=series, timezone="Europe/Berlin")
        return [(result.window_start, result.value) for result in results]

    assert last_finished(utc(2025, 3, 31, 12), daily) == [(utc(2025, 3, 29, 23), 23)]
    assert last_finished(utc(2025, 10, 27, 12), daily) == [(utc(2025, 10, 25, 22), 25)]
    # The long day has not finished 24 hours after its start.
    assert last_finished(utc(2025, 10, 26, 22, 30), daily) == [(utc(2025, 10, 24, 22), 24)]
    for hour in (0, 1):
        at, hourly = utc(2025, 10, 26, hour + 1, 30), daily | {"granularity": "1 hour"}
        [(start, rows)] = last_finished(at, hourly)
        assert (start.timestamp(), rows) == (utc(2025, 10, 26, hour).timestamp(), 1)
    by_partition = rule("row_count", partition="at=$[yyyymmdd-1]")
    assert orders.values(by_partition, at=utc(2025, 10, 27, 12), timezone="Europe/Berlin") == [25]


def test_b19_late_and_deleted_rows(orders, yesterday):
    orders.write({"at": [yesterday] * 100, "id": range(100)})
    orders.monitor(
        rule("row_count", scope="window", expect=">= 120"),
        time_series=DAILY | {"judge_after": "0 seconds"},
    )
    orders.refresh()
    assert orders.alerts() == [("row_count", "")]
    orders.write({"at": [yesterday] * 40, "id": range(100, 140)})
    orders.refresh()
    assert orders.alerts() == []
    orders.delta.delete("id < 10")
    orders.refresh()
    verdicts = sorted(orders.output("rule_results"), key=lambda row: row["run_id"])
    assert [(row["status"], row["value"]) for row in verdicts] == [
        ("red", 100),
        ("pass", 140),
        ("pass", 130),
    ]
    assert [Fraction(result.exact_value) for result in orders.history("row_count")] == [130]


@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
def test_a_query_that_gives_no_finite_number_is_an_error(orders, value):
    orders.write({"x": [1, value]})
    query = rule("custom_sql", sql="SELECT sum(x) FROM orders", expect="< 5", on_empty="pass")
    (result,) = orders.tried(query)
    assert result.status == "error" and f"it gives {value}" in result.explanation


def test_a_query_has_a_value_where_no_file_is_selected(orders):
    orders.write({"region": ["EU"], "shop": ["EU"]}, partition_by=["region"])
    count = "SELECT count(*) FROM orders"
    rules = (rule("custom_sql", sql=count, where=f"{name} = 'US'") for name in ("region", "shop"))
    assert orders.values(*rules) == [0, 0]


@pytest.mark.parametrize("noon", ["2025-03-01 14:00+02", "2025-03-01T07:00-05", "2025-03-01 14+02"])
def test_an_offset_in_hours_is_not_taken_for_seconds(orders, noon):
    orders.write({"at": [utc(2025, 3, 1, hour) for hour in (11, 12, 13)]})
    assert orders.values(rule("invalid_count", "at", valid={"max": noon})) == [1]


def test_a_pattern_that_cannot_be_anchored_is_refused(orders):
    orders.write({"x": ["a"]})
    (result,) = orders.tried(rule("invalid_count", "x", valid={"regex": r"\Qa"}))
    assert result.status == "error" and "Patterns are RE2" in result.explanation
