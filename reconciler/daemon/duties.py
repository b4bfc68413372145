"""The daemon's work by the clock: firing schedules, reviewing incidents and tidying up."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from reconciler.app import incidents, transitions, triggers
from reconciler.app.transitions import Transitions
from reconciler.app.workspace import Workspace
from reconciler.store import locks, runs, silences
from reconciler.store.database import StateError
from reconciler.store.incidents import monitors_to_review
from reconciler.store.incidents import prune as prune_incidents
from reconciler.store.triggers import with_time_come, with_unseen_spec

#: So that firings stay punctual while a large apply is being taken in.
SPECS_PER_STEP = 100
KEEP_RUNS_FOR = timedelta(days=30)
KEEP_RUNS_AT_LEAST = 100
KEEP_RUNS_AT_MOST = 10_000
KEEP_ALERTS_FOR = timedelta(days=90)


def fire_triggers(workspace: Workspace, started: float) -> None:
    """`started` is when the daemon did, by `time.monotonic`."""
    awake_for = timedelta(seconds=time.monotonic() - started)
    with workspace.database.read() as session:
        due = with_time_come(session, datetime.now(UTC))
        changed = with_unseen_spec(session)[:SPECS_PER_STEP]
    _for_each(
        workspace,
        dict.fromkeys(due + changed),
        lambda steps: triggers.notice_time(steps, datetime.now(UTC), awake_for),
    )


def review_incidents(workspace: Workspace) -> None:
    with workspace.database.read() as session:
        due = monitors_to_review(session, datetime.now(UTC))
    _for_each(workspace, due, lambda steps: incidents.review(steps.session, steps.monitor))


def take_over(workspace: Workspace, own_runs: set[int]) -> None:
    """Fail the runs of processes that have died, which queues those of a daemon again."""
    with workspace.database.read() as session:
        others = [row for row in runs.running(session) if row.id not in own_runs]
    for row in others:
        if lock := locks.try_monitor(workspace.database, row.monitor_id):
            with lock, transitions.locked(workspace, row.monitor_id) as steps:
                if steps:
                    steps.fail_orphaned_runs()


def prune(workspace: Workspace) -> None:
    """The audit log is never pruned."""
    now = datetime.now(UTC)
    with workspace.database.transaction() as session:
        prune_incidents(session, now - KEEP_ALERTS_FOR)
        silences.prune(session, now - KEEP_ALERTS_FOR)
        crowded = runs.monitors_with_more_than(session, KEEP_RUNS_AT_LEAST)
    for monitor_id in crowded:
        with workspace.database.transaction() as session:
            runs.prune(session, monitor_id, now - KEEP_RUNS_FOR, KEEP_RUNS_AT_LEAST)
            runs.prune(session, monitor_id, now, KEEP_RUNS_AT_MOST)


def _for_each(
    workspace: Workspace, monitor_ids: Iterable[int], act: Callable[[Transitions], None]
) -> None:
    """A monitor's error is raised only after the others have had their turn."""
    failure = None
    for monitor_id in monitor_ids:
        try:
            with transitions.locked(workspace, monitor_id) as steps:
                if steps:
                    act(steps)
        except StateError:
            raise
        except Exception as error:
            failure = error
    if failure:
        raise failure
