"""Turning specs, the clock and commits into queued runs.

Each cause is marked as seen in the transaction that queues its run. So however many daemons look,
and whenever one dies, a cause starts exactly one run.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import datetime, timedelta
from typing import Self

from reconciler.app.transitions import QueueFullError, Transitions
from reconciler.lake.probe import Head
from reconciler.model.monitor import MonitorSpec
from reconciler.model.runs import Reason, RunState, Trigger
from reconciler.model.schedule import Schedule
from reconciler.planning.stored import MonitorStatus
from reconciler.store import audit, incidents, runs, triggers
from reconciler.store.runs import RunRow
from reconciler.store.triggers import TriggerRow

#: Firings that are later than this are missed, and one run catches up for all of them.
MISFIRE_AFTER = timedelta(seconds=60)
#: Without `min_interval`, a monitor rests this many times as long as its last run took.
REST_FACTOR = 10
MAX_DEFAULT_REST = timedelta(hours=1)

_DATA_CHANGES = [reason for reason in Reason if reason.trigger is Trigger.DATA_CHANGE]


@dataclass(frozen=True)
class Heads:
    """The newest commits of a monitor's tables. None where there is no table to be seen."""

    monitor_version: int
    table: Head | None
    baseline: Head | None

    def to_json(self) -> str:
        return json.dumps(astuple(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        monitor_version, table, baseline = json.loads(text)
        return cls(monitor_version, table and Head(*table), baseline and Head(*baseline))


def notice_spec(steps: Transitions, now: datetime) -> None:
    """React to a monitor that has been created or changed."""
    monitor, spec = steps.monitor, steps.monitor.spec
    row = triggers.of(steps.session, monitor.id)
    if row.spec_seen_at == monitor.updated_at:
        return
    schedule = None if spec.paused or not spec.schedule else spec.schedule.model_dump_json()
    if schedule != row.schedule:
        row.schedule, row.next_firing = schedule, _next_firing(spec, now)
    incidents.request_review(steps.session, monitor.id, now)

    pending = steps.unfinished(RunState.PENDING)
    if spec.paused:
        for run in pending:
            if run.reason != Reason.REQUEST:
                steps.cancel(run, "The monitor was paused.")
        # Forgotten, so that resuming looks at everything afresh.
        row.heads = row.monitor_version = None
    else:
        for run in pending:
            if run.attempt > 1:  # the edit may be the fix
                run.not_before = now
        if (
            monitor.status is MonitorStatus.PENDING
            and row.monitor_version != monitor.monitor_version
        ):
            # With on_commit, the first poll that finds the table starts it.
            unfinished = runs.unfinished(steps.session, monitor.id)
            under_way = {run.monitor_version for run in unfinished if run.reason != Reason.CHECK}
            if not spec.on_commit and monitor.monitor_version not in under_way:
                _refresh_by(steps, Reason.NEW_MONITOR, now)
        elif spec.on_commit and _needs_another_look(steps, row):
            _refresh_by(steps, Reason.SPEC_CHANGE, now)
        row.monitor_version, row.rules_digest = monitor.monitor_version, _rules_digest(spec)
    row.spec_seen_at = monitor.updated_at


def notice_time(steps: Transitions, now: datetime, awake_for: timedelta) -> None:
    """Queue the firings of the schedule, and the run that a rule's clock calls for."""
    notice_spec(steps, now)
    spec, row = steps.monitor.spec, triggers.of(steps.session, steps.monitor.id)
    if row.clock_was_corrected(now):
        row.clock = row.due_at = now
        row.next_firing = _next_firing(spec, now)
    if spec.schedule and row.next_firing and row.next_firing <= now:
        missed_until = now - min(awake_for, MISFIRE_AFTER)
        for firing in firings(spec.schedule, row.next_firing, missed_until, now):
            _fire(steps, firing)
        row.next_firing = spec.schedule.next_after(now)
    if row.due_at and row.due_at <= now:
        row.due_at = None
        never_refreshed = steps.monitor.status is MonitorStatus.PENDING
        if (spec.on_commit or never_refreshed) and not spec.paused:
            _refresh_by(steps, Reason.NEW_MONITOR if never_refreshed else Reason.CLOCK, now)


def notice_commits(steps: Transitions, seen: Heads, now: datetime) -> bool:
    """Queue a run if the tables have changed. False means: ask again later."""
    monitor, row = steps.monitor, triggers.of(steps.session, steps.monitor.id)
    if seen.monitor_version != monitor.monitor_version or monitor.spec.paused:
        return False
    notice_spec(steps, now)
    before = Heads.from_json(row.heads) if row.heads else None
    if before == seen:
        return True
    # It may have read this commit already, and how long it takes decides the rest that follows.
    if steps.unfinished(RunState.RUNNING):
        return False
    row.heads = seen.to_json()

    if before and before.monitor_version != seen.monitor_version:
        before = None
    if before is None and monitor.status is MonitorStatus.PENDING:
        _refresh_by(steps, Reason.NEW_MONITOR, now)
    elif before and before.table is None:
        _refresh_by(steps, Reason.COMMIT, now)
    elif not (_waiting(steps) or _already_read(steps, before, seen)):
        steps.queue(Reason.COMMIT, not_before=now + _rest_left(steps, now))
    return True


def firings(
    schedule: Schedule, first: datetime, missed_until: datetime, now: datetime
) -> Iterator[datetime]:
    """The firings from `first` to now, but of those up to `missed_until` only the last."""
    firing: datetime | None = first
    if first < missed_until:
        firing = _last_firing(schedule, first, missed_until)
    while firing and firing <= now:
        yield firing
        firing = schedule.next_after(firing)


def _next_firing(spec: MonitorSpec, now: datetime) -> datetime | None:
    return spec.schedule.next_after(now) if spec.schedule and not spec.paused else None


def _last_firing(schedule: Schedule, first: datetime, until: datetime) -> datetime:
    # A schedule only looks ahead, and there may be millions in between, so search by halves.
    last, bound = first, until
    while (following := schedule.next_after(last)) and following <= until:
        middle = following + (bound - following) / 2
        later = schedule.next_after(middle)
        last, bound = (later, bound) if later and later <= until else (following, middle)
    return last


def _fire(steps: Transitions, firing: datetime) -> None:
    try:
        steps.queue(Reason.SCHEDULE, scheduled_at=firing)
    except QueueFullError:
        audit.record(
            steps.session,
            actor=steps.actor,
            kind="refresh",
            action="dropped",
            name=steps.monitor.name,
            summary=f"The queue is full, so the firing of {firing.isoformat()} is left out.",
        )


def _waiting(steps: Transitions) -> RunRow | None:
    """A pending run that will read whatever has changed by the time it starts."""
    pending = steps.unfinished(RunState.PENDING)
    return next((run for run in pending if run.reason in _DATA_CHANGES), None)


def _refresh_by(steps: Transitions, reason: Reason, now: datetime) -> None:
    if run := _waiting(steps):
        run.not_before = min(run.not_before, now)
    else:
        steps.queue(reason)


def _already_read(steps: Transitions, before: Heads | None, seen: Heads) -> bool:
    last = runs.last_ended(steps.session, steps.monitor.id)
    if not (last and seen.table and last.state in (RunState.SUCCESS, RunState.SKIPPED)):
        return False
    grew = before is None or (
        before.baseline == seen.baseline
        and before.table is not None
        and before.table.version < seen.table.version
    )
    return grew and last.table_version == seen.table.version


def _rest_left(steps: Transitions, now: datetime) -> timedelta:
    interval = steps.monitor.spec.min_interval
    # A first scan says nothing about what a commit costs.
    reasons = [Reason.COMMIT] if interval is None else _DATA_CHANGES
    last = runs.last_ended(steps.session, steps.monitor.id, reasons)
    if not (last and last.started_at and last.ended_at):
        return timedelta()
    if interval is None:
        # Bounded, as a clock that jumps forward or a laptop that sleeps makes a run look long.
        interval = min(REST_FACTOR * (last.ended_at - last.started_at), MAX_DEFAULT_REST)
    rested_for = max(now - last.ended_at, timedelta())
    return max(interval - rested_for, timedelta())


def _needs_another_look(steps: Transitions, row: TriggerRow) -> bool:
    """Whether an edit calls for a run on a table that may never get another commit."""
    monitor = steps.monitor
    if row.rules_digest is not None:
        edited = row.rules_digest != _rules_digest(monitor.spec)
        resumed = row.monitor_version is None
        return edited or resumed or monitor.status is MonitorStatus.ERROR
    last = runs.last_ended(steps.session, monitor.id)
    edited_since = last and last.started_at and last.started_at < monitor.updated_at
    return bool(monitor.spec.rules and edited_since)


def _rules_digest(spec: MonitorSpec) -> str:
    judged = spec.model_dump_json(include={"rules", "time_series", "inference_log"})
    return hashlib.sha256(judged.encode()).hexdigest()
