"""A process that is killed at any write loses nothing, counts nothing twice and leaves no lock."""

import shutil

import pyarrow as pa
import pytest

from tests.project import Project
from tests.refresh import killer
from tests.refresh.orders import (
    DAILY,
    SNAPSHOT,
    assert_same_metrics,
    computed_afresh,
    counts,
    orders,
)


@pytest.fixture(scope="module")
def refresh_elsewhere():
    with killer.serving() as refresh:
        yield refresh


def crashes(project, refresh_elsewhere, passes_through, **options):
    """Yields the project as each crash leaves it, starting from the same files every time."""
    project.api.close()
    saved = shutil.copytree(project.root, project.root.with_name(f"{project.root.name}-saved"))
    writes = refresh_elsewhere(project, **options)
    assert {f"{kind} #1" for kind in passes_through} <= set(writes)
    for write in writes:
        print(f"Killed before {write}")
        shutil.rmtree(project.root)
        shutil.copytree(saved, project.root)
        refresh_elsewhere(project, die_at=write, **options)
        survivor = Project(project.root)
        yield survivor
        survivor.api.close()


def assert_recovered(project, earlier_refreshes):
    states = [refresh.state for refresh in project.api.refreshes("orders")]
    assert states[0] == "SUCCESS"
    assert states[1 : len(states) - earlier_refreshes] in ([], ["FAILED"])
    summaries = [file.name for file in project.home.glob("metrics/*/_orders_summaries/*")]
    assert sum(name.startswith("manifest") for name in summaries) == 1
    assert not [name for name in summaries if name.endswith(".tmp")]
    return "FAILED" in states


def test_a_first_refresh(project, refresh_elsewhere, tmp_path_factory):
    project.write("orders", orders([0, 1]))
    project.monitor("orders", **DAILY)
    later = orders([1, 2], first_id=100)
    rows = pa.concat_tables([orders([0, 1]), later])
    profile, drift = computed_afresh(tmp_path_factory.mktemp("afresh"), rows, **DAILY)
    marked_failed = []

    for survivor in crashes(
        project, refresh_elsewhere, ["create orders_drift_metrics", "commit state"]
    ):
        survivor.write("orders", later)
        survivor.refresh("orders")

        assert_same_metrics(survivor.profile("orders"), profile)
        assert_same_metrics(survivor.drift("orders"), drift)
        marked_failed.append(assert_recovered(survivor, earlier_refreshes=0))
    assert all(marked_failed[2:])


def test_a_refresh_that_corrects_windows_and_tidies_up(
    project, refresh_elsewhere, tmp_path_factory
):
    project.monitor("orders", **DAILY)
    for number in range(19):
        project.write("orders", orders([0, 1, 2], each=2, first_id=number * 10))
        project.refresh("orders")
    project.table("orders").delete("id = 35")
    project.write("orders", orders([3], each=2, first_id=500))
    rows = pa.table(project.table("orders").scan())
    profile, drift = computed_afresh(tmp_path_factory.mktemp("afresh"), rows, **DAILY)
    upkeep = [
        "create_checkpoint orders_profile_metrics",
        "delete from orders_profile_metrics",
        "delete from orders_drift_metrics/_delta_log",
    ]

    for survivor in crashes(project, refresh_elsewhere, upkeep):
        survivor.refresh("orders")

        assert_same_metrics(survivor.profile("orders"), profile)
        assert_same_metrics(survivor.drift("orders"), drift)
        assert_recovered(survivor, earlier_refreshes=19)


def test_a_snapshot_is_taken_whole_or_not_at_all(project, refresh_elsewhere):
    project.write("orders", orders([0]))
    project.monitor("orders", **SNAPSHOT)
    project.refresh("orders")
    project.write("orders", orders([1]))

    for survivor in crashes(
        project, refresh_elsewhere, ["create_write_transaction orders_drift_metrics"]
    ):
        survivor.refresh("orders")

        rows = survivor.profile("orders", column_name=":table")
        assert sorted(row["count"] for row in rows) in ([6, 12], [6, 12, 12])
        assert len(survivor.drift("orders", column_name=":table")) == len(rows) - 1
        assert_recovered(survivor, earlier_refreshes=1)


@pytest.mark.parametrize("spec", [DAILY, SNAPSHOT], ids=["series", "snapshot"])
def test_a_long_first_refresh_resumes(project, refresh_elsewhere, spec):
    for number in range(6):
        project.write("orders", orders([number // 2], first_id=number * 10))
    project.monitor("orders", **spec)

    refresh_elsewhere(project, die_at="write .json in _orders_summaries #4", slow=True)
    project.table("orders").delete("id = 1")
    refresh = project.refresh("orders")

    found = [row["count"] for row in project.profile("orders", column_name=":table")]
    assert 0 < refresh.rows_read < 35
    assert sorted(found) == ([11, 12, 12] if spec is DAILY else [35])


def test_the_scan_of_a_table_made_anew_resumes_and_keeps_history(project, refresh_elsewhere):
    project.write("orders", orders([0, 1, 2], each=4))
    project.monitor("orders", **DAILY)
    project.refresh("orders")
    shutil.rmtree(project.lake)
    for number in range(4):
        project.write("orders", orders([1 + number // 2]))
    project.api.close()

    refresh_elsewhere(project, die_at="write .json in _orders_summaries #2", slow=True)
    survivor = Project(project.root)

    assert survivor.refresh("orders").rows_read == 18
    assert counts(survivor.profile("orders")) == {0: 4, 1: 12, 2: 12}
