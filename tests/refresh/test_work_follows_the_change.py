import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from tests.delta_log import add, column, commit, delete_in_place, expire_log, metadata, protocol
from tests.refresh.orders import DAILY, SNAPSHOT, counts, day, latest, orders

either_kind = pytest.mark.parametrize("spec", [DAILY, SNAPSHOT], ids=["series", "snapshot"])


def start(project, spec, **more):
    for number in range(4):
        project.write("orders", orders([number], first_id=number * 10))
    project.monitor("orders", **spec, **more)
    assert work(project) == (24, 4)


def work(project, **options):
    refresh = project.refresh("orders", **options)
    return refresh.rows_read, refresh.files_read


@either_kind
def test_only_appended_rows_are_read(project, spec):
    start(project, spec)
    assert work(project) == (0, 0)

    project.write("orders", orders([1, 4], each=5))
    assert work(project) == (10, 1)

    project.table("orders").optimize.compact()
    assert work(project) == (0, 0)

    project.table("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert work(project) == (0, 0)

    project.write("orders", orders([5], each=3))
    project.table("orders").optimize.compact()
    assert work(project) == (3, 1)

    project.write("orders", orders([6], each=2))
    expire_log(project.lake / "orders")
    assert work(project) == (2, 1)

    assert work(project, full=True)[0] == 39


@either_kind
def test_a_new_column_is_no_reason_to_read_old_rows(project, spec):
    start(project, spec)
    rows = orders([4]).append_column("note", pa.array(["new"] * 6))

    project.write("orders", rows, schema_mode="merge")

    assert work(project) == (6, 1)


def test_a_delete_reads_only_the_windows_that_it_touched(project):
    start(project, DAILY)

    project.table("orders").delete("id = 21")
    assert work(project) == (5, 1)

    delete_in_place(project.lake / "orders", lambda rows: [1] * (rows["id"][0].as_py() == 10))
    assert work(project) == (5, 1)
    assert counts(project.profile("orders")) == {0: 6, 1: 5, 2: 5, 3: 6}


def test_untouched_windows_are_not_written_again(project):
    start(project, DAILY)

    project.write("orders", orders([1]))
    project.refresh("orders")
    rows = project.profile("orders", column_name=":table")

    written_at = {row["window"]["start"]: row["logging_table_commit_version"] for row in rows}
    assert written_at == {day(0): 3, day(1): 4, day(2): 3, day(3): 3}


def test_a_changed_baseline_is_read_without_the_table(project):
    project.write("baseline", orders([0], each=4))
    project.write("orders", orders([0, 1]))
    project.monitor("orders", **DAILY, baseline_table_name=str(project.lake / "baseline"))
    project.refresh("orders")

    project.write("baseline", orders([0], each=5))

    assert work(project) == (5, 1)
    drift = project.drift("orders", drift_type="BASELINE", column_name=":table")
    assert [row["count_delta"] for row in drift] == [6 - 9] * 2


def test_the_history_of_refreshes_says_what_each_one_read(project):
    start(project, DAILY)
    project.write("orders", orders([4], each=2))
    project.refresh("orders")

    newer, older = project.api.refreshes("orders")

    assert (newer.table_version, newer.rows_read, newer.files_read) == (4, 2, 1)
    assert (older.table_version, older.rows_read, older.files_read) == (3, 24, 4)
    assert newer.duration_seconds == (newer.ended_at - newer.started_at).total_seconds()
    assert project.api.get_refresh(older.refresh_id) == older


def test_a_renamed_column_is_read_again(project):
    table, at = project.lake / "orders", column("at", "timestamp", "at", 1)
    old, new = (
        metadata(at, column(name, "integer", "items", 2), mapping="name") for name in ("old", "new")
    )
    commit(table, protocol("columnMapping"), old, add(table, orders([0]).select(["at", "items"])))
    project.monitor("orders", **DAILY)
    project.refresh("orders")

    commit(table, new)

    assert work(project) == (6, 1)
    found = {row["column_name"]: row["count"] for row in project.profile("orders")}
    assert found == {":table": 6, "at": 6, "new": 6}


def test_a_refresh_never_writes_to_the_monitored_table(project):
    def listing():
        return {file: file.stat().st_mtime_ns for file in project.lake.rglob("*")}

    project.write("orders", orders([0, 1]))
    before = listing()

    project.monitor("orders", **DAILY)
    project.refresh("orders")

    assert listing() == before


@either_kind
def test_dropping_or_widening_a_column_in_the_log_is_no_reason_to_read(project, spec):
    table, at = project.lake / "orders", column("at", "timestamp")
    rows = orders([0]).select(["at", "items", "amount"])
    old = metadata(at, column("items", "integer"), column("amount", "double"))
    commit(table, protocol("typeWidening"), old, add(table, rows))
    project.monitor("orders", **spec)
    project.refresh("orders")

    commit(table, metadata(at, column("items", "long")))

    assert work(project) == (0, 0)
    types = {row["column_name"]: row["data_type"] for row in latest(project.profile("orders"))}
    assert types == {":table": None, "at": "timestamp", "items": "bigint"}


def test_a_partition_column_may_get_another_type(project):
    project.write("orders", orders([0]), partition_by=["region"])
    project.monitor("orders", **DAILY, columns={"exclude": ["region"]})
    project.refresh("orders")
    rows = orders([0], each=2).set_column(2, "region", pa.array([1, 2]))

    project.write("orders", rows, "overwrite", schema_mode="overwrite", partition_by=["region"])

    assert work(project) == (2, 2)
    assert counts(project.profile("orders")) == {0: 2}


@either_kind
def test_a_few_appends_are_found_without_listing_the_table(project, spec, monkeypatch):
    start(project, spec)
    project.write("orders", orders([1]))
    project.write("orders", orders([4], each=2))
    listed, get_add_actions = set(), DeltaTable.get_add_actions

    def listing(table):
        listed.add(Path(table.table_uri).name)
        return get_add_actions(table)

    monkeypatch.setattr(DeltaTable, "get_add_actions", listing)

    assert work(project) == (8, 2)
    assert work(project) == (0, 0)
    assert listed == {"orders_profile_metrics", "orders_drift_metrics"}


@either_kind
def test_a_file_that_is_added_again_counts_once(project, spec):
    table = project.lake / "orders"
    file = add(table, orders([0]).select(["at"]))
    commit(table, protocol(), metadata(column("at", "timestamp")), file)
    project.monitor("orders", **spec)
    project.refresh("orders")

    newer = add(table, orders([0], each=2).select(["at"]))
    commit(table, file, newer)
    commit(table, newer)

    assert work(project) == (2, 1)


@pytest.mark.parametrize("appends", [1, 2])
def test_a_table_that_was_put_back_from_a_backup_is_not_taken_for_its_lost_self(project, appends):
    table = project.lake / "orders"
    project.write("orders", orders([0]))
    backup = shutil.copytree(table, project.lake / "backup")
    project.write("orders", orders([1]))
    project.monitor("orders", **DAILY)
    project.refresh("orders")

    shutil.rmtree(table)
    backup.rename(table)
    for _ in range(appends):
        project.write("orders", orders([2], each=2))
    project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 6, 2: 2 * appends}


def test_an_append_reaches_its_week_without_the_summaries_of_other_days(project):
    project.write("orders", orders([0]))
    project.monitor("orders", time_series=DAILY["time_series"] | {"granularities": ["1d", "1w"]})
    project.refresh("orders")
    of_first_day = set(project.home.glob("metrics/*/_orders_summaries/*.arrow"))
    project.write("orders", orders([2]))
    project.refresh("orders")
    (daily,) = (file for file in of_first_day if file.exists())
    daily.write_bytes(b"never read")

    project.write("orders", orders([2], each=2))

    assert work(project) == (2, 1)
    (week,) = project.profile("orders", granularity="1 week", column_name=":table")
    assert week["count"] == 14


@pytest.mark.parametrize("written", ["5", "+5"])
def test_an_appended_file_has_its_partition_value(project, written):
    table, fields = project.lake / "orders", (column("at", "timestamp"), column("shop", "integer"))
    commit(table, protocol(), metadata(*fields, partition_by=["shop"]))
    project.monitor("orders", **DAILY)
    project.refresh("orders")

    commit(table, add(table, orders([0]).select(["at"]), {"shop": written}))

    assert work(project) == (6, 1)
    assert [row["max"] for row in project.profile("orders", column_name="shop")] == [5]
