"""An append takes short cuts: its files come from the log, and it joins coarser windows at once."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

from tests.delta_log import expire_log
from tests.refresh.orders import DAILY, assert_same_metrics, computed_afresh, orders

PARTITIONS = {
    "text": ["a b", "50%", "a%20b", "a/b=c", "é日本", "", None],
    "timestamp": [datetime(2026, 1, 1, 1, 2, 3, 456789, UTC), None],
    "zoneless": [datetime(1960, 1, 1), None],
    "date": [date(1, 1, 1), None],
    "decimal": [Decimal("1.50"), None],
    "boolean": [True, False, None],
    "binary": [b"\xff\x00", None],
}


def test_the_log_and_a_listing_agree_on_partitioned_files(project):
    def append(number):
        rows = orders([number], each=7)
        for name, values in PARTITIONS.items():
            rows = rows.append_column(name, pa.array((values * 7)[:7]))
        project.write("orders", rows, partition_by=list(PARTITIONS))

    append(0)
    project.monitor("orders", **DAILY)
    project.refresh("orders")
    append(1)
    project.refresh("orders")
    from_the_log = project.profile("orders")

    project.table("orders").alter.set_table_description("One more commit.")
    expire_log(project.lake / "orders")

    assert project.refresh("orders").rows_read == 0
    project.refresh("orders", discard_history=True)
    assert_same_metrics(from_the_log, project.profile("orders"))


def test_late_rows_new_slices_and_new_columns_reach_every_level(project, tmp_path):
    levels = {"granularities": ["1 hour", "1 day", "1 week", "1 month", "1 year"]}
    spec = {
        "time_series": DAILY["time_series"] | levels,
        "timezone": "America/New_York",
        "slicing_exprs": ["region"],
    }
    clocks_go_back = datetime(2025, 11, 2, 6, tzinfo=UTC)

    def rows(region, hours, **more):
        times = [clocks_go_back + timedelta(hours=each) for each in hours]
        return pa.table({"at": times, "region": [region] * len(hours), "amount": hours, **more})

    appends = [
        rows("north", [-1, 0, 22]),
        rows("south", [-1, 23, -30], note=["a", "b", None]),
        rows("north", [0, -30, 1500]),
    ]
    for number, each in enumerate(appends):
        project.write("orders", each, schema_mode="merge")
        if number == 0:
            project.monitor("orders", **spec)
        assert project.refresh("orders").rows_read == len(each)

    everything = pa.concat_tables(appends, promote_options="default")
    profile, drift = computed_afresh(tmp_path / "afresh", everything, **spec)
    assert_same_metrics(project.profile("orders"), profile)
    assert_same_metrics(project.drift("orders"), drift)
