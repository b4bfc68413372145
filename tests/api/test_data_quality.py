"""The real Databricks SDK's `data_quality`, against a real daemon."""

from uuid import UUID, uuid4

import pytest
from databricks.sdk import errors
from databricks.sdk.service import dataquality as q

from reconciler.store import locks, monitors
from tests.api.sites import new_table

DAY = q.AggregationGranularity.AGGREGATION_GRANULARITY_1_DAY
WEEKS = q.AggregationGranularity.AGGREGATION_GRANULARITY_2_WEEKS
UNPAUSED = q.CronSchedulePauseStatus.CRON_SCHEDULE_PAUSE_STATUS_UNPAUSED
REGRESSION = q.InferenceProblemType.INFERENCE_PROBLEM_TYPE_REGRESSION
AGGREGATE = q.DataProfilingCustomMetricType.DATA_PROFILING_CUSTOM_METRIC_TYPE_AGGREGATE
PROFILES = {
    "snapshot": q.SnapshotConfig(),
    "time_series": q.TimeSeriesConfig("at", [DAY, WEEKS]),
    "inference_log": q.InferenceLogConfig(REGRESSION, "at", [DAY], "predicted", "model", "actual"),
}


def create(live, w, name, **settings):
    table_id = w.tables.get(new_table(live.project, name)).table_id
    config = q.DataProfilingConfig(w.schemas.get("main.quality").schema_id, **settings)
    return w.data_quality.create_monitor(q.Monitor("table", table_id, data_profiling_config=config))


def active(live, w, table_id):
    def look():
        config = w.data_quality.get_monitor("table", table_id).data_profiling_config
        return config.status == q.DataProfilingStatus.DATA_PROFILING_STATUS_ACTIVE and config

    return live.until(look)


@pytest.mark.parametrize("kind", PROFILES)
def test_a_monitor_comes_back_as_it_was_sent(live, w, kind):
    settings = {
        kind: PROFILES[kind],
        "slicing_exprs": ["region"],
        "schedule": q.CronSchedule("0 0 12 1 1 ? 2099", "Europe/Oslo", UNPAUSED),
        "notification_settings": q.NotificationSettings(
            q.NotificationDestination(email_addresses=["ops@example.com"])
        ),
        "custom_metrics": [
            q.DataProfilingCustomMetric("total", "sum(amount)", [":table"], "double", AGGREGATE)
        ],
    }
    created = create(live, w, f"new_{kind}", **settings)
    config = active(live, w, str(UUID(created.object_id)))
    sent = q.DataProfilingConfig(config.output_schema_id, **settings).as_dict()
    assert {name: config.as_dict()[name] for name in sent} == sent
    assert config.output_schema_id == w.schemas.get("MAIN.quality").schema_id
    assert config.monitored_table_name == f"main.sales.new_{kind}"
    assert config.profile_metrics_table_name == f"main.quality.new_{kind}_profile_metrics"

    again = q.Monitor("table", created.object_id, data_profiling_config=config)
    updated = w.data_quality.update_monitor("table", created.object_id, again, "*")
    assert updated.data_profiling_config == config
    w.data_quality.delete_monitor("table", created.object_id)
    with pytest.raises(errors.ResourceDoesNotExist, match=r"^Cannot find Monitor"):
        w.data_quality.get_monitor("table", created.object_id)


def test_an_update_changes_only_what_its_mask_names(live, w):
    schedule = q.CronSchedule("0 0 12 1 1 ? 2099", "PST")
    table_id = create(
        live, w, "masked", snapshot=q.SnapshotConfig(), schedule=schedule, slicing_exprs=["region"]
    ).object_id

    def update(*fields, **settings):
        config = q.DataProfilingConfig("not in the mask", **settings)
        mask = ",".join(f"data_profiling_config.{field}" for field in fields)
        monitor = q.Monitor("table", table_id, data_profiling_config=config)
        return w.data_quality.update_monitor("table", table_id, monitor, mask).data_profiling_config

    later = q.CronSchedule("0 0 13 1 1 ? 2099", "UTC")
    config = update("schedule.quartz_cron_expression", schedule=later, slicing_exprs=["model"])
    assert config.schedule == q.CronSchedule(later.quartz_cron_expression, "PST", UNPAUSED)
    assert config.slicing_exprs == ["region"]
    config = update("schedule", "time_series", time_series=PROFILES["time_series"])
    assert (config.schedule, config.snapshot) == (None, None)
    config = update("time_series.granularities", time_series=q.TimeSeriesConfig("id", [DAY]))
    assert config.time_series == q.TimeSeriesConfig("at", [DAY])
    with pytest.raises(errors.InvalidParameterValue, match="Did you mean 'timestamp_column'"):
        update("time_series.timestamp_colum")


def test_refreshes_are_started_canceled_and_listed_in_pages(live, w):
    table_id = create(live, w, "paged", snapshot=q.SnapshotConfig()).object_id
    active(live, w, table_id)
    database = live.project.api.database
    with database.read() as session:
        lock = locks.of_monitor(monitors.get(session, "main.sales.paged").id)
    started = []
    with locks.hold(database, lock):
        for _ in range(4):
            refresh = w.data_quality.create_refresh("table", table_id, q.Refresh("table", table_id))
            assert refresh.state == q.RefreshState.MONITOR_REFRESH_STATE_PENDING
            ended = w.data_quality.cancel_refresh("table", table_id, refresh.refresh_id).refresh
            assert ended.state == q.RefreshState.MONITOR_REFRESH_STATE_CANCELED
            assert w.data_quality.get_refresh("table", table_id, refresh.refresh_id) == ended
            started.append(ended)
    *later, first = w.data_quality.list_refresh("table", table_id, page_size=2)
    assert [refresh for refresh in later if refresh in started] == started[::-1]
    assert first.trigger == q.RefreshTrigger.MONITOR_REFRESH_TRIGGER_DATA_CHANGE
    with pytest.raises(errors.NotImplemented):
        w.data_quality.delete_refresh("table", table_id, first.refresh_id)
    with pytest.raises(errors.NotImplemented):
        w.data_quality.update_refresh("table", table_id, first.refresh_id, first, "state")


def test_listing_shows_what_the_token_covers_from_specs_too(live, w, connect):
    made = [create(live, w, f"listed_{n}", snapshot=q.SnapshotConfig()).object_id for n in "ab"]
    table = new_table(live.project, "listed_c")
    live.project.declare("main.sales.listed_c", table_name=table, snapshot={})
    live.until(lambda: live.project.api.show(table))
    viewer = connect(live.project.api.create_token("lister", monitors="*.listed_?").token)

    listed = [monitor.object_id for monitor in viewer.data_quality.list_monitor(page_size=2)]
    assert listed == [*made, viewer.tables.get(table).table_id]
    found = viewer.data_quality.get_monitor("table", listed[-1])
    assert found.data_profiling_config.monitored_table_name == table


def test_refusals(live, w):
    config = q.DataProfilingConfig(str(uuid4()), snapshot=q.SnapshotConfig())
    table_id = w.tables.get(new_table(live.project, "refused")).table_id
    with pytest.raises(errors.ResourceDoesNotExist, match="no schema with the id"):
        w.data_quality.create_monitor(q.Monitor("table", table_id, data_profiling_config=config))
    with pytest.raises(errors.InvalidParameterValue, match="output_schema_id"):
        w.data_quality.create_monitor(q.Monitor("table", table_id))
    with pytest.raises(errors.ResourceDoesNotExist, match=r"tables\.get"):
        w.data_quality.get_monitor("table", str(uuid4()))
    with pytest.raises(errors.InvalidParameterValue, match="object_id"):
        w.data_quality.get_monitor("table", "main.sales.refused")
    with pytest.raises(errors.NotFound):
        w.tables.get("main.sales.absent")
    with pytest.raises(errors.NotFound):
        w.schemas.get("nowhere.sales")
    anomalies = q.Monitor(
        "schema", w.schemas.get("main.sales").schema_id, q.AnomalyDetectionConfig()
    )
    with pytest.raises(errors.NotImplemented, match="rules with 'anomaly'"):
        w.data_quality.create_monitor(anomalies)
