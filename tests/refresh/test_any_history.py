"""After any sequence of commits, the incremental result is that of a full computation.

Set RECONCILER_TEST_WALKS for a longer search.
"""

import os
from random import Random

import pytest

from tests.project import Project
from tests.refresh.orders import (
    SNAPSHOT,
    assert_counted_by_hand,
    assert_same_metrics,
    day,
    latest,
)
from tests.refresh.walk import Walk, steps

SEEDS = range(int(os.environ.get("RECONCILER_TEST_WALKS", 2)))
OF_THE_SCHEMA = ("data_type", "non_null_columns", "non_null_columns_delta")
SERIES = {
    "time_series": {"timestamp_col": "at", "granularities": ["1 day", "1 week"], "lookback": "all"}
}


def walk_with_reference(project, seed, spec, **recompute):
    """Yields after each step, with both monitors refreshed. The reference's table is one write."""
    random, reference = Random(seed), Project(project.root / "reference")
    walk = Walk(project.lake, random, partitioned=seed % 2)
    for each in (project, reference):
        each.monitor(
            "orders", **spec, slicing_exprs=["region"], baseline_table_name=str(walk.baseline)
        )
    for step in [[], *steps(random)]:
        print([operation.__name__ for operation in step])
        for operation in step:
            operation(walk)
        rows = walk.history() if "time_series" in spec else walk.rows()
        reference.write("orders", rows, mode="overwrite", schema_mode="overwrite")
        reference.refresh("orders", **recompute)
        project.refresh("orders")
        yield walk, reference, rows.to_pylist()


def recomputable(rows, walk):
    """A window that retention has cut cannot follow its table's change of schema."""

    def is_cut(row):
        windows = filter(None, [row["window"], row.get("window_cmp")])
        return walk.expired and any(each["start"] <= day(walk.oldest_day) for each in windows)

    return [
        {**row, **dict.fromkeys(OF_THE_SCHEMA)} if is_cut(row) else row
        for row in rows
        if not (is_cut(row) and row["column_name"] == "note")
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_time_series(project, seed):
    for walk, reference, rows in walk_with_reference(project, seed, SERIES, discard_history=True):
        profile = project.profile("orders")

        assert_counted_by_hand(profile, rows, daily=True)
        for ours, theirs in (
            (profile, reference.profile("orders")),
            (project.drift("orders"), reference.drift("orders")),
        ):
            assert_same_metrics(recomputable(ours, walk), recomputable(theirs, walk))


@pytest.mark.parametrize("seed", SEEDS)
def test_snapshots(project, seed):
    refreshes = walk_with_reference(project, seed + 1000, SNAPSHOT, full=True)
    for taken, (_, reference, rows) in enumerate(refreshes, 1):
        profile = project.profile("orders")

        assert len({row["window"]["start"] for row in profile if row["window"]}) == taken
        assert_counted_by_hand(latest(profile), rows, daily=False)
        assert_same_metrics(latest(profile), latest(reference.profile("orders")))
        assert_same_metrics(latest(project.drift("orders")), latest(reference.drift("orders")))
