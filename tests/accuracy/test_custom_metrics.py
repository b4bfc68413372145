"""Custom metrics, against the same figures worked out in plain Python."""

import statistics
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from reconciler.expressions import sandbox
from tests.accuracy.cells import Cells, Output, columns_of, naming
from tests.accuracy.specs import metric, series

FIRST = datetime(2026, 1, 30, tzinfo=UTC)
GRANULARITIES = ["1 day", "1 month"]


PARCEL_METRICS = [
    metric(
        "negative_share",
        "avg(CASE WHEN `{{input_column}}` < 0 THEN 1.0 ELSE 0.0 END)",
        columns=["weight_kg", "freight_cost"],
    ),
    metric(
        "late_parcels",
        "sum(CASE WHEN delivered_at > promised_at THEN 1 ELSE 0 END)",
        output='{"metadata":{},"name":"output","nullable":true,"type":"long"}',
    ),
    metric("parcels", "count(DISTINCT parcel_id)", output="bigint"),
    metric("late_rate", "late_parcels / nullif(parcels, 0)", "derived"),
    metric(
        "missed_damage_cost",
        "sum(CASE WHEN {{label_col}} = 'damaged' AND {{prediction_col}} <> 'damaged' "
        "THEN insured_value ELSE 0 END)",
    ),
    metric(
        "late_rate_growth",
        "{{current_df}}.late_rate / nullif({{base_df}}.late_rate, 0) - 1",
        "drift",
    ),
]


def parcels(count, seed, days=4):
    rng = np.random.default_rng(seed)

    def times(hours):
        return [FIRST + timedelta(hours=hour) for hour in rng.integers(0, hours, count).tolist()]

    return pa.table(
        {
            "parcel_id": rng.integers(0, 60, count),
            "at": times(24 * days),
            "model": rng.choice(["v1", "v2"], count),
            "depot": rng.choice(["north", "south", None], count).tolist(),
            "weight_kg": pa.array(rng.normal(1, 2, count), mask=rng.random(count) < 0.1),
            "freight_cost": rng.integers(-2, 9, count),
            "promised_at": times(200),
            "delivered_at": times(150),
            "insured_value": [Decimal(n) / 100 for n in rng.integers(100, 9999, count).tolist()],
            "state": rng.choice(["damaged", "fine", None], count).tolist(),
            "guess": rng.choice(["damaged", "fine"], count),
        }
    )


def by_hand(rows):
    """The custom columns of the profile rows that have any."""
    rows = rows.to_pylist()
    late = sum(row["delivered_at"] > row["promised_at"] for row in rows)
    distinct = len({row["parcel_id"] for row in rows})
    missed = [row for row in rows if (row["state"], row["guess"]) == ("damaged", "fine")]
    whole = {"late_parcels": late, "parcels": distinct, "late_rate": late / distinct}
    whole["missed_damage_cost"] = float(sum(row["insured_value"] for row in missed))
    # To Spark, 1.0 is a decimal with one place, and the average of those has five.
    negative = {
        name: Decimal(sum((row[name] or 0) < 0 for row in rows)) / len(rows)
        for name in ("weight_kg", "freight_cost")
    }
    return {":table": whole} | {
        name: {"negative_share": float(share.quantize(Decimal("1e-5"), "ROUND_HALF_UP"))}
        for name, share in negative.items()
    }


def check_parcels(project, rows, reference):
    def cells_of(own, *timing):
        slices = {"depot": own["depot"].to_pylist()}
        return Cells(own, *timing, slices=slices, models=own["model"].to_pylist())

    cells, baseline = cells_of(rows, rows["at"].to_pylist(), GRANULARITIES), cells_of(reference)
    expected = {
        key: by_hand(side.rows(key)) for side in (cells, baseline) for key in side.positions
    }
    info = project.api.show("parcels")
    profile = Output(info.profile_metrics_table_name, "model")
    assert {key for key, _ in profile.index} == expected.keys()
    names = [each["name"] for each in PARCEL_METRICS[:-1]]
    found = profile.table.select(names).to_pylist()
    for (key, column), position in profile.index.items():
        with naming(key, column):
            assert found[position] == dict.fromkeys(names) | expected[key].get(column, {})
    for drift_type, find in {"CONSECUTIVE": cells.before, "BASELINE": baseline.counterpart}.items():
        drift = Output(info.drift_metrics_table_name, "model", drift_type)
        assert {key for key, _ in drift.index} == {
            k for k in cells.positions if find(k) in expected
        }
        found = drift.table["late_rate_growth"].to_pylist()
        for (key, column), position in drift.index.items():
            now, before = (expected[each][":table"]["late_rate"] for each in (key, find(key)))
            growth = now / before - 1 if before and column == ":table" else None
            assert found[position] == growth, (key, column)


def test_the_five_usual_shapes_after_an_append_and_a_delete(project):
    rows, reference = parcels(300, seed=1), parcels(100, seed=2)
    project.write("parcels", rows)
    project.write("reference", reference)
    outcome = {"prediction_col": "guess", "label_col": "state", "model_id_col": "model"}
    project.monitor(
        "parcels",
        inference_log=series("at", GRANULARITIES, problem_type="classification", **outcome),
        slicing_exprs=["depot"],
        baseline_table_name=str(project.lake / "reference"),
        custom_metrics=PARCEL_METRICS,
    )
    project.refresh("parcels")
    check_parcels(project, rows, reference)

    project.write("parcels", late := parcels(40, seed=3, days=1).cast(rows.schema))
    project.refresh("parcels")
    check_parcels(project, rows := pa.concat_tables([rows, late]), reference)

    project.table("parcels").delete("parcel_id < 25 AND at >= '2026-02-01T00:00:00Z'")
    project.refresh("parcels")
    gone = (pc.field("parcel_id") < 25) & (pc.field("at") >= FIRST + timedelta(2))
    check_parcels(project, rows := rows.filter(~gone), reference)

    project.write("reference", reference := parcels(50, seed=4).cast(rows.schema), "overwrite")
    project.refresh("parcels")
    check_parcels(project, rows, reference)


def values_of(rows, name):
    """One custom column of the unsliced rows that have it, in order of time."""
    rows = [row for row in rows if row[name] is not None and row["window"] and not row["slice_key"]]
    return [row[name] for row in sorted(rows, key=lambda row: row["window"]["start"])]


def test_snapshots_with_percentiles_and_formulas_on_built_in_metrics(project):
    metrics = [
        metric("twice_skew", "2 * skew", "derived", ["x"]),
        metric("skew", "(AVG - Middle) / count", "derived", ["x"]),
        metric("middle", "percentile({{input_column}}, 0.5)", columns=["X"]),
        metric("moved", "{{current_df}}.max - {{base_df}}.middle", "drift", ["x"]),
    ]
    project.write("things", {"x": (values := [1, 2, 4, 13])})
    project.monitor("things", snapshot={}, custom_metrics=metrics)
    project.refresh("things")
    project.write("things", {"x": [30]})
    project.refresh("things")
    project.table("things").delete("x < 3")
    project.refresh("things")
    states = [values, [*values, 30], [4, 13, 30]]
    profile = project.profile("things")
    assert values_of(profile, "middle") == [3, 4, 13]
    assert values_of(profile, "twice_skew") == pytest.approx(
        [2 * (statistics.mean(each) - statistics.median(each)) / len(each) for each in states]
    )
    assert values_of(project.drift("things"), "moved") == [27, 26]


def test_the_snapshot_of_an_emptied_table_has_no_aggregates(project):
    project.write("things", {"x": [1]})
    project.monitor("things", snapshot={}, custom_metrics=[metric("kinds", "count(DISTINCT x)")])
    project.refresh("things")
    project.table("things").delete()
    project.refresh("things")
    rows = project.profile("things", column_name=":table")
    assert {row["count"]: row["kinds"] for row in rows} == {1: 1, 0: None}


@pytest.mark.parametrize(
    ("definition", "output", "stored_as", "value"),
    [
        ("avg(x)", "INT", "integer", 2),
        ("sum(x) / 3", "decimal(9, 2)", "decimal(9,2)", Decimal("1.67")),
        ("max(x) > 2", "boolean", "boolean", True),
        ("concat('#', max(x))", "string", "string", "#4"),
        ("max(at)", "timestamp", "timestamp", FIRST),
        ("max(at)", "timestamp_ntz", "timestamp_ntz", FIRST.replace(tzinfo=None)),
        ("max(at)", '{"name": "output", "type": "date"}', "date", FIRST.date()),
        ("percentile(x, array(0, 1))", "array<float>", "array<float>", [1, 4]),
        (
            "named_struct('a', min(x), 'b', max(x))",
            "struct<low:double,high:string>",
            "struct<low:double,high:string>",
            {"low": 1, "high": "4"},
        ),
    ],
)
def test_output_types(project, definition, output, stored_as, value):
    project.write("things", {"at": [FIRST] * 2, "x": [1, 4]})
    metrics = [metric("figure", definition, output=output)]
    project.monitor("things", time_series=series(), custom_metrics=metrics)
    project.refresh("things")
    assert values_of(project.profile("things"), "figure") == [value]
    location = project.api.show("things").profile_metrics_table_name
    assert columns_of(location)[-2:] == ["figure", stored_as]


def test_a_finished_window_keeps_its_aggregates_when_retention_trims_it(project):
    times = [FIRST + timedelta(hours=hours) for hours in (1, 20, 25, 30)]
    project.write("things", {"at": times, "x": [1, 2, 4, 8]})
    project.monitor("things", time_series=series(), custom_metrics=[metric("total", "sum(x)")])
    project.refresh("things")
    project.table("things").delete("x = 1")
    project.write("things", {"at": times[-1:], "x": [16]})
    for full in (False, True):
        project.refresh("things", full=full)
        assert values_of(project.profile("things"), "total") == [3, 28]


def test_a_window_that_is_trimmed_while_it_grows_has_no_aggregates_rather_than_wrong_ones(project):
    times = [FIRST + timedelta(hours=hours) for hours in (1, 2, 3, 25)]
    project.write("things", {"at": times[:2], "x": [1, 2]})
    project.monitor("things", time_series=series(), custom_metrics=[metric("total", "sum(x)")])
    project.refresh("things")
    project.table("things").delete("x = 1")
    project.refresh("things")
    assert values_of(project.profile("things"), "total") == [3]

    project.write("things", {"at": times[2:], "x": [4, 8]})

    assert "its custom aggregates are null" in project.refresh("things").message
    rows = project.profile("things", column_name=":table")
    assert sorted((row["count"], row["total"]) for row in rows) == [(1, 8), (3, None)]


def test_a_baseline_gets_the_aggregates_that_it_has_the_columns_for(project):
    project.write("things", {"at": [FIRST], "x": [5], "y": [7]})
    project.write("reference", {"X": [1, 2]})
    metrics = [
        metric("total", "sum({{input_column}})", columns=["y", "x"]),
        metric("latest", "max(at)", output="timestamp"),
        metric("gain", "{{current_df}}.total - {{base_df}}.total", "drift", ["x", "y"]),
    ]
    reference = str(project.lake / "reference")
    project.monitor(
        "things", time_series=series(), custom_metrics=metrics, baseline_table_name=reference
    )
    project.refresh("things")
    assert {row["column_name"]: row["gain"] for row in project.drift("things")} == {
        ":table": None,
        "x": 2,
    }


def test_a_percentile_of_more_values_than_fit_in_memory(project, monkeypatch):
    monkeypatch.setattr(sandbox, "MEMORY_LIMIT", 48 * 2**20)
    queries, query = [], sandbox.Sandbox.query
    monkeypatch.setattr(
        sandbox.Sandbox, "query", lambda box, sql: queries.append(sql) or query(box, sql)
    )
    values = np.random.default_rng(0).permutation(4_000_000).astype(np.int32)
    project.write("things", {"x": values, "one": np.ones(len(values), bool)})
    metrics = [metric("p90", "percentile(x, 0.9)"), metric("kinds", "count(DISTINCT x % 1000)")]
    project.monitor("things", snapshot={}, columns={"include": "one"}, custom_metrics=metrics)
    project.refresh("things")
    (row,) = project.profile("things", column_name=":table")
    assert (row["p90"], row["kinds"]) == (pytest.approx(np.quantile(values, 0.9), rel=1e-12), 1000)
    assert "row_number()" in queries[-1], "The values did fit in memory."


def test_a_metric_that_fails_on_the_data_is_named_and_the_value_is_not(project):
    project.write("things", {"code": ["12", "s3cret"]})
    metrics = [metric("fine", "count(*)"), metric("total", "sum(cast(code AS int))")]
    project.monitor("things", snapshot={}, custom_metrics=metrics)
    (refresh,) = project.api.refresh("things")
    assert refresh.state == "FAILED"
    assert "'total' failed" in refresh.message
    assert "s3cret" not in refresh.message
