"""Which refreshes take a snapshot, and which earlier snapshots follow the baseline."""

from datetime import timedelta

import pytest

from reconciler.engine import refresh as engine
from reconciler.engine import timelines
from reconciler.engine.archive import DRIFT, PROFILE, Archive
from reconciler.engine.tasks import open_executor
from reconciler.lake.location import Location
from reconciler.lake.snapshot import open_snapshot
from reconciler.model.monitor import MonitorSpec
from tests.project import read_delta
from tests.refresh.orders import SNAPSHOT, day, orders


@pytest.fixture
def refresh_at(project):
    """The engine alone, since it takes the time as an argument. Gives counts by minute."""
    spec, output = MonitorSpec(table_name="/orders", **SNAPSHOT), Location(str(project.root))
    archive = Archive(*map(output.child, ("summaries", PROFILE, DRIFT)))

    def refresh(minute, by_commit):
        now, table = day(0) + timedelta(minutes=minute), open_snapshot(output.child("lake/orders"))
        with open_executor() as executor:
            request = engine.Request(
                spec, 0, day(0), now, table, None, archive, executor, by_commit=by_commit
            )
            outcome = engine.refresh(request, names[-1])
        names.append(outcome.manifest_name)
        archive.publish(outcome.manifest)
        rows = read_delta(project.root / PROFILE, column_name=":table")
        return {(row["window"]["start"] - day(0)).seconds // 60: row["count"] for row in rows}

    names = [None]
    return refresh


def test_commits_add_at_most_one_snapshot_an_hour(project, refresh_at):
    for minute in (0, 30, 59, 60):
        project.write("orders", orders([0], each=1))
        taken = refresh_at(minute, by_commit=True)
    assert taken == {0: 3, 60: 4}

    assert refresh_at(200, by_commit=True) == taken
    assert refresh_at(201, by_commit=False) == {**taken, 201: 4}


def test_only_the_latest_snapshots_follow_a_changed_baseline(project, monkeypatch):
    monkeypatch.setattr(timelines, "_SNAPSHOTS_KEPT", 2)
    project.write("orders", orders([0]))
    project.write("baseline", orders([0], each=1))
    project.monitor("orders", **SNAPSHOT, baseline_table_name=str(project.lake / "baseline"))
    for _ in range(3):
        project.refresh("orders")

    project.write("baseline", orders([0], each=1))
    project.refresh("orders")

    drift = project.drift("orders", drift_type="BASELINE", column_name=":table")
    drift.sort(key=lambda row: row["window"]["start"])
    assert [row["count_delta"] for row in drift] == [5, 5, 4, 4]
