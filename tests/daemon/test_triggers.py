"""What starts a run, on a clock that the test moves."""

import shutil
import threading
from datetime import datetime, timedelta

import pytest

from reconciler.app import transitions
from reconciler.daemon import polling
from reconciler.lake.probe import Probe
from reconciler.model.errors import ReconcilerError
from reconciler.model.runs import Reason
from reconciler.store import monitors
from tests.daemons import until
from tests.turns import NO_NULLS, cron

HOURLY = cron("0 0 * * * ?")


@pytest.fixture
def orders(project, clock, turns):
    """Declares the monitor, or edits it, and returns the refreshes that follow."""
    clock.set("2030-01-01T00:10Z")
    project.write("orders", {"id": [1, 2]})

    def declare(**fields):
        project.monitor("orders", **{"rules": [NO_NULLS], **fields})
        return turns.take()

    return declare


def reasons(refreshes):
    return [each.reason for each in refreshes]


def firings(refreshes):
    assert {each.trigger for each in refreshes} <= {"SCHEDULE"}
    return [f"{each.scheduled_at:%d %H:%M}" for each in refreshes]


@pytest.mark.parametrize("trigger", [{}, {"schedule": HOURLY}], ids=["on_commit", "schedule"])
def test_a_new_or_replaced_monitor_refreshes_at_once(orders, turns, trigger):
    assert reasons(orders(snapshot={}, **trigger)) == ["new_monitor"]
    assert orders(snapshot={}, owner="sales", **trigger) == []
    (again,) = orders(snapshot={}, slicing_exprs=["id"], **trigger)
    assert (again.state, again.monitor_version) == ("SUCCESS", 1)
    assert turns.take() == []


def test_a_monitor_replaced_during_a_run_refreshes_after_it(project, orders, turns):
    orders(snapshot={}, schedule=HOURLY)
    (old,) = project.api.refresh("orders", wait=False)
    with transitions.locked(project.api, 1) as steps:
        steps.start(steps.find(old.refresh_id, "PENDING"), attended=False)
    orders(snapshot={}, schedule=HOURLY, slicing_exprs=["id"])
    project.api.cancel_refresh(old.refresh_id)
    assert [each.monitor_version for each in turns.take()] == [1]


def test_a_schedule_fires_once_in_its_zone_and_ignores_commits(project, orders, clock, turns):
    orders(schedule=cron("0 0 12 * * ?", "PST"))
    project.write("orders", {"id": [3]})
    clock.set("2030-01-01T19:59Z")
    assert turns.take() == []
    clock.advance("1 minute")
    assert firings(turns.take()) == ["01 20:00"]
    turns.restart()
    assert turns.take() == []


def test_one_run_catches_up_after_downtime(orders, clock, turns):
    orders(schedule=cron("0/5 * * * * ?"))
    clock.set("2031-06-07T08:09:01Z")
    turns.restart()
    first, *later = turns.take()
    assert first.scheduled_at >= datetime.fromisoformat("2031-06-07T08:09:00Z")
    assert all(each.scheduled_at > first.scheduled_at for each in later)


def test_firings_wait_their_turn_up_to_a_limit(project, orders, clock, turns, monkeypatch):
    monkeypatch.setattr(transitions, "MAX_PENDING", 2)
    orders(schedule=HOURLY)
    for _ in range(3):
        clock.advance("1 hour")
        turns.notice()
    assert firings(turns.work()) == ["01 01:00", "01 02:00"]
    assert "03:00" in project.api.audit(action="dropped")[0].summary


def test_an_edited_schedule_takes_over(orders, clock, turns):
    orders(schedule=HOURLY)
    assert orders(schedule=cron("0 30 1 * * ?")) == []
    clock.set("2030-01-01T01:20Z")
    assert turns.take() == []
    clock.advance("10 minutes")
    assert firings(turns.take()) == ["01 01:30"]


def test_a_clock_set_back_a_little_repeats_no_firing(orders, clock, turns):
    orders(schedule=HOURLY)
    clock.set("2030-01-01T01:00:01Z")
    assert firings(turns.take()) == ["01 01:00"]
    clock.set_back("20 minutes")
    assert turns.take() == []
    clock.advance("30 minutes")
    assert turns.take() == []
    clock.advance("1 hour")
    assert firings(turns.take()) == ["01 02:00"]


def test_a_schedule_goes_on_once_a_wrong_clock_is_corrected(orders, clock, turns):
    orders(schedule=HOURLY)
    clock.set("2040-01-05T07:10Z")
    turns.restart()
    turns.notice()
    clock.set("2030-01-01T00:20Z")
    assert firings(turns.take()) == ["05 07:00"]
    clock.advance("1 hour")
    assert firings(turns.take()) == ["01 01:00"]


def test_commits_are_not_held_up_by_a_clock_set_back(project, orders, clock, turns):
    orders(min_interval="1 minute")
    clock.set_back("2 hours")
    project.write("orders", {"id": [3]})
    turns.notice()
    clock.advance("1 minute")
    assert reasons(turns.take()) == ["commit"]


def test_a_burst_of_commits_is_one_run_after_min_interval(project, orders, clock, turns):
    orders(min_interval="10 minutes")
    for number in range(3):
        project.write("orders", {"id": [number]})
        assert turns.take() == []
        clock.advance("2 minutes")
    clock.advance("4 minutes")
    (run,) = turns.take()
    assert (run.trigger, run.table_version) == ("DATA_CHANGE", 3)
    clock.advance("1 day")
    assert turns.take() == []


def test_by_default_a_monitor_rests_ten_times_its_last_run(project, orders, clock, turns):
    orders()
    project.write("orders", {"id": [3]})
    (run,) = turns.take()
    with transitions.locked(project.api, 1) as steps:
        steps.find(run.refresh_id, "SUCCESS").started_at = run.ended_at - timedelta(minutes=1)
    project.write("orders", {"id": [4]})
    clock.advance("7 minutes")
    assert turns.take() == []
    clock.advance("3 minutes")
    assert reasons(turns.take()) == ["commit"]


def test_only_commits_that_nobody_has_read_start_a_run(project, orders, turns):
    orders(min_interval="0 seconds")
    project.write("orders", {"id": [3]})
    project.refresh("orders")
    assert turns.take() == []
    project.write("orders", {"id": [4]})
    turns.restart()
    assert reasons(turns.take()) == ["commit"]


def test_a_table_made_anew_and_a_new_baseline_are_noticed(project, orders, turns):
    project.write("base", {"id": [1]})
    orders(snapshot={}, baseline_table_name=str(project.lake / "base"), min_interval="0 seconds")
    shutil.rmtree(project.lake / "orders")
    project.write("orders", {"id": [7, 8, 9]})
    assert [each.rows_read for each in turns.take()] == [3]
    project.write("base", {"id": [2]})
    assert reasons(turns.take()) == ["commit"]


def test_an_edited_rule_is_judged_with_no_commit(project, orders):
    orders()
    assert reasons(orders(rules=[{"metric": "row_count", "expect": "> 5"}])) == ["spec_change"]
    assert [alert.rule for alert in project.api.alerts()] == ["row_count"]


def test_a_dead_table_turns_stale_by_the_clock(project, clock, turns):
    project.write("events", {"at": [clock.now()]})
    fresh = {"metric": "freshness", "column": "at", "expect": "< 2 hours"}
    project.monitor("events", rules=[fresh])
    turns.take()
    clock.advance("1 hour")
    assert (turns.take(), project.api.alerts()) == ([], [])
    clock.advance("61 minutes")
    assert reasons(turns.take()) == ["clock"]
    assert [alert.rule for alert in project.api.alerts()] == ["freshness_at"]


def test_a_window_that_closes_empty_is_judged_by_the_clock(project, clock, turns):
    clock.set("2030-01-01T10:30Z")
    project.write("events", {"at": [clock.now() - timedelta(hours=1), clock.now()]})
    series = {"timestamp_col": "at", "granularities": ["1 hour"], "judge_after": "10 minutes"}
    rule = {"metric": "row_count", "scope": "window", "granularity": "1 hour", "expect": "> 0"}
    project.monitor("events", time_series=series, rules=[rule])
    turns.take()
    clock.set("2030-01-01T11:11Z")
    assert (reasons(turns.take()), project.api.alerts()) == (["clock"], [])
    clock.set("2030-01-01T12:11Z")
    assert reasons(turns.take()) == ["clock"]
    assert [alert.rule for alert in project.api.alerts()] == ["row_count"]


def test_paused_stops_automatic_runs_only(project, orders, clock, turns):
    triggers = {"schedule": HOURLY, "on_commit": True, "min_interval": "1 hour"}
    orders(**triggers)
    project.write("orders", {"id": [3]})
    turns.notice()
    assert orders(**triggers, paused=True) == []
    assert project.api.refreshes("orders")[0].state == "CANCELED"
    project.api.refresh("orders", wait=False)
    assert reasons(turns.take()) == ["request"]
    project.write("orders", {"id": [4]})
    clock.advance("5 hours")
    assert turns.take() == []
    (resumed,) = orders(**triggers)
    assert resumed.table_version == 2


def test_retries_back_off_and_a_failed_monitor_is_revisited(project, orders, clock, turns):
    orders(retries=2, retry_delay="10 minutes", min_interval="0 seconds")
    (project.lake / "orders").rename(project.lake / "away")
    attempts = []
    for wait in ("0", "8", "4", "18", "5"):
        clock.advance(f"{wait} minutes")
        attempts.append([(each.attempt, each.state) for each in turns.take()])
    assert attempts == [[(1, "FAILED")], [], [(2, "FAILED")], [], [(3, "FAILED")]]
    assert project.api.show("orders").status.endswith("ERROR")
    clock.advance("6 minutes")
    assert reasons(turns.take()) == ["clock"]
    (project.lake / "away").rename(project.lake / "orders")
    assert [each.state for each in turns.take()] == ["SUCCESS"]
    assert project.api.alerts() == []


def test_an_edit_ends_the_wait_for_a_retry(project, orders, turns):
    fields = {"retry_delay": "1 hour", "min_interval": "0 seconds"}
    orders(**fields)
    (project.lake / "orders").rename(project.lake / "away")
    assert [each.attempt for each in turns.take()] == [1]
    assert [each.attempt for each in orders(**fields, owner="sales")] == [2]


def test_two_daemons_queue_each_cause_once(project_on_each_state, orders, clock, turns, project):
    orders(schedule=HOURLY, on_commit=True, output_schema_name=str(project.lake / "out"))
    project.write("orders", {"id": [3]})
    clock.advance("1 hour")
    turns.notice()
    turns.restart(awake_for=3600)
    assert sorted(reasons(turns.take())) == ["commit", "schedule"]


@pytest.mark.parametrize("on_commit", [True, False])
def test_a_cancelled_first_refresh_is_made_up_for(project, clock, turns, on_commit):
    project.write("orders", {"id": [1]})
    project.monitor("orders", rules=[NO_NULLS], on_commit=on_commit)
    turns.notice()
    (first,) = project.api.refreshes("orders")
    project.api.cancel_refresh(first.refresh_id)
    assert turns.take() == []
    clock.advance("61 minutes")
    assert reasons(turns.take()) == ["new_monitor"]
    assert project.api.show("orders").status == "ACTIVE"


def test_a_check_does_not_stand_in_for_the_first_refresh(project, turns):
    project.write("orders", {"id": [1]})
    project.monitor("orders", rules=[NO_NULLS], on_commit=False)
    with transitions.locked(project.api, 1) as steps:
        steps.start(steps.create(Reason.CHECK), attended=True)
    turns.notice()
    assert reasons(project.api.refreshes("orders")) == ["new_monitor"]


def test_tables_on_a_dead_mount_hold_up_no_other(project, turns, monkeypatch):
    mounted, poll = threading.Event(), Probe.poll

    def hanging(probe):
        if "lake/dead_" in str(probe._location):
            mounted.wait()
        return poll(probe)

    monkeypatch.setattr(Probe, "poll", hanging)
    monkeypatch.setattr(polling, "ANSWER_SECONDS", 0)
    for name in ("dead_a", "dead_b", "orders"):
        project.write(name, {"id": [1]})
        project.monitor(name, rules=[NO_NULLS])
    try:
        assert [run.monitor for run in until(turns.take)] == ["orders"]
    finally:
        mounted.set()
    until(lambda: turns.notice() or all(map(project.api.refreshes, ("dead_a", "dead_b"))))


def test_a_spec_from_a_newer_release_holds_up_no_other_monitor(project, clock, turns):
    clock.set("2030-01-01T00:10Z")
    for name in ("newer", "orders"):
        project.write(name, {"id": [1, 2]})
        project.monitor(name, snapshot={}, schedule=HOURLY, on_commit=True)
    turns.take()
    with project.api.database.transaction() as session:
        newer = monitors.get(session, "newer")
        monitors.change(session, newer.id, document=newer.document.replace("snapshot", "future"))

    turns.restart(awake_for=3600)
    project.write("orders", {"id": [3]})
    assert [(each.monitor, each.reason) for each in turns.take()] == [("orders", "commit")]
    clock.set("2030-01-01T01:00:01Z")
    with pytest.raises(ReconcilerError, match="newer release"):
        turns.notice()
    assert [(each.monitor, each.reason) for each in turns.work()] == [("orders", "schedule")]
