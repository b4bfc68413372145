"""The real Databricks SDK's `quality_monitors`, against a real daemon."""

import json
import logging
import shutil
import time

import pytest
from databricks.sdk import errors
from databricks.sdk.service import catalog as c

from reconciler.store import locks, monitors
from tests.api.sites import ADMIN_TOKEN, new_table, rows
from tests.cli.running import invoke
from tests.project import read_delta

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

State, Status = c.MonitorRefreshInfoState, c.MonitorInfoStatus
NOON = c.MonitorCronSchedule("0 0 12 1 1 ? 2099", "PST")
DAILY = c.MonitorTimeSeries("at", ["1 day"])


def create(w, table, **settings):
    settings = settings or {"snapshot": c.MonitorSnapshot()}
    return w.quality_monitors.create(table, "main.monitoring", "/Workspace/Shared/dq", **settings)


def settled(live, w, table):
    """As Databricks' own notebooks wait: for the status, and then for the first refresh."""
    live.until(lambda: w.quality_monitors.get(table).status != Status.MONITOR_STATUS_PENDING)
    live.until(lambda: w.quality_monitors.list_refreshes(table).refreshes[0].end_time_ms)
    return w.quality_monitors.get(table)


def profile(w, info, **equal):
    return read_delta(w.tables.get(info.profile_metrics_table_name).storage_location, **equal)


def test_starting_the_client_warns_of_nothing(connect, caplog):
    with caplog.at_level(logging.WARNING):
        assert connect(ADMIN_TOKEN).current_user.me().user_name == "RECONCILER_TOKEN"
    assert not caplog.records


def test_a_snapshot_monitor_from_creation_to_deletion(live, w):
    table = new_table(live.project, "customers")
    created = create(
        w,
        table.upper(),
        snapshot=c.MonitorSnapshot(),
        warehouse_id="abc",
        data_classification_config=c.MonitorDataClassificationConfig(enabled=False),
    )
    assert (created.table_name, created.monitor_version) == (table, 0)
    assert created.status == Status.MONITOR_STATUS_PENDING
    assert created.snapshot == c.MonitorSnapshot()
    assert created.drift_metrics_table_name == "main.monitoring.customers_drift_metrics"

    info = settled(live, w, table)
    assert info.status == Status.MONITOR_STATUS_ACTIVE
    assert [row["num_nulls"] for row in profile(w, info, column_name="id")] == [1]

    started = w.quality_monitors.run_refresh(table)
    assert (started.state, started.end_time_ms) == (State.PENDING, None)
    assert abs(started.start_time_ms / 1000 - time.time()) < 3600
    live.until(lambda: w.quality_monitors.get_refresh(table, started.refresh_id).end_time_ms)
    newest, *_, first = w.quality_monitors.list_refreshes(table).refreshes
    assert (newest.refresh_id, newest.state) == (started.refresh_id, State.SUCCESS)
    assert newest.trigger == c.MonitorRefreshInfoTrigger.MANUAL
    assert first.trigger == c.MonitorRefreshInfoTrigger.UNKNOWN_TRIGGER
    with pytest.raises(errors.InvalidState, match="already ended"):
        w.quality_monitors.cancel_refresh(table, started.refresh_id)
    assert w.quality_monitors.regenerate_dashboard(table).dashboard_id == info.dashboard_id

    w.quality_monitors.delete(table)
    with pytest.raises(errors.ResourceDoesNotExist, match=r"^Cannot find Monitor"):
        w.quality_monitors.get(table)
    assert len(profile(w, info, column_name="id")) == 2


def test_a_time_series_comes_back_as_it_was_sent_and_an_update_replaces_it(live, w):
    table, baseline = new_table(live.project, "orders"), new_table(live.project, "orders_base")
    total = c.MonitorMetric(
        name="total",
        definition="sum(`{{input_column}}`)",
        input_columns=["amount"],
        output_data_type=json.dumps({"name": "out", "type": "double", "nullable": True}),
        type=c.MonitorMetricType.CUSTOM_METRIC_TYPE_AGGREGATE,
    )
    settings = {
        "time_series": c.MonitorTimeSeries("at", ["1 day", "2 weeks"]),
        "slicing_exprs": ["region"],
        "custom_metrics": [total],
        "notifications": c.MonitorNotifications(c.MonitorDestination(["ops@example.com"])),
    }
    create(w, table, schedule=NOON, baseline_table_name=baseline.upper(), **settings)
    info = settled(live, w, table)
    assert {name: getattr(info, name) for name in settings} == settings
    assert info.baseline_table_name == baseline
    assert info.schedule.as_dict() == NOON.as_dict() | {"pause_status": "UNPAUSED"}
    days = profile(w, info, column_name="amount", granularity="1 day", slice_key=None)
    assert sorted(day["total"] for day in days) == [6, 22, 38]

    paused = c.MonitorCronSchedule("0 0 6 * * ?", "UTC", c.MonitorCronSchedulePauseStatus.PAUSED)
    same = w.quality_monitors.update(
        table, "MAIN.Monitoring", schedule=paused, baseline_table_name=baseline, **settings
    )
    assert (same.schedule, same.monitor_version) == (paused, 0)
    bare = w.quality_monitors.update(table, "main.monitoring", time_series=DAILY)
    assert (bare.schedule, bare.notifications, bare.baseline_table_name) == (None, None, None)
    assert (bare.monitor_version, bare.assets_dir) == (1, "/Workspace/Shared/dq")
    assert live.project.api.show(table).triggers == ("on_commit",)


def test_an_inference_log_gets_model_metrics(live, w):
    table = new_table(live.project, "scores")
    problem = c.MonitorInferenceLogProblemType.PROBLEM_TYPE_CLASSIFICATION
    log = c.MonitorInferenceLog(problem, "at", ["1 day"], "predicted", "model", "actual")
    create(w, table, inference_log=log)
    info = settled(live, w, table)
    assert info.inference_log == log
    days = profile(w, info, column_name=":table", model="*")
    assert [day["accuracy_score"] for day in days] == [0.75] * 3


def test_a_waiting_refresh_can_be_canceled(live, w):
    table, other = new_table(live.project, "slow"), new_table(live.project, "not_slow")
    create(w, table)
    create(w, other)
    settled(live, w, table)
    database = live.project.api.database
    with database.read() as session:
        lock = locks.of_monitor(monitors.get(session, table).id)
    with locks.hold(database, lock):
        waiting = w.quality_monitors.run_refresh(table).refresh_id
        with pytest.raises(errors.ResourceDoesNotExist):
            w.quality_monitors.cancel_refresh(other, waiting)
        w.quality_monitors.cancel_refresh(table, waiting)
    assert w.quality_monitors.get_refresh(table, waiting).state == State.CANCELED


def test_a_firing_with_nothing_to_do_shows_as_a_success(live, w):
    table = new_table(live.project, "quiet")
    create(w, table, time_series=DAILY, schedule=c.MonitorCronSchedule("* * * * * ?", "UTC"))
    skipped = live.until(
        lambda: [it for it in live.project.api.refreshes(table) if it.state == "SKIPPED"]
    )
    shown = w.quality_monitors.get_refresh(table, skipped[-1].refresh_id)
    w.quality_monitors.delete(table)
    assert (shown.state, shown.trigger) == (State.SUCCESS, c.MonitorRefreshInfoTrigger.SCHEDULE)
    assert "nothing to do" in shown.message


def test_a_failure_is_mailed_and_shown(live, w):
    table = new_table(live.project, "doomed")
    spec = {"table_name": table, "snapshot": {}, "retries": 0, "on_commit": False}
    w.api_client.do("POST", "/api/v1/monitors", body={"name": "doomed", "spec": spec})
    whom = c.MonitorNotifications(c.MonitorDestination(["ops@example.com"]))
    settled(live, w, table)
    w.quality_monitors.update(table, "main.other", snapshot=c.MonitorSnapshot(), notifications=whom)
    shutil.rmtree(live.project.lake / "sales/doomed")
    w.quality_monitors.run_refresh(table)

    (title,) = live.until(lambda: [title for title in live.mail.titles if "doomed" in title])
    info = w.quality_monitors.get(table)
    assert "FAILING" in title
    assert info.status == Status.MONITOR_STATUS_ERROR
    assert "sales/doomed" in info.latest_monitor_failure_msg


def test_each_refusal_raises_the_class_that_scripts_catch(live, w, connect):
    table, fresh = new_table(live.project, "taken"), new_table(live.project, "fresh")
    create(w, table)
    snapshot = {"snapshot": c.MonitorSnapshot()}
    with pytest.raises(errors.ResourceAlreadyExists, match="already exists"):
        create(w, table.title())
    for missing in ("main.sales.absent", "nowhere.sales.taken"):
        with pytest.raises(errors.NotFound):
            create(w, missing)
    with pytest.raises(errors.ResourceDoesNotExist):
        w.quality_monitors.get_refresh(table, 10**30)
    for settings, message in [
        ({"slicing_exprs": []}, "exactly one of"),
        ({"time_series": DAILY, **snapshot}, "exactly one of"),
        ({"time_series": c.MonitorTimeSeries("at", ["3 days"])}, r"granularities\[0\]: '3 days'"),
        ({"slicing_exprs": ["regoin"], **snapshot}, r"^slicing_exprs\[0\]: .*'region'"),
        ({"schedule": c.MonitorCronSchedule("0 8 * * *", "UTC"), **snapshot}, "quartz_cron"),
        ({"baseline_table_name": str(live.project.lake / "sales/taken"), **snapshot}, "no paths"),
        # The SDK retries, for minutes, whatever has these words with a capital U.
        ({"time_series": c.MonitorTimeSeries("Unexpected error", ["1d"])}, "unexpected error"),
    ]:
        with pytest.raises(errors.InvalidParameterValue, match=message):
            create(w, fresh, **settings)
    with pytest.raises(errors.Unauthenticated):
        connect("wrong").quality_monitors.get(table)
    viewer = connect(live.project.api.create_token("reader").token)
    assert viewer.quality_monitors.get(table).table_name == table
    with pytest.raises(errors.PermissionDenied, match="operator"):
        viewer.quality_monitors.run_refresh(table)
    with pytest.raises(errors.NotFound):
        w.jobs.get(1)


def test_a_table_whose_folder_has_capitals_is_found(live, w):
    live.project.write("Sales/Returns", rows())
    create(w, "main.Sales.Returns")
    assert w.quality_monitors.get("main.sales.returns").table_name == "main.Sales.Returns"


def test_an_exported_monitor_is_adopted_and_then_belongs_to_its_file(live, w):
    project, table = live.project, new_table(live.project, "adopted")
    create(w, table, time_series=DAILY, schedule=NOON, slicing_exprs=["region = 'EU'"])
    assert not project.api.plan().has_changes

    exported = invoke(project, "export", table).out
    draft = project.root / "draft"
    shutil.copytree(project.specs, draft)
    (draft / "adopted.yaml").write_text(exported)
    (change,) = invoke(project, "plan", "--json", "--specs", draft).json["changes"]
    assert (change["action"], change["name"]) == ("update", table)
    assert "adopt" in change["reason"]

    (draft / "adopted.yaml").rename(project.specs / "adopted.yaml")
    live.until(lambda: project.api.show(table).managed_by == "specs")
    assert w.quality_monitors.get(table).monitor_version == 0
    with pytest.raises(errors.InvalidState, match=r"adopted\.yaml"):
        w.quality_monitors.update(table, "main.monitoring", time_series=DAILY)
    with pytest.raises(errors.InvalidState, match=r"adopted\.yaml"):
        w.quality_monitors.delete(table)
