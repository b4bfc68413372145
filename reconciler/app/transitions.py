"""Each step in the life of a run, with the audit row and the messages that go with it.

    PENDING -> RUNNING -> SUCCESS | SKIPPED | FAILED | CANCELED

A run is RUNNING only while some process holds its monitor's lock. So whoever gets that lock and
finds a RUNNING run knows that its process is dead.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import uniform

from reconciler.app import events, incidents
from reconciler.app.workspace import Workspace
from reconciler.model.errors import ConflictError, NotFoundError
from reconciler.model.runs import Reason, RunState, Trigger
from reconciler.notify.messages import tidy
from reconciler.planning.stored import MonitorStatus, StoredMonitor
from reconciler.store import audit, monitors, runs, triggers
from reconciler.store.database import Session
from reconciler.store.incidents import open_for
from reconciler.store.runs import RunRow

MAX_PENDING = 100
#: Further attempts for a run whose daemon died, few in case it is the run that kills daemons.
MAX_TAKEOVERS = 3
MAX_RETRY_DELAY = timedelta(hours=1)
#: The bounds of the wait before a monitor whose refresh did not finish is tried with no new commit.
REVISIT_AFTER = (timedelta(minutes=5), timedelta(hours=1))


class QueueFullError(ConflictError):
    """The monitor has as many pending refreshes as it may have."""


@contextmanager
def locked(workspace: Workspace, monitor_id: int) -> Iterator["Transitions | None"]:
    """A transaction on one monitor's runs, or None if the monitor has been deleted."""
    with workspace.database.transaction() as session:
        yield Transitions.of(session, monitor_id, workspace.actor)


@contextmanager
def existing(workspace: Workspace, monitor: StoredMonitor) -> Iterator["Transitions"]:
    """Like `locked`, but it is an error if the monitor has been deleted."""
    with workspace.database.transaction() as session:
        yield Transitions.existing(session, monitor, workspace.actor)


@dataclass(frozen=True)
class Transitions:
    """The steps, within a transaction that has locked the monitor's row."""

    session: Session
    monitor: StoredMonitor
    actor: str

    @classmethod
    def of(cls, session: Session, monitor_id: int, actor: str) -> "Transitions | None":
        monitor = monitors.by_id(session, monitor_id, lock=True)
        return cls(session, monitor, actor) if monitor else None

    @classmethod
    def named(cls, session: Session, name: str, actor: str) -> "Transitions":
        return cls.existing(session, monitors.get(session, name), actor)

    @classmethod
    def existing(cls, session: Session, monitor: StoredMonitor, actor: str) -> "Transitions":
        if steps := cls.of(session, monitor.id, actor):
            return steps
        raise NotFoundError(f"The monitor '{monitor.name}' has just been deleted.")

    def find(self, run_id: int, state: RunState) -> RunRow | None:
        """The run, if it is still in that state."""
        run = runs.find(self.session, run_id)
        return run if run and run.state == state else None

    def unfinished(self, state: RunState) -> list[RunRow]:
        return [run for run in runs.unfinished(self.session, self.monitor.id) if run.state == state]

    def create(self, reason: Reason, **columns: object) -> RunRow:
        """A run that is about to start, and so takes no place in the queue."""
        now = datetime.now(UTC)
        row = RunRow(
            monitor_id=self.monitor.id,
            monitor_version=self.monitor.monitor_version,
            reason=reason,
            scheduled_at=now,
            queued_at=now,
            not_before=now,
        )
        return runs.add(self.session, row.sqlmodel_update(columns))

    def queue(self, reason: Reason, **columns: object) -> RunRow:
        # Changes of data fold into one pending run, so they cannot pile up.
        piles_up = reason.trigger is not Trigger.DATA_CHANGE
        if piles_up and len(self.unfinished(RunState.PENDING)) >= MAX_PENDING:
            raise QueueFullError(
                f"{MAX_PENDING} refreshes of '{self.monitor.name}' are already waiting. "
                "Is `reconciler daemon` running?"
            )
        run = self.create(reason, **columns)
        self._audit(run, "queued")
        return run

    def start(self, run: RunRow, *, attended: bool) -> None:
        """The caller holds the monitor's lock."""
        self.fail_orphaned_runs()
        run.state, run.started_at, run.attended = RunState.RUNNING, datetime.now(UTC), attended
        run.monitor_version = self.monitor.monitor_version
        self._audit(run, "started", process=f"{socket.gethostname()}:{os.getpid()}")
        self._event("on_execute", run)

    def fail_orphaned_runs(self) -> None:
        """The caller holds the monitor's lock, so whatever is RUNNING has lost its process."""
        for run in self.unfinished(RunState.RUNNING):
            self.fail(run, "Its process ended before it had finished.", orphaned=True)

    def succeed(self, run: RunRow, *, idle: bool, next_due: datetime | None) -> None:
        skipped = idle and Reason(run.reason).trigger is not Trigger.MANUAL
        self._end(run, RunState.SKIPPED if skipped else RunState.SUCCESS, run.message)
        if run.reason == Reason.CHECK:
            return
        if self.monitor.status is not MonitorStatus.ACTIVE:
            monitors.set_status(self.session, self.monitor, MonitorStatus.ACTIVE)
        triggers.of(self.session, self.monitor.id).due_at = next_due
        incidents.report_refresh(self.session, self.monitor, run, None)
        self._event("on_skipped" if skipped else "on_success", run)

    def fail(self, run: RunRow, message: str, *, orphaned: bool = False) -> None:
        """End the run, and queue another attempt if it has one left."""
        if run.reason == Reason.CHECK or run.monitor_version != self.monitor.monitor_version:
            self._end(run, RunState.FAILED, message)
        elif retry := self._retry(run, orphaned):
            self._end(run, RunState.FAILED, f"{tidy(message)} Refresh {retry.id} will try again.")
            already_known = any(row.rule is None for row in open_for(self.session, self.monitor.id))
            self._event("on_retry", run, people=not already_known)
        else:
            self._end(run, RunState.FAILED, message)
            monitors.set_status(self.session, self.monitor, MonitorStatus.ERROR)
            since = incidents.report_refresh(self.session, self.monitor, run, run.message)
            self._event("on_failure", run, people=False)
            now, (soonest, latest) = datetime.now(UTC), REVISIT_AFTER
            wait = min(max(now - (since or now), soonest), latest)
            triggers.of(self.session, self.monitor.id).due_at = now + wait

    def cancel(self, run: RunRow, message: str) -> None:
        self._end(run, RunState.CANCELED, message)
        never_refreshed = self.monitor.status is MonitorStatus.PENDING
        if never_refreshed or Reason(run.reason).trigger is Trigger.DATA_CHANGE:
            # What it was to look at is still there, and no commit may come to point it out.
            trigger = triggers.of(self.session, self.monitor.id)
            trigger.due_at = trigger.due_at or datetime.now(UTC) + REVISIT_AFTER[1]

    def put_back(self, run: RunRow) -> None:
        """For a run whose worker the daemon has stopped in order to shut down."""
        run.state, run.started_at, run.reason = RunState.PENDING, None, _remaining_work(run)
        run.committed = False
        self._audit(run, "requeued")

    def _retry(self, run: RunRow, orphaned: bool) -> RunRow | None:
        spec = self.monitor.spec
        allowed = spec.retries + (MAX_TAKEOVERS if orphaned else 0)
        if run.attended or run.attempt > allowed or (spec.paused and run.reason != Reason.REQUEST):
            return None
        growth = 2 ** min(run.attempt - 1, 12) * uniform(1, 1.1)
        delay = max(spec.retry_delay, min(spec.retry_delay * growth, MAX_RETRY_DELAY))
        retry = self.create(
            _remaining_work(run),
            full=run.full and not run.committed,
            discard_history=run.discard_history and not run.committed,
            attempt=run.attempt + 1,
            scheduled_at=run.scheduled_at,
            not_before=datetime.now(UTC) + (timedelta() if orphaned else delay),
        )
        self._audit(retry, "queued")
        return retry

    def _end(self, run: RunRow, state: RunState, message: str) -> None:
        run.state, run.ended_at, run.message = state, datetime.now(UTC), tidy(message)
        self._audit(run, "succeeded" if state is RunState.SUCCESS else state.lower())

    def _event(self, event: str, run: RunRow, *, people: bool = True) -> None:
        if run.reason != Reason.CHECK:
            events.run_event(self.session, event, self.monitor, run, people=people)

    def _audit(self, run: RunRow, action: str, **more: object) -> None:
        kind = "check" if run.reason == Reason.CHECK else "refresh"
        audit.record(
            self.session,
            actor=self.actor,
            kind=kind,
            action=action,
            name=self.monitor.name,
            summary=f"{kind} {run.id} ({run.reason}) {run.message}".strip(),
            details={f"{kind}_id": run.id, "reason": run.reason, "attempt": run.attempt, **more},
        )


def _remaining_work(run: RunRow) -> Reason:
    # A firing whose results are in the state must not add a second window or set of verdicts.
    # A run by the clock publishes them and does no more than is due.
    fired = run.committed and run.reason == Reason.SCHEDULE
    return Reason.CLOCK if fired else Reason(run.reason)
