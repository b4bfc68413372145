"""Whatever is damaged, a refresh gives the right numbers or none."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from tests.delta_log import add, commit
from tests.refresh.orders import DAILY, SNAPSHOT, counts, latest, orders


@pytest.fixture
def monitored(project):
    project.write("orders", orders([0, 1]))
    project.monitor("orders", **DAILY)
    project.refresh("orders")
    return project


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-20])


@pytest.mark.parametrize("damage", [cut_short, Path.unlink])
def test_a_damaged_data_file_fails_the_refresh_until_it_is_back(monitored, damage):
    before = set(monitored.lake.rglob("*.parquet"))
    monitored.write("orders", orders([1]))
    (file,) = set(monitored.lake.rglob("*.parquet")) - before
    whole = file.read_bytes()
    monitored.write("orders", orders([2]))
    damage(file)

    (refresh,) = monitored.api.refresh("orders")

    assert refresh.state == "FAILED"
    assert file.name in refresh.message
    assert counts(monitored.profile("orders")) == {0: 6, 1: 6}

    file.write_bytes(whole)
    monitored.refresh("orders")

    assert counts(monitored.profile("orders")) == {0: 6, 1: 12, 2: 6}


@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
@pytest.mark.parametrize("pattern", ["*.arrow", "manifest-*"])
def test_damaged_summaries_are_computed_again(monitored, pattern, damage):
    files = list(monitored.home.glob(f"metrics/*/_orders_summaries/{pattern}"))
    assert files
    for file in files:
        damage(file)
    monitored.write("orders", orders([1, 2]))

    assert "computed again" in monitored.refresh("orders").message

    assert counts(monitored.profile("orders")) == {0: 6, 1: 12, 2: 6}
    assert monitored.refresh("orders").rows_read == 0


def test_a_damaged_summary_of_a_snapshot_is_computed_again(project):
    project.write("orders", orders([0]))
    project.monitor("orders", **SNAPSHOT)
    project.refresh("orders")
    for file in project.home.rglob("*.arrow"):
        flip_a_bit(file)
    project.write("orders", orders([1]))

    assert "damaged" in project.refresh("orders").message

    (row,) = latest(project.profile("orders", column_name=":table"))
    assert row["count"] == 12


@pytest.mark.parametrize("table", ["profile_metrics_table_name", "drift_metrics_table_name"])
def test_a_metric_table_that_was_deleted_comes_back_without_a_scan(monitored, table):
    monitored.write("orders", orders([2]))
    monitored.refresh("orders")
    shutil.rmtree(getattr(monitored.api.show("orders"), table))

    assert monitored.refresh("orders").rows_read == 0

    assert counts(monitored.profile("orders")) == {0: 6, 1: 6, 2: 6}
    assert len(monitored.drift("orders", column_name=":table")) == 2


@pytest.mark.parametrize("statistics", ["{cut", "[1]", '{"numRecords": "six"}'])
def test_statistics_that_make_no_sense_are_ignored(monitored, statistics):
    table = monitored.lake / "orders"
    action = add(table, orders([2]))
    commit(table, {"add": {**action["add"], "stats": statistics}})
    monitored.table("orders").delete("id = 7")

    monitored.refresh("orders")

    assert counts(monitored.profile("orders")) == {0: 6, 1: 5, 2: 6}


def test_a_damaged_commit_behind_a_checkpoint_is_done_without(monitored):
    monitored.table("orders").delete("id = 7")
    monitored.write("orders", orders([2]))
    monitored.table("orders").create_checkpoint()
    cut_short(monitored.lake / "orders" / "_delta_log" / f"{1:020}.json")

    monitored.refresh("orders")

    assert counts(monitored.profile("orders")) == {0: 6, 1: 5, 2: 6}


def test_somebody_elses_table_at_the_output_is_left_alone(project):
    project.write("orders", orders([0]))
    project.monitor("orders", **DAILY, output_schema_name=str(project.lake))
    project.write("orders_drift_metrics", {"precious": [1]})

    (refresh,) = project.api.refresh("orders")

    assert refresh.state == "FAILED"
    assert "output_prefix" in refresh.message
    assert project.table("orders_drift_metrics").version() == 0


@pytest.mark.parametrize("pattern", ["*.arrow", "manifest-*"])
def test_the_last_snapshot_is_the_newest_after_a_wrong_clock_and_lost_summaries(project, pattern):
    project.write("orders", orders([0]))
    project.monitor("orders", **SNAPSHOT)
    with time_machine.travel(datetime.now(UTC) + timedelta(days=3)):
        project.refresh("orders")
    for file in project.home.glob(f"metrics/*/_orders_summaries/{pattern}"):
        file.unlink()
    project.write("orders", orders([1]))

    project.refresh("orders")

    (newest,) = latest(project.profile("orders", column_name=":table"))
    assert newest["count"] == 12
