"""Odd timestamps and runaway keys give a quick answer, and the rest of the table still counts."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from tests.refresh.orders import DAILY, counts, day, orders

MODELS = {
    "inference_log": {
        **DAILY["time_series"],
        "problem_type": "classification",
        "model_id_col": "model",
        "prediction_col": "prediction",
        "label_col": "label",
    }
}


def refusal(project):
    (refresh,) = project.api.refresh("orders")
    assert refresh.state == "FAILED"
    return refresh.message


def predictions(models, classes):
    return {"at": [day(0)] * len(models), "model": models, "prediction": classes, "label": classes}


@pytest.mark.parametrize(
    "times",
    [
        [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, tzinfo=UTC), day(0.5)],
        [datetime.min, datetime.max, datetime(2026, 1, 1, 12)],
        [datetime.min.date(), datetime.max.date(), day(0).date()],
        ["0001-01-01", "9999-12-31 23:59:59", "2026-01-01 12:00"],
        [-62135596800, 253402300799 * 10**3, 20260101],
    ],
    ids=["timestamp", "zoneless", "date", "text", "number"],
)
def test_years_1_and_9999_are_no_usable_timestamps(project, times):
    series = {**DAILY["time_series"], "granularities": ["5 minutes", "1 month"]}
    project.write("orders", {"at": times})
    project.monitor("orders", time_series=series, timezone="Pacific/Auckland")

    assert "2 rows had no usable timestamp" in project.refresh("orders").message

    assert [row["count"] for row in project.profile("orders", column_name=":table")] == [1, 1]


def test_epoch_numbers_of_any_unit_and_compact_dates_share_a_window(project):
    noon = int(day(0.5).timestamp())
    project.write("orders", {"at": [noon, noon * 10**3, noon * 10**6, noon * 10**9, 20260101]})
    project.monitor("orders", **DAILY)

    project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 5}


def test_rows_centuries_apart_make_only_their_own_windows(project):
    times = [datetime(year, 6, 1, tzinfo=UTC) for year in (100, 2026, 8999)]
    project.write("orders", {"at": times})
    project.monitor("orders", time_series={**DAILY["time_series"], "granularities": ["5 minutes"]})

    project.refresh("orders")

    rows = project.profile("orders", column_name=":table")
    assert sorted(row["window"]["start"] for row in rows) == times


def test_the_look_back_cuts_no_window_and_says_what_it_left_out(project):
    now = datetime.now(UTC)
    project.write("orders", {"at": [now - timedelta(days=400)]})
    project.monitor("orders", time_series={**DAILY["time_series"], "lookback": "2 days"})
    assert "set a longer lookback" in project.refresh("orders").message

    midnight = (now - timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
    project.write("orders", {"at": [midnight, midnight - timedelta(days=2), None]})
    message = project.refresh("orders").message

    assert "1 row from before" in message
    assert "00:00 UTC fell outside the look-back" in message
    assert "1 row had no usable timestamp" in message
    assert list(counts(project.profile("orders")).values()) == [1]


def test_a_slice_on_a_unique_column_keeps_the_most_frequent_values(project):
    ids = np.concatenate([np.arange(50_000), [49_999] * 2])
    project.write("orders", {"at": pa.repeat(day(0), len(ids)), "id": ids})
    project.monitor("orders", **DAILY, slicing_exprs=["id"])
    project.refresh("orders")
    project.write("orders", {"at": [day(0)] * 5, "id": [-1] * 5})

    project.refresh("orders")

    rows = project.profile("orders", column_name=":table", slice_key="id")
    slices = {row["slice_value"]: row["count"] for row in rows}
    assert len(slices) == 101
    assert (slices["49999"], slices["(other)"]) == (3, 50_007 - 99 - 3)


@pytest.mark.parametrize("files", [1, 2])
def test_more_than_a_thousand_models_are_refused(project, monkeypatch, files):
    monkeypatch.setattr("reconciler.engine.scanner.TASK_BYTES", 1)
    for models in np.split(np.arange(1002), files):
        project.write("orders", predictions(models, models % 2))
    project.monitor("orders", **MODELS)

    assert "'model' has more than 1,000 values" in refusal(project)


@pytest.mark.parametrize("files", [1, 2])
def test_more_than_ten_thousand_classes_are_refused(project, monkeypatch, files):
    monkeypatch.setattr("reconciler.engine.scanner.TASK_BYTES", 1)
    for classes in np.array_split(np.arange(10_001), files):
        project.write("orders", predictions(["only"] * len(classes), classes))
    project.monitor("orders", **MODELS)

    assert "more than 10,000 classes" in refusal(project)


@pytest.mark.parametrize(
    ("prediction", "label", "said"),
    [
        ([1, 0], ["fraud", "0"], "'label' holds classes such as 'fraud', which no value of 'pre"),
        (["ok", "yes"], [True, False], "'prediction' holds classes such as 'ok'"),
        ([1, 0], ["no", "1.0"], None),
    ],
)
def test_a_refresh_names_classes_that_can_never_match(project, prediction, label, said):
    project.write("orders", predictions(["m"] * 2, prediction) | {"label": label})
    project.monitor("orders", **MODELS)

    message = project.refresh("orders").message

    assert said in message if said else not message


@pytest.mark.parametrize("windows", [250_001, 600_000])
def test_too_many_new_windows_are_refused_and_the_old_ones_stay(project, windows):
    series = {**DAILY["time_series"], "granularities": ["5 minutes", "1 day"]}
    project.write("orders", orders([0]).select(["at"]))
    project.monitor("orders", time_series=series)
    project.refresh("orders")
    project.write(
        "orders", {"at": pa.array(np.arange(windows) * 300 * 10**6, pa.timestamp("us", "UTC"))}
    )

    assert "more than 250,000 new windows" in refusal(project)
    assert counts(project.profile("orders")) == {0: 6}
