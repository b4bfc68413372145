"""A monitor's history follows it, and is never shared with another."""

import shutil
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from reconciler import Reconciler
from reconciler.app.applying import HistoryError
from reconciler.model.problems import SpecError
from tests.plans.specs import applied, write
from tests.project import read_delta
from tests.s3 import s3, s3_server  # noqa: F401

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
ORDERS = {
    "table_name": "../lake/orders",
    "time_series": {"timestamp_col": "at", "granularities": ["1 day"]},
}


def add_day(project, days_ago, rows, table="orders", mode="append"):
    project.write(table, {"at": [TODAY - timedelta(days_ago)] * rows, "id": range(rows)}, mode)


def counts(project, name):
    rows = project.profile(name, column_name="id")
    return {(TODAY - row["window"]["start"]).days: row["count"] for row in rows}


@pytest.fixture
def trimmed(project):
    """The monitor `old`, with a day in its metrics that the table no longer has."""
    add_day(project, 9, rows=3)
    add_day(project, 5, rows=2)
    applied(project, monitors={"old": ORDERS})
    project.refresh("old")
    add_day(project, 5, rows=2, mode="overwrite")
    project.refresh("old")
    assert counts(project, "old") == {9: 3, 5: 2}
    return project


def carries_on(project, name, days_ago=1):
    before = counts(project, name)
    add_day(project, days_ago, rows=4)
    assert project.refresh(name).rows_read == 4
    return before[9] == 3 and counts(project, name) == before | {days_ago: 4}


def test_a_moved_monitor_keeps_its_folder_from_a_newcomer_of_the_old_name(trimmed):
    add_day(trimmed, 2, rows=7, table="eu/orders")
    newcomer = ORDERS | {"table_name": "../lake/eu/orders"}
    applied(trimmed, monitors={"new": ORDERS | {"moved_from": "old"}, "old": newcomer})

    trimmed.refresh("old")
    assert counts(trimmed, "old") == {2: 7}
    assert carries_on(trimmed, "new")
    assert not trimmed.api.plan().has_changes


def test_a_moved_monitor_finds_its_history_after_the_state_is_lost(trimmed):
    applied(trimmed, monitors={"new": ORDERS | {"moved_from": "old"}})
    trimmed.api.close()
    for file in trimmed.home.glob("state.db*"):
        shutil.rmtree(file) if file.is_dir() else file.unlink()
    trimmed.api = Reconciler(specs=trimmed.specs, home=trimmed.home)

    applied(trimmed, monitors={"new": ORDERS, "old": ORDERS | {"table_name": "../eu/orders"}})
    assert carries_on(trimmed, "new")
    new, old = trimmed.api.list()
    assert new.profile_metrics_table_name != old.profile_metrics_table_name


def test_a_deleted_monitor_keeps_its_tables_for_when_it_returns(trimmed):
    table = trimmed.api.show("old").profile_metrics_table_name
    applied(trimmed, monitors={})
    assert len(read_delta(table, column_name="id")) == 2
    applied(trimmed, monitors={"old": ORDERS})
    assert carries_on(trimmed, "old")


def test_history_follows_the_output_there_and_back(trimmed):
    outputs = [{"output_schema_name": "../out"}, {"output_prefix": "sales"}, {}]
    places = {trimmed.api.show("old").profile_metrics_table_name}
    for days_ago, output in zip((3, 2, 1), outputs, strict=True):
        (change,) = applied(trimmed, monitors={"old": ORDERS | output}).changes
        assert change.action == "update" and "history is copied" in change.notes[0]
        assert carries_on(trimmed, "old", days_ago)
        places.add(trimmed.api.show("old").profile_metrics_table_name)
    assert len(places) == 3
    assert counts(trimmed, "old") == {9: 3, 5: 2, 3: 4, 2: 4, 1: 4}


def test_history_follows_the_output_to_an_object_store(trimmed, s3):  # noqa: F811
    catalogs = {"main": {"location": s3.uri, "storage_options": s3.options}}
    moved = ORDERS | {"output_schema_name": "main.monitoring"}
    applied(trimmed, catalogs=catalogs, monitors={"old": moved})
    add_day(trimmed, 1, rows=4)
    assert trimmed.refresh("old").rows_read == 4
    table = trimmed.api.show("old").profile_metrics_table_name
    assert sorted(row["count"] for row in read_delta(table, s3.options, column_name="id")) == [
        2,
        3,
        4,
    ]


def test_another_monitors_history_is_not_overwritten(trimmed):
    add_day(trimmed, 2, rows=7, table="other")
    output = {"output_schema_name": "../out", "output_prefix": "shared"}
    other = ORDERS | output | {"table_name": "../lake/other"}
    applied(trimmed, monitors={"old": ORDERS, "other": other})
    trimmed.refresh("other")
    applied(trimmed, monitors={"old": ORDERS})
    with pytest.raises(SpecError, match="another monitor's history"):
        applied(trimmed, monitors={"old": ORDERS | output})


def test_a_failed_copy_changes_nothing(trimmed):
    (trimmed.root / "out").write_text("a file, where a folder is due")
    with pytest.raises(HistoryError, match="Cannot copy the history of 'old'"):
        applied(trimmed, monitors={"old": ORDERS | {"output_schema_name": "../out"}})
    assert carries_on(trimmed, "old")


def test_a_table_that_is_not_ours_is_an_error_in_the_plan(project):
    write_deltalake(project.root / "out" / "orders_drift_metrics", pa.table({"theirs": [1]}))
    write(project, monitors={"orders": ORDERS | {"output_schema_name": "../out"}})
    with pytest.raises(SpecError, match=r"orders_drift_metrics .* Choose another output_prefix"):
        project.api.plan()
    assert project.api.plan(offline=True).has_changes
