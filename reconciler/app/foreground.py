"""Runs in the caller's own process: `refresh` and `check`, which need no daemon.

The work goes on a thread while the caller watches the clock and the state. So a timeout, a cancel
or Ctrl-C ends the wait even if the work is stuck in a read. Such a thread can commit nothing, and
it keeps the monitor's lock until it ends.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from reconciler.app import delivery, reports, transitions
from reconciler.app.runs import DELETED, ProgressListener, Run, RunStoppedError, abort
from reconciler.app.workspace import Workspace
from reconciler.model.errors import ReconcilerError
from reconciler.model.runs import Reason, Refresh, RunState, Trigger
from reconciler.planning.stored import StoredMonitor
from reconciler.store import locks, monitors, runs
from reconciler.store.database import StateError
from reconciler.store.runs import RunRow

T = TypeVar("T")

THREAD_NAME = "reconciler-run"
POLL_SECONDS = 0.25
#: How long work that has been told to stop gets to notice.
GRACE_SECONDS = 3.0


def refresh(
    workspace: Workspace,
    monitor: StoredMonitor,
    *,
    full: bool,
    discard_history: bool,
    listener: ProgressListener | None = None,
) -> Refresh:
    """Refresh the monitor, after whichever run has it now. A failure is returned, not raised."""
    from reconciler.app.refresh import perform

    def work(run: Run) -> None:
        perform(workspace, run, full=full, discard_history=discard_history)

    options = {"full": full, "discard_history": discard_history}
    with ExitStack() as held:
        run, row = None, None
        if not (lock := locks.try_monitor(workspace.database, monitor.id)):
            with transitions.existing(workspace, monitor) as steps:
                row = steps.queue(Reason.REQUEST, **options)
            lock = _wait_in_the_queue(workspace, row)
        if lock:
            held.enter_context(lock)
            with transitions.existing(workspace, monitor) as steps:
                row = row or steps.create(Reason.REQUEST, **options)
                if pending := steps.find(row.id, RunState.PENDING):
                    run = Run.start(workspace, steps, pending, attended=True, listener=listener)
                else:
                    steps.fail_orphaned_runs()
        if run:
            with suppress(ReconcilerError):
                _supervise(workspace, run, work, held.pop_all())
    assert row
    delivery.flush(workspace, monitor.id)
    outcome = _outcome(workspace, monitor, row)
    if outcome.state is RunState.FAILED:
        reports.keep_current(workspace, monitor.id)
    return outcome


def check(
    workspace: Workspace,
    name: str,
    work: Callable[[Run], T],
    at: datetime | None = None,
    dry_run: bool = False,
) -> T:
    """Call `work` with the monitor to itself, then deliver what it has queued."""
    with workspace.database.read() as session:
        monitor = monitors.get(session, name)
    if dry_run:
        run = Run(workspace, monitor, 0, Trigger.MANUAL, at or datetime.now(UTC))
        return _supervise(workspace, run, work, ExitStack())

    def work_and_end(run: Run) -> T:
        result = work(run)
        with run.owned() as (steps, row):
            steps.succeed(row, idle=False, next_due=None)
        return result

    with ExitStack() as held:
        held.enter_context(locks.hold(workspace.database, locks.of_monitor(monitor.id)))
        with transitions.existing(workspace, monitor) as steps:
            row = steps.create(Reason.CHECK, scheduled_at=at or datetime.now(UTC))
            run = Run.start(workspace, steps, row, attended=True)
        try:
            result = _supervise(workspace, run, work_and_end, held.pop_all())
        except ReconcilerError:
            delivery.flush(workspace, monitor.id)
            raise
    delivery.flush(workspace, monitor.id)
    reports.keep_current(workspace, monitor.id)
    return result


def _wait_in_the_queue(workspace: Workspace, queued: RunRow) -> locks.Lock | None:
    """The monitor's lock, or None once the run has been cancelled or done by a daemon."""
    with _cancelling_on_interrupt(workspace, queued.monitor_id, queued.id):
        while not (lock := locks.try_monitor(workspace.database, queued.monitor_id)):
            with workspace.database.read() as session:
                row = runs.find(session, queued.id)
            if row is None or RunState(row.state).finished:
                return None
            time.sleep(locks.POLL_SECONDS)
    return lock


def _supervise(workspace: Workspace, run: Run, work: Callable[[Run], T], held: ExitStack) -> T:
    outcome: Future[T] = Future()

    def on_thread() -> None:
        try:
            with held, run.recording_failure():
                result = work(run)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    threading.Thread(target=on_thread, name=THREAD_NAME, daemon=True).start()
    try:
        with _cancelling_on_interrupt(workspace, run.monitor.id, run.id):
            if run.id and run.monitor.spec.notifications.on_execute:
                delivery.flush(workspace, run.monitor.id)
            while not wait([outcome], POLL_SECONDS).done:
                # The work will find out for itself if the state stays out of reach.
                with suppress(StateError):
                    if why := run.should_stop():
                        abort(workspace, run.monitor.id, run.id, why)
                        raise RunStoppedError(why)
    finally:
        if not outcome.done():
            run.stop("It was interrupted.")
            wait([outcome], GRACE_SECONDS)
    return outcome.result()


@contextmanager
def _cancelling_on_interrupt(workspace: Workspace, monitor_id: int, run_id: int) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        with transitions.locked(workspace, monitor_id) as steps:
            row = steps and runs.find(steps.session, run_id)
            if steps and row and not RunState(row.state).finished:
                steps.cancel(row, "It was interrupted.")
        raise


def _outcome(workspace: Workspace, monitor: StoredMonitor, row: RunRow) -> Refresh:
    with workspace.database.read() as session:
        ended = runs.find(session, row.id)
    if ended:
        return ended.refresh(monitor.name)
    return replace(row.refresh(monitor.name), state=RunState.CANCELED, message=DELETED)
