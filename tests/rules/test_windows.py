"""Rules on the metrics of finished windows."""

import math
from datetime import timedelta

import pyarrow as pa
import pytest

from tests.rules.orders import rule

DAY = timedelta(1)
DAILY = {"timestamp_col": "at", "granularities": ["1 day"], "judge_after": "0 seconds"}


def on_window(metric, column=None, **fields):
    return rule(metric, column, scope="window", **fields)


def test_a_window_without_rows_counts_zero_and_an_unfinished_one_is_not_judged(orders, yesterday):
    orders.write({"at": [yesterday - 2 * DAY, yesterday, yesterday + DAY], "x": [1, 2, 3]})
    orders.monitor(
        on_window("row_count", expect="> 0"), on_window("avg", "x", expect="> 0"), time_series=DAILY
    )
    orders.refresh()
    orders.refresh()
    assert [(r.value, r.status) for r in orders.history("row_count")] == [
        (1, "pass"),
        (0, "red"),
        (1, "pass"),
    ]
    assert [result.status for result in orders.history("avg_x")] == ["pass", "no_data", "pass"]
    assert len(orders.output("rule_results")) == 6
    assert orders.alerts() == []


def test_a_window_blocks_only_when_its_rule_is_named(orders, yesterday):
    orders.write({"at": [yesterday - DAY, yesterday], "x": [1, None]})
    orders.monitor(on_window("percent_null", "x", expect="< 5%"), time_series=DAILY)
    assert orders.check(rules="percent_null_x").exit_code == 2
    unnamed = orders.check()
    assert (unnamed.exit_code, unnamed.results[0].status) == (0, "red")
    assert orders.check(rules="percent_null_x", at=yesterday).exit_code == 0
    assert orders.alerts() == [("percent_null_x", "")]


def test_mending_an_older_window_leaves_the_newest_ones_incident_open(orders, yesterday):
    orders.write({"at": [yesterday - DAY, yesterday]})
    orders.monitor(on_window("row_count", expect="> 1"), time_series=DAILY)
    orders.refresh()
    orders.write({"at": [yesterday - DAY]})
    orders.refresh()
    assert [result.status for result in orders.history("row_count")] == ["pass", "red"]
    assert orders.alerts() == [("row_count", "")]


def test_slices_drift_custom_metrics_and_changes(orders, yesterday):
    times = [yesterday - DAY] * 2 + [yesterday] * 4
    orders.write({"at": times, "shop": list("abaabb"), "x": [1, 1, 2, 2, 10, 10]})
    total = {
        "name": "total",
        "type": "aggregate",
        "input_columns": ["x"],
        "definition": "sum({{input_column}})",
        "output_data_type": "double",
    }
    results = orders.tried(
        on_window("avg", "x", slice="shop=a", expect=2),
        on_window("avg", "x", slice="shop", expect=2),
        on_window("avg_delta", "x", expect="< 1"),
        on_window("total", "x", expect=24),
        on_window("row_count", change={"against": "1 day", "red": "50%"}),
        on_window("avg", "x", expect="< 5"),
        on_window("avrg", "x", expect="< 5"),
        time_series=DAILY,
        slicing_exprs=["shop"],
        custom_metrics=[total],
    )
    assert [(r.group, r.value, r.status) for r in results] == [
        ("shop=a", 2, "pass"),
        ("shop=a", 2, "pass"),
        ("shop=b", 10, "red"),
        (None, 5, "red"),
        (None, 24, "pass"),
        (None, 4, "red"),
        (None, 6, "red"),
        (None, None, "error"),
    ]
    assert "Worst in shop=b (avg 10)" in results[-2].explanation
    assert "Did you mean 'avg'" in results[-1].explanation


def test_a_model_metric_waits_for_labels(orders, yesterday):
    labels = pa.nulls(4, pa.string())
    orders.write(
        {"at": [yesterday] * 4, "model": list("mmnn"), "guess": list("abaa"), "label": labels}
    )
    columns = {"model_id_col": "model", "prediction_col": "guess", "label_col": "label"}
    orders.monitor(
        on_window("recall.macro", name="all", expect="> 0.9"),
        on_window("accuracy_score", name="m", model="m", expect="> 0.9"),
        inference_log=DAILY | columns | {"problem_type": "classification"},
    )
    orders.refresh()
    assert ([r.status for r in orders.check().results], orders.alerts()) == (["pending"] * 2, [])
    orders.delta.update({"label": "CASE WHEN model = 'm' THEN guess ELSE 'b' END"})
    orders.refresh()
    assert [r.value for r in orders.check().results] == [pytest.approx((1 + 1 / 3) / 2), 1]
    assert orders.alerts() == [("all", "")]


def test_each_snapshot_is_a_window(orders):
    orders.write({"x": [1]})
    orders.monitor(on_window("row_count", change={"red": "50%"}), snapshot={})
    orders.refresh()
    orders.write({"x": [1]})
    orders.refresh()
    assert [result.status for result in orders.history("row_count")] == ["no_baseline", "red"]


@pytest.mark.parametrize("metric", ["null_count", "num_nulls", "Percent_Null"])
def test_a_percentage_is_of_the_windows_rows(orders, yesterday, metric):
    orders.write({"at": [yesterday] * 50, "x": [None] + [1] * 49})
    limits = (on_window(metric, "x", expect=limit) for limit in ("<= 2%", "< 2%"))
    assert orders.statuses(*limits, time_series=DAILY) == ["pass", "red"]


def test_an_infinite_value_is_an_error_and_is_judged_once(orders, yesterday):
    orders.write({"at": [yesterday], "x": [math.inf]})
    peak = {
        "name": "peak",
        "type": "aggregate",
        "input_columns": ["x"],
        "definition": "max({{input_column}})",
        "output_data_type": "double",
    }
    lenient = on_window("peak", "x", expect="< 5", on_empty="pass")
    orders.monitor(lenient, time_series=DAILY, custom_metrics=[peak])
    assert [orders.check(rules="peak_x").exit_code for _ in range(2)] == [1, 1]
    assert [row["status"] for row in orders.output("rule_results")] == ["error"]
