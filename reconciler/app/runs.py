"""A run in progress: what the code that does its work may ask of it, and how it is stopped."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from reconciler.app import transitions
from reconciler.app.locations import MonitorLocations, locate
from reconciler.app.transitions import Transitions
from reconciler.app.workspace import Workspace
from reconciler.model.durations import format_duration
from reconciler.model.errors import ReconcilerError
from reconciler.model.runs import Reason, RunState, Trigger
from reconciler.model.secrets import is_secret_option, scrub
from reconciler.planning.stored import StoredMonitor
from reconciler.store import monitors, resources, runs
from reconciler.store.database import Session
from reconciler.store.runs import RunRow

log = logging.getLogger(__name__)

DELETED = "The monitor was deleted."

#: Called with a monitor's name, the work done and the work in all.
ProgressListener = Callable[[str, int, int], None]


class RunStoppedError(ReconcilerError):
    """The run was cancelled, ran out of time or lost its monitor, and must write nothing more."""


class Run:
    """Threads may share one. An `id` of 0 marks a dry run, which is in no table."""

    def __init__(
        self,
        workspace: Workspace,
        monitor: StoredMonitor,
        run_id: int,
        trigger: Trigger,
        scheduled_at: datetime,
        listener: ProgressListener | None = None,
    ) -> None:
        self.id = run_id
        self.monitor = monitor
        self.trigger = trigger
        self.scheduled_at = scheduled_at
        self._workspace = workspace
        self._listener = listener
        self._deadline = time.monotonic() + monitor.spec.timeout.total_seconds()
        self._stopped: str | None = None

    @classmethod
    def start(
        cls,
        workspace: Workspace,
        steps: Transitions,
        row: RunRow,
        *,
        attended: bool,
        listener: ProgressListener | None = None,
    ) -> "Run":
        """The caller holds the monitor's lock, and keeps it until the run has ended."""
        steps.start(row, attended=attended)
        trigger = Reason(row.reason).trigger
        return cls(workspace, steps.monitor, row.id, trigger, row.scheduled_at, listener)

    @cached_property
    def locations(self) -> MonitorLocations:
        return locate(self._workspace, self.monitor)

    def progress(self, done: int, total: int) -> None:
        """Report on the work, and raise `RunStoppedError` if it should not go on."""
        self._raise_if_stopped()
        if self._listener:
            self._listener(self.monitor.name, done, total)

    @contextmanager
    def commit(self) -> Iterator[Session]:
        """A transaction that succeeds only while this run owns the monitor, at the same version."""
        self._raise_if_stopped()
        with self.owned() as (steps, _):
            yield steps.session

    @contextmanager
    def owned(self) -> Iterator[tuple[Transitions, RunRow]]:
        """As `commit`, for the code that moves the run itself along."""
        with transitions.locked(self._workspace, self.monitor.id) as steps:
            if steps is None:
                raise RunStoppedError(DELETED)
            row = runs.find(steps.session, self.id)
            if why := _why_not_owned(steps.monitor, row):
                raise RunStoppedError(why)
            assert row
            yield steps, row

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """End the run if the block raises. The error goes on as one that can be shown."""
        try:
            yield
        except Exception as error:
            message = self._explain(error)
            abort(self._workspace, self.monitor.id, self.id, message)
            if isinstance(error, ReconcilerError) and message == str(error):
                raise
            if os.environ.get("RECONCILER_DEBUG"):
                log.exception("The run of %s failed", self.monitor.name)
            raise ReconcilerError(message) from error

    def should_stop(self) -> str | None:
        """Look at the clock and the state. Once this gives a reason, `progress` raises it."""
        if not self._stopped and self.id:
            with self._workspace.database.read() as session:
                self._stopped = lost_ownership(session, self.monitor.id, self.id)
        return self._why_stopped()

    def stop(self, why: str) -> None:
        self._stopped = why

    def _why_stopped(self) -> str | None:
        if not self._stopped and time.monotonic() > self._deadline:
            return timed_out(self.monitor)
        return self._stopped

    def _raise_if_stopped(self) -> None:
        if why := self._why_stopped():
            raise RunStoppedError(why)

    def _explain(self, error: Exception) -> str:
        with self._workspace.database.read() as session:
            catalogs = resources.catalogs(session).values()
        options = [pair for catalog in catalogs for pair in catalog.storage_options.items()]
        secrets = [value for key, value in options if is_secret_option(key, value)]
        ours = isinstance(error, ReconcilerError)
        return scrub(str(error) if ours else f"{type(error).__name__}: {error}", secrets)


def timed_out(monitor: StoredMonitor) -> str:
    return f"It timed out after {format_duration(monitor.spec.timeout)}."


def lost_ownership(session: Session, monitor_id: int, run_id: int) -> str | None:
    """Why a run that has started must stop, if something has happened to it or to its monitor."""
    row = runs.find(session, run_id)
    if row and row.state in (RunState.SUCCESS, RunState.SKIPPED):
        return None
    return _why_not_owned(monitors.by_id(session, monitor_id), row)


def abort(workspace: Workspace, monitor_id: int, run_id: int, message: str) -> None:
    """End a run whose work has stopped short, unless somebody has ended it already."""
    with transitions.locked(workspace, monitor_id) as steps:
        if steps and (row := steps.find(run_id, RunState.RUNNING)):
            if why := _why_not_owned(steps.monitor, row):
                steps.cancel(row, why)
            else:
                steps.fail(row, message)


def _why_not_owned(monitor: StoredMonitor | None, row: RunRow | None) -> str | None:
    if monitor is None:
        return DELETED
    if row is None:
        return "A dry run writes nothing."
    if row.state != RunState.RUNNING:
        return row.message or f"The run is {row.state}."
    if row.monitor_version != monitor.monitor_version:
        return "The monitor was replaced while it ran."
    return None
