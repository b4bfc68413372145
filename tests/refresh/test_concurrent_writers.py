"""Commits that land after a refresh has opened the table, and before it has read the files."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from deltalake import DeltaTable

from reconciler.engine.archive import Archive
from reconciler.lake import output, reader, upkeep
from reconciler.store import locks
from tests.refresh.orders import DAILY, counts, orders


@pytest.fixture
def meanwhile(project, monkeypatch):
    """Refresh, with a writer that gets in just before the first data file is opened."""
    project.write("orders", orders([0]))
    project.monitor("orders", **DAILY)
    project.refresh("orders")
    project.write("orders", orders([1], first_id=10))
    project.write("orders", orders([2], first_id=20))

    def refresh(writer):
        pending, open_each = [writer], reader.open_each

        def overtaken(*arguments):
            if pending:
                pending.pop()()
            return open_each(*arguments)

        monkeypatch.setattr(reader, "open_each", overtaken)
        result = project.refresh("orders")
        assert not pending
        return result

    return refresh


def test_a_commit_waits_for_the_next_refresh(project, meanwhile):
    def writer():
        project.table("orders").delete("id = 11")
        project.write("orders", orders([2], first_id=30))

    assert meanwhile(writer).table_version == 2
    assert counts(project.profile("orders")) == {0: 6, 1: 6, 2: 6}

    assert project.refresh("orders").table_version == 4
    assert counts(project.profile("orders")) == {0: 6, 1: 5, 2: 12}


def test_a_vacuum_moves_the_refresh_to_the_new_version(project, meanwhile):
    def writer():
        project.table("orders").delete("id = 21")
        project.table("orders").optimize.compact()
        project.table("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)

    assert meanwhile(writer).table_version == project.table("orders").version()
    assert counts(project.profile("orders")) == {0: 6, 1: 6, 2: 5}


def test_a_table_made_anew_is_not_mixed_with_the_old_one(project, meanwhile):
    def writer():
        shutil.rmtree(project.lake / "orders")
        project.write("orders", orders([0, 1], each=2))

    assert meanwhile(writer).table_version == 0
    assert counts(project.profile("orders")) == {0: 2, 1: 2}


def test_a_vacuum_of_the_baseline_moves_the_refresh_to_its_new_version(project, meanwhile):
    def writer():
        project.write("baseline", orders([0], each=2), mode="overwrite")
        project.table("baseline").vacuum(0, dry_run=False, enforce_retention_duration=False)

    project.write("baseline", orders([0]))
    project.monitor("orders", **DAILY, baseline_table_name=str(project.lake / "baseline"))

    meanwhile(writer)

    drift = project.drift("orders", drift_type="BASELINE", column_name=":table")
    assert [row["count_delta"] for row in drift] == [6 - 2] * 3


def test_a_refresh_that_lost_its_lock_leaves_its_successors_files_alone(project, monkeypatch):
    project.write("orders", orders([0]))
    project.monitor("orders", **DAILY)
    publish, held, try_named = Archive.publish, [], locks.try_named

    def releasable(*arguments):
        held.append(try_named(*arguments))
        return held[-1]

    def overtaken(*arguments):
        monkeypatch.setattr(Archive, "publish", publish)
        for lock in filter(None, held):
            lock.release()
        project.write("orders", orders([1]))
        project.refresh("orders")
        publish(*arguments)

    monkeypatch.setattr(locks, "try_named", releasable)
    monkeypatch.setattr(Archive, "publish", overtaken)
    assert project.api.refresh("orders")[0].state == "FAILED"

    assert project.refresh("orders").rows_read == 0
    assert counts(project.profile("orders")) == {0: 6, 1: 6}


def test_refreshes_from_several_processes_take_turns(project):
    project.write("orders", orders([0, 1]))
    project.monitor("orders", **DAILY)

    with ThreadPoolExecutor(3) as pool:
        ended = list(pool.map(lambda _: project.run("refresh", "orders", "--json"), range(3)))

    assert [each.returncode for each in ended] == [0] * 3
    refreshes = project.api.refreshes("orders")
    assert sum(refresh.rows_read for refresh in refreshes) == 12
    assert counts(project.profile("orders")) == {0: 6, 1: 6}


@pytest.mark.parametrize(
    ("overtaken", "last_day"),
    [(1, 2), (2, 2), (1, 1)],
    ids=["an addition", "the merging", "a replacement"],
)
def test_optimizing_a_metric_table_meanwhile_doubles_no_rows(
    project, monkeypatch, overtaken, last_day
):
    monkeypatch.setattr(upkeep, "_FILES_TO_MERGE", 2)
    project.write("orders", orders([0]))
    project.monitor("orders", **DAILY)
    for number in (1, last_day):
        project.refresh("orders")
        project.write("orders", orders([number]))
    profile, commit, turn = (
        project.api.show("orders").profile_metrics_table_name,
        output._commit,
        count(1),
    )

    def commit_late(table, *arguments):
        if str(table.location) == profile and next(turn) == overtaken:
            DeltaTable(profile).optimize.compact()
        commit(table, *arguments)

    monkeypatch.setattr(output, "_commit", commit_late)
    project.refresh("orders")

    assert next(turn) > overtaken
    found = sorted(row["count"] for row in project.profile("orders", column_name=":table"))
    assert found == ([6, 6, 6] if last_day == 2 else [6, 12])
