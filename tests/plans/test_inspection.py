"""What a plan learns from the tables."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler import Reconciler
from reconciler.model.problems import SpecError
from tests.plans.specs import LOCKED_CATALOG, actions, applied, messages, snapshot, write


def test_what_does_not_bind_is_an_error_with_its_place(project):
    for table in "ab":
        project.write(table, {"region": ["eu"], "amount": [1]})
    (project.specs / "m.yaml").write_text(
        """monitors:
  a:
    table_name: ../lake/a
    snapshot: {}
    slicing_exprs:
      - region
      - amont > 100
  b:
    table_name: ../lake/b
    time_series: {timestamp_col: at, granularities: 1 day}
"""
    )
    with pytest.raises(SpecError) as raised:
        project.api.apply()
    first, second = raised.value.problems
    assert (first.file, first.line, first.field) == ("m.yaml", 7, "monitors.a.slicing_exprs[1]")
    assert "Did you mean 'amount'?" in first.message
    assert (second.line, second.field) == (10, "monitors.b.time_series.timestamp_col")
    assert project.api.list() == []


def test_a_plan_saved_offline_is_checked_when_it_is_applied(project):
    project.write("a", {"id": [1]})
    write(project, monitors={"a": snapshot("a", slicing_exprs=["nope"])})
    plan = project.api.plan(offline=True)
    with pytest.raises(SpecError, match="nope"):
        project.api.apply(plan)


def test_a_table_that_is_absent_or_out_of_reach_is_a_warning(project):
    write(
        project,
        catalogs={"main": LOCKED_CATALOG},
        monitors={"a": snapshot("a"), "b": {"table_name": "main.s.b", "snapshot": {}}},
    )
    assert messages(project.api.plan(offline=True), "warning") == ""
    warnings = messages(project.api.apply(), "warning")
    assert "There is no Delta table" in warnings and "NOT_SET_ANYWHERE is not set" in warnings
    assert len(project.api.list()) == 2


def test_a_monitor_that_its_table_broke_can_still_be_paused(project):
    project.write("a", {"id": [1], "region": ["eu"]})
    monitor = snapshot("a", slicing_exprs=["region"])
    applied(project, monitors={"a": monitor})
    project.write("a", {"id": [1]}, "overwrite", schema_mode="overwrite")

    plan = applied(project, monitors={"a": monitor | {"paused": True}})
    assert actions(plan) == {"a": "update"}
    assert "region" in messages(plan, "warning")


def test_the_scan_leaves_out_files_before_the_look_back(project):
    for days_ago in (100, 2, 1):
        project.write("a", {"at": [datetime.now(UTC) - timedelta(days_ago)]})
    series = {"timestamp_col": "at", "granularities": ["1 day"]}
    (change,) = applied(
        project, monitors={"a": {"table_name": "../lake/a", "time_series": series}}
    ).changes

    sizes = {file.stat().st_size for file in (project.lake / "a").glob("*.parquet")}
    assert (change.scan.files, {change.scan.bytes / 2}) == (2, sizes)
    assert project.refresh("a").files_read == 2


def test_relative_paths_hold_for_a_job_that_is_given_only_the_home(project, monkeypatch):
    project.write("a", {"id": [1, 2]})
    applied(project, monitors={"a": snapshot("a")})
    monkeypatch.chdir(project.lake)
    (refresh,) = Reconciler(home=project.home).refresh("a")
    assert (refresh.state, refresh.rows_read) == ("SUCCESS", 2)
