"""The work of one refresh: read one table version, commit once, then publish."""

from contextlib import suppress
from typing import TYPE_CHECKING

from reconciler.app import process, reports, transitions
from reconciler.app.runs import Run
from reconciler.app.workspace import Workspace
from reconciler.lake.snapshot import Snapshot, on_latest
from reconciler.model.errors import ReconcilerError
from reconciler.model.runs import RunState
from reconciler.notify.messages import tidy
from reconciler.store import locks

if TYPE_CHECKING:
    from reconciler.app.judging import Judged
    from reconciler.app.profiling import Profiled


def perform(workspace: Workspace, run: Run, *, full: bool, discard_history: bool) -> None:
    """Take a started run to SUCCESS or SKIPPED, or raise."""
    version, profiled, judged = on_latest(
        run.locations.table, lambda table: _measure(workspace, run, table, full, discard_history)
    )
    parts = [part for part in (profiled, judged) if part is not None]

    with run.owned() as (steps, row):
        for part in parts:
            part.record(steps.session)
        row.committed, row.table_version = True, version
        row.message = tidy(" ".join(part.message for part in parts if part.message))
        if profiled is not None:
            row.rows_read, row.files_read = profiled.rows_read, profiled.files_read
    for part in parts:
        part.publish()

    # Only now, so that whoever sees SUCCESS finds the tables up to date.
    reprofiled = profiled is not None and (profiled.rows_read or any(profiled.changed.values()))
    idle = not reprofiled and not (judged is not None and judged.results)
    next_due = min((part.next_due for part in parts if part.next_due), default=None)
    with run.owned() as (steps, row):
        steps.succeed(row, idle=idle, next_due=next_due)
    reports.keep_current(workspace, run.monitor.id)


def perform_queued(workspace: Workspace, monitor_id: int, run_id: int) -> bool:
    """Take a run from the queue and see it to its end. False if it is not to be had just now."""
    lock = locks.try_monitor(workspace.database, monitor_id)
    if lock is None:
        return False
    with lock:
        with transitions.locked(workspace, monitor_id) as steps:
            if not (steps and (row := steps.find(run_id, RunState.PENDING))):
                return False
            run = Run.start(workspace, steps, row, attended=False)
        with suppress(ReconcilerError), run.recording_failure():
            perform(workspace, run, full=row.full, discard_history=row.discard_history)
    return True


def _measure(
    workspace: Workspace, run: Run, snapshot: Snapshot, full: bool, discard_history: bool
) -> "tuple[int, Profiled | None, Judged | None]":
    profiled = judged = None
    if run.monitor.spec.profile:
        from reconciler.app.profiling import profile

        profiled = profile(workspace, run, snapshot, full, discard_history)
    if run.monitor.spec.rules:
        from reconciler.app.judging import judge

        if profiled and profiled.rows_read:
            process.release_memory()
        judged = judge(workspace, run, snapshot, profiled)
    return snapshot.version, profiled, judged
