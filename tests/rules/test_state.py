"""Verdicts and checkpoints in SQLite and in PostgreSQL."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.store import monitors, rule_memory, rule_results
from tests.rules.orders import Orders, rule, utc

ON_COMMITS = rule("null_count", "x", scope="new_rows")


@pytest.fixture
def orders(project_on_each_state):
    return Orders(project_on_each_state)


def monitor(orders, *rules):
    orders.monitor(*rules, starting_version=0, output_schema_name=str(orders.project.lake / "out"))
    with orders.project.api.database.read() as session:
        return monitors.get(session, "orders").id


def test_baselines_holds_and_odd_group_names(orders):
    orders.write({"x": [None, 1], "shop": ["a\0'", "😀"]})
    monitor(orders, ON_COMMITS, rule("row_count", group_by="shop", change={"red": 1}))
    orders.check(at=utc(2025, 3, 1))
    orders.write({"x": [1, 1], "shop": ["a\0'"] * 2})
    results = orders.check(at=utc(2025, 3, 2)).results
    assert [result.status for result in results] == ["red", "pass", "red", "pass"]
    assert len(orders.ack()) == 1
    assert not orders.check(rules="null_count_x").blocked


def test_old_passes_are_thinned_but_a_held_commit_stays(orders):
    for value in (1, None, 2, 3):
        orders.write({"x": [value, 0]})
    monitor_id = monitor(orders, ON_COMMITS)
    orders.refresh()

    def left_after(days):
        with orders.project.api.database.transaction() as session:
            rule_results.prune(session, monitor_id, datetime.now(UTC) + timedelta(days))
        return [result.table_version for result in orders.history("null_count_x")]

    assert [left_after(days) for days in (1, 3, 500)] == [[0, 1, 2, 3], [1, 3], [1]]


def test_what_a_newer_release_stored_is_left_alone(orders):
    orders.write({"x": [1]})
    monitor_id = monitor(orders, ON_COMMITS)
    with orders.project.api.database.transaction() as session:
        session.add(rule_memory.RuleMemoryRow(monitor_id=monitor_id, document='{"format": 99}'))
    with pytest.raises(ReconcilerError, match="newer release"):
        orders.check()
