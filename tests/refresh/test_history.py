"""Metrics outlive the rows, the spec and the state that they came from."""

import shutil

import pyarrow as pa
import pytest

from tests.project import Project
from tests.refresh.orders import DAILY, SNAPSHOT, assert_same_metrics, counts, day, orders


def trim(project, before):
    project.table("orders").delete(f"\"at\" < '{day(before).isoformat()}'")


def versions(project):
    rows = project.profile("orders", column_name=":table", slice_key=None)
    return [row["monitor_version"] for row in sorted(rows, key=lambda row: row["window"]["start"])]


@pytest.fixture
def spec(project):
    return {**DAILY, "output_schema_name": str(project.root / "metrics")}


@pytest.fixture
def trimmed(project, spec):
    """Four days were profiled, and then retention took a day and a half."""
    project.write("orders", orders(range(4)))
    project.monitor("orders", **spec)
    project.refresh("orders")
    profile, drift = project.profile("orders"), project.drift("orders")
    trim(project, before=1.5)

    refresh = project.refresh("orders")

    assert "Kept the metrics of 2 windows" in refresh.message
    assert_same_metrics(project.profile("orders"), profile)
    assert_same_metrics(project.drift("orders"), drift)
    return project


def test_a_window_that_was_cut_in_half_still_takes_appends(trimmed):
    trimmed.write("orders", orders([1.75], each=1))

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 7, 2: 6, 3: 6}


@pytest.mark.parametrize("then_optimize", [False, True])
def test_a_table_that_holds_less_than_a_window_loses_no_appended_row(project, then_optimize):
    project.monitor("orders", **DAILY)

    for quarter in range(4):
        for eighth in (0, 1):
            project.write("orders", orders([quarter / 4 + eighth / 8], each=1))
        trim(project, before=(quarter - 1) / 4)
        if then_optimize:
            project.table("orders").optimize.compact()
        project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 8}


def test_rows_that_came_and_were_trimmed_between_two_refreshes_count(trimmed):
    trimmed.write("orders", orders([1.6, 1.9], each=1))
    trim(trimmed, before=1.8)

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 8, 2: 6, 3: 6}


def test_only_discarding_history_drops_it(trimmed):
    trimmed.refresh("orders", full=True)
    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 6}

    trimmed.refresh("orders", discard_history=True)
    assert counts(trimmed.profile("orders")) == {1: 3, 2: 6, 3: 6}


def test_a_stray_old_row_does_not_erase_history(trimmed):
    trimmed.write("orders", orders([-5], each=1))
    trimmed.refresh("orders")

    trimmed.refresh("orders", full=True)

    assert counts(trimmed.profile("orders")) == {-5: 1, 0: 6, 1: 6, 2: 6, 3: 6}


def test_restoring_trimmed_rows_counts_none_twice(trimmed):
    trimmed.table("orders").restore(0)

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 6}


def test_a_window_that_empties_loses_its_rows_and_the_drift_against_it(trimmed):
    trimmed.write("orders", orders([4], first_id=100))
    trimmed.table("orders").delete("id >= 18 AND id < 24")

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 4: 6}
    assert {row["window"]["start"] for row in trimmed.drift("orders")} == {day(1), day(2)}


def test_a_column_that_comes_back_leaves_trimmed_windows_in_use(trimmed):
    rows = pa.table(trimmed.table("orders").scan()).cast(orders([]).schema)
    trimmed.write("orders", rows.drop_columns("items"), "overwrite", schema_mode="overwrite")
    trimmed.refresh("orders")
    trimmed.table("orders").restore(1)
    trimmed.write("orders", orders([1.75], each=1))

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 7, 2: 6, 3: 6}
    assert len(trimmed.drift("orders", column_name=":table")) == 3
    items = {row["window"]["start"]: row for row in trimmed.profile("orders", column_name="items")}
    assert (items[day(2)]["count"], items[day(3)]["count"]) == (6, 6)


def test_a_replace_recomputes_what_it_can_and_keeps_the_rest(trimmed, spec):
    trimmed.monitor("orders", **spec, slicing_exprs=["region"])

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 6}
    assert versions(trimmed) == [0, 0, 1, 1]
    sliced = trimmed.profile("orders", slice_key="region")
    assert {row["window"]["start"] for row in sliced} == {day(2), day(3)}


def test_a_replace_leaves_nothing_of_what_it_could_recompute(project):
    project.write("orders", orders(range(3)))
    project.monitor("orders", **DAILY, slicing_exprs=["region"])
    project.refresh("orders")

    weekly = {**DAILY["time_series"], "granularities": ["1 week"]}
    project.monitor("orders", time_series=weekly, columns={"exclude": ["amount"]})
    project.refresh("orders")

    rows = project.profile("orders")
    assert {(row["granularity"], row["slice_key"], row["monitor_version"]) for row in rows} == {
        ("1 week", None, 1)
    }
    assert "amount" not in {row["column_name"] for row in rows}
    assert project.drift("orders") == []


def test_a_table_made_anew_recomputes_the_windows_that_it_has_rows_for(trimmed):
    shutil.rmtree(trimmed.lake / "orders")
    trimmed.write("orders", orders([1, 2, 3, 4], each=2))

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 2, 2: 2, 3: 2, 4: 2}


def test_a_table_that_is_made_anew_each_day_has_drift_from_day_to_day(project):
    project.monitor("orders", **DAILY)

    for number in range(3):
        shutil.rmtree(project.lake, ignore_errors=True)
        project.write("orders", orders([number], each=2 + number))
        project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 2, 1: 3, 2: 4}
    assert [row["count_delta"] for row in project.drift("orders", column_name=":table")] == [1, 1]


def test_a_table_that_is_made_empty_and_then_loaded_counts_nothing_twice(trimmed):
    shutil.rmtree(trimmed.lake / "orders")
    trimmed.write("orders", orders([]))
    trimmed.refresh("orders")
    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 6}

    trimmed.write("orders", orders([2.5, 3], each=1))
    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 1, 3: 1}


def test_a_table_made_anew_drops_the_windows_within_it_that_it_has_no_rows_for(trimmed):
    shutil.rmtree(trimmed.lake / "orders")
    trimmed.write("orders", orders([1, 3], each=2))

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 2, 3: 2}


@pytest.mark.parametrize("kind", [DAILY, SNAPSHOT], ids=["series", "snapshot"])
def test_a_table_made_anew_may_give_a_column_another_type(project, kind):
    project.write("orders", orders([0]))
    project.monitor("orders", **kind)
    project.refresh("orders")
    shutil.rmtree(project.lake)
    project.write("orders", orders([1]).set_column(3, "amount", pa.array(["much"] * 6)))

    project.refresh("orders")

    rows = project.profile("orders", column_name="amount")
    assert sorted(row["data_type"] for row in rows) == ["double", "string"]


def test_history_is_adopted_after_the_state_was_lost(trimmed, spec):
    trimmed.api.close()
    shutil.rmtree(trimmed.home)
    project = Project(trimmed.root)
    project.write("orders", orders([3, 4], first_id=100))

    project.monitor("orders", **spec)
    refresh = project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 12, 4: 6}
    assert refresh.rows_read == 12


def test_history_is_adopted_after_the_monitor_was_deleted(trimmed, spec):
    (trimmed.specs / "orders.json").write_text('{"monitors": {}}')
    trimmed.api.apply(allow_mass_delete=True)

    trimmed.monitor("orders", **spec)
    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 6}


def test_history_survives_the_loss_of_the_summaries(trimmed):
    shutil.rmtree(trimmed.root / "metrics" / "_orders_summaries")
    trimmed.write("orders", orders([4], first_id=100))

    trimmed.refresh("orders")

    assert counts(trimmed.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 6, 4: 6}


def test_corrections_are_still_made_after_the_loss_of_the_summaries(project, spec):
    project.write("orders", orders(range(3)))
    project.monitor("orders", **spec)
    project.refresh("orders")
    shutil.rmtree(project.root / "metrics" / "_orders_summaries")
    project.table("orders").delete("id = 7")
    project.write("orders", orders([0.5], each=1))

    project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 7, 1: 5, 2: 6}


def test_a_state_restored_from_a_backup_counts_nothing_twice(trimmed):
    trimmed.api.close()
    shutil.copytree(trimmed.home, trimmed.root / "backup")
    project = Project(trimmed.root)
    for number in (3, 4):
        project.write("orders", orders([number], first_id=100))
        project.refresh("orders")
    project.api.close()
    shutil.rmtree(project.home)
    (project.root / "backup").rename(project.home)

    project = Project(project.root)
    project.refresh("orders")

    assert counts(project.profile("orders")) == {0: 6, 1: 6, 2: 6, 3: 12, 4: 6}


def test_earlier_snapshots_stay_through_a_replace(project):
    project.write("orders", orders([0]))
    project.monitor("orders", **SNAPSHOT)
    project.refresh("orders")

    project.monitor("orders", **SNAPSHOT, slicing_exprs=["region"])
    project.refresh("orders")

    assert versions(project) == [0, 1]


def test_a_replace_recomputes_a_trimmed_window_that_is_still_open(project):
    yearly = {"time_series": {**DAILY["time_series"], "granularities": ["1 year"]}}
    project.write("orders", orders([100_000, 100_001]))
    project.monitor("orders", **yearly)
    project.refresh("orders")
    trim(project, before=100_001)
    project.refresh("orders")

    project.monitor("orders", **yearly, slicing_exprs=["region"])
    project.refresh("orders")

    (row,) = project.profile("orders", column_name=":table", slice_key=None)
    assert (row["count"], row["monitor_version"]) == (6, 1)


@pytest.mark.parametrize("kind", [DAILY, SNAPSHOT], ids=["series", "snapshot"])
def test_a_new_exclusion_says_that_history_still_has_the_values(project, kind):
    project.write("orders", orders(range(3)))
    project.monitor("orders", **kind)
    project.refresh("orders")
    trim(project, 1)
    project.monitor("orders", **kind, columns={"exclude": ["region"]})

    assert "now left out, such as 'region'" in project.refresh("orders").message
    assert project.profile("orders", column_name="region")

    project.refresh("orders", discard_history=True)
    assert not project.profile("orders", column_name="region")
